"""What wrapping does to a model's test-then-train micro-F1."""

import warnings
from itertools import pairwise, product

import numpy as np
from joblib import Parallel, delayed
from tables import table
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score
from sklearn.multioutput import MultiOutputClassifier
from streams import SEVEN_SETS, load, permuted, recurring

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic

SGD = MultiOutputClassifier(SGDClassifier(loss="log_loss", random_state=0))
DETECTORS = {"LD3": LD3(), "CSDD": CSDD(), "LabelScan": LabelScan()}
# The best of 17 stream learners on each set, from Esteban et al. 2024 (arXiv 2410.20242).
BEST_PUBLISHED = (0.176, 0.875, 0.520, 0.613, 0.445, 0.662, 0.641)
TEXT_SETS = ("ohsumed", "tmc2007-500", "20ng")
DRIFTING = (*product([permuted], TEXT_SETS), *product([recurring], TEXT_SETS[:2]))


def run(estimator, X, Y, delay=0):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The stream ended")
        return evaluate_prequential(estimator, X, Y, delay=delay, progress=False)


def score(estimator, X, Y, delay=0):
    return run(estimator, X, Y, delay).scores["f1_micro"]


def gain(learner, detector, X, Y):
    return score(DriftAwareMultiLabel(learner, detector), X, Y) - score(learner, X, Y)


def oracle(learner, X, Y, points, delay):
    """Score the learner reset exactly at the true drifts, as their first labels arrive."""
    predicted = np.empty_like(Y)
    for start, stop in pairwise([0, *points, len(Y)]):
        takes_over, end = start + delay * (start > 0), min(stop + delay, len(Y))
        own = run(learner, X[start:end], Y[start:end], delay).y_pred
        predicted[takes_over:end] = own[takes_over - start :]
    return f1_score(Y, predicted, average="micro")


def one_seed(learner, detectors, stream, seed, delay, with_timers):
    (X, Y, points), rng = stream, np.random.default_rng(seed)
    scores = [score(learner, X, Y, delay), oracle(learner, X, Y, points, delay)]
    for detector in detectors:
        result = run(DriftAwareMultiLabel(learner, detector), X, Y, delay)
        scores.append(result.scores["f1_micro"])
        if with_timers:
            # Any period that gives as many alarms. An even split would fall on the drifts.
            n_alarms = len(result.drift_events)
            period = rng.integers(
                len(Y) // (n_alarms + 1), len(Y) // max(n_alarms, 1), endpoint=True
            )
            timer = Periodic(int(period) + 1)
            scores.append(score(DriftAwareMultiLabel(learner, timer), X, Y, delay))
    return scores


def mean_scores(learner, detectors, streams, delay=0, with_timers=False, n_jobs=None):
    """Return the mean score of the bare learner, of the oracle, and of each wrapped run."""
    jobs = (
        delayed(one_seed)(learner, detectors, stream, seed, delay, with_timers)
        for seed, stream in enumerate(streams)
    )
    bare, best, *wrapped = np.mean(Parallel(n_jobs)(jobs), axis=0)
    return bare, best, np.array(wrapped)


def share_of_gap(bare, best, wrapped):
    return (wrapped - bare) / (best - bare)


def recovery(learner, detectors, streams, delay=0, n_jobs=None):
    """Return the bare and the oracle's mean score, and the share of their gap that each closes."""
    bare, best, wrapped = mean_scores(learner, detectors, streams, delay, n_jobs=n_jobs)
    return bare, best, share_of_gap(bare, best, wrapped)


def no_harm(learner, name):
    X, Y = load(name)
    bare, cells, gains = score(learner, X, Y), [], []
    for detector in (LD3(), Periodic(700), CSDD(), LabelScan()):
        result = run(DriftAwareMultiLabel(learner, detector), X, Y)
        gains.append(result.scores["f1_micro"] - bare)
        swaps = sum(event.replaced_at is not None for event in result.drift_events)
        cells.append(f"{gains[-1]:+.4f} ({len(result.drift_events)}, {swaps})")
    return name, bare, *cells, verdict(gains[0] >= -0.003 and gains[1] >= -0.01)


