"""The public methods that the wrapper and every learner share."""

from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._input import Column, UserX, UserY
from .._input.features import FeatureSchema, InputRules
from .._input.grouping import shuffled_if_grouped
from .._input.schema import Given, Schema
from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.scores import (
    EVEN_ODDS,
    FLOOR,
    Scores,
    decide,
    no_scores,
    row_correctness,
    to_dense,
    top_scores,
    worth_keeping,
)
from .._rows.sparse import SparseRows
from .._rows.tables import Features, take
from .._saving import SavedEstimator
from .._support.interrupts import DeferredInterrupt, interruptible
from .._support.parameters import check_integer
from ._protocol import Learner, Task, in_steps, rows_in_a_batch, try_scores
from ._result import BatchResult

_ROWS_IN_A_STEP = 1024  # of a learner that goes row by row. It bounds the wait after Ctrl-C
_Result = TypeVar("_Result")


class StreamClassifier(ClassifierMixin, SavedEstimator):
    """Checks input once, under a lock, and passes it to a Learner or to the wrapper's Stream."""

    _schema: Schema
    _learner: Any

    def fit(self, X: UserX, y: UserY, *, ids: Column = None, time: Column = None) -> Self:
        """Forget everything, then learn the rows in one pass, as a stream.

        Rows whose `time` differs are learned oldest first. Others keep their order, unless they
        are sorted by label: such a file is no stream, so it is shuffled.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.
        y : array-like, sparse matrix, DataFrame, or sequence of lists of str or of dicts
            A 0/1 label matrix, the tags of each row, or one class for each row. What a masked
            array hides is unknown. A dict ``{tag: bool}`` stands for the list of its true tags,
            so a tag that it lacks is off. Spaces around a tag and empty tags are dropped.
        ids : sequence of str or int, default=None
            What each row is known by, as for :meth:`partial_fit`.
        time : sequence of dates or timestamps, default=None
            When each row came.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        learn = _if_any(lambda rows: self._learn_whole_stream(shuffled_if_grouped(rows)))
        self._take(learn, X, y, None, (ids, time), is_fit=True)
        return self

    def partial_fit(
        self,
        X: UserX,
        y: UserY,
        classes: Column = None,
        *,
        ids: Column = None,
        time: Column = None,
        sample_weight: Column = None,
        known: UserY = None,
    ) -> Self:
        """Continue the stream. A call that fails changes nothing.

        Parameters
        ----------
        X, y
            As for :meth:`fit`. New tags, and new columns of a label frame, become new labels.
        classes : array-like, default=None
            All classes. Needed only on the first call, and only for a 1-D `y`.
        ids : sequence of str or int, default=None
            The ids that the rows had in ``monitor``. Labels sent again for an id replace the
            old ones. A learner takes ids only inside a wrapper.
        time : date, timestamp or a sequence of them, default=None
            When each row came. The rows of one call are learned oldest first. A row that
            ``monitor`` served keeps its turn, and the date that it had there.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row teaches. A row of weight 0 is checked, and then counts as not sent.
        known : array-like, sparse matrix, DataFrame or sequence of lists of str, default=None
            The labels of each row that somebody checked. The others teach nothing, and a row
            that has none counts as not sent. If `y` holds dicts that lack the tags which nobody
            checked, pass ``known=[list(row) for row in y]``.

        Returns
        -------
        self : object
            The updated estimator.
        """
        is_plain = classes is ids is time is sample_weight is known is None
        if not (is_plain and self._try_to_learn_ahead(X, y)):
            self._take(_if_any(self._learn), X, y, classes, (ids, time, sample_weight, known))
        return self

    def test_then_train(
        self,
        X: UserX,
        y: UserY,
        classes: Column = None,
        *,
        ids: Column = None,
        time: Column = None,
        sample_weight: Column = None,
        known: UserY = None,
    ) -> BatchResult:
        """Do what :meth:`partial_fit` does, and return what was predicted before learning.

        Parameters
        ----------
        X, y, classes, ids, time, sample_weight, known
            As for :meth:`partial_fit`.

        Returns
        -------
        result : BatchResult
            The predictions and the detector's statistic, in the order of `X`, and the new events.
        """
        return self._take(self._answer_all, X, y, classes, (ids, time, sample_weight, known))

    @interruptible
    def predict(self, X: UserX) -> UserY:
        """Predict labels. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.

        Returns
        -------
        y : ndarray or list of lists of str
            In the form of the first `y`: a dense matrix, lists of tags, or classes.
        """
        with self._locks.state:
            model, X = self._read(X)
            if X.shape[0] > 1:
                return model._schema.labels.decode(model._decide(X))
            cuts, floor = model._cuts()
            return model._schema.labels.answer(model._learner.scores(X, floor), cuts)

    @available_if(lambda self: self._has_probabilities())
    @interruptible
    def predict_proba(self, X: UserX) -> np.ndarray:
        """Estimate the probability of each label. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_labels)
            In the order of ``label_names_``. For a 1-D `y` each row sums to 1.
        """
        with self._locks.state:
            model, X = self._read(X)
            labels = model._schema.labels
            answer = np.empty((X.shape[0], len(labels.shown)))
            for rows, part in model._in_parts(X):
                answer[rows] = labels.decode_probabilities(model._learner.probabilities(part))
            return answer

    @interruptible
    def predict_top(self, X: UserX, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` likeliest labels of each row, likeliest first. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.
        k : int
            Labels for each row. There are fewer if the model knows fewer.

        Returns
        -------
        labels : ndarray of shape (n_rows, k)
            Entries of ``label_names_``.
        probabilities : ndarray of shape (n_rows, k)
            Their probabilities, or the logistic function of their scores if the estimator
            has only ``decision_function``.
        """
        check_integer(k, "k", 1)
        with self._locks.state:
            model, X = self._read(X)
            labels = model._schema.labels
            live, parts = labels.live, []
            for _, part in model._in_parts(X):
                scores = model._learner.scores(part, -np.inf)
                if len(live) < labels.n_labels:
                    scores = to_dense(scores, labels.n_labels)[:, live]
                parts.append(top_scores(scores, k, len(live), labels.form))
            columns, probabilities = map(np.vstack, zip(*parts, strict=True))
            return labels.names_of(live[columns]), probabilities

    @interruptible
    def score(self, X: UserX, y: UserY, sample_weight: Column = None) -> float:
        """Return the share of rows whose known labels are all predicted right. Changes nothing.

        Parameters
        ----------
        X, y
            As for :meth:`fit`.
        sample_weight : array-like of shape (n_rows,), default=None
            Weight of each row. One with no known label has none.

        Returns
        -------
        accuracy : float
            Subset accuracy.
        """
        with self._locks.state:
            model, checked = self._read(X)
            if model._schema.labels.classes is not None:  # a class that is new to it is just a miss
                return float(super().score(X, y, sample_weight))
            predicted, true = model._decide(checked), model._schema.labels.encode(y)
        if len(true.on) != len(predicted):
            raise ValueError(f"X has {len(predicted)} rows, but y has {len(true.on)}.")
        if true.known is not None:
            if not len(true.known.indices):
                raise ValueError("All of y is masked, so there is nothing to score.")
            predicted = predicted.where(predicted.also_in(true.known))
            weights = 1 if sample_weight is None else np.asarray(sample_weight)
            sample_weight = weights * (true.known.sizes() > 0)
        is_right = row_correctness(predicted, true.on, "exact")
        return float(np.average(is_right, weights=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        labels = self._labels()
        if labels.classes is not None:
            return labels.classes
        # The one shape that suits both the ranking scorers and cross_val_predict.
        return np.tile(np.array([0, 1], labels.dtype), (len(labels.shown), 1))

    @property
    def label_names_(self) -> np.ndarray:
        with self._locks.state:
            return self._labels().names_of(self._labels().shown)

    @property
    def n_samples_seen_(self) -> int:
        with self._locks.state:
            return int(self._fitted()._learner.n_seen)

    @property
    def n_features_in_(self) -> int:
        if (n_features := self._fitted()._schema.features.n_features) is None:
            raise AttributeError("Text has no n_features_in_.")
        return n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not (features := self._fitted()._schema.features).has_text_names:
            raise AttributeError("X had no column names, so there is no feature_names_in_.")
        return np.array(features.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_learner" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        rules = self._input_rules()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        tags.input_tags.sparse = rules.sparse
        tags.input_tags.allow_nan = rules.allow_nan
        tags.input_tags.positive_only = rules.positive_only
        tags.input_tags.string = rules.words
        return tags

    def _fitted(self) -> Self:
        if "_learner" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first."
            )
        return self

    def _labels(self) -> LabelSpace:
        return self._fitted()._schema.labels

    def _read(self, X: UserX) -> tuple["StreamClassifier", Features]:
        """Return the model that is to predict these rows, and the rows as it reads them."""
        self._fitted()._follow_parameters()
        return self, self._schema.features.check(X)

    def _in_parts(self, X: Features) -> Iterator[tuple[slice, Features]]:
        size = self._learner.task.part_size
        for start in range(0, X.shape[0], size):
            rows = slice(start, start + size)
            yield rows, X if X.shape[0] <= size else take(X, rows)

    def _decide(self, X: Features) -> SparseRows:
        cuts, floor = self._cuts()
        parts = [decide(self._learner.scores(part, floor), cuts) for _, part in self._in_parts(X)]
        return SparseRows.join(parts)

    @interruptible
    def _take(
        self,
        learn: Callable[[Given], _Result],
        X: UserX,
        y: UserY,
        classes: Column,
        columns: tuple[Column, ...],
        is_fit: bool = False,
    ) -> _Result:
        """Check labelled rows and learn them, or else leave the model as it was."""
        with self._locks.learning, self._locks.state:
            before, backup = self._snapshot(), None
            try:
                if is_fit or "_learner" not in before[0]:
                    self._check_parameters()
                    given = self._begin(X, y, classes, columns, is_fit)
                else:
                    self._get_ready(X)
                    if classes is not None:
                        self._schema.labels.check_classes(classes)
                    given = self._schema.read_labelled(X, y, *columns)
                is_new = self._learner is not before[0].get("_learner")
                if is_new or (given.rows.size and (backup := self._backup(given.rows))):
                    with self._locks.state:  # twice, so no refit lets others see what may be undone
                        result = learn(given)
                else:
                    result = learn(given)
            except BaseException as error:
                # After Ctrl-C, the rows that were learned stay learned.
                if isinstance(error, Exception) or not getattr(self, "n_samples_seen_", 0):
                    self._go_back(*before)
                    if backup is not None:
                        self._learner = backup()
                if "_learner" in vars(self):
                    self._schema.labels.keep_first(self._learner.task.n_labels)
                raise
            if self._schema.labels.n_labels > self._learner.task.n_labels:
                self._learner.grow(self._schema.labels.n_labels)
            if given.rows.size:
                self._schema.features.note_types(given.rows.X)
            return result

    def _answer_all(self, given: Given) -> BatchResult:
        """Test and then train. Answer in the caller's order, also for rows that were dropped."""
        rows, dropped, parts = given.rows, given.dropped, []
        places = rows.place
        if dropped is not None:
            for _, X in self._in_parts(dropped.X):
                parts.append(
                    self._answer(try_scores(self._learner, X, self._cuts()[1]), X.shape[0])
                )
            if not rows.size:
                return BatchResult(self._schema.labels, parts, None, [])
            places = np.r_[places, dropped.place]
        result = self._test_then_train(rows)
        return result if places is None else result._among(parts, places)

    def _answer(self, scores: Scores | None, n_rows: int) -> tuple[Rows, Scores]:
        """Return a part of a BatchResult."""
        scores = no_scores(n_rows) if scores is None else scores
        predicted = decide(scores, self._cuts()[0])
        if isinstance(scores, SparseRows):
            scores = worth_keeping(scores, predicted, FLOOR)
        return Rows(n_rows, predicted=predicted), scores

    def _snapshot(self) -> tuple[dict[str, Any], Any]:
        attributes = vars(self).copy()
        return attributes, self._schema.clock.origin if "_schema" in attributes else None

    def _go_back(self, attributes: dict[str, Any], origin: Any) -> None:
        self.__dict__ = attributes
        if "_schema" in attributes:
            self._schema.clock.origin = origin

    # What follows is a bare learner's way. The wrapper has its own.

    def _begin(
        self, X: UserX, y: UserY, classes: Column, columns: tuple[Column, ...], is_fit: bool
    ) -> Given:
        """Check the first batch, and become a model that has learned nothing."""
        labels = LabelSpace.of(y, classes, is_whole_stream=is_fit)
        schema = Schema(FeatureSchema(X, self._input_rules(), type(self).__name__), labels)
        given = schema.read_labelled(X, y, *columns)
        example = given.rows or given.dropped
        assert example is not None
        self._schema, self._learner = schema, self._new_learner(schema, example.X)
        return given

    def _follow_parameters(self) -> None:
        """Take up the parameters that may be changed between calls."""

    def _get_ready(self, X: UserX) -> None:
        """Prepare a fitted model for a call that changes it."""
        self._follow_parameters()

    def _try_to_learn_ahead(self, X: UserX, y: UserY) -> bool:
        """Learn a few rows without the work that a call may need, or else change nothing."""
        return False

    def _backup(self, rows: Rows) -> Callable[[], object] | None:
        """Return a function that gives the learner back as it is now, if the call may need it."""
        learner = self._learner.copy() if self._may_fail_midway(rows) else None
        return learner and (lambda: learner)

    def _may_fail_midway(self, rows: Rows) -> bool:
        """Whether an error could come after the call has changed something."""
        if not self._learner.may_fail:
            return False
        has_grown = self._schema.labels.n_labels > self._learner.task.n_labels
        return has_grown or len(rows) > self._batch_size()

    def _cuts(self) -> tuple[np.ndarray | None, float]:
        """Return the scores above which labels are on, and a score below which none matters."""
        return (EVEN_ODDS, FLOOR) if self._schema.labels.classes is None else (None, -np.inf)

    def _batch_size(self) -> int:
        return rows_in_a_batch("auto", self._learner.is_row_by_row)

    def _steps(self, rows: Rows, size: int, interrupt: DeferredInterrupt) -> Iterator[Rows]:
        if rows.id is not None:
            raise TypeError(f"{type(self).__name__} takes no ids. DriftAwareMultiLabel does.")
        self._learner.accept(rows)
        n_taken = 0
        for step in in_steps(self._learner, rows, self._schema.labels.n_labels, lambda: size):
            yield step
            n_taken += step.size
            if interrupt.is_pressed and rows.are_callers_first(n_taken):
                raise KeyboardInterrupt

    def _learn_whole_stream(self, rows: Rows) -> None:
        self._learn(rows)

    def _learn(self, rows: Rows) -> None:
        size = _ROWS_IN_A_STEP if self._learner.is_row_by_row else len(rows)
        with DeferredInterrupt() as interrupt:
            for step in self._steps(rows, size, interrupt):
                self._learner.learn(step)

    def _test_then_train(self, rows: Rows) -> BatchResult:
        size, parts = self._batch_size(), []
        is_row_by_row = self._learner.is_row_by_row and size == 1
        with DeferredInterrupt() as interrupt:
            for step in self._steps(rows, _ROWS_IN_A_STEP if is_row_by_row else size, interrupt):
                parts.append(self._answer(self._learner.test_then_learn(step, size), len(step)))
        return BatchResult(self._schema.labels, parts, None, [])

    def _has_probabilities(self) -> bool:
        return True

    def _input_rules(self) -> InputRules:
        raise NotImplementedError

    def _new_learner(self, schema: Schema, X: Features) -> Any:
        return clone(self)._learner_for(Task.of(schema))

    def _learner_for(self, task: Task) -> Learner:
        """Return a learner that has this unfitted estimator as its template."""
        raise NotImplementedError


def _if_any(learn: Callable[[Rows], None]) -> Callable[[Given], None]:
    return lambda given: learn(given.rows) if given.rows.size else None
