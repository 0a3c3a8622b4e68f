"""Slow, plain versions of the kernels of the memory and of the second stage."""

from collections import Counter, defaultdict

import numpy as np
from scipy.special import expit, logit

from drift_sklearn.wrapper._memory import index
from drift_sklearn.wrapper._stage import candidates as c
from drift_sklearn.wrapper._stage import network as n


def votes(words, earlier):
    """Return each tag's two votes. `earlier` has the words, tags and weight of each row."""
    shared, total = Counter(), 0
    for word in words:
        holders = [row for row, one in enumerate(earlier) if word in one[0]][::-1]
        passed, found, span = [], [], len(earlier)
        for row in holders:
            passed.append(row)
            found += [row] if earlier[row][2] else []
            if len(found) == index.DEPTH or len(passed) == index.MOST_PASSED:
                span = len(earlier) - row
                break
        total += (rarity := np.log(1 + (span + 1) / (len(passed) + 1)) ** 2)
        shared.update(dict.fromkeys(found, rarity))
    alike = {
        row: one / total * min(len(words) / len(earlier[row][0]), 1) ** 0.5
        for row, one in shared.items()
    }
    found, totals = defaultdict(int), np.array([index.ABSTAINING, index.CLOSE_ABSTAINING])
    for row in sorted(alike, key=lambda row: -alike[row])[: index.N_NEIGHBOURS]:
        totals += (say := earlier[row][2] * alike[row] ** np.array([2, 4]))
        for tag in earlier[row][1]:
            found[tag] += say
    return {tag: one / totals for tag, one in found.items()}


def name_shares(words, names):
    telling = {word for word in words if sum(word in name for name in names) < index.DEPTH}
    shares = {tag: len(telling & set(name)) / len(name) for tag, name in enumerate(names) if name}
    return {tag: share for tag, share in shares.items() if share}


def least_score(inputs):
    n_rows = np.expm1(2 * (inputs[c.COUNT] + 2))
    share = min(max(inputs[c.CLOSE_VOTE] / 3, 0) ** 2, 0.99) * min(c.YOUNG / (1 + n_rows), 1) ** 2
    return logit(share) - inputs[c.GONE] if share > 0.05 else -np.inf


def first_score(inputs, weights, alone):
    if not inputs[c.IS_UNKNOWN] and not len(weights):
        return alone
    score = alone if inputs[c.IS_UNKNOWN] else weights @ inputs[: c.N_SUMMED]
    return max(score - inputs[c.GONE], least_score(inputs))


def candidates(own, other, votes, names, by_label, is_known, weights, is_sparse):
    """Return one row's first scores, and its candidates' inputs. Each source is a dict by tag."""
    names = {tag: one for tag, one in names.items() if by_label[tag, c.NAME]}
    scores, inputs, promises = {}, {}, {}
    for tag in sorted({*own, *(other or ()), *votes, *names}):
        given = own.get(tag, -14)
        second = given if other is None else other.get(tag, -14)
        inputs[tag] = x = by_label[tag].astype(float)
        x[c.MODEL] = c.HOPELESS if is_sparse and given <= -4 else np.clip(given, -7, 7)
        x[c.COMPANION] = x[c.MODEL] if other is None else np.clip(second, -7, 7)
        x[c.ONE] = 1
        x[c.LEAD] *= x[c.COMPANION] - x[c.MODEL]
        x[[c.VOTE, c.CLOSE_VOTE]] = 3 * np.sqrt(votes.get(tag, 0))
        x[c.NAME] *= names.get(tag, 0)
        x[c.IS_UNKNOWN] = not is_known[tag]
        scores[tag] = first_score(x, weights, given if is_known[tag] else second)
        is_backed = tag in votes or tag in names or (other is not None and second > -7)
        if is_sparse and given <= -4 and not is_backed:
            scores[tag] = given + (min(scores[tag] - c.HOPELESS, 0) if len(weights) else 0)
        else:
            best = max(scores[tag], x[c.MODEL] - 2, x[c.COMPANION] - 2)
            promises[tag] = best + (x[c.VOTE] + x[c.NAME]) / 2
    n_on = max(sum(score > 0 for score in one.values()) for one in (own, other or {}))
    ranked, n_wanted = sorted(promises.values(), reverse=True), max(c.N_CANDIDATES, 2 * n_on)
    lowest = max([c.LOWEST_PROMISE, *ranked[n_wanted:]])
    return scores, {tag: inputs[tag] for tag, one in promises.items() if one > lowest}


class Network:
    def __init__(self, layer, start_of):
        self.layer, self.layer_squares = layer.astype(float), np.zeros(layer.shape)
        self.start_of = start_of
        self.vectors = defaultdict(lambda: np.zeros(n.N_DIMENSIONS))
        self.biases, self.squares = defaultdict(float), defaultdict(float)

    def step(self, name, square, rate, floor):
        self.squares[name] = min(self.squares[name] + square, n.VECTOR_LEVEL)
        return rate / np.sqrt(max(self.squares[name], square) + floor)

    def learn(self, tags, inputs, first, words, truths, weight):
        """Score one row's candidates, and then learn them."""
        clues = [(("word", one % n.N_WORD_VECTORS), len(words) ** -0.5) for one in words]
        clues += [(("clue", tag), expit(one)) for tag, one in zip(tags, first, strict=True)]
        row = sum(share * self.vectors[name] for name, share in clues)
        scores, slopes, pull = [], np.zeros(self.layer.shape), np.zeros(n.N_DIMENSIONS)
        n_started = len(self.biases)
        for tag, x, start, truth in zip(tags, inputs, first, truths, strict=True):
            expected = np.log(0.1 + expit(first).sum())
            read = np.r_[x[:3] / 2, x[3:], np.clip(start, -8, 8) / 2 + 1, expected]
            units = np.maximum(read @ self.layer[:-1], 0)
            score = start + units @ self.layer[-1] + self.biases[tag] + row @ self.vectors[tag]
            scores.append(max(score, least_score(x)))
            error = weight * (expit(score) - truth)
            if not self.squares[tag]:
                self.vectors[tag] = self.start_of(64 * n_started + (first > start).sum())
            pull += error * self.vectors[tag]
            size = self.step(tag, error**2, n.TAG_RATE, n.TAG_FLOOR)
            self.biases[tag] -= size * error
            self.vectors[tag] = self.vectors[tag] - size * error * row
            slopes += error * np.vstack([np.outer(read, self.layer[-1] * (units > 0)), units])
        for name, share in clues if len(tags) else ():
            size = self.step(name, share**2 * pull @ pull, n.CLUE_RATE, n.CLUE_FLOOR)
            self.vectors[name] = self.vectors[name] - size * share * pull
        self.layer_squares = np.minimum(self.layer_squares, n.LAYER_LEVEL) + slopes**2
        self.layer -= n.LAYER_RATE * slopes / np.sqrt(self.layer_squares + n.LAYER_FLOOR)
        return scores
