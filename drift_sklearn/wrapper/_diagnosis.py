"""From an alarm to an event: is it new, is it drift, and where did it begin?"""

from typing import NamedTuple

import numpy as np

from .._core.labels import micro_f1, row_correctness
from .._core.rows import take
from ..detectors import Change
from ..detectors._changes import (
    indicators,
    list_changes,
    locate_change,
    name_changes,
    steepest_drop,
)
from ._adaptation import Adaptation
from ._events import DriftEvent
from ._track_record import TrackRecord
from ._watch import Signal

_ROWS_EXAMINED = 2000
_CLEAR_DROP_SIGMAS = 4.5
_CLEAR_SHIFT_LEVEL = 1e-3
_SAME_CHANGE_ROWS = 50  # two detectors' estimates of one start can differ by about this
_FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS = 50, 500


class Finding(NamedTuple):
    event: DriftEvent
    due: int  # adaptation can begin once a labelled row has reached this position


class Diagnosis:
    """Checks each alarm against the labelled rows that no earlier event accounts for."""

    def __init__(self, record: TrackRecord, names: list[str] | None) -> None:
        self._record = record
        self._names = names
        self._unexplained_from = 0
        self._last: tuple[str, int, int] | None = None  # detector, start and index

    def examine(
        self, signal: Signal, index: int, n_later: int, adaptation: Adaptation
    ) -> Finding | None:
        """Return None if the alarm is no news. `n_later` labelled rows have followed its row."""
        record, alarm, detector = self._record, signal.alarm, signal.detector
        start = None
        if alarm.start is not None:
            age = alarm.index - alarm.start
            start = (
                record.first_position(age + n_later + 1) if detector.needs_labels else index - age
            )
            start = min(start, index)  # labels can come out of order
            if self._repeats_last_event(signal.name, start, index):
                return None
        n_changed = 0 if start is None else record.count_from(start)
        n_examined = min(
            record.count_from(self._unexplained_from), max(_ROWS_EXAMINED, 3 * n_changed)
        )
        predicted, true = record.latest(n_examined)
        due = 0 if detector.needs_labels else index

        # Predictions follow the labels with a lag, and also move while a model is only learning.
        if start is None or (
            not detector.needs_labels
            and (
                2 * n_changed > index - start or _model_moved(alarm.changes, n_changed, adaptation)
            )
        ):
            if n_found := _find_change(predicted, true, n_changed):
                start, n_changed, due = min(record.first_position(n_found), index), n_found, 0
            elif detector._tests_predicted_labels():
                return None

        changes = alarm.changes
        if not changes and n_changed:
            changes = list_changes(true, n_changed, "true")
            changes = changes or list_changes(predicted ^ true, n_changed, "mispredicted")
        event = DriftEvent(index, signal.name, start, name_changes(changes, self._names))
        if 0 < n_changed < n_examined:
            event.score_after = micro_f1(predicted[-n_changed:], true[-n_changed:])
        if n_before := max(n_examined - n_changed, 0):
            event.score_before = micro_f1(predicted[:n_before], true[:n_before])
        if start is not None:
            self._last = signal.name, start, index
            self._unexplained_from = 1 + (index if due else record.first_position(1))
        return Finding(event, due)

    def _repeats_last_event(self, name: str, start: int, index: int) -> bool:
        if self._last is None:
            return False
        last_name, last_start, last_index = self._last
        return name != last_name and start <= last_index + _SAME_CHANGE_ROWS and index >= last_start


def _find_change(predicted: np.ndarray, true: np.ndarray, guess: int) -> int:
    """Return how many last rows follow a clear drop in score or shift in labels, or 0."""
    n_changed, sigmas = steepest_drop(row_correctness(predicted, true, "f1"))
    if sigmas > _CLEAR_DROP_SIGMAS:
        return n_changed
    n_changed = locate_change(true, guess if 0 < guess < len(true) else len(true) // 2, len(true))
    return n_changed if list_changes(true, n_changed, "true", level=_CLEAR_SHIFT_LEVEL) else 0


def _model_moved(changes: tuple[Change, ...], n_changed: int, adaptation: Adaptation) -> bool:
    """Whether today's model gives the new rates on old rows too, so that the inputs are not why."""
    n_old = min(len(adaptation.buffer) - n_changed, _MOST_PROBE_ROWS)
    if n_old < _FEWEST_PROBE_ROWS or not changes:
        return False
    X, _ = adaptation.buffer.latest(n_old + n_changed)
    rates = indicators(adaptation.serving._decide(take(X, 0, n_old)), changes).mean(axis=0)
    before, after = np.array([(change.before, change.after) for change in changes]).T
    return bool(abs(rates - after).sum() < abs(rates - before).sum())
