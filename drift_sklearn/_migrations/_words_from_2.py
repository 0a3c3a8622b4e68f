"""Giving the weights of format 2's words to the keys that those words have today.

Words in ASCII have the same keys as then. Others may now be normalised, or lose the punctuation
that clung to them. Only words that were common enough to be named can be followed.
"""

from collections.abc import Iterator

import numpy as np

from .._saving import Plain, from_plain, to_plain
from .._text.tokens import DIVIDER, KIND, PAIR, STEM, WORD, find_tokens

_STEM_BYTES = 5
_KIND_WEIGHTS = 1.0, 0.5, 0.7, 0.5, 1.0
_VARIANCE, _N_TEXTS = 0.25, 30  # of a guess at the logarithms of its texts' lengths
_PAIRED_WORDS = 2000  # pairs have no names, so those of the commonest words are searched for
_ODD = np.uint64(0x9E3779B97F4A7C15).astype(np.int64)

Names = dict[int, tuple[int, str]]  # each word's source and spelling, by its key


def with_todays_words(learner: Plain) -> Plain:
    if (words := learner["encoder"]["words"]) is None:
        return learner
    keys, counts, saved = words["vocabulary"]["keys"], words["vocabulary"]["counts"], words["names"]
    spelled = zip(saved["sources"].tolist(), saved["words"].split(" "), strict=False)
    names: Names = dict(zip(saved["keys"].tolist(), spelled, strict=True))
    slot_of = dict(zip(keys.tolist(), range(len(keys)), strict=True))
    common = sorted(names, key=lambda key: -counts[slot_of[key]])[:_PAIRED_WORDS]
    moves = list(_moved_words(names))
    for old, new in moves + _moved_pairs(np.array(common, np.int64), dict(moves[::-1]), keys):
        if old in slot_of and (new not in slot_of or counts[slot_of[new]] < counts[slot_of[old]]):
            slot_of[new] = slot_of[old]
    slots, weights = np.array(list(slot_of.values()), int), from_plain(learner["weights"], {})
    weights.keep(np.r_[: words["first_slot"], words["first_slot"] + slots])

    # Only the mean length is known, in the old tokens. So the guess is wide, and soon outweighed.
    length = np.log(max(counts.sum(dtype=float) / max(learner["n_seen"], 1), 1))
    n_sources = max(learner["encoder"]["text_columns"], default=-1) + 2
    vocabulary = {"keys": np.array(list(slot_of), np.int64), "counts": counts[slots]}
    words = words | {
        "vocabulary": words["vocabulary"] | vocabulary,
        "names": {
            "keys": np.array(list(names), np.int64),
            "sources": np.array([source for source, _ in names.values()], np.int32),
            "words": DIVIDER.join(word for _, word in names.values()),
        },
        "seed_step": 1,
        "stem_bytes": _STEM_BYTES,
        "kind_weights": np.array(_KIND_WEIGHTS),
        "is_plain": True,
        "lengths": np.tile([length, _VARIANCE, _N_TEXTS], (n_sources, 1)),
    }
    encoder = learner["encoder"] | {"words": words}
    return learner | {"encoder": encoder, "weights": to_plain(weights, {})}


def _moved_words(names: Names) -> Iterator[tuple[int, int]]:
    """Yield the old and new keys of words and their beginnings, and respell `names` in place."""
    for old, (source, word) in list(names.items()):
        if not word.isascii():
            del names[old]
            tokens = find_tokens([word], source, _STEM_BYTES)
            for new, spelling in tokens.spelled(np.flatnonzero(tokens.keys & 3 == WORD)):
                names[new] = source, spelling
                yield old, new
            for new in tokens.keys[tokens.notes[:, KIND] == STEM].tolist():
                yield _stem_key(word, source), new


def _moved_pairs(
    words: np.ndarray, moves: dict[int, int], keys: np.ndarray
) -> list[tuple[int, int]]:
    """Return the old and new keys of those pairs of `words` that are among `keys`."""
    moved = np.array([moves.get(word, word) for word in words.tolist()], np.int64)
    first, second = np.nonzero((moved != words)[:, np.newaxis] | (moved != words))
    old, new = (one[first] * _ODD + one[second] + PAIR for one in (words, moved))
    is_known = np.isin(old, keys)
    return list(zip(old[is_known].tolist(), new[is_known].tolist(), strict=True))


def _stem_key(word: str, source: int) -> int:
    hashed = 0xCBF29CE484222325 + source
    for byte in word.encode()[:_STEM_BYTES]:
        hashed = (hashed ^ byte) * 0x100000001B3 % 2**64
    return (hashed * 4 + STEM + 2**63) % 2**64 - 2**63
