"""Challengers on trial against the serving model, and the models that it has replaced."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from .._rows.record import Rows
from .._rows.scores import Scores, no_scores
from .._saving import Component
from .._support.log import logger
from ._bet import LEVEL, Bet
from ._events import Followup
from ._log import Log
from ._server import Model

MAX_ROWS = 3000
PATIENCE = 500  # rows in which a challenger may trail without being dropped
_ROWS_FOR_STAKES = 256
_MAX_PREDECESSORS = 2
_ROWS_TO_CONFIRM, _RECOVERED = 128, 0.8
_LEVEL_EVIDENCE = 0.7  # a little less than a bet begins with


@dataclass(eq=False)
class Challenger(Component, kind="challenger"):
    """A model on trial: "promoted" or "restored" if it wins, or "reverted" if it served before."""

    model: Model
    followup: Followup
    outcome: str
    origin: Model | None = None  # the retired model that it is a copy of
    bet: Bet = field(default_factory=Bet)
    is_whole: bool = True  # it would replace the answers for all labels, not just the checked ones

    def enter(self, rows: Rows, scores: Scores | None, log: Log, n_starts: int) -> "Challenger":
        """Begin with the scores that it gave to rows while it was fitted on them, if any."""
        if scores is not None:
            n_past = int(rows.position.searchsorted(self.followup.index, "right"))
            past, threshold = rows[:n_past], self.model.threshold
            self.bet.credit(*self._counts(past, scores[:n_past], log), n_starts)
            threshold.tune(past[-_ROWS_FOR_STAKES:], scores[:n_past][-_ROWS_FOR_STAKES:])
            self.play(rows[n_past:], scores[n_past:], log)
        return self

    def play(self, rows: Rows, scores: Scores, log: Log) -> None:
        if rows.is_correction is not None:
            rows, scores = rows.without_corrections(), scores[np.flatnonzero(~rows.is_correction)]
        if len(rows):
            patience = MAX_ROWS if self.outcome == "reverted" else PATIENCE
            self.bet.play(*self._counts(rows, scores, log), patience)
            self.model.threshold.tune(rows, scores)

    def _counts(self, rows: Rows, scores: Scores, log: Log) -> tuple[np.ndarray, np.ndarray]:
        """Return its counts and the serving model's, once the bet allows for such rows."""
        if not self.bet.n_rows:  # the first few rows say little about how large one can be
            earlier = log.latest(MAX_ROWS, int(rows.tick.min(initial=log.n_ticks)))
            self.bet.allow_for_weights(earlier.weight)  # a rare heavy row can outweigh all others
            self._allow_for(earlier[-_ROWS_FOR_STAKES:])
        return rows.f1_counts(self.model.threshold.decide(scores)), self._allow_for(rows)

    def _allow_for(self, rows: Rows) -> np.ndarray:
        serving, task = rows.f1_counts(rows.tested), self.model.learner.task
        n_labels = task.n_labels if task.classes is None else 2  # the true class and one other
        self.bet.allow_for(serving, rows.weight, n_labels)
        return serving

    @property
    def is_behind(self) -> bool:
        """Whether it trails over the whole trial, as a slow starter can with evidence to spare.

        A model that served before is expected to trail until a burst ends, and reports no gain.
        """
        own, served = self.bet.scores
        return own < served and self.outcome != "reverted"

    @property
    def is_confirmed(self) -> bool:
        return self.followup.is_listed or self.bet.n_rows >= _ROWS_TO_CONFIRM

    @property
    def is_refuted(self) -> bool:
        """Whether it rests on a mere suspicion, and the serving model does about as well as before.

        Among bursts of similar rows, a young model can lead just by copying the last few.
        """
        if self.followup.is_listed or not self.is_confirmed:
            return False
        usual = self.followup.event.score_before
        return usual is None or self.bet.scores[1] > _RECOVERED * usual


