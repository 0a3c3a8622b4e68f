"""A small network that corrects the first scores of a row's candidate tags.

One hidden layer, shared by all tags, reads a candidate's inputs. Besides, each word and each tag
has a short vector. A row's vector is the sum of those of its words and its likely tags, and each
candidate is compared with it. So tags learn from each other, which the learner's weights cannot.
"""

import math

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import SparseRows
from ..._saving import Component
from ..._support.compiler import helper, kernel
from ..._support.instructions import add_scaled, dot
from .candidates import LEAD, N_INPUTS, clipped, least_score

N_UNITS, N_DIMENSIONS = 16, 32
N_WORD_VECTORS = 2**15  # words share them by their hashes, so their number is bounded
# The rows of the hidden layer after the inputs': the first score, the row's expected number of
# tags, and each unit's weight in the output.
FIRST, EXPECTED, OUTPUT = range(N_INPUTS, N_INPUTS + 3)
BIAS, SQUARES = N_DIMENSIONS, N_DIMENSIONS + 1  # the columns after a vector's
AS_CANDIDATE, AS_CLUE = range(2)  # each tag has a vector for either part
LAYER_RATE, TAG_RATE, CLUE_RATE = 0.1, 0.1, 0.8
LAYER_FLOOR, TAG_FLOOR, CLUE_FLOOR = 1.0, 1.0, 0.1
LAYER_LEVEL, VECTOR_LEVEL = 2000.0, 500.0  # AdaGrad's sums stop here, so that it keeps learning
_NOTHING = np.empty(0, np.float32)


class Network(Component, kind="network"):
    """It starts with no correction at all."""

    def __init__(self) -> None:
        self.layer = np.zeros((2, OUTPUT + 1, N_UNITS), np.float32)  # weights, and AdaGrad's sums
        self.layer[0, :OUTPUT] = np.random.default_rng(0).normal(0, 0.3, (OUTPUT, N_UNITS))
        self.words = np.zeros((0, SQUARES + 1), np.float32)
        self.tags = np.zeros((0, 2, SQUARES + 1), np.float32)

    def forget_model(self) -> None:
        """Each tag's bias made up for the errors of the old model."""
        self.tags[:, AS_CANDIDATE, BIAS] = 0

    def reset_labels(self, labels: np.ndarray) -> None:
        self.tags[labels[labels < len(self.tags)]] = 0

    def scores(self, inputs: SparseRows, first: np.ndarray, words: SparseRows) -> np.ndarray:
        return self._run(inputs, first, words, _NOTHING, _NOTHING, 0)

    def learn(
        self,
        inputs: SparseRows,
        first: np.ndarray,
        words: SparseRows,
        is_true: np.ndarray,
        counts: np.ndarray,
    ) -> np.ndarray:
        """Return each candidate's score from before its row was learned."""
        self.tags = with_room(self.tags, int(inputs.indices.max()) + 1)
        if len(words.indices) and not len(self.words):
            self.words = np.zeros((N_WORD_VECTORS, SQUARES + 1), np.float32)
        n_started = int(np.count_nonzero(self.tags[:, AS_CANDIDATE, SQUARES]))
        return self._run(inputs, first, words, is_true.astype("f4"), counts.astype("f4"), n_started)

    def _run(
        self, inputs: SparseRows, first: np.ndarray, words: SparseRows, *targets: object
    ) -> np.ndarray:
        rows = inputs.values, inputs.indices, inputs.bounds, first, words.indices, words.bounds
        slopes = np.zeros((OUTPUT + 1, N_UNITS), np.float32)
        return np.asarray(_run(*rows, *targets, self.layer, self.words, self.tags, slopes))


@helper
def _probability(score: float) -> np.float32:
    return np.float32(1 / (1 + math.exp(-clipped(score, 20.0))))


