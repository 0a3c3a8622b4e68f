"""Alarms against known drift points."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._support.parameters import check_integer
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
    chance_precision, chance_recall, chance_mcc : float
        What a blind timer with as many alarms would score, on average over its phase. When
        drifts are dense this is high, and only a score above it means anything.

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
    chance_precision: float
    chance_recall: float
    chance_mcc: float

    def __getitem__(self, name: str) -> float:
        return float(vars(self)[name])


def score_detections(
    alarms: Iterable[int | DriftEvent | Alarm],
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
        the limit for a long stream. The timer then runs up to the last alarm or drift.

    Returns
    -------
    scores : DetectionScores
        Precision, recall, delay, counts and MCC, and their chance levels.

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
    last = int(np.r_[rows, points].max(initial=0))
    if n_samples is not None:
        check_integer(n_samples, "n_samples", last + 1)
    length = n_samples or max(last, int(points.max(initial=0)) + tolerance) + 1
    windows = np.minimum(np.diff(points, append=length), tolerance + 1)
    lucky_hits = float(np.minimum(windows * len(rows) / length, 1).sum())
    hits = len(delays)
    precision, recall, mcc = _shares(hits, len(rows), len(points), n_samples)
    return DetectionScores(
        precision,
        recall,
        sum(delays.values()) / hits if hits else math.nan,
        hits,
        len(points) - hits,
        len(rows) - hits,
        mcc,
        *_shares(lucky_hits, len(rows), len(points), n_samples),
    )


def _shares(
    hits: float, n_alarms: int, n_drifts: int, n_samples: int | None
) -> tuple[float, float, float]:
    """Return precision, recall and MCC."""
    false, missed = n_alarms - hits, n_drifts - hits
    mcc = hits / math.sqrt(n_alarms * n_drifts) if hits else 0.0
    if n_samples is not None:
        quiet = max(int(n_samples) - hits - false - missed, 0)
        spread = math.sqrt(n_alarms * n_drifts * (quiet + false) * (quiet + missed))
        mcc = (hits * quiet - false * missed) / spread if spread else 0.0
    return hits / n_alarms if n_alarms else math.nan, hits / n_drifts if n_drifts else math.nan, mcc


def _rows(values: list[int], name: str) -> np.ndarray:
    for value in values:
        check_integer(value, f"each of {name}", 0)
    return np.sort(np.array(values, dtype=np.int64))
