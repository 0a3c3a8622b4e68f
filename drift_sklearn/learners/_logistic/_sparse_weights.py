"""For each feature, a small table of the labels that it has been wrong about, with weights."""

import math
from copy import copy

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import SparseRows, bounds_of
from ..._saving import Component, Plain
from ..._support.compiler import helper, kernel
from ..._support.instructions import prefetch
from .._compiled import Targets, Weighting
from .._protocol import Task
from ._arithmetic import (
    ADAGRAD_FLOOR,
    INTERCEPT_LEVEL,
    SPARSE_LEVEL,
    Inputs,
    fading_of,
    finish_errors,
    probability,
    weight_of,
    with_square,
)
from ._dense_weights import DenseWeights
from ._margins import BASE, N_SINKS, Work, add_up, emphasise, list_by_label, list_by_table
from ._tables import MAX_SIZE, SIZE, START, make_place, n_tables, packed, place_of, table_of

# BASE is a long way to climb in a few rows, so the first steps are larger by up to this many.
EXTRA_STEPS, YOUNG_ROWS = 2.0, 10.0
YOUNG_ERRORS = 5.0  # for words, each label has an age of its own: the sum of its squared errors
ENTRY_ERROR = 0.45  # a label enters the tables of a row's features if its error is larger
ENTRY_SLOPE = 0.1  # it also enters a word's table if its error times the word's value is larger
HOPELESS = -3.0  # a false label with a lower score is not worth a step
MAX_ENTRANTS = 128  # labels that one row can bring
_SPARE = 1.0  # the room in a new pool, as a share of what is used
_LINE = 16  # numbers in a line of the processor's cache
NO_WORDS = 2**31  # as the first word, this lies past every slot


