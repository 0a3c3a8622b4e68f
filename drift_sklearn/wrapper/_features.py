"""Which words or features moved in an event."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .._input.frames import columns_of
from .._rows.cells import as_words
from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .._rows.tables import is_frame, take
from .._text.tokens import KIND, PAIR, PART_OF, find_tokens, shortened
from ._events import FeatureChange

_ROWS_EACH_SIDE, _FEWEST_ROWS = 500, 10
_TEXTS_EACH_SIDE = 2000  # most words are rare, so they need more rows
_MOST_LISTED = 8
_FEWEST_SIGMAS = 4.0

Ranked = list[tuple[float, FeatureChange]]


def moved_features(rows: Rows, start: int, names: list[str] | None) -> tuple[FeatureChange, ...]:
    """Compare a sample of the rows before position `start` with one of those from it on."""
    n_before = int(np.searchsorted(rows.position, start))
    if min(n_before, len(rows) - n_before) < _FEWEST_ROWS:
        return ()
    is_text = getattr(rows.X, "ndim", 2) == 1
    size = _TEXTS_EACH_SIDE if is_text else _ROWS_EACH_SIDE
    before, after = (
        take(rows.X, np.unique(np.linspace(first, stop - 1, size).astype(int)))
        for first, stop in ((0, n_before), (n_before, len(rows)))
    )
    if isinstance(before, SparseRows) or sparse.issparse(before):
        ranked = _sparse_numbers(before.tocsr(), after.tocsr(), names)
    elif not is_frame(before) and before.dtype != object:
        ranked = _numbers(before, after, names or range(before.shape[1]))
    elif is_text:
        ranked = _words(before, after, "")
    else:
        ranked = []
        for j, (old, new) in enumerate(zip(columns_of(before), columns_of(after), strict=True)):
            name = j if names is None else names[j]
            if object in (old.dtype, new.dtype):
                ranked += _words(old, new, f"{name}: ")
            else:
                ranked += _numbers(old[:, np.newaxis], new[:, np.newaxis], [name])
    return tuple(change for _, change in sorted(ranked, key=lambda entry: -entry[0])[:_MOST_LISTED])


def _words(before: np.ndarray, after: np.ndarray, prefix: str) -> Ranked:
    tokens = find_tokens(shortened(as_words(text)) for text in (*before, *after))
    _, first, token = np.unique(tokens.keys, return_index=True, return_inverse=True)
    # A name such as node.js is listed, and its parts are not.
    is_listed = (tokens.notes[:, PART_OF] < 0) | (tokens.notes[:, KIND] == PAIR)
    sides = slice(tokens.bounds[len(before)]), slice(tokens.bounds[len(before)], None)
    counts = np.array([np.bincount(token[one], is_listed[one], len(first)) for one in sides])
    common = np.flatnonzero(counts.sum(axis=0) >= _FEWEST_ROWS)
    column_of = dict(zip(tokens.keys[first[common]].tolist(), common.tolist(), strict=True))
    columns = {prefix + word: column_of[key] for key, word in tokens.spelled(first[common])}
    words, sizes = sorted(columns), (len(before), len(after))
    shares = counts[:, [columns[word] for word in words]] / np.array(sizes)[:, np.newaxis]
    return _rank(shares, shares, sizes, words, True)


def _numbers(before: np.ndarray, after: np.ndarray, names: Sequence[str | int]) -> Ranked:
    with np.errstate(all="ignore"):
        means, squares = (
            np.array(
                [
                    np.nansum(side**power, axis=0) / (side == side).sum(axis=0)
                    for side in (before, after)
                ]
            )
            for power in (1.0, 2.0)
        )
    return _rank(means, squares, (len(before), len(after)), names, False)


def _sparse_numbers(
    before: sparse.csr_matrix, after: sparse.csr_matrix, names: list[str] | None
) -> Ranked:
    columns = np.union1d(before.indices, after.indices)
    means, squares = (
        np.array(
            [
                np.bincount(np.searchsorted(columns, side.indices), side.data**power, len(columns))
                / side.shape[0]
                for side in (before, after)
            ]
        )
        for power in (1, 2)
    )
    named = columns.tolist() if names is None else [names[j] for j in columns]
    return _rank(means, squares, (before.shape[0], after.shape[0]), named, False)


def _rank(
    means: np.ndarray,
    squares: np.ndarray,
    sizes: tuple[int, int],
    names: Sequence[str | int],
    is_word: bool,
) -> Ranked:
    """Rank columns by the difference of their two means, in standard errors."""
    with np.errstate(all="ignore"):
        variance = np.average(squares, 0, sizes) - np.average(means, 0, sizes) ** 2
        error = np.sqrt(variance * (1 / sizes[0] + 1 / sizes[1]))
        is_varied = variance > 1e-12 * squares.max(axis=0)
        sigmas = np.nan_to_num(np.where(is_varied, abs(means[1] - means[0]) / error, 0))
    return [
        (sigmas[k], FeatureChange(names[k], float(means[0, k]), float(means[1, k]), is_word))
        for k in np.argsort(-sigmas, kind="stable")[:_MOST_LISTED]
        if sigmas[k] > _FEWEST_SIGMAS
    ]
