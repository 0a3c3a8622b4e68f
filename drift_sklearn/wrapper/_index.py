"""Finding a row in the log by its id or its features, so that none counts twice."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .._input.identity import fingerprints, label_digests
from .._rows.record import NEW, Rows
from .._rows.tables import Features
from .._saving import Component, Plain
from .._support.compiler import helper, kernel

CAPACITY = 2**20
_SMALLER_SIZES = 2**8, 2**14  # so few steps that no call waits for a large table to be copied
WAITING, _TAKEN = 1, 2  # a labelled row's state is a digest of its labels, or 0 if it has no id
_POSITION, _STATE, _FEATURES, _ID, _NEXT_FEATURES, _NEXT_ID = range(6)
_MOST_EQUAL_ROWS = 4096  # looked at for one label
_RUN_ROWS, _TELLING_RUN = 12, 3
_HORIZON = 1024
_NONE = np.empty(0, np.int64)


class OlderHash(Protocol):
    """The hash of features by which an older saved format knew its waiting rows."""

    positions: np.ndarray

    def __call__(self, X: Features) -> np.ndarray: ...


class Index(Component, kind="index"):
    """Knows each of the last `CAPACITY` rows by its id, and while it waits, by its features.

    Row p lies at ``p % size`` of a table. `_heads` holds the newest row for each hash of features,
    and of ids, and each row links to the one before it. Links are positions plus 1. `cursor` is
    the position that last got late labels. Rows with the ids that are `forgotten` are never taken.
    """

    n_rows: int
    cursor: int
    older_hash: OlderHash | None
    _forgotten: frozenset[int]
    _table: np.ndarray
    _oldest: int
    _n_waiting: int

    def __init__(self) -> None:
        nothing = {"rows": np.zeros((0, 4), np.int64), "forgotten": _NONE}
        self.restore(nothing | {"n_rows": 0, "cursor": -1, "older_hash": None})

    @property
    def n_waiting(self) -> int:
        return self._n_waiting

    def is_waiting(self, positions: np.ndarray) -> np.ndarray:
        rows = self._table[positions & (len(self._table) - 1), : _STATE + 1]
        is_kept = (rows[:, _POSITION] == positions) & (positions >= self._oldest)
        return is_kept & (rows[:, _STATE] == WAITING)

    def unseen(self, ids: np.ndarray) -> np.ndarray | None:
        """Mark the first row of each id that is not known yet. None marks them all."""
        found, n_new, _ = self._look_up(_NONE, ids)
        is_forgotten = self.are_forgotten(ids)
        if n_new == len(ids) == len(set(ids.tolist())) and is_forgotten is None:
            return None
        is_first = np.zeros(len(ids), bool)
        is_first[np.unique(ids, return_index=True)[1]] = True
        if is_forgotten is not None:
            is_first &= ~is_forgotten
        return is_first & (found[0] == NEW)

    @property
    def forgotten(self) -> np.ndarray:
        return np.array(sorted(self._forgotten), np.int64)

    def are_forgotten(self, ids: np.ndarray | None) -> np.ndarray | None:
        """Mark the ids that have been forgotten. None marks none."""
        if ids is None or not self._forgotten or self._forgotten.isdisjoint(ids.tolist()):
            return None
        return np.array([one in self._forgotten for one in ids.tolist()])

    def positions_of(self, ids: np.ndarray) -> np.ndarray:
        """Return the position of each id, or NEW."""
        return np.asarray(self._look_up(_NONE, ids)[0][0])

    def were_served(self, ids: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """Say for each id whether it was served with the features that have this hash."""
        positions = self.positions_of(ids)
        return np.asarray((positions != NEW) & (self.hashes_at(positions) == hashes))

    def hashes_at(self, positions: np.ndarray) -> np.ndarray:
        """Return the hashes of the features with which rows were served."""
        return self._table[positions & (len(self._table) - 1), _FEATURES]

    def find(self, ids: np.ndarray | None, X: Features) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return each row's position or NEW, and its state. Changes nothing.

        The third result says that none has had labels, and that the late ones are in order.
        """
        if ids is not None:
            found, n_new, is_plain = self._look_up(_NONE, ids)
            if not (n_new and self._n_waiting):
                return found[0], found[1], is_plain
        ids = _NONE if ids is None else ids
        found, n_new, is_plain = self._look_up(fingerprints(X), ids)
        if n_new and self.older_hash is not None:
            found = np.where(found[0] == NEW, self._look_up(self.older_hash(X), ids)[0], found)
            is_plain = False
        return found[0], found[1], is_plain

    def _look_up(self, hashes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, int, bool]:
        found = np.zeros((2, len(hashes) or len(ids)), np.int64)
        state = self.cursor, self._oldest, self._table, self._heads
        n_new, is_plain = _find(hashes, ids, *state, found)
        return found, n_new, is_plain

    def add(
        self,
        n_rows: int,
        hashes: np.ndarray = _NONE,
        ids: np.ndarray | None = None,
        states: np.ndarray = _NONE,
    ) -> np.ndarray:
        """Give new rows their positions. Those with `hashes` wait; the others need `states`."""
        positions = np.arange(self.n_rows, self.n_rows + n_rows)
        self.n_rows += n_rows
        if n_rows and (len(hashes) or ids is not None):
            self._insert(positions, states, hashes, _NONE if ids is None else ids)
        elif self.n_rows - self._oldest > CAPACITY:
            self._expire(self.n_rows)
        return positions

    def label(self, rows: Rows) -> np.ndarray:
        """Note that rows have their labels, and return their positions, also of the new ones."""
        if rows.position is None and rows.id is None:
            return self.add(rows.size)
        positions, states = rows.position, label_states(rows)
        if positions is None:
            return self.add(rows.size, ids=rows.id, states=states)
        n_closed, n_new, self.cursor = _close(positions, states, self.cursor, self._table)
        self._n_waiting -= n_closed
        if self.older_hash is not None and not self.is_waiting(self.older_hash.positions).any():
            self.older_hash = None
        if n_new:
            positions, is_new = positions.copy(), positions == NEW
            ids = None if rows.id is None else rows.id[is_new]
            positions[is_new] = self.add(n_new, ids=ids, states=states[is_new])
        return positions

    def forget(self, positions: np.ndarray, ids: np.ndarray) -> None:
        """Drop rows, and refuse their ids from now on. They may have other `ids` than it knows."""
        rows = (state := self.state())["rows"]
        is_gone = np.isin(rows[:, _POSITION], positions)
        forgotten = np.setdiff1d(np.r_[state["forgotten"], ids, rows[is_gone, _ID]], 0)
        self.restore(state | {"rows": rows[~is_gone], "forgotten": forgotten})

    def _expire(self, n_linked: int) -> None:
        self._oldest, n_expired = _expire(
            self._table, self._oldest, n_linked, self.n_rows - CAPACITY
        )
        self._n_waiting -= n_expired

    def _insert(self, positions: np.ndarray, *columns: np.ndarray) -> None:
        if self.n_rows - self._oldest > len(self._table):
            self._expire(positions[0])
        if (span := self.n_rows - self._oldest) > len(self._table):
            kept, size = (
                self._live_rows(),
                next(one for one in (*_SMALLER_SIZES, CAPACITY) if one >= span),
            )
            self._table, self._heads = np.zeros((size, 6), np.int64), np.zeros((2, size), np.int64)
            _link(*kept.T.copy(), self._table, self._heads)
        self._n_waiting += _link(positions, *columns, self._table, self._heads)

    def _live_rows(self) -> np.ndarray:
        table = self._table
        rows = table[(table[:, _STATE] != 0) & (table[:, _POSITION] >= self._oldest)]
        return rows[rows[:, _POSITION].argsort(), :4]

    def backup(self, rows: Rows) -> Callable[[], None]:
        """Return a function that undoes the labelling of these rows."""
        positions, state = self.find(rows.id, rows.X)[0], super().state()
        before = self._table[positions[positions != NEW] & (len(self._table) - 1), :4]

        def undo() -> None:
            both = np.vstack([before, self._live_rows()])
            kept = both[np.unique(both[:, _POSITION], return_index=True)[1]]
            self.restore(state | {"rows": kept[kept[:, _POSITION] < state["n_rows"]]})

        return undo

    def state(self) -> Plain:
        return super().state() | {"rows": self._live_rows(), "forgotten": self.forgotten}

    def restore(self, state: Plain) -> None:
        rows = state.pop("rows")
        if "forgotten" in state:  # learning never changes them, so a backup has none
            self._forgotten = frozenset(state.pop("forgotten").tolist())
        super().restore(state)
        self._table, self._heads = np.zeros((1, 6), np.int64), np.zeros((2, 1), np.int64)
        self._oldest = self._n_waiting = 0
        if len(rows := rows[rows[:, _POSITION] >= self.n_rows - CAPACITY]):
            self._oldest = int(rows[0, _POSITION])
            self._insert(*rows.T.copy())


