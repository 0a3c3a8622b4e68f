"""Telling a file that is sorted by label from a stream."""

import numpy as np

from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .identity import label_digests

_FEWEST_ROWS = 30
_MOST, _SOME, _FEW, _HARDLY_ANY = 0.9, 0.3, 0.1, 0.02  # as shares
_BEYOND_CHANCE = 3  # shuffled rows must fall into this many times as many groups


def shuffled_if_grouped(rows: Rows) -> Rows:
    """Return the same object, unless the rows are grouped by label and no dates order them."""
    if (rows.time is not None and np.ptp(rows.time)) or not is_grouped_by_label(rows.labels):
        return rows
    return rows[_shuffle(len(rows))]


def is_grouped_by_label(labels: SparseRows) -> bool:
    """Whether the rows are grouped by their whole sets of labels, or by one label of each."""
    return len(labels) >= _FEWEST_ROWS and (_is_grouped_by_set(labels) or _has_keys(labels))


def _is_grouped_by_set(labels: SparseRows) -> bool:
    sets = label_digests(labels)
    n_groups, by_chance = _count_runs(sets), _count_runs(sets[_shuffle(len(sets))])
    return _BEYOND_CHANCE * n_groups < by_chance and _MOST * n_groups <= len(np.unique(sets))


def _has_keys(labels: SparseRows) -> bool:
    """Whether the rows lie in a few long runs of one label, their key, and the rest follows it.

    A release tag makes such groups too, but the other labels go their own way. In a sorted file
    there are hardly any others, or one row's key is another row's other label, or the others
    depend on the key.
    """
    # A label that most rows have says nothing about their order, and nor does a row with none.
    labels = labels.where(labels.counts(labels.width)[labels.indices] < _MOST * len(labels))
    kept = np.flatnonzero(labels.sizes())
    labels, n_rows = labels[kept], len(kept)
    if n_rows < _FEWEST_ROWS or 2 * labels[:-1].also_in(labels[1:]).sum() < n_rows:
        return False  # the quick way out for most streams
    runs, groups = _find_runs(labels)
    sizes = np.bincount(groups, minlength=runs.max() + 1)[runs]  # 0 for a run that is no group
    is_key = runs == groups[labels.row_of_entries()]
    n_keyed = labels.where(is_key).counts(labels.width)
    # A key may have several groups, as when a training and a test file were each sorted. Where
    # leaving out rows has joined many runs, it must have only one.
    share = _FEW if np.mean(np.diff(kept) > 1) < _FEW else _MOST
    if np.mean((sizes >= share * n_keyed[labels.indices])[is_key]) < _MOST:
        return False
    if _BEYOND_CHANCE * _count_runs(groups) >= _count_runs(_find_runs(labels[_shuffle(n_rows)])[1]):
        return False
    counts = labels.counts(labels.width)
    is_period = np.bincount(runs)[runs] >= _MOST * counts[labels.indices]  # a sprint in a release
    others = labels.where((sizes == 0) & ~is_period)
    n_other = others.counts(labels.width)
    return bool(
        n_other.sum() < _HARDLY_ANY * n_rows
        or np.average(n_keyed >= _FEW * counts, weights=n_other) > _SOME
        or np.average(n_other > _FEW * counts, weights=n_keyed) > _SOME
        or _share_explained(others, groups) > _SOME
    )


def _find_runs(labels: SparseRows) -> tuple[np.ndarray, np.ndarray]:
    """Number the runs of each label. Return each entry's run, and the longest one of each row."""
    narrow = labels.indices.astype(np.min_scalar_type(labels.width))  # for numpy's radix sort
    by_label = narrow.argsort(kind="stable")
    rows = labels.row_of_entries()[by_label]
    is_first = (np.diff(rows) != 1) | (np.diff(narrow[by_label]) != 0)
    runs = np.zeros(n_entries := len(rows), np.int64)
    runs[by_label[1:]] = is_first.cumsum()
    ranks = np.bincount(runs)[runs] * n_entries + np.arange(n_entries)
    return runs, runs[np.maximum.reduceat(ranks, labels.bounds[:-1]) % n_entries]


def _share_explained(labels: SparseRows, groups: np.ndarray) -> float:
    """Return the share of the labels' variance that lies between the groups."""
    cells = groups[labels.row_of_entries()] * labels.width + labels.indices
    cells, counts = np.unique(cells, return_counts=True)
    within = counts @ (1 - counts / np.bincount(groups)[cells // labels.width])
    totals = labels.counts(labels.width)
    return float(1 - within / (totals @ (1 - totals / len(labels))))


def _count_runs(values: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(values[1:] != values[:-1]))


def _shuffle(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_rows)
