"""Challengers on trial against the serving model, and the models that it has replaced."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from .._rows.history import History
from .._rows.record import Rows
from .._rows.scores import or_nothing
from .._saving import Component
from .._support.log import logger
from ..learners._pace import Pace
from ._bet import LEVEL, Bet, Odds, odds_of
from ._case import Case
from ._server import Model

MAX_ROWS = 3000
PATIENCE = 500  # rows in which a challenger may trail without being dropped
ROWS_FOR_ODDS = 256
_MAX_PREDECESSORS = 2
_ROWS_TO_CONFIRM, _RECOVERED = 128, 0.8
_LEVEL_EVIDENCE = 0.4


@dataclass(eq=False)
class Challenger(Component, kind="challenger"):
    """A model on trial: "promoted" or "restored" if it wins, or "reverted" if it served before."""

    model: Model
    case: Case
    outcome: str
    origin: Model | None = None  # the retired model that it is a copy of
    patience: int = PATIENCE
    bet: Bet = field(default_factory=Bet)

    @property
    def is_refuted(self) -> bool:
        """Whether it rests on a mere suspicion, and the serving model does about as well as before.

        Among bursts of similar rows, a young model can lead just by copying the last few.
        """
        usual = self.case.event.score_before
        if self.case.is_listed or self.bet.n_rows < _ROWS_TO_CONFIRM:
            return False
        return usual is None or self.bet.scores[1] > _RECOVERED * usual


class Trial(Component, kind="trial"):
    """Every challenger predicts and learns each row beside the serving model."""

    def __init__(self, max_retired: int) -> None:
        self.max_retired = max_retired
        self.challengers: list[Challenger] = []
        self.retired: list[Model] = []
        self.served = History(ROWS_FOR_ODDS, np.int64, 2)
        self.odds: Odds = 1.0, 2.0, 1.0

    def open(self, challengers: list[Challenger]) -> None:
        """Begin a challenge. Of an earlier one, only a challenger that is ahead stays on."""
        earlier = [one for one in self.challengers if one.outcome != "reverted"]
        leader = max(earlier, key=lambda one: one.bet.evidence, default=None)
        self._drop(earlier, "superseded")
        # Frequent alarms must not keep cutting short a challenger that is about to win.
        if leader is not None and leader.bet.evidence > 1:
            leader.case = challengers[0].case
            challengers.append(leader)
        self.challengers += challengers

    def compare_with(self, rows: Rows) -> None:
        """Set the odds by how the serving model did on the latest rows."""
        rows = rows[-ROWS_FOR_ODDS:]
        self.served = History(ROWS_FOR_ODDS, np.int64, 2)
        self.served.extend(np.column_stack(rows.f1_counts(rows.tested)))
        self.odds = odds_of(tuple(self.served.latest().T))

    @property
    def is_close(self) -> bool:
        """Whether a new challenger is level or ahead, so that a swap may be near."""
        bets = (one.bet for one in self.challengers)
        return any(
            bet.n_rows < PATIENCE and (not bet.n_rows or bet.evidence > _LEVEL_EVIDENCE)
            for bet in bets
        )

    def play(self, rows: Rows, pace: Pace) -> None:
        served = rows.f1_counts(rows.tested)
        self.served.extend(np.column_stack(served))
        for challenger in list(self.challengers):
            model = challenger.model
            try:
                scores = or_nothing(pace.run(model.learner, rows), len(rows))
            except Exception:
                logger.exception("A challenger raised an error and was dropped.")
                self._drop([challenger], "failed")
                continue
            challenger.bet.play(rows.f1_counts(model.cutoff.decide(scores)), served, self.odds)
            model.cutoff.observe(rows, scores)

    def judge(self) -> Challenger | None:
        """Return the challenger that has won, if any has, and drop those that have lost."""
        self.odds = odds_of(tuple(self.served.latest().T))
        for one in self.challengers:
            one.bet.settle(one.patience)
            one.model.cutoff.review()
        self._drop([one for one in self.challengers if one.is_refuted], "dropped")
        ready = [
            one
            for one in self.challengers
            if one.case.is_listed or one.bet.n_rows >= _ROWS_TO_CONFIRM
        ]
        best = max(ready, key=lambda one: one.bet.evidence, default=None)
        if best is not None and best.bet.evidence * LEVEL >= sum(
            (one.outcome == "reverted") == (best.outcome == "reverted") for one in self.challengers
        ):
            return best
        self._drop(
            [one for one in self.challengers if one.bet.is_lost or one.bet.n_rows >= MAX_ROWS],
            "dropped",
        )
        return None

    def crown(self, winner: Challenger, loser: Model) -> None:
        """Retire the serving model. The others stay on trial, since one may be better still."""
        self.challengers.remove(winner)
        for one in self.challengers:
            one.bet = Bet()
        is_static = loser.learner.is_static
        if self.max_retired:
            shelf = [model for model in self.retired if model is not winner.origin]
            is_free = is_static or winner.outcome == "reverted"
            self.retired = [*shelf, loser if is_free else deepcopy(loser)][-self.max_retired :]
        if winner.outcome == "reverted":
            self._drop([one for one in self.challengers if one.case is winner.case], "superseded")
        elif not is_static or winner.model.first_position != loser.first_position:
            # The change may be a passing burst, so the old model goes on and can come back.
            self.challengers.append(Challenger(loser, winner.case, "reverted", patience=MAX_ROWS))
            predecessors = [one for one in self.challengers if one.outcome == "reverted"]
            self._drop(predecessors[1 : 1 - _MAX_PREDECESSORS], "superseded")

    def close(self) -> None:
        self._drop(list(self.challengers), "dropped")

    def _drop(self, losers: list[Challenger], outcome: str) -> None:
        for loser in losers:
            self.challengers.remove(loser)
            if not any(one.case is loser.case for one in self.challengers):
                loser.case.conclude(outcome, loser.bet)

    def models(self) -> list[Model]:
        return [*self.retired, *(one.model for one in self.challengers)]
