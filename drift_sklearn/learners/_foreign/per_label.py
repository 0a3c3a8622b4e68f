"""One binary `partial_fit` estimator for each label."""

import warnings
from copy import copy

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.multioutput import MultiOutputClassifier

from ..._input.schema import Schema
from ..._rows.record import Rows
from ..._rows.tables import Features, count_rows, take
from ..._support.locks import Locks
from .._protocol import Estimator, Task, refuse
from .answers import NaNAnswerError, label_votes, own_copy
from .base import ForeignLearner, Question, ask_scores, unanswered
from .traits import seeded_clone, takes


class PerLabelLearner(ForeignLearner, kind="per-label learner"):
    """The learner of PerLabelClassifier and IncrementalChain, which are its templates.

    `shell` is the ensemble of scikit-learn's that the user passed in their place, if any.
    """

    def __init__(self, template: Estimator, task: Task, shell: Estimator = None) -> None:
        super().__init__(template, task)
        self.shell = shell
        self.base = seeded_clone(template.estimator, template.random_state)
        self.is_chained = hasattr(template, "order") and task.classes is None
        self.order = template._order(task.n_labels)
        self.estimators = [clone(self.base, safe=False) for _ in self.order]
        self.is_started = np.zeros(len(self.order), bool)

    def blank(self) -> "PerLabelLearner":
        learner = copy(self)
        learner.forget(self.order)
        learner.n_seen = 0
        return learner

    def forget(self, labels: np.ndarray) -> None:
        is_kept = ~np.isin(self.order, labels)
        self.is_started = self.is_started & is_kept
        self.estimators = [
            one if keeps else clone(self.base, safe=False)
            for one, keeps in zip(self.estimators, is_kept, strict=True)
        ]

    def grow(self, n_labels: int) -> None:
        super().grow(n_labels)
        new = np.arange(len(self.order), n_labels)
        self.order = np.r_[self.order, new]
        self.estimators += [clone(self.base, safe=False) for _ in new]
        self.is_started = np.r_[self.is_started, np.zeros(len(new), bool)]

    def accept(self, rows: Rows) -> None:
        takes_weights = takes(self.base.partial_fit, "sample_weight")
        name = f"A chain of {self.base!r}" if self.is_chained else type(self.base).__name__
        refuse(name, rows, takes_weights=takes_weights, takes_known=not self.is_chained)

    def is_ready(self) -> bool:
        return bool(self.is_started.any())

    def learn(self, rows: Rows) -> None:
        X, Y = own_copy(rows.X), rows.labels.toarray(len(self.order))
        is_known = rows.known_mask(len(self.order))
        n_joined = rows.labels.indices.max(initial=-1) + 1 if self.task.is_open else len(self.order)
        for place, (label, estimator) in enumerate(zip(self.order, self.estimators, strict=True)):
            if not (is_known[:, label].any() and (self.is_started[place] or label < n_joined)):
                continue
            inputs, options = self._inputs(X, Y, place), {}
            chosen = np.flatnonzero(is_known[:, label])
            if len(chosen) < len(rows):
                inputs = take(inputs, chosen)
            if not self.is_started[place] and takes(estimator.partial_fit, "classes"):
                options["classes"] = np.arange(2)
            if rows.weight is not None:
                options["sample_weight"] = rows.weight[chosen]
            estimator.partial_fit(inputs, Y[chosen, label].astype(int), **options)
            self.is_started[place] = True
        self.n_seen += len(rows)

    def ask(self, question: Question, X: Features) -> np.ndarray:
        answers = unanswered(question, count_rows(X), len(self.order))
        labels = np.zeros(answers.shape, np.uint8)
        for place in np.flatnonzero(self.is_started):
            label, estimator = self.order[place], self.estimators[place]
            inputs = self._inputs(X, labels, int(place))
            if self.is_chained:
                scores = _scores_of_link(estimator, inputs)
                labels[:, [label]] = scores > 0
            is_known = self.is_chained and question is ask_scores
            answers[:, [label]] = scores if is_known else question(estimator, inputs, 1)
        return answers

    def _inputs(self, X: Features, Y: np.ndarray, place: int) -> Features:
        """Return what the estimator at `place` in the order sees."""
        if not (place and self.is_chained):
            return X
        earlier = Y[:, self.order[:place]].astype(X.dtype)
        if sparse.issparse(X):
            return sparse.hstack([X, sparse.csr_matrix(earlier)], format="csr")
        return np.hstack([X, earlier])

    def as_estimator(self, schema: Schema, locks: Locks) -> Estimator:
        is_whole = len(getattr(self.shell, "estimators_", ())) == len(self.order)
        if not (is_whole or isinstance(self.shell, MultiOutputClassifier)):
            return super().as_estimator(schema, locks)
        ensemble = copy(self.shell)
        ensemble.estimators_ = self.estimators
        if isinstance(ensemble, MultiOutputClassifier):
            ensemble.classes_ = [np.arange(2)] * len(self.order)
            ensemble.n_features_in_ = self.task.n_features
        return ensemble


def _scores_of_link(estimator: Estimator, X: Features) -> np.ndarray:
    """If its probabilities are NaN, go on with what it predicts, as the LD3 paper's chain does."""
    try:
        return ask_scores(estimator, X, 1)
    except NaNAnswerError as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=1)
        return label_votes(estimator, X, 1)
