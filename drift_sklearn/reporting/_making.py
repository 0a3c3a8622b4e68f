"""From what a model remembers to the tables of a report."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from .._input.labels import MAX_LABELS
from .._input.schema import Schema
from .._rows.record import CHOSEN, Rows
from .._rows.scores import f1
from ._archive import (
    HITS,
    MAX_PERIODS,
    PREDICTED,
    TRUE,
    Archive,
    as_estimated,
    doubt_of,
    label_counts,
    summed,
)
from ._estimate import COVERAGE, estimate_score
from ._report import Report

RECENT_ROWS, _LATEST_ROWS, _FEWEST_CHECKED = 2000, 200, 800


def make_report(
    archive: Archive,
    kept: Rows,
    n_latest: int,
    waiting: Rows,
    n_pending: int,
    events: list[dict[str, Any]],
    schema: Schema,
) -> Report:
    """`kept` are the labelled rows that the archive lacks, and `waiting` the last that wait."""
    archive, scored = archive.with_rows(kept), kept[-n_latest:].scored().in_order()
    recent = scored[-min(_count_recent(scored), (len(scored) + 1) // 2) :]
    earlier = scored[: len(scored) - len(recent)][-4 * RECENT_ROWS :]
    n_recent, share, notes = len(recent), _latest(recent.unchecked_share), _notes(recent)
    if any(event["outcome"] == "paused" for event in events):
        notes = ["The labels look broken. They enter no score, and the model does not learn them."]
    estimate = estimate_score(scored.up_to(CHOSEN), waiting, _latest(recent.share_error))
    recent, earlier = as_estimated(recent), as_estimated(earlier)
    hits, predicted, true = archive.counts.sum(axis=0)
    served = _with_interval(hits, predicted + true, archive.doubt, archive.n_rows.sum())
    hits, size = recent.f1_counts(recent.predicted).sum(axis=1)
    lately = _with_interval(hits, size, doubt_of(recent), len(recent))
    periods, labels = np.divmod(archive.keys, MAX_LABELS)
    names = schema.labels.names_of(np.arange(schema.labels.n_labels)).tolist()
    return Report(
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


def _latest(column: np.ndarray | None) -> float:
    return 0.0 if column is None or not len(column) else float(column[-_LATEST_ROWS:].mean())


def _notes(recent: Rows) -> list[str]:
    """Say in what way the recent labels are not trusted."""
    notes, share = [], _latest(recent.unchecked_share)
    if share and recent.unchecked_share[-1] == 1:
        notes.append(
            "Nobody seems to check the latest rows in full: wrong tags are never removed, or "
            "missing ones are never added. So the model stays as it is, and they enter no score."
        )
    elif share:
        notes.append(
            f"About {share:.0%} of the recent rows came back unchecked. The model learns from "
            "the others, and the scores are estimates of the truth."
        )
    if recent.standing is not None and _latest(recent.standing == CHOSEN) > 0.5:
        notes.append(
            "The latest labelled rows are not like all that were served. The model learns them, "
            "but the threshold, detectors and challenges need rows that are picked at random."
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
    scores, (sums, n_statistics) = _score(_dense(*totals, MAX_PERIODS)), archive.statistics
    return [
        {
            "start": period * archive.period,
            "stop": (period + 1) * archive.period,
            "time": schema.clock.date(archive.times[period]),
            "n_rows": int(archive.n_rows[period]),
            "score": scores[period],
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
    """Return the columns of the table of labels, of which those that lost most come first."""
    whole, before, now = (
        _dense(*counts, len(names))
        for counts in (
            totals,
            *(label_counts(rows, np.zeros(len(rows), int)) for rows in (earlier, recent)),
        )
    )
    scores = [np.where(one.any(axis=1), _score(one), np.nan) for one in (whole, before, now)]
    change = scores[2] - scores[1]
    # A small drop on a common label costs more than a large one on a rare label.
    lost = np.nan_to_num(-change * (now[:, PREDICTED] + now[:, TRUE]))
    order = np.lexsort((-whole[:, TRUE], -lost))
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
    }
    return {"label": np.fromiter(names, object, len(names))[order]} | {
        key: one[order] for key, one in columns.items()
    }
