"""Test-then-train evaluation."""

import warnings
from copy import deepcopy
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from .._rows.tables import take
from .._support.parameters import check_batch_size, check_flag
from ..wrapper import DriftAwareMultiLabel, DriftEvent, RetrainOnTimer
from ._bare import Bare
from ._metrics import REPORTED, compute_scores
from ._replay import Replay, read_labels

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
    y_true, y_pred : ndarray or list of lists of str
        The labels, and each row's prediction from before its labels were known, in the form of `y`.
    statistic : ndarray of shape (n_rows,)
        The detector's statistic; NaN while it warms up, and for a bare estimator.
    seconds : float
        Time spent predicting, watching, learning and adapting.
    time : ndarray of datetime64, or None
        When each row came, in UTC if the times had a zone.
    order : ndarray of shape (n_rows,)
        The numbers of the rows in the order that they were played, which is the one in which
        events count rows. `y_true`, `y_pred`, `statistic` and `time` are in the order of `X`.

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
    y_true: Any = field(repr=False)
    y_pred: Any = field(repr=False)
    statistic: np.ndarray = field(repr=False)
    seconds: float
    time: Any = field(default=None, repr=False)
    order: np.ndarray | slice = field(default_factory=lambda: slice(None), repr=False)


def evaluate_prequential(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    batch_size: int | str = "auto",
    delay: Any = 0,
    time: Any = None,
    progress: bool = True,
) -> PrequentialResult:
    """Stream rows through a clone of an estimator, predicting each before it is learned.

    Parameters
    ----------
    estimator : estimator
        A :class:`~drift_sklearn.DriftAwareMultiLabel` or :class:`~drift_sklearn.RetrainOnTimer`,
        or any estimator that learns batch by batch. One that ``from_fitted`` made is copied, and
        keeps its training.
    X, y
        The rows, in any form that ``fit`` takes. Without `time` they are played in their order.
    batch_size : int or "auto", default="auto"
        Rows predicted before they are learned. "auto" leaves it to the estimator. With a delay
        it is a quarter of the rows in that delay, and at most 256.
    delay : int or timedelta, default=0
        How many further rows, or how much time, a row's labels take to arrive. They are passed
        on between batches, so never sooner than this.
    time : sequence of dates or timestamps, default=None
        When each row came. The oldest is played first.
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
    check_flag(progress, "progress")
    check_batch_size(batch_size, "batch_size")
    is_wrapped = isinstance(estimator, DriftAwareMultiLabel | RetrainOnTimer)
    if is_wrapped:
        model = (
            deepcopy(estimator) if getattr(estimator, "from_fitted_", False) else clone(estimator)
        )
        batch_size = model.batch_size if batch_size == "auto" else batch_size
        model.set_params(batch_size=batch_size)
    else:
        model = Bare(estimator, batch_size)
    replay, began = Replay(model, X, y, time), perf_counter()
    with tqdm(
        total=replay.n_rows, unit="row", delay=_SECONDS_BEFORE_BAR, disable=not progress
    ) as bar:
        for n_served in replay.run(delay, batch_size):
            bar.update(n_served)
    seconds = perf_counter() - began

    if isinstance(model, DriftAwareMultiLabel) and replay.n_rows < model.detector_.warm_up:
        warnings.warn(
            f"The stream ended after {replay.n_rows:,} rows, before {model.detector_!r} could "
            f"first fire: it needs {model.detector_.warm_up:,}. Try a shorter window.",
            UserWarning,
            stacklevel=2,
        )
    final = model if is_wrapped else model.estimator_
    events = getattr(final[-1] if isinstance(final, Pipeline) else final, "drift_events_", [])
    space, true, predicted = read_labels(model, replay.y, replay.predictions)
    y_true = space.decode(true.on)
    if true.known is not None:
        y_true = np.ma.array(y_true, mask=~true.known.toarray(space.n_labels, bool))
    scores = compute_scores(true, predicted, space.n_labels, REPORTED)
    dates = None if replay.stamps is None else replay.stamps.astype("datetime64[us]")
    y_pred, statistic, order = space.decode(predicted), replay.statistic, np.arange(replay.n_rows)
    if replay.order is not None:
        order, back = replay.order, replay.order.argsort()
        y_true, y_pred, statistic, dates = (
            take(one, back) for one in (y_true, y_pred, statistic, dates)
        )
    return PrequentialResult(
        scores, events, final, y_true, y_pred, statistic, seconds, dates, order
    )
