"""From a word to the rows that hold it, and from a row's words to the rows that are most alike."""

import math

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import SparseRows
from ..._support.compiler import helper, kernel
from ..._support.instructions import prefetch
from .words import MOST_WORDS

N_NEIGHBOURS = 10
DEPTH = 32  # only so many of the latest rows with a word are compared
MOST_PASSED = 512  # of a word's rows, with those that have no vote
# A neighbour votes with the square of its likeness, and among the close ones with its fourth
# power. So much weight goes to no tag, so that a few distant rows decide nothing.
ABSTAINING, CLOSE_ABSTAINING = 0.1**2, 0.25**4
_START, _STOP, _LIMIT = range(3)  # of a bucket: its postings, and the end of its room
_SAY, _SIZE, _SHARED = range(3)  # of a row: its vote, its number of words, and 0 to work in

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, their labels, and each row's bounds


class WordIndex:
    """Has a posting for each word of each row: the word's key, and below it the row's number.

    Words share buckets by their hashes. A bucket's postings lie side by side, oldest first, since
    a search mostly waits for memory. When it is full, it moves to the end with twice the room.
    """

    def __init__(self, n_buckets: int) -> None:
        self._buckets, self._postings = np.zeros((n_buckets, 3), np.int32), np.zeros(0, np.int64)
        self._rows, self._n_used, self.n_rows = np.zeros((0, 3), np.float32), 0, 0

    @property
    def say(self) -> np.ndarray:
        """The weight of each row's vote, to write to. It starts at 1."""
        return self._rows[: self.n_rows, _SAY]

    def add(self, words: SparseRows) -> None:
        keys, first_row, n_added = words.indices, self.n_rows, 0
        n_wanted = 4 * len(keys) + 1  # room that mostly suffices
        self.n_rows += len(words)
        self._rows = with_room(self._rows, self.n_rows)
        while n_wanted:
            self._postings = with_room(self._postings, self._n_used + n_wanted)
            n_added, self._n_used, n_wanted = _add(
                keys, words.bounds, n_added, first_row, self._n_used, *self._arrays
            )

    def search(
        self, words: SparseRows, first: int, stops: np.ndarray, labels: SparseRows
    ) -> tuple[np.ndarray, tuple[Entries, Entries]]:
        """Return each row's neighbours, and their `labels` with their shares of either vote.

        They are found from row `first` up to its entry in `stops`. The likest come first, and
        -1 pads them.
        """
        nearest = np.empty((len(stops), N_NEIGHBOURS), np.int32)
        squares, bounds = np.zeros(nearest.shape, np.float32), np.zeros(len(stops) + 1, np.int64)
        asked = words.indices, words.bounds, first, stops, labels.indices, labels.bounds
        shares, close, voted = _search(*asked, *self._arrays, nearest, squares, bounds)
        return nearest, ((shares, voted, bounds), (close, voted, bounds))

    def matches(self, words: SparseRows) -> Entries:
        """List the indexed rows that have each row's words, with each word's share in them."""
        room, bounds = DEPTH * len(words.indices), np.zeros(len(words.bounds), np.int64)
        shares, found = np.empty(room, np.float32), np.empty(room, np.int32)
        _match(words.indices, words.bounds, self.n_rows, *self._arrays, shares, found, bounds)
        return shares[: bounds[-1]], found[: bounds[-1]], bounds

    @property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._buckets, self._postings, self._rows


@helper
def _bucket_of(key: int, buckets: np.ndarray) -> np.uint64:
    return np.uint64((np.int64(key) * 0x9E3779B1 & 0xFFFFFFFF) * len(buckets) >> 32)


@helper
def _fetch(
    keys: np.ndarray, start: int, stop: int, buckets: np.ndarray, postings: np.ndarray
) -> None:
    """Let the processor wait for the latest postings of all these words at once."""
    for k in range(start, stop):
        at = _bucket_of(keys[k], buckets)
        oldest = buckets[at, _START]
        for back in range(1, DEPTH + 2, 8):  # so many fit in a line of the cache
            place = buckets[at, _STOP] - back
            prefetch(postings, place if place > oldest else oldest)


@kernel
def _add(
    keys: np.ndarray,
    bounds: np.ndarray,
    n_added: int,
    first_row: int,
    n_used: int,
    buckets: np.ndarray,
    postings: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int, int]:
    """Go on after `n_added` keys. Return how far it came, and the room that it then lacked."""
    for row in range(len(bounds) - 1):
        rows[first_row + row, _SAY] = 1
        rows[first_row + row, _SIZE] = bounds[row + 1] - bounds[row]
        _fetch(keys, n_added, bounds[row + 1], buckets, postings)
        while n_added < bounds[row + 1]:
            at = _bucket_of(keys[n_added], buckets)
            start, stop = buckets[at, _START], buckets[at, _STOP]
            if stop == buckets[at, _LIMIT]:
                size = stop - start
                if n_used + 2 * size + 2 > len(postings):
                    return n_added, n_used, 2 * size + 2
                for k in range(size):
                    postings[np.uint64(n_used + k)] = postings[np.uint64(start + k)]
                buckets[at, _START], stop = n_used, n_used + size
                buckets[at, _LIMIT] = n_used = n_used + 2 * size + 2
            postings[stop] = np.int64(keys[n_added]) << 32 | first_row + row
            buckets[at, _STOP] = stop + 1
            n_added += 1
    return n_added, n_used, 0


