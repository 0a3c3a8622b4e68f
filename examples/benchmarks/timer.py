"""A trained model under the wrapper, against the same model retrained on a timer."""

import time
import warnings
from functools import cache

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from streams import DATED, commonest, dated, permuted, serve_in_batches
from tables import in_parallel, print_sections, table
from threadpoolctl import threadpool_limits

from drift_sklearn import DriftAwareMultiLabel, Periodic, RetrainOnTimer

N_ROWS, N_PERIODS = 24_000, 12
LINEAR = OneVsRestClassifier(
    LogisticRegression(C=10, solver="liblinear", dual=True, tol=0.05, random_state=0)
)
PERMUTED = ("ohsumed", "tmc2007-500", "20ng")


class Silent(BaseEstimator):
    """A companion that knows nothing, which leaves the blend only its rate correction."""

    def partial_fit(self, X, Y):
        self.n_labels_ = Y.shape[1]

    def predict(self, X):
        return np.zeros((len(X), self.n_labels_))


@cache
def task(name, is_shuffled):
    """Return a stream, the model trained on its first quarter, and the CPU time that took."""
    rng, model = np.random.default_rng(0), make_pipeline(TfidfVectorizer(binary=True), LINEAR)
    if name in PERMUTED:
        (X, Y, _), model = permuted(name, 0), LINEAR
    else:
        X, tags, _ = dated(name)
        rows = np.sort(rng.permutation(len(X))[:N_ROWS])
        rows = rng.permutation(rows) if is_shuffled else rows
        X, Y = X[rows], commonest(tags[rows], 4 if name == "weather" else 50).to_numpy()
    if name == "weather":
        model = MultiOutputClassifier(HistGradientBoostingClassifier(random_state=0))
    first, began = len(Y) // 400 * 100, time.process_time()
    model = clone(model).fit(X[:first], Y[:first])
    return X, Y, first, model, time.process_time() - began


def run(name, side, is_shuffled=False, delay=0, n_refits=0):
    """Return one side's micro-F1, CPU seconds, and refits."""
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")  # of labels that the first quarter lacks
        X, Y, first, trained, seconds = task(name, is_shuffled)
        history, n_served = (X[:first], Y[:first]), len(Y) - first
        kind, options = {
            "ours": (DriftAwareMultiLabel, {}),
            "timer": (RetrainOnTimer, {"period": -(-n_served // N_PERIODS)}),
            "never retrained": (DriftAwareMultiLabel, {"companion": None, "on_drift": "ignore"}),
            "rate correction": (
                DriftAwareMultiLabel,
                {"companion": Silent(), "on_drift": "ignore"},
            ),
            "blend, no refits": (DriftAwareMultiLabel, {"on_drift": "ignore"}),
            "blend, timed refits": (
                DriftAwareMultiLabel,
                {"detector": Periodic(n_served // (n_refits + 1) + 1)},
            ),
            "companion alone": (None, {}),
        }[side]

        def start():
            if kind is None:
                return DriftAwareMultiLabel(threshold="f1_micro", on_drift="ignore").fit(*history)
            return kind.from_fitted(trained, *history, threshold="f1_micro", **options)

        serve_in_batches(
            start(), X[: first + 300], Y[: first + 300], first, call="monitor"
        )  # loads the kernels
        began, model = time.process_time(), start()
        served = np.vstack(serve_in_batches(model, X, Y, first, delay, "monitor"))
        seconds += time.process_time() - began
    # The timer's last tick comes after the last row, so it is not charged for that one.
    events = model.drift_events_
    unused = [one for one in events if side == "timer" and one.replaced_at == len(Y) - 1]
    seconds -= sum(one.refit_seconds for one in unused)
    n_fits = sum(one.n_refits for one in events) - len(unused)
    return f1_score(Y[first:], served, average="micro"), seconds, n_fits


def by_stream(sides, names=DATED, **options):
    """Return an array of results, by side and stream."""
    cases = [
        (name, side, options.get("is_shuffled", False), options.get("delay", 0))
        for name in names
        for side in sides
    ]
    return np.reshape(in_parallel(run, cases), (len(names), len(sides), -1)).swapaxes(0, 1)


def with_mean(title, values, pattern=".3f"):
    return title, *(format(value, pattern) for value in (*values, np.mean(values)))


def against_the_timer():
    parts = "never retrained", "rate correction", "companion alone", "blend, no refits"
    ours, timer, *others = by_stream(("ours", "timer", *parts))
    cases = [
        (name, "blend, timed refits", False, 0, int(n))
        for name, n in zip(DATED, ours[:, 2], strict=True)
    ]
    others.append(np.array(in_parallel(run, cases)))
    rows = [
        with_mean("Ours", ours[:, 0]),
        with_mean("Timer", timer[:, 0]),
        with_mean("Our lead", ours[:, 0] - timer[:, 0], "+.3f"),
        with_mean("Our CPU time, as a share of the timer's", ours[:, 1] / timer[:, 1], ".2f"),
        with_mean("Our refits", ours[:, 2], ".1f"),
        *(
            with_mean(part.capitalize(), found[:, 0])
            for part, found in zip((*parts, "blend, timed refits"), others, strict=True)
        ),
    ]
    table("Against the timer", ["", *DATED, "Mean"], rows)


def shuffled():
    ours, untouched = by_stream(("ours", "never retrained"), is_shuffled=True)
    rows = (
        with_mean("Ours", ours[:, 0]),
        with_mean("Never retrained", untouched[:, 0]),
        with_mean("Our refits", ours[:, 2], ".1f"),
    )
    table("With the rows shuffled", ["", *DATED, "Mean"], rows)


def late_labels():
    ours, timer = by_stream(("ours", "timer"), delay=2000)
    table(
        "With labels 2,000 rows late",
        ["", *DATED, "Mean"],
        (with_mean("Ours", ours[:, 0]), with_mean("Timer", timer[:, 0])),
    )


def permuted_labels():
    sides = "ours", "timer", "blend, no refits"
    rows = (
        with_mean(side.capitalize(), found[:, 0])
        for side, found in zip(sides, by_stream(sides, PERMUTED), strict=True)
    )
    table("With permuted labels", ["", *PERMUTED, "Mean"], rows)


if __name__ == "__main__":
    import timer  # workers can find functions only in a module that has a name

    print_sections(
        __doc__, timer.against_the_timer, timer.shuffled, timer.late_labels, timer.permuted_labels
    )
