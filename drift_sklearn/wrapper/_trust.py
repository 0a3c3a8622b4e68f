"""Which labels can be trusted: one step of each review.

Each entry of the log has a standing, and all that learns or measures reads the log by it. When
evidence changes the standing of earlier entries, or corrections replace them, the loop is handed a
revision, and undoes what they did.
"""

from typing import NamedTuple

import numpy as np

from .._rows.record import BROKEN, CHOSEN, UNCHECKED, Rows
from .._saving import Component
from ._breaks import MOST_ROWS, Break, find_break
from ._copies import SUSPECT_ROWS, Copies, LastGood
from ._log import Log
from ._sample import FEWEST_CHANGED, Sample
from ._server import Server
from ._signs import BLOCK, NO_LABEL, Signs

_ALERT_ROWS = 256  # entries after a sign, in which reviews come often
# So many ordinary rows outweigh one that was chosen for its scores, and one for its labels.
_REHEARSALS, _REPAIRS = 3, 12
_FEWEST_ROWS, _MANY_ROWS = 256, 4096  # to draw those from
_LIGHT = 0.01  # rows with less weight can do no harm, and are no evidence
_MANY_CORRECTIONS = 200


class Revision(NamedTuple):
    """Entries that have been counted in a way that turned out wrong."""

    rows: Rows
    go_back_to: LastGood | None = None
    fault: str | None = None  # of a feed that has just broken
    are_sound: bool = False  # they end a broken feed, and have yet to be learned