def on_real_streams(learner):
    return Parallel(-1)(delayed(no_harm)(learner, name) for name in (*SEVEN_SETS, "reuters"))


def beside_timers(learner, make, name, n_seeds):
    """Return the bare and the oracle's score, and each detector's paired with its timer's."""
    streams = [make(name, seed) for seed in range(n_seeds)]
    bare, best, wrapped = mean_scores(
        learner, [*DETECTORS.values()], streams, with_timers=True, n_jobs=-1
    )
    return bare, best, wrapped.reshape(-1, 2)


def default_recovery():
    for make, name in DRIFTING:
        bare, best, pairs = beside_timers(OnlineLogistic(), make, name, 10)
        shares = share_of_gap(bare, best, pairs)
        ld3, csdd, _ = shares[:, 0]
        is_met = csdd > 1 if make is recurring else csdd >= 0.85 and (ld3 >= 0.8 or name == "20ng")
        cells = (f"{ours:.2f} ({timer:.2f})" for ours, timer in shares)
        yield f"{name}, {make.__name__}", bare, best, *cells, verdict(is_met)


def sgd_gains():
    """SGD's oracle hardly differs from the bare model, so give gains, not shares of that gap."""
    for make, name in DRIFTING:
        bare, best, pairs = beside_timers(SGD, make, name, 5)
        cells = (f"{ours:+z.4f} ({timer:+z.4f})" for ours, timer in pairs - bare)
        yield f"{name}, {make.__name__}", bare, best, *cells


def late_labels():
    for name in TEXT_SETS[:2]:
        streams = [permuted(name, seed) for seed in range(5)]
        for delay in (0, 500, 2000):
            *scores, shares = recovery(
                OnlineLogistic(), [*DETECTORS.values()], streams, delay, n_jobs=-1
            )
            yield name, delay, *scores, *(f"{share:.2f}" for share in shares)


def csdd_settings():
    """Yield the recovery, averaged over the three permuted sets, of settings near the default."""
    windows, levels = (30, 100, 300), (0.9, 0.99, 0.995, 0.999)
    grid = [CSDD(w, 1000, level, max(level, 0.998)) for w, level in product(windows, levels)]
    shares = [
        recovery(OnlineLogistic(), grid, [permuted(name, seed) for seed in range(5)], n_jobs=-1)[2]
        for name in TEXT_SETS
    ]
    yield "`window_size`", *(f"`drift_level={level}`" for level in levels)
    for window, row in zip(windows, np.mean(shares, axis=0).reshape(len(windows), -1), strict=True):
        yield window, *(f"{share:.2f}" for share in row)


def against_published():
    for name, best in zip(SEVEN_SETS, BEST_PUBLISHED, strict=True):
        ours = score(DriftAwareMultiLabel(), *load(name))
        plain = score(OnlineLogistic(use_recent_labels=False), *load(name))
        yield name, ours, plain, best, verdict(ours >= best)


def main():
    header = ["", "`DriftAwareMultiLabel()`", "Without recent labels", "Best of 17", "Level"]
    table("Against published stream learners", header, against_published())
    header = ["", "Bare", "LD3", "Periodic(700)", "CSDD", "LabelScan"]
    rows = on_real_streams(OnlineLogistic())
    table("Gain on real streams, OnlineLogistic", [*header, "Target"], rows)
    rows = (row[:-1] for row in on_real_streams(SGD))  # only the default learner has targets
    table("Gain on real streams, SGD", header, rows)
    header = ["", "Bare", "Oracle", *DETECTORS]
    table("Recovery, OnlineLogistic", [*header, "Target"], default_recovery())
    table("Gain on the same streams, SGD", header, sgd_gains())
    table("Recovery with late labels", ["", "Delay", "Bare", "Oracle", *DETECTORS], late_labels())
    header, *rows = csdd_settings()
    table("Recovery with other settings of CSDD", header, rows)


if __name__ == "__main__":
    main()