@helper
def start_of(number: int, dimension: int) -> np.float32:
    """Return one of the random numbers that a tag's vector starts with.

    Its `number` says when it was met. Its column would depend on the order of rows within a call.
    """
    mixed = np.uint64(N_DIMENSIONS * number + dimension + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return np.float32((1 if mixed >> np.uint64(63) else -1) / math.sqrt(N_DIMENSIONS))


@helper
def _step_size(vector: np.ndarray, square: float, rate: float, floor: float) -> np.float32:
    """Add a squared slope to a vector's sum of them, and return AdaGrad's step."""
    vector[SQUARES] = squares = clipped(vector[SQUARES] + square, VECTOR_LEVEL)
    return np.float32(rate / math.sqrt((squares if squares > square else square) + floor))


@helper
def _teach_clue(clue: np.ndarray, share: np.float32, pull: np.ndarray, strength: float) -> None:
    step = _step_size(clue, 1.0 * strength * share * share, CLUE_RATE, CLUE_FLOOR)
    add_scaled(clue, -step * share, pull, N_DIMENSIONS)


@helper
def _through_layer(read: np.ndarray, weights: np.ndarray, units: np.ndarray) -> np.float32:
    for j in range(N_UNITS):
        units[j] = 0
    for i in range(OUTPUT):
        add_scaled(units, read[i], weights[i], N_UNITS)
    for j in range(len(units)):
        units[j] = units[j] if units[j] > 0 else np.float32(0)
    return dot(units, weights[OUTPUT], N_UNITS)


@helper
def _add_slopes(
    error: np.float32, read: np.ndarray, weights: np.ndarray, units: np.ndarray, slopes: np.ndarray
) -> None:
    add_scaled(slopes[OUTPUT], error, units, N_UNITS)
    for j in range(len(units)):
        units[j] = error * weights[OUTPUT, j] * np.float32(units[j] > 0)
    for i in range(OUTPUT):
        add_scaled(slopes[i], read[i], units, N_UNITS)


@helper
def _step_layer(layer: np.ndarray, slopes: np.ndarray) -> None:
    rate, floor, level = np.float32(LAYER_RATE), np.float32(LAYER_FLOOR), np.float32(LAYER_LEVEL)
    weights, sums, flat = layer[0].flat, layer[1].flat, slopes.flat
    for k in range(slopes.size):
        slope, flat[k] = flat[k], np.float32(0)
        sums[k] = total = (sums[k] if sums[k] < level else level) + slope * slope
        weights[k] -= rate * slope / math.sqrt(total + floor)


@kernel
def _run(
    inputs: np.ndarray,
    labels: np.ndarray,
    bounds: np.ndarray,
    first: np.ndarray,
    keys: np.ndarray,
    key_bounds: np.ndarray,
    truths: np.ndarray,
    counts: np.ndarray,
    n_started: int,
    layer: np.ndarray,
    words: np.ndarray,
    tags: np.ndarray,
    slopes: np.ndarray,
) -> np.ndarray:
    """Score each row's candidates and then, if there are `truths`, learn the row."""
    scores, learn, mask = np.empty(len(first), np.float32), len(truths) > 0, len(words) - 1
    read, units = np.empty(OUTPUT, np.float32), np.empty(N_UNITS, np.float32)
    vector, pull = np.empty(N_DIMENSIONS, np.float32), np.empty(N_DIMENSIONS, np.float32)
    chances, weights = np.empty(len(first), np.float32), layer[0]
    for row in range(len(bounds) - 1):
        start, stop, n_started_before = bounds[row], bounds[row + 1], n_started
        n_words = key_bounds[row + 1] - key_bounds[row] if len(words) and start < stop else 0
        share, expected = np.float32(1 / math.sqrt(n_words + 1e-9)), 0.1
        for j in range(N_DIMENSIONS):
            vector[j] = pull[j] = 0
        for k in range(key_bounds[row], key_bounds[row] + n_words):
            add_scaled(vector, share, words[keys[k] & mask], N_DIMENSIONS)
        for k in range(start, stop):
            chances[k] = _probability(1.0 * first[k])
            expected += chances[k]
            if labels[k] < len(tags):
                add_scaled(vector, chances[k], tags[labels[k], AS_CLUE], N_DIMENSIONS)

        read[EXPECTED] = math.log(expected)
        for k in range(start, stop):
            for i in range(N_INPUTS):
                read[i] = inputs[k, i] * np.float32(0.5 if i <= LEAD else 1)
            read[FIRST] = clipped(1.0 * first[k], 8.0) / 2 + 1
            score = 1.0 * first[k] + _through_layer(read, weights, units)
            if labels[k] < len(tags):
                tag = tags[labels[k], AS_CANDIDATE]
                score += tag[BIAS] + dot(vector, tag, N_DIMENSIONS)
                if learn:
                    if not tag[SQUARES]:
                        number = 64 * n_started_before
                        for j in range(start, stop):
                            number += first[j] > first[k]
                        for j in range(N_DIMENSIONS):
                            tag[j] = start_of(number, j)
                        n_started += 1
                    error = counts[k] * (_probability(score) - truths[k])
                    step = -_step_size(tag, 1.0 * error * error, TAG_RATE, TAG_FLOOR) * error
                    add_scaled(pull, error, tag, N_DIMENSIONS)
                    add_scaled(tag, step, vector, N_DIMENSIONS)
                    tag[BIAS] += step
                    _add_slopes(error, read, weights, units, slopes)
            least = least_score(inputs[k])
            scores[k] = score if score > least else least
        if learn:
            strength = dot(pull, pull, N_DIMENSIONS)
            for k in range(key_bounds[row], key_bounds[row] + n_words):
                _teach_clue(words[keys[k] & mask], share, pull, strength)
            for k in range(start, stop):
                _teach_clue(tags[labels[k], AS_CLUE], chances[k], pull, strength)
            _step_layer(layer, slopes)
    return scores
