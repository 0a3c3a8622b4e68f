"""The record of one drift, and what the wrapper keeps to follow it up."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from .._input.times import format_date
from .._rows.record import Rows
from .._saving import Component
from .._support.log import logger
from ..detectors import Change
from ._advice import LEVELS, Grade, grade_of
from ._bet import Bet
from ._comparison import Side
from ._cost import NEVER, Cost

_CHANGES_PRINTED, _N_EXAMPLES = 3, 5
_OUTCOMES = {
    "waiting": "Adaptation is waiting for enough labelled rows",
    "ignored": "The model was left alone",
    "challenging": "A challenger is on trial",
    "promoted": "A challenger proved better and took over",
    "restored": "A retired model proved better and took over",
    "refitted": "A model refitted on recent rows took over",
    "reset": "An empty model took over",
    "dropped": "No challenger proved better, so the model was kept",
    "superseded": "Later events ended the challenge",
    "failed": "The new model raised an error, so the old one was kept",
    "paused": "The last good model serves, and learns nothing until sound labels come",
    "resumed": "The last good model was kept, and learning went on once sound labels came",
}
_FAULTS = {
    "empty": "nearly all are empty",
    "constant": "nearly all rows have the same ones",
    "unrelated": "they have nothing to do with their rows",
    "blank": "nearly all have the same text or features",
}


@dataclass(frozen=True)
class FeatureChange(Component, kind="feature change"):
    """A word, a category or a numeric feature that moved in an event.

    Attributes
    ----------
    name : str or int
        The word, or the name or number of the column.
    before, after : float
        The share of rows that had the word, or the mean of the feature.
    is_word : bool
        Which of those two it is.

    Examples
    --------
    >>> from drift_sklearn import FeatureChange
    >>> print(FeatureChange("outage", 0.01, 0.2, True))
    'outage' went from 1.0% to 20.0% of rows
    """

    name: str | int
    before: float
    after: float
    is_word: bool

    def __str__(self) -> str:
        name = repr(self.name) if isinstance(self.name, str) else f"feature {self.name}"
        if self.is_word:
            return f"{name} went from {self.before:.1%} to {self.after:.1%} of rows"
        return f"the mean of {name} went from {self.before:.4g} to {self.after:.4g}"


@dataclass
class DriftEvent(Component, kind="event"):
    """A lasting change, a swap of models or a broken feed. ``print`` it to read it as prose.

    Rows are counted from 0 in the order they were first seen, by ``monitor`` or ``partial_fit``.
    An event is updated in place as it unfolds.

    Attributes
    ----------
    index : int
        The row of the alarm.
    detector : str
        The detector's class, or its name in :class:`AnyOf` or :class:`AllRound`. In the report on
        a log it is "score" if only the score showed the change.
    start : int or None
        The estimated first row of the change; None if nothing points to one.
    changes : tuple of Change
        The labels and pairs that moved, the clearest first, with their shares of the rows that
        are `compared`.
    score_before, score_after : float or None
        The micro-F1 of what was served on the rows that are `compared`, where their labels are
        known.
    outcome : str
        "waiting" (for labels) or "challenging" while it is open. Then "promoted", "restored"
        (a retired model won), "refitted" or "reset" if the model was replaced; else "ignored",
        "dropped", "superseded" or "failed". An event of broken labels is "paused" while they
        last, and then "resumed".
    replaced_at : int or None
        The last row that the old model served, if it was replaced.
    reverted_at : int or None
        The last row that the challenger served, if the old model then won its place back.
    time, start_time, replaced_time : datetime or None
        The dates of `index`, `start` and `replaced_at`, if those rows had dates.
    until, until_time : int or None, datetime or None
        If the change went on as a slow slide: the row and date of its latest alarm. `changes`
        then say how far it has gone.
    features : tuple of FeatureChange
        The words or features that moved most clearly, among those of the rows that are `compared`
        which have labels. Long numbers, e-mail addresses and rare words are never named.
    n_refits, refit_rows, refit_seconds : int, int, float
        How many models were fitted for this event, on how many rows, and in how much CPU time.
    gain : float or None
        The challenger's micro-F1 less the serving model's, on the rows where both were scored.
    n_compared : int
        The number of those rows.
    fault : str or None
        If the labels look broken, in what way: "empty", "constant" or "unrelated" to their rows.
        It is "blank" if the rows themselves are empty or all the same. `start` and `until` are
        then the first and the last such row, and `detector` is "labels".
    examples : tuple of int or str
        The ids of a few rows that show the change, or their numbers if they have no ids.
    severity : {"ok", "watch", "act"}
        "act" for a loss that lasts, broken labels or a failed refit. "watch" for a dip, or while
        the cost is not known. "ok" if the change cost nothing.
    advice : str
        The next step, in one sentence.
    compared : dict or None
        The rows "before" and "after": for each, the rows from "start" up to but without "stop",
        and the "start_time" and "stop_time" of the first and the last. They are up to 2,000 rows
        before `start`, and those from `start` to `index`, or else the last stretch of a slide.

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
    time: datetime | None = None
    start_time: datetime | None = None
    replaced_time: datetime | None = None
    until: int | None = None
    until_time: datetime | None = None
    features: tuple[FeatureChange, ...] = ()
    n_refits: int = 0
    refit_rows: int = 0
    refit_seconds: float = field(default=0.0, compare=False)
    gain: float | None = None
    n_compared: int = 0
    fault: str | None = None
    examples: tuple[int | str, ...] = ()
    severity: str = "watch"
    advice: str = ""
    compared: dict[str, dict[str, Any]] | None = None

    def __str__(self) -> str:
        return f"{describe_alarm(self)} {describe_outcome(self)}"


