"""From a word to the rows that hold it, and from a row's words to the rows that are most alike."""

import math

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import SparseRows
from ..._support.compiler import helper, kernel

N_NEIGHBOURS = 10
DEPTH = 32  # only so many of the latest rows with a word are compared
MOST_PASSED = 512  # of a word's rows, with those that have no vote
# A neighbour votes with the square of its likeness, and among the close ones with its fourth
# power. So much weight goes to no tag, so that a few distant rows decide nothing.
ABSTAINING, CLOSE_ABSTAINING = 0.1**2, 0.25**4
_HEAD_BITS = 19
_KEY, _ROW, _EARLIER = range(3)
_GOING, _LINK, _N_FOUND, _N_PASSED, _SPAN = range(5)

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, their labels, and each row's bounds


class WordIndex:
    """Chains each word of each row to the last one before it that has the same hash.

    Links count from 1, so that 0 ends a chain.
    """

    def __init__(self) -> None:
        self.heads, self.links = np.zeros(1 << _HEAD_BITS, np.int32), np.zeros((1, 3), np.int32)
        self.n_links = 1

    def add(self, words: SparseRows, first_row: int) -> None:
        self.links = with_room(self.links, self.n_links + len(words.indices))
        _link(words.indices, words.bounds, first_row, self.heads, self.links, self.n_links)
        self.n_links += len(words.indices)

    def take_back(self, n_words: int) -> None:
        _unlink(self.heads, self.links[self.n_links - n_words : self.n_links])
        self.n_links -= n_words

    def tidy(self) -> None:
        """Lay each chain out in one piece. A search mostly waits for links that lie far apart."""
        self.links = _sorted_by_head(self.heads, self.links, self.n_links)

    def votes(
        self, words: SparseRows, first: int, stops: np.ndarray, rows: tuple[np.ndarray, ...]
    ) -> Entries:
        """List the labels of each row's neighbours, with their shares of the two votes.

        Those are found from row `first` up to its entry in `stops`. `rows` has the bounds of the
        indexed rows' words, their weights, their labels with bounds, and zeros to work in.
        """
        found: Entries = _vote(words.indices, words.bounds, first, stops, *self._chains, *rows)[0]
        return found

    def neighbours(
        self, words: SparseRows, first: int, stops: np.ndarray, rows: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        """Return the rows that cast those votes, the likest first, padded with -1."""
        _, found, likenesses = _vote(
            words.indices, words.bounds, first, stops, *self._chains, *rows
        )
        return np.where(likenesses > 0, found, -1)

    def matches(self, words: SparseRows, word_bounds: np.ndarray) -> Entries:
        """List the indexed rows that have each row's words, with each word's share in them."""
        found: Entries = _match(words.indices, words.bounds, *self._chains, word_bounds)
        return found

    @property
    def _chains(self) -> tuple[np.ndarray, np.ndarray]:
        return self.heads, self.links


@helper
def _head_of(key: int) -> np.uint64:
    return np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _HEAD_BITS)


@kernel
def _link(
    keys: np.ndarray,
    bounds: np.ndarray,
    first_row: int,
    heads: np.ndarray,
    links: np.ndarray,
    n_links: int,
) -> None:
    for row in range(len(bounds) - 1):
        for k in range(bounds[row], bounds[row + 1]):
            link, head = n_links + k, _head_of(keys[k])
            links[link, _KEY], links[link, _ROW] = keys[k], first_row + row
            links[link, _EARLIER], heads[head] = heads[head], link


@kernel
def _unlink(heads: np.ndarray, links: np.ndarray) -> None:
    for link in range(len(links) - 1, -1, -1):
        heads[_head_of(links[link, _KEY])] = links[link, _EARLIER]


@kernel
def _sorted_by_head(heads: np.ndarray, links: np.ndarray, n_links: int) -> np.ndarray:
    tidy, places = np.zeros(links.shape, np.int32), np.zeros(len(heads), np.int32)
    for link in range(1, n_links):
        places[_head_of(links[link, _KEY])] += 1
    n_placed = 1
    for head in range(len(heads)):
        places[head], n_placed, heads[head] = n_placed, n_placed + places[head], 0
    for link in range(1, n_links):
        at = _head_of(links[link, _KEY])
        place = np.uint32(places[at])
        tidy[place, _KEY], tidy[place, _ROW] = links[link, _KEY], links[link, _ROW]
        tidy[place, _EARLIER], heads[at], places[at] = heads[at], place, place + 1
    return tidy


