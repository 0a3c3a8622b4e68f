"""A scorer that lets the model go on learning through the test fold."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._support.parameters import check_option
from ..wrapper import DriftAwareMultiLabel
from ._metrics import METRICS, RANKING_METRICS, compute_ranking_score, compute_scores
from ._replay import read_labels

Metric = str | Callable[[Any, Any], float]


def prequential_scorer(metric: Metric = "f1_micro") -> Callable[[Any, Any, Any], float]:
    """Make a scorer for ``GridSearchCV`` that predicts and then learns each test row.

    An ordinary scorer freezes the model, so its detector never acts on the test fold. This one
    streams the fold through a copy, and leaves the model it scores unchanged. Use it with
    ``TimeSeriesSplit``. In a Pipeline only the last step goes on learning.

    Parameters
    ----------
    metric : str or callable, default="f1_micro"
        "accuracy", "neg_hamming_loss", or a name such as "f1_micro": f1, jaccard, precision or
        recall, with micro, macro, samples or weighted. On probabilities: "neg_log_loss" (the
        mean over all labels), "average_precision" (the mean over the labels that occur) or
        "average_precision_micro". Or ``metric(y_true, y_pred)`` on label
        matrices, for which higher is better.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y)``.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> from drift_sklearn.evaluation import prequential_scorer
    >>> stream = make_drifting_stream(random_state=0)
    >>> model = DriftAwareMultiLabel().fit(stream.data[:3000], stream.target[:3000])
    >>> prequential_scorer("f1_micro")(model, stream.data[3000:], stream.target[3000:]) > 0.8
    True
    """
    if not callable(metric):
        # A search maximises, so a loss would pick the worst candidate.
        check_option(
            metric, "metric", [name for name in METRICS | RANKING_METRICS if name != "hamming_loss"]
        )
    return _PrequentialScorer(metric)


class _PrequentialScorer:
    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    def __repr__(self) -> str:
        return f"prequential_scorer({self.metric!r})"

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        while isinstance(estimator, Pipeline):
            X = estimator[:-1].transform(X) if len(estimator) > 1 else X
            estimator = estimator[-1]
        if not hasattr(estimator, "partial_fit"):
            raise TypeError(
                f"{type(estimator).__name__} has no partial_fit, so it cannot learn the test "
                "fold. Wrap it in DriftAwareMultiLabel or WindowedClassifier."
            )
        check_is_fitted(estimator)
        if hasattr(estimator, "test_then_train"):
            model = deepcopy(estimator)
        else:  # its first batch goes on from a copy
            model = DriftAwareMultiLabel(estimator, on_drift="ignore", companion=None)
        result = model.test_then_train(X, y)
        space, true, predicted = read_labels(model, y, [result.y_pred])
        if callable(self.metric):
            return float(
                self.metric(*(one.toarray(space.n_labels, int) for one in (true.on, predicted)))
            )
        if self.metric in RANKING_METRICS:
            return compute_ranking_score(true, result.y_proba, self.metric)
        return compute_scores(true, predicted, space.n_labels, (self.metric,))[self.metric]
