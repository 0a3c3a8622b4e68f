"""Speed and memory, beside river, numpy and scikit-learn. Each ratio comes from one run."""

import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numba
import numpy as np
from tables import table, verdict
from river.linear_model import LogisticRegression
from river.multioutput import PerOutputClassifier
from scipy import sparse
from scipy.stats import rankdata
from sklearn.linear_model import SGDClassifier
from sklearn.multioutput import MultiOutputClassifier
from streams import load, permute_at, resample, stack_exchange

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel, LabelScan
from drift_sklearn.learners import OnlineLogistic

N_ROWS = 100_000


def best_times(*jobs, repeats=5):
    """Time jobs in turn, after one run to warm up, and keep the best time of each."""
    times = np.empty((repeats + 1, len(jobs)))
    for repeat, column in np.ndindex(times.shape):
        began = time.perf_counter()
        jobs[column]()
        times[repeat, column] = time.perf_counter() - began
    return times[1:].min(axis=0)


def ratio_row(what, ours, other, target):
    """`ours` and `other` are seconds per row, and `target` a least speed-up."""
    cells = f"{ours * 1e6:.2f}", f"{other * 1e6:.2f}", f"{other / ours:.1f}x"
    return what, *cells, f"{target}x", verdict(other / ours >= target)


def against_river(name, n_slow=2400):
    X, Y = load(name)
    # Each side gets its rows ready made, in the form it likes best.
    csr = sparse.csr_matrix(X[:n_slow])
    features = [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in csr]
    labels = [dict(enumerate(row)) for row in Y[:n_slow].astype(bool).tolist()]
    rows = [(X[i : i + 1], Y[i : i + 1]) for i in range(n_slow)]

    def river():
        model = PerOutputClassifier(LogisticRegression())
        for x, y in zip(features, labels, strict=True):
            model.predict_one(x)
            model.learn_one(x, y)

    def one_by_one():
        model = DriftAwareMultiLabel().partial_fit(*rows[0])
        for x, y in rows[1:]:
            model.predict(x)
            model.partial_fit(x, y)

    times = best_times(river, lambda: DriftAwareMultiLabel().fit(X, Y), one_by_one)
    peer, whole, single = times / [n_slow, len(Y), n_slow]
    yield ratio_row(f"`fit` against river, {name}", whole, peer, 30)
    yield ratio_row(f"One row a call against river, {name}", single, peer, 2)


def numpy_correlations(Y, window=500):
    n, rows = Y.shape[1], Y.astype(float)

    def positions(block):
        counts = block.T @ block
        np.fill_diagonal(counts, -1)
        points = 1 / rankdata(-counts, method="min", axis=1)
        np.fill_diagonal(points, 0)
        return np.argsort(np.argsort(-points.sum(axis=0).round(10), kind="stable"))

    correlations = []
    for end in range(2 * window, len(Y) + 1):
        new = positions(rows[end - window : end])
        old = positions(rows[end - 2 * window : end - window])
        correlations.append(
            1 - (0.5**new * abs(new - old) / np.maximum(abs(1 - new), n - new)).sum()
        )
    return correlations


def detectors(name, n_slow=1000):
    (Y,) = resample(N_ROWS, 0, load(name)[1])
    true, head, n = np.roll(Y, 1, axis=0), Y[: 999 + n_slow], Y.shape[1]
    ours = LD3(n_sigmas=1e6).update(head).statistic[999:]
    np.testing.assert_allclose(ours, numpy_correlations(head), atol=1e-12)
    plain, ld3, scan, csdd = best_times(
        lambda: numpy_correlations(head),
        lambda: LD3().update(Y),
        lambda: LabelScan().update(Y),
        lambda: CSDD().update(Y, true),
    ) / [n_slow, N_ROWS, N_ROWS, N_ROWS]
    yield ratio_row(f"LD3 against numpy, {n} labels", ld3, plain, 100)
    yield ratio_row(f"LabelScan against LD3, {n} labels", scan, ld3, 1)
    yield ratio_row(f"CSDD against LD3, {n} labels", csdd, ld3, 1)


def limit_row(what, base, grown, limit, unit):
    cells = f"{base:,.2f} {unit}", f"{grown:,.2f} {unit}", f"{grown / base:.2f}x"
    return what, *cells, f"{limit}x", verdict(grown / base <= limit)


def overhead_on_sgd():
    X, Y = resample(6000, 0, *load("yeast"))
    batches = [(X[i : i + 100], Y[i : i + 100]) for i in range(0, len(Y), 100)]
    base = SGDClassifier(random_state=0)

    def bare():
        model = MultiOutputClassifier(base).partial_fit(*batches[0], classes=[[0, 1]] * Y.shape[1])
        for x, y in batches[1:]:
            model.predict(x)
            model.partial_fit(x, y)

    def wrapped():
        model = DriftAwareMultiLabel(MultiOutputClassifier(base), on_drift="ignore")
        for x, y in batches:
            model.partial_fit(x, y)

    times = best_times(bare, wrapped) / len(Y) * 1e6
    yield limit_row("SGD in 100-row batches, bare then wrapped", *times, 1.15, "µs")


def more_labels():
    (Y,) = resample(N_ROWS, 0, stack_exchange()[0])
    few = Y[:, :66].copy()
    for kind in (LD3, LabelScan):
        times = best_times(lambda kind=kind: kind().update(few), lambda kind=kind: kind().update(Y))
        yield limit_row(f"{kind.__name__}, 66 then 661 labels", *times / N_ROWS * 1e6, 15, "µs")


