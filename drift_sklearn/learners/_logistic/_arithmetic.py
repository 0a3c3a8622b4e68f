"""The arithmetic of learning that dense and sparse weights share."""

import math
from typing import Any

import numpy as np

from ..._support.compiler import helper
from .._compiled import Weighting

# Values, the slots of the weights that they multiply, and each row's bounds.
Inputs = tuple[np.ndarray, np.ndarray, np.ndarray]

ADAGRAD_FLOOR = np.float32(0.1)
# Where AdaGrad's sums level off, so that an old model still learns. A weight that many rows move
# needs a high level to stay steady. A sparse one is moved only while its label is in doubt.
SPARSE_LEVEL, DENSE_LEVEL, INTERCEPT_LEVEL = 5.0, 300.0, 3000.0
_MIN_WEIGHT, _MAX_WEIGHT = 1e-6, 1e6  # of a row, so that no square overflows


@helper
def probability(margin: float) -> float:
    # Clipped, so that tiny errors do not become slow subnormal numbers.
    return 1 / (1 + math.exp(-min(max(margin, np.float32(-30)), np.float32(30))))  # type: ignore[operator]


@helper
def weight_of(weighting: Weighting, row: int) -> float:
    if weighting is None:
        return 1.0
    return float(min(weighting[3][row], _MAX_WEIGHT))


@helper
def fading_of(level: float, weight: float) -> np.float32:
    """Leave the row's weight out of the fading. A plain cap would flatten all large weights."""
    return np.float32(1 / (level * max(weight, _MIN_WEIGHT) ** 2))


@helper
def with_square(total: Any, slope: Any, fading: np.float32) -> Any:
    """Add a squared slope to AdaGrad's sum, in place of a share of the older ones."""
    square = slope * slope
    return total * max(np.float32(1) - square * fading, np.float32(0)) + square


@helper
def finish_errors(
    errors: np.ndarray,
    labels: np.ndarray,
    n_labels: int,
    on: np.ndarray,
    on_bounds: np.ndarray,
    weighting: Weighting,
    row: int,
) -> float:
    """Turn the probabilities of the first `n_labels` of `labels` into weighted errors.

    Return the sum of their squares.
    """
    for k in range(on_bounds[row], on_bounds[row + 1]):
        errors[on[k]] -= 1
    if weighting is not None:
        is_partial, known, known_bounds, _ = weighting
        for k in range(n_labels):
            errors[labels[k]] *= weight_of(weighting, row)
            start, stop = known_bounds[row], known_bounds[row + 1]
            while start < stop:
                middle = (start + stop) >> 1
                start, stop = (middle + 1, stop) if known[middle] < labels[k] else (start, middle)
            if is_partial[row] and (start == known_bounds[row + 1] or known[start] != labels[k]):
                errors[labels[k]] = 0
    loss = np.float32(0)
    for k in range(n_labels):
        loss += errors[np.uint32(labels[k])] ** 2
    return float(loss)
