"""The latest labelled rows."""

from typing import Any

import numpy as np

from .._saving import Component
from .record import Rows
from .sparse import SparseRows

_NO_ROWS = Rows.unscored(np.empty(0, int)).but(
    labels=SparseRows.empty(0), tested=SparseRows.empty(0)
)
_SMALL_BLOCK, _MERGED_BLOCK = 16, 256


def append_block(blocks: list[Rows], block: Rows) -> None:
    """Append a block. Tiny ones are merged, since each costs far more memory than its rows."""
    is_small = len(block) < _SMALL_BLOCK
    while is_small and blocks and len(blocks[-1]) <= len(block) < _MERGED_BLOCK:
        if (blocks[-1].X is None) != (block.X is None):
            break
        block = Rows.join([blocks.pop(), block])
    blocks.append(block)


class RowStore(Component, kind="row store"):
    """Holds the `capacity` rows that came last, and the features of the last `buffer_size`."""

    def __init__(self, capacity: int, buffer_size: int) -> None:
        self.capacity, self.buffer_size = max(capacity, buffer_size), buffer_size
        self.n_with_features = 0
        self.blocks: list[Rows] = []
        self.size = 0

    def __len__(self) -> int:
        return min(self.size, self.capacity)

    def append(self, rows: Rows) -> None:
        append_block(self.blocks, rows.detached())
        self.size += len(rows)
        self.n_with_features += len(rows)

    def trim(self, slack: int = 0) -> list[Rows]:
        """Once there are over `slack` rows too many, drop the oldest blocks and return them."""
        if self.n_with_features > self.buffer_size + slack // 8:
            self._drop_features()
        n_blocks = 0
        if self.size > self.capacity + slack:
            while self.size - len(self.blocks[n_blocks]) >= self.capacity:
                self.size -= len(self.blocks[n_blocks])
                n_blocks += 1
        dropped, self.blocks[:n_blocks] = self.blocks[:n_blocks], []
        return dropped

    def _drop_features(self) -> None:
        self.n_with_features = 0
        for place in reversed(range(len(self.blocks))):
            block = self.blocks[place]
            if block.X is None:
                break
            if self.n_with_features < self.buffer_size:
                self.n_with_features += len(block)
            else:
                self.blocks[place] = block.but(X=None)

    def latest(self, n_rows: int | None = None, features: bool = False) -> Rows:
        """Return the rows that came last, in the order that they came."""
        most = min(self.n_with_features, self.buffer_size) if features else len(self)
        wanted = most if n_rows is None else min(n_rows, most)
        blocks = []
        for block in reversed(self.blocks or [_NO_ROWS]):
            blocks.append(block[len(block) - wanted :] if wanted < len(block) else block)
            wanted -= len(block)
            if wanted <= 0:
                break
        return Rows.join(blocks[::-1], without="" if features else "X")

    def since(self, position: int, features: bool = False) -> Rows:
        """Return the rows from `position` on, in the order that they were first seen."""
        n_rows = n_passed = 0
        for block in reversed(self.blocks):
            n_passed += len(block)
            if block.position.max() >= position:
                n_rows = n_passed
        rows = self.latest(n_rows, features).in_order()
        return rows[int(np.searchsorted(rows.position, position)) :]

    def count_since(self, position: int) -> int:
        if not position:
            return len(self)
        counts = (np.count_nonzero(block.position >= position) for block in self.blocks)
        return min(int(sum(counts)), len(self))

    def served(self, positions: np.ndarray) -> Rows:
        """Return what was served at these increasing positions, as far as it is still here."""
        kept = self.since(positions[0]).but(labels=None, tested=None, known=None, is_partial=None)
        rows = np.searchsorted(kept.position, positions)
        is_kept = np.append(kept.position, -1)[rows] == positions
        both = Rows.join([kept, Rows.unscored(positions)])
        return both[np.where(is_kept, rows, len(kept) + np.arange(len(positions)))]

    def correct(self, rows: Rows) -> list[tuple[Rows, Rows]]:
        """Give rows their corrected features, labels and weights. `rows` are in order.

        Return those that are still here, as they were and as they are now.
        """
        changes = []
        for place, block in enumerate(self.blocks):
            new = np.searchsorted(rows.position, block.position).clip(max=len(rows) - 1)
            is_hit = rows.position[new] == block.position
            if is_hit.any():
                old, given = block[is_hit], rows[new[is_hit]]
                columns = ("labels", "is_partial", "known", "weight")
                fixed = old.but(
                    X=None if block.X is None else given.X,
                    **{name: getattr(given, name) for name in columns},
                )
                order = np.where(is_hit, len(block) + is_hit.cumsum() - 1, np.arange(len(block)))
                self.blocks[place] = Rows.join([block, fixed])[order]
                changes.append((old, fixed))
        return changes

    def state(self) -> dict[str, Any]:
        # Two large blocks are quick to save, and hold no features beyond `buffer_size`.
        if not self.size:
            return vars(self)
        recent = self.latest(features=True)
        older = Rows.join(self.blocks, without="X")[: self.size - len(recent)]
        blocks = [block for block in (older, recent) if len(block)]
        return vars(self) | {"blocks": blocks, "n_with_features": len(recent)}