def more_rows():
    X, Y = resample(10 * N_ROWS, 0, *load("yeast"))
    Y = permute_at(Y, range(5000, len(Y), 5000), 0)

    def run(n_rows):
        model = DriftAwareMultiLabel()
        for start in range(0, n_rows, 1000):
            model.partial_fit(X[start : start + 1000], Y[start : start + 1000])
        return model

    def megabytes(n_rows):
        tracemalloc.start()
        model = run(n_rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return len(pickle.dumps(model)) / 1e6, peak / 1e6

    times = best_times(lambda: run(N_ROWS), lambda: run(10 * N_ROWS), repeats=2)
    yield limit_row("Time, 100,000 then 1,000,000 drifting rows", *times, 11, "s")
    state, peak = zip(megabytes(N_ROWS), megabytes(10 * N_ROWS), strict=True)
    yield limit_row("Saved state, the same", *state, 1.25, "MB")
    yield limit_row("Peak memory, the same", *peak, 1.25, "MB")


def wide_stream(n_features, n_nonzeros, n_rows=30_000, n_labels=100):
    """Each row has two labels, and half its features are among the 50 typical of either."""
    rng = np.random.default_rng(0)
    topics = rng.integers(n_labels, size=(n_rows, 2))
    typical = rng.integers(n_features, size=(n_labels, 50))
    columns = rng.integers(n_features, size=(n_rows, n_nonzeros))
    told = typical[topics[:, :, np.newaxis], rng.integers(50, size=(n_rows, 2, n_nonzeros // 4))]
    columns[:, : n_nonzeros // 2] = told.reshape(n_rows, -1)
    bounds = np.arange(0, columns.size + 1, n_nonzeros)
    X = sparse.csr_matrix((np.ones(columns.size), columns.ravel(), bounds), (n_rows, n_features))
    X.sum_duplicates()
    Y = np.zeros((n_rows, n_labels), np.uint8)
    np.put_along_axis(Y, topics, 1, axis=1)
    return X, Y


def wide():
    for n_features, n_nonzeros in ((2**14, 40), (2**18, 40), (2**18, 160)):
        X, Y = wide_stream(n_features, n_nonzeros)
        (seconds,) = best_times(lambda X=X, Y=Y: DriftAwareMultiLabel().fit(X, Y), repeats=2)
        drifting = permute_at(Y, range(5000, len(Y), 5000), 0)
        peaks = []
        for labels in (Y, drifting):
            tracemalloc.start()
            model = DriftAwareMultiLabel(detector=CSDD()).fit(X, labels)
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f}")
            tracemalloc.stop()
        swaps = sum(event.replaced_at is not None for event in model.drift_events_)
        yield f"{n_features:,}", n_nonzeros, f"{seconds / len(Y) * 1e6:.1f}", *peaks, swaps


def first_fit():
    program = (
        "import time; t0 = time.perf_counter(); import drift_sklearn as d, drift_sklearn.datasets;"
        "t1 = time.perf_counter(); s = d.datasets.make_drifting_stream(random_state=0);"
        "d.DriftAwareMultiLabel().fit(s.data, s.target); print(t1 - t0, time.perf_counter() - t1)"
    )
    with tempfile.TemporaryDirectory() as cache:
        for name, aim in (("cold", 10), ("cached", 1)):
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
            loading, fitting = map(float, printed.split())
            yield name, f"{loading:.2f}", f"{fitting:.2f}", aim, verdict(fitting < aim)


@numba.njit(error_model="numpy")
def only_arithmetic(n_weights, n_rows):
    """One multiply-add and one AdaGrad step per weight, in a flat loop over cached memory."""
    weights, squares = np.zeros(n_weights, np.float32), np.ones(n_weights, np.float32)
    slopes, margins = np.full(n_weights, 0.1, np.float32), np.zeros(n_weights, np.float32)
    for _ in range(n_rows):
        for k in range(n_weights):
            margins[k] += weights[k] * slopes[k]
            squares[k] += slopes[k] * slopes[k]
            weights[k] -= np.float32(0.5) * slopes[k] / math.sqrt(squares[k] + np.float32(0.1))
    return margins.sum()


def where_time_goes(name):
    X, Y = resample(30_000, 0, *load(name))
    n_weights = round((sparse.csr_matrix(X).nnz / len(Y) + 1) * Y.shape[1])
    floor, learner, detector, whole = best_times(
        lambda: only_arithmetic(n_weights, len(Y)),
        lambda: OnlineLogistic().fit(X, Y),
        lambda: LD3().update(Y),
        lambda: DriftAwareMultiLabel().fit(X, Y),
    ) * (1e6 / len(Y))
    times = floor, learner, detector, whole - learner - detector, whole
    return name, n_weights, *(f"{value:.2f}" for value in times)


def main():
    rows = [row for name in ("yeast", "tmc2007-500") for row in against_river(name)]
    rows += [row for name in ("yeast", "tmc2007-500", "enron") for row in detectors(name)]
    table("Speed", ["", "Ours, µs a row", "Other", "Speed-up", "At least", ""], rows)
    rows = [*overhead_on_sgd(), *more_labels(), *more_rows()]
    table("Growth", ["", "First", "Second", "Ratio", "At most", ""], rows)
    header = ["Features", "Non-zeros", "µs a row", "Peak MB, steady", "Peak MB, drifting", "Swaps"]
    table("Wide sparse data, 100 labels", header, wide())
    table("First fit in a new process", ["Cache", "Import, s", "Fit, s", "Aim", ""], first_fit())
    header = ["", "Weights a row", "Arithmetic alone", "Learner", "LD3", "Wrapper", "All"]
    table("Where the time goes, µs a row", header, map(where_time_goes, ("yeast", "tmc2007-500")))


if __name__ == "__main__":
    main()
