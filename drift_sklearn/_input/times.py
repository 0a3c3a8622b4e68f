"""Dates and timestamps, as microseconds since 1970."""

from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np

from .._rows.cells import is_gap
from .._rows.record import NO_TIME
from .._rows.tables import is_frame, is_series
from .._saving import Component
from . import Column
from .frames import as_sequence

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND, _STAMP = timedelta(microseconds=1), np.dtype("datetime64[us]")
# Databases write the year 1 or 9999 for "no date". Neither can be moved to every zone, or plotted.
EARLIEST, LATEST = np.array(["1000", "9000"], _STAMP).view(np.int64).tolist()


class Clock(Component, kind="clock"):
    """Reads times, and gives them back in the zone of the first ones.

    A time without a zone is in the stream's zone. If the stream has none, that is UTC.
    """

    def __init__(self) -> None:
        self.origin: datetime | None = None  # the first time seen, for its zone

    def read(self, time: Column, n_rows: int) -> tuple[np.ndarray, datetime]:
        """Return each row's time, and the `origin` to keep once the batch is accepted."""
        values = as_times(time)
        is_scalar = values is None
        if is_scalar:
            values = [time]
        elif len(values) != n_rows:
            raise ValueError(f"time has {len(values)} values, but X has {n_rows} rows.")
        stamps, has_zone = _stamps_of_column(values)
        if stamps is not None:
            _check_stamps(stamps)  # before any of them has to be a datetime
        origin = self.origin or _with_plain_zone(_as_datetime(next(iter(as_sequence(values[:1])))))
        if stamps is None or not (has_zone or origin.tzinfo is None):
            moments = map(_as_datetime, as_sequence(values))
            stamps = np.array([_stamp(moment, origin) for moment in moments], np.int64)
            _check_stamps(stamps)
        return stamps.repeat(n_rows) if is_scalar else stamps, origin

    def date(self, stamp: int) -> datetime | None:
        if self.origin is None or not EARLIEST <= stamp < LATEST:
            return None
        moment, zone = _EPOCH + int(stamp) * _MICROSECOND, self.origin.tzinfo
        return moment if zone is None else moment.replace(tzinfo=UTC).astimezone(zone)


def as_times(time: Column) -> Column:
    """Return a column that can be sliced and keeps its zone, or None for one time for all rows."""
    if isinstance(time, str) or not hasattr(time, "__len__") or getattr(time, "shape", 0) == ():
        return None
    if is_frame(time) and time.shape[1] == 1:
        return nw.from_native(time, eager_only=True)[:, 0].to_native()
    if hasattr(time, "to_pylist") and not (is_series(time) or is_frame(time)):
        return nw.dependencies.get_pyarrow().chunked_array([time])
    return time[:, 0] if isinstance(time, np.ndarray) and time.shape[1:] == (1,) else time


def order_of_time(stamps: np.ndarray | None) -> np.ndarray | None:
    """Return the numbers of the rows, oldest first, or None if they are in that order."""
    if stamps is None or len(stamps) < 2 or not (n_falls := (stamps[1:] < stamps[:-1]).sum()):
        return None
    if n_falls <= (stamps[1:] > stamps[:-1]).sum():
        return stamps.argsort(kind="stable")
    # Where the newest row comes first, so does the newest of those that have the same date.
    return len(stamps) - 1 - stamps[::-1].argsort(kind="stable")


def format_date(moment: datetime) -> str:
    is_midnight = moment.time() == datetime.min.time()
    return moment.strftime("%Y-%m-%d" if is_midnight else "%Y-%m-%d %H:%M %Z").strip()


def _stamps_of_column(values: Column) -> tuple[np.ndarray | None, bool]:
    """Read a column of timestamps at once, if it is one, and say whether it has a zone."""
    if type(values) is list:
        return None, False
    if is_series(values):
        series = nw.from_native(values, series_only=True)
        if (dtype := series.dtype) not in (nw.Datetime, nw.Date):
            return None, False
        has_zone = getattr(dtype, "time_zone", None) is not None
    elif getattr(getattr(values, "dtype", None), "kind", None) == "M":
        has_zone = getattr(values, "tz", None) is not None
    else:
        return None, False
    if isinstance(values, np.ma.MaskedArray):
        values = values.filled(np.datetime64("NaT"))
    return np.asarray(values, _STAMP).astype(_STAMP).view(np.int64), has_zone


def _check_stamps(stamps: np.ndarray) -> None:
    for row in (stamps.argmin(), stamps.argmax()):
        if stamps[row] == NO_TIME:
            raise ValueError(f"time has no value in row {row}.")
        if not EARLIEST <= stamps[row] < LATEST:
            raise ValueError(
                f"time has the date {stamps.view(_STAMP)[row].astype('datetime64[D]')} in row "
                f"{row}, which looks like a placeholder. Give it a real date, or leave it out."
            )


def _as_datetime(value: Any) -> datetime:
    if type(value) is datetime:
        return value
    if isinstance(value, np.datetime64 | np.ndarray) and value.dtype.kind == "M" and not value.ndim:
        value = value.astype(_STAMP).item()
    elif hasattr(value, "as_py"):  # Arrow's scalar
        value = value.as_py()
    elif hasattr(value, "start_time"):  # pandas' period
        value = value.start_time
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
