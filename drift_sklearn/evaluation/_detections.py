"""Alarms against known drift points."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.parameters import check_integer
from ..detectors import Alarm
from ..wrapper import DriftEvent


@dataclass(frozen=True)
class DetectionScores:
    """The outcome of :func:`score_detections`. Fields can also be read as ``scores["recall"]``.

    Attributes
    ----------
    precision : float
        Share of the alarms that found a drift; NaN if there were none.
    recall : float
        Share of the drifts that were found; NaN if there were none.
    delay : float
        Mean rows from a found drift to its alarm; NaN if none was found.
    detected, missed, false_alarms : int
        Drifts found, drifts not found, and alarms that found none.
    mcc : float
        Matthews correlation, with every other row as a true negative.

    Examples
    --------
    >>> from drift_sklearn.evaluation import score_detections
    >>> score_detections([110], [100], tolerance=50)["delay"]
    10.0
    """

    precision: float
    recall: float
    delay: float
    detected: int
    missed: int
    false_alarms: int
    mcc: float

    def __getitem__(self, name: str) -> float:
        return float(vars(self)[name])


def score_detections(
    alarms: Iterable[Any],
    drift_points: Iterable[int],
    *,
    tolerance: int = 1000,
    n_samples: int | None = None,
) -> DetectionScores:
    """Score alarms against the true drift points.

    An alarm finds the latest drift at or before its row, if that is at most `tolerance` rows
    back and not yet found. Every other alarm is false.

    Parameters
    ----------
    alarms : iterable of int, DriftEvent or Alarm, or ndarray of bool
        The rows of the alarms, the events themselves, or a detector's ``drift`` array.
    drift_points : iterable of int
        The rows at which drifts began.
    tolerance : int, default=1000
        The longest delay that still counts.
    n_samples : int, default=None
        Length of the stream, for the MCC. None takes it from a ``drift`` array, or else gives
        the limit for a long stream.

    Returns
    -------
    scores : DetectionScores
        Precision, recall, delay, counts and MCC.

    Examples
    --------
    >>> from drift_sklearn.evaluation import score_detections
    >>> scores = score_detections([1040, 1500], [1000, 3000], tolerance=200)
    >>> scores.precision, scores.recall, scores.delay, scores.false_alarms
    (0.5, 0.5, 40.0, 1)
    """
    check_integer(tolerance, "tolerance", 0)
    if isinstance(alarms, np.ndarray) and alarms.dtype == bool:
        n_samples, alarms = n_samples or len(alarms), np.flatnonzero(alarms)
    rows = _rows([a.index if isinstance(a, DriftEvent | Alarm) else a for a in alarms], "alarms")
    points = np.unique(_rows(list(drift_points), "drift_points"))
    delays: dict[int, int] = {}
    for row, place in zip(rows, np.searchsorted(points, rows, side="right") - 1, strict=True):
        if place >= 0 and row - points[place] <= tolerance:
            delays.setdefault(place, int(row - points[place]))
    hits, false, missed = len(delays), len(rows) - len(delays), len(points) - len(delays)

    mcc = hits / math.sqrt(len(rows) * len(points)) if hits else 0.0
    if n_samples is not None:
        check_integer(n_samples, "n_samples", int(np.r_[rows, points].max(initial=0)) + 1)
        quiet = max(int(n_samples) - hits - false - missed, 0)
        spread = math.sqrt(len(rows) * len(points) * (quiet + false) * (quiet + missed))
        mcc = (hits * quiet - false * missed) / spread if spread else 0.0
    return DetectionScores(
        precision=hits / len(rows) if len(rows) else math.nan,
        recall=hits / len(points) if len(points) else math.nan,
        delay=sum(delays.values()) / hits if hits else math.nan,
        detected=hits,
        missed=missed,
        false_alarms=false,
        mcc=mcc,
    )


def _rows(values: list[Any], name: str) -> np.ndarray:
    for value in values:
        check_integer(value, f"each of {name}", 0)
    return np.sort(np.array(values, dtype=np.int64))
