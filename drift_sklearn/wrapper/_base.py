"""What the wrapper shares with the timer that it is measured against."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from operator import is_not
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if
from tqdm import tqdm

from .._input.features import FeatureSchema, InputRules
from .._input.frames import column_names
from .._input.grouping import shuffled_if_grouped
from .._input.schema import Schema
from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.scores import to_scores
from .._rows.tables import count_rows
from ..learners import OnlineLogistic
from ..learners._choice import rules_for
from ..learners._classifier import StreamClassifier
from ..learners._foreign.traits import is_frozen, is_stock, is_trained, layers
from ..learners._pace import Pace
from ..learners._result import BatchResult
from ..reporting import Report, make_report
from ._assembly import Plan, assemble, schema_for_trained
from ._events import DriftEvent, event_as_row
from ._stream import Settings, Steps, Stream
from ._threshold import make_cutoff

_SECONDS_BEFORE_BAR = 2


class StreamKeeper(MetaEstimatorMixin, StreamClassifier):
    """Serves an estimator, remembers what it served, and replaces it as its `_plan` says."""

    estimator: Any
    threshold: Any
    batch_size: Any
    verbose = False
    _learner: Stream
    _live: tuple[Any, ...] | None = None  # the parameters that `_settings` were made from
    _settings: Settings

    _label_names: list[Any] | None

    @classmethod
    def from_fitted(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        time: Any = None,
        label_names: Any = None,
        **params: Any,
    ) -> Self:
        """Wrap a copy of a trained model. Until labels come, its output is that model's own.

        Parameters
        ----------
        estimator : estimator
            A trained classifier or Pipeline, with or without ``partial_fit``. It is never
            changed, and one in a ``FrozenEstimator`` is never refitted.
        X, y : default=None
            The rows that it was trained on, as for :meth:`fit`. They are kept for refits, and
            teach the companion.
        time : sequence of dates or timestamps, default=None
            When each of those rows came.
        label_names : sequence of str, default=None
            The name of each column that the model predicts. By default these are the columns of
            a frame `y`, or the sorted tags of `y`.
        **params : dict
            The other parameters of the class.

        Returns
        -------
        model : object
            A fitted wrapper.
        """
        if (X is None) != (y is None):
            raise ValueError("Give from_fitted both X and y, or neither.")
        model = cls(estimator, **params)
        model._check_parameters()
        if not is_trained(estimator):
            raise ValueError(
                f"{estimator!r} has not been trained. Fit it, or pass it to {cls.__name__}()."
            )
        model.estimator = estimator if is_frozen(estimator) else deepcopy(estimator)
        model.from_fitted_ = True
        model._label_names = None if label_names is None else list(label_names)
        if X is None:
            model._stand_by()
        else:
            rows = model._go_on(X, y, {"time": time})
            model._learner.learn_history(shuffled_if_grouped(rows), teaches_model=False)
        return model

    def monitor(self, X: Any, *, ids: Any = None, time: Any = None, served: Any = None) -> Any:
        """Predict rows that have no labels yet, and remember what was served.

        The label-free detectors watch the predictions. Pass the rows to :meth:`partial_fit` when
        their labels come: late, in any order, or never.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.
        ids : sequence of str or int, default=None
            What each row is known by. An id that is served twice counts once. Without ids, a
            row is known by its features, which must then be the same when its labels come.
        time : date, timestamp or a sequence of them, default=None
            When the rows came.
        served : array-like of shape (n_rows, n_labels), default=None
            What ``predict_proba`` gave for these rows in another process. It may lack the
            columns of labels that have joined since.

        Returns
        -------
        y : ndarray or list of lists of str
            What :meth:`predict` returns, or what `served` gives at the present threshold.
        """
        with self._lock:
            self._fitted()._prepare(X)
            schema = self._schema
            given = None if served is None else _check_served(served, X, schema.labels)
            rows = schema.read(X, ids, time)
            if rows.size == 1 and given is None and self._settings.may_wait:
                return schema.labels.answer(
                    self._learner.monitor_one(rows, self._settings), self._cuts()[0]
                )
            return schema.labels.decode(self._learner.monitor(rows, given, self._settings))

    @available_if(lambda self: self._has_decision_function())
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's own ``decision_function``. It exists only for a 1-D `y`.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.

        Returns
        -------
        scores : ndarray of shape (n_rows,) or (n_rows, n_classes)
            As the estimator gives them.
        """
        with self._lock:
            X = self._check_features(X)
            return np.asarray(self.estimator_.decision_function(X))

    def report(self) -> Report:
        """Say how the model is doing. It is cheap, and changes nothing.

        Returns
        -------
        report : Report
            Served and estimated scores, labels and events.
        """
        with self._lock:
            stream = self._settled()
            events = [event_as_row(event) for event in stream.journal.events]
            waiting = stream.intake.n_waiting, stream.intake.pending
            return make_report(stream.store, stream.archive, *waiting, events, self._schema)

    @property
    def estimator_(self) -> Any:
        with self._lock:
            return self._settled().server.model.learner.as_estimator(self._schema)

    @property
    def drift_events_(self) -> list[DriftEvent]:
        with self._lock:
            return self._settled().journal.events

    @property
    def threshold_(self) -> Any:
        with self._lock:
            cuts, labels = self._settled().server.cutoff.cuts, self._schema.labels
            if isinstance(self.threshold, float):
                return self.threshold
            assert cuts is not None
            is_per_label = isinstance(self.threshold, str) and self.threshold == "f1_macro"
            if len(cuts) == 1 and not is_per_label:
                return float(expit(float(cuts[0])))
            return expit(cuts[np.minimum(np.arange(labels.n_labels), len(cuts) - 1)].astype(float))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        *_, base = layers(self._base)
        if is_stock(base) and (base_tags := get_tags(base).classifier_tags) is not None:
            tags.classifier_tags.poor_score = base_tags.poor_score
        return tags

    def _attributes(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            self._settled()
        return {
            key: one
            for key, one in super()._attributes().items()
            if key not in ("_live", "_settings")
        }

    @property
    def _base(self) -> Any:
        return OnlineLogistic() if self.estimator is None else self.estimator

    def _plan(self) -> Plan:
        """Read the parameters that hold for a whole stream."""
        raise NotImplementedError

    def _policy(self) -> Any:
        raise NotImplementedError

    def _live_parameters(self) -> tuple[Any, ...]:
        """Return the parameters that may change between calls, the threshold first."""
        return self.threshold, self.batch_size

    def _begin(
        self, X: Any, y: Any, classes: Any, columns: dict[str, Any], is_whole_stream: bool
    ) -> Rows:
        self.from_fitted_, self._label_names = False, None
        if is_frozen(self._base) or (not is_whole_stream and is_trained(self._base)):
            return self._go_on(X, y, columns)
        return super()._begin(X, y, classes, columns, is_whole_stream)

    def _go_on(self, X: Any, y: Any, columns: dict[str, Any]) -> Any:
        """Begin a stream with a copy of the trained estimator, and return its first rows."""
        features = FeatureSchema(X, self._input_rules(is_trained=True), type(self).__name__)
        schema, n_own = schema_for_trained(self._base, features, X, y, self._label_names)
        rows = None if y is None else schema.read_labelled(X, y, **columns)
        self._adopt(schema, assemble(self._plan(), schema, n_own))
        schema.labels.keeps_probabilities = self.from_fitted_
        return rows

    def _stand_by(self) -> None:
        """Hold a trained model until its first rows show what it takes and what it gives."""
        names = self._label_names and [str(name) for name in self._label_names]
        features = FeatureSchema(None, InputRules(raw=True), type(self).__name__)
        schema = Schema(features, LabelSpace("matrix", len(names or ()), names))
        self._adopt(
            schema, assemble(self._plan()._replace(threshold=0.5), schema, None, is_idle=True)
        )
        self._is_standing_by = True

    def _new_learner(self, schema: Schema) -> Stream:
        return assemble(self._plan(), schema, None)

    def _adopt(self, schema: Schema, learner: Any) -> Self:
        self._is_standing_by, self._threshold_in_use = False, deepcopy(self.threshold)
        self._live = None
        super()._adopt(schema, learner)
        self._apply_parameters()
        return self

    def _prepare(self, X: Any) -> None:
        if self._is_standing_by:
            self._go_on(X, None, {})
        known, live = self._live, self._live_parameters()
        if known is None or any(map(is_not, known, live)):
            self._apply_parameters()

    def _apply_parameters(self) -> None:
        self._check_parameters()
        stream, server = self._learner, self._learner.server
        if self._live is not None:
            stream.settle(self._settings)
        if not np.array_equal(self.threshold, self._threshold_in_use):
            stream.set_cutoff(make_cutoff(self.threshold, self._schema.labels))
            self._threshold_in_use = deepcopy(self.threshold)
        pace = Pace(server.model.learner.is_row_by_row and server.blend is None, self.batch_size)
        policy = self._policy()
        may_wait = pace.is_row_by_row and policy.holds_trials
        settings = Settings(policy, pace, partial(_paused, self._lock), may_wait)
        self._live, self._settings = self._live_parameters(), settings

    def _settled(self) -> Stream:
        stream = self._fitted()._learner
        if not self._is_standing_by:
            self._prepare(None)
            stream.settle(self._settings)
        return stream

    def _accept(self, rows: Rows) -> None:
        self._learner.server.model.learner.accept(rows)

    def _cuts(self) -> tuple[np.ndarray | None, float]:
        cutoff = self._learner.server.cutoff
        return cutoff.cuts, cutoff.floor

    def _learn(self, rows: Rows, steps: Steps | None = None) -> Any:
        if not self.verbose:
            return self._learner.learn(rows, self._settings, steps)
        with tqdm(total=len(rows), unit="row", delay=_SECONDS_BEFORE_BAR) as bar:
            return self._learner.learn(rows, self._settings._replace(progress=bar.update), steps)

    def _learn_whole_stream(self, rows: Rows) -> None:
        shuffled = shuffled_if_grouped(rows)
        if shuffled is rows and not self._learner.server.model.learner.is_static:
            self._learn(rows)
        else:
            self._learner.learn_history(shuffled, teaches_model=True)

    def _test_then_train(self, rows: Rows) -> BatchResult:
        journal = self._settled().journal
        steps: Steps = []
        n_listed, order = journal.n_listed, self._learn(rows, steps)
        events = journal.events[max(len(journal.events) - (journal.n_listed - n_listed), 0) :]
        return BatchResult(self._schema.labels, steps, order, events)

    def _input_rules(self, is_trained: bool = False) -> InputRules:
        return rules_for(self._base, is_trained)

    def _has_probabilities(self) -> bool:
        if self.__sklearn_is_fitted__() and self._learner.server.blend is not None:
            return True
        return hasattr(self._base, "predict_proba")

    def _has_decision_function(self) -> bool:
        is_bare = self.__sklearn_is_fitted__() and self._learner.server.blend is None
        return (
            is_bare
            and self._schema.labels.classes is not None
            and hasattr(self.estimator_, "decision_function")
        )


@contextmanager
def _paused(lock: Any) -> Iterator[None]:
    lock.release()
    try:
        yield
    finally:
        lock.acquire()


def _check_served(served: Any, X: Any, labels: LabelSpace) -> np.ndarray:
    names = column_names(served)
    if names is not None and labels.names is not None and names != labels.names[: len(names)]:
        raise ValueError("The columns of served must be in the order of label_names_.")
    probabilities = check_array(served, input_name="served")
    n_rows, width = probabilities.shape
    if (
        n_rows != count_rows(X)
        or width > labels.n_labels
        or (labels.names is None and width < labels.n_labels)
    ):
        raise ValueError(
            f"served has shape {probabilities.shape}, not {(count_rows(X), labels.n_labels)}."
        )
    if not 0 <= probabilities.min() <= probabilities.max() <= 1:
        raise ValueError("served must hold probabilities, from 0 to 1.")
    return to_scores(probabilities)
