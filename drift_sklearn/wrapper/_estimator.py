"""The meta-estimator's public face."""

from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags

from .._core.classifier import StreamClassifier
from .._core.features import InputRules
from .._core.foreign import input_rules, is_stock, per_label_base, seeded_clone
from .._core.parameters import check_integer, check_option
from ..detectors import LD3, DriftDetector
from ..learners import OnlineLogistic
from ._adaptation import POLICIES, Adaptation
from ._adapters import as_learner, exposed
from ._batch import Pace
from ._events import DriftEvent
from ._stream import Stream
from ._track_record import TrackRecord


class DriftAwareMultiLabel(MetaEstimatorMixin, StreamClassifier):
    """Keep a multi-label classifier accurate on a stream that changes.

    Each row is predicted, the prediction is shown to a drift detector, and only then is the row
    learned. After an alarm the estimator is cloned and refitted on the rows since the change.

    Parameters
    ----------
    estimator : estimator, default=None
        A classifier with ``partial_fit`` (multi-label or binary), a ``ClassifierChain`` of one,
        or a Pipeline of steps that are stateless or have ``partial_fit``. Put any other in a
        :class:`~drift_sklearn.learners.WindowedClassifier`. None means
        :class:`~drift_sklearn.learners.OnlineLogistic`. It is cloned, never changed.
    detector : DriftDetector, default=None
        None means :class:`LD3`. It is cloned, never changed.
    on_drift : {"challenge", "refit", "reset", "ignore"}, default="challenge"
        "challenge" serves the refitted clone once it proves better, and "refit" at once.
        "reset" serves an empty clone, as the papers do. "ignore" only records the event.
    buffer_size : int, default=2000
        Most rows kept for refitting.
    batch_size : int or "auto", default="auto"
        Most rows predicted before they are learned; no row waits for a batch to fill. "auto" is
        1 for the compiled learners and 100 for others.
    max_retired : int, default=3
        Replaced models kept, to challenge again if their concept returns.
    max_events : int, default=1000
        Most events kept in `drift_events_`; the oldest go first.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator` if that is unseeded.

    Attributes
    ----------
    estimator_ : estimator
        The serving model.
    detector_ : DriftDetector
        The watching clone of `detector`.
    drift_events_ : list of DriftEvent
        One for each drift, oldest first.
    n_samples_seen_ : int
        Labelled rows learned.
    n_alarms_dismissed_ : int
        Alarms that gave no event, because another detector had reported the same change or
        because the predictions moved only as the model learned.
    classes_ : ndarray of shape (n_labels, 2) or (n_classes,)
        The values of each label, or the classes of a 1-D `y`.
    n_features_in_ : int
        Number of features, unless `X` is text.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names of `X`, if it has string names.

    Notes
    -----
    A change to `on_drift` or `batch_size` applies from the next call; a change to any other
    parameter, from the next `fit`.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(random_state=0)
    >>> model = DriftAwareMultiLabel().fit(stream.data, stream.target)
    >>> [(round(event.start, -2), event.outcome) for event in model.drift_events_]
    [(4000, 'promoted'), (8000, 'promoted')]
    """

    def __init__(
        self,
        estimator: Any = None,
        detector: DriftDetector | None = None,
        *,
        on_drift: str = "challenge",
        buffer_size: int = 2000,
        batch_size: int | str = "auto",
        max_retired: int = 3,
        max_events: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.detector = detector
        self.on_drift = on_drift
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.max_retired = max_retired
        self.max_events = max_events
        self.random_state = random_state

    def monitor(self, X: Any) -> np.ndarray:
        """Predict rows that have no labels yet, and let the label-free detectors watch.

        Pass the same rows to `partial_fit` when their labels come: late, in any order, or
        never. They are recognised by their features, so no detector counts them twice.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            Features.

        Returns
        -------
        y : ndarray of shape (n_rows, n_labels) or (n_rows,)
            What `predict` returns.
        """
        X = self._check_features(X)
        self._check_parameters()
        return self._target.decode(self._stream.monitor(X, self.on_drift))

    def set_params(self, **params: Any) -> "DriftAwareMultiLabel":
        """Set parameters, also those of the default estimator and detector.

        Parameters
        ----------
        **params : dict
            New values, such as ``detector__window_size=100``.

        Returns
        -------
        self : object
            The estimator.
        """
        for name, default in (("estimator", OnlineLogistic), ("detector", LD3)):
            is_tuned = any(key.startswith(f"{name}__") for key in params)
            if is_tuned and params.get(name, getattr(self, name)) is None:
                params[name] = default()
        super().set_params(**params)
        return self

    @property
    def estimator_(self) -> Any:
        return exposed(self._check_fitted()._serving)

    @property
    def detector_(self) -> DriftDetector:
        return self._check_fitted()._stream.detector

    @property
    def drift_events_(self) -> list[DriftEvent]:
        return self._check_fitted()._stream.events

    @property
    def n_alarms_dismissed_(self) -> int:
        return self._check_fitted()._stream.n_dismissed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base = per_label_base(self.estimator)
        base = self.estimator if base is None else base
        if is_stock(base) and (base_tags := get_tags(base).classifier_tags) is not None:
            tags.classifier_tags.poor_score = base_tags.poor_score
        return tags

    @property
    def _base(self) -> Any:
        return OnlineLogistic() if self.estimator is None else self.estimator

    @property
    def _serving(self) -> StreamClassifier:
        return self._stream.adaptation.serving

    def _check_parameters(self) -> None:
        check_option(self.on_drift, "on_drift", POLICIES)
        if not (isinstance(self.batch_size, str) and self.batch_size == "auto"):
            check_integer(self.batch_size, "batch_size, unless 'auto',", 1)

    def _input_rules(self) -> InputRules:
        return input_rules(self._base)

    def _has_probabilities(self) -> bool:
        if self.__sklearn_is_fitted__():
            return self._serving._has_probabilities()
        return hasattr(self._base, "predict_proba")

    def _start(self) -> None:
        check_integer(self.buffer_size, "buffer_size", 1)
        check_integer(self.max_retired, "max_retired", 0)
        check_integer(self.max_events, "max_events", 1)
        detector = LD3() if self.detector is None else self.detector
        if not isinstance(detector, DriftDetector):
            raise TypeError(
                f"detector must be a DriftDetector instance such as LD3(), got {detector!r}. "
                "One of river's goes in a RiverDetector."
            )
        detector.check_parameters()
        template = as_learner(seeded_clone(self._base, self.random_state))
        record, schemas = TrackRecord(self._target.n_labels), (self._features, self._target)
        adaptation = Adaptation(template, schemas, record, self.buffer_size, self.max_retired)
        names = self._target.names
        self._stream = Stream(clone(detector), adaptation, record, names, self.max_events)

    def _predict_then_learn(
        self, X: Any, Y: np.ndarray, statistic: np.ndarray | None = None
    ) -> np.ndarray:
        pace = Pace.of(self._serving, self.batch_size)
        try:
            return self._stream.learn(X, Y, self.on_drift, pace, statistic)
        finally:
            self.n_samples_seen_ = self._stream.n_learned

    def _learn(self, X: Any, Y: np.ndarray) -> None:
        self._predict_then_learn(X, Y)

    def _labels(self, X: Any) -> np.ndarray:
        return self._serving._labels(X)

    def _scores(self, X: Any) -> np.ndarray:
        return self._serving._scores(X)

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._serving._probabilities(X)
