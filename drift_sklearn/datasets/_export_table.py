"""The named columns of a CSV, JSON or Parquet file."""

import csv
import lzma
import re
import tarfile
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from .._support.extras import import_extra

_MAX_TITLE_ROWS = 20
_DAMAGE = (
    EOFError,
    OSError,
    csv.Error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_columns(
    path: Path, names: list[str], delimiter: str | None, encoding: str
) -> dict[str, list[pd.Series]]:
    """Return the columns of each name. They hold objects, and their index is the row's number."""
    encoding = re.sub(r"(?i)^utf[-_]?8$", "utf-8-sig", encoding)
    kind = Path(re.sub(r"\.(gz|gzip|bz2|xz|zst|zip|snappy)$", "", path.name.lower())).suffix[1:]
    try:
        if kind in ("xls", "xlsx", "ods"):
            raise ValueError("it is a workbook. Save its sheet as CSV in UTF-8.")
        if kind in ("parquet", "pq"):
            table = _with_nested_fields(_read_parquet(path), names)
        elif kind in ("json", "jsonl", "ndjson"):
            records = _records(_read_json(path, encoding), names)
            table = _with_nested_fields(pd.DataFrame(list(records), dtype=object), names)
        else:
            table = _read_csv(path, names, delimiter, encoding)
    except UnicodeError as error:
        raise ValueError(
            f"it is not in the expected encoding ({error}). Pass encoding, such as 'cp1252' for "
            "Excel's CSV in Western Europe and America, or 'utf-16' for its Unicode text."
        ) from error
    except _DAMAGE as error:
        raise ValueError(f"it is damaged or cannot be opened ({error}).") from error
    if table.empty:
        raise ValueError("it has no rows.")
    header = list(table)
    if missing := _missing(header, names):
        raise ValueError(f"it has no column {missing[0]!r}, only {header}.")
    columns = {name: [table.iloc[:, j] for j in _places(header, name)] for name in names}
    return {
        name: [column.astype(object).where(column.notna(), "") for column in found]
        for name, found in columns.items()
    }


def first_cell(cells: pd.Series) -> str:
    return f"row {cells.index[0]} has {cells.iloc[0]!r:.80} in {cells.name!r}"


def _plain(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def _places(header: Sequence[str], name: str) -> list[int]:
    """Find the columns of a name, and their repeats, which pandas saves as name.1, name.2."""
    header = [str(found).strip() for found in header]
    if name not in header:
        header, name = list(map(_plain, header)), _plain(name)
    pattern = re.compile(re.escape(name) + r"(\.\d+)?")
    return [j for j, found in enumerate(header) if pattern.fullmatch(found)]


def _missing(header: Sequence[str], names: list[str]) -> list[str]:
    return [name for name in names if not _places(header, name)]


def _read_csv(path: Path, names: list[str], delimiter: str | None, encoding: str) -> pd.DataFrame:
    # The C engine would pad a short row unseen, and end a cell at a NUL.
    options = {"header": None, "dtype": object, "na_filter": False, "skipinitialspace": True}
    read = partial(pd.read_csv, path, engine="python", encoding=encoding, **options)
    limit = csv.field_size_limit(2**31 - 1)
    try:
        delimiter, n_above, header = _find_header(read, names, delimiter)
        read = partial(read, sep=delimiter, skiprows=n_above)
        try:
            return _whole_rows(read, n_above, header)
        except ValueError:
            if delimiter == "\t":  # databases quote nothing here, so a text may begin with a quote
                with suppress(ValueError):
                    table = _whole_rows(partial(read, quoting=csv.QUOTE_NONE), n_above, header)
                    if not any(re.fullmatch('".*"', cell) for cell in table.to_numpy().flat):
                        return table
            raise
    finally:
        csv.field_size_limit(limit)


def _find_header(
    read: partial[pd.DataFrame], names: list[str], delimiter: str | None
) -> tuple[str, int, list[str]]:
    """Return the delimiter, the number of rows above the header, and the header."""
    seen = []
    for n_above, mark in product(range(_MAX_TITLE_ROWS), delimiter or ",;\t|"):
        with suppress(pd.errors.ParserError, pd.errors.EmptyDataError):
            header = read(sep=mark, skiprows=n_above, nrows=1, engine="c").iloc[0].tolist()
            if not _missing(header, names):
                return mark, n_above, header
            seen.append((len(_missing(header, names)), n_above, -len(header), header))
    if not seen:
        raise ValueError("it is empty.")
    header = min(seen)[-1]  # the likeliest
    advice = " Pass delimiter, the character between two columns." if len(header) == 1 else ""
    raise ValueError(f"it has no column {_missing(header, names)[0]!r}, only {header}.{advice}")


def _whole_rows(read: partial[pd.DataFrame], n_above: int, header: list[str]) -> pd.DataFrame:
    spare = range(len(header) + 1)  # for a delimiter at the end of a row
    try:  # only as a warning does pandas' complaint give the row
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            table = read(names=spare, skip_blank_lines=False, on_bad_lines="warn")
    except pd.errors.ParserWarning as warning:
        row = re.findall(r"\d+", str(warning))[0]
        raise ValueError(
            f"row {row} has more cells than the header, or a quote that is stray or not closed."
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


def _read_parquet(path: Path) -> pd.DataFrame:
    pyarrow = import_extra("pyarrow", "files")
    with path.open("rb") as file:
        is_packed = file.read(4) != b"PAR1"  # a .gz in its name may only mean packed columns
    source = BytesIO(pyarrow.input_stream(path).read()) if is_packed else path
    table = pd.read_parquet(source, dtype_backend="numpy_nullable")
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


def _read_json(path: Path, encoding: str) -> list[object]:
    """Return the value of each line, or the one value of the whole file."""
    options = {"typ": "series", "dtype": False, "convert_axes": False}
    read = partial(pd.read_json, path, encoding=encoding, **options)
    with suppress(ValueError), read(lines=True, chunksize=10_000) as chunks:
        return [value for chunk in chunks for value in chunk]
    with suppress(ValueError):
        whole = read()
        return [whole.tolist() if isinstance(whole.index, pd.RangeIndex) else whole.to_dict()]
    values: list[object] = []
    try:  # slowly, to find the line
        with read(lines=True, chunksize=1) as lines:
            for line in lines:
                values.append(line.tolist())
    except UnicodeError:
        raise
    except ValueError as error:
        raise ValueError(
            f"it is not valid JSON, nor is it JSON Lines from line {len(values) + 1} on: {error}"
        ) from error
    return values


def _records(values: Sequence[object], names: list[str]) -> Iterator[dict[str, object]]:
    """Yield the rows, also from arrays and from an API's pages, such as {"items": [...]}."""
    fields = {_plain(part) for name in names for part in (name, name.split(".")[0])}

    def is_row(value: object) -> bool:
        return isinstance(value, dict) and not fields.isdisjoint(map(_plain, value))

    is_whole = len(values) == 1
    for value in values:
        rows = value if isinstance(value, list) else [value]
        if isinstance(value, dict) and not is_row(value):
            lists = [one for one in value.values() if isinstance(one, list)]
            rows = max(lists, key=lambda one: sum(map(is_row, one)), default=rows)
        elif is_whole and isinstance(value, dict) and {*map(type, value.values())} == {dict}:
            rows = pd.DataFrame(value, dtype=object).to_dict("records")  # as pandas saves columns
        for row in rows:
            if not isinstance(row, dict):
                raise ValueError(f"it holds {row!r:.80} where an object belongs.")
            yield row


def _with_nested_fields(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    parents = {_plain(name.split(".")[0]) for name in _missing(list(table), names)}
    for parent in [name for name in table if _plain(name) in parents]:
        cells = [cell if isinstance(cell, dict) else {} for cell in table[parent]]
        table = table.join(pd.json_normalize(cells).add_prefix(f"{parent}."))
    return table.set_axis(table.index + 1)
