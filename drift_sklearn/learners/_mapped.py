"""Any learner, after some of its labels have been merged or retired."""

from typing import cast

import numpy as np

from .._input.schema import Schema
from .._rows.label_map import LabelMap
from .._rows.record import Rows
from .._rows.scores import FLOOR, Scores, to_dense
from .._rows.tables import Features
from .._saving import Component
from .._support.locks import Locks
from ._foreign.traits import is_native
from ._protocol import AUTO_BATCH, Estimator, Learner, Shares


def mapped(learner: Learner, label_map: LabelMap) -> Learner:
    inner = learner.inner if isinstance(learner, MappedLearner) else learner
    return cast(Learner, MappedLearner(inner, label_map))


class MappedLearner(Component, kind="mapped learner"):
    """Stands in for a learner, which keeps all its columns and is not retrained.

    A merged label gets the highest score of its columns, and all of them go on to learn it. Had
    one to unlearn its rows while another learned them, both would be unsure for a while.
    """

    def __init__(self, inner: Learner, label_map: LabelMap) -> None:
        self.inner, self.label_map = inner, label_map

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or name == "inner":  # it is being copied or loaded
            raise AttributeError(name)
        return getattr(self.inner, name)

    def blank(self) -> Learner:
        return mapped(self.inner.blank(), self.label_map)

    def copy(self) -> Learner:
        return mapped(self.inner.copy(), self.label_map)

    def reset_labels(self, labels: np.ndarray) -> None:
        targets = self.label_map.of(np.arange(self.inner.task.n_labels))
        self.inner.reset_labels(np.flatnonzero(np.isin(targets, labels)))

    def known_labels(self) -> np.ndarray:
        """It knows that the labels which have gone are off."""
        known = self.label_map.of(self.inner.known_labels())
        return np.union1d(known[known >= 0], self.label_map.gone)

    def scores(self, X: Features, floor: float = FLOOR) -> Scores:
        return self.label_map.fold_scores(self.inner.scores(X, floor))

    def probabilities(self, X: Features) -> np.ndarray:
        return np.asarray(self.label_map.fold_scores(self.inner.probabilities(X), 0))

    def shares(self, row: Features, labels: np.ndarray, names: list[str] | None) -> list[Shares]:
        scores = to_dense(self.inner.scores(row), self.inner.task.n_labels)[0]
        is_part = self.label_map.of(np.arange(len(scores))) == labels[:, np.newaxis]
        return self.inner.shares(row, np.where(is_part, scores, -np.inf).argmax(axis=1), names)

    def learn(self, rows: Rows) -> None:
        self.inner.learn(self._unfolded(rows))

    def learn_history(self, rows: Rows, batch_size: int = AUTO_BATCH) -> None:
        self.inner.learn_history(self._unfolded(rows), batch_size)

    def test_then_learn(self, rows: Rows, batch_size: int) -> Scores | None:
        scores = self.inner.test_then_learn(self._unfolded(rows), batch_size)
        return None if scores is None else self.label_map.fold_scores(scores)

    def as_estimator(self, schema: Schema, locks: Locks) -> Estimator:
        if is_native(estimator := self.inner.as_estimator(schema, locks)):
            estimator._learner = self if estimator._learner is self.inner else estimator._learner
        return estimator

    def _unfolded(self, rows: Rows) -> Rows:
        known = None if rows.known is None else self.label_map.unfold(rows.known)
        return rows.replace(labels=self.label_map.unfold(rows.labels), known=known)
