"""Which rows have been seen, so that none counts twice."""

from typing import Any

import numpy as np

from .._saving import Component
from .._support.compiler import helper, kernel

CAPACITY = 2**20
_SMALLER_SIZES = (2**8, 2**14)  # so few steps that no call waits for a large table to be copied
NEW, WAITING, _TAKEN = -1, 1, 2  # a labelled row's state is a digest of its labels, or else 0
_POSITION, _STATE, _FEATURES, _ID, _NEXT_FEATURES, _NEXT_ID = range(6)
_MOST_EQUAL_ROWS = 4096  # looked at for one label
_RUN_ROWS, _TELLING_RUN = 12, 3
_HORIZON = 1024


class Ledger(Component, kind="ledger"):
    """Knows each of the last `CAPACITY` rows by its id, and while it waits, by its features.

    Row p lies at ``p % size`` of a table. `heads` holds the newest row for each hash of features,
    and of ids, and each row links to the one before it. Links are positions plus 1.
    """

    table: np.ndarray
    oldest: int
    n_waiting: int

    def __init__(self) -> None:
        self.restore({"rows": np.zeros((0, 4), np.int64), "n_rows": 0, "cursor": -1})

    def enter(self, n_rows: int, features: Any, ids: Any, states: Any) -> np.ndarray:
        """Give new rows their positions. Those with neither features nor ids are not kept."""
        positions = np.arange(self.n_rows, self.n_rows + n_rows)
        self.n_rows += n_rows
        if features is not None or ids is not None:
            rows = np.empty((n_rows, 4), np.int64)
            rows[:, _POSITION], rows[:, _STATE] = positions, states
            rows[:, _FEATURES] = 0 if features is None else features
            rows[:, _ID] = 0 if ids is None else ids
            self._insert(rows)
        return positions

    def _insert(self, rows: np.ndarray) -> None:
        self.oldest, n_expired = _expire(
            self.table, self.oldest, rows[0, 0], self.n_rows - CAPACITY
        )
        if self.n_rows - self.oldest > len(self.table):
            kept = self._live_rows()
            size = next(
                one for one in (*_SMALLER_SIZES, CAPACITY) if one >= self.n_rows - self.oldest
            )
            self.table, self.heads = np.zeros((size, 6), np.int64), np.zeros((2, size), np.int64)
            _link(kept, self.table, self.heads)
        self.n_waiting += _link(rows, self.table, self.heads) - n_expired

    def find(self, features: Any, ids: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the position of each row, or NEW, and its state. Changes nothing."""
        nothing = np.empty(0, np.int64)
        keys = (nothing if one is None else one for one in (features, ids))
        found = _find(*keys, self.cursor, self.oldest, self.table, self.heads)
        return found[0], found[1]

    def close(self, positions: np.ndarray, digests: Any) -> None:
        """Note that rows have their labels. Only those with ids are remembered."""
        self.n_waiting -= _close(positions, digests, self.table)
        self.cursor = int(positions[-1])

    def _live_rows(self) -> np.ndarray:
        rows = self.table[(self.table[:, _STATE] != 0) & (self.table[:, _POSITION] >= self.oldest)]
        return np.ascontiguousarray(rows[rows[:, _POSITION].argsort(), :4])

    def state(self) -> dict[str, Any]:
        return {"rows": self._live_rows(), "n_rows": self.n_rows, "cursor": self.cursor}

    def restore(self, state: dict[str, Any]) -> None:
        rows, self.n_rows, self.cursor = state["rows"], state["n_rows"], state["cursor"]
        self.table, self.heads = np.zeros((1, 6), np.int64), np.zeros((2, 1), np.int64)
        self.oldest, self.n_waiting = 0, 0
        if len(rows := rows[rows[:, _POSITION] >= self.n_rows - CAPACITY]):
            self.oldest = int(rows[0, _POSITION])
            self._insert(rows)


def as_states(digests: np.ndarray) -> np.ndarray:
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
def _link(rows: np.ndarray, table: np.ndarray, heads: np.ndarray) -> int:
    mask, n_waiting = len(table) - 1, 0
    for row in range(len(rows)):
        place = rows[row, _POSITION] & mask
        for column in range(4):
            table[place, column] = rows[row, column]
        n_waiting += rows[row, _STATE] == WAITING
        for kind in range(2):
            if rows[row, _ID] if kind else rows[row, _STATE] == WAITING:
                head = rows[row, _FEATURES + kind] >> 8 & mask
                table[place, _NEXT_FEATURES + kind] = heads[kind, head]
                heads[kind, head] = rows[row, _POSITION] + 1
    return n_waiting


@kernel
def _close(positions: np.ndarray, digests: np.ndarray, table: np.ndarray) -> int:
    n_closed = 0
    for row in range(len(positions)):
        state = _state_at(table, positions[row])
        if state:
            place = positions[row] & (len(table) - 1)
            n_closed += state == WAITING
            table[place, _STATE] = digests[row] if table[place, _ID] else 0
    return n_closed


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
) -> np.ndarray:
    mask, has_id = len(table) - 1, len(ids) > 0
    found, furthest = np.zeros((2, max(len(features), len(ids))), np.int64), cursor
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
    for row in range(found.shape[1]):
        if found[1, row] == WAITING:
            table[found[0, row] & mask, _STATE] = WAITING
    return found
