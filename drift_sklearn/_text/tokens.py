"""The words, names, word beginnings, pairs and character n-grams of texts, as hashed keys.

scikit-learn's hashers take longer to find a title's words than we take to learn it, and they
cannot say which word a feature was.
"""

import weakref
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._support.compiler import helper, kernel
from .characters import (
    JOINER,
    LETTER,
    MARK,
    OTHER,
    SYLLABLE,
    SYMBOL,
    UNSPACED,
    classes,
    normalised,
)

MAX_CHARACTERS, MAX_TOKENS = 100_000, 30_000  # of a text. Only distinct tokens count
# The kinds of token. A sign is a symbol, or a name such as C++. N-grams count as pairs.
WORD, PAIR, STEM, WHOLE, SIGN = range(5)
# What is noted about a token: its kind, where it lies if it can be shown, whether a word in it
# begins with a digit, how often it occurs, and the name or unspaced word that it is a
# part of, which is -1 if it also stands alone.
KIND, START, STOP, HAS_NUMBER, REPEATS, PART_OF = range(6)
STEM_LETTERS, STEM_BYTES = 5, 20  # a word's beginning is no longer than either
SHORTEST_GRAM, LONGEST_GRAM = 2, 4
WHOLE_BYTES = 24  # a cell this short may be a category such as "A-", so it also counts as a whole
DIVIDER = "\uffff"  # before each token of a user's tokenizer. Unicode keeps it out of real text

# numba compiles a helper anew for each Python constant that it is passed, but not for numpy's.
_NO, _YES = np.False_, np.True_
_WORD, _PAIR, _STEM, _WHOLE, _SIGN = np.array([WORD, PAIR, STEM, WHOLE, SIGN])
_DIVIDER, _DOT, _ZERO, _NINE = map(ord, DIVIDER + ".09")
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Tokens(NamedTuple):
    """The distinct tokens of each text."""

    letters: bytearray
    keys: np.ndarray
    notes: np.ndarray
    bounds: np.ndarray

    def spelled(self, tokens: np.ndarray) -> Iterator[tuple[int, str]]:
        """Yield the key and the text of those of `tokens` that can be shown."""
        keys, notes = self.keys.take(tokens).tolist(), self.notes.take(tokens, 0).tolist()
        for key, (_, start, stop, _, _, _) in zip(keys, notes, strict=True):
            if start < stop:
                yield key, self.letters[start:stop].decode()


_LAST: dict[tuple[int, int, int], tuple[Tokens, object]] = {}


def shortened(text: str) -> str:
    """Leave out the middle of a long text. What its writer has to say comes first or last."""
    if len(text) <= MAX_CHARACTERS:
        return text
    return f"{text[: MAX_CHARACTERS // 2 - 1]}{DIVIDER}{text[-MAX_CHARACTERS // 2 :]}"


def find_tokens(texts: Iterable[str], seed: int = 0, stem_bytes: int = STEM_BYTES) -> Tokens:
    """Return the tokens of texts. Each `seed` gives other keys, and all but 0 are for cells.

    The learner and the memory of similar rows read the same checked array, so the last one's
    tokens are kept for as long as it lives.
    """
    if type(texts) is not np.ndarray:
        return _tokens_of(texts, seed, stem_bytes)
    if (found := _LAST.get(key := (id(texts), seed, stem_bytes))) is None:
        found = _tokens_of(texts, seed, stem_bytes), weakref.ref(texts, partial(_LAST.pop, key))
        _LAST.clear()
        _LAST[key] = found
    return found[0]


def forget_last_tokens() -> None:
    _LAST.clear()


def _tokens_of(texts: Iterable[str], seed: int, stem_bytes: int) -> Tokens:
    encoded = [
        (text if text[:1] == DIVIDER else shortened(normalised(text))).encode(errors="replace")
        for text in texts
    ]
    letters, bounds = bytearray().join(encoded), np.array([0, *accumulate(map(len, encoded))])
    text = np.frombuffer(letters, np.uint8), bounds, classes(letters.isascii())
    return Tokens(letters, *_find(*text, seed, stem_bytes))


@helper
def _read(letters: np.ndarray, place: int, table: np.ndarray, is_divided: bool) -> tuple[int, int]:
    """Return the class of a character in UTF-8, and where the next one begins."""
    point, size = np.int64(letters[np.uint64(place)]), 1
    if point >= 0x80:
        size = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
        point &= 0x7F >> size
        for k in range(place + 1, place + size):
            point = point << 6 | letters[np.uint64(k)] & 0x3F
    if is_divided:
        return OTHER if point == _DIVIDER else LETTER, place + size
    return int(table[np.uint64(point)]), place + size


@helper
def _skip(letters: np.ndarray, place: int, stop: int, n_characters: int) -> int:
    """Return the place so many characters on, which is past `stop` if there are too few."""
    for _ in range(n_characters):
        place += 1
        while place < stop and letters[np.uint64(place)] & 0xC0 == 0x80:
            place += 1
    return place


@helper
def _hash(letters: np.ndarray, start: int, stop: int, seed: int) -> np.uint64:
    hashed = _FNV_START + np.uint64(seed)
    for place in range(start, stop):
        hashed = (hashed ^ np.uint64(letters[np.uint64(place)])) * _FNV_PRIME
    return hashed


@helper
def _note(
    keys: np.ndarray,
    notes: np.ndarray,
    token: int,
    hashed: np.uint64,
    kind: int,
    start: int,
    stop: int,
    is_part: bool,
    has_number: bool,
) -> int:
    k = np.uint64(token)
    keys[k] = np.int64(hashed << np.uint64(2)) + kind  # so signs end in the bits of words
    notes[k, KIND], notes[k, START], notes[k, STOP], notes[k, PART_OF] = kind, start, stop, is_part
    notes[k, HAS_NUMBER] = has_number
    return token + 1


