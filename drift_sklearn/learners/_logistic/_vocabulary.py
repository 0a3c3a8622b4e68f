"""Consecutive slots for the features that have been seen."""

import numpy as np

from ..._rows.growing import with_room
from ..._saving import Component, Plain
from ..._support.compiler import helper, kernel
from ..._support.instructions import prefetch

_ODD = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 12  # keys that are looked up while memory answers


class Vocabulary(Component, kind="vocabulary"):
    """A hash table from 64-bit keys to slots, which counts how often it has learned each."""

    keys: np.ndarray
    counts: np.ndarray
    size: int

    def __init__(self) -> None:
        self.restore({"keys": np.zeros(0, np.int64), "counts": np.zeros(0, np.int32)})

    def look_up(self, keys: np.ndarray, learn: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return each key's slot, or -1, and how often it had been learned before."""
        if learn:
            most = self.size + len(keys)
            self.keys, self.counts = with_room(self.keys, most), with_room(self.counts, most)
            if 3 * most > 2 * len(self._table):
                self._index(most)
        state = self._table, self.keys, self.counts
        slots, counts, self.size = _look_up(keys, learn, *state, self.size)
        return slots, counts

    def keep(self, slots: np.ndarray) -> None:
        self.restore({"keys": self.keys[slots], "counts": self.counts[slots]})

    def _index(self, n_keys: int) -> None:
        self._table = np.zeros(2 << n_keys.bit_length(), np.int32)
        _look_up(self.keys[: self.size], True, self._table, self.keys, self.counts.copy(), 0)

    def state(self) -> Plain:
        return {"keys": self.keys[: self.size], "counts": self.counts[: self.size]}

    def restore(self, state: Plain) -> None:
        self.keys, self.counts, self.size = state["keys"], state["counts"], len(state["keys"])
        self._index(self.size)


@helper
def _home_of(key: int) -> np.int64:
    return np.int64(np.uint64(key) * _ODD >> np.uint64(33))


@kernel
def _look_up(
    wanted: np.ndarray,
    learn: bool,
    table: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
    size: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Probe linearly. The table holds each slot plus 1, and is never full."""
    slots, before = np.empty(len(wanted), np.int32), np.empty(len(wanted), np.int32)
    mask = len(table) - 1
    for k in range(len(wanted)):
        if k + 2 * _AHEAD < len(wanted):
            prefetch(table, _home_of(wanted[k + 2 * _AHEAD]) & mask)
            coming = table[_home_of(wanted[k + _AHEAD]) & mask] - 1
            prefetch(keys, coming)
            prefetch(counts, coming)
        place = _home_of(wanted[k]) & mask
        while table[place] and keys[table[place] - 1] != wanted[k]:
            place = (place + 1) & mask
        if learn and not table[place]:
            keys[size] = wanted[k]
            size += 1
            table[place] = size
        slots[k] = slot = table[place] - 1
        before[k] = counts[slot] if slot >= 0 else 0
        if learn and before[k] < 2**31 - 1:
            counts[slot] += 1
    return slots, before, size