def label_states(rows: Rows) -> np.ndarray:
    """Return a digest of each row's labels, which is none of the other states."""
    digests = label_digests(rows.labels)
    if rows.known is not None:
        digests += 3 * label_digests(rows.known) + 8 * rows.is_partial
    return digests | 4


@helper
def _state_at(table: np.ndarray, position: int) -> int:
    place = position & (len(table) - 1)
    return int(table[place, _STATE] if table[place, _POSITION] == position else 0)


@kernel
def _expire(table: np.ndarray, oldest: int, n_rows: int, limit: int) -> tuple[int, int]:
    """Return the position of the oldest row to keep, and how many waiting rows lie before it."""
    n_expired, last = 0, min(n_rows, oldest + len(table))
    while oldest < last and (oldest < limit or not _state_at(table, oldest)):
        n_expired += _state_at(table, oldest) == WAITING
        oldest += 1
    return oldest if oldest < last else n_rows, n_expired


@kernel
def _link(
    positions: np.ndarray,
    states: np.ndarray,
    hashes: np.ndarray,
    ids: np.ndarray,
    table: np.ndarray,
    heads: np.ndarray,
) -> int:
    """Enter rows, and return how many of them wait. A column that they lack is empty."""
    mask, n_waiting = len(table) - 1, 0
    for row in range(len(positions)):
        place, state = positions[row] & mask, states[row] if len(states) else WAITING
        table[place, _POSITION], table[place, _STATE] = positions[row], state
        table[place, _FEATURES] = hashes[row] if len(hashes) else 0
        table[place, _ID] = ids[row] if len(ids) else 0
        n_waiting += state == WAITING
        for kind in range(2):
            if table[place, _ID] if kind else state == WAITING:
                head = table[place, _FEATURES + kind] >> 8 & mask
                table[place, _NEXT_FEATURES + kind] = heads[kind, head]
                heads[kind, head] = positions[row] + 1
    return n_waiting


