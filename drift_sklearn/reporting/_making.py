"""From what a model remembers to the tables of a report."""

from typing import Any

import numpy as np

from .._input.labels import MAX_LABELS
from .._input.schema import Schema
from .._rows.record import Rows
from .._rows.scores import f1
from ._archive import HITS, MAX_PERIODS, PREDICTED, TRUE, Archive, label_counts, summed
from ._estimate import estimate_score
from ._report import Report

RECENT_ROWS = 2000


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
    recent = scored[-min(RECENT_ROWS, (len(scored) + 1) // 2) :]
    earlier = scored[: len(scored) - len(recent)][-4 * RECENT_ROWS :]
    estimate = estimate_score(scored, waiting)
    periods, labels = np.divmod(archive.keys, MAX_LABELS)
    names = schema.labels.names_of(np.arange(schema.labels.n_labels)).tolist()
    return Report(
        served_score=_score(archive.counts.sum(axis=0)) if archive.n_rows.any() else None,
        n_scored=int(archive.n_rows.sum()),
        recent_score=recent.micro_f1(recent.predicted) if len(recent) else None,
        n_recent=len(recent),
        estimated_score=None if estimate is None else estimate[0],
        estimated_interval=None if estimate is None else estimate[1],
        n_pending=n_pending,
        timeline=_timeline(archive, summed(periods, archive.counts), schema),
        events=events,
        _label_columns=_labels(names, summed(labels, archive.counts), earlier, recent),
        _by_period=(names, labels, periods * archive.period, archive.counts),
    )


def _score(counts: np.ndarray) -> Any:
    hits, size = counts[..., HITS], counts[..., PREDICTED] + counts[..., TRUE]
    return f1(hits, size).tolist()


def _dense(keys: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    table = np.zeros((size, 3), np.int64)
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
    names: list[Any], totals: tuple[np.ndarray, np.ndarray], earlier: Rows, recent: Rows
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
    columns = {
        "n_true": whole[:, TRUE],
        "n_predicted": whole[:, PREDICTED],
        "score": scores[0],
        "score_before": scores[1],
        "score_recent": scores[2],
        "change": change,
        "rate_before": before[:, TRUE] / (len(earlier) or np.nan),
        "rate_recent": now[:, TRUE] / (len(recent) or np.nan),
    }
    return {"label": np.fromiter(names, object, len(names))[order]} | {
        key: one[order] for key, one in columns.items()
    }
