"""Taking out the weights of the words and features that only forgotten rows had."""

import numpy as np

from .._erasure import Erasure
from ._dense_weights import DenseWeights
from ._encoder import Encoder
from ._sparse_weights import SparseWeights


def erase_weights(
    encoder: Encoder, weights: DenseWeights | SparseWeights, erasure: Erasure
) -> None:
    """A word gives up its slot. A feature keeps it, with no weights."""
    kept, cleared = encoder.erase_words(erasure), encoder.erase_numbers(erasure)
    if kept is None and not len(cleared):
        return
    if isinstance(weights, DenseWeights):
        table = erasure.changes.draft(weights).table = weights.table.copy()
        table[:, cleared] = 0
        return
    unused = len(weights.tables)
    kept = np.arange(unused) if kept is None else kept
    erasure.changes.draft(weights).keep(np.where(np.isin(kept, cleared), unused, kept))
