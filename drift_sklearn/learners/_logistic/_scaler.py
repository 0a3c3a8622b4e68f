"""Numbers on one scale, by running estimates that wild values cannot upset."""

import math

import numpy as np

from ..._rows.growing import with_room
from ..._rows.sparse import NO_INDICES, entries
from ..._rows.tables import Features
from ..._saving import Component
from ..._support.compiler import allocating_helper, helper, kernel
from ._arithmetic import Inputs
from ._vocabulary import Vocabulary

ROW_NORM = 3.0
# Centring sets in smoothly, from features that are non-zero half the time to nine in ten.
CENTRING_FROM, CENTRING_SLOPE = 0.5, 2.5
# Centred features tend to be correlated, so the same step moves a prediction further.
CENTRED_WEIGHT = 0.4
SIGMA_PER_DEVIATION = 1.25  # of a normal variable, per mean absolute deviation
MAX_SIGMAS = 4.0
MAX_VALUE = 1e300  # so that no difference overflows
# After the first few, a value adds only part of itself to the count behind the estimates. So
# early values fade faster than they would in a plain mean.
SETTLED, LATER_WEIGHT, MAX_WEIGHT = 4.0, 0.4, 4000.0
# Measured in spreads: a far value is pulled in, and a wild one counts as missing.
FAR, WILD, LEAST_SPREAD = 8.0, 64.0, 0.02
# Such values may be slips, or just what a label is about. So each end of a feature, its tail, is an
# input with weights of its own, which grows with the logarithm of the distance beyond FAR.
MAX_TAIL = 4.0
MOST_TAILS = 256  # the tails of wider rows share their slots
# This many far values in a row are a new scale, and so are twice as many tiny ones. Most values of
# a feature with a heavy tail are tiny, but large ones keep ending their runs.
ODD_RUN = 32
TINY, LARGE = 0.2, 0.5  # of the usual size
# A feature that keeps running away from its own mean is a counter or a clock, and says nothing.
# No steady feature can have this share of its values so many deviations to one side.
RUNAWAY_SHARE, RUNAWAY_DEVIATIONS, RUNAWAY_WEIGHT = 0.8, 0.7, 12.0

# The mean and deviation are of the non-zero values.
MISSING, NONZEROS, MEAN, DEVIATION, WEIGHT, N_ODD, TREND = range(7)


