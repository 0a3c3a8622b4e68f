"""Each tag's inputs and first score, and the few tags of a row that are worth a closer look."""

import math
from collections.abc import Sequence

import numpy as np

from ..._rows.scores import FLOOR, UNLISTED, Scores
from ..._rows.sparse import SparseRows, entries
from ..._support.compiler import helper, kernel
from .._memory import Evidence

# A tag's inputs. The first score is a weighted sum of those before CLOSE_VOTE. LEAD is the gap
# from the model to the companion, times how much better that has been at the tag. RATES are three.
MODEL, COMPANION, LEAD, RATES, ONE, VOTE, NAME = 0, 1, 2, 3, 6, 7, 8
CLOSE_VOTE, COUNT, GONE, IS_UNKNOWN, N_INPUTS = range(9, 14)
N_SUMMED = CLOSE_VOTE

LIMIT = 7.0  # on the scores that it reads
HOPELESS = FLOOR - 1  # stands for any score that a sparse model need not list
N_CANDIDATES, LOWEST_PROMISE = 12, -4.5
YOUNG = 4.0  # rows with a tag, up to which its close neighbours are taken at their word
_OWN, _OTHER, _VOTE, _NAME, _CLOSE_VOTE = range(5)  # the facts that inputs are made of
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
    sources = *entries(own), *(_NONE if other is None else entries(other))
    settings = by_label, is_known, weights, type(own) is SparseRows, width
    scores, inputs, places = _find(*sources, *evidence.votes, *evidence.names, *settings)
    return SparseRows(*scores, width), SparseRows(*inputs, width), places  # type: ignore[call-arg]


def model_scores(inputs: SparseRows) -> SparseRows:
    """Return the model's own scores from among the stage's inputs."""
    values = np.empty(0) if inputs.values is None else inputs.values[:, MODEL]
    return inputs.with_values(np.ascontiguousarray(values, np.float32))


@helper
def least_score(inputs: Sequence[float]) -> float:
    """No model can have learned much from one or two rows, so their close vote stands."""
    if inputs[CLOSE_VOTE] < 0.5:
        return -np.inf
    youth = min(YOUNG * math.exp(-2 * (inputs[COUNT] + 2)), 1.0)
    share = min(inputs[CLOSE_VOTE] ** 2 / 9, 0.99) * youth**2
    return math.log(share / (1 - share)) - inputs[GONE] if share > 0.05 else -np.inf


@helper
def _first_score(inputs: Sequence[float], weights: np.ndarray, alone: float) -> float:
    """`alone` is the model's score or, for a tag that it does not know, the companion's."""
    score = alone
    if not inputs[IS_UNKNOWN]:
        if not len(weights):
            return score
        score = 0.0
        for j in range(N_SUMMED):
            score += weights[j] * inputs[j]
    return max(score - inputs[GONE], least_score(inputs))


