"""The one record of what was served and what came back."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np

from .._input.identity import hash_ids
from .._rows.growing import Blocks, Table
from .._rows.label_map import LabelMap
from .._rows.record import BROKEN, CHOSEN, NEW, NO_TIME, TRUSTED, UNCHECKED, Rows
from .._rows.scores import no_scores
from .._rows.sparse import SparseRows
from .._rows.tables import as_run
from .._saving import Component, Plain
from .._support.changes import Changes
from ..reporting import Archive
from ._index import WAITING, Index, label_states
from ._memory import Memory

ROWS_KEPT = 16_384  # as far back as the longest window of a detector reaches
MOST_SCORES = 2**25  # past that the oldest are dropped, though their rows still wait
ROWS_TO_TUNE_AGAIN = 8192  # entries that keep the inputs of the second stage
_SLACK = 8192  # rows too many, before a table is copied without them

_SERVED = (
    "position",
    "tick",
    "time",
    "given_id",
    "scores",
    "predicted",
    "held_back",
    "stage_inputs",
    "is_unscored",
    "standing",
)
_LABELLED = (
    *("position", "tick", "time", "id", "given_id", "labels", "is_partial", "known", "weight"),
    *("tested", "is_unscored", "is_correction"),
    *("standing", "unchecked_share", "share_error", "stands_for"),
)
_REWRITTEN = (
    *("corrected_at", "is_unscored"),
    *("standing", "unchecked_share", "share_error", "stands_for"),
)
_NO_NUMBERS = np.empty(0, np.int64)


class Batch(NamedTuple):
    """A call's labelled rows, sorted out."""

    rows: Rows  # those that bring news, in the order in which they are to be learned
    repeats: np.ndarray  # the positions of those whose labels the log has, or NEW if forgotten
    order: np.ndarray | None  # where each of the caller's rows lies in those two, end to end
    resent: Rows | None = None  # all of the caller's rows, if some replace the labels of an id

    def are_callers_first(self, n_taken: int) -> bool:
        """Whether the first of `rows` are also the caller's first, so that it can resume."""
        if self.order is None or self.rows.place is not None:
            return self.rows.are_callers_first(n_taken)
        is_taken = self.order[self.order < len(self.rows)] < n_taken
        return not (is_taken[1:] > is_taken[:-1]).any()


