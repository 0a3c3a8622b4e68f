"""The adaptation policies: what an event does to the serving model."""

from typing import NamedTuple

from .._rows.record import Rows
from .._rows.scores import Scores
from ..learners._pace import Pace
from ._case import Case
from ._refits import Pause, Refitter
from ._server import Model
from ._trial import ROWS_FOR_ODDS, Challenger, Trial


class Means(NamedTuple):
    refitter: Refitter
    trial: Trial
    pace: Pace
    pause: Pause


class Policy:
    """`rows` says what to fit a new model on, or None to wait. `apply` returns one to serve now."""

    outcome = "ignored"
    acts = True
    holds_trials = False

    def rows(self, case: Case, refitter: Refitter) -> tuple[Rows, int] | None:
        raise NotImplementedError

    def apply(self, case: Case, rows: Rows, first: int, means: Means) -> Model | None:
        return means.refitter.fit(rows, first, case, means.pace, means.pause)[0]


class Ignore(Policy):
    acts = False


class Refit(Policy):
    outcome = "refitted"

    def rows(self, case: Case, refitter: Refitter) -> tuple[Rows, int] | None:
        return refitter.rows_for(case, fewest=300)


class Reset(Policy):
    outcome = "reset"

    def rows(self, case: Case, refitter: Refitter) -> tuple[Rows, int] | None:
        return refitter.since(case.index + 1), case.index + 1


class Retrain(Policy):
    """Refits on all the rows that are kept, at any cost. It is for RetrainOnTimer."""

    outcome = "refitted"

    def rows(self, case: Case, refitter: Refitter) -> tuple[Rows, int] | None:
        return refitter.since(0), 0


class Challenge(Policy):
    holds_trials = True

    def rows(self, case: Case, refitter: Refitter) -> tuple[Rows, int] | None:
        return refitter.rows_for(case, fewest=32)

    def apply(self, case: Case, rows: Rows, first: int, means: Means) -> None:
        refitter, trial, pace, pause = means
        trial.compare_with(refitter.store.latest(ROWS_FOR_ODDS))

        def challenger(
            model: Model, scores: Scores, outcome: str, origin: Model | None
        ) -> Challenger:
            entrant = Challenger(model, case, outcome, origin)
            if scores is not None and scores.shape[0] == len(rows):
                own = rows.f1_counts(model.cutoff.decide(scores))
                entrant.bet.credit(own, rows.f1_counts(rows.tested), trial.odds, refitter.most_rows)
                model.cutoff.observe(rows[-ROWS_FOR_ODDS:], scores[-ROWS_FOR_ODDS:])
                model.cutoff.review()
            return entrant

        challengers = [challenger(*refitter.fit(rows, first, case, pace, pause), "promoted", None)]
        if veteran := refitter.revive(trial.retired, rows, case, pace, pause):
            challengers.append(challenger(*veteran[1:], "restored", veteran[0]))  # type: ignore[call-arg]
        trial.open(challengers)
        case.conclude("challenging")


POLICIES = {"challenge": Challenge(), "refit": Refit(), "reset": Reset(), "ignore": Ignore()}
