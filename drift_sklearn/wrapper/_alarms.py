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
from ..reporting._loss import QUICK_ROWS, find_loss, row_counts
from ._comparison import Side
from ._cost import NEVER, SAME_LOSS_ROWS
from ._events import DriftEvent, Followup
from ._evidence import ROWS_EXAMINED, Finding, examine, find_start, rests_on, what_moved
from ._log import Log
from ._server import Server
from ._upkeep import Upkeep
from ._watch import LoggedAlarm

_SAME_CHANGE_ROWS = 50  # two detectors' estimates of one start can differ by about this
_SLIDE_GAP = 8  # a slide's next alarm looks back over at least this part of the time since the last
_MOST_CHANGES = 30
_ROWS_SEARCHED = 6000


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
        self.upkeep = Upkeep(log, schema)
        self.has_fit_failed = False  # the last one that no event called for

    def read(self, alarms: list[LoggedAlarm], server: Server, is_ignored: bool) -> None:
        for alarm in alarms:
            if (followup := self._take(alarm, server, is_ignored)) is not None:
                if is_ignored:
                    followup.conclude("ignored")
                if followup not in self.waiting:
                    self.waiting = [*self.waiting, followup][-self.max_events :]

    def up_to_date(self) -> list[Followup]:
        """Return the listed events, true to all the labels that have come."""
        self.upkeep.update(self.listed, self.log.n_ticks)
        return self.listed

    def review(self) -> None:
        self.upkeep.review(self.listed)

    def _take(self, alarm: LoggedAlarm, server: Server, is_ignored: bool) -> Followup | None:
        """Return what calls for an answer, or None if the alarm is no news."""
        drifts = (one for one in reversed(self.listed) if one.event.fault is None)
        last = next(drifts, None) if alarm.detector.tests_for_change else None
        finding = None
        if last is None or not _repeats(last, alarm):
            finding = examine(alarm, self.log, server, self.unexplained_from)
        elif alarm.detector.needs_labels and not alarm.is_suspicion:
            _merge(last, self._named(alarm.changes))
            self.upkeep.doubt(last.index)
        if finding is None:
            self._dismiss(alarm)
            return None
        changes = self._named(finding.changes)
        if last is not None and not alarm.is_suspicion and _slides_on(last, alarm, changes):
            _merge(last, changes)
            if alarm.index <= last.index:  # late labels show a part that it covers already
                self.upkeep.doubt(last.index)
                self._dismiss(alarm)
                return None
            last.go_on(
                alarm.index, self.date_of(alarm.index, alarm.tick), finding.start, finding.due
            )
            self.unexplained_from = alarm.index + 1
            self._describe(last, alarm.tick)
            last.log()
            return last
        event = DriftEvent(alarm.index, alarm.name, time=self.date_of(alarm.index, alarm.tick))
        event.outcome = "ignored" if is_ignored else "waiting"
        followup = Followup(event, finding.due)
        self._explain(followup, finding, alarm.tick)
        if not alarm.is_suspicion:
            self.publish(followup, alarm.tick)
        return followup

    def _dismiss(self, alarm: LoggedAlarm) -> None:
        self.n_dismissed += not alarm.is_suspicion
        logger.debug("%s's alarm at row %d shows no new drift.", alarm.name, alarm.index)

    def publish(self, followup: Followup, tick: int) -> None:
        """List an event, unless that has been done."""
        if not followup.is_listed:
            self._list(followup)
            if followup.start is not None:
                self.unexplained_from = max(self.unexplained_from, followup.index + 1)
            self._describe(followup, tick)
            followup.log()

    def _list(self, followup: Followup) -> None:
        followup.is_listed, self.n_listed = True, self.n_listed + 1
        self.listed = [*self.listed, followup][-self.max_events :]

    def look_for_loss(self) -> None:
        """List a lasting loss that no event accounts for. Among bursts, detectors can miss one."""
        log, listed = self.log, self.up_to_date()
        losses = (one for one in listed if one.cost.kind == "lasting" and not one.is_over)
        first = max((one.start or 0 for one in losses), default=0)
        rows = log.latest(_ROWS_SEARCHED)
        rows = rows.where(rows.position >= first).in_order().scored()
        if not (n_changed := find_loss(row_counts(rows))):
            return
        start, index = rows.position[[-n_changed, -1]].tolist()
        if not any((one.start or 0) >= start - SAME_LOSS_ROWS for one in listed[-1:]):
            event = DriftEvent(index, "score", outcome="ignored", time=self.date_of(index, None))
            followup = Followup(event, 0)
            self._explain(followup, Finding(start, what_moved(rows, n_changed), 0), log.n_ticks)
            self.publish(followup, log.n_ticks)

    def pause(self, fault: str, rows: Rows) -> None:
        """Report that the feed has broken, in these rows."""
        first, last = int(rows.position.min()), int(rows.position.max())
        event = DriftEvent(last, "labels", first, outcome="paused", fault=fault)
        event.time, event.start_time = self.date_of(last, None), self.date_of(first, None)
        followup = Followup(event, 0)
        self._list(followup)
        followup.set_examples(rows)
        followup.regrade()
        followup.log()

    def resume(self, rows: Rows) -> None:
        """Report that the feed is sound again, from these rows on."""
        self.upkeep.doubt(int(rows.position.min()))
        for followup in self.listed:
            if (event := followup.event).outcome == "paused":
                event.until = int(self.log.broken_positions().max(initial=event.index))
                event.until_time = self.date_of(event.until, None)
                followup.conclude("resumed")

    def unscore(self, rows: Rows) -> None:
        """Leave entries out of all scores, also of those that events have been judged by."""
        self.log.unscore(rows)
        self.upkeep.doubt(first := int(rows.position.min()))
        for followup in self.listed:
            if followup.index >= first:
                followup.cost.usual_entry = NEVER

    def withdraw(self, rows: Rows, swaps_from: int | None) -> list[Followup]:
        """Take back the events that rest on these rows, or on swaps that have been undone."""
        positions, withdrawn = np.unique(rows.position), []
        self.upkeep.doubt(int(positions[0]))
        for followup in dict.fromkeys([*self.listed, *self.waiting]):
            event = followup.event
            if event.replaced_at is not None:
                is_void = swaps_from is not None and event.replaced_at >= swaps_from
            elif event.fault is None and event.index >= positions[0]:
                is_void = rests_on(followup, positions, self.log, self.schema.labels)
            else:
                continue
            if is_void:
                withdrawn.append(followup)
                logger.info("The event at row %d rested on wrong labels.", event.index)
        self.listed, self.waiting = (
            [one for one in kept if one not in withdrawn] for kept in (self.listed, self.waiting)
        )
        if withdrawn:
            ends = (one.index + 1 for one in self.listed if one.event.fault is None)
            self.unexplained_from = max(ends, default=0)
        return withdrawn

    def due(self) -> list[Followup]:
        """Return those of `waiting` whose labels have come, after completing their events."""
        if not self.waiting:
            return []
        tick = self.log.n_ticks
        due = [one for one in self.waiting if self.log.count_since(one.due)]
        for followup in due:
            is_news = bool(followup.due)
            if followup.start is None:
                finding = find_start(followup.index, self.log, self.unexplained_from)
                if finding is not None:
                    self._explain(followup, finding, tick)
                    self.unexplained_from = followup.index + 1
                    is_news = True
            if is_news and followup.is_listed:
                self._describe(followup, tick)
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

    def _explain(self, followup: Followup, finding: Finding, tick: int) -> None:
        event = followup.event
        followup.start = event.start = finding.start
        followup.claimed = event.changes = followup.claimed or self._named(finding.changes)
        if event.start is not None:
            event.start_time = self.date_of(event.start, tick)
            earliest = min(self.unexplained_from, event.start - _SAME_CHANGE_ROWS)
            followup.first_scored = max(event.start - ROWS_EXAMINED, earliest)
            rows = self.log.since(followup.first_scored, tick).scored()
            if len(rows := rows.where(rows.position < event.start)):  # a suspicion's trial needs it
                event.score_before = rows.micro_f1(rows.predicted)

    def _describe(self, followup: Followup, tick: int) -> None:
        """Choose the rows that a listed event compares, and fill in what it says of them."""
        event, upkeep = followup.event, self.upkeep
        if event.start is not None and followup.start is not None:
            if not followup.sides:
                before = Side(max(min(followup.first_scored, event.start - 1), 0), event.start)
                followup.sides = [before, Side(0, 0)]
            if followup.sides[1].stop != followup.index + 1:
                stop = followup.index + 1  # a slide's last alarm may rest on a few lucky rows
                first = max(min(followup.start, stop - QUICK_ROWS), event.start)
                followup.sides[1] = Side(first, stop)
                event.features, followup.n_described = (), 0
            upkeep.narrow(followup, tick)
            event.compared = {
                name: {"start": side.start, "stop": side.stop}
                | {"start_time": self.date_of(side.start, tick)}
                | {"stop_time": self.date_of(max(side.stop - 1, 0), tick)}
                for name, side in zip(("before", "after"), followup.sides, strict=True)
            }
            upkeep.doubt(event.start)
            upkeep.update(self.listed, tick)
        followup.regrade()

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
    alike = sorted(last.claimed, key=lambda one: one.source == changes[0].source)
    earlier = {change.labels: change for change in alike}
    agree = [_goes_on(earlier[one.labels], one) for one in changes if one.labels in earlier]
    return changes[0].labels in earlier and agree[0] and sum(agree) >= 0.8 * len(agree)


def _goes_on(old: Change, new: Change) -> bool:
    """Whether a rate moved further the same way, and had not gone back in between."""
    way = old.after - old.before
    if old.source != new.source:  # predicted and true rates differ, and only their ways compare
        return (new.after - new.before) * way > 0
    return (new.after - old.after) * way > 0 < (new.before - old.before - way / 4) * way


def _merge(followup: Followup, changes: tuple[Change, ...]) -> None:
    merged = {(change.labels, change.source): change for change in followup.claimed}
    for change in changes:
        old = merged.setdefault((change.labels, change.source), change)
        if _goes_on(old, change):
            status = "new" if old.status == "new" and change.after else change.status
            merged[change.labels, change.source] = replace(change, before=old.before, status=status)
    followup.claimed = tuple(merged.values())[:_MOST_CHANGES]
    if not followup.sides:
        followup.event.changes = followup.claimed
