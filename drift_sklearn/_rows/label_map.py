"""Where each label's column has gone, after merges and retirements."""

import numpy as np

from .._saving import Component
from .record import Rows
from .scores import CERTAIN, Scores
from .sparse import SparseRows

RETIRED = -1
_BY_LABEL = "labels", "known", "tested", "predicted", "held_back", "scores", "stage_inputs"


class LabelMap(Component, kind="label map"):
    """`targets` has each column itself, the one it was merged into, or RETIRED. It never changes.

    No column is ever removed, since other people's estimators have one for each label.
    """

    targets: np.ndarray
    _gone: np.ndarray

    def __init__(self, targets: np.ndarray) -> None:
        self.restore({"targets": targets})

    def restore(self, state: dict[str, np.ndarray]) -> None:
        super().restore(state)
        self._gone = np.flatnonzero(self.targets != np.arange(len(self.targets)))

    @property
    def gone(self) -> np.ndarray:
        return self._gone

    def merges(self) -> list[tuple[int, int]]:
        merged = self._gone[self.targets[self._gone] != RETIRED]
        return list(zip(merged.tolist(), self.targets[merged].tolist(), strict=True))

    def of(self, columns: np.ndarray) -> np.ndarray:
        """Return the targets of columns, also of those that have joined since."""
        is_old = columns < len(self.targets)
        return np.where(is_old, self.targets.take(columns, mode="clip"), columns)

    def fold(self, table: SparseRows) -> SparseRows:
        """Move entries to their targets. Of two that meet, the one with the higher score stays."""
        targets = self.of(table.indices)
        if (targets == table.indices).all():
            return table
        moved = SparseRows(table.values, targets, table.bounds, max(table.width, len(self.targets)))
        return moved.where(targets != RETIRED).without_repeats()

    def fold_scores(self, scores: Scores, nothing: float = -CERTAIN) -> Scores:
        """Do that for dense scores too. The columns that have gone get `nothing`."""
        if isinstance(scores, SparseRows):
            return self.fold(scores)
        n_rows, width = scores.shape
        folded = np.full((n_rows, max(width, len(self.targets))), nothing, scores.dtype)
        folded[:, :width] = scores
        for column, target in self.merges():
            np.maximum(folded[:, target], folded[:, column], out=folded[:, target])
        folded[:, self._gone] = nothing
        return folded

    def fold_rows(self, rows: Rows) -> Rows:
        tables = {name: one for name, one in rows.columns().items() if name in _BY_LABEL}
        return rows.replace(**{name: self.fold(one) for name, one in tables.items()})

    def unfold(self, labels: SparseRows) -> SparseRows:
        """Wherever a label is on, turn on the columns that were merged into it."""
        parts = [labels]
        for column, target in self.merges():
            if (is_target := labels.indices == target).any():
                parts.append(part := labels.where(is_target))
                part.indices, part.width = np.full_like(part.indices, column), len(self.targets)
        return labels if len(parts) == 1 else SparseRows.side_by_side(parts)
