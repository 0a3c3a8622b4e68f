"""Where the lines, marks and labels of the page's pictures go. Both axes run from 0 to 100."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._archive import summed
from ._loss import halves_of, score_of

if TYPE_CHECKING:
    from ._report import Report

Line = list[list[tuple[float, float]]]  # its unbroken stretches, as points

_FEWEST_POINTS, _MOST_POINTS, _STEADY_ROWS = 12, 64, 200
_POINTS_AROUND, _SPARK_POINTS = 8, 24
_N_TICKS, _TICK_GAP, _NARROW_TICK_GAP = 5, 20, 70
_SHORT_STREAM = timedelta(days=5)


class Point(NamedTuple):
    """Some neighbouring periods of the timeline, taken together. `time` is their last date."""

    start: int
    stop: int
    time: datetime | None
    halves: tuple[float | None, float | None]


class Tick(NamedTuple):
    at: float
    text: str
    needs_room: bool = False


class Mark(NamedTuple):
    """The stretch that an event covers, and the event's place in the report's list."""

    left: float
    width: float
    place: int


class Chart(NamedTuple):
    precision: Line
    recall: Line
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Mark]


class Charts:
    """Lays out the pictures of one report."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.rows_per_point, self._points = _pooled(report) if report.timeline else (0, [])
        times = [one["time"] for one in (*report.timeline, *report.events) if one["time"]]
        has_hours = any(time.time() != datetime.min.time() for time in times)
        is_short = has_hours and max(times) - min(times) < _SHORT_STREAM
        self._date_format = "%Y-%m-%d %H:%M" if is_short else "%Y-%m-%d"

    def when(self, row: int, time: datetime | None) -> str:
        """Name a row by its date, if it has one."""
        return f"row {row:,}" if time is None else time.strftime(self._date_format)

    def whole(self, places: Sequence[int]) -> Chart | None:
        """Precision and recall over the whole stream, with marks for the events at `places`."""
        return self._chart(self._points, places)

    def around(self, place: int) -> Chart | None:
        """The same, near one event."""
        (first, last), margin = self._span(place), _POINTS_AROUND * self.rows_per_point
        near = [one for one in self._points if first - margin <= one.start <= last + margin]
        return self._chart(near, [place])

    def spark(self, label: str | int) -> Line:
        """One label's score over time, in few enough points that a rare label's are steady."""
        names, labels, starts, counts = self._report._by_period
        if not (chosen := labels == names.index(label)).any():
            return []
        first, last = self._report.timeline[0]["start"], self._report.timeline[-1]["stop"]
        places = (starts[chosen] - first) * _SPARK_POINTS // (last - first)
        return [
            [
                (_percent(place + 0.5, 0, _SPARK_POINTS), _percent(score_of(total), 1, 0))
                for place, total in zip(*summed(places, counts[chosen]), strict=True)
            ]
        ]

    def _span(self, place: int) -> tuple[int, int]:
        event = self._report.events[place]
        first = event["index"] if event["start"] is None else event["start"]
        last = event["index"] if event["until"] is None else event["until"]
        if event["is_open"] and self._points:
            last = max(last, self._points[-1].stop)
        return first, last

    def _chart(self, points: list[Point], places: Sequence[int]) -> Chart | None:
        if not (shares := [share for one in points for share in one.halves if share is not None]):
            return None
        spans, levels = {place: self._span(place) for place in places}, _levels(shares)
        ends = [points[0].start, points[-1].stop, *(row for span in spans.values() for row in span)]

        def x(row: float) -> float:
            return _percent(row, min(ends), max(ends))

        def y(percentage: float) -> float:
            return _percent(percentage, levels[-1], levels[0])

        def line(half: int) -> Line:
            stretches: Line = []
            reached = None
            for one in points:
                if (share := one.halves[half]) is not None:
                    if one.start != reached:
                        stretches.append([])
                    stretches[-1].append((x((one.start + one.stop) / 2), y(100 * share)))
                    reached = one.stop
            return stretches

        def tick(row: int, time: datetime | None) -> Tick:
            return Tick(x(row), self.when(row, time).replace(" ", "\n" if time else " "))

        ticks = [tick(one.stop if one.time else one.start, one.time) for one in points]
        events = [self._report.events[place] for place in places]
        ticks += [tick(one["index"], one["time"]) for one in events if one["index"] > ends[1]]
        return Chart(
            precision=line(0),
            recall=line(1),
            x_ticks=_spread(ticks),
            y_ticks=[Tick(y(level), f"{level}%") for level in levels],
            marks=[Mark(x(a), round(x(b) - x(a), 1), place) for place, (a, b) in spans.items()],
        )


def _pooled(report: Report) -> tuple[int, list[Point]]:
    """Join the periods into points of enough rows that chance does not look like change."""
    timeline, (_, _, starts, counts) = report.timeline, report._by_period
    period, n_periods = timeline[0]["stop"] - timeline[0]["start"], len(timeline)
    n_steady = min(math.ceil(_STEADY_ROWS / period), n_periods // _FEWEST_POINTS)
    size = period * max(n_steady, math.ceil(n_periods / _MOST_POINTS))
    # Counting back from the end keeps the last point, which is the one most looked at, a full one.
    end = timeline[-1]["stop"]
    totals = dict(zip(*summed((end - 1 - starts) // size, counts), strict=True))
    latest = {(end - 1 - one["start"]) // size: one["time"] for one in timeline}
    points = []
    for k, time in latest.items():
        halves = halves_of(totals[k]) if k in totals else (None, None)
        points.append(Point(max(end - (k + 1) * size, 0), end - k * size, time, halves))
    return size, points


def _percent(value: float, at_0: float, at_100: float) -> float:
    return round(100 * float((value - at_0) / (at_100 - at_0)), 1)


def _levels(shares: list[float]) -> range:
    """Return round percentages that enclose the shares, wide enough that noise looks small."""
    lowest, highest = 100 * min(shares), 100 * max(shares)
    step = 10 if highest - lowest < 20 else 25
    low = max(step * math.floor((lowest - 2) / step), 0)
    high = min(step * math.ceil((highest + 2) / step), 100)
    return range(min(low, max(high - 2 * step, 0)), max(high, 2 * step) + 1, step)


def _spread(candidates: list[Tick]) -> list[Tick]:
    """Choose ticks that cannot collide. A narrow chart has room only for those at its ends."""
    last = max(candidates)
    ticks = [last]
    for target in np.linspace(last.at, min(candidates).at, _N_TICKS):
        tick = min(candidates, key=lambda one: abs(one.at - target))
        if ticks[-1].at - tick.at >= _TICK_GAP and tick.text != ticks[-1].text:
            ticks.append(tick._replace(needs_room=True))
    if last.at - ticks[-1].at >= _NARROW_TICK_GAP:
        ticks[-1] = ticks[-1]._replace(needs_room=False)
    return ticks[::-1]
