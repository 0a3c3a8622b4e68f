"""Small hash tables of labels, which lie in one pool. Their sizes are powers of two.

Label j lies at ``j % size`` or soon after, marked as j + 1. So in a table that is as large as the
number of labels, each lies in its own place, and scoring is a plain vector sum.
"""

import numpy as np

from ..._support.compiler import helper, kernel

# A table can hold all labels if there are few. Among many, large ones cost more than they gain.
MAX_SIZE, MAX_SIZE_AMONG_MANY = 1024, 256
WHOLE_FROM = 4  # a table that needs a place for one label in this many gets one for each
N_PROBES = 8  # places where a label may lie. In a full table, the lightest of them gives way
START, SIZE = range(2)

Pool = tuple[np.ndarray, np.ndarray, int]  # labels, weights, and how many places are used


@kernel
def n_tables(slots: np.ndarray) -> int:
    last = 0
    for k in range(len(slots)):
        last = max(last, slots[k])
    return last + 2


def packed(tables: np.ndarray, labels: np.ndarray, weights: np.ndarray, spare: float = 0.0) -> Pool:
    """Move the tables into a new pool, without the gaps that growing ones left behind.

    That has a `spare` share of room, and then at least enough for one table to grow. numpy makes
    it, since it asks the system for large pages, and numba does not.
    """
    n_used = int(tables[:, SIZE].sum())
    capacity = n_used + int(spare * (n_used + 4 * MAX_SIZE))
    pool = np.zeros(capacity, np.int32), np.zeros((2, capacity), np.float32)
    _move(tables, labels, weights, *pool)
    return *pool, n_used


@kernel
def _move(
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    new_labels: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    n_used = 0
    for one in range(len(tables)):
        for k in range(tables[one, SIZE]):
            old, new = np.uint64(tables[one, START] + k), np.uint64(n_used + k)
            new_labels[new] = labels[old]
            new_weights[0, new], new_weights[1, new] = weights[0, old], weights[1, old]
        tables[one, START] = n_used
        n_used += tables[one, SIZE]


@helper
def table_of(one: int, tables: np.ndarray) -> tuple[int, int]:
    return (tables[one, START], tables[one, SIZE]) if one < len(tables) else (0, 0)


@helper
def place_of(label: int, start: int, size: int, labels: np.ndarray) -> int:
    """Return where the label lies, or else a free place for it, or else -1."""
    for probe in range(min(size, N_PROBES)):
        place = np.uint64(start + ((label + probe) & (size - 1)))
        if (labels[place] == label + 1) | (labels[place] == 0):
            return np.int64(place)  # type: ignore[return-value]
    return -1


@helper
def make_place(
    label: int,
    n_labels: int,
    one: int,
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
) -> tuple[int, int]:
    """Double a table, or at its largest evict a label. Return a place, and the pool's used size."""
    place, are_few = -1, n_labels <= MAX_SIZE
    while place < 0 and tables[one, SIZE] < (MAX_SIZE if are_few else MAX_SIZE_AMONG_MANY):
        start, size = tables[one, START], max(2 * tables[one, SIZE], 2)
        while are_few and size >= 32 and size < n_labels <= WHOLE_FROM * size:
            size *= 2
        for old in range(start, start + tables[one, SIZE]):
            new = place_of(labels[old] - 1, n_used, size, labels) if labels[old] else -1
            if new >= 0:
                labels[new] = labels[old]
                weights[0, new], weights[1, new] = weights[0, old], weights[1, old]
        tables[one, START], tables[one, SIZE] = n_used, size
        place = place_of(label, n_used, size, labels)
        n_used += size
    if place < 0:
        for probe in range(N_PROBES):
            other = tables[one, START] + ((label + probe) & (tables[one, SIZE] - 1))
            if place < 0 or abs(weights[0, other]) < abs(weights[0, place]):
                place = other
        weights[0, place] = weights[1, place] = 0
    return place, n_used
