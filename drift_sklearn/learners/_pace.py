"""How many rows a learner predicts before it learns them."""

from .._rows.record import Rows
from .._rows.scores import Scores
from ._protocol import AUTO_BATCH, Learner


class Pace:
    """Reads the parameter `batch_size` for a kind of learner."""

    def __init__(self, is_row_by_row: bool, batch_size: int | str) -> None:
        self.is_row_by_row = is_row_by_row and batch_size in ("auto", 1)
        self.batch_size = AUTO_BATCH if batch_size == "auto" else int(batch_size)

    def step(self, n_until_review: int) -> int:
        """Return the most rows to pass to `run` at once.

        Row by row, steps end only at reviews, so the way calls are cut changes no result.
        """
        return n_until_review if self.is_row_by_row else self.batch_size

    def run(self, learner: Learner, rows: Rows) -> Scores | None:
        """Learn rows, and return their scores from before that, if there were any."""
        return learner.one_by_one(rows) if self.is_row_by_row else learner.test_then_learn(rows)

    def replay(self, learner: Learner, rows: Rows) -> Scores | None:
        """Learn rows from the past. Return their scores if those cost nothing."""
        if self.is_row_by_row:
            return learner.one_by_one(rows)
        learner.catch_up(rows, self.batch_size)
        return None