@helper
def _follow(
    keys: np.ndarray,
    first: int,
    stop: int,
    heads: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    walks: np.ndarray,
    found: np.ndarray,
) -> None:
    """Put each word's latest voting rows in `found`, and note in `walks` how far back they reach.

    The words take steps in turn, so that the processor can wait for all their links at once.
    """
    going, n_going = walks[_GOING], len(keys)
    for k in range(len(keys)):
        going[k], walks[_LINK, k], walks[_SPAN, k] = k, heads[_head_of(keys[k])], stop - first
        walks[_N_FOUND, k] = walks[_N_PASSED, k] = 0
    while n_going:
        n_left = 0
        for place in range(n_going):
            k = going[place]
            link = walks[_LINK, k]
            row, walks[_LINK, k] = links[link, _ROW], links[link, _EARLIER]
            is_alive = (link > 0) & (row >= first)
            is_hit = is_alive & (links[link, _KEY] == keys[k]) & (row < stop)
            found[k, walks[_N_FOUND, k]] = row
            walks[_N_FOUND, k] += is_hit & (weights[np.uint32(row)] > 0)
            walks[_N_PASSED, k] += is_hit
            is_full = (walks[_N_FOUND, k] == DEPTH) | (walks[_N_PASSED, k] == MOST_PASSED)
            walks[_SPAN, k] = stop - row if is_full else stop - first
            going[np.uint32(n_left)] = k
            n_left += is_alive & (not is_full)
        n_going = n_left


@helper
def _rank(row: int, likeness: float, neighbours: np.ndarray, likenesses: np.ndarray) -> None:
    place = len(neighbours) - 1
    while place and likenesses[place - 1] < likeness:
        neighbours[place], likenesses[place] = neighbours[place - 1], likenesses[place - 1]
        place -= 1
    neighbours[place], likenesses[place] = row, likeness


@kernel
def _vote(
    keys: np.ndarray,
    bounds: np.ndarray,
    first: int,
    stops: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
    word_bounds: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    label_bounds: np.ndarray,
    shared: np.ndarray,
) -> tuple[Entries, np.ndarray, np.ndarray]:
    """Likeness is the share of a row's rarity that another row has too, less if that is longer."""
    n_rows, n_entries, longest = len(bounds) - 1, 0, 0
    for row in range(n_rows):
        longest = max(longest, bounds[row + 1] - bounds[row])
    walks, found = np.empty((5, longest), np.uint32), np.empty((longest, DEPTH), np.uint32)
    neighbours = np.zeros((n_rows, N_NEIGHBOURS), np.int64)
    likenesses, touched = np.zeros((n_rows, N_NEIGHBOURS)), np.empty(found.size + 1, np.uint32)
    for row in range(n_rows):
        own = keys[bounds[row] : bounds[row + 1]]
        n_touched, total, best, alike = 0, 0.0, neighbours[row], likenesses[row]
        _follow(own, first, max(stops[row], first), heads, links, weights, walks, found)
        for k in range(len(own)):
            rarity = math.log(1 + (walks[_SPAN, k] + 1) / (walks[_N_PASSED, k] + 1)) ** 2
            total += rarity
            for j in range(walks[_N_FOUND, k]):
                touched[np.uint32(n_touched)] = found[k, j]
                n_touched += shared[found[k, j]] == 0
                shared[found[k, j]] += rarity
        lowest = 0.0
        for j in range(n_touched):
            other = touched[j]
            rarity, shared[other] = shared[other], 0
            if rarity > lowest:
                rarity *= math.sqrt(
                    min(len(own) / (word_bounds[other + 1] - word_bounds[other]), 1)
                )
                if rarity > lowest:
                    _rank(other, rarity, best, alike)
                    lowest = alike[-1]
        for j in range(N_NEIGHBOURS if total else 0):
            alike[j] /= total
        for j in range(min(n_touched, N_NEIGHBOURS)):
            n_entries += label_bounds[best[j] + 1] - label_bounds[best[j]]

    shares, voted = np.empty((n_entries, 2), np.float32), np.empty(n_entries, np.int32)
    vote_bounds, n_entries = np.zeros(n_rows + 1, np.int64), 0
    for row in range(n_rows):
        total, close_total = ABSTAINING, CLOSE_ABSTAINING
        for j in range(N_NEIGHBOURS):
            other, square = neighbours[row, j], likenesses[row, j] ** 2
            if square:
                total += weights[other] * square
                close_total += weights[other] * square**2
                for k in range(label_bounds[other], label_bounds[other + 1]):
                    voted[n_entries], shares[n_entries, 0] = labels[k], weights[other] * square
                    shares[n_entries, 1] = weights[other] * square**2
                    n_entries += 1
        for k in range(vote_bounds[row], n_entries):
            shares[k, 0] /= total
            shares[k, 1] /= close_total
        vote_bounds[row + 1] = n_entries
    return (shares, voted, vote_bounds), neighbours, likenesses


@kernel
def _match(
    keys: np.ndarray,
    bounds: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
    word_bounds: np.ndarray,
) -> Entries:
    """A word that is in more than `DEPTH` of the indexed rows points at none of them."""
    shares, rows = (
        np.empty(DEPTH * len(keys) + 1, np.float32),
        np.empty(DEPTH * len(keys) + 1, np.int32),
    )
    found_bounds, n_found = np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        for k in range(bounds[row], bounds[row + 1]):
            link, start = heads[_head_of(keys[k])], n_found
            while link and n_found <= start + DEPTH:
                if links[link, _KEY] == keys[k]:
                    rows[n_found] = other = links[link, _ROW]
                    shares[n_found] = 1 / (word_bounds[other + 1] - word_bounds[other])
                    n_found += 1
                link = links[link, _EARLIER]
            n_found = start if n_found > start + DEPTH else n_found
        found_bounds[row + 1] = n_found
    return shares[:n_found], rows[:n_found], found_bounds
