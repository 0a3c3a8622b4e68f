"""The cosine similarity drift detector."""

import math

import numpy as np

from .._rows.history import History
from .._rows.scores import CORRECTNESS, row_correctness
from .._rows.sparse import SparseRows
from .._support.compiler import helper, kernel
from .._support.parameters import check_integer, check_option, check_real
from ._base import DriftDetector
from ._changes import steepest_drop
from ._frequencies import OPTIONAL_RATE
from ._tally import N_PARTS, SAFE_PART, Tally
from ._verdicts import Alarm, Passed, Suspicion

WARNING_EVIDENCE = 0.5
LASTING_SHARE = 0.5  # of a drop, which must remain for it to have lasted
_RECENT, _OLDER, _SQUARES = range(3)


class CSDD(DriftDetector):
    """Detect a drop in how often predictions are right. It needs the true labels.

    A recent and an older window each give a vector (share right, share wrong), and the
    statistic is their cosine. As published [1]_, a cosine below `drift_level` is an alarm, also
    when the model improves. By default the alarm also needs a one-sided test to find the recent
    window worse. If the stream's labels have come in bursts, that gives only a warning, and the
    alarm waits until the drop has lasted. The authors give no default values; these are our own.

    Parameters
    ----------
    window_size : int, default=100
        Rows in the recent window. The first alarm can come after twice as many.
    reference_size : int, default=1000
        Most rows in the older window, at least `window_size`.
    drift_level : float, default=0.995
        Cosine below which there is an alarm. With ``correctness="hamming"`` and many labels the
        cosine hardly leaves 1, so raise both levels.
    warning_level : float, default=0.998
        Cosine below which there is a warning, at least `drift_level`.
    correctness : {"f1", "exact", "hamming"}, default="f1"
        How right a row is: its F1 (1 if both label sets are empty), whether all its labels
        are right, or the share that are.
    false_alarm_rate : float or None, default=1e-5
        Bound on the expected alarms per row, if rows are independent and nothing changes.
        None gives the published rule.

    References
    ----------
    .. [1] J. I. G. Hidalgo, L. M. P. Mariño and R. S. M. de Barros, "Cosine Similarity Drift
       Detector".

    Examples
    --------
    >>> import numpy as np
    >>> from drift_sklearn import CSDD
    >>> y_true = np.tile([1, 0], (1000, 1))
    >>> y_pred = np.vstack([y_true[:600], 1 - y_true[600:]])
    >>> CSDD().update(y_pred, y_true).alarms[0].start
    600
    """

    needs_labels = True
    _constraints = {
        "window_size": (check_integer, 1),
        "drift_level": (check_real, 0, 1, True),
        "correctness": (check_option, CORRECTNESS),
        "false_alarm_rate": OPTIONAL_RATE,
    }

    def __init__(
        self,
        window_size: int = 100,
        reference_size: int = 1000,
        drift_level: float = 0.995,
        warning_level: float = 0.998,
        correctness: str = "f1",
        false_alarm_rate: float | None = 1e-5,
    ) -> None:
        self.window_size = window_size
        self.reference_size = reference_size
        self.drift_level = drift_level
        self.warning_level = warning_level
        self.correctness = correctness
        self.false_alarm_rate = false_alarm_rate

    @property
    def needs_label_count(self) -> bool:  # type: ignore[override]
        return self.correctness == "hamming"

    @property
    def tests_for_change(self) -> bool:  # type: ignore[override]
        return self.false_alarm_rate is not None

    @property
    def has_seen_bursts(self) -> bool:  # type: ignore[override]
        return not self._labels.is_calm

    @property
    def warm_up(self) -> int:  # type: ignore[override]
        return 2 * self.window_size

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer(self.reference_size, "reference_size", self.window_size)
        check_real(self.warning_level, "warning_level", self.drift_level, 1, closed=True)

    def start(self, n_labels: int) -> None:
        self._sizes = int(self.window_size), int(self.reference_size)
        self._rate = float(self.false_alarm_rate or 0)
        self._levels = (
            float(self.drift_level),
            float(self.warning_level),
            -math.log(self._rate or 1),
        )
        self._labels = Tally(n_labels, self._is_open, pairs=False)  # for burstiness
        self.restart()

    def add_labels(self, n_labels: int) -> None:
        """Go on as before, since it reads only how right each row is."""

    def restart(self) -> None:
        self._scores = History(max(sum(self._sizes), N_PARTS * SAFE_PART), float)
        self._sums, self._n_since_start = np.zeros(3), 0
        # Of a drop among bursts: its first row, the score to stay below, and the rows in a part.
        self._suspect: tuple[int, float, int] | None = None

    def _scan(
        self, predicted: SparseRows, true: SparseRows, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        scores = self._scores.extend(
            row_correctness(predicted, true, self.correctness, self._n_labels)
        )
        n_seen, n_rows = self._n_since_start, len(warning)
        due = 0 if self._suspect is None else self._suspect[0] + N_PARTS * self._suspect[2]
        settings = n_seen, due, *self._sizes, *self._levels
        row = _scan_scores(scores, *settings, self._sums, warning, statistic)
        n_read = n_rows if row < 0 else row + 1
        self._n_since_start += n_read
        self._scores.drop(n_rows - n_read)
        if self._rate:
            self._labels.count(true[:n_read])
        if row < 0:
            return None
        return (
            self._on_drop(row) if self._suspect is None else self._has_lasted(row, *self._suspect)
        )

    def _on_drop(self, row: int) -> Alarm:
        both_windows = self._scores.latest(sum(self._sizes))
        n_changed, sigmas = steepest_drop(both_windows)
        n_changed = n_changed if sigmas > 0 else self._sizes[0]
        if not self._rate or self._labels.is_calm:
            return Alarm(row, row + 1 - n_changed)
        before, after = both_windows[:-n_changed].mean(), both_windows[-n_changed:].mean()
        part = max(self._labels.lasting_part, min(n_changed, SAFE_PART))
        start = self._n_since_start - min(n_changed, part)
        self._suspect = start, float(before - LASTING_SHARE * (before - after)), part
        return Suspicion(row, row + 1 - n_changed)

    def _has_lasted(self, row: int, start: int, limit: float, part: int) -> Alarm:
        self._suspect, n_rows = None, N_PARTS * part
        if (self._scores.latest(n_rows).reshape(N_PARTS, part).mean(axis=1) < limit).all():
            return Alarm(row, row + 1 - n_rows)
        return Passed(row)


@helper
def _drop_surprise(recent_mean: float, n_recent: int, mean: float, variance: float) -> float:
    """Return -log of a bound on the chance of so low a recent mean, among exchangeable scores.

    This is Hoeffding's bound for a known variance, which holds without replacement too.
    """
    if recent_mean >= mean or variance < 1e-12:
        return 0.0
    usual = variance / (variance + mean * mean)
    seen = min(usual + mean * (mean - recent_mean) / (variance + mean * mean), 1 - 1e-15)
    divergence = seen * math.log(seen / usual) + (1 - seen) * math.log((1 - seen) / (1 - usual))
    return n_recent * divergence


@kernel
def _scan_scores(
    scores: np.ndarray,
    n_seen: int,
    due: int,
    window: int,
    reference: int,
    drift_level: float,
    warning_level: float,
    critical: float,
    sums: np.ndarray,
    warning: np.ndarray,
    statistic: np.ndarray,
) -> int:
    """Return the first new row that shows a drop, or -1. A `critical` of 0 tests nothing.

    While an earlier drop is on probation, stop only when `due` rows have been seen.
    """
    span = window + reference
    for row in range(len(warning)):
        t, n_rows = len(scores) - len(warning) + row, n_seen + row + 1
        if n_rows % span == 0:  # sum afresh, so that rounding errors do not pile up
            sums[_RECENT] = sums[_OLDER] = sums[_SQUARES] = 0
            for back in range(span):
                sums[_RECENT if back < window else _OLDER] += scores[t - back]
                sums[_SQUARES] += scores[t - back] ** 2
        else:
            aged = scores[t - window] if n_rows > window else 0.0
            gone = scores[t - span] if n_rows > span else 0.0
            sums[_RECENT] += scores[t] - aged
            sums[_OLDER] += aged - gone
            sums[_SQUARES] += scores[t] ** 2 - gone**2
        if n_rows < 2 * window:
            statistic[row] = np.nan
            continue
        n_both = min(n_rows, span)
        new, old = sums[_RECENT] / window, sums[_OLDER] / (n_both - window)
        norms = math.sqrt((new**2 + (1 - new) ** 2) * (old**2 + (1 - old) ** 2))
        statistic[row] = cosine = (new * old + (1 - new) * (1 - old)) / norms
        if cosine < warning_level - 1e-12:
            mean = (sums[_RECENT] + sums[_OLDER]) / n_both
            surprise = _drop_surprise(new, window, mean, sums[_SQUARES] / n_both - mean**2)
            is_drop = cosine < drift_level - 1e-12 and (surprise > critical or not critical)
            if is_drop and not due:
                return row
            warning[row] = surprise > WARNING_EVIDENCE * critical or not critical
        if n_rows == due:
            return row
    return -1
