"""The list of events: one for each change, however many alarms it sets off."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from .._input.schema import Schema
from .._rows.record import Rows
from .._saving import Component
from .._support.log import logger
from ..detectors import Change
from ..detectors._changes import name_changes
from ..detectors._verdicts import Suspicion
from ._case import Case
from ._diagnosis import ROWS_EXAMINED, Diagnosis, Explanation
from ._events import DriftEvent, describe_alarm
from ._features import moved_features
from ._watch import Signal

_SAME_CHANGE_ROWS = 50  # two detectors' estimates of one start can differ by about this
_SLIDE_GAP = 8  # a slide's next alarm looks back over at least this part of the time since the last
_MOST_CHANGES = 30

Dates = Callable[[int | None], datetime | None]


class Journal(Component, kind="journal"):
    """Turns signals into cases, and keeps the events of those that are listed."""

    def __init__(self, diagnosis: Diagnosis, schema: Schema, max_events: int) -> None:
        self.diagnosis, self.schema, self.max_events = diagnosis, schema, max_events
        self.cases: list[Case] = []
        self.events: list[DriftEvent] = []
        self.n_listed = self.n_dismissed = 0

    def open(self, signal: Signal, index: int, start: int | None, dates: Dates) -> Case | None:
        """Return the case that calls for a response, or None if the signal is no news."""
        is_claim, last = signal.detector._tests_for_change(), self.cases[-1] if self.cases else None
        # A detector that has seen no bursts yet does not wait, though another knows better.
        is_lasting = not isinstance(signal.alarm, Suspicion) and not (
            is_claim and signal.is_bursty and not signal.detector._has_seen_bursts()
        )
        explanation = None
        if not (
            is_claim and last and start is not None and _repeats(last, signal.name, start, index)
        ):
            explanation = self.diagnosis.examine(signal, index, start)
        elif is_lasting and signal.detector.needs_labels:
            _merge(last.event, self._named(signal.alarm.changes))
        if explanation is None:
            self.n_dismissed += is_lasting
            logger.debug("%s's alarm at row %d shows no new drift.", signal.name, index)
            return None
        if (
            is_claim
            and is_lasting
            and last
            and _slides_on(last, start, self._named(explanation.changes), index)
        ):
            _merge(last.event, self._named(explanation.changes))
            last.event.until, last.event.until_time = index, dates(index)
            last.start, last.index, last.due, last.is_weighed = (
                explanation.start,
                index,
                explanation.due,
                False,
            )
            self.diagnosis.unexplained_from = index + 1
            logger.warning("%s", describe_alarm(last.event))
            return last
        case = Case(
            DriftEvent(index, signal.name, time=dates(index)), explanation.due, is_listed=False
        )
        self._explain(case, explanation, dates)
        if is_lasting:
            self.list(case)
        return case

    def list(self, case: Case) -> None:
        if not case.is_listed:
            case.is_listed = True
            self.cases.append(case)
            self.events.append(case.event)
            self.n_listed += 1
            del self.cases[: -self.max_events], self.events[: -self.max_events]
            if case.start is not None:
                self.diagnosis.unexplained_from = max(
                    self.diagnosis.unexplained_from, case.index + 1
                )
            self.describe_features(case)
            logger.warning("%s", describe_alarm(case.event))

    def revisit(self, case: Case, dates: Dates) -> None:
        """Complete an event whose labels have come."""
        if (
            case.start is None
            and (explanation := self.diagnosis.revisit(case.index)).start is not None
        ):
            self._explain(case, explanation, dates)
            self.diagnosis.unexplained_from = case.index + 1
        if case.is_listed:
            self.describe_features(case)

    def describe_features(self, case: Case) -> None:
        event, store = case.event, self.diagnosis.store
        if event.start is not None and not event.features:
            rows = store.since(min(case.first_scored, event.start), features=True)
            event.features = moved_features(rows, event.start, self.schema.features.names)

    def count(self, rows: Rows, sign: int = 1) -> None:
        """Add late or corrected labels to the scores of the events that they belong to."""
        first = rows.position.min()
        for case in self.cases:
            if case.event.index >= first:
                case.count(rows, sign)

    def _explain(self, case: Case, explanation: Explanation, dates: Dates) -> None:
        event = case.event
        case.start = event.start = explanation.start
        event.changes = event.changes or self._named(explanation.changes)
        if event.start is not None:
            event.start_time = dates(event.start)
            earliest = min(self.diagnosis.unexplained_from, event.start - _SAME_CHANGE_ROWS)
            case.first_scored = max(event.start - ROWS_EXAMINED, earliest)
            if len(rows := self.diagnosis.store.since(case.first_scored)):
                case.count(rows)

    def _named(self, changes: tuple[Change, ...]) -> tuple[Change, ...]:
        return name_changes(changes, self.schema.labels.names)


def _repeats(last: Case, name: str, start: int, index: int) -> bool:
    """Whether another detector has reported a change with about this start."""
    if last.start is None or (name == last.event.detector and last.event.until is None):
        return False
    slack = max(_SAME_CHANGE_ROWS, (index - start) // 2)
    return last.start - slack <= start <= last.index + _SAME_CHANGE_ROWS and index >= last.start


def _slides_on(last: Case, start: int | None, changes: tuple[Change, ...], index: int) -> bool:
    """Whether the labels of the last event have gone on moving the same way, with no pause."""
    if start is None or start - last.index > _SLIDE_GAP * (index - start):
        return False
    # Where an event has a label from two sources, the one like the new alarm's counts.
    alike = sorted(
        last.event.changes, key=lambda one: bool(changes) and one.source == changes[0].source
    )
    earlier = {change.labels: change for change in alike}
    agree = [
        _goes_on(earlier[change.labels], change) for change in changes if change.labels in earlier
    ]
    return (
        bool(changes)
        and changes[0].labels in earlier
        and agree[0]
        and sum(agree) >= 0.8 * len(agree)
    )


def _goes_on(old: Change, new: Change) -> bool:
    """Whether a rate moved further the same way, and had not gone back in between."""
    way = old.after - old.before
    if old.source != new.source:  # predicted and true rates differ, and only their ways compare
        return (new.after - new.before) * way > 0
    return (new.after - old.after) * way > 0 < (new.before - old.before - way / 4) * way


def _merge(event: DriftEvent, changes: tuple[Change, ...]) -> None:
    merged = {(change.labels, change.source): change for change in event.changes}
    for change in changes:
        old = merged.setdefault((change.labels, change.source), change)
        if _goes_on(old, change):
            status = "new" if old.status == "new" and change.after else change.status
            merged[change.labels, change.source] = replace(change, before=old.before, status=status)
    event.changes = tuple(merged.values())[:_MOST_CHANGES]
