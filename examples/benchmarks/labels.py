"""Labels that cannot be trusted: a frozen model, a naive one, ours, and an oracle."""

import logging
import warnings
from copy import deepcopy
from functools import cache
from itertools import product

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from streams import commonest, dated
from tables import in_parallel, print_sections, table
from threadpoolctl import threadpool_limits

from drift_sklearn import DriftAwareMultiLabel

STREAMS = "rails", "arxiv", "nvd", "reuters", "physics", "jser"
LEARNERS = "default", "trained"
SIDES = "frozen", "naive", "ours", "oracle"
N_ROWS, N_BAD, N_GOOD = 30_000, 2000, 300


@cache
def task(name):
    """Return the latest rows with their 100 commonest tags, and how many are history."""
    X, tags, _ = dated(name)
    X, Y = X[-N_ROWS:], commonest(tags[-N_ROWS:], 100).to_numpy()
    return X, Y, len(Y) // 300 * 100


@cache
def after_history(name, learner, checks):
    X, Y, first = task(name)
    options = {"threshold": "f1_micro", "check_labels": checks, "random_state": 0}
    if learner == "default":
        return DriftAwareMultiLabel(**options).fit(X[:first], Y[:first])
    svm = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC(C=0.5, random_state=0)))
    trained = svm.fit(X[:first], Y[:first])
    return DriftAwareMultiLabel.from_fitted(trained, X[:first], Y[:first], **options)


def start(name, learner, side):
    """The naive side believes every label. So does the oracle, but it gets only sound ones."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # of tags that the history lacks
    threadpool_limits(1)
    return *task(name), deepcopy(after_history(name, learner, side == "ours"))


def batches(start, stop, size=100):
    return [np.arange(row, min(row + size, stop)) for row in range(start, stop, size)]


def score(true, predicted):
    return f1_score(true, predicted, average="micro")


def echoed(name, learner, side, share=0.0, adds=False, delay=0):
    """Return the true score of what was served, that of its last rows, and the report."""
    X, Y, first, model = start(name, learner, side)
    if side == "frozen":
        return score(Y[first:], model.predict(X[first:])), None, None
    served, is_checked = np.zeros_like(Y), np.random.default_rng(0).random(len(Y)) >= share
    for rows in batches(first, len(Y)):
        served[rows] = model.monitor(X[rows], ids=rows)
        if (late := rows - delay)[0] >= first:
            late = late[is_checked[late]] if side == "oracle" else late
            labels = np.where(is_checked[late, None], Y[late], served[late] | Y[late] * adds)
            if len(late):
                model.partial_fit(X[late], labels, ids=late)
    report = model.report()
    recent = slice(len(Y) - delay - report.n_recent, len(Y) - delay)
    return score(Y[first:], served[first:]), score(Y[recent], served[recent]), report


def broken(name, learner, side, fault, corrects):
    """Return the score on the next rows after the bad labels, and after what follows them."""
    X, Y, first, model = start(name, learner, side)
    bad, end = first + N_BAD, first + 2 * N_BAD
    sent, test = Y.copy(), slice(end + N_GOOD, end + N_GOOD + 4000)
    sent[bad:end] = {
        "empty": 0,
        "constant": np.arange(Y.shape[1]) == 9,
        "shuffled": np.random.default_rng(0).permutation(Y[bad:end]),
    }[fault]
    for rows in batches(first, bad if side == "frozen" else end + N_GOOD * (not corrects)):
        model.monitor(X[rows], ids=rows)
        if not (side == "oracle" and bad <= rows[0] < end):
            model.partial_fit(X[rows], sent[rows], ids=rows)
    if corrects and side != "frozen":
        model.partial_fit(X[bad:end], Y[bad:end], ids=range(bad, end))
    faults = [event.fault for event in model.drift_events_ if event.fault]
    return score(Y[test], model.predict(X[test])), faults


def sampled(name, learner, side, is_chosen):
    """Label 6 rows in 200. The oracle's are always picked at random."""
    X, Y, first, model = start(name, learner, side)
    served, rng = np.zeros_like(Y), np.random.default_rng(0)
    for rows in batches(first, len(Y), 200):
        served[rows] = model.monitor(X[rows], ids=rows)
        certainty = rng.random(len(rows))
        if is_chosen and side != "oracle":
            certainty = model.predict_top(X[rows], 1)[1][:, 0]
        if side != "frozen":
            picked = rows[np.sort(certainty.argsort()[:6])]
            model.partial_fit(X[picked], Y[picked], ids=picked)
    return (score(Y[first:], served[first:]),)


