"""Blocks of feature rows: arrays, sparse matrices, frames or text."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from .columns import is_frame
from .compiler import kernel

_NO_COLUMNS = np.empty(0, np.int32)


class SparseRows:
    """CSR rows for kernels. Slicing a scipy matrix costs more than learning a row does."""

    def __init__(
        self, values: np.ndarray, indices: np.ndarray, bounds: np.ndarray, n_features: int
    ) -> None:
        self.values = values
        self.indices = indices
        self.bounds = bounds
        self.shape = (len(bounds) - 1, n_features)

    def __getitem__(self, rows: slice) -> "SparseRows":
        start, stop, _ = rows.indices(self.shape[0])
        return SparseRows(self.values, self.indices, self.bounds[start : stop + 1], self.shape[1])

    def copy(self) -> "SparseRows":
        first, last = self.bounds[0], self.bounds[-1]
        values, columns = self.values[first:last].copy(), self.indices[first:last].copy()
        return SparseRows(values, columns, self.bounds - first, self.shape[1])

    def are_clean(self) -> bool:
        """Whether all values are finite, and each row's columns increase and are in range."""
        return bool(_are_clean(self.values, self.indices, self.bounds, self.shape[1]))

    def tocsr(self) -> sparse.csr_matrix:
        own = self.copy()
        return sparse.csr_matrix((own.values, own.indices, own.bounds), self.shape)

    @classmethod
    def join(cls, blocks: Sequence["SparseRows"]) -> "SparseRows":
        own = [block.copy() for block in blocks]
        lengths = np.concatenate([[0], *(block.bounds[1:] - block.bounds[:-1] for block in own)])
        values = np.concatenate([block.values for block in own])
        indices = np.concatenate([block.indices for block in own])
        return cls(values, indices, lengths.cumsum(), blocks[0].shape[1])

    @classmethod
    def from_csr(cls, X: Any) -> "SparseRows":
        values, columns = writable(X.data, np.float64), writable(X.indices, np.int32)
        return cls(values, columns, X.indptr.astype(np.int64), X.shape[1])


@kernel
def _are_clean(values: np.ndarray, indices: np.ndarray, bounds: np.ndarray, width: int) -> bool:
    for row in range(len(bounds) - 1):
        previous = -1
        for entry in range(bounds[row], bounds[row + 1]):
            if not (previous < indices[entry] < width and abs(values[entry]) < np.inf):
                return False
            previous = indices[entry]
    return True


def writable(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Give an array the one type that kernels are compiled for; read-only would be another."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def kernel_rows(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values, their columns (none if dense), and where each row begins and ends."""
    if isinstance(X, SparseRows):
        return X.values, X.indices, X.bounds
    bounds = np.arange(0, X.size + 1, X.shape[1], dtype=np.int64)
    return writable(X, np.float64).ravel(), _NO_COLUMNS, bounds


def take(X: Any, start: int, stop: int) -> Any:
    if start == 0 and stop >= X.shape[0]:
        return X
    return getattr(X, "iloc", X)[start:stop]


def batches(X: Any, Y: np.ndarray, size: int) -> Iterator[tuple[Any, np.ndarray]]:
    for start in range(0, len(Y), size):
        yield take(X, start, start + size), Y[start : start + size]


def copy_rows(X: Any) -> Any:
    if hasattr(X, "copy"):
        return X.copy()
    return X[list(range(len(X)))]  # polars, whose clones share memory with the original


def stack(blocks: Sequence[Any]) -> Any:
    """Join blocks from one stream. The result is sparse if any block is."""
    if len(blocks) == 1:
        return blocks[0]
    if is_frame(blocks[0]):
        library = frame_library(blocks[0])
        if library == "pandas":
            return import_module(library).concat(blocks, ignore_index=True)
        return import_module(library).concat(blocks, how="vertical_relaxed")
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks)
    if all(isinstance(block, SparseRows) for block in blocks):
        return SparseRows.join(blocks)
    parts = [sparse.csr_matrix(b) if isinstance(b, np.ndarray) else b.tocsr() for b in blocks]
    joined = sparse.vstack(parts, format="csr")
    is_for_kernels = any(isinstance(block, SparseRows) for block in blocks)
    return SparseRows.from_csr(joined) if is_for_kernels else joined


def frame_library(frame: Any) -> str:
    return "pandas" if hasattr(frame, "iloc") else "polars"
