"""What a change has cost: the served score after its start, against the usual one."""

from dataclasses import dataclass

import numpy as np

from .._rows.record import Rows
from .._saving import Component
from ..reporting._loss import (
    FEWEST_JUDGED,
    FEWEST_LASTING,
    HITS,
    LASTING_ROWS,
    PREDICTED,
    QUICK_ROWS,
    SMALL_LOSS,
    TRUE,
    halves_of,
    has_recovered,
    is_clear_loss,
    is_lasting_loss,
    row_counts,
    score_of,
)
from ._log import Log

NEVER = 2**62
SAME_LOSS_ROWS = 150  # two estimates of where one loss began can differ by this
_OWN_SHARE, _FEWEST_SOUND = 0.8, 100
_MOSTLY, _HARDLY_ANY = 2.5, 0.25


@dataclass(eq=False)
class Cost(Component, kind="cost"):
    """Its `kind` is "unknown", "none", "gain", "dip" or "lasting".

    The `cause` of the last two is "missed", "wrong", "both" or "untagged".
    """

    kind: str = "unknown"
    cause: str = "both"
    usual: list[float] | None = None  # the hits, predicted and true labels in a row, on average
    n_usual: int = 0  # the rows of that average
    score: float = 0.0  # of the rows that show its kind
    usual_entry: int = NEVER  # the oldest entry that went into that
    first_entry: int = NEVER  # and the oldest that was judged
    judged_to: int = NEVER  # the last position that was judged, once there are enough rows

    @property
    def is_settled(self) -> bool:
        return self.judged_to != NEVER

    @property
    def usual_score(self) -> float | None:
        return None if self.usual is None else score_of(np.array(self.usual))

    def judge(
        self, log: Log, tick: int, floor: int, past: range, change: range, next_start: int
    ) -> Rows | None:
        """Judge the rows of a `change`, or more if those are few, by the last ones of the `past`.

        Return the rows, or None if they are among the entries before `floor`, which may be gone.
        """
        if self.first_entry < floor:
            return None
        rows = log.since(past.start, tick, log.n_entries)
        rows = rows.replace(scores=None, stage_inputs=None, tested=None).scored()  # slow to pick
        n_past, first, stop = rows.position.searchsorted([past.stop, change.start, change.stop])
        if self.usual_entry >= floor:
            old = rows[:n_past][-LASTING_ROWS:]
            self.usual = (
                row_counts(old).mean(axis=0).tolist() if len(old) >= FEWEST_JUDGED else None
            )
            self.usual_entry, self.n_usual = int(old.entry.min(initial=NEVER)), len(old)
        rows = rows[first : max(stop, first + LASTING_ROWS)][-LASTING_ROWS:]
        self.first_entry = int(rows.entry.min(initial=NEVER))
        is_whole = len(rows) == LASTING_ROWS
        self.judged_to = max(int(rows.position[-1]), change.stop - 1) if is_whole else NEVER
        counts = row_counts(rows)
        n_own, n_at_alarm = rows.position.searchsorted([next_start, change.stop]).tolist()
        self.kind, n_rows = self._kind_of(counts, n_own, n_at_alarm)
        if self.kind == "none" and 2 * n_at_alarm < len(change) and n_own < _FEWEST_SOUND:
            self.kind = "unknown"  # these few may be from before the change
        self.score = score_of(counts[:n_rows])
        self.cause = self._cause_of(counts[:n_rows]) if self.kind in ("dip", "lasting") else "both"
        return rows[:n_rows]

    def errors(self, rows: Rows) -> np.ndarray:
        """Count each row's mistakes of the kind that caused the loss."""
        counts = row_counts(rows)
        kinds = {"missed": [TRUE], "both": [PREDICTED, TRUE]}.get(self.cause, [PREDICTED])
        return np.asarray((counts[:, kinds] - counts[:, [HITS]]).sum(axis=1))

    def _kind_of(self, counts: np.ndarray, n_own: int, n_at_alarm: int) -> tuple[str, int]:
        """Return the kind, and how many of the first rows show it.

        Only `n_own` rows came before the next event, and a loss that came with that is not ours.
        """
        if (usual := self.usual_score) is None or n_own < FEWEST_JUDGED:
            return "unknown", n_own
        lost, quick = usual - score_of(counts[:n_own][:QUICK_ROWS]), counts[:QUICK_ROWS]
        if lost >= SMALL_LOSS:
            for rows in (quick, counts):
                is_ours = usual - score_of(rows[:n_own]) >= _OWN_SHARE * (usual - score_of(rows))
                if is_ours and is_lasting_loss(usual, self.n_usual, rows):
                    return "lasting", len(rows)
            if n_own >= FEWEST_LASTING or is_clear_loss(usual, self.n_usual, quick):
                return "dip", len(quick)
        if is_clear_loss(usual, self.n_usual, counts[:n_at_alarm]):
            return "dip", n_at_alarm
        return "gain" if n_own >= FEWEST_LASTING and -lost >= SMALL_LOSS else "none", n_own

    def is_made_good(self, counts: np.ndarray) -> bool:
        return (usual := self.usual_score) is not None and has_recovered(usual, self.score, counts)

    def _cause_of(self, counts: np.ndarray) -> str:
        usual, now = np.array(self.usual), counts.mean(axis=0)
        if now[TRUE] < _HARDLY_ANY * usual[TRUE]:
            return "untagged"
        wrong, missed = (
            0.0 if old is None or new is None else old - new
            for old, new in zip(halves_of(usual), halves_of(now), strict=True)
        )
        if missed > _MOSTLY * wrong:
            return "missed"
        return "wrong" if wrong > _MOSTLY * missed else "both"
