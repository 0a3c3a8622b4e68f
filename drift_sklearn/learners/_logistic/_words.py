"""Text as the inputs of the weights: its tokens, weighted by rarity and repeats."""

import math
from copy import copy, deepcopy

import numpy as np

from ..._rows.growing import with_room
from ..._saving import Component, Plain
from ..._support.changes import Changes
from ..._support.compiler import helper, kernel
from ..._text.tokens import (
    DIVIDER,
    HAS_NUMBER,
    KIND,
    PAIR,
    PART_OF,
    REPEATS,
    SIGN,
    STEM_BYTES,
    find_tokens,
)
from .._erasure import Erasure
from ._arithmetic import Inputs
from ._vocabulary import Vocabulary

KIND_WEIGHTS = (1.0, 0.75, 0.7, 0.5, 1.0)  # of a word, a pair, a beginning, a whole cell, a sign
TEXT_NORM = 2.0
NAMED_AT = 3  # a word's name is kept once it has been seen this often
MAX_WORDS = 2**21
UNKNOWN_SLOT = 2**31 - 1  # has no weights, but its words still take their share of a text
# A new name such as node.js is read as its parts, and a new unspaced word as its n-grams. Those
# count half once it has been seen this often.
FAMILIAR = 30
# A text that is cut up, and its pieces, in usual numbers of tokens. Where texts differ much in
# length, they are rather so many standard deviations of its logarithm above the usual.
LONG, PIECE = 3.0, 1.5
LONG_SIGMAS, PIECE_SIGMAS = 3.0, 2.0
LENGTH_MEMORY = 1000  # texts
MEAN, VARIANCE, N_TEXTS = range(3)
_TOKENS_OF_A_WORD = 3


