"""The latest rows of a stream, in one contiguous array."""

import numpy as np

from .._saving import Component, Plain


class History(Component, kind="history"):
    """Keeps at least the latest `capacity` rows, at a constant amortised cost per row.

    Unlike a ring it needs no index arithmetic: the row before row ``t`` is at ``t - 1``.
    """

    def __init__(self, capacity: int, dtype: type, *row_shape: int) -> None:
        self.capacity = capacity
        self._rows: np.ndarray = np.empty((0, *row_shape), dtype)
        self._size = 0

    def __len__(self) -> int:
        return min(self._size, self.capacity)

    def extend(self, rows: np.ndarray) -> np.ndarray:
        """Append `rows`, and return a view of them behind up to `capacity` earlier rows."""
        start, stop = self._size, self._size + len(rows)
        if stop > len(self._rows):
            start, stop = len(self), len(self) + len(rows)
            grown = np.empty((2 * stop, *self._rows.shape[1:]), self._rows.dtype)
            grown[:start] = self.latest()
            self._rows = grown
        self._rows[start:stop], self._size = rows, stop
        return self._rows[start - self.capacity if start > self.capacity else 0 : stop]

    def drop(self, n_rows: int) -> None:
        """Take back the last rows of the latest `extend`."""
        self._size -= n_rows

    def latest(self, n_rows: int | None = None) -> np.ndarray:
        n_rows = len(self) if n_rows is None else min(n_rows, len(self))
        return self._rows[self._size - n_rows : self._size]

    def state(self) -> Plain:
        return {"capacity": self.capacity, "rows": self.latest()}

    def restore(self, state: Plain) -> None:
        self.capacity, self._rows, self._size = state["capacity"], state["rows"], len(state["rows"])
