"""The second stage as a whole: serving with it, and teaching it.

Each tag gets a first score, which is a weighted sum of its inputs. A network then corrects the
scores of the row's likeliest tags, its candidates. Both learn at reviews, from the candidates'
inputs as they were when the row was served.
"""

import numpy as np

from ..._rows.record import Rows
from ..._rows.scores import Scores
from ..._rows.sparse import SparseRows
from ..._saving import Component
from ...learners._foreign.answers import overruled
from ...learners._protocol import Learner
from .._memory import Evidence, Memory
from .._threshold import Threshold
from .candidates import (
    COMPANION,
    GONE,
    IS_UNKNOWN,
    LIMIT,
    MODEL,
    N_INPUTS,
    NAME,
    VOTE,
    find_candidates,
    first_scores,
    model_scores,
)
from .companion import Companion
from .network import Network
from .own_cuts import OwnCuts
from .tag_records import TagRecords
from .weighted_sum import WeightedSum

_LEAST_DOUBTS, _LEAST_POSITIVES = 30.0, 200  # before it serves; that takes a few dozen rows
_NO_WEIGHTS, _ALL_KNOWN = np.empty(0), np.ones(1, bool)


class Stage(Component, kind="stage"):
    """Until it `is_trained`, it serves only the tags that the model does not know.

    The log's `memory` is shared by all copies of it. After a change, it asks only the entries from
    `first_entry` on, and learns only from the rows that were served from `first_position` on.
    """

    def __init__(
        self, companion: Companion | None, memory: Memory | None, threshold: Threshold
    ) -> None:
        self.companion, self.memory, self.threshold = companion, memory, threshold
        self.first_entry, self.first_position, self.records = 0, 0, TagRecords()
        self.forget_training()

    def forget_training(self) -> None:
        """Serve the model alone again."""
        self.weighted_sum, self.network, self.own_cuts = WeightedSum(), Network(), OwnCuts()
        self.is_trained, self.records.misses = False, np.zeros(0)
        self.records.forget_model()
        self.threshold.forget()

    def forget_model(self) -> None:
        self.records.forget_model()
        self.network.forget_model()
        self.own_cuts.forget_model()

    def forget_concept(self, first_entry: int, first_position: int) -> None:
        self.first_entry, self.first_position = first_entry, first_position
        self.forget_training()

    # Serving

    def scores(
        self,
        rows: Rows,
        own: Scores,
        learner: Learner,
        floor: float,
        decides: bool = True,
        in_turn: bool = False,
    ) -> tuple[Scores, SparseRows, SparseRows]:
        """Return the final scores of rows as the user gave them, the inputs to log, and the words.

        Scores that it `decides` by keep the model's own thresholds, until another is set or tuned.
        Rows that are learned `in_turn` are also neighbours of the later ones.
        """
        width, other = max(learner.task.n_labels, own.shape[1]), None
        if self.companion is not None:
            other = self.companion.scores(rows.X, min(floor, -LIMIT))
        if self.memory is None:
            evidence = Evidence.none(rows.size)
        else:
            evidence = self.memory.evidence(rows, self.first_entry, learner.task.n_labels, in_turn)
        meant, is_known = own, _ALL_KNOWN
        if not learner.is_row_by_row and isinstance(own, np.ndarray):
            is_known = np.zeros(width + 1, bool)
            is_known[learner.known_labels()] = True
            meant = self.own_cuts.as_meant(own, np.arange(own.shape[1])) if self.is_trained else own
        weights = self.weighted_sum.weights if self.is_trained else _NO_WEIGHTS
        settings = self.records.inputs(), is_known, weights, width
        scores, inputs, places = find_candidates(meant, other, evidence, *settings)
        if self.is_trained:
            scores.values[places] = self.network.scores(
                inputs, scores.values[places], evidence.words
            )
        if isinstance(own, np.ndarray) and (meant is not own or self._has_own_cuts):
            self._keep_own_cuts(own, scores, inputs, decides)
        inputs.values = inputs.values.astype(np.float16)
        if isinstance(own, np.ndarray) and len(scores.values) == rows.size * width:
            return scores.values.reshape(rows.size, width), inputs, evidence.words
        return scores, inputs, evidence.words

    @property
    def _has_own_cuts(self) -> bool:
        return self.is_trained and bool(self.own_cuts.is_shifted.any())

    def _keep_own_cuts(
        self, own: np.ndarray, scores: SparseRows, inputs: SparseRows, decides: bool
    ) -> None:
        is_own = inputs.indices < own.shape[1]
        given = own[inputs.row_of_entries()[is_own], inputs.indices[is_own]]
        inputs.values[is_own, MODEL] = given.clip(-LIMIT, LIMIT)
        cuts = self.threshold.cuts
        if decides and cuts is not None and not cuts.any() and not self.threshold.n_rows:
            is_own = scores.indices < own.shape[1]
            values, own_cuts = scores.values[is_own], self.own_cuts.at(own, np.arange(own.shape[1]))
            scores.values[is_own] = overruled(values, values > own_cuts.ravel())

    def parts(self, inputs: SparseRows, tags: SparseRows) -> tuple[float, dict[str, np.ndarray]]:
        """Return the weight of the model's score, and what other inputs add to that of `tags`."""
        weights, added = self.weighted_sum.weights, np.zeros((len(tags.indices), 2))
        if self.memory is not None:
            read = inputs.values[inputs.also_in(tags)][:, [VOTE, NAME]]
            added[tags.also_in(inputs)] = read * weights[[VOTE, NAME]]
        weight = weights[MODEL] + weights[COMPANION] * (self.companion is None)  # it stands in
        return float(weight), {"similar_rows": added[:, 0], "tag_name": added[:, 1]}

    # Learning

    def learn(self, rows: Rows, fresh: Rows, since: int) -> None:
        """Take in entries, of which the `fresh` ones were scored before any of their labels came.

        Today's model has served the rows from position `since` on.
        """
        self.revive(rows.labels.indices)
        if len(fresh := fresh.where(fresh.position >= self.first_position)):
            self._learn_as_served(fresh, since)
        self.records.note(rows)

    def revive(self, labels: np.ndarray) -> None:
        """Take note that these tags are in use."""
        if len(back := self.records.revive(labels)):
            self.network.reset_labels(back)

    def _learn_as_served(self, rows: Rows, since: int) -> None:
        logged = rows.only_known(rows.stage_inputs or SparseRows.empty(rows.size))
        is_true, is_current = logged.also_in(rows.labels), rows.position >= since
        inputs = logged.with_values(np.empty((0, N_INPUTS), np.float32))
        scores = np.empty(0, np.float32)
        if len(is_true):
            values = inputs.values = logged.values.astype(np.float32)
            self.own_cuts.learn(model_scores(inputs).where(is_current[inputs.row_of_entries()]))
            values[:, MODEL] = self.own_cuts.as_meant(values[:, MODEL], inputs.indices)
            scores = self._learn_weights(rows, inputs, is_true)
        # Late labels come with the scores of an older stage, which would give another threshold.
        self.threshold.tune(rows, inputs.with_values(scores))
        self.records.learn(rows, inputs, scores, is_true, is_current)
        self.is_trained |= self.weighted_sum.n_doubts >= _LEAST_DOUBTS
        self.is_trained |= bool(self.records.rates[0, -1].sum() >= _LEAST_POSITIVES)  # no doubts

    def _learn_weights(self, rows: Rows, inputs: SparseRows, is_true: np.ndarray) -> np.ndarray:
        """Return the candidates' final scores."""
        values, weights = inputs.values, rows.weights()
        counts = np.repeat(weights / max(weights.mean(), 1), inputs.sizes())
        if (is_summed := (values[:, IS_UNKNOWN] == 0) & (values[:, GONE] == 0)).any():
            summed, labels = values[is_summed], inputs.indices[is_summed]
            n_rows = float(np.minimum(weights, 1).sum())
            self.weighted_sum.learn(summed, labels, is_true[is_summed], counts[is_summed], n_rows)
        first = first_scores(values, self.weighted_sum.weights)
        memory = self.memory
        words = SparseRows.empty(len(rows)) if memory is None else memory.words_at(rows.entry)
        return self.network.learn(inputs, first, words, is_true, counts)
