"""OnlineLogistic, and the learner that joins its parts."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._input.features import InputRules
from ..._input.texts import Tokenizer
from ..._rows.record import Rows
from ..._rows.scores import Scores, join_scores
from ..._rows.tables import Features, holds_objects
from ..._support.parameters import (
    check_flag,
    check_function,
    check_integer,
    check_real,
    check_unless,
)
from .._classifier import StreamClassifier
from .._compiled import NO_TARGETS, CompiledLearner, targets_of
from .._erasure import Erasure
from .._protocol import Shares, Task
from ._dense_weights import DenseWeights
from ._encoder import Encoder
from ._erasure import erase_weights
from ._recent_labels import RecentLabels
from ._sparse_weights import NO_WORDS, SparseWeights

MAX_DENSE_WEIGHTS = 2**21
# Many numbers beside text, such as its embedding, move a score as far again as the words do. So the
# steps are shorter. A few numbers make no such difference.
MANY_NUMBERS, SHARED_RATE = 32, 0.6


class OnlineLogistic(StreamClassifier):
    """One logistic regression per label, learned row by row with AdaGrad.

    It needs no preprocessing, and takes numbers, text, or a frame of text, categories and numbers.
    Numbers are put on one scale by running estimates that wild values cannot upset, and NaN
    counts as "no information". Text in any language is read as words, word beginnings and pairs of
    words, of which the rare, the repeated and those that speak clearly for a label count for more.
    Dense and sparse input give the same model.

    For text, and beyond two million features times labels, a feature has weights only for the
    labels that it has been wrong about. Time and memory then follow what has been seen.

    Parameters
    ----------
    learning_rate : float, default=0.5
        AdaGrad's step size, at most 1000.
    use_recent_labels : bool, default=False
        Learn how far the labels of the last few rows foretell the next row's. Turn it on only
        if labels come in runs, and each row's labels arrive before the next row is predicted.
    tokenizer : callable, default=None
        A function from a text to the list of its words, which are then taken as they are. By
        default, words are found :doc:`by Unicode's rules </text>`. It holds from the first fit on.

    Attributes
    ----------
    label_names_ : ndarray of shape (n_labels,)
        The name of each label, or its column number if it has none.
    classes_ : ndarray of shape (n_labels, 2) or (n_classes,)
        The values of each label, or the classes of a 1-D `y`.
    n_features_in_ : int
        Number of features, unless `X` is text.
    n_samples_seen_ : int
        Rows learned.

    Examples
    --------
    >>> from drift_sklearn.learners import OnlineLogistic
    >>> texts, tags = ["refund my order", "cannot log in"], [["billing"], ["login"]]
    >>> model = OnlineLogistic().fit(texts * 20, tags * 20)
    >>> model.predict(["please refund my order"])
    [['billing']]
    """

    _constraints = {
        "learning_rate": (check_real, 0, 1000),
        "use_recent_labels": (check_flag,),
        "tokenizer": (check_unless, None, check_function),
    }

    def __init__(
        self,
        learning_rate: float = 0.5,
        *,
        use_recent_labels: bool = False,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.use_recent_labels = use_recent_labels
        self.tokenizer = tokenizer

    def top_features(self, label: str | int, k: int = 10) -> list[tuple[str | int, float]]:
        """List the words or features that do most to turn a label on.

        Parameters
        ----------
        label : str or int
            An entry of ``label_names_``.
        k : int, default=10
            Most features to list.

        Returns
        -------
        features : list of (str or int, float)
            Each feature's name, or its column number, and its weight; the heaviest first.
            Words that have been seen only once or twice are left out.

        Examples
        --------
        >>> from drift_sklearn.learners import OnlineLogistic
        >>> model = OnlineLogistic().fit(["my refund", "my login"] * 20, [["billing"], []] * 20)
        >>> model.top_features("billing", 1)[0][0]
        'refund'
        """
        check_integer(k, "k", 1)
        with self._locks.state:
            if (column := self._labels().column_of(label)) is None:
                raise ValueError(f"{label!r} is not among the model's label_names_.")
            slots, weights = self._learner.weights.of_label(column)
            features: list[tuple[str | int, float]] = []
            columns = self._schema.features.names
            for place in np.argsort(-weights, kind="stable"):
                if len(features) == k or weights[place] <= 0:
                    break
                if (name := self._learner.encoder.name(int(slots[place]), columns)) is not None:
                    features.append((name, float(weights[place])))
        return features

    def _follow_parameters(self) -> None:
        template = self._learner.template
        is_same_rate = template.learning_rate is self.learning_rate
        if not (is_same_rate and template.use_recent_labels is self.use_recent_labels):
            self._check_parameters()
            self._learner.template = clone(self)

    def _input_rules(self) -> InputRules:
        return InputRules(compiled=True, words=True, tokenizer=self.tokenizer)

    def _learner_for(self, task: Task) -> "LogisticLearner":
        return LogisticLearner(self, task)


class LogisticLearner(CompiledLearner, kind="logistic learner"):
    """Turns rows into inputs of a fixed size, and passes those through its weights."""

    def __init__(self, template: OnlineLogistic, task: Task) -> None:
        super().__init__(template, task)
        width = task.n_features
        is_small = width is not None and not task.text_columns and self._fits_dense(task.n_labels)
        self.encoder = Encoder(task, is_small)
        self.weights: Any = (
            DenseWeights(self.encoder.n_number_slots, task.n_labels)
            if is_small
            else SparseWeights()
        )
        self.recent_labels = RecentLabels()

    @property
    def loss(self) -> float:  # type: ignore[override]
        return self.weights.loss

    def _fits_dense(self, n_labels: int) -> bool:
        return (self.task.n_features or 0) * DenseWeights.padded(n_labels) <= MAX_DENSE_WEIGHTS

    def _has_text_and_many_numbers(self) -> bool:
        n_texts = len(self.task.text_columns)
        return 0 < n_texts < (self.task.n_features or 0) - MANY_NUMBERS

    def grow(self, n_labels: int) -> None:
        super().grow(n_labels)
        if isinstance(self.weights, DenseWeights):
            if self._fits_dense(n_labels):
                self.weights.grow(n_labels)
            else:
                self.weights = SparseWeights.from_dense(self.weights)

    def reset_labels(self, labels: np.ndarray) -> None:
        self.weights.reset_labels(labels)
        self.recent_labels.reset_labels(labels)

    def shares(self, row: Features, labels: np.ndarray, names: list[str] | None) -> list[Shares]:
        values, slots, _ = self.encoder.encode(row, self.n_seen, False)
        amounts = self.weights.shares(values, slots, labels, self._first_word())
        named, found = self.encoder.names_in(row, slots, names), list[Shares]()
        for of_label in amounts.T.tolist():
            found.append(defaultdict(float))
            for name, amount in zip(named, of_label, strict=True):
                found[-1][name] += amount
        return found

    def _first_word(self) -> int:
        words = self.encoder.words
        return NO_WORDS if words is None or words.is_plain else words.first_slot

    def erase(self, erasure: Erasure) -> None:
        erase_weights(self.encoder, self.weights, erasure)

    def _run(self, rows: Rows) -> Scores:
        """Cut the rows where a column first has text, so that the size of calls cannot matter."""
        parts, encoder = [], self.encoder
        while holds_objects(rows.X) and (found := encoder.find_new_text(rows.X, self.n_seen)):
            row, column, is_mixed = found
            if row:
                parts.append(super()._run(rows[:row]))
                rows = rows[row:]
            encoder.take_up_text(column, is_mixed)
            self.task = replace(self.task, text_columns=tuple(encoder.text_columns))
            if isinstance(self.weights, DenseWeights):
                self.weights = SparseWeights.from_dense(self.weights)
        scores = super()._run(rows)
        return join_scores([*parts, scores]) if parts else scores

    def run(self, X: Features, rows: Rows | None, floor: float) -> Scores:
        template, task, weights = self.template, self.task, self.weights
        targets = NO_TARGETS if rows is None else targets_of(rows)
        rate = float(template.learning_rate)
        if type(weights) is DenseWeights:
            assert self.encoder.scaler is not None
            X = self.encoder.numbers(X) if holds_objects(X) else X
            scores: Scores = weights.run(X, self.encoder.scaler, targets, rate, task, self.n_seen)
        else:
            if rows is not None and (kept := self.encoder.make_room()) is not None:
                weights.keep(kept)
            needs_all = template.use_recent_labels or task.classes is not None
            inputs = self.encoder.encode(X, self.n_seen, rows is not None)
            floor = -np.inf if needs_all else floor
            step = rate * SHARED_RATE if self._has_text_and_many_numbers() else rate
            scores = weights.run(
                inputs, targets, step, task, self.n_seen, floor, self._first_word()
            )
        if template.use_recent_labels:
            return self.recent_labels.run(scores, rows, rate, task.n_labels)
        return scores
