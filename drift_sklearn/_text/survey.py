"""Which words of some texts no other text has."""

from collections.abc import Sequence

import numpy as np

from .tokens import DIVIDER, KIND, PAIR, SIGN, START, STOP, WORD, find_tokens

_CHARACTERS_AT_ONCE = 2**18


class Survey:
    """Reads the texts that are `gone` and those that are `kept`, once.

    `own` has the keys of the tokens that only the former have, and `n_holders` says in how many of
    them. For each of their other tokens, one of the kept texts at `witnesses` has it too.
    """

    def __init__(self, gone: Sequence[str], kept: Sequence[str], *settings: int) -> None:
        nothing = np.empty(0, np.int64)
        keys = [find_tokens(gone[part], *settings).keys for part in _parts(gone)]
        self.own, self.n_holders = np.unique(np.concatenate([nothing, *keys]), return_counts=True)
        spelled, witnesses = [nothing], [nothing]
        for part in _parts(kept):
            tokens = find_tokens(kept[part], *settings)
            spelled.append(_distinct(tokens.keys[tokens.notes[:, START] < tokens.notes[:, STOP]]))
            if (is_shared := _are_in(self.own, np.sort(tokens.keys))).any():
                places = np.flatnonzero(np.isin(tokens.keys, self.own[is_shared]))
                places = places[np.unique(tokens.keys[places], return_index=True)[1]]
                witnesses.append(part.start + tokens.bounds.searchsorted(places, "right") - 1)
                self.own, self.n_holders = self.own[~is_shared], self.n_holders[~is_shared]
        self.witnesses = _distinct(np.concatenate(witnesses))
        self._spelled = _distinct(np.concatenate(spelled))

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """Say for tokens that can be shown whether a kept text has them."""
        return _are_in(keys, self._spelled)

    def holds_word(self, word: str) -> bool:
        """Say the same by a token's spelling. The survey must have had the default settings."""
        for text in (word, DIVIDER + word):  # as we find words, and as a user's tokenizer may
            tokens = find_tokens([text])
            kinds, is_shown = tokens.notes[:, KIND], tokens.notes[:, START] < tokens.notes[:, STOP]
            is_compound = is_shown & np.isin(kinds, (PAIR, SIGN))
            keys = tokens.keys[is_compound if is_compound.any() else kinds == WORD]
            if len(keys) and self.holds(keys).all():
                return True
        return False


def _parts(texts: Sequence[str]) -> list[slice]:
    """Finding tokens takes about 60 bytes of scratch memory for each character."""
    ends = np.cumsum([len(text) + 1 for text in texts])
    starts = np.flatnonzero(np.diff(ends // _CHARACTERS_AT_ONCE, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(texts)]))


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)  # np.unique takes several times as long
    return keys[np.diff(keys, prepend=keys[:1] - 1) != 0]


def _are_in(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.asarray(ordered.searchsorted(keys) != ordered.searchsorted(keys, "right"))
