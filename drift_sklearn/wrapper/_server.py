"""The model that is served, alone or with a second stage."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from .._rows.label_map import LabelMap
from .._rows.record import CHOSEN, NEW, TRUSTED, Rows
from .._rows.scores import (
    EVEN_ODDS,
    Scores,
    decide,
    join_scores,
    no_scores,
    to_dense,
    to_probabilities,
)
from .._rows.sparse import SparseRows
from .._rows.tables import Features
from .._saving import Component
from .._support.log import logger
from ..learners._foreign.answers import BARELY
from ..learners._foreign.steps import FixedSteps
from ..learners._mapped import mapped
from ..learners._protocol import Learner, try_scores
from ._log import Log
from ._precision import PrecisionFloor
from ._stage import Companion, Stage, model_scores
from ._threshold import Threshold

_ROWS_AT_ONCE = 128  # of those that are learned or tuned on again


@dataclass(eq=False)
class Model(Component, kind="model"):
    """A learner at its own threshold. Rows before `first_position` would mislead its refits."""

    learner: Learner
    threshold: Threshold
    first_position: int = 0


def micro_f1_of(model: Model, rows: Rows) -> float:
    """Return its score on rows as it is now, or 0 if it cannot predict them."""
    scores = try_scores(model.learner, rows.X, model.threshold.floor) if len(rows) else None
    return 0.0 if scores is None else rows.micro_f1(model.threshold.decide(scores))


class Server(Component, kind="server"):
    """Scores and learns rows. Its model has served those from position `since` on."""

    def __init__(self, model: Model, stage: Stage | None, fixed_steps: FixedSteps | None) -> None:
        self.model, self.stage, self.fixed_steps, self.since = model, stage, fixed_steps, 0
        self.precision: PrecisionFloor | None = None

    @property
    def is_staged(self) -> bool:
        return self.stage is not None and self.stage.is_trained

    @property
    def threshold(self) -> Threshold:
        return (
            self.stage.threshold if self.stage and self.stage.is_trained else self.model.threshold
        )

    @property
    def cuts(self) -> np.ndarray | None:
        """The cuts at which labels are served: the threshold's, or higher for precision's sake."""
        cuts = self.threshold.cuts
        return cuts if self.precision is None or cuts is None else self.precision.raised(cuts)

    @property
    def is_raised(self) -> bool:
        """Whether the floor on precision holds any labels back."""
        cuts = self.threshold.cuts
        return bool(self.precision and cuts is not None and self.precision.cut > cuts.min())

    @property
    def cut(self) -> float:
        """That of the labels which have none of their own."""
        return 0.0 if (cuts := self.cuts) is None else cuts[-1]

    @property
    def companion(self) -> Companion | None:
        return None if self.stage is None else self.stage.companion

    @property
    def is_row_by_row(self) -> bool:
        return self.model.learner.is_row_by_row and self.companion is None

    def replace(self, model: Model, since: int, changed_at: int | None) -> None:
        """Serve another model. Entries before `changed_at`, if given, would mislead."""
        if self.stage is not None:
            self.stage.forget_model()
            if changed_at is not None:
                self.stage.forget_concept(changed_at, since)
        self.model, self.since = model, since

    def fixed_parts(self) -> list[object]:
        """List what its copies share."""
        memory = None if self.stage is None else self.stage.memory
        return [self.fixed_steps, memory, *self.model.learner.fixed_parts()]

    def copy(self) -> "Server":
        return deepcopy(self, {id(one): one for one in self.fixed_parts()})

    def forget_stage(self) -> None:
        """Serve the model alone again, until the second stage has learned anew."""
        if self.stage is not None:
            self.stage.forget_training()

    def set_threshold(self, threshold: Threshold) -> None:
        self.model.threshold = threshold.for_new_model()
        if self.stage is not None:
            self.stage.threshold = threshold

    def set_precision(self, share: float | None) -> None:
        first = 0 if self.precision is None else self.precision.first
        self.precision = None if share is None else PrecisionFloor(share, first, self.is_staged)

    def hold_precision(self, log: Log) -> None:
        if self.precision is not None and (cuts := self.threshold.cuts) is not None:
            self.precision.review(log, cuts, self.since, self.is_staged)

    def grow(self, n_labels: int) -> None:
        self.model.learner.grow(n_labels)
        if self.companion is not None:
            self.companion.grow(n_labels)

    def relabel(self, label_map: LabelMap) -> None:
        self.grow(max(len(label_map.targets), self.model.learner.task.n_labels))
        self.model.learner = mapped(self.model.learner, label_map)
        if self.stage is not None:
            self.stage.records.relabel(label_map)
        if self.companion is not None and self.companion.learner is not None:
            self.companion.learner = mapped(self.companion.learner, label_map)

    def learn_history(self, rows: Rows) -> None:
        """Take in the rows that the model was trained on."""
        if self.companion is not None:
            self.companion.learn(rows, self.model.learner.task)
        if self.stage is not None:
            self.stage.records.count(rows.labels)

    def inputs(self, X: Features) -> Features:
        """Return rows as the models read them."""
        return X if self.fixed_steps is None else self.fixed_steps.transform(X)

    def with_inputs(self, rows: Rows) -> Rows:
        return (
            rows
            if self.fixed_steps is None
            else rows.replace(X=self.inputs(rows.X), given_X=rows.X)
        )

    def scores(self, X: Features, floor: float, decides: bool = True) -> Scores:
        own = self.model.learner.scores(self.inputs(X), floor)
        if self.stage is None:
            return own
        return self.stage.scores(Rows(len(own), X=X), own, self.model.learner, floor, decides)[0]

    def probabilities(self, X: Features) -> np.ndarray:
        learner = self.model.learner
        if self.is_staged:
            return to_probabilities(self.scores(X, -np.inf, decides=False), learner.task.n_labels)
        own = learner.probabilities(self.inputs(X))
        if self.stage is not None and len(known := learner.known_labels()) < own.shape[1]:
            staged = to_probabilities(self.scores(X, -np.inf), own.shape[1])
            staged[:, known] = own[:, known]
            return staged
        return own

    def serve(self, rows: Rows, given: Scores | None) -> Rows:
        """Score rows, or take the scores or labels that were `given` elsewhere. Changes nothing."""
        if isinstance(given, SparseRows):  # its own scores stand in for those that led to them
            return self.serve(rows, None).replace(predicted=given, held_back=None)
        own = None
        if given is None or self.stage is not None:
            own = self.model.learner.scores(self.inputs(rows.X), self.threshold.floor)
        return self._as_served(rows, own, given)[0]

    def test_then_learn(
        self, rows: Rows, batch_size: int, own: Scores | None
    ) -> tuple[Rows, Scores]:
        """Return the rows with what the model predicted for them, and all of the new ones' scores.

        Its `own` scores may be known already. If the model raises, nothing else has changed.
        """
        learner = self.model.learner
        if (taught := rows.up_to(CHOSEN)) is not rows:
            own = self._test_then_learn_some(rows, taught, batch_size, own)
        elif own is None:
            own = learner.test_then_learn(rows, batch_size)
        else:
            learner.learn(rows)
        rows, scores = self.as_tested(rows, own, batch_size)
        if self.companion is not None and len(taught):
            self.companion.learn(taught.as_given(), learner.task)
        return rows, scores

    def as_tested(self, rows: Rows, own: Scores | None, batch_size: int) -> tuple[Rows, Scores]:
        """Give learned rows the labels of the model's `own` scores, and serve the new ones."""
        scores = no_scores(rows.size) if own is None else own
        has_new_rows = rows.position is None or rows.position[rows.position.argmin()] == NEW
        if rows.predicted is not None:  # they were served before the call began
            has_new_rows = False
        if has_new_rows and self.stage is None and self.precision is None:
            rows = self._as_served(rows, own, None)[0]
            rows.tested = rows.predicted
            return rows, scores
        rows = rows.replace(tested=self.model.threshold.decide(scores))
        if has_new_rows:
            return self._as_served(rows, own, None, in_turn=batch_size == 1)
        return rows, scores if rows.predicted is None else rows.scores

    def _test_then_learn_some(
        self, rows: Rows, taught: Rows, batch_size: int, own: Scores | None
    ) -> Scores | None:
        """An unchecked row comes with the scores that it was served, and needs no others."""
        learner, is_taught = self.model.learner, rows.standing <= CHOSEN
        if rows.scores is None:  # the feed is broken
            return try_scores(learner, rows.X) if own is None else own
        if not len(taught):
            return rows.scores if own is None else own
        if own is not None:
            learner.learn(taught)
            return own
        if (own := learner.test_then_learn(taught, batch_size)) is None:
            return None
        places = np.argsort(~is_taught, kind="stable").argsort()
        return join_scores([own, rows.scores[~is_taught]])[places]

    def learn_again(self, rows: Rows, batch_size: int) -> None:
        """Learn and tune on rows from the log as if they were new, and log nothing."""
        try:
            for part in rows.up_to(CHOSEN).batches(_ROWS_AT_ONCE):
                part = self.test_then_learn(part, batch_size, None)[0]
                self.tune(part.replace(position=np.full(len(part), self.since)).up_to(TRUSTED))
        except Exception:
            logger.exception("Learning earlier rows again raised an error; some were skipped.")

    def rehearse(self, rows: Rows, only_about: int | None = None) -> None:
        """Show the online learners rows that they have had before, perhaps only about one tag."""
        if not (n_rows := len(rows)):
            return
        learner = self.model.learner
        if only_about is not None:
            known = SparseRows.from_entries(
                np.arange(n_rows), np.full(n_rows, only_about), None, (n_rows, only_about + 1)
            )
            labels = rows.labels.where(rows.labels.indices == only_about)
            narrow = rows.replace(labels=labels, known=known, is_partial=np.ones(n_rows, bool))
            with suppress(TypeError):  # else it takes the whole rows
                if not learner.is_static:
                    learner.accept(narrow)
                rows = narrow
        if self.companion is not None:
            self.companion.learn(rows.as_given(), learner.task)
        try:
            if not learner.is_static:
                learner.learn_history(rows)
        except Exception:
            logger.exception("Learning earlier rows again raised an error.")

    def _as_served(
        self, rows: Rows, own: Scores | None, given: np.ndarray | None, in_turn: bool = False
    ) -> tuple[Rows, Scores]:
        threshold, rows, scores = self.threshold, rows.replace(), own
        if self.stage is not None and own is not None:
            scores, rows.stage_inputs, rows.words = self.stage.scores(
                rows.as_given(), own, self.model.learner, threshold.floor, in_turn=in_turn
            )
            if given is not None:  # probabilities do not show the model's own thresholds
                here = to_dense(scores, self.model.learner.task.n_labels)[:, : given.shape[1]]
                given = np.where(abs(here) == BARELY, here, given)
        if (scores := scores if given is None else given) is None:
            scores, rows.is_unscored = no_scores(rows.size), np.ones(rows.size, bool)
            if rows.position is not None:
                rows.is_unscored = rows.position == NEW
        rows.predicted = decide(scores, self.cuts)
        if self.is_raised:
            wanted = threshold.decide(scores)
            rows.held_back = wanted.where(~wanted.also_in(rows.predicted))
        rows.scores = threshold.worth_keeping(scores, rows.predicted)
        return rows, scores

    def own_scores(self, served: Rows) -> Scores | None:
        """Return the model's part in what was served, if it served all these rows."""
        if len(served.scored()) < len(served) or served.position.min() < self.since:
            return None
        if self.stage is None:
            return served.scores
        return None if served.stage_inputs is None else model_scores(served.stage_inputs)

    @property
    def needs_tuning(self) -> bool:
        return self.stage is not None or self.model.threshold.goal is not None

    def watched(self, rows: Rows) -> SparseRows:
        """Return the served labels as detectors see them: at a threshold that stays put."""
        if self.threshold.goal is not None:
            return decide(rows.scores, EVEN_ODDS)
        return rows.without_floor().predicted

    def tune_again(self, rows: Rows) -> None:
        """Forget what the second stage and the thresholds learned, and take these rows instead."""
        self.model.threshold.forget(len(rows))
        if self.stage is not None:
            self.stage.forget_training()
        for part in rows.batches(_ROWS_AT_ONCE):
            self.tune(part)

    def tune(self, rows: Rows) -> None:
        """Move the second stage and the thresholds, by how the served scores turned out."""
        fresh = rows.without_corrections().scored()
        if self.stage is not None and len(rows):
            if (memory := self.stage.memory) is not None:
                fresh = fresh.where(~memory.are_repeats(fresh.entry))
            self.stage.learn(rows, fresh, self.since)
        rows = fresh.where(fresh.position >= self.since)
        if self.model.threshold.goal and len(rows) and (own := self.own_scores(rows)) is not None:
            self.model.threshold.tune(rows, own)
