"""The model that is served, alone or in a blend."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._rows.record import Rows
from .._rows.scores import Scores, or_nothing, to_probabilities
from .._saving import Component
from ..learners._protocol import Learner
from ._blend import Blend, model_scores
from ._threshold import Cutoff


@dataclass(eq=False)
class Model(Component, kind="model"):
    """A learner at its own threshold. Rows before `first_position` would mislead its refits."""

    learner: Learner
    cutoff: Cutoff
    first_position: int = 0


class Server(Component, kind="server"):
    """Gives scores and predictions. Its model has served the rows from position `since` on."""

    def __init__(self, model: Model, blend: Blend | None) -> None:
        self.model, self.blend, self.since = model, blend, 0
        self.blend_cutoff = model.cutoff.for_new_model()

    @property
    def cutoff(self) -> Cutoff:
        return self.model.cutoff if self.blend is None else self.blend_cutoff

    def replace(self, model: Model, since: int) -> None:
        self.model, self.since = model, since
        if self.blend is not None:
            self.blend.forget_model()

    def scores(self, X: Any, floor: float) -> Scores:
        own = self.model.learner.scores(X, floor)
        return own if self.blend is None else self._mix(X, own, floor)[0]

    def probabilities(self, X: Any) -> np.ndarray:
        learner = self.model.learner
        if self.blend is None:
            return learner.probabilities(X)
        if self.blend.is_trained:
            return to_probabilities(self.scores(X, -np.inf), learner.task.n_labels)
        own, known = learner.probabilities(X), learner.known_labels()
        if len(known) == own.shape[1]:
            return own
        probabilities = to_probabilities(self.scores(X, -np.inf), own.shape[1])
        probabilities[:, known] = own[:, known]
        return probabilities

    def _mix(self, X: Any, own: Scores, floor: float) -> tuple[Scores, Any]:
        assert self.blend is not None
        learner = self.model.learner
        return self.blend.mix(X, own, learner.known_labels(), learner.task.n_labels, floor)

    def serve(self, rows: Rows, own: Scores | None, given: Scores = None) -> tuple[Rows, Scores]:
        """Fill in what is served, from the model's `own` scores or those `given` elsewhere."""
        cutoff, scores, inputs = self.cutoff, or_nothing(own, len(rows)), None
        if self.blend is not None and own is not None:
            scores, inputs = self._mix(rows.X, own, cutoff.floor)
        scores = scores if given is None else given
        return rows.but(
            predicted=cutoff.decide(scores),
            scores=cutoff.worth_keeping(scores),
            blend_inputs=inputs,
            is_unscored=np.ones(len(rows), bool) if own is None and given is None else None,
        ), scores

    def own_scores(self, rows: Rows) -> Scores | None:
        """Return the model's part in what was served, if it served all these rows."""
        if rows.is_unscored is not None or rows.position.min() < self.since:
            return None
        if self.blend is None:
            return rows.scores
        return None if rows.blend_inputs is None else model_scores(rows.blend_inputs)

    def observe(self, rows: Rows) -> None:
        """Learn from how the served scores turned out."""
        rows = rows.scored()
        if self.blend is not None and len(rows):
            self.blend_cutoff.observe(rows, rows.scores)
            if rows.blend_inputs is not None:
                self.blend.learn(rows, rows.position >= self.since)
        if self.model.cutoff.is_tuned and len(rows := rows[rows.position >= self.since]):
            own = self.own_scores(rows.but(is_unscored=None))
            if own is not None:
                self.model.cutoff.observe(rows, own)

    def review(self) -> None:
        self.model.cutoff.review()
        self.blend_cutoff.review()
