"""A weight for every feature and label: the fastest way, while there are few."""

import math

import numpy as np

from ..._rows.scores import UNLISTED
from ..._rows.sparse import entries
from ..._rows.tables import Features
from ..._saving import Component
from ..._support.compiler import kernel
from .._compiled import Targets, Weighting
from .._protocol import Task
from ._arithmetic import (
    ADAGRAD_FLOOR,
    DENSE_LEVEL,
    INTERCEPT_LEVEL,
    fading_of,
    finish_errors,
    probability,
    weight_of,
    with_square,
)
from ._scaler import Scaler, scale_rows

LOWEST_FIRST_INTERCEPT = -6.0
_LANES = 8  # labels are padded to whole SIMD vectors, which halves the time at 14 labels


class DenseWeights(Component, kind="dense weights"):
    """`table[0]` holds the weights and `table[1]` their summed squared gradients.

    Each has a row for each slot of the scaler, and last the intercepts.
    """

    def __init__(self, n_slots: int, n_labels: int) -> None:
        self.table = np.zeros((2, n_slots + 1, self.padded(n_labels)), np.float32)
        self.n_joined = 0  # labels from here on have not come yet
        self.loss = 0.0

    @staticmethod
    def padded(n_labels: int) -> int:
        return max(-(-n_labels // _LANES), 1) * _LANES

    def grow(self, n_labels: int) -> None:
        if n_more := self.padded(n_labels) - self.table.shape[2]:
            self.table = np.pad(self.table, ((0, 0), (0, 0), (0, n_more)))

    def run(
        self, X: Features, scaler: Scaler, targets: Targets, rate: float, task: Task, n_seen: int
    ) -> np.ndarray:
        """Scale the rows as well, since a second kernel call would double the cost of one row."""
        values, columns, bounds = entries(X)
        on, on_bounds, weighting = targets
        scores = np.empty((len(bounds) - 1, task.n_labels), np.float32)
        self.n_joined, self.loss = _run(
            values,
            columns,
            bounds,
            scaler.moments,
            scaler.centred,
            scaler.n_tails,
            on,
            on_bounds,
            weighting,
            rate,
            task.is_open,
            n_seen,
            self.n_joined,
            self.loss,
            self.table,
            scores,
        )
        return scores

    def reset_labels(self, labels: np.ndarray) -> None:
        self.table[:, :, labels] = 0

    def shares(
        self, values: np.ndarray, slots: np.ndarray, labels: np.ndarray, first_word: int
    ) -> np.ndarray:
        return np.asarray(self.table[0, slots][:, labels] * values[:, np.newaxis])

    def of_label(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(self.table.shape[1] - 1), self.table[0, :-1, label]


@kernel
def _run(
    values: np.ndarray,
    columns: np.ndarray,
    row_bounds: np.ndarray,
    moments: np.ndarray,
    centred: np.ndarray,
    n_tails: int,
    on: np.ndarray,
    on_bounds: np.ndarray,
    weighting: Weighting,
    learning_rate: float,
    is_open: bool,
    n_seen: int,
    n_joined: int,
    loss: float,
    table: np.ndarray,
    scores: np.ndarray,
) -> tuple[int, float]:
    weights, squares, learn = table[0], table[1], len(on_bounds) > 1
    rows = values, columns, columns[:0], row_bounds
    inputs, slots, bounds = scale_rows(*rows, n_seen, learn, moments, centred, n_tails)
    intercepts, width, n_labels = len(weights) - 1, weights.shape[1], scores.shape[1]
    margins, errors = np.empty(width, np.float32), np.zeros(width, np.float32)
    labels, rate = np.empty(width, np.int32), np.float32(learning_rate)
    for label in range(width):
        labels[label] = label

    for row in range(len(scores)):
        for label in range(width):
            margins[label] = weights[intercepts, label]
        for k in range(bounds[row], bounds[row + 1]):
            feature, value = np.uint32(slots[np.uint64(k)]), inputs[np.uint64(k)]
            for label in range(width):
                margins[label] += weights[feature, label] * value
        for label in range(n_labels):
            scores[row, label] = margins[label] if label < n_joined else UNLISTED
        if not learn:
            continue

        has_labels = on_bounds[row + 1] > on_bounds[row]
        n_due = (on[on_bounds[row + 1] - 1] + 1 if has_labels else 0) if is_open else n_labels
        while n_joined < n_due:  # a label that joins late has been off in every row so far
            margins[n_joined] = max(-math.log(1 + n_seen + row), LOWEST_FIRST_INTERCEPT)
            weights[intercepts, n_joined] = margins[n_joined]
            n_joined += 1
        for label in range(n_joined):
            errors[label] = probability(margins[label])
        loss += finish_errors(errors, labels, n_joined, on, on_bounds, weighting, row)
        weight = weight_of(weighting, row)
        fadings = fading_of(INTERCEPT_LEVEL, weight), fading_of(DENSE_LEVEL, weight)
        for k in range(bounds[row], bounds[row + 1] + 1):
            feature, value, fading = np.uint32(intercepts), np.float32(1), fadings[0]
            if k < bounds[row + 1]:
                feature, value = np.uint32(slots[np.uint64(k)]), inputs[np.uint64(k)]
                fading = fadings[1]
            for label in range(width):
                slope = errors[label] * value
                total = with_square(squares[feature, label], slope, fading)
                squares[feature, label] = total
                weights[feature, label] -= rate * slope / math.sqrt(total + ADAGRAD_FLOOR)
    return n_joined, loss
