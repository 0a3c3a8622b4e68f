"""Test-then-train evaluation."""

import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from .._core.classifier import check_batch
from .._core.foreign import is_native
from .._core.parameters import check_flag, check_integer
from .._core.rows import take
from ..detectors import Periodic
from ..wrapper import DriftAwareMultiLabel, DriftEvent
from ..wrapper._batch import Pace
from ._metrics import REPORTED, compute_scores

_STEPS_BETWEEN_UPDATES = 4
_SECONDS_BEFORE_BAR = 2


@dataclass(eq=False)
class PrequentialResult:
    """The outcome of :func:`evaluate_prequential`.

    Attributes
    ----------
    scores : dict of str to float
        "f1_micro", "f1_macro", "f1_samples", "jaccard_micro", "jaccard_samples",
        "precision_micro", "recall_micro", "hamming_loss" and (subset) "accuracy". As in
        scikit-learn, 0/0 counts as 0.
    drift_events : list of DriftEvent
        Empty for a bare estimator.
    estimator : estimator
        The clone, after the last row.
    y_true, y_pred : ndarray of shape (n_rows, n_labels) or (n_rows,)
        The labels, and each row's prediction from before its labels were known.
    statistic : ndarray of shape (n_rows,)
        The detector's statistic; NaN while it warms up, and for a bare estimator.
    seconds : float
        Time spent predicting, watching, learning and adapting.

    Examples
    --------
    >>> from drift_sklearn.evaluation import evaluate_prequential
    >>> from drift_sklearn.learners import OnlineLogistic
    >>> result = evaluate_prequential(OnlineLogistic(), [[1.0]] * 4, [[1, 0]] * 4)
    >>> result.scores["accuracy"]
    0.75
    """

    scores: dict[str, float]
    drift_events: list[DriftEvent]
    estimator: Any
    y_true: np.ndarray = field(repr=False)
    y_pred: np.ndarray = field(repr=False)
    statistic: np.ndarray = field(repr=False)
    seconds: float


def evaluate_prequential(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    batch_size: int | str = "auto",
    delay: int = 0,
    progress: bool = True,
) -> PrequentialResult:
    """Stream rows through a clone of an estimator, predicting each before it is learned.

    Parameters
    ----------
    estimator : estimator
        A :class:`~drift_sklearn.DriftAwareMultiLabel`, or anything that it can wrap.
    X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
        Features, in stream order.
    y : array-like, sparse matrix or DataFrame of shape (n_rows, n_labels) or (n_rows,)
        True labels.
    batch_size : int or "auto", default="auto"
        Rows predicted before they are learned. "auto" leaves it to the estimator.
    delay : int, default=0
        Further rows that are served, through ``monitor``, before a row's labels arrive.
    progress : bool, default=True
        Show a progress bar once the run has taken two seconds.

    Returns
    -------
    result : PrequentialResult
        Predictions, scores, events and the final estimator.

    Warns
    -----
    UserWarning
        If the stream ended before the detector could first fire.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> from drift_sklearn.evaluation import evaluate_prequential
    >>> stream = make_drifting_stream(random_state=0)
    >>> result = evaluate_prequential(DriftAwareMultiLabel(), stream.data, stream.target)
    >>> len(result.drift_events), result.scores["f1_micro"] > 0.8
    (2, True)
    """
    check_integer(delay, "delay", 0)
    check_flag(progress, "progress")
    is_wrapped = isinstance(estimator, DriftAwareMultiLabel)
    model = clone(estimator) if is_wrapped else unwatched(estimator)
    if batch_size != "auto":
        model.set_params(batch_size=batch_size)
    features, target = model._infer_schemas(X, y, None, is_whole_stream=True)
    X, Y = check_batch(features, target, X, y)
    model._begin(features, target)
    if is_wrapped and len(Y) < model.detector_.warm_up:
        warnings.warn(
            f"The stream ended after {len(Y):,} rows, before {model.detector_!r} could first "
            f"fire: it needs {model.detector_.warm_up:,}. Use a shorter window, or LabelScan.",
            UserWarning,
            stacklevel=2,
        )

    statistic, began = np.full(len(Y), np.nan), time.perf_counter()
    with tqdm(total=len(Y), unit="row", delay=_SECONDS_BEFORE_BAR, disable=not progress) as bar:
        predicted = _run(model, X, Y, delay, statistic if is_wrapped else None, bar)
    seconds = time.perf_counter() - began

    final, events = model, model.drift_events_
    # Other people's estimators have learned a one-hot matrix in place of a 1-D y.
    if not is_wrapped and (is_native(model.estimator_) or not target.is_single_label):
        final = model.estimator_
    if isinstance(final, Pipeline):
        events = getattr(final[-1], "drift_events_", [])
    scores = compute_scores(Y, predicted, REPORTED)
    y_true, y_pred = target.decode(Y), target.decode(predicted)
    return PrequentialResult(scores, events, final, y_true, y_pred, statistic, seconds)


def unwatched(estimator: Any) -> DriftAwareMultiLabel:
    """Borrow the wrapper's handling of estimators, with a detector that never fires."""
    if estimator is None:
        raise TypeError("estimator must be an estimator, got None.")
    return DriftAwareMultiLabel(estimator, Periodic(2**62), on_drift="ignore", buffer_size=1)


def _run(
    model: DriftAwareMultiLabel,
    X: Any,
    Y: np.ndarray,
    delay: int,
    statistic: np.ndarray | None,
    bar: Any,
) -> np.ndarray:
    pace, predicted = Pace.of(model._serving, model.batch_size), np.empty_like(Y)
    size = pace.size * _STEPS_BETWEEN_UPDATES
    if delay:
        size = 1 if pace.exact else pace.size

    def learn(start: int, stop: int) -> np.ndarray:
        return model._predict_then_learn(take(X, start, stop), Y[start:stop], statistic)

    for start in range(0, len(Y), size):
        stop = min(start + size, len(Y))
        if delay:
            served = take(X, start, stop)
            predicted[start:stop] = model._stream.monitor(served, model.on_drift, statistic)
            if stop > delay:
                learn(max(start - delay, 0), stop - delay)
        else:
            predicted[start:stop] = learn(start, stop)
        bar.update(stop - start)
    if delay:
        learn(max(len(Y) - delay, 0), len(Y))
    return predicted
