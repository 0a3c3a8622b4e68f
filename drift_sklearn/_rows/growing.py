"""Rows that are appended to all the time, at a cost that does not grow with their number."""

from bisect import bisect_right
from copy import copy

import numpy as np

from .._saving import Component, Plain
from .._support.compiler import kernel
from .record import DEFAULTS, Rows
from .sparse import SparseRows, bounds_of
from .tables import Features, as_run, copy_rows, detached, row_bytes, stack, take

# Blocks have so much room for each row of their capacity: an abstract with its hashed words and
# pairs, or an embedding of 768 single-precision numbers. A small capacity gets more.
ROW_BYTES, FEWEST_BYTES = 3 * 2**10, 48 * 2**20
FEWEST_ROWS = 64  # no row counts for more than one part in so many, or it could push out all others
_LOOSE_BLOCKS, _SPARE_ROWS = 32, 1024


def with_room(array: np.ndarray, size: int, fill: float | None = 0) -> np.ndarray:
    """Return `array`, padded if it has fewer than `size` rows."""
    return array if size <= len(array) else _padded(array, size + size // 2, fill)


def _padded(array: np.ndarray, size: int, fill: float | None = 0) -> np.ndarray:
    grown = np.zeros((size, *array.shape[1:]), array.dtype)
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
        columns = self._flat | self._sparse
        return Rows(self.size, **{name: one[: self.size] for name, one in columns.items()})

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

    def slots(self, name: str, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the places of `numbers` in a column that rises, and whether it has each."""
        kept = self.column(name, np.int64)[: self.size]
        if len(kept) and len(numbers):  # the latest rows mostly have no gaps between them
            offset, lowest = kept.item(-1) + 1 - len(kept), numbers.min()
            if 0 <= lowest - offset < len(kept) and kept[lowest - offset] == lowest:
                return numbers - offset, numbers <= kept[-1]
        slots = kept.searchsorted(numbers)
        return slots, slots != kept.searchsorted(numbers, "right")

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
        self._room = size + max(size // 2, _SPARE_ROWS)
        for name, one in self._flat.items():
            self._flat[name] = _padded(one, self._room, DEFAULTS.get(name, 0))
        for table in self._sparse.values():
            table.bounds = _padded(table.bounds, self._room + 1)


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
    """The features of the latest rows, of any kind. Rows are numbered on from `first`.

    It holds at most `capacity` rows, and fewer if they are large. A row that has been removed
    keeps its number, so a row's place in the blocks is its number less the gaps before it.
    """

    capacity: int
    _blocks: list[Features]
    _edges: list[int]  # the place where each block begins, and where the last ends
    _n_loose: int
    _gaps: np.ndarray
    _first: int
    _totals: np.ndarray  # the bytes before each row from `_first` on, as far as they are measured

    def __init__(self, capacity: int) -> None:
        self.restore({"capacity": capacity, "first": 0, "X": None, "sizes": None})

    def append(self, X: Features, n_rows: int) -> None:
        self._blocks.append(copy_rows(X))
        self._edges.append(self._edges[-1] + n_rows)
        self._n_loose += 1
        if self._n_loose == _LOOSE_BLOCKS:  # a tiny block costs far more memory than its rows
            if self._edges[-1] - self._edges[-1 - _LOOSE_BLOCKS] < _LOOSE_BLOCKS**2:
                if len(set(map(type, loose := self._blocks[-_LOOSE_BLOCKS:]))) > 1:
                    self._measure()  # joining them changes their sizes
                self._blocks[-_LOOSE_BLOCKS:] = [stack(loose)]
                del self._edges[-_LOOSE_BLOCKS:-1]
            self._n_loose = 0

    def skip(self, n_rows: int) -> None:
        """Count rows that came before any that it holds."""
        self._edges = [edge + n_rows for edge in self._edges]
        self._first, self._gaps = self._first + n_rows, self._gaps + n_rows

    @property
    def first(self) -> int:
        """Blocks may hold older rows, but which ones depends on calls and on saving."""
        self._measure()
        return self._first

    @property
    def reach(self) -> int:
        """How many rows it can hold, if they are as large as the present ones."""
        self._measure()
        n_rows, n_bytes = len(self._totals) - 1, int(self._totals[-1] - self._totals[0])
        return min(self.capacity, self._most_bytes * n_rows // n_bytes if n_bytes else 2**62)

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        is_held = numbers >= self.first
        return is_held & ~np.isin(numbers, self._gaps) if len(self._gaps) else is_held

    def numbers(self) -> np.ndarray:
        """List the rows that it holds."""
        return self.first + np.flatnonzero(np.diff(self._totals))

    def take(self, numbers: np.ndarray) -> Features:
        """Return at least one of the rows that it holds, by number."""
        places = numbers - self._gaps.searchsorted(numbers)
        start, stop = (bisect_right(self._edges, one) for one in (places.min(), places.max()))
        places -= self._edges[start - 1]
        is_one_block = start == stop  # which must not be shared
        return take(
            stack(self._blocks[start - 1 : stop]), places if is_one_block else as_run(places)
        )

    def trim(self) -> None:
        """Drop the blocks that have only rows from before the `first`."""
        place = self.first - int(self._gaps.searchsorted(self._first))
        n_blocks = bisect_right(self._edges, place) - 1
        del self._blocks[:n_blocks], self._edges[:n_blocks]
        self._n_loose = min(self._n_loose, len(self._blocks))

    def remove(self, numbers: np.ndarray) -> None:
        """Keep nothing of these rows, nor of those before the `first`."""
        first, sizes = self.first, np.diff(self._totals)
        sizes[numbers[numbers >= first] - first] = 0
        X = detached(self.take(first + np.flatnonzero(sizes))) if sizes.any() else None
        self.restore({"capacity": self.capacity, "first": first, "X": X, "sizes": sizes})

    @property
    def _most_bytes(self) -> int:
        return max(self.capacity * ROW_BYTES, FEWEST_BYTES)

    def _measure(self) -> None:
        """Move `_first` on. This waits until it is needed, since it would slow a small call."""
        n_new = self._edges[-1] + len(self._gaps) - (self._first + len(self._totals) - 1)
        if not n_new:
            return
        blocks = self._blocks[bisect_right(self._edges, self._edges[-1] - n_new) - 1 :]
        sizes = np.concatenate([row_bytes(block) for block in blocks])[-n_new:]
        sizes = sizes.clip(1, self._most_bytes // FEWEST_ROWS)  # 0 stands for a gap
        totals = np.concatenate([self._totals, self._totals[-1] + sizes.cumsum()])
        n_old = int(totals.searchsorted(totals[-1] - self._most_bytes))
        n_old = max(n_old, len(totals) - 1 - self.capacity)
        self._first, self._totals = self._first + n_old, totals[n_old:]

    def copy(self) -> "Blocks":
        twin = copy(self)  # the blocks themselves never change
        twin._blocks, twin._edges = self._blocks.copy(), self._edges.copy()
        return twin

    def state(self) -> Plain:
        X = self.take(numbers) if len(numbers := self.numbers()) else None
        sizes = np.diff(self._totals).astype(np.uint32)
        return {"capacity": self.capacity, "first": self.first, "X": X, "sizes": sizes}

    def restore(self, state: Plain) -> None:
        """Rows that come without `sizes` are measured."""
        sizes = np.zeros(0, np.int64) if state["sizes"] is None else state["sizes"]
        self.capacity, self._first = state["capacity"], state["first"]
        self._totals, self._gaps = bounds_of(sizes), self._first + np.flatnonzero(sizes == 0)
        self._blocks, self._edges, self._n_loose = [], [self._first], 0
        if state["X"] is not None:
            self.append(state["X"], state["X"].shape[0])