@kernel
def first_scores(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = np.empty(len(inputs), np.float32)
    for k in range(len(inputs)):
        scores[k] = _first_score(inputs[k], weights, inputs[k, COMPANION])
    return scores


@helper
def _inputs(
    facts: np.ndarray, label: int, by_label: np.ndarray, is_known: bool, is_sparse: bool
) -> tuple[float, ...]:
    """Turn what has been gathered about a tag into its inputs."""
    usual = np.uint32(min(label, len(by_label) - 1))
    own, other = 1.0 * facts[label, _OWN], 1.0 * facts[label, _OTHER]
    own = HOPELESS if is_sparse and own <= FLOOR else min(max(own, -LIMIT), LIMIT)
    other = own if math.isnan(other) else min(max(other, -LIMIT), LIMIT)
    return (
        own,
        other,
        by_label[usual, LEAD] * (other - own),
        1.0 * by_label[usual, RATES],
        1.0 * by_label[usual, RATES + 1],
        1.0 * by_label[usual, RATES + 2],
        1.0,
        3.0 * math.sqrt(facts[label, _VOTE]),
        1.0 * by_label[usual, NAME] * facts[label, _NAME],
        3.0 * math.sqrt(facts[label, _CLOSE_VOTE]),
        1.0 * by_label[usual, COUNT],
        1.0 * by_label[usual, GONE],
        1.0 - is_known,
    )


@helper
def _n_on(scores: np.ndarray) -> int:
    n_on = 0
    for k in range(len(scores)):
        n_on += scores[k] > 0
    return n_on


@helper
def _lowest_kept(promises: np.ndarray, n_wanted: int, best: np.ndarray) -> float:
    """Return the highest of the promises that are not among the `n_wanted` best."""
    for place in range(n_wanted + 1):
        best[place] = LOWEST_PROMISE
    for promise in promises:
        if promise > best[n_wanted]:
            place = n_wanted
            while place and best[place - 1] < promise:
                best[place] = best[place - 1]
                place -= 1
            best[place] = promise
    return float(best[n_wanted])


@kernel
def _find(
    own: np.ndarray,
    own_labels: np.ndarray,
    own_bounds: np.ndarray,
    other: np.ndarray,
    other_labels: np.ndarray,
    other_bounds: np.ndarray,
    votes: np.ndarray,
    voted: np.ndarray,
    vote_bounds: np.ndarray,
    names: np.ndarray,
    named: np.ndarray,
    name_bounds: np.ndarray,
    by_label: np.ndarray,
    is_known: np.ndarray,
    weights: np.ndarray,
    is_sparse: bool,
    width: int,
) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...], np.ndarray]:
    n_rows, has_other = len(own_bounds) - 1, len(other_bounds) > 0
    room = min(len(own) + len(other) + len(voted) + len(named), n_rows * width)
    scores, labels = np.empty(room, np.float32), np.empty(room, np.int32)
    chosen = np.empty(min(room, n_rows * N_CANDIDATES + 2 * (_n_on(own) + _n_on(other))), np.int64)
    inputs, n_chosen = np.empty((len(chosen), N_INPUTS), np.float32), 0
    bounds, chosen_bounds = np.zeros(n_rows + 1, np.int64), np.zeros(n_rows + 1, np.int64)
    facts, is_listed = np.empty((width, 5), np.float32), np.zeros(width, np.bool_)
    promises = np.empty(min(room, width), np.float32)
    best = np.empty(4 * len(promises) + N_CANDIDATES + 1, np.float32)
    for row in range(n_rows):
        start = stop = bounds[row]
        own_part, other_part = own[own_bounds[row] : own_bounds[row + 1]], other[:0]
        if has_other:
            other_part = other[other_bounds[row] : other_bounds[row + 1]]
        n_votes = vote_bounds[row + 1] - vote_bounds[row]
        n_names = name_bounds[row + 1] - name_bounds[row]
        for source, size in enumerate((len(own_part), len(other_part), n_votes, n_names)):
            for k in range(size):
                if source == _OWN:
                    label = own_labels[own_bounds[row] + k] if is_sparse else k
                elif source == _OTHER:
                    label = other_labels[other_bounds[row] + k] if len(other_labels) else k
                elif source == _VOTE:
                    label = voted[vote_bounds[row] + k]
                else:
                    label = named[name_bounds[row] + k]
                    if not by_label[min(label, len(by_label) - 1), NAME]:
                        continue
                at = np.uint32(label)
                if not is_listed[at]:
                    facts[at, _OWN], facts[at, _OTHER] = UNLISTED, UNLISTED if has_other else np.nan
                    facts[at, _VOTE] = facts[at, _CLOSE_VOTE] = facts[at, _NAME] = 0
                    place = stop
                    # The model's labels are in order, wherever their order matters.
                    while source != _OWN and place > start and labels[place - 1] > label:
                        labels[place] = labels[place - 1]
                        place -= 1
                    labels[place], is_listed[at] = label, True
                    stop += 1
                if source == _VOTE:
                    facts[at, _VOTE] += votes[vote_bounds[row] + k, 0]
                    facts[at, _CLOSE_VOTE] += votes[vote_bounds[row] + k, 1]
                elif source == _NAME:
                    facts[at, _NAME] += names[name_bounds[row] + k]
                else:
                    facts[at, source] = own_part[k] if source == _OWN else other_part[k]

        for k in range(stop - start):
            at = np.uint32(labels[np.uint64(start + k)])
            knows = is_known[at if at < len(is_known) else -1]
            read = _inputs(facts, at, by_label, knows, is_sparse)
            alone = facts[at, _OWN] if knows or not has_other else facts[at, _OTHER]
            score = _first_score(read, weights, alone)
            doubt = max(read[MODEL], read[COMPANION]) - 2  # in case the weights are wrong
            promises[k] = max(score, doubt) + 0.5 * (read[VOTE] + read[NAME])
            is_backed = read[VOTE] + read[NAME] > 0 or facts[at, _OTHER] > -LIMIT
            if is_sparse and alone <= FLOOR and not is_backed:  # it need not have been listed
                score, promises[k] = alone + min(score - HOPELESS, 0) * (len(weights) > 0), -np.inf
            scores[np.uint64(start + k)], is_listed[at] = score, False
        n_wanted = max(N_CANDIDATES, 2 * max(_n_on(own_part), _n_on(other_part)))
        lowest = _lowest_kept(promises[: stop - start], n_wanted, best)
        for k in range(stop - start):
            if promises[k] > lowest:
                at = np.uint32(labels[start + k])
                knows = is_known[at if at < len(is_known) else -1]
                for column, value in enumerate(_inputs(facts, at, by_label, knows, is_sparse)):
                    inputs[n_chosen, column] = value
                chosen[n_chosen] = start + k
                n_chosen += 1
        bounds[row + 1], chosen_bounds[row + 1] = stop, n_chosen
    every = scores[: bounds[-1]], labels[: bounds[-1]], bounds
    return every, (inputs[:n_chosen], labels[chosen[:n_chosen]], chosen_bounds), chosen[:n_chosen]
