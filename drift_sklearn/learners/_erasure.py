"""What a learner is told when rows are to be forgotten."""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

import numpy as np

from .._input.identity import fingerprints
from .._rows.cells import as_words
from .._rows.record import Rows
from .._rows.tables import Features, count_rows, detached, stack, take
from .._support.changes import Changes
from .._text.survey import Survey
from .._text.tokens import STEM_BYTES

_TIMES_LEARNED = 4  # a row may be, with its corrections and rehearsals


class Erasure:
    """The stored rows that are `gone` and those that are `kept`, as a part of a model reads them.

    Either is None if there are none, and is worked out only when it is asked for. `ids` are the
    hashes of the forgotten ids. Unless it `is_whole`, the models have learned other rows too.
    """

    def __init__(self, ids: np.ndarray, changes: Changes) -> None:
        self.ids, self.changes, self.is_whole = ids, changes, False
        self.copies: dict[int, tuple[object, Any]] = {}  # of estimators, by the original's id
        self.renamed: dict[str, str] = {}  # the columns that earlier steps now give other names
        self._rows: Callable[[bool], Features] = lambda is_gone: None
        self._survey = cache(Survey)  # most copies of a model read the same texts

    @property
    def gone(self) -> Features:
        return self._rows(True)

    @property
    def kept(self) -> Features:
        return self._rows(False)

    def of(self, rows: Callable[[bool], Features], is_whole: bool) -> "Erasure":
        """Return the same erasure for other rows, given a function of whether they are gone."""
        other = copy(self)
        other._rows, other.is_whole = cache(rows), is_whole
        return other

    def through(self, transform: Callable[[Features], Features]) -> "Erasure":
        """Return it with both kinds of rows in another form."""

        def rows(is_gone: bool) -> Features:
            return None if (X := self._rows(is_gone)) is None else transform(X)

        return self.of(rows, self.is_whole)

    def after(self, step: Callable[[Features], Features]) -> "Erasure":
        """Return it for the part after a step. Rows that the step refuses never reached it."""

        def output(X: Features) -> Features:
            try:
                return step(X)
            except (ValueError, TypeError):
                rows = _accepted(step, X, np.arange(count_rows(X)))
                return step(take(X, rows)) if len(rows) else None

        return self.through(output)

    def with_rows(self, own: Rows) -> "Erasure":
        """Add a learner's own rows, if those reach further back than the stored ones."""
        if len(own) <= sum(count_rows(X) for X in (self.gone, self.kept) if X is not None):
            return self
        are_gone = self._are_gone(own)

        def rows(is_gone: bool) -> Features:
            chosen = np.flatnonzero(are_gone == is_gone)
            parts = take(own.X, chosen) if len(chosen) else None, self._rows(is_gone)
            return stack(found) if (found := [X for X in parts if X is not None]) else None

        return self.of(rows, self.is_whole)

    def remaining(self, blocks: list[Rows]) -> list[Rows]:
        """Return the rows that a learner may go on holding."""
        kept = (rows[~self._are_gone(rows)] for rows in blocks)
        return [rows.replace(X=detached(rows.X)) for rows in kept if len(rows)]

    def _are_gone(self, rows: Rows) -> np.ndarray:
        """A row whose labels came without its id is known by its features."""
        ids = np.zeros(len(rows), np.int64) if rows.id is None else rows.id
        is_gone = np.isin(ids, self.ids)
        if not ids.all() and self.gone is not None:
            is_gone |= (ids == 0) & np.isin(fingerprints(rows.X), fingerprints(self.gone))
        return is_gone

    def survey(self, seed: int = 0, stem_bytes: int = STEM_BYTES) -> Survey:
        """Compare the words of the rows, which must be one text each."""
        return self._survey(_texts(self.gone), _texts(self.kept), seed, stem_bytes)

    def explains(self, counts: np.ndarray, n_holders: np.ndarray | int) -> np.ndarray:
        """Say whether the rows that are gone account for how often their own words were learned.

        Other words are known from rows that are no longer stored.
        """
        return np.asarray((counts <= _TIMES_LEARNED * n_holders) | self.is_whole)


def _accepted(step: Callable[[Features], Features], X: Features, rows: np.ndarray) -> np.ndarray:
    try:
        step(take(X, rows))
    except (ValueError, TypeError):
        halves = np.array_split(rows, 2) if len(rows) > 1 else ()
        return np.concatenate([rows[:0], *(_accepted(step, X, half) for half in halves)])
    return rows


def _texts(X: Features) -> tuple[str, ...]:
    cells = () if X is None else X
    return tuple(
        cell.decode(errors="replace") if isinstance(cell, bytes) else as_words(cell)
        for cell in cells
    )
