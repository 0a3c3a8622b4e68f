"""Texts, ids and lists of tags, from the cells of an export."""

import ast
import html
import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from itertools import chain
from numbers import Integral
from typing import TypeVar

import numpy as np
import pandas as pd

from .._input.labels import tidy
from .._rows.cells import as_words
from ._export_names import first_cell

T = TypeVar("T")

_SEPARATORS = "|\t\n;\uff1b\u3001,\uff0c"  # likeliest first, with those of Chinese and Japanese
_FAR_MORE = 20  # so many times as common as another, a separator is the only candidate
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_LIST = re.compile(
    r"""(<[^<>]+>\s*)+ | &lt;.*&gt; | [\[{][^\[\]{}]*[\]}] | [\[{(]\s*["'{].*[\]})] | (set)?\(\)""",
    re.X | re.S,
)
_NO_LIST = {"", "\\N", "NA", "NULL", "NaN", "None", "nan", "null"}  # in a column of lists


def read_texts(columns: list[pd.Series]) -> list[str]:
    parts = [_each(column, _text) for column in columns]
    return ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]


def read_tags(columns: list[pd.Series], separator: str | None) -> list[list[str]]:
    cells = pd.concat(columns)
    written = cells[[isinstance(cell, str) for cell in cells.tolist()]].drop_duplicates()
    split = _splitter(written.map(str.strip), separator, is_spread=len(columns) > 1)
    name = cache(_text)  # so that the rows share one string for each tag

    def names(cell: object) -> list[str]:
        found = split(cell.strip()) if isinstance(cell, str) else cell
        found = found if isinstance(found, list | tuple | np.ndarray) else [found]
        tags = [name(tag) if isinstance(tag, str) else _text(_name_in(tag)) for tag in found]
        return list(dict.fromkeys(filter(None, tags)))

    known = cache(names)
    parts = [
        _each(column, lambda cell: known(cell).copy() if isinstance(cell, str) else names(cell))
        for column in columns
    ]
    if len(parts) == 1:
        return parts[0]
    return [list(dict.fromkeys(chain(*row))) for row in zip(*parts, strict=True)]


def read_id_cells(column: pd.Series) -> list[int | str]:
    ids = _each(column, _id)
    # A table that once had a gap among its whole numbers writes each of them as 17.0.
    if all(isinstance(one, str) and re.fullmatch(r"[1-9]\d{0,14}\.0|0\.0", one) for one in ids):
        return [str(one).removesuffix(".0") for one in ids]
    return ids


def _id(cell: object) -> int | str:
    if isinstance(cell, Integral | Decimal | float) and not isinstance(cell, bool):
        if cell % 1 or (isinstance(cell, float) and abs(cell) >= 2**53):
            raise ValueError("that is no exact whole number, so it cannot be an id.")
        return int(cell)
    if not (text := _text(cell).strip()):
        raise ValueError("each row needs an id.")
    if re.fullmatch(r"\d[.,]\d+[eE]\+\d+", text):
        raise ValueError("a spreadsheet has rounded this id. Export the column as text.")
    return text


def _each(column: pd.Series, read: Callable[[object], T]) -> list[T]:
    values = []
    try:
        for cell in column.tolist():
            values.append(read(cell))
    except (ValueError, SyntaxError) as error:
        raise ValueError(f"{first_cell(column.iloc[len(values) :])}: {error}") from error
    return values


def _text(cell: object) -> str:
    if isinstance(cell, dict):
        raise ValueError("that is an object, not text. Name a field inside it as 'column.field'.")
    if isinstance(cell, list | tuple | np.ndarray):
        raise ValueError("that is a list, not text.")
    text = tidy(as_words(cell)).replace("\r\n", "\n").replace("\xa0", " ")
    return "" if text == "\\N" else text  # as databases write a gap


def _name_in(tag: object) -> object:
    """GitHub, GitLab and Jira give a tag as an object."""
    if isinstance(tag, dict):
        return next((tag[key] for key in ("name", "title", "value") if key in tag), tag)
    return tag


def _splitter(cells: pd.Series, separator: str | None, is_spread: bool) -> Callable[[str], object]:
    """Decide, from the distinct cells of the whole column, how a cell is parted into tags."""
    filled = cells[~cells.isin(_NO_LIST)]
    is_list = filled.map(_LIST.fullmatch).astype(bool)
    if is_list.any() and is_list.all():
        if separator is None and not any(re.search(r"""["'<]""", cell) for cell in filled):
            separator = _find_separator(filled.str[1:-1], is_spread=False)
        return lambda cell: [] if cell in _NO_LIST else _read_list(cell, separator or ",")
    if separator is None and is_list.any():
        raise ValueError(
            f"{first_cell(filled[is_list])}, a list, but {first_cell(filled[~is_list])}. Mend that "
            "cell, or pass separator if the brackets belong to the tags."
        )
    separator = separator or _find_separator(filled, is_spread)
    return lambda cell: _split(cell, separator) if separator else [cell]


