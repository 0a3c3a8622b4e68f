"""Models that have had very few rows or very many, and rows whose labels count little or not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import as_tags, micro_f1, short_name, steady, tickets
from joblib import hash as deep_hash
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic
from drift_sklearn.learners._logistic import _estimator

SGD = SGDClassifier(loss="log_loss", random_state=0)
TRAINABLE = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression()))
TEXT_MODELS = [
    OnlineLogistic(),
    DriftAwareMultiLabel(threshold="f1_micro"),
    DriftAwareMultiLabel(make_pipeline(HashingVectorizer(n_features=512), SGD)),
]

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


def test_old_words_learn_that_two_tags_have_traded_places():
    def rows(n_rows, seed):
        rng = np.random.default_rng(seed)
        tags, is_telling = rng.integers(10, size=(n_rows, 1)), rng.random((n_rows, 3)) < 0.6
        topics = np.where(is_telling, tags, rng.integers(10, size=(n_rows, 3)))
        words = 6 * topics + rng.integers(6, size=(n_rows, 3))
        return [f"w{a} w{b} w{c}" for a, b, c in words.tolist()], tags == np.arange(10)

    (X, Y), scores = rows(1500, 1), []
    Y = Y[:, [1, 0, *range(2, 10)]]
    for age in (3000, 100_000):
        found = OnlineLogistic().fit(*rows(age, 0)).test_then_train(X, Y).y_pred
        scores.append(micro_f1(Y[600:, :2], found[600:, :2]))
    assert scores[1] > scores[0] - 0.07 > 0.6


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


# Rows that teach nothing


@pytest.mark.parametrize("model", TEXT_MODELS, ids=short_name)
@pytest.mark.parametrize("option", ["sample_weight", "known"])
def test_a_row_that_teaches_nothing_counts_as_not_sent(model, option):
    X, Y = tickets(600)
    is_kept = np.random.default_rng(0).random(600) < 0.7
    is_kept[0], X[~is_kept] = False, "t0v0 unheard of"
    tags, column = np.fromiter(as_tags(Y), object), is_kept * 2.0
    for row in np.flatnonzero(~is_kept):
        tags[row] = [] if option == "known" else ["f", "junk"]
    if option == "known":
        column = np.fromiter((list("abcdef") * int(one) for one in is_kept), object)
    found, expected = clone(model), clone(model)
    for rows in np.split(np.arange(600), [1, 300]):
        before = found.predict(X[rows]) if rows[0] > 1 else [[]] * len(rows)
        result = found.test_then_train(X[rows], tags[rows], **{option: column[rows]})
        served = np.fromiter(result.y_pred, object)
        assert len(served) == len(result.y_proba) == len(result.statistic) == len(rows)
        assert all(
            a == b for a, b, one in zip(served, before, is_kept[rows], strict=True) if not one
        )
        if len(kept := rows[is_kept[rows]]):
            plain = expected.test_then_train(X[kept], tags[kept], **{option: column[kept]})
            assert served[is_kept[rows]].tolist() == plain.y_pred
            assert_array_equal(result.y_proba[is_kept[rows]], plain.y_proba)
    assert found.n_samples_seen_ == is_kept.sum()
    assert_array_equal(found.label_names_, expected.label_names_)
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("model", [*TEXT_MODELS, DriftAwareMultiLabel(TRAINABLE)], ids=short_name)
def test_a_call_of_only_such_rows_changes_nothing(model):
    X, Y = tickets(300)
    model = clone(model).fit(X, np.ma.array(Y, mask=True))
    assert model.n_samples_seen_ == 0 and not model.predict(X).any()
    before = deep_hash(model.partial_fit(X, Y))
    result = model.test_then_train(X, 1 - Y, sample_weight=0, time="2026-01-01")
    assert_array_equal(result.y_pred, model.predict(X))
    assert deep_hash(model.partial_fit(X, Y, known=0 * Y)) == before


def test_such_rows_leave_a_trained_model_as_it_was():
    X, Y = tickets(300)
    trained = clone(TRAINABLE).fit(X, Y)
    for history in ((), (X, np.ma.array(Y, mask=True))):
        model = DriftAwareMultiLabel.from_fitted(trained, *history)
        assert_array_equal(model.test_then_train(X, Y, sample_weight=0).y_pred, trained.predict(X))
        assert model.n_samples_seen_ == 0


def test_such_a_row_stays_pending_and_corrects_nothing():
    X, Y = tickets(300)
    model = DriftAwareMultiLabel().partial_fit(X[:297], Y[:297], ids=range(297))
    served = model.monitor(X[297:], ids=range(297, 300))
    rows, is_kept = np.array([299, 0, 298, 297, 297]), np.array([1, 0, 0, 1, 0])
    y = np.where(is_kept[:, np.newaxis], Y[rows], 1 - Y[rows])
    result = model.test_then_train(X[rows], y, ids=rows, sample_weight=is_kept)
    assert_array_equal(result.y_pred[[0, 2, 3]], served[::-1])
    assert model.report().n_pending == 1 and model.n_samples_seen_ == 299
    before = model.predict_proba(X)
    model.partial_fit(X[[0, 297]], Y[[0, 297]], ids=[0, 297])  # mere repeats
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    "form",
    [
        *(np.ndarray.tolist, sparse.coo_matrix, pd.DataFrame, pl.DataFrame),
        lambda Y: pd.Series(as_tags(Y), index=range(len(Y), 0, -1)),
        lambda Y: pl.DataFrame({"tags": as_tags(Y)}),
        lambda Y: Y[:, 0],
    ],
)
def test_rows_are_dropped_from_any_form_of_labels(form):
    X, Y = steady(100)
    model = OnlineLogistic().partial_fit(X, form(Y), [0, 1], sample_weight=[0, 1] * 50)
    plain = OnlineLogistic().partial_fit(X[1::2], form(Y[1::2]), [0, 1])
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))


def test_wholly_masked_rows_need_no_support_for_masks_and_are_not_scored():
    X, Y = steady(100)
    masked = np.ma.array(Y)
    masked[::2] = np.ma.masked
    model, plain = NaiveBayesChain().fit(X, masked), NaiveBayesChain().fit(X[1::2], Y[1::2])
    assert model.score(X, masked) == plain.score(X[1::2], Y[1::2]) < 1
    with pytest.raises(ValueError, match="nothing to score"):
        model.score(X[::2], masked[::2])


def test_rows_that_teach_nothing_are_still_checked():
    X, Y = steady(10)
    with pytest.raises(ValueError, match="only 0 and 1"):
        OnlineLogistic().partial_fit(X, 2 * Y, sample_weight=0)
    with pytest.raises(ValueError, match="inf"):
        OnlineLogistic().partial_fit(X + np.inf, Y, sample_weight=0)


# Swaps while only some labels are checked


def with_two_checked(Y):
    return np.ma.array(Y, mask=np.broadcast_to(np.arange(Y.shape[1]) >= 2, Y.shape))


@pytest.mark.parametrize("policy", ["challenge", "refit", "reset"])
@pytest.mark.parametrize(
    ("stream", "estimator"),
    [
        (tickets, None),
        (steady, None),
        (steady, OnlineLogistic(use_recent_labels=True)),
        (steady, SGD),
        (steady, make_pipeline(StandardScaler(), OnlineLogistic())),
    ],
    ids=["sparse", "dense", "recent", "per label", "pipeline"],
)
def test_a_swap_renews_only_the_labels_that_are_checked(stream, estimator, policy):
    X, Y = stream(7000)
    model = DriftAwareMultiLabel(estimator, on_drift=policy).fit(X[:3000], Y[:3000])
    before = model.predict(X[6000:])
    Y[:, :2] = 1 - Y[:, :2]
    model.partial_fit(X[3000:6000], with_two_checked(Y[3000:6000]))
    after = model.predict(X[6000:])
    assert {"promoted", "refitted", "reset"} & {event.outcome for event in model.drift_events_}
    assert micro_f1(before[:, 2:], after[:, 2:]) > 0.97
    assert micro_f1(Y[6000:, :2], after[:, :2]) > 0.85


def test_no_retired_model_returns_with_stale_answers_for_unchecked_labels():
    X, old = steady(12_000)
    new = 1 - old
    model = DriftAwareMultiLabel().fit(X[:7000], np.r_[old[:3000], new[3000:7000]])
    assert "promoted" in {event.outcome for event in model.drift_events_}
    model.partial_fit(X[7000:11_000], with_two_checked(old[7000:11_000]))
    predicted = model.predict(X[11_000:])
    assert micro_f1(old[11_000:, :2], predicted[:, :2]) > 0.85
    assert micro_f1(new[11_000:, 2:], predicted[:, 2:]) > 0.85