class Trial(Component, kind="trial"):
    """At each review, every challenger predicts and learns the rows since the last one."""

    def __init__(self, max_retired: int) -> None:
        self.max_retired = max_retired
        self.challengers: list[Challenger] = []
        self.retired: list[Model] = []

    def models(self) -> list[Model]:
        return [*self.retired, *(one.model for one in self.challengers)]

    @property
    def is_busy(self) -> bool:
        return any(one.bet.n_rows < PATIENCE for one in self.challengers)

    @property
    def is_close(self) -> bool:
        """Whether a new challenger is level or ahead, so that a swap may be near."""
        young = (one.bet for one in self.challengers if one.bet.n_rows < PATIENCE)
        return any(not bet.n_rows or bet.evidence > _LEVEL_EVIDENCE for bet in young)

    def open(self, challengers: list[Challenger]) -> None:
        """Begin a challenge. Of an earlier one, only a challenger that is ahead stays on."""
        earlier = [one for one in self.challengers if one.outcome != "reverted"]
        leader = max(earlier, key=lambda one: one.bet.evidence, default=None)
        self._drop(earlier, "superseded")
        # Frequent alarms must not keep cutting short a challenger that is about to win.
        if leader is not None and leader.bet.evidence > 1:
            leader.followup = challengers[0].followup
            challengers.append(leader)
        self.challengers += challengers
        challengers[0].followup.conclude("challenging")

    def play(self, log: Log, after: int, batch_size: int) -> None:
        """Run the entries that have come after a tick."""
        if not self.challengers or not len(rows := log.with_X(log.entries(after), log.inputs)):
            return
        n_labels = self.challengers[0].model.learner.task.n_labels
        if not len(rows.complete()) and not rows.known.counts(n_labels).all():
            # It could win on the labels that are checked, and erase the others.
            self._drop([one for one in self.challengers if one.is_whole], "dropped")
        for challenger in list(self.challengers):
            try:
                scores = challenger.model.learner.test_then_learn(rows, batch_size)
            except Exception:
                logger.exception("A challenger raised an error and was dropped.")
                self._drop([challenger], "failed")
            else:
                challenger.play(rows, no_scores(len(rows)) if scores is None else scores, log)

    def judge(self) -> Challenger | None:
        """Return the challenger that has won, if any has, or else drop those that have lost."""
        self._drop([one for one in self.challengers if one.is_refuted], "dropped")
        ready = [one for one in self.challengers if one.is_confirmed and not one.is_behind]
        if best := max(ready, key=lambda one: one.bet.evidence, default=None):
            is_return = best.outcome == "reverted"
            n_rivals = sum((one.outcome == "reverted") == is_return for one in self.challengers)
            if best.bet.evidence * LEVEL >= n_rivals:
                return best
        lost = [one for one in self.challengers if one.bet.is_lost or one.bet.n_rows >= MAX_ROWS]
        self._drop(lost, "dropped")
        return None

    def crown(self, winner: Challenger, loser: Model) -> None:
        """Retire the serving model. The others stay on trial, since one may be better still."""
        self.challengers.remove(winner)
        for one in self.challengers:
            one.bet = Bet()
        if self.max_retired:
            others = [model for model in self.retired if model is not winner.origin]
            self.retired = [*others, copy_of(loser)][-self.max_retired :]
        if winner.outcome == "reverted":
            rivals = [one for one in self.challengers if one.followup is winner.followup]
            self._drop(rivals, "superseded")
        elif not loser.learner.is_static or winner.model.first_position != loser.first_position:
            # The change may be a passing burst, so the old model goes on and can come back.
            self.challengers.append(
                Challenger(loser, winner.followup, "reverted", is_whole=winner.is_whole)
            )
            predecessors = [one for one in self.challengers if one.outcome == "reverted"]
            self._drop(predecessors[1 : 1 - _MAX_PREDECESSORS], "superseded")

    def revise(self, positions: np.ndarray, withdrawn: list[Followup]) -> None:
        """Drop the challengers that wrong labels called in, or that have learned many of them."""
        n_wrong = [(positions >= (one.followup.start or 0)).sum() for one in self.challengers]
        void = [
            one
            for one, n_rows in zip(self.challengers, n_wrong, strict=True)
            if one.followup in withdrawn or 4 * n_rows > one.bet.n_rows + _ROWS_TO_CONFIRM
        ]
        self._drop(void, "dropped")

    def close(self) -> None:
        self._drop(list(self.challengers), "dropped")

    def _drop(self, losers: list[Challenger], outcome: str) -> None:
        for loser in losers:
            self.challengers.remove(loser)
            if not any(one.followup is loser.followup for one in self.challengers):
                loser.followup.conclude(outcome, loser.bet)


def copy_of(model: Model) -> Model:
    return Model(model.learner.copy(), deepcopy(model.threshold), model.first_position)
