"""The floor on precision, on the dated text streams."""

import logging
from copy import deepcopy
from functools import cache

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from streams import TEXTS, commonest, dated
from tables import in_parallel, print_sections, table

from drift_sklearn import DriftAwareMultiLabel

FLOORS, N_ROWS = (0.8, 0.9), 40_000
CONDITIONS = {
    "Labels 2,000 rows late": {"delay": 2000},
    "All tags trade names halfway": {"permutes": True},
    "50% unchecked": {"unchecked": 0.5},
    "90% unchecked": {"unchecked": 0.9},
    "50% only added to": {"unchecked": 0.5, "adds": True},
    "90% only added to": {"unchecked": 0.9, "adds": True},
    "A trained SVM, 100 tags": {"is_trained": True},
}


@cache
def after_history(name, is_trained):
    """Return the latest rows, how many are history, and a model that has learned those."""
    X, tags = (column[-N_ROWS:] for column in dated(name)[:2])
    first = len(X) // 400 * 100
    if not is_trained:
        model = DriftAwareMultiLabel(threshold="f1_micro").fit(X[:first], tags[:first])
        return X, tags, first, model
    Y = commonest(tags[:first], 100)
    tags = np.fromiter(([tag for tag in row if tag in Y] for row in tags), object)
    svm = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC(C=0.5, random_state=0)))
    history = svm.fit(X[:first], Y.to_numpy()), X[:first], tags[:first]
    options = {"label_names": list(Y), "threshold": "f1_micro"}
    return X, tags, first, DriftAwareMultiLabel.from_fitted(*history, **options)


def realised(
    name, floor, delay=0, unchecked=0, adds=False, permutes=False, is_trained=False, **params
):
    """Return the true precision and recall of what was served after the history."""
    logging.disable(logging.WARNING)
    X, tags, first, model = after_history(name, is_trained)
    model, rng, served = deepcopy(model), np.random.default_rng(0), {}
    model.set_params(min_precision=floor, **params)
    tags, is_checked = [set(row) for row in tags], rng.random(len(X)) >= unchecked
    if permutes:
        names, middle = sorted(set().union(*tags)), (first + len(X)) // 2
        traded = dict(zip(names, rng.permutation(names).tolist(), strict=True))
        tags[middle:] = [{traded[tag] for tag in row} for row in tags[middle:]]
    for start in range(first, len(X), 100):
        rows = np.arange(start, min(start + 100, len(X)))
        served.update(zip(rows, map(set, model.monitor(X[rows], ids=rows)), strict=True))
        if (late := rows - delay)[0] >= first:
            sent = [
                tags[k] if is_checked[k] else served[k] | (tags[k] if adds else set()) for k in late
            ]
            model.partial_fit(X[late], sent, ids=late)
    counts = [(len(one & tags[k]), len(one), len(tags[k])) for k, one in served.items()]
    hits, n_served, n_true = np.sum(counts, axis=0)
    return f"{hits / max(n_served, 1):.3f}, {hits / n_true:.3f}"


def of_stream(name, cases):
    return [realised(name, floor, **options) for floor, options in cases]


def floors():
    cases = [(None, {}), *((floor, {}) for floor in FLOORS)]
    cases += [(floor, {"threshold": 0.1}) for floor in FLOORS]
    found = in_parallel(of_stream, [(name, cases) for name in TEXTS], first=[("nvd", cases)])
    titles = [(str(options.get("threshold", "f1_micro")), str(floor)) for floor, options in cases]
    rows = ([*title, *row] for title, *row in zip(titles, *found, strict=True))
    table("Precision and recall", ["`threshold`", "`min_precision`", *TEXTS], rows)


def conditions():
    names = "rails", "arxiv", "nvd", "physics"
    cases = [(floor, options) for options in CONDITIONS.values() for floor in FLOORS]
    found = in_parallel(of_stream, [(name, cases) for name in names], first=[("nvd", cases)])
    titles = [(title, str(floor)) for title in CONDITIONS for floor in FLOORS]
    rows = ([*title, *row] for title, *row in zip(titles, *found, strict=True))
    table("Precision and recall in harder conditions", ["", "Floor", *names], rows)


if __name__ == "__main__":
    import precision  # workers can find functions only in a module that has a name

    print_sections(__doc__, precision.floors, precision.conditions)
