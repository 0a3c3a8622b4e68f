"""Showing each logged row to each detector once, through its public methods."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from .._rows.record import Rows
from .._saving import Component
from .._support.log import logger
from ..detectors import Alarm, DriftDetector
from ..detectors._any_of import members_of
from ..detectors._tally import comes_in_bursts
from ._log import ROWS_KEPT, Log
from ._server import Server

# Late or few labels hide bursts, so this many of the last rows must have theirs.
_FEWEST_LABELLED, _LAST_ROWS = 1800, 2000


@dataclass(frozen=True)
class LoggedAlarm(Alarm):
    """An alarm or a suspicion, with its rows as positions in the log, and who raised it when."""

    is_suspicion: bool = False
    tick: int = 0
    name: str = ""
    detector: DriftDetector = field(kw_only=True)


class Watch(Component, kind="watch"):
    """The detectors, which have read the log up to the tick `read_to`."""

    def __init__(self, detector: DriftDetector) -> None:
        self.detector, self.read_to, self.has_seen_bursts = detector, 0, False

    @property
    def needs_label_count(self) -> bool:
        return any(one.needs_label_count for _, one in members_of(self.detector))

    def read(self, log: Log, server: Server) -> list[LoggedAlarm]:
        """Read the rest of the log, and return its alarms in order."""
        after, self.read_to = self.read_to, log.n_ticks
        members, news, alarms = members_of(self.detector), {}, []
        for needs_labels in {one.needs_labels for _, one in members}:
            rows = log.entries(after) if needs_labels else log.served_after(after)
            news[needs_labels] = _as_watched(rows, server)
        for place, (name, detector) in enumerate(members):
            if not len(rows := _visible(detector, news[detector.needs_labels], server.since)):
                continue
            n_seen = detector.n_rows_seen_
            try:
                found = detector.update(rows.predicted, rows.labels)
            except Exception as error:  # it belongs to rows that earlier calls have taken
                logger.exception("%s raised an error, and skips some rows.", name)
                warnings.warn(f"{name} raised {error!r}.", RuntimeWarning, stacklevel=1)
                continue
            if place == 0:
                log.set_statistic(rows.position, found.statistic)
            for alarm in (*found.alarms, *found.suspicions):
                row = rows[alarm.index - n_seen : alarm.index - n_seen + 1]
                # A detector that has seen no bursts yet does not wait, though another knows better.
                is_hasty = self.has_seen_bursts and not alarm.among_bursts
                is_suspicion = alarm in found.suspicions or (is_hasty and detector.tests_for_change)
                index, start = _place(alarm, detector, row, log, server.since)
                among_bursts = self.has_seen_bursts or alarm.among_bursts
                facts = alarm.changes, among_bursts, is_suspicion
                alarms.append(
                    LoggedAlarm(index, start, *facts, int(row.tick[0]), name, detector=detector)
                )
        return sorted(alarms, key=lambda alarm: alarm.tick)

    def read_history(self, rows: Rows, tick: int) -> None:
        """Give the detectors of true labels something to compare with. The past gives no alarms."""
        self.read_to, labels = tick, rows.complete()[-ROWS_KEPT:].labels
        for _, detector in members_of(self.detector):
            if detector.needs_labels and not detector.watches_model:
                detector.update(labels, labels)

    def start_over(self, past: Rows, server: Server) -> None:
        """Make the detectors of true labels forget all but the `past`, which gives no alarms."""
        past = _as_watched(past.in_order().replace(is_correction=None), server)
        for _, detector in members_of(self.detector):
            if detector.needs_labels and detector.tests_for_change:
                detector.restart()
                if len(rows := _visible(detector, past, 0)):
                    with suppress(Exception):  # `read` reports a detector's errors
                        detector.update(rows.predicted, rows.labels)

    def share_bursts(self, log: Log) -> None:
        """Let the true labels say whether the stream is bursty.

        Predictions also rise and fall as a model learns or is replaced. A detector that took
        that for a burst would be slow, and its alarms doubted, for 100,000 rows.
        """
        claimants = [one for _, one in members_of(self.detector) if one.has_seen_bursts]
        is_proved = any(one.needs_labels for one in claimants)
        if is_proved or not claimants or not _are_most_labelled(log):
            self.has_seen_bursts = is_proved
        elif not self.has_seen_bursts:
            if not comes_in_bursts(log.latest(ROWS_KEPT).complete().in_order().labels):
                for detector in claimants:
                    detector.forget_bursts()
            self.has_seen_bursts = any(one.has_seen_bursts for one in claimants)

    def forget_model(self) -> None:
        """Restart the detectors that would take a new model's predictions for drift."""
        for _, detector in members_of(self.detector):
            if detector.watches_model:
                detector.restart()


def _are_most_labelled(log: Log) -> bool:
    return log.count_since(log.n_rows - _LAST_ROWS) >= _FEWEST_LABELLED


def _as_watched(rows: Rows, server: Server) -> Rows:
    watched = rows.only_known(server.watched(rows))
    watched.width = server.model.learner.task.n_labels
    return rows.replace(predicted=watched, scores=None, stage_inputs=None)


def _visible(detector: DriftDetector, rows: Rows, since: int) -> Rows:
    """Keep the rows that a detector may read. Its model has served those from `since` on."""
    rows = rows.without_corrections()
    if rows.weight is not None:  # detectors take no weights, so they get a light row seldom
        rows = rows.where(rows.drawn(rows.weight, 0))
    if detector.watches_model:
        rows = rows.where(rows.position >= since).scored()
    if rows.is_partial is not None:
        # What is known of a row can be scored, but would distort a count of labels.
        rows = rows.where(~rows.is_partial | (detector.watches_model & (rows.known.sizes() > 0)))
    return rows


def _place(
    alarm: Alarm, detector: DriftDetector, row: Rows, log: Log, since: int
) -> tuple[int, int | None]:
    """Return the positions of an alarm that came at `row`, and of its start."""
    n_changed = 1 if alarm.start is None else alarm.index - alarm.start + 1
    index = int(row.position[0])
    start = max(index + 1 - n_changed, 0)
    if detector.needs_labels:
        for n_entries in (2 * n_changed, log.capacity):
            seen = _visible(detector, log.latest(n_entries, int(row.tick[0])), since)
            if len(seen) >= 2 * n_changed:
                break
        # Sorted, so that one label that came very late cannot drag the start back.
        positions = np.sort(seen.position[-2 * n_changed :])
        index, start = int(positions[-1]), int(positions[-n_changed:][0])
    return index, None if alarm.start is None else start
