"""Errors and interrupts part-way through a batch."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import Centroids, drifting
from numpy.testing import assert_array_equal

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


def numbered():
    X, Y = drifting()
    X[:, 0] = [row / 1e6 for row in range(len(Y))]
    return X, Y


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_counts_stay_true_when_the_base_raises(error):
    X, Y = drifting()
    spoiled = X.copy()
    spoiled[1234] = POISON
    model = DriftAwareMultiLabel(Fragile(error), CSDD())
    with pytest.raises(error):
        model.partial_fit(spoiled, Y)
    assert model.n_samples_seen_ == model.detector_.n_rows_seen_ == 1200
    twin = DriftAwareMultiLabel(Fragile(error), CSDD()).fit(X, Y)
    assert model.partial_fit(X[1200:], Y[1200:]).drift_events_ == twin.drift_events_ != []
    assert_array_equal(model.predict(X), twin.predict(X))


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


def test_fitting_in_threads():
    X, Y = drifting()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: DriftAwareMultiLabel().fit(X, Y), range(2))
    assert first.drift_events_ == second.drift_events_ != []
