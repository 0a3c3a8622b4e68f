"""Rows that are appended to all the time, at a cost that does not grow with their number."""

from bisect import bisect_right
from copy import copy

import numpy as np

from .._saving import Component, Plain
from .._support.compiler import kernel
from .record import DEFAULTS, Rows
from .sparse import SparseRows
from .tables import Features, copy_rows, stack, take

_LOOSE_BLOCKS = 32


def with_room(array: np.ndarray, size: int, fill: float | None = 0) -> np.ndarray:
    """Return `array`, padded if it has fewer than `size` rows."""
    if size <= len(array):
        return array
    grown = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    if fill != 0:
        grown[len(array) :] = fill
    return grown


class Table:
    """Some columns of rows, in arrays that are written in place.

    Each array has spare room, filled with its column's default. What has been appended is never
    moved within an array, so earlier views of `rows` stay right.
    """

    def __init__(self, rows: Rows, names: tuple[str, ...]) -> None:
        """Begin with all columns of `rows`. Later rows may add those in `names`."""
        self.size, self._room, self._lacking = 0, 0, {*names, *rows.columns()}
        self._flat: dict[str, np.ndarray] = {}
        self._sparse: dict[str, SparseRows] = {}
        self.append(rows)

    def __len__(self) -> int:
        return self.size

    @property
    def rows(self) -> Rows:
        columns = {name: one[: self.size] for name, one in self._flat.items()}
        for name, one in self._sparse.items():
            columns[name] = one.first(self.size)  # type: ignore[assignment]
        return Rows(self.size, **columns)

    def append(self, rows: Rows) -> None:
        start, stop, given = self.size, self.size + rows.size, rows.__dict__
        if stop > self._room:
            self._grow(stop)
        if not self._lacking.isdisjoint(given):
            self._add_columns(rows)
        for name, own in self._flat.items():
            if (column := given.get(name)) is not None:
                own[start:stop] = column
        for name, table in self._sparse.items():
            new = given.get(name)
            _append_sparse(SparseRows.empty(rows.size) if new is None else new, table, start)
        self.size = stop

    def cut(self, size: int) -> None:
        """Drop the last rows. No view of them may be in use."""
        for name, own in self._flat.items():
            own[size : self.size] = DEFAULTS.get(name, 0)
        self.size = size

    def column(self, name: str, dtype: np.dtype | type) -> np.ndarray:
        """Return a column of numbers to write to."""
        if name not in self._flat:
            self._flat[name] = np.full(self._room, DEFAULTS.get(name, 0), dtype)
        return self._flat[name]

    def has(self, name: str) -> bool:
        return name in self._flat

    def sets(self, name: str) -> SparseRows:
        """Return a sparse column with its spare room, which is far quicker than `rows`."""
        return self._sparse[name]

    def _add_columns(self, rows: Rows) -> None:
        for name in sorted(self._lacking & rows.columns().keys()):
            self._lacking.remove(name)
            if type(column := getattr(rows, name)) is SparseRows:
                self._sparse[name] = SparseRows.empty(self._room)
            else:
                self.column(name, column.dtype)

    def _grow(self, size: int) -> None:
        self._room = size + size // 2
        for name, one in self._flat.items():
            self._flat[name] = with_room(one, size, DEFAULTS.get(name, 0))
        for table in self._sparse.values():
            table.bounds = np.pad(table.bounds, (0, self._room + 1 - len(table.bounds)))


def _append_sparse(new: SparseRows, own: SparseRows, start: int) -> None:
    if new.width > own.width:
        own.width = new.width
    while (last := _append(new.indices, new.bounds, own.indices, own.bounds, start)) < 0:
        own.indices = with_room(own.indices, -last)
        own.values = None if own.values is None else with_room(own.values, -last)
    if new.values is not None:
        if own.values is None:
            own.values = np.zeros((len(own.indices), *new.values.shape[1:]), new.values.dtype)
        own.values[last - len(new.values) : last] = new.values


@kernel
def _append(
    new: np.ndarray, new_bounds: np.ndarray, indices: np.ndarray, bounds: np.ndarray, start: int
) -> int:
    """Write rows from row `start` on. Return where they end, negated if there is no room."""
    first = bounds[start]
    if first + len(new) > len(indices):
        return -first - len(new)
    for k in range(len(new)):
        indices[np.uint64(first + k)] = new[k]
    for row in range(1, len(new_bounds)):
        bounds[start + row] = first + new_bounds[row]
    return first + len(new)


class Blocks(Component, kind="blocks"):
    """The features of the latest rows, of any kind. Rows are numbered on from `first`."""

    capacity: int
    _blocks: list[Features]
    _edges: list[int]  # where each block begins, and where the last ends
    _n_loose: int

    def __init__(self, capacity: int) -> None:
        self.restore({"capacity": capacity, "first": 0, "X": None})

    def append(self, X: Features, n_rows: int) -> None:
        self._blocks.append(copy_rows(X))
        self._edges.append(self._edges[-1] + n_rows)
        self._n_loose += 1
        if self._n_loose == _LOOSE_BLOCKS:  # a tiny block costs far more memory than its rows
            if self._edges[-1] - self._edges[-1 - _LOOSE_BLOCKS] < _LOOSE_BLOCKS**2:
                self._blocks[-_LOOSE_BLOCKS:] = [stack(self._blocks[-_LOOSE_BLOCKS:])]
                del self._edges[-_LOOSE_BLOCKS:-1]
            self._n_loose = 0

    def skip(self, n_rows: int) -> None:
        """Count rows that came before any that it holds."""
        self._edges = [edge + n_rows for edge in self._edges]

    @property
    def first(self) -> int:
        """Blocks may hold older rows, but which ones depends on calls and on saving."""
        return max(self._edges[0], self._edges[-1] - self.capacity)

    def take(self, numbers: np.ndarray) -> Features:
        """Return at least one row, by number."""
        start, stop = (bisect_right(self._edges, one) for one in (numbers.min(), numbers.max()))
        return take(stack(self._blocks[start - 1 : stop]), numbers - self._edges[start - 1])

    def trim(self) -> None:
        """Drop the blocks that the last `capacity` rows do not need."""
        n_blocks = max(bisect_right(self._edges, self._edges[-1] - self.capacity) - 1, 0)
        del self._blocks[:n_blocks], self._edges[:n_blocks]
        self._n_loose = min(self._n_loose, len(self._blocks))

    def copy(self) -> "Blocks":
        twin = copy(self)  # the blocks themselves never change
        twin._blocks, twin._edges = self._blocks.copy(), self._edges.copy()
        return twin

    def state(self) -> Plain:
        X = self.take(np.arange(self.first, self._edges[-1])) if self._blocks else None
        return {"capacity": self.capacity, "first": self.first, "X": X}

    def restore(self, state: Plain) -> None:
        self.capacity, self._edges = state["capacity"], [state["first"]]
        self._blocks, self._n_loose = [], 0
        if state["X"] is not None:
            self.append(state["X"], state["X"].shape[0])
