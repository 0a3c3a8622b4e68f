"""Counts of labels and pairs, and the test that their rates have changed for good.

The stream is cut into parts of 8, 16, ... 2,048 rows: one size for each level. Whenever a part
ends, the last four are compared with all earlier rows since the last restart, and a shift must
show in each of the four. On a calm stream the test is exact, so independent rows fail it no more
often than the false alarm rate allows. On a bursty one each statistic is divided by how much
more its counter varies than it would by chance, and parts that a burst could fill are not tested.
"""

import math

import numpy as np

from .._rows.sparse import SparseRows
from .._saving import Component
from .._support.compiler import helper, kernel
from ._burstiness import (
    ALL_CHANCE,
    ALL_STEPS,
    BURST,
    CHANCE,
    LONGEST_SPIKE,
    N_MARKS,
    POOLED,
    STEPS,
    count_in,
    dispersion_of,
    learn_spikes,
    learn_steps,
    longest_burst,
    pool_steps,
)
from ._exact_test import MAX_LEVEL, surprise
from ._rare_sets import N_BUCKETS, bucket_of, rare_set_evidence

SHORTEST_PART, N_LEVELS, N_PARTS = 8, 9, 4
LONGEST_WINDOW = N_PARTS * SHORTEST_PART << (N_LEVELS - 1)
# The shortest parts that are tested: on a calm stream, on a bursty one, and however bursty it is.
CALM_PART, BURSTY_PART, SAFE_PART = 16, 64, 256
PART_PER_BURST = 2.0
FIRST_TEST = (N_PARTS + 2) * CALM_PART
# Beyond this many, labels share counters, and so do pairs. That bounds time and memory.
MAX_COUNTERS = 1021
MAX_PARTNERS = 8  # a label is paired with this many of the labels before it in its row
PAIRS_FROM, SETS_FROM, SETS_SHARE = 2, 3, 0.6  # first levels, and a share of the false alarm rate
MIN_COUNT = 3  # rarer counters cannot reach significance, so they are not tested or charged for
MIN_SIGMAS = 3.0  # smaller differences are not worth an exact test
LEAST_SHIFT = 0.4  # in each part, as a share of the shift in the window
WARNING_EVIDENCE = 0.85

# What a detector makes of a row: it allows no alarm, allows one if the tally agrees, or wants one.
UNARMED, ARMED, TRIGGERED = range(3)
_NOW, _ORIGIN = range(2)
_MAX_ROWS = 2**31 - 2**16  # the counts are 32-bit


