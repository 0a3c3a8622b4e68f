"""Finding a model's own thresholds from its scores."""

import numpy as np

from ..._rows.sparse import SparseRows
from ..._saving import Component
from ...learners._foreign.answers import BARELY

_FARTHEST, _LEEWAY = 3.0, 0.25  # from even odds


class OwnCuts(Component, kind="own cuts"):
    """Where a model cuts each label, if it has thresholds of its own, as its scores show it.

    A score of `BARELY` says that the model predicts a label at less than even odds. Its cut then
    lies just above the highest score at which the label was off. The opposite holds too.
    """

    def __init__(self) -> None:
        self.nearest = np.zeros((2, 0))  # 1 / the distance from 0 of the off, and of the on scores
        self.is_shifted = np.zeros((2, 0), bool)  # whether the cut was seen below 0, and above

    def learn(self, scores: SparseRows) -> None:
        values, labels = scores.values, scores.indices
        self.nearest = widened(self.nearest, scores.width)
        self.is_shifted = widened(self.is_shifted, scores.width).astype(bool)
        is_moved, side = abs(values) == BARELY, (values > 0).astype(int)
        self.is_shifted[1 - side[is_moved], labels[is_moved]] = True
        nearness = ~is_moved / np.maximum(abs(values), BARELY)
        for k in range(2):  # numpy is far quicker at this with one index, and one type
            np.maximum.at(self.nearest[k], labels, (nearness * (side == k)).astype(float))

    def forget_model(self) -> None:
        """Let the cuts of the next model lie a little further out. They soon move in again."""
        self.nearest = self.nearest / (1 + _LEEWAY * self.nearest)

    def at(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the cut that each score was held against."""
        width = labels.max(initial=-1) + 1
        below, above = 1 / np.maximum(widened(self.nearest, width)[:, labels], 1 / _FARTHEST)
        is_below, is_above = widened(self.is_shifted, width)[:, labels].astype(bool)
        is_below, is_above = is_below | (scores == BARELY), is_above | (scores == -BARELY)
        return np.asarray(above * is_above - below * is_below)

    def as_meant(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Put the scores that were moved across even odds back, halfway to their cut."""
        if not (is_moved := abs(scores) == BARELY).any():
            return scores
        return np.where(is_moved, self.at(scores, labels) / 2, scores).astype(np.float32)


def widened(by_label: np.ndarray, width: int) -> np.ndarray:
    if (n_more := width - by_label.shape[-1]) <= 0:
        return by_label
    return np.concatenate([by_label, np.zeros((*by_label.shape[:-1], n_more))], axis=-1)
