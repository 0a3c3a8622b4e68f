"""An estimator's answers as scores and probabilities, with a column for each label."""

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from ..._input.labels import read_matrix
from ..._rows.scores import CERTAIN, to_scores
from ..._rows.tables import Features, copy_rows, count_rows, take
from .._protocol import Estimator
from .traits import has_own_rule

_VOTE = 8.0  # the score that stands for the word of a model that gives no scores
# The score of a label that is on, though it has less than even odds. It is exact in 16 bits.
BARELY = np.float32(2**-13)
_TIE = 1e-6  # so near to even odds, rounding decides what is predicted
# In these modules `predict` only cuts the probabilities at a half, so one call serves for both.
_CONSISTENT = tuple(
    f"sklearn.{name}."
    for name in (
        *("linear_model", "tree", "neighbors", "neural_network", "naive_bayes"),
        *("ensemble._forest", "ensemble._gb", "ensemble._hist_gradient_boosting"),
    )
)


class NaNAnswerError(ValueError):
    """An estimator has answered NaN."""


def own_copy(X: Features) -> Features:
    """Return rows that an estimator may keep or change."""
    return X.tolist() if isinstance(X, np.ndarray) and X.ndim == 1 else copy_rows(X)


def in_precision_of(estimator: Estimator, X: Features) -> Features:
    """An SGD model can only go on learning in the precision that it began with."""
    dtype = getattr(vars(estimator).get("coef_"), "dtype", None)
    if dtype is None or not (isinstance(X, np.ndarray) or sparse.issparse(X)):
        return X
    return X.astype(dtype, copy=False) if X.dtype.kind == dtype.kind == "f" else X


def transformed(step: Estimator, X: Features) -> Features:
    """Run one step of a Pipeline. A vectorizer would read a table's column names as its rows."""
    if count_rows(output := step.transform(X)) != count_rows(X):
        raise ValueError(
            f"{type(step).__name__} gave {count_rows(output)} rows for {count_rows(X)}. If it "
            "reads text, pass a list or one column, and not a table."
        )
    return output


def label_scores(estimator: Estimator, X: Features, width: int) -> np.ndarray:
    """Return the finest scores that it has. They are positive exactly where it predicts 1."""
    estimator, X = _last_step(estimator, X)
    try:
        scores = _finest_scores(estimator, X, width)
    except IndexError:  # some have no probability for a label that was constant, and yet predict
        scores = None
    if scores is None:
        return label_votes(estimator, X, width)
    scores = np.array(scores, np.float32, order="C")
    if not _cuts_at_even_odds(estimator):
        return overruled(scores, _labels(estimator, X, width))
    if abs(scores).min() < _TIE:
        tied = np.flatnonzero(abs(scores).min(axis=1) < _TIE)
        scores[tied] = overruled(scores[tied], _labels(estimator, take(X, tied), width))
    return scores


def _finest_scores(estimator: Estimator, X: Features, width: int) -> np.ndarray | None:
    if isinstance(estimator, ClassifierChain) and any(map(is_constant, estimator.estimators_)):
        return None  # only its `predict` gets past such a link
    is_ensemble = isinstance(estimator, MultiOutputClassifier | OneVsRestClassifier)
    parts = estimator.estimators_ if is_ensemble else [estimator]
    if all(hasattr(part, "predict_proba") for part in parts):
        return to_scores(label_probabilities(estimator, X, width))
    if not all(hasattr(part, "decision_function") for part in parts):
        return None
    answer = np.column_stack([part.decision_function(X) for part in parts])
    scores = _as_matrix(answer, X, width, estimator, "decision_function")
    if not is_ensemble:
        return scores
    # A label that was constant gets 0 or 1, which would pass for a close call.
    return np.where(list(map(is_constant, parts)), np.where(scores > 0, _VOTE, -_VOTE), scores)


def overruled(scores: np.ndarray, is_on: np.ndarray) -> np.ndarray:
    """Move the scores that are on the wrong side of even odds just across."""
    return np.where(is_on == (scores > 0), scores, np.where(is_on, BARELY, -BARELY))


def is_constant(part: Estimator) -> bool:
    """Whether the model of one label, in one of scikit-learn's ensembles, saw only one value."""
    if hasattr(part, "classes_"):
        return len(part.classes_) == 1
    return type(part).__module__ == OneVsRestClassifier.__module__


def _cuts_at_even_odds(estimator: Estimator) -> bool:
    """Whether it is sure to. A subclass, or any part, may have a rule of its own."""
    kind = type(estimator)
    if kind in (OneVsRestClassifier, MultiOutputClassifier, ClassifierChain):
        return all(map(_cuts_at_even_odds, estimator.estimators_))
    if kind is Pipeline:
        return _cuts_at_even_odds(estimator.steps[-1][1])
    is_plain = kind is LinearSVC or f"{kind.__module__}.".startswith(_CONSISTENT)
    return is_plain and not is_constant(estimator)


