"""Which labels moved, and when. These estimates describe an alarm; they never raise one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from ._counts import MIN_COUNT, RECENT, TOTAL, count_rows, new_counts

_MAX_LABELS_LISTED, _MAX_PAIRS_LISTED = 10, 5
_MAX_SPLITS = 128
_MIN_ROWS_EACH_SIDE = 5


@dataclass(frozen=True)
class Change:
    """A label, or a pair of labels, whose rate moved.

    Attributes
    ----------
    labels : tuple of str or of int
        One label or two: names if the labels have them, else column numbers.
    before, after : float
        The share of rows that had them, before and after the change began.
    source : {"predicted", "true", "mispredicted"}
        What was counted: predicted labels, true labels, or mistakes on the label.

    Examples
    --------
    >>> from drift_sklearn import Change
    >>> print(Change(("billing", "refund"), 0.02, 0.15, "true"))
    true 'billing' with 'refund' rose from 2.0% to 15.0%
    """

    labels: tuple[Any, ...]
    before: float
    after: float
    source: str

    def __str__(self) -> str:
        names = [repr(name) if isinstance(name, str) else f"label {name}" for name in self.labels]
        moved = "rose" if self.after > self.before else "fell"
        return (
            f"{self.source} {' with '.join(names)} {moved} from {self.before:.1%} "
            f"to {self.after:.1%}"
        )


def name_changes(changes: Sequence[Change], names: list[str] | None) -> tuple[Change, ...]:
    if names is None:
        return tuple(changes)
    return tuple(replace(c, labels=tuple(names[j] for j in c.labels)) for c in changes)


def locate_change(rows: np.ndarray, guess: int, most: int) -> int:
    """Refine a guess at how many of the last rows, up to `most`, come after a change."""
    suspects = list_changes(rows, guess, "", at_least_one=True)
    return _best_split(indicators(rows, suspects), most) if suspects else guess


def list_changes(
    rows: np.ndarray, n_after: int, source: str, *, level: float = 0.25, at_least_one: bool = False
) -> tuple[Change, ...]:
    """List labels, then pairs, that clearly differ in the last rows; each strongest first."""
    n_before = len(rows) - n_after
    if min(n_before, n_after) < 1:
        return ()
    labels, pairs = new_counts(rows.shape[1])
    count_rows(np.ascontiguousarray(rows), n_after, labels, pairs)
    first, second = np.nonzero(pairs >= MIN_COUNT)
    first, second = first[first < second], second[first < second]
    kinds = [
        (np.arange(rows.shape[1])[:, np.newaxis], labels[TOTAL], labels[RECENT]),
        (np.column_stack([first, second]), pairs[first, second], pairs[second, first]),
    ]
    ranked = []
    for (members, total, after), most in zip(
        kinds, (_MAX_LABELS_LISTED, _MAX_PAIRS_LISTED), strict=True
    ):
        gain = _split_gain(after, total, n_after, len(rows))
        margin = gain - math.log(max(int(np.count_nonzero(total >= MIN_COUNT)), 1) / level)
        for k in np.argsort(-gain, kind="stable")[:most]:
            rates = float(total[k] - after[k]) / n_before, float(after[k]) / n_after
            if rates[0] != rates[1]:
                ranked.append((margin[k], Change(tuple(members[k].tolist()), *rates, source)))
    clear = tuple(change for margin, change in ranked if margin > 0)
    if at_least_one and ranked and not clear:
        return (max(ranked, key=lambda entry: entry[0])[1],)
    return clear


def indicators(rows: np.ndarray, changes: Sequence[Change]) -> np.ndarray:
    """Return a column for each change, which is 1 where the row has all its labels."""
    first, last = ([change.labels[end] for change in changes] for end in (0, -1))
    return rows[:, first] & rows[:, last]


def _best_split(columns: np.ndarray, most_after: int) -> int:
    most_after = min(most_after, len(columns) - 1)
    step = -(-most_after // _MAX_SPLITS)
    n_after = np.arange(step, most_after + 1, step)
    blocks = columns[: -n_after[-1] - 1 : -1].reshape(len(n_after), step, -1)
    after = blocks.sum(axis=1, dtype=np.int32).cumsum(axis=0)
    total = after[-1] + columns[: -n_after[-1]].sum(axis=0, dtype=np.int32)
    gains = _split_gain(after, total, n_after[:, np.newaxis], len(columns))
    return int(n_after[gains.sum(axis=1).argmax()])


def steepest_drop(scores: np.ndarray) -> tuple[int, float]:
    """Return how many last scores lie most clearly below the rest, and by how many sigmas."""
    n_after = np.arange(_MIN_ROWS_EACH_SIDE, len(scores) - _MIN_ROWS_EACH_SIDE + 1)
    if not len(n_after) or scores.min() == scores.max():
        return len(scores), 0.0
    shortfall = np.cumsum(scores.mean() - scores[::-1])[n_after - 1]
    sigmas = shortfall / np.sqrt(scores.var() * n_after * (1 - n_after / len(scores)))
    return int(n_after[sigmas.argmax()]), float(sigmas.max())


def _split_gain(after: Any, total: Any, n_after: Any, n_total: int) -> np.ndarray:
    """Log-likelihood gained by giving the last rows a rate of their own (half of G)."""

    def fit(on: Any, n: Any) -> Any:
        return xlogy(on, on / n) + xlogy(n - on, 1 - on / n)

    gain = fit(after, n_after) + fit(total - after, n_total - n_after) - fit(total, n_total)
    return np.asarray(gain)
