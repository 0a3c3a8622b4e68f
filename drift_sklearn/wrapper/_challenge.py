"""The paired test between the serving model and its challengers.

It is a bet. On each row a challenger stakes part of its wealth on scoring above the serving
model. If it is no better, its wealth is a supermartingale, so by Ville's inequality the chance
that it ever grows by 1 / level is at most the level, however often it is looked at.
"""

from typing import Any

import numpy as np

from .._core.classifier import StreamClassifier
from .._core.labels import count_per_row, micro_f1
from ._batch import Batch, predict_then_learn
from ._events import DriftEvent, logger
from ._track_record import TrackRecord

LEVEL = 0.05
ROWS_BETWEEN_LOOKS = 32
MAX_ROWS = 3000
PATIENCE = 500  # rows in which a new model may trail without being dropped
_ROWS_FOR_ODDS = 128
_REPLAY_CAPITAL = 0.1
_STAKES = np.array([0.1, 0.25, 0.5, 0.9])
_SIDES = np.array([_STAKES, -_STAKES])
_FOR, _AGAINST = range(2)
_FIXED_POINT = 2**32  # integer sums do not depend on how the rows were cut

Odds = tuple[float, float]  # the serving model's recent micro-F1, and labels on per row


class Challenger:
    """A model on trial, and the wealth of the bets for and against it."""

    def __init__(
        self, learner: StreamClassifier, origin: Any = None, patience: int = PATIENCE
    ) -> None:
        self.learner = learner
        self._patience = patience
        self.origin = origin  # the retired model that it is a copy of
        self.wealth = np.zeros(_SIDES.shape)
        self._growth = np.zeros(_SIDES.shape, np.int64)
        self._n_rows = self._n_looks = 0

    def play(self, batch: Batch, odds: Odds, exact: bool) -> None:
        predicted = predict_then_learn(self.learner, batch.X, batch.Y, exact)
        self._growth += _log_growth(predicted, batch.predicted, batch.Y, odds)
        self._n_rows += len(batch.Y)

    def credit(self, predicted: np.ndarray, record: TrackRecord, n_starts: int) -> None:
        """Count what it predicted for the latest rows while it was being fitted on them.

        The first of those rows was picked with hindsight, so the capital for this bet is split
        among the `n_starts` rows that might have been.
        """
        growth = _log_growth(predicted, *record.latest(len(predicted)), _odds(record))
        self.wealth[_FOR] = _factor(growth[_FOR]) * _REPLAY_CAPITAL / n_starts

    def settle(self) -> None:
        # Each look brings fresh capital, 1 in all, so that a slow starter can still win.
        self._n_looks += 1
        self.wealth += (1 - _REPLAY_CAPITAL) / (self._n_looks * (self._n_looks + 1))
        self.wealth *= _factor(self._growth)
        self._growth[:] = 0
        if self._n_rows < self._patience:
            self.wealth[_AGAINST] = 0

    @property
    def evidence(self) -> float:
        return float(self.wealth[_FOR].mean())

    @property
    def has_lost(self) -> bool:
        return self._n_rows >= MAX_ROWS or self.wealth[_AGAINST].mean() >= 1 / LEVEL


class Challenge:
    """The challengers that one event set against the serving model."""

    def __init__(
        self, event: DriftEvent, challengers: list[Challenger], next_look: int, record: TrackRecord
    ) -> None:
        self.event = event
        self.challengers = challengers
        self.next_look = next_look
        self.has_failed = False
        self._record = record
        self._needed = len(challengers) / LEVEL
        self._odds = _odds(self._record)

    def advance(self, batch: Batch, exact: bool, n_learned: int) -> Challenger | None:
        """Play a batch. If a look is due, return the winner, or else drop the losers."""
        for challenger in list(self.challengers):
            try:
                challenger.play(batch, self._odds, exact)
            except Exception:
                logger.exception("A challenger raised an error and was dropped.")
                self.challengers.remove(challenger)
                self.has_failed = True
        if n_learned < self.next_look:
            return None
        self.next_look = n_learned + ROWS_BETWEEN_LOOKS
        self._odds = _odds(self._record)
        for challenger in self.challengers:
            challenger.settle()
        if (leader := self.leader()) is not None and leader.evidence >= self._needed:
            return leader
        self.challengers = [one for one in self.challengers if not one.has_lost]
        return None

    def leader(self) -> Challenger | None:
        """Return the challenger that is furthest ahead of the serving model, if any is."""
        ahead = [one for one in self.challengers if one.evidence > 1]
        return max(ahead, key=lambda one: one.evidence, default=None)


def _odds(record: TrackRecord) -> Odds:
    predicted, true = record.latest(_ROWS_FOR_ODDS)
    n_on = np.count_nonzero(predicted) + np.count_nonzero(true)
    return micro_f1(predicted, true), max(float(n_on) / len(true), 1.0)


def _log_growth(own: np.ndarray, served: np.ndarray, true: np.ndarray, odds: Odds) -> np.ndarray:
    f1, row_size = odds
    hits = count_per_row(own & true) - count_per_row(served & true)
    guesses = count_per_row(own) - count_per_row(served)
    # Positive on average when micro-F1 is higher. Per-row F1 would reward predicting nothing on
    # streams with many empty rows.
    lead = np.clip((2 * hits - f1 * guesses) / row_size, -1, 1)
    growth = np.log1p(_SIDES[:, :, np.newaxis] * lead) * _FIXED_POINT
    return np.asarray(growth.astype(np.int64).sum(axis=2))


def _factor(log_growth: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(np.minimum(log_growth / _FIXED_POINT, 200)))
