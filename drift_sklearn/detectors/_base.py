"""What every detector shares."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.columns import check_same_columns, column_names
from .._core.labels import check_label_matrix
from .._core.persistence import VersionedEstimator
from .._core.rows import writable
from ._changes import Change, list_changes, locate_change, name_changes

# Bounds the scratch memory, and the work that is thrown away behind an alarm.
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Alarm:
    """What a detector knows about one of its alarms.

    Attributes
    ----------
    index : int
        The row of the alarm, counted from 0 since the last ``reset``.
    start : int or None
        The estimated first row of the change, if the detector has an estimate.
    changes : tuple of Change
        The labels and pairs that moved, if the detector watches labels.

    Examples
    --------
    >>> from drift_sklearn import Periodic
    >>> Periodic(2).update([[0, 1], [1, 0]]).alarms
    (Alarm(index=1, start=None, changes=()),)
    """

    index: int
    start: int | None = None
    changes: tuple[Change, ...] = ()


def explained_alarm(index: int, rows: np.ndarray, window: int, source: str) -> Alarm:
    """Describe an alarm on the last of `rows`, raised by about their last `window`."""
    n_changed = locate_change(rows, window, 2 * window)
    changes = list_changes(rows, n_changed, source, at_least_one=True)
    return Alarm(index, index + 1 - n_changed, changes)


def move_alarm(alarm: Alarm, index: int, names: list[str] | None = None) -> Alarm:
    """Renumber an alarm's rows so that it falls on `index`, and name its labels."""
    start = None if alarm.start is None else index - (alarm.index - alarm.start)
    return Alarm(index, start, name_changes(alarm.changes, names))


@dataclass(frozen=True, eq=False)
class Detections:
    """A detector's verdict on each row of one ``update``.

    Attributes
    ----------
    drift : ndarray of bool, shape (n_rows,)
        Whether the row raised an alarm.
    warning : ndarray of bool, shape (n_rows,)
        Whether the row came close to one.
    statistic : ndarray of float, shape (n_rows,)
        What the detector measures; NaN while it warms up.
    alarms : tuple of Alarm
        One for each row that raised an alarm.

    Examples
    --------
    >>> from drift_sklearn import Periodic
    >>> Periodic(2).update([[0, 1], [1, 0], [1, 1]]).drift.tolist()
    [False, True, False]
    """

    drift: np.ndarray
    warning: np.ndarray
    statistic: np.ndarray
    alarms: tuple[Alarm, ...]


