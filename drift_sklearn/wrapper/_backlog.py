"""Rows that have been scored, and whose bookkeeping is still to do."""

from .._rows.record import Rows
from .._rows.scores import Scores, join_scores
from .._saving import Component


class Backlog(Component, kind="backlog"):
    """Bookkeeping costs far more than learning a row does, so it is done for many at once.

    That happens at the next review, at the end of a call that had several rows, or as soon as
    anyone looks. When it happens changes no result. It holds either labelled rows that are new,
    or served rows and late labels.
    """

    def __init__(self) -> None:
        self.served: list[tuple[Rows, Scores]] = []
        self.n_learned_before: list[int] = []  # for each served row
        self.learned: list[tuple[Rows, Scores, int]] = []  # with the stream's length at the time

    @property
    def has_new_rows(self) -> bool:
        return bool(self.learned) and self.learned[0][0].position is None

    @property
    def takes_new_rows(self) -> bool:
        return not self.served and (not self.learned or self.learned[0][0].position is None)

    def add_served(self, row: Rows, scores: Scores) -> None:
        row.X = None
        self.served.append((row, scores))
        self.n_learned_before.append(len(self.learned))

    def all_served(self) -> tuple[Rows, Scores]:
        rows, scores = zip(*self.served, strict=True)
        return Rows.join(rows), join_scores(scores)

    def some_learned(self, start: int, stop: int) -> tuple[Rows, Scores, int]:
        rows, scores, lengths = zip(*self.learned[start:stop], strict=True)
        return Rows.join(rows), join_scores(scores), lengths[-1]
