"""The label dependency drift detector."""

from typing import Any

import numpy as np

from .._core.history import History
from .._core.parameters import check_integer, check_option, check_real
from ._base import Alarm, DriftDetector, explained_alarm
from ._counts import new_counts
from ._fusion import FUSIONS, fusion_kernel, new_fusion_state
from ._ld3_rule import correlate, decide, new_rule_state


class LD3(DriftDetector):
    """Detect drift in which labels are predicted together. It needs no true labels.

    Labels are ranked by co-occurrence in the last `window_size` rows and in the window before.
    The statistic is the correlation of the two rankings, and one far below its recent values is
    an anomaly. As published [1]_, that is an alarm, which on unchanging data comes every few
    thousand rows. By default an anomaly, judged against the older half of those values, only
    arms the detector for `window_size` rows. The alarm then needs an exact test to find a label
    or pair whose rate differs between the windows. Where there is nothing to rank (two labels,
    or none that occur together), the test is always armed.

    The first alarm can come at 0-based row ``3 * window_size - 2``. An alarm empties the
    windows; the published rule then waits as long again, the default ``2 * window_size`` rows.

    Parameters
    ----------
    window_size : int, default=500
        Rows in each window.
    n_sigmas : float, default=4.0
        Standard deviations below the mean at which a correlation is an anomaly.
    max_anomalies : int, default=0
        Anomalies tolerated among the last `window_size` correlations.
    fusion : {"reciprocal", "borda", "condorcet", "mc4"}, default="reciprocal"
        How each label's ranking of the others is merged into one. The last two take time that
        grows with the square of the number of labels.
    false_alarm_rate : float or None, default=1e-5
        Bound on the expected alarms per row, if rows are independent and nothing changes.
        None gives the published rule.

    References
    ----------
    .. [1] E. B. Gulcan and F. Can, "Implicit Concept Drift Detection for Multi-label Data
       Streams".

    Examples
    --------
    >>> from drift_sklearn import LD3
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(6000, drift_points=[3000], random_state=0)
    >>> [3000 < alarm.index < 3500 for alarm in LD3().update(stream.target).alarms]
    [True]
    """

    def __init__(
        self,
        window_size: int = 500,
        n_sigmas: float = 4.0,
        max_anomalies: int = 0,
        fusion: str = "reciprocal",
        false_alarm_rate: float | None = 1e-5,
    ) -> None:
        self.window_size = window_size
        self.n_sigmas = n_sigmas
        self.max_anomalies = max_anomalies
        self.fusion = fusion
        self.false_alarm_rate = false_alarm_rate

    @property
    def warm_up(self) -> int:
        return 3 * self.window_size - 1

    def check_parameters(self) -> None:
        check_integer(self.window_size, "window_size", 1)
        check_real(self.n_sigmas, "n_sigmas", 0, closed=True)
        check_integer(self.max_anomalies, "max_anomalies", 0)
        check_option(self.fusion, "fusion", FUSIONS)
        if self.false_alarm_rate is not None:
            check_real(self.false_alarm_rate, "false_alarm_rate", 0, 1)

    def start(self, n_labels: int) -> None:
        # Kernels get copies of the parameters: they must fit the state, whatever is assigned.
        window, rate = int(self.window_size), float(self.false_alarm_rate or 0)
        self._rule = window, float(self.n_sigmas), int(self.max_anomalies), rate
        self._fusion, self._fusion_state = self.fusion, new_fusion_state(self.fusion, n_labels)
        # Staying armed after an alarm, until there are correlations again, leaves no blind spell.
        stays_armed = rate > 0 and hasattr(self, "n_rows_seen_")
        self._weights, self._status = new_rule_state(n_labels, 3 * window * stays_armed)
        self._counts = new_counts(n_labels if rate else 0)
        self._rows = History(2 * window, np.uint8, n_labels)
        self._positions = History(window, np.uint16, n_labels)
        self._correlations = History(window, float)
        self._n_since_start = 0

    def _scan(
        self, predicted: np.ndarray, true: Any, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        window, n_seen = self._rule[0], self._n_since_start
        self._n_since_start += len(predicted)
        rows, positions = self._rows.extend(predicted), np.empty(predicted.shape, np.uint16)
        fusion_kernel(self._fusion)(rows, window, positions, *self._fusion_state)
        correlate(self._positions.extend(positions), window, self._weights, statistic)
        statistic[: max(2 * window - 1 - n_seen, 0)] = np.nan
        correlations = self._correlations.extend(statistic)
        row = decide(rows, correlations, n_seen, *self._rule, self._status, *self._counts, warning)
        if row < 0:
            return None
        both_windows = rows[: len(rows) - len(predicted) + row + 1][-2 * window :]
        return explained_alarm(row, both_windows, window, "predicted")

    def _tests_predicted_labels(self) -> bool:
        return self.false_alarm_rate is not None
