"""From alarms to events: one for each change, however many alarms it sets off."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from .._input.schema import Schema
from .._rows.record import Rows
from .._saving import Component
from .._support.log import logger
from ..detectors import Change
from ..detectors._changes import name_changes
from ._events import DriftEvent, Followup, describe_alarm
from ._evidence import ROWS_EXAMINED, Finding, examine, find_start, rests_on
from ._features import moved_features
from ._log import Log
from ._server import Server
from ._watch import LoggedAlarm

_SAME_CHANGE_ROWS = 50  # two detectors' estimates of one start can differ by about this
_SLIDE_GAP = 8  # a slide's next alarm looks back over at least this part of the time since the last
_MOST_CHANGES = 30


class Events(Component, kind="events"):
    """The events that users see, and those events and suspicions that are `waiting` for an answer.

    It reads the log as it stood at each alarm, so it does not matter when that is done.
    """

    def __init__(self, log: Log, schema: Schema, max_events: int) -> None:
        self.log, self.schema, self.max_events = log, schema, max_events
        self.listed: list[Followup] = []
        self.waiting: list[Followup] = []
        self.n_listed = self.n_dismissed = 0
        self.unexplained_from = 0  # no event accounts for the rows from this position on

    def read(self, alarms: list[LoggedAlarm], after: int, server: Server, is_ignored: bool) -> None:
        """Take the alarms and the labels that have come after a tick."""
        for alarm in alarms:
            self._count_labels(after, after := alarm.tick)
            if (followup := self._take(alarm, server)) is not None:
                if is_ignored:
                    followup.conclude("ignored")
                if followup not in self.waiting:
                    self.waiting = [*self.waiting, followup][-self.max_events :]
        self._count_labels(after, self.log.n_ticks)

    def _take(self, alarm: LoggedAlarm, server: Server) -> Followup | None:
        """Return what calls for an answer, or None if the alarm is no news."""
        drifts = (one for one in reversed(self.listed) if one.event.fault is None)
        last = next(drifts, None) if alarm.detector.tests_for_change else None
        finding = None
        if last is None or not _repeats(last, alarm):
            finding = examine(alarm, self.log, server, self.unexplained_from)
        elif alarm.detector.needs_labels and not alarm.is_suspicion:
            _merge(last.event, self._named(alarm.changes))
        if finding is None:
            self.n_dismissed += not alarm.is_suspicion
            logger.debug("%s's alarm at row %d shows no new drift.", alarm.name, alarm.index)
            return None
        changes = self._named(finding.changes)
        if last is not None and not alarm.is_suspicion and _slides_on(last, alarm, changes):
            _merge(last.event, changes)
            last.go_on(
                alarm.index, self.date_of(alarm.index, alarm.tick), finding.start, finding.due
            )
            self.unexplained_from = alarm.index + 1
            logger.warning("%s", describe_alarm(last.event))
            return last
        event = DriftEvent(alarm.index, alarm.name, time=self.date_of(alarm.index, alarm.tick))
        followup = Followup(event, finding.due)
        self._explain(followup, finding, alarm.tick)
        if not alarm.is_suspicion:
            self.publish(followup, alarm.tick)
        return followup

    def publish(self, followup: Followup, tick: int) -> None:
        """List an event, unless that has been done."""
        if not followup.is_listed:
            followup.is_listed, self.n_listed = True, self.n_listed + 1
            self.listed = [*self.listed, followup][-self.max_events :]
            if followup.start is not None:
                self.unexplained_from = max(self.unexplained_from, followup.index + 1)
            self._name_features(followup, tick)
            logger.warning("%s", describe_alarm(followup.event))

    def pause(self, fault: str, rows: Rows) -> None:
        """Report that the feed has broken, in these rows."""
        first, last = int(rows.position.min()), int(rows.position.max())
        event = DriftEvent(last, "labels", first, outcome="paused", fault=fault)
        event.time, event.start_time = self.date_of(last, None), self.date_of(first, None)
        followup = Followup(event, 0)
        followup.is_listed, self.n_listed = True, self.n_listed + 1
        self.listed = [*self.listed, followup][-self.max_events :]
        logger.warning("%s", str(event))

    def resume(self) -> None:
        for followup in self.listed:
            if (event := followup.event).outcome == "paused":
                event.until = int(self.log.broken_positions().max(initial=event.index))
                event.until_time = self.date_of(event.until, None)
                followup.conclude("resumed")

    def withdraw(self, rows: Rows, swaps_from: int | None) -> list[Followup]:
        """Take back the events that rest on these rows, or on swaps that have been undone."""
        positions, withdrawn = np.unique(rows.position), []
        for followup in dict.fromkeys([*self.listed, *self.waiting]):
            event = followup.event
            if event.replaced_at is not None:
                is_void = swaps_from is not None and event.replaced_at >= swaps_from
            elif event.fault is None and event.index >= positions[0]:
                is_void = rests_on(event, positions, self.log, self.schema.labels.names)
            else:
                continue
            if is_void:
                withdrawn.append(followup)
                logger.info("The event at row %d rested on wrong labels.", event.index)
            elif event.index >= positions[0] and followup.first_scored >= self.log.n_dropped:
                followup.counts = np.zeros_like(followup.counts)
                followup.count(self.log.since(followup.first_scored), 1)
        self.listed, self.waiting = (
            [one for one in kept if one not in withdrawn] for kept in (self.listed, self.waiting)
        )
        if withdrawn:
            ends = (one.index + 1 for one in self.listed if one.event.fault is None)
            self.unexplained_from = max(ends, default=0)
        return withdrawn

    def relabel(self, names: dict[str | int, str | None], on_trial: list[Followup]) -> None:
        """Use new names. A share is not true of a label that has been merged or retired: None."""
        for followup in {*self.listed, *self.waiting, *on_trial}:
            event = followup.event
            renamed = (
                replace(one, labels=tuple(names.get(label, label) for label in one.labels))
                for one in event.changes
            )
            event.changes = tuple(one for one in renamed if None not in one.labels)

    def due(self) -> list[Followup]:
        """Return those of `waiting` whose labels have come, after completing their events."""
        if not self.waiting:
            return []
        tick = self.log.n_ticks
        due = [one for one in self.waiting if self.log.count_since(one.due)]
        for followup in due:
            if followup.start is None:
                finding = find_start(followup.index, self.log, self.unexplained_from)
                if finding is not None:
                    self._explain(followup, finding, tick)
                    self.unexplained_from = followup.index + 1
            if followup.due and followup.is_listed:
                self._name_features(followup, tick)
            followup.due = 0
        return due

    def is_overtaken(self, followup: Followup) -> bool:
        """Whether a later event is due too."""
        later = self.waiting[self.waiting.index(followup) + 1 :] if followup in self.waiting else ()
        return any(one.is_listed and not one.due for one in later)

    def close(self, followup: Followup) -> None:
        self.waiting = [one for one in self.waiting if one is not followup]

    def date_of(self, position: int, tick: int | None) -> datetime | None:
        clock = self.schema.clock
        return None if clock.origin is None else clock.date(self.log.time_of(position, tick))

    def _count_labels(self, after: int, until: int) -> None:
        """Add late and corrected labels to the scores of the events that they belong to."""
        first = self.log.first_labelled(after, until)
        if concerned := [one for one in self.listed if one.event.index >= first]:
            new, old = self.log.entries(after, until), self.log.replaced(after, until)
            for followup in concerned:
                followup.count(new, 1)
                followup.count(old, -1)

    def _explain(self, followup: Followup, finding: Finding, tick: int) -> None:
        event = followup.event
        followup.start = event.start = finding.start
        event.changes = event.changes or self._named(finding.changes)
        if event.start is not None:
            event.start_time = self.date_of(event.start, tick)
            earliest = min(self.unexplained_from, event.start - _SAME_CHANGE_ROWS)
            followup.first_scored = max(event.start - ROWS_EXAMINED, earliest)
            followup.count(self.log.since(followup.first_scored, tick), 1)

    def _name_features(self, followup: Followup, tick: int) -> None:
        event, log = followup.event, self.log
        if event.start is not None and not event.features:
            rows = log.since(min(followup.first_scored, event.start), tick, log.features.capacity)
            names = self.schema.features.names
            event.features = moved_features(log.with_X(rows, log.features), event.start, names)

    def _named(self, changes: tuple[Change, ...]) -> tuple[Change, ...]:
        return name_changes(changes, self.schema.labels.names)


def _repeats(last: Followup, alarm: LoggedAlarm) -> bool:
    """Whether another detector has reported a change with about this start."""
    start, index = alarm.start, alarm.index
    is_same_detector = alarm.name == last.event.detector and last.event.until is None
    if start is None or last.start is None or is_same_detector:
        return False
    slack = max(_SAME_CHANGE_ROWS, (index - start) // 2)
    return last.start - slack <= start <= last.index + _SAME_CHANGE_ROWS and index >= last.start


def _slides_on(last: Followup, alarm: LoggedAlarm, changes: tuple[Change, ...]) -> bool:
    """Whether the labels of the last event have gone on moving the same way, with no pause."""
    start = alarm.start
    if not changes or start is None or start - last.index > _SLIDE_GAP * (alarm.index - start):
        return False
    # Where an event has a label from two sources, the one like the new alarm's counts.
    alike = sorted(last.event.changes, key=lambda one: one.source == changes[0].source)
    earlier = {change.labels: change for change in alike}
    agree = [_goes_on(earlier[one.labels], one) for one in changes if one.labels in earlier]
    return changes[0].labels in earlier and agree[0] and sum(agree) >= 0.8 * len(agree)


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
