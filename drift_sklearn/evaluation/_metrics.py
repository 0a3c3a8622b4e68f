"""scikit-learn's metrics, under its scorer names."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics

_SET_METRICS = {
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
}
METRICS: dict[str, Callable[..., float]] = {
    **{
        f"{name}_{average}": partial(metric, average=average, zero_division=0)
        for name, metric in _SET_METRICS.items()
        for average in ("micro", "macro", "samples", "weighted")
    },
    "accuracy": metrics.accuracy_score,
    "hamming_loss": metrics.hamming_loss,
    "neg_hamming_loss": lambda true, predicted: -metrics.hamming_loss(true, predicted),
}
REPORTED = (
    "f1_micro",
    "f1_macro",
    "f1_samples",
    "jaccard_micro",
    "jaccard_samples",
    "precision_micro",
    "recall_micro",
    "hamming_loss",
    "accuracy",
)


def compute_scores(
    true: np.ndarray, predicted: np.ndarray, names: tuple[str, ...]
) -> dict[str, float]:
    # scikit-learn would take a lone column for a binary y; a copy of it changes no score.
    both: list[Any] = [np.tile(y, 2) if y.shape[1] == 1 else y for y in (true, predicted)]
    both = [sparse.csr_matrix(y, dtype=np.int32) for y in both]  # once, not in every metric
    return {name: float(METRICS[name](*both)) for name in names}
