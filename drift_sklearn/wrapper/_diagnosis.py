"""From an alarm to a change: is it drift at all, where did it begin, and what moved?"""

from typing import NamedTuple

import numpy as np

from .._rows.record import Rows
from .._rows.scores import mistakes, row_correctness
from .._rows.store import RowStore
from .._saving import Component
from ..detectors import Change
from ..detectors._changes import indicators, list_changes, locate_change, steepest_drop
from ._server import Server
from ._watch import Signal, visible

ROWS_EXAMINED = 2000
_CLEAR_DROP_SIGMAS = 4.5
_CLEAR_SHIFT_LEVEL = 1e-3
_FEWEST_PROBE_ROWS, _MOST_PROBE_ROWS = 50, 500


class Explanation(NamedTuple):
    start: int | None
    changes: tuple[Change, ...]
    due: int  # adaptation can begin once a labelled row has reached this position


class Diagnosis(Component, kind="diagnosis"):
    """Checks each alarm against the labelled rows that no earlier event accounts for."""

    def __init__(self, store: RowStore, server: Server) -> None:
        self.store, self.server = store, server
        self.last_learned_at = 0  # the length of the stream when the model last learned
        self.unexplained_from = 0

    def place(self, signal: Signal, position: int, n_later: int) -> tuple[int, int | None]:
        """Turn an alarm's rows into positions. `n_later` labelled rows have followed its own."""
        alarm, detector = signal.alarm, signal.detector
        n_changed = 1 if alarm.start is None else alarm.index - alarm.start + 1
        if not detector.needs_labels:
            return position, None if alarm.start is None else max(position + 1 - n_changed, 0)
        rows = self.store.latest(2 * n_changed + n_later)
        if (is_seen := visible(detector, rows, self.server.since)) is not None:
            rows = self.store.latest()
            is_seen = visible(detector, rows, self.server.since)
        positions = rows.position[: len(rows) - n_later]
        positions = positions if is_seen is None else positions[is_seen[: len(positions)]]
        # Sorted, so that one label that came very late cannot drag the start back.
        positions = np.sort(positions[-2 * n_changed :]) if len(positions) else [position]
        return int(positions[-1]), None if alarm.start is None else int(positions[-n_changed:][0])

    def examine(self, signal: Signal, index: int, start: int | None) -> Explanation | None:
        """Return None if the predictions moved only because the model learned."""
        detector, changes = signal.detector, signal.alarm.changes
        n_changed = 0 if start is None else self.store.count_since(start)
        rows = self._unexplained_rows(max(ROWS_EXAMINED, 3 * n_changed))
        due = 0 if detector.needs_labels else index
        # Predictions lag behind a change in the labels, and also move as a model merely learns.
        if start is None or self._labels_can_tell(signal, start, index, n_changed):
            n_found = _find_change(rows, n_changed)
            if start is not None and detector._tests_for_change():
                # Among bursts some change is always found, so it must be the one that was claimed.
                if not n_found or (signal.is_bursty and not _is_echoed(changes, rows, n_changed)):
                    return None
                n_found = n_changed if signal.is_bursty else n_found
            if n_found := min(n_found, len(rows)):
                start, n_changed, due = min(int(rows.position[-n_found]), index), n_found, 0
        return Explanation(start, changes or _what_moved(rows, n_changed), due)

    def revisit(self, index: int) -> Explanation:
        """Look for the start of a change that has none, now that its labels are in."""
        rows = self._unexplained_rows(ROWS_EXAMINED)
        if n_changed := _find_change(rows, 0):
            return Explanation(
                min(int(rows.position[-n_changed]), index), _what_moved(rows, n_changed), 0
            )
        return Explanation(None, (), 0)

    def _unexplained_rows(self, most: int) -> Rows:
        rows = self.store.latest(most).in_order().scored()
        return rows[int(np.searchsorted(rows.position, self.unexplained_from)) :]

    def _labels_can_tell(self, signal: Signal, start: int, index: int, n_changed: int) -> bool:
        """Whether the labelled rows hold the cause, and not inputs that are still unlabelled."""
        if signal.detector.needs_labels:
            return False  # its own estimate already rests on them
        if 2 * n_changed > index - start:
            return True
        changes, server = signal.alarm.changes, self.server
        rows = self.store.latest(n_changed + _MOST_PROBE_ROWS, features=True)
        old = rows[rows.position < start]
        if len(old) < _FEWEST_PROBE_ROWS or not changes:
            return self.last_learned_at >= start
        # If today's model gives the new rates on old rows too, it is the model that moved.
        again, _ = server.serve(old, server.model.learner.try_scores(old.X))
        rates = indicators(server.cutoff.watched(again), changes).mean(axis=0)
        before, after = np.array([(change.before, change.after) for change in changes]).T
        return bool(abs(rates - after).sum() < abs(rates - before).sum())


def _find_change(rows: Rows, guess: int) -> int:
    """Return how many last rows follow a clear drop in score or shift in labels, or 0."""
    n_changed, sigmas = steepest_drop(
        row_correctness(rows.only_known(rows.tested), rows.labels, "f1")
    )
    if sigmas > _CLEAR_DROP_SIGMAS:
        return n_changed
    if rows.is_partial is not None and rows.is_partial.any():
        return 0
    n_changed = locate_change(
        rows.labels, guess if 0 < guess < len(rows) else len(rows) // 2, len(rows)
    )
    return (
        n_changed if list_changes(rows.labels, n_changed, "true", level=_CLEAR_SHIFT_LEVEL) else 0
    )


def _is_echoed(changes: tuple[Change, ...], rows: Rows, n_changed: int) -> bool:
    """Whether the true labels moved as the predicted ones did, and nearly as far."""
    if not (changes and 0 < n_changed < len(rows)):
        return False
    columns = indicators(rows.labels, changes)
    shifts = columns[-n_changed:].mean(axis=0) - columns[:-n_changed].mean(axis=0)
    claimed = np.array([change.after - change.before for change in changes])
    return bool(shifts @ claimed > 0.8 * claimed @ claimed)


def _what_moved(rows: Rows, n_changed: int) -> tuple[Change, ...]:
    is_complete = rows.is_partial is None or not rows.is_partial.any()
    return (list_changes(rows.labels, n_changed, "true") if is_complete else ()) or list_changes(
        mistakes(rows.only_known(rows.predicted), rows.labels), n_changed, "mispredicted"
    )
