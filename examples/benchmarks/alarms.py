"""What an alarm means: false alarms, drifts found, and blind spots, each beside a timer."""

import warnings
from functools import cache

import numpy as np
from tables import table, verdict
from streams import SIX_SETS, load, permute_at, resample, stack_exchange

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential, score_detections
from drift_sklearn.learners import OnlineLogistic

N_ROWS, SEEDS = 100_000, range(10)
DETECTORS = {"LD3": LD3, "CSDD": CSDD, "LabelScan": LabelScan}


def predictions(X, Y):
    return evaluate_prequential(OnlineLogistic(), X, Y, progress=False).y_pred


@cache
def predicted_and_true(name):
    return predictions(*load(name)), load(name)[1]


def steady_alarms(detector, name, seed, n_rows=N_ROWS):
    """Count alarms on independent rows. CSDD needs errors, so it gets a model's predictions."""
    predicted, true = resample(n_rows, seed, *predicted_and_true(name))
    return int(
        detector.reset().update(predicted if detector.needs_labels else true, true).drift.sum()
    )


def false_alarms():
    published = {
        f"{key}, published rule": DETECTORS[key](false_alarm_rate=None) for key in ("LD3", "CSDD")
    }
    for key, detector in ({key: kind() for key, kind in DETECTORS.items()} | published).items():
        counts = [sum(steady_alarms(detector, name, seed) for name in SIX_SETS) for seed in SEEDS]
        yield (
            key,
            ", ".join(map(str, counts)),
            "" if key in published else verdict(max(counts) <= 6),
        )


def false_alarms_by_rate(n_rows=2_000_000):
    rng = np.random.default_rng(0)
    streams = {
        "2 labels": rng.random((n_rows, 2)) < [0.5, 0.2],
        "20 rare labels (0.1% to 1%)": rng.random((n_rows, 20)) < np.geomspace(1e-3, 1e-2, 20),
        "14 labels (Yeast)": resample(n_rows, 0, load("yeast")[1].astype(bool))[0],
        "661 labels (Stack Exchange)": resample(n_rows, 0, stack_exchange()[0].astype(bool))[0],
    }
    for name, Y in streams.items():
        guesses = np.where(rng.random((n_rows, 1)) < 0.5, Y, Y[::-1])
        for rate in (1e-3, 1e-4, 1e-5, 1e-6):
            detectors = (kind(false_alarm_rate=rate) for kind in DETECTORS.values())
            counts = [d.update(guesses if d.needs_labels else Y, Y).drift.sum() for d in detectors]
            yield name, f"{rate:g}", round(rate * n_rows), *counts


def false_alarms_while_learning():
    """The model starts empty, and sees each set once, shuffled."""
    counts, n_rows = np.zeros((len(DETECTORS), 2), int), 0
    for name in SIX_SETS:
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(len(load(name)[1]))
            X, Y = (part[order] for part in load(name))
            predicted, n_rows = predictions(X, Y), n_rows + len(Y)
            for row, kind in zip(counts, DETECTORS.values(), strict=True):
                events = DriftAwareMultiLabel(detector=kind()).fit(X, Y).drift_events_
                row += kind().update(predicted, Y).drift.sum(), len(events)
    return [[key, f"{n_rows:,}", *row] for key, row in zip(DETECTORS, counts, strict=True)]


def found(runs, tolerance):
    """Describe (alarms, drift points, rows) runs, and a timer with as many alarms."""
    alarms, points, n_rows = [], [], 0
    for own, own_points, length in runs:
        alarms += [n_rows + row for row in own]
        points += [n_rows + row for row in own_points]
        n_rows += length
    ours = score_detections(alarms, points, tolerance=tolerance)
    ticks = Periodic(n_rows // max(len(alarms), 1)).update(np.zeros((n_rows, 1), bool)).drift
    # Averaged over its phase, or a timer's luck with regular drifts would decide.
    shifts = range(0, n_rows, n_rows // 53)
    timer = [
        score_detections(np.roll(ticks, k), points, tolerance=tolerance).recall for k in shifts
    ]
    delay = f"{ours.delay:.0f}" if ours.detected else "-"
    return ours.recall, f"{ours.recall:.0%}, {delay} rows ({np.mean(timer) if alarms else 0:.0%})"


def permutation_run(detector, name, seed, n_rows=N_ROWS):
    points = range(5000, n_rows, 5000)
    (Y,) = resample(n_rows, seed, load(name)[1].astype(bool))
    drift = detector.reset().update(permute_at(Y, points, seed)).drift
    return np.flatnonzero(drift), points, n_rows


def permutations():
    for name in SIX_SETS:
        (ld3, ld3_text), (scan, scan_text), (_, published) = (
            found([permutation_run(detector, name, seed) for seed in SEEDS], 1000)
            for detector in (LD3(), LabelScan(), LD3(false_alarm_rate=None))
        )
        is_met = scan >= 0.95 and (ld3 >= 0.9 or name == "20ng")
        yield name, ld3_text, scan_text, published, verdict(is_met)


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


def kinds_of_drift():
    kinds = {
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
    for name, (make, tolerance) in kinds.items():
        streams, cells = [make(seed) for seed in SEEDS], []
        for detector in (LD3(), CSDD(), LabelScan(), LabelScan("true")):
            runs = []
            for X, Y, points in streams:
                events = DriftAwareMultiLabel(detector=detector).fit(X, Y).drift_events_
                runs.append(([event.index for event in events], points, len(Y)))
            cells.append(found(runs, tolerance)[1])
        yield name, f"{tolerance:,}", *cells


def stack_exchange_changes():
    """Yield the alarms' mentions of a rise in deep learning, or a fall in R and big data."""
    Y, tags, dates = stack_exchange()
    rises = {"deep-learning": True, "keras": True, "bigdata": False, "r": False}
    alarms = LabelScan(source="true").update(Y, Y).alarms
    for alarm in alarms:
        for change in alarm.changes:
            tag = tags[change.labels[0]]
            if len(change.labels) == 1 and rises.get(tag) == (change.after > change.before):
                rates = f"{change.before:.1%}", f"{change.after:.1%}"
                yield dates[alarm.index], dates[alarm.start], tag, *rates, len(alarms)


def main():
    warnings.filterwarnings("ignore", "The stream ended")
    header = ["", "Alarms, for each of ten seeds", "At most 6"]
    table("False alarms in 600,000 independent rows", header, false_alarms())
    header = ["Stream", "Rate", "Bound", *DETECTORS]
    table("False alarms in 2,000,000 independent rows", header, false_alarms_by_rate())
    header = ["", "Rows", "Alarms of the detector alone", "Events of the wrapper"]
    table("False alarms on a model that is learning", header, false_alarms_while_learning())
    header = ["", "LD3", "LabelScan", "LD3, published rule", "90% and 95%"]
    table("Label permutations found within 1,000 rows", header, permutations())
    header = ["", "Within, rows", "LD3", "CSDD", "LabelScan", "LabelScan, true labels"]
    table("Kinds of drift found under the wrapper", header, kinds_of_drift())
    header = ["Alarm", "Change began", "Tag", "Before", "After", "Alarms in all"]
    table("Stack Exchange tags", header, stack_exchange_changes())


if __name__ == "__main__":
    main()
