"""The columns of pandas, polars and pyarrow frames."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe, is_pyarrow_table

from .._rows.cells import PLAIN_NUMBERS, milliseconds, read_cells
from .._rows.columns import is_numeric, read_column
from .._rows.mixed import MixedRows
from .._rows.tables import Features, as_frame, is_frame, is_series, native_dtypes, select_columns
from . import Column

_FEW_COLUMNS = 8  # are read sooner one by one than picked out of their frame


def column_keys(table: Features) -> list[Any] | None:
    if isinstance(table, MixedRows):
        return table.keys
    # Wrapping a frame takes narwhals longer than predicting ten rows. It refuses repeated names.
    if is_pandas_dataframe(table) and table.columns.is_unique:
        return table.columns.tolist()
    if is_polars_dataframe(table):
        return table.columns
    if is_pyarrow_table(table) and len(set(names := table.schema.names)) == len(names):
        return names
    return as_frame(table).columns if is_frame(table) else None


def column_names(table: Features) -> list[str] | None:
    keys = column_keys(table)
    return None if keys is None else [str(key) for key in keys]


def check_same_columns(table: Features, expected: list[str] | None) -> None:
    """Refuse a frame whose columns are not the stream's. An array goes by position."""
    if expected is None or column_keys(table) in (None, expected):
        return
    if (found := column_names(table)) == expected:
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


def is_plain(frame: Features) -> bool:
    """Whether it is a pandas frame whose columns make an array of numbers as they are."""
    return is_pandas_dataframe(frame) and frame.iloc[:1].to_numpy().dtype.kind in "fiub"


def has_numeric_types(frame: Features) -> bool:
    dtypes = native_dtypes(frame)
    return all(map(is_numeric, set(map(type, dtypes) if is_polars_dataframe(frame) else dtypes)))


def all_numbers(frame: Features, expects_plain: bool = True) -> np.ndarray | None:
    """Return a frame of numbers as one array, or None if it must be read column by column.

    Pandas' categories that are numbers count as numbers. Only speed depends on `expects_plain`:
    pandas gives a plain frame's array sooner than its types, but any other's very slowly.
    """
    if not is_pandas_dataframe(frame):
        return _as_array(frame) if has_numeric_types(frame) else None
    if expects_plain and (array := _in_common_type(frame)).dtype.kind in "fiub":
        return array
    row = _first_row(frame)
    if row is not None and row.dtype.kind in "fiub":  # the type that all columns have in common
        if isinstance(row.dtype, np.dtype):
            return _in_common_type(frame)
    elif not has_numeric_types(frame):
        return None
    return _as_array(frame) if row is None or len(frame) > 1 else _as_floats(row)[np.newaxis]


def _in_common_type(frame: Features) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        array = np.asarray(frame.to_numpy())
    # Among integers, pandas turns a category's gap into an arbitrary one.
    if array.dtype.kind in "iu" and any(hasattr(one, "categories") for one in native_dtypes(frame)):
        return _as_floats(frame)
    return array


def _first_row(frame: Features) -> Features:
    """Pandas gathers one row in half the time that it takes to convert each column."""
    try:
        return frame.iloc[0]
    except (IndexError, ValueError):  # there is none, or Arrow will not round a huge integer
        return None


def _as_floats(table: Features) -> np.ndarray:
    return np.asarray(table.to_numpy(float, na_value=np.nan))


def _as_array(table: Features) -> np.ndarray | None:
    """Read columns that should hold plain numbers. Return None if some cell is another thing."""
    if isinstance(table, np.ndarray):
        return table if PLAIN_NUMBERS.issuperset(map(type, table.flat)) else None
    if is_pandas_dataframe(table):
        return _as_floats(table)
    # In any other order, polars hands the columns to its threads, which is slow for a few rows.
    array = table.to_numpy(order="c") if is_polars_dataframe(table) else np.asarray(table)
    return array if array.dtype.kind in "fiub" else None


def read_mixed(table: Features) -> MixedRows:
    """Return the columns as `columns_of` would, but read many of plain numbers all at once."""
    if isinstance(table, MixedRows):
        return table
    if not is_frame(table):
        table = np.asarray(table, None if isinstance(table, np.ndarray) else object)
        if table.dtype.kind in "fiub":
            return MixedRows.of(table)
    numbers, texts, unread = np.zeros(table.shape), {}, np.arange(table.shape[1])
    if len(unread) > _FEW_COLUMNS and (in_block := _look_plain(table)).any():
        block = _as_array(_some_columns(table, unread[in_block]))
        if block is not None:
            numbers[:, in_block], unread = block, unread[~in_block]
    columns = columns_of(_some_columns(table, unread)) if len(unread) else []
    for j, column in zip(unread.tolist(), columns, strict=True):
        if column.dtype == object:
            texts[j] = column
        else:
            numbers[:, j] = column
    return MixedRows(numbers, texts)


def _look_plain(table: Features) -> np.ndarray:
    """Say which columns should hold plain numbers, by their types or by the first row."""
    if not is_frame(table):
        return np.array([type(cell) in PLAIN_NUMBERS for cell in table[0]])
    dtypes = native_dtypes(table)
    plain = set(filter(is_numeric, set(dtypes)))
    return np.array([one in plain for one in dtypes])


def _some_columns(table: Features, columns: np.ndarray) -> Features:
    if len(columns) == table.shape[1]:
        return table
    if isinstance(table, np.ndarray) or is_pandas_dataframe(table):
        return table.take(columns, axis=1)
    if is_pyarrow_table(table):
        return table.select(columns.tolist())
    return table[:, columns] if is_polars_dataframe(table) else select_columns(table, columns)


def columns_of(table: Features) -> list[np.ndarray]:
    """Return each column as floats with NaN for gaps, or else as objects with None for gaps."""
    if is_frame(table):
        return [read_column(series) for series in as_frame(table).iter_columns()]
    if isinstance(table, MixedRows):
        return [read_cells(table[:, j]) for j in range(table.shape[1])]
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
