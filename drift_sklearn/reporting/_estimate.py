"""The micro-F1 of rows that have no labels yet.

Recent labelled rows show how often a label is true at each score. Applied to the waiting rows'
scores, that gives their expected hits and misses. The interval comes from trying the same on
earlier stretches of labelled rows. Nothing here can see a change in what the features mean.
"""

import numpy as np
from scipy.stats import t as student

from .._rows.record import Rows
from .._rows.scores import FLOOR, f1

FEWEST_LABELLED = 200
MOST_WAITING = 5000
COVERAGE = 0.9
_N_BINS, _BIN_WIDTH = 12, 0.75
_HALF_LIFE = 1500  # rows, of the weight of a labelled row
_BLOCK, _LONGEST_SPAN = 50, 400  # labelled rows, and the most rows of the stream that they count as
_TRIAL_HALF_LIFE = 8000
_N_TRIALS = 40
_PRIOR_RATES = np.append(
    np.tile(1 / (1 + np.exp(-FLOOR - _BIN_WIDTH * (np.arange(_N_BINS) + 0.5))), 2), 0
)


def estimate_score(
    labelled: Rows, waiting: Rows, share_error: float
) -> tuple[float, tuple[float, float]] | None:
    """Return the estimate and its interval, or None if there are too few labelled rows.

    If only a share of the rows was checked, the model's errors are as uncertain as that share.
    """
    labelled, waiting = labelled.scored().complete().in_order(), waiting.scored()
    n_blocks = len(labelled) // _BLOCK
    if len(labelled) < FEWEST_LABELLED or not len(waiting):
        return None
    labelled = labelled[-n_blocks * _BLOCK :]
    seen = _histograms(labelled, _BLOCK)
    true = _histograms(labelled, _BLOCK, labelled.scores.also_in(labelled.labels))
    # The last bin stands for whole rows, and for their true labels that had no score.
    true[:, -1] = labelled.labels.sizes().reshape(-1, _BLOCK).sum(axis=1) - true[:, :-1].sum(axis=1)

    # Rows age as the stream goes on, also where few of them get labels.
    ends = labelled.position[_BLOCK - 1 :: _BLOCK]
    spans = np.diff(ends, prepend=ends[0]).clip(_BLOCK, _LONGEST_SPAN)
    clock = spans.cumsum()

    def estimate(n_known: int, counts: np.ndarray) -> float:
        weights = 0.5 ** ((clock[n_known - 1] - clock[:n_known]) / _HALF_LIFE)
        rates = (weights @ true[:n_known] + _PRIOR_RATES) / (weights @ seen[:n_known] + 1)
        return _f1(counts, counts * rates)

    length = min(max(len(waiting) // int(spans[-4:].mean()), 1), n_blocks // 4)
    starts = np.unique(np.linspace(max(n_blocks // 8, 2), n_blocks - length, _N_TRIALS).astype(int))
    errors = np.array(
        [
            estimate(start, counts := seen[start : start + length].sum(axis=0))
            - _f1(counts, true[start : start + length].sum(axis=0))
            for start in starts
        ]
    )
    weights = 0.5 ** ((clock[-1] - clock[starts - 1]) / _TRIAL_HALF_LIFE)
    spread = np.sqrt(
        np.average(errors**2, weights=weights) * max(length * _BLOCK / len(waiting), 1)
    )
    n_independent = min(len(starts), max((starts[-1] - starts[0]) / length + 1, 2))
    score = estimate(n_blocks, _histograms(waiting, len(waiting))[0])
    # Trials from a time when all rows had labels do not show how little a few of them tell.
    thinning = max(np.average(spans[-4:]) / np.average(spans[starts], weights=weights) - 1, 0)
    spread = np.linalg.norm([spread, spread * np.sqrt(thinning) / 2, share_error * (1 - score)])
    margin = float(spread * student.ppf((1 + COVERAGE) / 2, n_independent))
    return score, (max(score - margin, 0.0), min(score + margin, 1.0))


def _histograms(rows: Rows, block: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Count each block's scores by bin: those not predicted, those predicted, and last its rows."""
    scores, n_blocks, width = rows.scores, len(rows) // block, 2 * _N_BINS + 1
    bins = ((scores.values - FLOOR) / _BIN_WIDTH).clip(0, _N_BINS - 1).astype(int)
    bins += _N_BINS * scores.also_in(rows.predicted)
    places = scores.row_of_entries() // block * width + bins
    counts = np.bincount(places, weights, n_blocks * width).reshape(n_blocks, width).astype(float)
    counts[:, -1] = block
    return counts


def _f1(counts: np.ndarray, true: np.ndarray) -> float:
    predicted = slice(_N_BINS, -1)
    return float(f1(true[predicted].sum(), counts[predicted].sum() + true.sum()))
