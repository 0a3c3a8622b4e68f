"""Answering events: waiting for their labels, applying the policy, and swapping models."""

from collections.abc import Callable

from .._saving import Component
from .._support.log import logger
from ..learners._pace import Pace
from ._case import Case
from ._journal import Dates, Journal
from ._policies import Means, Policy
from ._refits import Pause, Refitter
from ._server import Model
from ._trial import PATIENCE, Challenger, Trial


class Adaptation(Component, kind="adaptation"):
    """Its methods return the model that is to serve from now on, or None to keep the old one."""

    def __init__(self, journal: Journal, refitter: Refitter, trial: Trial) -> None:
        self.journal, self.refitter, self.trial = journal, refitter, trial
        self.waiting: list[Case] = []

    def take(self, case: Case, policy: Policy) -> None:
        learner = self.refitter.server.model.learner
        if not case.is_listed:
            is_busy = any(one.bet.n_rows < PATIENCE for one in self.trial.challengers)
            # A fit-only model's refit is too dear for a suspicion.
            if not policy.holds_trials or learner.is_static or is_busy or self.waiting:
                return
        elif learner.is_frozen or not policy.acts:
            case.conclude("ignored")
        if case not in self.waiting:
            self.waiting.append(case)
            del self.waiting[: -self.journal.max_events]

    def respond(
        self,
        policy: Policy,
        pace: Pace,
        pause: Pause,
        labelled_to: int,
        now: Callable[[], int],
        dates: Dates,
    ) -> Model | None:
        """Answer the cases whose labels are in, up to the first that replaces the model."""
        is_static = self.refitter.server.model.learner.is_static
        due = [case for case in self.waiting if case.due <= labelled_to]
        for case in due:
            if case.due or case.start is None:
                self.journal.revisit(case, dates)
                case.due = 0
            if self.refitter.server.model.learner.is_frozen or not policy.acts:
                self.waiting.remove(case)
                if case.event.outcome == "waiting":
                    case.conclude("ignored")
            elif is_static and case is not due[-1] and not case.do_old_rows_mislead:
                self.waiting.remove(case)
                case.conclude("superseded")
            elif (found := policy.rows(case, self.refitter)) is not None:
                try:
                    model = policy.apply(
                        case, *found, Means(self.refitter, self.trial, pace, pause)
                    )
                except Exception:
                    logger.exception("Fitting a new model raised an error; the old one stays.")
                    case.conclude("failed")
                    model = None
                self.waiting.remove(case)
                if model is not None:
                    case.swap(policy.outcome, now(), dates(now()))
                    return model
        return None

    def judge(self, now: int, dates: Dates) -> Model | None:
        winner: Challenger | None = self.trial.judge() if self.trial.challengers else None
        if winner is None:
            return None
        self.journal.list(winner.case)
        winner.case.swap(winner.outcome, now, dates(now), winner.bet)
        self.trial.crown(winner, self.refitter.server.model)
        return winner.model

    def regrow(self, pace: Pace, pause: Pause) -> Model | None:
        """Refit a young fit-only model. That is how it learns, so it is no event."""
        if (rows := self.refitter.outgrown()) is None:
            return None
        try:
            return self.refitter.fit(
                rows, self.refitter.server.model.first_position, None, pace, pause
            )[0]
        except Exception:
            logger.exception("Fitting on more rows raised an error; the old model stays.")
            return None
