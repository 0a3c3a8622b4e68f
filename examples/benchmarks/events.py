"""Events, their severity and the label-free estimate on real, dated streams."""

from types import SimpleNamespace

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from streams import DATED, day_shuffled, latest_rows, load, permute_at, resample, stack_exchange
from tables import in_parallel, print_sections, table

from drift_sklearn import DriftAwareMultiLabel, LabelScan
from drift_sklearn.evaluation import report_from_log, score_detections
from drift_sklearn.learners import OnlineLogistic

SEEDS = range(3)
N_HISTORY = 5000
KINDS = "live", "tuned", "frozen", "log"
BREAKS = (
    ("recall", 0.1),
    ("recall", 0.25),
    ("recall", 0.5),
    ("recall", 1.0),
    ("precision", 0.25),
    ("precision", 1.0),
    ("top tag", 1.0),
)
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


def served_by(kind, X, Y):
    """Return the served labels and the events of a "live", "tuned" or "frozen" model."""
    if kind != "frozen":
        model = DriftAwareMultiLabel(threshold="f1_micro" if kind == "tuned" else 0.5)
        return model.test_then_train(X, Y).y_pred, model.drift_events_
    frozen = FrozenEstimator(OnlineLogistic().fit(X[:N_HISTORY], Y[:N_HISTORY]))
    model = DriftAwareMultiLabel.from_fitted(frozen, companion=None)
    return model.test_then_train(X[N_HISTORY:], Y[N_HISTORY:]).y_pred, model.drift_events_


def lasting_loss(event, Y, served):
    """Return how far the better of the two thousands after its start lies below the 2,000 before.

    If its last alarm came later than that, they are the two thousands up to there.
    A loss of 0.02 or more counts as lasting.
    """
    first = max(event.start, (event.until or event.index) - 2000)
    spans = (max(event.start - 2000, 0), event.start), (first, first + 1000)
    spans += ((first + 1000, first + 2000),) * (first + 1000 < len(Y))
    before, *after = (f1_score(Y[a:b], served[a:b], average="micro") for a, b in spans)
    return before - max(after)


def count_severities(name, seed):
    """Count the events of each of `KINDS`. The "log" is that of the tuned model."""
    X, Y = latest_rows(name)[:2] if seed is None else day_shuffled(name, seed)
    Y = np.asarray(Y)
    runs = [served_by(kind, X, Y) for kind in KINDS[:-1]]
    log = runs[KINDS.index("tuned")][0]
    runs.append((log, [SimpleNamespace(**one) for one in report_from_log(log, Y).events]))
    return [count_acts(Y, *run) for run in runs]


def count_acts(Y, served, events):
    """Count events: all, "act", "act" with a lasting loss, a loss of 0.1, and "act" among those."""
    is_act = np.array([event.severity == "act" for event in events], bool)
    losses = np.array(
        [lasting_loss(one, Y[-len(served) :], served) if one.start else 0 for one in events]
    )
    found = is_act, is_act & (losses >= 0.02), losses >= 0.1, is_act & (losses >= 0.1)
    return [len(events), *(int(one.sum()) for one in found)]


def count_frozen_permutations(name, seed):
    X, Y = (one[: N_HISTORY + 6000] for one in day_shuffled(name, seed))
    _, events = served_by("frozen", X, permute_at(Y, [N_HISTORY + 3000], seed))
    return sum(one.severity == "act" and 3000 <= one.index < 4000 for one in events) == 1


def severities():
    seeds = SEEDS[:2]
    found = in_parallel(count_severities, [(name, one) for one in (None, *seeds) for name in DATED])
    real, *shuffled = np.reshape(found, (-1, len(DATED), len(KINDS), 5)).transpose(0, 2, 1, 3)
    rows = (
        [kind, *("{}, {} ({}), {} ({})".format(*one) for one in (*counts, counts.sum(axis=0)))]
        for kind, counts in zip(KINDS, real, strict=True)
    )
    title = 'Events, "act" (with a lasting loss), lasting losses of 0.1 (called "act")'
    table(title, ["", *DATED, "All"], rows)
    calm = zip(KINDS, np.sum(shuffled, axis=0), strict=True)
    rows = [[f'"act" events, {kind}', *counts[:, 1]] for kind, counts in calm]
    found = in_parallel(count_frozen_permutations, [(name, one) for one in seeds for name in DATED])
    rows.append(
        ['Permutations with one "act", frozen', *np.reshape(found, (len(seeds), -1)).sum(0)]
    )
    table(f"Severity with whole days shuffled, over {len(seeds)} seeds", ["", *DATED], rows)


def broken(served, kind, share, seed):
    """Lose a share of the served tags, add as many wrong ones, or lose the commonest tag."""
    rng = np.random.default_rng(seed)
    if kind == "top tag":
        return served * (np.arange(served.shape[1]) != served.sum(axis=0).argmax())
    is_hit = rng.random(served.shape) < share
    return served * ~is_hit if kind == "recall" else served | rng.permuted(served * is_hit, axis=1)


def break_a_log(name):
    """Break a tuned model's log at its middle. Read the report 1,000 rows later, and at the end."""
    X, Y = (one[:21_000] for one in day_shuffled(name, 0))
    served, Y, cells = served_by("tuned", X, Y)[0][3000:], Y[3000:], []
    half = len(Y) // 2
    for kind, share in BREAKS:
        log = np.vstack([served[:half], broken(served[half:], kind, share, 0)])
        soon, report = (report_from_log(log[:stop], Y[:stop]) for stop in (half + 1000, None))
        assert np.isclose(report.served_score, f1_score(Y, log, average="micro"))
        sound, left = (f1_score(Y[half:], one[half:], average="micro") for one in (served, log))
        delays = [str(one["index"] - half) for one in report.events if one["severity"] == "act"]
        cells.append(f"{sound - left:.2f}: {', '.join(delays) or 'none'}; {soon.status}")
    return cells


def broken_logs():
    found = zip(BREAKS, *in_parallel(break_a_log, DATED), strict=True)
    rows = ([f"{kind}, {share:.0%}", *cells] for (kind, share), *cells in found)
    title = 'A broken log. F1 lost: rows until each "act" event; the status after 1,000 rows'
    table(title, ["", *DATED], rows)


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
        events.severities,
        events.broken_logs,
        events.estimates,
    )
