"""Keeping what the events say true to the log, as late labels and corrections come."""

from collections.abc import Sequence

from .._input.schema import Schema
from .._rows.record import UNCHECKED
from .._saving import Component
from ..reporting._loss import LASTING_ROWS, row_counts
from ._comparison import as_counted
from ._cost import NEVER, SAME_LOSS_ROWS
from ._events import Followup
from ._features import moved_features
from ._log import Log
from ._schedule import CALM, STEADY

_FEWEST_BEFORE = 200  # rows that must be left, if a comparison is narrowed to those with features


class Upkeep(Component, kind="upkeep"):
    """Works out events' shares, scores, words, costs and examples, from the log at a tick.

    Reviews have that done now and then, and readers whenever they like. So that both get the same,
    it counts anew, and only from entries that are sure to be kept until the next review's turn.
    """

    def __init__(self, log: Log, schema: Schema) -> None:
        self.log, self.schema = log, schema
        self.read_to = 0  # a tick
        self.reviewed_at = 0  # an entry
        self.stale_from = NEVER  # a position: something other than new labels has changed there

    def doubt(self, position: int) -> None:
        self.stale_from = min(self.stale_from, position)

    def review(self, listed: Sequence[Followup]) -> None:
        """Bring events up to date, log those that grew graver, and end those that are over."""
        last, now = self.reviewed_at, self.log.n_entries
        if now < last + STEADY:
            return
        self.update(listed, self.log.n_ticks)
        self.reviewed_at = now
        for followup in listed:
            followup.log_if_graver()
        losses = [one for one in listed if one.cost.kind == "lasting" and not one.is_over]
        if losses and now // CALM > last // CALM:
            rows = self.log.latest(self.log.capacity // 2).scored()[-LASTING_ROWS:]
            counts, first = row_counts(rows), rows.position.min(initial=NEVER)
            for followup in losses:
                followup.is_over = bool(followup.index < first) and followup.cost.is_made_good(
                    counts
                )

    def update(self, listed: Sequence[Followup], tick: int) -> None:
        log = self.log
        after, self.read_to = self.read_to, tick
        first, self.stale_from = self.stale_from, NEVER
        if listed and log.n_entries_at(after) < log.n_entries_at(tick):
            first = min(first, log.first_labelled(after, tick))
        if first == NEVER:
            return
        drifts = [one for one in listed if one.event.fault is None and one.event.start is not None]
        starts, past_from = [one.event.start or 0 for one in drifts], 0
        for followup, next_start in zip(drifts, [*starts[1:], NEVER], strict=False):
            if followup.sides and first < followup.sides[1].stop:
                self.compare(followup, tick)
            if first <= followup.cost.judged_to:
                self._judge(followup, tick, past_from, next_start)
            if followup.cost.kind == "lasting" and not followup.is_over:
                past_from = followup.start or 0  # one loss is one event, so the next must lose more

    def narrow(self, followup: Followup, tick: int) -> None:
        """Begin an event's first side where the log, and if possible its features, begin."""
        log, before = self.log, followup.sides[0]
        if followup.event.compared is not None:
            return
        if log.n_dropped:
            before.start = min(max(before.start, int(log.first_labelled(0, tick))), before.stop)
        rows = before.labelled(log, tick, UNCHECKED)
        lacking = rows.position[rows.entry < self._first_with_features(log.n_entries_at(tick))]
        if len(lacking) and (rows.position > lacking[-1]).sum() >= _FEWEST_BEFORE:
            before.start = int(lacking[-1]) + 1

    def compare(self, followup: Followup, tick: int) -> None:
        event, log, (before, after) = followup.event, self.log, followup.sides
        for side in followup.sides:
            side.count(followup.claimed, self.schema.labels, log, tick, self._floor)
        event.score_before, event.score_after = before.score, after.score
        event.changes = as_counted(followup.claimed, before, after)
        old, new = (side.labelled(log, tick, UNCHECKED) for side in followup.sides)
        first = self._first_with_features(self.reviewed_at)
        entries = [side.first_entry or 0 for side in followup.sides]
        entries += [rows.entry.min(initial=NEVER) for rows in (old, new)]
        if len(old) + len(new) != followup.n_described and min(entries) >= first:
            followup.n_described = len(old) + len(new)
            old, new = log.with_X(old, log.features), log.with_X(new, log.features)
            if len(old) + len(new) == followup.n_described:
                event.features = moved_features(old, new, self.schema.features.names)

    @property
    def _floor(self) -> int:
        return self.reviewed_at + STEADY - self.log.capacity

    def _first_with_features(self, n_entries: int) -> int:
        """Return the first entry whose features stay until the next review's turn."""
        capacity = self.log.features.capacity
        return n_entries - max(capacity - CALM - STEADY, capacity // 3)

    def _judge(self, followup: Followup, tick: int, past_from: int, next_start: int) -> None:
        event, cost = followup.event, followup.cost
        assert event.start is not None
        first = event.start if followup.start is None else followup.start
        past, change = range(past_from, event.start), range(first, followup.index + 1)
        if next_start < first + SAME_LOSS_ROWS:
            next_start = NEVER
        if (rows := cost.judge(self.log, tick, self._floor, past, change, next_start)) is None:
            return
        if cost.kind in ("dip", "lasting"):
            followup.set_examples(rows.where(cost.errors(rows) > 0))
        elif not (event.changes and followup.sides):
            followup.set_examples(rows.where(rows.position <= followup.index))
        elif cost.kind == "unknown":  # these are for people to check
            after = followup.sides[1]
            followup.set_examples(self.log.served_between(after.start, after.stop - 1))
        else:  # a label that has grown rarer shows only in the rows before
            moved = max(event.changes, key=lambda one: one.after > one.before)
            side = followup.sides[moved.after > moved.before]
            if side.first_entry is None or side.first_entry >= self._floor:
                ((rows, has_it),) = side.showing([moved], self.schema.labels, self.log, tick)
                followup.set_examples(rows.where(has_it))
        followup.regrade()
