"""A scorer that lets the model go on learning through the test fold."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._core.classifier import StreamClassifier, check_batch
from .._core.features import FeatureSchema
from .._core.foreign import in_this_process, input_rules, is_native, predict_labels
from .._core.parameters import check_option
from .._core.rows import batches
from .._core.targets import TargetSchema
from ..wrapper import DriftAwareMultiLabel
from ..wrapper._batch import Pace, predict_then_learn
from ._metrics import METRICS, compute_scores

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
        recall, with micro, macro, samples or weighted. Or ``metric(y_true, y_pred)`` on label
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
        check_option(metric, "metric", [name for name in METRICS if name != "hamming_loss"])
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
        go_on = _continue_native if is_native(estimator) else _continue_foreign
        true, predicted = go_on(deepcopy(estimator), X, y)
        if callable(self.metric):
            return float(self.metric(true.astype(int), predicted.astype(int)))
        return compute_scores(true, predicted, (self.metric,))[self.metric]


def _continue_native(model: StreamClassifier, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    X, Y = check_batch(model._features, model._target, X, y)
    if isinstance(model, DriftAwareMultiLabel):
        return Y, model._predict_then_learn(X, Y)
    pace = Pace.of(model, "auto")
    steps = batches(X, Y, pace.size)
    return Y, np.vstack([predict_then_learn(model, *batch, pace.exact) for batch in steps])


def _continue_foreign(model: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    target = TargetSchema(y, None, is_whole_stream=True)
    if target.is_single_label:
        raise ValueError(f"For a 1-D y, wrap {type(model).__name__} in DriftAwareMultiLabel.")
    features = FeatureSchema(X, input_rules(model), type(model).__name__)
    X, Y = check_batch(features, target, X, y)
    predicted = []
    for rows, labels in batches(X, Y, Pace.of(model, "auto").size):
        predicted.append(predict_labels(model, rows, target.n_labels))
        with in_this_process():
            model.partial_fit(rows, labels.astype(int))
    return Y, np.vstack(predicted)
