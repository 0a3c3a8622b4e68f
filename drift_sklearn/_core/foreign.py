"""What other people's estimators accept, and their answers in our one form."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags

from .classifier import StreamClassifier
from .features import InputRules
from .labels import check_label_matrix

_ZERO_VARIANCE = (
    "GaussianNB gives NaN when a feature has zero variance, as it has after batches of one "
    "row. Use drift_sklearn.learners.NaiveBayesChain, or larger batches."
)


def is_native(estimator: Any) -> bool:
    """Whether it is one of ours, with no public method overridden that we would bypass."""
    return isinstance(estimator, StreamClassifier) and all(
        getattr(type(estimator), name) is getattr(StreamClassifier, name)
        for name in ("partial_fit", "predict")
    )


def is_stock(estimator: Any) -> bool:
    """Whether scikit-learn wrote its fitting, so that its tags can be taken at their word."""
    return any(
        base.__module__.startswith("sklearn.") and "fit" in vars(base)
        for base in type(estimator).__mro__
    )


def per_label_base(estimator: Any) -> Any:
    """Return the binary estimator inside one of scikit-learn's per-label ensembles, or None."""
    if not isinstance(estimator, MultiOutputClassifier | OneVsRestClassifier | ClassifierChain):
        return None
    base = getattr(estimator, "estimator", None)
    return estimator.base_estimator if base is None else base  # its name in scikit-learn 1.6


def active_steps(pipeline: Pipeline) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]


def input_rules(estimator: Any) -> InputRules:
    """Say what can be refused up front. What an estimator does not declare, it judges itself."""
    if isinstance(estimator, StreamClassifier):
        rules = estimator._input_rules()
        return rules if is_native(estimator) else replace(rules, compiled=False)
    if (base := per_label_base(estimator)) is not None:
        return numeric_rules(base)
    if isinstance(estimator, Pipeline):
        return InputRules(raw=True, allow_nan=_pipeline_allows_nan(estimator))
    if not is_stock(estimator):
        return InputRules(raw=True)
    tags = get_tags(estimator).input_tags
    return InputRules(tags.sparse, tags.allow_nan, tags.positive_only)


def numeric_rules(estimator: Any) -> InputRules:
    return replace(input_rules(estimator), raw=False, compiled=False)


def _pipeline_allows_nan(pipeline: Pipeline) -> bool:
    *transformers, (_, final) = active_steps(pipeline)
    for _, step in transformers:
        if not (is_stock(step) and hasattr(step, "partial_fit")):
            return True  # it may fill the gaps
        if not get_tags(step).input_tags.allow_nan:
            return False
    return input_rules(final).allow_nan


def seeded_clone(estimator: Any, random_state: Any) -> Any:
    """Clone, and seed whatever is unseeded, so that a saved model resumes exactly."""
    if not isinstance(random_state, Integral | np.random.RandomState | None):
        raise TypeError(f"random_state must be an integer or a RandomState: {random_state!r}.")
    if isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance: write {estimator.__name__}().")
    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        unseeded = [
            name
            for name, value in copy.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        if unseeded:
            if not isinstance(random_state, Integral):
                random_state = int(check_random_state(random_state).randint(2**31 - 1))
            copy.set_params(**dict.fromkeys(unseeded, random_state))
    return copy


def in_this_process() -> Any:
    """Keep a fit out of worker processes: they map weights read-only, and SGD crashes on that."""
    return parallel_config(backend="threading")


def predict_labels(estimator: Any, X: Any, n_labels: int) -> np.ndarray:
    if any(_has_zero_variance(part) for part in _parts(estimator)):
        warnings.warn(f"Predictions are unreliable. {_ZERO_VARIANCE}", RuntimeWarning, stacklevel=2)
    name = f"The prediction of {type(estimator).__name__}"
    return check_label_matrix(_as_matrix(estimator.predict(X), X, n_labels, name), name)


def predict_probabilities(estimator: Any, X: Any, n_labels: int) -> np.ndarray:
    answer = estimator.predict_proba(X)
    if isinstance(answer, list) and np.ndim(answer[0]) == 2:
        answer = np.column_stack([per_class[:, -1] for per_class in answer])
    elif n_labels == 1 and np.ndim(answer) == 2:
        answer = answer[:, -1]
    name = f"predict_proba of {type(estimator).__name__}"
    probabilities = _as_matrix(answer, X, n_labels, name).astype(float)
    if np.isnan(probabilities).any():
        raise ValueError(f"{name} returned NaN. {_ZERO_VARIANCE}")
    return probabilities


def predict_scores(estimator: Any, X: Any, n_labels: int) -> np.ndarray:
    """Rank each row's labels by the finest measure that the estimator has."""
    if isinstance(estimator, StreamClassifier):
        return estimator._scores(estimator._check_features(X))
    parts = _parts(estimator)
    if all(hasattr(part, "decision_function") for part in parts):
        return np.column_stack([part.decision_function(X) for part in parts])
    if hasattr(estimator, "predict_proba"):
        return predict_probabilities(estimator, X, n_labels)
    return predict_labels(estimator, X, n_labels)


def _parts(estimator: Any) -> list[Any]:
    is_ensemble = isinstance(estimator, MultiOutputClassifier)
    return list(estimator.estimators_) if is_ensemble else [estimator]


def _has_zero_variance(estimator: Any) -> bool:
    return isinstance(estimator, GaussianNB) and not estimator.var_.all()


def _as_matrix(answer: Any, X: Any, n_labels: int, name: str) -> np.ndarray:
    matrix = answer.toarray() if sparse.issparse(answer) else np.asarray(answer)
    if matrix.ndim == 1:
        matrix = matrix[:, np.newaxis]
    if matrix.shape != (X.shape[0], n_labels):
        raise ValueError(f"{name} has shape {matrix.shape}, not {(X.shape[0], n_labels)}.")
    return matrix
