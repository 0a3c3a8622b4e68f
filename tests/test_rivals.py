"""The benchmarks give the rivals their best threshold, and no label before it is due."""

import numpy as np
import pytest
import rivals
import timer
from sklearn.base import BaseEstimator


def noisy_scores(seed, n_rows):
    rng = np.random.default_rng(seed)
    Y = rng.random((n_rows, 12)) < 0.1
    return (2 * Y + rng.normal(-2, 1, Y.shape)).round(1), Y  # rounded, so that many are tied


@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_beats_the_one_in_hindsight(seed):
    scores, Y = noisy_scores(seed, 200)
    best = max(rivals.micro_f1(Y, scores >= cut) for cut in np.unique(scores))
    assert rivals.micro_f1(Y, rivals.in_hindsight(scores, Y)) == pytest.approx(best)


@pytest.mark.parametrize("delay", [0, 300])
def test_an_online_threshold_uses_labels_as_soon_as_they_come_and_no_sooner(delay):
    scores, Y = noisy_scores(0, 1000)
    changed = Y | (np.arange(len(Y)) >= 200)[:, np.newaxis]
    before, after = (rivals.tuned_online(scores, one, delay) for one in (Y, changed))
    assert np.flatnonzero((before != after).any(axis=1))[0] // 100 * 100 == 300 + delay


class Age(BaseEstimator):
    """Scores a row, which is its own number, by how far it lies beyond the fitted ones."""

    def fit(self, X, Y):
        self.n_rows_ = len(X)
        return self

    def decision_function(self, X):
        return X - self.n_rows_


def test_the_timer_serves_each_fit_for_one_period_from_when_its_labels_have_come():
    X, first, period = np.arange(24_000)[:, np.newaxis], 6000, 1500
    prompt, late, _ = timer.on_timer(timer.Task(X, X, first, Age().fit(X[:first], None), 0.0))
    ages = np.arange(len(X) - first) % period
    assert np.array_equal(prompt.ravel(), ages)
    assert np.array_equal(late.ravel(), np.r_[: timer.DELAY, ages[: -timer.DELAY] + timer.DELAY])
