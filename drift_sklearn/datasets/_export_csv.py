"""The rows of a CSV or TSV file, below whatever stands above its header."""

import csv
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from ._export_names import missing_from

_MAX_TITLE_ROWS = 20
_IN_QUOTES = re.compile(r'"(?:[^"]|"")*+"')


def read_csv(
    path: Path, names: list[str], delimiter: str | None, quoted: bool | None, encoding: str
) -> pd.DataFrame:
    # The C engine would pad a short row unseen, and end a cell at a NUL.
    options = {"header": None, "dtype": object, "na_filter": False, "skipinitialspace": True}
    read = partial(pd.read_csv, path, engine="python", encoding=encoding, **options)
    limit = csv.field_size_limit(2**31 - 1)
    try:
        delimiter, n_above, header = _find_header(read, names, delimiter)
        read = partial(read, sep=delimiter, skiprows=n_above)
        with_quotes = partial(_whole_rows, read, n_above, header)
        without = partial(_whole_rows, partial(read, quoting=csv.QUOTE_NONE), n_above, header)
        if quoted is None and delimiter == "\t":
            return _read_tsv(with_quotes, without)
        return without() if quoted is False else with_quotes()
    finally:
        csv.field_size_limit(limit)


def _read_tsv(
    with_quotes: Callable[[], pd.DataFrame], without: Callable[[], pd.DataFrame]
) -> pd.DataFrame:
    """Spreadsheets quote cells. Databases do not, so there a text may begin with a quote."""
    try:
        plain = without()
    except ValueError:
        return with_quotes()
    cells = pd.Series(plain.to_numpy().ravel(), plain.index.repeat(plain.shape[1]), object)
    cells = cells[[cell.startswith('"') for cell in cells.tolist()]]
    stray = cells[[not _IN_QUOTES.fullmatch(cell) for cell in cells.tolist()]]
    if len(stray) == len(cells):
        return plain
    try:
        table = with_quotes()
    except ValueError:
        if stray.empty or stray.index[0] == plain.index[-1]:  # it may be cut short
            raise
        if any('"' in cell[1:] for cell in stray.tolist()):  # as in '"Save" fails'
            return plain
    else:
        if stray.empty or len(table) == len(plain):
            return table
    raise ValueError(
        f"the quotes are ambiguous: row {stray.index[0]} has {stray.iloc[0]!r:.80}. Pass "
        "quoted=False if quotes belong to the texts, or quoted=True if they enclose cells."
    )


def _find_header(
    read: partial[pd.DataFrame], names: list[str], delimiter: str | None
) -> tuple[str, int, list[str]]:
    """Return the delimiter, the number of rows above the header, and the header."""
    seen = []
    for n_above, mark in product(range(_MAX_TITLE_ROWS), delimiter or ",;\t|"):
        with suppress(pd.errors.ParserError, pd.errors.EmptyDataError):
            header = read(sep=mark, skiprows=n_above, nrows=1, engine="c").iloc[0].tolist()
            if not missing_from(header, names):
                return mark, n_above, header
            seen.append((len(missing_from(header, names)), n_above, -len(header), header))
    if not seen:
        raise ValueError("it is empty.")
    header = min(seen)[-1]  # the likeliest
    advice = " Pass delimiter, the character between two columns." if len(header) == 1 else ""
    raise ValueError(f"it has no column {missing_from(header, names)[0]!r}, only {header}.{advice}")


def _whole_rows(read: partial[pd.DataFrame], n_above: int, header: list[str]) -> pd.DataFrame:
    spare = range(len(header) + 1)  # for a delimiter at the end of a row
    try:  # only as a warning does pandas' complaint give the row
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            table = read(names=spare, skip_blank_lines=False, on_bad_lines="warn")
    except pd.errors.ParserWarning as warning:
        row = re.findall(r"\d+", str(warning))[0]
        raise ValueError(
            f"row {row} has more cells than the header, or a quote that is stray or not closed. "
            "Pass quoted=False if the file puts no quotes around its cells."
        ) from warning
    table.index += n_above + 1
    width = max(j for j, name in enumerate(header) if name) + 1
    cells = table.to_numpy()
    is_filled = cells.astype(bool)
    is_header = (cells[:, :width] == np.array(header[:width], object)).all(axis=1)  # on each page
    is_data = is_filled.any(axis=1) & ~is_header
    is_ragged = is_data & (pd.isna(cells[:, width - 1]) | is_filled[:, width:].any(axis=1))
    if is_ragged.any():
        row = table[is_ragged].iloc[0].dropna()
        raise ValueError(
            f"row {row.name} has {len(row)} cells, but the header has {width}: "
            f"{row.tolist()!r:.200}. Is it cut short, or does a cell lack quotes?"
        )
    return table.iloc[is_data, :width].set_axis(header[:width], axis=1)
