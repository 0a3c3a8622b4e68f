"""Playing a recorded stream to a model."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._input import UserY
from .._input.frames import as_sequence
from .._input.labels import as_array, tag_lists
from .._input.space import Labels, LabelSpace
from .._input.times import Clock, as_times, order_of_time
from .._rows.sparse import SparseRows
from .._rows.tables import count_rows, take
from .._support.parameters import check_integer
from ..learners._classifier import StreamClassifier
from ..wrapper._base import BaseWrapper

_ROWS_PER_CALL = 2000
_LONGEST_BATCH, _BATCHES_PER_DELAY = 256, 4


class Replay:
    """Collects each row's prediction from before its labels were known, and its statistic.

    It holds all its columns oldest first. If that moved any row, `order` has their numbers in `X`.
    """

    def __init__(self, model: Any, X: Any, y: Any, time: Any) -> None:
        self.model, self.time = model, time
        self.X, self.y = (
            one.tocsr() if sparse.issparse(one) else as_sequence(one) for one in (X, y)
        )
        self.classes = LabelSpace.of(y).classes
        self.n_rows = count_rows(self.X)
        if self.n_rows != count_rows(self.y) or not self.n_rows:
            raise ValueError(
                f"X and y must have the same number of rows, and at least one: they have "
                f"{self.n_rows} and {count_rows(self.y)}."
            )
        self.stamps = None if time is None else Clock().read(time, self.n_rows)[0]
        self.times, self.order = as_times(time), order_of_time(self.stamps)
        if self.order is not None:
            self.X, self.y, self.times, self.stamps = (
                take(one, self.order) for one in (self.X, self.y, self.times, self.stamps)
            )
        self.predictions: list[Any] = []
        self.statistic = np.full(self.n_rows, np.nan)
        self.is_wrapper = isinstance(model, BaseWrapper)
        self.positions = np.zeros(self.n_rows, np.int64)  # of the served rows, in a wrapper's log
        self.n_read = 0  # the rows that have their statistic

    def run(self, delay: Any, batch_size: int | str) -> Iterator[int]:
        """Play all rows, and yield how many each step has served."""
        if isinstance(delay, timedelta | np.timedelta64):
            yield from self._with_delay(self._rows_labelled_by(delay), batch_size)
            return
        check_integer(delay, "delay, unless a timedelta,", 0)
        if delay:
            yield from self._with_delay(np.maximum(np.arange(self.n_rows) - delay, 0), batch_size)
            return
        size = (
            _ROWS_PER_CALL
            if isinstance(batch_size, str)
            else -(-_ROWS_PER_CALL // batch_size) * batch_size
        )
        for start in range(0, self.n_rows, size):
            self.predictions.append(self._test_then_train(slice(start, start + size)))
            yield len(self.predictions[-1])

    def _rows_labelled_by(self, delay: Any) -> np.ndarray:
        """Count, for each row, the earlier ones whose labels have come when it is served."""
        micros = int(np.timedelta64(delay, "us").astype(np.int64))
        if self.stamps is None or micros < 0:
            raise ValueError("A delay that is a timedelta needs time, and must not be negative.")
        n_due = np.searchsorted(self.stamps + micros, self.stamps, side="right")
        return np.minimum(n_due, np.arange(self.n_rows))

    def _with_delay(self, n_labelled: np.ndarray, batch_size: int | str) -> Iterator[int]:
        if isinstance(batch_size, str):
            lag = np.median((np.arange(self.n_rows) - n_labelled)[self.n_rows // 2 :])
            batch_size = int(np.clip(lag // _BATCHES_PER_DELAY, 1, _LONGEST_BATCH))
        n_learned, is_fitted = 0, self.model.__sklearn_is_fitted__()
        for start in range(0, self.n_rows, batch_size):
            n_due = int(n_labelled[start])
            if n_due > n_learned:
                self._learn(slice(n_learned, n_due))
                if not is_fitted and n_due < start and self.is_wrapper:
                    self._serve(slice(n_due, start))  # only so that they keep their positions
                n_learned, is_fitted = n_due, True
            rows = slice(start, min(start + batch_size, self.n_rows))
            if is_fitted:
                self.predictions.append(self._serve(rows))
            yield rows.stop - start
        self._learn(slice(n_learned, self.n_rows))
        yield 0  # lets a bar appear, if that last step was the long one

    def _serve(self, rows: slice) -> UserY:
        X = take(self.X, rows)
        if not self.is_wrapper:
            return self.model.predict(X)
        predicted = self.model.monitor(X, time=self._times(rows))
        self.positions[rows] = self.model._last_positions(rows.stop - rows.start)
        return predicted

    def _learn(self, rows: slice) -> None:
        """The detectors are asked only now and then, since they take as long for few rows."""
        is_short = rows.stop - rows.start < _ROWS_PER_CALL  # else the log may not keep them all
        if not (self.is_wrapper and is_short and self.model.__sklearn_is_fitted__()):
            self._read_statistic(rows.start)
            self._test_then_train(rows)
            return
        self.model.partial_fit(take(self.X, rows), take(self.y, rows), time=self._times(rows))
        if rows.stop >= min(self.n_read + _ROWS_PER_CALL, self.n_rows):
            self._read_statistic(rows.stop)

    def _read_statistic(self, stop: int) -> None:
        unread, self.n_read = slice(self.n_read, stop), stop
        if len(positions := self.positions[unread]):
            self.statistic[unread] = self.model._statistic_at(positions)

    def _test_then_train(self, rows: slice) -> UserY:
        classes = None if self.model.__sklearn_is_fitted__() else self.classes
        result = self.model.test_then_train(
            take(self.X, rows), take(self.y, rows), classes, time=self._times(rows)
        )
        self.statistic[rows], self.n_read = result.statistic, rows.stop
        return result.y_pred

    def _times(self, rows: slice) -> Any:
        return self.time if self.times is None else take(self.times, rows)


def read_labels(
    model: StreamClassifier, y: ArrayLike, predictions: list[ArrayLike]
) -> tuple[LabelSpace, Labels, SparseRows]:
    """Return the model's labels in the form of `y`, and the true and the predicted ones."""
    given, names = LabelSpace.of(y), model.label_names_
    if given.form == "classes":
        space = LabelSpace.of_classes(names)
    else:
        tags = names.tolist() if names.dtype == object else None
        space = LabelSpace(given.form, len(names), tags, given.dtype)
    true, parts = space.encode(y), [_read_predictions(one, space) for one in predictions]
    # The rows that came before there was a model got no labels.
    unserved = SparseRows.empty(len(true.on) - sum(map(len, parts)))
    return space, true, SparseRows.join([unserved, *parts])


def _read_predictions(predicted: ArrayLike, space: LabelSpace) -> SparseRows:
    if space.form == "classes" or tag_lists(predicted) is not None:
        return space.encode(predicted).on
    return SparseRows.from_mask(as_array(predicted, "y_pred"))  # labels may have joined since
