"""What the compiled learners share."""

import numpy as np

from .._rows.record import Rows
from .._rows.scores import FLOOR, Scores, join_scores
from .._rows.sparse import NO_INDICES, SparseRows
from .._rows.tables import Features
from ._protocol import Learner

_ROWS_AT_ONCE = 512  # so that what passes between kernels stays in the processor's cache
# How much each label of each row counts: whether the row is only partly known, the indices and
# bounds of its known labels, and its weight. None means that all count fully.
Weighting = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None
# A kernel's view of what to learn: the indices and bounds of the labels that are on, and that.
Targets = tuple[np.ndarray, np.ndarray, Weighting]
NO_TARGETS: Targets = NO_INDICES, np.zeros(1, np.int64), None


def targets_of(rows: Rows) -> Targets:
    if rows.known is None and rows.weight is None:
        return rows.labels.indices, rows.labels.bounds, None
    known = SparseRows.empty(rows.size) if rows.known is None else rows.known
    is_partial = np.zeros(rows.size, bool) if rows.is_partial is None else rows.is_partial
    weights = np.ones(rows.size) if rows.weight is None else rows.weight
    return (
        rows.labels.indices,
        rows.labels.bounds,
        (is_partial, known.indices, known.bounds, weights),
    )


class CompiledLearner(Learner):
    """A learner whose kernels score each row and then learn it, in one pass."""

    is_row_by_row = True

    def run(self, X: Features, rows: Rows | None, floor: float) -> Scores:
        """Return each row's scores from before it was learned. Without `rows`, only score."""
        raise NotImplementedError

    def scores(self, X: Features, floor: float = FLOOR) -> Scores:
        return self.run(X, None, floor)

    def learn(self, rows: Rows) -> None:
        self.learn_history(rows)

    def test_then_learn(self, rows: Rows, batch_size: int) -> Scores | None:
        if batch_size > 1:
            return super().test_then_learn(rows, batch_size)
        if rows.size > _ROWS_AT_ONCE:
            return join_scores([self._run(batch) for batch in rows.batches(_ROWS_AT_ONCE)])
        return self._run(rows)

    def learn_history(self, rows: Rows, batch_size: int = 1) -> None:
        for batch in rows.batches(_ROWS_AT_ONCE):
            self._run(batch)

    def _run(self, rows: Rows) -> Scores:
        scores = self.run(rows.X, rows, FLOOR)
        self.n_seen += rows.size
        return scores
