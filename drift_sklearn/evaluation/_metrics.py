"""scikit-learn's metrics, under its scorer names."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from .._input.space import Labels
from .._rows.sparse import SparseRows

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


# These read probabilities.
RANKING_METRICS: dict[str, Callable[..., float]] = {
    "average_precision": metrics.average_precision_score,
    "average_precision_micro": metrics.average_precision_score,
    "neg_log_loss": lambda true, found: -metrics.log_loss(true, found, labels=[0, 1]),
}


def compute_scores(
    true: Labels, predicted: SparseRows, n_labels: int, names: tuple[str, ...]
) -> dict[str, float]:
    """Score the labels that are known."""
    if true.known is not None:
        predicted = predicted.where(predicted.also_in(true.known))
    both: list[Any] = [one.tocsr(max(n_labels, 1)) for one in (true.on, predicted)]
    if n_labels < 2:  # it would be taken for a binary y; a copy of it changes no score
        both = [one[:, [0, 0]] for one in both]
    scores = {name: float(METRICS[name](*both)) for name in names}
    if true.known is not None:
        for name in {"hamming_loss", "neg_hamming_loss"} & scores.keys():
            scores[name] *= len(predicted) * n_labels / max(len(true.known.indices), 1)
    return scores


def compute_ranking_score(true: Labels, probabilities: np.ndarray, name: str) -> float:
    n_labels, metric = probabilities.shape[1], RANKING_METRICS[name]
    Y = true.on.toarray(n_labels)
    is_known = np.ones(Y.shape, bool) if true.known is None else true.known.toarray(n_labels, bool)
    if name != "average_precision":
        return float(metric(Y[is_known], probabilities[is_known]))
    columns = zip(Y.T, probabilities.T, is_known.T, strict=True)
    return float(
        np.mean([metric(y[known], found[known]) for y, found, known in columns if y.any()])
    )
