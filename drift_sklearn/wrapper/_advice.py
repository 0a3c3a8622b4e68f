"""How grave an event is, what happened, and what to do, in plain words."""

import logging
from typing import TYPE_CHECKING, NamedTuple

from ..reporting._loss import SMALL_LOSS
from ._cost import Cost

if TYPE_CHECKING:
    from ._events import DriftEvent


class Grade(NamedTuple):
    severity: str
    title: str
    advice: str


LEVELS = {"ok": logging.INFO, "watch": logging.WARNING, "act": logging.ERROR}
_NOTHING = "Nothing needs doing."
_ALL_BUT = 10  # a label has all but stopped, or begun, if its share moves by this factor
_PERHAPS_RENAMED = (
    "Some tags stopped as others began, so if they were renamed, tell the tagger (rename_labels)."
)
_LOSSES = {
    "missed": "More of the true tags are missed",
    "wrong": "More of the suggested tags are wrong",
    "both": "More tags are wrong, and more are missed",
    "untagged": "Rows come back with hardly any true tags",
}
FAILED = Grade(
    "act",
    "Training a new model failed",
    "Find the error in the log messages of drift_sklearn, and mend the estimator or its rows.",
)
_BY_OUTCOME = {
    "paused": Grade(
        "act",
        "The true tags look broken",
        "Check that the rows and their true tags arrive whole, and mend the import if not; "
        "learning then resumes by itself.",
    ),
    "resumed": Grade(
        "act",
        "The true tags were broken for a while",
        "Send the right tags for those rows again, if you have them.",
    ),
    "failed": FAILED,
}
_BLANK = {
    "paused": Grade(
        "act",
        "The rows look blank",
        "Mend the import that sends the rows' texts or features; learning then resumes by itself.",
    ),
    "resumed": Grade(
        "act",
        "The rows were blank for a while",
        "Check the tags that were suggested for those rows.",
    ),
}


def grade_of(event: "DriftEvent", cost: Cost) -> Grade:
    """Grade an event by its outcome, or else by its cost."""
    if event.fault == "blank":
        return _BLANK[event.outcome]
    if event.outcome in _BY_OUTCOME:
        return _BY_OUTCOME[event.outcome]
    grade = _by_cost(event, cost)
    true = [one for one in event.changes if one.source == "true" and len(one.labels) == 1]
    has_begun = any(_ALL_BUT * one.before < one.after for one in true)
    has_stopped = any(_ALL_BUT * one.after < one.before for one in true)
    return grade._replace(advice=_PERHAPS_RENAMED) if has_begun and has_stopped else grade


def _by_cost(event: "DriftEvent", cost: Cost) -> Grade:
    kind, cause = "none" if event.start is None else cost.kind, cost.cause
    if kind == "unknown" and cost.is_settled and event.score_before and event.score_after:
        # Its rows had left the log before it was graded.
        kind = "dip" if event.score_before - event.score_after >= SMALL_LOSS else "none"
    if kind == "lasting":
        if cause == "untagged":
            advice = "Check the import or the tool that sends the true tags."
        elif event.outcome == "ignored":
            advice = (
                "Find out what changed in the tagger or in its input at that time, and undo it or "
                "retrain the tagger on recent rows."
            )
        else:
            advice = (
                "Check that the example rows are complete and rightly tagged, and if so have more "
                "rows checked, so that the model relearns sooner."
            )
        return Grade("act", _LOSSES[cause], advice)
    if kind == "dip" and cost.is_settled:
        return Grade("watch", "The score dipped", "Look at the example rows if this happens again.")
    if kind == "dip":
        advice = "Look at the example rows, and read the report again once more rows are labelled."
        return Grade("watch", _LOSSES[cause], advice)
    if kind == "unknown" and cost.is_settled and cost.usual is None:  # no more labels can help
        advice = "See whether the recent score in the report is good enough."
        return Grade("watch", "Something changed, with no earlier score to compare", advice)
    if kind == "unknown":
        advice = "Have people check the tags of some rows from that time, to see if they are right."
        return Grade("watch", "Something changed, at a cost that is not known", advice)
    if kind == "gain":
        return Grade("ok", "The tagging got better", _NOTHING)
    if event.changes:
        return Grade("ok", "The mix of tags changed, with no loss", _NOTHING)
    return Grade("ok", "A check found no loss", _NOTHING)