def _find_separator(cells: pd.Series, is_spread: bool) -> str | None:
    """Return the commonest separator. If the tags are spread over columns, there should be none."""
    bare = [re.sub(r'"[^"]*"', "", cell) if '"' in cell else cell for cell in cells.tolist()]
    joined = "".join(bare)
    having = {
        mark: cells[[mark in cell for cell in bare]] for mark in _SEPARATORS if mark in joined
    }
    best = None if is_spread else max(having, key=lambda mark: len(having[mark]), default=None)
    n_parted = len(having.pop(best)) if best else 0
    for mark, rivals in having.items():
        # A rare mark belongs to a name, unless what stands beside it is a tag in its own right.
        tags = {tag.strip() for cell in bare for tag in (cell.split(best) if best else [cell])}
        pieces = {piece.strip() for tag in tags if mark in tag for piece in tag.split(mark)}
        if (best and len(rivals) * _FAR_MORE > n_parted) or (pieces & tags) - {""}:
            raise _unclear(mark, rivals, best)
    if best and (is_aside := cells.str.contains(rf"\([^()]*{re.escape(best)}[^()]*\)")).any():
        raise _unclear(best, cells[is_aside])  # as in 'Hardware (mice, keys)'
    if not is_spread and " " in joined and sum(is_mix := _mix_words(bare)) > n_parted * _FAR_MORE:
        raise _unclear(" ", cells[is_mix], best)
    return best


def _mix_words(cells: list[str]) -> list[bool]:
    """Say of each cell whether its words could be tags, unlike those of 'feature request'."""
    rows = [frozenset(cell.split()) for cell in cells]
    known = set(rows)
    counts = Counter(chain(*known))
    are_free = len(known) > len(counts)  # names would mostly bring a word of their own

    def is_tag(word: str, row: frozenset[str]) -> bool:
        avoids_spaces = counts[word] > 1 and re.search(r"\w[-_]\w", word) is not None
        return are_free or avoids_spaces or {word} in known or row - {word} in known

    return [len(row) > 1 and any(is_tag(word, row) for word in row) for row in rows]


def _unclear(mark: str, cells: pd.Series, other: str | None = None) -> ValueError:
    other = other or (";" if mark == "|" else "|")
    cures = {mark: "if it parts tags", other: "if it belongs to a tag"}
    advice = (f"separator={one!r} {cures[one]}" for one in sorted(cures, key=_SEPARATORS.find))
    return ValueError(
        f"the tags are ambiguous. {mark!r} could part two tags or belong to one: "
        f"{first_cell(cells)}. Pass {', or '.join(advice)}."
    )


def _read_list(cell: str, separator: str) -> object:
    """Read a list as Stack Exchange, JSON, Python, numpy or Postgres writes it."""
    if cell[0] in "<&":
        return re.findall(r"<([^<>]+)>", html.unescape(cell))
    inside = cell.removeprefix("set")[1:-1].strip()
    if cell[0] == "[" and inside.startswith(('"', "{", "null")):
        with suppress(ValueError):
            return json.loads(cell)
    if cell[0] == "{" and re.match(rf"({_QUOTED})\s*:", inside):
        raise ValueError("that is an object, not a list of tags.")
    inside = re.sub(rf"np\.str_\(({_QUOTED})\)", r"\1", inside)
    if re.fullmatch(rf"(({_QUOTED})\s*)+", inside):  # numpy writes no commas
        return list(map(ast.literal_eval, re.findall(_QUOTED, inside)))
    if inside.startswith(("'", "{")) or (cell[0] != "{" and inside.startswith('"')):
        try:
            return ast.literal_eval(f"[{inside}]")
        except (ValueError, SyntaxError, TypeError):
            raise ValueError("that is not a valid list.") from None
    return _split(inside, separator, gaps=("NULL",) if cell[0] == "{" else ("None", "nan"))


def _split(cell: str, separator: str, gaps: tuple[str, ...] = ()) -> list[str]:
    """Split a cell outside its quotes. A piece in `gaps` is no tag, unless it has quotes."""
    if '"' not in cell and not gaps:
        return cell.split(separator)
    pattern = rf'(?:\s*"((?:\\.|[^"\\])*)"\s*|(.*?))(?:{re.escape(separator)}|\Z)'
    pieces = re.findall(pattern, cell, re.S)
    return [
        re.sub(r"\\(.)", r"\1", quoted) or bare
        for quoted, bare in pieces
        if bare.strip() not in gaps
    ]
