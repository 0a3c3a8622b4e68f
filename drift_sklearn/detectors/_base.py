"""What every detector shares."""

from dataclasses import replace
from typing import Self

import numpy as np

from .._input import UserY
from .._input.frames import column_names
from .._input.labels import as_array, tag_lists
from .._input.space import LabelSpace
from .._rows.sparse import SparseRows
from .._saving import SavedEstimator
from .._support.parameters import Seed
from ._verdicts import Alarm, Detections, Passed, Suspicion, move_alarm

# Bounds the scratch memory, and the work that is thrown away behind an alarm.
_BLOCK_ROWS = 1024


class DriftDetector(SavedEstimator):
    """Base class of the detectors. A subclass defines `start` and `observe`.

    Attributes
    ----------
    needs_labels : bool
        Whether it needs true labels. If not, it also sees the rows given to ``monitor``.
    watches_model : bool
        Whether it reads predictions. If so, it is restarted when the model is replaced.
    needs_label_count : bool
        Whether its verdicts depend on how many labels there are, and not only on those that are on.
    tests_for_change : bool
        Whether an alarm claims a lasting change, which the wrapper then checks against the labels.
        If not, every alarm is an event.
    has_seen_bursts : bool
        Whether it has found that similar rows come together.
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
    _space: LabelSpace | None  # reads the user's labels

    needs_labels = tests_for_change = has_seen_bursts = False
    watches_model = needs_label_count = True
    warm_up = 1

    def update(self, y_pred: UserY, y_true: UserY = None) -> Detections:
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
        with self._locks.state:
            if type(y_pred) is SparseRows:  # checked already
                return self._grow(y_pred.width)._detect(y_pred, y_true, None)
            is_started = hasattr(self, "n_rows_seen_")
            if not is_started:
                self.check_parameters()
            space = (is_started and self._space) or _label_space(y_pred, y_true)
            predicted, true = self._check_rows(space, y_pred, y_true)
            if not is_started:
                self.prepare(space.n_labels, is_open=space.form == "tags")
            self._space = space
            return self._grow(space.n_labels)._detect(predicted, true, space.names)

    def prepare(self, n_labels: int, *, is_open: bool = False, random_state: Seed = None) -> Self:
        """Forget every row seen, and get ready for a stream. A first `update` does this itself.

        Parameters
        ----------
        n_labels : int
            Number of labels in each row.
        is_open : bool, default=False
            Whether the labels are tags, of which many more may come.
        random_state : int, RandomState instance or None, default=None
            Seeds a detector that is random and has no seed.

        Returns
        -------
        self : object
            The detector.
        """
        self._space, self._is_open = None, is_open
        self._n_labels: int = n_labels
        self.start(n_labels)
        self.n_rows_seen_ = 0
        return self

    def restart(self) -> None:
        """Set the rows so far aside, as after an alarm. By default, `start` afresh."""
        self.start(self._n_labels)

    def forget_bursts(self) -> None:
        """Take the stream to be calm. The wrapper calls it if the true labels show no bursts."""

    def reset(self) -> Self:
        """Forget every row seen.

        Returns
        -------
        self : object
            The detector.
        """
        self.__dict__.pop("n_rows_seen_", None)
        return self

    def set_params(self, **params: object) -> Self:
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
        self._check_parameters()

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

    def observe(self, y_pred: np.ndarray, y_true: np.ndarray | None) -> tuple[bool, bool, float]:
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

    def _grow(self, n_labels: int) -> Self:
        if n_labels > self._n_labels:
            self._n_labels = n_labels
            self.add_labels(n_labels)
        return self

    def _check_rows(
        self, space: LabelSpace, y_pred: UserY, y_true: UserY
    ) -> tuple[SparseRows, SparseRows]:
        if y_true is None and self.needs_labels:
            raise ValueError(f"{self!r} needs the true labels: call update(y_pred, y_true).")
        predicted = space.encode(y_pred, name="y_pred")
        if y_true is None:
            space.add(predicted.new_names)
            return predicted.on, None  # type: ignore[return-value]
        true = space.with_labels(predicted.new_names).encode(y_true, name="y_true")
        if len(true.on) != len(predicted.on):
            raise ValueError(f"y_pred has shape {predicted.on.shape}, but y_true {true.on.shape}.")
        if true.known is not None or predicted.known is not None:
            raise ValueError("A detector takes masked labels only through DriftAwareMultiLabel.")
        space.add(predicted.new_names + true.new_names)
        return predicted.on, true.on

    def _detect(
        self, predicted: SparseRows, true: SparseRows, names: list[str] | None
    ) -> Detections:
        """Judge checked rows. `true` is None if they have no labels."""
        n_rows, row = len(predicted), 0
        drift, warning, statistic = np.zeros(n_rows, bool), np.zeros(n_rows, bool), np.empty(n_rows)
        alarms: list[Alarm] = []
        suspicions: list[Alarm] = []
        while row < n_rows:
            block = slice(row, min(row + _BLOCK_ROWS, n_rows))
            found = self._scan(
                predicted[block], true and true[block], warning[block], statistic[block]
            )
            n_read = block.stop - row if found is None else found.index + 1
            row, self.n_rows_seen_ = row + n_read, self.n_rows_seen_ + n_read
            if found is None or isinstance(found, Passed):
                continue
            alarm = replace(found, among_bursts=self.has_seen_bursts)
            is_suspicion = warning[row - 1] = isinstance(found, Suspicion)
            (suspicions if is_suspicion else alarms).append(
                move_alarm(alarm, self.n_rows_seen_ - 1, names)
            )
            if not is_suspicion:
                drift[row - 1] = True
                self.restart()
        return Detections(drift, warning, statistic, tuple(alarms), tuple(suspicions))

    def _scan(
        self, predicted: SparseRows, true: SparseRows, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        """Fill in the verdicts up to the first alarm, whose rows count from this block's first."""
        guesses = predicted.toarray(self._n_labels)
        answers = [None] * len(guesses) if true is None else true.toarray(self._n_labels)
        for row, (guess, answer) in enumerate(zip(guesses, answers, strict=True)):
            drift, warning[row], statistic[row] = self.observe(guess, answer)
            if drift:
                return Alarm(row)
        return None


def _label_space(y_pred: UserY, y_true: UserY) -> LabelSpace:
    if tag_lists(y_pred) is not None:
        return LabelSpace("tags", names=[])
    shape = as_array(y_pred, "y_pred").shape
    if len(shape) != 2 or not shape[1]:
        raise ValueError(f"y_pred must have shape (n_rows, n_labels), got {shape}.")
    return LabelSpace("matrix", shape[1], column_names(y_pred) or column_names(y_true))
