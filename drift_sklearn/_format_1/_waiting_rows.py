"""Rows that were waiting for labels, which format 1 knew by a hash of its own."""

from hashlib import blake2b
from typing import Any

import numpy as np

from .._rows.sparse import SparseRows
from .._rows.tables import is_frame
from .._saving import Component
from ..wrapper._ledger import NEW, WAITING


class WaitingRows(Component, kind="rows waiting since format 1"):
    """`keys` are sorted, and equal ones are in order of position."""

    def __init__(self, entries: np.ndarray) -> None:
        self.keys, self.positions = entries[np.lexsort(entries.T[::-1])].T.copy()

    def __len__(self) -> int:
        return len(self.keys)

    def fill_in(self, X: Any, positions: np.ndarray, states: np.ndarray) -> None:
        n_taken: dict[int, int] = {}
        for row, key in enumerate(_fingerprints(X)):
            place = np.searchsorted(self.keys, key) + n_taken.get(key, 0)
            if positions[row] == NEW and place < len(self) and self.keys[place] == key:
                positions[row], states[row] = self.positions[place], WAITING
                n_taken[key] = n_taken.get(key, 0) + 1

    def close(self, positions: np.ndarray) -> None:
        is_open = ~np.isin(self.positions, positions)
        self.keys, self.positions = self.keys[is_open], self.positions[is_open]


def _fingerprints(X: Any) -> list[int]:
    X = X.to_numpy() if is_frame(X) else X
    if isinstance(X, np.ndarray) and X.dtype.kind not in "fiub":
        contents = [repr(row).encode() for row in X.tolist()]
    elif isinstance(X, np.ndarray):
        contents = [_nonzero_bytes(row, np.arange(len(row))) for row in X]
    else:
        X = X.tocsr() if isinstance(X, SparseRows) else X
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        contents = [_nonzero_bytes(X.data[span], X.indices[span]) for span in spans]
    digests = (blake2b(content, digest_size=8).digest() for content in contents)
    return [int.from_bytes(digest, "little", signed=True) for digest in digests]


def _nonzero_bytes(values: np.ndarray, columns: np.ndarray) -> bytes:
    with np.errstate(over="ignore"):
        return (
            values[values != 0].astype("<f4").tobytes()
            + columns[values != 0].astype("<i4").tobytes()
        )
