"""Counts of labels and pairs, and the exact test that recent rows differ from earlier ones.

`labels` has shape (2, n_labels): counts over all rows, then over the recent ones. `pairs` is
square: for i < j, ``pairs[i, j]`` counts over all rows and ``pairs[j, i]`` over the recent ones.
"""

import math

import numpy as np

from .._core.compiler import helper, kernel

# Rarer pairs cannot reach significance, so they are neither tested nor charged for.
MIN_COUNT = 3
# Differences within this many standard errors are not worth an exact test.
MIN_SIGMAS = 3.0
MAX_LEVEL = 0.01
WARNING_EVIDENCE = 0.85
TOTAL, RECENT = range(2)


def new_counts(n_labels: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((2, n_labels), np.int32), np.zeros((n_labels, n_labels), np.int32)


@helper
def list_labels(rows: np.ndarray, row: int, on: np.ndarray) -> int:
    """Write the labels that are on into `on`, and return how many there are."""
    n_on = np.uint32(0)
    for label in range(rows.shape[1]):
        on[n_on] = label
        n_on = np.uint32(n_on + rows[row, label])
    return int(n_on)


@helper
def count_total(on: np.ndarray, n_on: int, step: int, labels: np.ndarray, pairs: np.ndarray) -> int:
    """Add or remove a row, and return the change in the number of testable pairs."""
    threshold, n_crossed = MIN_COUNT - (step < 0), 0
    for a in range(n_on):
        labels[TOTAL, on[a]] += step
        for b in range(a):
            pairs[on[b], on[a]] += step
            n_crossed += pairs[on[b], on[a]] == threshold
    return n_crossed * step


@helper
def count_recent(
    on: np.ndarray, n_on: int, step: int, labels: np.ndarray, pairs: np.ndarray
) -> None:
    for a in range(n_on):
        labels[RECENT, on[a]] += step
        for b in range(a):
            pairs[on[a], on[b]] += step


@helper
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@helper
def _surprise(recent: float, total: float, n_recent: float, n_total: float) -> float:
    """Return -log p of Fisher's exact test, with the nearer tail doubled."""
    if recent * n_total < total * n_recent:
        recent, total = n_recent - recent, n_total - total
    log_first = (
        log_choose(total, recent)
        + log_choose(n_total - total, n_recent - recent)
        - log_choose(n_total, n_recent)
    )
    tail = term = 1.0
    while term > 1e-12:
        term *= (total - recent) * (n_recent - recent)
        recent += 1
        term /= recent * (n_total - total - n_recent + recent)
        tail += term
    return -log_first - math.log(2 * tail)


@helper
def evidence(
    labels: np.ndarray,
    pairs: np.ndarray,
    n_testable_pairs: int,
    n_recent: int,
    n_total: int,
    level: float,
    candidates: np.ndarray,
) -> float:
    """Return the strongest test's log p over its critical value; above 1 is a rejection.

    If rows are exchangeable, that has probability at most `level`. Each test is exact given
    the totals, the totals alone decide how many tests there are, and labels and pairs each
    get half of the level.
    """
    share, per_row = n_recent / n_total, 1 / n_total
    min_total = MIN_COUNT * n_total / n_recent
    gate = MIN_SIGMAS**2 * share * (1 - share)
    log_level = math.log(min(level, MAX_LEVEL) / 2)
    label_critical = math.log(labels.shape[1]) - log_level
    pair_critical = math.log(max(n_testable_pairs, 1)) - log_level
    strongest, n_candidates = 0.0, 0
    for j in range(labels.shape[1]):
        if labels[RECENT, j] < MIN_COUNT and labels[TOTAL, j] < min_total:
            continue  # nor can any pair with this label be frequent enough
        candidates[n_candidates] = j
        n_candidates += 1
        for k in range(n_candidates):
            i = candidates[k]
            total, recent = pairs[i, j], pairs[j, i]
            if i == j:
                total, recent = labels[TOTAL, j], labels[RECENT, j]
            gap = recent - total * share
            is_frequent = (recent >= MIN_COUNT) | (total >= min_total)
            if is_frequent & (gap * gap > gate * total * (1 - total * per_row) + 1e-9):
                surprise = _surprise(float(recent), float(total), float(n_recent), float(n_total))
                strongest = max(strongest, surprise / (label_critical if i == j else pair_critical))
    return strongest


@kernel
def count_rows(rows: np.ndarray, n_recent: int, labels: np.ndarray, pairs: np.ndarray) -> None:
    on = np.empty(rows.shape[1] + 1, np.uint16)
    for row in range(len(rows)):
        n_on = list_labels(rows, row, on)
        count_total(on, n_on, 1, labels, pairs)
        if row >= len(rows) - n_recent:
            count_recent(on, n_on, 1, labels, pairs)