@helper
def _end_of_name(letters: np.ndarray, place: int, stop: int, table: np.ndarray) -> int:
    end = place
    while place < stop:
        kind, after = _read(letters, place, table, _NO)
        if kind != LETTER and kind != MARK and kind != JOINER:
            break
        end, place = end if letters[place] == _DOT else after, after  # a last dot ends the sentence
    return end


@helper
def _list_grams(
    letters: np.ndarray,
    first: int,
    stop: int,
    seed: int,
    keys: np.ndarray,
    notes: np.ndarray,
    n: int,
) -> int:
    for start in range(first, stop):
        for size in range(SHORTEST_GRAM, LONGEST_GRAM + 1):
            end = _skip(letters, start, stop, size)
            if end <= stop and letters[start] & 0xC0 != 0x80:
                n = _note(
                    keys, notes, n, _hash(letters, start, end, seed), _PAIR, start, end, _YES, _NO
                )
    return n


@helper
def _list_tokens(
    letters: np.ndarray,
    first: int,
    stop: int,
    table: np.ndarray,
    seed: int,
    stem_bytes: int,
    keys: np.ndarray,
    notes: np.ndarray,
    n: int,
) -> int:
    """Note the tokens of one text from the `n`th on, repeats and all. Return where they end."""
    is_divided = first < stop and _read(letters, first, table, _YES)[0] == OTHER
    place, kind, previous, previous_start, previous_end = (
        first,
        OTHER,
        np.uint64(0),
        first,
        first - 1,
    )
    name_end, is_number = first, _NO
    while place < stop:
        start, follows_joiner, following = place, kind == JOINER, OTHER
        kind, place = _read(letters, place, table, is_divided)
        if kind == SYMBOL:
            n = _note(
                keys, notes, n, _hash(letters, start, place, seed), _SIGN, start, place, _NO, _NO
            )
        if not LETTER <= kind <= SYLLABLE:
            continue
        while place < stop:
            following, after = _read(letters, place, table, is_divided)
            if following != MARK and (following != kind or kind == SYLLABLE):
                break
            place = after
        follows_number, is_number = is_number, _ZERO <= letters[start] <= _NINE
        if start >= name_end and kind == LETTER and (follows_joiner or following == JOINER):
            begin, end = start - follows_joiner, _end_of_name(letters, place, stop, table)
            if begin < start or end > place:
                name = _hash(letters, begin, end, seed)
                n = _note(keys, notes, n, name, _SIGN, begin, end, _NO, is_number)
                name_end = end
        is_part = start < name_end
        word = _hash(letters, start, place, seed)
        n = _note(keys, notes, n, word, _WORD, start, place, is_part, is_number)
        if previous:
            begin = previous_start if previous_end == start else place
            pair, has_number = previous * _ODD + word, is_number or follows_number
            n = _note(keys, notes, n, pair, _PAIR, begin, place, is_part, has_number)
        previous, previous_start, previous_end = word, start, place
        end = min(_skip(letters, start, place, np.int64(STEM_LETTERS)), start + stem_bytes)
        if end < place:
            stem = _hash(letters, start, end, seed)
            n = _note(keys, notes, n, stem, _STEM, end, end, is_part, is_number)
        if kind == UNSPACED:
            n = _list_grams(letters, start, place, seed, keys, notes, n)
    if seed and 0 < stop - first <= WHOLE_BYTES:
        n = _note(keys, notes, n, _hash(letters, first, stop, seed), _WHOLE, stop, stop, _NO, _NO)
    return n


@kernel
def _find(
    letters: np.ndarray, text_bounds: np.ndarray, table: np.ndarray, seed: int, stem_bytes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_texts, longest = len(text_bounds) - 1, 0
    for text in range(n_texts):
        longest = max(longest, text_bounds[text + 1] - text_bounds[text])
    # No text has more than two tokens for each byte, and one for the whole.
    keys = np.empty(2 * len(letters) + n_texts, np.int64)
    notes, bounds = np.empty((len(keys), 6), np.int32), np.zeros(n_texts + 1, np.int64)
    mask = 15
    while mask < 4 * longest:
        mask = 2 * mask + 1
    seen, n_kept = np.zeros(mask + 1, np.int32), 0  # each key's place in `keys`, plus 1
    for text in range(n_texts):
        first, stop, whole = text_bounds[text], text_bounds[text + 1], -1
        end = _list_tokens(letters, first, stop, table, seed, stem_bytes, keys, notes, bounds[text])
        for k in range(n_kept, end):
            probe = np.int64(np.uint64(keys[k]) * _ODD >> np.uint64(33)) & mask
            while seen[probe] > bounds[text] and keys[seen[probe] - 1] != keys[k]:
                probe = (probe + 1) & mask
            is_part = notes[k, PART_OF]
            if seen[probe] <= bounds[text]:
                if n_kept - bounds[text] == MAX_TOKENS:
                    break
                keys[n_kept], notes[n_kept, REPEATS], notes[n_kept, PART_OF] = keys[k], 0, whole
                for column in range(REPEATS):
                    notes[n_kept, column] = notes[k, column]
                n_kept += 1
                seen[probe] = n_kept
            kept = seen[probe] - 1
            notes[kept, REPEATS] += 1
            if not is_part:
                notes[kept, PART_OF] = -1
                whole = kept if notes[kept, KIND] % SIGN == WORD else whole
        bounds[text + 1] = n_kept
    return keys[:n_kept], notes[:n_kept], bounds
