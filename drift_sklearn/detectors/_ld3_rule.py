"""LD3's rule: rank correlations between two windows, and the anomalies among them."""

import math

import numpy as np

from .._rows.history import History
from .._rows.sparse import SparseRows
from .._saving import Component
from .._support.compiler import helper, kernel
from ._fusion import fusion_kernel, new_fusion_state
from ._tally import ARMED, MIN_COUNT, TRIGGERED, UNARMED

# A correlation must lie this far below the limit, so that rounding is never an anomaly.
ROUNDING = 1e-12
CHECKS_PER_WINDOW = 32  # unless the rule is the published one, which checks every row
MOST_PER_ROW = 12  # likewise: a row's cost grows with the square of its labels
_WEIGHTED_PLACES = 64  # later weights vanish beside 1, and subnormal numbers are slow


class RankingRule(Component, kind="ranking rule"):
    """Ranks `n_ranked` labels in a sliding window. Label j is ranked as ``j % n_ranked``."""

    def __init__(
        self,
        n_ranked: int,
        fusion: str,
        window: int,
        n_sigmas: float,
        max_anomalies: int,
        is_published: bool,
        armed_for: int,
    ) -> None:
        self.n_ranked, self.fusion, self.window = n_ranked, fusion, window
        self.settings = n_sigmas, max_anomalies, is_published
        self.fusion_state = new_fusion_state(fusion, n_ranked)
        self.labels, self.bounds = np.empty(0, np.int32), np.zeros(1, np.int64)  # the window's
        self.positions = History(window, np.uint32, n_ranked)
        self.correlations = History(window, float)
        self.n_rows, self.armed_until = 0, 0 if is_published else armed_for

    def read(self, sets: SparseRows, statistic: np.ndarray) -> np.ndarray:
        """Write each row's correlation into `statistic`, and return how far it arms an alarm."""
        window, n_rows = self.window, len(statistic)
        most = self.n_ranked if self.settings[2] else MOST_PER_ROW
        new = sets.indices, sets.bounds, self.n_ranked, most
        self.labels, self.bounds = _append(self.labels, self.bounds, window, *new)
        positions = np.empty((n_rows, self.n_ranked), np.uint32)
        fusion_kernel(self.fusion)(self.labels, self.bounds, window, positions, *self.fusion_state)
        arming = np.empty(n_rows, np.uint8)
        correlations = self.correlations.extend(statistic)
        rows = self.positions.extend(positions), correlations, self.bounds
        settings = self.n_rows, self.armed_until, window, *self.settings
        self.armed_until = _decide(*rows, *settings, arming, statistic)
        self.n_rows += n_rows
        return arming

    def state(self) -> dict[str, object]:
        rows = SparseRows(None, self.labels, self.bounds, 0)[-self.window :]
        return vars(self) | {"labels": rows.indices, "bounds": rows.bounds}


@kernel
def _append(
    labels: np.ndarray,
    bounds: np.ndarray,
    window: int,
    new_labels: np.ndarray,
    new_bounds: np.ndarray,
    n_ranked: int,
    most: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the last `window` rows, followed by the new ones with their labels folded."""
    n_kept = min(len(bounds) - 1, window)
    offset = bounds[-1 - n_kept]
    joined = np.empty(bounds[-1] - offset + len(new_labels), np.int32)
    ends, seen_at = np.empty(n_kept + len(new_bounds), np.int64), np.zeros(n_ranked, np.int32)
    for k in range(n_kept + 1):
        ends[k] = bounds[np.uint64(len(bounds) - 1 - n_kept + k)] - offset
    size = ends[n_kept]
    for k in range(size):
        joined[k] = labels[np.uint64(offset + k)]
    for row in range(1, len(new_bounds)):
        for k in range(new_bounds[row - 1], min(new_bounds[row], new_bounds[row - 1] + most * 8)):
            label = new_labels[k] if new_labels[k] < n_ranked else new_labels[k] % n_ranked
            if seen_at[label] != row and size - ends[n_kept + row - 1] < most:
                joined[size], seen_at[label] = label, row
                size += 1
        ends[n_kept + row] = size
    return joined[:size], ends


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
def _decide(
    positions: np.ndarray,
    correlations: np.ndarray,
    bounds: np.ndarray,
    n_seen: int,
    armed_until: int,
    window: int,
    n_sigmas: float,
    max_anomalies: int,
    is_published: bool,
    arming: np.ndarray,
    statistic: np.ndarray,
) -> int:
    """Compare each new ranking with the one a window earlier. Return until when it is armed."""
    n, n_new = positions.shape[1], len(arming)
    weights = np.zeros(n)
    for place in range(min(n, _WEIGHTED_PLACES)):
        weights[place] = math.ldexp(1.0, -place) / max(abs(1 - place), n - place)
    stride = 1 if is_published else max(window // CHECKS_PER_WINDOW, 1)
    for row in range(n_new):
        t, end, n_rows = (
            len(positions) - n_new + row,
            len(correlations) - n_new + row + 1,
            n_seen + row + 1,
        )
        distance = np.nan
        if n_rows >= 2 * window:
            distance, new, old = 0.0, positions[t], positions[t - window]
            for label in range(n):
                if new[label] != old[label]:
                    distance += weights[new[label]] * abs(
                        np.int64(new[label]) - np.int64(old[label])
                    )
        statistic[row] = correlations[end - 1] = 1 - distance
        if n_rows >= 3 * window - 1 and (n_rows - 3 * window + 1) % stride == 0:
            latest = correlations[end - window : end]
            # A slow slide widens its own deviation and so hides. Since a test follows, it is
            # safe to measure against the older half alone.
            baseline = latest if is_published else latest[: (window + 1) // 2]
            is_anomaly = _count_anomalies(latest, baseline, n_sigmas) > max_anomalies
            if is_anomaly and is_published:
                arming[row:] = TRIGGERED
                break
            n_shared, last = 0, len(bounds) - n_new + row
            for k in range(last - window, last):
                n_shared += bounds[np.uint64(k + 1)] - bounds[np.uint64(k)] > 1
            if is_anomaly or (not is_published and (n < 3 or n_shared < MIN_COUNT)):
                armed_until = n_rows + window  # the second case has nothing to rank
        arming[row] = ARMED if n_rows < armed_until else UNARMED
    return armed_until
