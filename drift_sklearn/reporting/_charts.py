"""Where the lines, marks and labels of the page's pictures go. Both axes run from 0 to 100."""

from __future__ import annotations

import math
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ._report import Report

Line = list[list[tuple[float, float]]]  # its unbroken stretches, as points

_N_TICKS, _TICK_GAP, _NARROW_TICK_GAP = 5, 20, 75
_PERIODS_AROUND, _SPARK_POINTS = 10, 24
_SHORT_STREAM = timedelta(days=5)


class Tick(NamedTuple):
    at: float
    text: str
    needs_room: bool = False


class Mark(NamedTuple):
    """The stretch that an event covers."""

    left: float
    width: float
    severity: str
    is_over: bool
    title: str


class Chart(NamedTuple):
    precision: Line
    recall: Line
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Mark]


class Charts:
    """Lays out the pictures of one report."""

    def __init__(self, report: Report) -> None:
        self._report, self._periods = report, report.timeline
        # The first few rows of a new period would end the lines with a leap that means nothing.
        if len(self._periods) > 2 and 4 * self._periods[-1]["n_rows"] < self._periods[-2]["n_rows"]:
            self._periods = self._periods[:-1]
        times = [one["time"] for one in (*report.timeline, *report.events) if one["time"]]
        is_short = len(set(times)) > 1 and max(times) - min(times) < _SHORT_STREAM
        has_hours = any(time.time() != datetime.min.time() for time in times)
        self._date_format = "%Y-%m-%d %H:%M" if is_short and has_hours else "%Y-%m-%d"

    def place(self, row: int, time: datetime | None) -> str:
        """Name a row by its date, if it has one."""
        return f"row {row:,}" if time is None else time.strftime(self._date_format)

    def whole(self) -> Chart | None:
        """Precision and recall over the whole stream, with the events that are not harmless."""
        events = self._report.events
        serious = [place for place, event in enumerate(events) if event["severity"] != "ok"]
        return self._chart(-math.inf, math.inf, serious)

    def around(self, place: int) -> Chart | None:
        """The same, near one event."""
        if not self._periods:
            return None
        first, last = self._span(place)
        margin = _PERIODS_AROUND * (self._periods[0]["stop"] - self._periods[0]["start"])
        return self._chart(first - margin, last + margin, [place])

    def spark(self, label: str | int) -> Line:
        """One label's score over time, in few enough points that a rare label's are steady."""
        timeline, periods = self._report.timeline, self._report.label_timeline(label)
        if not periods:
            return []
        first, last = timeline[0]["start"], timeline[-1]["stop"]
        places = [(one["start"] - first) * _SPARK_POINTS // (last - first) for one in periods]
        sizes = np.array([one["n_true"] + one["n_predicted"] for one in periods])
        totals = np.bincount(places, sizes)
        scores = np.bincount(places, sizes * [one["score"] for one in periods])
        points = [
            (_percent(k + 0.5, 0, _SPARK_POINTS), _percent(scores[k] / totals[k], 1, 0))
            for k in np.flatnonzero(totals).tolist()
        ]
        return [points] if points else []

    def _span(self, place: int) -> tuple[int, int]:
        event = self._report.events[place]
        first = event["index"] if event["start"] is None else event["start"]
        return first, event["index"] if event["until"] is None else event["until"]

    def _chart(self, since: float, until: float, places: list[int]) -> Chart | None:
        periods = [one for one in self._periods if one["stop"] > since and one["start"] < until]
        shares = [one[key] for one in periods for key in ("precision", "recall")]
        if not (known := [share for share in shares if share is not None]):
            return None
        marked = [(self._report.events[place], self._span(place)) for place in places]
        first = min([periods[0]["start"], *(span[0] for _, span in marked)])
        last = max([periods[-1]["stop"], *(span[1] for _, span in marked)])
        levels = _levels(min(known), max(known))

        def line(key: str) -> Line:
            stretches: Line = []
            reached = None
            for one in periods:
                if one[key] is not None:
                    if one["start"] != reached:
                        stretches.append([])
                    x = _percent((one["start"] + one["stop"]) / 2, first, last)
                    stretches[-1].append((x, _percent(100 * one[key], levels[-1], levels[0])))
                    reached = one["stop"]
            return stretches

        # A period's date is that of its last row.
        named = [(one["stop" if one["time"] else "start"], one["time"]) for one in periods]
        named += [(one["index"], one["time"]) for one, _ in marked if first <= one["index"] <= last]
        return Chart(
            line("precision"),
            line("recall"),
            _spread([Tick(_percent(row, first, last), self.place(row, at)) for row, at in named]),
            [Tick(_percent(level, levels[-1], levels[0]), f"{level}%") for level in levels],
            [
                Mark(
                    _percent(start, first, last),
                    _percent(stop - start, 0, last - first),
                    event["severity"],
                    not event["is_open"],
                    event["title"],
                )
                for event, (start, stop) in marked
            ],
        )


def _percent(value: float, at_0: float, at_100: float) -> float:
    return round(100 * float((value - at_0) / (at_100 - at_0)), 1)


def _levels(lowest: float, highest: float) -> range:
    """Return round percentages that enclose the shares, wide enough that noise looks small."""
    step = 10 if highest - lowest < 0.2 else 25
    low = max(step * math.floor((100 * lowest - 5) / step), 0)
    high = min(step * math.ceil((100 * highest + 5) / step), 100)
    return range(min(low, max(high - 2 * step, 0)), max(high, 2 * step) + 1, step)


def _spread(candidates: list[Tick]) -> list[Tick]:
    """Choose ticks that cannot collide. A narrow chart has room only for those at its ends."""
    ticks: list[Tick] = []
    for target in np.linspace(100, 0, _N_TICKS):
        tick = min(candidates, key=lambda one: abs(one.at - target))
        if not ticks or (ticks[-1].at - tick.at >= _TICK_GAP and tick.text != ticks[-1].text):
            ticks.append(tick)
    return [
        tick._replace(
            needs_room=tick is not ticks[0]
            and (tick is not ticks[-1] or ticks[0].at - tick.at < _NARROW_TICK_GAP)
        )
        for tick in reversed(ticks)
    ]
