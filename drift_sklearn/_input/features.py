"""The form of a stream's `X`, fixed by its first batch."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._rows.sparse import writable
from .._rows.tables import Features, is_frame
from .._saving import Component
from . import UserX
from .frames import (
    all_numbers,
    as_sequence,
    check_same_columns,
    column_keys,
    column_names,
    columns_of,
    frame_library,
    is_gap,
    to_library,
)
from .numbers import HAS_INFINITY, HAS_NAN, as_numbers, inspect_values, ready_rows, sparse_rows


@dataclass(frozen=True)
class InputRules(Component, kind="input rules"):
    """What an estimator takes as `X`."""

    sparse: bool = True
    allow_nan: bool = True
    positive_only: bool = False
    raw: bool = False  # text and frames reach it as they are
    compiled: bool = False  # it reads float64 arrays and SparseRows
    words: bool = False  # it finds the words in text, and in the text columns of a frame


class FeatureSchema(Component, kind="feature schema"):
    """Checks each batch whole, so that a bad last row is refused before the first is learned.

    Its `form` says what a checked batch is. "numbers": an array or sparse rows. "text": a 1-D
    array of objects. "cells": a 2-D array of objects. "frame": a frame of the first's library.
    """

    def __init__(self, X: UserX, rules: InputRules, owner: str) -> None:
        self.rules, self.owner = rules, owner
        self.names = column_names(X)
        self.has_text_names = self.names is not None and self.names == column_keys(X)
        self.library = frame_library(X) if rules.raw and is_frame(X) else None
        self.dtype: str | None = "d" if rules.compiled else None  # numpy's type code
        self.n_features: int | None = None
        self.text_columns: list[int] = []
        self.is_dense = not sparse.issparse(X)
        self.form = "frame" if self.library else "numbers"
        if (rules.raw or rules.words) and _is_text(X):
            self.form = "text"
        elif (rules.raw or rules.words) and not self.library and _may_hold_text(X):
            self.text_columns = [j for j, one in enumerate(columns_of(X)) if _holds_text(one)]
            self.form = "cells" if self.text_columns else "numbers"

    def check(self, X: UserX) -> Features:
        if self.names is not None:
            check_same_columns(X, self.names)
        if self.form == "numbers":
            if self.rules.compiled and (rows := ready_rows(X, self.n_features)) is not None:
                return rows
            X = self._check_numbers(X)
        elif self.form == "text":
            return self._check_text(X)
        else:
            X = self._check_frame(X) if self.library else self._check_cells(X)
        self._check_width(X.shape[1])
        return X

    def _check_width(self, width: int) -> None:
        if self.n_features is None:
            self.n_features = width
        if width != self.n_features:
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting "
                f"{self.n_features} features as input."
            )

    def _check_numbers(self, X: UserX) -> Features:
        if type(X) is not np.ndarray and is_frame(X):
            X = self._frame_as_numbers(X)
        try:
            X = as_numbers(X)
        except (TypeError, ValueError) as error:
            if not _is_text(X):
                raise
            raise ValueError(
                f"{self.owner} needs numbers, but X holds text. Put a HashingVectorizer "
                "and the estimator in a Pipeline."
            ) from error
        if self.dtype is None:
            self.dtype = "f" if X.dtype == np.float32 else "d"
        if X.dtype.char != self.dtype:
            with np.errstate(over="ignore"):
                X = X.astype(self.dtype) if type(X) is np.ndarray else _cast(X, self.dtype)
        if type(X) is np.ndarray:
            self._judge(inspect_values(X), X)
            return writable(X, np.float64) if self.rules.compiled else X
        if not self.rules.sparse:
            raise TypeError(f"X is sparse, but {self.owner} needs dense data. Use X.toarray().")
        rows, finding = sparse_rows(X)
        self._judge(finding, rows.values)
        return rows if self.rules.compiled else rows.tocsr().astype(self.dtype, copy=False)

    def _frame_as_numbers(self, X: UserX) -> np.ndarray:
        if (array := all_numbers(X)) is not None:
            return array
        columns = columns_of(X)
        self._require_numbers(columns, column_names(X))
        return np.column_stack(columns)

    def _require_numbers(self, columns: list[np.ndarray], names: list[str] | None) -> None:
        others = [
            j if names is None else names[j]
            for j, column in enumerate(columns)
            if column.dtype == object and j not in self.text_columns
        ]
        if others:
            raise ValueError(
                f"{self.owner} needs numbers, but these columns of X hold something else: "
                f"{others[:10]}. Drop or encode them."
            )

    def _judge(self, finding: int, values: np.ndarray) -> None:
        if finding == HAS_INFINITY:
            raise ValueError(f"X contains infinity or a value too large for {values.dtype}.")
        if finding == HAS_NAN and not self.rules.allow_nan:
            raise ValueError(f"X contains NaN, which the estimator in {self.owner} refuses.")
        if self.rules.positive_only and (values < 0).any():
            raise ValueError(f"Negative values in data passed to {self.owner} as X.")

    def _checked_columns(self, X: UserX) -> list[np.ndarray]:
        if not is_frame(X) and np.ndim(X) != 2:
            raise ValueError("The stream began with a table, so X must have rows and columns.")
        if not len(X):
            raise ValueError("X has 0 rows; at least one is required.")
        columns = columns_of(X)
        self._check_width(len(columns))
        for column in columns:
            if column.dtype != object:
                self._judge(inspect_values(column), column)
        return columns

    def _check_frame(self, X: UserX) -> Features:
        assert self.library is not None and self.names is not None
        self._checked_columns(X)
        if is_frame(X) and frame_library(X) == self.library:
            return X
        keys = self.names if self.has_text_names else list(range(len(self.names)))
        return to_library(X if is_frame(X) else np.asarray(X), keys, self.library)

    def _check_cells(self, X: UserX) -> np.ndarray:
        columns = self._checked_columns(X)
        if not self.rules.words:
            return np.array(X, dtype=object)
        self._require_numbers(columns, self.names)
        cells = np.empty((len(columns[0]), len(columns)), object)
        for j, column in enumerate(columns):
            cells[:, j] = [_as_words(cell) for cell in column] if j in self.text_columns else column
        return cells

    def _check_text(self, X: UserX) -> np.ndarray:
        X = as_sequence(X)
        is_column = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
        if not is_column or not len(X):
            raise ValueError(
                "The stream began with text, so X must be a non-empty 1-D sequence of it."
            )
        documents = np.fromiter(X.tolist() if isinstance(X, np.ndarray) else X, object, len(X))
        for row in [row for row, one in enumerate(documents) if type(one) is not str]:
            document = documents[row]
            if isinstance(document, np.ndarray | tuple):
                document = list(document)
            if self.rules.words and (isinstance(document, str | bytes | list) or is_gap(document)):
                documents[row] = _as_words(document)
            elif not self.rules.words and isinstance(document, str | bytes | dict | list):
                documents[row] = document.copy() if isinstance(document, dict | list) else document
            else:
                raise ValueError(f"Row {row} of X holds {document!r} where text belongs.")
        return documents


def _cast(X: UserX, dtype: str) -> Features:
    # scipy's own astype would trust the matrix's flags, and read its indices unchecked.
    cast = object.__new__(type(X))
    vars(cast).update(vars(X), data=X.data.astype(dtype))
    return cast


def _as_words(cell: object) -> str:
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(str, cell))
    if is_gap(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_text(X: UserX) -> bool:
    """Whether `X` has one object in each row: a string, a dict or a list of tokens."""
    if is_frame(X) or sparse.issparse(X) or getattr(X, "ndim", 1) != 1:
        return False
    X = as_sequence(X)
    for row in X if isinstance(X, list | tuple | np.ndarray) else ():
        if isinstance(row, list | tuple | np.ndarray):
            if len(row):
                return all(isinstance(token, str) for token in row)
        elif not is_gap(row):
            return isinstance(row, str | bytes | dict)
    return False


def _may_hold_text(X: UserX) -> bool:
    if is_frame(X):
        return bool(len(X))
    if isinstance(X, list | tuple):
        X = np.array(X[:1], dtype=object)
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUST"


def _holds_text(column: np.ndarray) -> bool:
    """Whether it holds text or categories. A column with no value yet may turn out to."""
    if column.dtype != object:
        return False
    return not any(isinstance(cell, dict) for cell in column)
