"""Noticing several tags in one string, as a CSV file leaves them."""

import re
from collections.abc import Collection, Container, Iterable, Sequence, Set

# How Python, numpy, JSON, PostgreSQL and Stack Exchange write a list. "[bug]" is just a name.
_WRITTEN_LIST = re.compile(
    r"""\s*([\[({]\s*(['"]|np\.str_)|(\[\]|\{\}|\(\))$|[\[{][^,]*,.*[\]}]$|<[^>]*><)"""
)
_PUNCTUATION = "|;,"
_FEWEST_PHRASES = 3  # "deep learning" may well be a tag beside "deep" and "learning"
_LOAD = "drift_sklearn.datasets.load_tags reads such a column from a file."


def refuse_joined_tags(values: Iterable[object], name: str, known: Container[str] = ()) -> None:
    """Check a `y` that has one string for each row. `known` are the stream's labels."""
    texts = sorted({value for value in values if isinstance(value, str)})
    _refuse_written_lists(texts, name)
    for separator in _PUNCTUATION + " ":
        if separator == "|":  # no class has one in its name
            joined = [one for one in texts if "|" in one]
        else:
            joined = _joined_by(separator, texts, set(texts), known)
        _refuse(joined, separator, name)


def refuse_joined_in_lists(
    rows: Sequence[Collection[str]], new: list[str], known: Container[str], name: str
) -> None:
    """Check the `new` tags of lists. No splitting gives a set, so its tags are beyond doubt."""
    meant = {tag for row in rows if isinstance(row, Set) for tag in row}
    suspects = [tag for tag in new if tag not in meant]
    if any(len(row) > 1 for row in rows):  # they have been split, but perhaps inside their quotes
        _refuse_written_lists([tag for tag in suspects if tag[1:2] in "'\""], name)
        return
    _refuse_written_lists(suspects, name)
    for separator in _PUNCTUATION + " ":
        joined = _joined_by(separator, suspects, set(new), known)
        if separator != " " or len(joined) >= _FEWEST_PHRASES:
            _refuse(joined, separator, name)


def _joined_by(separator: str, texts: list[str], new: set[str], known: Container[str]) -> list[str]:
    """Return the texts whose parts are tags. Those of "Paris, TX" are not."""
    parts = {
        text: [part for one in text.split(separator) if (part := one.strip())]
        for text in texts
        if separator in text
    }
    if separator != " ":  # tags that never stand alone still come first here and later there
        later = {part for one in parts.values() for part in one[1:]}
        movable = later.intersection(one[0] for one in parts.values() if one)
        if 2 * len(movable) >= len(later):
            new = new | movable
    # A name has a space after its comma. Where there is none, one part that is a tag is enough.
    return [
        text
        for text, one in parts.items()
        if one and (all if " " in text else any)(part in new or part in known for part in one)
    ]


def _refuse_written_lists(texts: list[str], name: str) -> None:
    if written := next(filter(_WRITTEN_LIST.match, texts), None):
        raise ValueError(
            f"{name} holds the string {written!r}, which looks like a list of tags that was "
            f"written as text, as in a CSV file. Give each row a list of its tags. {_LOAD}"
        )


def _refuse(joined: list[str], separator: str, name: str) -> None:
    if joined:
        raise ValueError(
            f"{name} holds {joined[0]!r}, which looks like several tags in one string. Split them "
            f"into a list for each row, as tags.split({separator!r}) does. {_LOAD} If it is one "
            "tag, give that row's tags as a set."
        )
