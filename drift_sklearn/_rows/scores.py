"""Scores, the labels that they decide, and how right those are.

Scores are float32 log-odds: a dense matrix, or SparseRows that leave out hopeless labels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from .._support.compiler import kernel
from .sparse import SparseRows, bounds_of, entries

Scores = np.ndarray | SparseRows
CERTAIN = 40.0  # probabilities of 0 and 1 have this score
UNLISTED = -14.0  # a label that sparse scores leave out has this one
FLOOR = -4.0  # served scores are kept from here up, which is a probability of 1.8%
MOST_KEPT = 64  # of a row's scores, unless over half as many labels were served
EVEN_ODDS = np.zeros(1, np.float32)
CORRECTNESS = ("f1", "exact", "hamming")


def to_scores(probabilities: ArrayLike) -> np.ndarray:
    return np.ascontiguousarray(logit(probabilities).clip(-CERTAIN, CERTAIN), np.float32)


def to_dense(scores: Scores, width: int) -> np.ndarray:
    if isinstance(scores, SparseRows):
        return scores.toarray(width, np.float32, UNLISTED)
    if scores.shape[1] == width:
        return np.asarray(scores)
    return np.pad(scores, ((0, 0), (0, width - scores.shape[1])), constant_values=-CERTAIN)


def to_probabilities(scores: Scores, width: int) -> np.ndarray:
    return np.asarray(expit(to_dense(scores, width), dtype=np.float64))


def no_scores(n_rows: int) -> SparseRows:
    """Stand in for the scores of a model that has none."""
    return SparseRows.empty(n_rows, 1, np.empty(0, np.float32))


def join_scores(parts: Sequence[Scores]) -> Scores:
    """Stack scores. Labels may have joined between them, and turned them sparse."""
    if set(map(type, parts)) == {np.ndarray}:
        width = parts[-1].shape[1]
        if parts[0].shape[1] != width:
            parts = [to_dense(part, width) for part in parts]
        return np.concatenate(parts)  # type: ignore[arg-type]
    everything = np.full(1, -np.inf, np.float32)
    return SparseRows.join(
        [part if type(part) is SparseRows else above(part, everything) for part in parts]
    )


def top_scores(scores: Scores, k: int, width: int, form: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of each row's `k` best scores, and their probabilities."""
    k = min(k, width)
    if isinstance(scores, SparseRows) and form != "classes" and scores.sizes().min() >= k:
        # Side by side, the listed scores take far less room than all labels would.
        places = np.arange(len(scores.indices)) - np.repeat(scores.bounds[:-1], scores.sizes())
        listed = SparseRows(scores.values, places, scores.bounds, int(scores.sizes().max()))
        best, probabilities = top_scores(
            listed.toarray(None, np.float32, -np.inf), k, listed.width, form
        )
        return scores.indices[scores.bounds[:-1, np.newaxis] + best], probabilities
    dense = to_dense(scores, width)
    best = (
        np.sort(np.argpartition(-dense, k - 1, axis=1)[:, :k], axis=1)
        if k
        else dense[:, :0].astype(int)
    )
    order = np.argsort(-np.take_along_axis(dense, best, axis=1), axis=1, kind="stable")
    best = np.take_along_axis(best, order, axis=1)
    probabilities = expit(np.take_along_axis(dense, best, axis=1), dtype=np.float64)
    if form == "classes":
        probabilities /= np.maximum(
            expit(dense, dtype=np.float64).sum(axis=1, keepdims=True), 1e-300
        )
    return best, probabilities


def above(scores: Scores, cuts: np.ndarray) -> SparseRows:
    """Keep the scores above their label's cut. The last cut serves all further labels."""
    return SparseRows(*_above(*entries(scores), cuts), scores.shape[1])  # type: ignore[call-arg]


def decide(scores: Scores, cuts: np.ndarray | None) -> SparseRows:
    """Turn on the labels above their cuts or, without cuts, the best label of each row."""
    if cuts is None:
        best = to_dense(scores, scores.shape[1]).argmax(axis=1).astype(np.int32)
        return SparseRows(None, best, np.arange(len(best) + 1), scores.shape[1])
    _, indices, bounds = _above(*entries(scores), cuts)
    return SparseRows(None, indices, bounds, scores.shape[1])


