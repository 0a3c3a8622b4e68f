"""The timer."""

import numpy as np

from .._rows.sparse import SparseRows
from .._support.parameters import check_integer
from ._base import DriftDetector
from ._verdicts import Alarm


class Periodic(DriftDetector):
    """Raise an alarm every `period` rows, whatever they hold: the baseline a detector must beat.

    The statistic is the share of the period that has passed.

    Parameters
    ----------
    period : int, default=1000
        Rows from one alarm to the next.

    Examples
    --------
    >>> from drift_sklearn import Periodic
    >>> [alarm.index for alarm in Periodic(3).update([[0, 1]] * 7).alarms]
    [2, 5]
    """

    watches_model = False
    needs_label_count = False
    _constraints = {"period": (check_integer, 1)}

    def __init__(self, period: int = 1000) -> None:
        self.period = period

    @property
    def warm_up(self) -> int:  # type: ignore[override]
        return self.period

    def start(self, n_labels: int) -> None:
        self._n_since_start = 0

    def add_labels(self, n_labels: int) -> None:
        """Go on as before, since it reads no labels."""

    def _scan(
        self, predicted: SparseRows, true: SparseRows, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        n_left = max(int(self.period) - self._n_since_start, 1)
        statistic[:] = (self._n_since_start + np.arange(1, len(predicted) + 1)) / self.period
        self._n_since_start += len(predicted)
        return Alarm(n_left - 1) if n_left <= len(predicted) else None
