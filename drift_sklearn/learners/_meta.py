"""What the learners that wrap another estimator share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.classifier import StreamClassifier
from .._core.foreign import predict_labels, predict_probabilities, predict_scores

Question = Callable[[Any, Any, int], np.ndarray]

# A model that has learned nothing says "no", as faintly as it can.
_BLANK_PROBABILITY = 0.499


class MetaClassifier(StreamClassifier):
    """A learner around `estimator`, which can predict before that has learned anything."""

    estimator: Any

    @abstractmethod
    def _ask(self, X: Any, question: Question) -> np.ndarray:
        """Put `question(estimator, X, n_labels)` to the fitted estimators, for every label."""

    def _labels(self, X: Any) -> np.ndarray:
        return (self._ask(X, predict_labels) > 0.5).view(np.uint8)

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._ask(X, predict_probabilities)

    def _scores(self, X: Any) -> np.ndarray:
        return self._ask(X, predict_scores)

    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def _blank(self, X: Any) -> np.ndarray:
        return np.full((X.shape[0], self._target.n_labels), _BLANK_PROBABILITY)

    def _require(self, *methods: str, advice: str = "") -> None:
        if not all(hasattr(self.estimator, method) for method in methods):
            raise TypeError(
                f"{type(self).__name__} needs an estimator with {' and '.join(methods)}, "
                f"got {self.estimator!r}.{advice}"
            )
