"""Labelled rows on their way through the wrapper."""

from typing import Any, NamedTuple

import numpy as np

from .._core.classifier import StreamClassifier
from .._core.rows import batches, take
from ..learners import WindowedClassifier
from ..learners._compiled import CompiledClassifier

_EXACT_STEP = 64
_AUTO_BATCH = 100


class Batch(NamedTuple):
    X: Any
    Y: np.ndarray
    predicted: np.ndarray  # by the serving model, before it learned them
    positions: np.ndarray  # their rows in the stream

    def part(self, start: int, stop: int) -> "Batch":
        if stop - start == len(self.Y):
            return self
        rows = slice(start, stop)
        return Batch(
            take(self.X, start, stop), self.Y[rows], self.predicted[rows], self.positions[rows]
        )


def predict_then_learn(learner: StreamClassifier, X: Any, Y: np.ndarray, exact: bool) -> np.ndarray:
    """Predict rows and learn them: all at once, or one by one in a kernel if `exact`."""
    if exact:
        assert isinstance(learner, CompiledClassifier)
        return learner._predict_then_learn(X, Y)
    predicted = learner._decide(X)
    learner._learn(X, Y)
    return predicted


class Pace(NamedTuple):
    """How many rows the wrapper takes in one step.

    If `exact`, a kernel goes row by row within the step. Steps then end on fixed rows, and
    challengers are judged only there, so the way calls are cut cannot change any result.
    """

    size: int
    exact: bool

    @classmethod
    def of(cls, learner: StreamClassifier, batch_size: int | str) -> "Pace":
        if batch_size in ("auto", 1) and isinstance(learner, CompiledClassifier):
            return cls(_EXACT_STEP, exact=True)
        return cls(_AUTO_BATCH if batch_size == "auto" else int(batch_size), exact=False)

    def first_look(self, n_learned: int) -> int:
        """Return the row count at which a challenge that opens now is first judged."""
        return n_learned + (self.size - n_learned % self.size if self.exact else 1)

    def step(self, n_learned: int, next_look: int | None) -> int:
        if not self.exact:
            return self.size
        stop = self.first_look(n_learned)
        return max(min(stop, next_look or stop) - n_learned, 1)


def replay(learner: StreamClassifier, X: Any, Y: np.ndarray, pace: Pace) -> np.ndarray | None:
    """Learn old rows as they were learned at the time. Return predictions if they come free."""
    if pace.exact:
        return predict_then_learn(learner, X, Y, exact=True)
    for batch in batches(X, Y, len(Y) if isinstance(learner, WindowedClassifier) else pace.size):
        learner._learn(*batch)
    return None
