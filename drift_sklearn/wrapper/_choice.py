"""Chosen rows: labels that come only for rows of a certain kind, such as the least certain."""

from dataclasses import dataclass

import numpy as np

from .._rows.record import Rows
from .._rows.scores import FLOOR
from .._saving import Component

_WINDOWS = 24, 96, 384, 1536  # labelled rows
_QUANTILES = 0.2, 0.4, 0.6, 0.8
_EVIDENCE = 40.0  # chi-squared, with four degrees of freedom
_UNEVEN = 0.4  # the labelled share of the rarest kind of row, against that of the commonest


@dataclass(eq=False)
class Choice(Component, kind="choice"):
    """Sorts rows into kinds by a `summary` of their scores, and says how many of each to count."""

    summary: int
    edges: np.ndarray
    chances: np.ndarray

    def chance_of_counting(self, rows: Rows, cuts: np.ndarray | None) -> np.ndarray:
        """Return the chances that make the labelled rows look like all that were served."""
        return self.chances[self.edges.searchsorted(_summaries(rows, cuts)[self.summary])]


def find_choice(
    positions: np.ndarray, served: Rows, cuts: np.ndarray | None
) -> tuple[Choice | None, int]:
    """Compare the last labelled `positions` with the rows that were `served` among them.

    Return how they were chosen, if they were, and to how many of them that applies.
    """
    summaries, best = None, _EVIDENCE
    found: tuple[Choice | None, int] = None, 0
    for n_rows in sorted({min(size, len(positions)) for size in _WINDOWS}):
        latest = np.sort(positions[-n_rows:])
        latest = latest[n_rows // 20 :]  # a few very late labels must not stretch the span
        span = slice(*served.position.searchsorted([latest[0], latest[-1] + 1]))
        is_labelled = np.isin(served.position[span], latest)
        if not 0 < is_labelled.sum() < 0.8 * len(is_labelled):
            break  # nearly all rows get labels now, whatever went before
        summaries = _summaries(served, cuts) if summaries is None else summaries
        for summary, values in enumerate(summaries[:, span]):
            edges = np.quantile(values, _QUANTILES)
            kinds = edges.searchsorted(values)
            n_served = np.bincount(kinds, minlength=len(edges) + 1)
            mean, is_common = is_labelled.mean(), n_served > len(values) / 20
            shares = np.bincount(kinds, is_labelled, len(n_served)) / np.maximum(n_served, 1)
            evidence = (n_served * (shares - mean) ** 2)[is_common].sum() / (mean * (1 - mean))
            if evidence > best and (least := shares[is_common].min()) < _UNEVEN * shares.max():
                chances = np.minimum(least / np.maximum(shares, 1e-9), 1)
                best, found = evidence, (Choice(summary, edges, chances), n_rows)
    return found


def _summaries(rows: Rows, cuts: np.ndarray | None) -> np.ndarray:
    """Return each row's best score, and how near its scores come to the threshold and to 0.5."""
    scores = rows.scores
    values = np.array([scores.values, -abs(rows.margins(cuts)), -abs(scores.values)])
    found, has_scores = np.full((3, len(rows)), FLOOR), scores.sizes() > 0
    if has_scores.any():
        found[:, has_scores] = np.maximum.reduceat(values, scores.bounds[:-1][has_scores], axis=1)
    return found
