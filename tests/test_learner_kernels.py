"""Each kernel of the learners equals its slow, obvious version, however the rows are cut."""

import naive_learners as naive
import naive_text
import numpy as np
import pandas as pd
import pytest
from helpers import drifting, slices
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.multioutput import ClassifierChain
from sklearn.naive_bayes import GaussianNB

from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic
from drift_sklearn.learners._logistic import _estimator, _words
from drift_sklearn.learners._logistic._vocabulary import Vocabulary

seeds = st.integers(0, 1000)
WORDS = ["a", "Log", "in", "refunds", "refunded", "café", "naïveté", "x86", "—", "it’s", "a_b", "?"]  # noqa: RUF001


def messy_numbers(rng, n_rows=120):
    X = (rng.normal(size=(n_rows, 8)) + rng.normal(size=8)) * 10.0 ** rng.integers(-5, 5, size=8)
    X[:, 7], X[:, 1] = 1, np.arange(n_rows)
    X[rng.random(X.shape) < np.linspace(0, 0.9, 8)] = 0
    X[rng.random(X.shape) < 0.05] = np.nan
    X[rng.random(X.shape) < 0.02] *= 1e4
    X[n_rows // 2 :, 0] *= 1e3
    return X


def one_by_one(X, y, seed, model=None, weights=None):
    """Return each row's probabilities from before it was learned, in calls of random sizes."""
    model = model or OnlineLogistic()
    results = [
        model.test_then_train(
            X[rows], y[rows], sample_weight=None if weights is None else weights[rows]
        )
        for rows in slices(len(y), seed)
    ]
    return np.vstack([result.y_proba for result in results])[1:]


def assert_close_where_likely(found, log_odds):
    """Sparse weights list only the labels that have a chance."""
    expected = expit(log_odds[1:])
    assert_allclose(found.clip(0.02), expected.clip(0.02), atol=1e-4)
    assert expected.max() > 0.1


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@given(seed=seeds, n_labels=st.integers(2, 10))
def test_dense_weights_with_unknown_labels_and_weights(container, seed, n_labels):
    rng = np.random.default_rng(seed)
    X, weights = messy_numbers(rng), rng.choice([0.01, 0.3, 1, 4], 120)
    Y = np.ma.array(rng.random((120, n_labels)) < 0.4, mask=rng.random((120, n_labels)) < 0.2)
    Y.mask[Y.mask.all(axis=1), 0] = False  # or the row would not reach the kernel
    expected = naive.logistic(
        naive.scaled_rows(X), Y.astype(float).filled(np.nan), row_weights=weights
    )
    assert_allclose(
        one_by_one(container(X), Y, seed, weights=weights), expit(expected[1:]), atol=1e-4
    )


@given(seed=seeds)
def test_recent_labels_and_predicting_without_learning(seed):
    rng = np.random.default_rng(seed)
    X, Y = messy_numbers(rng, 60), np.repeat(rng.random((20, 4)) < 0.4, 3, axis=0).astype(int)
    weights = np.r_[1, rng.choice([0.3, 1, 4], 59)]
    model, found = OnlineLogistic(use_recent_labels=True).partial_fit(X[:1], Y[:1]), []
    for row in range(1, len(Y)):
        found.append(model.predict_proba(X[[row]])[0])
        model.partial_fit(X[[row]], Y[[row]], sample_weight=weights[row])
    log_odds = naive.logistic(naive.scaled_rows(X), Y, row_weights=weights)
    expected = naive.with_recent_labels(log_odds, Y, weights)
    assert_allclose(found, expit(expected[1:]), atol=1e-4)


@pytest.mark.parametrize("n_labels", [6, 3000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_weights(container, n_labels, seed, monkeypatch):
    monkeypatch.setattr(_estimator, "MAX_DENSE_WEIGHTS", 0)
    rng = np.random.default_rng(seed)
    X, weights, used = (
        messy_numbers(rng),
        rng.choice([0.3, 1, 4], 120),
        rng.permutation(n_labels)[:6],
    )
    Y, few = (
        np.ma.zeros((120, n_labels)),
        np.where(rng.random((120, 6)) < 0.2, np.nan, X[:, :6] > 0),
    )
    Y[:, used] = np.ma.masked_invalid(few)
    found = one_by_one(container(X), Y, seed, weights=weights)
    assert_close_where_likely(
        found[:, used], naive.logistic(naive.scaled_rows(X), few, True, weights)
    )
    assert np.delete(found, used, axis=1).max(initial=0) < 1e-5


@given(seed=seeds)
def test_text(seed):
    rng = np.random.default_rng(seed)
    words = [*WORDS, "C", "C++", "log.in", "$", "404", "ภาษาไทย", "漢字"]
    texts = [
        " ".join(rng.choice(words, rng.integers(*((2, 4) if k % 25 else (9, 80)))))
        for k in range(60)
    ]
    Y = np.array([[word in text for word in WORDS[1:5]] for text in texts])
    assert_close_where_likely(
        one_by_one(texts, Y, seed), naive.logistic(naive_text.worded_rows(texts), Y, True)
    )


@given(seed=seeds)
def test_words_beside_numbers_with_unknown_labels_and_weights(seed):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(WORDS[:6], 4)) for _ in range(60)]
    X, weights = rng.normal(size=(60, 2)), rng.choice([0.3, 1, 4], 60)
    Y = np.ma.array([[word in text for word in WORDS[1:5]] for text in texts] ^ (X[:, :1] > 1))
    Y[rng.random(60) < 0.2, 0] = np.ma.masked
    frame = pd.DataFrame(X, columns=["x", "y"]).assign(body=texts)
    rows = map(dict.__or__, naive_text.worded_rows(texts, True), naive.scaled_rows(X))
    expected = naive.logistic(rows, Y.astype(float).filled(np.nan), True, weights)
    assert_close_where_likely(one_by_one(frame, Y, seed, weights=weights), expected)


def test_new_words_count_the_same_whether_or_not_their_row_is_learned():
    model = OnlineLogistic().fit(["my refund", "my login"] * 20, [[1, 0], [0, 1]] * 20)
    text = ["my refund is overdue, overdue"]
    assert_allclose(model.predict_proba(text), model.test_then_train(text, [[1, 0]]).y_proba)


def test_among_many_labels_scores_are_sorted_sums_whatever_the_calls_and_other_models_do():
    rng = np.random.default_rng(0)
    on = rng.zipf(1.3, (1500, 3)) * 7919 % 20_000
    X = [" ".join(f"w{j}" for j in row) for row in on]
    Y = sparse.csr_array((np.ones(on.size), on.ravel(), np.arange(0, on.size + 1, 3))) > 0
    whole, parted = OnlineLogistic().partial_fit(X, Y), OnlineLogistic()
    for rows in slices(len(X), 0):
        parted.partial_fit(X[rows], Y[rows])
        OnlineLogistic().fit(["refund", "login"], [[1, 0], [0, 1]])
    learner, texts = whole._learner, np.array(X[:20], object)
    assert_array_equal(whole.predict_proba(texts), parted.predict_proba(texts))
    scores, labels = learner.scores(texts), np.arange(Y.shape[1])
    intercepts = learner.weights.shares(np.ones(1, np.float32), np.array([-1], np.int32), labels, 0)
    for row in range(len(texts)):
        values, slots, _ = learner.encoder.encode(texts[row : row + 1], len(X), False)
        sums = learner.weights.shares(values, slots, labels, 0).sum(axis=0) + intercepts[0] - 5
        assert_array_equal(scores[row : row + 1].indices, np.flatnonzero(sums > -4))
        assert_allclose(scores[row : row + 1].values, sums[sums > -4], atol=1e-4)
    assert len(scores.indices) > 3 * len(texts)


def test_a_full_table_keeps_its_heavy_labels():
    rng = np.random.default_rng(0)
    tags = [["usual", f"rare{k}"] for k in rng.permutation(3000)]
    model = OnlineLogistic().partial_fit(["word"] * 3000, tags)
    assert model.predict(["word"]) == [["usual"]]
    assert model._learner.weights.tables[:, 1].max() <= 1024


def test_dense_weights_turn_sparse_without_changing_a_score(monkeypatch):
    monkeypatch.setattr(_estimator, "MAX_DENSE_WEIGHTS", 12 * 8)
    X, Y = drifting(500, None, drift=None)
    model = OnlineLogistic().fit(X, [[f"t{j}" for j in np.flatnonzero(row)] for row in Y])
    before = model.predict_proba(X)
    model.partial_fit(X[:1], [[]], known=[[f"new{k}" for k in range(9)]])
    assert type(model._learner.weights).__name__ == "SparseWeights"
    assert_allclose(model.predict_proba(X)[:, :5], before, atol=0.02)  # the scaler has seen a row


def test_a_full_vocabulary_forgets_its_rarest_words(monkeypatch):
    monkeypatch.setattr(_words, "MAX_WORDS", 400)
    model = OnlineLogistic()
    for k in range(1000):
        model.partial_fit([f"refund id{k}", f"login no{k}"], [["billing"], ["login"]])
    assert model._learner.encoder.words.vocabulary.size < 420
    assert model.predict(["refund", "login"]) == [["billing"], ["login"]]
    assert model.top_features("login", 1)[0][0] == "login"


@given(
    st.lists(
        st.tuples(st.booleans(), st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9)))
    )
)
def test_the_vocabulary_is_a_dict(calls):
    vocabulary, counts = Vocabulary(), {}
    for learn, keys in calls:
        expected = []
        for key in keys:
            before = counts.get(key, 0)
            counts |= {key: before + 1} if learn else {}
            expected.append((list(counts).index(key) if key in counts else -1, before))
        assert (
            list(zip(*vocabulary.look_up(np.array(keys, np.int64), learn), strict=True)) == expected
        )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_naive_bayes_chain_equals_a_batch_fitted_chain(container):
    X, Y = drifting(n_features=300, noise=3.0)
    X[:, :40] = X[:, :40] > 6  # rare words, some never seen with a label
    X[:, 0] = 1
    model = NaiveBayesChain()
    for rows in slices(600, seed=0):
        model.partial_fit(container(X[rows]), Y[rows])
    batch = ClassifierChain(GaussianNB()).fit(X[:600], Y[:600])
    assert_array_equal(model.predict(container(X[600:900])), batch.predict(X[600:900]))
    assert_allclose(model.predict_proba(X[600:900]), batch.predict_proba(X[600:900]), atol=1e-6)
