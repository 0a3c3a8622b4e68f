"""At which rows the reviews come."""

import math

from .._saving import Component

CLOSE, STEADY, CALM = 32, 256, 1024  # entries from one review to the next
_BLOCK = 64
_JUMP_SIGMAS, _MEMORY_BLOCKS, _FEWEST_BLOCKS = 4.0, 32, 4
_ALERT_ROWS = 512


class Schedule(Component, kind="schedule"):
    """A review costs as much as learning hundreds of rows, so they are rare while all is calm.

    A jump in the learner's own loss brings one at once. All of this is counted in the log's
    entries and not in calls, so the way those are cut changes no result.
    """

    def __init__(self) -> None:
        self.next_review, self.alert_until = CLOSE, 0
        self.forget_model()

    def forget_model(self) -> None:
        self.last_loss: float | None = None
        self.n_blocks, self.mean, self.variance = 0, 0.0, 0.0

    def rows_until_check(self, n_entries: int) -> int:
        return max(min(self.next_review - n_entries, _BLOCK - n_entries % _BLOCK), 1)

    def is_due(self, n_entries: int, loss: float | None) -> bool:
        """Note the learner's total loss after a step, and say whether to review now."""
        if loss is not None and n_entries % _BLOCK == 0:
            if self.last_loss is not None:
                self._read_block(n_entries, loss - self.last_loss)
            self.last_loss = loss
        return n_entries >= self.next_review

    def _read_block(self, n_entries: int, loss: float) -> None:
        """Stay alert while a jump lasts: predictions show a change only as the model learns it."""
        was_high = self.alert_until == n_entries - _BLOCK + _ALERT_ROWS
        if was_high and loss > self.mean:
            self.alert_until = n_entries + _ALERT_ROWS
        if self._is_jump(loss):
            self.next_review, self.alert_until = n_entries, n_entries + _ALERT_ROWS

    def _is_jump(self, loss: float) -> bool:
        gap = loss - self.mean
        is_jump = self.n_blocks >= _FEWEST_BLOCKS and gap > _JUMP_SIGMAS * math.sqrt(self.variance)
        # A young model improves so fast that only its latest blocks say what is usual.
        self.n_blocks += 1
        share = max(min(4 / self.n_blocks, 1), 1 / _MEMORY_BLOCKS)
        self.mean += share * gap
        if self.n_blocks > 1:
            self.variance += share * (gap * gap - self.variance)
        return is_jump

    def review_by(self, n_entries: int) -> None:
        self.next_review = min(self.next_review, n_entries)

    def plan(self, n_entries: int, interval: int) -> None:
        is_alert = n_entries < self.alert_until
        self.next_review = n_entries + (min(interval, CLOSE) if is_alert else interval)
