"""What an alarm means: false alarms, drifts found, and blind spots, each beside a timer."""

from collections import Counter
from functools import cache
from itertools import chain, product

import numpy as np
from scipy import sparse
from streams import SIX_SETS, load, permute_at, resample, stack_exchange
from tables import print_sections, table

from drift_sklearn import CSDD, LD3, AllRound, DriftAwareMultiLabel, LabelScan
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential, score_detections
from drift_sklearn.learners import OnlineLogistic

N_ROWS, SEEDS = 100_000, range(5)
DETECTORS = {"Default": AllRound, "LD3": LD3, "CSDD": CSDD, "LabelScan": LabelScan}


def predictions(X, Y):
    return evaluate_prequential(OnlineLogistic(), X, Y, progress=False).y_pred


@cache
def predicted_and_true(name):
    return predictions(*load(name)), load(name)[1]


def steady_alarms(detector, name, seed, n_rows=N_ROWS):
    """Count alarms on independent rows. CSDD needs errors, so it gets a model's predictions."""
    predicted, true = resample(n_rows, seed, *predicted_and_true(name))
    reads_errors = isinstance(detector, CSDD | AllRound)
    return int(detector.reset().update(predicted if reads_errors else true, true).drift.sum())


def false_alarms():
    published = {
        f"{key}, published rule": DETECTORS[key](false_alarm_rate=None) for key in ("LD3", "CSDD")
    }
    rows = (
        [
            key,
            ", ".join(
                str(sum(steady_alarms(one, name, seed) for name in SIX_SETS)) for seed in SEEDS
            ),
        ]
        for key, one in ({key: kind() for key, kind in DETECTORS.items()} | published).items()
    )
    table("False alarms in 600,000 independent rows", ["", "For each of five seeds"], rows)


def by_rate(n_rows=1_000_000):
    rng, rates, rows = np.random.default_rng(0), (1e-3, 1e-4, 1e-5), []
    streams = {
        "2 labels": rng.random((n_rows, 2)) < [0.5, 0.2],
        "20 rare labels (0.1% to 1%)": rng.random((n_rows, 20)) < np.geomspace(1e-3, 1e-2, 20),
        "661 labels (Stack Exchange)": resample(n_rows, 0, sparse.csr_matrix(stack_exchange()[0]))[
            0
        ],
    }
    for name, Y in streams.items():
        guesses = Y[
            np.where(rng.random(n_rows) < 0.5, np.arange(n_rows), rng.integers(n_rows, size=n_rows))
        ]
        rows.append(
            [
                name,
                *(len(AllRound(false_alarm_rate=rate).update(guesses, Y).alarms) for rate in rates),
            ]
        )
    header = ["", *(f"{rate:g} (at most {rate * n_rows:,.0f})" for rate in rates)]
    table("The default's false alarms in a million independent rows", header, rows)


def while_learning():
    """The model starts empty, and sees each set once, shuffled."""
    counts, n_rows = np.zeros((len(DETECTORS), 2), int), 0
    for name, seed in product(SIX_SETS, range(10)):
        order = np.random.default_rng(seed).permutation(len(load(name)[1]))
        X, Y = (part[order] for part in load(name))
        n_rows += len(Y)
        for row, kind in zip(counts, DETECTORS.values(), strict=True):
            model = DriftAwareMultiLabel(detector=kind()).fit(X, Y)
            row += len(model.drift_events_), model.n_alarms_dismissed_
    rows = ([key, *row] for key, row in zip(DETECTORS, counts, strict=True))
    table(f"A model that is learning, on {n_rows:,} rows", ["", "Events", "Alarms dismissed"], rows)


def found(runs, tolerance):
    """Describe (alarms, drift points, rows) runs, and a timer with as many alarms."""
    alarms, points, n_rows = [], [], 0
    for own, own_points, length in runs:
        alarms += [n_rows + row for row in own]
        points += [n_rows + row for row in own_points]
        n_rows += length
    ours = score_detections(alarms, points, tolerance=tolerance, n_samples=n_rows)
    delay = f", {ours.delay:,.0f} rows" if ours.detected else ""
    return ours.recall, f"{ours.recall:.0%}{delay} ({ours.chance_recall:.0%})"


