"""Showing each row to each detector once."""

from typing import Any, NamedTuple

import numpy as np

from .._rows.record import Rows
from ..detectors import Alarm, DriftDetector
from ..detectors._reading import Reading
from ._server import Server


class Signal(NamedTuple):
    row: int  # among the rows that were shown
    name: str
    detector: DriftDetector
    alarm: Alarm
    is_bursty: bool  # whether it has seen bursts, or any other detector had by the last review


def visible(detector: DriftDetector, rows: Rows, since: int) -> np.ndarray | None:
    """Mark the rows that a detector may read, or return None for all.

    Its model has served the rows from position `since` on.
    """
    is_seen: Any = True
    if detector.watches_model:
        if rows.is_unscored is not None:
            is_seen = ~rows.is_unscored
        if since and rows.position.min() < since:
            is_seen = is_seen & (rows.position >= since)
    if detector.needs_labels and rows.is_partial is not None:
        # What is known of a row can be scored, but would distort a count of labels.
        is_seen = is_seen & (~rows.is_partial | (detector.watches_model & (rows.known.sizes() > 0)))
    return None if is_seen is True else is_seen


class Watch:
    """One batch on its way past the detectors. Label-free ones see it only if it is new."""

    def __init__(
        self, detector: DriftDetector, server: Server, rows: Rows, is_new: bool, is_bursty: bool
    ) -> None:
        members = detector._members()
        self._members = [
            (name, one)
            for name, one in members
            if (rows.labels is not None if one.needs_labels else is_new)
        ]
        self._server, self._size, self._is_bursty = server, len(rows), is_bursty
        self._has_statistic = bool(self._members) and self._members[0][1] is members[0][1]
        masks = [visible(one, rows, server.since) for _, one in self._members]
        self._rows = [None if mask is None else np.flatnonzero(mask) for mask in masks]
        detectors = [one for _, one in self._members]
        self._reading = Reading(detectors, self._inputs(rows), self._rows)

    def _inputs(self, rows: Rows) -> list[Any]:
        predicted, inputs = self._server.cutoff.watched(rows), []
        for (_, detector), chosen in zip(self._members, self._rows, strict=True):
            pair = (
                (rows.only_known(predicted), rows.labels)
                if detector.needs_labels
                else (predicted, None)
            )
            inputs.append(
                pair if chosen is None else [None if one is None else one[chosen] for one in pair]
            )
        return inputs

    def next_signal(self) -> Signal | None:
        if (found := self._reading.next_alarm()) is None:
            return None
        place, alarm = found
        is_bursty = self._is_bursty or self._members[place][1]._has_seen_bursts()
        return Signal(self._reading.row_of(place, alarm), *self._members[place], alarm, is_bursty)

    def go_back(self, rows: Rows, row: int) -> None:
        """After a swap, have the restarted detectors read from `row`, as the new model served."""
        for place, inputs in enumerate(self._inputs(rows)):
            if self._members[place][1].watches_model:
                self._reading.go_back(place, row, inputs)

    def with_statistic(self, rows: Rows) -> Rows:
        """Fill in the first detector's statistic, which holds up to the latest signal."""
        if not self._has_statistic:
            return rows
        statistic = self._reading.statistics[0]
        if self._rows[0] is not None:
            statistic = np.full(self._size, np.nan)
            statistic[self._rows[0]] = self._reading.statistics[0]
        return rows.but(statistic=statistic)


def forget_old_model(detector: DriftDetector, is_mid_step: bool = False) -> None:
    """Restart the detectors that would take the new model's predictions for drift."""
    members = [member for _, member in detector._members()]
    for member in members:
        if member.watches_model:
            if is_mid_step and len(members) > 1:  # it may have read past another's alarm
                member.start(member._n_labels)
            member._restart()
            member.n_rows_seen_ = 0


def show_history(detector: DriftDetector, rows: Rows) -> None:
    """Give the detectors that read only true labels something to compare new rows with."""
    members = [one for _, one in detector._members() if one.needs_labels and not one.watches_model]
    reading = Reading(members, [(rows.labels, rows.labels)] * len(members))
    while reading.next_alarm():  # what changed before there was a model is no event
        pass
