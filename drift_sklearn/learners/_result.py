"""What `test_then_train` returns."""

from typing import TYPE_CHECKING

import numpy as np

from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.scores import Scores, to_probabilities

if TYPE_CHECKING:
    from ..wrapper import DriftEvent


class BatchResult:
    """What was predicted for a batch before it was learned, in the order of its rows.

    For a row that ``monitor`` served, this is what it served then. For a row of weight 0,
    or with no known label, it is what the model predicted before the call.

    Attributes
    ----------
    y_pred : ndarray or list of lists
        The predictions, in the form that ``predict`` gives.
    y_proba : ndarray of shape (n_rows, n_labels)
        Their probabilities. For text and for rows that ``monitor`` served, only the likeliest
        are kept: about 64 in a row at most, down to 1.8%. The others are nearly 0.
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
        self,
        labels: LabelSpace,
        parts: list[tuple[Rows, Scores]],
        order: np.ndarray | None,
        events: list["DriftEvent"],
    ) -> None:
        self._labels, self._order, self._width = labels, order, labels.n_labels
        self._parts = [
            (Rows(len(rows), predicted=rows.predicted, statistic=rows.statistic), scores)
            for rows, scores in parts
        ]
        rows = Rows.join([rows for rows, _ in self._parts])
        rows = rows if order is None else rows[order]
        self.y_pred = labels.decode(rows.predicted)
        self.statistic = np.full(len(rows), np.nan) if rows.statistic is None else rows.statistic
        self.events = events

    @property
    def y_proba(self) -> np.ndarray:
        found = np.vstack([to_probabilities(scores, self._width) for _, scores in self._parts])
        return self._labels.decode_probabilities(
            found if self._order is None else found[self._order]
        )

    def _among(self, others: list[tuple[Rows, Scores]], places: np.ndarray) -> "BatchResult":
        """Return the result for a batch in which these rows, and then `others`, had `places`."""
        n_own = sum(len(rows) for rows, _ in self._parts)
        own = np.arange(n_own) if self._order is None else self._order
        order = np.r_[own, n_own + np.arange(len(places) - len(own))]
        return BatchResult(self._labels, self._parts + others, order[places.argsort()], self.events)
