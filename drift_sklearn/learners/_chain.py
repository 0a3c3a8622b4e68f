"""Multi-label learners made of one binary `partial_fit` estimator per label."""

from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._core.features import InputRules
from .._core.foreign import (
    numeric_rules,
    predict_labels,
    seeded_clone,
)
from ._meta import MetaClassifier, Question


class PerLabelClassifier(MetaClassifier):
    """Independent clones of a binary estimator, one for each label."""

    def __init__(self, estimator: Any, *, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _check_parameters(self) -> None:
        advice = " For one that only has fit, use WindowedClassifier."
        self._require("partial_fit", "predict", advice=advice)

    def _input_rules(self) -> InputRules:
        return numeric_rules(self.estimator)

    def _start(self) -> None:
        template = seeded_clone(self.estimator, self.random_state)
        self.order_ = np.arange(self._target.n_labels)
        self.estimators_ = [clone(template, safe=False) for _ in self.order_]

    def _inputs(self, X: Any, Y: np.ndarray, place: int) -> Any:
        """Return what the estimator at `place` in the order sees."""
        return X

    def _learn(self, X: Any, Y: np.ndarray) -> None:
        takes_classes = "classes" in signature(self.estimators_[0].partial_fit).parameters
        is_first = not self.n_samples_seen_
        options = {"classes": np.arange(2)} if takes_classes and is_first else {}
        for place, (label, estimator) in enumerate(zip(self.order_, self.estimators_, strict=True)):
            estimator.partial_fit(self._inputs(X, Y, place), Y[:, label].astype(int), **options)
        self.n_samples_seen_ += len(Y)

    def _ask(self, X: Any, question: Question) -> np.ndarray:
        answers = self._blank(X)
        if not self.n_samples_seen_:
            return answers
        labels = np.zeros(answers.shape, np.uint8)
        for place, (label, estimator) in enumerate(zip(self.order_, self.estimators_, strict=True)):
            inputs = self._inputs(X, labels, place)
            answers[:, [label]] = answer = question(estimator, inputs, 1)
            if self._is_chained():
                is_label = question is predict_labels
                labels[:, [label]] = answer if is_label else predict_labels(estimator, inputs, 1)
        return answers

    def _is_chained(self) -> bool:
        return False


class IncrementalChain(PerLabelClassifier):
    """A classifier chain that has ``partial_fit``.

    Each label gets a clone of `estimator`, which sees the features and the labels before it:
    the true ones when learning, the predicted ones when predicting.

    Parameters
    ----------
    estimator : estimator
        A binary classifier with ``partial_fit``.
    order : sequence of int or "random", default=None
        The order of the labels in the chain. None is column order.
    random_state : int, RandomState instance or None, default=None
        Seeds a random order, and `estimator` if that is unseeded.

    Attributes
    ----------
    estimators_ : list of estimators
        The links, in chain order. The classes of a 1-D `y` are not chained.
    order_ : ndarray of shape (n_labels,)
        The label of each link.
    n_samples_seen_ : int
        Rows learned.

    Examples
    --------
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from drift_sklearn.learners import IncrementalChain
    >>> chain = IncrementalChain(BernoulliNB())
    >>> chain.partial_fit([[1, 0], [0, 1]], [[1, 1, 0], [0, 0, 1]]).predict([[1, 0]])
    array([[1, 1, 0]])
    """

    def __init__(self, estimator: Any, *, order: Any = None, random_state: Any = None) -> None:
        super().__init__(estimator, random_state=random_state)
        self.order = order

    def _start(self) -> None:
        super()._start()
        if isinstance(self.order, str) and self.order == "random":
            self.order_ = check_random_state(self.random_state).permutation(self.order_)
        elif self.order is not None:
            if np.ndim(self.order) != 1 or sorted(self.order) != self.order_.tolist():
                raise ValueError(
                    f"order must be 'random' or list each of the {len(self.order_)} label "
                    f"columns once, got {self.order!r}."
                )
            self.order_ = np.array(self.order, dtype=int)

    def _is_chained(self) -> bool:
        return not self._target.is_single_label

    def _inputs(self, X: Any, Y: np.ndarray, place: int) -> Any:
        if not (place and self._is_chained()):
            return X
        earlier = Y[:, self.order_[:place]].astype(X.dtype)
        if sparse.issparse(X):
            return sparse.hstack([X, sparse.csr_matrix(earlier)], format="csr")
        return np.hstack([X, earlier])
