"""The words of any kind of row, as 32-bit keys. Those of a sparse row are its columns."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from ..._input.features import FeatureSchema
from ..._input.frames import read_mixed
from ..._rows.cells import as_words, spells_number
from ..._rows.sparse import SparseRows
from ..._rows.tables import Features, count_rows, holds_objects, is_frame
from ..._text.tokens import find_tokens

MOST_WORDS, MOST_CHARACTERS = 128, 1000  # of a row, and of each cell of a table
_SPARSE = 0.25  # a row with a larger share of its columns on is like any other, by those alone


def has_text(features: FeatureSchema, X: Features) -> bool:
    """A frame may hold only numbers, which its rows `X` show if there are any."""
    if features.form == "frame" and X is not None:
        return bool(read_mixed(X).texts)
    return features.form != "numbers"


def words_in_text(X: Features) -> SparseRows:
    """Return the first tokens of each row's text, or of all the texts in its cells."""
    if holds_objects(X) and X.ndim == 1:
        is_text = {str}.issuperset(map(type, X.tolist()))
        return words_of(X if is_text else map(as_words, X.tolist()))
    texts = read_mixed(X).texts if is_frame(X) or holds_objects(X) else {}
    if not (columns := [texts[j].tolist() for j in sorted(texts)]):
        return SparseRows.empty(count_rows(X))
    return words_of(
        " ".join(filter(None, map(_text_of, row))) for row in zip(*columns, strict=True)
    )


def _text_of(cell: object) -> str:
    """Whether a number is text depends on the other cells in its batch, so none counts."""
    return "" if spells_number(text := as_words(cell)[:MOST_CHARACTERS]) else text


def words_of(texts: Iterable[str]) -> SparseRows:
    tokens = find_tokens(texts)
    return _first(SparseRows(None, (tokens.keys >> 32).astype(np.int32), tokens.bounds, 0))


def words_in_numbers(X: Features) -> SparseRows:
    if sparse.issparse(X):
        X = SparseRows(X.data, X.indices.astype(np.int32), X.indptr.astype(np.int64), X.shape[1])
    if type(X) is SparseRows:
        on = X.where(abs(X.values) > 0)
    elif type(X) is np.ndarray and not holds_objects(X):
        on = SparseRows.from_mask(is_on := abs(X) > 0).with_values(X[is_on])
    else:
        return SparseRows.empty(count_rows(X))
    sizes = on.sizes()
    on = on.where(np.repeat(sizes <= _SPARSE * X.shape[1], sizes))
    order: slice | np.ndarray = slice(None)
    if sizes.max() > MOST_WORDS:  # the largest values come first
        order = np.lexsort((-abs(on.values), on.row_of_entries()))
    return _first(SparseRows(None, on.indices[order], on.bounds, 0))


def _first(words: SparseRows) -> SparseRows:
    if len(words.indices) <= MOST_WORDS or (sizes := words.sizes()).max() <= MOST_WORDS:
        return words
    places = np.arange(len(words.indices)) - np.repeat(words.bounds[:-1], sizes)
    return words.where(places < MOST_WORDS)
