"""An estimator whose `partial_fit` takes all labels, or all classes, at once."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier

from ..._input.schema import Schema
from ..._rows.record import Rows
from ..._rows.tables import Features
from ..._support.locks import Locks
from .._protocol import AUTO_BATCH, Estimator, Task, refuse
from .answers import in_precision_of, own_copy
from .base import ForeignLearner, Question, ask_scores, in_this_process, weights_of
from .traits import is_stock, takes


class IncrementalLearner(ForeignLearner, kind="incremental learner"):
    """Labels that join later get a clone of their own, since the first cannot be widened.

    Each part is a dict: the `estimator`, the `start` and `stop` of its labels, the `form` of y
    that it takes, and the `options` that go with it.
    """

    def __init__(self, template: Estimator, task: Task) -> None:
        super().__init__(template, task)
        self.parts: list[dict[str, Any]] = []

    def go_on_from(self, estimator: Estimator, n_labels: int, form: str) -> None:
        self.parts = [
            {"estimator": estimator, "start": 0, "stop": n_labels, "form": form, "options": {}}
        ]

    def is_ready(self) -> bool:
        return bool(self.parts)

    def accept(self, rows: Rows) -> None:
        takes_weights = takes(self.template.partial_fit, "sample_weight")
        refuse(type(self.template).__name__, rows, takes_weights=takes_weights, takes_known=False)

    def learn(self, rows: Rows) -> None:
        n_joined = int(rows.labels.indices.max(initial=-1)) + 1
        self._learn(rows, n_joined if self.task.is_open else self.task.n_labels)

    def learn_history(self, rows: Rows, batch_size: int = AUTO_BATCH) -> None:
        """All labels have joined by now, so one estimator gets a column for each."""
        for batch in rows.batches(batch_size):
            self._learn(batch, self.task.n_labels)

    def _learn(self, rows: Rows, stop: int) -> None:
        with in_this_process():
            for part in self.parts:
                self._update(part, rows)
            start = self.parts[-1]["stop"] if self.parts else 0
            if start < stop:
                self.parts += self._first_update(rows, start, stop)
        self.n_seen += len(rows)

    def _update(self, part: dict[str, Any], rows: Rows) -> None:
        if part["form"] == "classes":
            y = self.task.classes[rows.labels.indices]
        else:
            y = rows.labels.columns(np.arange(part["start"], part["stop"])).astype(int)
            y = y[:, 0] if part["form"] == "binary" else y
        X = in_precision_of(part["estimator"], own_copy(rows.X))
        part["estimator"].partial_fit(X, y, **part["options"], **weights_of(rows))

    def _first_update(self, rows: Rows, start: int, stop: int) -> list[dict[str, Any]]:
        errors = []
        for form, options in self._conventions(stop - start):
            spans = (
                [(j, j + 1) for j in range(start, stop)] if form == "binary" else [(start, stop)]
            )
            parts = [
                {"estimator": clone(self.template, safe=False), "start": first, "stop": last}
                | {"form": form, "options": options}
                for first, last in spans
            ]
            try:
                for part in parts:
                    self._update(part, rows)
                    if not is_stock(self.template):
                        self._ask_part(part, ask_scores, own_copy(rows.X))
            except (ValueError, TypeError, IndexError) as error:
                errors.append(error)
            else:
                return [
                    part | {"options": {}} if is_stock(self.template) else part for part in parts
                ]
        raise errors[0]

    def _conventions(self, n_labels: int) -> list[tuple[str, dict[str, Any]]]:
        """List the ways to make the first call. Nothing declares which one a class wants."""
        has_classes = takes(self.template.partial_fit, "classes")
        one_column = "binary", {"classes": np.arange(2)} if has_classes else {}
        columns = "matrix", {"classes": np.arange(n_labels)}
        values = "matrix", {"classes": [np.arange(2)] * n_labels}
        plain: tuple[str, dict[str, Any]] = "matrix", {}
        ways = [columns, values, plain] if has_classes else [plain, columns, values]
        if self.task.classes is not None:
            bare = "classes", {"classes": self.task.classes} if has_classes else {}
            return [bare] if is_stock(self.template) else [bare, *ways, one_column]
        if isinstance(self.template, MLPClassifier):
            return [columns if n_labels > 1 else one_column]
        return [*ways, one_column]

    def _ask_part(self, part: dict[str, Any], question: Question, X: Features) -> np.ndarray:
        labels = self.task.classes if part["form"] == "classes" else part["stop"] - part["start"]
        return question(part["estimator"], X, labels)

    def ask(self, question: Question, X: Features) -> np.ndarray:
        return np.hstack([self._ask_part(part, question, X) for part in self.parts])

    def as_estimator(self, schema: Schema, locks: Locks) -> Estimator:
        return self.parts[0]["estimator"] if self.parts else clone(self.template, safe=False)
