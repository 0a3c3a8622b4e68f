"""Whether a score has fallen by enough, and for long enough, to matter."""

import numpy as np

from .._rows.record import Rows
from .._rows.scores import count_hits, f1

HITS, PREDICTED, TRUE = range(3)
LASTING_ROWS, FEWEST_LASTING = 1000, 600  # labelled rows: a loss is judged on the first number
_SMALLEST_LOSS, _SMALLEST_SHARE = 0.03, 0.07  # of micro-F1, and as a share of the usual one
_N_BLOCKS, _SIGMAS = 8, 3.0


def row_counts(rows: Rows) -> np.ndarray:
    """Return each row's hits, predicted and true labels, by its weight."""
    predicted = rows.only_known(rows.predicted)
    counts = [count_hits(predicted, rows.labels), predicted.sizes(), rows.labels.sizes()]
    return np.column_stack(counts) * rows.weights()[:, np.newaxis]


def score_of(counts: np.ndarray) -> float:
    """Return the micro-F1 of some rows' counts, or of their sum."""
    hits, predicted, true = np.atleast_2d(counts).sum(axis=0)
    return float(f1(hits, predicted + true))


def halves_of(counts: np.ndarray) -> tuple[float | None, float | None]:
    """Return precision and recall, or None where nothing was served, or nothing was true."""
    hits, predicted, true = np.atleast_2d(counts).sum(axis=0).tolist()
    return hits / predicted if predicted else None, hits / true if true else None


def is_loss(usual: float, score: float, share: float = 1.0) -> bool:
    """Whether a score lacks at least this share of the smallest loss that matters."""
    return usual - score >= share * max(_SMALLEST_LOSS, _SMALLEST_SHARE * usual)


def is_clear_loss(usual: float, counts: np.ndarray) -> bool:
    """Whether both halves of these rows score too low, and by more than chance.

    Neighbouring rows are alike, so chance is judged by how whole blocks of them differ.
    """
    if len(counts) < 2 * _N_BLOCKS:
        return False
    blocks = np.add.reduceat(counts, np.arange(_N_BLOCKS) * len(counts) // _N_BLOCKS)
    score, sizes = score_of(blocks), blocks[:, PREDICTED] + blocks[:, TRUE]
    error = np.std(2 * blocks[:, HITS] - score * sizes, ddof=1) * np.sqrt(_N_BLOCKS)
    is_clear = (usual - score) * sizes.sum() > _SIGMAS * error
    return is_clear and all(is_loss(usual, score_of(half)) for half in np.split(blocks, 2))


def has_recovered(usual: float, counts: np.ndarray) -> bool:
    """Whether the last of these rows score about as usual."""
    latest = counts[-LASTING_ROWS // 2 :]
    return len(counts) >= LASTING_ROWS // 4 and not is_loss(usual, score_of(latest), 0.5)
