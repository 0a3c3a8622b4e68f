"""Giving another library's estimator each batch with the types that it has learned."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._rows.cells import as_words
from .._rows.columns import (
    NUMBERS,
    ColumnType,
    Series,
    dtype_name,
    plain_numbers,
    rebuilt,
    type_of,
)
from .._rows.tables import Features, as_frame, is_frame, native_dtypes, with_columns
from .frames import columns_of

# For each column, its type and its library's name for that. None until it has held a value.
KnownTypes = list[tuple[ColumnType, str] | None]


def with_types_of(frame: Features, known: KnownTypes) -> KnownTypes:
    """Add the types of the columns that hold their first values in `frame`."""
    columns = zip(as_frame(frame).iter_columns(), native_dtypes(frame), known, strict=True)
    return [
        (found, dtype_name(dtype)) if one is None and (found := type_of(series)) else one
        for series, dtype, one in columns
    ]


def conformed(table: Features, keys: list[Any], known: KnownTypes, library: Any) -> Features:
    """Return a table as a frame of `library`, with the known types wherever its values fit them.

    `keys` name the columns, unless the table is of that library already.
    """
    frame = as_frame(table) if is_frame(table) else _from_array(np.asarray(table), keys, library)
    is_foreign = frame.implementation.value != library
    changed: dict[Any, Series] = {}
    columns = frame.columns, keys, native_dtypes(frame.to_native()), known
    for own_key, key, dtype, one in zip(*columns, strict=True):
        name = dtype_name(dtype)
        wanted, wanted_name = one or (None, name)
        # Arrow cannot pick rows from a column of the type string_view.
        if name == wanted_name and not is_foreign and "_view" not in name:
            continue
        series = frame.get_column(own_key)
        if wanted not in (None, NUMBERS) or (values := plain_numbers(series)) is None:
            column = rebuilt([series], [wanted, type_of(series)], library)
            changed[key if is_foreign else own_key] = column
        elif is_foreign:
            changed[key] = nw.new_series("", values, backend=library)
    return (nw.from_dict(changed) if is_foreign else with_columns(frame, changed)).to_native()


def _from_array(array: np.ndarray, keys: list[Any], library: Any) -> nw.DataFrame[Any]:
    columns = {}
    for key, one in zip(
        keys, array.T if array.dtype.kind in "fiub" else columns_of(array), strict=True
    ):
        is_text = one.dtype == object
        cells = [None if cell is None else as_words(cell) for cell in one] if is_text else one
        columns[key] = nw.new_series("", cells, nw.String if is_text else None, backend=library)
    return nw.from_dict(columns)
