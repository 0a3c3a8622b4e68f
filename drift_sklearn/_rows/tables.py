"""Slicing and joining rows of any kind: arrays, sparse matrices, frames or lists."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .sparse import SparseRows

# A table of rows, as checked: an array, sparse rows, or a frame of a library that may be absent.
Features = Any

_SLICEABLE = np.ndarray, SparseRows
_FRAME_TYPES: dict[type, bool] = {}
_SERIES_TYPES: dict[type, bool] = {}


def is_frame(table: Features) -> bool:
    # Asking narwhals takes longer than predicting a row, so each type is asked about once.
    if (answer := _FRAME_TYPES.get(type(table))) is None:
        answer = _FRAME_TYPES[type(table)] = nw.dependencies.is_into_dataframe(table)
    return answer


def is_series(column: object) -> bool:
    if (answer := _SERIES_TYPES.get(type(column))) is None:
        answer = _SERIES_TYPES[type(column)] = nw.dependencies.is_into_series(column)
    return answer


def count_rows(table: Features) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def take(table: Features, rows: slice | np.ndarray) -> Features:
    """Return the rows that a slice or an array of row numbers picks."""
    if isinstance(table, _SLICEABLE) or sparse.issparse(table):
        return table[rows]
    if isinstance(table, list | tuple):
        return table[rows] if isinstance(rows, slice) else [table[row] for row in rows]
    if is_frame(table) or is_series(table):
        return nw.from_native(table, eager_only=True, allow_series=True)[rows].to_native()
    return np.asarray(table)[rows]


def copy_rows(table: Features) -> Features:
    # A clone of a frame may share its memory with the original.
    return table.copy() if hasattr(table, "copy") else take(table, np.arange(len(table)))


def stack(blocks: Sequence[Features]) -> Features:
    """Join blocks from one stream. The result is sparse if any block is."""
    if len(blocks) == 1:
        return blocks[0]
    kinds = set(map(type, blocks))
    if kinds == {np.ndarray}:
        return np.concatenate(blocks)
    if SparseRows in kinds:
        return SparseRows.join([_as_sparse_rows(block) for block in blocks])
    if is_frame(blocks[0]):
        return _stack_frames([nw.from_native(block, eager_only=True) for block in blocks])
    return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")


def _as_sparse_rows(block: Features) -> SparseRows:
    if isinstance(block, SparseRows):
        return block
    rows = SparseRows.from_mask(block != 0)
    return SparseRows(block[block != 0], rows.indices, rows.bounds, rows.width)


def _stack_frames(frames: list[nw.DataFrame[Any]]) -> Features:
    # A column may hold integers in one batch, and fractions or only nulls in the next.
    casts, schemas = [], [frame.schema for frame in frames]
    for name in schemas[0]:
        types = {schema[name] for schema in schemas}
        if len(types) > 1 and not frames[0].implementation.is_pandas_like():
            are_numbers = all(one.is_numeric() or one == nw.Unknown for one in types)
            casts.append(nw.col(name).cast(nw.Float64 if are_numbers else nw.String))
    return nw.concat(
        [frame.with_columns(casts) if casts else frame for frame in frames]
    ).to_native()


def select_columns(table: Features, columns: Any) -> Features:
    """Pick columns by name, number, slice or mask, as a ColumnTransformer does."""
    if not is_frame(table):
        return table[:, columns]
    frame = nw.from_native(table, eager_only=True)
    if not isinstance(columns, str | int | slice):
        columns = np.asarray(columns)
        columns = (np.flatnonzero(columns) if columns.dtype == bool else columns).tolist()
    return frame[:, columns].to_native()
