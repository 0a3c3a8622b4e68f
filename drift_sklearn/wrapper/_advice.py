"""How grave an event is, what happened, and what to do, in plain words."""

import logging
from typing import NamedTuple


class Grade(NamedTuple):
    severity: str
    title: str
    advice: str


LEVELS = {"ok": logging.INFO, "watch": logging.WARNING, "act": logging.ERROR}
_NOTHING = "Nothing needs doing."
PERHAPS_RENAMED = (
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


def grade_of(outcome: str, cost: str, cause: str, is_settled: bool, has_changes: bool) -> Grade:
    """Grade an event by its outcome and its cost. One that is "ignored" is not mended by us."""
    if outcome in _BY_OUTCOME:
        return _BY_OUTCOME[outcome]
    if cost == "lasting":
        if cause == "untagged":
            advice = "Check the import or the tool that sends the true tags."
        elif outcome == "ignored":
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
    if cost == "dip" and is_settled:
        return Grade("watch", "The score dipped", "Look at the example rows if this happens again.")
    if cost == "dip":
        advice = "Look at the example rows, and read the report again once more rows are labelled."
        return Grade("watch", _LOSSES[cause], advice)
    if cost == "unknown":
        advice = "Have people check the tags of some rows from that time, to see if they are right."
        return Grade("watch", "Something changed, at a cost that is not known", advice)
    if cost == "gain":
        return Grade("ok", "The tagging got better", _NOTHING)
    if has_changes:
        return Grade("ok", "The mix of tags changed, with no loss", _NOTHING)
    return Grade("ok", "A check found no loss", _NOTHING)
