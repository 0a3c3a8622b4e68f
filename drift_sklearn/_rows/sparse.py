"""Sparse rows: of features, of scores, or of labels that are on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._saving import Component
from .._support.compiler import kernel

NO_INDICES = np.empty(0, np.int32)


class SparseRows(Component, kind="sparse rows"):
    """CSR rows for kernels. Slicing a scipy matrix costs more than learning a row does.

    Row i has the entries ``bounds[i]:bounds[i + 1]``, with increasing `indices`. Sets of labels
    have no `values`. The arrays are never changed, so rows can share them.
    """

    def __init__(self, values: Any, indices: np.ndarray, bounds: np.ndarray, width: int) -> None:
        self.values = values
        self.indices = indices
        self.bounds = bounds
        self.width = width

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.bounds) - 1, self.width

    def __getitem__(self, rows: slice | np.ndarray) -> "SparseRows":
        """Return a view of a slice of rows, or a copy of the rows that an array picks."""
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self.bounds) - 1)
            bounds = self.bounds[start : max(start, stop) + 1]
            first, last = bounds.item(0), bounds.item(-1)
            return self._with_entries(slice(first, last), bounds - first if first else bounds)
        starts = self.bounds[:-1][rows]
        sizes = self.bounds[1:][rows] - starts
        bounds = bounds_of(sizes)
        entries = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], sizes)
        return self._with_entries(entries, bounds)

    def _with_entries(self, entries: slice | np.ndarray, bounds: np.ndarray) -> "SparseRows":
        values = None if self.values is None else self.values[entries]
        return SparseRows(values, self.indices[entries], bounds, self.width)

    def with_values(self, values: np.ndarray | None) -> "SparseRows":
        return SparseRows(values, self.indices, self.bounds, self.width)

    def copy(self) -> "SparseRows":
        values = None if self.values is None else self.values.copy()
        return SparseRows(values, self.indices.copy(), self.bounds.copy(), self.width)

    def sizes(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    def row_of_entries(self) -> np.ndarray:
        return np.arange(len(self.bounds) - 1).repeat(self.sizes())

    def where(self, is_kept: np.ndarray) -> "SparseRows":
        """Keep the entries that a mask picks."""
        kept = is_kept.nonzero()[0]
        return self._with_entries(kept, kept.searchsorted(self.bounds))

    def without_repeats(self) -> "SparseRows":
        """Sort each row. Of entries with one index, keep that with the highest first value."""
        row = self.row_of_entries()
        ranks = [] if self.values is None else [-np.c_[self.values][:, 0]]
        order = np.lexsort((*ranks, self.indices, row))
        is_first = (np.diff(self.indices[order], prepend=-1) != 0) | (np.diff(row, prepend=-1) != 0)
        return self._with_entries(order, self.bounds).where(is_first)

    def also_in(self, other: "SparseRows") -> np.ndarray:
        """Say for each entry whether the same row of `other` has its index."""
        return np.asarray(_also_in(self.indices, self.bounds, other.indices, other.bounds))

    def counts(self, width: int) -> np.ndarray:
        """Count the entries in each column."""
        return np.bincount(self.indices, minlength=width)

    def toarray(
        self, width: int | None = None, dtype: DTypeLike = np.uint8, fill: float = 0
    ) -> np.ndarray:
        shape = len(self.bounds) - 1, self.width if width is None else width
        array = np.full(shape, fill, dtype) if fill else np.zeros(shape, dtype)
        array[self.row_of_entries(), self.indices] = 1 if self.values is None else self.values
        return array

    def columns(self, chosen: np.ndarray) -> np.ndarray:
        """Return a 0/1 matrix with a column for each of the sorted indices `chosen`."""
        places = np.full(chosen.max(initial=0) + 2, len(chosen))  # a spare column takes the others
        places[chosen] = np.arange(len(chosen))
        matrix = np.zeros((len(self), len(chosen) + 1), np.uint8)
        matrix[self.row_of_entries(), places.take(self.indices, mode="clip")] = 1
        return matrix[:, :-1]

    def tocsr(self, width: int | None = None) -> sparse.csr_matrix:
        values = np.ones(len(self.indices), np.int32) if self.values is None else self.values
        shape = len(self), self.width if width is None else width
        return sparse.csr_matrix((values, self.indices, self.bounds), shape, copy=True)

    @classmethod
    def empty(cls, n_rows: int, width: int = 0, values: Any = None) -> "SparseRows":
        return cls(values, NO_INDICES, np.zeros(n_rows + 1, np.int64), width)

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> "SparseRows":
        """List the non-zero columns of each row."""
        indices, bounds, _ = list_ones(writable(mask, bool).view(np.uint8))
        return cls(None, indices, bounds, mask.shape[1])

    @classmethod
    def from_entries(
        cls, rows: np.ndarray, indices: np.ndarray, values: Any, shape: tuple[int, int]
    ) -> "SparseRows":
        """Sort distinct entries, given in any order, into rows."""
        order = np.lexsort((indices, rows))
        bounds = bounds_of(np.bincount(rows, minlength=shape[0]))
        values = None if values is None else values[order]
        return cls(values, indices[order].astype(np.int32), bounds, shape[1])

    @classmethod
    def join(cls, blocks: Sequence["SparseRows"]) -> "SparseRows":
        if len(blocks) == 1:
            return blocks[0]
        values = [block.values for block in blocks if block.values is not None]
        ends = _chain(
            np.concatenate([block.bounds for block in blocks]),
            bounds_of([len(block.bounds) for block in blocks]),
        )
        indices = np.concatenate([block.indices for block in blocks])
        width = max([block.width for block in blocks])
        return cls(np.concatenate(values) if values else None, indices, ends, width)

    @classmethod
    def side_by_side(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        """Merge the entries of parts that have the same rows and no index in common."""
        rows = np.concatenate([part.row_of_entries() for part in parts])
        whole = cls.join(parts)
        return cls.from_entries(rows, whole.indices, whole.values, (len(parts[0]), whole.width))


def bounds_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=bounds[1:])
    return bounds


def writable(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Give an array the one type that kernels are compiled for; read-only would be another."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def entries(table: SparseRows | np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values, their indices (none if the table is dense), and each row's bounds."""
    if isinstance(table, SparseRows):
        return table.values, table.indices, table.bounds
    return table.ravel(), NO_INDICES, _even_bounds(*table.shape)


