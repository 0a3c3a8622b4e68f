"""What every detector shares."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._input.frames import column_names
from .._input.labels import as_array, tag_lists
from .._input.space import LabelSpace
from .._rows.sparse import SparseRows
from .._saving import SavedEstimator, exported_from
from .._support.parameters import check_constraints
from ._verdicts import Alarm, Detections, Passed, Suspicion, move_alarm

# Bounds the scratch memory, and the work that is thrown away behind an alarm.
_BLOCK_ROWS = 1024


@exported_from("drift_sklearn")
class DriftDetector(SavedEstimator):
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
        y_pred : array-like, sparse matrix, DataFrame or sequence of lists of str
            Predicted labels: a 0/1 matrix, or the tags of each row.
        y_true : array-like, sparse matrix, DataFrame or sequence of lists of str, default=None
            True labels, for the detectors that need them.

        Returns
        -------
        detections : Detections
            The verdict on each row.
        """
        with self._lock:
            is_started = hasattr(self, "n_rows_seen_")
            if not is_started:
                self.check_parameters()
            space = self._space if is_started else _label_space(y_pred, y_true)
            predicted, true = self._check_rows(space, y_pred, y_true)
            if not is_started:
                self._begin(space)
            self._grow(space.n_labels)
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
        check_constraints(self, self._constraints)

    def start(self, n_labels: int) -> None:
        """Set up empty state. Called before the first row, and after each alarm.

        Parameters
        ----------
        n_labels : int
            Number of labels in each row.
        """

    def add_labels(self, n_labels: int) -> None:
        """Make room for labels that have joined the stream. By default, `start` afresh.

        Parameters
        ----------
        n_labels : int
            Number of labels in each row from now on. The new ones come last.
        """
        self.start(n_labels)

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

    def _check_rows(self, space: LabelSpace, y_pred: Any, y_true: Any) -> tuple[SparseRows, Any]:
        if y_true is None and self.needs_labels:
            raise ValueError(f"{self!r} needs the true labels: call update(y_pred, y_true).")
        predicted = space.encode(y_pred, name="y_pred")
        if y_true is None:
            space.add(predicted.new_names)
            return predicted.on, None
        true = space.with_labels(predicted.new_names).encode(y_true, name="y_true")
        if len(true.on) != len(predicted.on):
            raise ValueError(f"y_pred has shape {predicted.on.shape}, but y_true {true.on.shape}.")
        if true.known is not None or predicted.known is not None:
            raise ValueError("A detector takes masked labels only through DriftAwareMultiLabel.")
        space.add(predicted.new_names + true.new_names)
        return predicted.on, true.on

    def _detect(self, predicted: SparseRows, true: Any) -> Detections:
        n_rows = len(predicted)
        drift, warning = np.zeros(n_rows, bool), np.zeros(n_rows, bool)
        statistic, alarms, row = np.empty(n_rows), [], 0
        while (found := self._read(predicted, true, row, warning, statistic)) is not None:
            row = found.index + 1
            warning[found.index] = isinstance(found, Suspicion)
            if not isinstance(found, Suspicion):
                drift[found.index] = True
                alarms.append(move_alarm(found, self.n_rows_seen_ - 1, self._space.names))
        return Detections(drift, warning, statistic, tuple(alarms))

    # The wrapper drives a detector through the methods below, with rows that it has checked.

    def _begin(self, space: LabelSpace) -> None:
        self._space, self._n_labels = space, space.n_labels
        self.start(space.n_labels)
        self.n_rows_seen_ = 0

    def _grow(self, n_labels: int) -> None:
        if n_labels > self._n_labels:
            self._n_labels = n_labels
            self.add_labels(n_labels)

    def _restart(self) -> None:
        """Set the rows so far aside, after an alarm or because the model was replaced."""
        self.start(self._n_labels)

    def _read(
        self, predicted: SparseRows, true: Any, row: int, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        """Read from `row` on, and stop at the first alarm or suspicion."""
        while row < len(warning):
            n_rows = min(_BLOCK_ROWS, len(warning) - row)
            block: Any = predicted, true, warning, statistic
            if n_rows < len(warning):
                block = tuple(one if one is None else one[row : row + n_rows] for one in block)
            found = self._scan(*block)
            self.n_rows_seen_ += n_rows if found is None else found.index + 1
            if isinstance(found, Passed):
                n_rows = found.index + 1
            elif found is not None:
                if not isinstance(found, Suspicion):
                    self._restart()
                start = None if found.start is None else row + found.start
                return type(found)(row + found.index, start, found.changes)
            row += n_rows
        return None

    def _scan(
        self, predicted: SparseRows, true: Any, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        """Fill in the verdicts up to the first alarm, whose rows count from this block's first."""
        guesses = predicted.toarray(self._n_labels)
        answers = [None] * len(guesses) if true is None else true.toarray(self._n_labels)
        for row, (guess, answer) in enumerate(zip(guesses, answers, strict=True)):
            drift, warning[row], statistic[row] = self.observe(guess, answer)
            if drift:
                return Alarm(row)
        return None

    def _members(self) -> list[tuple[str, "DriftDetector"]]:
        """List the detectors that do the watching, by name."""
        return [(type(self).__name__, self)]

    def _tests_for_change(self) -> bool:
        """Whether an alarm claims a lasting change. If not, every alarm is an event."""
        return False

    def _has_seen_bursts(self) -> bool:
        return False

    def _seed(self, draw: Callable[[], int]) -> None:
        """Draw a seed, if it is random and has none."""


def _label_space(y_pred: Any, y_true: Any) -> LabelSpace:
    if tag_lists(y_pred) is not None:
        return LabelSpace("tags", names=[])
    shape = as_array(y_pred, "y_pred").shape
    if len(shape) != 2 or not shape[1]:
        raise ValueError(f"y_pred must have shape (n_rows, n_labels), got {shape}.")
    return LabelSpace("matrix", shape[1], column_names(y_pred) or column_names(y_true))
