"""The form of a stream's `X`, fixed by its first batch."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .columns import check_same_columns, column_names, is_frame
from .rows import SparseRows, frame_library


@dataclass(frozen=True)
class InputRules:
    """What an estimator takes as `X`."""

    sparse: bool = True
    allow_nan: bool = True
    positive_only: bool = False
    raw: bool = False  # text and frames reach it as they are
    compiled: bool = False  # it reads float64 arrays and SparseRows


class FeatureSchema:
    """Checks each batch whole, so that a bad last row is refused before the first is learned."""

    def __init__(self, X: Any, rules: InputRules, owner: str) -> None:
        self.rules = rules
        self.owner = owner
        self.names = column_names(X)
        self.has_text_names = is_frame(X) and all(isinstance(name, str) for name in X.columns)
        self.library = frame_library(X) if rules.raw and is_frame(X) else None
        self.is_text = rules.raw and _is_text(X)
        self.dtype: str | None = "d" if rules.compiled else None  # numpy's type code
        self.n_features: int | None = None

    def check(self, X: Any) -> Any:
        check_same_columns(X, self.names, "X")
        if self.is_text:
            return _check_text(X)
        X = self._check_frame(X) if self.library else self._check_numbers(X)
        if self.n_features is None:
            self.n_features = X.shape[1]
        if X.shape[1] != self.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but {self.owner} is expecting "
                f"{self.n_features} features as input."
            )
        return X

    def _check_numbers(self, X: Any) -> Any:
        # check_array takes longer than learning a row, so the usual inputs go past it.
        is_usual = type(X) in (np.ndarray, sparse.csr_matrix, sparse.csr_array)
        if not (is_usual and X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape):
            X = self._as_numbers(X)
        if self.dtype is None:
            self.dtype = "f" if X.dtype == np.float32 else "d"
        if X.dtype.char != self.dtype:
            with np.errstate(over="ignore"):
                X = X.astype(self.dtype)
        if isinstance(X, np.ndarray):
            self._check_values(X)
            return X
        return self._check_sparse(X)

    def _as_numbers(self, X: Any) -> Any:
        if not self.rules.raw and _is_text(X):
            raise ValueError(
                f"{self.owner} needs numbers, but X holds text. Put a HashingVectorizer "
                "and the estimator in a Pipeline."
            )
        try:
            return check_array(
                np.asarray(X) if isinstance(X, np.matrix) else X,
                accept_sparse="csr",
                dtype=[np.float64, np.float32],
                ensure_all_finite=False,
            )
        except (TypeError, ValueError) as error:
            columns = X.columns if is_frame(X) else ()
            if others := [name for name in columns if X[name].to_numpy().dtype.kind not in "fiub"]:
                raise ValueError(
                    f"{self.owner} needs numbers, but these columns of X hold something else: "
                    f"{others[:10]}. Drop or encode them."
                ) from error
            raise

    def _check_sparse(self, X: Any) -> Any:
        if not self.rules.sparse:
            raise TypeError(f"X is sparse, but {self.owner} needs dense data. Use X.toarray().")
        if self.rules.compiled and (rows := SparseRows.from_csr(X)).are_clean():
            return rows
        if X.indices.size and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
            raise ValueError("X is a sparse matrix with column indices outside its shape.")
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        self._check_values(X.data)
        if self.rules.compiled:
            return SparseRows.from_csr(X)
        # Building it anew narrows 64-bit indices, which SGD refuses.
        return sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)

    def _check_values(self, values: np.ndarray) -> None:
        if np.count_nonzero(np.isfinite(values)) < values.size:
            if np.isinf(values).any():
                raise ValueError(f"X contains infinity or a value too large for {values.dtype}.")
            if not self.rules.allow_nan:
                raise ValueError(f"X contains NaN, which the estimator in {self.owner} refuses.")
        if self.rules.positive_only and (values < 0).any():
            raise ValueError(f"Negative values in data passed to {self.owner} as X.")

    def _check_frame(self, X: Any) -> Any:
        assert self.library is not None and self.names is not None
        if not is_frame(X):
            X = check_array(X, dtype=None, ensure_all_finite=False)
            if X.shape[1] != len(self.names):
                return X  # for `check` to refuse
            X = self._frame(X.T)
        elif frame_library(X) != self.library:
            X = self._frame([X[name].to_numpy() for name in X.columns])
        if not len(X):
            raise ValueError("X has 0 rows; at least one is required.")
        for name in X.columns:
            if (column := X[name].to_numpy()).dtype.kind in "fi":
                self._check_values(column)
        return X

    def _frame(self, columns: Any) -> Any:
        assert self.library is not None and self.names is not None
        keys = self.names if self.has_text_names else range(len(self.names))
        return import_module(self.library).DataFrame(dict(zip(keys, columns, strict=True)))


def _is_text(X: Any) -> bool:
    """Whether `X` has one object in each row, such as a string or a dict."""
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], str | bytes | dict | None)
    return len(getattr(X, "shape", ())) == 1 and np.asarray(X).dtype.kind in "OUST"


def _check_text(X: Any) -> np.ndarray:
    if not _is_text(X) or not len(X):
        raise ValueError("The stream began with text, so X must be a non-empty 1-D sequence of it.")
    documents = np.fromiter(X, dtype=object, count=len(X))
    for row, document in enumerate(documents):
        if not isinstance(document, str | bytes | dict | list):
            raise ValueError(f"Row {row} of X holds {document!r} where text belongs.")
        if isinstance(document, dict | list):
            documents[row] = document.copy()
    return documents
