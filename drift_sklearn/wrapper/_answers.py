"""Reading back from the log what `test_then_train` returns."""

import numpy as np

from .._input.space import LabelSpace
from .._rows.record import NEW, Rows
from .._rows.scores import Scores, join_scores
from ..learners._result import BatchResult
from ._log import Batch
from ._loop import Stream

_ROWS_AT_ONCE = 4096  # well before the log lets go of them


class Answers:
    """Collects what was served for the rows of a batch, as they are learned."""

    def __init__(self, stream: Stream, batch: Batch) -> None:
        self.stream, self.batch, self.older = stream, batch, stream.events.listed
        self.repeats = stream.log.served_at(batch.repeats)
        self.parts: list[tuple[Rows, Scores]] = []
        self.steps: list[tuple[np.ndarray, Scores | None]] = []
        self.n_unread = 0
        self.are_new = batch.rows.position is None or (batch.rows.position == NEW).all()

    def note(self, step: Rows, scores: Scores) -> None:
        # Dense scores of new rows are no larger than the answer, so all of them are given.
        is_whole = self.are_new and (isinstance(scores, np.ndarray) or not len(scores.indices))
        self.steps.append((step.position, scores if is_whole else None))
        self.n_unread += step.size
        if self.n_unread >= _ROWS_AT_ONCE:
            self._read_back()

    def result(self, labels: LabelSpace) -> BatchResult:
        if self.steps:
            self._read_back()
        listed = self.stream.events.listed
        older = set(self.older) if listed is not self.older else listed
        new_events = [] if older is listed else [one.event for one in listed if one not in older]
        if new_events:
            self.stream.events.up_to_date()
        parts = [*self.parts, (self.repeats, self.repeats.scores)]
        return BatchResult(labels, parts, self.batch.order, new_events)

    def _read_back(self) -> None:
        self.stream.catch_up()  # for the statistic
        positions, scores = zip(*self.steps, strict=True)
        served = self.stream.log.served_at(np.concatenate(positions))
        is_whole = all(one is not None for one in scores)
        self.parts.append((served, join_scores(scores) if is_whole else served.scores))
        self.steps, self.n_unread = [], 0