class DriftDetector(VersionedEstimator):
    """Base class of the detectors. A subclass defines `start` and `observe`.

    Attributes
    ----------
    needs_labels : bool
        Whether it needs true labels. If not, it also sees the rows given to ``monitor``.
    watches_model : bool
        Whether it reads predictions. If so, it is reset when the model is replaced.
    warm_up : int
        Rows it must see before it can raise an alarm.
    n_rows_seen_ : int
        Rows seen since the last `reset`.

    Examples
    --------
    >>> from drift_sklearn import DriftDetector
    >>> class Silence(DriftDetector):
    ...     def start(self, n_labels):
    ...         self.run_ = 0
    ...     def observe(self, y_pred, y_true):
    ...         self.run_ = 0 if y_pred.any() else self.run_ + 1
    ...         return self.run_ == 2, False, self.run_
    >>> Silence().update([[1, 0], [0, 0], [0, 0]]).drift.tolist()
    [False, False, True]
    """

    n_rows_seen_: int

    @property
    def needs_labels(self) -> bool:
        return False

    @property
    def watches_model(self) -> bool:
        return True

    @property
    def warm_up(self) -> int:
        return 1

    def update(self, y_pred: Any, y_true: Any = None) -> Detections:
        """Watch more rows. How they are cut into calls makes no difference.

        Parameters
        ----------
        y_pred : array-like, sparse matrix or DataFrame of shape (n_rows, n_labels)
            Predicted labels, 0 or 1.
        y_true : array-like, sparse matrix or DataFrame of shape (n_rows, n_labels), default=None
            True labels, for the detectors that need them.

        Returns
        -------
        detections : Detections
            The verdict on each row.
        """
        if not hasattr(self, "n_rows_seen_"):
            self.check_parameters()
        predicted, true, names = self._check_rows(y_pred, y_true)
        if not hasattr(self, "n_rows_seen_"):
            self.start(predicted.shape[1])
            self._n_labels, self._names, self.n_rows_seen_ = predicted.shape[1], names, 0
        return self._detect(predicted, true)

    def reset(self) -> Self:
        """Forget every row seen.

        Returns
        -------
        self : object
            The detector.
        """
        self.__dict__.pop("n_rows_seen_", None)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget every row seen.

        Parameters
        ----------
        **params : dict
            New parameter values.

        Returns
        -------
        self : object
            The detector.
        """
        super().set_params(**params)
        return self.reset()

    def check_parameters(self) -> None:
        """Raise a ValueError or TypeError if a parameter is invalid. Optional in a subclass."""

    def start(self, n_labels: int) -> None:
        """Set up empty state. Called before the first row, and after each alarm.

        Parameters
        ----------
        n_labels : int
            Number of labels in each row.
        """

    def observe(self, y_pred: np.ndarray, y_true: Any) -> tuple[bool, bool, float]:
        """Take one row from `update`.

        Parameters
        ----------
        y_pred : ndarray of uint8, shape (n_labels,)
            Predicted labels. Copy them to keep them.
        y_true : ndarray of uint8, shape (n_labels,), or None
            True labels, if there are any.

        Returns
        -------
        drift : bool
            Whether to raise an alarm.
        warning : bool
            Whether to warn.
        statistic : float
            Any measure worth plotting, or NaN.
        """
        raise NotImplementedError(f"{type(self).__name__} must define observe(y_pred, y_true).")

    def _check_rows(self, y_pred: Any, y_true: Any) -> tuple[np.ndarray, Any, list[str] | None]:
        if y_true is None and self.needs_labels:
            raise ValueError(f"{self!r} needs the true labels: call update(y_pred, y_true).")
        is_started = hasattr(self, "n_rows_seen_")
        names = self._names if is_started else column_names(y_pred) or column_names(y_true)
        check_same_columns(y_pred, names, "y_pred")
        check_same_columns(y_true, names, "y_true")
        predicted = writable(check_label_matrix(y_pred, "y_pred"), np.uint8)
        true = None if y_true is None else check_label_matrix(y_true, "y_true")
        if true is not None and true.shape != predicted.shape:
            raise ValueError(f"y_pred has shape {predicted.shape}, but y_true {true.shape}.")
        if is_started and predicted.shape[1] != self._n_labels:
            raise ValueError(
                f"y_pred has {predicted.shape[1]} labels, but earlier rows had {self._n_labels}."
            )
        return predicted, true, names

    def _detect(self, predicted: np.ndarray, true: Any) -> Detections:
        n_rows = len(predicted)
        drift, warning = np.zeros(n_rows, bool), np.zeros(n_rows, bool)
        statistic, alarms, row = np.empty(n_rows), [], 0
        while row < n_rows:
            block = slice(row, row + _BLOCK_ROWS)
            found = self._scan(
                predicted[block],
                None if true is None else true[block],
                warning[block],
                statistic[block],
            )
            n_read = min(_BLOCK_ROWS, n_rows - row) if found is None else found.index + 1
            row += n_read
            if found is not None:
                drift[row - 1], warning[row - 1] = True, False
                alarms.append(move_alarm(found, self.n_rows_seen_ + found.index, self._names))
                self.start(self._n_labels)
            self.n_rows_seen_ += n_read
        return Detections(drift, warning, statistic, tuple(alarms))

    def _scan(
        self, predicted: np.ndarray, true: Any, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        """Fill in the verdicts up to the first alarm, whose rows count from this block's first."""
        for row in range(len(predicted)):
            verdict = self.observe(predicted[row], None if true is None else true[row])
            drift, warning[row], statistic[row] = verdict
            if drift:
                return Alarm(row)
        return None

    def _members(self) -> list[tuple[str, "DriftDetector"]]:
        """List the detectors that do the watching, by name."""
        return [(type(self).__name__, self)]

    def _tests_predicted_labels(self) -> bool:
        """Whether an alarm claims only that predictions moved, which learning also causes."""
        return False
