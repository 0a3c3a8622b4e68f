"""A run or a live model as the points of a timeline."""

from typing import Any, NamedTuple

import numpy as np

from .._rows.scores import f1
from .._rows.tables import take
from ..evaluation import PrequentialResult
from ..reporting import Report


class Curve(NamedTuple):
    rows: np.ndarray
    times: np.ndarray | None
    scores: np.ndarray
    statistic: np.ndarray
    alarms: list[int]
    swaps: list[int]
    window: int

    def x(self, rows: Any, is_dated: bool) -> Any:
        if not is_dated or self.times is None:
            return rows
        stamps = np.maximum.accumulate(self.times.astype("datetime64[us]").astype(np.int64))
        return np.interp(rows, self.rows, stamps).astype("datetime64[us]")


def curve_of(run: PrequentialResult | Report, window: int) -> Curve:
    events = run.events if isinstance(run, Report) else [vars(event) for event in run.drift_events]
    alarms = [event["index"] for event in events]
    swaps = [
        event[key]
        for event in events
        for key in ("replaced_at", "reverted_at")
        if event[key] is not None
    ]
    if isinstance(run, PrequentialResult):
        true, predicted = take(run.y_true, run.order), take(run.y_pred, run.order)
        scores, statistic = _rolling_f1(true, predicted, window), run.statistic[run.order]
        times = None if run.time is None else run.time[run.order]
        return Curve(np.arange(len(scores)), times, scores, statistic, alarms, swaps, window)
    stops, scores, statistic = (
        np.array([one[key] for one in run.timeline], float)
        for key in ("stop", "score", "statistic")
    )
    dates = [one["time"] and one["time"].replace(tzinfo=None) for one in run.timeline]
    times = np.array(dates, "datetime64[us]") if dates and all(dates) else None
    period = run.timeline[0]["stop"] - run.timeline[0]["start"] if run.timeline else 0
    return Curve(stops - 1, times, scores, statistic, alarms, swaps, period)


def _rolling_f1(true: Any, predicted: Any, window: int) -> np.ndarray:
    if isinstance(true, list):
        pairs = zip(true, predicted, strict=True)
        counts = np.array(
            [(len({*wanted} & {*got}), len(wanted) + len(got)) for wanted, got in pairs]
        ).T
    elif true.ndim == 1:
        counts = np.array([true == predicted, np.full(len(true), 2)])
    else:
        true, predicted = np.ma.filled(true, 0) != 0, (predicted != 0) & ~np.ma.getmaskarray(true)
        counts = np.array(
            [(true & predicted).sum(axis=1), true.sum(axis=1) + predicted.sum(axis=1)]
        )
    totals = counts.cumsum(axis=1)
    totals[:, window:] -= totals[:, :-window].copy()
    return np.asarray(f1(*totals))
