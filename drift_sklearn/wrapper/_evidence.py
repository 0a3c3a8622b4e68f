"""What the log says of an alarm: is it drift at all, where did it begin, and what moved?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._input.space import LabelSpace
from .._rows.record import BROKEN, TRUSTED, Rows
from .._rows.scores import mistakes, row_correctness
from .._rows.sparse import SparseRows
from ..detectors import Change
from ..detectors._changes import indicators, list_changes, locate_change, steepest_drop
from ._events import Followup
from ._log import Log
from ._server import Server
from ._watch import LoggedAlarm

ROWS_EXAMINED = 2000
_CLEAR_SIGMAS = 4.5
_CLEAR_SHIFT_LEVEL = 1e-3
_FEWEST_TESTED, _MOST_TESTED = 50, 500


class Finding(NamedTuple):
    start: int | None
    changes: tuple[Change, ...]
    due: int  # adaptation can begin once a labelled row has reached this position


def examine(alarm: LoggedAlarm, log: Log, server: Server, first: int) -> Finding | None:
    """Check an alarm against the labelled rows from position `first` on.

    Return None if the predictions moved only because the model learned.
    """
    start, changes, needs_labels = alarm.start, alarm.changes, alarm.detector.needs_labels
    n_changed = 0 if start is None else log.count_since(start, alarm.tick)
    rows = _examined(log.latest(max(ROWS_EXAMINED, 3 * n_changed), alarm.tick), first)
    due = 0 if needs_labels else alarm.index
    if start is None or not needs_labels:  # else its own estimate already rests on the labels
        # Predictions lag behind a change in the labels, and also move as a model merely learns.
        n_found = _find_change(rows, n_changed)
        if start is not None and alarm.detector.tests_for_change:
            # Among bursts some change is always found, so it must be this one.
            if n_found and alarm.among_bursts:
                before, after = rows.labels[:-n_changed], rows.labels[-n_changed:]
                n_found = n_changed if _shift(changes, before, after)[0] > 0.8 else 0
            if not (n_found or _is_in_waiting_rows(alarm, n_changed, log, server)):
                return None
        if n_found:
            start, n_changed, due = min(int(rows.position[-n_found]), alarm.index), n_found, 0
    return Finding(start, changes or what_moved(rows, n_changed), due)


def find_start(index: int, log: Log, first: int) -> Finding | None:
    """Look for the start of a change that has none, now that its labels are in."""
    rows = _examined(log.latest(ROWS_EXAMINED), first)
    if not (n_changed := _find_change(rows, 0)):
        return None
    return Finding(min(int(rows.position[-n_changed]), index), what_moved(rows, n_changed), 0)


def rests_on(followup: Followup, positions: np.ndarray, log: Log, labels: LabelSpace) -> bool:
    """Whether the change is gone, now that the labels at these positions count differently."""
    if (event := followup.event).start is None:
        return False
    first = event.start - (length := max(event.index + 1 - event.start, _FEWEST_TESTED))
    rows = log.since(first, worst=BROKEN)
    rows = rows.where(rows.position < event.start + length)
    is_after, is_revised = rows.position >= event.start, np.isin(rows.position, positions)
    if not any(2 * is_revised[side].sum() > side.sum() for side in (is_after, ~is_after)):
        return False
    changes = tuple(
        replace(change, labels=tuple(map(labels.column_of, change.labels)))
        for change in followup.claimed
        if change.source == "true"
    )
    before, after = (rows[side].up_to(TRUSTED).labels for side in (~is_after, is_after))
    return 2 * len(after) < is_after.sum() or _shift(changes, before, after)[0] < 0.5


def _examined(rows: Rows, first: int) -> Rows:
    return rows.where(rows.position >= first).in_order().scored()


def _is_in_waiting_rows(alarm: LoggedAlarm, n_labelled: int, log: Log, server: Server) -> bool:
    """Whether the predictions moved with inputs that have no labels yet."""
    assert alarm.start is not None
    if 2 * n_labelled > alarm.index - alarm.start:
        return False
    new = log.served_at(np.arange(alarm.start, alarm.index + 1)[-ROWS_EXAMINED:]).scored()
    latest = log.latest(n_labelled + _MOST_TESTED, alarm.tick)
    old = latest.where(latest.position < alarm.start).scored()
    own = server.own_scores(new) if len(new) else None
    if own is None or len(old) < _FEWEST_TESTED or not alarm.changes:
        return not (len(latest) and len(new)) or latest.tick[-1] < new.tick[0]
    # The model was tested on the old rows as their labels came, so about as it is now. If it
    # gives the new rows much the same labels, it is the model that moved.
    share, sigmas = _shift(alarm.changes, old.tested, server.model.threshold.decide(own))
    return share > 0.5 and sigmas > _CLEAR_SIGMAS


def _shift(
    changes: tuple[Change, ...], before: SparseRows, after: SparseRows
) -> tuple[float, float]:
    """Return what share of the claimed changes shows between two runs of rows, and how clearly."""
    if not (changes and before and after):
        return 0.0, 0.0
    claimed = np.array([change.after - change.before for change in changes])
    groups = [change.labels for change in changes]
    old, new = (claimed @ indicators(sets, groups) for sets in (before, after))
    shift, error = new.mean() - old.mean(), np.sqrt(old.var() / len(old) + new.var() / len(new))
    return float(shift / (claimed @ claimed)), float(shift / (error + 1e-12))


def _find_change(rows: Rows, guess: int) -> int:
    """Return how many last rows follow a clear drop in score or shift in labels, or 0."""
    correctness = row_correctness(rows.only_known(rows.tested), rows.labels, "f1")
    n_changed, sigmas = steepest_drop(correctness)
    if sigmas > _CLEAR_SIGMAS:
        return n_changed
    if len(rows.complete()) < len(rows):
        return 0
    guess = guess if 0 < guess < len(rows) else len(rows) // 2
    n_changed = locate_change(rows.labels, guess, len(rows))
    is_clear = list_changes(rows.labels, n_changed, "true", level=_CLEAR_SHIFT_LEVEL)
    return n_changed if is_clear else 0


def what_moved(rows: Rows, n_changed: int) -> tuple[Change, ...]:
    is_complete = len(rows.complete()) == len(rows)
    if is_complete and (changes := list_changes(rows.labels, n_changed, "true")):
        return changes
    wrong = mistakes(rows.only_known(rows.predicted), rows.labels)
    return list_changes(wrong, n_changed, "mispredicted")
