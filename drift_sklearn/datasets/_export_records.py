"""The records of a JSON file, and the fields that are nested in records."""

import json
import re
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from ._export_names import first_cell, places_of, plain_name

_NOT_BLANK = re.compile(r"[^\s\ufeff]")


def read_json(path: Path, encoding: str) -> list[object]:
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


def records_in(values: list[object], names: list[str]) -> list[object]:
    """Return the rows, also from arrays and from an API's pages, such as {"items": [...]}."""
    fields = {plain_name(part) for name in names for part in (name, name.split(".")[0])}

    def is_row(value: object) -> bool:
        return isinstance(value, dict) and not fields.isdisjoint(map(plain_name, value))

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


def with_nested_fields(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Follow each dotted name, and add a column for each field of the objects on its way."""
    table = table.set_axis(table.index + 1)
    steps = [list(accumulate(name.split("."), "{}.{}".format)) for name in names]
    parents = {plain_name(step) for path in steps for step in path[:-1]}
    for step in dict.fromkeys(chain(*steps)):
        table = _in_one_spelling(table, step)
        if plain_name(step) in parents:
            parents.remove(plain_name(step))
            inner = [_fields(table.iloc[:, j]) for j in places_of(list(table), step)]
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
            fields.setdefault(plain_name(key), []).append(value)
    return fields or None


def _in_one_spelling(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Join the columns of a key that some records spell in another case."""
    is_alike = np.array([plain_name(found) == plain_name(name) for found in table], bool)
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
