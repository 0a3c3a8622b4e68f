"""Which labelled rows are a fair sample: checked by somebody, and not picked for their scores."""

import numpy as np

from .._rows.record import CHOSEN, UNCHECKED, Rows
from .._saving import Component
from .._support.log import logger
from ._choice import Choice, find_choice
from ._echo import (
    Echo,
    are_votes,
    blank_share,
    echo_in_blanks,
    echo_in_scores,
    echo_in_votes,
    edit_rates,
    is_in_streak,
)
from ._log import Log
from ._server import Server

FEWEST_CHANGED = 8  # entries, for their effect to be worth undoing
_HONEST_ROWS = 4096  # are searched for an echo, while there is none
_MOST_SERVED = 2**15  # are searched for a choice
_LONGEST_WAIT = 1024  # entries from one estimate to the next
_FEWEST_BLIND, _MOST_BLIND = 100, 1000


class Sample(Component, kind="sample"):
    """Estimates the echo and the choice of rows in the entries from `first` on."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.echo: Echo | None = None
        self.choice: Choice | None = None
        self.first = 0
        self.next_estimate: int | None = None  # None while there is no reason for one
        self.is_monitored = False  # else an echo can only be one of `predict`
        self.usual_edits: np.ndarray | None = None  # of a model that gives only 0 and 1
        self.usually_blank = 1.0  # the lowest share of rows without a tag, of those seen so far

    def as_predicted(self, rows: Rows, server: Server) -> Rows:
        """In an echo of `predict`, give rows the answer that it gave just before this call."""
        if self.echo is None or self.is_monitored:
            return rows
        served = server.serve(rows.as_given(), None)
        names = "scores", "predicted", "held_back", "stage_inputs"
        return rows.replace(**{name: getattr(served, name) for name in names})

    def with_standing(self, rows: Rows, server: Server) -> Rows:
        """Judge rows that are about to be learned. They get the scores that they were shown."""
        if not (self.echo or self.choice):
            return rows
        if rows.predicted is not None:  # the positions that they will have, if all are new
            served = rows.replace(position=self.log.n_rows + np.arange(len(rows)))
        elif rows.position is not None:
            given = {name: getattr(rows, name) for name in ("position", "labels", "is_partial")}
            served = self.log.served_at(rows.position).replace(**given)
        else:
            return rows
        return rows.replace(**self.judged(served, server), scores=served.scores)

    def judged(
        self, rows: Rows, server: Server, is_void: np.ndarray | bool = False
    ) -> dict[str, np.ndarray]:
        """Return the log's columns for labelled rows that come with what was served."""
        cuts, is_shown, ones = server.cuts, self._is_shown(rows), np.ones(len(rows))
        standing, found = np.zeros(len(rows), np.int8), (ones, 0 * ones, 0 * ones)
        if self.choice is not None:
            standing[is_shown & ~rows.drawn(self.choice.chance_of_counting(rows, cuts), 1)] = CHOSEN
        if (echo := self.echo) is not None:
            is_shown = is_shown if rows.is_partial is None else is_shown & ~rows.is_partial
            chance = np.where(is_shown, np.where(is_void, 0, echo.chance_of_check(rows, cuts)), 1)
            standing[~rows.drawn(chance, 2)] = UNCHECKED
            stands_for = np.where(
                is_shown, chance / max(echo.removes, 0.005) * (echo.removes > 0), 1
            )
            found = stands_for, is_shown * (1 - echo.removes), is_shown * echo.error
        names = "stands_for", "unchecked_share", "share_error"
        return {"standing": standing, **dict(zip(names, found, strict=True))}

    def _is_shown(self, rows: Rows) -> np.ndarray:
        return rows.is_shown() if self.is_monitored else np.ones(len(rows), bool)

    def begin(self, entry: int, is_monitored: bool) -> None:
        """Look for an echo at the next review. If nothing is known yet, it starts at `entry`."""
        if is_monitored or self.next_estimate is None:
            self.first = entry
        self.is_monitored, self.next_estimate = self.is_monitored or is_monitored, 0

    def start_over(self, entry: int) -> None:
        """After a broken feed, people may work otherwise than they did before it."""
        self.first, self.choice = entry, None
        self.next_estimate = None if self.next_estimate is None else 0

    def review(self, server: Server) -> Rows | None:
        """Estimate anew if that is due. Return the entries whose standing has changed, if many."""
        log = self.log
        if self.next_estimate is None or log.n_entries < self.next_estimate:
            return None
        most = log.capacity if self.echo or server.is_raised else _HONEST_ROWS
        n_rows = min(log.n_entries - self.first, most)
        self.next_estimate = log.n_entries + min(n_rows // 4, _LONGEST_WAIT + n_rows // 16)
        rows = log.latest(n_rows, worst=UNCHECKED)
        if (
            self.is_monitored
            and len(rows) >= _LONGEST_WAIT
            and not rows[-_LONGEST_WAIT:].is_shown().any()
        ):
            self.is_monitored, self.echo, self.choice = False, None, None
            self.first = int(rows.entry[-_LONGEST_WAIT])
            rows = rows[-_LONGEST_WAIT:]
        rows = rows.where(self._is_shown(rows) & rows.drawn(rows.weights(), 0)).scored()
        was_judged = bool(self.echo or self.choice)
        first = self._estimate_echo(rows.where(~is_in_streak(rows)).complete(), server)
        first = min(first, self.first) if self.echo or was_judged else log.n_entries
        if self.is_monitored:
            first = min(first, self._estimate_choice(rows, server))
        elif self.echo and not was_judged:  # from now on it is known what `predict` gave
            self.first, self.next_estimate = log.n_entries, log.n_entries + _LONGEST_WAIT // 2
        elif self.echo is None and n_rows >= _LONGEST_WAIT:
            self.next_estimate = None
        if not len(rows := rows.where(rows.entry >= first)):
            return None
        columns = self.judged(rows, server, is_in_streak(rows))
        old = np.zeros(len(rows), np.int8) if rows.standing is None else rows.standing.copy()
        is_changed = columns["standing"] != old
        is_material = is_changed.sum() >= max(FEWEST_CHANGED, (old < UNCHECKED).sum() / 5)
        log.mark(rows, **columns | ({} if is_material else {"standing": old}))
        return rows[is_changed] if is_material else None

    def _estimate_echo(self, rows: Rows, server: Server) -> int:
        """Return the first entry that the estimate holds for."""
        if not len(rows):
            return self.log.n_entries
        if not are_votes(rows):
            found = echo_in_scores(rows, server.cuts, self.echo, server.is_raised)
            if server.precision is not None and self.is_monitored:
                found = echo_in_blanks(rows, self._note_blanks(), found, self.echo)
            self.echo, start = found
        elif self.echo is None and (rows.position[0] < server.since or not self.is_monitored):
            self.usual_edits, start = None, len(rows) - 1  # a new model may simply be better
        else:
            usual = self.usual_edits
            usual = self._blind_edits(server) if usual is None else usual
            self.echo, start, self.usual_edits = echo_in_votes(rows, usual, self.echo)
        if start:
            self.first = int(rows.entry[start])
        return int(rows.entry[start])

    def _note_blanks(self) -> float:
        """An echo only adds blank rows, so the lowest share in a long run is the honest one."""
        rows = self.log.latest(self.log.capacity, worst=UNCHECKED).complete()
        runs = rows.where(~rows.is_shown()), rows[: len(rows) // 2]
        shares = (
            blank_share(one) for one in runs if self.usually_blank == 1 or len(one) > _LONGEST_WAIT
        )
        self.usually_blank = min([self.usually_blank, *shares])
        return self.usually_blank

    def _blind_edits(self, server: Server) -> np.ndarray | None:
        """Return how often the model errs on the earlier rows, whose tags nobody saw."""
        log, model = self.log, server.model
        rows = log.latest(log.capacity).complete()
        rows = rows.where(
            (rows.entry < self.first) & (rows.position >= server.since) & ~rows.is_shown()
        )
        if (n_tested := min(len(rows) // 5, _MOST_BLIND)) < _FEWEST_BLIND:
            return None
        if len(tested := rows[-n_tested:].scored()) == n_tested:
            return edit_rates(tested.replace(predicted=tested.tested))
        rows = log.with_X(rows, log.inputs)
        try:  # it was trained on them all, so a twin that was not must take the test
            twin, tested = model.learner.blank(), rows[-n_tested:]
            twin.learn_history(rows[:-n_tested])
            return edit_rates(
                tested.replace(predicted=model.threshold.decide(twin.scores(tested.X)))
            )
        except Exception:
            logger.exception("Testing a clone of the model on its history raised an error.")
            return None

    def _estimate_choice(self, rows: Rows, server: Server) -> int:
        """Return the first entry that was chosen, or the next one if none was."""
        log, self.choice = self.log, None
        if len(rows := rows.up_to(CHOSEN)):
            served = log.served_between(rows.position.min(), rows.position.max())[-_MOST_SERVED:]
            served = served.where(~np.isin(served.position, log.broken_positions()))
            self.choice, n_rows = find_choice(rows.position, served, server.cuts)
        return log.n_entries if self.choice is None else int(rows.entry[-n_rows])
