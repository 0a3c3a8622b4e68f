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
    if type(X) is np.ndarray:
        is_ready = X.dtype == _FLOAT and X.shape[1:] == (width,) and X.size and X.flags.carray
        return X if is_ready and _is_finite(X) else None
    if type(X) in _CSR and X.data.dtype == _FLOAT and X.shape[1:] == (width,) and X.shape[0]:
        rows, finding = sparse_rows(X)
        return None if finding else rows
    return None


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
    parts = writable(X.data, np.float64), writable(indices, np.int32), X.indptr.astype(np.int64)
    rows = SparseRows(*parts, width)
    finding = _inspect_sparse(*parts, width) if len(rows) == n_rows else IS_CORRUPT
    if finding < IS_UNSORTED:
        return rows, finding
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
def _inspect_sparse(values: np.ndarray, indices: np.ndarray, bounds: np.ndarray, width: int) -> int:
    if bounds[0] != 0 or bounds[-1] != len(values) or len(indices) != len(values):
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
