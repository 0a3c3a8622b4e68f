"""ARFF text as Weka, MEKA, MOA and Mulan write it, read into a table of numbers."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

# A nominal value is its place in the declaration, a date its seconds since 1970, and `?` NaN.
Table: TypeAlias = np.ndarray | sparse.csc_matrix  # sparse if all rows are

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# Without quotes, a backslash escapes only what has a meaning in ARFF, so C:\temp stays as it is.
_BARE_ESCAPE = re.compile(r"""\\(['"%,{} \\])""")
_WORD = r"(?!%)(?:[^\s,{}\\]+|\\[,{} \\]?)++"
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}]|%.*|{_WORD}")
# Between commas, a value may have spaces without having quotes.
_CELL = re.compile(rf"""{_QUOTED}|[{{}}]|%.*|{_WORD}(?: +(?!['"]){_WORD})*""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELD = re.compile(r"'([^']*)'|([a-zA-Z])\2*|%")
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "a": "%p",
    "SSS": "%f",
    "EEE": "%a",
    "EEEE": "%A",
    "Z": "%z",
    "X": "%z",
    "XXX": "%z",
    "%": "%%",
}


class Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "nominal" or "date"
    values: list[str]  # of a nominal one
    read: Callable[[str], float]


def parse(lines: Iterable[str]) -> tuple[str, list[Attribute], Table, np.ndarray | None]:
    """Return the relation's name, the attributes, the cells, and the rows' weights if any."""
    relation, attributes, rows, is_empty = "", [], None, True
    for number, line in enumerate(lines, 1):
        if not (tokens := _split(line, _TOKEN)):
            continue
        is_empty, keyword = False, tokens[0].lower()
        try:
            if rows is not None:
                rows.add(tokens, line)
            elif keyword == "@relation":
                relation = " ".join(map(_unquote, tokens[1:]))
            elif keyword == "@attribute" and len(tokens) > 2:
                attributes.append(_attribute(tokens, line))
            elif keyword == "@data" and attributes:
                if len({one.name for one in attributes}) < len(attributes):
                    raise ValueError("follows a header that repeats an attribute name")
                rows = _Rows(attributes)
            else:
                raise ValueError("is not valid ARFF")
        except ValueError as error:
            raise ValueError(f"line {number} {error}: {line.strip()[:80]!r}.") from None
    if rows is None or not rows.weights:
        raise ValueError("it is empty." if is_empty else "it has no data rows.")
    return relation, attributes, rows.table(), np.array(rows.weights) if rows.has_weights else None


def _split(line: str, pattern: re.Pattern[str]) -> list[str]:
    tokens = pattern.findall(line)
    return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return _BARE_ESCAPE.sub(r"\1", token)
    return _ESCAPE.sub(
        lambda found: (
            chr(int(found[1][1:], 16)) if len(found[1]) > 1 else _ESCAPED.get(found[1], found[1])
        ),
        token[1:-1],
    )


def _attribute(tokens: list[str], line: str) -> Attribute:
    name, kind = _unquote(tokens[1]), tokens[2].lower()
    if kind == "{" and tokens[-1] == "}":
        inside = line[next(islice(_TOKEN.finditer(line), 2, None)).end() :]
        values = list(map(_unquote, _split(inside, _CELL if "," in inside else _TOKEN)[:-1]))
        places = {value: float(place) for place, value in enumerate(values)}
        if not values or len(places) < len(values):
            raise ValueError("declares no values, or repeats one")
        return Attribute(name, "nominal", values, lambda token: places[_unquote(token)])
    if re.match(r"(numeric|real|integer)($|[\[(])", kind):  # a range may follow
        return Attribute(name, "numeric", [], _number)
    if kind == "date":
        return Attribute(name, "date", [], _date_reader(" ".join(map(_unquote, tokens[3:]))))
    raise ValueError(
        "declares an attribute that holds text or is unsupported; "
        "only numbers, nominals and dates load"
    )


def _number(token: str) -> float:
    try:
        return float(token.strip("'\""))
    except ValueError:
        raise ValueError("has text where a number belongs") from None


def _date_reader(java_pattern: str) -> Callable[[str], float]:
    try:
        pattern = _DATE_FIELD.sub(
            lambda found: (
                _DATE_FIELDS[found[0]] if found[1] is None else found[1].replace("%", "%%")
            ),
            java_pattern,
        )
    except KeyError as error:
        raise ValueError(f"has the unsupported date field {error}") from None

    def read(token: str) -> float:
        try:
            text = _unquote(token)
            moment = datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
        except (ValueError, re.error):
            raise ValueError("has a date that does not match its attribute's format") from None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    return read


class _Rows:
    def __init__(self, attributes: list[Attribute]) -> None:
        self.readers = [one.read for one in attributes]
        self.values, self.columns, self.ends = array("d"), array("i"), [0]
        self.weights: list[float] = []
        self.has_weights = self.has_dense_rows = False

    def add(self, tokens: list[str], line: str) -> None:
        width, is_sparse = len(self.readers), tokens[0] == "{"
        if not is_sparse and "," in line and len(tokens) - 3 * (tokens[-1] == "}") > width:
            tokens = _split(line, _CELL)
        weight = 1.0
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, weight, self.has_weights = tokens[:-3], _number(tokens[-2]), True
        columns: Sequence[int] = range(width)
        if is_sparse:
            if tokens[-1] != "}" or len(tokens) % 2 or not all(map(str.isdecimal, tokens[1:-1:2])):
                raise ValueError("is not a sparse row of numbered values")
            columns, tokens = list(map(int, tokens[1:-1:2])), tokens[2:-1:2]
            if len(set(columns)) < len(columns) or max(columns, default=0) >= width:
                raise ValueError("repeats a column, or has one that is not declared")
        elif len(tokens) != width:
            raise ValueError("has too few or too many values")
        try:
            cells = zip(columns, tokens, strict=True)
            self.values.extend(
                [math.nan if token == "?" else self.readers[j](token) for j, token in cells]
            )
        except KeyError:
            raise ValueError("has a value that its attribute does not declare") from None
        self.columns.extend(columns)
        self.ends.append(len(self.values))
        self.weights.append(weight)
        self.has_dense_rows |= not is_sparse

    def table(self) -> Table:
        shape = len(self.weights), len(self.readers)
        table = sparse.csr_matrix((np.array(self.values), np.array(self.columns), self.ends), shape)
        return table.toarray(order="F") if self.has_dense_rows else table.tocsc()
