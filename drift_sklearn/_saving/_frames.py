"""Stored rows of pandas and pyarrow as plain values, since skops cannot save those tables."""

from importlib import import_module
from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pyarrow_table

Frame = Any  # of a library that may not be installed, or one of its columns


def frame_to_plain(frame: Frame) -> dict[str, Any] | None:
    """Return None for a table that is better left to save itself."""
    if is_pyarrow_table(frame):
        pyarrow = import_module("pyarrow")
        with pyarrow.ipc.new_stream(sink := pyarrow.BufferOutputStream(), frame.schema) as writer:
            writer.write_table(frame)
        return {"arrow": sink.getvalue().to_pybytes()}
    if not is_pandas_dataframe(frame) or frame.index.nlevels > 1:
        return None
    index, *columns = map(_to_plain, [frame.index.to_series(), *(one for _, one in frame.items())])
    return None if None in (index, *columns) else {"index": index, "columns": columns}


def frame_from_plain(state: dict[str, Any]) -> Frame:
    if "arrow" in state:
        return import_module("pyarrow").ipc.open_stream(state["arrow"]).read_all()
    frame = import_module("pandas").concat(map(_from_plain, state["columns"]), axis=1)
    return frame.set_axis(_from_plain(state["index"]))


def _to_plain(series: Frame) -> dict[str, Any] | None:
    dtype, column = series.dtype, {"name": series.name, "dtype": str(series.dtype)}
    if dtype == "category":
        categories = _to_plain(dtype.categories.to_series())
        codes = {"codes": series.cat.codes.to_numpy(copy=True), "ordered": dtype.ordered}
        return categories and column | codes | {"categories": categories}
    if dtype != column["dtype"]:  # its name does not say all about it
        return None
    if hasattr(dtype, "tz"):
        return column | {"utc": series.dt.tz_convert(None).to_numpy(copy=True)}
    gaps = {"dtype": object, "na_value": None} if hasattr(dtype, "na_value") else {}
    return column | {"values": series.to_numpy(copy=True, **gaps)}


def _from_plain(column: dict[str, Any]) -> Frame:
    pandas, name = import_module("pandas"), column["name"]
    if "codes" in column:
        categories = _from_plain(column["categories"])
        values = pandas.Categorical.from_codes(column["codes"], categories, column["ordered"])
        return pandas.Series(values, name=name)
    if "utc" in column:
        return pandas.Series(column["utc"], name=name).dt.tz_localize("UTC").astype(column["dtype"])
    return pandas.Series(column["values"], name=name, dtype=column["dtype"])
