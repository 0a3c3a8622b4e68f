"""Refusing numbers that are written another way, in columns that are known to hold numbers."""

import re

import numpy as np

from .._rows.cells import spells_number
from .._rows.mixed import MixedRows
from .._rows.tables import Features, holds_objects

ENOUGH_NUMBERS = 30  # more than texts, for a column to be one of numbers
_SIGN = r"(?:[^\w\s#]|[A-Z]{3} ){0,3}"  # such as -$, < or EUR
_DIGITS = r"\s?\d[\d.,'\u2019\s]{0,40}(?:[eE][+-]?\d{1,3})?"
_UNIT = r"[^\w\s]?(?:[^\W\d]{1,4}\.?)?"  # such as %, kg or EUR
_AMOUNT = re.compile(rf"\s?{_SIGN}{_DIGITS}{_UNIT}\s?")

# How many numbers each column lacks. Those that have had enough are left out.
Shortfalls = dict[int, int]


def shortfalls_after(X: Features, before: Shortfalls) -> Shortfalls:
    """Count learned rows. A string that spells a number may be a code, so it does not count."""
    if not isinstance(X, np.ndarray | MixedRows):
        return {j: n - X.shape[0] for j, n in before.items() if n > X.shape[0]}
    if not holds_objects(X):
        counts = np.equal(X, X).sum(axis=0).tolist()
        return {j: n - counts[j] for j, n in before.items() if n > counts[j]}
    after = {}
    for j, n_lacking in before.items():
        cells = iter(X[:, j])
        while n_lacking > 0 and (cell := next(cells, None)) is not None:
            if isinstance(cell, str):
                n_lacking += not spells_number(cell)
            elif cell == cell:
                n_lacking -= 1
        if n_lacking > 0:
            after[j] = n_lacking
    return after


def refuse_odd_numbers(cells: np.ndarray, name: str | int) -> None:
    """Read as words, they would silently lose their size. A marker such as "n/a" has none."""
    for row, cell in enumerate(cells.tolist()):
        if type(cell) is str and not spells_number(cell) and _AMOUNT.fullmatch(cell):
            raise ValueError(
                f"Column {name!r} of X has held numbers, but row {row} has {cell!r}. Convert it "
                "to a plain number, or if these are codes, give them as strings from the start."
            )