def permutation_run(detector, name, seed, n_rows=N_ROWS):
    points = range(5000, n_rows, 5000)
    (Y,) = resample(n_rows, seed, load(name)[1].astype(bool))
    drift = detector.reset().update(permute_at(Y, points, seed)).drift
    return np.flatnonzero(drift), points, n_rows


def permutations():
    detectors = {
        "LD3": LD3(),
        "LabelScan": LabelScan(),
        "LD3, published rule": LD3(false_alarm_rate=None),
    }
    rows = (
        [
            name,
            *(
                found([permutation_run(one, name, seed) for seed in SEEDS], 1000)[1]
                for one in detectors.values()
            ),
        ]
        for name in SIX_SETS
    )
    table("Label permutations found within 1,000 rows", ["", *detectors], rows)


def three_swapped(seed):
    X, Y = resample(12_000, seed, *load("tmc2007-500"))
    rng = np.random.default_rng(seed)
    for point in (4000, 8000):
        labels = rng.choice(Y.shape[1], 3, replace=False)
        Y[point:, labels] = Y[point:, np.roll(labels, 1)]
    return X, Y, (4000, 8000)


def generated(n_samples=12_000, **options):
    def make(seed):
        stream = make_drifting_stream(n_samples, **options, random_state=seed)
        return stream.data, stream.target, stream.drift_points

    return make


KINDS = {  # how to make a stream, and the rows in which each of its drifts must be found
    "P(y given x), sudden": (generated(), 1000),
    "P(y given x), gradual over 1,000 rows": (generated(drift="gradual"), 2000),
    "Frequencies, sudden": (generated(change="frequencies"), 1000),
    "Frequencies, sliding over 10,000 rows": (
        generated(30_000, change="frequencies", drift="incremental", width=10_000),
        10_000,
    ),
    "Co-occurrence alone": (generated(change="dependencies"), 1000),
    "Three of 22 labels swapped (tmc)": (three_swapped, 1000),
}


def kinds_of_drift():
    detectors = {key: kind() for key, kind in DETECTORS.items()} | {
        "LabelScan, true labels": LabelScan("true")
    }
    rows = []
    for name, (make, tolerance) in KINDS.items():
        streams = [make(seed) for seed in range(10)]
        rows.append([name, f"{tolerance:,}"])
        for detector in detectors.values():
            runs = []
            for X, Y, points in streams:
                events = DriftAwareMultiLabel(detector=detector).fit(X, Y).drift_events_
                runs.append(([event.index for event in events], points, len(Y)))
            rows[-1].append(found(runs, tolerance)[1])
    table("Kinds of drift found under the wrapper", ["", "Within, rows", *detectors], rows)


def first_parts(X, Y, points, tolerance, delay=0):
    """For each drift, name the part of the default that raised its first event, or "Missed"."""
    model = DriftAwareMultiLabel()
    events = evaluate_prequential(model, X, Y, delay=delay, progress=False).drift_events
    drifts = [event for event in events if event.fault is None]
    return [
        next((one.detector for one in drifts if 0 <= one.index - point < tolerance), "Missed")
        for point in points
    ]


def first_to_fire():
    columns = [*dict(AllRound().detectors), "Missed"]
    for delay, title in ((0, "at once"), (1000, "1,000 rows late")):
        rows = []
        for name, (make, tolerance) in KINDS.items():
            runs = (first_parts(*make(seed), tolerance + delay, delay) for seed in range(10))
            counts = Counter(chain.from_iterable(runs))
            rows.append([name, *(counts[column] for column in columns)])
        table(
            f"The part of the default that fires first, with labels {title}", ["", *columns], rows
        )


if __name__ == "__main__":
    print_sections(
        __doc__, false_alarms, by_rate, while_learning, permutations, kinds_of_drift, first_to_fire
    )
