"""How the serving model has done on the latest labelled rows."""

import numpy as np

from .._core.history import History
from ._batch import Batch

# As far back as the longest window of a detector reaches.
CAPACITY = 16_384


class TrackRecord:
    """True and predicted labels, a bit each, in the order that the labels came."""

    def __init__(self, n_labels: int) -> None:
        self._n_labels = n_labels
        self._bits = History(CAPACITY, np.uint8, -(-n_labels // 4))
        self._positions = History(CAPACITY, np.int64)

    def append(self, batch: Batch) -> None:
        self._bits.extend(np.packbits(np.concatenate([batch.predicted, batch.Y], axis=1), axis=1))
        self._positions.extend(batch.positions)

    def count_from(self, position: int) -> int:
        return int(np.count_nonzero(self._positions.latest() >= position))

    def first_position(self, n_rows: int) -> int:
        """Return where in the stream the latest `n_rows` rows begin."""
        return int(self._positions.latest(n_rows)[0])

    def latest(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted and the true labels of the latest rows."""
        both = np.unpackbits(self._bits.latest(n_rows), axis=1, count=2 * self._n_labels)
        return both[:, : self._n_labels], both[:, self._n_labels :]
