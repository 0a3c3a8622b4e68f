"""A scan of label and pair frequencies over many window lengths."""

import numpy as np

from .._rows.sparse import SparseRows
from .._support.parameters import check_option, check_real
from ._base import DriftDetector
from ._frequencies import Frequencies
from ._tally import ARMED, FIRST_TEST
from ._verdicts import Alarm


class LabelScan(DriftDetector):
    """Detect a change in how often any label, or pair of labels, occurs.

    The last 32, 64, ... 8,192 rows are each compared with all earlier rows since the last
    alarm, by Fisher's exact test on each label and pair and by one test for rare label sets
    that come or go. Short windows catch a sudden change quickly and long ones a slow change, so
    there is no window to tune. It learns how bursty the stream is, and on a bursty one waits
    until a change has lasted. The statistic is the strongest evidence in any window, scaled so
    that 1 is an alarm.

    After the changes that set it off, an alarm lists up to five slow ones. Those compare the
    rows since the last alarm with all rows since the label was last named.

    Parameters
    ----------
    source : {"predicted", "true"}, default="predicted"
        Which labels to watch. Predicted labels need no true ones.
    false_alarm_rate : float, default=1e-5
        Bound on the expected alarms per row, if rows are independent and nothing changes.

    Examples
    --------
    >>> from drift_sklearn import LabelScan
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(6000, drift_points=[3000], random_state=0)
    >>> [3000 < alarm.index < 3100 for alarm in LabelScan().update(stream.target).alarms]
    [True]
    """

    needs_label_count = False
    tests_for_change = True
    warm_up = FIRST_TEST
    _constraints = {
        "source": (check_option, ["predicted", "true"]),
        "false_alarm_rate": (check_real, 0, 1),
    }

    def __init__(self, source: str = "predicted", false_alarm_rate: float = 1e-5) -> None:
        self.source = source
        self.false_alarm_rate = false_alarm_rate

    @property
    def needs_labels(self) -> bool:  # type: ignore[override]
        return self.source == "true"

    @property
    def watches_model(self) -> bool:  # type: ignore[override]
        return self.source == "predicted"

    @property
    def has_seen_bursts(self) -> bool:  # type: ignore[override]
        return not self._frequencies.tally.is_calm

    def start(self, n_labels: int) -> None:
        self._frequencies = Frequencies(
            n_labels, self._is_open, self.source, self.false_alarm_rate, True
        )

    def add_labels(self, n_labels: int) -> None:
        """Go on as before, since its counters take any label."""
        self._frequencies.grow(n_labels)

    def restart(self) -> None:
        self._frequencies.restart()

    def forget_bursts(self) -> None:
        self._frequencies.tally.forget_bursts()

    def _scan(
        self, predicted: SparseRows, true: SparseRows, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        sets, n_seen = true if self.needs_labels else predicted, len(self._frequencies)
        alarm = self._frequencies.read(
            sets, np.full(len(sets), ARMED, np.uint8), warning, statistic
        )
        if n_seen < FIRST_TEST:
            statistic[: FIRST_TEST - 1 - n_seen] = np.nan
        return alarm
