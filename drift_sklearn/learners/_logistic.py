"""The default learner."""

from typing import Any

import numpy as np

from .._core.features import InputRules
from .._core.parameters import check_flag, check_real
from .._core.rows import kernel_rows
from ._compiled import CompiledClassifier
from ._logistic_kernel import new_state, run_logistic


class OnlineLogistic(CompiledClassifier):
    """One logistic regression per label, learned row by row with AdaGrad.

    It needs no preprocessing. A feature that is usually non-zero is standardised by running
    moments, any other is divided by its typical size, and each row is then scaled to a fixed
    norm. NaN counts as "no information". Dense and sparse input give the same model, and the
    time for a sparse row follows its non-zeros.

    Parameters
    ----------
    learning_rate : float, default=0.5
        AdaGrad's step size, at most 1000.
    use_recent_labels : bool, default=True
        Learn how far the labels of the last few rows foretell the next row's. That weight
        stays near zero unless labels come in runs. Turn it off if they do, and you predict
        rows that lie far ahead of the last one learned.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels, 2) or (n_classes,)
        The values of each label, or the classes of a 1-D `y`.
    n_features_in_ : int
        Number of features.
    n_samples_seen_ : int
        Rows learned.

    Examples
    --------
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> from drift_sklearn.learners import OnlineLogistic
    >>> stream = make_drifting_stream(2000, drift=None, random_state=0)
    >>> model = OnlineLogistic().fit(stream.data[:1500], stream.target[:1500])
    >>> bool((model.predict(stream.data[1500:]) == stream.target[1500:]).mean() > 0.9)
    True
    """

    def __init__(self, learning_rate: float = 0.5, *, use_recent_labels: bool = True) -> None:
        self.learning_rate = learning_rate
        self.use_recent_labels = use_recent_labels

    def _check_parameters(self) -> None:
        check_real(self.learning_rate, "learning_rate", 0, 1000)
        check_flag(self.use_recent_labels, "use_recent_labels")

    def _input_rules(self) -> InputRules:
        return InputRules(compiled=True)

    def _start(self) -> None:
        self._state = new_state(self.n_features_in_, self._target.n_labels)

    def _run(self, X: Any, Y: np.ndarray) -> np.ndarray:
        log_odds = np.empty((X.shape[0], self._target.n_labels), np.float32)
        settings = self.n_samples_seen_, float(self.learning_rate), bool(self.use_recent_labels)
        run_logistic(*kernel_rows(X), Y, log_odds, *settings, *self._state)
        return log_odds
