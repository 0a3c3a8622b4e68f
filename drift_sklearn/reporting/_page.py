"""A report as one HTML page, which needs no script and no other file."""

from __future__ import annotations

from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from .._support.extras import import_extra
from ._charts import Charts

if TYPE_CHECKING:
    from jinja2 import Environment, Template

    from ._report import Report

_LABELS_LISTED, _EVENTS_LISTED, _EVENTS_UNFOLDED, _EVENTS_MARKED = 15, 30, 3, 15


class Group(NamedTuple):
    """Events of one kind, as their places in the report's list, the latest first."""

    severity: str
    is_over: bool
    unfolded: list[int]
    folded: list[int]
    size: int  # with those that are left out


@cache  # compiling the templates takes longer than filling them in
def _template(jinja: ModuleType) -> Template:
    environment: Environment = jinja.Environment(
        loader=jinja.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _formatted, "share": _share}
    return environment.get_template("report.html.j2")


def render(report: Report, is_whole_page: bool) -> str:
    groups = _groups(report)
    marked = [k for one in groups if one.severity != "ok" for k in one.unfolded + one.folded]
    return _template(import_extra("jinja2", "plot")).render(
        report=report,
        charts=Charts(report),
        labels=report._first_labels(_LABELS_LISTED),
        n_labels=len(report._label_columns["label"]),
        n_needing_attention=sum(map(bool, report._label_columns["attention"])),
        groups=groups,
        marked=marked[:_EVENTS_MARKED],
        is_whole_page=is_whole_page,
    )


def _groups(report: Report) -> list[Group]:
    """Sort the events by how much they matter now. None that called for action is left out."""
    kinds = [("act", False), ("watch", False), ("act", True), ("watch", True), ("ok", False)]
    places: dict[tuple[str, bool], list[int]] = {kind: [] for kind in kinds}
    for place, event in reversed(list(enumerate(report.events))):
        places[event["severity"], event["severity"] != "ok" and not event["is_open"]].append(place)
    groups = []
    for (severity, is_over), found in places.items():
        listed = found if severity == "act" else found[:_EVENTS_LISTED]
        cut = len(listed) if severity == "act" and not is_over else _EVENTS_UNFOLDED
        if listed:
            groups.append(Group(severity, is_over, listed[:cut], listed[cut:], len(found)))
    return groups


def _formatted(value: float | None, pattern: str) -> str:
    return "\N{EN DASH}" if value is None else format(value, pattern)


def _share(value: float | None) -> str:
    """Give a decimal only where whole percents would hide much."""
    is_near_an_end = value is not None and (0 < value < 0.0995 or 0.995 <= value < 1)
    return _formatted(value, ".1%" if is_near_an_end else ".0%")