@kernel
def _close(
    positions: np.ndarray, states: np.ndarray, cursor: int, table: np.ndarray
) -> tuple[int, int, int]:
    """Return how many rows wait no longer, how many are new, and the cursor."""
    n_closed = n_new = 0
    for row in range(len(positions)):
        n_new += positions[row] == NEW
        state = _state_at(table, positions[row])
        if state:
            place = positions[row] & (len(table) - 1)
            table[place, _STATE] = states[row] if table[place, _ID] else 0
            if state == WAITING:
                n_closed, cursor = n_closed + 1, positions[row]
    return n_closed, n_new, cursor


@helper
def _waits_for(table: np.ndarray, position: int, features: int, has_id: bool) -> bool:
    """Whether a row with these features can be this one. Two different ids are two rows."""
    place = position & (len(table) - 1)
    is_same = table[place, _FEATURES] == features and not (has_id and table[place, _ID])
    return _state_at(table, position) == WAITING and is_same


@helper
def _among_equals(
    features: np.ndarray,
    row: int,
    has_id: bool,
    cursor: int,
    oldest: int,
    table: np.ndarray,
    heads: np.ndarray,
) -> int:
    """Choose among the waiting rows that have this one's features.

    Labels mostly come in the order of serving. So the best is one whose successors match this
    row's, then the first after the last match, and then the last before it.
    """
    mask = len(table) - 1
    head, best, best_run, n_equal = features[row] >> 8 & mask, NEW, 0, 0
    position, newer = heads[0, head] - 1, NEW
    while position >= oldest and n_equal < _MOST_EQUAL_ROWS:
        state, older = _state_at(table, position), table[position & mask, _NEXT_FEATURES]
        if state != WAITING and state != _TAKEN:  # it has its labels, so unlink it
            if newer == NEW:
                heads[0, head] = older
            else:
                table[newer & mask, _NEXT_FEATURES] = older
        else:
            newer = position
            n_equal += table[position & mask, _FEATURES] == features[row]
        if _waits_for(table, position, features[row], has_id):
            run, longest = 1, min(_RUN_ROWS, len(features) - row)
            while run < longest and _waits_for(table, position + run, features[row + run], has_id):
                run += 1
            run = run if run > _TELLING_RUN else 0
            if best == NEW or run > best_run or (run == best_run and position > cursor):
                best, best_run = position, run
        position = older - 1
    # A common row that nothing ties to the distant past is more likely a new one.
    return NEW if n_equal > 1 and not best_run and best < cursor - _HORIZON else best


@kernel
def _find(
    features: np.ndarray,
    ids: np.ndarray,
    cursor: int,
    oldest: int,
    table: np.ndarray,
    heads: np.ndarray,
    found: np.ndarray,
) -> tuple[int, bool]:
    mask, has_id, furthest = len(table) - 1, len(ids) > 0, cursor
    for row in range(found.shape[1]):
        position = heads[1, ids[row] >> 8 & mask] - 1 if has_id else NEW
        while position >= oldest and table[position & mask, _ID] != ids[row]:
            position = table[position & mask, _NEXT_ID] - 1
        if position < oldest:
            position = NEW
            if len(features) and _waits_for(table, cursor + 1, features[row], has_id):
                position = cursor + 1
            elif len(features):
                position = _among_equals(features, row, has_id, furthest, oldest, table, heads)
        found[0, row] = position
        if position != NEW:
            found[1, row] = _state_at(table, position)
            if found[1, row] == WAITING:
                table[position & mask, _STATE], cursor = _TAKEN, position
                furthest = max(furthest, cursor)
    n_new, last, is_plain = 0, NEW, True
    for row in range(found.shape[1]):
        position, is_late = found[0, row], found[1, row] == WAITING
        if is_late:
            table[position & mask, _STATE] = WAITING
        if position == NEW:
            n_new += 1
        else:
            is_plain, last = is_plain and is_late and position > last, position
    return n_new, is_plain
