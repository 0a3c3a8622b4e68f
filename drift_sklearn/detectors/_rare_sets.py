"""A test that rare label sets have appeared or vanished in the recent rows.

It adds up what the single tests of labels and pairs cannot: many sets that are each too rare
to prove anything. Sets are hashed into buckets, so that memory is fixed and each row counts
in exactly one bucket.
"""

import math

import numpy as np

from .._support.compiler import helper
from ._exact_test import MAX_LEVEL, log_choose

N_BUCKETS = 512
RARE_SHARE = 0.02
# The alternative: a share of the rare buckets is new, and has most of its rows in the window.
# As many are gone, and have none there.
MOVED_BUCKETS, NEW_ROWS = 0.2, 0.9
NEGLIGIBLE_LOG_RATIO = -2.0


@helper
def bucket_of(labels: np.ndarray, start: int, stop: int) -> int:
    mixed = 0
    for k in range(start, stop):
        mixed = (mixed + int(labels[k]) + 1) * 2_147_001_325 & 0xFFFF_FFFF
    # Without this, sets with consecutive new labels would fill the buckets in a telling order.
    mixed = (mixed ^ mixed >> 15) * 2_147_001_325 & 0xFFFF_FFFF
    return mixed * N_BUCKETS >> 32


@helper
def _log_binomial_peak(n: int, share: float) -> float:
    mode = float(int((n + 1) * share))
    return log_choose(float(n), mode) + mode * math.log(share) + (n - mode) * math.log(1 - share)


@helper
def rare_set_evidence(
    now: np.ndarray,
    origin: np.ndarray,
    earlier: np.ndarray,
    n_recent: int,
    n_total: int,
    level: float,
) -> float:
    """Return the log likelihood ratio over its critical value; above 1 is a rejection.

    The arrays are running counts: now, at the last restart, and before the recent rows.
    If each row were recent by an independent coin toss, the product of the buckets' ratios
    would have mean at most 1. Fixing the number of recent rows raises that mean by no more
    than the ratio of two binomial peaks, which is divided out. So by Markov's inequality,
    exchangeable rows are rejected with probability at most `level`.
    """
    share, steady = n_recent / n_total, 1 - 2 * MOVED_BUCKETS
    inside, outside = math.log(NEW_ROWS / share), math.log((1 - NEW_ROWS) / (1 - share))
    absent, log_steady = -math.log(1 - share), math.log(steady)
    total, n_common = 0.0, n_total
    for bucket in range(N_BUCKETS):
        count, recent = now[bucket] - origin[bucket], now[bucket] - earlier[bucket]
        if count == 0 or count > RARE_SHARE * n_total:
            continue
        n_common -= count
        log_ratio = recent * inside + (count - recent) * outside if recent else count * absent
        if log_ratio > NEGLIGIBLE_LOG_RATIO:
            total += log_ratio + math.log(steady * math.exp(-log_ratio) + MOVED_BUCKETS)
        else:
            total += log_steady
    total += _log_binomial_peak(n_total, share) - _log_binomial_peak(n_common, share)
    return total / -math.log(min(level, MAX_LEVEL))
