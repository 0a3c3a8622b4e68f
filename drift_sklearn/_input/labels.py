"""Reading `y` as a 0/1 matrix, or as lists of tags."""

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._rows.sparse import SparseRows, list_ones, writable
from .._rows.tables import is_frame
from .frames import as_sequence, columns_of, is_gap
from .numbers import intact

MAX_LABELS = 100_000
_COLLECTION = list | tuple | set | frozenset | np.ndarray
_AS_TAGS = "For lists of tags, give each tag as a string."


def check_label_count(n_labels: int, name: str) -> None:
    if n_labels > MAX_LABELS:
        raise ValueError(f"{name} has {n_labels:,} labels; the limit is {MAX_LABELS:,}.")


def tag_lists(y: Any) -> Any:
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
        elif not is_gap(row):
            break
    return y if has_empty_rows else None


def read_tags(rows: Any, columns: dict[str, int], name: str) -> tuple[SparseRows, list[str]]:
    """Return each row's columns, and the tags that need new ones, in the order they came."""
    new: dict[str, int] = {}
    sets = []
    for number, row in enumerate(rows):
        if not isinstance(row, _COLLECTION):
            raise ValueError(
                f"Row {number} of {name} holds {row!r} where a list of tags belongs. "
                "A row without tags is an empty list."
            )
        try:
            sets.append(sorted({columns[tag] for tag in row}))
        except (KeyError, TypeError):
            if others := [tag for tag in row if not isinstance(tag, str)]:
                raise ValueError(
                    f"Row {number} of {name} holds {others[0]!r}. {_AS_TAGS}"
                ) from None
            for tag in sorted(set(map(str, row)) - columns.keys()):
                new.setdefault(tag, len(columns) + len(new))
            check_label_count(len(columns) + len(new), name)
            sets.append(sorted({new[tag] if tag in new else columns[tag] for tag in row}))
    indices = np.fromiter(chain.from_iterable(sets), np.int32)
    bounds = np.cumsum([0, *map(len, sets)])
    return SparseRows(None, indices, bounds, len(columns) + len(new)), list(new)


def as_array(y: Any, name: str) -> Any:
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


def read_matrix(y: Any, name: str) -> SparseRows:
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
    if y.dtype.kind not in "biuf":
        y = _as_floats(y, name)
    # Three types of matrix get a kernel of their own; the others are converted.
    dtype = np.uint8 if y.itemsize == 1 else np.int64 if y.dtype.kind in "iu" else np.float64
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
