"""From what a model remembers to the tables of a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._input.labels import MAX_LABELS
from .._input.schema import Schema
from .._rows.record import CHOSEN, Rows
from .._rows.scores import f1
from ._archive import (
    MAX_PERIODS,
    Archive,
    as_estimated,
    doubt_of,
    label_counts,
    summed,
)
from ._estimate import COVERAGE, MOST_WAITING, estimate_score
from ._loss import HITS, LATEST_ROWS, PREDICTED, TRUE, halves_of, row_counts, score_of
from ._report import Report
from ._status import NO_MORE_LABELS, Verdict, attention, unchecked, verdict_on

RECENT_ROWS, _TRUST_ROWS, _FEWEST_CHECKED = 2000, 200, 800
_NOBODY_CHECKS = (
    "Nobody seems to check the latest rows in full: wrong tags are never removed, or "
    "missing ones are never added. So the model stays as it is, and they enter no score."
)


def make_report(
    archive: Archive,
    kept: Rows,
    n_latest: int,
    waiting: Rows,
    n_pending: int,
    events: list[dict[str, Any]],
    schema: Schema,
    doubts: Sequence[Verdict] = (),
) -> Report:
    """`kept` are the labelled rows that the archive lacks, and `waiting` the last that wait.

    `doubts` are what the caller has found wrong. They become notes, and count towards the status.
    """
    archive, scored = archive.with_rows(kept), kept[-n_latest:].scored().in_order()
    recent = scored[-min(_count_recent(scored), (len(scored) + 1) // 2) :]
    earlier = scored[: len(scored) - len(recent)][-4 * RECENT_ROWS :]
    n_recent, share, notes = len(recent), _latest(recent.unchecked_share), _notes(recent)
    if faults := [event["fault"] for event in events if event["outcome"] == "paused"]:
        what = "rows look blank" if "blank" in faults else "labels look broken"
        notes = [f"The {what}. They enter no score, and the model does not learn them."]
    notes, doubts = notes + [one.reason for one in doubts], list(doubts)
    if _NOBODY_CHECKS in notes:
        doubts.append(unchecked(_NOBODY_CHECKS))
    if len(kept) and len(waiting) == MOST_WAITING and waiting.tick[0] > kept.tick[-1]:
        doubts.append(NO_MORE_LABELS)
    estimate = estimate_score(scored.up_to(CHOSEN), waiting, _latest(recent.share_error))
    recent, earlier = as_estimated(recent), as_estimated(earlier)
    hits, predicted, true = whole = archive.counts.sum(axis=0)
    served = _with_interval(hits, predicted + true, archive.doubt, archive.n_rows.sum())
    hits, size = recent.f1_counts(recent.predicted).sum(axis=1)
    lately = _with_interval(hits, size, doubt_of(recent), len(recent))
    periods, labels = np.divmod(archive.keys, MAX_LABELS)
    names = schema.labels.names_of(np.arange(schema.labels.n_labels)).tolist()
    counts = row_counts(recent)
    halves, recent_halves = halves_of(whole), halves_of(row_counts(recent.replace(held_back=None)))
    report = Report(
        status="",
        reason="",
        advice="",
        precision=halves[0],
        recall=halves[1],
        recent_precision=recent_halves[0],
        recent_recall=recent_halves[1],
        served_score=served[0],
        served_interval=served[1],
        n_scored=int(archive.n_rows.sum()),
        recent_score=lately[0],
        recent_interval=lately[1],
        n_recent=n_recent,
        unchecked_share=share,
        notes=notes,
        estimated_score=None if estimate is None else estimate[0],
        estimated_interval=None if estimate is None else estimate[1],
        n_pending=n_pending,
        timeline=_timeline(archive, summed(periods, archive.counts), schema),
        events=events,
        _label_columns=_labels(
            names, summed(labels, archive.counts), earlier, recent, schema.labels.live
        ),
        _by_period=(names, labels, periods * archive.period, archive.counts),
    )
    # A slow slide takes the earlier rows down with it, so the whole past counts too.
    pasts = [row_counts(earlier).sum(axis=0)]
    if kept.held_back is None:  # the archive knows only what was served
        pasts.append(whole - counts.sum(axis=0))
    usual = max((score_of(past) for past in pasts if past[TRUE] >= 1), default=0.0)
    name = "score" if kept.held_back is None else "score without the floor on precision"
    report.status, report.reason, report.advice = verdict_on(report, doubts, usual, counts, name)
    return report


def _latest(column: np.ndarray | None) -> float:
    return 0.0 if column is None or not len(column) else float(column[-_TRUST_ROWS:].mean())


def _notes(recent: Rows) -> list[str]:
    """Say in what way the recent labels are not trusted."""
    notes, share = [], _latest(recent.unchecked_share)
    if share and recent.unchecked_share[-1] == 1:
        notes.append(_NOBODY_CHECKS)
    elif share:
        notes.append(
            f"About {share:.0%} of the recent rows came back unchecked. The model learns from "
            "the others, and the scores are estimates of the truth."
        )
    if recent.standing is not None and _latest(recent.standing == CHOSEN) > 0.5:
        notes.append(
            "The rows that got true tags lately are not like the others. The model learns them, "
            "but to be tuned and watched it needs rows that are picked at random."
        )
    return notes


def _count_recent(rows: Rows) -> int:
    """Where few rows are checked, a score needs more of them."""
    if rows.unchecked_share is None or not len(rows):
        return RECENT_ROWS
    # It never reaches back past the start of an echo, to rows that would hide it.
    shares = rows.unchecked_share[::-1]
    n_echoed = len(shares) - int((shares[::-1] > 0).argmax())
    return max(RECENT_ROWS, min(int((1 - shares).cumsum().searchsorted(_FEWEST_CHECKED)), n_echoed))


def _with_interval(
    hits: float, size: float, doubt: np.ndarray, n_rows: int
) -> tuple[float, tuple[float, float]] | tuple[None, None]:
    if not n_rows:
        return None, None
    score, error = float(f1(hits, size)), np.hypot(np.sqrt(doubt[0]), doubt[1]) / max(size, 1e-12)
    margin = float(ndtri((1 + COVERAGE) / 2) * error)
    return score, (max(score - margin, 0.0), min(score + margin, 1.0))


def _score(counts: np.ndarray) -> Any:
    hits, size = counts[..., HITS], counts[..., PREDICTED] + counts[..., TRUE]
    return f1(hits, size).tolist()


def _dense(keys: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    table = np.zeros((size, 3))
    table[keys] = counts
    return table


def _timeline(
    archive: Archive, totals: tuple[np.ndarray, np.ndarray], schema: Schema
) -> list[dict[str, Any]]:
    counts, (sums, n_statistics) = _dense(*totals, MAX_PERIODS), archive.statistics
    return [
        {
            "start": period * archive.period,
            "stop": (period + 1) * archive.period,
            "time": schema.clock.date(archive.times[period]),
            "n_rows": int(archive.n_rows[period]),
            "score": score_of(counts[period]),
            **dict(zip(("precision", "recall"), halves_of(counts[period]), strict=True)),
            "statistic": float(sums[period] / n_statistics[period])
            if n_statistics[period]
            else None,
        }
        for period in np.flatnonzero(archive.n_rows).tolist()
    ]


def _labels(
    names: list[Any],
    totals: tuple[np.ndarray, np.ndarray],
    earlier: Rows,
    recent: Rows,
    live: np.ndarray,
) -> dict[str, Any]:
    """Return the columns of the table of labels, by need of attention and then by loss."""
    parts = earlier, recent, recent[-LATEST_ROWS:]
    whole, before, now, latest = (
        _dense(*counts, len(names))
        for counts in (
            totals,
            *(label_counts(rows, np.zeros(len(rows), int)) for rows in parts),
        )
    )
    scores = [np.where(one.any(axis=1), _score(one), np.nan) for one in (whole, before, now)]
    change = scores[2] - scores[1]
    # A small drop on a common label costs more than a large one on a rare label.
    lost = np.nan_to_num(-change * (now[:, PREDICTED] + now[:, TRUE]))
    reasons = attention(before, now, latest)
    order = np.lexsort((-whole[:, TRUE], -lost, ~reasons.astype(bool)))
    order = order[np.isin(order, live)]
    columns = {
        "n_true": whole[:, TRUE].round().astype(int),
        "n_predicted": whole[:, PREDICTED].round().astype(int),
        "score": scores[0],
        "score_before": scores[1],
        "score_recent": scores[2],
        "change": change,
        "rate_before": before[:, TRUE] / (earlier.weights().sum() or np.nan),
        "rate_recent": now[:, TRUE] / (recent.weights().sum() or np.nan),
        "precision_recent": now[:, HITS] / np.where(now[:, PREDICTED], now[:, PREDICTED], np.nan),
        "recall_recent": now[:, HITS] / np.where(now[:, TRUE], now[:, TRUE], np.nan),
        "attention": reasons,
    }
    return {"label": np.fromiter(names, object, len(names))[order]} | {
        key: one[order] for key, one in columns.items()
    }
