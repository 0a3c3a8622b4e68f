"""The one record of rows, with all that is known about them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import repeat
from operator import attrgetter, is_not
from typing import Any

import numpy as np

from .._saving import Component
from .scores import count_hits, f1, or_nothing
from .sparse import SparseRows
from .tables import copy_rows, stack, take

NO_TIME = np.iinfo(np.int64).min
# What a row has in a column that its batch lacked.
_DEFAULTS = {
    "is_partial": False,
    "weight": 1.0,
    "id": 0,
    "position": -1,
    "time": NO_TIME,
    "is_unscored": False,
    "statistic": np.nan,
}


@dataclass(eq=False, repr=False)
class Rows(Component, kind="rows"):
    """Checked rows, a column for each fact. A column that nobody gave is None.

    Columns are replaced and never changed in place, so that slices can share memory.
    """

    size: int
    X: Any = None
    labels: Any = None  # the labels that are on
    is_partial: Any = None  # whether only some of the row's labels were checked
    known: Any = None  # for such a row, the labels that were
    weight: Any = None
    id: Any = None  # a hash of the user's id
    time: Any = None  # microseconds since 1970
    position: Any = None  # counted from 0 in the order that rows were first seen
    predicted: Any = None  # the labels that were served
    scores: Any = None  # the log-odds that were served, without the very low ones
    blend_inputs: Any = None  # what a blend made those scores from
    tested: Any = None  # what the serving model alone predicted just before it learned the row
    is_unscored: Any = None  # whether nothing is known of what was served
    statistic: Any = None  # of the detector

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        if isinstance(rows, slice):
            size = len(range(*rows.indices(self.size)))
            if size == self.size:
                return self
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            size = len(rows)
        return Rows(
            size, *[column if column is None else take(column, rows) for column in _COLUMNS(self)]
        )

    def but(self, **columns: Any) -> "Rows":
        """Return the same rows with other columns."""
        rows = object.__new__(Rows)
        rows.__dict__ = self.__dict__ | columns
        return rows

    def detached(self) -> "Rows":
        """Copy what may be a view of the caller's arrays, or of a far larger batch."""
        given = ("X", "labels", "is_partial", "known", "weight", "id", "time")
        columns = {name: copy_rows(one) for name in given if (one := vars(self)[name]) is not None}
        return self.but(**columns)

    def in_order(self) -> "Rows":
        is_sorted = not (self.position[1:] < self.position[:-1]).any()
        return self if is_sorted else self[np.argsort(self.position, kind="stable")]

    def scored(self) -> "Rows":
        """Keep the rows for which it is known what was served."""
        return self if self.is_unscored is None else self[~self.is_unscored]

    def complete(self) -> "Rows":
        """Keep the rows whose labels were all checked."""
        return self if self.is_partial is None else self[~self.is_partial]

    def only_known(self, table: SparseRows) -> SparseRows:
        """Drop from scores or predictions the labels that nobody checked."""
        if self.is_partial is None:
            return table
        return table.where(table.also_in(self.known) | ~self.is_partial[table.row_of_entries()])

    def f1_counts(self, predicted: SparseRows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Count each row's hits, and its predicted plus true labels. By default, as served."""
        predicted = self.only_known(self.predicted if predicted is None else predicted)
        return count_hits(predicted, self.labels), predicted.sizes() + self.labels.sizes()

    def micro_f1(self, predicted: SparseRows | None = None) -> float:
        hits, sizes = self.f1_counts(predicted)
        return float(f1(hits.sum(), sizes.sum()))

    def known_mask(self, width: int) -> np.ndarray:
        if self.is_partial is None:
            return np.ones((self.size, width), bool)
        return np.asarray(self.known.toarray(width, bool) | ~self.is_partial[:, np.newaxis])

    @classmethod
    def unscored(cls, positions: np.ndarray) -> "Rows":
        """Stand in for rows of which nothing is kept."""
        size = len(positions)
        return cls(
            size,
            position=positions,
            predicted=SparseRows.empty(size),
            scores=or_nothing(None, size),
            is_unscored=np.ones(size, bool),
        )

    @classmethod
    def join(cls, blocks: Sequence["Rows"], without: str = "") -> "Rows":
        if len(blocks) == 1:
            return blocks[0].but(**{without: None}) if without else blocks[0]
        columns = {}
        for name, parts in zip(
            _NAMES, zip(*[_COLUMNS(block) for block in blocks], strict=True), strict=True
        ):
            if name == without or not any(map(is_not, parts, repeat(None))):
                continue
            given = [part for part in parts if part is not None]
            if len(given) < len(parts):
                parts = [  # type: ignore[assignment]
                    _filler(name, given[0], len(block)) if part is None else part
                    for part, block in zip(parts, blocks, strict=True)
                ]
            columns[name] = stack(parts)
        return cls(sum([block.size for block in blocks]), **columns)


_NAMES = [field.name for field in fields(Rows)][1:]
_COLUMNS = attrgetter(*_NAMES)


def _filler(name: str, like: Any, size: int) -> Any:
    if isinstance(like, SparseRows):
        return SparseRows.empty(size)
    return np.full(size, _DEFAULTS[name], like.dtype)
