"""One binary `partial_fit` estimator for each label."""

import warnings
from collections.abc import Container
from copy import copy

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.metaestimators import available_if

from ..._input.schema import Schema
from ..._rows.record import Rows
from ..._rows.scores import CERTAIN
from ..._rows.tables import Features, count_rows, take
from ..._support.locks import Locks
from .._protocol import Estimator, Task, refuse
from .answers import NaNAnswerError, in_precision_of, is_constant, label_votes, own_copy
from .base import ForeignLearner, Question, ask_scores, unanswered
from .traits import seeded_clone, takes


class Unlearned(ClassifierMixin, BaseEstimator):
    """Holds the place of `estimator` in an ensemble, for a label that it has yet to learn."""

    classes_ = np.arange(2)

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def predict(self, X: Features) -> np.ndarray:
        return np.zeros(count_rows(X), int)

    def predict_proba(self, X: Features) -> np.ndarray:
        return np.tile([1.0, 0.0], (count_rows(X), 1))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Features) -> np.ndarray:
        return np.full(count_rows(X), -CERTAIN)


class PerLabelLearner(ForeignLearner, kind="per-label learner"):
    """The learner of PerLabelClassifier and IncrementalChain, which are its templates.

    `shell` is the ensemble of scikit-learn's that the user passed in their place, if any. If that
    was trained, it answers until labels come, and a part of it that is constant answers until its
    label varies. The other places in its `estimators_` are then None.
    """

    def __init__(self, template: Estimator, task: Task, shell: Estimator = None) -> None:
        super().__init__(template, task)
        self.shell = shell
        self.base = seeded_clone(template.estimator, template.random_state)
        self.is_chained = hasattr(template, "order") and task.classes is None
        self.order = template._order(task.n_labels)
        self.estimators = [clone(self.base, safe=False) for _ in self.order]
        self.is_started = np.zeros(len(self.order), bool)

    def go_on_from(self, trained: Estimator) -> None:
        parts = [trained]
        if self.shell is not None:
            self.shell, parts = trained, trained.estimators_
        self.order = np.array(getattr(trained, "order_", self.order))
        for place, part in enumerate(parts):
            if not is_constant(part):  # such a part has no room for the other value
                self.estimators[place], self.is_started[place] = part, True

    @property
    def _trained_parts(self) -> dict[int, Estimator]:
        """The parts of the shell that still answer, by their place."""
        parts = enumerate(getattr(self.shell, "estimators_", ()))
        return {place: part for place, part in parts if part is not None}

    def _let_go(self, places: Container[int]) -> None:
        if any(place in places for place in self._trained_parts):
            self.shell = copy(self.shell)  # other learners may share it
            parts = enumerate(self.shell.estimators_)
            self.shell.estimators_ = [None if place in places else one for place, one in parts]

    def blank(self) -> "PerLabelLearner":
        learner = copy(self)
        learner.reset_labels(self.order)
        learner.n_seen = 0
        return learner

    def reset_labels(self, labels: np.ndarray) -> None:
        is_kept = ~np.isin(self.order, labels)
        self._let_go(set(np.flatnonzero(~is_kept)))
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
        return bool(self.is_started.any() or self._trained_parts)

    def learn(self, rows: Rows) -> None:
        X, Y = own_copy(rows.X), rows.labels.toarray(len(self.order))
        is_known = rows.known_mask(len(self.order))
        n_joined = rows.labels.indices.max(initial=-1) + 1 if self.task.is_open else len(self.order)
        trained = self._trained_parts
        outdated = {place for place, part in trained.items() if not is_constant(part)}
        for place, (label, estimator) in enumerate(zip(self.order, self.estimators, strict=True)):
            has_joined = self.is_started[place] or label < n_joined or place in trained
            if not (has_joined and is_known[:, label].any()):
                continue
            inputs, options = self._inputs(X, Y, place), {}
            chosen = np.flatnonzero(is_known[:, label])
            if len(chosen) < len(rows):
                inputs = take(inputs, chosen)
            if not self.is_started[place] and takes(estimator.partial_fit, "classes"):
                options["classes"] = np.arange(2)
            if rows.weight is not None:
                options["sample_weight"] = rows.weight[chosen]
            estimator.partial_fit(
                in_precision_of(estimator, inputs), Y[chosen, label].astype(int), **options
            )
            self.is_started[place] = True
            is_held = place in trained and place not in outdated
            if is_held and (trained[place].predict(inputs) != Y[chosen, label]).any():
                outdated.add(place)
        self._let_go(outdated)
        self.n_seen += len(rows)

    def ask(self, question: Question, X: Features) -> np.ndarray:
        answers = unanswered(question, count_rows(X), len(self.order))
        labels, trained = np.zeros(answers.shape, np.uint8), self._trained_parts
        if trained and not self.n_seen and self.task.classes is None:
            width = len(trained)
            answers[:, :width] = question(self.shell, X, width)
            return answers
        for place in sorted({*np.flatnonzero(self.is_started), *trained}):
            label, estimator = self.order[place], trained.get(place, self.estimators[place])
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
        is_chain, width = isinstance(self.shell, ClassifierChain), len(self.order)
        if self.shell is None or (is_chain and not hasattr(self.shell, "order_")):
            return super().as_estimator(schema, locks)
        ensemble, trained = copy(self.shell), self._trained_parts
        ensemble.estimators_ = [
            trained.get(place, one if self.is_started[place] else Unlearned(self.base))
            for place, one in enumerate(self.estimators)
        ]
        ensemble.classes_ = [getattr(one, "classes_", np.arange(2)) for one in ensemble.estimators_]
        ensemble.n_features_in_ = getattr(self.shell, "n_features_in_", self.task.n_features)
        if is_chain:
            ensemble.order_ = self.order
        elif isinstance(ensemble, OneVsRestClassifier):
            ensemble.label_binarizer_ = LabelBinarizer(sparse_output=True)
            ensemble.classes_ = ensemble.label_binarizer_.fit(np.eye(2, max(width, 1))).classes_
        return ensemble


def _scores_of_link(estimator: Estimator, X: Features) -> np.ndarray:
    """If its probabilities are NaN, go on with what it predicts, as the LD3 paper's chain does."""
    try:
        return ask_scores(estimator, X, 1)
    except NaNAnswerError as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=1)
        return label_votes(estimator, X, 1)
