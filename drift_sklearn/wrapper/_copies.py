"""Copies of the server, to go back to when labels turn out wrong."""

from dataclasses import dataclass

import numpy as np

from .._rows.record import Rows
from .._saving import Component
from ._log import Log
from ._server import Server, micro_f1_of

# All of these count entries of the log.
SUSPECT_ROWS = 1024  # a sign is followed up for so long
_KEPT_ROWS = 3072  # a mild echo can take this long to show
_SAME_TROUBLE = 256  # from one sign to the next

_SMALL = 2**16  # features times labels
_STALE = 0.6  # the share of today's score that a model which has stopped learning still gets


@dataclass(eq=False)
class LastGood(Component, kind="last good"):
    """A copy of the server from before `entry`, when `n_rows` had been served. It never learns."""

    server: Server
    entry: int
    n_rows: int


class Copies(Component, kind="copies"):
    """Has the `last_good` model while there is reason to, and `spares` of a small one always."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.last_good: LastGood | None = None
        self.spares: list[LastGood] = []
        self.swapped_at: int | None = None  # the entry of the last swap since `last_good`

    def all(self) -> list[LastGood]:
        return [*self.spares, *filter(None, [self.last_good])]

    def of(self, server: Server) -> LastGood:
        return LastGood(server.copy(), self.log.n_entries, self.log.n_rows)

    def keep(self, copy: LastGood) -> None:
        self.last_good, self.swapped_at = copy, None

    def choose(self, server: Server, is_new_trouble: bool) -> None:
        """Make sure of a last good model. An older one is safer, if the log can bring it up."""
        log, kept, now = self.log, self.last_good, self.log.n_entries
        reach = min(log.features.reach, log.inputs.reach) - SUSPECT_ROWS
        reach = int(np.clip(reach, _SAME_TROUBLE, _KEPT_ROWS))
        if kept is None:
            stays = False
        elif self.swapped_at is None or not is_new_trouble:
            # At the start of a trouble, it must be young enough to last through it.
            stays = now + is_new_trouble * reach // 3 < kept.entry + reach
        else:  # that swap has stood, unless it only just came before the sign
            stays = now < self.swapped_at + _SAME_TROUBLE
        if not stays:
            oldest, newest = now - reach - SUSPECT_ROWS // 2, now - _SAME_TROUBLE
            clean = [one for one in self.spares if oldest <= one.entry <= newest]
            self.keep(clean[-1] if clean else self.of(server))

    def keep_spare(self, server: Server) -> None:
        """A sign shows some rows late, and a model with few weights is hurt most by those."""
        task = server.model.learner.task
        is_small = not task.text_columns and 0 < (task.n_features or 0) * task.n_labels <= _SMALL
        is_due = not self.spares or self.log.n_entries >= self.spares[-1].entry + SUSPECT_ROWS
        if is_small and is_due:
            self.spares = [*self.spares[-1:], self.of(server)]

    def note_swap(self) -> None:
        self.swapped_at, self.spares = self.log.n_entries, []

    def note_return(self) -> None:
        self.swapped_at, self.spares = None, []

    def let_go(self, server: Server, renews: bool) -> None:
        """Drop an old copy. It stays longer after a swap, which corrections may yet undo."""
        span = _KEPT_ROWS if self.swapped_at is None else self.log.capacity
        if self.last_good is not None and self.log.n_entries > self.last_good.entry + span:
            self.last_good = None
            if renews:
                self.keep(self.of(server))

    def from_before(self, rows: Rows) -> LastGood | None:
        """Return the last good model, if it was kept at about the time of these entries."""
        kept, (first, last) = self.last_good, rows.entry[[0, -1]]
        is_near = kept is not None and first - _KEPT_ROWS - SUSPECT_ROWS <= kept.entry <= last + 1
        return kept if is_near else None

    def for_corrections(self, replaced: Rows) -> LastGood | None:
        """Return the last good model, unless a swap brought one that fits the labels better."""
        log, kept = self.log, self.last_good
        if kept is None or not (replaced.entry >= kept.entry).any():
            return None
        if self.swapped_at is None:
            return kept
        now = log.latest(log.n_entries - max(kept.entry, replaced.entry[0]))
        own, own_before = (
            micro_f1_of(kept.server.model, log.with_X(rows, log.inputs)) for rows in (now, replaced)
        )
        # It need not be as good as its successor, if the corrections side with it.
        share = _STALE if own_before < _STALE * own else 1
        return kept if own >= share * now.micro_f1(now.tested) else None
