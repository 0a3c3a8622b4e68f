"""How bursty a stream is: how much its counts vary, and how long its bursts are.

All of it is learned from `marks`: the running totals at the ends of a level's last parts.
"""

import math

import numpy as np

from .._support.compiler import helper

N_MARKS = 8
MEMORY_ROWS, MEMORY_PARTS = 100_000, 60
CALM = 1.1  # the most that a calm stream clearly varies, as a multiple of chance
SPIKE = 14.0  # -log of the chance of a part that counts as a burst
LONGEST_SPIKE, _LEAST_SPIKE = 512, 5  # in rows
LARGEST_STEP = 5.0  # that counts towards the dispersion of all labels, as a multiple of the usual
MARGIN = 1.25  # a bursty stream's next burst may be larger than those so far

# Sums over parts: of half the squared steps between neighbours, and of what chance gives for them.
STEPS, CHANCE = range(2)
# For each level: how many steps it has summed, those two sums over all labels, the dispersion
# that they show, and the rows in its largest burst of late.
N_STEPS, ALL_STEPS, ALL_CHANCE, POOLED, BURST = range(5)


@helper
def count_in(part: int, j: int, marks: np.ndarray) -> int:
    return int(marks[(part + 1) % N_MARKS, j] - marks[part % N_MARKS, j])


@helper
def learn_steps(
    part: int, size: int, first: int, last: int, marks: np.ndarray, sums: np.ndarray
) -> None:
    """Take in the step from the part before `part` to it, for a range of counters."""
    decay = np.float32(1 - min(size / MEMORY_ROWS, 1 / MEMORY_PARTS))
    start, middle, end = (
        marks[(part - 1) % N_MARKS],
        marks[part % N_MARKS],
        marks[(part + 1) % N_MARKS],
    )
    steps, chance, half, per_row = (
        sums[STEPS],
        sums[CHANCE],
        np.float32(0.5),
        np.float32(1 / (2 * size)),
    )
    tiny = np.float32(1e-20)  # keeps idle counters from decaying into slow subnormal numbers
    for j in range(np.uint64(first), np.uint64(last)):
        step, both = np.float32(end[j] - 2 * middle[j] + start[j]), np.float32(end[j] - start[j])
        steps[j] = decay * steps[j] + half * step * step + tiny
        chance[j] = decay * chance[j] + half * both * (1 - both * per_row) + tiny


@helper
def pool_steps(part: int, size: int, n_labels: int, marks: np.ndarray, summary: np.ndarray) -> None:
    """Take in the same step for all labels together. No single one can make a stream bursty."""
    start, middle, end = (
        marks[(part - 1) % N_MARKS],
        marks[part % N_MARKS],
        marks[(part + 1) % N_MARKS],
    )
    squares = spread = 0
    for j in range(np.uint64(n_labels)):
        step, both = end[j] - 2 * middle[j] + start[j], end[j] - start[j]
        squares, spread = squares + step * step, spread + both * (2 * size - both)
    chance, decay = spread / (4 * size - 2), 1 - min(size / MEMORY_ROWS, 1 / MEMORY_PARTS)
    steps = min(squares / 2, LARGEST_STEP * max(summary[POOLED], 1) * chance)
    summary[ALL_STEPS] = decay * summary[ALL_STEPS] + steps
    summary[ALL_CHANCE] = decay * summary[ALL_CHANCE] + chance
    summary[N_STEPS] = decay * summary[N_STEPS] + 1
    summary[POOLED] = clear_dispersion(summary[ALL_STEPS], summary[ALL_CHANCE], summary[N_STEPS])


@helper
def clear_dispersion(steps: float, chance: float, n_steps: float) -> float:
    """Return a figure that the dispersion is very likely to exceed."""
    return steps / (chance + 1) / (1 + 3 * math.sqrt(3 / (n_steps + 1) + 1 / (chance + 1)))


@helper
def learn_spikes(
    n_parts: int, size: int, n_labels: int, marks: np.ndarray, summary: np.ndarray
) -> None:
    """Look for a label that rose in one or two parts and fell back. A lasting change does not."""
    summary[BURST] *= 1 - size / MEMORY_ROWS
    before, start = marks[(n_parts - 6) % N_MARKS], marks[(n_parts - 4) % N_MARKS]
    stop, after = marks[(n_parts - 2) % N_MARKS], marks[n_parts % N_MARKS]
    most = np.int32(0)
    for j in range(np.uint64(n_labels)):  # this pass vectorises, and mostly spares the next
        most = max(most, np.int32(stop[j] - start[j] - (after[j] - stop[j])))
    for j in range(np.uint64(n_labels if most > _LEAST_SPIKE else 0)):
        count, around = stop[j] - start[j], max(start[j] - before[j], after[j] - stop[j])
        if count > around + _LEAST_SPIKE:
            n = 2 * size
            rate, usual = count / n, max((around + 1) / (n + 2), after[j] / (n_parts * size))
            if rate > usual:
                surprise = count * math.log(rate / usual)
                surprise += (n - count) * math.log(max(1 - rate, 1e-9) / (1 - usual))
                # The neighbours' rate is itself uncertain.
                if surprise > SPIKE and (count - around) ** 2 > SPIKE * (count + around) * (
                    1 - (count + around) / (2 * n)
                ):
                    summary[BURST] = max(summary[BURST], count - around)


@helper
def longest_burst(summaries: np.ndarray) -> float:
    """Return the rows in the largest burst of late: 0 if the stream is calm, else at least 1."""
    rows = 0.0
    for level in range(len(summaries)):
        if summaries[level, BURST] > 4 or summaries[level, POOLED] > CALM:
            rows = max(rows, summaries[level, BURST], 1.0)
    return rows


@helper
def dispersion_of(
    j: int, level: int, sums: np.ndarray, summaries: np.ndarray, is_calm: bool
) -> float:
    """Return how much more than by chance counter j varies, in parts up to this level's."""
    dispersion = 1.0
    for lower in range(level + 1):
        steps, chance = sums[lower, STEPS, j], sums[lower, CHANCE, j]
        if is_calm:
            dispersion = max(dispersion, clear_dispersion(steps, chance, summaries[lower, N_STEPS]))
        else:
            dispersion = max(dispersion, steps / (chance + 1), summaries[lower, POOLED])
    return dispersion * (1 if is_calm else MARGIN)
