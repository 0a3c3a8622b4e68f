"""What the wrapper and the public estimators ask of any learner."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import clone

from .._input.features import FeatureSchema
from .._input.schema import Schema
from .._rows.record import Rows
from .._rows.scores import FLOOR, Scores, join_scores, no_scores, to_probabilities
from .._rows.tables import Features
from .._saving import Component
from .._support.locks import Locks
from .._support.log import logger
from ._erasure import Erasure

Estimator = Any  # anybody's: it need only have the methods that are called on it
Shares = dict[str | int | None, float]  # None is for the inputs that have no name
AUTO_BATCH = 100
_ROWS_IN_A_PART, _SCORES_IN_A_PART = 1024, 2**22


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
        is_open, columns = labels.form == "tags", tuple(features.text_columns)
        # A compiled learner gets each tag at its first row: see `in_steps`.
        n_labels = 0 if is_open and features.rules.compiled else labels.n_labels
        return cls(n_labels, labels.classes, is_open, features.n_features, columns)

    def reading(self, features: FeatureSchema) -> "Task":
        """Return the same task for a learner that gets other features."""
        return replace(
            self, n_features=features.n_features, text_columns=tuple(features.text_columns)
        )

    @property
    def part_size(self) -> int:
        """How many rows of a long call to score at once, so that scratch memory stays small."""
        return min(_SCORES_IN_A_PART // (self.n_labels + 1), _ROWS_IN_A_PART)


class Learner(Component):
    """A model behind the input checks. `template` is the unfitted estimator that it stands for."""

    is_row_by_row = False  # it can score each row and learn it before the next, at no extra cost
    is_static = False  # it learns only through `learn_history`, from scratch
    is_frozen = False  # it never learns
    may_fail = False  # other people's code learns in it, and may refuse any batch
    n_fitted = 0  # the rows in its last fit, if it is static
    loss: float | None = None  # the sum of its errors so far, if that costs it nothing

    def __init__(self, template: Estimator, task: Task) -> None:
        self.template, self.task = template, task
        self.n_seen = 0

    def blank(self) -> Self:
        """Return a learner like this one that has learned nothing, and yet can give scores."""
        return type(self)(self.template, self.task)

    def reset_labels(self, labels: np.ndarray) -> None:
        """Start these labels afresh. Only a learner that takes partly known labels is asked to."""
        raise NotImplementedError

    def erase(self, erasure: Erasure) -> None:
        """Draft the removal of the forgotten rows that it holds, and of their own words."""

    def copy(self) -> Self:
        return deepcopy(self, {id(part): part for part in self.fixed_parts()})

    def fixed_parts(self) -> list[object]:
        """List the parts that learning never changes. They may be huge, so copies share them."""
        return [self.template]

    def grow(self, n_labels: int) -> None:
        self.task = replace(self.task, n_labels=n_labels)

    def accept(self, rows: Rows) -> None:
        """Raise an error if it cannot use the weights or the partly known labels of `rows`."""

    def rehearse(self, rows: Rows) -> None:
        """Raise any error that these rows would bring, unless it `may_fail`. Changes nothing."""

    def scores(self, X: Features, floor: float = FLOOR) -> Scores:
        """Return log-odds. Those below `floor` may be left out."""
        raise NotImplementedError

    def probabilities(self, X: Features) -> np.ndarray:
        return to_probabilities(self.scores(X, -np.inf), self.task.n_labels)

    def known_labels(self) -> np.ndarray:
        """List the labels that its scores say anything about."""
        return np.arange(self.task.n_labels)

    def shares(self, row: Features, labels: np.ndarray, names: list[str] | None) -> list[Shares]:
        """Say what each word or feature of one row adds to the scores of labels, if it can."""
        return [{} for _ in labels]

    def learn(self, rows: Rows) -> None:
        raise NotImplementedError

    def test_then_learn(self, rows: Rows, batch_size: int) -> Scores | None:
        """Score each batch, and then learn it. Return None if one batch could not be scored."""
        if len(rows) > batch_size:
            parts = [
                (self.test_then_learn(one, batch_size), one) for one in rows.batches(batch_size)
            ]
            return join_scores([no_scores(len(one)) if s is None else s for s, one in parts])
        scores = try_scores(self, rows.X)
        self.learn(rows)
        return scores

    def learn_history(self, rows: Rows, batch_size: int = AUTO_BATCH) -> None:
        """Learn rows from the past, whose scores nobody needs."""
        for batch in rows.batches(batch_size):
            self.learn(batch)

    def as_estimator(self, schema: Schema, locks: Locks) -> Estimator:
        """Return the fitted estimator as its user knows it. It shares its state with this."""
        estimator = clone(self.template)
        estimator._schema, estimator._learner, estimator._locks = schema, self, locks
        return estimator


def try_scores(model: Any, X: Features, floor: float = FLOOR) -> Scores | None:
    """Return None if a learner or a stream cannot score these rows yet. It may still learn them."""
    try:
        return model.scores(X, floor)
    except (ValueError, IndexError) as error:
        logger.warning("Rows were learned that the model could not predict: %s", error)
        return None


def rows_in_a_batch(batch_size: int | str, is_row_by_row: bool) -> int:
    """Read the parameter `batch_size`."""
    if batch_size == "auto":
        return 1 if is_row_by_row else AUTO_BATCH
    return int(batch_size)


class Growing(Protocol):
    """A learner, or a stream of them."""

    @property
    def task(self) -> Task: ...
    @property
    def is_row_by_row(self) -> bool: ...
    def grow(self, n_labels: int) -> None: ...


def in_steps(
    learner: Growing, rows: Rows, n_labels: int, step_size: Callable[[], int]
) -> Iterator[Rows]:
    """Cut rows into steps, and grow the learner to `n_labels` on the way.

    Row by row, each tag joins just before its first row, as it would in calls of one row.
    """
    needed, start = None, 0
    if n_labels > learner.task.n_labels:
        if learner.is_row_by_row and learner.task.is_open:
            sets = rows.labels if rows.known is None else rows.known
            needed = np.maximum.accumulate(np.r_[0, sets.indices + 1])[sets.bounds[1:]]
        else:
            learner.grow(n_labels)
    while start < rows.size:
        stop = start + step_size()
        if needed is not None:
            if needed[start] > learner.task.n_labels:
                learner.grow(int(needed[start]))
            stop = min(stop, int(needed.searchsorted(learner.task.n_labels, "right")))
        yield rows[start:stop]
        start = stop


def refuse(
    name: str, rows: Rows, *, takes_weights: bool, takes_known: bool, cure: str = ""
) -> None:
    if rows.weight is not None and not takes_weights:
        raise TypeError(
            f"{name} cannot take sample_weight. {cure or 'OnlineLogistic and SGDClassifier can.'}"
        )
    if rows.known is not None and not takes_known:
        raise TypeError(
            f"{name} cannot take labels that are only partly known. OnlineLogistic can, and so "
            "can a binary partial_fit classifier, which is cloned for each label."
        )
