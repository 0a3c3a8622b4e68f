"""Reading `y` as a 0/1 matrix, or as lists of tags."""

import unicodedata
from collections.abc import KeysView, Mapping, Set
from itertools import chain
from numbers import Real

import numpy as np
from scipy import sparse

from .._rows.cells import is_gap
from .._rows.sparse import SparseRows, bounds_of, list_ones, writable
from .._rows.tables import is_frame
from .._support.compiler import kernel
from . import UserY
from .frames import as_sequence, columns_of
from .joined import refuse_joined_in_lists, refuse_joined_tags
from .numbers import intact

MAX_LABELS = 100_000
_COLLECTION = list | tuple | set | frozenset | KeysView | np.ndarray
_AS_TAGS = "For lists of tags, give each tag as a string."


def check_label_count(n_labels: int, name: str) -> None:
    if n_labels > MAX_LABELS:
        raise ValueError(f"{name} has {n_labels:,} labels; the limit is {MAX_LABELS:,}.")


def tag_lists(y: UserY) -> UserY:
    """Return the rows of `y` if each is a collection of tags, and None if `y` is anything else."""
    if is_frame(y):
        if y.shape[1] != 1:
            return None
        (y,) = columns_of(y)
    y = as_sequence(y)
    is_column = isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype == object
    if not (is_column or isinstance(y, list | tuple)):
        return None
    has_empty_rows = False
    for row in y:
        if isinstance(row, _COLLECTION):
            if len(row):
                is_set = isinstance(row, set | frozenset)
                return y if is_set or has_empty_rows or isinstance(next(iter(row)), str) else None
            has_empty_rows = True
        elif isinstance(row, Mapping):
            return y
        elif not is_gap(row):
            break
    return y if has_empty_rows else None


def tidy(tag: str) -> str:
    """Return the one spelling of a tag: without spaces around it, and with accents composed."""
    return unicodedata.normalize("NFC", tag).strip()


def spelled(tag: str, columns: Mapping[str, int], spellings: Mapping[str, str]) -> str:
    """Return the name that a tag has among `columns`, or would get.

    `spellings` leads from tidy forms to labels: those that were renamed, and those whose names came
    untidy from a frame or a trained model.
    """
    if tag in columns:
        return tag
    tag = tidy(tag)
    return tag if tag in columns else spellings.get(tag, tag)


def read_tags(
    rows: UserY, columns: dict[str, int], name: str, spellings: Mapping[str, str] | None = None
) -> tuple[SparseRows, list[str]]:
    """Return each row's columns, and the tags that need new ones, in the order they came."""
    if not {list}.issuperset(map(type, rows)):
        rows = [_as_tags(row, number, name) for number, row in enumerate(rows)]
    tags, bounds = list(chain.from_iterable(rows)), bounds_of(list(map(len, rows)))
    if not all(issubclass(kind, str) for kind in set(map(type, tags))):
        place = next(k for k, tag in enumerate(tags) if not isinstance(tag, str))
        row = np.searchsorted(bounds, place, side="right") - 1
        raise ValueError(f"Row {row} of {name} holds {tags[place]!r}. {_AS_TAGS}")
    found, new = list(map(columns.get, tags)), []
    if None in found:
        names = {tag: spelled(str(tag), columns, spellings or {}) for tag in set(tags)}
        if any(tag != one or not one for tag, one in names.items()):
            kept = ([names[tag] for tag in row if names[tag] or tag in columns] for row in rows)
            rows = [
                set(new) if isinstance(old, Set) else new
                for old, new in zip(rows, kept, strict=True)
            ]
            tags, bounds = list(chain.from_iterable(rows)), bounds_of(list(map(len, rows)))
        # A set has no order, so the new tags of one row join in that of the alphabet.
        row_of = np.repeat(np.arange(len(rows)), np.diff(bounds)).tolist()
        first_rows = dict(zip(reversed(tags), reversed(row_of), strict=True))
        new = [
            str(tag)
            for _, tag in sorted(
                (row, tag) for tag, row in first_rows.items() if tag not in columns
            )
        ]
        check_label_count(len(columns) + len(new), name)
        refuse_joined_in_lists(rows, new, columns, name)
        added = {tag: len(columns) + j for j, tag in enumerate(new)}
        found = [added[tag] if tag in added else columns[tag] for tag in tags]
    indices = np.array(found, np.int32)
    n_kept = _sort_rows(indices, bounds)
    return SparseRows(None, indices[:n_kept], bounds, len(columns) + len(new)), new


