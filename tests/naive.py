"""Slow, obvious versions of every compiled kernel."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.special import expit
from scipy.stats import binom, hypergeom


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


def fisher_evidence(rows, n_recent, level):
    n, n_labels = rows.shape
    pairs = [rows[:, i] & rows[:, j] for i, j in combinations(range(n_labels), 2)]
    strongest, share = 0.0, n_recent / n
    for columns in (list(rows.T), [pair for pair in pairs if pair.sum() >= 3]):
        for column in columns:
            total, recent = int(column.sum()), int(column[-n_recent:].sum())
            variance = total * (1 - total / n) * share * (1 - share)
            is_frequent = recent >= 3 or total * n_recent >= 3 * n
            if is_frequent and (recent - total * share) ** 2 > 9 * variance + 1e-9:
                law = hypergeom(n, total, n_recent)
                p = 2 * min(law.cdf(recent), law.sf(recent - 1))
                critical = min(level, 0.01) / 2 / len(columns)
                strongest = max(strongest, math.log(p) / math.log(critical))
    return strongest


def ld3(Y, window, n_sigmas, max_anomalies, fusion, rate=None):
    n = Y.shape[1]
    drift, statistic = np.zeros(len(Y), bool), np.full(len(Y), np.nan)
    start, armed_until, stride = 0, 0, max(window // 32, 1)
    for t in range(len(Y)):
        seen = t + 1 - start
        if seen < 2 * window:
            continue
        both = Y[t + 1 - 2 * window : t + 1]
        a, b = fused_positions(both[window:], fusion), fused_positions(both[:window], fusion)
        statistic[t] = 1 - np.sum(0.5**a * abs(a - b) / np.maximum(abs(1 - a), abs(n - a)))
        if seen >= 3 * window - 1:
            latest = statistic[t + 1 - window : t + 1]
            baseline = latest if rate is None else latest[: (window + 1) // 2]
            limit = baseline.mean() - n_sigmas * baseline.std() - 1e-12
            is_blank = n < 3 or (np.triu(both.T.astype(int) @ both, 1) < 3).all()
            if (latest < limit).sum() > max_anomalies or (rate is not None and is_blank):
                drift[t], armed_until = rate is None, seen + window
        if rate is not None and seen < armed_until and seen % stride == 0:
            drift[t] = fisher_evidence(both, window, rate * stride) > 1
        if drift[t]:
            start, armed_until = t + 1, 3 * window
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
    return mixed // 2**23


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


def label_scan(Y, rate):
    drift, statistic = np.zeros(len(Y), bool), np.full(len(Y), np.nan)
    start, strengths, buckets = 0, {}, [bucket(row) for row in Y]
    for t in range(len(Y)):
        seen = t + 1 - start
        for window in (32 * 2**k for k in range(9)):
            stride = window // 2 if window <= 256 else window // 4
            if seen >= 2 * window and seen % stride == 0:
                level, for_sets = rate * stride / 9, 0.6 * (window >= 256)
                found = [fisher_evidence(Y[start : t + 1], window, level * (1 - for_sets))]
                if for_sets:
                    found.append(
                        rare_set_evidence(buckets[start : t + 1], window, level * for_sets)
                    )
                strengths[window] = max(found)
        statistic[t] = max(strengths.values(), default=np.nan)
        if statistic[t] > 1:
            drift[t], start, strengths = True, t + 1, {}
    return drift, statistic


def logistic(X, Y, rate=0.5):
    """Return each row's probabilities from before it was learned."""
    n_features, n_labels = X.shape[1], Y.shape[1]
    weights, squares = np.zeros((2, n_features + 1, n_labels))
    present, nonzeros, mean, deviation = np.zeros((4, n_features))
    recent, recency, recency_squares, probabilities = np.zeros(n_labels), 0.0, 0.0, []
    for t, (x, y) in enumerate(zip(X, Y, strict=True)):
        inputs, squared_norm = np.zeros(n_features), 1.0
        for j in np.flatnonzero(~np.isnan(x)):
            present[j] += 1
            if x[j]:
                nonzeros[j] += 1
                mean[j] += (x[j] - mean[j]) / nonzeros[j]
                deviation[j] += (abs(x[j] - mean[j]) - deviation[j]) / nonzeros[j]
            density = nonzeros[j] / present[j]
            centring = np.clip((density - 0.5) / 0.4, 0, 1)
            sigma = 1.25 * density * (deviation[j] + 2 * (1 - density) * abs(mean[j]))
            unit = centring * sigma + (1 - centring) * max(abs(mean[j]), deviation[j])
            z = np.clip((x[j] - centring * density * mean[j]) / unit, -4, 4) if unit else 0
            squared_norm += (centring + (1 - centring) * z * z) * (z != 0)
            inputs[j] = z * (1 - 0.6 * centring)
        inputs = np.append(3 * inputs / math.sqrt(squared_norm), 1)
        trend = recent - Y[:t].sum(axis=0) / max(t, 1)
        probabilities.append(expit(inputs @ weights + recency * trend))
        error = probabilities[-1] - y
        squares += np.outer(inputs, error) ** 2
        weights -= rate * np.outer(inputs, error) / np.sqrt(squares + 0.1)
        recency_squares += (error @ trend) ** 2
        recency = max(recency - 2 * rate * (error @ trend) / math.sqrt(1 + recency_squares), 0)
        recent = 0.7 * recent + 0.3 * y
    return np.array(probabilities)
