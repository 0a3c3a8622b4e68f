"""The adaptation policies: what happens to the serving model after an event."""

from copy import deepcopy

from sklearn.base import clone

from .._core.buffer import ReplayBuffer
from .._core.classifier import StreamClassifier
from .._core.features import FeatureSchema
from .._core.labels import micro_f1
from .._core.targets import TargetSchema
from ._batch import Batch, Pace, replay
from ._challenge import MAX_ROWS, ROWS_BETWEEN_LOOKS, Challenge, Challenger
from ._events import DriftEvent, conclude, logger
from ._track_record import CAPACITY, TrackRecord

POLICIES = ("challenge", "refit", "reset", "ignore")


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
        self.probation: Challenge | None = None  # replaced models against their successor

    def next_look(self) -> int | None:
        looks = [trial.next_look for trial in (self.challenge, self.probation) if trial]
        return min(looks) if looks else None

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
        n_rows = self._record.count_from(event.index + 1) if policy == "reset" else n_changed
        try:
            successor = self._trained(Challenger(self._blank()), n_rows, pace)
            successor.learner._decide(self.buffer.latest(1)[0])  # it must be able to serve
            rivals = self._rivals(n_changed, pace) if policy == "challenge" else []
        except Exception:
            logger.exception("Fitting a new model raised an error; the old one stays.")
            conclude(event, "failed")
            return False
        if policy != "challenge":
            self.serving = successor.learner
            conclude(event, "refitted" if policy == "refit" else "reset", now)
            return True
        self._end_challenge("superseded")
        challengers = [successor, *rivals]
        self.challenge = Challenge(event, challengers, pace.first_look(n_learned), self._record)
        conclude(event, "challenging")
        return False

    def hold_trials(self, batch: Batch, pace: Pace, n_learned: int, now: int) -> bool:
        """Let the challengers predict and learn a batch, and say if one of them took over."""
        challenge, probation = self.challenge, self.probation
        winner = challenge and challenge.advance(batch, pace.exact, n_learned)
        comeback = probation and probation.advance(batch, pace.exact, n_learned)
        if challenge and winner:
            self._promote(winner, challenge.event, n_learned)
            self._end_challenge("promoted" if winner.origin is None else "restored", now)
        elif probation and comeback:
            self._retire(self.serving, comeback)
            self.probation, probation.event.reverted_at = None, now
            conclude(probation.event, probation.event.outcome, probation.event.replaced_at)
            self._end_challenge("superseded")
        else:
            if challenge and not challenge.challengers:
                self._end_challenge("failed" if challenge.has_failed else "dropped")
            if probation and not probation.challengers:
                self.probation = None
        return bool(winner or comeback)

    def end_trials(self) -> None:
        self._end_challenge("dropped")
        self.probation = None

    def _end_challenge(self, outcome: str, replaced_at: int | None = None) -> None:
        if self.challenge is not None:
            conclude(self.challenge.event, outcome, replaced_at)
            self.challenge = None

    def _promote(self, winner: Challenger, event: DriftEvent, n_learned: int) -> None:
        # The change may be a passing burst, so the old model goes on learning and can come back.
        earlier = self.probation.challengers[:1] if self.probation else []
        predecessors = [*(challenger.learner for challenger in earlier), self.serving]
        self._retire(deepcopy(self.serving) if self._max_retired else self.serving, winner)
        self.probation = Challenge(
            event,
            [Challenger(learner, patience=MAX_ROWS) for learner in predecessors],
            n_learned + ROWS_BETWEEN_LOOKS,
            self._record,
        )

    def _retire(self, loser: StreamClassifier, winner: Challenger) -> None:
        shelf = [model for model in self.retired if model is not winner.origin] + [loser]
        self.retired = shelf[max(len(shelf) - self._max_retired, 0) :]
        self.serving = winner.learner

    def _rivals(self, n_changed: int, pace: Pace) -> list[Challenger]:
        """Return the challengers that join the fresh one."""
        rivals = []
        if (veteran := self._best_retired(n_changed)) is not None:
            rivals.append(self._trained(Challenger(deepcopy(veteran), veteran), n_changed, pace))
        # Frequent alarms must not keep cutting short a challenger that is about to win.
        if self.challenge is not None and (leader := self.challenge.leader()) is not None:
            rivals.append(leader)
        return rivals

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

    def _trained(self, challenger: Challenger, n_rows: int, pace: Pace) -> Challenger:
        if n_rows:
            predicted = replay(challenger.learner, *self.buffer.latest(n_rows), pace)
            if predicted is not None:
                challenger.credit(predicted[-CAPACITY:], self._record, self.buffer.capacity)
        return challenger
