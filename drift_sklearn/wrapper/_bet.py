"""The paired test between the serving model and a challenger.

It is a bet. On each row the challenger stakes part of its wealth on scoring above the serving
model. If it is no better, its wealth is a supermartingale, so by Ville's inequality the chance
that it ever grows by 1 / level is at most the level, however often it is looked at. A row's loss
is never capped, so the stakes are scaled to the largest loss that a row could bring.

That loss and a row's lead both depend on the serving model's micro-F1, which can only be
estimated. So the rows are kept, and each look bets on all of them anew with what is known by then.
This makes the level approximate; `examples/benchmarks/challenge.py` measures it.

All counts are as `Rows.f1_counts` gives them, so times each row's weight: the challenger's `own`,
and those of the `serving` model on the same rows.
"""

import numpy as np

from .._rows.scores import f1
from .._saving import Component

LEVEL = 0.05
_REPLAY_CAPITAL, _FIRST_CAPITAL, _LATER_CAPITAL = 0.05, 0.8, 0.15
_STAKES = np.array([[0.15], [0.4], [0.7], [0.99]])
_SHARES = np.array([0.05, 0.05, 0.05, 0.85])  # the largest loss is rare, so bold stakes pay best
_MOST_WRONG_TAGS = 64  # to allow for all of thousands of labels would let nobody win
_USELESS = 0.1  # a model with a lower micro-F1 can be beaten just by predicting fewer wrong tags


class Bet(Component, kind="bet"):
    """The bets for and against a challenger, at each of several stakes."""

    def __init__(self) -> None:
        self.counts = np.zeros((2, 2, 0))  # hits and sizes by row: the challenger's, the served
        self.starts = np.zeros(0, np.int64)  # the first row of each look
        self.n_labels = 0
        self.most_hits = self.heaviest = self.evidence = 0.0
        self.head_start, self.against = np.zeros(len(_STAKES)), np.zeros(len(_STAKES))

    def allow_for(self, serving: np.ndarray, weight: np.ndarray | None, n_labels: int) -> None:
        """Expect more rows like these. It must be shown all rows before it bets on them."""
        weight = np.ones(serving.shape[1]) if weight is None else weight
        hits = serving[0, weight > 0] / weight[weight > 0]
        self.most_hits, self.n_labels = float(hits.max(initial=self.most_hits)), n_labels
        self.allow_for_weights(weight)

    def allow_for_weights(self, weight: np.ndarray | None) -> None:
        if weight is not None:
            self.heaviest = float(weight.max(initial=self.heaviest))

    def credit(self, own: np.ndarray, serving: np.ndarray, n_starts: int) -> None:
        """Count what it predicted for the rows before the alarm, while it was fitted on them.

        The first of those rows was picked with hindsight, so the capital for this bet is split
        among the `n_starts` rows that might have been.
        """
        leads, worst = self._leads(np.array([own, serving]))
        self.head_start = _growth(leads / worst) * _REPLAY_CAPITAL / n_starts
        self.evidence = float(_SHARES @ self.head_start)

    def play(self, own: np.ndarray, serving: np.ndarray, patience: int) -> None:
        """Take one look. Until it has seen `patience` rows, it is not bet against."""
        self.starts = np.append(self.starts, self.n_rows)
        self.counts = np.concatenate([self.counts, [own, serving]], axis=2)
        leads, worst = self._leads(self.counts)
        growth = _growth(leads / worst, self.starts)
        # Each look brings fresh capital, 1 in all, so that a slow starter can still win.
        looks = np.arange(1, len(self.starts) + 1)
        fresh = 1 / (looks * (looks + 1))
        wealth = growth[:, 0] * (self.head_start + _FIRST_CAPITAL)
        self.evidence = float(_SHARES @ (wealth + growth[:, 1:] @ fresh[:-1] * _LATER_CAPITAL))
        if self.n_rows >= patience:
            # The bet against only decides when to give up, so it can afford to be rough.
            row_size = max(self.counts[1, 1].mean(), self.heaviest) or 1
            losses = -np.clip(leads[self.starts[-1] :] / row_size, -1, 1)
            self.against = np.minimum((self.against + fresh[-1]) * _growth(losses), 1e100)

    def _leads(self, counts: np.ndarray) -> tuple[np.ndarray, float]:
        """Split the gain in micro-F1 among the rows, up to a factor, and bound a row's loss.

        Per-row F1 would reward predicting nothing on streams with many empty rows.
        """
        (_, own_size), (hits, size) = counts.sum(axis=2)
        score, ratio = (f1(hits, size), own_size / size) if size else (0, 1)
        # At worst it misses all that the serving model hits, or adds every tag.
        worst = max((2 - score) * self.most_hits, score * min(self.n_labels, _MOST_WRONG_TAGS), 2)
        if score < _USELESS and ratio < 1:
            # Hits are too rare to tell the two apart soon, and meanwhile wrong tags are served.
            # So a lead is the number of errors saved, and the level does not hold for micro-F1.
            score, ratio = 1, 1
        own, serving = 2 * counts[:, 0] - score * counts[:, 1]
        # `serving` adds up to 0. Without the ratio, the noise in `score` would pass for evidence.
        leads = own - ratio * serving
        return leads, max(worst * self.heaviest, -leads.min(initial=0)) or 1

    @property
    def n_rows(self) -> int:
        return self.counts.shape[2]

    @property
    def is_lost(self) -> bool:
        return bool(self.against.mean() >= 1 / LEVEL)

    @property
    def scores(self) -> list[float]:
        """The micro-F1 of the challenger and of the serving model, since the bet began."""
        return list(map(float, f1(*self.counts.sum(axis=2).T)))


def _growth(returns: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
    """Return the factor for the wealth at each stake: over all rows, or since each of `starts`."""
    logs = np.log1p(_STAKES * returns)
    sums = logs.sum(axis=1) if starts is None else logs[:, ::-1].cumsum(axis=1)[:, -1 - starts]
    return np.asarray(np.exp(np.minimum(sums, 200)))
