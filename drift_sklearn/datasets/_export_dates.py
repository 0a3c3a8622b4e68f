"""Dates, from a column of an export. One reading must fit the whole column."""

import re

import numpy as np
import pandas as pd

from .._input.times import EARLIEST, LATEST
from ._export_names import first_cell

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS = 3.2e8, 4.1e9  # 1980 to 2100: no two units overlap, and 202603020915 fits none
_EXCEL_1970, _DAY = 25_569, 86_400
_ZONE = r":\d\d.*(?:Z|UTC|GMT|[+-]\d\d)"
_ORDERS = "dmy", "mdy", "ymd"
# What can be known of a format from one date. Each is replaced once, in this order.
_FIELDS = [
    (r"(:\d\d.*?)(Z|[+-]\d\d:?\d\d)\b", r"\1%z"),
    (r"\d\d?:\d\d(.*?)[AP]M", r"%I:%M\1%p"),
    (r"\d\d?:\d\d", "%H:%M"),
    (r"%M:\d\d", "%M:%S"),
    (r"%S([.,])\d+", r"%S\1%f"),
    (r"\b[a-z]+day\b", "%A"),
    (r"\b(mon|tue|wed|thu|fri|sat|sun)\b", "%a"),
    (r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b", "%b"),
    (r"\b(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)[a-z]+", "%B"),
    (r"\d{4}", "%Y"),
]
_UNDATED = "Give each row a date, or leave out time to keep the file's order."
_ADVICE = "Pass date_format, such as '%d/%m/%Y %H:%M', or for numbers 's', 'ms' or 'excel'."


def read_dates(column: pd.Series, date_format: str | None) -> np.ndarray:
    if pd.api.types.infer_dtype(column) in ("datetime", "date"):
        return _stamps(pd.to_datetime(column, utc=True), column)
    cells = pd.Series([" ".join(str(cell).split()) for cell in column.tolist()], column.index)
    cells.name = column.name
    if (is_gap := ~cells.str.contains(r"\d")).any():
        raise ValueError(f"{first_cell(cells[is_gap])}, which is no date. {_UNDATED}")
    if unit := _unit(cells, date_format):
        dates = _count_from_1970(pd.to_numeric(cells, errors="coerce"), unit)
    elif date_format is None:
        dates = _infer(cells)
    else:
        dates = _parse(cells, date_format)
        order = "".join(re.findall("%([dmyY])", date_format)).lower()
        if order in _ORDERS and dates.notna().any():
            dates = _read_rest(cells, dates, order)
    if dates.isna().any():
        cause = f"date_format={date_format!r}" if date_format else "a format of the whole column"
        raise ValueError(
            f"{first_cell(cells[dates.isna()])}, which does not fit {cause}. {_ADVICE}"
        )
    return _stamps(dates, cells)


def _stamps(dates: pd.Series, cells: pd.Series) -> np.ndarray:
    stamps = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    if (is_far := (stamps.view(np.int64) < EARLIEST) | (stamps.view(np.int64) >= LATEST)).any():
        raise ValueError(f"{first_cell(cells[is_far])}, which looks like a placeholder. {_UNDATED}")
    return stamps


def _parse(cells: pd.Series, date_format: str) -> pd.Series:
    return pd.to_datetime(cells, format=date_format, utc=True, errors="coerce").dt.as_unit("us")


def _unit(cells: pd.Series, date_format: str | None) -> str | None:
    if date_format is not None:
        return date_format if date_format in (*_PER_SECOND, "excel") else None
    first = pd.to_numeric(cells.iloc[0], errors="coerce")
    for unit, scale in _PER_SECOND.items():
        if _SECONDS[0] < first / scale < _SECONDS[1]:
            is_near = (pd.to_numeric(cells, errors="coerce") / scale).between(*_SECONDS)
            if not is_near.all():
                raise ValueError(f"{first_cell(cells[~is_near])}, unlike the first row. {_ADVICE}")
            return unit
    return None


def _count_from_1970(numbers: pd.Series, unit: str) -> pd.Series:
    if unit == "excel":  # days since 1900, which are rounded when they are saved
        numbers, unit = ((numbers - _EXCEL_1970) * _DAY).round(), "s"
    is_date = (numbers / _PER_SECOND[unit]).abs() < 9e9  # the reach of pandas' nanoseconds
    return pd.to_datetime(numbers.where(is_date), unit=unit, utc=True).dt.round("us")


def _infer(cells: pd.Series) -> pd.Series:
    """Return the only reading of all the cells, or else the one that reads most of them."""
    has_zone = cells.str.contains(_ZONE)
    if has_zone.any() and not has_zone.all():
        raise ValueError(
            f"{first_cell(cells[has_zone])}, with a time zone, but {first_cell(cells[~has_zone])}, "
            "without. Pass date_format='ISO8601' to take such times as UTC."
        )
    iso = _parse(cells, "ISO8601")
    readings = {order: _read_rest(cells, iso, order) for order in _ORDERS}
    best = max(readings, key=lambda order: readings[order].count())
    for order, dates in readings.items():
        if dates.notna().all() and (differs := dates != readings[best]).any():
            one, other = (_format(cells[differs].iloc[0], each) for each in (best, order))
            raise ValueError(
                f"the dates are ambiguous. The day or the {'month' if order == 'mdy' else 'year'} "
                f"could come first: {first_cell(cells[differs])}. "
                f"Pass date_format={one!r} or date_format={other!r}."
            )
    return readings[best]


def _read_rest(cells: pd.Series, dates: pd.Series, order: str) -> pd.Series:
    """Read the cells that have no date yet. Some may lack the seconds, or the time of day."""
    while (rest := cells[dates.isna()]).size and (found := _format(rest.iloc[0], order)):
        dates = dates.fillna(_parse(rest, found))
        if pd.isna(dates[rest.index[0]]):
            break
    return dates


def _format(cell: str, order: str) -> str | None:
    """Return the format of a date whose day, month and year come in this order, if they can."""
    found = cell.replace("%", "%%")
    for pattern, field in _FIELDS:
        found = re.sub(pattern, field, found, count=1, flags=re.I)
    if has_name := "%b" in found.lower():
        order = order.replace("m", "")
    if "%Y" in found:
        if order[0] == "y" and not found.startswith("%Y"):
            return None
        order = "md"[has_name:] if found.startswith("%Y") else order.replace("y", "")
    elif has_name:
        order = "dy"  # as Jira and Excel have it: 02/Mar/26
    # Any other word, such as EST or p.m., could change the time.
    has_words = any(map(str.isalpha, re.sub(r"%.|\bat\b|UTC|GMT|[T年月日]", "", found)))
    if has_words or len(re.findall(r"\d+", found)) != len(order):
        return None
    fields = iter(order)
    return re.sub(r"\d+", lambda _: f"%{next(fields)}", found)
