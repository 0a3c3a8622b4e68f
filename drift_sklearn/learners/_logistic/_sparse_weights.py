"""For each feature, a short list of the labels that it has been wrong about, with weights."""

import math
from typing import Any

import numpy as np

from ..._rows.sparse import SparseRows, bounds_of
from ..._saving import Component
from ..._support.compiler import helper, kernel
from .._compiled import Lessons
from .._protocol import Task
from ._dense_weights import DenseWeights
from ._lessons import ADAGRAD_FLOOR, finish_errors, probability
from ._vocabulary import with_room

BASE = np.float32(-5.0)  # the score of a label that no weight has moved
ENTRY_ERROR = 0.3  # a label enters the lists of a row's features if its error is larger
LEAST_ERROR = 0.02  # smaller ones are not worth a step
_HOPELESS = math.log(LEAST_ERROR)
LIST_SIZE = 1024
MAX_ENTRANTS = 128  # labels that one row can bring
N_CANDIDATES = 8  # the smallest weight among this many leaves a full list
_FEW_LABELS = 2048  # up to here, visiting all labels is quicker than noting which were reached
_START, _SIZE = range(2)


class SparseWeights(Component, kind="sparse weights"):
    """The lists lie in one pool, each with room up to a power of two. List 0 is the intercepts'."""

    def __init__(self) -> None:
        self.restore({"sizes": np.zeros(1), "labels": np.zeros(0), "weights": np.zeros((0, 2))})

    @classmethod
    def from_dense(cls, dense: DenseWeights) -> "SparseWeights":
        table = np.roll(dense.table[:, :, : dense.n_joined], 1, axis=1)
        table[0, 0] -= BASE
        labels = np.argsort(-abs(table[0]), axis=1, kind="stable")[:, :LIST_SIZE]
        is_kept = np.take_along_axis(table[0], labels, axis=1) != 0
        weights = table[:, np.nonzero(is_kept)[0], labels[is_kept]].T
        converted = cls()
        converted.restore(
            {"sizes": is_kept.sum(axis=1), "labels": labels[is_kept], "weights": weights}
        )
        return converted

    def run(
        self, inputs: Any, lessons: Lessons, rate: float, task: Task, n_seen: int, floor: float
    ) -> SparseRows:
        values, slots, bounds = inputs
        if len(lessons[1]) > 1:
            self.lists = with_room(self.lists, int(slots.max(initial=0)) + 2)
        parts, row = [], 0
        while row < len(bounds) - 1:
            state = self.lists, self.labels, self.weights, self.n_used
            settings = rate, task.n_labels, floor, row
            *scores, self.n_used, room = _run(values, slots, bounds, lessons, *settings, *state)
            parts.append(SparseRows(*scores, max(task.n_labels, 1)))
            row += len(parts[-1])
            if room:
                self._repack(self.lists, self.labels, self.weights, room)
        return parts[0] if len(parts) == 1 else SparseRows.join(parts)

    def keep(self, slots: np.ndarray) -> None:
        lists = with_room(self.lists, int(slots.max(initial=0)) + 2)
        self._repack(lists[np.r_[0, slots + 1]], self.labels, self.weights, 0)

    def of_label(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        state = self.state()
        found = np.flatnonzero(state["labels"] == label)
        slots = np.searchsorted(bounds_of(state["sizes"]), found, side="right") - 2
        return slots[slots >= 0], state["weights"][found[slots >= 0], 0]

    def _repack(
        self, lists: np.ndarray, labels: np.ndarray, weights: np.ndarray, room: int
    ) -> None:
        """Move the lists into a new pool, without the gaps that growing ones left behind."""
        sizes = lists[:, _SIZE]
        starts = bounds_of(np.where(sizes, 2 ** np.frexp(np.maximum(sizes - 1, 1))[1], 0))
        self.n_used = int(starts[-1])
        capacity = self.n_used + max(self.n_used // 2, room, 1024)
        self.labels, self.weights = _move(lists, labels, weights, starts, capacity)
        self.lists = np.column_stack([starts[:-1], sizes])

    def state(self) -> dict[str, Any]:
        sizes = self.lists[: np.flatnonzero(self.lists[:, _SIZE]).max(initial=0) + 1, _SIZE]
        starts = bounds_of(sizes)
        labels, weights = _move(self.lists, self.labels, self.weights, starts, starts[-1])
        labels = labels.astype(np.min_scalar_type(labels.max(initial=0)))
        return {"sizes": sizes.astype(np.int16), "labels": labels, "weights": weights}

    def restore(self, state: dict[str, Any]) -> None:
        sizes = state["sizes"].astype(np.int64)
        lists = np.column_stack([bounds_of(sizes)[:-1], sizes])
        weights = np.ascontiguousarray(state["weights"], np.float32)
        self._repack(lists, state["labels"].astype(np.int32), weights, 0)


@kernel
def _move(
    lists: np.ndarray, labels: np.ndarray, weights: np.ndarray, starts: np.ndarray, capacity: int
) -> tuple[np.ndarray, np.ndarray]:
    new_labels, new_weights = np.empty(capacity, np.int32), np.empty((capacity, 2), np.float32)
    for one in range(len(starts) - 1):
        old, size = lists[one, _START], lists[one, _SIZE]
        _copy(labels, weights, old, new_labels, new_weights, starts[one], size)
    return new_labels, new_weights


@helper
def _copy(
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    new_labels: np.ndarray,
    new_weights: np.ndarray,
    new_start: int,
    size: int,
) -> None:
    for k in range(size):
        new_labels[new_start + k] = labels[start + k]
        new_weights[new_start + k, 0] = weights[start + k, 0]
        new_weights[new_start + k, 1] = weights[start + k, 1]


@helper
def _step(weights: np.ndarray, entry: Any, slope: float, rate: float) -> None:
    weights[entry, 1] += slope * slope
    weights[entry, 0] -= rate * slope / math.sqrt(weights[entry, 1] + ADAGRAD_FLOOR)


@helper
def _enter(
    label: int, one: int, lists: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_used: int
) -> tuple[int, int]:
    """Give a label an entry in list `one`. Return the entry, and how much of the pool is used."""
    start, size = lists[one, _START], lists[one, _SIZE]
    if size == LIST_SIZE:
        entry = first = start + label % (LIST_SIZE // N_CANDIDATES) * N_CANDIDATES
        for other in range(first, first + N_CANDIDATES):
            if abs(weights[other, 0]) < abs(weights[entry, 0]):
                entry = other
    else:
        if size != 1 and size & (size - 1) == 0:
            _copy(labels, weights, start, labels, weights, n_used, size)
            lists[one, _START] = start = n_used
            n_used += max(2 * size, 2)
        entry, lists[one, _SIZE] = start + size, size + 1
    labels[entry], weights[entry, 0], weights[entry, 1] = label, 0, 0
    return entry, n_used


@kernel
def _run(
    inputs: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    lessons: Lessons,
    learning_rate: float,
    n_labels: int,
    floor: float,
    first_row: int,
    lists: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_used: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Go on from `first_row` until the output or the pool is full.

    Return the scores, their labels and bounds, the used size of the pool, and the room it lacks.
    """
    on, on_bounds, rate = lessons[0], lessons[1], np.float32(learning_rate)
    learn, n_rows, visits_all = len(on_bounds) > 1, len(bounds) - 1, n_labels <= _FEW_LABELS
    margins, errors = np.zeros(n_labels, np.float32), np.zeros(n_labels, np.float32)
    reached, marks = np.empty(n_labels + 1, np.int32), np.zeros(n_labels, np.int64)
    entrants, mark, room = np.empty(MAX_ENTRANTS, np.int32), 0, 0
    capacity = n_labels + (n_rows - first_row) * (16 if floor > -np.inf else 1024)
    scores, scored = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
    score_bounds, n_done = np.zeros(n_rows - first_row + 1, np.int64), 0
    for label in range(n_labels if visits_all else 0):
        reached[label] = label

    for row in range(first_row, n_rows):
        n_reached, n_entries, mark = n_labels if visits_all else 0, 0, mark + 1
        for k in range(bounds[row] - 1, bounds[row + 1]):
            one, value = (0, np.float32(1)) if k < bounds[row] else (slots[k] + 1, inputs[k])
            if one >= len(lists):
                continue
            start, size = np.uint64(lists[one, _START]), np.uint64(lists[one, _SIZE])
            n_entries += lists[one, _SIZE]
            for entry in range(start, start + size):
                margins[np.uint32(labels[entry])] += weights[entry, 0] * value
            for entry in range(start, start if visits_all else start + size):
                reached[np.uint64(n_reached)] = label = labels[entry]
                n_reached += marks[np.uint32(label)] != mark
                marks[np.uint32(label)] = mark
        for k in range(on_bounds[row] if learn else 0, on_bounds[row + 1] if learn else 0):
            reached[n_reached] = on[k]
            n_reached += not visits_all and marks[on[k]] != mark

        n_scores = score_bounds[n_done]
        if n_scores + n_reached > capacity:
            break
        for k in range(n_reached):
            label = np.uint32(reached[k])
            margin, score = margins[label], BASE + margins[label]
            margins[label] = 0
            if score > floor and margin != 0:
                place = n_scores
                # With no floor there are too many to sort, and nobody needs them in order.
                while (
                    floor > -np.inf and place > score_bounds[n_done] and scored[place - 1] > label
                ):
                    scores[place], scored[place] = scores[place - 1], scored[place - 1]
                    place -= 1
                scores[place], scored[place] = score, label
                n_scores += 1
            if learn:
                errors[label] = probability(score) if score > _HOPELESS else 0

        if learn:
            finish_errors(errors, reached, n_reached, lessons, row)
            n_entrants = 0
            for k in range(n_reached):
                if abs(errors[np.uint32(reached[k])]) > ENTRY_ERROR and n_entrants < MAX_ENTRANTS:
                    entrants[n_entrants] = reached[k]
                    n_entrants += 1
            room = 4 * (n_entries + (bounds[row + 1] - bounds[row] + 1) * n_entrants)
            if n_used + room > len(labels):
                break
            room = 0
            for k in range(bounds[row] - 1, bounds[row + 1]):
                one, value = (0, np.float32(1)) if k < bounds[row] else (slots[k] + 1, inputs[k])
                start, size = np.uint64(lists[one, _START]), np.uint64(lists[one, _SIZE])
                mark += 1
                for entry in range(start, start + size):
                    label = np.uint32(labels[entry])
                    if abs(errors[label]) > LEAST_ERROR:
                        _step(weights, entry, errors[label] * value, rate)
                        marks[label] = mark
                for entrant in entrants[:n_entrants]:
                    if marks[entrant] != mark:
                        place, n_used = _enter(entrant, one, lists, labels, weights, n_used)
                        _step(weights, place, errors[entrant] * value, rate)
        n_done += 1
        score_bounds[n_done] = n_scores
    n_scores = score_bounds[n_done]
    return scores[:n_scores], scored[:n_scores], score_bounds[: n_done + 1], n_used, room
