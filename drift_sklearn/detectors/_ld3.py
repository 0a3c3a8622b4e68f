"""The label dependency drift detector."""

import numpy as np

from .._rows.sparse import SparseRows
from .._support.parameters import check_integer, check_option, check_real
from ._base import DriftDetector
from ._frequencies import OPTIONAL_RATE, Frequencies
from ._fusion import FUSIONS
from ._ld3_rule import RankingRule
from ._verdicts import Alarm

MOST_RANKED, MOST_RANKED_EXACTLY, MOST_RANKED_OF_MANY = 64, 5000, 512


class LD3(DriftDetector):
    """Detect drift in which labels are predicted together. It needs no true labels.

    Labels are ranked by co-occurrence in the last `window_size` rows and in the window before.
    The statistic is the correlation of the two rankings, and one far below its recent values is
    an anomaly. As published [1]_, that is an alarm, which on unchanging data comes every few
    thousand rows. By default an anomaly, judged against the older half of those values, only
    arms the detector for `window_size` rows. The alarm then needs the test of
    :class:`LabelScan` to find a label or pair whose rate has changed. Where there is nothing to
    rank (two labels, or none that occur together), the test is always armed.

    The first alarm can come at 0-based row ``3 * window_size - 2``. An alarm empties the
    windows. The published rule then waits as long again, while the default stays armed.

    The published rule ranks up to 5,000 labels, and the default 64. Further labels share a
    place with those, so that time and memory stay bounded.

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

    needs_label_count = False
    _constraints = {
        "window_size": (check_integer, 1),
        "n_sigmas": (check_real, 0, float("inf"), True),
        "max_anomalies": (check_integer, 0),
        "fusion": (check_option, FUSIONS),
        "false_alarm_rate": OPTIONAL_RATE,
    }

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
    def tests_for_change(self) -> bool:  # type: ignore[override]
        return self.false_alarm_rate is not None

    @property
    def has_seen_bursts(self) -> bool:  # type: ignore[override]
        return not self._frequencies.tally.is_calm

    @property
    def warm_up(self) -> int:  # type: ignore[override]
        return 3 * self.window_size - 1

    def start(self, n_labels: int) -> None:
        self._frequencies = Frequencies(
            n_labels, self._is_open, "predicted", self.false_alarm_rate or 0, False
        )
        self._rule = self._new_rule(armed_for=0)

    def add_labels(self, n_labels: int) -> None:
        """Go on as before. The new labels share places until the next alarm."""
        self._frequencies.grow(n_labels)

    def restart(self) -> None:
        self._frequencies.restart()
        # Staying armed until there are correlations again leaves no blind spell.
        self._rule = self._new_rule(armed_for=3 * self.window_size)

    def forget_bursts(self) -> None:
        self._frequencies.tally.forget_bursts()

    def _new_rule(self, armed_for: int) -> RankingRule:
        is_published, is_open = self.false_alarm_rate is None, self._is_open
        n_ranked = MOST_RANKED_OF_MANY if is_published else MOST_RANKED
        if not is_open and self._n_labels <= (MOST_RANKED_EXACTLY if is_published else MOST_RANKED):
            n_ranked = self._n_labels
        settings = int(self.window_size), float(self.n_sigmas), int(self.max_anomalies)
        return RankingRule(n_ranked, self.fusion, *settings, is_published, armed_for)

    def _scan(
        self, predicted: SparseRows, true: SparseRows, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        arming = self._rule.read(predicted, statistic)
        evidence = np.empty(len(arming))
        return self._frequencies.read(predicted, arming, warning, evidence, self._rule.window)
