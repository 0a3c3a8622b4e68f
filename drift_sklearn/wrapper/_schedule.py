"""When to review: to move thresholds, judge challengers and answer waiting events."""

import math

from .._saving import Component

CLOSE, STEADY, CALM = 32, 256, 2048  # rows from one review to the next
_BLOCK = 64
_JUMP_SIGMAS, _MEMORY_BLOCKS, _FEWEST_BLOCKS = 4.0, 32, 4
_ALERT_ROWS = 512


class Schedule(Component, kind="schedule"):
    """A review costs as much as learning hundreds of rows, so they are rare while all is calm.

    A jump in the learner's own loss brings one at once. All of this depends on the count of
    labelled rows and not on calls, so the way those are cut changes no result.
    """

    def __init__(self) -> None:
        self.n_seen, self.next_review, self.alert_until = 0, CLOSE, 0
        self.forget_model()

    def forget_model(self) -> None:
        self.last_loss: float | None = None
        self.n_blocks, self.mean, self.variance = 0, 0.0, 0.0

    @property
    def is_due(self) -> bool:
        return self.n_seen >= self.next_review

    @property
    def is_alert(self) -> bool:
        return self.n_seen < self.alert_until

    def rows_until_check(self, watches_loss: bool) -> int:
        n_rows = self.next_review - self.n_seen
        return min(n_rows, _BLOCK - self.n_seen % _BLOCK) if watches_loss else n_rows

    def advance(self, n_rows: int, loss: float | None) -> None:
        self.n_seen += n_rows
        if loss is not None and self.n_seen % _BLOCK == 0:
            if self.last_loss is not None:
                self._check(loss - self.last_loss)
            self.last_loss = loss

    def _check(self, loss: float) -> None:
        gap = loss - self.mean
        if self.n_blocks >= _FEWEST_BLOCKS and gap > _JUMP_SIGMAS * math.sqrt(self.variance):
            self.next_review, self.alert_until = self.n_seen, self.n_seen + _ALERT_ROWS
        # A young model improves so fast that only its latest blocks say what is usual.
        self.n_blocks += 1
        share = max(min(4 / self.n_blocks, 1), 1 / _MEMORY_BLOCKS)
        self.mean += share * gap
        if self.n_blocks > 1:
            self.variance += share * (gap * gap - self.variance)

    def plan(self, n_rows: int) -> None:
        self.next_review = self.n_seen + n_rows
