"""Events and the label-free estimate on real, dated streams."""

import numpy as np
from sklearn.metrics import f1_score
from streams import DATED, day_shuffled, latest_rows, load, permute_at, resample, stack_exchange
from tables import in_parallel, print_sections, table

from drift_sklearn import DriftAwareMultiLabel, LabelScan
from drift_sklearn.evaluation import score_detections

SEEDS = range(3)
TRENDS = {
    "arxiv": {"cs.LG": True},
    "rails": {"guides/source": True},
    "weather": {"fog": False},
    "Stack Exchange": {"deep-learning": True, "r": False},
}


def events_of(X, Y, detector=None, time=None):
    """Stream the rows one by one. `partial_fit` keeps their order, whatever it looks like."""
    return DriftAwareMultiLabel(None, detector).partial_fit(X, Y, time=time).drift_events_


def count_false(name, seed):
    return [len(events_of(*day_shuffled(name, seed), one)) for one in (None, LabelScan("true"))]


def false_events():
    counts = in_parallel(count_false, [(name, seed) for name in DATED for seed in SEEDS])
    counts = np.reshape(counts, (len(DATED), len(SEEDS), 2)).transpose(2, 0, 1)
    rows = (
        [title, *(", ".join(map(str, row)) for row in (*found, found.sum(axis=0)))]
        for title, found in zip(("Default", "LabelScan on true labels"), counts, strict=True)
    )
    table("Events with whole days shuffled, for each of three seeds", ["", *DATED, "All"], rows)


def count_repeated(name, seed):
    X, Y = resample(8000, seed, *load(name))
    rows = np.arange(40_000) // 5
    return len(events_of(X[rows], Y[rows]))


def repeated_rows():
    names = "yeast", "enron", "ohsumed", "tmc2007-500"
    counts = np.reshape(
        in_parallel(count_repeated, [(name, seed) for name in names for seed in SEEDS]),
        (len(names), -1),
    )
    table(
        "Events in 40,000 steady rows, each five times in a row",
        names,
        [[", ".join(map(str, row)) for row in counts]],
    )


def find_permutations(name, seed):
    X, Y = day_shuffled(name, seed)
    points = range(8000, len(Y) - 2000, 8000)
    found = score_detections(
        events_of(X, permute_at(Y, points, seed)), points, tolerance=2000, n_samples=len(Y)
    )
    return (
        found.detected,
        len(points),
        np.nan_to_num(found.delay) * found.detected,
        found.chance_recall * len(points),
    )


def permutations():
    found = np.reshape(
        in_parallel(find_permutations, [(name, seed) for name in DATED for seed in SEEDS[:2]]),
        (len(DATED), -1, 4),
    ).sum(axis=1)
    cells = (
        f"{hits / n:.0%}, {delay / hits:.0f} rows ({chance / n:.0%})"
        for hits, n, delay, chance in (*found, found.sum(axis=0))
    )
    table("Permutations found within 2,000 rows", [*DATED, "All"], [cells])


def named_trends(name):
    """Return the number of events, and for each known trend the largest change that names it."""
    if name == "Stack Exchange":
        Y, dates = stack_exchange()
        X = np.ones((len(Y), 1))  # it has no text
    else:
        X, Y, dates = latest_rows(name)
    events, rows = events_of(X, Y, time=dates), []
    for tag, rises in TRENDS[name].items():
        named = [
            (
                abs(change.after - change.before),
                f"{(event.start_time or event.time):%Y-%m}: {change}",
            )
            for event in events
            for change in event.changes
            if change.labels == (tag,) and (change.after > change.before) == rises
        ]
        rows.append(
            [name, len(events), f"`{tag}`", len(named), max(named)[1] if named else "not named"]
        )
    return rows


def trends():
    rows = (row for rows in in_parallel(named_trends, TRENDS) for row in rows)
    table(
        "Known trends", ["", "Events", "Tag", "Events that name it", "The largest move named"], rows
    )


def estimate_errors(name):
    """Serve 1,000 rows at a time, and ask for the estimate before their labels come."""
    X, Y, _ = latest_rows(name)
    Y, found, last = Y.to_numpy(), [], None
    model = DriftAwareMultiLabel(threshold="f1_micro").partial_fit(X[:2000], Y[:2000])
    for start in range(2000, len(Y) - 999, 1000):
        rows = slice(start, start + 1000)
        score, report = f1_score(Y[rows], model.monitor(X[rows]), average="micro"), model.report()
        if last is not None:
            low, high = report.estimated_interval
            found.append(
                (abs(report.estimated_score - score), abs(last - score), low <= score <= high)
            )
        last = score
        model.partial_fit(X[rows], Y[rows])
    return np.mean(found, axis=0)


def covered_with_few_labels(name):
    """After 5,000 labelled rows, 3% get labels. The estimate is for the last 5,000 of the rest."""
    X, Y, _ = latest_rows(name)
    Y, covered = Y.to_numpy(), []
    served, has_labels = np.zeros_like(Y), np.random.default_rng(0).random(len(Y)) < 0.03
    model = DriftAwareMultiLabel(threshold="f1_micro").partial_fit(X[:5000], Y[:5000])
    for start in range(5000, len(Y) - 999, 1000):
        rows = np.arange(start, start + 1000)
        served[rows], labelled = model.monitor(X[rows], ids=rows), rows[has_labels[rows]]
        low, high = (
            model.partial_fit(X[labelled], Y[labelled], ids=labelled).report().estimated_interval
        )
        waiting = 5000 + np.flatnonzero(~has_labels[5000 : start + 1000])[-5000:]
        covered.append(low <= f1_score(Y[waiting], served[waiting], average="micro") <= high)
    return np.mean(covered)


def estimates():
    found = np.array(in_parallel(estimate_errors, DATED))
    ours, last, covered = np.vstack([found, found.mean(axis=0)]).T
    few = in_parallel(covered_with_few_labels, DATED)
    rows = [
        ["Mean error of the estimate", *(f"{error:.4f}" for error in ours)],
        ["Mean error of the last known score", *(f"{error:.4f}" for error in last)],
        ["Inside the 90% interval", *(f"{share:.0%}" for share in covered)],
        ["The same, with 3% of rows labelled", *(f"{one:.0%}" for one in (*few, np.mean(few)))],
    ]
    table("The score without labels", ["", *DATED, "Mean"], rows)


if __name__ == "__main__":
    import events  # workers can find functions only in a module that has a name

    print_sections(
        __doc__,
        events.false_events,
        events.repeated_rows,
        events.permutations,
        events.trends,
        events.estimates,
    )
