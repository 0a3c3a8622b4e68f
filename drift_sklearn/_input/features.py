"""The form of a stream's `X`, fixed by its first batch."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import sparse

from .._rows.cells import (
    PLAIN_NUMBERS,
    as_number_or_words,
    as_numbers_if_all,
    as_words,
    is_gap,
    is_name,
)
from .._rows.mixed import MixedRows
from .._rows.sparse import writable
from .._rows.tables import Features, is_frame, take
from .._saving import Component
from . import UserX
from .column_types import KnownTypes, conformed, with_types_of
from .frames import (
    all_numbers,
    as_sequence,
    check_same_columns,
    column_keys,
    column_names,
    columns_of,
    frame_library,
    has_numeric_types,
    is_plain,
    read_mixed,
)
from .numbers import HAS_INFINITY, HAS_NAN, as_numbers, inspect_values, ready_rows, sparse_rows
from .numeric_columns import ENOUGH_NUMBERS, Shortfalls, refuse_odd_numbers, shortfalls_after
from .texts import Tokenizer, prepare_texts, refuse_huge_texts

_NO_TABLE = "The stream began with a table, so X must have rows and columns, even for one row."


@dataclass(frozen=True)
class InputRules(Component, kind="input rules"):
    """What an estimator takes as `X`."""

    sparse: bool = True
    allow_nan: bool = True
    positive_only: bool = False
    raw: bool = False  # text and frames reach it as they are
    compiled: bool = False  # it reads float64 arrays and SparseRows
    words: bool = False  # it finds the words in text, and in the text columns of a frame
    tokenizer: Tokenizer | None = None  # the user's way to find them


class FeatureSchema(Component, kind="feature schema"):
    """Checks each batch whole, so that a bad last row is refused before the first is learned.

    Its `form` says what a checked batch is. "numbers": an array or sparse rows. "text": a 1-D
    array of objects. "cells": a 2-D array of objects. "frame": a frame of the first's library.
    A learner that reads words gets mixed rows from each batch that holds text, and else numbers.
    """

    _has_plain_frames: bool | None = None

    def __init__(self, X: UserX, rules: InputRules, owner: str) -> None:
        self.rules, self.owner = rules, owner
        self.names = column_names(X)
        self.has_text_names = self.names is not None and self.names == column_keys(X)
        self.library = frame_library(X) if rules.raw and is_frame(X) else None
        self.dtype: str | None = "d" if rules.compiled else None  # numpy's type code
        self.n_features: int | None = None
        self.text_columns: list[int] = []
        self.column_types: KnownTypes = []
        self.shortfalls: Shortfalls = {}
        self.is_dense = not sparse.issparse(X)
        self.form = "frame" if self.library else "numbers"
        if self.library:
            self.column_types = [None] * len(self.names or ())
        elif (rules.raw or rules.words) and _is_text(X):
            self.form = "text"
        elif (rules.raw or rules.words) and _may_hold_text(X):
            # For our learner only the first row counts, so that the size of batches cannot matter.
            columns = columns_of(take(X, slice(1)) if rules.words else X)
            self.text_columns = [j for j, one in enumerate(columns) if _holds_text(one)]
            may_be_text = any(one.dtype == object or all(map(is_gap, one)) for one in columns)
            if may_be_text and not (is_frame(X) and has_numeric_types(X)):
                self.form = "cells"

    def check(self, X: UserX) -> Features:
        if self.names is not None:
            check_same_columns(X, self.names)
        if self.form == "text":
            return self._check_text(X)
        if self.rules.compiled and (rows := ready_rows(X, self.n_features)) is not None:
            return rows
        if isinstance(X, list | tuple) and _may_hold_text(X):
            X = np.array(X, dtype=object)  # numpy would make every cell as wide as the longest
        if self.library:
            X = self._check_frame(X)
        elif self.form == "cells" and not self.rules.words:
            self._checked_table(X)
            X = np.array(X, dtype=object)
        elif self.form == "cells" and _may_hold_text(X):
            X = self._check_cells(X)
        elif is_frame(X) and (array := self._all_numbers(X)) is not None:
            X = self._check_numbers(array)
        elif self.rules.words and _may_hold_text(X):
            X = self._check_cells(X)
        else:
            is_mixed = is_frame(X) or (_may_hold_text(X) and _has_strings(np.asarray(X)))
            X = self._check_numbers(self._table_as_numbers(X) if is_mixed else X)
        self._check_width(X.shape[1])
        return X

    def note_types(self, X: Features) -> None:
        """Note what each column holds in these labelled rows. Served rows decide nothing."""
        if self.shortfalls:
            self.shortfalls = shortfalls_after(X, self.shortfalls)
        if None in self.column_types:
            self.column_types = with_types_of(X, self.column_types)

    def _all_numbers(self, frame: UserX) -> np.ndarray | None:
        if self._has_plain_frames is None:
            self._has_plain_frames = is_plain(frame)
        return all_numbers(frame, self._has_plain_frames)

    def _check_width(self, width: int) -> None:
        if self.n_features is None:
            self.n_features = width
            if self.rules.words and self.is_dense:
                self.shortfalls = dict.fromkeys(range(width), ENOUGH_NUMBERS)
        if width != self.n_features:
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting "
                f"{self.n_features} features as input."
            )

    def _check_numbers(self, X: UserX) -> Features:
        try:
            X = as_numbers(X)
        except (TypeError, ValueError) as error:
            if not _is_text(X):
                raise
            if self.rules.words:
                raise ValueError(_NO_TABLE) from error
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

    def _table_as_numbers(self, X: UserX) -> np.ndarray:
        columns = [as_numbers_if_all(column) for column in columns_of(X)]
        self._refuse([j for j, one in enumerate(columns) if one is None], "numbers", X)
        return np.column_stack(columns)  # type: ignore[arg-type]

    def _refuse(self, columns: list[int], needed: str, X: UserX) -> None:
        if columns:
            names = column_names(X)
            raise ValueError(
                f"{self.owner} needs {needed}, but these columns of X hold something else: "
                f"{[names[j] if names else j for j in columns[:10]]}. Drop or encode them."
            )

    def _judge(self, finding: int, values: np.ndarray) -> None:
        if finding == HAS_INFINITY:
            raise ValueError(f"X contains infinity or a value too large for {values.dtype}.")
        if finding == HAS_NAN and not self.rules.allow_nan:
            raise ValueError(f"X contains NaN, which the estimator in {self.owner} refuses.")
        if self.rules.positive_only and (values < 0).any():
            raise ValueError(f"Negative values in data passed to {self.owner} as X.")

    def _checked_table(self, X: UserX) -> MixedRows:
        if not is_frame(X) and _n_dimensions(X) != 2:
            raise ValueError(_NO_TABLE)
        if not len(X):
            raise ValueError("X has 0 rows; at least one is required.")
        table = read_mixed(X)
        self._check_width(table.shape[1])
        self._judge(inspect_values(table.numbers), table.numbers)
        for column in () if self.rules.words else table.texts.values():
            refuse_huge_texts(column)
        return table

    def _check_frame(self, X: UserX) -> Features:
        assert self.names is not None
        self._checked_table(X)
        are_numbered = not self.has_text_names
        keys = [int(name) if are_numbered and name.isdecimal() else name for name in self.names]
        return conformed(X, keys, self.column_types, self.library)

    def _check_cells(self, X: UserX) -> Features:
        """Return a float or a text for each cell, with NaN for a gap."""
        table, texts = self._checked_table(X), {}
        with_dicts = [j for j, one in table.texts.items() if any(isinstance(x, dict) for x in one)]
        self._refuse(with_dicts, "numbers or text", X)
        if not table.texts:
            return self._check_numbers(table.numbers)
        for j, column in table.texts.items():
            texts[j] = np.fromiter(map(as_number_or_words, column), object, len(column))
            if j not in self.shortfalls:
                refuse_odd_numbers(texts[j], self.names[j] if self.names else j)
            prepare_texts(texts[j], self.rules.tokenizer, in_table=True)
        return MixedRows(table.numbers, texts)

    def _check_text(self, X: UserX) -> np.ndarray:
        X = as_sequence(X)
        is_column = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
        if not is_column or not len(X):
            raise ValueError(
                "The stream began with text, so X must be a non-empty 1-D sequence of it. "
                "Pass a single text in a list."
            )
        documents = np.fromiter(X.tolist() if isinstance(X, np.ndarray) else X, object, len(X))
        others = [row for row, one in enumerate(documents) if type(one) is not str]
        for row in others:
            document = documents[row]
            if isinstance(document, np.ndarray | tuple):
                document = list(document)
            is_readable = isinstance(document, str | bytes | list) or is_gap(document)
            if isinstance(document, Real) and not is_readable:
                # A file's reader makes numbers of a batch of texts that are all digits.
                is_readable = len(others) < len(documents) or as_words(document).isdecimal()
            if self.rules.words and is_readable:
                documents[row] = as_words(document)
            elif not self.rules.words and isinstance(document, str | bytes | dict | list):
                documents[row] = document.copy() if isinstance(document, dict | list) else document
            else:
                raise ValueError(f"Row {row} of X holds {document!r} where text belongs.")
        if self.rules.words:
            prepare_texts(documents, self.rules.tokenizer)
        else:
            refuse_huge_texts(documents)
        return documents


def _cast(X: UserX, dtype: str) -> Features:
    # scipy's own astype would trust the matrix's flags, and read its indices unchecked.
    cast = object.__new__(type(X))
    vars(cast).update(vars(X), data=X.data.astype(dtype))
    return cast


def _is_text(X: UserX) -> bool:
    """Whether `X` has one object in each row: a string, a dict, a list of tokens, or only gaps."""
    if is_frame(X) or sparse.issparse(X) or getattr(X, "ndim", 1) != 1:
        return False
    if not isinstance(X := as_sequence(X), list | tuple | np.ndarray):
        return False
    for row in X:
        if isinstance(row, list | tuple | np.ndarray):
            if len(row):
                return all(isinstance(token, str) for token in row)
        elif isinstance(row, str | bytes | dict):
            return True
    return bool(len(X)) and all(map(is_gap, X))


def _may_hold_text(X: UserX) -> bool:
    """Whether it is a table that must be read column by column."""
    if is_frame(X) or isinstance(X, MixedRows):
        return bool(len(X))
    if isinstance(X, list | tuple):
        cells = np.array(X, dtype=object)
        return cells.ndim == 2 and not PLAIN_NUMBERS.issuperset(map(type, cells.flat))
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUSTmM"


def _holds_text(column: np.ndarray) -> bool:
    return column.dtype == object and any(is_name(as_words(cell) or None) for cell in column)


def _has_strings(cells: UserX) -> bool:
    return any(isinstance(cell, str) for cell in cells.flat)


def _n_dimensions(X: UserX) -> int:
    return np.ndim(np.array(X, dtype=object) if isinstance(X, list | tuple) else X)
