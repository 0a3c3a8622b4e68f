"""Each tag's inputs and first score, and the few tags of a row that are worth a closer look."""

import math

import numpy as np

from ..._rows.scores import FLOOR, UNLISTED, Scores
from ..._rows.sparse import SparseRows, entries
from ..._support.compiler import helper, kernel
from ..._support.instructions import lowest_bit
from .._memory import Entries, Evidence

# A tag's inputs. The first score is a weighted sum of those before CLOSE_VOTE. LEAD is the gap
# from the model to the companion, times how much better that has been at the tag. RATES are three.
MODEL, COMPANION, LEAD, RATES, ONE, VOTE, NAME = 0, 1, 2, 3, 6, 7, 8
CLOSE_VOTE, COUNT, GONE, IS_UNKNOWN, N_INPUTS = range(9, 14)
N_SUMMED = CLOSE_VOTE

LIMIT = 7.0  # on the scores that it reads
HOPELESS = FLOOR - 1  # stands for any score that a sparse model need not list
N_CANDIDATES, LOWEST_PROMISE = 12, -4.5
YOUNG = 4.0  # rows with a tag, up to which its close neighbours are taken at their word
_HIGHEST_PROMISE = 100.0
_SOURCES = MODEL, COMPANION, VOTE, CLOSE_VOTE, NAME  # the inputs that differ from row to row
_NONE = np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int64)


def find_candidates(
    own: Scores,
    other: Scores | None,
    evidence: Evidence,
    by_label: np.ndarray,
    is_known: np.ndarray,
    weights: np.ndarray,
    width: int,
) -> tuple[SparseRows, SparseRows, np.ndarray]:
    """Return all first scores, the candidates' inputs, and where those lie among the scores.

    `by_label` has the inputs that are the same in every row. Like `is_known`, which says whether
    the model knows a tag, its last entry serves all further tags. Without `weights`, the model
    serves the tags that it knows alone.
    """
    given, beside, n_rows = entries(own), _NONE if other is None else entries(other), len(own)
    sources = given, beside, *evidence.votes, evidence.names
    n_entries = len(given[0]) + len(beside[0]) + len(evidence.votes[0][0]) + len(evidence.names[0])
    room, n_on = min(n_entries, n_rows * width), np.count_nonzero(given[0] > 0)
    if other is not None:
        n_on += np.count_nonzero(beside[0] > 0)
    inputs = np.empty((min(room, n_rows * N_CANDIDATES + 2 * int(n_on)), N_INPUTS), np.float32)
    scores, labels = np.empty(room, np.float32), np.empty(room, np.int32)
    places, bounds = np.empty(len(inputs), np.int64), np.zeros((2, n_rows + 1), np.int64)
    settings = by_label, is_known, weights, type(own) is SparseRows, other is not None, width
    n_listed, n_chosen = _find(sources, *settings, scores, labels, inputs, places, bounds)
    every = SparseRows(scores[:n_listed], labels[:n_listed], bounds[0], width)
    places = places[:n_chosen]
    return every, SparseRows(inputs[:n_chosen], labels[places], bounds[1], width), places


def model_scores(inputs: SparseRows) -> SparseRows:
    """Return the model's own scores from among the stage's inputs."""
    values = np.empty(0) if inputs.values is None else inputs.values[:, MODEL]
    return inputs.with_values(np.ascontiguousarray(values, np.float32))


@helper
def clipped(value: float, limit: float) -> float:
    """numba compiles `min` and `max` anew for each pair of types."""
    return limit if value > limit else -limit if value < -limit else value


@helper
def least_score(inputs: np.ndarray) -> float:
    """No model can have learned much from one or two rows, so their close vote stands."""
    if inputs[COUNT] > -0.5 or inputs[CLOSE_VOTE] < 0.5:  # the share would be too small
        return -np.inf
    youth = clipped(YOUNG * math.exp(-2 * (inputs[COUNT] + 2)), 1.0)
    share = clipped(inputs[CLOSE_VOTE] * inputs[CLOSE_VOTE] / 9, 0.99) * youth * youth
    return math.log(share / (1 - share)) - inputs[GONE] if share > 0.05 else -np.inf


@helper
def _first_score(inputs: np.ndarray, weights: np.ndarray, alone: float) -> float:
    """`alone` is the model's score or, for a tag that it does not know, the companion's."""
    score = alone
    if not inputs[IS_UNKNOWN]:
        if not len(weights):
            return score
        score = 0.0
        for j in range(N_SUMMED):
            score += weights[j] * inputs[j]
    score, least = score - inputs[GONE], least_score(inputs)
    return score if score > least else least


