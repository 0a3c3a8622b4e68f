"""A table of numbers and text, in which no number costs a Python object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._saving import Component
from .cells import as_number
from .sparse import SparseRows


class MixedRows(Component, kind="mixed rows"):
    """Stands for a 2-D array of objects, and gives its rows and ``X[:, j]`` as that would.

    `texts` has the cells of each column that holds more than numbers, by its number. `numbers` has
    all the columns, with 0 in those. `keys` are a frame's names for them.
    """

    ndim, dtype = 2, np.dtype(object)

    def __init__(
        self, numbers: np.ndarray, texts: dict[int, np.ndarray], keys: list[Any] | None = None
    ) -> None:
        self.numbers, self.texts, self.keys = numbers, texts, keys

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __getitem__(self, rows: slice | np.ndarray | tuple[slice, int]) -> Any:
        if isinstance(rows, tuple):
            part, j = rows
            return self.texts[j][part] if j in self.texts else self.numbers[rows].astype(float)
        texts = {j: column[rows] for j, column in self.texts.items()}
        return MixedRows(self.numbers[rows], texts, self.keys)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        cells = self.numbers.astype(object)
        for j, column in self.texts.items():
            cells[:, j] = column
        return np.asarray(cells, dtype)

    def copy(self) -> "MixedRows":
        """Numbers that lose nothing in single precision, such as embeddings, take half the room."""
        with np.errstate(over="ignore"):
            single = self.numbers.astype(np.float32)
        is_exact = not ((single < self.numbers) | (single > self.numbers)).any()
        texts = {j: column.copy() for j, column in self.texts.items()}
        return MixedRows(single if is_exact else self.numbers.copy(), texts, self.keys)

    def as_numbers(self) -> np.ndarray:
        """Return the number that each cell is or spells, or else NaN."""
        numbers = self.numbers.astype(float, order="C")
        for j, column in self.texts.items():
            numbers[:, j] = [as_number(cell) for cell in column.tolist()]
        return numbers

    @classmethod
    def of(cls, rows: "MixedRows | SparseRows | np.ndarray") -> "MixedRows":
        """Take checked rows of any kind. Those from older saved formats may be objects."""
        if isinstance(rows, MixedRows):
            return rows
        array = rows.tocsr().toarray() if isinstance(rows, SparseRows) else rows
        if array.dtype == object:
            return cls(np.zeros(array.shape), dict(enumerate(array.T)))
        return cls(np.asarray(array, float), {})

    @classmethod
    def join(cls, blocks: Sequence["MixedRows"]) -> "MixedRows":
        columns = sorted({j for block in blocks for j in block.texts})
        texts = {j: np.concatenate([block[:, j] for block in blocks]) for j in columns}
        numbers = np.concatenate([block.numbers for block in blocks])
        numbers[:, columns] = 0
        return cls(numbers, texts, blocks[0].keys)
