"""The columns of pandas, polars and pyarrow frames."""

from collections import Counter
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from .._rows.tables import Features, is_frame, is_series
from . import Column


def column_keys(table: Features) -> list[Any] | None:
    return nw.from_native(table, eager_only=True).columns if is_frame(table) else None


def column_names(table: Features) -> list[str] | None:
    keys = column_keys(table)
    return None if keys is None else [str(key) for key in keys]


def check_same_columns(table: Features, expected: list[str] | None) -> None:
    """Refuse a frame whose columns are not the stream's. An array goes by position."""
    if expected is None or not is_frame(table):
        return
    # Wrapping a pandas frame takes narwhals longer than predicting ten rows.
    if is_pandas_dataframe(table) and table.columns.tolist() == expected:
        return
    found = column_names(table)
    if found == expected:
        return
    missing = list(Counter(expected) - Counter(found))
    unseen = list(Counter(found) - Counter(expected))
    causes = [
        f"{what}: {names[:10]}"
        for what, names in (("missing", missing), ("unseen", unseen))
        if names
    ]
    raise ValueError(
        "The column names of X should match those of the first batch; "
        f"{'; '.join(causes) or 'they are in another order'}."
    )


def all_numbers(frame: Features) -> np.ndarray | None:
    """Return a frame of numbers as one array, or None if it must be read column by column."""
    is_pandas = is_pandas_dataframe(frame)
    array = frame.to_numpy() if is_pandas else np.asarray(frame)
    if array.dtype.kind in "fiub":
        return array
    if is_pandas and all(dtype.kind in "fiub" for dtype in frame.dtypes):
        return frame.to_numpy(float, na_value=np.nan)
    return None


def columns_of(table: Features) -> list[np.ndarray]:
    """Return each column as floats with NaN for gaps, or else as objects with None for gaps."""
    if not is_frame(table):
        return [_typed(column) for column in np.asarray(table, dtype=object).T]
    return [_column(series) for series in nw.from_native(table, eager_only=True).iter_columns()]


def _column(series: nw.Series[Any]) -> np.ndarray:
    dtype = series.dtype
    if dtype == nw.Date or dtype == nw.Datetime:
        series = series.dt.timestamp("ms")
    elif dtype == nw.Duration:
        series = series.dt.total_milliseconds()
    elif not (dtype.is_numeric() or dtype == nw.Boolean):
        cells = np.fromiter(series.to_list(), object, len(series))
        return _typed(cells, may_be_numbers=dtype not in (nw.Categorical, nw.Enum))
    values = np.asarray(series.to_native())
    if values.dtype.kind not in "fiub":
        values = series.cast(nw.Float64).to_numpy()
    return np.asarray(values, float)


def _typed(cells: np.ndarray, may_be_numbers: bool = True) -> np.ndarray:
    if all(type(cell) is str for cell in cells):
        return cells
    cells = np.where([is_gap(cell) for cell in cells], np.array(None), cells)
    are_numbers = all(isinstance(cell, Number | np.bool_ | None) for cell in cells)
    return cells.astype(float) if may_be_numbers and are_numbers else cells


def is_gap(cell: object) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def as_sequence(column: Column) -> Column:
    """Return a column of pandas, polars or pyarrow as a list, and anything else as it is."""
    if is_series(column):
        return nw.from_native(column, series_only=True).to_list()
    return column.to_pylist() if hasattr(column, "to_pylist") and not is_frame(column) else column


def frame_library(frame: Features) -> str:
    return str(nw.from_native(frame, eager_only=True).implementation.value)


def to_library(table: Features, keys: list[Any], library: Any) -> Features:
    """Turn a 2-D array, or a frame of another library, into a frame of `library`."""
    if is_frame(table):
        columns = [one.to_numpy() for one in nw.from_native(table, eager_only=True).iter_columns()]
    else:
        columns = columns_of(table) if table.dtype == object else list(table.T)
    return nw.from_dict(dict(zip(keys, columns, strict=True)), backend=library).to_native()
