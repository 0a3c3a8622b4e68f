"""The weights of the first score: one logistic regression, which all tags share.

It learns by Newton steps, so a few dozen rows are enough to put any model's scores on the scale
of probabilities.
"""

import numpy as np
from scipy.special import expit

from ..._saving import Component
from .candidates import MODEL, N_SUMMED, ONE

HALF_LIFE = 1000
_STIFFNESS = 4.0  # of the weights, before any evidence
_MOST_STEPS, _SHORT_STEP = 12, 0.1
_FAR_OFF = 3.0  # standard errors


class WeightedSum(Component, kind="weighted sum"):
    """It starts as the model alone."""

    def __init__(self) -> None:
        self.weights, self.curvature = np.eye(N_SUMMED)[MODEL], np.zeros((N_SUMMED, N_SUMMED))

    @property
    def n_doubts(self) -> float:
        """The variance of the labels that it has learned from: a quarter for each close call."""
        return float(self.curvature[ONE, ONE])

    def learn(
        self,
        inputs: np.ndarray,
        labels: np.ndarray,
        is_true: np.ndarray,
        counts: np.ndarray,
        n_rows: float,
    ) -> None:
        inputs = inputs[:, :N_SUMMED].astype(float)
        counts = counts * _say(expit(inputs @ self.weights), is_true, counts, labels)
        self.curvature *= 0.5 ** (n_rows / HALF_LIFE)
        past, start = self.curvature + _STIFFNESS * np.eye(len(self.weights)), self.weights

        def loss(weights: np.ndarray) -> float:
            scores, shift = inputs @ weights, weights - start
            return float(
                counts @ (np.logaddexp(0, scores) - is_true * scores) + shift @ past @ shift / 2
            )

        for _ in range(_MOST_STEPS):
            p = expit(inputs @ self.weights)
            curvature = (inputs.T * (counts * p * (1 - p))) @ inputs
            gradient = inputs.T @ (counts * (p - is_true)) + past @ (self.weights - start)
            step = np.linalg.solve(past + curvature, gradient)
            is_last = abs(inputs @ step).mean() < _SHORT_STEP
            if not is_last:  # far from the optimum, a Newton step overshoots
                step = min(
                    (step / 2**k for k in range(4)), key=lambda one: loss(self.weights - one)
                )
            self.weights = self.weights - step
            if is_last:
                break
        self.curvature += curvature


def _say(p: np.ndarray, is_true: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return how much each entry counts: little, if its label is far more off than most are.

    That label has changed by itself, and must not drag the weights that all of them share.
    """
    excess = np.bincount(labels, counts * (p - is_true))
    variance = np.bincount(labels, counts**2 * p * (1 - p)) + counts.max() ** 2
    surprise = excess**2 / variance
    ranked = np.sort(surprise[np.bincount(labels) > 0])
    usual = _FAR_OFF**2 * max(1.0, ranked[(len(ranked) - 1) // 2])
    return np.asarray(usual / np.maximum(surprise, usual))[labels]
