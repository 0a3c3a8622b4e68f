"""Telling rows apart: new ones, late labels for served ones, and corrections."""

from typing import Any, NamedTuple

import numpy as np

from .._input.identity import fingerprints, label_digests
from .._rows.record import NO_TIME, Rows
from .._saving import Component
from ._ledger import CAPACITY, NEW, WAITING, Ledger, as_states
from ._pending import Pending


class Sorted(NamedTuple):
    late: Rows | None  # in the order that they were served
    new: Rows | None
    known: Rows | None  # labelled before, in order; `is_changed` marks the corrections
    is_changed: Any
    order: Any  # where each of the caller's rows lies among those three, laid end to end


class Intake(Component, kind="intake"):
    """Gives each row its position, and keeps what was served until its labels come."""

    def __init__(self) -> None:
        self.ledger, self.pending = Ledger(), Pending()
        self.inherited: Any = None  # finds waiting rows that an older format knew in another way

    @property
    def n_waiting(self) -> int:
        return int(self.ledger.n_waiting + (len(self.inherited) if self.inherited else 0))

    def unseen(self, rows: Rows) -> Rows:
        """Leave out the rows whose ids have been seen, and give the others their positions."""
        if rows.id is not None:
            is_new = self.ledger.find(None, rows.id)[0] == NEW
            if len(rows) > 1:
                is_first = np.zeros(len(rows), bool)
                is_first[np.unique(rows.id, return_index=True)[1]] = True
                is_new &= is_first
            rows = rows if is_new.all() else rows[is_new]
        if not len(rows):
            return rows
        return rows.but(
            position=self.ledger.enter(len(rows), fingerprints(rows.X), rows.id, WAITING)
        )

    def hold(self, rows: Rows) -> None:
        self.pending.add(rows.but(X=None).detached(), self.ledger.n_rows - CAPACITY)

    def is_surely_new(self, rows: Rows) -> bool:
        return rows.id is None and not (self.ledger.n_waiting or self.inherited)

    def sort(self, rows: Rows) -> Sorted:
        """Sort labelled rows by what is known of them. Changes nothing."""
        if self.is_surely_new(rows):
            return Sorted(None, rows, None, None, None)
        rows, order = _without_repeated_ids(rows)
        features = fingerprints(rows.X) if self.ledger.n_waiting else None
        if features is None and rows.id is None:
            positions, states = np.full(len(rows), NEW), np.zeros(len(rows), np.int64)
        else:
            positions, states = self.ledger.find(features, rows.id)
        if self.inherited:
            self.inherited.fill_in(rows.X, positions, states)
        if rows.size == 1 and states[0] == WAITING:
            return Sorted(rows.but(position=positions), None, None, None, None)
        kinds = np.where(positions == NEW, 1, np.where(states == WAITING, 0, 2))
        ranks = np.lexsort((positions, kinds))
        rows = rows.but(position=positions)
        if (ranks[1:] < ranks[:-1]).any():
            rows, states = rows[ranks], states[ranks]
            order = np.argsort(ranks) if order is None else np.argsort(ranks)[order]
        n_late, n_new, n_known = np.bincount(kinds, minlength=3).tolist()
        late = rows[:n_late] if n_late else None
        new = rows[n_late : n_late + n_new].but(position=None) if n_new else None
        known = rows[n_late + n_new :] if n_known else None
        is_changed = None if known is None else _states(known) != states[n_late + n_new :]
        return Sorted(late, new, known, is_changed, order)

    def with_served(self, rows: Rows) -> Rows:
        """Give late rows, in any order, what was served for them."""
        order = np.argsort(rows.position)
        served = self.pending.served(rows.position[order])
        served = served[np.argsort(order)] if (order[1:] < order[:-1]).any() else served
        time = served.time
        if rows.time is not None:
            time = rows.time if time is None else np.where(time == NO_TIME, rows.time, time)
        names = ("predicted", "scores", "blend_inputs", "is_unscored", "statistic")
        return rows.but(time=time, **{name: getattr(served, name) for name in names})

    def admit(self, rows: Rows) -> Rows:
        """Give new rows that have been learned their positions."""
        states = None if rows.id is None else _states(rows)
        return rows.but(position=self.ledger.enter(len(rows), None, rows.id, states))

    def close(self, rows: Rows) -> None:
        """Note that late rows have been learned."""
        self.ledger.close(rows.position, _states(rows))
        if self.inherited:
            self.inherited.close(rows.position)

    def release(self, rows: Rows) -> None:
        self.pending.close(np.sort(rows.position))

    def note_corrections(self, rows: Rows) -> None:
        cursor = self.ledger.cursor
        self.ledger.close(rows.position, _states(rows))
        self.ledger.cursor = cursor


def _states(rows: Rows) -> np.ndarray:
    digests = label_digests(rows.labels)
    if rows.known is not None:
        digests = digests + 3 * label_digests(rows.known) + 8 * rows.is_partial
    return as_states(digests)


def _without_repeated_ids(rows: Rows) -> tuple[Rows, np.ndarray | None]:
    """Keep each id's last labels in the place of its first, and say where each row went."""
    if rows.id is None or len(rows) == 1:
        return rows, None
    _, firsts, groups = np.unique(rows.id, return_index=True, return_inverse=True)
    if len(firsts) == len(rows):
        return rows, None
    lasts = np.zeros(len(firsts), int)
    np.maximum.at(lasts, groups, np.arange(len(rows)))
    by_first = np.argsort(firsts)
    return rows[lasts[by_first]], np.argsort(by_first)[groups]
