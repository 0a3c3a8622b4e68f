"""Slicing and joining rows of any kind: arrays, sparse matrices, frames or lists."""

from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .columns import CATEGORIES, Series, is_numeric, rebuilt, type_of
from .mixed import MixedRows
from .sparse import SparseRows, bounds_of

# A table of rows, as checked: an array, sparse or mixed rows, or a frame of any library.
Features = Any

SLICEABLE = np.ndarray, SparseRows, MixedRows
_CELL_BYTES = 8
_FRAME_TYPES: dict[type, bool] = {}
_SERIES_TYPES: dict[type, bool] = {}


def is_frame(table: Features) -> bool:
    # Asking narwhals takes longer than predicting a row, so each type is asked about once.
    if (answer := _FRAME_TYPES.get(type(table))) is None:
        answer = nw.dependencies.is_into_dataframe(table) or _is_record_batch(table)
        if not answer and callable(getattr(type(table), "collect", None)):
            raise TypeError(
                f"This {type(table).__name__} is lazy, and holds no rows yet. Collect it first."
            )
        _FRAME_TYPES[type(table)] = answer
    return answer


def _is_record_batch(table: Features) -> bool:
    return (pyarrow := nw.dependencies.get_pyarrow()) is not None and isinstance(
        table, pyarrow.RecordBatch
    )


def as_frame(table: Features) -> nw.DataFrame[Any]:
    if _is_record_batch(table):
        table = import_module("pyarrow").table(table)
    return nw.from_native(table, eager_only=True)


def native_dtypes(frame: Features) -> list[Any]:
    """This takes a fraction of the time of narwhals' schema."""
    dtypes = frame.dtypes if hasattr(type(frame), "dtypes") else frame.schema.types
    return dtypes if isinstance(dtypes, list) else dtypes.tolist()


def with_columns(frame: nw.DataFrame[Any], columns: dict[Any, Series]) -> nw.DataFrame[Any]:
    named = [series.alias(key) for key, series in columns.items()]
    return frame.with_columns(named) if named else frame


def is_series(column: object) -> bool:
    if (answer := _SERIES_TYPES.get(type(column))) is None:
        answer = _SERIES_TYPES[type(column)] = nw.dependencies.is_into_series(column)
    return answer


def count_rows(table: Features) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def take(table: Features, rows: slice | np.ndarray) -> Features:
    """Return the rows that a slice or an array of row numbers picks."""
    if isinstance(table, SLICEABLE) or sparse.issparse(table):
        return table[rows]
    if isinstance(table, list | tuple):
        return table[rows] if isinstance(rows, slice) else [table[row] for row in rows]
    if is_frame(table):
        return as_frame(table)[rows].to_native()
    if is_series(table):
        return nw.from_native(table, series_only=True)[rows].to_native()
    return np.asarray(table)[rows]


def as_run(places: np.ndarray) -> slice | np.ndarray:
    """Return a slice if row numbers follow each other, as they mostly do. That takes no copy."""
    if not (n_rows := len(places)):
        return slice(0)
    first, stop = places.item(0), places.item(-1) + 1
    is_run = stop - first == n_rows and not np.count_nonzero(places[1:] <= places[:-1])
    return slice(first, stop) if is_run else places


def copy_rows(table: Features) -> Features:
    # A clone of a frame may share its memory with the original.
    return table.copy() if hasattr(table, "copy") else take(table, np.arange(len(table)))


def detached(table: Features) -> Features:
    """Rid picked rows of what they share with the others: unused categories and text."""
    if not is_frame(table):
        return table
    for method in ("remove_unused_levels", "remove_unused_categories"):  # those of pandas' index
        if hasattr(index := getattr(table, "index", None), method):
            table = table.set_axis(getattr(index, method)())
    frame, changed = as_frame(table), {}
    for (key, dtype), native in zip(frame.schema.items(), native_dtypes(table), strict=True):
        if isinstance(dtype, nw.Categorical | nw.Enum):
            series = frame.get_column(key)
            listed: Any = getattr(native, "categories", None)  # Arrow's type has no list
            if not hasattr(listed, "to_list") or {*listed.to_list()} - {*series.to_list()}:
                wanted = type_of(series) or (*CATEGORIES, "")
                changed[key] = rebuilt([series], [wanted], frame.implementation.value)
        elif frame.implementation.is_polars() and not dtype.is_numeric():
            cells = frame.get_column(key).to_list()
            changed[key] = nw.new_series(key, cells, dtype, backend=frame.implementation)
    return with_columns(frame, changed).to_native()


