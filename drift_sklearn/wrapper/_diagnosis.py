"""From an alarm to an event: is it new, is it drift, and where did it begin?"""

from typing import NamedTuple

import numpy as np

from .._core.labels import micro_f1, row_correctness
from .._core.rows import take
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

    def __init__(
        self, adaptation: Adaptation, record: TrackRecord, names: list[str] | None
    ) -> None:
        self._adaptation, self._record, self._names = adaptation, record, names
        self.last_learned_at = 0  # the length of the stream when the model last learned
        self._unexplained_from = 0
        self._last: tuple[str, int, int] | None = None  # detector, start and index

    def examine(self, signal: Signal, index: int, n_later: int) -> Finding | None:
        """Return None if the alarm is no news. `n_later` labelled rows have followed its row."""
        record, detector = self._record, signal.detector
        start = self._estimated_start(signal, index, n_later)
        if start is not None and self._repeats_last_event(signal.name, start, index):
            return None
        n_changed = 0 if start is None else record.count_from(start)
        predicted, true = self._unexplained_rows(max(_ROWS_EXAMINED, 3 * n_changed))
        due = 0 if detector.needs_labels else index

        # Predictions lag behind a change in the labels, and also move as a model merely learns.
        if start is None or self._labels_can_tell(signal, start, index, n_changed):
            if n_found := _find_change(predicted, true, n_changed):
                start, n_changed, due = min(record.first_position(n_found), index), n_found, 0
            elif detector._tests_predicted_labels():
                return None
        event = DriftEvent(index, signal.name, start, signal.alarm.changes)
        self._explain(event, predicted, true, n_changed, due)
        return Finding(event, due)

    def revisit(self, event: DriftEvent) -> None:
        """Look for the start of an event that has none, now that its labels are in."""
        predicted, true = self._unexplained_rows(_ROWS_EXAMINED)
        if n_changed := _find_change(predicted, true, 0):
            event.start = min(self._record.first_position(n_changed), event.index)
            self._explain(event, predicted, true, n_changed, due=0)

    def _unexplained_rows(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        return self._record.latest(min(self._record.count_from(self._unexplained_from), most))

    def _explain(
        self, event: DriftEvent, predicted: np.ndarray, true: np.ndarray, n_changed: int, due: int
    ) -> None:
        """Fill in what moved, and set the rows aside as accounted for."""
        if event.start is not None:
            self._last = event.detector, event.start, event.index
            self._unexplained_from = 1 + (due or self._record.first_position(1))
        changes = event.changes or list_changes(true, n_changed, "true")
        changes = changes or list_changes(predicted ^ true, n_changed, "mispredicted")
        event.changes = name_changes(changes, self._names)
        n_before = max(len(true) - n_changed, 0)
        if n_before:
            event.score_before = micro_f1(predicted[:n_before], true[:n_before])
        if n_before < len(true):
            event.score_after = micro_f1(predicted[n_before:], true[n_before:])

    def _estimated_start(self, signal: Signal, index: int, n_later: int) -> int | None:
        """Turn the detector's estimate, in the rows that it has seen, into a position."""
        if signal.alarm.start is None:
            return None
        age = signal.alarm.index - signal.alarm.start
        if not signal.detector.needs_labels:
            return index - age
        return min(self._record.first_position(age + n_later + 1), index)

    def _labels_can_tell(self, signal: Signal, start: int, index: int, n_changed: int) -> bool:
        """Whether the labelled rows hold the cause, and not inputs that are still unlabelled."""
        if signal.detector.needs_labels:
            return False  # its own estimate already rests on them
        if 2 * n_changed > index - start:
            return True
        buffer, changes = self._adaptation.buffer, signal.alarm.changes
        n_old = min(len(buffer) - n_changed, _MOST_PROBE_ROWS)
        if n_old < _FEWEST_PROBE_ROWS or not changes:
            return self.last_learned_at >= start
        # If today's model gives the new rates on old rows too, it is the model that moved.
        old_rows = take(buffer.latest(n_old + n_changed)[0], 0, n_old)
        rates = indicators(self._adaptation.serving._decide(old_rows), changes).mean(axis=0)
        before, after = np.array([(change.before, change.after) for change in changes]).T
        return bool(abs(rates - after).sum() < abs(rates - before).sum())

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
