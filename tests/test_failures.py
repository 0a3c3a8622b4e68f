"""Errors and interrupts part-way through a batch."""

import ctypes
import faulthandler
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import Centroids, as_tags, drifting, through_pickle
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from drift_sklearn import CSDD, DriftAwareMultiLabel, DriftDetector, Periodic
from drift_sklearn.learners import OnlineLogistic

POISON = 999.0


class Fragile(Centroids):
    def __init__(self, error):
        self.error = error

    def partial_fit(self, X, Y):
        if (X == POISON).any():
            raise self.error("poisoned")
        super().partial_fit(X, Y)


class FailsWhileYoung(Centroids):
    """Raises if it meets the last rows before it has learned 1,000."""

    def __init__(self, error, first_bad_row):
        self.error, self.first_bad_row, self.n_rows = error, first_bad_row, 0

    def partial_fit(self, X, Y):
        if self.n_rows < 1000 and X[:, 0].max() * 1e6 >= self.first_bad_row:
            raise self.error("too young")
        self.n_rows += len(Y)
        super().partial_fit(X, Y)


class PressesCtrlC(DriftDetector):
    def __init__(self, times=1):
        self.times = times

    def start(self, n_labels):
        self.n_ = 0

    def observe(self, y_pred, y_true):
        self.n_ += 1
        for _ in range(self.times if self.n_ == 1000 else 0):
            signal.raise_signal(signal.SIGINT)
        return False, False, 0.0


class PressesCtrlCWithLabels(PressesCtrlC):
    needs_labels = True


def numbered():
    X, Y = drifting()
    X[:, 0] = [row / 1e6 for row in range(len(Y))]
    return X, Y


def test_counts_stay_true_when_the_base_is_interrupted():
    X, Y = drifting()
    spoiled = X.copy()
    spoiled[1234] = POISON
    model = DriftAwareMultiLabel(Fragile(KeyboardInterrupt), CSDD())
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(spoiled, Y)
    assert model.n_samples_seen_ == model.detector_.n_rows_seen_ == 1200
    twin = DriftAwareMultiLabel(Fragile(KeyboardInterrupt), CSDD()).fit(X, Y)
    assert model.partial_fit(X[1200:], Y[1200:]).drift_events_ == twin.drift_events_ != []
    assert_array_equal(model.predict(X), twin.predict(X))


def refuse_poison(X):
    if (X == POISON).any():
        raise RuntimeError("poisoned")
    return X


class FragileLinear(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(refuse_poison(X))


class FragileBayes(GaussianNB):
    def partial_fit(self, X, y, classes=None):
        if abs(X).max() > 5:
            raise RuntimeError("poisoned")
        return super().partial_fit(X, y, classes)


@pytest.mark.parametrize("n_rows", [60, 2500, 17_000])
@pytest.mark.parametrize(
    "estimator",
    [
        Fragile(RuntimeError),
        FragileLinear(),
        make_pipeline(FunctionTransformer(refuse_poison), OnlineLogistic()),
        make_pipeline(StandardScaler(), FragileBayes()),
    ],
    ids=["online", "fit only", "fixed step", "after a scaler"],
)
def test_a_call_that_fails_on_its_last_row_changes_nothing(estimator, n_rows):
    X, Y = drifting(18_000, (1500,), n_labels=3)
    X = X.clip(-2, 2)
    model = DriftAwareMultiLabel(estimator, CSDD(), buffer_size=500).fit(X[:500], as_tags(Y[:500]))
    model.monitor(X[500:520], ids=range(20))
    X, tags, before = X[500 : 500 + n_rows], as_tags(Y[500 : 500 + n_rows]), deep_hash(model)
    X[-1] = POISON
    for first_tags in (tags[0], ["a new tag"]):
        with pytest.raises(RuntimeError, match="poisoned"):
            model.partial_fit(X, [first_tags, *tags[1:]], ids=range(n_rows), time="2026-01-01")
        assert deep_hash(model) == before
    assert model.partial_fit(X[:50], tags[:50], ids=range(50)).report().n_pending == 0


def test_a_failed_call_does_not_strand_a_threshold():
    X, Y = drifting(500, (250,))
    model = DriftAwareMultiLabel().fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="features"):
        model.set_params(threshold=0.99).monitor(X[:, :2])
    assert_array_equal(model.set_params(threshold=0.5).predict(X), expected)


def test_a_failed_call_takes_back_its_late_labels_and_corrections():
    X, Y = drifting()
    model = DriftAwareMultiLabel(Fragile(RuntimeError)).partial_fit(
        X[:300], Y[:300], ids=range(300)
    )
    model.monitor(X[300:600])
    twin, spoiled = through_pickle(model), np.r_[X[:900], X[:1] * 0 + POISON]
    with pytest.raises(RuntimeError, match="poisoned"):
        model.partial_fit(spoiled, 1 - Y[:901], ids=range(901))
    for one in (model, twin):
        one.partial_fit(X[200:], Y[200:], ids=range(200, 4000))
    assert model.report().to_dict()["labels"] == twin.report().to_dict()["labels"]
    assert (model.n_samples_seen_, model.report().n_pending) == (4000, 0)