def row_bytes(table: Features) -> np.ndarray:
    """Say about how much room each row takes. Other rows in its batch make no difference."""
    if isinstance(table, SparseRows):
        return table.sizes() * (4 if table.values is None else 4 + table.values.itemsize)
    if sparse.issparse(table):
        return np.diff(table.tocsr().indptr).astype(np.int64) * (4 + table.dtype.itemsize)
    if isinstance(table, MixedRows):
        texts = [column.tolist() for column in table.texts.values()]
        n_bytes = _CELL_BYTES * (table.shape[1] - len(texts))
    elif is_frame(table):
        frame, dtypes = as_frame(table), native_dtypes(table)
        columns = zip(frame.columns, dtypes, strict=True)
        texts = [frame.get_column(key).to_list() for key, one in columns if not is_numeric(one)]
        n_single = sum(
            n for one, n in Counter(filter(is_numeric, dtypes)).items() if _is_single(one)
        )
        n_bytes = _CELL_BYTES * (len(dtypes) - len(texts)) - 4 * n_single
    elif holds_objects(table):
        texts, n_bytes = table.reshape(len(table), -1).T.tolist(), 0
    else:
        texts, n_bytes = [], table[:1].nbytes
    sizes = np.full(len(table), n_bytes, np.int64)
    for cells in texts:
        sizes += np.fromiter(map(_cell_bytes, cells), np.int64, len(cells)).clip(_CELL_BYTES)
    return sizes


def _is_single(dtype: object) -> bool:
    return str(dtype).lower().startswith("float32") or str(dtype) == "float"  # as Arrow calls it


def _cell_bytes(cell: object) -> int:
    if isinstance(cell, str):
        return len(cell) if cell.isascii() else len(cell.encode(errors="replace"))
    if isinstance(cell, list | tuple | dict):
        parts = cell.items() if isinstance(cell, dict) else cell
        return sum(max(_cell_bytes(part), _CELL_BYTES) for part in parts)
    return len(cell) if isinstance(cell, bytes) else getattr(cell, "nbytes", 0)


def stack(blocks: Sequence[Features]) -> Features:
    """Join blocks from one stream. The result is sparse if any block is, and none holds text."""
    if len(blocks) == 1:
        return blocks[0]
    kinds = set(map(type, blocks))
    if kinds == {np.ndarray}:
        return np.concatenate(blocks)
    if kinds == {SparseRows}:
        return SparseRows.join(blocks)
    if any(map(holds_objects, blocks)):
        return MixedRows.join([MixedRows.of(block) for block in blocks])
    if SparseRows in kinds:
        return SparseRows.join([_as_sparse_rows(block) for block in blocks])
    if is_frame(blocks[0]):
        return _stack_frames(blocks)
    return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")


def _as_sparse_rows(block: Features) -> SparseRows:
    if isinstance(block, SparseRows):
        return block
    rows = SparseRows.from_mask(block != 0)
    return SparseRows(block[block != 0], rows.indices, rows.bounds, rows.width)


def holds_objects(table: Features) -> bool:
    return type(table) is MixedRows or (type(table) is np.ndarray and table.dtype.hasobject)


def _stack_frames(blocks: Sequence[Features]) -> Features:
    """A column may have other categories in each block, or only gaps in some."""
    frames, joined = [as_frame(block) for block in blocks], {}
    library = frames[0].implementation.value
    for key, first, *others in zip(frames[0].columns, *map(native_dtypes, blocks), strict=True):
        if any(dtype != first for dtype in others):
            parts = [frame.get_column(key) for frame in frames]
            joined[key] = rebuilt(parts, map(type_of, parts), library)
    edges = bounds_of([len(frame) for frame in frames]).tolist()
    return nw.concat(
        with_columns(frame, {key: series[start:stop] for key, series in joined.items()})
        for frame, start, stop in zip(frames, edges, edges[1:], strict=False)
    ).to_native()


def select_columns(table: Features, columns: Any) -> Features:
    """Pick columns by name, number, slice or mask, as a ColumnTransformer does."""
    if not is_frame(table):
        return table[:, columns]
    frame = as_frame(table)
    if not isinstance(columns, str | int | slice):
        columns = np.asarray(columns)
        columns = (np.flatnonzero(columns) if columns.dtype == bool else columns).tolist()
    return frame[:, columns].to_native()