class Tally(Component, kind="tally"):
    """`totals` holds the counts now and at the last restart, and `marks` those at parts' ends."""

    def __init__(
        self, n_labels: int, is_open: bool, tests_sets: bool = False, pairs: bool = True
    ) -> None:
        n_labels = MAX_COUNTERS if is_open else min(n_labels, MAX_COUNTERS)
        n_pairs = min(n_labels * (n_labels - 1) // 2, MAX_COUNTERS) * pairs
        # Where the counters of labels, pairs and sets begin and end, and how far they are in use.
        self.starts = np.cumsum([0, n_labels, n_pairs, N_BUCKETS * tests_sets])
        self.used = np.array([0, n_labels, self.starts[-1]])
        self.totals = np.zeros((2, self.starts[-1]), np.int32)
        self.marks = np.zeros((N_LEVELS, N_MARKS, self.starts[-1]), np.int32)
        self.sums = np.zeros((N_LEVELS, 2, self.starts[2]), np.float32)
        self.summaries, self.evidence = np.zeros((N_LEVELS, 5)), np.zeros(N_LEVELS)
        self.n_rows = self.origin = 0
        self.burst = 0.0  # the rows in the largest burst of late, or 0 if the stream is calm

    @property
    def is_calm(self) -> bool:
        return not self.burst

    @property
    def lasting_part(self) -> int:
        """A change has lasted once it shows in `N_PARTS` parts of this many rows."""
        return int(_shortest_part(self.burst))

    def restart(self) -> None:
        """Forget the rates, but not the burstiness."""
        self.totals[_ORIGIN], self.origin, self.evidence[:] = self.totals[_NOW], self.n_rows, 0

    def forget_bursts(self) -> None:
        """Forget the burstiness of the stream, but not the rates, nor how much each one varies."""
        self.summaries[:, ALL_STEPS] = self.summaries[:, ALL_CHANCE]
        self.summaries[:, [POOLED, BURST]] = self.burst = 0.0

    def read(self, sets: SparseRows, arming: np.ndarray, rate: float, evidence: np.ndarray) -> int:
        """Count rows up to the first alarm or the first trigger, and return its row or -1.

        `evidence` gets the strongest test's log p over its critical value: above 1 is a change.
        A `rate` of 0 tests nothing, and only learns the burstiness.
        """
        if self.n_rows > _MAX_ROWS:
            self.totals[:] = self.marks[:] = self.n_rows = self.origin = 0
        counts = self.starts, self.used, self.totals, self.marks
        state = self.n_rows, self.origin, *counts, self.sums, self.summaries, self.evidence
        row, self.burst = _read(sets.indices, sets.bounds, arming, rate, *state, evidence)
        self.n_rows += len(arming) if row < 0 else row + 1
        return int(row)

    def count(self, sets: SparseRows) -> None:
        """Count rows only to learn how bursty they are."""
        self.read(sets, np.full(len(sets), UNARMED, np.uint8), 0.0, np.empty(len(sets)))

    def strongest_window(self) -> int:
        return N_PARTS * SHORTEST_PART << int(self.evidence.argmax())

    def dispersions(self, window: int) -> np.ndarray:
        """Return about how much more than by chance each label's counter varies in a window."""
        if self.is_calm:
            return np.ones(1)
        top = max(window // (N_PARTS * SHORTEST_PART), 1).bit_length()
        steps, chance = (self.sums[:top, kind, : self.starts[1]] for kind in (STEPS, CHANCE))
        own = (steps / (chance + 1)).max(axis=0)
        return np.asarray(np.maximum(own, max(self.summaries[:top, POOLED].max(), 1)))


def comes_in_bursts(sets: SparseRows) -> bool:
    tally = Tally(sets.width, is_open=True, pairs=False)
    tally.count(sets)
    return not tally.is_calm


def _shortest_part(burst: float) -> float:
    return min(max(PART_PER_BURST * burst, BURSTY_PART), SAFE_PART) if burst else CALM_PART


shortest_part = helper(_shortest_part)


@helper
def _shows_in_each_part(j: int, n_parts: int, usual: float, recent: int, marks: np.ndarray) -> bool:
    shift = recent / N_PARTS - usual
    for part in range(n_parts - N_PARTS, n_parts):
        if (count_in(part, j, marks) - usual) * shift < LEAST_SHIFT * shift * shift:
            return False
    return True


@helper
def _test(
    level: int,
    n_parts: int,
    n_rows: int,
    first: int,
    last: int,
    budget: float,
    is_calm: bool,
    totals: np.ndarray,
    marks: np.ndarray,
    sums: np.ndarray,
    summaries: np.ndarray,
) -> float:
    """Test a range of counters. Their totals alone decide how many tests share the `budget`."""
    now, origin, earlier = totals[_NOW], totals[_ORIGIN], marks[(n_parts - N_PARTS) % N_MARKS]
    size = SHORTEST_PART << level
    share, per_row = np.float32(N_PARTS * size / n_rows), np.float32(1 / n_rows)
    gate, n_tests, n_far = np.float32(MIN_SIGMAS**2) * share * (1 - share), 0, 0
    for j in range(np.uint64(first), np.uint64(last)):
        total = np.float32(now[j] - origin[j])
        gap = np.float32(now[j] - earlier[j]) - total * share
        n_tests += total >= MIN_COUNT  # type: ignore[assignment]
        n_far += gap * gap > gate * total * (np.float32(1) - total * per_row) + np.float32(4)  # type: ignore[assignment]
    strongest = 0.0
    for k in range(first, last if n_far else first):
        total, recent = np.float32(now[k] - origin[k]), now[k] - earlier[k]
        gap = np.float32(recent) - total * share
        if gap * gap > gate * total * (np.float32(1) - total * per_row) + np.float32(4):
            usual = (total - recent) * size / (n_rows - N_PARTS * size)
            if _shows_in_each_part(k, n_parts, usual, recent, marks):
                counts = (
                    float(recent),
                    float(now[k] - origin[k]),
                    float(N_PARTS * size),
                    float(n_rows),
                )
                strongest = max(
                    strongest, surprise(*counts) / dispersion_of(k, level, sums, summaries, is_calm)
                )
    return strongest / -math.log(min(budget, MAX_LEVEL) / max(n_tests, 1)) if strongest else 0.0


@kernel
def _read(
    labels: np.ndarray,
    bounds: np.ndarray,
    arming: np.ndarray,
    rate: float,
    n_rows: int,
    origin: int,
    starts: np.ndarray,
    used: np.ndarray,
    totals: np.ndarray,
    all_marks: np.ndarray,
    sums: np.ndarray,
    summaries: np.ndarray,
    evidence: np.ndarray,
    strongest: np.ndarray,
) -> tuple[int, float]:
    """Return the row at which it stopped or -1, and the rows in the largest burst of late."""
    n_labels, n_pairs, has_sets = starts[1], starts[2] - starts[1], starts[3] > starts[2]
    counted_at = np.zeros(starts[2], np.int32)  # so that a shared counter counts a row once
    now, burst, best = totals[_NOW], longest_burst(summaries), -1.0
    for row in range(len(arming)):
        for a in range(bounds[row], bounds[row + 1]):
            label = np.int64(labels[np.uint64(a)])
            for b in range(max(a - MAX_PARTNERS, bounds[row]) if n_pairs else a, a + 1):
                family, key, size = 0, label, n_labels
                if b < a:
                    family, key, size = 1, label * (label - 1) // 2 + labels[np.uint64(b)], n_pairs
                j = starts[family] + (key if key < size else key % size)
                now[np.uint64(j)] += counted_at[np.uint64(j)] <= row
                counted_at[np.uint64(j)], used[family] = row + 1, max(used[family], j + 1)
        if has_sets:
            now[starts[2] + bucket_of(labels, bounds[row], bounds[row + 1])] += 1
        n_rows += 1

        for level in range(N_LEVELS):
            size = SHORTEST_PART << level
            if n_rows & (size - 1):
                break
            marks, n_parts, n_families = all_marks[level], n_rows // size, 1 + (level >= PAIRS_FROM)
            mark, tests_sets = marks[n_parts % N_MARKS], has_sets and level >= SETS_FROM
            for family in range(3 if tests_sets else n_families):
                for k in range(np.uint64(starts[family]), np.uint64(used[family])):
                    mark[k] = now[k]
            if n_parts >= 6 and size <= LONGEST_SPIKE:
                learn_spikes(n_parts, size, used[0], marks, summaries[level])
            evidence[level], best = 0.0, -1.0
            if (n_parts - N_PARTS - 2) * size < origin:
                continue
            # The part that has just left the window holds no change, or we would have restarted.
            for family in range(n_families):
                learn_steps(
                    n_parts - N_PARTS - 1, size, starts[family], used[family], marks, sums[level]
                )
            pool_steps(n_parts - N_PARTS - 1, size, used[0], marks, summaries[level])
            burst = longest_burst(summaries)
            if not rate or size < shortest_part(burst):
                continue
            budget, n_since = rate * size / N_LEVELS, n_rows - origin
            if tests_sets and not burst:
                sets = slice(starts[2], starts[3])
                counts = (
                    now[sets],
                    totals[_ORIGIN, sets],
                    marks[(n_parts - N_PARTS) % N_MARKS, sets],
                )
                evidence[level] = rare_set_evidence(
                    *counts, N_PARTS * size, n_since, budget * SETS_SHARE
                )
                budget *= 1 - SETS_SHARE
            for family in range(n_families):
                test = (
                    level,
                    n_parts,
                    n_since,
                    starts[family],
                    used[family],
                    budget / n_families,
                    not burst,
                )
                evidence[level] = max(evidence[level], _test(*test, totals, marks, sums, summaries))
        if best < 0:
            for level in range(N_LEVELS):
                best = max(best, evidence[level], 0.0)
        strongest[row] = best
        if arming[row] == TRIGGERED or (arming[row] == ARMED and best > 1):
            return row, burst
    return -1, burst