def compare(study, settings, same_as=lambda side, setting: setting):
    """Return results by learner, setting, side and stream. Runs that are `same_as` are shared."""
    keys = list(product(STREAMS, LEARNERS, SIDES, settings))
    cases = {key: (*key[:3], *same_as(*key[2:])) for key in keys}
    distinct = list(dict.fromkeys(cases.values()))
    found = dict(zip(distinct, in_parallel(study, distinct), strict=True))
    return lambda learner, setting, side: [
        found[cases[name, learner, side, setting]] for name in STREAMS
    ]


def side_by_side(title, results, titles):
    rows = []
    for learner, (setting, text) in product(LEARNERS, titles.items()):
        scores = np.array([[one[0] for one in results(learner, setting, side)] for side in SIDES])
        leads = scores[2] - scores[0]
        worst = f"{leads.min():+.3f} ({STREAMS[leads.argmin()]})"
        rows.append((learner, text, *scores.mean(axis=1), worst))
    header = (
        "Learner",
        "Labels",
        *(side.capitalize() for side in SIDES),
        "Ours less frozen, at worst",
    )
    table(title, header, rows)


def echo():
    titles = {
        (
            share,
            adds,
            delay,
        ): f"{share:.0%} {'add-only' if adds else 'copied'}{', late' * bool(delay)}"
        for delay, adds, share in product((0, 2000), (False, True), (0.5, 0.9, 0.99))
    }

    def same_as(side, setting):
        return {"frozen": (), "oracle": (setting[0], False, setting[2])}.get(side, setting)

    results = compare(echoed, titles, same_as)
    side_by_side("Echo", results, titles)
    rows = []
    for learner, share in product(LEARNERS, (0.5, 0.9)):
        naive, ours = (
            [one for key in titles if key[0] == share for one in results(learner, key, side)]
            for side in ("naive", "ours")
        )
        errors = [[abs(r.recent_score - true) for _, true, r in runs] for runs in (naive, ours)]
        covers = [r.recent_interval[0] <= true <= r.recent_interval[1] for _, true, r in ours]
        said = [report.unchecked_share for *_, report in ours]
        rows.append(
            (
                *(learner, f"{share:.0%}", np.mean(errors[0]), np.mean(errors[1]), max(errors[1])),
                *(f"{sum(covers)} of {len(covers)}", f"{min(said):.2f} to {max(said):.2f}"),
            )
        )
    header = "Learner", "Echo", "Naive error", "Our error", "At worst", "Covered", "Share reported"
    table("The report under echo", header, rows)


def broken_feed():
    titles = {
        (fault, corrects): f"{fault}, then {'corrected' if corrects else f'{N_GOOD} good rows'}"
        for fault, corrects in product(("empty", "constant", "shuffled"), (True, False))
    }

    def same_as(side, setting):
        return {"frozen": ("empty", False), "oracle": ("empty", setting[1])}.get(side, setting)

    results = compare(broken, titles, same_as)
    side_by_side("A broken feed", results, titles)
    named = [
        faults == [{"shuffled": "unrelated"}.get(setting[0], setting[0])]
        for learner, setting in product(LEARNERS, titles)
        for _, faults in results(learner, setting, "ours")
    ]
    print(f"\nRuns with one event that names the fault: {sum(named)} of {len(named)}")


def few_labels():
    titles = {(False,): "3% at random", (True,): "the 3% least certain"}
    results = compare(
        sampled, titles, lambda side, setting: setting if side in ("naive", "ours") else (False,)
    )
    side_by_side("Few labels", results, titles)


if __name__ == "__main__":
    import labels  # workers can find functions only in a module that has a name

    print_sections(__doc__, labels.echo, labels.broken_feed, labels.few_labels)
