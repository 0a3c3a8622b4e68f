"""Slow, obvious versions of the detectors' kernels."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.stats import binom, entropy, hypergeom


def fused_positions(rows, fusion):
    n = rows.shape[1]
    counts = rows.astype(int).T @ rows
    others = [[j for j in range(n) if j != i] for i in range(n)]
    rank = {
        (i, j): 1 + int((counts[i, others[i]] > counts[i, j]).sum())
        for i in range(n)
        for j in others[i]
    }

    def beats(j, k):
        votes = [np.sign(rank[i, k] - rank[i, j]) for i in range(n) if i not in (j, k)]
        return sum(votes) > 0

    if fusion == "reciprocal":
        scores = [sum(Fraction(1, rank[i, j]) for i in others[j]) for j in range(n)]
    elif fusion == "borda":
        scores = [sum(n - rank[i, j] for i in others[j]) for j in range(n)]
    else:
        wins = np.array([[beats(j, k) for k in range(n)] for j in range(n)])
        scores = list(zip(wins.sum(axis=1), -wins.sum(axis=0), strict=True))
    if fusion == "mc4":
        moves = wins.T / n
        walk = 0.85 * (moves + np.diag(1 - moves.sum(axis=1)))
        scores = np.linalg.solve(np.eye(n) - walk.T, np.full(n, 0.15 / n)).round(10)
    return np.argsort(sorted(range(n), key=lambda j: scores[j], reverse=True))


def ld3(Y, window, n_sigmas, max_anomalies, fusion, rate=None):
    n, tally = Y.shape[1], Tally(Y, rate)
    drift, statistic = np.zeros(len(Y), bool), np.full(len(Y), np.nan)
    start, armed_until, stride = 0, 0, 1 if rate is None else max(window // 32, 1)
    for t in range(len(Y)):
        seen = t + 1 - start
        if seen >= 2 * window:
            both = Y[t + 1 - 2 * window : t + 1]
            a, b = fused_positions(both[window:], fusion), fused_positions(both[:window], fusion)
            statistic[t] = 1 - np.sum(0.5**a * abs(a - b) / np.maximum(abs(1 - a), abs(n - a)))
        if seen >= 3 * window - 1 and (seen - 3 * window + 1) % stride == 0:
            latest = statistic[t + 1 - window : t + 1]
            baseline = latest if rate is None else latest[: (window + 1) // 2]
            limit = baseline.mean() - n_sigmas * baseline.std() - 1e-12
            is_blank = n < 3 or (both[window:].sum(axis=1) > 1).sum() < 3
            if (latest < limit).sum() > max_anomalies or (rate is not None and is_blank):
                drift[t], armed_until = rate is None, seen + window
        if rate is not None:
            drift[t] = tally.evidence(t + 1, start) > 1 and seen < armed_until
        if drift[t]:
            start, armed_until, tally.strengths = t + 1, 3 * window, {}
    return drift, statistic


def correctness(predicted, true, kind):
    guessed, wanted = set(np.flatnonzero(predicted)), set(np.flatnonzero(true))
    if kind == "exact":
        return float(guessed == wanted)
    if kind == "hamming":
        return float(np.mean(predicted == true))
    return 2 * len(guessed & wanted) / (len(guessed) + len(wanted)) if guessed | wanted else 1.0


def hoeffding_surprise(recent, both):
    """Theorem 3 of Hoeffding (1963), for a fall of t in scores at most b below the mean."""
    b, variance, t = both.mean(), both.var(), both.mean() - recent.mean()
    if t <= 0 or variance < 1e-12:
        return 0.0
    first = (1 + b * t / variance) ** (-(1 + b * t / variance) * variance / (b * b + variance))
    rest = max(1 - t / b, 0)
    return -len(recent) * math.log(first * rest ** (-rest * b * b / (b * b + variance)))


def csdd(predicted, true, window, reference, drift_level, warning_level, kind, rate=None):
    drift, warning = np.zeros((2, len(true)), bool)
    statistic, scores = np.full(len(true), np.nan), []
    for t in range(len(true)):
        scores = [*scores, correctness(predicted[t], true[t], kind)][-window - reference :]
        if len(scores) < 2 * window:
            continue
        recent, older = np.array(scores[-window:]), np.array(scores[:-window])
        u, v = (np.array([part.mean(), 1 - part.mean()]) for part in (recent, older))
        statistic[t] = u @ v / np.linalg.norm(u) / np.linalg.norm(v)
        evidence = (
            2 if rate is None else hoeffding_surprise(recent, np.array(scores)) / -np.log(rate)
        )
        if statistic[t] < drift_level - 1e-12 and evidence > 1:
            drift[t], scores = True, []
        else:
            warning[t] = statistic[t] < warning_level - 1e-12 and evidence > 0.5
    return drift, warning, statistic


def bucket(row):
    mixed = 0
    for label in np.flatnonzero(row).tolist():
        mixed = (mixed + label + 1) * 2_147_001_325 % 2**32
    return (mixed ^ mixed >> 15) * 2_147_001_325 % 2**32 // 2**23


def rare_set_evidence(buckets, n_recent, level):
    n, share = len(buckets), n_recent / len(buckets)
    rare = {key: total for key, total in Counter(buckets).items() if total <= 0.02 * n}
    recent, log_ratio = Counter(buckets[-n_recent:]), 0.0
    for key, total in rare.items():
        x = recent[key]
        moved = (binom.pmf(x, total, 0.9) if x else 1) / binom.pmf(x, total, share)
        log_ratio += math.log(0.6 + 0.2 * moved * (moved > math.exp(-2)))
    n_common = n - sum(rare.values())
    peaks = [binom.pmf(np.arange(size + 1), size, share).max() for size in (n, n_common)]
    return (log_ratio + math.log(peaks[0] / peaks[1])) / -math.log(min(level, 0.01))


class Tally:
    """Recounts everything from the rows, each time that a part ends."""

    def __init__(self, Y, rate, tests_sets=False):
        self.rate, self.buckets = rate, [bucket(row) for row in Y] if tests_sets else None
        n, ranks = Y.shape[1], Y.cumsum(axis=1)
        n_counters = min(n * (n - 1) // 2, 1021)
        pairs = np.zeros((len(Y), n_counters), int)
        for i, j in combinations(range(n), 2):
            is_near = ranks[:, j] - ranks[:, i] <= 8
            pairs[:, (j * (j - 1) // 2 + i) % n_counters] |= Y[:, i] & Y[:, j] & is_near
        self.families = Y, pairs
        self.sums = defaultdict(
            float
        )  # of steps and of chance, by part size, and by that and family
        self.n_steps, self.pooled, self.bursts, self.strengths = Counter(), {}, Counter(), {}

    def evidence(self, n, origin):
        for size in (8 * 2**k for k in range(9)):
            if n % size == 0:
                if n >= 6 * size and size <= 512:
                    self.look_for_spikes(n, size)
                self.strengths[size] = self.test(n, origin, size) if n - origin >= 6 * size else 0
        return max(self.strengths.values(), default=0)

    def look_for_spikes(self, n, size):
        self.bursts[size] *= 1 - size / 100_000
        Y, length = self.families[0], 2 * size
        before, counts, after = Y[n - 6 * size : n].reshape(3, length, -1).sum(axis=1)
        for count, around, usual in zip(
            counts, np.maximum(before, after), Y[:n].mean(axis=0), strict=True
        ):
            usual, both = max(usual, (around + 1) / (length + 2)), count + around
            surprise = length * entropy([count, length - count], [usual, 1 - usual])
            is_clear = (count - around) ** 2 > 14 * both * (1 - both / (2 * length))
            if count > around + 5 and count / length > usual and surprise > 14 and is_clear:
                self.bursts[size] = max(self.bursts[size], count - around)

    def test(self, n, origin, size):
        families = list(enumerate(self.families[: 1 + (size >= 32)]))
        for k, columns in families:
            older, newer = columns[n - 6 * size : n - 4 * size].reshape(2, size, -1).sum(axis=1)
            both = older + newer
            self.sums[size, k] *= 1 - min(size / 100_000, 1 / 60)
            self.sums[size, k] += np.array([(newer - older) ** 2, both * (1 - both / size / 2)]) / 2
        older, newer = (
            self.families[0][n - 6 * size : n - 4 * size].reshape(2, size, -1).sum(axis=1)
        )
        chance = ((older + newer) * (2 * size - older - newer)).sum() / (4 * size - 2)
        steps = min(((newer - older) ** 2).sum() / 2, 5 * max(self.pooled.get(size, 0), 1) * chance)
        self.sums[size] = self.sums[size] * (1 - min(size / 100_000, 1 / 60)) + np.array(
            [steps, chance, 1]
        )
        self.n_steps[size], self.pooled[size] = self.sums[size][2], clear(*self.sums[size])
        sizes = [
            s
            for s in {*self.bursts, *self.pooled}
            if self.bursts[s] > 4 or self.pooled.get(s, 0) > 1.1
        ]
        burst = max((max(self.bursts[s], 1) for s in sizes), default=0)
        if size < (np.clip(2 * burst, 64, 256) if burst else 16):
            return 0
        budget, found = self.rate * size / 9, [0]
        if self.buckets and size >= 64 and not burst:
            found.append(rare_set_evidence(self.buckets[origin:n], 4 * size, 0.6 * budget))
            budget *= 0.4
        for k, columns in families:
            rows = columns[origin:n]
            level = min(budget / len(families), 0.01) / max((rows.sum(axis=0) >= 3).sum(), 1)
            for j, column in enumerate(rows.T):
                if surprise := lasting_surprise(column, size):
                    found.append(surprise / self.dispersion(size, k, j, burst) / -math.log(level))
        return max(found)

    def dispersion(self, size, family, j, is_bursty):
        found = [1]
        for smaller in (s for s in self.pooled if s <= size):
            steps, chance = (
                self.sums[smaller, family][:, j] if smaller >= 32 or not family else (0, 0)
            )
            own = steps / (chance + 1)
            found += (
                [own, self.pooled[smaller]]
                if is_bursty
                else [clear(steps, chance, self.n_steps[smaller])]
            )
        return max(found) * (1.25 if is_bursty else 1)


def clear(steps, chance, n_steps):
    return steps / (chance + 1) / (1 + 3 * math.sqrt(3 / (n_steps + 1) + 1 / (chance + 1)))


def lasting_surprise(column, size):
    """Return -log p of Fisher's test, if the last four parts all differ clearly from the rest."""
    n, total, parts = len(column), column.sum(), column[-4 * size :].reshape(4, size).sum(axis=1)
    share, shifts = 4 * size / n, parts - column[: -4 * size].mean() * size
    is_far = (parts.sum() - total * share) ** 2 > 9 * total * (1 - total / n) * share * (
        1 - share
    ) + 4
    if not is_far or (shifts / shifts.mean()).min() < 0.4 - 1e-9:
        return 0
    law = hypergeom(n, total, 4 * size)
    return -math.log(2 * min(law.cdf(parts.sum()), law.sf(parts.sum() - 1)))


def label_scan(Y, rate):
    drift, statistic = np.zeros(len(Y), bool), np.full(len(Y), np.nan)
    start, tally = 0, Tally(Y, rate, tests_sets=True)
    for t in range(len(Y)):
        evidence = tally.evidence(t + 1, start)
        statistic[t] = evidence if t + 1 - start >= 96 else np.nan
        if evidence > 1:
            drift[t], start, tally.strengths = True, t + 1, {}
    return drift, statistic
