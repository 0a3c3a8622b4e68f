"""Dates and timestamps, as microseconds since 1970."""

from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np

from .._rows.record import NO_TIME
from .._rows.tables import is_series
from .._saving import Component
from . import Column
from .frames import as_sequence, is_gap

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND, _STAMP = timedelta(microseconds=1), np.dtype("datetime64[us]")


class Clock(Component, kind="clock"):
    """Reads times, and gives them back in the zone of the first ones.

    A time without a zone is in the stream's zone. If the stream has none, that is UTC.
    """

    def __init__(self) -> None:
        self.origin: datetime | None = None  # the first time seen, for its zone

    def read(self, time: Column, n_rows: int) -> tuple[np.ndarray, datetime]:
        """Return each row's time, and the `origin` to keep once the batch is accepted."""
        is_scalar = isinstance(time, str) or not hasattr(time, "__len__")
        values = [time] if is_scalar else time
        if len(values) != n_rows and not is_scalar:
            raise ValueError(f"time has {len(values)} values, but X has {n_rows} rows.")
        origin = self.origin or _with_plain_zone(_as_datetime(next(iter(as_sequence(values[:1])))))
        stamps = _naive_stamps(values) if origin.tzinfo is None else None
        if stamps is None:
            moments = map(_as_datetime, as_sequence(values))
            stamps = np.array([_stamp(moment, origin) for moment in moments], np.int64)
        if stamps[stamps.argmin()] == NO_TIME:
            raise ValueError(f"time has no value in row {stamps.argmin()}.")
        return stamps.repeat(n_rows) if is_scalar else stamps, origin

    def date(self, stamp: int) -> datetime | None:
        if self.origin is None or stamp == NO_TIME:
            return None
        moment, zone = _EPOCH + int(stamp) * _MICROSECOND, self.origin.tzinfo
        return moment if zone is None else moment.replace(tzinfo=UTC).astimezone(zone)


def format_date(moment: datetime) -> str:
    is_midnight = moment.time() == datetime.min.time()
    return moment.strftime("%Y-%m-%d" if is_midnight else "%Y-%m-%d %H:%M %Z").strip()


def _naive_stamps(values: Column) -> np.ndarray | None:
    """Read a column of timestamps at once, if it is one."""
    if is_series(values):
        series = nw.from_native(values, series_only=True)
        values = series.to_numpy() if series.dtype in (nw.Datetime, nw.Date) else None
    if getattr(getattr(values, "dtype", None), "kind", None) != "M" or hasattr(values.dtype, "tz"):
        return None
    return np.asarray(values).astype(_STAMP).view(np.int64)


def _as_datetime(value: Any) -> datetime:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if is_gap(value):
        raise ValueError("time has a row with no value.")
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    try:
        return datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise ValueError(
            f"time must hold dates, timestamps or text such as '2026-03-31', but has {value!r}. "
            "Convert it first, as pandas.to_datetime does."
        ) from None


def _with_plain_zone(moment: datetime) -> datetime:
    """Return an ordinary datetime, whose zone is a name or an offset."""
    zone: Any = moment.tzinfo
    if zone is not None:
        name = getattr(zone, "key", None) or getattr(zone, "zone", None)
        zone = ZoneInfo(name) if name else timezone(moment.utcoffset() or timedelta())
    return datetime.combine(moment.date(), moment.time(), zone)


def _stamp(moment: datetime, origin: datetime) -> int:
    wall = datetime.combine(moment.date(), moment.time())
    offset = (moment if moment.tzinfo else wall.replace(tzinfo=origin.tzinfo)).utcoffset()
    return (wall - _EPOCH - (offset or timedelta())) // _MICROSECOND
