"""An event, with what the wrapper needs to follow it up."""

from datetime import datetime

import numpy as np

from .._rows.record import Rows
from .._rows.scores import f1
from .._saving import Component
from .._support.log import logger
from ._bet import Bet
from ._events import DriftEvent


class Case(Component, kind="case"):
    """A case that is not listed rests on a suspicion. Nobody hears of it unless it swaps."""

    def __init__(self, event: DriftEvent, due: int = 0, is_listed: bool = True) -> None:
        self.event, self.is_listed = event, is_listed
        self.due = due  # adaptation can begin once a labelled row has reached this position
        self.start, self.index = event.start, event.index  # of its latest alarm
        self.first_scored = event.index + 1  # the event's scores cover the rows from here on
        self.is_weighed = self.do_old_rows_mislead = False  # for a model that has only fit
        self.counts = np.zeros((2, 3), np.int64)  # before and after: hits, sizes and rows

    def count(self, rows: Rows, sign: int = 1) -> None:
        """Add labelled rows to the event's scores, or take them out."""
        event, position = self.event, rows.position
        if event.start is None:
            return
        is_counted = (position >= self.first_scored) & (position <= event.index)
        if rows.is_unscored is not None:
            is_counted &= ~rows.is_unscored
        if not is_counted.any():
            return
        counts = np.array([*rows.f1_counts(), np.ones(len(rows), np.int64)]) * is_counted
        self.counts += sign * np.array([position < event.start, position >= event.start]) @ counts.T
        event.score_before, event.score_after = (
            float(f1(hits, size)) if n_rows else None for hits, size, n_rows in self.counts
        )

    def conclude(self, outcome: str, bet: Bet | None = None) -> None:
        """Record an outcome that is no swap. It does not hide an earlier swap."""
        if self.event.replaced_at is None:
            self._announce(outcome, bet)

    def swap(self, outcome: str, row: int, time: datetime | None, bet: Bet | None = None) -> None:
        event = self.event
        if outcome == "reverted":
            event.reverted_at = row
            self._announce(event.outcome, None)
        else:
            event.replaced_at, event.replaced_time, event.reverted_at = row, time, None
            self._announce(outcome, bet)

    def _announce(self, outcome: str, bet: Bet | None) -> None:
        self.event.outcome = outcome
        if bet is not None and bet.n_rows:
            own, served = bet.scores
            self.event.gain, self.event.n_compared = own - served, bet.n_rows
        if self.is_listed:
            logger.info(
                "%s", str(self.event)
            )  # as text, since it may change before it is formatted
