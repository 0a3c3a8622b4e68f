"""What a row is known by: a hash of its id, or of its features."""

from collections.abc import Iterable
from hashlib import blake2b
from numbers import Integral

import numpy as np
from scipy import sparse

from .._rows.cells import as_words
from .._rows.sparse import SparseRows, entries, writable
from .._rows.tables import Features, is_frame
from .._support.compiler import kernel
from . import Column
from .frames import as_sequence, columns_of, read_mixed
from .numbers import sparse_rows

_ONE, _NO_VALUES = np.ones(1, np.int64), np.empty(0)
_HASH, _INT64 = blake2b(digest_size=8), np.dtype("<i8")
_ODD = np.uint64(0x9E3779B97F4A7C15)


def read_ids(ids: Column, n_rows: int | None = None) -> list[int | str]:
    """Return ids as plain integers and strings."""
    if is_frame(ids):
        if ids.shape[1] != 1:
            raise ValueError(f"ids must be one column, but this table has {ids.shape[1]}.")
        (ids,) = columns_of(ids)
    if type(ids) is not list:
        ids = as_sequence(ids)
        ids = [ids] if isinstance(ids, str | Integral) else ids
        ids = ids.tolist() if isinstance(ids, np.ndarray) else list(ids)
    if n_rows is not None and len(ids) != n_rows:
        raise ValueError(f"ids has {len(ids)} values, but X has {n_rows} rows.")
    if not {str, int}.issuperset(map(type, ids)):
        ids = [_plain_id(one, row) for row, one in enumerate(ids)]
    return ids


def hash_ids(ids: list[int | str]) -> np.ndarray:
    """Hash ids as text, so that 17 and "17" are one id. No hash is 0."""
    return _hash_texts(map(str, ids)) | _ONE


def _plain_id(one: object, row: int) -> int | str:
    is_whole = isinstance(one, float) and one.is_integer() and abs(one) < 2**53
    if is_whole or isinstance(one, Integral):
        return int(one)  # type: ignore[call-overload]  # a pandas join turns integers into floats
    if not isinstance(one, str):
        raise ValueError(f"ids must be strings or integers, but row {row} has {one!r}.")
    return str(one)


def _hash_texts(texts: Iterable[str]) -> np.ndarray:
    digests = bytearray()
    for text in texts:
        hashed = _HASH.copy()  # far quicker than setting one up
        hashed.update(text.encode("utf-8", "surrogatepass"))
        digests += hashed.digest()
    return np.frombuffer(digests, _INT64)


def fingerprints(X: Features) -> np.ndarray:
    """Hash each row, the same in every process, dense or sparse, in any dtype."""
    if type(X) is np.ndarray and X.ndim == 1:
        return _hash_texts([one if isinstance(one, str) else repr(one) for one in X.tolist()])
    if type(X) is not np.ndarray and sparse.issparse(X):
        X, _ = sparse_rows(X)
    if isinstance(X, SparseRows) or (isinstance(X, np.ndarray) and X.dtype != object):
        values, indices, bounds = entries(X)
        return np.asarray(_hash_numbers(writable(values, np.float64), indices, bounds))
    X, hashes = read_mixed(X), np.zeros(len(X), np.int64)
    numbers = X.as_numbers()
    for j, column in X.texts.items():
        # 404 and "404", or None and "", may be one cell in batches whose types differ.
        texts = [as_words(cell) for cell in column]
        is_text = np.isnan(numbers[:, j]) & np.array([bool(text) for text in texts])
        numbers[is_text, j] = 0
        hashes += _hash_texts(f"{j} {text}" for text in texts) * is_text
    return hashes + fingerprints(numbers)


def label_digests(labels: SparseRows) -> np.ndarray:
    return _hash_numbers(_NO_VALUES, labels.indices, labels.bounds)


@kernel
def _hash_numbers(values: np.ndarray, indices: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Add up a hash of each non-zero value, in single precision, and its column."""
    hashes, is_dense = np.empty(len(bounds) - 1, np.int64), len(indices) == 0
    for row in range(len(hashes)):
        total = np.uint64(0)
        for entry in range(bounds[row], bounds[row + 1]):
            value = values[np.uint64(entry)] if len(values) else 1.0
            bits = np.float32(value if value == value else np.inf).view(np.uint32)
            column = np.uint64(entry - bounds[row] if is_dense else indices[np.uint64(entry)])
            mixed = (column << np.uint64(32) | np.uint64(bits)) * _ODD
            mixed = (mixed ^ mixed >> np.uint64(29)) * _ODD
            total += (mixed ^ mixed >> np.uint64(32)) * np.uint64(value != 0)
        hashes[row] = np.int64(total)
    return hashes
