"""LD3's decision: rank correlations, the sigma rule, and the test that confirms it."""

import math

import numpy as np

from .._core.compiler import helper, kernel
from ._counts import WARNING_EVIDENCE, count_recent, count_total, evidence, list_labels

# A correlation must lie this far below the limit, so that rounding is never an anomaly.
ROUNDING = 1e-12
TESTS_PER_WINDOW = 32
_ARMED_UNTIL, _TESTABLE_PAIRS, _IS_WARNING = range(3)


def new_rule_state(n_labels: int, armed_until: int) -> tuple[np.ndarray, np.ndarray]:
    places = np.arange(n_labels)
    weights = 0.5**places / np.maximum(abs(1 - places), n_labels - places)
    weights[64:] = 0  # they vanish beside 1, and subnormal numbers are slow
    return weights, np.array([armed_until, 0, 0], np.int64)


@kernel
def correlate(positions: np.ndarray, window: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Compare each of the last rankings with the one a window earlier: the old window's."""
    first = len(positions) - len(out)
    for t in range(max(first, window), len(positions)):
        distance = 0.0
        for label in range(positions.shape[1]):
            new, old = positions[t, label], positions[t - window, label]
            if new < 64:
                distance += weights[new] * abs(np.int64(new) - np.int64(old))
        out[t - first] = 1 - distance


def _count_anomalies(correlations: np.ndarray, baseline: np.ndarray, n_sigmas: float) -> int:
    total = squares = 0.0
    for k in range(len(baseline)):
        total += baseline[k]
    mean = total / len(baseline)
    for k in range(len(baseline)):
        squares += (baseline[k] - mean) ** 2
    limit = mean - n_sigmas * math.sqrt(squares / len(baseline)) - ROUNDING
    n_anomalies = 0
    for k in range(len(correlations)):
        n_anomalies += correlations[k] < limit
    return n_anomalies


_count_anomalies = helper(_count_anomalies, fastmath={"reassoc"})  # so that the sums vectorise


@kernel
def decide(
    rows: np.ndarray,
    correlations: np.ndarray,
    n_seen: int,
    window: int,
    n_sigmas: float,
    max_anomalies: int,
    rate: float,
    status: np.ndarray,
    labels: np.ndarray,
    pairs: np.ndarray,
    warning: np.ndarray,
) -> int:
    """Return the first new row that raises an alarm, or -1. A `rate` of 0 confirms nothing."""
    on = np.empty(rows.shape[1] + 1, np.uint16)
    stride = max(window // TESTS_PER_WINDOW, 1)
    for row in range(len(warning)):
        t, n_rows = len(rows) - len(warning) + row, n_seen + row + 1
        if rate:
            n_on = list_labels(rows, t, on)
            status[_TESTABLE_PAIRS] += count_total(on, n_on, 1, labels, pairs)
            count_recent(on, n_on, 1, labels, pairs)
            if n_rows > window:
                count_recent(on, list_labels(rows, t - window, on), -1, labels, pairs)
            if n_rows > 2 * window:
                n_on = list_labels(rows, t - 2 * window, on)
                status[_TESTABLE_PAIRS] += count_total(on, n_on, -1, labels, pairs)
        if n_rows >= 3 * window - 1:
            end = len(correlations) - len(warning) + row + 1
            latest = correlations[end - window : end]
            # A slow slide widens its own deviation and so hides. Since a test follows, it is
            # safe to measure against the older half alone.
            baseline = latest[: (window + 1) // 2] if rate else latest
            if _count_anomalies(latest, baseline, n_sigmas) > max_anomalies:
                if not rate:
                    return row
                status[_ARMED_UNTIL] = n_rows + window
            elif rate and (len(pairs) < 3 or not status[_TESTABLE_PAIRS]):
                status[_ARMED_UNTIL] = n_rows + window  # there is nothing to rank
        if not 2 * window <= n_rows < status[_ARMED_UNTIL]:
            status[_IS_WARNING] = False
        elif n_rows % stride == 0:
            n_pairs, level = status[_TESTABLE_PAIRS], rate * stride
            strength = evidence(labels, pairs, n_pairs, window, 2 * window, level, on)
            if strength > 1:
                return row
            status[_IS_WARNING] = strength > WARNING_EVIDENCE
        warning[row] = status[_IS_WARNING]
    return -1
