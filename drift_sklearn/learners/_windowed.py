"""`partial_fit` for estimators that only have `fit`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._core.buffer import ReplayBuffer
from .._core.features import InputRules
from .._core.foreign import (
    input_rules,
    is_stock,
    per_label_base,
    seeded_clone,
)
from .._core.parameters import check_flag, check_integer, check_real
from ._meta import MetaClassifier, Question

# Many estimators fail on a handful of rows, such as five nearest neighbours on four.
_MIN_ROWS = 10


class WindowedClassifier(MetaClassifier):
    """Give ``partial_fit`` to any classifier, by refitting it on a window of recent rows.

    A refit on n rows waits for ``refit_fraction * n`` new ones, so the total cost is linear in
    the length of the stream. A label that is constant in the window is predicted as that
    constant, and before the tenth row every label is predicted by its frequency.

    Parameters
    ----------
    estimator : estimator
        A classifier or Pipeline with ``fit``. A binary scikit-learn classifier is cloned for
        each label.
    window_size : int, default=2000
        How many of the latest rows are kept, at least 10.
    refit_fraction : float, default=0.25
        New rows needed for a refit, as a share of the rows in the last one.
    frozen : bool, default=False
        Stop refitting once the window has filled. Under
        :class:`~drift_sklearn.DriftAwareMultiLabel` the model then changes only on drift.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator` if that is unseeded.

    Attributes
    ----------
    estimator_ : estimator or None
        The latest fit, on the labels that varied in its window.
    n_refits_ : int
        Number of fits so far.
    n_samples_seen_ : int
        Rows received.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from drift_sklearn.learners import WindowedClassifier
    >>> model = WindowedClassifier(DecisionTreeClassifier(), window_size=20)
    >>> for _ in range(30):
    ...     _ = model.partial_fit([[0.0], [1.0]], [[1, 0], [0, 1]])
    >>> model.predict([[1.0]])
    array([[0, 1]])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        window_size: int = 2000,
        refit_fraction: float = 0.25,
        frozen: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.window_size = window_size
        self.refit_fraction = refit_fraction
        self.frozen = frozen
        self.random_state = random_state

    def _check_parameters(self) -> None:
        self._require("fit", "predict")
        check_integer(self.window_size, "window_size", _MIN_ROWS)
        check_real(self.refit_fraction, "refit_fraction", 0)
        check_flag(self.frozen, "frozen")

    def _input_rules(self) -> InputRules:
        return replace(input_rules(self.estimator), compiled=False)

    def _start(self) -> None:
        self._template = _for_many_labels(seeded_clone(self.estimator, self.random_state))
        self._window = ReplayBuffer(self.window_size)
        self._frequencies: np.ndarray | None = None
        self._varying = np.empty(0, int)
        self._n_fitted = self._n_new = self.n_refits_ = 0
        self.estimator_ = None

    def _learn(self, X: Any, Y: np.ndarray) -> None:
        self._window.append(X, Y)
        self._n_new += len(Y)
        was_full = self._n_fitted == self._window.capacity
        has_filled = len(self._window) == self._window.capacity and not was_full
        is_due = has_filled or self._n_new >= self.refit_fraction * self._n_fitted
        if (is_due or self._n_fitted < _MIN_ROWS) and not (self.frozen and was_full):
            self._refit()
        self.n_samples_seen_ += len(Y)

    def _refit(self) -> None:
        X, Y = self._window.latest(len(self._window))
        frequencies = Y.mean(axis=0)
        varying = np.flatnonzero((frequencies > 0) & (frequencies < 1) & (len(Y) >= _MIN_ROWS))
        if len(varying) == 1:
            varying = np.repeat(varying, 2)  # a lone column would be taken for a 1-D y
        estimator = None
        if len(varying):
            estimator = clone(self._template, safe=False)
            estimator.fit(X, Y[:, varying].astype(int))
            self.n_refits_ += 1
        self.estimator_, self._frequencies, self._varying = estimator, frequencies, varying
        self._n_fitted, self._n_new = len(Y), 0

    def _ask(self, X: Any, question: Question) -> np.ndarray:
        answers = self._blank(X)
        if self._frequencies is not None:
            answers[:] = self._frequencies
        if self.estimator_ is not None:
            answers[:, self._varying] = question(self.estimator_, X, len(self._varying))
        return answers

    def _scores(self, X: Any) -> np.ndarray:
        # Constant labels have only a frequency, so the others must be on its scale.
        return self._probabilities(X) if self._has_probabilities() else self._labels(X)


def _for_many_labels(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        return estimator.set_params(**{name: _for_many_labels(final)})
    if not is_stock(estimator) or per_label_base(estimator) is not None:
        return estimator
    tags = get_tags(estimator).classifier_tags
    if tags is None:
        raise TypeError(f"WindowedClassifier needs a classifier, got {estimator!r}.")
    return estimator if tags.multi_label else MultiOutputClassifier(estimator)
