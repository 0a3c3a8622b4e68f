"""From any kind of `X` to the inputs of the weights."""

from functools import partial

import numpy as np

from ..._rows.cells import as_number, as_words, is_name
from ..._rows.mixed import MixedRows
from ..._rows.tables import Features, holds_objects
from ..._saving import Component
from ..._support.compiler import kernel
from .._erasure import Erasure
from .._protocol import Task
from ._arithmetic import Inputs
from ._scaler import NONZEROS, Scaler
from ._words import UNKNOWN_SLOT, Words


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

    def find_new_text(self, X: Features, n_seen: int) -> tuple[int, int, bool] | None:
        """Return the first row in which a column turns to text, the column, and if it is mixed."""
        if X.ndim == 1 or self.scaler is None:
            return None
        found, columns = [], self.numeric_columns or range(X.shape[1])
        for j, cells in MixedRows.of(X).texts.items():
            if j in self.text_columns or j in self.mixed_columns:
                continue
            if not (rows := [row for row, cell in enumerate(cells) if is_name(cell)]):
                continue
            had_numbers = self.scaler.count_gaps(columns.index(j)) < n_seen
            is_mixed = had_numbers or any(cell == cell for cell in cells[: rows[0]])
            if is_mixed:  # a stray word makes text of all the numbers in its batch
                rows = [row for row in rows if np.isnan(as_number(cells[row]))]
            found += [(row, j, is_mixed) for row in rows[:1]]
        return min(found, default=None)

    def take_up_text(self, column: int, is_mixed: bool) -> None:
        self.words = self.words or Words(self.n_number_slots)
        (self.mixed_columns if is_mixed else self.text_columns).append(column)

    def numbers(self, X: Features) -> np.ndarray:
        """Return the scaler's columns, with NaN for the cells that are no numbers."""
        numbers = MixedRows.of(X).as_numbers()
        return np.ascontiguousarray(numbers[:, self.numeric_columns or slice(None)])

    def encode(self, X: Features, n_seen: int, learn: bool) -> Inputs:
        if self.words is None:
            assert self.scaler is not None
            return self.scaler.encode(self.numbers(X) if holds_objects(X) else X, n_seen, learn)
        if not (self.text_columns or self.mixed_columns):
            return self.words.encode(X, 0, n_seen, learn)
        X, parts = MixedRows.of(X), []
        for j in sorted(self.text_columns + self.mixed_columns):
            parts.append(self.words.encode(self._texts(j, X), j + 1, n_seen, learn))
        if self.scaler is not None:
            parts.append(self.scaler.encode(self.numbers(X), n_seen, learn))
        return _row_by_row(parts)

    def _texts(self, column: int, X: Features) -> np.ndarray:
        read = _as_code if column in self.mixed_columns else as_words
        return np.array([read(cell) for cell in MixedRows.of(X)[:, column].tolist()], object)

    def erase_words(self, erasure: Erasure) -> np.ndarray | None:
        """Draft the removal of the forgotten rows' own words, and return the slots that remain."""
        if self.words is None:
            return None
        columns = self.text_columns + self.mixed_columns
        sources = {j + 1: erasure.through(partial(self._texts, j)) for j in columns}
        return self.words.erase(sources or {0: erasure}, erasure.changes)

    def erase_numbers(self, erasure: Erasure) -> np.ndarray:
        """Draft a new start for the features that only forgotten rows had. Return their slots.

        The mean of such a feature is the very value that was to be forgotten.
        """
        if self.scaler is None or erasure.gone is None:
            return np.empty(0, int)
        columns, n_holders = np.unique(self._columns_on(erasure.gone), return_counts=True)
        if erasure.kept is not None:
            is_own = ~np.isin(columns, self._columns_on(erasure.kept))
            columns, n_holders = columns[is_own], n_holders[is_own]
        slots, vocabulary = columns.astype(np.int64), self.scaler.vocabulary
        slots = slots if vocabulary is None else vocabulary.look_up(slots, False)[0]
        slots, n_holders, moments = slots[slots >= 0], n_holders[slots >= 0], self.scaler.moments
        if len(slots := slots[erasure.explains(moments[slots, NONZEROS], n_holders)]):
            moments = erasure.changes.draft(self.scaler).moments = moments.copy()
            moments[slots, NONZEROS:] = 0
        return np.asarray(self.scaler.n_tails + slots)

    def _columns_on(self, X: Features) -> np.ndarray:
        """List the column of each number that is neither 0 nor missing."""
        X = self.numbers(X) if holds_objects(X) else X
        return np.nonzero(abs(X) > 0)[1] if type(X) is np.ndarray else X.indices[abs(X.values) > 0]

    def make_room(self) -> np.ndarray | None:
        """If there are too many words, forget the rarest and return the slots that remain."""
        return None if self.words is None else self.words.make_room()

    def name(self, slot: int, column_names: list[str] | None) -> str | int | None:
        """Return the word or column that a slot stands for, or None if it has no name."""
        if self.words is not None and slot >= self.n_number_slots:
            source, word = self.words.name(slot)
            return word and _in_column(word, source, column_names)
        assert self.scaler is not None
        if (meaning := self.scaler.meaning(slot)) is None:
            return None
        column = self.numeric_columns[meaning[0]] if self.numeric_columns else meaning[0]
        name = column if column_names is None else column_names[column]
        return f"{name}: very {meaning[1]}" if meaning[1] else name

    def names_in(
        self, row: Features, slots: np.ndarray, column_names: list[str] | None
    ) -> list[str | int | None]:
        """Name the slots of one row's inputs. Its words are spelled from the row itself."""
        words, names = self.words, {}
        if words is not None:
            texts = {j + 1: self._texts(j, row) for j in self.text_columns + self.mixed_columns}
            for source, text in (texts or {0: row}).items():
                for slot, word in words.names_in(text, source).items():
                    names[slot] = _in_column(word, source, column_names)
        end = UNKNOWN_SLOT if words is None else self.n_number_slots
        return [
            self.name(slot, column_names) if 0 <= slot < end else names.get(slot)
            for slot in slots.tolist()
        ]


def _in_column(word: str, source: int, column_names: list[str] | None) -> str:
    if not source:
        return word
    return f"{source - 1 if column_names is None else column_names[source - 1]}: {word}"


def _row_by_row(parts: list[Inputs]) -> Inputs:
    """Keep the order of the parts in each row. That of the slots depends on the size of calls."""
    values, slots, bounds = zip(*parts, strict=True)
    return _interleave(np.concatenate(values), np.concatenate(slots), np.array(bounds))


@kernel
def _interleave(values: np.ndarray, slots: np.ndarray, bounds: np.ndarray) -> Inputs:
    """The parts lie end to end in `values` and `slots`, and each has a row of `bounds`."""
    new_values, new_slots = np.empty_like(values), np.empty_like(slots)
    new_bounds, n_done = np.zeros(bounds.shape[1], np.int64), 0
    for row in range(1, len(new_bounds)):
        first = 0
        for part in range(len(bounds)):
            for k in range(first + bounds[part, row - 1], first + bounds[part, row]):
                new, old = np.uint64(n_done), np.uint64(k)
                new_values[new], new_slots[new] = values[old], slots[old]
                n_done += 1
            first += bounds[part, -1]
        new_bounds[row] = n_done
    return new_values, new_slots, new_bounds


def _as_code(cell: str | float) -> str:
    if np.isnan(number := as_number(cell)):
        return as_words(cell)
    return as_words(number) if number.is_integer() else ""
