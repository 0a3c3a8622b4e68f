"""Whether a score has fallen by enough, and for long enough, to matter."""

import numpy as np

from .._rows.record import Rows
from .._rows.scores import count_hits, f1

HITS, PREDICTED, TRUE = range(3)
# A small loss of micro-F1 must last for longer than a large one, in labelled rows, to matter.
SMALL_LOSS, LASTING_ROWS = 0.03, 2000
LARGE_LOSS, QUICK_ROWS, FEWEST_LASTING = 0.06, 1000, 600
_MEAN_LOSS = 0.04  # of a small loss over all its rows
LATEST_ROWS = 500  # that say how things stand now
_N_BLOCKS, _SIGMAS = 8, 2.5
_STRETCH, _SCAN_SIGMAS = 200, 5.0
FEWEST_JUDGED = 2 * _N_BLOCKS


def row_counts(rows: Rows) -> np.ndarray:
    """Return each row's hits, predicted and true labels, by its weight.

    A floor on precision trades score for it all the time, which is no loss, so it is left out.
    """
    predicted = rows.only_known(rows.without_floor().predicted)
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


def is_clear_loss(usual: float, n_usual: int, counts: np.ndarray, size: float = SMALL_LOSS) -> bool:
    """Whether both halves of these rows lose this much, and by more than chance.

    Neighbouring rows are alike, so chance is judged by how whole blocks of them differ. The
    usual score, which is that of `n_usual` rows, is subject to it too.
    """
    if len(counts) < FEWEST_JUDGED:
        return False
    blocks = np.add.reduceat(counts, np.arange(_N_BLOCKS) * len(counts) // _N_BLOCKS)
    score, sizes = score_of(blocks), blocks[:, PREDICTED] + blocks[:, TRUE]
    error = np.std(2 * blocks[:, HITS] - score * sizes, ddof=1) * np.sqrt(_N_BLOCKS)
    error *= np.sqrt(1 + len(counts) / max(n_usual, 1))
    is_clear = (usual - score) * sizes.sum() > _SIGMAS * error
    return bool(is_clear) and all(usual - score_of(half) >= size for half in np.split(blocks, 2))


def is_lasting_loss(usual: float, n_usual: int, counts: np.ndarray) -> bool:
    if len(counts) >= LASTING_ROWS:
        return usual - score_of(counts) >= _MEAN_LOSS and is_clear_loss(usual, n_usual, counts)
    return len(counts) >= FEWEST_LASTING and is_clear_loss(usual, n_usual, counts, LARGE_LOSS)


def find_loss(counts: np.ndarray) -> int:
    """Return how many of the last rows show a lasting loss that stands out from the rest, or 0.

    Every row is tried as its start, so it must be far beyond how earlier stretches have varied.
    """
    sizes = counts[:, PREDICTED] + counts[:, TRUE]
    gaps = 2 * counts[:, HITS] - score_of(counts) * sizes
    n_after = np.arange(1, len(counts) - QUICK_ROWS // 2)
    if len(n_after) < FEWEST_LASTING:
        return 0
    shortfalls = -gaps[::-1].cumsum()[: len(n_after)] / np.sqrt(n_after * (1 - n_after / len(gaps)))
    n_rows = int(n_after[shortfalls.argmax()])
    before, after = counts[:-n_rows], counts[-n_rows:][-LASTING_ROWS:]
    usual = before[-LASTING_ROWS:]
    if not is_lasting_loss(score_of(usual), len(usual), after):
        return 0
    stretches = gaps[len(before) % _STRETCH : len(before)].reshape(-1, _STRETCH).sum(axis=1)
    spread = max(stretches.std(ddof=1) / np.sqrt(_STRETCH), gaps[:-n_rows].std())
    return n_rows if shortfalls.max() > _SCAN_SIGMAS * spread else 0


def has_recovered(usual: float, low: float, counts: np.ndarray) -> bool:
    """Whether these rows have won back half of a fall to `low`, and all but a little of it."""
    left = usual - score_of(counts)
    return 2 * len(counts) >= LATEST_ROWS and left < min((usual - low) / 2, LARGE_LOSS)
