"""What the compiled learners share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit

from .._core.classifier import StreamClassifier
from .._core.interrupts import DeferredInterrupt
from .._core.rows import batches
from .._core.targets import best_label

_NO_LABELS = np.empty((0, 0), np.uint8)
_ROWS_BETWEEN_INTERRUPTS = 4096


class CompiledClassifier(StreamClassifier):
    """A learner whose kernel predicts each row and then learns it, in one pass."""

    @abstractmethod
    def _run(self, X: Any, Y: np.ndarray) -> np.ndarray:
        """Return each row's log-odds from before it was learned. An empty `Y` only predicts."""

    def _predict_then_learn(self, X: Any, Y: np.ndarray) -> np.ndarray:
        log_odds = self._run(X, Y)
        self.n_samples_seen_ += len(Y)
        if self._target.is_single_label:
            return best_label(log_odds)
        return (log_odds > 0).view(np.uint8)

    def _learn(self, X: Any, Y: np.ndarray) -> None:
        with DeferredInterrupt() as interrupt:
            for batch in batches(X, Y, _ROWS_BETWEEN_INTERRUPTS):
                self._predict_then_learn(*batch)
                interrupt.checkpoint()

    def _scores(self, X: Any) -> np.ndarray:
        return self._run(X, _NO_LABELS)

    def _labels(self, X: Any) -> np.ndarray:
        return (self._scores(X) > 0).view(np.uint8)

    def _probabilities(self, X: Any) -> np.ndarray:
        return np.asarray(expit(self._scores(X), dtype=np.float64))