def label_votes(estimator: Estimator, X: Features, width: int) -> np.ndarray:
    return np.where(_labels(estimator, X, width), _VOTE, -_VOTE).astype(np.float32)


def label_probabilities(estimator: Estimator, X: Features, width: int) -> np.ndarray:
    estimator, X = _last_step(estimator, X)
    answer = estimator.predict_proba(X)
    if isinstance(answer, list) and np.ndim(answer[0]) == 2:
        classes = getattr(estimator, "classes_", [[0, 1]] * len(answer))
        # A label that was never on has only the column for "off".
        answer = np.column_stack(
            [p[:, -1] * bool(c[-1]) for p, c in zip(answer, classes, strict=True)]
        )
    elif width == 1 and np.ndim(answer) == 2 and not sparse.issparse(answer):
        answer = np.asarray(answer)[:, -1]
        if is_constant(estimator) and np.size(classes := getattr(estimator, "classes_", ())) == 1:
            answer = np.full(len(answer), np.ravel(classes)[0])
    return _as_matrix(answer, X, width, estimator, "predict_proba")


def class_scores(estimator: Estimator, X: Features, classes: np.ndarray) -> np.ndarray:
    """Return a score for each of `classes`, of which the predicted one has the best."""
    estimator, X = _last_step(estimator, X)
    predicted = np.asarray(estimator.predict(X))
    if predicted.shape != (count_rows(X),) or not np.isin(predicted, classes).all():
        raise ValueError(f"{type(estimator).__name__} did not predict one class for each row.")
    scores = np.full((len(predicted), len(classes)), -_VOTE, np.float32)
    if hasattr(estimator, "predict_proba"):
        scores = to_scores(class_probabilities(estimator, X, classes))
    elif hasattr(estimator, "decision_function"):
        margins, columns = estimator.decision_function(X), _columns(estimator, classes)
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        if margins.shape[1] == len(columns):  # else they are of pairs of classes
            scores[:] = -CERTAIN
            scores[:, columns] = margins
    else:
        scores[np.arange(len(scores)), np.searchsorted(classes, predicted)] = _VOTE
    best = np.searchsorted(classes, predicted)
    rows = np.flatnonzero(scores.argmax(axis=1) != best)
    scores[rows, best[rows]] = np.nextafter(scores[rows].max(axis=1), np.inf)
    return scores


def class_probabilities(estimator: Estimator, X: Features, classes: np.ndarray) -> np.ndarray:
    estimator, X = _last_step(estimator, X)
    columns, probabilities = _columns(estimator, classes), np.zeros((count_rows(X), len(classes)))
    answer = estimator.predict_proba(X)
    probabilities[:, columns] = _as_matrix(answer, X, len(columns), estimator, "predict_proba")
    return probabilities


def _columns(estimator: Estimator, classes: np.ndarray) -> np.ndarray:
    return np.asarray(np.searchsorted(classes, getattr(estimator, "classes_", classes)))


def _last_step(estimator: Estimator, X: Features) -> tuple[Estimator, Features]:
    """Return the part that answers, and its input."""
    while True:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif hasattr(estimator, "best_estimator_") and not has_own_rule(estimator):
            estimator = estimator.best_estimator_
        elif type(estimator) is Pipeline:
            for _, step in estimator.steps[:-1]:
                X = X if step in (None, "passthrough") else transformed(step, X)
            estimator = estimator.steps[-1][1]
        else:
            return estimator, X


def _labels(estimator: Estimator, X: Features, width: int) -> np.ndarray:
    answer = _as_matrix(estimator.predict(X), X, width, estimator, "predict")
    return read_matrix(answer, f"The prediction of {type(estimator).__name__}").toarray(None, bool)


def _as_matrix(
    answer: Features, X: Features, width: int, estimator: Estimator, method: str
) -> np.ndarray:
    matrix = np.asarray(answer.toarray() if sparse.issparse(answer) else answer, float)
    matrix = matrix[:, np.newaxis] if matrix.ndim == 1 else matrix
    name = f"{method} of {type(estimator).__name__}"
    if matrix.shape != (count_rows(X), width):
        raise ValueError(f"{name} has shape {matrix.shape}, not {(count_rows(X), width)}.")
    if np.isnan(matrix).any():
        raise NaNAnswerError(
            f"{name} returned NaN. GaussianNB does that when a feature has zero variance, as it "
            "has after batches of one row. Use drift_sklearn.learners.NaiveBayesChain, or larger "
            "batches."
        )
    return matrix
