"""Which words or features moved in an event."""

from collections.abc import Sequence

import numpy as np
import regex
from scipy import sparse

from .._input.frames import columns_of
from .._input.identity import fingerprints
from .._input.numbers import sparse_rows
from .._rows.cells import as_words
from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .._rows.tables import is_frame, stack, take
from .._text.private import holds_private, is_private, without_private
from .._text.tokens import KIND, PAIR, PART_OF, find_tokens, shortened
from ._events import FeatureChange

_FEWEST_ROWS = 10  # on each side, and of different rows that have a word
_LONGEST_CATEGORY, _ROWS_PER_CATEGORY = 40, 5
_DIGITS = regex.compile(r"\b\d+|\d{3,}")
_MOST_LISTED = 8
_FEWEST_SIGMAS = 4.0

Ranked = list[tuple[float, FeatureChange]]


def moved_features(old: Rows, new: Rows, names: list[str] | None) -> tuple[FeatureChange, ...]:
    """Compare the features of two runs of rows."""
    if min(len(old), len(new)) < _FEWEST_ROWS:
        return ()
    both = stack([old.X, new.X])  # one may be sparse, and the other dense
    both = sparse_rows(both.tocsr())[0] if sparse.issparse(both) else both
    before, after = take(both, slice(len(old))), take(both, slice(len(old), None))
    if isinstance(before, SparseRows):
        ranked = _sparse_numbers(before, after, names)
    elif not is_frame(before) and before.dtype != object:
        ranked = _numbers(before, after, names or range(before.shape[1]))
    elif getattr(before, "ndim", 2) == 1:
        ranked = _words(np.r_[before, after], len(before), "", None)
    else:
        ranked, whole_rows = [], np.r_[fingerprints(before), fingerprints(after)]
        for j, (first, last) in enumerate(zip(columns_of(before), columns_of(after), strict=True)):
            name = j if names is None else names[j]
            if object in (first.dtype, last.dtype):
                ranked += _words(np.r_[first, last], len(first), f"{name}: ", whole_rows)
            else:
                ranked += _numbers(first[:, np.newaxis], last[:, np.newaxis], [name])
    return tuple(change for _, change in sorted(ranked, key=lambda entry: -entry[0])[:_MOST_LISTED])


def _words(cells: np.ndarray, n_before: int, prefix: str, whole_rows: np.ndarray | None) -> Ranked:
    """Compare the first cells with the rest. Those of a table have hashes of their `whole_rows`."""
    texts = [without_private(shortened(as_words(cell))) for cell in cells]
    tokens = find_tokens(texts)
    _, first, token = np.unique(tokens.keys, return_index=True, return_inverse=True)
    # A name such as node.js is listed, and its parts are not.
    is_listed = (tokens.notes[:, PART_OF] < 0) | (tokens.notes[:, KIND] == PAIR)
    sides = slice(tokens.bounds[n_before]), slice(tokens.bounds[n_before], None)
    counts = np.array([np.bincount(token[one], is_listed[one], len(first)) for one in sides])
    is_original = np.repeat(_are_originals(texts, whole_rows), np.diff(tokens.bounds))
    common = np.flatnonzero(np.bincount(token, is_listed & is_original) >= _FEWEST_ROWS)
    column_of = dict(zip(tokens.keys[first[common]].tolist(), common.tolist(), strict=True))
    spelled = ((key, word) for key, word in tokens.spelled(first[common]) if not is_private(word))
    columns = {prefix + word: column_of[key] for key, word in spelled}
    words, sizes = sorted(columns), (n_before, len(texts) - n_before)
    shares = counts[:, [columns[word] for word in words]] / np.array(sizes)[:, np.newaxis]
    return _rank(shares, shares, sizes, words, True)


def _are_originals(texts: list[str], whole_rows: np.ndarray | None) -> np.ndarray:
    """Mark the first of each run of copies, which may differ in their numbers and their spacing.

    A category is meant to repeat, so its rows are copies only if all their cells are the same.
    """
    kinds = np.unique(
        fingerprints(np.array([" ".join(_DIGITS.sub("", text).split()) for text in texts], object)),
        return_inverse=True,
    )[1]
    if whole_rows is not None and _ROWS_PER_CATEGORY * (kinds.max() + 1) <= len(texts):
        is_short = np.array([len(text) <= _LONGEST_CATEGORY for text in texts])
        kinds = np.where(is_short, whole_rows, kinds)
    return np.bincount(np.unique(kinds, return_index=True)[1], minlength=len(texts)) > 0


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


def _sparse_numbers(before: SparseRows, after: SparseRows, names: list[str] | None) -> Ranked:
    sides, places = (before, after), (before.indices, after.indices)
    if before.width <= len(before.indices) + len(after.indices):
        columns = np.arange(before.width)
    else:  # a count for every column would take longer than a sort, and perhaps gigabytes
        columns = np.union1d(*places)
        places = columns.searchsorted(places[0]), columns.searchsorted(places[1])
    means, squares = (
        np.array(
            [
                np.bincount(place, side.values**power, len(columns)) / len(side)
                for side, place in zip(sides, places, strict=True)
            ]
        )
        for power in (1, 2)
    )
    named = columns.tolist() if names is None else [names[j] for j in columns]
    return _rank(means, squares, (len(before), len(after)), named, False)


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
        (sigmas[k], FeatureChange(names[k], blurred(means[0, k]), blurred(means[1, k]), is_word))
        for k in np.argsort(-sigmas, kind="stable")[:_MOST_LISTED]
        if sigmas[k] > _FEWEST_SIGMAS
        and not (isinstance(names[k], str) and holds_private(names[k]))
    ]


def blurred(mean: float) -> float:
    """A column may hold account numbers, and the mean of a few can be one of them."""
    return float(mean if abs(mean) < 1e5 else f"{mean:.3g}")
