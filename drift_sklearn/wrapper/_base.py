"""What the wrapper shares with the timer that it is measured against."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from operator import length_hint
from typing import Self, TypeVar

import numpy as np
from scipy.special import expit
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from tqdm import tqdm

from .._input import Column, UserX, UserY
from .._input.features import FeatureSchema, InputRules
from .._input.frames import column_names
from .._input.grouping import shuffled_if_grouped
from .._input.label_edits import Label, LabelEdit, renaming, retirement
from .._input.schema import Given, Schema
from .._input.served import read_served
from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.tables import Features, count_rows
from .._saving import Plain
from .._support.interrupts import interruptible
from .._support.locks import Locks
from .._support.parameters import check_integer
from ..learners import OnlineLogistic
from ..learners._choice import rules_for
from ..learners._classifier import StreamClassifier
from ..learners._foreign.traits import is_frozen, is_native, is_stock, is_trained, layers
from ..learners._protocol import Estimator
from ..learners._result import BatchResult
from ..reporting import Report
from ._answers import Answers
from ._columns import Source, check_columns, names_in_order
from ._erasure import forget
from ._events import DriftEvent
from ._explanation import Explainer, Explanation
from ._log import Batch
from ._loop import Observer, Stream
from ._relabelling import edit_labels, relabel
from ._reports import report_of
from ._start import Plan, labels_of, new_stream
from ._threshold import Setting, point_out

_SECONDS_BEFORE_BAR = 2
_Result = TypeVar("_Result")


class BaseWrapper(MetaEstimatorMixin, StreamClassifier):
    """Serves an estimator, remembers what it served, and replaces it as its `_plan` says."""

    estimator: Estimator
    threshold: Setting
    batch_size: int | str
    min_precision: float | None = None
    verbose = False
    _learner: Stream
    _label_names: list[str] | None
    _is_standing_by: bool  # it holds a trained model, and has not had any rows yet
    _caches = "_locks", "_preview"
    _preview: "BaseWrapper | None" = None  # what it would be after the last rows that it predicted

    @classmethod
    def from_fitted(
        cls,
        estimator: Estimator,
        X: UserX = None,
        y: UserY = None,
        *,
        ids: Column = None,
        time: Column = None,
        label_names: Column | Mapping[str, int] = None,
        **params: object,
    ) -> Self:
        """Wrap a copy of a trained model. Until labels come, its output is that model's own.

        With `min_precision`, it serves nothing until then.

        Parameters
        ----------
        estimator : estimator
            A trained classifier or Pipeline, with or without ``partial_fit``. It is never
            changed, and one in a ``FrozenEstimator`` is never refitted.
        X, y : default=None
            The rows that it was trained on, as for :meth:`fit`. They are kept for refits, and
            teach the companion.
        ids : sequence of str or int, default=None
            What each of those rows is known by.
        time : sequence of dates or timestamps, default=None
            When each of those rows came.
        label_names : sequence of str or dict of str to int, default=None
            The name of each column that the model predicts, or each name's column. By default
            these are the columns of a frame `y`, or the sorted tags of `y`. The order is checked
            against what the model predicts for `X`.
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
        model._label_names = None if label_names is None else names_in_order(label_names)
        if X is None:
            model._stand_by()
        elif rows := model._go_on(X, y, (ids, time)).rows:
            rows = shuffled_if_grouped(rows)
            model._learner.learn_history(rows, model._schema.labels.n_labels)
            model._schema.features.note_types(rows.X)
        return model

    @interruptible
    def monitor(
        self, X: UserX, *, ids: Column = None, time: Column = None, served: UserX = None
    ) -> UserY:
        """Predict rows that have no labels yet, and remember what was served.

        The label-free detectors watch the predictions. Pass the rows to :meth:`partial_fit` when
        their labels come: late, in any order, or never. A call that fails changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.
        ids : sequence of str or int, default=None
            What each row is known by, in the whole stream. An id that is served twice counts
            once. Without ids, a row is known by its features, which must then be the same when
            its labels come.
        time : date, timestamp or a sequence of them, default=None
            When the rows came.
        served : array-like of shape (n_rows, n_labels) or sequence of lists of str, default=None
            What another process served for these rows: their tags, or what ``predict_proba`` gave.
            That may lack the columns of labels that have joined since.

        Returns
        -------
        y : ndarray or list of lists of str
            What :meth:`predict` returns. With `served`, those tags, or what those probabilities
            give at the present threshold.
        """
        with self._locks.state:
            before = self._fitted()._snapshot()
            try:
                self._get_ready(X)
                labels = self._schema.labels
                given = None if served is None else read_served(served, count_rows(X), labels)
                return labels.decode(self._learner.serve(self._schema.read(X, ids, time), given))
            except Exception:
                self._go_back(*before)
                raise

    @interruptible
    def forget(self, ids: Column) -> Self:
        """Remove rows' stored features, and the words seen only there. Save the model afterwards.

        :doc:`/erasing` says exactly what goes and what stays. Rows that come with these ids later
        are predicted, but neither stored nor learned. A call that fails changes nothing.

        Parameters
        ----------
        ids : str, int or a sequence of them
            The ids that the rows were given. One that the model does not know is no error.

        Returns
        -------
        self : object
            The model without those rows.

        Examples
        --------
        >>> import pickle
        >>> from drift_sklearn import DriftAwareMultiLabel
        >>> texts, tags = ["refund for ann quill", "cannot log in"], [["billing"], ["login"]]
        >>> model = DriftAwareMultiLabel().fit(texts, tags, ids=[17, 18])
        >>> b"quill" in pickle.dumps(model.forget([17]))
        False
        """
        with self._locks.learning, self._locks.state:
            self.estimator = forget(ids, self._caught_up(), self.estimator)
            self._preview = None
        return self

    @available_if(lambda self: self._has_decision_function())
    def decision_function(self, X: UserX) -> np.ndarray:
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
        with self._locks.state:
            model, X = self._read(X)
            return np.asarray(model._serving_estimator().decision_function(X))

    @interruptible
    def explain(self, X: UserX, k: int = 5) -> list[dict[Label, Explanation]]:
        """Say why each row gets the labels that :meth:`predict` gives it. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of str
            The features of each row.
        k : int, default=5
            Most features, and most similar rows, to list for a label.

        Returns
        -------
        explanations : list of dict
            For each row, a dict from each of its labels to a dict of plain values:

            - "probability": that at which it is served.
            - "features": the words or features that speak for it, each with the log-odds that it
              adds, the strongest first. It is empty unless the estimator is an ``OnlineLogistic``.
            - "similar_ids": the ids of similar earlier rows that have the label, the closest first.
            - "similar_rows": their row numbers, also of those that had no id.
            - "parts": log-odds that add up to those of "probability". They are those of all the
              "features", of the vote of "similar_rows", and of the "tag_name" being in the text,
              where these are known, and the "rest", such as how common the label is.

        Examples
        --------
        >>> from drift_sklearn import DriftAwareMultiLabel
        >>> texts, tags = ["refund my order", "my login fails"], [["billing"], ["account"]]
        >>> model = DriftAwareMultiLabel().fit(texts * 20, tags * 20, ids=range(40))
        >>> why = model.explain(["please refund me"])[0]["billing"]
        >>> why["features"][0][0], texts[why["similar_ids"][0] % 2]
        ('refund', 'refund my order')
        """
        check_integer(k, "k", 1)
        with self._locks.state:
            model, X = self._read(X)
            stream = model._learner
            stream.flush()
            return Explainer(stream.server, stream.log, model._schema, k).explain(X)

    @interruptible
    def rename_labels(self, mapping: Mapping[Label, Label]) -> Self:
        """Rename or merge labels, in the model and in all that it remembers. It raises no event.

        From then on an old name is read as the new one, in `y` and in `threshold`. Nothing is
        retrained. A call that fails changes nothing, and one that is repeated does no harm.

        Parameters
        ----------
        mapping : dict
            Each old name's new one. If a label has that name already, the two are merged. Labels
            that have no names are merged by their column numbers.

        Returns
        -------
        self : object
            The updated estimator.

        Examples
        --------
        >>> from drift_sklearn import DriftAwareMultiLabel
        >>> texts, tags = ["refund me", "wrong invoice"], [["refund"], ["invoice"]]
        >>> model = DriftAwareMultiLabel().fit(texts * 20, tags * 20)
        >>> model.rename_labels({"refund": "billing", "invoice": "billing"}).predict(texts)
        [['billing'], ['billing']]
        """
        return self._edit_labels(partial(renaming, mapping=mapping))

    @interruptible
    def retire_labels(self, names: Iterable[Label]) -> Self:
        """Stop serving labels, and ignore them in `y`, for good. It raises no event.

        They leave the report, and a model of tags drops them from ``label_names_``. In a label
        matrix their columns stay in place, and are 0.

        Parameters
        ----------
        names : list of str or int
            Entries of ``label_names_``.

        Returns
        -------
        self : object
            The updated estimator.

        Examples
        --------
        >>> from drift_sklearn import DriftAwareMultiLabel
        >>> texts, tags = ["refund me", "fax me"], [["refund"], ["fax"]]
        >>> model = DriftAwareMultiLabel().fit(texts * 20, tags * 20)
        >>> model.retire_labels(["fax"]).predict(texts)
        [['refund'], []]
        """
        return self._edit_labels(partial(retirement, names=names))

    def _edit_labels(self, check: Callable[[LabelSpace], LabelEdit]) -> Self:
        with self._locks.learning, self._locks.state:
            self._fitted()._follow_parameters()
            edit = check(self._schema.labels)
            if self._is_standing_by:  # its stream begins with the first rows
                self._schema.labels.edit(*edit)
            else:
                edit_labels(self._learner, edit)
            self._preview = None
        return self

    @interruptible
    def report(self) -> Report:
        """Say how the model is doing. It is cheap, and changes nothing.

        Returns
        -------
        report : Report
            The verdict, served and estimated scores, labels and events.
        """
        with self._locks.state:
            return report_of(self._caught_up())

    @property
    def estimator_(self) -> Estimator:
        with self._locks.state:
            # Other people's estimators know nothing of our locks, so one that learns is copied.
            return self._serving_estimator(as_copy=self._fitted()._learner.may_fail)

    @property
    def drift_events_(self) -> list[DriftEvent]:
        with self._locks.state:
            return [followup.event for followup in self._caught_up().events.up_to_date()]

    @property
    def threshold_(self) -> float | np.ndarray:
        with self._locks.state:
            cuts, labels = self._caught_up().server.cuts, self._schema.labels
            if isinstance(self.threshold, float) and self.min_precision is None:
                return self.threshold
            assert cuts is not None
            is_per_label = isinstance(self.threshold, str) and self.threshold == "f1_macro"
            if len(cuts) == 1 and not is_per_label:
                return float(expit(float(cuts[0])))
            return expit(cuts[np.minimum(labels.shown, len(cuts) - 1)].astype(float))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        *_, base = layers(self._base)
        if is_stock(base) and (base_tags := get_tags(base).classifier_tags) is not None:
            tags.classifier_tags.poor_score = base_tags.poor_score
        return tags

    def _attributes(self) -> Plain:
        if self.__sklearn_is_fitted__():
            self._caught_up().events.up_to_date()
        return super()._attributes()

    @property
    def _base(self) -> Estimator:
        return OnlineLogistic() if self.estimator is None else self.estimator

    def _plan(self) -> Plan:
        """Read the parameters that hold for a whole stream."""
        raise NotImplementedError

    def _policy(self) -> str:
        raise NotImplementedError

    def _begin(
        self, X: UserX, y: UserY, classes: Column, columns: tuple[Column, ...], is_fit: bool
    ) -> Given:
        self.from_fitted_, self._label_names = False, None
        if is_frozen(self._base) or (not is_fit and is_trained(self._base)):
            return self._go_on(X, y, columns)
        given = super()._begin(X, y, classes, columns, is_fit)
        self._start(self._schema, self._learner)
        return given

    def _new_learner(self, schema: Schema, X: Features) -> Stream:
        return new_stream(self._plan(), schema, X)

    def _go_on(self, X: UserX, y: UserY, columns: tuple[Column, ...]) -> Given:
        """Begin a stream with a copy of the trained estimator, and return its first rows."""
        features, checked = self._features_for_trained(X)
        labels, n_own = labels_of(self._base, checked, y, self._label_names)
        stand_in = self._learner if getattr(self, "_is_standing_by", False) else None
        if stand_in and self._schema.labels.is_edited:
            labels.take_edits(self._schema.labels)
        schema = Schema(features, labels)
        given = Given(schema.read(X)) if y is None else schema.read_labelled(X, y, *columns)
        labels.keeps_probabilities = self.from_fitted_
        self._start(schema, new_stream(self._plan(), schema, checked, n_own))
        if stand_in:
            self._learner.log.index.forget(np.empty(0, np.int64), stand_in.log.index.forgotten)
        if labels.map is not None:
            relabel(self._learner, labels.map)
        has_names = is_native(self._base) and self._base._schema.labels.names is not None
        if y is not None and not has_names:
            if self._label_names is None:
                is_table = column_names(y) is not None and labels.form != "tags"
                self._check_columns(given, n_own, "history's table" if is_table else "sorted tags")
            elif labels.form != "matrix" or column_names(y) is not None:
                self._check_columns(given, n_own, "label_names")
        return given

    def _check_columns(self, given: Given, n_own: int, source: Source) -> None:
        labels, server = self._schema.labels, self._learner.server
        if labels.names is not None and labels.classes is None and given.rows.size:
            score = partial(server.scores, floor=-np.inf)
            check_columns(score, given.rows, labels.names[:n_own], source)

    @interruptible
    def _try_to_learn_ahead(self, X: UserX, y: UserY) -> bool:
        with self._locks.learning, self._locks.state:
            if (stream := vars(self).get("_learner")) is None:
                return False
            self._follow_parameters()
            if not 0 < length_hint(y) <= stream.room:
                return False
            rows, labels = self._schema.read(X), self._schema.labels.encode(y)
            if labels.new_names or labels.known is not None or len(labels.on) != rows.size:
                return False
            rows.labels = labels.on
            stream.learn_ahead(rows, self._locks)
            self._schema.features.note_types(rows.X)
            return True

    def _take(
        self,
        learn: Callable[[Given], _Result],
        X: UserX,
        y: UserY,
        classes: Column,
        columns: tuple[Column, ...],
        is_fit: bool = False,
    ) -> _Result:
        if getattr(self, "from_fitted_", False) and not (is_fit or self._learner.n_seen):
            learn = partial(self._learn_first_labels, learn, y)
        return super()._take(learn, X, y, classes, columns, is_fit)

    def _learn_first_labels(
        self, learn: Callable[[Given], _Result], y: UserY, given: Given
    ) -> _Result:
        """Let the first `y` of a model that came with no history set the form of predictions."""
        labels = self._schema.labels
        if labels.form != "matrix" or self._learner.n_seen or not given.rows.size:
            return learn(given)
        before, first = labels.state(), LabelSpace.of(y)
        names = labels.names or first.names
        try:
            labels.restore({"form": first.form, "dtype": first.dtype, "names": names})
            if before["names"] is None:
                self._check_columns(given, labels.n_labels, "later table")
            return learn(given)
        except Exception:
            labels.restore(before)
            raise

    def _features_for_trained(self, X: UserX) -> tuple[FeatureSchema, Features]:
        features = FeatureSchema(X, self._input_rules(is_trained=True), type(self).__name__)
        if is_native(self._base):  # it knows its columns
            vars(features).update(vars(self._base._schema.features), owner=features.owner)
        return features, features.check(X)

    def _stand_by(self) -> None:
        """Hold a trained model until its first rows show what it takes and what it gives."""
        names = self._label_names
        features = FeatureSchema(None, InputRules(raw=True), type(self).__name__)
        labels = LabelSpace("matrix", len(names or ()), names)
        if is_native(self._base):  # it knows its labels
            labels = labels_of(self._base, None, None, names)[0]
        schema = Schema(features, labels)
        self._learner = new_stream(self._plan()._replace(threshold=0.5), schema, None, 0)
        self._schema, self._is_standing_by = schema, True

    def _start(self, schema: Schema, stream: Stream) -> None:
        self._schema, self._learner = schema, stream
        self._is_standing_by, self._preview = False, None
        self._follow_parameters()

    def _follow_parameters(self) -> None:
        others = self.min_precision, self.batch_size, self._policy()
        if not (self._is_standing_by or self._learner.follows(self.threshold, others)):
            self._check_parameters()
            self._learner.configure(self.threshold, *others)

    def _get_ready(self, X: UserX) -> None:
        if self._is_standing_by:
            self._go_on(X, None, ())
        self._follow_parameters()
        self._learner.flush()

    def _read(self, X: UserX) -> tuple["BaseWrapper", Features]:
        if not self._fitted()._is_standing_by:
            self._follow_parameters()
            return self, self._schema.features.check(X)
        # Predicting must not fix the form of the stream, so a twin does it.
        (features, checked), twin = self._features_for_trained(X), self._preview
        if twin is None or vars(twin._schema.features) != vars(features):
            twin = type(self).__new__(type(self))
            twin.__dict__.update(vars(self))
            twin._go_on(X, None, ())
        twin.__dict__.update(self.get_params(deep=False))
        twin._follow_parameters()
        self._preview = twin
        return twin, checked

    def _labels(self) -> LabelSpace:
        return (self._preview or self._fitted())._schema.labels

    def _caught_up(self) -> Stream:
        self._fitted()._follow_parameters()
        self._learner.catch_up()
        return self._learner

    def _last_positions(self, n_rows: int) -> np.ndarray:
        return np.arange(self._learner.log.n_rows - n_rows, self._learner.log.n_rows)

    def _statistic_at(self, positions: np.ndarray) -> np.ndarray | float:
        statistic = self._caught_up().log.served_at(positions).statistic
        return np.nan if statistic is None else statistic

    def _serving_estimator(self, as_copy: bool = False) -> Estimator:
        server, schema, locks = self._learner.server, self._schema, self._locks
        learner = server.model.learner
        if as_copy:
            learner, schema, locks = learner.copy(), deepcopy(schema), Locks()
        estimator = learner.as_estimator(schema, locks)
        return estimator if server.fixed_steps is None else server.fixed_steps.put_back(estimator)

    def _cuts(self) -> tuple[np.ndarray | None, float]:
        server = self._learner.server
        return server.cuts, server.threshold.floor

    def _batch_size(self) -> int:
        return self._learner.batch_size

    def _backup(self, rows: Rows) -> Callable[[], Stream] | None:
        stream = self._learner
        # A reset may bring a model whose first fit is still to come.
        is_foreseeable = rows.size <= stream.most_at_once and stream.policy != "reset"
        if self._may_fail_midway(rows) or not (is_foreseeable or stream.is_row_by_row):
            return stream.backup(rows)
        return None

    def _learn(self, rows: Rows) -> None:
        self._run(self._learner.log.sort_out(rows))

    def _run(self, batch: Batch, *observers: Observer) -> None:
        stream, n_labels = self._learner, self._schema.labels.n_labels
        if not self.verbose:
            stream.learn(batch, n_labels, self._locks, observers)
            return
        with tqdm(total=len(batch.rows), unit="row", delay=_SECONDS_BEFORE_BAR) as bar:
            observers += (lambda step, _: bar.update(len(step)),)
            stream.learn(batch, n_labels, self._locks, observers)

    def _learn_whole_stream(self, rows: Rows) -> None:
        point_out(self.threshold, self._schema.labels, are_misspelled=False)
        self._learn(rows)
        self._learner.end_fit(self._locks)

    def _test_then_train(self, rows: Rows) -> BatchResult:
        answers = Answers(self._caught_up(), self._learner.log.sort_out(rows))
        self._run(answers.batch, answers.note)
        return answers.result(self._schema.labels)

    def _input_rules(self, is_trained: bool = False) -> InputRules:
        return rules_for(self._base, is_trained)

    def _has_probabilities(self) -> bool:
        if self.__sklearn_is_fitted__() and self._learner.server.stage is not None:
            return True
        return hasattr(self._base, "predict_proba")

    def _has_decision_function(self) -> bool:
        is_bare = self.__sklearn_is_fitted__() and self._learner.server.stage is None
        return (
            is_bare
            and self._schema.labels.classes is not None
            and hasattr(self._serving_estimator(), "decision_function")
        )
