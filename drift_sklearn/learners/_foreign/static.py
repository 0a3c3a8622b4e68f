"""An estimator that has only `fit`, or is frozen."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier

from ..._input.schema import Schema
from ..._rows.record import Rows
from ..._rows.scores import to_scores
from ..._rows.tables import Features, count_rows
from ..._support.locks import Locks
from .._erasure import Erasure
from .._protocol import Estimator, Task, refuse
from .base import ForeignLearner, Question, ask_scores
from .categories import with_known_categories
from .fitting import (
    Attempt,
    fit_or_wait,
    for_classes,
    for_labels,
    for_other_rows,
    forms_for_many_labels,
)
from .traits import is_frozen, per_label_base, takes_constants
from .weights import ROUTING_ADVICE, weight_route

# Many estimators fail on a handful of rows, such as five nearest neighbours on four.
MIN_ROWS = 10
_ROWS_TO_JOIN = 10


class StaticLearner(ForeignLearner, kind="static learner"):
    """Stays as it is until it is fitted anew. A label that was not fitted gets its frequency."""

    is_static = True

    def __init__(self, template: Estimator, task: Task, n_own_labels: int | None = None) -> None:
        super().__init__(template, task)
        self.n_own_labels = n_own_labels  # of the trained model that the user brought
        self.estimator: Estimator = None
        self.outputs = np.empty(0, int)  # the label of each of the estimator's columns
        self.is_stand_in = np.empty(0, bool)
        self.frequencies = np.empty(0)
        self.classes = task.classes  # those that the estimator predicts; None for a label matrix
        self.n_fitted = 0
        self.first_rows: list[Rows] = []  # until there are enough for a first fit

    @property
    def is_frozen(self) -> bool:  # type: ignore[override]
        return is_frozen(self.template)

    @property
    def may_fail(self) -> bool:  # type: ignore[override]
        """Whether it still waits for the rows of its first fit."""
        return self.estimator is None and self.n_fitted < MIN_ROWS

    def blank(self) -> "StaticLearner":
        return StaticLearner(self.template, self.task, self.n_own_labels)

    def fixed_parts(self) -> list[object]:
        return [self.template, self.estimator]

    def erase(self, erasure: Erasure) -> None:
        super().erase(erasure)
        erasure.changes.draft(self).first_rows = erasure.remaining(self.first_rows)

    def go_on_from(self, estimator: Estimator, n_labels: int) -> None:
        self.estimator, self.n_own_labels = estimator, n_labels
        self.outputs, self.is_stand_in = np.arange(n_labels), np.zeros(n_labels, bool)
        self.frequencies = np.zeros(n_labels)

    def is_ready(self) -> bool:
        return bool(len(self.frequencies))

    def known_labels(self) -> np.ndarray:
        return self.outputs[~self.is_stand_in]

    def accept(self, rows: Rows) -> None:
        takes_weights = rows.weight is None or self.is_frozen or self._takes_weights
        name = type(self.template).__name__
        refuse(
            name, rows, takes_weights=takes_weights, takes_known=self.is_frozen, cure=ROUTING_ADVICE
        )

    @cached_property
    def _takes_weights(self) -> bool:
        return any(map(weight_route, self._forms()))

    def rehearse(self, rows: Rows) -> None:
        for part in rows.batches(self.task.part_size):
            with suppress(ValueError, IndexError):  # such rows are learned all the same
                self.scores(part.X)

    def learn(self, rows: Rows) -> None:
        if not self.may_fail:
            self.n_seen += len(rows)
            return
        blocks = [*self.first_rows, rows.copy_to_fit()]
        self.learn_history(Rows.join(blocks))
        self.first_rows = blocks if self.may_fail else []

    def learn_history(self, rows: Rows, batch_size: int = 0) -> None:
        self.fit(rows, may_drop=False)

    def fit(self, rows: Rows, may_drop: bool) -> None:
        """Fit on these rows alone. If that fails, nothing has changed.

        If it `may_drop` the labels that do not vary, the estimator has no columns for them.
        """
        counts, classes, fit = rows.labels.counts(self.task.n_labels), self.task.classes, None
        if len(rows) >= MIN_ROWS:
            attempts = partial(self._attempts, counts=counts, may_drop=may_drop)
            fit = fit_or_wait(self._forms(), rows, attempts, classes)
        self.estimator, self.outputs, self.is_stand_in = fit or (
            None,
            self.outputs[:0],
            counts[:0] > 0,
        )
        width = max(self.outputs.max(initial=0), np.flatnonzero(counts).max(initial=0)) + 1
        self.frequencies = counts[:width] / len(rows)
        self.classes = classes
        self.n_seen = self.n_fitted = len(rows)

    def _forms(self) -> list[Estimator]:
        if self.n_own_labels is not None:
            return [for_other_rows(self.template)]
        if self.task.classes is None:
            return forms_for_many_labels(self.template)
        if isinstance(self.template, MultiOutputClassifier | ClassifierChain):
            return [per_label_base(self.template)]  # they refuse a 1-D y
        return [self.template]

    def _attempts(self, rows: Rows, counts: np.ndarray, may_drop: bool) -> Iterator[Attempt]:
        if self.task.classes is not None:
            yield from for_classes(rows, self.task.classes)
            return
        n_own = len(counts) if self.n_own_labels is None else self.n_own_labels
        is_wanted = (np.arange(len(counts)) < n_own) | (counts >= _ROWS_TO_JOIN)
        outputs = np.flatnonzero(is_wanted)
        if (width := outputs.max(initial=-1) + 1) <= 2 * len(outputs):
            outputs = np.arange(width)  # rare tags hold their places, unless that is too costly
        is_first_constant = rows.labels.counts(1)[0] in (0, len(rows))
        may_be_constant = takes_constants(self.template, is_first_constant)
        # Some estimators have a setting for each column, and so have no room for new tags.
        for chosen in [outputs] if len(outputs) == n_own else [outputs, outputs[:n_own]]:
            yield from for_labels(rows, chosen, is_wanted[chosen], may_drop, may_be_constant)

    def ask(self, question: Question, X: Features) -> np.ndarray:
        rest = to_scores(self.frequencies) if question is ask_scores else self.frequencies
        answers = np.tile(rest, (count_rows(X), 1))
        if self.estimator is not None:
            labels = len(self.outputs) if self.classes is None else self.classes
            found = question(self.estimator, with_known_categories(self.estimator, X), labels)
            answers[:, self.known_labels()] = found[:, ~self.is_stand_in]
        return answers

    def as_estimator(self, schema: Schema, locks: Locks) -> Estimator:
        return clone(self.template, safe=False) if self.estimator is None else self.estimator
