"""What the learners around other people's estimators share."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
from joblib import parallel_config
from sklearn.naive_bayes import CategoricalNB

from ..._rows.record import Rows
from ..._rows.scores import CERTAIN, FLOOR, Scores, no_scores, to_probabilities
from ..._rows.tables import Features, count_rows
from .._erasure import Erasure
from .._protocol import Estimator, Learner
from .answers import (
    class_probabilities,
    class_scores,
    label_probabilities,
    label_scores,
    own_copy,
)
from .traits import layers
from .words import erase_words

# Asks a fitted estimator about rows, for some number of labels or for an array of classes.
Question = Callable[[Estimator, Features, int | np.ndarray], np.ndarray]


def ask_scores(estimator: Estimator, X: Features, labels: int | np.ndarray) -> np.ndarray:
    return _ask(label_scores if isinstance(labels, int) else class_scores, estimator, X, labels)


def ask_probabilities(estimator: Estimator, X: Features, labels: int | np.ndarray) -> np.ndarray:
    question = label_probabilities if isinstance(labels, int) else class_probabilities
    return _ask(question, estimator, X, labels)


def _ask(
    question: Callable[..., np.ndarray], estimator: Estimator, X: Features, labels: int | np.ndarray
) -> np.ndarray:
    try:
        return question(estimator, X, labels)
    except IndexError as error:
        if not any(isinstance(layer, CategoricalNB) for layer in layers(estimator)):
            raise
        raise ValueError(
            "X holds a category that CategoricalNB has not learned. Set its min_categories to "
            "the number of categories that each feature can have."
        ) from error


class ForeignLearner(Learner):
    """Puts the same question to each of its estimators, and lays the answers side by side."""

    may_fail = True

    def erase(self, erasure: Erasure) -> None:
        erase_words(self, erasure)

    def is_ready(self) -> bool:
        return self.n_seen > 0

    def ask(self, question: Question, X: Features) -> np.ndarray:
        """Return a column for each label, up to the last one that it has an answer for."""
        raise NotImplementedError

    def scores(self, X: Features, floor: float = FLOOR) -> Scores:
        if not self.is_ready():
            return no_scores(count_rows(X))
        return np.ascontiguousarray(self.ask(ask_scores, own_copy(X)), np.float32)

    def probabilities(self, X: Features) -> np.ndarray:
        if not self.is_ready() or not hasattr(self.template, "predict_proba"):
            return to_probabilities(self.scores(X), self.task.n_labels)
        found = self.ask(ask_probabilities, own_copy(X))
        return np.pad(found, ((0, 0), (0, self.task.n_labels - found.shape[1])))


def unanswered(question: Question, n_rows: int, width: int) -> np.ndarray:
    """Return the answers for labels that no estimator has learned."""
    return np.full((n_rows, width), -CERTAIN if question is ask_scores else 0.0)


def weights_of(rows: Rows) -> dict[str, np.ndarray]:
    return {} if rows.weight is None else {"sample_weight": rows.weight}


def in_this_process() -> AbstractContextManager[object]:
    """Keep a fit out of worker processes: they map weights read-only, and SGD crashes on that."""
    return parallel_config(backend="threading")
