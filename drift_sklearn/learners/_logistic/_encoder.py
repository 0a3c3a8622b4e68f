"""From any kind of `X` to the inputs of the weights."""

import numpy as np

from ..._rows.cells import as_number, as_words, is_name
from ..._rows.tables import Features, as_dense, holds_objects
from ..._saving import Component
from .._protocol import Task
from ._lessons import Inputs
from ._scaler import Scaler
from ._words import Words


class Encoder(Component, kind="encoder"):
    """Gives the scaler the first slots, and words the rest.

    A cell that is or spells a number is a number in any column. A column is also read as words
    from the first row in which it has text. If it had numbers before, it is mixed, and its
    fractions, which are no codes, are left out of the words.
    """

    def __init__(self, task: Task, is_small: bool) -> None:
        self.text_columns = list(task.text_columns)
        self.mixed_columns: list[int] = []
        self.numeric_columns: list[int] = []  # the scaler's, if an older format gave it only some
        n_numbers = task.n_features or 0
        has_text = task.n_features is None or bool(self.text_columns)
        self.scaler = Scaler(n_numbers, is_small or has_text) if n_numbers else None
        self.n_number_slots = n_numbers + (self.scaler.n_tails if self.scaler else 0)
        self.words = Words(self.n_number_slots) if has_text else None

    def find_new_text(self, cells: np.ndarray, n_seen: int) -> tuple[int, int, bool] | None:
        """Return the first row in which a column turns to text, the column, and if it is mixed."""
        if cells.ndim == 1 or self.scaler is None:
            return None
        found, columns = [], self.numeric_columns or range(cells.shape[1])
        for place in np.flatnonzero(_is_text(cells[:, columns]).any(axis=0)).tolist():
            if (j := columns[place]) in (*self.text_columns, *self.mixed_columns):
                continue
            if not (rows := [row for row, cell in enumerate(cells[:, j]) if is_name(cell)]):
                continue
            had_numbers = self.scaler.count_gaps(place) < n_seen
            is_mixed = had_numbers or any(cell == cell for cell in cells[: rows[0], j])
            if is_mixed:  # a stray word makes text of all the numbers in its batch
                rows = [row for row in rows if np.isnan(as_number(cells[row, j]))]
            found += [(row, j, is_mixed) for row in rows[:1]]
        return min(found, default=None)

    def take_up_text(self, column: int, is_mixed: bool) -> None:
        self.words = self.words or Words(self.n_number_slots)
        (self.mixed_columns if is_mixed else self.text_columns).append(column)

    def numbers(self, cells: np.ndarray) -> np.ndarray:
        """Return the scaler's columns, with NaN for the cells that are no numbers."""
        numbers = cells[:, self.numeric_columns or slice(None)].copy()
        if holds_objects(numbers):
            is_text = _is_text(numbers)
            numbers[is_text] = [as_number(text) for text in numbers[is_text]]
        return np.ascontiguousarray(numbers, np.float64)

    def encode(self, X: Features, n_seen: int, learn: bool) -> Inputs:
        if self.words is None:
            assert self.scaler is not None
            return self.scaler.encode(self.numbers(X) if holds_objects(X) else X, n_seen, learn)
        if not (self.text_columns or self.mixed_columns):
            return self.words.encode(X, 0, n_seen, learn)
        X, parts = as_dense(X), []
        for j in sorted(self.text_columns + self.mixed_columns):
            read = _as_code if j in self.mixed_columns else as_words
            texts = np.array([read(cell) for cell in X[:, j].tolist()], object)
            parts.append(self.words.encode(texts, j + 1, n_seen, learn))
        if self.scaler is not None:
            parts.append(self.scaler.encode(self.numbers(X), n_seen, learn))
        return _row_by_row(parts)

    def make_room(self) -> np.ndarray | None:
        """If there are too many words, forget the rarest and return the slots that remain."""
        return None if self.words is None else self.words.make_room()

    def name(self, slot: int, column_names: list[str] | None) -> str | int | None:
        """Return the word or column that a slot stands for, or None if it has no name."""
        if self.words is not None and slot >= self.n_number_slots:
            source, word = self.words.name(slot)
            if word is None or not source:
                return word
            return f"{source - 1 if column_names is None else column_names[source - 1]}: {word}"
        assert self.scaler is not None
        if (meaning := self.scaler.meaning(slot)) is None:
            return None
        column = self.numeric_columns[meaning[0]] if self.numeric_columns else meaning[0]
        name = column if column_names is None else column_names[column]
        return f"{name}: very {meaning[1]}" if meaning[1] else name


def _row_by_row(parts: list[Inputs]) -> Inputs:
    """Keep the order of the parts in each row. That of the slots depends on the size of calls."""
    values, slots, bounds = zip(*parts, strict=True)
    rows = np.concatenate([np.repeat(np.arange(len(one) - 1), np.diff(one)) for one in bounds])
    order = np.argsort(rows, kind="stable")
    return np.concatenate(values)[order], np.concatenate(slots)[order], np.sum(bounds, axis=0)


def _is_text(cells: np.ndarray) -> np.ndarray:
    return np.array([type(cell) is str for cell in cells.flat]).reshape(cells.shape)


def _as_code(cell: str | float) -> str:
    if np.isnan(number := as_number(cell)):
        return as_words(cell)
    return as_words(number) if number.is_integer() else ""
