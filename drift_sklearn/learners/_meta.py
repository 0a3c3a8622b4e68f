"""What the learners that wrap another estimator share."""

from typing import Any

import numpy as np

from .._core.classifier import StreamClassifier
from .._core.foreign import BLANK_PROBABILITY


class MetaClassifier(StreamClassifier):
    """A learner around `estimator`, which can predict before that has learned anything."""

    estimator: Any

    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def _require(self, *methods: str, advice: str = "") -> None:
        if isinstance(self.estimator, type):
            raise TypeError(f"estimator must be an instance: write {self.estimator.__name__}().")
        if not all(hasattr(self.estimator, method) for method in methods):
            raise TypeError(
                f"{type(self).__name__} needs an estimator with {' and '.join(methods)}, "
                f"got {self.estimator!r}.{advice}"
            )

    def _blank(self, X: Any) -> np.ndarray:
        return np.full((X.shape[0], self._target.n_labels), BLANK_PROBABILITY)
