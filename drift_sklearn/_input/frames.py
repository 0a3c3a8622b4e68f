"""The columns of pandas, polars and pyarrow frames."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe, is_pyarrow_table

from .._rows.cells import milliseconds, read_cells
from .._rows.columns import is_numeric, read_column
from .._rows.tables import Features, as_frame, is_frame, is_series, native_dtypes
from . import Column


def column_keys(table: Features) -> list[Any] | None:
    return as_frame(table).columns if is_frame(table) else None


def column_names(table: Features) -> list[str] | None:
    keys = column_keys(table)
    return None if keys is None else [str(key) for key in keys]


def check_same_columns(table: Features, expected: list[str] | None) -> None:
    """Refuse a frame whose columns are not the stream's. An array goes by position."""
    if expected is None or not is_frame(table):
        return
    # Wrapping a frame takes narwhals longer than predicting ten rows.
    if is_pandas_dataframe(table) and table.columns.tolist() == expected:
        return
    if is_polars_dataframe(table) and table.columns == expected:
        return
    if is_pyarrow_table(table) and table.schema.names == expected:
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


def all_numbers(frame: Features, may_hold_codes: bool = False) -> np.ndarray | None:
    """Return a frame of numbers as one array, or None if it must be read column by column.

    Unless it `may_hold_codes`, pandas' categories that are numbers count as numbers.
    """
    is_pandas = is_pandas_dataframe(frame)
    if is_pandas and not may_hold_codes and (array := frame.to_numpy()).dtype.kind in "fiub":
        return array
    if not all(map(is_numeric, set(native_dtypes(frame)))):
        return None
    array = frame.to_numpy(float, na_value=np.nan) if is_pandas else np.asarray(frame)
    return array if array.dtype.kind in "fiub" else None


def columns_of(table: Features) -> list[np.ndarray]:
    """Return each column as floats with NaN for gaps, or else as objects with None for gaps."""
    if is_frame(table):
        return [read_column(series) for series in as_frame(table).iter_columns()]
    if isinstance(table, np.ndarray) and table.dtype.kind in "mM":
        return list(milliseconds(table).T)
    return [read_cells(column) for column in np.asarray(table, dtype=object).T]


def as_sequence(column: Column) -> Column:
    """Return a column of pandas, polars or pyarrow as a list, and anything else as it is."""
    if is_series(column):
        return nw.from_native(column, series_only=True).to_list()
    return column.to_pylist() if hasattr(column, "to_pylist") and not is_frame(column) else column


def frame_library(frame: Features) -> str:
    return str(as_frame(frame).implementation.value)
