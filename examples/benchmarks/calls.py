"""The time of every public call, for each kind of input and size of batch."""

import pickle
import time
from copy import deepcopy
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from streams import dated, load, resample
from tables import best_times, print_sections, table

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_tags
from drift_sklearn.evaluation import report_from_log
from drift_sklearn.learners import OnlineLogistic

N_FITTED = 10_000
STREAM_SIZES = 1000, 10_000, 100_000
N_CALLS = {1: 200, 100: 20}  # for each size of call
CALLS = {
    "predict": lambda model, X, y: model.predict(X),
    "predict_proba": lambda model, X, y: model.predict_proba(X),
    "predict_top": lambda model, X, y: model.predict_top(X, 3),
    "monitor": lambda model, X, y: model.monitor(X),
    "partial_fit": lambda model, X, y: model.partial_fit(X, y),
}


def inputs():
    X, Y = resample(2 * N_FITTED, 0, *load("yeast"))
    frame = pd.DataFrame(X).add_prefix("x")
    texts, tags, _ = (column[-2 * N_FITTED :].tolist() for column in dated("physics"))
    return {
        "numpy": (None, X, Y),
        "sparse": (None, sparse.csr_matrix(X), Y),
        "pandas": (None, frame, Y),
        "nullable pandas": (None, frame.convert_dtypes(), Y),
        "polars": (None, pl.DataFrame(X, orient="row"), Y),
        "raw text": (None, texts, tags),
        "pipeline": (make_pipeline(HashingVectorizer(), OnlineLogistic()), texts, tags),
    }


def micros_per_call(call, fitted, X, y, size):
    starts = range(N_FITTED, N_FITTED + size * N_CALLS[size], size)
    batches, times = [(X[row : row + size], y[row : row + size]) for row in starts], []
    for _ in range(3):
        model, began = deepcopy(fitted), time.process_time()
        for batch in batches:
            call(model, *batch)
        model.drift_events_  # noqa: B018  (so that no work is left undone)
        times.append(time.process_time() - began)
    return min(times) / len(batches) * 1e6


def column(estimator, X, y):
    model = DriftAwareMultiLabel(estimator, threshold="f1_micro").partial_fit(
        X[:N_FITTED], y[:N_FITTED]
    )
    times = [
        micros_per_call(call, model, X, y, size) for call in CALLS.values() for size in N_CALLS
    ]
    model.monitor(X[N_FITTED : N_FITTED + 1000])
    saved = pickle.dumps(model)
    return [
        *times,
        *best_times(lambda: pickle.dumps(model), lambda: pickle.loads(saved), repeats=3) * 1e6,
    ]


def every_call():
    kinds = inputs()
    names = [
        *(f"`{name}`, {size:,}" for name in CALLS for size in N_CALLS),
        "Saving",
        "Loading",
    ]
    times = np.transpose([column(*kind) for kind in kinds.values()])
    rows = (
        [name, *(f"{cell:,.0f}" for cell in row)] for name, row in zip(names, times, strict=True)
    )
    table("Microseconds a call", ["Call, rows", *kinds], rows)


def seconds_to_serve(fitted, batches):
    model, began = deepcopy(fitted), time.process_time()
    if isinstance(model, OnlineLogistic):
        for texts, tags, _, _ in batches:
            model.predict(texts)
            model.partial_fit(texts, tags)
    else:
        for texts, tags, ids, dates in batches:
            model.monitor(texts, ids=ids, time=dates)
            model.partial_fit(texts, tags, ids=ids)
        model.drift_events_  # noqa: B018  (so that no work is left undone)
    return time.process_time() - began


def serving_on(name, n_learned=20_000, n_timed=10_000):
    """Return a row of the table for each wrapper, with a cell for each size of call."""
    texts, tags, dates = (column[-n_learned - n_timed :] for column in dated(name))
    columns = texts.tolist(), tags.tolist(), [f"T-{row}" for row in range(len(tags))], dates
    wrappers = {
        "default": DriftAwareMultiLabel(threshold="f1_micro"),
        "`companion=None`": DriftAwareMultiLabel(threshold="f1_micro", companion=None),
    }
    models = [
        model.partial_fit(texts[:n_learned], tags[:n_learned], time=dates[:n_learned])
        for model in (*wrappers.values(), OnlineLogistic())
    ]
    rows = [[f"{name}, {kind}"] for kind in wrappers]
    for size in N_CALLS:
        starts = range(n_learned, len(tags), size)
        batches = [[column[row : row + size] for column in columns] for row in starts]
        runs = [[seconds_to_serve(model, batches) for model in models] for _ in range(3)]
        *wrapped, bare = np.min(runs, axis=0) / n_timed * 1e6
        for row, ours in zip(rows, wrapped, strict=True):
            row.append(f"{ours / bare:.2f} ({ours:.0f} against {bare:.0f})")
    return rows