class Followup(Component, kind="follow-up"):
    """Keeps an event up to date. One that is not listed is a suspicion, until it brings a swap."""

    def __init__(self, event: DriftEvent, due: int) -> None:
        self.event, self.is_listed = event, False
        self.due = due  # adaptation can begin once a labelled row has reached this position
        self.start, self.index = event.start, event.index  # of its latest alarm
        self.first_scored = event.index + 1  # the event is compared with the rows from here on
        self.claimed = event.changes  # by its alarms. The event has them as they were counted
        self.sides: list[Side] = []  # before and after, once it is listed and has a start
        self.n_described = 0  # the labelled rows in those, when their features were compared
        self.cost, self.is_over = Cost(), False
        self.logged_as, self.examples_are_rows = "ok", True
        self.do_old_rows_mislead: bool | None = None  # a fit-only model; None until that is known

    def go_on(self, index: int, time: datetime | None, start: int | None, due: int) -> None:
        """Take a further alarm of the same slow slide."""
        self.event.until, self.event.until_time = index, time
        self.start, self.index, self.due, self.do_old_rows_mislead = start, index, due, None
        self.cost.first_entry = self.cost.judged_to = NEVER
        self.is_over = False

    def set_examples(self, rows: Rows) -> None:
        """Name the first few of these rows, by their ids if any have one."""
        ids = [] if rows.given_id is None else [one for one in rows.given_id if one is not None]
        self.event.examples = tuple((ids or rows.position.tolist())[:_N_EXAMPLES])
        self.examples_are_rows = not ids

    @property
    def grade(self) -> Grade:
        return grade_of(self.event, self.cost)

    def regrade(self) -> None:
        self.event.severity, _, self.event.advice = self.grade

    def log(self) -> None:
        """Log the event at the level of its severity."""
        severity, title, advice = self.grade
        self.logged_as = severity
        logger.log(LEVELS[severity], "%s. %s %s", title, advice, describe_alarm(self.event))

    def log_if_graver(self) -> None:
        if LEVELS[self.event.severity] > LEVELS[self.logged_as]:
            self.log()

    def conclude(self, outcome: str, bet: Bet | None = None) -> None:
        """Record an outcome that is no swap. It does not hide an earlier swap."""
        if self.event.replaced_at is None:
            self._announce(outcome, bet)

    def swap(self, outcome: str, row: int, time: datetime | None, bet: Bet | None = None) -> None:
        event = self.event
        if outcome == "reverted":
            event.reverted_at = row
            self._announce(event.outcome, None)
        else:
            event.replaced_at, event.replaced_time, event.reverted_at = row, time, None
            self._announce(outcome, bet)

    def _announce(self, outcome: str, bet: Bet | None) -> None:
        self.event.outcome = outcome
        self.regrade()
        if bet is not None and bet.n_rows:
            own, served = bet.scores
            self.event.gain, self.event.n_compared = own - served, bet.n_rows
        if self.is_listed:
            logger.info("%s", str(self.event))  # as text, since the event may yet change


def _place(row: int, time: datetime | None) -> str:
    return f"row {row:,}" + ("" if time is None else f" ({format_date(time)})")


def _rows(side: dict[str, Any]) -> str:
    text = f"rows {side['start']:,} to {side['stop'] - 1:,}"
    times = side["start_time"], side["stop_time"]
    return text if None in times else f"{text} ({' to '.join(map(format_date, times))})"


def describe_alarm(event: DriftEvent) -> str:
    if event.fault is not None:
        what = "rows look blank" if event.fault == "blank" else "labels look broken"
        text = f"The {what} from {_place(event.start or 0, event.start_time)}"
        text += " on" if event.until is None else f" to {_place(event.until, event.until_time)}"
        return f"{text}: {_FAULTS[event.fault]}."
    who = "The score" if event.detector == "score" else event.detector
    text = f"{who} raised an alarm at {_place(event.index, event.time)}"
    if event.start is not None:
        text += f", for a change that began near {_place(event.start, event.start_time)}"
    if event.until is not None:
        text += f" and was still going on at {_place(event.until, event.until_time)}"
    if event.changes:
        text += ": " + ", ".join(map(str, event.changes[:_CHANGES_PRINTED]))
    if len(event.changes) > _CHANGES_PRINTED:
        text += f", and {len(event.changes) - _CHANGES_PRINTED} more moved"
    if event.score_before is not None and event.score_after is not None:
        text += f". Micro-F1 went from {event.score_before:.3f} to {event.score_after:.3f}"
    if event.compared and (event.changes or event.score_after is not None):
        text += f". That compares {' with '.join(map(_rows, event.compared.values()))}"
    return text + "."


def describe_outcome(event: DriftEvent) -> str:
    text = _OUTCOMES[event.outcome]
    if event.replaced_at is not None:
        text += f" after {_place(event.replaced_at, event.replaced_time)}"
    if event.reverted_at is not None:
        text += f", but lost to an earlier model after row {event.reverted_at:,}"
    return text + "."


def event_as_row(followup: Followup) -> dict[str, Any]:
    """Return an event as plain values, with its sentences, for a report."""
    event = followup.event
    changes = [
        asdict(one) | {"labels": list(one.labels), "text": str(one)} for one in event.changes
    ]
    features = [asdict(one) | {"text": str(one)} for one in event.features]
    texts = {"title": followup.grade.title, "text": str(event), "action": describe_outcome(event)}
    copies = {"changes": changes, "features": features, "compared": deepcopy(event.compared)}
    return vars(event) | copies | texts | {"examples_are_rows": followup.examples_are_rows}
