"""The two runs of rows that an event compares, and the shares and scores in each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._input.space import LabelSpace
from .._rows.record import CHOSEN, Rows
from .._rows.scores import mistakes
from .._saving import Component
from ..detectors import Change
from ..detectors._changes import indicators
from ._log import Log


@dataclass(eq=False)
class Side(Component, kind="side"):
    """The rows from `start` up to `stop`. It has a share for each change that was claimed."""

    start: int
    stop: int
    first_entry: int | None = None  # the oldest that was counted
    score: float | None = None
    shares: list[float | None] = field(default_factory=list)

    def labelled(self, log: Log, tick: int, worst: int = CHOSEN) -> Rows:
        rows = log.since(self.start, tick, log.n_entries, worst)
        return rows.where(rows.position < self.stop)

    def showing(
        self, changes: Sequence[Change], labels: LabelSpace, log: Log, tick: int
    ) -> list[tuple[Rows, np.ndarray]]:
        """For each change, return the rows that can tell, and which of those have its labels."""
        labelled, found = self.labelled(log, tick), dict[Change, tuple[Rows, np.ndarray]]()
        for source in {change.source for change in changes}:
            if source == "true":
                sets = (rows := labelled.complete()).labels
            elif source == "predicted":
                sets = (rows := log.served_between(self.start, self.stop - 1).scored()).predicted
            else:
                rows = labelled.scored()
                sets = mistakes(rows.only_known(rows.predicted), rows.labels)
            alike = [change for change in changes if change.source == source]
            columns = indicators(sets, [tuple(map(labels.column_of, one.labels)) for one in alike])  # type: ignore[arg-type]
            found |= {one: (rows, has_it) for one, has_it in zip(alike, columns, strict=True)}
        return [found[change] for change in changes]

    def count(
        self, changes: Sequence[Change], labels: LabelSpace, log: Log, tick: int, floor: int
    ) -> None:
        """Count anew, unless it rests on entries before `floor`, which the log is letting go."""
        if self.first_entry is not None and self.first_entry < floor:
            return
        rows = self.labelled(log, tick)
        self.first_entry = int(rows.entry.min()) if len(rows) else None
        self.score = rows.micro_f1(rows.predicted) if len(rows := rows.scored()) else None
        found = self.showing(changes, labels, log, tick)
        self.shares = [
            int(np.count_nonzero(one)) / len(one) if len(one) else None for _, one in found
        ]


def as_counted(claimed: Sequence[Change], before: Side, after: Side) -> tuple[Change, ...]:
    """Give changes their true shares, and leave out those that the rows do not bear out."""
    changes = []
    for change, old, new in zip(claimed, before.shares, after.shares, strict=False):
        if old is not None and new is not None and (new - old) * (change.after - change.before) > 0:
            holds = {"new": old == 0, "vanished": new == 0}.get(change.status)
            status = change.status if holds else "moved"
            changes.append(replace(change, before=old, after=new, status=status))
    return tuple(changes)
