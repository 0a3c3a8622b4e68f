"""Text as words, word beginnings and pairs of words, weighted by rarity.

scikit-learn's hashers take longer to find a title's words than we take to learn it, and they
cannot say which word a feature was.
"""

import math
from copy import copy, deepcopy

import numpy as np

from ..._rows.sparse import bounds_of
from ..._saving import Component, Plain
from ..._support.compiler import helper, kernel
from ._lessons import Inputs
from ._vocabulary import Vocabulary

WORD, PAIR, STEM, WHOLE = range(4)  # a key's two lowest bits
KIND_WEIGHTS = (1.0, 0.5, 0.7, 0.5)
STEM_BYTES = 5
WHOLE_BYTES = 24  # a text this short may be a category such as "A+", so it also counts as a whole
TEXT_NORM = 2.0
NAMED_AT = 3  # a word's name is kept once it has been seen this often
MAX_WORDS = 2**21

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_IS_LETTER = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])


class Words(Component, kind="words"):
    """Learns a vocabulary as it reads. Its slots begin at `first_slot`."""

    def __init__(self, first_slot: int) -> None:
        self.first_slot = first_slot
        self.vocabulary = Vocabulary()
        self.names: dict[int, tuple[int, str]] = {}

    def encode(self, texts: np.ndarray, source: int, n_seen: int, learn: bool) -> Inputs:
        """Return the inputs of `texts`. Each `source`, such as a column, has words of its own."""
        encoded = [text.lower().encode(errors="replace") for text in texts]
        letters = bytearray().join(encoded)
        text_bounds = bounds_of([len(text) for text in encoded])
        keys, spans, bounds = find_words(np.frombuffer(letters, np.uint8), text_bounds, source)
        slots, counts = self.vocabulary.look_up(keys, learn)
        if learn:
            for k in np.flatnonzero((counts == NAMED_AT - 1) & (keys & 3 == WORD)).tolist():
                word = letters[spans[k, 0] : spans[k, 1]].decode(errors="ignore")
                self.names[int(keys[k])] = source, word
        return _weigh(keys, slots, counts, bounds, self.first_slot, n_seen, learn)

    def name(self, slot: int) -> tuple[int, str | None]:
        return self.names.get(int(self.vocabulary.keys[slot - self.first_slot]), (0, None))

    def make_room(self) -> np.ndarray | None:
        vocabulary = self.vocabulary
        if vocabulary.size < MAX_WORDS:
            return None
        order = np.argsort(vocabulary.counts[: vocabulary.size], kind="stable")
        kept = np.sort(order[-MAX_WORDS // 2 :])
        vocabulary.keep(kept)
        self.names = {key: self.names[key] for key in self.names.keys() & vocabulary.keys.tolist()}
        return np.r_[: self.first_slot, self.first_slot + kept]

    def __deepcopy__(self, memo: dict[int, object]) -> "Words":
        twin = copy(self)  # a deep copy of the names would take longer than that of all weights
        twin.vocabulary, twin.names = deepcopy(self.vocabulary, memo), self.names.copy()
        return twin

    def state(self) -> Plain:
        # One string saves far faster than many.
        sources, words = zip(*self.names.values(), strict=True) if self.names else ((), ())
        keys = np.array(list(self.names), np.int64)
        names = {"keys": keys, "sources": np.array(sources, np.int32), "words": " ".join(words)}
        return vars(self) | {"names": names}

    def restore(self, state: Plain) -> None:
        super().restore(state)
        keys, sources, words = (state["names"][part] for part in ("keys", "sources", "words"))
        named = zip(sources.tolist(), words.split(" "), strict=False)
        self.names = dict(zip(keys.tolist(), named, strict=True))


@helper
def _letter_size(letters: np.ndarray, place: int, stop: int) -> int:
    """Return a letter's length in UTF-8, negated if it is no part of a word."""
    byte = letters[place]
    if byte < 128:
        return 1 if _IS_LETTER[byte] else -1
    size = min(2 if byte < 0xE0 else 3 if byte < 0xF0 else 4, stop - place)
    # These lead bytes cover the no-break space, quotes, dashes and East Asian punctuation.
    is_mark = (
        byte == 0xC2 or byte == 0xE2 or (byte == 0xE3 and size > 1 and letters[place + 1] == 0x80)
    )
    return -size if is_mark else size


@helper
def _next_word(letters: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    while start < stop and _letter_size(letters, start, stop) < 0:
        start -= _letter_size(letters, start, stop)
    end = start
    while end < stop:
        size = _letter_size(letters, end, stop)
        if letters[end] >= 0xE3 and end == start:  # these scripts have no spaces between words
            return start, end + size
        if size < 0 or letters[end] >= 0xE3:
            break
        end += size
    return start, end


@helper
def _hash(letters: np.ndarray, start: int, stop: int, source: int) -> np.uint64:
    hashed = _FNV_START + np.uint64(source)
    for place in range(start, stop):
        hashed = (hashed ^ np.uint64(letters[place])) * _FNV_PRIME
    return hashed


@kernel
def find_words(
    letters: np.ndarray, text_bounds: np.ndarray, source: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each text's distinct keys, where in `letters` they lie, and each text's bounds."""
    n_texts, longest = len(text_bounds) - 1, 0
    for text in range(n_texts):
        longest = max(longest, text_bounds[text + 1] - text_bounds[text])
    # A word gives two keys, or three if it is long.
    keys = np.empty(2 * len(letters) + n_texts, np.int64)
    spans, bounds = np.empty((len(keys), 2), np.int64), np.zeros(n_texts + 1, np.int64)
    mask = 15
    while mask < 4 * longest:
        mask = 2 * mask + 1
    seen, n_keys = np.zeros(mask + 1, np.int64), 0  # each key's place in `keys`, plus 1
    for text in range(n_texts):
        place, stop, previous = text_bounds[text], text_bounds[text + 1], np.uint64(0)
        is_whole_due = source > 0 and 0 < stop - place <= WHOLE_BYTES
        while place < stop or is_whole_due:
            start, place = _next_word(letters, place, stop)
            first_kind, last_kind = WORD, STEM if place - start > STEM_BYTES else PAIR
            if start == stop:
                if not is_whole_due:
                    break
                start, first_kind, last_kind, is_whole_due = text_bounds[text], WHOLE, WHOLE, False
            word = _hash(letters, start, place, source)
            for kind in range(first_kind, last_kind + 1):
                hashed = word
                if kind == PAIR:
                    if not previous:
                        continue
                    hashed = previous * _ODD + word
                elif kind == STEM:
                    hashed = _hash(letters, start, start + STEM_BYTES, source)
                key = np.int64(hashed << np.uint64(2)) | kind
                probe = np.int64(np.uint64(key) * _ODD >> np.uint64(33)) & mask
                while seen[probe] > bounds[text] and keys[seen[probe] - 1] != key:
                    probe = (probe + 1) & mask
                if seen[probe] <= bounds[text]:
                    keys[n_keys], spans[n_keys, 0], spans[n_keys, 1] = key, start, place
                    n_keys += 1
                    seen[probe] = n_keys
            previous = word
        bounds[text + 1] = n_keys
    return keys[:n_keys], spans, bounds


@kernel
def _weigh(
    keys: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    first_slot: int,
    n_seen: int,
    learn: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values, kept = np.empty(len(keys), np.float32), np.empty(len(keys), np.int32)
    kept_bounds, n_kept = np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        squared_norm, n_words = 0.0, 0
        for k in range(bounds[row], bounds[row + 1]):
            kind = keys[k] & 3
            if kind == PAIR and not counts[k]:
                continue  # most pairs never come again, and would only fill the memory
            rarity = 1 + math.log((n_seen + 2) / (counts[k] + 1))
            value = KIND_WEIGHTS[kind] * rarity
            squared_norm += value * value
            n_words += 1
            if slots[k] >= 0:
                values[n_kept], kept[n_kept] = value, first_slot + slots[k]
                n_kept += 1
        for k in range(kept_bounds[row], n_kept):
            values[k] *= min(TEXT_NORM, math.sqrt(n_words)) / math.sqrt(squared_norm)
        kept_bounds[row + 1] = n_kept
        n_seen += learn
    return values[:n_kept], kept[:n_kept], kept_bounds