class Trust(Component, kind="trust"):
    """Gives entries their standing as they come, and revises it as evidence grows."""

    def __init__(self, log: Log, is_on: bool, is_trained: bool) -> None:
        self.log, self.is_on, self.signs, self.sample = log, is_on, Signs(), Sample(log)
        self.copies = Copies(log)
        self.awaits_labels = is_on and is_trained
        self.suspect_from: int | None = None  # an entry, like the next one
        self.next_examination = 0
        self.broken: Break | None = None
        self.is_first = False  # the suspects are a trained model's first labels
        self.corrected_after = self.n_corrections = 0  # a tick, and the log's count at that tick

    # Every call

    @property
    def takes_all(self) -> bool:
        """Whether new rows are trusted as they come, until the next sign or review."""
        is_sampled = self.sample.echo or self.sample.choice or self.signs.new_tag != NO_LABEL
        return not (self.awaits_labels or self.broken or is_sampled)

    def copy_if_first(self, rows: Rows, server: Server) -> LastGood | None:
        """A trained model's first labels, and the first for served rows, have no past to go by."""
        may_be_first = not self.sample.is_monitored and rows.position is not None
        if not (self.awaits_labels or (may_be_first and self._are_shown(rows))):
            return None
        return self.copies.of(server)

    def begin(self, kept: LastGood, rows: Rows) -> None:
        """Take the copy that was made before these first rows."""
        self.copies.keep(kept)
        self.suspect_from, self.next_examination = kept.entry, 0
        self.is_first, self.awaits_labels = self.awaits_labels, False
        self.sample.begin(kept.entry, self._are_shown(rows))

    def _are_shown(self, rows: Rows) -> bool:
        return self.is_on and bool(self.log.served_at(rows.position).is_shown().any())

    def with_standing(self, rows: Rows, server: Server) -> Rows:
        """Judge rows that are about to be learned, by what the last review found."""
        if self.broken is not None:
            return rows.replace(standing=np.full(len(rows), BROKEN, np.int8))
        rows = self.sample.with_standing(rows, server)
        return rows if self.signs.new_tag == NO_LABEL else self._with_examples(rows)

    def _with_examples(self, rows: Rows) -> Rows:
        """A run of rows with one new tag is a batch of examples, and so it was chosen."""
        has_tag = rows.labels.columns(np.array([self.signs.new_tag]))[:, 0]
        standing = np.asarray(has_tag * CHOSEN, np.int8)
        if rows.standing is not None:
            standing = np.maximum(standing, rows.standing)
        return rows.replace(standing=standing)

    # Every few dozen rows

    def read_signs(self, server: Server) -> bool:
        """Return whether they call for a review at once."""
        signs, n_entries = self.signs, self.log.n_entries
        is_light = self.log.mean_weight(signs.read_to) < _LIGHT
        if is_light or self.broken is not None or not self.is_on:
            signs.skip(self.log)
            return False
        n_new, last_tag = n_entries - signs.read_to, signs.new_tag
        has_skill_fallen, have_errors_moved = signs.read(self.log)
        is_suspect = has_skill_fallen or (have_errors_moved and self.sample.echo is None)
        if has_skill_fallen and self.sample.choice is not None:
            signs.skill.go_back()  # chosen rows are no measure of what is usual
        if have_errors_moved or self.sample.choice or (has_skill_fallen and self.sample.echo):
            self.sample.begin(max(n_entries - BLOCK, 0), False)
        if signs.new_tag != NO_LABEL and self._is_whole_stream(signs.run_length):
            signs.new_tag = NO_LABEL
        if signs.new_tag not in (NO_LABEL, last_tag):
            is_suspect, n_new = True, signs.run_length
        if is_suspect:
            self._choose_copy(server, is_new_trouble=has_skill_fallen)
            if self.suspect_from is None or not self.is_alert:
                self.suspect_from, self.next_examination, self.is_first = n_entries, 0, False
        if signs.new_tag != NO_LABEL:
            rows = self._ordinary(_REPAIRS * n_new, n_entries - signs.run_length)
            server.rehearse(rows, only_about=signs.new_tag)
        elif self.sample.choice is not None:
            n_chosen = len(self.log.latest(n_new, worst=CHOSEN)) - len(self.log.latest(n_new))
            server.rehearse(self._ordinary(_REHEARSALS * n_chosen, n_entries - n_new))
        return is_suspect or have_errors_moved

    def _is_whole_stream(self, n_entries: int) -> bool:
        """Whether the last entries are most of the rows that were served, so nobody chose them."""
        rows = self.log.latest(n_entries, worst=UNCHECKED)
        return bool(len(rows) and rows.is_shown().all() and np.ptp(rows.position) < 2 * len(rows))

    def outweigh(self, server: Server, n_broken: int, first: int) -> None:
        """Repair a model that has learned some broken entries, from `first` on."""
        n_own = first - server.since  # older rows may be from before a change
        among = int(np.clip(n_own, _FEWEST_ROWS, _MANY_ROWS))
        server.rehearse(self._ordinary(_REPAIRS * n_broken, first, among))

    def _ordinary(self, n_rows: int, before: int, among: int = _MANY_ROWS) -> Rows:
        return self.log.to_learn(self.log.draw(min(n_rows, _MANY_ROWS), before, among))

    def before_swap(self, server: Server) -> None:
        self._choose_copy(server, is_new_trouble=self.suspect_from is None)
        self.copies.note_swap()

    def _choose_copy(self, server: Server, is_new_trouble: bool) -> None:
        # Corrections look like a change, to a model that has learned what they replace.
        is_corrected = self.log.n_corrections > self.n_corrections + BLOCK // 4
        if self.is_on and not (is_corrected and self.copies.last_good):
            self.copies.choose(server, is_new_trouble)

    # The review

    @property
    def is_alert(self) -> bool:
        if self.suspect_from is None:
            return self.broken is not None
        return self.log.n_entries < self.suspect_from + _ALERT_ROWS

    def review(self, server: Server) -> Revision | None:
        if self.broken is not None:
            return self._look_for_sound_rows(self.broken, server)
        if self.suspect_from is not None and self.log.n_entries >= self.suspect_from + SUSPECT_ROWS:
            self.suspect_from = None
        if self.suspect_from is None:  # in an echo, too few sound rows come to repair a late copy
            self.copies.let_go(server, renews=self.sample.echo is not None)
        if revision := self._look_for_break() or self._mark_examples():
            return revision
        if self.is_on:
            self.copies.keep_spare(server)
        rows = self.sample.review(server)
        return None if rows is None else Revision(rows, self.copies.from_before(rows))

    def _mark_examples(self) -> Revision | None:
        """Mark the first rows of a run, which came before it showed."""
        if self.signs.new_tag == NO_LABEL:
            return None
        rows = self.log.latest(self.log.n_entries - self.signs.read_to + self.signs.run_length)
        if not len(rows := self._with_examples(rows)) or not rows.standing.any():
            return None
        rows = rows.where(rows.standing == CHOSEN)
        self.log.mark(rows, standing=rows.standing)
        return Revision(rows)

    def _look_for_break(self) -> Revision | None:
        log, kept = self.log, self.copies.last_good
        if self.suspect_from is None or kept is None or log.n_entries < self.next_examination:
            return None
        n_since = log.n_entries - self.suspect_from
        self.next_examination = log.n_entries + n_since // 3
        rows = self._latest_sound(2 * n_since + MOST_ROWS)
        if (found := find_break(rows, kept.server.model, log, self.is_first)) is None:
            return None
        rows = rows.where(rows.entry >= found.first)
        log.mark(rows, standing=np.full(len(rows), BROKEN, np.int8))
        self.broken, self.suspect_from = found, None
        self.signs.skill.go_back()
        self.signs.new_tag, self.next_examination = NO_LABEL, log.n_entries + MOST_ROWS // 8
        return Revision(rows, self.copies.from_before(rows), found.fault)

    def _latest_sound(self, n_rows: int) -> Rows:
        """Return the last rows that count, reaching back past any that are broken or light."""
        for n_entries in (n_rows, self.log.capacity):
            rows = self.log.latest(n_entries, worst=UNCHECKED)
            if len(rows := rows.where(rows.weights() >= _LIGHT)) >= 0.75 * n_rows:
                break
        return rows[-n_rows:]

    def _look_for_sound_rows(self, broken: Break, server: Server) -> Revision | None:
        log, n_broken = self.log, self.log.n_entries - broken.first
        rows = log.latest(min(n_broken, 2 * MOST_ROWS), worst=BROKEN)
        if probes := log.n_entries >= self.next_examination:
            self.next_examination = log.n_entries + MOST_ROWS // 8
        if not (n_sound := broken.count_sound(rows, log.latest(n_broken + MOST_ROWS), log, probes)):
            return None
        rows = rows[-n_sound:]
        self.sample.start_over(int(rows.entry[0]))
        log.mark(rows, **(columns := self.sample.judged(rows, server)))
        self.copies.keep(LastGood(server.copy(), int(rows.entry[0]), log.n_rows))
        self.broken, self.suspect_from, self.is_first = None, log.n_entries, False
        return Revision(rows.replace(**columns), are_sound=True)

    def review_corrections(self, server: Server) -> Revision | None:
        """Say what corrections call for, once there are enough to be worth the work."""
        log = self.log
        if self.broken is not None:
            return self._look_for_sound_rows(self.broken, server)
        if (n_new := log.n_corrections - self.n_corrections) < FEWEST_CHANGED:
            return None
        old = log.replaced(self.corrected_after, log.n_ticks)
        if len(old) and n_new < min(_MANY_CORRECTIONS, (log.n_entries - old.entry[0]) / 4):
            return None
        self.corrected_after, self.n_corrections = log.n_ticks, log.n_corrections
        return Revision(old, self.copies.for_corrections(old)) if len(old) else None
