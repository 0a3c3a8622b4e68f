"""A Pipeline whose steps all learn batch by batch."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..._input.features import FeatureSchema
from ..._input.schema import Schema
from ..._rows.record import Rows
from ..._rows.scores import FLOOR, Scores, or_nothing
from ..._rows.tables import count_rows
from .._protocol import Learner, Task
from .answers import own_copy
from .steps import update, with_growing_encoders
from .traits import active_steps, input_rules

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

    def blank(self) -> "PipelineLearner":
        return PipelineLearner(self.template, self.task, self.final.blank())

    def grow(self, n_labels: int) -> None:
        super().grow(n_labels)
        self.final.grow(n_labels)

    def accept(self, rows: Rows) -> None:
        self.final.accept(rows)

    def learn(self, rows: Rows) -> None:
        X, y = own_copy(rows.X), None
        if self.task.classes is not None:
            y = self.task.classes[rows.labels.indices]
        elif rows.known is None and self.task.n_labels <= _MOST_LABELS_SHOWN:
            y = rows.labels.toarray(self.task.n_labels, int)
        for _, step in self.transformers:
            update(step, X, y, not self.is_started)
            X = step.transform(X)
        X = self._check(X)
        if not self.is_started:  # only now is it known what the last step gets
            assert self.features is not None
            columns = tuple(self.features.text_columns)
            self.final.task = replace(
                self.task, n_features=self.features.n_features, text_columns=columns
            )
            self.final = self.final.blank()
        self.final.learn(rows.but(X=X))
        self.is_started = True
        self.n_seen += len(rows)

    def _check(self, X: Any) -> Any:
        if self.features is None:
            final = self.template.steps[-1][1]
            self.features = FeatureSchema(X, input_rules(final), type(final).__name__)
        return self.features.check(X)

    def _ask(self, question: Callable[[Any], Any], X: Any) -> Any:
        X = own_copy(X)  # a step may work in place
        for _, step in self.transformers:
            X = step.transform(X)
        return question(self._check(X))

    def scores(self, X: Any, floor: float = FLOOR) -> Scores:
        if not self.is_started:
            return or_nothing(None, count_rows(X))
        return self._ask(lambda inputs: self.final.scores(inputs, floor), X)

    def probabilities(self, X: Any) -> np.ndarray:
        if not self.is_started:
            return super().probabilities(X)
        return np.asarray(self._ask(self.final.probabilities, X))

    def as_estimator(self, schema: Schema) -> Pipeline:
        inner = copy(schema)
        inner.features = self.features or schema.features
        pipeline = copy(self.template)
        steps = dict(self.transformers) | {pipeline.steps[-1][0]: self.final.as_estimator(inner)}
        pipeline.steps = [(name, steps.get(name, step)) for name, step in pipeline.steps]
        return pipeline
