"""Watching label frequencies, and saying what moved when they change."""

import numpy as np

from .._rows.sparse import SparseRows
from .._saving import Component, Plain
from .._support.parameters import check_real, check_unless
from ._changes import STEADY, Change, list_changes, locate_change, rank_changes
from ._tally import LONGEST_WINDOW, TRIGGERED, WARNING_EVIDENCE, Tally
from ._verdicts import Alarm

OPTIONAL_RATE = check_unless, None, check_real, 0, 1
_ROWS_KEPT, _BLOCKS_KEPT = 2 * LONGEST_WINDOW, 512
_SLOW_CHANGE_LEVEL, _MAX_SLOW_CHANGES = 0.01, 5


class Frequencies(Component, kind="frequencies"):
    """A tally, and the rows that it has counted. A `rate` of 0 tests nothing, and only explains."""

    def __init__(
        self, n_labels: int, is_open: bool, source: str, rate: float, is_thorough: bool
    ) -> None:
        self.source, self.rate, self.is_thorough = source, float(rate), is_thorough
        self.n_counted = np.inf if is_open else n_labels
        self.tally = Tally(n_labels, is_open, tests_sets=is_thorough)
        self.blocks: list[SparseRows] = []
        self._n_kept = 0
        # For each label: its count, and the number of rows, since an alarm last named it.
        self.baseline = np.zeros((2, 1))

    def __len__(self) -> int:
        return self._n_kept

    def grow(self, n_labels: int) -> None:
        if n_labels > 2 * self.n_counted:  # a few added columns can share the counters
            self.n_counted, self.tally = n_labels, Tally(n_labels, False, self.is_thorough)

    def restart(self) -> None:
        self.tally.restart()
        self.blocks, self._n_kept = [], 0

    def read(
        self,
        sets: SparseRows,
        arming: np.ndarray,
        warning: np.ndarray,
        evidence: np.ndarray,
        window: int = 0,
    ) -> Alarm | None:
        """Read rows up to an alarm. One that the tally did not raise is about `window` rows old."""
        if self.rate:
            row = self.tally.read(sets, arming, self.rate, evidence)
            n_read = len(arming) if row < 0 else row
            warning[:n_read] = evidence[:n_read] * arming[:n_read] > WARNING_EVIDENCE
        else:
            row = int(arming.argmax()) if arming[-1] == TRIGGERED else -1
        self._keep(sets.copy() if row < 0 else sets[: row + 1])
        if row < 0:
            return None
        return self._explain(row, self.tally.strongest_window() if self.rate else window)

    def _keep(self, sets: SparseRows) -> None:
        self.blocks.append(sets)
        self._n_kept += len(sets)
        if len(self.blocks) > _BLOCKS_KEPT or self._n_kept > 2 * _ROWS_KEPT:
            self.blocks = [self._rows().copy()]
            self._n_kept = len(self.blocks[0])

    def _rows(self) -> SparseRows:
        return SparseRows.join(self.blocks)[-_ROWS_KEPT:]

    def _explain(self, index: int, window: int) -> Alarm:
        all_rows = self._rows()
        rows = all_rows[-(16 if self.rate else 2) * window :]
        dispersions = self.tally.dispersions(window) if self.rate else STEADY
        n_changed = locate_change(rows, window, 2 * window, dispersions)
        changes = list_changes(rows, n_changed, self.source, dispersions, at_least_one=True)
        if self.source == "true":  # predictions would differ with each model
            changes += self._slow_changes(all_rows, changes)
        return Alarm(index, index + 1 - n_changed, changes)

    def _slow_changes(self, rows: SparseRows, listed: tuple[Change, ...]) -> tuple[Change, ...]:
        """Name labels that move too slowly to show between two alarms."""
        width = max(int(rows.indices.max(initial=0)) + 1, self.baseline.shape[1] - 1)
        # The last column stands for the labels that have yet to occur.
        self.baseline = self.baseline[
            :, np.minimum(np.arange(width + 1), self.baseline.shape[1] - 1)
        ]
        older, newer = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        self.baseline += older.counts(width + 1), np.full(width + 1, len(older))
        counts, named = newer.counts(width + 1), [c.labels[0] for c in listed if len(c.labels) == 1]
        labels = np.setdiff1d(np.flatnonzero(counts + self.baseline[0]), named)
        dispersions = self.tally.dispersions(len(newer))
        ranked = rank_changes(  # type: ignore[call-arg]
            labels[:, np.newaxis],
            *self.baseline[:, labels],
            counts[labels],
            len(newer),
            dispersions[labels % len(dispersions)],
            _SLOW_CHANGE_LEVEL,
            self.source,
            _MAX_SLOW_CHANGES,
        )
        slow = tuple(change for margin, change in ranked if margin > 0)
        self.baseline[:, [change.labels[0] for change in slow]] = 0
        self.baseline += counts, np.full(width + 1, len(newer))
        self.baseline[:, named] = 0
        return slow

    def state(self) -> Plain:
        return super().state() | {"blocks": [self._rows()] if self.blocks else []}

    def restore(self, state: Plain) -> None:
        super().restore(state)
        self._n_kept = sum(map(len, self.blocks))
