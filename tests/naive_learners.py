"""Slow, obvious versions of the default learner's kernels."""

import math
from collections import defaultdict

import numpy as np
from scipy.special import expit


class Feature:
    """The running estimates of one numeric feature."""

    def __init__(self):
        self.present = self.nonzeros = self.mean = self.deviation = self.weight = self.n_odd = (
            self.trend
        ) = 0

    def read(self, x):
        """Learn x. Return it in the feature's units, how far it is centred, and its tail."""
        self.present, self.nonzeros = self.present + 1, self.nonzeros + (x != 0)
        density = self.nonzeros / self.present
        centring = np.clip((density - 0.5) / 0.4, 0, 1)
        tail = 0
        if x != 0:
            if self.n_odd >= 32:
                self.mean = self.deviation = self.weight = self.n_odd = self.trend = 0
            if self.weight >= 4:
                spread = self.deviation + abs(self.mean) * max(1 - centring, 0.02)
                distance = abs(x - self.mean)
                size = abs(self.mean) + self.deviation
                if distance > 8 * spread:
                    self.n_odd += 1
                    tail = np.sign(x - self.mean) * min(math.log(distance / (8 * spread)), 4)
                elif abs(x) < size / 5:
                    self.n_odd += 0.5
                else:
                    self.n_odd = max(self.n_odd - 1, 0) if abs(x) < size / 2 else 0
                if distance > 64 * spread:
                    return 0, centring, 0 if self.is_runaway() else tail
                x = np.clip(x, self.mean - 8 * spread, self.mean + 8 * spread)
            self.mean += (x - self.mean) / (self.weight + 1)
            self.deviation += (abs(x - self.mean) - self.deviation) / (self.weight + 1)
            side = np.sign(x - self.mean) * (abs(x - self.mean) > 0.7 * self.deviation)
            self.trend += (side - self.trend) / (self.weight + 1)
            self.weight += 1 if self.weight < 4 else 0.4
        if self.is_runaway():
            return 0, centring, 0
        sigma = 1.25 * density * (self.deviation + 2 * (1 - density) * abs(self.mean))
        unit = centring * sigma + (1 - centring) * max(abs(self.mean), self.deviation)
        scaled = np.clip((x - centring * density * self.mean) / unit, -4, 4) if unit else 0
        return scaled, centring, tail

    def is_runaway(self):
        return abs(self.trend) > 0.8 and self.weight > 12


def scaled_rows(X):
    """Yield each row's inputs, by column."""
    features = defaultdict(Feature)
    for x in X:
        read = {j: features[j].read(x[j]) for j in np.flatnonzero(~np.isnan(x))}
        norm = math.sqrt(1 + sum(c + (1 - c) * z * z for z, c, _ in read.values() if z))
        tails = {(j, tail > 0): 3 * abs(tail) / norm for j, (_, _, tail) in read.items() if tail}
        yield {j: 3 * z * (1 - 0.6 * c) / norm for j, (z, c, _) in read.items() if z} | tails


def with_square(total, slope, row_weight, level):
    return total * max(1 - (slope / row_weight) ** 2 / level, 0) + slope**2


def emphasised(inputs, weights, n_labels):
    words = {
        key: x * (1 + max(0, *(weights.get((key, j), 0) for j in range(n_labels))))
        for key, x in inputs.items()
        if is_word(key)
    }
    norm = math.hypot(*(inputs[key] for key in words))
    return inputs | {key: x * norm / math.hypot(*words.values()) for key, x in words.items()}


def is_word(key):
    return isinstance(key, tuple) and isinstance(key[0], str)


def logistic(rows, Y, is_sparse=False, row_weights=None, rate=0.5):
    """Return each row's log-odds from before it was learned. NaN in `Y` is unknown."""
    weights, squares, found = defaultdict(float), defaultdict(float), []
    for t, (inputs, y) in enumerate(zip(rows, Y, strict=True)):
        inputs = emphasised(inputs, weights, len(y)) | {None: 1}
        weight = 1 if row_weights is None else row_weights[t]
        sums = [
            sum(weights.get((key, j), 0) * x for key, x in inputs.items()) for j in range(len(y))
        ]
        found.append(np.array(sums) - 5 * is_sparse)
        errors = expit(found[-1]) * (found[-1] > -3 if is_sparse else 1) - y
        for j in np.flatnonzero(~np.isnan(y)):
            own_age = squares[None, j] / weight**2 / 5
            for key, x in inputs.items():
                may_enter = abs(errors[j]) > 0.45 or (is_word(key) and abs(errors[j] * x) > 0.1)
                step = rate * (1 + 2 * is_sparse / (1 + (own_age if is_word(key) else t / 10)))
                if not is_sparse or (key, j) in weights or may_enter:
                    if is_sparse and key is None and (key, j) not in weights:
                        weights[key, j] = max(5 - math.log(1 + t), 0)
                    slope = weight * errors[j] * x
                    level = 3000 if key is None else 5 if is_sparse else 300
                    squares[key, j] = with_square(squares[key, j], slope, weight, level)
                    weights[key, j] -= step * slope / math.sqrt(squares[key, j] + 0.1)
    return np.array(found)


def with_recent_labels(log_odds, Y, row_weights, rate=0.5):
    recent, weight, squares, found = np.zeros(Y.shape[1]), 0.0, 0.0, []
    for t, (y, row_weight) in enumerate(zip(Y, row_weights, strict=True)):
        shares = row_weights[:t] * 0.9999 ** np.arange(t)[::-1]
        trend = recent - (np.average(Y[:t], axis=0, weights=shares) if t else 0)
        found.append(log_odds[t] + weight * trend)
        gradient = row_weight * (expit(found[-1]) - y) @ trend
        squares = with_square(squares, gradient, row_weight, 300)
        weight = max(weight - 2 * rate * gradient / math.sqrt(1 + squares), 0)
        recent += 0.3 * min(row_weight, 1) * (y - recent)
    return np.array(found)
