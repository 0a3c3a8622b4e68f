"""The meta-estimator's public face."""

from typing import Self

from .._support.parameters import (
    Seed,
    check_batch_size,
    check_flag,
    check_integer,
    check_option,
    check_real,
    check_seed,
    check_unless,
)
from ..detectors import AllRound, DriftDetector
from ..learners import OnlineLogistic
from ..learners._choice import is_incremental
from ..learners._foreign.traits import check_classifier
from ..learners._protocol import Estimator
from ._base import BaseWrapper
from ._loop import POLICIES
from ._start import Plan
from ._threshold import Setting, check_threshold


def _check_detector(detector: object, name: str) -> None:
    if not isinstance(detector, DriftDetector):
        raise TypeError(
            f"{name} must be a DriftDetector instance such as LD3(), got {detector!r}. "
            "One of river's goes in a RiverDetector."
        )
    detector.check_parameters()


def _check_companion(companion: Estimator, name: str) -> None:
    if isinstance(companion, bool | str):
        raise TypeError(f'{name} must be "auto", None or an estimator, got {companion!r}.')
    if companion is not None:
        check_classifier(companion, name)
        if not is_incremental(companion):
            raise TypeError(f"{name} must be able to learn batch by batch, got {companion!r}.")


class DriftAwareMultiLabel(BaseWrapper):
    """Keep a multi-label classifier accurate on a stream that changes.

    Each row is predicted, the prediction is shown to a drift detector, and only then is the row
    learned. After an alarm the estimator is cloned and refitted, and the clone takes over once
    it proves better. To start from a model that is already trained, use :meth:`from_fitted`.

    Parameters
    ----------
    estimator : estimator, default=None
        Any classifier or Pipeline. None means :class:`~drift_sklearn.learners.OnlineLogistic`.
        One with ``partial_fit`` learns every row, and one with only ``fit`` is refitted on drift.
        It is never changed: ``fit`` starts from a clone, and a first ``partial_fit`` from a copy.
    detector : DriftDetector, default=None
        None means :class:`AllRound`. It is cloned, never changed.
    threshold : float, sequence, dict, "f1_micro" or "f1_macro", default=0.5
        The probability above which a label is predicted: one for all labels, one for each, or
        one for each of some names, which may join later. "f1_micro" tunes one threshold on what
        has been served, and "f1_macro" one for each label.
    min_precision : float, default=None
        A share between 0 and 1, such as 0.8. The threshold is raised, and never lowered, until that
        share of all served labels is right. Nothing is served until labelled rows show that it is.
    companion : "auto", None or estimator, default="auto"
        An online learner beside the estimator. A :doc:`second stage </second-stage>` turns the
        scores of both, and the tags of similar rows, into probabilities. "auto" puts
        :class:`~drift_sklearn.learners.OnlineLogistic` beside an estimator that has only ``fit``,
        and gives any other the second stage alone if it reads text or wide rows. None serves the
        estimator alone.
    on_drift : {"challenge", "refit", "reset", "ignore"}, default="challenge"
        "challenge" serves the refitted clone once it proves better, and "refit" without
        a trial. "reset" serves an empty clone, as the papers do. "ignore" only records the event.
    check_labels : bool, default=True
        Look out for labels that only repeat what was served, for broken ones, and for rows that
        are no fair sample. Each row is learned as far as it can be trusted. False believes all.
    buffer_size : int or "auto", default="auto"
        Most rows whose features are kept, for refits and to explain events. "auto" keeps 50,000
        for an estimator that has only ``fit``. Any other is refitted on at most 2,000, and
        16,384 are kept unless they are dense and wide.
        Together they take at most 3 KiB times this number, or 48 MiB if that is more, so large
        rows are kept in smaller numbers. The memory of similar rows holds about 32,768.
    batch_size : int or "auto", default="auto"
        Most rows predicted before they are learned; no row waits for a batch to fill. "auto" is
        1 for the compiled learners and 100 for others.
    max_retired : int, default=3
        Replaced models kept, to challenge again if their concept returns.
    max_events : int, default=1000
        Most events kept in `drift_events_`; the oldest go first.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator`, `companion` and `detector`, where those are unseeded.
    verbose : bool, default=False
        Show a progress bar for a call that learns for over two seconds.

    Attributes
    ----------
    estimator_ : estimator
        The serving model, without the companion and the second stage.
    detector_ : DriftDetector
        The watching clone of `detector`.
    drift_events_ : list of DriftEvent
        One for each lasting change, swap or broken feed, oldest first.
    threshold_ : float or ndarray of shape (n_labels,)
        The threshold in use now.
    label_names_ : ndarray of shape (n_labels,)
        The name of each label, or its column number if it has none. New labels join at the end.
    n_samples_seen_ : int
        Labelled rows taken, whether or not their labels were trusted.
    from_fitted_ : bool
        Whether :meth:`from_fitted` made it.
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
    A change to `threshold`, `min_precision`, `on_drift` or `batch_size` applies from the next call;
    a change to any other parameter, from the next `fit`.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(random_state=0)
    >>> model = DriftAwareMultiLabel().fit(stream.data, stream.target)
    >>> [(round(event.start, -2), event.outcome) for event in model.drift_events_]
    [(4000, 'promoted'), (8000, 'promoted')]
    """

    _constraints = {
        "estimator": (check_unless, None, check_classifier),
        "detector": (check_unless, None, _check_detector),
        "threshold": (check_threshold,),
        "min_precision": (check_unless, None, check_real, 0, 1),
        "companion": (check_unless, "auto", _check_companion),
        "on_drift": (check_option, POLICIES),
        "check_labels": (check_flag,),
        "buffer_size": (check_unless, "auto", check_integer, 1),
        "batch_size": (check_batch_size,),
        "max_retired": (check_integer, 0),
        "max_events": (check_integer, 1),
        "random_state": (check_seed,),
        "verbose": (check_flag,),
    }

    def __init__(
        self,
        estimator: Estimator = None,
        detector: DriftDetector | None = None,
        *,
        threshold: Setting = 0.5,
        min_precision: float | None = None,
        companion: Estimator = "auto",
        on_drift: str = "challenge",
        check_labels: bool = True,
        buffer_size: int | str = "auto",
        batch_size: int | str = "auto",
        max_retired: int = 3,
        max_events: int = 1000,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.detector = detector
        self.threshold = threshold
        self.min_precision = min_precision
        self.companion = companion
        self.on_drift = on_drift
        self.check_labels = check_labels
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.max_retired = max_retired
        self.max_events = max_events
        self.random_state = random_state
        self.verbose = verbose

    def set_params(self, **params: object) -> Self:
        """Set parameters, also those of the default estimator, companion and detector.

        Parameters
        ----------
        **params : dict
            New values, such as ``detector__window_size=100``.

        Returns
        -------
        self : object
            The estimator.
        """
        defaults = {"estimator": OnlineLogistic, "companion": OnlineLogistic, "detector": AllRound}
        for name, default in defaults.items():
            is_tuned = any(key.startswith(f"{name}__") for key in params)
            if is_tuned and isinstance(params.get(name, getattr(self, name)), str | None):
                params[name] = default()
        with self._locks.state:
            super().set_params(**params)
        return self

    @property
    def detector_(self) -> DriftDetector:
        with self._locks.state:
            return self._caught_up().watch.detector

    @property
    def n_alarms_dismissed_(self) -> int:
        with self._locks.state:
            return self._caught_up().events.n_dismissed

    def _plan(self) -> Plan:
        companion = self.companion
        if isinstance(companion, str) and not is_incremental(self._base):
            companion = OnlineLogistic()
        elif isinstance(companion, str) and self.on_drift == "reset":
            companion = None  # as in the papers, nothing outlasts the reset
        detector = AllRound() if self.detector is None else self.detector
        limits = self.buffer_size, self.max_retired, self.max_events, self.random_state
        return Plan(self._base, companion, detector, self.threshold, *limits, self.check_labels)

    def _policy(self) -> str:
        return self.on_drift
