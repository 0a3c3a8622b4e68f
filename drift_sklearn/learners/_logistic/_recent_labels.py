"""A nudge towards the labels of the last few rows."""

import math

import numpy as np

from ..._rows.record import Rows
from ..._rows.scores import Scores, to_dense
from ..._saving import Component
from ..._support.compiler import kernel
from .._compiled import Weighting, targets_of
from ._arithmetic import DENSE_LEVEL, fading_of, probability, weight_of, with_square

RECENT_DECAY, USUAL_DECAY = 0.7, 0.9999
RECENT, USUAL, COUNT = range(3)


class RecentLabels(Component, kind="recent labels"):
    """One weight, shared by all labels, on how far each one's recent rate is above its usual."""

    def __init__(self) -> None:
        self.rates = np.zeros((3, 0))
        self.weight = np.zeros(2)  # and its summed squared gradient

    def reset_labels(self, labels: np.ndarray) -> None:
        self.rates[:, labels[labels < self.rates.shape[1]]] = 0

    def run(self, scores: Scores, rows: Rows | None, rate: float, n_labels: int) -> np.ndarray:
        scores = to_dense(scores, n_labels)
        rates, Y, weighting = self.rates, np.empty((0, n_labels)), None
        if rates.shape[1] < n_labels:
            rates = np.pad(rates, ((0, 0), (0, n_labels - rates.shape[1])))
        if rows is not None:
            self.rates, weighting = rates, targets_of(rows)[2]
            Y = np.where(rows.known_mask(n_labels), rows.labels.toarray(n_labels), np.nan)
        _nudge(scores, Y, weighting, rate, rates, self.weight)
        return scores


@kernel
def _nudge(
    scores: np.ndarray,
    Y: np.ndarray,
    weighting: Weighting,
    learning_rate: float,
    rates: np.ndarray,
    weight: np.ndarray,
) -> None:
    for row in range(len(scores)):
        gradient, row_weight = 0.0, weight_of(weighting, row)
        pull = (1 - RECENT_DECAY) * min(row_weight, 1)  # a heavy row is still only one row
        for label in range(scores.shape[1]):
            trend = rates[RECENT, label] - rates[USUAL, label]
            scores[row, label] += weight[0] * trend
            y = Y[row, label] if len(Y) else np.nan
            if y == y and row_weight:
                gradient += row_weight * (probability(scores[row, label]) - y) * trend
                rates[COUNT, label] = USUAL_DECAY * rates[COUNT, label] + row_weight
                rates[USUAL, label] += (y - rates[USUAL, label]) * row_weight / rates[COUNT, label]
                rates[RECENT, label] += pull * (y - rates[RECENT, label])
                if rates[RECENT, label] < 1e-30:
                    rates[RECENT, label] = 0
        weight[1] = with_square(weight[1], gradient, fading_of(DENSE_LEVEL, row_weight))
        weight[0] = max(weight[0] - 2 * learning_rate * gradient / math.sqrt(1 + weight[1]), 0.0)
