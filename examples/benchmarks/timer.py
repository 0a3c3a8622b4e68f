"""A trained model under the wrapper, against the same model retrained on a timer."""

import time
import warnings
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from rivals import in_hindsight, micro_f1, tuned_online
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from streams import TEXTS, commonest, dated, permuted, serve_in_batches
from tables import in_parallel, print_sections, table_by_stream
from threadpoolctl import threadpool_limits

from drift_sklearn import DriftAwareMultiLabel

N_ROWS, N_PERIODS, DELAY = 24_000, 12, 2000
TEXT_MODEL = make_pipeline(
    make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True),
    ),
    OneVsRestClassifier(LinearSVC(C=0.25, random_state=0)),
)
TREES = OneVsRestClassifier(HistGradientBoostingClassifier(random_state=0))
LINEAR = OneVsRestClassifier(
    LogisticRegression(C=10, solver="liblinear", dual=True, tol=0.05, random_state=0)
)
SHUFFLED = "rails", "arxiv"
PERMUTED = "ohsumed", "tmc2007-500", "20ng"


class Task(NamedTuple):
    """A stream, a model that was trained on its `first` rows, and the CPU time that took."""

    X: np.ndarray
    Y: np.ndarray
    first: int
    trained: BaseEstimator
    seconds: float


@contextmanager
def one_quiet_thread():
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")  # of labels that the first quarter lacks
        yield


@one_quiet_thread()
def task_of(name, is_shuffled=False, n_rows=N_ROWS):
    if name in PERMUTED:
        (X, Y, _), model = permuted(name, 0), LINEAR
    else:
        model, n_labels = (TREES, 4) if name == "weather" else (TEXT_MODEL, 50)
        rng, (X, tags, _) = np.random.default_rng(0), dated(name)
        rows = np.sort(rng.permutation(len(X))[:n_rows])
        rows = rng.permutation(rows) if is_shuffled else rows
        X, Y = X[rows], commonest(tags[rows], n_labels).to_numpy()
    first, began = len(Y) // 400 * 100, time.process_time()
    return Task(X, Y, first, clone(model).fit(X[:first], Y[:first]), time.process_time() - began)


@one_quiet_thread()
def ours(task, delay=0, **options):
    """Return the wrapped model's micro-F1, CPU seconds and refits."""
    X, Y, first, trained, seconds = task

    def run(n_history, stop, delay):
        history = X[:n_history], Y[:n_history]
        model = DriftAwareMultiLabel.from_fitted(trained, *history, threshold="f1_micro", **options)
        served = serve_in_batches(model, X[:stop], Y[:stop], n_history, delay, "monitor")
        return np.vstack(served), sum(event.n_refits for event in model.drift_events_)

    run(300, 900, 0)  # loads the kernels
    began = time.process_time()
    served, n_refits = run(first, len(Y), delay)
    seconds += time.process_time() - began
    return micro_f1(Y[first:], served), seconds, n_refits


@one_quiet_thread()
def on_timer(task):
    """Return the timer's scores with prompt labels and with late ones, and its CPU seconds.

    It is a plain loop, so that it pays for none of the wrapper's work. It retrains whenever
    another period's labels have come, so with late labels it serves the same fits, only later.
    """
    X, Y, first, model, seconds = task
    period, prompt, late = -(-(len(Y) - first) // N_PERIODS), [], []
    for start in range(first, len(Y), period):
        began, rows = time.process_time(), X[start : start + period]
        if start > first:
            model = clone(model).fit(X[:start], Y[:start])
        prompt += [model.decision_function(rows[i : i + 100]) for i in range(0, rows.shape[0], 100)]
        seconds += time.process_time() - began
        rows = X[first if start == first else start + DELAY : start + period + DELAY]
        if rows.shape[0]:
            late.append(model.decision_function(rows))
    return np.vstack(prompt), np.vstack(late), seconds


def at_both_thresholds(task, scores, delay=0):
    """Return micro-F1 with a threshold that is tuned online, and with the best in hindsight."""
    Y = task.Y[task.first :]
    scores = np.where(scores == 0, -np.inf, scores)  # 0 is for a tag that the fit never saw
    return micro_f1(Y, tuned_online(scores, Y, delay)), micro_f1(Y, in_hindsight(scores, Y))


def never_retrained(task):
    return max(at_both_thresholds(task, task.trained.decision_function(task.X[task.first :])))


def default_learner(task):
    X, Y, first = task[:3]
    model = DriftAwareMultiLabel(threshold="f1_micro", companion=None, on_drift="ignore")
    served = serve_in_batches(model.fit(X[:first], Y[:first]), X, Y, first, call="monitor")
    return micro_f1(Y[first:], np.vstack(served))


def lead(score, online, hindsight):
    return {
        ("Ours", ".3f"): score,
        ("Timer, threshold tuned online", ".3f"): online,
        ("Timer, best threshold in hindsight", ".3f"): hindsight,
        ("Our lead over the better", "+.3f"): score - max(online, hindsight),
    }


def prompt_and_late(name):
    """Return a stream's column of each table, by the title and format of each row."""
    task = task_of(name)
    prompt, late, timer_seconds = on_timer(task)
    score, seconds, n_refits = ours(task)
    without_refits = ours(task, on_drift="ignore")[0]
    return (
        lead(score, *at_both_thresholds(task, prompt))
        | {
            ("Our CPU time, s", ".1f"): seconds,
            ("The timer's CPU time, s", ".1f"): timer_seconds,
            ("Our share of its time", ".2f"): seconds / timer_seconds,
            ("Our refits", ".1f"): n_refits,
            ("Never retrained", ".3f"): never_retrained(task),
            ("The default learner alone", ".3f"): default_learner(task),
            ("Second stage, no refits", ".3f"): without_refits,
            ("What refits add", "+.3f"): score - without_refits,
        },
        lead(ours(task, DELAY)[0], *at_both_thresholds(task, late, DELAY)),
    )


def against_the_timer():
    names = *TEXTS, "weather"
    found = in_parallel(prompt_and_late, names, first=("nvd", "reuters"))
    titles = "Against the timer", f"With labels {DELAY:,} rows late"
    for title, columns in zip(titles, zip(*found, strict=True), strict=True):
        table_by_stream(title, names, columns, n_apart=1)  # weather has no text


def without_drift(name):
    task = task_of(name, is_shuffled=True)
    score, _, n_refits = ours(task)
    return {
        ("Ours", ".3f"): score,
        ("Never retrained", ".3f"): never_retrained(task),
        ("Our refits", ".1f"): n_refits,
    }


def shuffled():
    table_by_stream("With the rows shuffled", SHUFFLED, in_parallel(without_drift, SHUFFLED))


def with_sudden_drift(name):
    task = task_of(name)
    return {
        ("Ours", ".3f"): ours(task)[0],
        ("Timer", ".3f"): max(at_both_thresholds(task, on_timer(task)[0])),
        ("Second stage, no refits", ".3f"): ours(task, on_drift="ignore")[0],
    }


def permuted_labels():
    table_by_stream("With permuted labels", PERMUTED, in_parallel(with_sudden_drift, PERMUTED))


if __name__ == "__main__":
    import timer  # workers can find functions only in a module that has a name

    print_sections(__doc__, timer.against_the_timer, timer.shuffled, timer.permuted_labels)
