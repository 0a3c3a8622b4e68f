"""A scan of label and pair frequencies over many window lengths."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.compiler import helper, kernel
from .._core.history import History
from .._core.parameters import check_option, check_real
from ._base import Alarm, DriftDetector, explained_alarm
from ._changes import list_changes
from ._counts import (
    RECENT,
    TOTAL,
    WARNING_EVIDENCE,
    count_recent,
    count_total,
    evidence,
    new_counts,
)
from ._rare_sets import N_BUCKETS, bucket_of, rare_set_evidence

SHORTEST_WINDOW, N_WINDOWS = 32, 9
LONGEST_WINDOW = SHORTEST_WINDOW << (N_WINDOWS - 1)
# Rare sets are tested in windows long enough to hold some, on a share of the false alarm rate.
RARE_SETS_FROM, RARE_SETS_SHARE = 256, 0.6
_SLOW_CHANGE_LEVEL, _MAX_SLOW_CHANGES = 0.1, 5
_MAX_ROWS = 2**31 - 2**16  # the counts are 32-bit
# For each byte, the places of its set bits, and last their number.
_BITS = np.array(
    [
        [*sorted(range(8), key=lambda bit: not byte >> bit & 1), byte.bit_count()]
        for byte in range(256)
    ],
    dtype=np.uint8,
)


class LabelScan(DriftDetector):
    """Detect a change in how often any label, or pair of labels, occurs.

    The last 32, 64, ... 8,192 rows are each compared with all earlier rows since the last
    alarm, by Fisher's exact test on each label and pair and by one test for rare label sets
    that come or go. Short windows catch a sudden change quickly and long ones a slow change, so
    there is no window to tune. The statistic is the strongest evidence in any window, scaled so
    that 1 is an alarm.

    After the changes that set it off, an alarm lists up to five slow ones. Their rates are those
    of the first and second half of the rows since the last alarm (16,384 rows at most).

    Parameters
    ----------
    source : {"predicted", "true"}, default="predicted"
        Which labels to watch. Predicted labels need no true ones.
    false_alarm_rate : float, default=1e-5
        Bound on the expected alarms per row, if rows are independent and nothing changes.

    Examples
    --------
    >>> from drift_sklearn import LabelScan
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(6000, drift_points=[3000], random_state=0)
    >>> [3000 < alarm.index < 3100 for alarm in LabelScan().update(stream.target).alarms]
    [True]
    """

    def __init__(self, source: str = "predicted", false_alarm_rate: float = 1e-5) -> None:
        self.source = source
        self.false_alarm_rate = false_alarm_rate

    @property
    def needs_labels(self) -> bool:
        return self.source == "true"

    @property
    def watches_model(self) -> bool:
        return self.source == "predicted"

    @property
    def warm_up(self) -> int:
        return 2 * SHORTEST_WINDOW

    def check_parameters(self) -> None:
        check_option(self.source, "source", ["predicted", "true"])
        check_real(self.false_alarm_rate, "false_alarm_rate", 0, 1)

    def start(self, n_labels: int) -> None:
        self._rows = History(2 * LONGEST_WINDOW, np.uint8, -(-n_labels // 8))
        self._counts = *new_counts(n_labels), np.zeros((2, N_BUCKETS), np.int32)
        self._strengths = np.zeros(N_WINDOWS)
        self._n_testable_pairs = np.zeros(1, np.int64)
        self._n_since_start = 0

    def _scan(
        self, predicted: np.ndarray, true: Any, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        n_rows, n_labels = predicted.shape
        if self._n_since_start > _MAX_ROWS:
            self.start(n_labels)
        packed = np.packbits(true if self.needs_labels else predicted, axis=1, bitorder="little")
        rows, rate = self._rows.extend(packed), float(self.false_alarm_rate)
        state = *self._counts, self._n_testable_pairs, self._strengths
        row = _scan_rows(rows, self._n_since_start, rate, *state, warning, statistic)
        self._n_since_start += n_rows
        if row < 0:
            return None
        seen = rows[: len(rows) - n_rows + row + 1][-2 * LONGEST_WINDOW :]
        return self._describe(row, np.unpackbits(seen, axis=1, count=n_labels, bitorder="little"))

    def _describe(self, index: int, rows: np.ndarray) -> Alarm:
        window = SHORTEST_WINDOW << int(self._strengths.argmax())
        alarm = explained_alarm(index, rows[-16 * window :], window, self.source)
        # The restart forgets slow changes that had yet to raise an alarm, so name them now.
        listed = {change.labels for change in alarm.changes}
        slow = list_changes(rows, len(rows) // 2, self.source, level=_SLOW_CHANGE_LEVEL)
        extra = tuple(change for change in slow if change.labels not in listed)
        return replace(alarm, changes=alarm.changes + extra[:_MAX_SLOW_CHANGES])

    def _tests_predicted_labels(self) -> bool:
        return self.watches_model


@helper
def _list_bits(rows: np.ndarray, row: int, on: np.ndarray) -> int:
    n_on = 0
    for place in range(rows.shape[1]):
        byte = rows[row, place]
        if byte or rows.shape[1] <= 8:  # in short rows a branch costs more than it saves
            for k in range(8):
                on[np.uint32(n_on + k)] = 8 * place + _BITS[byte, k]
            n_on += int(_BITS[byte, 8])
    return n_on


@kernel
def _scan_rows(
    rows: np.ndarray,
    n_seen: int,
    rate: float,
    labels: np.ndarray,
    pairs: np.ndarray,
    buckets: np.ndarray,
    n_testable_pairs: np.ndarray,
    strengths: np.ndarray,
    warning: np.ndarray,
    statistic: np.ndarray,
) -> int:
    """Return the first new row that raises an alarm, or -1.

    A window is tested each time half of it is new, or a quarter if it is long. Those that are
    due are counted in one walk back through the rows, so none needs counts of its own.
    """
    on = np.empty(8 * rows.shape[1] + 8, np.uint16)
    strongest = 0.0
    for scale in range(N_WINDOWS):
        strongest = max(strongest, strengths[scale])
    for row in range(len(warning)):
        t, n_rows = len(rows) - len(warning) + row, n_seen + row + 1
        n_on = _list_bits(rows, t, on)
        n_testable_pairs[0] += count_total(on, n_on, 1, labels, pairs)
        buckets[TOTAL, bucket_of(on, n_on)] += 1
        if n_rows % (SHORTEST_WINDOW // 2) == 0:
            n_walked, strongest = 0, 0.0
            for scale in range(N_WINDOWS):
                window = SHORTEST_WINDOW << scale
                stride = min(window // 2, max(window // 4, 128))
                if n_rows & (stride - 1) == 0 and n_rows >= 2 * window:
                    for back in range(n_walked, window):
                        n_on = _list_bits(rows, t - back, on)
                        count_recent(on, n_on, 1, labels, pairs)
                        buckets[RECENT, bucket_of(on, n_on)] += 1
                    n_walked, level, strength = window, rate * stride / N_WINDOWS, 0.0
                    if window >= RARE_SETS_FROM:
                        for_sets = level * RARE_SETS_SHARE
                        strength = rare_set_evidence(buckets, window, n_rows, for_sets)
                        level -= for_sets
                    strengths[scale] = max(
                        strength,
                        evidence(labels, pairs, n_testable_pairs[0], window, n_rows, level, on),
                    )
                strongest = max(strongest, strengths[scale])
            buckets[RECENT] = 0
            for j in range(len(pairs)):
                if labels[RECENT, j]:
                    labels[RECENT, j] = 0
                    for i in range(j):
                        pairs[j, i] = 0
        statistic[row] = strongest if n_rows >= 2 * SHORTEST_WINDOW else np.nan
        if strongest > 1:
            return row
        warning[row] = strongest > WARNING_EVIDENCE
    return -1
