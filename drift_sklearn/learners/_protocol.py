"""What the wrapper and the public estimators ask of any learner."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._input.schema import Schema
from .._rows.record import Rows
from .._rows.scores import FLOOR, Scores, to_probabilities
from .._saving import Component
from .._support.log import logger

AUTO_BATCH = 100


@dataclass(frozen=True, eq=False)
class Task(Component, kind="task"):
    """What a learner must know of its stream before the first row."""

    n_labels: int
    classes: Any = None  # of a 1-D y
    is_open: bool = False  # labels are numbered as they first occur, so more may come
    n_features: int | None = None  # None for text
    text_columns: tuple[int, ...] = ()

    @classmethod
    def of(cls, schema: Schema) -> "Task":
        labels, features = schema.labels, schema.features
        columns = tuple(features.text_columns)
        return cls(
            labels.n_labels, labels.classes, labels.form == "tags", features.n_features, columns
        )


class Learner(Component):
    """A model behind the input checks. `template` is the unfitted estimator that it stands for."""

    is_row_by_row = False  # `one_by_one` is as quick as a batch
    is_static = False  # it learns only through `catch_up`, from scratch
    is_frozen = False  # it never learns
    loss: float | None = None  # the sum of its errors so far, if that costs it nothing
    needs_first_fit = False  # it is static, and has had too few rows so far

    def __init__(self, template: Any, task: Task) -> None:
        self.template, self.task = template, task
        self.n_seen = 0

    def blank(self) -> Self:
        """Return a learner like this one that has learned nothing, and yet can give scores."""
        return type(self)(self.template, self.task)

    def grow(self, n_labels: int) -> None:
        self.task = replace(self.task, n_labels=n_labels)

    def accept(self, rows: Rows) -> None:
        """Raise an error if it cannot use the weights or the partly known labels of `rows`."""

    def scores(self, X: Any, floor: float = FLOOR) -> Scores:
        """Return log-odds. Those below `floor` may be left out."""
        raise NotImplementedError

    def probabilities(self, X: Any) -> np.ndarray:
        return to_probabilities(self.scores(X, -np.inf), self.task.n_labels)

    def known_labels(self) -> np.ndarray:
        """List the labels that its scores say anything about."""
        return np.arange(self.task.n_labels)

    def learn(self, rows: Rows) -> None:
        raise NotImplementedError

    def try_scores(self, X: Any) -> Scores | None:
        """Return None if it cannot score these rows yet. It may still be able to learn them."""
        try:
            return self.scores(X)
        except (ValueError, IndexError) as error:
            logger.warning("Rows were learned that the model could not predict: %s", error)
            return None

    def test_then_learn(self, rows: Rows) -> Scores | None:
        """Score all the rows, and then learn them."""
        scores = self.try_scores(rows.X)
        self.learn(rows)
        return scores

    def one_by_one(self, rows: Rows) -> Scores:
        """Score each row, and learn it before the next."""
        raise NotImplementedError

    def catch_up(self, rows: Rows, batch_size: int = AUTO_BATCH) -> None:
        """Learn rows from the past, whose scores nobody needs."""
        for batch in batches(rows, batch_size):
            self.learn(batch)

    def correct(self, rows: Rows) -> None:
        """Take better labels for rows that it has learned. It cannot forget, so it learns more."""
        self.learn(rows)

    def as_estimator(self, schema: Schema) -> Any:
        """Return the fitted estimator as its user knows it. It shares its state with this."""
        return clone(self.template)._adopt(schema, self)


def batches(rows: Rows, size: int) -> Iterator[Rows]:
    for start in range(0, len(rows), size):
        yield rows[start : start + size]


def refuse(name: str, rows: Rows, *, takes_weights: bool, takes_known: bool) -> None:
    if rows.weight is not None and not takes_weights:
        raise TypeError(f"{name} cannot take sample_weight. OnlineLogistic and SGDClassifier can.")
    if rows.known is not None and not takes_known:
        raise TypeError(
            f"{name} cannot take labels that are only partly known. OnlineLogistic can, and so "
            "can a binary partial_fit classifier, which is cloned for each label."
        )
