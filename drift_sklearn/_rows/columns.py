"""Reading a column of any library's frame, and building it anew with another type."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib import import_module
from itertools import chain
from typing import Any

import narwhals
import narwhals.stable.v2 as nw
import numpy as np

from .cells import as_number, as_numbers_if_all, as_words, is_gap, milliseconds, read_cells

Series = narwhals.Series[Any]
# The kind of a column's values; for times their unit and zone, and for categories one of them.
# It is plain, to be saved.
ColumnType = tuple[str, ...]

NUMBERS, TEXT, OTHER = ("numbers",), ("text",), ("other",)
CATEGORIES, CODES = ("categories",), ("codes",)  # named by text, and by numbers
_CATEGORICAL, _TIMES = (nw.Categorical, nw.Enum), (nw.Datetime, nw.Duration, nw.Date)


def read_column(series: Series) -> np.ndarray:
    """Return floats with NaN for gaps, or else objects with None for gaps."""
    if (values := plain_numbers(series)) is not None:
        return np.asarray(values, float)
    dtype = series.dtype
    if isinstance(dtype, _TIMES) and (times := series.to_numpy()).dtype.kind in "mM":
        return milliseconds(times)
    cells = series.to_list()
    if isinstance(dtype, _CATEGORICAL):  # a code is a name, though it looks like a number
        return np.array([None if is_gap(cell) else as_words(cell) for cell in cells], object)
    return read_cells(np.fromiter(cells, object, len(cells)), isinstance(dtype, nw.String))


@lru_cache(64)
def _is_numeric(dtype: object) -> bool:
    return bool(re.match(r"u?int\d|float|double|bool", str(dtype), re.IGNORECASE))


def is_numeric(dtype: object) -> bool:
    """Read a library's own type of column, which takes a fraction of the time of narwhals'."""
    return not hasattr(dtype, "categories") and _is_numeric(dtype)  # the cache must hold no data


def plain_numbers(series: Series) -> np.ndarray | None:
    native = series.to_native()
    if not is_numeric(native.dtype if hasattr(type(native), "dtype") else native.type):
        return None
    values = native.to_numpy()
    return values if values.dtype.kind in "fiub" else None


def type_of(series: Series) -> ColumnType | None:
    """Return None for a column of gaps, whose type is only its library's guess."""
    dtype = series.dtype
    if series.null_count() == len(series):
        return None
    if isinstance(dtype, nw.Datetime):
        return "datetime64", dtype.time_unit, dtype.time_zone or ""
    if isinstance(dtype, nw.Duration):
        return "timedelta64", dtype.time_unit, ""
    if dtype == nw.Date:
        return "datetime64", "D", ""
    if (cell := next((one for one in series if not is_gap(one)), None)) is None:
        return None
    if isinstance(dtype, _CATEGORICAL):
        return *(CATEGORIES if isinstance(cell, str) else CODES), as_words(cell)
    if isinstance(cell, str):
        return TEXT
    return NUMBERS if hasattr(cell, "__float__") and np.ndim(cell) == 0 else OTHER


def dtype_name(dtype: object) -> str:
    """Name a library's own type of column, without listing any categories."""
    if (categories := getattr(dtype, "categories", None)) is not None:
        kind = getattr(categories, "dtype", None)  # polars' categories are always text
        held = "text" if kind is None else kind if len(categories) else "nothing"
        return f"{type(dtype).__name__} of {held}"
    return str(dtype)


def rebuilt(parts: Sequence[Series], types: Iterable[ColumnType | None], library: Any) -> Series:
    """Join columns into one of `library`, with the first of `types` that their values fit."""
    columns = (_built(parts, wanted, library) for wanted in chain(types, [NUMBERS, TEXT]) if wanted)
    return next(column for column in columns if column is not None)


def _built(parts: Sequence[Series], wanted: ColumnType, library: Any) -> Series | None:
    if (kind := wanted[:1]) in (TEXT, CATEGORIES, OTHER):
        read = (lambda cell: cell) if wanted == OTHER else as_words
        cells = [None if is_gap(cell) else read(cell) for part in parts for cell in part.to_list()]
        if kind == CATEGORIES:
            return _categorical(cells, wanted[1], library)
        return nw.new_series("", cells, nw.String if wanted == TEXT else None, backend=library)
    columns = [one for part in parts if (one := as_numbers_if_all(read_column(part))) is not None]
    if len(columns) < len(parts):
        return None
    values = np.concatenate(columns)
    if kind == CODES:
        numbers = np.nan_to_num(as_number(wanted[1])).item(), *values.tolist()
        example, *codes = (None if x != x else int(x) if x.is_integer() else x for x in numbers)
        return _categorical(codes, example, library)
    if wanted == NUMBERS:
        return nw.new_series("", values, backend=library).fill_nan(None)
    return _times(values, wanted, library)


def _categorical(cells: list[Any], example: object, library: str) -> Series:
    """A column of gaps gets `example` as its one category, so that its categories have a type."""
    if all(cell is None for cell in cells):
        return _categorical([example, *cells], example, library)[1:]
    module = import_module(library)
    if library == "pyarrow":
        native = module.chunked_array([module.array(cells).dictionary_encode()])
    elif library == "polars":
        texts = [None if cell is None else str(cell) for cell in cells]
        native = module.Series(texts, dtype=module.Categorical)
    else:
        native = module.Series(cells, dtype="category")
    return nw.from_native(native, series_only=True)


def _times(values: np.ndarray, wanted: ColumnType, library: Any) -> Series:
    """Turn milliseconds into a column of moments or durations."""
    kind, unit, zone = wanted
    if unit == "ns" and (abs(values) > 2**63 / 1e6).any():  # such as the year 9999
        unit = "us"
    whole, fraction = np.floor(values), values % 1
    times = whole.astype(f"{kind}[ms]") + (fraction * 1e3).round().astype("timedelta64[us]")
    series = nw.new_series("", times.astype(f"{kind}[{unit}]"), backend=library)
    return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else series
