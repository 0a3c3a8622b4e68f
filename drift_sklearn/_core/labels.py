"""Label matrices: checking them, and scoring predictions row by row."""

from typing import Any

import numpy as np
from scipy import sparse

# Detectors count every pair of labels, which takes up to 250 MB at this limit.
MAX_LABELS = 5000
CORRECTNESS = ("f1", "exact", "hamming")

_BINARIZE = "Turn lists of tags into a 0/1 matrix with sklearn.preprocessing.MultiLabelBinarizer."


def check_label_count(n_labels: int, name: str) -> None:
    if not 0 < n_labels <= MAX_LABELS:
        raise ValueError(f"{name} has {n_labels} labels; it must have 1 to {MAX_LABELS}.")


def as_label_array(y: Any, name: str) -> Any:
    """Return `y` as an array or sparse matrix, unless it holds lists of tags or is too wide."""
    if len(getattr(y, "shape", ())) == 2:
        check_label_count(y.shape[1], name)
    if type(y) is np.ndarray and y.dtype != object:
        return y
    if sparse.issparse(y):
        return y if y.ndim == 2 else y.toarray()
    try:
        array = np.asarray(y)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length. {_BINARIZE}") from error
    if array.dtype == object and array.ndim:
        cells = array.flat
        if any(isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in cells):
            raise ValueError(f"{name} holds a collection in each row. {_BINARIZE}")
    return array


def check_label_matrix(y: Any, name: str) -> np.ndarray:
    """Return `y` as a dense, C-ordered uint8 matrix, which may be `y` itself."""
    if type(y) is not np.ndarray or y.dtype.kind == "O":
        y = as_label_array(y, name)
    if y.ndim != 2:
        raise ValueError(f"{name} must have shape (n_rows, n_labels), got {y.shape}.")
    check_label_count(y.shape[1], name)
    if isinstance(y, np.ndarray):
        return _as_bits(y, name)
    y = sparse.csr_matrix(y, copy=True)
    y.sum_duplicates()
    return sparse.csr_matrix((_as_bits(y.data, name), y.indices, y.indptr), y.shape).toarray()


def _as_bits(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "b":
        return np.ascontiguousarray(values).view(np.uint8)
    if values.dtype.kind == "O":
        try:
            values = values.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must hold only 0 and 1, but has text or missing values. {_BINARIZE}"
            ) from error
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold only 0 and 1, not {values.dtype} values. {_BINARIZE}")
    bits = np.ascontiguousarray(values == 1)
    if np.count_nonzero(bits) != np.count_nonzero(values):
        bad = values[(values != 0) & ~bits][0]
        if bad != bad:
            raise ValueError(f"{name} must hold only 0 and 1, but contains NaN.")
        advice = "Pass labels, not probabilities." if 0 < bad < 1 else _BINARIZE
        raise ValueError(f"{name} must hold only 0 and 1, but contains {bad}. {advice}")
    return bits.view(np.uint8)


def count_per_row(labels: np.ndarray) -> np.ndarray:
    # Several times faster than sum(axis=1) on narrow rows.
    return np.einsum("ij->i", labels, dtype=np.int32)


def row_correctness(predicted: np.ndarray, true: np.ndarray, correctness: str) -> np.ndarray:
    """Score each row from 0 to 1. Its F1 is 1 when both label sets are empty."""
    wrong = count_per_row(predicted ^ true)
    if correctness == "exact":
        return (wrong == 0).astype(float)
    if correctness == "hamming":
        return 1 - wrong / true.shape[1]
    return 1 - wrong / np.maximum(count_per_row(predicted + true), 1)


def micro_f1(predicted: np.ndarray, true: np.ndarray) -> float:
    # scikit-learn's f1_score spends more on checks than handling an alarm takes in all.
    size = np.count_nonzero(predicted) + np.count_nonzero(true)
    return float(2 * np.count_nonzero(predicted & true) / size) if size else 1.0
