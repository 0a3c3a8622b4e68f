"""Which labels moved, and when. These estimates describe an alarm; they never raise one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from .._rows.sparse import SparseRows
from .._saving import Component
from .._support.compiler import kernel
from ._tally import MIN_COUNT

_MAX_LABELS_LISTED, _MAX_PAIRS_LISTED = 10, 5
_LABELS_PAIRED = 48
_MAX_SPLITS = 128
_MIN_ROWS_EACH_SIDE = 5
_ROWS_TO_CALL_ABSENT = 200
STEADY = np.ones(1)


@dataclass(frozen=True)
class Change(Component, kind="change"):
    """A label, or a pair of labels, whose rate moved.

    Attributes
    ----------
    labels : tuple of str or of int
        One label or two: names if the labels have them, else column numbers.
    before, after : float
        The share of rows that had them, before and after the change began.
    source : {"predicted", "true", "mispredicted"}
        What was counted: predicted labels, true labels, or mistakes on the label.
    status : {"moved", "new", "vanished"}
        "new" if the hundreds of rows before the change all lack the label, though older ones may
        have it, and "vanished" if the hundreds after it do.

    Examples
    --------
    >>> from drift_sklearn import Change
    >>> print(Change(("billing", "refund"), 0.02, 0.15, "true"))
    true 'billing' with 'refund' rose from 2.0% to 15.0%
    >>> print(Change(("outage",), 0.0, 0.08, "true", "new"))
    true 'outage' is new or back, on 8.0% of rows
    """

    labels: tuple[Any, ...]  # str or int
    before: float
    after: float
    source: str
    status: str = "moved"

    def __str__(self) -> str:
        names = [repr(name) if isinstance(name, str) else f"label {name}" for name in self.labels]
        moved = "rose" if self.after > self.before else "fell"
        story = {
            "moved": f"{moved} from {self.before:.1%} to {self.after:.1%}",
            "new": f"is new or back, on {self.after:.1%} of rows",
            "vanished": f"vanished, from {self.before:.1%} of rows",
        }
        return f"{self.source} {' with '.join(names)} {story[self.status]}"


def name_changes(changes: Sequence[Change], names: list[str] | None) -> tuple[Change, ...]:
    if names is None:
        return tuple(changes)
    return tuple(replace(c, labels=tuple(names[j] for j in c.labels)) for c in changes)


def locate_change(rows: SparseRows, guess: int, most: int, dispersions: np.ndarray = STEADY) -> int:
    """Refine a guess at how many of the last rows, up to `most`, come after a change."""
    suspects = list_changes(rows, guess, "", dispersions, at_least_one=True)
    groups = [change.labels for change in suspects]
    return _best_split(indicators(rows, groups), most) if groups else guess


def list_changes(
    rows: SparseRows,
    n_after: int,
    source: str,
    dispersions: np.ndarray = STEADY,
    *,
    level: float = 0.25,
    at_least_one: bool = False,
) -> tuple[Change, ...]:
    """List labels, then pairs, that clearly differ in the last rows; each strongest first.

    Label j varies ``dispersions[j % len(dispersions)]`` times as much as by chance.
    """
    n_before = len(rows) - n_after
    if min(n_before, n_after) < 1 or not len(rows.indices):
        return ()
    totals = rows.counts(0)
    labels = np.flatnonzero(totals)
    afters = rows[n_before:].counts(len(totals))[labels]
    paired = np.sort(labels[np.argsort(-totals[labels], kind="stable")[:_LABELS_PAIRED]])
    places = np.full(len(totals), -1)
    places[paired] = np.arange(len(paired))
    first, second, old, new = _count_pairs(rows.indices, rows.bounds, places, len(paired), n_before)
    kinds = [
        (labels[:, np.newaxis], totals[labels], afters, _MAX_LABELS_LISTED),
        (paired[np.column_stack([first, second])], old + new, new, _MAX_PAIRS_LISTED),
    ]
    ranked = []
    for members, total, after, most in kinds:
        dispersion = dispersions[members % len(dispersions)].max(axis=1)
        counts = (total - after).astype(float), n_before, after.astype(float), n_after
        ranked += rank_changes(members, *counts, dispersion, level, source, most)
    clear = tuple(change for margin, change in ranked if margin > 0)
    if at_least_one and ranked and not clear:
        return (max(ranked, key=lambda entry: entry[0])[1],)
    return clear


@kernel
def _count_pairs(
    indices: np.ndarray, bounds: np.ndarray, places: np.ndarray, n_places: int, n_before: int
) -> np.ndarray:
    """List the pairs of places that occur, with their counts before and after row `n_before`."""
    counts, on = np.zeros((2, n_places, n_places), np.int64), np.empty(n_places + 1, np.int64)
    for row in range(len(bounds) - 1):
        n_on = 0
        for entry in range(bounds[row], bounds[row + 1]):
            on[n_on] = place = places[indices[entry]]
            for k in range(n_on if place >= 0 else 0):
                counts[int(row >= n_before), on[k], place] += 1
            n_on += place >= 0
    pairs, n_pairs = np.empty((4, n_places * n_places), np.int64), 0
    for first in range(n_places):
        for second in range(n_places):
            pairs[0, n_pairs], pairs[1, n_pairs] = first, second
            pairs[2, n_pairs], pairs[3, n_pairs] = (
                counts[0, first, second],
                counts[1, first, second],
            )
            n_pairs += pairs[2, n_pairs] + pairs[3, n_pairs] >= MIN_COUNT
    return pairs[:, :n_pairs]


def rank_changes(
    members: np.ndarray,
    before: np.ndarray,
    n_before: Any,
    after: np.ndarray,
    n_after: int,
    dispersion: np.ndarray,
    level: float,
    source: str,
    most: int,
) -> list[tuple[float, Change]]:
    """Return the `most` strongest changes in counts, each with its margin over significance."""
    n_before = np.full(len(before), n_before)
    gain = split_gain(after, before + after, n_after, n_before + n_after) / dispersion
    critical = math.log(max(int(np.count_nonzero(before + after >= MIN_COUNT)), 1) / level)
    best, ranked = np.argsort(-gain, kind="stable")[:most], []
    columns = members, before / n_before, after / n_after, n_before, gain - critical
    for labels, old, new, n_old, margin in zip(
        *(one[best].tolist() for one in columns), strict=True
    ):
        status = "moved"
        if len(labels) == 1 and source != "mispredicted":
            if not old and n_old >= _ROWS_TO_CALL_ABSENT:
                status = "new"
            if not new and n_after >= _ROWS_TO_CALL_ABSENT:
                status = "vanished"
        if old != new:
            ranked.append((margin, Change(tuple(labels), old, new, source, status)))
    return ranked


def indicators(rows: SparseRows, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Say for each label or pair of labels which rows have it."""
    labels = sorted({label for group in groups for label in group})
    has_label = dict(zip(labels, rows.columns(np.array(labels)).T.astype(bool, "C"), strict=True))
    return np.array([has_label[group[0]] & has_label[group[-1]] for group in groups])


