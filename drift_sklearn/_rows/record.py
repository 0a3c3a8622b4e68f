"""The one record of rows, with all that is known about them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._saving import Component
from .scores import count_hits, f1, margins
from .sparse import SparseRows
from .tables import SLICEABLE, Features, as_run, copy_rows, stack, take

NO_TIME = np.iinfo(np.int64).min
NEW = -1  # the position of a row that has not been logged yet
# What a row has in a column that its batch lacked. In any other column it has 0, or no labels.
DEFAULTS = {
    "weight": 1.0,
    "position": NEW,
    "time": NO_TIME,
    "statistic": np.nan,
    "stands_for": 1.0,
    "cut": np.nan,
    "given_id": None,
}
# An entry's standing. Chosen rows are learned, but are no fair sample to measure a model on.
TRUSTED, CHOSEN, UNCHECKED, BROKEN = range(4)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ABSENT: Any = None


class Rows(Component, kind="rows"):
    """Checked rows, a column for each fact. A column that nobody gave is None.

    Columns are replaced and never changed in place, so that slices can share memory.
    """

    X: Features = _ABSENT  # what the model reads
    given_X: Features = _ABSENT  # what the user gave, if the fixed steps have made `X` of that
    words: SparseRows = _ABSENT  # what the memory of similar rows finds in that
    digest: np.ndarray = _ABSENT  # a hash of what the user gave, if it came with its labels, or 0
    id: np.ndarray = _ABSENT  # a hash of the user's id
    given_id: np.ndarray = _ABSENT  # that id itself, or None
    time: np.ndarray = _ABSENT  # microseconds since 1970
    place: np.ndarray = _ABSENT  # in the caller's batch, if rows were dropped or put in order
    position: np.ndarray = _ABSENT  # counted from 0 in the order that rows were first seen
    tick: np.ndarray = _ABSENT  # counts each row that is served, labelled, or both at once

    scores: SparseRows = _ABSENT  # the log-odds that were served, without the hopeless ones
    predicted: SparseRows = _ABSENT  # the labels that were served
    held_back: SparseRows = _ABSENT  # those that only the floor on precision kept from it
    stage_inputs: SparseRows = _ABSENT  # what the second stage made those scores from
    is_unscored: np.ndarray = _ABSENT  # whether nothing is known of what was served
    cut: np.ndarray = _ABSENT  # the threshold at which it was served, or NaN
    is_monitored: np.ndarray = _ABSENT  # whether `monitor` showed it to people
    statistic: np.ndarray = _ABSENT  # of the detector

    labels: SparseRows = _ABSENT  # the labels that are on
    is_partial: np.ndarray = _ABSENT  # whether only some of the row's labels were checked
    known: SparseRows = _ABSENT  # for such a row, the labels that were
    weight: np.ndarray = _ABSENT
    tested: SparseRows = _ABSENT  # what the model alone predicted just before it learned the row
    entry: np.ndarray = _ABSENT  # counted from 0 in the order that labels came
    is_correction: np.ndarray = _ABSENT  # whether the row had other labels before
    corrected_at: np.ndarray = _ABSENT  # the tick of the labels that replaced these, or 0
    standing: np.ndarray = _ABSENT  # how far the labels are trusted
    unchecked_share: np.ndarray = _ABSENT  # of the rows that came back at about that time
    share_error: np.ndarray = _ABSENT  # the relative standard error of 1 less that share
    stands_for: np.ndarray = _ABSENT  # the chance that it was checked, over the checked share

    def __init__(self, size: int, **columns: Features) -> None:
        self.__dict__ = columns
        self.size = size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.size)
            if (size := max(stop - start, 0)) == self.size:
                return self
        else:
            rows = rows.nonzero()[0] if rows.dtype == bool else rows
            size = len(rows)
        picked = Rows(size)
        for name, column in vars(self).items():
            if type(column) in SLICEABLE:
                setattr(picked, name, column[rows])
            elif column is not None and name != "size":
                setattr(picked, name, take(column, rows))
        return picked

    def columns(self) -> dict[str, Features]:
        return {name: one for name, one in vars(self).items() if name != "size" and one is not None}

    def replace(self, **columns: Features) -> "Rows":
        """Return the same rows with other columns."""
        rows = object.__new__(Rows)
        rows.__dict__ = self.__dict__ | columns
        return rows

    def as_given(self) -> "Rows":
        return self if self.given_X is None else self.replace(X=self.given_X, given_X=None)

    def copy_to_fit(self) -> "Rows":
        """Return a copy of what a learner must keep to fit on these rows later."""
        given = {name: getattr(self, name) for name in ("X", "labels", "weight", "id")}
        return Rows(self.size, **{name: copy_rows(v) for name, v in given.items() if v is not None})

    def batches(self, size: int) -> Iterator["Rows"]:
        for start in range(0, self.size, size):
            yield self[start : start + size]

    def where(self, is_kept: np.ndarray) -> "Rows":
        return self[as_run(is_kept.nonzero()[0])]

    def in_order(self) -> "Rows":
        is_sorted = not (self.position[1:] < self.position[:-1]).any()
        return self if is_sorted else self[np.argsort(self.position, kind="stable")]

    def are_callers_first(self, n_rows: int) -> bool:
        """Whether the first rows are also the caller's first, so that it can resume after them."""
        if self.place is None or n_rows == self.size:
            return True
        return bool(self.place[:n_rows].max() < self.place[n_rows:].min())

    def scored(self) -> "Rows":
        """Keep the rows for which it is known what was served."""
        return self if self.is_unscored is None else self.where(~self.is_unscored)

    def complete(self) -> "Rows":
        """Keep the rows whose labels were all checked."""
        return self if self.is_partial is None else self.where(~self.is_partial)

    def without_corrections(self) -> "Rows":
        return self if self.is_correction is None else self.where(~self.is_correction)

    def up_to(self, worst: int) -> "Rows":
        """Keep the rows whose standing is no worse than this."""
        return self if self.standing is None else self.where(self.standing <= worst)

    def drawn(self, chances: np.ndarray, lottery: int) -> np.ndarray:
        """Pick each row with its chance. In one `lottery`, a position always has the same luck."""
        mixed = (4 * self.position + lottery).astype(np.uint64) * _ODD
        for shift in (np.uint64(32), np.uint64(29)):
            mixed = (mixed ^ mixed >> shift) * _ODD
        return np.asarray((mixed >> np.uint64(11)) < chances * 2.0**53)

    def without_floor(self) -> "Rows":
        """Return the rows as the threshold alone would have served them."""
        if self.held_back is None:
            return self
        both = SparseRows.side_by_side([self.predicted, self.held_back]).without_repeats()
        return self.replace(predicted=both, held_back=None)

    def is_shown(self) -> np.ndarray:
        return np.zeros(self.size, bool) if self.is_monitored is None else self.is_monitored

    def margins(self, cuts: np.ndarray | None) -> np.ndarray:
        """Return how far each score lay above the threshold, which has since moved to `cuts`."""
        found = margins(self.scores, cuts)
        if cuts is None or self.cut is None:
            return found
        return np.asarray(
            found + np.repeat(np.nan_to_num(cuts[-1] - self.cut), self.scores.sizes())
        )

    def weights(self) -> np.ndarray:
        return np.ones(self.size) if self.weight is None else self.weight

    def only_known(self, table: SparseRows) -> SparseRows:
        """Drop from scores or predictions the labels that nobody checked."""
        if self.is_partial is None:
            return table
        return table.where(table.also_in(self.known) | ~self.is_partial[table.row_of_entries()])

    def f1_counts(self, predicted: SparseRows) -> np.ndarray:
        """Count each row's hits, and below them its predicted plus true labels, by its weight."""
        predicted = self.only_known(predicted)
        counts = [count_hits(predicted, self.labels), predicted.sizes() + self.labels.sizes()]
        return np.array(counts) * self.weights()

    def micro_f1(self, predicted: SparseRows) -> float:
        return float(f1(*self.f1_counts(predicted).sum(axis=1)))

    def known_mask(self, width: int) -> np.ndarray:
        if self.is_partial is None:
            return np.ones((self.size, width), bool)
        return self.known.toarray(width, bool) | ~self.is_partial[:, np.newaxis]

    @classmethod
    def join(cls, blocks: Sequence["Rows"]) -> "Rows":
        if len(blocks) == 1:
            return blocks[0]
        examples = {name: one for block in blocks for name, one in block.columns().items()}
        columns = {
            name: stack([block._column(name, example) for block in blocks])
            for name, example in examples.items()
        }
        return cls(sum(map(len, blocks)), **columns)

    def _column(self, name: str, example: Features) -> Features:
        if (column := getattr(self, name)) is not None:
            return column
        if isinstance(example, SparseRows):
            return SparseRows.empty(self.size)
        return np.full(self.size, DEFAULTS.get(name, 0), example.dtype)