@helper
def _holders(
    key: int,
    first: int,
    stop: int,
    buckets: np.ndarray,
    postings: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
    n_found: int,
) -> tuple[int, float]:
    """Add a word's latest voting rows to `found`. Return their end, and one in how many has it."""
    at, n_passed, most, oldest = _bucket_of(key, buckets), 0, n_found + DEPTH, first
    for place in range(buckets[at, _STOP] - 1, buckets[at, _START] - 1, -1):
        posting = postings[np.uint64(place)]
        row = posting & 0xFFFFFFFF
        if row < first:
            break
        is_hit = (posting >> 32 == key) & (row < stop)  # branches would be guessed wrongly
        found[np.uint64(n_found)] = row
        n_found += is_hit & (rows[np.uint64(row), _SAY] > 0)
        n_passed += is_hit
        if n_found == most or n_passed == MOST_PASSED:
            oldest = row
            break
    return n_found, (stop - oldest + 1) / (n_passed + 1)


@kernel
def _search(
    keys: np.ndarray,
    bounds: np.ndarray,
    first: int,
    stops: np.ndarray,
    labels: np.ndarray,
    label_bounds: np.ndarray,
    buckets: np.ndarray,
    postings: np.ndarray,
    rows: np.ndarray,
    nearest: np.ndarray,
    squares: np.ndarray,
    vote_bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Likeness is the share of a row's rarity that another row has too, less if that is longer.

    `nearest` and `squares` get each row's neighbours, and the squares of their likenesses.
    """
    found, n_votes = np.empty(DEPTH * MOST_WORDS, np.int32), 0
    for row in range(len(stops)):
        n_found, total, stop = np.int64(0), 1e-9, stops[row] if stops[row] > first else first
        _fetch(keys, bounds[row], bounds[row + 1], buckets, postings)
        for k in range(bounds[row], bounds[row + 1]):
            end, one_in = _holders(keys[k], first, stop, buckets, postings, rows, found, n_found)
            rarity = math.log(1 + one_in) ** 2
            for j in range(n_found, end):
                rows[np.uint32(found[np.uint64(j)]), _SHARED] += np.float32(rarity)
            n_found, total = end, total + rarity
        length, lowest = np.float32(bounds[row + 1] - bounds[row]), np.float32(0)
        for j in range(n_found):
            other = np.uint32(found[j])
            shared, share = rows[other, _SHARED], length / rows[other, _SIZE]
            square = shared * shared * (share if share < 1 else np.float32(1))
            rows[other, _SHARED] = 0
            if square > lowest:
                place = N_NEIGHBOURS - 1
                while place and squares[row, place - 1] < square:
                    nearest[row, place] = nearest[row, place - 1]
                    squares[row, place] = squares[row, place - 1]
                    place -= 1
                nearest[row, place], squares[row, place] = other, square
                lowest = squares[row, N_NEIGHBOURS - 1]
        for j in range(N_NEIGHBOURS):
            squares[row, j] /= total * total
            if squares[row, j]:
                n_votes += label_bounds[nearest[row, j] + 1] - label_bounds[nearest[row, j]]
                prefetch(labels, label_bounds[nearest[row, j]])
            else:
                nearest[row, j] = -1
        vote_bounds[row + 1] = n_votes

    shares, close_shares = np.empty(n_votes, np.float32), np.empty(n_votes, np.float32)
    voted, n_votes = np.empty(n_votes, np.int32), 0
    for row in range(len(stops)):
        total, close_total = ABSTAINING, CLOSE_ABSTAINING
        for j in range(N_NEIGHBOURS):
            other, square = nearest[row, j], squares[row, j]
            if other >= 0:
                vote = rows[other, _SAY] * square
                total, close_total = total + vote, close_total + vote * square
                for k in range(label_bounds[other], label_bounds[other + 1]):
                    voted[n_votes], shares[n_votes] = labels[k], vote
                    close_shares[n_votes] = vote * square
                    n_votes += 1
        for k in range(vote_bounds[row], n_votes):
            shares[np.uint64(k)] /= total
            close_shares[np.uint64(k)] /= close_total
    return shares, close_shares, voted


@kernel
def _match(
    keys: np.ndarray,
    bounds: np.ndarray,
    n_rows: int,
    buckets: np.ndarray,
    postings: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
    found: np.ndarray,
    found_bounds: np.ndarray,
) -> None:
    """A word that is in `DEPTH` or more of the indexed rows points at none of them."""
    first = n_found = found_bounds[0]
    for row in range(len(bounds) - 1):
        for k in range(bounds[row], bounds[row + 1]):
            end = _holders(keys[k], first, n_rows, buckets, postings, rows, found, n_found)[0]
            n_found = end if end < n_found + DEPTH else n_found
        found_bounds[row + 1] = n_found
    for k in range(n_found):
        shares[k] = 1 / rows[found[k], _SIZE]
