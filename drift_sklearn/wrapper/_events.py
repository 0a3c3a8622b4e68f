"""The record of one drift."""

import logging
from dataclasses import dataclass

from ..detectors import Change

logger = logging.getLogger("drift_sklearn")
logger.addHandler(logging.NullHandler())

_CHANGES_PRINTED = 3
_OUTCOMES = {
    "waiting": "Adaptation is waiting for labels",
    "ignored": "The model was left alone",
    "challenging": "A challenger is on trial",
    "promoted": "A challenger proved better and took over",
    "restored": "A retired model proved better and took over",
    "refitted": "A model refitted on recent rows took over",
    "reset": "An empty model took over",
    "dropped": "No challenger proved better, so the model was kept",
    "superseded": "Later events ended the challenge",
    "failed": "The new model raised an error, so the old one was kept",
}


@dataclass
class DriftEvent:
    """One drift: what moved, when, and what was done. ``print`` it to read it as prose.

    Rows are counted from 0 in the order they were first seen, by ``monitor`` or ``partial_fit``.
    The outcome is updated in place as it unfolds.

    Attributes
    ----------
    index : int
        The row of the alarm.
    detector : str
        The detector's class, or its name in :class:`AnyOf`.
    start : int or None
        The estimated first row of the change; None if nothing points to one.
    changes : tuple of Change
        The labels and then the pairs that moved most clearly, each strongest first.
    score_before, score_after : float or None
        The serving model's micro-F1 on recent rows before and after `start`, where their labels
        were known.
    outcome : str
        "waiting" (for labels) or "challenging" while it is open. Then "promoted", "restored"
        (a retired model won), "refitted" or "reset" if the model was replaced; else "ignored",
        "dropped", "superseded" or "failed".
    replaced_at : int or None
        The last row that the old model served, if it was replaced.
    reverted_at : int or None
        The last row that the challenger served, if the old model then won its place back.

    Examples
    --------
    >>> from drift_sklearn import DriftEvent
    >>> print(DriftEvent(1200, "CSDD", start=1150, outcome="dropped"))  # doctest: +ELLIPSIS
    CSDD raised an alarm at row 1,200, for a change that began near row 1,150. No challenger...
    """

    index: int
    detector: str
    start: int | None = None
    changes: tuple[Change, ...] = ()
    score_before: float | None = None
    score_after: float | None = None
    outcome: str = "waiting"
    replaced_at: int | None = None
    reverted_at: int | None = None

    def __str__(self) -> str:
        when = "" if self.replaced_at is None else f" after row {self.replaced_at:,}"
        if self.reverted_at is not None:
            when += f", but lost to an earlier model after row {self.reverted_at:,}"
        return f"{describe_alarm(self)} {_OUTCOMES[self.outcome]}{when}."


def describe_alarm(event: DriftEvent) -> str:
    text = f"{event.detector} raised an alarm at row {event.index:,}"
    if event.start is not None:
        text += f", for a change that began near row {event.start:,}"
    if event.changes:
        text += ": " + ", ".join(map(str, event.changes[:_CHANGES_PRINTED]))
    if len(event.changes) > _CHANGES_PRINTED:
        text += f", and {len(event.changes) - _CHANGES_PRINTED} more moved"
    if event.score_before is not None and event.score_after is not None:
        text += f". Micro-F1 went from {event.score_before:.3f} to {event.score_after:.3f}"
    return text + "."


def conclude(event: DriftEvent, outcome: str, replaced_at: int | None = None) -> None:
    event.outcome, event.replaced_at = outcome, replaced_at
    logger.info("%s", str(event))  # as text, since the event may change before it is formatted
