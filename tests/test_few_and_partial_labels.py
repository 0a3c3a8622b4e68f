"""Models that have had very few rows or very many, and rows whose labels count little or not."""

import numpy as np
import pytest
from helpers import as_tags, micro_f1, tickets
from numpy.testing import assert_allclose

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.learners._logistic import _estimator

# Few rows


@pytest.mark.parametrize("threshold", [0.5, "f1_micro"])
def test_a_dozen_texts_give_sensible_tags(threshold):
    X, Y = tickets(500, 3, seed=100)
    models = [DriftAwareMultiLabel(threshold=threshold).fit(*tickets(12, 3, k)) for k in range(8)]
    predicted = np.array([model.predict(X) for model in models])
    assert predicted[:, Y.any(axis=1)].any(axis=2).mean() > 0.5
    assert (predicted * Y).sum() > 0.6 * predicted.sum()


@pytest.mark.parametrize("n_rows", [1, 2, 5])
def test_a_tag_that_every_text_had_is_predicted(n_rows):
    X, Y = tickets(50)
    model = OnlineLogistic().fit(X[:n_rows], [["inbox", *row] for row in as_tags(Y[:n_rows])])
    assert all("inbox" in row for row in model.predict(X))


def test_a_tag_that_only_the_first_text_had_fades():
    X, Y = tickets(200)
    tags = as_tags(Y)
    tags[0].append("once")
    model = OnlineLogistic().fit(X[:20], tags[:20])
    assert np.mean(["once" in row for row in model.predict(X)]) < 0.05


# Many rows


def noisy_numbers(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    return X, (2 * X[:, :4] - 1 + rng.logistic(size=(n_rows, 4)) > 0).astype(int)


@pytest.mark.parametrize("most_dense", [0, 1000], ids=["sparse", "dense"])
def test_an_old_model_learns_a_change_about_as_a_young_one_does(most_dense, monkeypatch):
    monkeypatch.setattr(_estimator, "MAX_DENSE_WEIGHTS", most_dense)
    X, Y = noisy_numbers(4000, 1)
    Y, scores = Y[:, ::-1], []
    for age in (10_000, 500_000):
        served = OnlineLogistic().fit(*noisy_numbers(age, 0)).test_then_train(X, Y).y_pred
        scores.append(micro_f1(Y[2000:], served[2000:]))
    assert scores[1] > scores[0] - 0.05 > 0.55


def test_an_old_model_notices_that_labels_begin_to_come_in_runs():
    Y = np.random.default_rng(0).integers(2, size=(300_000, 4))
    X, runs, scores = np.ones((len(Y), 1)), Y[:40].repeat(10, axis=0), []
    for age in (10_000, len(Y)):
        model = OnlineLogistic(use_recent_labels=True).fit(X[:age], Y[:age])
        scores.append(abs(model.test_then_train(X[:400], runs).y_proba - runs)[:100].mean())
    assert scores[1] < scores[0] + 0.03


def test_the_unit_of_large_weights_makes_no_difference():
    X, Y = tickets(3000)
    weights = np.random.default_rng(0).choice([1, 20], 3000)
    models = [OnlineLogistic().partial_fit(X, Y, sample_weight=weights * k) for k in (100, 10_000)]
    assert_allclose(*(model.predict_proba(X) for model in models), atol=0.01)
