"""How older formats hashed the rows that have been waiting for their labels since."""

from hashlib import blake2b
from numbers import Number

import narwhals.stable.v2 as nw
import numpy as np

from .._input.frames import columns_of
from .._input.identity import fingerprints
from .._rows.cells import as_words, read_cells
from .._rows.sparse import SparseRows
from .._rows.tables import Features, as_frame, holds_objects, is_frame
from .._saving import Component


class Format2Hash(Component, kind="format 2 hash"):
    """Format 2 hashed all text as text, even if it was empty or spelled a number."""

    positions: np.ndarray
    text_columns: list[int]

    def __call__(self, X: Features) -> np.ndarray:
        if isinstance(X, SparseRows):
            return fingerprints(X)
        columns, hashes = _format_2_columns(X), np.zeros(len(X), np.int64)
        for j, column in enumerate(columns):
            is_words = j in self.text_columns
            is_text = np.array([is_words or not isinstance(one, Number | None) for one in column])
            texts = np.array(
                [f"{j} {as_words(one) if is_words else one}" for one in column], object
            )
            hashes += fingerprints(texts) * is_text
            columns[j] = np.where(is_text, 0, column)
        return hashes + fingerprints(np.column_stack(columns))


def _format_2_columns(X: Features) -> list[np.ndarray]:
    """Categories that are numbers were numbers, and durations were whole milliseconds."""
    columns = columns_of(X)
    for j, series in enumerate(as_frame(X).iter_columns() if is_frame(X) else ()):
        if isinstance(series.dtype, nw.Categorical):
            columns[j] = read_cells(np.array(series.to_list(), object), is_text=True)
        elif isinstance(series.dtype, nw.Duration):
            columns[j] = np.trunc(columns[j])
    return columns


class Format1Hash(Component, kind="format 1 hash"):
    """The rows at `positions` have waited since format 1, which knew them by another hash."""

    positions: np.ndarray

    def __call__(self, X: Features) -> np.ndarray:
        X = X.to_numpy() if is_frame(X) else np.asarray(X) if holds_objects(X) else X
        if isinstance(X, np.ndarray) and X.dtype.kind not in "fiub":
            contents = [repr(row).encode() for row in X.tolist()]
        elif isinstance(X, np.ndarray):
            contents = [_nonzero_bytes(row, np.arange(len(row))) for row in X]
        else:
            X = X.tocsr()
            spans = map(slice, X.indptr[:-1], X.indptr[1:])
            contents = [_nonzero_bytes(X.data[span], X.indices[span]) for span in spans]
        digests = (blake2b(content, digest_size=8).digest() for content in contents)
        return np.frombuffer(bytearray().join(digests), "<i8")


def _nonzero_bytes(values: np.ndarray, columns: np.ndarray) -> bytes:
    with np.errstate(over="ignore"):
        single = values[values != 0].astype("<f4")
    return single.tobytes() + columns[values != 0].astype("<i4").tobytes()