def _as_tags(row: UserY, number: int, name: str) -> UserY:
    if isinstance(row, _COLLECTION):
        return row
    if not isinstance(row, Mapping):
        if isinstance(row, str):
            refuse_joined_tags([row], name)
        raise ValueError(
            f"Row {number} of {name} holds {row!r} where a list of tags belongs. "
            "A row without tags is an empty list."
        )
    for tag, value in row.items():
        # Arrow and polars give None for a key that only other rows have.
        if not (value is None or (isinstance(value, Real | np.bool_) and value in (0, 1))):
            raise ValueError(
                f"Row {number} of {name} is a dict that has {value!r} for {tag!r}. Its values must "
                "be True or False, or 1 or 0. Say with known= which tags were checked."
            )
    return {tag for tag, value in row.items() if value}


@kernel
def _sort_rows(indices: np.ndarray, bounds: np.ndarray) -> int:
    """Sort each row and drop its repeats, in place. Return how many indices remain."""
    n_kept = stop = 0
    for row in range(1, len(bounds)):
        start, stop, first = stop, bounds[row], n_kept
        for k in range(start, stop):
            index, place = indices[k], n_kept
            while place > first and indices[place - 1] > index:
                place -= 1
            if place == first or indices[place - 1] != index:
                for later in range(n_kept, place, -1):
                    indices[later] = indices[later - 1]
                indices[place] = index
                n_kept += 1
        bounds[row] = n_kept
    return n_kept


def as_array(y: UserY, name: str) -> UserY:
    """Return `y` as an array or a sparse matrix."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if len(getattr(y, "shape", ())) == 2:
        check_label_count(y.shape[1], name)
    if sparse.issparse(y):
        return y if y.ndim == 2 else y.toarray()
    try:
        return y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length. {_AS_TAGS}") from error


def read_matrix(y: UserY, name: str) -> SparseRows:
    """List the ones of a 0/1 array or sparse matrix. What is masked counts as 0."""
    if y.ndim != 2:
        raise ValueError(f"{name} must have shape (n_rows, n_labels), got {y.shape}.")
    if type(y) is not np.ndarray:
        if sparse.issparse(y):
            y = intact(intact(y, name).tocsr(), name)
            y.sum_duplicates()
            is_on = read_matrix(y.data[:, np.newaxis], name).sizes() > 0
            indices, bounds = y.indices.astype(np.int32), y.indptr.astype(np.int64)
            return SparseRows(None, indices, bounds, y.shape[1]).where(is_on)
        y = np.ma.filled(y, 0)
    if (kind := y.dtype.kind) not in "biuf":
        y = _as_floats(y, name)
    # Three types of matrix get a kernel of their own; the others are converted.
    dtype = np.uint8 if y.itemsize == 1 else np.int64 if kind in "iu" else np.float64
    indices, bounds, are_ones = list_ones(writable(y, dtype))
    if not are_ones:
        bad = y[(y != 0) & (y != 1)][0]
        advice = "Pass labels, not probabilities." if 0 < bad < 1 else _AS_TAGS
        cause = "NaN. Mask the labels that are unknown." if bad != bad else f"{bad}. {advice}"
        raise ValueError(f"{name} must hold only 0 and 1, but contains {cause}")
    return SparseRows(None, indices, bounds, y.shape[1])


def _as_floats(y: np.ndarray, name: str) -> np.ndarray:
    if y.dtype != object:
        raise ValueError(
            f"{name} must hold only 0 and 1, not {y.dtype} values. Pass tags as a list of lists."
        )
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold only 0 and 1, but has text or missing values."
        ) from error
