"""The rival: a job that retrains a model on a timer."""

from dataclasses import replace

from .._input.features import InputRules
from .._support.parameters import Seed, check_batch_size, check_integer, check_seed, check_unless
from ..detectors import Periodic
from ..learners._foreign.traits import check_classifier, foreign_rules
from ..learners._protocol import Estimator
from ._base import BaseWrapper
from ._start import Plan
from ._threshold import Setting, check_threshold

_MAX_EVENTS = 1000


class RetrainOnTimer(BaseWrapper):
    """Retrain a model on its stored history every `period` rows: the baseline to beat.

    It has the methods of :class:`DriftAwareMultiLabel`, and the same tuned thresholds and handling
    of late labels, so that the two can be compared on equal terms. Each refit is an event.
    It believes every label.

    Parameters
    ----------
    estimator : estimator
        A classifier or Pipeline with ``fit``. It is never changed.
    period : int, default=1000
        Rows served from one refit to the next. A refit uses the labels that have come by then.
    threshold : float, sequence, dict, "f1_micro" or "f1_macro", default=0.5
        As in :class:`DriftAwareMultiLabel`.
    buffer_size : int or "auto", default="auto"
        Most rows of history. "auto" is 50,000.
    batch_size : int or "auto", default="auto"
        Most rows predicted before their labels are used. "auto" is 100.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator` if that is unseeded.

    Attributes
    ----------
    estimator_ : estimator
        The latest fit.
    drift_events_ : list of DriftEvent
        One for each refit, with its cost.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from drift_sklearn import RetrainOnTimer
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(1500, n_features=8, random_state=0)
    >>> X, Y = stream.data, stream.target
    >>> trained = DecisionTreeClassifier().fit(X[:500], Y[:500])
    >>> timer = RetrainOnTimer.from_fitted(trained, X[:500], Y[:500], period=400)
    >>> [event.refit_rows for event in timer.partial_fit(X[500:], Y[500:]).drift_events_]
    [900, 1300]
    """

    _constraints = {
        "estimator": (check_classifier,),
        "period": (check_integer, 1),
        "threshold": (check_threshold,),
        "buffer_size": (check_unless, "auto", check_integer, 1),
        "batch_size": (check_batch_size,),
        "random_state": (check_seed,),
    }

    def __init__(
        self,
        estimator: Estimator,
        period: int = 1000,
        *,
        threshold: Setting = 0.5,
        buffer_size: int | str = "auto",
        batch_size: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.period = period
        self.threshold = threshold
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.random_state = random_state

    def _plan(self) -> Plan:
        parts = self.estimator, None, Periodic(self.period), self.threshold
        return Plan(
            *parts,
            self.buffer_size,
            0,
            _MAX_EVENTS,
            self.random_state,
            checks_labels=False,
            is_static=True,
        )

    def _policy(self) -> str:
        return "retrain"

    def _input_rules(self, is_trained: bool = False) -> InputRules:
        return replace(foreign_rules(self.estimator), raw=True)