class Scaler(Component, kind="scaler"):
    """Scales each of `n_features`, or unless they `are_few`, each feature that it has seen.

    The first `n_tails` slots of its inputs are the tails', and the features' follow.

    `centred` has two lists of the column and slot of each centred feature: each row that is
    learned reads one and writes the other. They begin at 1. ``centred[0, 0]`` says how long the
    present list is, and which it is.
    """

    def __init__(self, n_features: int, are_few: bool) -> None:
        self.vocabulary = None if are_few else Vocabulary()
        self.n_tails = min(2 * n_features, MOST_TAILS)
        self.moments = np.zeros((n_features if are_few else 0, 7))
        self.centred = np.zeros((len(self.moments) + 2, 2, 2), np.int32)

    def encode(self, X: Features, n_seen: int, learn: bool) -> Inputs:
        values, columns, bounds = entries(X)
        slots = NO_INDICES
        if self.vocabulary is not None:
            if type(X) is np.ndarray:
                columns = np.tile(np.arange(X.shape[1], dtype=np.int32), len(X))
            slots, _ = self.vocabulary.look_up(columns.astype(np.int64), learn)
            self.moments = with_room(self.moments, self.vocabulary.size)
            self.centred = with_room(self.centred, self.vocabulary.size + 2)
        state = self.moments, self.centred, self.n_tails
        return _scale(values, columns, slots, bounds, n_seen, learn, *state)

    def count_gaps(self, column: int) -> int:
        slot = column
        if self.vocabulary is not None:
            slot = self.vocabulary.look_up(np.array([column]), False)[0][0]
        return int(self.moments[slot, MISSING]) if slot >= 0 else 0

    def meaning(self, slot: int) -> tuple[int, str] | None:
        """Return a slot's column, and which tail it is, if any. Shared tails have no column."""
        if slot < self.n_tails:
            return (slot // 2, ("low", "high")[slot % 2]) if self.n_tails < MOST_TAILS else None
        slot -= self.n_tails
        return slot if self.vocabulary is None else int(self.vocabulary.keys[slot]), ""


@helper
def _standardise(x: float, centring: float, density: float, mean: float, deviation: float) -> float:
    sigma = SIGMA_PER_DEVIATION * density * (deviation + 2 * (1 - density) * abs(mean))
    unit = centring * sigma + (1 - centring) * max(abs(mean), deviation)
    scaled = (x - centring * density * mean) / unit if unit > 0 else 0.0
    return min(max(scaled, -MAX_SIGMAS), MAX_SIGMAS)


@helper
def _heavier(weight: float) -> float:
    return weight + 1 if weight < SETTLED else min(weight + LATER_WEIGHT, MAX_WEIGHT)


@helper
def _read(
    x: float, slot: int, n_seen: int, learn: bool, moments: np.ndarray
) -> tuple[float, float, float]:
    """Return x in its feature's units (0 if it says nothing), its centring and its signed tail."""
    missing = nonzeros = mean = deviation = weight = n_odd = trend = 0.0
    place = np.uint32(max(slot, 0))
    if slot >= 0:
        missing, nonzeros = moments[place, MISSING], moments[place, NONZEROS]
        mean, deviation = moments[place, MEAN], moments[place, DEVIATION]
        weight, n_odd, trend = moments[place, WEIGHT], moments[place, N_ODD], moments[place, TREND]
    if x != x:
        if learn:
            moments[place, MISSING] += 1
        return 0.0, 1.0 * (2 * nonzeros > n_seen - missing), 0.0
    is_rare = 2 * nonzeros + 1 <= n_seen - missing
    if is_rare and x == mean and x != 0 and deviation == 0 and n_odd == 0:
        # The usual word in a bag of words. What follows would give the same, but far more slowly.
        if learn:
            moments[place, NONZEROS], moments[place, WEIGHT] = nonzeros + 1, _heavier(weight)
        return math.copysign(1.0, x), 0.0, 0.0
    density = (nonzeros + (x != 0)) / (n_seen + 1 - missing)
    centring = min(max((density - CENTRING_FROM) * CENTRING_SLOPE, 0.0), 1.0)
    is_wild, tail = False, 0.0
    if x != 0:
        x = min(max(x, -MAX_VALUE), MAX_VALUE)
        if n_odd >= ODD_RUN:
            mean = deviation = weight = n_odd = trend = 0.0
        if weight >= SETTLED:
            spread = deviation + abs(mean) * max(1 - centring, LEAST_SPREAD)
            is_far, is_wild = abs(x - mean) > FAR * spread, abs(x - mean) > WILD * spread
            # Sums in place of branches, since the processor cannot foresee which values are tiny.
            usual = abs(mean) + deviation
            is_odd, is_small = is_far | (abs(x) < TINY * usual), abs(x) < LARGE * usual
            n_odd = max(n_odd + 0.5 * is_far + 1.5 * is_odd - 1, 0.0) * (is_odd | is_small)
            if is_far:
                tail = math.log(abs(x - mean) / (FAR * spread)) if spread else MAX_TAIL
                tail = math.copysign(min(tail, MAX_TAIL), x - mean)
                x = mean + math.copysign(FAR * spread, x - mean)
        if not is_wild:
            # The estimates include x itself, so that even a first value is of a sane size.
            step = 1 / (weight + 1)
            mean += (x - mean) * step
            deviation += (abs(x - mean) - deviation) * step
            limit = RUNAWAY_DEVIATIONS * deviation
            side = int(x - mean > limit) - int(mean - x > limit)
            trend += (side - trend) * step
            weight = _heavier(weight)
        if learn:
            moments[place, NONZEROS], moments[place, WEIGHT] = nonzeros + 1, weight
            moments[place, MEAN], moments[place, DEVIATION] = mean, deviation
            moments[place, N_ODD], moments[place, TREND] = n_odd, trend
    if abs(trend) > RUNAWAY_SHARE and weight > RUNAWAY_WEIGHT:
        return 0.0, centring, 0.0
    return 0.0 if is_wild else _standardise(x, centring, density, mean, deviation), centring, tail


@allocating_helper
def scale_rows(
    values: np.ndarray,
    columns: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    n_seen: int,
    learn: bool,
    moments: np.ndarray,
    centred: np.ndarray,
    n_tails: int,
) -> Inputs:
    """Return the inputs, their slots and each row's bounds. Without `slots`, those are columns."""
    n_rows, has_slots, lists = len(bounds) - 1, len(slots) > 0, centred[1:]
    n_centred, side = np.int64(centred[0, 0, 0]), np.int64(centred[0, 0, 1])
    is_dense = len(columns) == 0 and len(values) > 0
    # A feature that becomes centred has at least as many non-zeros as zeros from then on.
    room = 2 * len(values) if is_dense else 3 * len(values) + n_rows * n_centred
    inputs, active = np.empty(room + 1, np.float32), np.empty(room + 1, np.int32)
    active_bounds, n_active = np.zeros(n_rows + 1, np.int64), 0

    for row in range(n_rows):
        # Walk the row's entries and the centred features together: a centred zero counts.
        n_kept = next_centred = 0
        squared_norm = 1.0  # not 0, or a row's only feature would lose its size
        entry, end = bounds[row], bounds[row + 1]
        while entry < end or next_centred < n_centred:
            column = 2**31
            if entry < end:
                column = entry - bounds[row] if is_dense else columns[np.uint64(entry)]
            waiting = lists[np.uint64(next_centred), side, 0] if next_centred < n_centred else 2**32
            if waiting < column:
                x, column, slot = 0.0, waiting, lists[np.uint64(next_centred), side, 1]
            else:
                x, slot = values[np.uint64(entry)], slots[np.uint64(entry)] if has_slots else column
                entry += 1
            next_centred += waiting == column
            if x == 0 and waiting != column:
                continue
            scaled, centring, tail = _read(x, slot, n_seen, learn, moments)
            if learn:
                lists[np.uint64(n_kept), 1 - side, 0] = column
                lists[np.uint64(n_kept), 1 - side, 1] = slot
                n_kept += centring > 0
            if scaled != 0:
                # A centred feature adds its expected square, so dense rows stay linear.
                squared_norm += centring + (1 - centring) * scaled * scaled
                active[np.uint64(n_active)] = n_tails + slot
                inputs[np.uint64(n_active)] = scaled * (1 - centring * (1 - CENTRED_WEIGHT))
                n_active += slot >= 0
            if tail != 0:
                active[np.uint64(n_active)] = (2 * column + (tail > 0)) % n_tails
                inputs[np.uint64(n_active)] = abs(tail)
                n_active += 1
        scale = np.float32(ROW_NORM / math.sqrt(squared_norm))
        for k in range(active_bounds[row], n_active):
            inputs[np.uint64(k)] *= scale
        active_bounds[row + 1] = n_active
        if learn:
            n_seen, n_centred, side = n_seen + 1, n_kept, 1 - side  # type: ignore[assignment]
    centred[0, 0, 0], centred[0, 0, 1] = n_centred, side
    return inputs[:n_active], active[:n_active], active_bounds


@kernel
def _scale(
    values: np.ndarray,
    columns: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    n_seen: int,
    learn: bool,
    moments: np.ndarray,
    centred: np.ndarray,
    n_tails: int,
) -> Inputs:
    return scale_rows(values, columns, slots, bounds, n_seen, learn, moments, centred, n_tails)
