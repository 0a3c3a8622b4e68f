"""What wrapping does to a model's test-then-train micro-F1."""

import warnings
from itertools import pairwise, product

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score
from sklearn.multioutput import MultiOutputClassifier
from streams import SEVEN_SETS, load, permuted, recurring
from tables import in_parallel, print_sections, table

from drift_sklearn import CSDD, LD3, AllRound, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic

SGD = MultiOutputClassifier(SGDClassifier(loss="log_loss", random_state=0))
DETECTORS = {"Default": AllRound(), "LD3": LD3(), "CSDD": CSDD(), "LabelScan": LabelScan()}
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


def one_seed(learner, detectors, stream, seed, delay):
    """Score the bare learner, the oracle, each detector, and a timer as busy as the first."""
    X, Y, points = stream
    results = [run(DriftAwareMultiLabel(learner, one), X, Y, delay) for one in detectors]
    # Any period that gives as many alarms. An even split would fall on the drifts.
    n_alarms, rng = len(results[0].drift_events), np.random.default_rng(seed)
    period = rng.integers(len(Y) // (n_alarms + 1), len(Y) // max(n_alarms, 1), endpoint=True)
    return [
        score(learner, X, Y, delay),
        oracle(learner, X, Y, points, delay),
        *(result.scores["f1_micro"] for result in results),
        score(DriftAwareMultiLabel(learner, Periodic(int(period) + 1)), X, Y, delay),
    ]


def recovery(learner, detectors, streams, delay=0, n_jobs=None):
    """Return the bare and the oracle's mean score, and the share of their gap that each closes."""
    jobs = (
        delayed(one_seed)(learner, detectors, one, seed, delay) for seed, one in enumerate(streams)
    )
    bare, best, *wrapped = np.mean(Parallel(n_jobs)(jobs), axis=0)
    return bare, best, (np.array(wrapped) - bare) / (best - bare)


def harm_to(learner, name, detectors):
    X, Y = load(name)
    bare, cells = score(learner, X, Y), []
    for detector in detectors:
        result = run(DriftAwareMultiLabel(learner, detector), X, Y)
        swaps = sum(event.replaced_at is not None for event in result.drift_events)
        cells.append(
            f"{result.scores['f1_micro'] - bare:+z.4f} ({len(result.drift_events)}, {swaps})"
        )
    return bare, *cells


def harm_on(name):
    return (
        name,
        *harm_to(OnlineLogistic(), name, (None, Periodic(700))),
        *harm_to(SGD, name, [None]),
    )


def no_harm():
    header = ["", "Bare", "Default", "`Periodic(700)`", "Bare SGD", "SGD, default"]
    table("Gain on real streams", header, in_parallel(harm_on, (*SEVEN_SETS, "reuters")))


def recovered():
    rows = []
    for make, name in DRIFTING:
        streams = [make(name, seed) for seed in range(20 if make is permuted else 10)]
        bare, best, shares = recovery(OnlineLogistic(), [*DETECTORS.values()], streams, n_jobs=-1)
        rows.append([f"{name}, {make.__name__}", bare, best, *(f"{share:.2f}" for share in shares)])
    table("Recovery", ["", "Bare", "Oracle", *DETECTORS, "Timer"], rows)


def late_labels():
    rows = []
    for name, delay in product(TEXT_SETS, (500, 2000)):
        streams = [permuted(name, seed) for seed in range(5)]
        bare, best, shares = recovery(OnlineLogistic(), [None], streams, delay, n_jobs=-1)
        rows.append([name, f"{delay:,}", bare, best, *(f"{share:.2f}" for share in shares)])
    table("Recovery with late labels", ["", "Delay", "Bare", "Oracle", "Default", "Timer"], rows)


if __name__ == "__main__":
    import adaptation  # workers can find functions only in a module that has a name

    print_sections(__doc__, adaptation.no_harm, adaptation.recovered, adaptation.late_labels)
