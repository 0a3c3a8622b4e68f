"""What was served for the rows that wait for their labels."""

from bisect import bisect_right
from typing import Any

import numpy as np

from .._rows.record import Rows
from .._rows.store import append_block
from .._saving import Component

MAX_ENTRIES = 2**25  # of scores; past that the oldest are dropped, though their rows still wait


class Pending(Component, kind="pending"):
    """Blocks of served rows in order of position. A block goes once all its rows have labels."""

    def __init__(self) -> None:
        self.blocks: list[Rows] = []
        self.firsts: list[int] = []
        self.is_open: list[np.ndarray] = []
        self.n_entries = 0

    def add(self, rows: Rows, oldest: int) -> None:
        """Keep rows that have no features, and drop blocks that lie wholly before `oldest`."""
        append_block(self.blocks, rows)
        n_kept = len(self.blocks) - 1
        merged = [*self.is_open[n_kept:], np.ones(len(rows), bool)]
        self.is_open[n_kept:] = [np.concatenate(merged)]
        self.firsts[n_kept:] = [int(self.blocks[-1].position[0])]
        self.n_entries += _n_entries(rows)
        while self.blocks[0].position[-1] < oldest or self.n_entries > MAX_ENTRIES:
            if len(self.blocks) == 1:
                break
            self._drop(0)

    def served(self, positions: np.ndarray) -> Rows:
        """Return what was served at these increasing positions."""
        parts = []
        for place, start, stop in self._spans(positions):
            rows = self._rows_in(place, positions[start:stop])
            if rows is not None and rows[-1] - rows[0] == len(rows) - 1:
                parts.append(self.blocks[place][int(rows[0]) : int(rows[-1]) + 1])
            elif rows is not None:
                parts.append(self.blocks[place][rows])
            else:
                parts.append(Rows.unscored(positions[start:stop]))
        return Rows.join(parts)

    def close(self, positions: np.ndarray) -> None:
        for place, start, stop in reversed(self._spans(positions)):
            if (rows := self._rows_in(place, positions[start:stop])) is not None:
                self.is_open[place][rows] = False
                if not self.is_open[place].any():
                    self._drop(place)

    def latest(self, n_rows: int) -> Rows | None:
        """Return the last of the rows that wait."""
        parts = []
        for block, is_open in zip(reversed(self.blocks), reversed(self.is_open), strict=True):
            parts.append(block[np.flatnonzero(is_open)[-n_rows:]])
            if (n_rows := n_rows - len(parts[-1])) <= 0:
                break
        return Rows.join(parts[::-1]) if parts else None

    def _spans(self, positions: np.ndarray) -> list[tuple[int, int, int]]:
        """Cut positions into runs that each belong to one block, or to a gap after it."""
        spans, start = [], 0
        while start < len(positions):
            place = bisect_right(self.firsts, positions[start]) - 1
            end = self.firsts[place + 1] if place + 1 < len(self.firsts) else positions[-1] + 1
            if place >= 0 and positions[start] <= self.blocks[place].position[-1]:
                end = self.blocks[place].position[-1] + 1
            stop = int(np.searchsorted(positions, end))
            spans.append((place, start, stop))
            start = stop
        return spans

    def _rows_in(self, place: int, positions: np.ndarray) -> np.ndarray | None:
        if place < 0 or positions[0] > self.blocks[place].position[-1]:
            return None
        rows: np.ndarray = np.searchsorted(self.blocks[place].position, positions)
        return rows if self.blocks[place].position[rows[0]] == positions[0] else None

    def _drop(self, place: int) -> None:
        self.n_entries -= _n_entries(self.blocks[place])
        del self.blocks[place], self.firsts[place], self.is_open[place]

    def state(self) -> dict[str, Any]:
        return {"rows": self.latest(2**62)}

    def restore(self, state: dict[str, Any]) -> None:
        Pending.__init__(self)
        for start in range(0, len(state["rows"] or ()), 4096):
            self.add(state["rows"][np.arange(start, min(start + 4096, len(state["rows"])))], 0)


def _n_entries(rows: Rows) -> int:
    blended = 0 if rows.blend_inputs is None else rows.blend_inputs.values.size // 2
    return int(len(rows.scores.indices) + blended)
