"""For each feature, a small table of the labels that it has been wrong about, with weights."""

import math
from typing import Any

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import SparseRows, bounds_of
from ..._saving import Component, Plain
from ..._support.compiler import allocating_helper, helper, kernel
from .._compiled import Lessons
from .._protocol import Task
from ._dense_weights import DenseWeights
from ._lessons import (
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

BASE = np.float32(-5.0)  # the score of a label that no weight has moved
# BASE is a long way to climb in a few rows, so the first steps are larger by up to this many.
EXTRA_STEPS, YOUNG_ROWS = 2.0, 10.0
YOUNG_ERRORS = 5.0  # for words, each label has an age of its own: the sum of its squared errors
ENTRY_ERROR = 0.45  # a label enters the tables of a row's features if its error is larger
ENTRY_SLOPE = 0.1  # it also enters a word's table if its error times the word's value is larger
HOPELESS = -3.0  # a false label with a lower score is not worth a step
# A table can hold all labels if there are few. Among many, large ones cost more than they gain.
MAX_SIZE, MAX_SIZE_AMONG_MANY = 1024, 256
WHOLE_FROM = 4  # a table that needs a place for one label in this many gets one for each
N_PROBES = 8  # places where a label may lie. In a full table, the lightest of them gives way
MAX_ENTRANTS = 128  # labels that one row can bring
_START, _SIZE = range(2)
NO_WORDS = 2**31  # as the first word, this lies past every slot

Pool = tuple[np.ndarray, np.ndarray, int]  # labels, weights, and how many places are used


class SparseWeights(Component, kind="sparse weights"):
    """The tables lie in one pool, and their sizes are powers of two. Table 0 is the intercepts'.

    Label j lies at ``j % size`` or soon after, marked as j + 1. So in a table that is as large as
    the number of labels, each lies in its own place, and scoring is a plain vector sum.
    """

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
        lessons: Lessons,
        rate: float,
        task: Task,
        n_seen: int,
        floor: float,
        first_word: int,
    ) -> SparseRows:
        """The slots from `first_word` on are words, which learn in ways that would harm numbers."""
        _, slots, bounds = inputs
        if len(lessons[1]) > 1:
            self.tables = with_room(self.tables, int(slots.max(initial=0)) + 2)
        parts, row = [], 0
        while row < len(bounds) - 1:
            state = self.tables, self.labels, self.weights, self.n_used, self.loss
            settings = rate, task.n_labels, n_seen, floor, first_word, row
            scores, pool, self.loss = _run(*inputs, *lessons, *settings, *state)
            if len(lessons[1]) > 1:
                self.labels, self.weights, self.n_used = pool
            parts.append(SparseRows(*scores, max(task.n_labels, 1)))  # type: ignore[call-arg]
            row += len(parts[-1])
        return parts[0] if len(parts) == 1 else SparseRows.join(parts)

    def keep(self, slots: np.ndarray) -> None:
        tables = with_room(self.tables, int(slots.max(initial=0)) + 2)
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
        starts = bounds_of(self.tables[:, _SIZE])
        labels, weights, _ = _packed(self.tables.copy(), self.labels, self.weights)
        found = np.flatnonzero(labels == label + 1)
        slots = np.searchsorted(starts, found, side="right") - 2
        return slots[slots >= 0], weights[0, found[slots >= 0]]

    def _take(self, tables: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        self.tables = tables
        self.labels, self.weights, self.n_used = _packed(tables, labels, weights)

    def state(self) -> Plain:
        sizes = self.tables[: np.flatnonzero(self.tables[:, _SIZE]).max(initial=0) + 1, _SIZE]
        labels, weights, _ = _packed(self.tables.copy(), self.labels, self.weights)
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


@allocating_helper
def _repack(tables: np.ndarray, labels: np.ndarray, weights: np.ndarray, spare: float) -> Pool:
    """Move the tables into a new pool, without the gaps that growing ones left behind.

    That has a `spare` share of room, and then at least enough for one table to grow.
    """
    capacity = n_used = 0
    for one in range(len(tables)):
        capacity += tables[one, _SIZE]
    capacity += int(spare * (capacity + 4 * MAX_SIZE))
    new_labels, new_weights = np.zeros(capacity, np.int32), np.zeros((2, capacity), np.float32)
    for one in range(len(tables)):
        for k in range(tables[one, _SIZE]):
            old, new = np.uint64(tables[one, _START] + k), np.uint64(n_used + k)
            new_labels[new] = labels[old]
            new_weights[0, new], new_weights[1, new] = weights[0, old], weights[1, old]
        tables[one, _START] = n_used
        n_used += tables[one, _SIZE]
    return new_labels, new_weights, n_used


@kernel
def _packed(tables: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Pool:
    return _repack(tables, labels, weights, 0.0)


@helper
def _table_of(one: int, tables: np.ndarray) -> tuple[int, int]:
    return (tables[one, _START], tables[one, _SIZE]) if one < len(tables) else (0, 0)


@helper
def _place_of(label: int, start: int, size: int, labels: np.ndarray) -> int:
    """Return where the label lies, or else a free place for it, or else -1."""
    for probe in range(min(size, N_PROBES)):
        place = np.uint64(start + ((label + probe) & (size - 1)))
        if labels[place] == label + 1 or not labels[place]:
            return np.int64(place)  # type: ignore[return-value]
    return -1


@helper
def _make_place(
    label: int,
    n_labels: int,
    one: int,
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
) -> tuple[int, int]:
    """Double a table, or at its largest evict a label. Return a place, and the pool's used size."""
    place, are_few = -1, n_labels <= MAX_SIZE
    while place < 0 and tables[one, _SIZE] < (MAX_SIZE if are_few else MAX_SIZE_AMONG_MANY):
        start, size = tables[one, _START], max(2 * tables[one, _SIZE], 2)
        while are_few and size >= 32 and size < n_labels <= WHOLE_FROM * size:
            size *= 2
        for old in range(start, start + tables[one, _SIZE]):
            new = _place_of(labels[old] - 1, n_used, size, labels) if labels[old] else -1
            if new >= 0:
                labels[new] = labels[old]
                weights[0, new], weights[1, new] = weights[0, old], weights[1, old]
        tables[one, _START], tables[one, _SIZE] = n_used, size
        place = _place_of(label, n_used, size, labels)
        n_used += size
    if place < 0:
        for probe in range(N_PROBES):
            other = tables[one, _START] + ((label + probe) & (tables[one, _SIZE] - 1))
            if place < 0 or abs(weights[0, other]) < abs(weights[0, place]):
                place = other
        weights[0, place] = weights[1, place] = 0
    return place, n_used


@helper
def _emphasise(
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
            start, size = _table_of(slots[k] + 1, tables)
            highest = np.int32(0)
            for entry in range(np.uint64(start), np.uint64(start + size)):
                highest = max(highest, bits[entry])
            values[k] *= 1 + np.int32(highest).view(np.float32)
            after += values[k] ** 2
    scale = math.sqrt(before / after) if after else 1.0
    for k in range(len(values)):
        if slots[k] >= first_word:
            values[k] *= scale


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
    _emphasise(values, slots, first_word, tables, sums)
    shares = np.zeros((len(values), len(wanted)))
    for k in range(len(values)):
        start, size = _table_of(slots[k] + 1, tables)
        for j in range(len(wanted)):
            place = _place_of(wanted[j], start, size, labels)
            shares[k, j] = sums[place] * values[k] if place >= 0 else 0
    return shares


@helper
def _rate_at(age: float, learning_rate: float) -> np.float32:
    return np.float32(learning_rate * (1 + EXTRA_STEPS / (1 + age)))


@helper
def _step(
    first: int,
    inputs: np.ndarray,
    slots: np.ndarray,
    wrong: np.ndarray,
    errors: np.ndarray,
    n_labels: int,
    age: int,
    weight: float,
    learning_rate: float,
    word_rates: np.ndarray,
    first_word: int,
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
) -> tuple[int, int]:
    """Move a row's weights from its `first` input on, where -1 is the intercept.

    Return the input at which the pool may lack room, if any, and the pool's used size.
    """
    rate = _rate_at(age / YOUNG_ROWS, learning_rate)
    fadings = fading_of(INTERCEPT_LEVEL, weight), fading_of(SPARSE_LEVEL, weight)
    k = first
    while k < len(inputs) and n_used + 2 * MAX_SIZE <= len(labels):  # however often it doubles
        one, value = (0, np.float32(1)) if k < 0 else (slots[k] + 1, inputs[k])
        n_entrants, fading = 0, fadings[1] if one else fadings[0]
        is_word = one > first_word
        least_error = weight * (min(ENTRY_ERROR, ENTRY_SLOPE / value) if is_word else ENTRY_ERROR)
        for j in range(len(wrong)):
            label = wrong[j]
            place = _place_of(label, tables[one, _START], tables[one, _SIZE], labels)
            if place < 0 or not labels[np.uint64(place)]:
                if abs(errors[label]) <= least_error or n_entrants == MAX_ENTRANTS:
                    continue
                if place < 0:
                    place, n_used = _make_place(
                        label, n_labels, one, tables, labels, weights, n_used
                    )
                labels[place] = label + 1
                n_entrants += 1
                if not one:  # as among dense weights: it has been off in every row so far
                    weights[0, place] = max(-math.log(1 + age) - BASE, 0)
            entry, slope = np.uint64(place), errors[label] * value
            weights[1, entry] = with_square(weights[1, entry], slope, fading)
            step = (word_rates[j] if is_word else rate) * slope
            weights[0, entry] -= step / math.sqrt(weights[1, entry] + ADAGRAD_FLOOR)
        k += 1
    return k, n_used


@kernel
def _run(
    inputs: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    on: np.ndarray,
    on_bounds: np.ndarray,
    caveats: Any,
    learning_rate: float,
    n_labels: int,
    n_seen: int,
    floor: float,
    first_word: int,
    first_row: int,
    tables: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
    loss: float,
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], Pool, float]:
    """Go on from `first_row` until the output is full.

    Return the scores with their labels and bounds, the pool, and the loss.
    """
    sums, learn, n_rows = weights[0], len(on_bounds) > 1, len(bounds) - 1
    lowest = np.float32(min(floor, HOPELESS) if learn else floor) - BASE
    margins, errors = np.zeros(n_labels + 1, np.float32), np.empty(n_labels, np.float32)
    word_rates = np.empty(n_labels, np.float32)
    chosen, own_margins = np.empty(n_labels + 1, np.int32), margins[1:]
    capacity = n_labels + min(n_rows - first_row, 4096) * min(n_labels, 1024)
    scores, scored = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
    score_bounds, n_done = np.zeros(n_rows - first_row + 1, np.int64), 0

    for row in range(first_row, n_rows):
        values = inputs[bounds[row] : bounds[row + 1]]
        own_slots = slots[bounds[row] : bounds[row + 1]]
        if first_word != NO_WORDS:
            values = values.copy()  # the row is run again if the output is full
            _emphasise(values, own_slots, first_word, tables, sums)
        n_entries = 0
        for k in range(-1, len(values)):
            one, value = (0, np.float32(1)) if k < 0 else (own_slots[k] + 1, values[k])
            start, size = _table_of(one, tables)
            n_entries += size
            if size >= n_labels:
                whole = sums[start : start + n_labels]
                for j in range(len(whole)):
                    own_margins[j] += whole[j] * value
            else:
                for entry in range(np.uint64(start), np.uint64(start + size)):
                    margins[np.uint32(labels[entry])] += sums[entry] * value

        # Choose the labels that matter, with their scores in `errors`, and clear the margins.
        n_chosen = 0
        for k in range(on_bounds[row] if learn else 0, on_bounds[row + 1] if learn else 0):
            if own_margins[on[k]] <= lowest or own_margins[on[k]] == 0:
                chosen[n_chosen], errors[on[k]] = on[k], BASE + own_margins[on[k]]
                n_chosen += 1
        n_unlisted = n_chosen
        if n_labels < 4 * n_entries:
            for j in range(len(own_margins)):
                if own_margins[j] > lowest and own_margins[j] != 0:
                    chosen[n_chosen], errors[j] = j, BASE + own_margins[j]
                    n_chosen += 1
            for j in range(len(own_margins)):
                own_margins[j] = 0
        else:
            for k in range(-1, len(values)):
                start, size = _table_of(0 if k < 0 else own_slots[k] + 1, tables)
                for entry in range(np.uint64(start), np.uint64(start + size)):
                    marked = np.uint32(labels[entry])
                    if margins[marked] > lowest and margins[marked] != 0:
                        place = n_chosen
                        # With a low floor there are too many to sort, and nobody needs the order.
                        while (
                            floor > -np.inf and place > n_unlisted and chosen[place - 1] >= marked
                        ):
                            chosen[place] = chosen[place - 1]
                            place -= 1
                        chosen[place], errors[marked - 1] = marked - 1, BASE + margins[marked]
                        n_chosen += 1
                    margins[marked] = 0

        n_scores = score_bounds[n_done]
        if n_scores + n_chosen > capacity:
            break
        for k in range(n_unlisted, n_chosen):
            scores[n_scores], scored[n_scores] = errors[chosen[k]], chosen[k]
            n_scores += errors[chosen[k]] > floor

        if learn:
            n_wrong = 0
            for k in range(n_chosen):
                label = chosen[k]
                errors[label] = probability(errors[label]) if errors[label] > HOPELESS else 0
            row_loss = finish_errors(errors, chosen, n_chosen, on, on_bounds, caveats, row)
            for k in range(n_chosen):
                chosen[n_wrong] = chosen[k]
                n_wrong += errors[chosen[k]] != 0
            loss += row_loss
            weight = weight_of(caveats, row)
            for k in range(n_wrong):
                place = _place_of(chosen[k], tables[0, _START], tables[0, _SIZE], labels)
                squares = weights[1, place] if place >= 0 else 0.0  # AdaGrad's, for the intercept
                word_rates[k] = _rate_at(squares * fading_of(YOUNG_ERRORS, weight), learning_rate)
            lesson = chosen[:n_wrong], errors, n_labels, n_seen + row, weight
            rates = learning_rate, word_rates, first_word
            k = -1
            while n_wrong and k < len(values):
                if n_used + 2 * MAX_SIZE > len(labels):
                    labels, weights, n_used = _repack(tables, labels, weights, 0.5)
                    sums = weights[0]
                k, n_used = _step(
                    k, values, own_slots, *lesson, *rates, tables, labels, weights, n_used
                )
        n_done += 1
        score_bounds[n_done] = n_scores
    n_scores = score_bounds[n_done]
    scores, scored = scores[:n_scores].copy(), scored[:n_scores].copy()  # frees the spare room
    return (scores, scored, score_bounds[: n_done + 1]), (labels, weights, n_used), loss
