"""The public methods that the wrapper and every learner share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._input.features import FeatureSchema, InputRules
from .._input.grouping import shuffled_if_grouped
from .._input.schema import Schema
from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.scores import EVEN_ODDS, FLOOR, decide, or_nothing, row_correctness, top_scores
from .._rows.tables import take
from .._saving import SavedEstimator
from .._support.interrupts import DeferredInterrupt
from .._support.parameters import check_constraints, check_integer
from ._pace import Pace
from ._protocol import Learner, Task, batches
from ._result import BatchResult

_ROWS_AT_ONCE = 1024  # bounds scratch memory, and the wait after Ctrl-C


class StreamClassifier(ClassifierMixin, SavedEstimator):
    """Checks input once, under a lock, and passes it to a Learner."""

    _schema: Schema
    _learner: Any

    def fit(self, X: Any, y: Any, *, time: Any = None) -> Self:
        """Forget everything, then learn the rows in one pass and in order, as a stream.

        Rows that are grouped by label and have no `time` are no stream, so they are shuffled.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.
        y : array-like, sparse matrix, DataFrame or sequence of lists of str
            A 0/1 label matrix, the tags of each row, or one class for each row. What a masked
            array hides is unknown.
        time : sequence of dates or timestamps, default=None
            When each row came.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._learning, self._lock:
            self._learn_first_batch(self._learn_whole_stream, X, y, None, {"time": time}, True)
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        ids: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        known: Any = None,
    ) -> Self:
        """Continue the stream. A batch that is refused changes nothing.

        Parameters
        ----------
        X, y
            As for :meth:`fit`. New tags, and new columns of a label frame, become new labels.
        classes : array-like, default=None
            All classes. Needed only on the first call, and only for a 1-D `y`.
        ids : sequence of str or int, default=None
            The ids that the rows had in ``monitor``. Labels sent again for an id replace the
            old ones. Only :class:`~drift_sklearn.DriftAwareMultiLabel` takes ids.
        time : date, timestamp or a sequence of them, default=None
            When each row came. A row that ``monitor`` dated keeps that date.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row teaches.
        known : array-like, sparse matrix, DataFrame or sequence of lists of str, default=None
            The labels of each row that somebody checked. The others teach nothing.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._continue(self._learn, X, y, classes, ids, time, sample_weight, known)
        return self

    def test_then_train(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        ids: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        known: Any = None,
    ) -> BatchResult:
        """Do what :meth:`partial_fit` does, and return what was predicted before learning.

        Parameters
        ----------
        X, y, classes, ids, time, sample_weight, known
            As for :meth:`partial_fit`.

        Returns
        -------
        result : BatchResult
            The predictions, the detector's statistic and the new events.
        """
        arguments = X, y, classes, ids, time, sample_weight, known
        result: BatchResult = self._continue(self._test_then_train, *arguments)
        return result

    def predict(self, X: Any) -> Any:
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
        with self._lock:
            X = self._check_features(X)
            cuts, floor = self._cuts()
            return self._schema.labels.answer(self._learner.scores(X, floor), cuts)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> np.ndarray:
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
        with self._lock:
            X = self._check_features(X)
            return self._schema.labels.decode_probabilities(self._learner.probabilities(X))

    def predict_top(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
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
        with self._lock:
            X, labels = self._check_features(X), self._schema.labels
            parts = [
                top_scores(self._learner.scores(part, -np.inf), k, labels.n_labels, labels.form)
                for start in range(0, X.shape[0], _ROWS_AT_ONCE)
                for part in [take(X, slice(start, start + _ROWS_AT_ONCE))]
            ]
            columns, probabilities = map(np.vstack, zip(*parts, strict=True))
            return labels.names_of(columns), probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose known labels are all predicted right. Changes nothing.

        Parameters
        ----------
        X, y
            As for :meth:`fit`.
        sample_weight : array-like of shape (n_rows,), default=None
            Weight of each row.

        Returns
        -------
        accuracy : float
            Subset accuracy.
        """
        with self._lock:
            checked, labels = self._check_features(X), self._schema.labels
            if labels.classes is not None:  # a class that is new to the model is just a miss
                return float(super().score(X, y, sample_weight))
            cuts, floor = self._cuts()
            predicted = decide(self._learner.scores(checked, floor), cuts)
            true = labels.encode(y)
        if len(true.on) != len(predicted):
            raise ValueError(f"X has {len(predicted)} rows, but y has {len(true.on)}.")
        if true.known is not None:
            predicted = predicted.where(predicted.also_in(true.known))
        is_right = row_correctness(predicted, true.on, "exact")
        return float(np.average(is_right, weights=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        labels = self._fitted()._schema.labels
        if labels.classes is not None:
            return labels.classes
        # The one shape that suits both the ranking scorers and cross_val_predict.
        return np.tile(np.array([0, 1], labels.dtype), (labels.n_labels, 1))

    @property
    def label_names_(self) -> np.ndarray:
        labels = self._fitted()._schema.labels
        return labels.names_of(np.arange(labels.n_labels))

    @property
    def n_samples_seen_(self) -> int:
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

    def _continue(
        self, learn: Callable[[Rows], Any], X: Any, y: Any, classes: Any, *rest: Any
    ) -> Any:
        with self._learning, self._lock:
            if not self.__sklearn_is_fitted__():
                columns = dict(zip(("ids", "time", "sample_weight", "known"), rest, strict=True))
                return self._learn_first_batch(learn, X, y, classes, columns, False)
            self._prepare(X)
            schema, n_labels = self._schema, self._schema.labels.n_labels
            if classes is not None:
                schema.labels.check_classes(classes)
            rows = schema.read_labelled(X, y, *rest, self._accept)  # type: ignore[call-arg]
            if schema.labels.n_labels != n_labels:
                self._learner.grow(schema.labels.n_labels)
            return learn(rows)

    def _learn_first_batch(
        self,
        learn: Callable[[Rows], Any],
        X: Any,
        y: Any,
        classes: Any,
        columns: dict[str, Any],
        is_whole_stream: bool,
    ) -> Any:
        self._check_parameters()
        before = dict(vars(self))
        rows = self._begin(X, y, classes, columns, is_whole_stream)
        try:
            self._accept(rows)
            return learn(rows)
        except BaseException:
            if not self._learner.n_seen:
                self.__dict__ = before
            raise

    def _begin(
        self, X: Any, y: Any, classes: Any, columns: dict[str, Any], is_whole_stream: bool
    ) -> Rows:
        """Check the first batch, and become a model that has learned nothing."""
        schema = self._new_schema(X, LabelSpace.of(y, classes, is_whole_stream=is_whole_stream))
        rows = schema.read_labelled(X, y, **columns)
        self._adopt(schema, self._new_learner(schema))
        return rows

    def _new_schema(self, X: Any, labels: LabelSpace) -> Schema:
        return Schema(FeatureSchema(X, self._input_rules(), type(self).__name__), labels)

    def _adopt(self, schema: Schema, learner: Any) -> Self:
        self._schema, self._learner = schema, learner
        return self

    def _fitted(self) -> Self:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first."
            )
        return self

    def _check_features(self, X: Any) -> Any:
        self._fitted()._prepare(X)
        return self._schema.features.check(X)

    def _learn_whole_stream(self, rows: Rows) -> None:
        self._learn(shuffled_if_grouped(rows))

    # What follows is a bare learner's way. The wrapper has its own.

    def _check_parameters(self) -> None:
        check_constraints(self, self._constraints)

    def _prepare(self, X: Any) -> None:
        """Get ready for a call on a fitted model, whose parameters may have been changed."""

    def _accept(self, rows: Rows) -> None:
        if rows.id is not None:
            raise TypeError(f"{type(self).__name__} takes no ids. DriftAwareMultiLabel does.")
        self._learner.accept(rows)

    def _cuts(self) -> tuple[np.ndarray | None, float]:
        """Return the scores above which labels are on, and a score below which none matters."""
        return (EVEN_ODDS, FLOOR) if self._schema.labels.classes is None else (None, -np.inf)

    def _pace(self) -> Pace:
        return Pace(self._learner.is_row_by_row, "auto")

    def _learn(self, rows: Rows) -> None:
        with DeferredInterrupt() as interrupt:
            for batch in batches(rows, _ROWS_AT_ONCE if self._learner.is_row_by_row else len(rows)):
                self._learner.learn(batch)
                interrupt.checkpoint()

    def _test_then_train(self, rows: Rows) -> BatchResult:
        pace, steps = self._pace(), []
        with DeferredInterrupt() as interrupt:
            for batch in batches(rows, pace.step(_ROWS_AT_ONCE)):
                scores = or_nothing(pace.run(self._learner, batch), len(batch))
                steps.append((Rows(len(batch), predicted=decide(scores, self._cuts()[0])), scores))
                interrupt.checkpoint()
        return BatchResult(self._schema.labels, steps, None, [])

    def _has_probabilities(self) -> bool:
        return True

    def _input_rules(self) -> InputRules:
        raise NotImplementedError

    def _new_learner(self, schema: Schema) -> Any:
        return clone(self)._learner_for(Task.of(schema))

    def _learner_for(self, task: Task) -> Learner:
        """Return a learner that has this unfitted estimator as its template."""
        raise NotImplementedError
