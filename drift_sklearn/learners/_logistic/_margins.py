"""Adding up a row's sparse weights, and listing the scores that they give."""

import math
from typing import ClassVar

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import SparseRows
from ..._support.compiler import helper
from ..._support.instructions import lowest_bit
from ._tables import table_of

BASE = np.float32(-5.0)  # the score of a label that no weight has moved
N_SINKS = 16  # margins that free places add to. With only one, each would wait for the last
_MOST_IDLE_SCORES = 2**21


class Work:
    """A kernel's arrays, kept between calls: among many labels, making them costs most.

    The margins, which are the first row of `numbers`, and the `flags` are always left at zero.
    """

    idle: ClassVar[list["Work"]] = []  # a call takes one out, so threads never share one

    def __init__(self, n_labels: int) -> None:
        self.n_labels = n_labels
        self.numbers = np.zeros((4, n_labels + N_SINKS), np.float32)
        self.wrong = np.zeros(n_labels + 1, np.int32)
        self.flags = np.zeros(n_labels // 64 + 2, np.uint64)
        self.scores, self.scored = np.zeros(0, np.float32), np.zeros(0, np.int32)

    @classmethod
    def lend(cls, n_labels: int) -> "Work":
        try:
            work = cls.idle.pop()
        except IndexError:
            return cls(n_labels)
        return work if work.n_labels >= n_labels else cls(n_labels + n_labels // 2)

    def make_room(self, n_scores: int) -> None:
        self.scores = with_room(self.scores, n_scores)
        self.scored = with_room(self.scored, n_scores)

    def hand_back(self, bounds: np.ndarray, n_labels: int) -> SparseRows:
        """Return the scores that the kernel has written."""
        used = slice(bounds[-1])
        scores = SparseRows(
            self.scores[used].copy(), self.scored[used].copy(), bounds, n_labels or 1
        )
        if len(self.scores) <= _MOST_IDLE_SCORES:
            self.idle.append(self)
        return scores


@helper
def emphasise(
    values: np.ndarray, slots: np.ndarray, first_word: int, tables: np.ndarray, sums: np.ndarray
) -> None:
    """Scale each word by 1 plus its highest weight, and then all words back to their old norm.

    A word that speaks clearly for some label would otherwise be lost among many that do not.
    """
    bits = sums.view(np.int32)  # positive floats sort as these do, whose maximum is vectorised
    before = after = 0.0
    for k in range(len(values)):
        if slots[k] >= first_word:
            before += values[k] ** 2
            start, size = table_of(slots[k] + 1, tables)
            highest = np.int32(0)
            for entry in range(np.uint64(start), np.uint64(start + size)):
                highest = max(highest, bits[entry])
            values[k] *= 1 + np.int32(highest).view(np.float32)
            after += values[k] ** 2
    scale = math.sqrt(before / after) if after else 1.0
    for k in range(len(values)):
        if slots[k] >= first_word:
            values[k] *= scale


@helper
def add_up(
    values: np.ndarray,
    slots: np.ndarray,
    n_labels: int,
    tables: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    margins: np.ndarray,
) -> int:
    """Add a row's weights to `margins`, after the sinks. Return how many places it has read."""
    n_places = 0
    for k in range(-1, len(values)):
        one, value = (0, np.float32(1)) if k < 0 else (slots[k] + 1, values[k])
        start, size = table_of(one, tables)
        n_places += size
        if size >= n_labels:
            for j in range(np.uint64(n_labels)):
                margins[np.uint64(N_SINKS) + j] += sums[np.uint64(start) + j] * value
        else:
            for place in range(start, start + size):
                mark, sink = labels[np.uint64(place)], place & N_SINKS - 1
                target = np.uint64(N_SINKS - 1 + mark if mark else sink)
                margins[target] += sums[np.uint64(place)] * value
    return n_places


@helper
def _is_listed(margin: np.float32, floor: float) -> bool:
    return bool((BASE + margin > np.float32(floor)) & (margin != 0))


@helper
def list_by_label(margins: np.ndarray, floor: float, scores: np.ndarray, scored: np.ndarray) -> int:
    """List the scores above `floor` and clear the margins. Return how many there are."""
    n_scores = np.uint64(0)
    for j in range(len(margins)):
        margin, margins[j] = margins[j], 0
        scores[n_scores], scored[n_scores] = BASE + margin, j
        n_scores += np.uint64(_is_listed(margin, floor))
    return np.int64(n_scores)  # type: ignore[return-value]


@helper
def list_by_table(
    slots: np.ndarray,
    tables: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
    floor: float,
    scores: np.ndarray,
    scored: np.ndarray,
    kept: np.ndarray,
    flags: np.ndarray,
) -> int:
    """Do the same by a row's tables. The scores are `kept`, and their `flags` give the order."""
    for k in range(-1, len(slots)):
        start, size = table_of(0 if k < 0 else slots[k] + 1, tables)
        for place in range(np.uint64(start), np.uint64(start + size)):
            j = np.uint64(N_SINKS - 1 + labels[place])
            margin, margins[j] = margins[j], 0
            if BASE + margin > np.float32(floor):  # a second test here would be hard to foresee
                kept[j] = BASE + margin if margin else kept[j]
                flags[j >> np.uint64(6)] |= np.uint64(margin != 0) << (j & np.uint64(63))
    n_scores = 0
    for word in range(len(flags)):
        while flags[word]:
            found = 64 * word + lowest_bit(flags[word])
            flags[word] &= flags[word] - np.uint64(1)
            scores[n_scores], scored[n_scores] = kept[found], found - N_SINKS
            n_scores += 1
    return n_scores
