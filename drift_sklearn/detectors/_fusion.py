"""LD3's ranking of labels by co-occurrence, kept up to date as a window slides.

Each kernel takes the new rows behind up to `window` earlier ones, as sets of labels, and writes
every label's position in the fused ranking after each new row. Scores are integers, so sliding
them for ever gathers no rounding error.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._support.compiler import helper, kernel

FUSIONS = ("reciprocal", "borda", "condorcet", "mc4")
MC4_RESTART = 0.15
_UNIT = 2**48  # a score of 1 in fixed point
_MC4_TIE = int(1e-11 * _UNIT)


def fusion_kernel(fusion: str) -> Callable[..., None]:
    return {"condorcet": _condorcet, "mc4": _mc4}.get(fusion, _positional)


def new_fusion_state(fusion: str, n: int) -> tuple[Any, ...]:
    counts, scores = np.zeros((n, n), np.int32), np.zeros(n, np.int64)
    shared = counts, scores, np.arange(n, dtype=np.uint32)
    if fusion == "condorcet":
        return *shared, np.zeros((n, n), np.int32)
    if fusion == "mc4":
        return *shared, np.zeros((n, n), np.int32), np.full(n, 1 / n)
    ranks = np.arange(1, n + 1, dtype=np.int64)
    # Each reciprocal is rounded down by less than 1, so equal sums differ by less than n.
    points, tie = (_UNIT // ranks, n) if fusion == "reciprocal" else (n - ranks, 0)
    return *shared, np.zeros((n, n), np.uint32), np.zeros(n, np.int32), points, tie


@helper
def _sort(scores: np.ndarray, tie: int, order: np.ndarray, positions: np.ndarray, row: int) -> None:
    """Insertion sort from the previous order, which is nearly right. Ties go by label."""
    for k in range(1, len(order)):
        label, place = order[k], np.uint32(k)
        while place > 0:
            above = order[np.uint32(place - 1)]
            lead = scores[label] - scores[above]
            if lead <= (tie if label > above else -tie - 1):
                break
            order[place] = above
            place = np.uint32(place - 1)
        order[place] = label
    for k in range(len(order)):
        positions[row, order[k]] = k


@helper
def _recount(
    i: int,
    j: int,
    step: int,
    counts: np.ndarray,
    scores: np.ndarray,
    partners: np.ndarray,
    n_partners: np.ndarray,
    points: np.ndarray,
) -> None:
    """Change by `step` how often i was seen with j. That moves j and those that it ties with."""
    fewer, size = counts[i, j] + min(step, 0), n_partners[i] + (counts[i, j] == 0)
    if counts[i, j] == 0:
        partners[i, size - 1] = j
    if fewer == 0:  # it joins or leaves the partners, so the rank of all other labels moves
        gain = step * (points[size - 1] - points[size])
        scores[i] += gain
        for k in range(size):
            scores[partners[i, k]] += gain
        n_partners[i] = size + min(step, 0)
    place = np.uint32(0)
    while partners[i, place] != j:
        place = np.uint32(place + 1)
    edge = place  # between the partners that have the higher count and those that have the lower
    while edge > 0 and counts[i, partners[i, np.uint32(edge - 1)]] == fewer:
        edge = np.uint32(edge - 1)
    while edge + 1 < size and counts[i, partners[i, np.uint32(edge + 1)]] > fewer:
        edge = np.uint32(edge + 1)
    partners[i, place], partners[i, edge] = partners[i, edge], j
    counts[i, j] += step
    top, below = edge, np.uint32(edge + 1)
    while top > 0 and counts[i, partners[i, np.uint32(top - 1)]] == fewer + 1:
        top = np.uint32(top - 1)
    scores[j] += step * (points[top] - points[edge])
    while below < size and counts[i, partners[i, below]] == fewer:
        scores[partners[i, below]] += step * (points[edge + 1] - points[edge])
        below = np.uint32(below + 1)


@kernel
def _positional(
    labels: np.ndarray,
    bounds: np.ndarray,
    window: int,
    positions: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    partners: np.ndarray,
    n_partners: np.ndarray,
    points: np.ndarray,
    tie: int,
) -> None:
    """Fuse by points for each rank, touching only the labels that a row has.

    `partners[i]` lists the labels seen with i, most often first. All others share the next
    rank; its points are left out of every score, which does not change their order.
    """
    first = len(bounds) - 1 - len(positions)
    for t in range(first, len(bounds) - 1):
        for leaving in range(1 + (t >= window)):
            start, stop = bounds[t - leaving * window], bounds[t - leaving * window + 1]
            for a in range(start, stop):
                for b in range(start, stop):
                    if a != b:
                        i, j, step = np.uint32(labels[a]), np.uint32(labels[b]), 1 - 2 * leaving
                        _recount(i, j, step, counts, scores, partners, n_partners, points)
        _sort(scores, tie, order, positions, t - first)


@helper
def _slide_margins(
    labels: np.ndarray,
    bounds: np.ndarray,
    t: int,
    window: int,
    counts: np.ndarray,
    margins: np.ndarray,
) -> bool:
    """Update by how many votes j beats k, and return whether any majority changed."""
    has_changed = False
    for leaving in range(1 + (t >= window)):
        row, step = t - leaving * window, 1 - 2 * leaving
        on = labels[bounds[row] : bounds[row + 1]]
        for i in on:
            for j in on:
                if i == j:
                    continue
                old = counts[i, j]
                counts[i, j] += step
                for k in range(len(counts)):
                    if (counts[i, k] == old or counts[i, k] == old + step) and k != i and k != j:
                        has_changed |= margins[j, k] == 0 or margins[j, k] == -step
                        margins[j, k] += step
                        margins[k, j] -= step
    return has_changed


@kernel
def _condorcet(
    labels: np.ndarray,
    bounds: np.ndarray,
    window: int,
    positions: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Fuse by most head-to-head wins, then by fewest losses."""
    n, first = len(order), len(bounds) - 1 - len(positions)
    for t in range(first, len(bounds) - 1):
        if _slide_margins(labels, bounds, t, window, counts, margins):
            for j in range(n):
                score = 0
                for k in range(n):
                    score += n * (margins[j, k] > 0) - (margins[j, k] < 0)
                scores[j] = score
        _sort(scores, 0, order, positions, t - first)


@kernel
def _mc4(
    labels: np.ndarray,
    bounds: np.ndarray,
    window: int,
    positions: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    margins: np.ndarray,
    visits: np.ndarray,
) -> None:
    """Fuse by where a walk stays that moves to a random label whenever that one wins."""
    n, first = len(order), len(bounds) - 1 - len(positions)
    move = (1 - MC4_RESTART) / n
    for t in range(first, len(bounds) - 1):
        shift = 1.0 if _slide_margins(labels, bounds, t, window, counts, margins) else 0.0
        while shift > 1e-14:
            # Gauss-Seidel from the bottom up, the way that the walk mostly goes.
            shift = 0.0
            for j in order[::-1]:
                inflow, n_losses = 0.0, 0
                for k in range(n):
                    inflow += visits[k] * (margins[j, k] > 0)
                    n_losses += margins[j, k] < 0
                share = (MC4_RESTART / n + move * inflow) / (MC4_RESTART + move * n_losses)
                shift = max(shift, abs(share - visits[j]))
                visits[j], scores[j] = share, int(share * _UNIT)
        _sort(scores, _MC4_TIE, order, positions, t - first)