class Log(Component, kind="log"):
    """Two tables that grow at the end, with an index by id and by features.

    `served` has each row's scores, in order of position. `labelled` has an entry for each row's
    labels and for each correction, in the order they came. Ticks tell how the two interleave, so
    the log can be read as it stood at any of them. `features` and `inputs` hold the latest
    entries' rows as the user gave them and as the model reads them; mostly they are one object.
    Entries that are dropped go into the `archive`. The `memory` of similar rows follows the rest.
    """

    _served: Table
    _labelled: Table
    _n_needed: int  # the served rows that were kept when they were last trimmed

    def __init__(self, features: Blocks, inputs: Blocks, memory: Memory | None = None) -> None:
        self.features, self.inputs, self.memory = features, inputs, memory
        self.index, self.archive = Index(), Archive()
        self.n_ticks = self.n_dropped = self.n_corrections = 0
        no_labels = SparseRows.empty(0)
        empty = Rows(0, position=_NO_NUMBERS, tick=_NO_NUMBERS)
        served = empty.replace(scores=no_scores(0), predicted=no_labels)
        self._set_tables(served, empty.replace(labels=no_labels, tested=no_labels))

    @property
    def n_rows(self) -> int:
        return self.index.n_rows

    @property
    def n_entries(self) -> int:
        return self.n_dropped + self._labelled.size

    @property
    def capacity(self) -> int:
        return max(ROWS_KEPT, self.features.capacity)

    # Writing

    def add_served(self, rows: Rows, hashes: np.ndarray, cut: float) -> None:
        """Log rows that wait for labels, with `hashes` of their features. Their ids are new."""
        rows.position = self.index.add(rows.size, hashes, rows.id)
        rows.tick = self._next_ticks(rows.size)
        slots = self._add_to_served(rows, cut)
        self._served.column("is_monitored", bool)[slots] = True

    def _add_to_served(self, rows: Rows, cut: float) -> slice:
        self._served.append(rows)
        slots = slice(self._served.size - rows.size, self._served.size)
        self._served.column("cut", np.float32)[slots] = cut
        return slots

    def sort_out(self, rows: Rows) -> Batch:
        """Find the position of each labelled row that the log knows. Changes nothing."""
        if rows.id is None and not self.index.n_waiting:
            return Batch(rows, _NO_NUMBERS, None)
        given, (rows, order) = rows, _without_repeated_ids(rows)
        resent = None if order is None else given
        positions, states, is_plain = self.index.find(rows.id, rows.X)
        rows = rows.replace(position=positions)
        if (is_forgotten := self.index.are_forgotten(rows.id)) is not None:
            positions[is_forgotten], is_plain = NEW, False
        if is_plain:
            return Batch(rows, _NO_NUMBERS, order, resent)
        is_known = positions != NEW
        is_labelled = is_known & (states != WAITING)
        is_repeat = is_labelled & (states == label_states(rows))
        if (is_correction := is_labelled & ~is_repeat).any():
            rows.is_correction, resent = is_correction, given
        if is_forgotten is not None:
            is_repeat |= is_forgotten
        # Late labels often come grouped by tag, so they are learned in the order of serving.
        ranks, late = np.arange(len(rows)), np.flatnonzero(is_known & ~is_repeat)
        ranks[late] = late[positions[late].argsort()]
        places = np.r_[ranks[~is_repeat], ranks[is_repeat]].argsort()
        order = places if order is None else places[order]
        return Batch(rows[ranks[~is_repeat]], positions[is_repeat], order, resent)

    def add_labelled(self, rows: Rows, cut: float = np.nan) -> Rows:
        """Log rows that have been learned, and return them with their positions."""
        n_known, rows = self.n_rows, rows.replace(tick=self._next_ticks(rows.size))
        rows.position = self.index.label(rows)
        if n_new := self.n_rows - n_known:
            self._add_to_served(rows if n_new == rows.size else rows[rows.position >= n_known], cut)
        if rows.is_correction is not None:
            self._count_corrections(rows)
        if self.memory is not None:
            if rows.id is None and n_new < rows.size and self._served.has("given_id"):
                rows.given_id = self.served_at(rows.position).given_id
            self.memory.add(rows, self.n_entries, n_known)
        self._labelled.append(rows)
        if rows.is_correction is not None:
            self._link_corrections(rows.position)
        self.inputs.append(rows.X, rows.size)
        if self.features is not self.inputs:
            self.features.append(rows.given_X, rows.size)
        return rows

    def skip(self, n_rows: int) -> None:
        """Count rows of history that are too old to keep."""
        self.index.add(n_rows)
        self.n_dropped += n_rows
        for blocks in {self.features, self.inputs}:
            blocks.skip(n_rows)

    def _next_ticks(self, n_rows: int) -> np.ndarray:
        self.n_ticks += n_rows
        return np.arange(self.n_ticks - n_rows + 1, self.n_ticks + 1)

    def _count_corrections(self, rows: Rows) -> None:
        """A row whose earlier labels the archive has counted must not be scored again."""
        old = self._labelled.rows
        kept = Rows(len(old), position=old.position, is_unscored=old.is_unscored).scored()
        is_lost = rows.is_correction & ~np.isin(rows.position, kept.position)
        rows.is_unscored = is_lost if rows.is_unscored is None else is_lost | rows.is_unscored
        self.n_corrections += int(rows.is_correction.sum())

    def _link_corrections(self, positions: np.ndarray) -> None:
        """Note which entries of these rows have been replaced. Broken labels replace none."""
        corrected_at, rows = self._labelled.column("corrected_at", np.int64), self._labelled.rows
        next_ticks: dict[int, int] = {}
        for slot in np.flatnonzero(np.isin(rows.position, positions))[::-1].tolist():
            corrected_at[slot] = next_ticks.get(rows.position[slot], 0)
            if rows.standing is None or rows.standing[slot] != BROKEN:
                next_ticks[rows.position[slot]] = rows.tick[slot]

    def mark(self, rows: Rows, **columns: np.ndarray) -> None:
        """Revise how far entries are trusted."""
        for name, values in columns.items():
            self._labelled.column(name, values.dtype)[rows.entry - self.n_dropped] = values
        if rows.is_correction is not None:
            self._link_corrections(rows.position[rows.is_correction])
        if self.memory is not None:
            self.memory.mark(rows, columns["standing"])

    def replayed(self, rows: Rows) -> Rows:
        """Keep the entries of a second pass over a file, whose scores would flatter the model."""
        if self.memory is None:
            return rows[:0]
        rows = rows.without_corrections().scored()
        is_repeat = self.memory.are_repeats(rows.entry)
        return rows.where(is_repeat & self.memory.is_replay(rows.entry[is_repeat]))

    def unscore(self, rows: Rows) -> None:
        """Leave entries out of all scores."""
        self._labelled.column("is_unscored", bool)[rows.entry - self.n_dropped] = True

    def set_statistic(self, positions: np.ndarray, statistic: np.ndarray) -> None:
        slots, is_kept = self._served.slots("position", positions)
        self._served.column("statistic", float)[slots[is_kept]] = statistic[is_kept]

    def relabel(self, label_map: LabelMap) -> None:
        """Rewrite all rows as if labels had been merged or retired from the start."""
        self.archive.relabel(label_map, self.latest(self.capacity).scored())
        served, labelled = (label_map.fold_rows(one.rows) for one in (self._served, self._labelled))
        self._set_tables(served, labelled)
        self.index.label(labelled)  # so that labels sent again are no correction
        if self.memory is not None:
            self.memory.relabel(label_map)

    def locate(self, ids: list[int | str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the rows that have these ids, and their entries' numbers."""
        labelled, positions = self._labelled.rows, [self.index.positions_of(hash_ids(ids))]
        # The index lacks the id of a row that was served without one.
        names = set(map(str, ids))
        for rows in (labelled, *([] if self.memory is None else [self.memory.rows])):
            if rows.given_id is not None:
                is_named = [one is not None and str(one) in names for one in rows.given_id]
                positions.append(rows.position[np.array(is_named, bool)])
        found = np.setdiff1d(np.concatenate(positions), NEW)
        return found, self.n_dropped + np.flatnonzero(np.isin(labelled.position, found))

    def erase(
        self, ids: np.ndarray, positions: np.ndarray, entries: np.ndarray, changes: Changes
    ) -> None:
        """Remove the features and ids of located rows. Their entries stay, for the scores.

        The detectors must have read them. Rows with these hashed `ids` are refused from now on.
        """
        log = changes.draft(self)
        for blocks in {self.features, self.inputs}:
            changes.draft(blocks).remove(entries)
        served, labelled = self._needed(), self._labelled.rows
        if labelled.id is not None:
            ids = np.r_[ids, labelled.id[entries - self.n_dropped]]
        changes.draft(self.index).forget(positions, ids)
        if not len(positions):
            return
        if self.memory is not None:
            changes.draft(self.memory).remove(positions)
        served = served.where(~np.isin(served.position, np.setdiff1d(positions, labelled.position)))
        log._set_tables(_without_ids(served, positions), _without_ids(labelled, positions))

    def trim(self) -> None:
        """Let go of old entries, once all of them have been reviewed."""
        self.features.trim()
        self.inputs.trim()
        if self.memory is not None:
            self.memory.trim()
        if (n_old := len(self._labelled) - self.capacity) > _SLACK:
            self.archive.add(self._read(np.arange(n_old), None, UNCHECKED))
            self._labelled = Table(self._labelled.rows[n_old:], _LABELLED)
            self.n_dropped += n_old
        self.trim_served()

    def trim_served(self) -> None:
        """Let go of the scores that nothing needs, once the detectors have read them."""
        if len(self._served) > 2 * self._n_needed + _SLACK:
            if len(needed := self._needed()) < len(self._served):
                self._served = Table(needed, _SERVED)
            self._n_needed = len(needed)

    def _needed(self) -> Rows:
        rows = self._served.rows
        sizes = rows.scores.sizes()
        if rows.stage_inputs is not None:
            sizes += 4 * rows.stage_inputs.sizes()
        is_kept = self.index.is_waiting(rows.position)
        is_kept &= np.cumsum((sizes * is_kept)[::-1])[::-1] <= MOST_SCORES
        labelled = self._labelled.rows.position
        if (inputs := rows.stage_inputs) is not None:
            has_inputs = is_kept | np.isin(rows.position, labelled[-ROWS_TO_TUNE_AGAIN:])
            rows.stage_inputs = inputs.where(np.repeat(has_inputs, inputs.sizes()))
        return rows.where(is_kept | np.isin(rows.position, labelled))

    # Reading. Labelled rows come with what was served for them, as they stood at the tick `until`.
    # Those whose standing is worse than `worst` are left out.

    def served_after(self, tick: int) -> Rows:
        """Return the stream's rows. Examples that came with their labels are no part of it."""
        rows = self._served.rows
        rows = rows[rows.tick.searchsorted(tick, "right") :]
        return rows if rows.standing is None else rows.where(rows.standing != CHOSEN)

    def served_between(self, first: int, last: int) -> Rows:
        rows = self._served.rows
        return rows[slice(*rows.position.searchsorted([first, last + 1]))]

    def served_at(self, positions: np.ndarray) -> Rows:
        """Return what was served, or where that is no longer known, rows that are unscored."""
        rows, (slots, is_kept) = self._served.rows, self._served.slots("position", positions)
        if is_kept.all():
            return rows[as_run(slots)]
        kept, unscored = rows[slots[is_kept]], Rows(1, is_unscored=np.ones(1, bool))
        return Rows.join([kept, unscored])[np.where(is_kept, is_kept.cumsum() - 1, len(kept))]

    def waiting(self, n_rows: int) -> Rows:
        rows = self._served.rows
        return rows[np.flatnonzero(self.index.is_waiting(rows.position))[-n_rows:]]

    def entries(self, after: int, until: int | None = None) -> Rows:
        """Return the entries between two ticks, also those that have been corrected since."""
        return self._read(np.arange(self._n_until(after), self._n_until(until)), 0)

    def tail(self, entry: int) -> tuple[SparseRows, SparseRows, int, int]:
        """Return the labels and what was tested, and where the entries from `entry` on lie."""
        table = self._labelled
        return (
            table.sets("labels"),
            table.sets("tested"),
            max(entry - self.n_dropped, 0),
            table.size,
        )

    def mean_weight(self, entry: int) -> float:
        """Return that of the entries from `entry` on."""
        if not (table := self._labelled).has("weight"):
            return 1.0
        return float(
            table.column("weight", float)[max(entry - self.n_dropped, 0) : table.size].mean()
        )

    def broken_positions(self) -> np.ndarray:
        rows = self._labelled.rows
        return _NO_NUMBERS if rows.standing is None else rows.position[rows.standing == BROKEN]

    def last_entries(self, positions: np.ndarray) -> np.ndarray:
        """Return the number of each row's latest entry, or -1 if none is kept."""
        kept = self._labelled.column("position", np.int64)[: len(self._labelled)]
        slots = np.flatnonzero(np.isin(kept, positions))
        latest = dict(zip(kept[slots].tolist(), (self.n_dropped + slots).tolist(), strict=True))
        return np.array([latest.get(one, -1) for one in positions.tolist()])

    def n_entries_at(self, tick: int) -> int:
        return self.n_dropped + self._n_until(tick)

    def first_labelled(self, after: int, until: int) -> int:
        """Return the lowest position among those entries, which is far quicker to find."""
        positions = self._labelled.column("position", np.int64)
        return positions[self._n_until(after) : self._n_until(until)].min(initial=self.n_rows)

    def replaced(self, after: int, until: int) -> Rows:
        """Return the entries that were corrected between two ticks."""
        ticks = (
            self._labelled.column("corrected_at", np.int64) if self.n_corrections else _NO_NUMBERS
        )
        return self._read(np.flatnonzero((ticks > after) & (ticks <= until)), 0)

    def latest(self, n_entries: int, until: int | None = None, worst: int = TRUSTED) -> Rows:
        """Return the labelled rows among the last entries, in the order that their labels came."""
        stop = self._n_until(until)
        return self._read(np.arange(max(stop - n_entries, 0), stop), until, worst)

    def draw(self, n_rows: int, before: int, among: int) -> Rows:
        """Pick trusted entries at random, `among` the last ones before the entry `before`."""
        first = max(self.features.first, self.inputs.first, self.n_dropped)
        slots = self._current(np.arange(first, before) - self.n_dropped, None, TRUSTED)[-among:]
        rng = np.random.default_rng(self.n_entries)
        return self._read(rng.choice(slots, n_rows) if len(slots) else slots, None)

    def since(
        self,
        position: int,
        until: int | None = None,
        among: int | None = None,
        worst: int = TRUSTED,
    ) -> Rows:
        """Return the labelled rows from `position` on, in order, `among` the last entries."""
        slots = self._slots_since(position, until, among)
        return self._read(slots, until, worst).in_order()

    def first_entry_since(self, position: int) -> int:
        """Return the number of the first entry whose row came at `position` or later."""
        slots = self._slots_since(position, None, None)
        return self.n_dropped + int(slots[0]) if len(slots) else self.n_entries

    def count_since(self, position: int, until: int | None = None) -> int:
        slots = self._slots_since(position, until, None)
        return len(self._current(slots, until, TRUSTED))

    def with_X(self, rows: Rows, source: Blocks) -> Rows:
        """Give labelled rows their `features` or `inputs`. Those that have none are left out."""
        rows = rows.where(source.holds(rows.entry))
        return rows.replace(X=source.take(rows.entry)) if len(rows) else rows

    def to_learn(self, rows: Rows) -> Rows:
        """Return labelled rows as they came in, for the server to learn them again."""
        rows = self.with_X(rows.where(self.features.holds(rows.entry)), self.inputs)
        if self.features is not self.inputs and len(rows):
            rows.given_X = self.features.take(rows.entry)
        names = "X", "given_X", "id", "entry", "labels", "is_partial", "known", "weight", "standing"
        return Rows(len(rows), **{name: getattr(rows, name) for name in names})

    def time_of(self, position: int, until: int | None) -> int:
        for rows in (
            self.served_at(np.array([position])),
            self._labelled.rows[: self._n_until(until)],
        ):
            if rows.time is not None:
                times = rows.time[(rows.position == position) & (rows.time != NO_TIME)]
                if len(times):
                    return int(times[0])
        return self.archive.time_near(position)

    def _n_until(self, tick: int | None) -> int:
        ticks = self._labelled.column("tick", np.int64)[: len(self._labelled)]
        return len(ticks) if tick is None else int(ticks.searchsorted(tick, "right"))

    def _slots_since(self, position: int, until: int | None, among: int | None) -> np.ndarray:
        stop = self._n_until(until)
        start = max(stop - (among or self.capacity), 0)
        positions = self._labelled.column("position", np.int64)[start:stop]
        return start + np.flatnonzero(positions >= position)

    def _current(self, slots: np.ndarray, until: int | None, worst: int) -> np.ndarray:
        if self._labelled.has("standing"):
            slots = slots[self._labelled.column("standing", np.int8)[slots] <= worst]
        if not self.n_corrections:
            return slots
        corrected_at = self._labelled.column("corrected_at", np.int64)[slots]
        return slots[
            (corrected_at == 0) | (corrected_at > (self.n_ticks if until is None else until))
        ]

    def _read(self, slots: np.ndarray, until: int | None, worst: int = TRUSTED) -> Rows:
        slots = self._current(slots, until, worst)
        rows = self._labelled.rows[as_run(slots)]
        served = self.served_at(rows.position)
        both = served.replace(**rows.columns(), entry=self.n_dropped + slots)
        if served.is_unscored is not None and rows.is_unscored is not None:
            both.is_unscored = served.is_unscored | rows.is_unscored
        if served.time is not None and rows.time is not None:  # a row keeps its first date
            both.time = np.where(served.time == NO_TIME, rows.time, served.time)
        if served.given_id is not None and rows.given_id is not None:
            both.given_id = np.where(np.equal(rows.given_id, None), served.given_id, rows.given_id)  # type: ignore[call-overload]
        return both

    def backup(self, rows: Rows) -> Callable[[], None]:
        """Return a function that undoes all that is logged from now on for these rows.

        The tables only grow, so views of them will do, but for the columns that are updated.
        """
        served, labelled = self._served.rows, self._labelled.rows
        for table, name in ((served, "statistic"), *((labelled, one) for one in _REWRITTEN)):
            setattr(table, name, copy(getattr(table, name)))
        blocks = {one: one.copy() for one in (self.features, self.inputs)}
        state = super().state() | {
            "served": served,
            "labelled": labelled,
            "archive": copy(self.archive),
        }
        state |= {"features": blocks[self.features], "inputs": blocks[self.inputs]}
        undo_index, undo_memory = self.index.backup(rows), self.memory and self.memory.backup()

        def undo() -> None:
            undo_index()
            if undo_memory:
                undo_memory()
            self.restore(state)

        return undo

    def state(self) -> Plain:
        return super().state() | {"served": self._needed(), "labelled": self._labelled.rows}

    def restore(self, state: Plain) -> None:
        self._set_tables(state.pop("served"), state.pop("labelled"))
        super().restore(state)

    def _set_tables(self, served: Rows, labelled: Rows) -> None:
        self._served, self._n_needed = Table(served, _SERVED), len(served)
        self._labelled = Table(labelled, _LABELLED)


def _without_ids(rows: Rows, positions: np.ndarray) -> Rows:
    is_gone, columns = np.isin(rows.position, positions), rows.columns()
    blanks = {"id": 0, "given_id": None}
    return rows.replace(
        **{
            name: np.where(is_gone, blanks[name], columns[name])
            for name in blanks
            if name in columns
        }
    )


def _without_repeated_ids(rows: Rows) -> tuple[Rows, np.ndarray | None]:
    """Keep each id's last labels in the place of its first, and say where each row went."""
    if rows.id is None or len(set(ids := rows.id.tolist())) == rows.size:
        return rows, None
    last_rows = dict(zip(ids, range(rows.size), strict=True))
    places = dict(zip(last_rows, range(rows.size), strict=False))
    return rows[np.array([*last_rows.values()])], np.array([places[one] for one in ids])
