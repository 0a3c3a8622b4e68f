"""Telling a file that is sorted by label from a stream."""

import numpy as np

from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .identity import label_digests

_FEWEST_ROWS = 30
_RUNS_PER_LABEL = 3  # a training file and a test file may each be sorted
_COVERED_SHARE = 0.9
_SHORTEST_RUN, _UNLIKELY = 3, 5.0


def shuffled_if_grouped(rows: Rows) -> Rows:
    """Return the same object, unless the rows have no dates and are grouped by label."""
    if rows.time is not None or not is_grouped_by_label(rows.labels):
        return rows
    return rows[np.random.default_rng(0).permutation(len(rows))]


def is_grouped_by_label(labels: SparseRows) -> bool:
    """Whether nearly every row lies in one of a few long runs of a label, or of its label set."""
    if len(labels) < _FEWEST_ROWS or not len(labels.indices):
        return False
    labelled = labels if (sizes := labels.sizes()).all() else labels[np.flatnonzero(sizes)]
    # In a grouped file most rows share a label with the next. That is quick to rule out.
    if labelled[:-1].also_in(labelled[1:]).sum() < (len(labelled) - 1) * _COVERED_SHARE / 2:
        return False
    if _has_runs_of_sets(labels) or _share_in_runs(labels, _RUNS_PER_LABEL) >= _COVERED_SHARE:
        return True
    # Rows without labels may lie inside a group. Leaving them out lengthens runs, so ask for more.
    return _FEWEST_ROWS <= len(labelled) < len(labels) and _share_in_runs(labelled, 1) >= 0.98


def _has_runs_of_sets(labels: SparseRows) -> bool:
    digests = label_digests(labels)
    n_runs = 1 + np.count_nonzero(digests[1:] != digests[:-1])
    if 2 * n_runs > len(labels):
        return False
    shares = np.unique(digests, return_counts=True)[1] / len(labels)
    n_if_shuffled = len(labels) * (1 - shares @ shares)
    return bool(n_runs <= 1.1 * len(shares) and 3 * n_runs < n_if_shuffled)


def _share_in_runs(labels: SparseRows, runs_per_label: int) -> float:
    by_label = labels.tocsr().tocsc()
    rows, counts = by_label.indices, np.diff(by_label.indptr)
    label = np.repeat(np.arange(len(counts)), counts)
    is_first = np.r_[True, (np.diff(rows) != 1) | (np.diff(label) != 0)]
    run = is_first.cumsum() - 1
    lengths, run_label = np.bincount(run), label[is_first]
    surprise = -lengths * np.log(counts[run_label] / len(labels)) - np.log(len(labels))
    long = np.flatnonzero((lengths >= _SHORTEST_RUN) & (surprise > _UNLIKELY))
    long = long[np.lexsort((-lengths[long], run_label[long]))]
    rank = np.arange(len(long)) - np.searchsorted(run_label[long], run_label[long])
    n_covered = len(np.unique(rows[np.isin(run, long[rank < runs_per_label])]))
    return float(n_covered / np.count_nonzero(labels.sizes()))
