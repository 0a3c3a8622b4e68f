"""The adaptation policies: what happens to the serving model after an event."""

from copy import deepcopy

from sklearn.base import clone

from .._core.buffer import ReplayBuffer
from .._core.classifier import StreamClassifier
from .._core.features import FeatureSchema
from .._core.labels import micro_f1
from .._core.targets import TargetSchema
from ._batch import Batch, Pace, replay
from ._challenge import Challenge, Challenger
from ._events import DriftEvent, conclude, logger
from ._track_record import TrackRecord

POLICIES = ("challenge", "refit", "reset", "ignore")
_ROWS_FOR_ODDS = 200


class Adaptation:
    """Owns the serving model, its challengers and the retired models."""

    def __init__(
        self,
        template: StreamClassifier,
        schemas: tuple[FeatureSchema, TargetSchema],
        record: TrackRecord,
        buffer_size: int,
        max_retired: int,
    ) -> None:
        self._template, self._schemas, self._record = template, schemas, record
        self._max_retired = max_retired
        self.buffer = ReplayBuffer(buffer_size)
        self.serving = self._blank()
        self.retired: list[StreamClassifier] = []
        self.challenge: Challenge | None = None

    def respond(self, event: DriftEvent, policy: str, pace: Pace, n_learned: int, now: int) -> bool:
        """Apply the policy to an event whose labels are in, and say if the model was replaced."""
        n_changed = len(self.buffer)
        if event.start is not None:
            n_changed = min(max(self._record.count_from(event.start), 1), n_changed)
            if event.score_after is None:
                event.score_after = micro_f1(*self._record.latest(n_changed))
        if policy == "ignore":
            conclude(event, "ignored")
            return False
        try:
            if policy == "challenge":
                challengers = self._challengers(n_changed, pace)
            else:
                n_rows = (
                    n_changed if policy == "refit" else self._record.count_from(event.index + 1)
                )
                successor = self._trained(self._blank(), n_rows, pace)
                successor._decide(self.buffer.latest(1)[0])  # it must be able to serve
        except Exception:
            logger.exception("Fitting a new model raised an error; the old one stays.")
            conclude(event, "failed")
            return False
        self.end_challenge("superseded")
        if policy == "challenge":
            recent = self._record.latest(min(n_changed, _ROWS_FOR_ODDS))
            self.challenge = Challenge(event, challengers, pace.first_look(n_learned), recent)
            conclude(event, "challenging")
            return False
        self.serving = successor
        conclude(event, "refitted" if policy == "refit" else "reset", now)
        return True

    def hold_trial(self, batch: Batch, pace: Pace, n_learned: int, now: int) -> bool:
        """Let the challengers predict and learn a batch, and say if one of them took over."""
        if (challenge := self.challenge) is None:
            return False
        challenge.play(batch, pace.exact)
        if n_learned >= challenge.next_look:
            winner = challenge.look(n_learned, self._record.latest(_ROWS_FOR_ODDS))
            if winner is not None:
                self._promote(winner)
                self.end_challenge("promoted" if winner.origin is None else "restored", now)
                return True
        if not challenge.challengers:
            self.end_challenge("failed" if challenge.has_failed else "dropped")
        return False

    def end_challenge(self, outcome: str, replaced_at: int | None = None) -> None:
        if self.challenge is not None:
            conclude(self.challenge.event, outcome, replaced_at)
            self.challenge = None

    def _promote(self, winner: Challenger) -> None:
        shelf = [model for model in self.retired if model is not winner.origin] + [self.serving]
        self.retired = shelf[max(len(shelf) - self._max_retired, 0) :]
        self.serving = winner.learner

    def _challengers(self, n_changed: int, pace: Pace) -> list[Challenger]:
        challengers = [Challenger(self._trained(self._blank(), n_changed, pace))]
        if (veteran := self._best_retired(n_changed)) is not None:
            challengers.append(
                Challenger(self._trained(deepcopy(veteran), n_changed, pace), veteran)
            )
        # Frequent alarms must not keep cutting short a challenger that is about to win.
        if self.challenge is not None and (leader := self.challenge.leader()) is not None:
            challengers.append(leader)
        return challengers

    def _best_retired(self, n_changed: int) -> StreamClassifier | None:
        """Return the retired model that does best on the changed rows, if it beats the serving."""
        if not self.retired:
            return None
        X, Y = self.buffer.latest(n_changed)
        scores = [micro_f1(model._decide(X), Y) for model in self.retired]
        is_better = max(scores) > micro_f1(*self._record.latest(n_changed))
        return self.retired[scores.index(max(scores))] if is_better else None

    def _blank(self) -> StreamClassifier:
        learner: StreamClassifier = clone(self._template)
        learner._begin(*self._schemas)
        return learner

    def _trained(self, learner: StreamClassifier, n_rows: int, pace: Pace) -> StreamClassifier:
        if n_rows:
            replay(learner, *self.buffer.latest(n_rows), pace.size)
        return learner
