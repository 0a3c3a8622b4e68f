"""What must never be shown of a text: long runs of digits, and e-mail addresses."""

import regex

from .characters import normalised

_FEWEST_DIGITS = 4  # as in one group of a card number
_PRIVATE = regex.compile(
    # An address, with all that sticks to it. The look-behind keeps the search linear.
    r"(?<!\S)[^\s@]*+(?:\s@\s|@)\S*"
    # Six digits or more, however they are grouped, with the letters that stick to their ends.
    r"|(?<!\w)[^\W\d]*+\d(?:[\s\p{Dash}./()_,]{0,3}\d){5,}\w*"
)
_MAYBE_PRIVATE = regex.compile(r"[@\d]")  # far quicker to look for


def is_private(word: str) -> bool:
    """Whether a word, or a column's word with its prefix taken off, must not be named.

    A word alone cannot show that it was cut from an address. `without_private` can.
    """
    return "@" in word or sum(map(str.isdigit, word)) >= _FEWEST_DIGITS


def without_private(text: str) -> str:
    """Return a text in its one spelling, with a space for each address and each long number."""
    text = normalised(text)
    return _PRIVATE.sub(" ", text) if _MAYBE_PRIVATE.search(text) else text


def holds_private(text: str) -> bool:
    return _PRIVATE.search(normalised(text)) is not None
