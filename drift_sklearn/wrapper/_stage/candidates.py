"""Each tag's inputs and first score, and the few tags of a row that are worth a closer look."""

import math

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
N_CANDIDATES, LOWEST_PROMISE = 16, -4.5
YOUNG = 4.0  # rows with a tag, up to which its close neighbours are taken at their word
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
def _first_score(inputs: np.ndarray, k: int, weights: np.ndarray, alone: float) -> float:
    """A tag that the model does not know has the companion's score `alone`."""
    score = alone
    if not inputs[k, IS_UNKNOWN]:
        if not len(weights):
            return score
        score = 0.0
        for j in range(N_SUMMED):
            score += weights[j] * inputs[k, j]
    if inputs[k, CLOSE_VOTE] > 0.1:  # no model can have learned much from one or two rows
        youth = min(YOUNG * math.exp(-2 * (inputs[k, COUNT] + 2)), 1.0)
        share = min(inputs[k, CLOSE_VOTE] ** 2 / 9, 0.99) * youth**2
        score = max(score, math.log(share / (1 - share))) if share > 0.05 else score
    return float(score - inputs[k, GONE])


@kernel
def first_scores(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = np.empty(len(inputs), np.float32)
    for k in range(len(inputs)):
        scores[k] = _first_score(inputs, k, weights, inputs[k, COMPANION])
    return scores


@helper
def _place_of(
    label: int, places: np.ndarray, listed: np.ndarray, facts: np.ndarray, n_listed: int
) -> tuple[int, int]:
    """Return where a label is in a row's list, and that list's length. `places` count from 1."""
    if not places[label]:
        listed[n_listed], places[label] = label, n_listed + 1
        facts[n_listed, MODEL] = facts[n_listed, COMPANION] = UNLISTED
        facts[n_listed, VOTE] = facts[n_listed, NAME] = facts[n_listed, CLOSE_VOTE] = 0
        n_listed += 1
    return places[label] - 1, n_listed


@helper
def _fill_in(
    facts: np.ndarray, k: int, usual: np.ndarray, is_sparse: bool, has_other: bool
) -> float:
    """Turn what has been gathered about a tag into its inputs. Return the score that it came with."""
    own = facts[k, MODEL]
    other = facts[k, COMPANION] if has_other else own
    facts[k, MODEL] = HOPELESS if is_sparse and own <= FLOOR else min(max(own, -LIMIT), LIMIT)
    facts[k, COMPANION] = min(max(other, -LIMIT), LIMIT) if has_other else facts[k, MODEL]
    facts[k, LEAD] = usual[LEAD] * (facts[k, COMPANION] - facts[k, MODEL])
    for j in range(RATES, ONE + 1):
        facts[k, j] = usual[j]
    facts[k, VOTE] = 3 * math.sqrt(facts[k, VOTE])
    facts[k, CLOSE_VOTE] = 3 * math.sqrt(facts[k, CLOSE_VOTE])
    facts[k, NAME] *= usual[NAME]
    facts[k, COUNT], facts[k, GONE] = usual[COUNT], usual[GONE]
    return float(other if facts[k, IS_UNKNOWN] else own)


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
    inputs, chosen = np.empty((room, N_INPUTS), np.float32), np.empty(room, np.int64)
    bounds, chosen_bounds = np.zeros(n_rows + 1, np.int64), np.zeros(n_rows + 1, np.int64)
    places, listed = np.zeros(width, np.int32), np.empty(min(room, width), np.int32)
    facts, promises = np.empty((len(listed), N_INPUTS), np.float32), np.empty(len(listed))
    best, n_chosen = np.empty(2 * len(listed) + N_CANDIDATES + 1), 0
    for row in range(n_rows):
        n_listed, start = 0, bounds[row]
        for k in range(own_bounds[row], own_bounds[row + 1]):
            label = own_labels[k] if is_sparse else k - own_bounds[row]
            place, n_listed = _place_of(label, places, listed, facts, n_listed)
            facts[place, MODEL] = own[k]
        n_own = n_listed
        for k in range(
            other_bounds[row] if has_other else 0, other_bounds[row + 1] if has_other else 0
        ):
            label = other_labels[k] if len(other_labels) else k - other_bounds[row]
            place, n_listed = _place_of(label, places, listed, facts, n_listed)
            facts[place, COMPANION] = other[k]
        for k in range(vote_bounds[row], vote_bounds[row + 1]):
            place, n_listed = _place_of(voted[k], places, listed, facts, n_listed)
            facts[place, VOTE] += votes[k, 0]
            facts[place, CLOSE_VOTE] += votes[k, 1]
        for k in range(name_bounds[row], name_bounds[row + 1]):
            if by_label[min(named[k], len(by_label) - 1), NAME]:
                place, n_listed = _place_of(named[k], places, listed, facts, n_listed)
                facts[place, NAME] += names[k]

        for k in range(n_own, n_listed):  # the model's are in order, wherever order matters
            label, place = listed[k], k
            while place and listed[place - 1] > label:
                listed[place] = listed[place - 1]
                place -= 1
            listed[place] = label

        n_on = 0
        for j in range(n_listed):
            label = labels[start + j] = listed[j]
            k = places[label] - 1
            is_lost = is_sparse and facts[k, MODEL] <= FLOOR and not facts[k, VOTE] + facts[k, NAME]
            is_lost &= facts[k, COMPANION] <= -LIMIT
            facts[k, IS_UNKNOWN] = not is_known[min(label, len(is_known) - 1)]
            alone = _fill_in(
                facts, k, by_label[min(label, len(by_label) - 1)], is_sparse, has_other
            )
            score = _first_score(facts, k, weights, alone)
            doubt = max(facts[k, MODEL], facts[k, COMPANION]) - 2  # in case the weights are wrong
            promises[j] = max(score, doubt) + 0.5 * (facts[k, VOTE] + facts[k, NAME])
            if is_lost:  # whether the model listed it must not matter
                score, promises[j] = alone + min(score - HOPELESS, 0) * (len(weights) > 0), -np.inf
            scores[start + j] = score
            n_on += max(score, facts[k, MODEL]) > 0
        lowest = _lowest_kept(promises[:n_listed], max(N_CANDIDATES, 2 * n_on), best)
        for j in range(n_listed):
            k, places[listed[j]] = places[listed[j]] - 1, 0
            if promises[j] > lowest:
                for column in range(N_INPUTS):
                    inputs[n_chosen, column] = facts[k, column]
                chosen[n_chosen] = start + j
                n_chosen += 1
        bounds[row + 1], chosen_bounds[row + 1] = start + n_listed, n_chosen
    every = scores[: bounds[-1]], labels[: bounds[-1]], bounds
    return every, (inputs[:n_chosen], labels[chosen[:n_chosen]], chosen_bounds), chosen[:n_chosen]
