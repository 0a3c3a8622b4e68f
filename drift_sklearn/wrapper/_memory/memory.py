"""The words and tags of the log's latest trusted rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._input.identity import fingerprints
from ..._input.space import LabelSpace
from ..._rows.growing import Table
from ..._rows.label_map import LabelMap
from ..._rows.record import BROKEN, CHOSEN, TRUSTED, Rows
from ..._rows.sparse import NO_INDICES, SparseRows
from ..._rows.tables import Features
from ..._saving import Component, Plain
from .index import Entries, WordIndex
from .words import words_in_numbers, words_in_text, words_of

MOST_ROWS = 32_768
_IN_DOUBT = 4096  # rows that have no vote are kept so long, since they may yet be trusted
_LIGHT, _COMMON = 0.05, 0.005  # a weight, and a share of all rows
_FEWEST_REPLAYED = 16
_N_BUCKETS, _N_NAME_BUCKETS = 2**18, 2**15
_COLUMNS = (
    *("entry", "position", "given_id", "digest", "words"),
    *("labels", "weight", "is_partial", "standing"),
)


class Evidence(NamedTuple):
    """What the memory says about some rows. The shares of one tag in a row are to be added up."""

    words: SparseRows
    votes: tuple[Entries, Entries]  # of all neighbours, and of the close ones
    names: Entries  # how much of a tag's name is in the text

    @classmethod
    def none(cls, n_rows: int) -> "Evidence":
        words = SparseRows.empty(n_rows)
        none = np.empty(0, np.float32), NO_INDICES, words.bounds
        return cls(words, (none, none), none)


class Memory(Component, kind="memory"):
    """Keeps the last `size` entries that have a vote. The log tells it each one's standing.

    It outlasts the log's own rows, so that a long run of untrusted labels cannot empty it.
    """

    size: int
    reads_text: bool
    labels: LabelSpace
    _table: Table
    _index: WordIndex
    _latest: SparseRows  # the words that were indexed last
    _names: WordIndex

    def __init__(self, size: int, reads_text: bool, labels: LabelSpace) -> None:
        none, nothing = np.empty(0, np.int64), SparseRows.empty(0)
        rows = Rows(0, entry=none, position=none, words=nothing, labels=nothing)
        self.restore({"size": size, "reads_text": reads_text, "labels": labels, "rows": rows})

    @classmethod
    def of_texts(cls, rows: Rows, labels: LabelSpace) -> "Memory":
        memory = cls(len(rows), True, labels)
        memory._append(rows.replace(words=memory.words(rows.X)))
        return memory

    @property
    def rows(self) -> Rows:
        return self._table.rows

    def words(self, X: Features) -> SparseRows:
        return words_in_text(X) if self.reads_text else words_in_numbers(X)

    def words_at(self, entries: np.ndarray) -> SparseRows:
        """Return the words of entries, or none for those that it has let go of."""
        slots, is_kept = self._table.slots("entry", entries)
        words = self._table.sets("words")[: len(self._table)][slots[is_kept]]
        words.bounds = words.bounds[np.r_[0, is_kept.cumsum()]]
        return words

    # Reading

    def are_repeats(self, entries: np.ndarray) -> np.ndarray:
        """Mark the entries that were never served, and have the features of an earlier one.

        The model may have had their labels, as in a second pass over a file. A row that is very
        common is no such repeat, since the rows to come will be like it.
        """
        slots, is_kept = self._table.slots("entry", entries)
        digests = self._table.column("digest", np.int64)[: self._table.size]
        asked, ends = digests[slots[is_kept]], np.zeros(2**16, bool)
        ends[asked[asked != 0].astype(np.uint16)] = True  # spares sorting all of them
        alike = np.flatnonzero(ends.take(digests.astype(np.uint16)) & (digests != 0))
        _, firsts, kinds, counts = np.unique(
            digests[alike], return_index=True, return_inverse=True, return_counts=True
        )
        is_repeat = counts[kinds] < _COMMON * len(digests)
        is_repeat[firsts] = False
        return is_kept & np.isin(slots, alike[is_repeat])

    def is_replay(self, repeats: np.ndarray) -> bool:
        """Whether entries that are repeats mostly follow each other, as they did the first time."""
        if not _are_mostly_in_turn(repeats):
            return False
        digests = self._table.column("digest", np.int64)[: self._table.size]
        _, firsts, kinds = np.unique(digests, return_index=True, return_inverse=True)
        return _are_mostly_in_turn(firsts[kinds[self._table.slots("entry", repeats)[0]]])

    def evidence(self, rows: Rows, first_entry: int, n_labels: int, in_turn: bool) -> Evidence:
        """Ask the entries from `first_entry` on. A row that is an entry asks only earlier ones.

        New rows that are learned `in_turn` also ask those before them in `rows`.
        """
        words, n_kept = self.words(rows.X), self._table.size
        first = self._first_slot(first_entry)
        if rows.entry is not None:
            stops = self._table.slots("entry", rows.entry)[0]
        elif in_turn and rows.size > 1:
            self._index_rows(words, _say_of(rows))
            self._table.append(Rows(rows.size, labels=rows.labels))
            stops = np.arange(n_kept, self._table.size)
        else:
            stops = np.array([n_kept] * rows.size)
        try:
            votes = self._index.search(words, first, stops, self._table.sets("labels"))[1]
        finally:
            if self._table.size > n_kept:  # the log will bring them, with their positions
                self._table.cut(n_kept)
        return Evidence(words, votes, self._names_in(words, n_labels))

    def similar(self, X: Features, first_entry: int) -> tuple[Rows, np.ndarray]:
        """Return its rows, and for each row of `X` those of them that vote, padded with -1."""
        words, first = self.words(X), self._first_slot(first_entry)
        stops = np.full(len(words), len(self._table))
        neighbours = self._index.search(words, first, stops, self._table.sets("labels"))[0]
        return self.rows.replace(words=None), neighbours

    def _names_in(self, words: SparseRows, n_labels: int) -> Entries:
        n_indexed = self._names.n_rows
        if n_indexed < n_labels and self.reads_text and self.labels.names is not None:
            # The stage has learned what the first names are worth, so a new one changes nothing.
            self._names.add(words_of(map(str, self.labels.first_names(n_indexed, n_labels))))
        return self._names.matches(words)

    def _first_slot(self, entry: int) -> int:
        return int(self._table.slots("entry", np.array([entry]))[0][0]) if entry else 0

    # Following the log

    def add(self, rows: Rows, first_entry: int, first_new: int) -> None:
        """Take the next entries. Rows from the position `first_new` on came with their labels."""
        X, entries = rows.as_given().X, np.arange(first_entry, first_entry + rows.size)
        rows = rows.replace(entry=entries)
        if rows.words is None:
            rows.words = self.words(X)
        if rows.position[rows.position.argmax()] >= first_new:
            rows.digest = fingerprints(X) * (rows.position >= first_new)
        self._append(rows)
        if rows.is_correction is not None:
            self._weigh(rows.position[rows.is_correction])

    def _append(self, rows: Rows) -> None:
        self._index_rows(rows.words, _say_of(rows))
        self._table.append(rows)

    def _index_rows(self, words: SparseRows, say: np.ndarray | float) -> None:
        """Index the rows that come next in the table, unless they were indexed when served."""
        if self._index.n_rows > self._table.size and words is not self._latest:
            self._keep(self.rows)  # those never came
        if self._index.n_rows == self._table.size:
            self._index.add(words)
        self._index.say[self._table.size :], self._latest = say, words

    def mark(self, rows: Rows, standing: np.ndarray) -> None:
        """Rows that turn out to be chosen keep their vote, for the sake of a new tag's examples."""
        slots, is_kept = self._table.slots("entry", rows.entry)
        standing = np.where(standing == CHOSEN, TRUSTED, standing)
        self._table.column("standing", np.int8)[slots[is_kept]] = standing[is_kept]
        self._weigh(rows.position)

    def _weigh(self, positions: np.ndarray) -> None:
        """Give the vote of each of these rows to its latest labels. Broken ones replace none."""
        rows = self._table.rows.replace(words=None, labels=None)
        slots = np.flatnonzero(np.isin(rows.position, positions))
        self._index.say[slots] = 0
        if rows.standing is not None:
            slots = slots[rows.standing[slots] != BROKEN]
        latest = slots[::-1][np.unique(rows.position[slots[::-1]], return_index=True)[1]]
        self._index.say[latest] = _say_of(rows[latest])

    def relabel(self, label_map: LabelMap) -> None:
        self._keep(label_map.fold_rows(self.rows))

    def remove(self, positions: np.ndarray) -> None:
        self._keep(self.rows.where(~np.isin(self.rows.position, positions)))

    def trim(self) -> None:
        n_recent = min(self.size, _IN_DOUBT)
        if (n_rows := len(self._table)) > 1.25 * self.size + n_recent:
            is_kept = np.arange(n_rows) >= n_rows - n_recent
            is_kept[np.flatnonzero(self._index.say[:n_rows])[-self.size :]] = True
            self._keep(self._table.rows[is_kept])

    def backup(self) -> Callable[[], None]:
        """Return a function that undoes all that happens from now on."""
        rows = self._table.rows
        rows.standing = None if rows.standing is None else rows.standing.copy()
        return lambda: self.restore({"rows": rows})

    def state(self) -> Plain:
        return super().state() | {"rows": self._table.rows}

    def restore(self, state: Plain) -> None:
        self._keep(state.pop("rows"))
        super().restore(state)
        self._names = WordIndex(_N_NAME_BUCKETS)

    def _keep(self, rows: Rows) -> None:
        self._table, self._index = Table(rows[:0], _COLUMNS), WordIndex(_N_BUCKETS)
        self._append(rows)
        self._weigh(rows.position)


def _are_mostly_in_turn(numbers: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(numbers) == 1) > max(len(numbers) / 2, _FEWEST_REPLAYED))


def _say_of(rows: Rows) -> np.ndarray | float:
    """A heavy row is still only one neighbour. Light and chosen rows would crowd out others.

    A partly checked row would vote against the tags that nobody looked at.
    """
    say = 1.0 if rows.weight is None else np.minimum(rows.weight, 1) * (rows.weight >= _LIGHT)
    say = say if rows.is_partial is None else say * ~rows.is_partial
    return say if rows.standing is None else say * (rows.standing == TRUSTED)
