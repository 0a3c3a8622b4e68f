"""The replay buffer: recent labelled rows, for fitting a model anew."""

from itertools import groupby
from typing import Any

import numpy as np

from .rows import copy_rows, stack, take


class ReplayBuffer:
    """Holds copies of the latest `capacity` rows, in the blocks they came in."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._blocks: list[tuple[Any, np.ndarray]] = []
        self._size = 0

    def __len__(self) -> int:
        return min(self._size, self.capacity)

    def append(self, X: Any, Y: np.ndarray) -> None:
        first = max(len(Y) - self.capacity, 0)
        self._blocks.append((copy_rows(take(X, first, len(Y))), Y[first:].copy()))
        self._size += len(Y) - first
        while self._size - len(self._blocks[0][1]) >= self.capacity:
            self._size -= len(self._blocks.pop(0)[1])

    def latest(self, n_rows: int) -> tuple[Any, np.ndarray]:
        """Return the latest `n_rows` rows (at least one), or all if there are fewer."""
        features, labels = [], []
        wanted = min(n_rows, len(self))
        for X, Y in reversed(self._blocks):
            first = max(len(Y) - wanted, 0)
            features.append(take(X, first, len(Y)))
            labels.append(Y[first:])
            wanted -= len(Y)
            if wanted <= 0:
                break
        return stack(features[::-1]), np.concatenate(labels[::-1])

    def __getstate__(self) -> dict[str, Any]:
        # Thousands of one-row arrays would be slow to save.
        blocks, n_stale = [], self._size - len(self)
        for _, run in groupby(self._blocks, key=lambda block: type(block[0])):
            features, labels = zip(*run, strict=True)
            Y = np.concatenate(labels)
            blocks.append((copy_rows(take(stack(features), n_stale, len(Y))), Y[n_stale:]))
            n_stale = 0
        return {"capacity": self.capacity, "_blocks": blocks, "_size": len(self)}
