"""From any kind of `X` to the inputs of the weights."""

import numpy as np

from ..._rows.sparse import SparseRows
from ..._rows.tables import Features
from ..._saving import Component
from .._protocol import Task
from ._lessons import Inputs
from ._scaler import Scaler
from ._words import Words


class Encoder(Component, kind="encoder"):
    """Gives numeric features the first slots, and words the rest."""

    def __init__(self, task: Task, is_small: bool) -> None:
        self.text_columns = list(task.text_columns)
        self.numeric_columns = []
        if self.text_columns:
            self.numeric_columns = sorted(set(range(task.n_features or 0)) - set(task.text_columns))
        has_text = task.n_features is None or bool(self.text_columns)
        self.words = Words(len(self.numeric_columns)) if has_text else None
        n_numbers = len(self.numeric_columns) if has_text else task.n_features
        self.scaler = Scaler(n_numbers if is_small or has_text else None) if n_numbers else None

    def encode(self, X: Features, n_seen: int, learn: bool) -> Inputs:
        if self.words is None:
            assert self.scaler is not None
            return self.scaler.encode(X, n_seen, learn)
        if not self.text_columns:
            return self.words.encode(X, 0, n_seen, learn)
        parts = [self.words.encode(X[:, j], j + 1, n_seen, learn) for j in self.text_columns]
        if self.scaler is not None:
            numbers = np.ascontiguousarray(X[:, self.numeric_columns], np.float64)
            parts.append(self.scaler.encode(numbers, n_seen, learn))
        joined = SparseRows.side_by_side([SparseRows(*part, 0) for part in parts])
        return joined.values, joined.indices, joined.bounds

    def make_room(self) -> np.ndarray | None:
        """If there are too many words, forget the rarest and return the slots that remain."""
        return None if self.words is None else self.words.make_room()

    def name(self, slot: int, column_names: list[str] | None) -> str | int | None:
        """Return the word or column that a slot stands for, or None if it has no name."""
        if self.words is not None and slot >= len(self.numeric_columns):
            source, word = self.words.name(slot)
            if word is None or not source:
                return word
            return f"{source - 1 if column_names is None else column_names[source - 1]}: {word}"
        assert self.scaler is not None
        column = self.numeric_columns[slot] if self.text_columns else self.scaler.column(slot)
        return column if column_names is None else column_names[column]