def margins(scores: SparseRows, cuts: np.ndarray | None) -> np.ndarray:
    """Return how far each score lies above its cut, or above the middle of its row's best two."""
    if cuts is not None:
        return np.asarray(scores.values - cuts[np.minimum(scores.indices, len(cuts) - 1)])
    row = scores.row_of_entries()
    ranked, ends = scores.values[np.lexsort((scores.values, row))], scores.bounds[1:][row]
    second = np.where(scores.sizes()[row] > 1, ranked[np.maximum(ends - 2, 0)], FLOOR)
    return np.asarray(scores.values - (ranked[ends - 1] + second) / 2)


def worth_keeping(scores: Scores, predicted: SparseRows, floor: float) -> SparseRows:
    """Keep each row's best scores above `floor`. Text gives hundreds that hardly pass it."""
    values, indices, bounds = _best(*entries(scores), predicted.indices, predicted.bounds, floor)
    return SparseRows(values, indices, bounds, scores.shape[1])


@kernel
def _best(
    values: np.ndarray,
    indices: np.ndarray,
    bounds: np.ndarray,
    on: np.ndarray,
    on_bounds: np.ndarray,
    floor: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Raise each row's floor in steps of 1/8 until few enough pass. Labels that are on stay."""
    room = min(len(values), MOST_KEPT * len(bounds) + 3 * len(on)) + 1
    kept, labels = np.empty(room, np.float32), np.empty(room, np.int32)
    kept_bounds, n_kept = np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        scores, next_on = values[bounds[row] : bounds[row + 1]], on_bounds[row]
        most, lowest = max(MOST_KEPT, 2 * (on_bounds[row + 1] - next_on)), np.float32(floor)
        while len(scores) > most:
            n_above = 0
            for k in range(len(scores)):
                n_above += scores[k] > lowest
            if n_above <= most:
                break
            lowest += max(np.float32(0.125), lowest)  # above even odds, the steps grow
        for k in range(len(scores)):
            label = indices[bounds[row] + k] if len(indices) else k
            is_on = next_on < on_bounds[row + 1] and on[next_on] == label
            next_on += is_on
            kept[np.uint64(n_kept)], labels[np.uint64(n_kept)] = scores[k], label
            n_kept += (scores[k] > lowest) | is_on
        kept_bounds[row + 1] = n_kept
    return kept[:n_kept], labels[:n_kept], kept_bounds


@kernel
def _above(
    values: np.ndarray, indices: np.ndarray, bounds: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    is_dense, last_cut = len(indices) == 0, len(cuts) - 1
    n_kept, lowest = 0, cuts[0]
    for cut in cuts:
        lowest = min(lowest, cut)
    for value in values:
        n_kept += int(value > lowest)
    kept, labels = np.empty(n_kept + 1, np.float32), np.empty(n_kept + 1, np.int32)
    kept_bounds = np.empty(len(bounds), np.int64)
    kept_bounds[0] = n_kept = 0
    for row in range(len(bounds) - 1):
        for entry in range(bounds[row], bounds[row + 1]):
            label = entry - bounds[row] if is_dense else indices[np.uint64(entry)]
            value, place = values[np.uint64(entry)], np.uint64(n_kept)
            kept[place], labels[place] = value, label
            n_kept += int(value > cuts[np.uint64(min(label, last_cut))])
        kept_bounds[row + 1] = n_kept
    return kept[:n_kept], labels[:n_kept], kept_bounds


def count_hits(predicted: SparseRows, true: SparseRows) -> np.ndarray:
    """Count each row's labels that were both predicted and true."""
    totals = bounds_of(predicted.also_in(true))[predicted.bounds]
    return np.asarray(totals[1:] - totals[:-1])


def mistakes(predicted: SparseRows, true: SparseRows) -> SparseRows:
    wrong, missed = predicted.where(~predicted.also_in(true)), true.where(~true.also_in(predicted))
    return SparseRows.side_by_side([wrong, missed])


def row_correctness(
    predicted: SparseRows, true: SparseRows, correctness: str, n_labels: int = 1
) -> np.ndarray:
    """Score each row from 0 to 1. Its F1 is 1 when both label sets are empty."""
    both = predicted.bounds + true.bounds
    sizes = both[1:] - both[:-1]
    wrong = sizes - 2 * count_hits(predicted, true)
    if correctness == "exact":
        return np.asarray(wrong == 0, float)
    scale = max(n_labels, 1) if correctness == "hamming" else np.maximum(sizes, 1)
    return np.asarray(1 - wrong / scale)


def f1(hits: Any, size: Any) -> Any:
    """Return F1 from the hits and the number of predicted plus true labels; 1 if that is 0."""
    return 1 - (size - 2 * hits) / np.maximum(size, 1e-12)