def serving():
    rows = [row for name in ("physics", "nvd") for row in serving_on(name)]
    header = ["", *(f"{size} a call" for size in N_CALLS)]
    table("Calls with ids, as a multiple of the bare learner's time (µs a row)", header, rows)


def through_pipeline(step, estimator, X, y, n_calls):
    """Return the seconds of a one-row `partial_fit`, through a pipeline and by hand."""
    piped = DriftAwareMultiLabel(make_pipeline(step, estimator)).fit(X[:1000], y[:1000])
    step = clone(step).fit(X[:1000])
    wrapper = DriftAwareMultiLabel(estimator).fit(step.transform(X[:1000]), y[:1000])

    def by_hand(X, y):
        if isinstance(step, StandardScaler):  # the hasher has nothing to learn
            step.partial_fit(X)
        wrapper.partial_fit(step.transform(X), y)

    def next_rows(call):
        rows = count(1000)
        return lambda: [call(X[j : j + 1], y[j : j + 1]) for j in islice(rows, n_calls)]

    return best_times(next_rows(piped.partial_fit), next_rows(by_hand)) / n_calls


def predicting(frame, Y, n_calls=100):
    model = DriftAwareMultiLabel().fit(frame[:1000], Y[:1000])
    rows = [frame[row : row + 1] for row in range(1000, 1000 + n_calls)]
    return best_times(lambda: [model.predict(row) for row in rows])[0] / n_calls


def ratios():
    (X, Y), (texts, tags, _) = load("yeast"), (one[-3000:].tolist() for one in dated("physics"))
    frame = pd.DataFrame(X).add_prefix("x")
    times = {
        "`predict`: a nullable pandas frame, against a plain one": [
            predicting(one, Y) for one in (frame.convert_dtypes(), frame)
        ]
    }
    for case in (
        (HashingVectorizer(), OnlineLogistic(), texts, tags, 200),
        (StandardScaler(), OnlineLogistic(), X, Y, 200),
        (StandardScaler(), SGDClassifier(), X, Y, 20),
    ):
        names = " and ".join(f"`{type(one).__name__}`" for one in case[:2])
        times[f"`partial_fit`: {names}, against by hand"] = through_pipeline(*case)
    rows = (
        [name, f"{ours / other:.2f}", f"{ours * 1e6:,.0f}", f"{other * 1e6:,.0f}"]
        for name, (ours, other) in times.items()
    )
    table("Calls of one row", ["", "Ratio", "µs", "Against, µs"], rows)


def seconds_of_rare_calls(n_rows, folder):
    texts, tags, dates = (column[-n_rows:] for column in dated("physics"))
    texts, tags, ids = texts.tolist(), tags.tolist(), [f"T-{row}" for row in range(n_rows)]
    staged, plain = (
        DriftAwareMultiLabel(threshold="f1_micro", **options).fit(texts, tags, ids=ids, time=dates)
        for options in ({}, {"companion": None})
    )
    served, path = plain.predict(texts), Path(folder, "export.csv")
    pd.DataFrame({"text": texts, "tags": map("|".join, tags), "date": dates}).to_csv(path)
    names, last_ids = iter(staged.label_names_.tolist()), reversed(ids)
    calls = {
        "`explain`, 1 row": lambda: staged.explain(texts[:1]),
        "`explain`, 100 rows": lambda: staged.explain(texts[:100]),
        "`explain`, 1 row, `companion=None`": lambda: plain.explain(texts[:1]),
        "`report`": staged.report,
        "`report().to_html`": lambda: staged.report().to_html(),
        "`rename_labels`, a new name": lambda: staged.rename_labels({(n := next(names)): f"{n} 2"}),
        "`rename_labels`, a merge": lambda: staged.rename_labels({next(names): next(names)}),
        "`forget`, 1 id": lambda: staged.forget(next(last_ids)),
        "`forget`, a tenth of the ids": lambda: staged.forget([*islice(last_ids, n_rows // 10)]),
        "`report_from_log`": lambda: report_from_log(served, tags, time=dates, X=texts, ids=ids),
        "`load_tags`": lambda: load_tags(path, text="text", tags="tags", time="date"),
    }
    return dict(zip(calls, best_times(*calls.values(), repeats=2, warms_up=False), strict=True))


def rare_calls():
    with TemporaryDirectory() as folder:
        columns = [seconds_of_rare_calls(n_rows, folder) for n_rows in STREAM_SIZES]
    rows = ([name, *(f"{one[name] * 1e3:,.1f}" for one in columns)] for name in columns[0])
    header = ["Rows of physics", *(f"{n_rows:,}" for n_rows in STREAM_SIZES)]
    table("Milliseconds a call", header, rows)


if __name__ == "__main__":
    print_sections(__doc__, ratios, serving, every_call, rare_calls)
