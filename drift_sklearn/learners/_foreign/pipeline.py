"""A Pipeline whose steps all learn batch by batch."""

from copy import copy

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..._input.features import FeatureSchema
from ..._input.schema import Schema
from ..._rows.record import Rows
from ..._rows.scores import FLOOR, Scores, no_scores
from ..._rows.tables import Features, count_rows
from ..._support.locks import Locks
from .._erasure import Erasure
from .._protocol import AUTO_BATCH, Learner, Task
from .answers import own_copy, transformed
from .incremental import IncrementalLearner
from .steps import (
    Steps,
    copy_to_teach,
    is_fixed,
    leaves,
    run_steps,
    update,
    with_growing_encoders,
    with_steps,
)
from .traits import active_steps, input_rules
from .words import steps_without_words, without_words

_MOST_LABELS_SHOWN = 5000  # to a transformer, which seldom reads them, as a dense matrix


class PipelineLearner(Learner, kind="pipeline learner"):
    """Drives each step, so that the scalers learn along with the model.

    `final` is the learner of the last step, and `features` checks what reaches it.
    """

    def __init__(self, template: Pipeline, task: Task, final: Learner) -> None:
        super().__init__(template, task)
        self.transformers = active_steps(with_growing_encoders(clone(template)))[:-1]
        self.final = final
        self.features: FeatureSchema | None = None
        self.is_started = False

    @property
    def may_fail(self) -> bool:  # type: ignore[override]
        return bool(self.transformers) or self.final.may_fail

    def fixed_parts(self) -> list[object]:
        parts = (leaf for _, step in self.transformers for leaf in leaves(step))
        return [self.template, *filter(is_fixed, parts), *self.final.fixed_parts()]

    def blank(self) -> "PipelineLearner":
        return PipelineLearner(self.template, self.task, self.final.blank())

    def reset_labels(self, labels: np.ndarray) -> None:
        self.final.reset_labels(labels)

    def erase(self, erasure: Erasure) -> None:
        draft = erasure.changes.draft(self)
        draft.template = without_words(self.template, erasure)
        draft.transformers = steps_without_words(self.transformers, erasure)
        if self.is_started:
            self.final.erase(erasure.after(self._transform))

    def grow(self, n_labels: int) -> None:
        super().grow(n_labels)
        self.final.grow(n_labels)

    def accept(self, rows: Rows) -> None:
        self.final.accept(rows)

    def rehearse(self, rows: Rows) -> None:
        schema = self._schema_for(rows.X)
        for part in rows.batches(self.task.part_size):
            schema.check(part.X)

    def learn_history(self, rows: Rows, batch_size: int = AUTO_BATCH) -> None:
        for batch in rows.batches(batch_size):
            self.learn(batch, is_history=True)

    def learn(self, rows: Rows, is_history: bool = False) -> None:
        (transformers, X), final = self._taught_transformers(rows), self.final
        features = self._schema_for(X)
        X = features.check(X)
        if not self.is_started:  # only now is it known what the last step gets
            final = copy(final)
            final.task = self.task.reading(features)
            final = final.blank()
        if is_history and isinstance(final, IncrementalLearner):
            final.learn_history(rows.replace(X=X), len(rows))
        else:
            final.learn(rows.replace(X=X))
        self.transformers, self.features, self.final = transformers, features, final
        self.is_started = True
        self.n_seen += len(rows)

    def _taught_transformers(self, rows: Rows) -> tuple[Steps, Features]:
        """Return them with their output. They are copies, since a later step may refuse that."""
        if not self.transformers:
            return [], rows.X
        X, y = own_copy(rows.X), None
        if self.task.classes is not None:
            y = self.task.classes[rows.labels.indices]
        elif rows.known is None and self.task.n_labels <= _MOST_LABELS_SHOWN:
            y = rows.labels.toarray(self.task.n_labels, int)
        taught = []
        for name, step in self.transformers:
            taught.append((name, step := copy_to_teach(step)))
            update(step, X, y, not self.is_started)
            X = transformed(step, X)
        return taught, X

    def _schema_for(self, X: Features) -> FeatureSchema:
        final = self.template.steps[-1][1]
        return self.features or FeatureSchema(X, input_rules(final), type(final).__name__)

    def _transform(self, X: Features) -> Features:
        X = run_steps(self.transformers, X)
        return self._schema_for(X).check(X)

    def scores(self, X: Features, floor: float = FLOOR) -> Scores:
        if not self.is_started:
            return no_scores(count_rows(X))
        return self.final.scores(self._transform(X), floor)

    def probabilities(self, X: Features) -> np.ndarray:
        if not self.is_started:
            return super().probabilities(X)
        return self.final.probabilities(self._transform(X))

    def as_estimator(self, schema: Schema, locks: Locks) -> Pipeline:
        inner = copy(schema)
        inner.features = self.features or schema.features
        final = {self.template.steps[-1][0]: self.final.as_estimator(inner, locks)}
        return with_steps(self.template, dict(self.transformers) | final)
