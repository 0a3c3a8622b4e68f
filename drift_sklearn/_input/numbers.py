"""Checks of numeric `X`, dense or sparse."""

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._rows.sparse import SparseRows, writable
from .._rows.tables import Features
from .._support.compiler import kernel
from . import UserX

CLEAN, HAS_NAN, HAS_INFINITY, IS_UNSORTED, IS_CORRUPT = range(5)
_FLOAT, _CSR = np.dtype(float), (sparse.csr_matrix, sparse.csr_array)


def ready_rows(X: UserX, width: int | None) -> Features:
    """Return clean rows that kernels can read as they are, or None for all other input.

    The full checks take longer than predicting a row, so the usual input goes past them.
    """
    is_dense = type(X) is np.ndarray
    if not (is_dense or type(X) in _CSR) or len(shape := X.shape) != 2:
        return None
    if (X if is_dense else X.data).dtype != _FLOAT or shape[1] != width or not shape[0]:
        return None
    if is_dense:
        return X if X.flags.carray and _is_finite(X) else None
    rows, finding = sparse_rows(X)
    return None if finding else rows


def as_numbers(X: UserX) -> Features:
    """Return a non-empty 2-D array or CSR matrix of numbers."""
    is_usual = type(X) in (np.ndarray, *_CSR)
    if is_usual and len(shape := X.shape) == 2 and X.dtype.kind in "fiub" and 0 not in shape:
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    elif isinstance(X, np.matrix):
        X = np.asarray(X)
    elif sparse.issparse(X):
        X = intact(X, "X")
    return check_array(
        X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False
    )


def intact(matrix: UserX, name: str) -> Features:
    """Copy a sparse matrix without scipy's cached flags, and check it before scipy reads it."""
    try:
        if matrix.format == "coo":
            return type(matrix)((matrix.data, matrix.coords), matrix.shape, copy=True)
        if matrix.format in ("csr", "csc", "bsr"):
            parts = matrix.data, matrix.indices, matrix.indptr
            matrix = type(matrix)(parts, matrix.shape, copy=True)
            matrix.check_format(full_check=True)
            if (np.diff(matrix.indptr) < 0).any():  # scipy checks this only if there are entries
                raise ValueError("its rows end before they begin")
    except ValueError as error:
        raise ValueError(
            f"{name} is a damaged sparse matrix, with indices outside its shape: {error}."
        ) from error
    return matrix


def sparse_rows(X: UserX) -> tuple[SparseRows, int]:
    """Return the rows of a CSR matrix with increasing indices, and the worst of its values."""
    n_rows, width = X.shape
    if width >= 2**31:
        raise ValueError(f"X has {width:,} features; the limit is {2**31 - 1:,}.")
    indices = X.indices if X.indices.itemsize == 4 else X.indices.clip(-1, width)
    values, indices = writable(X.data, np.float64), writable(indices, np.int32)
    bounds = X.indptr.astype(np.int64)
    finding = _inspect_sparse(values, indices, bounds, n_rows, width)
    if finding < IS_UNSORTED:
        return SparseRows(values, indices, bounds, width), finding
    X = intact(X, "X")
    X.sum_duplicates()
    return sparse_rows(X)


def inspect_values(values: np.ndarray) -> int:
    if np.count_nonzero(np.isfinite(values)) == values.size:
        return CLEAN
    return HAS_INFINITY if np.isinf(values).any() else HAS_NAN


@kernel
def _is_finite(matrix: np.ndarray) -> bool:
    n_finite = 0
    for value in matrix.ravel():
        n_finite += abs(value) < np.inf
    return bool(n_finite == matrix.size)


@kernel
def _inspect_sparse(
    values: np.ndarray, indices: np.ndarray, bounds: np.ndarray, n_rows: int, width: int
) -> int:
    if len(bounds) != n_rows + 1 or bounds[0] != 0 or not bounds[-1] == len(values) == len(indices):
        return IS_CORRUPT
    finding = CLEAN
    for row in range(len(bounds) - 1):
        if not bounds[row] <= bounds[row + 1] <= len(values):
            return IS_CORRUPT
        previous = -1
        for entry in range(bounds[row], bounds[row + 1]):
            if not previous < indices[entry] < width:
                return IS_UNSORTED
            previous = indices[entry]
            if not abs(values[entry]) < np.inf:
                finding = max(finding, HAS_INFINITY if abs(values[entry]) == np.inf else HAS_NAN)
    return finding
