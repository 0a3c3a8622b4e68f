"""Fisher's exact test that recent rows differ from earlier ones."""

import math

from .._support.compiler import helper

MAX_LEVEL = 0.01


@helper
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@helper
def surprise(recent: float, total: float, n_recent: float, n_total: float) -> float:
    """Return -log p, with the nearer tail doubled."""
    if recent * n_total < total * n_recent:
        recent, total = n_recent - recent, n_total - total
    log_first = (
        log_choose(total, recent)
        + log_choose(n_total - total, n_recent - recent)
        - log_choose(n_total, n_recent)
    )
    tail = term = 1.0
    while term > 1e-12:
        term *= (total - recent) * (n_recent - recent)
        recent += 1
        term /= recent * (n_total - total - n_recent + recent)
        tail += term
    return -log_first - math.log(2 * tail)
