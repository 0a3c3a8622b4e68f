"""A report as HTML, with its plots as inline SVG."""

from importlib.resources import files
from typing import Any

import numpy as np

from .._input.times import format_date
from .._support.extras import import_extra

LABELS_SHOWN, EVENTS_SHOWN = 15, 30
_N_TICKS, _SPARK_POINTS = 5, 24


def render(report: Any, is_whole_page: bool) -> str:
    jinja = import_extra("jinja2", "plot")
    environment = jinja.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"date": format_date, "number": _formatted}
    template = environment.from_string(
        files(__package__).joinpath("report.html.j2").read_text("utf-8")
    )
    labels = report._first_labels(LABELS_SHOWN)
    chart = _chart(report) if report.timeline else None
    for row in labels if chart else ():
        row["points"] = _spark(report.label_timeline(row["label"]), report.timeline)
    numbered = list(enumerate(report.events, 1))
    return template.render(
        report=report,
        chart=chart,
        labels=labels,
        n_labels=len(report._label_columns["label"]),
        events=numbered[::-1][:EVENTS_SHOWN],
        is_whole_page=is_whole_page,
    )


def _formatted(value: Any, pattern: str) -> str:
    return "\N{EN DASH}" if value is None else format(value, pattern)


def _chart(report: Any) -> dict[str, Any]:
    """Lay out the score over time, with both axes running from 0 to 100."""
    timeline = report.timeline
    first = timeline[0]["start"]
    last = max([timeline[-1]["stop"], *(event["index"] + 1 for event in report.events)])
    scores = [period["score"] for period in timeline]
    low = max(np.floor(min(scores) * 10 - 0.1), 0) / 10
    high = min(np.ceil(max(scores) * 10 + 0.1), 10) / 10

    def x(row: float) -> float:
        return round(100 * float(row - first) / (last - first), 2)

    def y(score: float) -> float:
        return round(100 * float((high - score) / (high - low)), 2)

    middles = [(period["start"] + period["stop"]) / 2 for period in timeline]
    ticks = np.unique(np.linspace(0, len(timeline) - 1, _N_TICKS + 2).round().astype(int)[1:-1])
    names = [
        one["time"].strftime("%Y-%m-%d") if one["time"] else f"row {one['start']:,}"
        for one in timeline
    ]
    return {
        "points": [(x(row), y(score)) for row, score in zip(middles, scores, strict=True)],
        "x_ticks": [(x(middles[k]), names[k]) for k in ticks],
        "y_ticks": [(y(score), f"{score:.2f}") for score in np.linspace(low, high, 5)],
        "events": [
            (x(event["index"]), number, event)
            for number, event in enumerate(report.events, 1)
            if event["index"] >= first
        ],
        "period": timeline[0]["stop"] - first,
    }


def _spark(
    periods: list[dict[str, Any]], timeline: list[dict[str, Any]]
) -> list[tuple[float, float]]:
    """Lay out one label's score over time, in few enough points that a rare label's are steady."""
    first, last = timeline[0]["start"], timeline[-1]["stop"]
    places = np.array(
        [(one["start"] - first) * _SPARK_POINTS // (last - first) for one in periods], int
    )
    sizes = np.array([one["n_true"] + one["n_predicted"] for one in periods])
    totals = np.bincount(places, sizes)
    scores = np.bincount(places, sizes * [one["score"] for one in periods])
    return [
        (
            round(100 * (k + 0.5) / _SPARK_POINTS, 1),
            round(95 - 90 * float(scores[k] / totals[k]), 1),
        )
        for k in np.flatnonzero(totals).tolist()
    ]
