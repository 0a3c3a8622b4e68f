"""Bounding what a text can cost, and passing it through the user's tokenizer."""

from collections.abc import Callable, Iterable

import numpy as np

from .._rows.cells import spells_number
from .._text.tokens import DIVIDER, MAX_CHARACTERS, shortened

Tokenizer = Callable[[str], Iterable[str]]

MAX_FOREIGN_CHARACTERS = 1_000_000  # a text for someone else's estimator must reach it whole


def prepare_texts(cells: np.ndarray, tokenizer: Tokenizer | None, in_table: bool = False) -> None:
    """Make the texts among `cells` ready for our learner, in place. Doing it again is harmless."""
    for place, cell in enumerate(cells.tolist()):
        if type(cell) is str and (tokenizer or len(cell) > MAX_CHARACTERS):
            text = shortened(cell)
            is_number = in_table and spells_number(text)
            cells[place] = _tokenized(text, tokenizer) if tokenizer and not is_number else text


def _tokenized(text: str, tokenizer: Tokenizer) -> str:
    if not text or text[0] == DIVIDER:
        return text
    tokens = tokenizer(text)
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise TypeError(f"tokenizer must return a list of strings, but returned {tokens!r:.60}.")
    return shortened("".join(f"{DIVIDER}{token}" for token in tokens))


def refuse_huge_texts(column: np.ndarray) -> None:
    for row, cell in enumerate(column.tolist()):
        if isinstance(cell, str) and len(cell) > MAX_FOREIGN_CHARACTERS:
            raise ValueError(
                f"Row {row} of X has a text of {len(cell):,} characters; the limit is "
                f"{MAX_FOREIGN_CHARACTERS:,}. Shorten it."
            )
