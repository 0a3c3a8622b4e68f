"""Which rows `monitor` has already seen, so that no detector counts them again."""

from hashlib import blake2b
from typing import Any

import numpy as np

from .._core.columns import is_frame
from .._core.rows import SparseRows

CAPACITY = 100_000


class Ledger:
    """Gives each row its position in the stream, and knows a late row by its features.

    Past `CAPACITY` unlabelled rows the oldest are forgotten. That many unknown rows are then
    taken to be those, which may hide a row from a detector but never shows it one twice.
    """

    def __init__(self) -> None:
        self.n_rows = 0
        self._waiting: dict[int, list[int]] = {}
        self._n_waiting = self._n_forgotten = self._forgotten_below = 0

    def serve(self, X: Any) -> np.ndarray:
        """Enter rows whose labels may come later, and return their positions."""
        positions = np.arange(self.n_rows, self.n_rows + X.shape[0])
        for key, position in zip(_fingerprints(X), positions.tolist(), strict=True):
            self._waiting.setdefault(key, []).append(position)
            self._n_waiting += 1
            if self._n_waiting > CAPACITY:
                self._forget_oldest()
        self.n_rows += len(positions)
        return positions

    def locate(self, X: Any) -> tuple[np.ndarray, list[int]]:
        """Return the positions of labelled rows, and keys for `settle`. Changes nothing.

        Rows seen for the first time get positions from `n_rows` on.
        """
        if not self._n_waiting + self._n_forgotten:
            return np.arange(self.n_rows, self.n_rows + X.shape[0]), []
        keys, positions, n_unknown = _fingerprints(X), [], 0
        n_taken = dict.fromkeys(keys, 0)
        for key in keys:
            if n_taken[key] < len(self._waiting.get(key, ())):
                positions.append(self._waiting[key][n_taken[key]])
                n_taken[key] += 1
            else:
                base = self._forgotten_below if n_unknown < self._n_forgotten else self.n_rows
                positions.append(base + n_unknown - self._n_forgotten)
                n_unknown += 1
        return np.array(positions), keys

    def settle(self, n_rows: int, keys: list[int]) -> None:
        """Record that the next `n_rows` located rows have been learned."""
        n_unknown = n_rows
        for key in keys:
            if waiting := self._waiting.get(key):
                waiting.pop(0)
                self._n_waiting -= 1
                n_unknown -= 1
                if not waiting:
                    del self._waiting[key]
        n_late = min(n_unknown, self._n_forgotten)
        self._n_forgotten -= n_late
        self.n_rows += n_unknown - n_late

    def _forget_oldest(self) -> None:
        entries, n_dropped = self._entries(), CAPACITY // 8
        self._forgotten_below = int(entries[n_dropped, 1])
        self._n_forgotten += n_dropped
        self._index(entries[n_dropped:])

    def _entries(self) -> np.ndarray:
        pairs = [(key, position) for key, rows in self._waiting.items() for position in rows]
        entries = np.array(pairs, np.int64).reshape(-1, 2)
        return entries[entries[:, 1].argsort()]

    def _index(self, entries: np.ndarray) -> None:
        self._waiting, self._n_waiting = {}, len(entries)
        for key, position in entries.tolist():
            self._waiting.setdefault(key, []).append(position)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_waiting": self._entries()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._index(state["_waiting"])


def _fingerprints(X: Any) -> list[int]:
    """Hash each row, the same in every process, dense or sparse, in either precision."""
    if is_frame(X):
        X = X.to_numpy()
    if isinstance(X, np.ndarray) and X.dtype.kind not in "fiub":
        contents = [repr(row).encode() for row in X.tolist()]
    else:
        if isinstance(X, np.ndarray):
            rows = ((row, np.arange(len(row))) for row in X)
        else:
            X = X if isinstance(X, SparseRows) else SparseRows.from_csr(X)
            spans = map(slice, X.bounds[:-1], X.bounds[1:])
            rows = ((X.values[span], X.indices[span]) for span in spans)
        with np.errstate(over="ignore"):
            contents = [_nonzero_bytes(*row) for row in rows]
    digests = (blake2b(content, digest_size=8).digest() for content in contents)
    return [int.from_bytes(digest, "little", signed=True) for digest in digests]


def _nonzero_bytes(values: np.ndarray, columns: np.ndarray) -> bytes:
    kept = values != 0
    return values[kept].astype("<f4").tobytes() + columns[kept].astype("<i4").tobytes()
