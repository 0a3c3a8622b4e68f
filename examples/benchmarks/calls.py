"""The time of every public call, for each kind of input and size of batch."""

import pickle
import time
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline
from streams import dated, load, resample, stack_exchange
from tables import best_times, print_sections, table

from drift_sklearn import LD3, DriftAwareMultiLabel
from drift_sklearn.learners import OnlineLogistic

N_FITTED = 10_000
SERVING_SIZES = 1, 2, 10, 100
N_CALLS = {1: 200, 100: 20, 10_000: 1}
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
        *best_times(
            model.report, lambda: pickle.dumps(model), lambda: pickle.loads(saved), repeats=3
        )
        * 1e6,
    ]


def every_call():
    kinds = inputs()
    names = [
        *(f"`{name}`, {size:,}" for name in CALLS for size in N_CALLS),
        "`report`",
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


def serving_on(name, n_learned=20_000, n_timed=20_000):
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
    for size in SERVING_SIZES:
        starts = range(n_learned, len(tags), size)
        batches = [[column[row : row + size] for column in columns] for row in starts]
        runs = [[seconds_to_serve(model, batches) for model in models] for _ in range(3)]
        *wrapped, bare = np.min(runs, axis=0) / n_timed * 1e6
        for row, ours in zip(rows, wrapped, strict=True):
            row.append(f"{ours / bare:.2f} ({ours:.0f} against {bare:.0f})")
    return rows


def serving():
    rows = [row for name in ("physics", "nvd", "arxiv", "rails") for row in serving_on(name)]
    header = ["", *(f"{size} a call" for size in SERVING_SIZES)]
    table("Calls with ids, as a multiple of the bare learner's time (µs a row)", header, rows)


def micros_per_row(detector, Y, size):
    n_rows = min(size * N_CALLS[size], 2000 if detector.false_alarm_rate is None else len(Y))
    detector.update(Y[:1000])
    began = time.process_time()
    for row in range(1000, 1000 + n_rows, size):
        detector.update(Y[row : min(row + size, 1000 + n_rows)])
    return (time.process_time() - began) / n_rows * 1e6


def fusions():
    Y = stack_exchange()[0].to_numpy()
    rows = (
        [
            fusion,
            *(
                f"{micros_per_row(LD3(fusion=fusion, false_alarm_rate=rate), Y, size):,.0f}"
                for rate, size in cases
            ),
        ]
        for fusion in ("reciprocal", "borda", "condorcet", "mc4")
        for cases in [[*((1e-5, size) for size in N_CALLS), (None, 100)]]
    )
    header = ["", *(f"{size:,} a call" for size in N_CALLS), "Published rule, 100 a call"]
    table("LD3 on 661 labels, in microseconds a row", header, rows)


if __name__ == "__main__":
    print_sections(__doc__, serving, every_call, fusions)
