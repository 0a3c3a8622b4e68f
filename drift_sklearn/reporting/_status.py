"""The verdict at the top of a report, and the labels that need attention."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._estimate import MOST_WAITING
from ._loss import (
    FEWEST_LASTING,
    HITS,
    LARGE_LOSS,
    LATEST_ROWS,
    PREDICTED,
    QUICK_ROWS,
    SMALL_LOSS,
    TRUE,
    has_recovered,
    is_clear_loss,
    score_of,
)
from ._report import Report, named, when

SEVERITIES = "ok", "watch", "act"
_FEWEST_SCORED, _HOPELESS = 100, 0.1
_GRAVE = 0.75  # of the usual score. With no event to date a loss, only this calls for action
_FEWEST_USES, _LABEL_DROP, _LABEL_SIGMAS = 20, 0.15, 4.0
_COLLAPSED = "is hardly ever right any more"
_LOOK = "Look at the tags that need attention, and at what has changed in the recent rows."


class Verdict(NamedTuple):
    status: str
    reason: str
    advice: str


def verdict_on(
    report: Report, doubts: list[Verdict], usual: float, recent: np.ndarray, name: str
) -> Verdict:
    """Return the gravest finding.

    `recent` has the counts of the recent rows, oldest first, and `name` is that of their score.
    """
    scores = _scores(report, usual, recent, name)
    found = [*_open_events(report, name), *doubts, *scores, _all_is_well(report)]
    return max(found, key=lambda one: SEVERITIES.index(one.status))


def _open_events(report: Report, name: str) -> Iterator[Verdict]:
    events = [event for event in reversed(report.events) if event["is_open"]]
    for event in sorted(events, key=lambda one: one["fault"] is None):  # no score holds then
        reason = f"{event['title']}, from {when(event)} on."
        if event["fault"] is None and event["usual_score"] is not None:
            reason += f" The {name} was {event['usual_score']:.2f} before"
            if (score := event["latest_score"]) is not None:
                reason += f", and is {score:.2f} on the latest labelled rows"
            reason += "."
        yield Verdict(event["severity"], reason, event["advice"])


def _scores(report: Report, usual: float, recent: np.ndarray, name: str) -> Iterator[Verdict]:
    if report.recent_score is None or report.n_scored < _FEWEST_SCORED:
        reason = "Too few rows have got their true tags to tell how good the tagging is."
        yield Verdict("watch", reason, "Have people check the tags of a few hundred rows.")
        return
    n_usual = report.n_scored - len(recent)
    for counts in (recent[-QUICK_ROWS:], recent):
        score = score_of(counts)
        is_sunk = usual - score >= LARGE_LOSS and is_clear_loss(usual, n_usual, counts)
        if is_sunk and not has_recovered(usual, score, recent[-LATEST_ROWS:]):
            is_grave = len(counts) >= FEWEST_LASTING and score < _GRAVE * usual
            reason = f"The {name} has sunk from {usual:.2f} to {score:.2f}"
            reason += f" on the last {len(counts):,} labelled rows."
            yield Verdict("act" if is_grave else "watch", reason, _LOOK)
    if (score := score_of(recent)) < _HOPELESS:
        reason = f"Hardly any tags are found: the {name} is {score:.2f} out of 1."
        yield Verdict("watch", reason, "Check that the rows and their true tags belong together.")
    if (
        report.estimated_interval
        and report.recent_score - report.estimated_interval[1] > SMALL_LOSS
    ):
        reason = (
            "The rows that wait for their true tags look harder: their score is estimated at "
            f"{report.estimated_score:.2f}, against {report.recent_score:.2f} lately."
        )
        yield Verdict("watch", reason, "Have people check the tags of some of the latest rows.")
    columns = report._label_columns
    for label in columns["label"][columns["attention"] == _COLLAPSED][:1]:
        yield Verdict("watch", f"{named(label)} {_COLLAPSED}.", _LOOK)


def _all_is_well(report: Report) -> Verdict:
    reason = "There is no sign of a lasting loss."
    if report.recent_precision is not None and report.recent_recall is not None:
        reason += (
            f" Lately {report.recent_precision:.0%} of the suggested tags were right, and "
            f"{report.recent_recall:.0%} of the true tags were found."
        )
    return Verdict("ok", reason, "Nothing needs doing.")


def unchecked(note: str) -> Verdict:
    return Verdict("watch", note, "Have people check all the tags of some rows, picked at random.")


NO_MORE_LABELS = unchecked(f"No true tags have come while {MOST_WAITING:,} rows were tagged.")


def attention(before: np.ndarray, now: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """Say why each label needs attention, from its counts on earlier, recent and the last rows."""

    def share(counts: np.ndarray, kind: int) -> np.ndarray:
        return np.asarray(counts[:, HITS] / np.maximum(counts[:, kind], 1e-12))

    def has_fallen(kind: int) -> np.ndarray:
        old, n_old, n_new = share(before, kind), before[:, kind], now[:, kind]
        both = share(before + now, kind)
        variance = both * (1 - both) * (1 / np.maximum(n_old, 1) + 1 / np.maximum(n_new, 1))
        is_clear = old - share(now, kind) > np.maximum(_LABEL_SIGMAS * variance**0.5, _LABEL_DROP)
        goes_on = (latest[:, kind] > 0) & (old - share(latest, kind) > _LABEL_DROP / 2)
        return np.asarray(is_clear & goes_on & (np.minimum(n_old, n_new) >= _FEWEST_USES))

    missed, wrong = has_fallen(TRUE), has_fallen(PREDICTED)
    is_lost = missed & (share(before, TRUE) > 0.5) & (share(now + latest, TRUE) < 0.1)
    reasons = {
        _COLLAPSED: is_lost & (share(latest, TRUE) < 0.1),
        "is missed more often, and wrong more often": missed & wrong,
        "is missed more often than before": missed,
        "is wrong more often than before": wrong,
        "is in use, but never found": (now[:, TRUE] >= _FEWEST_USES) & (now[:, HITS] == 0),
        "is suggested, but never right": (now[:, PREDICTED] >= _FEWEST_USES) & (now[:, HITS] == 0),
    }
    return np.array([*reasons, None])[np.argmax([*reasons.values(), np.ones(len(now))], axis=0)]