class FitsOnlyMany(LogisticRegression):
    def fit(self, X, y):
        if len(X) < 200:
            raise RuntimeError("too few")
        return super().fit(X, y)


def test_a_first_fit_that_fails_after_a_reset_changes_nothing():
    X, Y = drifting()
    trained = OneVsRestClassifier(FitsOnlyMany()).fit(X, Y)
    model = DriftAwareMultiLabel.from_fitted(
        trained, X, Y, detector=Periodic(100), on_drift="reset"
    )
    before = deep_hash(model)
    with pytest.raises(RuntimeError, match="too few"):
        model.partial_fit(X[:300], Y[:300])
    assert deep_hash(model) == before


def test_a_monitor_that_fails_on_its_last_row_changes_nothing():
    X, Y = drifting()
    trained = OneVsRestClassifier(FragileLinear()).fit(X, Y)
    for history in ((), (X.copy(), Y)):
        model, spoiled = (
            DriftAwareMultiLabel.from_fitted(trained, *history),
            np.r_[X, X[:1] * 0 + POISON],
        )
        before = deep_hash(model)
        with pytest.raises(RuntimeError, match="poisoned"):
            model.monitor(spoiled, time="2026-01-01")
        assert deep_hash(model) == before


class Broken(DriftDetector):
    def observe(self, y_pred, y_true):
        raise ZeroDivisionError


def test_a_detector_that_raises_is_reported_and_the_stream_goes_on():
    X, Y = drifting()
    with pytest.warns(RuntimeWarning, match="Broken raised ZeroDivisionError"):
        model = DriftAwareMultiLabel(None, Broken()).fit(X, Y)
    assert_array_equal(model.predict_proba(X), OnlineLogistic().fit(X, Y).predict_proba(X))


def test_a_fit_that_fails_at_once_keeps_the_old_model():
    X, Y = drifting()
    model = DriftAwareMultiLabel(Fragile(ValueError)).fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="poisoned"):
        model.fit(X[:, :3] * 0 + POISON, Y)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("policy", "first_bad_row"), [("challenge", 2000), ("challenge", 2100), ("refit", 2000)]
)
def test_a_failing_challenger_never_takes_the_serving_model_down(policy, first_bad_row, caplog):
    X, Y = numbered()
    base = FailsWhileYoung(MemoryError, first_bad_row)
    model = DriftAwareMultiLabel(base, CSDD(), on_drift=policy).fit(X, Y)
    assert model.drift_events_[0].outcome == "failed" and "too young" in caplog.text
    assert model.estimator_.n_rows == model.n_samples_seen_ == len(Y)


def test_an_interrupted_refit_is_taken_up_again():
    X, Y = numbered()
    model = DriftAwareMultiLabel(FailsWhileYoung(KeyboardInterrupt, 2000), Periodic(2050))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert model.n_samples_seen_ == model.estimator_.n_rows == 2100
    assert model.drift_events_[0].outcome == "waiting"


@pytest.fixture
def foreground():
    """Hear Ctrl-C even in a background job, which starts with it ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize("times", [1, 2])
def test_ctrl_c_leaves_a_model_that_resumes_exactly(times, foreground):
    X, Y = drifting()
    model = DriftAwareMultiLabel(None, PressesCtrlC(times))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    seen = model.n_samples_seen_
    assert 1000 <= seen == model.estimator_.n_samples_seen_ < len(Y)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    model.partial_fit(X[seen:], Y[seen:])
    assert_array_equal(model.predict_proba(X), OnlineLogistic().fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("order", ["as served", "reversed", "in shuffled runs"])
def test_after_ctrl_c_the_late_labels_that_were_taken_are_the_callers_first(order, foreground):
    X, Y = drifting()
    rows = {
        "as served": np.arange(100, 4000),
        "reversed": np.arange(100, 4000)[::-1],
        "in shuffled runs": np.arange(100, 4000).reshape(-1, 130)[:, ::-1].ravel(),
    }[order]
    model = DriftAwareMultiLabel(None, PressesCtrlCWithLabels())
    model.fit(X[:100], Y[:100]).monitor(X[100:], ids=range(100, 4000))
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[rows], Y[rows], ids=rows)
    rest = rows[model.n_samples_seen_ - 100 :]
    assert (len(rest) == 0) == (order == "reversed")
    assert sorted(model._learner.log.waiting(4000).position) == sorted(rest)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the C handler")
def test_a_handler_that_a_library_set_in_c_is_left_alone(foreground):
    def handler():
        ctypes.CDLL(None).sigaction(signal.SIGINT, None, action := ctypes.create_string_buffer(256))
        return action.raw[:8]

    pythons = handler()
    faulthandler.register(signal.SIGINT, sys.__stderr__, chain=True)
    try:
        theirs = handler()
        DriftAwareMultiLabel().fit(*drifting())
        assert handler() == theirs != pythons
    finally:
        faulthandler.unregister(signal.SIGINT)


def test_fitting_in_threads():
    X, Y = drifting()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: DriftAwareMultiLabel().fit(X, Y), range(2))
    assert first.drift_events_ == second.drift_events_ != []
