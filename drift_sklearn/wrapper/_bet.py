"""The paired test between the serving model and a challenger.

It is a bet. On each row the challenger stakes part of its wealth on scoring above the serving
model. If it is no better, its wealth is a supermartingale, so by Ville's inequality the chance
that it ever grows by 1 / level is at most the level, however often it is looked at. A row's loss
is never capped, so the stakes are scaled to the largest loss that earlier rows could bring.

All counts are as `Rows.f1_counts` gives them: the challenger's `own`, those of the `serving`
model on the same rows, and those of the serving model on `earlier` rows.
"""

import numpy as np

from .._rows.scores import f1
from .._saving import Component

LEVEL = 0.05
_REPLAY_CAPITAL = 0.1
_STAKES = np.array([[0.15], [0.4], [0.7], [0.95]])
_FOR, _AGAINST = range(2)


class Bet(Component, kind="bet"):
    """The wealth of the bets for and against a challenger, at each of several stakes."""

    def __init__(self) -> None:
        self.wealth = np.zeros((2, len(_STAKES)))
        self.totals = np.zeros((2, 2), np.int64)  # hits and sizes: the challenger's, the served
        self.n_rows = self.n_looks = 0
        self.worst = 0.0  # the largest loss on one row so far

    def credit(
        self, own: np.ndarray, serving: np.ndarray, earlier: np.ndarray, n_starts: int
    ) -> None:
        """Count what it predicted for the rows before the alarm, while it was fitted on them.

        The first of those rows was picked with hindsight, so the capital for this bet is split
        among the `n_starts` rows that might have been.
        """
        growth, _ = self._growth(own, serving, earlier)
        self.wealth[_FOR] = growth[_FOR] * _REPLAY_CAPITAL / n_starts

    def play(
        self, own: np.ndarray, serving: np.ndarray, earlier: np.ndarray, patience: int
    ) -> None:
        """Take one look. Until it has seen `patience` rows, it is not bet against."""
        growth, loss = self._growth(own, serving, earlier)
        # Each look brings fresh capital, 1 in all, so that a slow starter can still win.
        self.n_looks += 1
        capital = (1 - _REPLAY_CAPITAL) / (self.n_looks * (self.n_looks + 1))
        self.wealth = np.minimum((self.wealth + capital) * growth, 1e100)
        self.totals += np.sum([own, serving], axis=2)
        self.n_rows, self.worst = self.n_rows + own.shape[1], max(self.worst, loss)
        if self.n_rows < patience:
            self.wealth[_AGAINST] = 0

    def _growth(
        self, own: np.ndarray, serving: np.ndarray, earlier: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the factor for each wealth, and the largest loss on a row."""
        score = float(f1(*earlier.sum(axis=1)))
        worst = max((2 - score) * earlier[0].max(initial=0), 2.0, self.worst)
        row_size = max(earlier[1].sum() / max(earlier.shape[1], 1), 1.0)
        # Positive on average when micro-F1 is higher. Per-row F1 would reward predicting nothing
        # on streams with many empty rows.
        lead = 2 * (own[0] - serving[0]) - score * (own[1] - serving[1])
        # The bet against only decides when to give up, so it can afford to be rough.
        sides = np.array([lead / worst, -np.clip(lead / row_size, -1, 1)])
        logs = np.log(np.maximum(1 + _STAKES * sides[:, np.newaxis], 1e-9)).sum(axis=2)
        return np.exp(np.minimum(logs, 200)), -float(lead.min(initial=0))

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