def _best_split(are_on: np.ndarray, most_after: int) -> int:
    n_rows = are_on.shape[1]
    most_after = min(most_after, n_rows - 1)
    step = -(-most_after // _MAX_SPLITS)
    n_after = np.arange(step, most_after + 1, step)
    blocks = np.add.reduceat(are_on, np.r_[0, n_rows - n_after[::-1]], axis=1, dtype=np.int32)
    counts = blocks[:, ::-1].cumsum(axis=1)
    gains = split_gain(counts[:, :-1], counts[:, -1:], n_after, n_rows)
    return int(n_after[gains.sum(axis=0).argmax()])


def steepest_drop(scores: np.ndarray) -> tuple[int, float]:
    """Return how many last scores lie most clearly below the rest, and by how many sigmas."""
    n_after = np.arange(_MIN_ROWS_EACH_SIDE, len(scores) - _MIN_ROWS_EACH_SIDE + 1)
    if not len(n_after) or scores.min() == scores.max():
        return len(scores), 0.0
    shortfall = np.cumsum(scores.mean() - scores[::-1])[n_after - 1]
    sigmas = shortfall / np.sqrt(scores.var() * n_after * (1 - n_after / len(scores)))
    return int(n_after[sigmas.argmax()]), float(sigmas.max())


def split_gain(after: Any, total: Any, n_after: Any, n_total: Any) -> np.ndarray:
    """Log-likelihood gained by giving the last rows a rate of their own (half of G)."""

    def fit(on: Any, n: Any) -> Any:
        return xlogy(on, on / n) + xlogy(n - on, 1 - on / n)

    gain = fit(after, n_after) + fit(total - after, n_total - n_after) - fit(total, n_total)
    return np.asarray(gain)