@lru_cache(8)
def _even_bounds(n_rows: int, width: int) -> np.ndarray:
    return np.arange(n_rows + 1) * width


@kernel
def list_ones(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """List each row's non-zero columns, and say whether all of them hold 1."""
    n_ones = n_others = 0
    for value in matrix.ravel():
        n_ones += int(value != 0)
        n_others += int((value != 0) & (value != 1))
    indices, bounds = np.empty(n_ones + 1, np.int32), np.empty(len(matrix) + 1, np.int64)
    bounds[0] = n_ones = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            indices[np.uint64(n_ones)] = column
            n_ones += int(matrix[row, column] != 0)
        bounds[row + 1] = n_ones
    return indices[:n_ones], bounds, n_others == 0


@kernel
def _chain(bounds: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Turn the bounds of several blocks, laid end to end from `starts`, into those of one."""
    n_rows = 0
    for block in range(len(starts) - 1):
        offset = bounds[n_rows] if block else 0
        for k in range(starts[block] + 1, starts[block + 1]):
            n_rows += 1
            bounds[np.uint64(n_rows)] = offset + bounds[np.uint64(k)]
    return bounds[: n_rows + 1]


@kernel
def _also_in(
    indices: np.ndarray, bounds: np.ndarray, others: np.ndarray, other_bounds: np.ndarray
) -> np.ndarray:
    found = np.empty(len(indices), np.bool_)
    for row in range(len(bounds) - 1):
        other, end = other_bounds[row], other_bounds[row + 1]
        for entry in range(bounds[row], bounds[row + 1]):
            while other < end and others[other] < indices[entry]:
                other += 1
            found[entry] = other < end and others[other] == indices[entry]
    return found
