"""The named columns of a CSV, JSON or Parquet file."""

import csv
import json
import lzma
import re
import tarfile
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import accumulate, chain, product
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from .._support.extras import import_extra

_MAX_TITLE_ROWS = 20
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_IN_QUOTES = re.compile(r'"(?:[^"]|"")*+"')
_DAMAGE = (
    EOFError,
    OSError,
    RecursionError,
    csv.Error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_columns(
    path: Path, names: list[str], delimiter: str | None, quoted: bool | None, encoding: str
) -> dict[str, list[pd.Series]]:
    """Return the columns of each name. They hold objects, and their index is the row's number."""
    encoding = re.sub(r"(?i)^utf[-_]?8$", "utf-8-sig", encoding)
    kind = Path(re.sub(r"\.(gz|gzip|bz2|xz|zst|zip|snappy)$", "", path.name.lower())).suffix[1:]
    try:
        if kind in ("xls", "xlsx", "ods"):
            raise ValueError("it is a workbook. Save its sheet as CSV in UTF-8.")
        if kind in ("parquet", "pq") or path.is_dir():
            table = _with_nested_fields(_read_parquet(path), names)
        elif kind in ("json", "jsonl", "ndjson"):
            records = _records(_read_json(path, encoding), names)
            table = _with_nested_fields(pd.DataFrame(records, dtype=object), names)
        else:
            table = _read_csv(path, names, delimiter, quoted, encoding)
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


def _read_csv(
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


def _read_parquet(path: Path) -> pd.DataFrame:
    pyarrow = import_extra("pyarrow", "files")
    if path.is_dir():
        parts = import_extra("pyarrow.dataset", "files").dataset(path, partitioning="hive")
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")  # not just the first
        table = pd.read_parquet(path, dtype_backend="numpy_nullable", schema=schema)
    else:
        with path.open("rb") as file:
            is_packed = file.read(4) != b"PAR1"  # a .gz in its name may only mean packed columns
        source = BytesIO(pyarrow.input_stream(path).read()) if is_packed else path
        table = pd.read_parquet(source, dtype_backend="numpy_nullable")
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


def _read_json(path: Path, encoding: str) -> list[object]:
    """Return the values that follow one another in the file, however they are spread over lines."""
    with get_handle(path, "r", encoding=encoding, compression="infer") as opened:
        text = opened.handle.read()
    decode, values, end = json.JSONDecoder(strict=False).raw_decode, [], 0
    while found := _NOT_BLANK.search(text, end):
        try:
            value, end = decode(text, found.start())
        except ValueError as error:
            line = text.count("\n", 0, found.start()) + 1
            raise ValueError(f"it is not valid JSON from line {line} on: {error}") from error
        values.append(value)
    return values


def _records(values: list[object], names: list[str]) -> list[object]:
    """Return the rows, also from arrays and from an API's pages, such as {"items": [...]}."""
    fields = {_plain(part) for name in names for part in (name, name.split(".")[0])}

    def is_row(value: object) -> bool:
        return isinstance(value, dict) and not fields.isdisjoint(map(_plain, value))

    def rows_in(value: object) -> list[object]:
        if isinstance(value, dict):
            lists = map(rows_in, value.values())
            return max(lists, key=lambda rows: sum(map(is_row, rows)), default=[])
        if not isinstance(value, list):
            return []
        has_rows = any(map(is_row, value))  # then its other items are rows that lack the fields
        found = ([one] if is_row(one) else rows_in(one) or [one] * has_rows for one in value)
        return [row for rows in found for row in rows if row != []]

    first = values[0] if values else []
    is_columns = (
        isinstance(first, dict) and len(first) > 1 and {*map(type, first.values())} == {dict}
    )
    if is_columns and len(values) == 1 and is_row(first):
        return pd.DataFrame(first, dtype=object).to_dict("records")  # as pandas saves columns
    if not (rows := rows_in(values)):  # then the likeliest rows show the names that there are
        inside = first.values() if isinstance(first, dict) and len(values) == 1 else [first]
        rows = max((one for one in inside if isinstance(one, list)), key=len, default=values)
    for row in rows:
        if not isinstance(row, dict):
            raise ValueError(f"it holds {row!r:.80} where an object belongs.")
    return rows


def _with_nested_fields(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Follow each dotted name, and add a column for each field of the objects on its way."""
    table = table.set_axis(table.index + 1)
    steps = [list(accumulate(name.split("."), "{}.{}".format)) for name in names]
    parents = {_plain(step) for path in steps for step in path[:-1]}
    for step in dict.fromkeys(chain(*steps)):
        table = _in_one_spelling(table, step)
        if _plain(step) in parents:
            parents.remove(_plain(step))
            inner = [_fields(table.iloc[:, j]) for j in _places(list(table), step)]
            table = pd.concat([table, *inner], axis=1)
    return table


def _fields(column: pd.Series) -> pd.DataFrame:
    column = column.map(_as_object).dropna()
    is_object = np.array([isinstance(cell, dict) for cell in column.tolist()], bool)
    if is_object.any() and (is_lost := ~is_object & column.astype(bool)).any():
        raise ValueError(f"{first_cell(column[is_lost])}, where other rows have an object.")
    objects = column[is_object]
    return pd.DataFrame(objects.tolist(), objects.index, dtype=object).add_prefix(f"{column.name}.")


def _as_object(cell: object) -> object:
    """Turn a list of objects into an object of lists, so that 'labels.slug' names each slug."""
    if not isinstance(cell, list | np.ndarray):
        return cell
    fields: dict[str, list[object]] = {}
    for item in cell:
        if not isinstance(item, dict | None):
            return list(cell)
        for key, value in (item or {}).items():
            fields.setdefault(_plain(key), []).append(value)
    return fields or None


def _in_one_spelling(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Join the columns of a key that some records spell in another case."""
    is_alike = np.array([_plain(found) == _plain(name) for found in table], bool)
    if is_alike.sum() < 2:
        return table
    alike = table.loc[:, is_alike].sort_index(axis=1, key=lambda keys: keys != name, kind="stable")
    is_filled = alike.notna().to_numpy()
    if is_filled.sum(axis=1).max() > 1:  # so they are different fields
        if alike.columns[0] != name:
            return table
        if (is_lost := is_filled.any(axis=1) & ~is_filled[:, 0]).any():
            raise ValueError(
                f"some rows have several of {list(alike)}, but row {table.index[is_lost][0]} has "
                f"nothing in {name!r}. Rename the keys that are not meant."
            )
    cells = alike.to_numpy(object)[np.arange(len(alike)), is_filled.argmax(axis=1)]
    return pd.concat([table.loc[:, ~is_alike], pd.Series(cells, table.index, object, name)], axis=1)