class SparseWeights(Component, kind="sparse weights"):
    """Table 0 is the intercepts'. `weights[1]` holds the summed squared gradients."""

    tables: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_used: int

    def __init__(self) -> None:
        self.loss = 0.0
        self.tables, self.n_used = np.zeros((1, 2), np.int64), 0
        self.labels, self.weights = np.zeros(0, np.int32), np.zeros((2, 0), np.float32)

    @classmethod
    def from_dense(cls, dense: DenseWeights) -> "SparseWeights":
        table = np.roll(dense.table[:, :, : dense.n_joined], 1, axis=1)
        table[0, 0] -= BASE
        size = min(1 << max(dense.n_joined - 1, 1).bit_length(), MAX_SIZE)
        table = np.pad(table, ((0, 0), (0, 0), (0, -dense.n_joined % size)))
        table = table.reshape(2, table.shape[1], -1, size)
        # Of the labels that would share a place, the heaviest stays.
        best = abs(table[0]).argmax(axis=1) if table.size else np.zeros((0, size), int)
        weights = np.take_along_axis(table[:, : len(best)], best[np.newaxis, :, np.newaxis], 2)[
            :, :, 0
        ]
        labels = (best * size + np.arange(size) + 1) * (weights[0] != 0)
        tables = np.column_stack([np.arange(len(best)) * size, labels.any(axis=1) * size])
        converted = cls()
        converted.loss = dense.loss
        pool = labels.astype(np.int32).ravel(), np.ascontiguousarray(weights.reshape(2, -1))
        converted._take(with_room(tables, 1), *pool)
        return converted

    def run(
        self,
        inputs: Inputs,
        targets: Targets,
        rate: float,
        task: Task,
        n_seen: int,
        floor: float,
        first_word: int,
    ) -> SparseRows:
        """The slots from `first_word` on are words, which learn in ways that would harm numbers.

        Their values are changed in place.
        """
        (values, slots, bounds), (on, on_bounds, weighting) = inputs, targets
        n_rows, n_labels = len(bounds) - 1, task.n_labels
        if len(on_bounds) > 1:
            self.tables = with_room(self.tables, n_tables(slots))
        work = Work.lend(n_labels)
        score_bounds, row, k, n_wrong = np.zeros(n_rows + 1, np.int64), 0, -1, 0
        while True:
            row, k, n_wrong, self.n_used, self.loss = _run(
                values,
                slots,
                bounds,
                on,
                on_bounds,
                weighting,
                rate,
                n_labels,
                n_seen,
                floor,
                first_word,
                self.tables,
                self.labels,
                self.weights,
                self.n_used,
                self.loss,
                work.numbers,
                work.wrong,
                work.flags,
                work.scores,
                work.scored,
                score_bounds,
                row,
                k,
                n_wrong,
            )
            if row == n_rows:
                return work.hand_back(score_bounds, n_labels)
            if n_wrong:
                self._take(self.tables, self.labels, self.weights, _SPARE)
            else:
                work.make_room(score_bounds[row] + n_labels + 1)

    def keep(self, slots: np.ndarray) -> None:
        tables = with_room(self.tables, n_tables(slots))
        self._take(tables[np.r_[0, slots + 1]], self.labels, self.weights)

    def reset_labels(self, labels: np.ndarray) -> None:
        # They keep their places, since a gap would hide the labels that lie after it.
        self.weights[:, np.isin(self.labels, labels + 1)] = 0

    def shares(
        self, values: np.ndarray, slots: np.ndarray, labels: np.ndarray, first_word: int
    ) -> np.ndarray:
        """Return what each input of one row adds to the score of each of these labels."""
        inputs = values.copy(), slots, labels.astype(np.int64), first_word
        return np.asarray(_shares(*inputs, self.tables, self.labels, self.weights[0]))

    def of_label(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        starts = bounds_of(self.tables[:, SIZE])
        labels, weights, _ = packed(self.tables.copy(), self.labels, self.weights)
        found = np.flatnonzero(labels == label + 1)
        slots = np.searchsorted(starts, found, side="right") - 2
        return slots[slots >= 0], weights[0, found[slots >= 0]]

    def _take(
        self, tables: np.ndarray, labels: np.ndarray, weights: np.ndarray, spare: float = 0.0
    ) -> None:
        self.labels, self.weights, self.n_used = packed(tables, labels, weights, spare)
        self.tables = tables

    def __deepcopy__(self, memo: dict[int, object]) -> "SparseWeights":
        twin = copy(self)  # a plain copy would write the spare room, which then takes memory
        twin._take(self.tables.copy(), self.labels, self.weights, _SPARE)
        return twin

    def state(self) -> Plain:
        sizes = self.tables[: np.flatnonzero(self.tables[:, SIZE]).max(initial=0) + 1, SIZE]
        labels, weights, _ = packed(self.tables.copy(), self.labels, self.weights)
        is_taken = labels > 0
        return {
            "sizes": sizes.astype(np.int16),
            "is_taken": np.packbits(is_taken),
            "labels": labels[is_taken].astype(np.min_scalar_type(labels.max(initial=0))),
            "weights": weights[:, is_taken],
            "loss": self.loss,
        }

    def restore(self, state: Plain) -> None:
        starts = bounds_of(state["sizes"])
        self.tables, self.n_used = np.column_stack([starts[:-1], state["sizes"]]), int(starts[-1])
        is_taken = np.unpackbits(state["is_taken"], count=self.n_used).view(bool)
        self.labels, self.weights = (
            np.zeros(self.n_used, np.int32),
            np.zeros((2, self.n_used), np.float32),
        )
        self.labels[is_taken], self.weights[:, is_taken] = state["labels"], state["weights"]
        self.loss = state["loss"]


@kernel
def _shares(
    values: np.ndarray,
    slots: np.ndarray,
    wanted: np.ndarray,
    first_word: int,
    tables: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    emphasise(values, slots, first_word, tables, sums)
    shares = np.zeros((len(values), len(wanted)))
    for k in range(len(values)):
        start, size = table_of(slots[k] + 1, tables)
        for j in range(len(wanted)):
            place = place_of(wanted[j], start, size, labels)
            shares[k, j] = sums[place] * values[k] if place >= 0 else 0
    return shares


@helper
def _rate_at(age: float, learning_rate: float) -> np.float32:
    return np.float32(learning_rate * (1 + EXTRA_STEPS / (1 + age)))


@helper
def _step(
    one: int,
    value: np.float32,
    is_word: bool,
    wrong: np.ndarray,
    errors: np.ndarray,
    rates: np.ndarray,
    n_labels: int,
    age: int,
    weight: float,
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
) -> int:
    """Move the weights of one table, and return the pool's used size."""
    n_entrants, fading = 0, fading_of(SPARSE_LEVEL if one else INTERCEPT_LEVEL, weight)
    least_error = ENTRY_SLOPE / float(value) if is_word else ENTRY_ERROR
    least_error = weight * min(least_error, ENTRY_ERROR)
    start, size = tables[one, START], tables[one, SIZE]
    for j in range(len(wrong)):
        label, error = np.int64(wrong[j]), errors[np.uint32(wrong[j])]
        place = start + label if size >= n_labels else place_of(label, start, size, labels)
        # A factor of 0 or 1, since the processor could not foresee a branch on it.
        is_there = np.float32(min(labels[np.uint64(place)], 1) if place >= 0 else 0)
        if abs(error) * (np.float32(1) - is_there) > least_error and n_entrants < MAX_ENTRANTS:
            if place < 0:
                place, n_used = make_place(label, n_labels, one, tables, labels, weights, n_used)
                start, size = tables[one, START], tables[one, SIZE]
            labels[place], is_there = label + 1, np.float32(1)
            n_entrants += 1
            if not one:  # as among dense weights: it has been off in every row so far
                weights[0, place] = max(-math.log(1 + age) - BASE, 0)
        if place >= 0:
            entry, slope = np.uint64(place), error * value * is_there
            total = weights[1, entry] = with_square(weights[1, entry], slope, fading)
            weights[0, entry] -= rates[j] * slope / math.sqrt(total + ADAGRAD_FLOOR)
    return n_used


@kernel
def _run(
    inputs: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    on: np.ndarray,
    on_bounds: np.ndarray,
    weighting: Weighting,
    learning_rate: float,
    n_labels: int,
    n_seen: int,
    floor: float,
    first_word: int,
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
    loss: float,
    work: np.ndarray,
    wrong: np.ndarray,
    flags: np.ndarray,
    all_scores: np.ndarray,
    all_scored: np.ndarray,
    score_bounds: np.ndarray,
    first_row: int,
    first_input: int,
    n_wrong: int,
) -> tuple[int, int, int, int, float]:
    """Score and learn rows, until the scores or the pool may lack room.

    Return where to go on: the row, and if that is half learned, its input and how many labels it
    had wrong. Then come the pool's used size and the loss. Learning needs a `floor` that lists
    every score above HOPELESS.
    """
    sums, learn, n_rows = weights[0], len(on_bounds) > 1, len(bounds) - 1
    margins, errors, rates, word_rates = work[0], work[1], work[2], work[3]
    own_margins, flags = margins[N_SINKS : N_SINKS + n_labels], flags[: n_labels // 64 + 2]
    for row in range(first_row, n_rows):
        values = inputs[bounds[row] : bounds[row + 1]]
        own_slots = slots[bounds[row] : bounds[row + 1]]
        weight = weight_of(weighting, row)

        if not n_wrong:
            scores, scored = all_scores[score_bounds[row] :], all_scored[score_bounds[row] :]
            if len(scores) <= n_labels:
                return row, -1, 0, n_used, loss
            for k in range(bounds[row + 1], bounds[min(row + 2, n_rows)]):
                prefetch(tables, 2 * (slots[k] + 1))
            for k in range(len(values)):
                start, size = table_of(own_slots[k] + 1, tables)
                for place in range(start, start + min(size, 4 * _LINE), _LINE):
                    prefetch(sums, place)
                    prefetch(labels, place)
            emphasise(values, own_slots, first_word, tables, sums)
            n_places = add_up(values, own_slots, n_labels, tables, labels, sums, margins)

            # True labels are wrong even if they are hopeless, and then no list will have them.
            for k in range(on_bounds[row] if learn else 0, on_bounds[row + 1] if learn else 0):
                wrong[n_wrong] = on[k]
                n_wrong += BASE + own_margins[on[k]] <= HOPELESS
            if n_labels < n_places:
                n_scores = list_by_label(own_margins, floor, scores, scored)
            else:
                n_scores = list_by_table(
                    own_slots, tables, labels, margins, floor, scores, scored, errors, flags
                )
            score_bounds[row + 1] = score_bounds[row] + n_scores
            if not learn:
                continue

            n_hopeless = n_wrong  # until the rates are known, their array holds the scores
            for k in range(n_scores):
                wrong[np.uint64(n_wrong)], rates[np.uint64(n_wrong)] = scored[k], scores[k]
                n_wrong += scores[k] > HOPELESS
            for k in range(n_wrong):
                errors[wrong[k]] = probability(rates[k]) if k >= n_hopeless else 0
            loss += finish_errors(errors, wrong, n_wrong, on, on_bounds, weighting, row)
            for k in range(n_wrong):
                place = place_of(np.int64(wrong[k]), tables[0, START], tables[0, SIZE], labels)
                squares = weights[1, place] if place >= 0 else 0.0  # AdaGrad's, for the intercept
                word_rates[k] = _rate_at(squares * fading_of(YOUNG_ERRORS, weight), learning_rate)
                rates[k] = _rate_at((n_seen + row) / YOUNG_ROWS, learning_rate)

            for k in range(len(values)):
                start, size = table_of(own_slots[k] + 1, tables)
                for j in range(n_wrong):
                    place = start + (wrong[j] & size - 1)
                    prefetch(labels, place)
                    prefetch(weights, len(labels) + place)
        for k in range(first_input, len(values) if n_wrong else -1):
            if n_used + 2 * MAX_SIZE > len(labels):  # however often a table doubles
                return row, k, n_wrong, n_used, loss
            one, value = (0, np.float32(1)) if k < 0 else (own_slots[k] + 1, values[k])
            is_word = one > first_word
            n_used = _step(
                one,
                value,
                is_word,
                wrong[:n_wrong],
                errors,
                word_rates if is_word else rates,
                n_labels,
                n_seen + row,
                weight,
                tables,
                labels,
                weights,
                n_used,
            )
        first_input, n_wrong = -1, 0
    return n_rows, -1, 0, n_used, loss
