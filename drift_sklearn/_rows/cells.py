"""What a cell of a table holds: a gap, a number or text.

The type of its column says little, since each batch may have had its types inferred on its own.
"""

import datetime as dt
import math
import re
from decimal import Decimal
from numbers import Real

import numpy as np

_SPELLED = re.compile(r"[+-]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][+-]?\d\d?)?", re.ASCII)
_TRUTHS = {"True": 1.0, "true": 1.0, "TRUE": 1.0, "False": 0.0, "false": 0.0, "FALSE": 0.0}
_EPOCH, _MILLISECOND = dt.datetime(1970, 1, 1, tzinfo=dt.UTC), dt.timedelta(milliseconds=1)
_NUMBERS = Real, Decimal, np.bool_
PLAIN_NUMBERS = frozenset([float, int, bool, np.float64, np.float32])
_TIMES = dt.date, dt.timedelta, np.datetime64, np.timedelta64


def is_gap(cell: object) -> bool:
    if isinstance(cell, float | np.floating | Decimal | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def read_cells(cells: np.ndarray, is_text: bool = False) -> np.ndarray:
    """Return floats with NaN for gaps, or if some cell is no number, objects with None for gaps.

    A column whose type says that it `is_text` stays objects, even if it has only gaps.
    """
    if cells.dtype != object or (kinds := set(map(type, cells))) == {str}:
        return cells
    if kinds <= PLAIN_NUMBERS and not is_text:
        return cells.astype(float)
    cells = np.where([is_gap(cell) for cell in cells], np.array(None), cells)
    if is_text:
        return cells
    if any(issubclass(kind, _TIMES) for kind in kinds):
        cells = np.fromiter(map(_time_as_number, cells), object, len(cells))
    are_numbers = all(cell is None or isinstance(cell, _NUMBERS) for cell in cells)
    return cells.astype(float) if are_numbers else cells


def milliseconds(times: np.ndarray) -> np.ndarray:
    """Return durations, or moments since 1970, with NaN for gaps."""
    if times.dtype.kind == "M":
        times = times.astype("datetime64[ms]") - np.datetime64(0, "ms")
    return times / np.timedelta64(1, "ms")


def _time_as_number(cell: object) -> object:
    if isinstance(cell, dt.datetime) and cell.tzinfo is not None:
        return (cell - _EPOCH) // _MILLISECOND
    if isinstance(cell, dt.date):
        cell = np.datetime64(cell)
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(milliseconds(np.asarray(cell)))
    return cell / _MILLISECOND if isinstance(cell, dt.timedelta) else cell


def as_words(cell: object) -> str:
    """Return a cell as text. A gap is empty, and 7.0 is "7"."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(str, cell))
    if is_gap(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def as_number(cell: object) -> float:
    """Return the number that a cell is or spells, or else NaN."""
    if isinstance(cell, str):
        return float(cell) if _SPELLED.fullmatch(cell) else _TRUTHS.get(cell, np.nan)
    return float(cell) if isinstance(cell, _NUMBERS) else np.nan


def spells_number(text: str) -> bool:
    return not math.isnan(as_number(text))


def is_name(cell: object) -> bool:
    """Whether it is a string, other than a boolean that a file has spelled out."""
    return type(cell) is str and cell not in _TRUTHS


def as_numbers_if_all(cells: np.ndarray) -> np.ndarray | None:
    """Return floats if each cell is a number, spells one or is empty."""
    if cells.dtype != object:
        return cells
    values = np.array([as_number(cell) for cell in cells])
    return None if any(map(as_words, cells[np.isnan(values)])) else values


def as_number_or_words(cell: object) -> float | str:
    """Return NaN for a cell that is empty."""
    if isinstance(cell, _NUMBERS) and math.isfinite(cell):
        return float(cell)
    return as_words(cell) or np.nan
