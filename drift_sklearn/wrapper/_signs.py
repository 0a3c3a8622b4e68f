"""Early signs that labels have gone wrong. They are cheap enough to read every few dozen rows."""

import numpy as np

from .._rows.growing import with_room
from .._rows.record import Rows
from .._saving import Component
from .._support.compiler import helper, kernel
from ._log import Log

BLOCK = 64
LAG = 17  # odd, since tables often repeat with an even period
RUN, LONGEST_RUN = 8, 1024  # of rows that all have one new tag
NO_LABEL = -1
_NEW = 3  # a tag is new if it had no more rows than this
_FEWEST_BLOCKS, _MEMORY_BLOCKS = 4, 32
_EVIDENCE = 4.5  # a log-likelihood ratio


class Level(Component, kind="level"):
    """The usual amount of something in a row, and CUSUM tests that it has changed by `factors`."""

    def __init__(self, *factors: float) -> None:
        self.factors, self.evidence = list(factors), [0.0] * len(factors)
        self.n_blocks, self.mean, self.variance = 0, 0.0, 0.0
        self.before: tuple[int, float, float] | None = None  # those three, at the last move

    def go_back(self) -> None:
        """The last move was no change in the stream, so the level before it still holds."""
        if self.before is not None:
            self.n_blocks, self.mean, self.variance = self.before

    def has_moved(self, total: int, n_rows: int) -> bool:
        """Take a block of rows. After a move, it starts anew."""
        gap = total / n_rows - self.mean
        if self.n_blocks >= _FEWEST_BLOCKS and self.mean > 0:
            for k, factor in enumerate(self.factors):
                shift = (factor - 1) * self.mean
                gain = n_rows * shift * (gap - shift / 2) / max(self.variance, 1e-3)
                self.evidence[k] = max(self.evidence[k] + gain, 0.0)
            if max(self.evidence) > _EVIDENCE:
                self.before = self.n_blocks, self.mean, self.variance
                self.evidence, self.n_blocks = [0.0] * len(self.factors), 0
                return True
        self.n_blocks += 1
        share = max(min(4 / self.n_blocks, 1), 1 / _MEMORY_BLOCKS)
        self.mean += share * gap
        if self.n_blocks > 1:
            self.variance += share * (n_rows * gap * gap - self.variance)
        return False


class Signs(Component, kind="signs"):
    """Watches the model's skill, the number of its errors, and new tags that come in a run.

    It reads at fixed entries of the log, so the way that calls are cut changes nothing.
    """

    def __init__(self) -> None:
        self.skill, self.errors = Level(0.0), Level(0.5, 2.0)
        self.totals = np.zeros(0, np.int64)  # the rows of each label
        self.read_to, self.next_read = 0, BLOCK
        self.block = [0, 0, 0]  # its skill, errors and rows so far
        self.new_tag, self.run_length = NO_LABEL, 0

    def read_soon(self, n_entries: int) -> None:
        self.next_read = min(self.next_read, n_entries + RUN)

    def read(self, log: Log) -> tuple[bool, bool]:
        """Read the new entries. Say whether the skill has fallen, and the errors have moved."""
        n_rows, (skill, errors, self.new_tag, self.run_length) = self._count(log)
        n_entries = log.n_entries
        if self.run_length >= RUN and n_entries - self.run_length >= _FEWEST_BLOCKS * BLOCK:
            self.read_soon(n_entries)
        else:
            self.new_tag = NO_LABEL
        self.block = [a + b for a, b in zip(self.block, (skill, errors, n_rows), strict=True)]
        if self.block[2] < BLOCK:
            return False, False
        (skill, errors, n_rows), self.block = self.block, [0, 0, 0]
        return self.skill.has_moved(skill, n_rows), self.errors.has_moved(errors, n_rows)

    def skip(self, log: Log) -> None:
        """Only count the labels of the new entries, which say nothing about the model."""
        self._count(log)
        self.block, self.new_tag = [0, 0, 0], NO_LABEL

    def _count(self, log: Log) -> tuple[int, tuple[int, int, int, int]]:
        labels, tested, start, stop = log.tail(self.read_to)
        self.totals = with_room(self.totals, labels.width)
        self.read_to, self.next_read = log.n_entries, (log.n_entries // BLOCK + 1) * BLOCK
        sets = labels.indices, labels.bounds, tested.indices, tested.bounds
        return stop - start, _read(*sets, start, stop, self.totals)


def skill_of(rows: Rows) -> np.ndarray:
    """Return each row's hits, less those of its predictions on the labels of an earlier row."""
    labels, tested = rows.labels, rows.tested
    return np.asarray(_skills(labels.indices, labels.bounds, tested.indices, tested.bounds))


@helper
def _n_shared(
    ones: np.ndarray, bounds: np.ndarray, row: int, others: np.ndarray, ends: np.ndarray, other: int
) -> int:
    n_shared, place = 0, ends[other]
    for entry in range(bounds[row], bounds[row + 1]):
        while place < ends[other + 1] and others[place] < ones[entry]:
            place += 1
        n_shared += place < ends[other + 1] and others[place] == ones[entry]
    return n_shared


@kernel
def _skills(on: np.ndarray, bounds: np.ndarray, tested: np.ndarray, ends: np.ndarray) -> np.ndarray:
    skills = np.empty(len(bounds) - 1)
    for row in range(len(skills)):
        skills[row] = _n_shared(tested, ends, row, on, bounds, row)
        skills[row] -= _n_shared(tested, ends, row, on, bounds, (row - LAG) % len(skills))
    return skills


@kernel
def _read(
    on: np.ndarray,
    bounds: np.ndarray,
    tested: np.ndarray,
    ends: np.ndarray,
    start: int,
    stop: int,
    totals: np.ndarray,
) -> tuple[int, int, int, int]:
    """Return the rows' skill and errors, and the new tag with the longest run up to the last."""
    skill = errors = 0
    for row in range(start, stop):
        hits = _n_shared(tested, ends, row, on, bounds, row)
        skill += hits - _n_shared(tested, ends, row, on, bounds, max(row - LAG, 0))
        errors += bounds[row + 1] - bounds[row] + ends[row + 1] - ends[row] - 2 * hits
    for entry in range(bounds[start], bounds[stop]):
        totals[on[entry]] += 1
    new_tag, longest = NO_LABEL, 0
    for last in range(bounds[max(stop - 1, 0)], bounds[stop]):
        label, row, has_it = on[last], stop, totals[on[last]] <= LONGEST_RUN
        while has_it and row > 0:
            has_it = False
            for entry in range(bounds[row - 1], bounds[row]):
                has_it |= on[entry] == label
            row -= has_it
        if stop - row > longest and totals[label] - (stop - row) <= _NEW:
            new_tag, longest = label, stop - row
    return skill, errors, new_tag, longest
