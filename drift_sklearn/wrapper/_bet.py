"""The paired test between the serving model and a challenger.

It is a bet. On each row the challenger stakes part of its wealth on scoring above the serving
model. If it is no better, its wealth is a supermartingale, so by Ville's inequality the chance
that it ever grows by 1 / level is at most the level, however often it is looked at. A row's loss
is never capped, so the stakes are scaled to the largest loss that recent rows could bring.
"""

import numpy as np

from .._rows.scores import f1
from .._saving import Component

LEVEL = 0.05
_REPLAY_CAPITAL = 0.1
_STAKES = np.array([[0.15], [0.4], [0.7], [0.95]])
_FOR, _AGAINST = range(2)
_FIXED_POINT = 2**32  # integer sums do not depend on how the rows were cut

Counts = tuple[np.ndarray, np.ndarray]  # each row's hits, and its predicted plus true labels
# The serving model's recent micro-F1, the most that a row could lose, and the size of a row.
Odds = tuple[float, float, float]


def odds_of(served: Counts) -> Odds:
    hits, sizes = served
    score = float(f1(hits.sum(), sizes.sum()))
    worst = max((2 - score) * hits.max(initial=0), 2.0)
    return score, float(worst), max(float(sizes.sum() / max(len(sizes), 1)), 1.0)


class Bet(Component, kind="bet"):
    """The wealth of the bets for and against a challenger, at each of several stakes."""

    def __init__(self) -> None:
        self.wealth = np.zeros((2, len(_STAKES)))
        self.growth = np.zeros((2, len(_STAKES)), np.int64)
        self.totals = np.zeros((2, 2), np.int64)  # hits and sizes: the challenger's, the served
        self.n_rows = self.n_looks = 0
        self.worst = self.new_worst = 0.0  # loss on one row: up to the last look, and up to now

    def play(self, own: Counts, served: Counts, odds: Odds) -> None:
        score, worst, row_size = odds
        # Positive on average when micro-F1 is higher. Per-row F1 would reward predicting nothing
        # on streams with many empty rows.
        lead = 2 * (own[0] - served[0]) - score * (own[1] - served[1])
        # The bet against only decides when to give up, so it can afford to be rough.
        sides = np.array([lead / max(worst, self.worst), -np.clip(lead / row_size, -1, 1)])
        growth = np.log(np.maximum(1 + _STAKES * sides[:, np.newaxis], 1e-9)) * _FIXED_POINT
        self.growth += growth.astype(np.int64).sum(axis=2)
        self.new_worst = max(self.new_worst, -float(lead.min(initial=0)))
        self.totals += np.sum([own, served], axis=2)
        self.n_rows += len(lead)

    def credit(self, own: Counts, served: Counts, odds: Odds, n_starts: int) -> None:
        """Count what it predicted for the latest rows while it was being fitted on them.

        The first of those rows was picked with hindsight, so the capital for this bet is split
        among the `n_starts` rows that might have been.
        """
        replay = Bet()
        replay.play(own, served, odds)
        self.wealth[_FOR] = _factor(replay.growth[_FOR]) * _REPLAY_CAPITAL / n_starts

    def settle(self, patience: int) -> None:
        # Each look brings fresh capital, 1 in all, so that a slow starter can still win.
        self.n_looks += 1
        self.wealth += (1 - _REPLAY_CAPITAL) / (self.n_looks * (self.n_looks + 1))
        self.wealth *= _factor(self.growth)
        self.growth[:], self.worst = 0, self.new_worst
        if self.n_rows < patience:
            self.wealth[_AGAINST] = 0

    @property
    def evidence(self) -> float:
        return float(self.wealth[_FOR].mean())

    @property
    def is_lost(self) -> bool:
        return bool(self.wealth[_AGAINST].mean() >= 1 / LEVEL)

    @property
    def scores(self) -> list[float]:
        """The micro-F1 of the challenger and of the serving model, since the bet began."""
        return list(map(float, f1(*self.totals.T)))


def _factor(log_growth: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(np.minimum(log_growth / _FIXED_POINT, 200)))