class Words(Component, kind="words"):
    """Learns a vocabulary as it reads, and how long each source's texts usually are.

    Its slots begin at `first_slot`.
    """

    def __init__(self, first_slot: int) -> None:
        self.first_slot = first_slot
        self.vocabulary = Vocabulary()
        self.names: dict[int, tuple[int, str]] = {}
        # The keys depend on these two, so they are saved. Close seeds would mix up columns.
        self.seed_step, self.stem_bytes = 0x1E3779B97F4A7C15, STEM_BYTES
        # The weights depend on these. Format 2's words are plain: weighted by rarity alone, and
        # learned as numbers are.
        self.kind_weights, self.is_plain = np.array(KIND_WEIGHTS), False
        self.lengths = np.zeros((0, 3))
        self._lost_names: np.ndarray | None = None  # by slot, with one more for all later slots

    def encode(self, texts: np.ndarray, source: int, n_seen: int, learn: bool) -> Inputs:
        """Return the inputs of `texts`. Each `source`, such as a column, has words of its own."""
        tokens = find_tokens(texts, self._seed(source), self.stem_bytes)
        slots, counts = self.vocabulary.look_up(tokens.keys, learn)
        lengths = with_room(self.lengths, source + 1)
        if learn:
            self.lengths = lengths
            is_due = counts == NAMED_AT - 1
            if self._lost_names is not None:
                is_due |= self._lost_names.take(slots, mode="clip")
                self._lost_names.put(slots, False, mode="clip")
            if len(due := is_due.nonzero()[0]):
                for key, word in tokens.spelled(due):
                    self.names[key] = source, word
        found = tokens.notes, tokens.bounds, slots, counts, self.kind_weights, self.is_plain
        return _weigh(*found, lengths[source], self.first_slot, n_seen, learn)

    def _seed(self, source: int) -> int:
        return source * self.seed_step % 2**63

    def name(self, slot: int) -> tuple[int, str | None]:
        return self.names.get(int(self.vocabulary.keys[slot - self.first_slot]), (0, None))

    def names_in(self, text: np.ndarray, source: int) -> dict[int, str]:
        """Return the word of one text that each of its slots comes from, however rare it is."""
        tokens = find_tokens(text, self._seed(source), self.stem_bytes)
        slots, notes = self.vocabulary.look_up(tokens.keys, False)[0], tokens.notes
        order = np.arange(len(slots))
        spelled = dict(tokens.spelled(order))
        # A word's beginning and its pairs follow it. What comes later is made of earlier words.
        owners = np.maximum.accumulate(order * np.isin(tokens.keys, list(spelled)))
        is_owned = (slots >= 0) & (order - owners <= _TOKENS_OF_A_WORD)
        owners = np.where(notes[owners, PART_OF] < 0, owners, notes[owners, PART_OF])
        found = zip(slots[is_owned].tolist(), tokens.keys[owners[is_owned]].tolist(), strict=True)
        return {self.first_slot + slot: spelled[key] for slot, key in found if key in spelled}

    def make_room(self) -> np.ndarray | None:
        vocabulary = self.vocabulary
        if vocabulary.size < MAX_WORDS:
            return None
        order = np.argsort(vocabulary.counts[: vocabulary.size], kind="stable")
        return self._keep(np.sort(order[-MAX_WORDS // 2 :]), self._named_keys(), self._lost_keys())

    def erase(self, sources: dict[int, Erasure], changes: Changes) -> np.ndarray | None:
        """Draft the removal of words, given each source's texts. Return the slots that remain.

        A name may come from rows that are no longer stored, so it stays only while a remaining row
        has the word. It comes back when the word does.
        """
        vocabulary, named, draft = self.vocabulary, self._named_keys(), changes.draft(self)
        is_kept, is_held = np.ones(vocabulary.size, bool), np.zeros(len(named), bool)
        for source, erasure in sources.items():
            survey = erasure.survey(self._seed(source), self.stem_bytes)
            slots, counts = vocabulary.look_up(survey.own, False)
            is_kept[slots[(slots >= 0) & erasure.explains(counts, survey.n_holders)]] = False
            is_held |= survey.holds(named)
        lost = np.r_[self._lost_keys(), named[~is_held]]
        if is_kept.all():
            draft._keep_names(named[is_held], lost)
            return None
        draft.vocabulary = copy(vocabulary)
        return draft._keep(np.flatnonzero(is_kept), named[is_held], lost)

    def _keep(self, slots: np.ndarray, named: np.ndarray, lost: np.ndarray) -> np.ndarray:
        self.vocabulary.keep(slots)
        self._keep_names(named, lost)
        return np.r_[: self.first_slot, self.first_slot + slots]

    def _keep_names(self, named: np.ndarray, lost: np.ndarray) -> None:
        """Keep the names of those `named`, and await the `lost` ones, if it knows the words."""
        named_slots, lost_slots = (self.vocabulary.look_up(one, False)[0] for one in (named, lost))
        self.names = {key: self.names[key] for key in named[named_slots >= 0].tolist()}
        self._lost_names = None
        if len(lost_slots := lost_slots[lost_slots >= 0]):
            self._lost_names = np.bincount(lost_slots, minlength=lost_slots.max() + 2) > 0

    def _named_keys(self) -> np.ndarray:
        return np.fromiter(self.names, np.int64, len(self.names))

    def _lost_keys(self) -> np.ndarray:
        return self.vocabulary.keys[
            np.flatnonzero([] if self._lost_names is None else self._lost_names)
        ]

    def __deepcopy__(self, memo: dict[int, object]) -> "Words":
        twin = copy(self)  # a deep copy of the names would take longer than that of all weights
        twin.vocabulary, twin.names = deepcopy(self.vocabulary, memo), self.names.copy()
        twin.lengths, twin._lost_names = self.lengths.copy(), copy(self._lost_names)
        return twin

    def state(self) -> Plain:
        # One string saves far faster than many. The keys of lost names follow those that it spells.
        sources, words = zip(*self.names.values(), strict=True) if self.names else ((), ())
        names = {"keys": np.r_[self._named_keys(), self._lost_keys()], "words": DIVIDER.join(words)}
        return super().state() | {"names": names | {"sources": np.array(sources, np.int32)}}

    def restore(self, state: Plain) -> None:
        super().restore(state)
        keys, sources, words = (state["names"][part] for part in ("keys", "sources", "words"))
        named = zip(sources.tolist(), words.split(DIVIDER), strict=False)
        self.names = dict(zip(keys[: len(sources)].tolist(), named, strict=True))
        self._lost_names = None
        if len(lost := keys[len(sources) :]):
            self._keep_names(self._named_keys(), lost)


@helper
def _above_usual(usual: np.ndarray, factor: float, n_sigmas: float) -> float:
    return math.exp(usual[MEAN] + max(math.log(factor), n_sigmas * math.sqrt(usual[VARIANCE])))


@helper
def _is_noise(notes: np.ndarray, counts: np.ndarray, token: int) -> bool:
    """Unknown words and numbers fill a pasted log, and would drown the words around it."""
    return bool(counts[token] == 0 or notes[token, HAS_NUMBER])


@helper
def _count_pieces(notes: np.ndarray, counts: np.ndarray, piece: float) -> float:
    """Return into how many pieces a text must be cut, for each to have `piece` telling tokens."""
    n_pieces = 1.0
    for _ in range(4):
        length = 0.0
        for k in range(len(counts)):
            length += min(notes[k, REPEATS] / n_pieces, 1.0) * (not _is_noise(notes, counts, k))
        n_pieces = max(n_pieces * length / piece, 1.0)
    return n_pieces


@kernel
def _weigh(
    notes: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    kind_weights: np.ndarray,
    is_plain: bool,
    usual: np.ndarray,
    first_slot: int,
    n_seen: int,
    learn: bool,
) -> Inputs:
    """A long text counts as the average of pieces of the usual length.

    Its many words would otherwise add up to a high score for every label that they hint at.
    """
    values, kept = np.empty(len(slots), np.float32), np.empty(len(slots), np.int32)
    kept_bounds, n_kept = np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        start, stop, n_pieces, noise_share = bounds[row], bounds[row + 1], 1.0, 1.0
        if usual[N_TEXTS] and stop - start > _above_usual(usual, LONG, LONG_SIGMAS):
            piece = _above_usual(usual, PIECE, PIECE_SIGMAS)
            n_pieces = _count_pieces(notes[start:stop], counts[start:stop], piece)
            noise_share = (_above_usual(usual, LONG, 0.0) / (stop - start)) ** 2
        if learn and stop > start:
            usual[N_TEXTS] = min(usual[N_TEXTS] + 1, LENGTH_MEMORY)
            deviation, step = math.log(stop - start) - usual[MEAN], 1 / usual[N_TEXTS]
            usual[MEAN] += step * deviation
            usual[VARIANCE] = (1 - step) * (usual[VARIANCE] + step * deviation**2)
        squared_norm = n_words = 0.0
        for k in range(start, stop):
            kind = notes[k, KIND]
            if kind in (PAIR, SIGN) and not counts[k]:
                continue  # most never come again, and would only fill the memory
            rarity = 1 + math.log((n_seen + 2) / (counts[k] + 1))
            value, repeats = kind_weights[kind] * rarity, notes[k, REPEATS] / n_pieces
            if not is_plain:
                # Only repeats within the usual length count, or a log's few words would stand out.
                stress = min(repeats, notes[k, REPEATS] * math.sqrt(noise_share))
                value *= math.sqrt(rarity) * (1 + math.log(stress) if stress > 1 else 1)
            if notes[k, PART_OF] >= 0:
                value *= FAMILIAR / (FAMILIAR + counts[notes[k, PART_OF]])
            share = min(repeats, 1.0)
            if noise_share < 1 and _is_noise(notes, counts, k):
                share *= noise_share
            squared_norm += share * value * value
            n_words += share
            values[n_kept] = share * value
            kept[n_kept] = first_slot + slots[k] if slots[k] >= 0 else UNKNOWN_SLOT
            n_kept += 1
        for k in range(kept_bounds[row], n_kept):
            values[k] *= min(TEXT_NORM, math.sqrt(n_words)) / math.sqrt(squared_norm)
        kept_bounds[row + 1] = n_kept
        n_seen += learn
    return values[:n_kept], kept[:n_kept], kept_bounds
