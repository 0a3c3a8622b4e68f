"""Finding an export's columns by name, and naming its cells in messages."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd


def first_cell(cells: pd.Series) -> str:
    return f"row {cells.index[0]} has {cells.iloc[0]!r:.80} in {cells.name!r}"


def plain_name(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def places_of(header: Sequence[str], name: str) -> list[int]:
    """Find the columns of a name, and their repeats, which pandas saves as name.1, name.2."""
    header = [str(found).strip() for found in header]
    if name not in header:
        header, name = list(map(plain_name, header)), plain_name(name)
    pattern = re.compile(re.escape(name) + r"(\.\d+)?")
    return [j for j, found in enumerate(header) if pattern.fullmatch(found)]


def missing_from(header: Sequence[str], names: list[str]) -> list[str]:
    return [name for name in names if not places_of(header, name)]
