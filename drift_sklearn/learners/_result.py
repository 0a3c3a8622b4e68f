"""What `test_then_train` returns."""

from typing import Any

import numpy as np

from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.scores import Scores, to_probabilities
from .._saving import exported_from


@exported_from("drift_sklearn")
class BatchResult:
    """What was predicted for a batch before it was learned, in the order of its rows.

    For a row that ``monitor`` served, this is what it served then.

    Attributes
    ----------
    y_pred : ndarray or list of lists
        The predictions, in the form that ``predict`` gives.
    y_proba : ndarray of shape (n_rows, n_labels)
        Their probabilities. Those that were not kept, all below 2%, are given as nearly 0.
    statistic : ndarray of shape (n_rows,)
        The detector's statistic; NaN while it warms up, and for a bare learner.
    events : list of DriftEvent
        The events that this batch added to ``drift_events_``.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> DriftAwareMultiLabel().test_then_train([[1.0]] * 3, [[1, 0]] * 3).y_pred.tolist()
    [[0, 0], [1, 0], [1, 0]]
    """

    def __init__(
        self, labels: LabelSpace, steps: list[tuple[Rows, Scores]], order: Any, events: list[Any]
    ) -> None:
        self._labels, self._order, self._width = labels, order, labels.n_labels
        self._scores = [scores for _, scores in steps]
        rows = Rows.join(
            [Rows(len(r), predicted=r.predicted, statistic=r.statistic) for r, _ in steps]
        )
        rows = rows if order is None else rows[order]
        self.y_pred = labels.decode(rows.predicted)
        self.statistic = np.full(len(rows), np.nan) if rows.statistic is None else rows.statistic
        self.events = events

    @property
    def y_proba(self) -> np.ndarray:
        found = np.vstack([to_probabilities(scores, self._width) for scores in self._scores])
        return self._labels.decode_probabilities(
            found if self._order is None else found[self._order]
        )
