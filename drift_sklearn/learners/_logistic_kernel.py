"""OnlineLogistic's arithmetic."""

import math

import numpy as np

from .._core.compiler import helper, kernel

ROW_NORM = 3.0
# Centring sets in smoothly, from features that are non-zero half the time to nine in ten.
CENTRING_FROM, CENTRING_SLOPE = 0.5, 2.5
# Centred features tend to be correlated, so the same step moves a prediction further.
CENTRED_WEIGHT = 0.4
SIGMA_PER_DEVIATION = 1.25  # of a normal variable, per mean absolute deviation
MAX_SIGMAS = 4.0
MAX_VALUE = 1e300  # so that no difference overflows
ADAGRAD_FLOOR = 0.1
RECENT_DECAY = 0.7

_LANES = 8  # labels are padded to whole SIMD vectors, which halves the time at 14 labels
_MISSING, _NONZEROS, _MEAN, _DEVIATION = range(4)  # the last two are of the non-zero values
_RECENT, _USUAL = range(2)


def new_state(n_features: int, n_labels: int) -> tuple[np.ndarray, ...]:
    # All zeros, so that the system commits no memory for features that never occur.
    width = -(-n_labels // _LANES) * _LANES
    return (
        np.zeros((n_features + 1, width), np.float32),  # weights, then the intercepts
        np.zeros((n_features + 1, width), np.float32),  # their summed squared gradients
        np.zeros((n_features, 4)),  # each feature's moments
        np.zeros(n_features + 1, np.int32),  # the centred features in order; last, how many
        np.zeros((2, n_labels)),  # each label's recent and usual rate
        np.zeros(2),  # the weight of recent labels, and its summed squared gradient
    )


@helper
def _standardise(x: float, density: float, mean: float, deviation: float) -> tuple[float, float]:
    """Return x in its feature's units, and how far it is centred."""
    centring = min(max((density - CENTRING_FROM) * CENTRING_SLOPE, 0.0), 1.0)
    sigma = SIGMA_PER_DEVIATION * density * (deviation + 2 * (1 - density) * abs(mean))
    unit = centring * sigma + (1 - centring) * max(abs(mean), deviation)
    scaled = (x - centring * density * mean) / unit if unit > 0 else 0.0
    return min(max(scaled, -MAX_SIGMAS), MAX_SIGMAS), centring


@kernel
def run_logistic(
    values: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    Y: np.ndarray,
    log_odds: np.ndarray,
    n_seen: int,
    learning_rate: float,
    use_recent_labels: bool,
    weights: np.ndarray,
    squares: np.ndarray,
    moments: np.ndarray,
    centred: np.ndarray,
    rates: np.ndarray,
    recency: np.ndarray,
) -> None:
    n_features, width, n_labels = len(moments), weights.shape[1], log_odds.shape[1]
    learn, is_dense = len(Y) > 0, len(columns) == 0
    room = min(n_features, centred[-1] + bounds[-1] - bounds[0]) + 1
    active, still_centred = np.empty(room, np.int32), np.empty(room, np.int32)
    inputs = np.empty(room, np.float32)
    margins, errors = np.empty(width, np.float32), np.empty(width, np.float32)
    rate, floor = np.float32(learning_rate), np.float32(ADAGRAD_FLOOR)

    for row in range(len(log_odds)):
        # Walk the row's entries and the centred features together: a centred zero counts.
        n_active = n_kept = next_centred = 0
        squared_norm = 1.0  # not 0, or a row's only feature would lose its size
        entry, end, n_centred = bounds[row], bounds[row + 1], centred[-1]
        while entry < end or next_centred < n_centred:
            j = n_features
            if entry < end:
                j = entry - bounds[row] if is_dense else columns[entry]
            x, was_centred = 0.0, next_centred < n_centred and centred[next_centred] <= j
            if was_centred and centred[next_centred] < j:
                j = centred[next_centred]
            else:
                x = values[entry]
                entry += 1
            next_centred += was_centred
            if x == 0 and not was_centred:
                continue
            column = np.uint32(j)
            still_centred[n_kept] = j
            if x != x:
                n_kept += was_centred
                if learn:
                    moments[column, _MISSING] += 1
                continue
            # The moments include x itself, so a first or wild value is still of a sane size.
            nonzeros, mean = moments[column, _NONZEROS], moments[column, _MEAN]
            deviation = moments[column, _DEVIATION]
            if x != 0:
                x = min(max(x, -MAX_VALUE), MAX_VALUE)
                nonzeros += 1
                step = 1 / nonzeros
                mean += (x - mean) * step
                deviation += (abs(x - mean) - deviation) * step
                if learn:
                    moments[column, _NONZEROS], moments[column, _MEAN] = nonzeros, mean
                    moments[column, _DEVIATION] = deviation
            density = nonzeros / (n_seen + 1 - moments[column, _MISSING])
            scaled, centring = _standardise(x, density, mean, deviation)
            n_kept += centring > 0
            if scaled != 0:
                # A centred feature adds its expected square, so dense rows stay linear.
                squared_norm += centring + (1 - centring) * scaled * scaled
                active[n_active] = j
                inputs[n_active] = scaled * (1 - centring * (1 - CENTRED_WEIGHT))
                n_active += 1
        scale = np.float32(ROW_NORM / math.sqrt(squared_norm))
        for k in range(n_active):
            inputs[k] *= scale
        active[n_active], inputs[n_active] = n_features, 1
        n_active += 1

        for label in range(width):
            margins[label] = errors[label] = 0
        for k in range(n_active):
            feature, value = np.uint32(active[k]), inputs[k]
            for label in range(width):
                margins[label] += weights[feature, label] * value
        for label in range(n_labels):
            trend = rates[_RECENT, label] - rates[_USUAL, label]
            log_odds[row, label] = margins[label] + recency[0] * trend
        if not learn:
            continue

        n_seen += 1
        for k in range(n_kept):
            centred[k] = still_centred[k]
        centred[-1] = n_kept
        gradient = 0.0
        for label in range(n_labels):
            y = float(Y[row, label])
            # Clipped, so that tiny errors do not become slow subnormal numbers.
            error = 1 / (1 + math.exp(-min(max(float(log_odds[row, label]), -30.0), 30.0))) - y
            errors[label] = error
            gradient += error * (rates[_RECENT, label] - rates[_USUAL, label])
            rates[_RECENT, label] += (1 - RECENT_DECAY) * (y - rates[_RECENT, label])
            if rates[_RECENT, label] < 1e-30:
                rates[_RECENT, label] = 0
            rates[_USUAL, label] += (y - rates[_USUAL, label]) / n_seen
        recency[1] += gradient * gradient
        step = 2 * learning_rate * gradient / math.sqrt(1 + recency[1])
        recency[0] = max(recency[0] - step, 0.0) if use_recent_labels else 0.0
        for k in range(n_active):
            feature, value = np.uint32(active[k]), inputs[k]
            for label in range(width):
                slope = errors[label] * value
                total = squares[feature, label] + slope * slope
                squares[feature, label] = total
                weights[feature, label] -= rate * slope / math.sqrt(total + floor)