@kernel
def first_scores(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = np.empty(len(inputs), np.float32)
    for k in range(len(inputs)):
        scores[k] = _first_score(inputs[k], weights, inputs[k, COMPANION])
    return scores


@helper
def _gather(
    sources: tuple[Entries, ...],
    row: int,
    by_label: np.ndarray,
    listed: np.ndarray,
    slots: np.ndarray,
    facts: np.ndarray,
) -> int:
    """Give each tag that a source has for this row a bit in `listed`, and a slot in `facts`.

    Return the number of candidates that the row should have.
    """
    n_listed, n_wanted = 0, N_CANDIDATES
    for source in range(len(sources)):
        (values, labels, bounds), column, n_on = sources[source], _SOURCES[source], 0
        if not len(values):
            continue
        start, is_score = bounds[row], column <= COMPANION
        for k in range(bounds[row + 1] - start):
            value = values[np.uint64(start + k)]
            label = np.int64(labels[np.uint64(start + k)]) if len(labels) else k
            if column == NAME and not by_label[label if label < len(by_label) else -1, NAME]:
                continue
            word, bit = np.uint64(label >> 5), 1 << (label & 31)
            if not listed[word] & bit:
                listed[word] |= bit
                slots[np.uint64(label)], new = n_listed, facts[np.uint64(n_listed)]
                new[MODEL] = new[COMPANION] = UNLISTED
                new[VOTE] = new[CLOSE_VOTE] = new[NAME] = 0
                n_listed += 1
            at = np.uint32(slots[np.uint64(label)]), np.uint32(column)
            facts[at] = value if is_score else facts[at] + value
            n_on += value > 0
        n_wanted = 2 * n_on if is_score and 2 * n_on > n_wanted else n_wanted
    return n_wanted


@helper
def _weigh(
    inputs: np.ndarray,
    usual: np.ndarray,
    is_known: bool,
    weights: np.ndarray,
    is_sparse: bool,
    has_other: bool,
) -> tuple[float, float]:
    """Turn what has been gathered about a tag into its inputs. Return its score and promise."""
    own, other = inputs[MODEL], inputs[COMPANION]
    alone = own if is_known or not has_other else other
    model = HOPELESS if is_sparse and own <= FLOOR else clipped(1.0 * own, LIMIT)
    companion = clipped(1.0 * other, LIMIT) if has_other else model
    vote, name = np.float32(3) * math.sqrt(inputs[VOTE]), usual[NAME] * inputs[NAME]
    inputs[MODEL], inputs[COMPANION] = model, companion
    inputs[LEAD], inputs[ONE] = usual[LEAD] * (companion - model), 1
    for j in range(RATES, ONE):
        inputs[j] = usual[j]
    inputs[VOTE], inputs[NAME], inputs[IS_UNKNOWN] = vote, name, not is_known
    inputs[CLOSE_VOTE] = np.float32(3) * math.sqrt(inputs[CLOSE_VOTE])
    inputs[COUNT], inputs[GONE] = usual[COUNT], usual[GONE]
    score = _first_score(inputs, weights, alone)
    if is_sparse and alone <= FLOOR and vote + name <= 0 and other <= -LIMIT:
        # It need not have been listed.
        return alone + (score - HOPELESS if score < HOPELESS and len(weights) else 0), -np.inf
    doubt = (model if model > companion else companion) - 2  # in case the weights are wrong
    promise = (score if score > doubt else doubt) + 0.5 * (vote + name)
    return score, clipped(promise, _HIGHEST_PROMISE)


@helper
def _cut(promises: np.ndarray, n_listed: int, n_wanted: int) -> np.float32:
    """Find a cut that only the best promises pass, by halving. That is quicker than sorting."""
    low = cut = np.float32(LOWEST_PROMISE)
    high = np.float32(_HIGHEST_PROMISE)
    while True:
        n_above = 0
        for k in range(n_listed):
            n_above += promises[k] > cut
        if n_above == n_wanted:
            return cut
        low, high = (cut, high) if n_above > n_wanted else (low, cut)
        cut = (low + high) / np.float32(2)
        if not low < cut < high:  # there are too few, or the last places are tied
            return high


@kernel
def _find(
    sources: tuple[Entries, ...],
    by_label: np.ndarray,
    is_known: np.ndarray,
    weights: np.ndarray,
    is_sparse: bool,
    has_other: bool,
    width: int,
    scores: np.ndarray,
    labels: np.ndarray,
    inputs: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
) -> tuple[int, int]:
    """Fill the arrays from `scores` on, and return the numbers of scores and of candidates."""
    listed, slots = np.zeros(width // 32 + 1, np.int64), np.empty(width, np.int32)
    most = width if width < len(scores) else len(scores)
    facts, promises = np.empty((most, N_INPUTS), np.float32), np.empty(most, np.float32)
    stop = n_chosen = 0
    for row in range(bounds.shape[1] - 1):
        start, n_wanted = stop, _gather(sources, row, by_label, listed, slots, facts)
        for word in range(len(listed)):
            bits, listed[word] = listed[word], 0
            while bits:
                labels[np.uint64(stop)] = 32 * word + lowest_bit(bits)
                bits, stop = bits & bits - 1, stop + 1
        for k in range(stop - start):
            label = np.uint32(labels[np.uint64(start + k)])
            usual = by_label[label if label < len(by_label) else len(by_label) - 1]
            knows = is_known[label if label < len(is_known) else len(is_known) - 1]
            scores[np.uint64(start + k)], promises[k] = _weigh(
                facts[np.uint32(slots[label])], usual, knows, weights, is_sparse, has_other
            )
        cut = _cut(promises, stop - start, n_wanted)
        for k in range(stop - start):
            if promises[k] > cut:
                places[n_chosen], slot = start + k, slots[labels[start + k]]
                for j in range(N_INPUTS):
                    inputs[n_chosen, j] = facts[slot, j]
                n_chosen += 1
        bounds[0, row + 1], bounds[1, row + 1] = stop, n_chosen
    return stop, n_chosen
