"""What any call promises, however long it is."""

import inspect
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, drifting, short_name, slices, steady, through_pickle, tickets
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import drift_sklearn
from drift_sklearn import CSDD, DriftAwareMultiLabel, DriftDetector, Periodic
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.wrapper import _base

LINEAR = OneVsRestClassifier(LogisticRegression())


def many_tags(n_rows, n_tags):
    rng = np.random.default_rng(0)
    labels = rng.integers(np.linspace(2, n_tags, n_rows)[:, None], size=(n_rows, 2)).tolist()
    texts = [f"the a{a} b{b} w{rng.integers(9)}" for a, b in labels]
    return texts, [[f"tag{j}" for j in row] for row in labels]


class Widths(DriftDetector):
    def start(self, n_labels):
        self.n_rows_ = 0

    def observe(self, y_pred, y_true):
        self.n_rows_ += 1
        return self.n_rows_ == 5, False, len(y_pred)


@pytest.mark.parametrize(
    "model",
    [
        OnlineLogistic(use_recent_labels=True),
        DriftAwareMultiLabel(threshold="f1_micro"),
        DriftAwareMultiLabel(None, Widths(), on_drift="ignore"),
        DriftAwareMultiLabel(None, CSDD(20, 50, 1.0, 1.0, "hamming", None), on_drift="ignore"),
    ],
    ids=["bare", "default", "own detector", "hamming"],
)
def test_tags_join_at_their_own_rows_whatever_the_calls(model):
    texts, tags = many_tags(2500, 1500)
    whole = through_pickle(model).partial_fit(texts, tags)
    for rows in slices(len(tags), seed=0):
        model = through_pickle(model).partial_fit(texts[rows], tags[rows])
    assert len(whole.label_names_) > 1024  # where the weights change their layout
    assert_array_equal(model.predict_proba(texts[:200]), whole.predict_proba(texts[:200]))
    if hasattr(model, "report"):
        assert model.drift_events_ == whole.drift_events_
        statistics = ([p["statistic"] for p in one.report().timeline] for one in (model, whole))
        assert next(statistics) == next(statistics)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("options", [{}, {"threshold": "f1_micro", "min_precision": 0.9}])
def test_small_calls_give_the_model_of_large_ones_whatever_comes_between(form, options):
    X, Y = drifting(2600, (1300,))
    between = [
        lambda model: model.report().to_dict()["timeline"],
        lambda model: model.explain(form(X[:2])),
        lambda model: model.set_params(batch_size=1).n_samples_seen_,
        lambda model: through_pickle(model).n_samples_seen_,
        lambda model: model.test_then_train(form(X[:3]), Y[:3]).y_proba.tolist(),
        lambda model: model.forget([1]).detector_.n_rows_seen_,
        lambda model: model.retire_labels([0]).threshold_,
        lambda model: model.partial_fit(form(X[:1]), Y[:1], sample_weight=[2]).n_samples_seen_,
        lambda model: model.monitor(form(X[:2])).tolist(),
    ]
    small, large = (DriftAwareMultiLabel(**options) for _ in range(2))
    for start, call in zip(range(0, 2475, 275), between, strict=True):
        large.partial_fit(form(X[start : start + 275]), Y[start : start + 275])
        for first in range(start, start + 275, 5):
            for rows in (slice(first, first + 1), slice(first + 1, first + 5)):
                x, y = X[rows].copy(), Y[rows].copy()
                small.partial_fit(form(x), y)
                x[:], y[:] = 7, 0  # the caller may use its arrays again
        assert call(small) == call(large)
    assert small.drift_events_ == large.drift_events_ != []
    assert_array_equal(small.predict_proba(form(X)), large.predict_proba(form(X)))


def test_reading_changes_no_date_of_an_event():
    X, Y = steady(400)
    for reads in (False, True):
        model = DriftAwareMultiLabel(None, Periodic(150)).fit(X[:100], Y[:100])
        model.monitor(X[100:200])
        assert not reads or model.drift_events_
        model.partial_fit(X[100:200], Y[100:200], time="2026-01-01")
        assert model.drift_events_[0].time is None


def test_reading_changes_no_later_result():
    X, Y = drifting(7000, (2500, 5000), change="frequencies")
    read, unread = (DriftAwareMultiLabel(threshold="f1_micro").fit(X[:500], Y[:500]) for _ in "ab")
    for row in range(500, 7000, 20):
        for model in (read, unread):
            model.monitor(X[row : row + 20], ids=range(row, row + 20))
            if row >= 1500:
                late = np.arange(row - 1000, row - 980)
                model.partial_fit(X[late], 1 - Y[late] if row % 400 == 0 else Y[late], ids=late)
                model.partial_fit(X[late - 40], Y[late - 40], ids=late - 40) if row > 1540 else None
        read.drift_events_  # noqa: B018
    assert read.drift_events_ == unread.drift_events_ != []
    assert read.report().to_dict()["labels"] == unread.report().to_dict()["labels"]
    assert_array_equal(read.predict_proba(X), unread.predict_proba(X))


@pytest.mark.parametrize("call", ["predict", "monitor", "score", "test_then_train"])
def test_a_long_call_never_holds_all_its_scores(call):
    rng = np.random.default_rng(0)
    tags = [[f"tag{j}" for j in row] for row in rng.integers(900, size=(12_000, 3))]
    texts = [f"the same words w{k}" for k in rng.integers(30, size=12_000)]
    model = DriftAwareMultiLabel(on_drift="ignore").fit(texts[:3000], tags[:3000])
    n_scores = (model.estimator_.predict_proba(texts[:100]) > 0.018).sum() / 100
    model.monitor(texts[:2000])
    tracemalloc.start()
    getattr(model, call)(*((texts,) if call in ("predict", "monitor") else (texts, tags)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_scores > 500 and peak < 0.4 * 8 * n_scores * len(texts)


def on_table(final):
    texts, Y = tickets(600)
    frame = pd.DataFrame({"body": texts})
    words = make_column_transformer((TfidfVectorizer(), "body"))
    return make_pipeline(words, clone(final)).fit(frame, Y), frame, Y


def test_predicting_does_not_fix_the_columns_of_a_trained_model():
    trained, frame, Y = on_table(LINEAR)
    model = DriftAwareMultiLabel.from_fitted(trained)
    before = deep_hash(model)
    for X in (frame.assign(extra=0), frame):
        assert_array_equal(model.predict(X), trained.predict(frame))
    assert len(model.label_names_) == 6 and deep_hash(model) == before
    assert model.partial_fit(frame, Y).feature_names_in_.tolist() == ["body"]


@pytest.mark.parametrize(
    "estimator",
    [
        OnlineLogistic(use_recent_labels=True),
        make_pipeline(StandardScaler(), OnlineLogistic()),
        LINEAR,
    ],
    ids=short_name,
)
def test_predicting_changes_nothing_in_a_model_that_came_trained(estimator):
    X, Y = steady(300)
    trained = through_pickle(estimator).fit(X, Y)
    model = DriftAwareMultiLabel.from_fitted(trained, X, Y)
    before = deep_hash(model)
    model.predict(X), model.predict_proba(X), model.predict_top(X, 2), model.score(X, Y)
    assert deep_hash(model) == before


ENCODED = Counter()


@pytest.mark.parametrize(
    "vectorizer", [TfidfVectorizer(), HashingVectorizer(n_features=256)], ids=short_name
)
@pytest.mark.parametrize("call", ["predict", "monitor"])
def test_a_table_is_refused_by_a_vectorizer_that_would_read_its_header(vectorizer, call):
    texts, Y = tickets(200)
    trained = clone(make_pipeline(vectorizer, LINEAR)).fit(texts, Y)
    model = DriftAwareMultiLabel.from_fitted(trained)
    with pytest.raises(ValueError, match="Vectorizer gave 1 rows for 5"):
        getattr(model, call)(pd.DataFrame({"text": texts[:5]}))
    assert_array_equal(getattr(model, call)(list(texts)), trained.predict(texts))


@pytest.mark.parametrize("call", ["predict", "predict_proba", "monitor"])
def test_ctrl_c_is_not_buried_in_a_kernels_error(call, monkeypatch):
    def as_numba_does(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    X, Y = steady(100)
    model = DriftAwareMultiLabel().fit(X, Y)
    monkeypatch.setattr(type(model._learner.server), "inputs", as_numba_does)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, call)(X)


def test_a_model_that_wins_after_a_large_change_serves_at_once():
    X, Y = drifting(7000, (4000,))
    model = DriftAwareMultiLabel(LINEAR)
    for start in range(0, 6000, 100):
        model.partial_fit(X[start : start + 100], Y[start : start + 100])
        if any(event.outcome == "promoted" for event in model.drift_events_):
            break
    assert 4000 < model.n_samples_seen_ < 6000
    served, own = (one.predict(X[6000:]) for one in (model, model.estimator_))
    assert f1_score(Y[6000:], served, average="micro") > 0.9 * f1_score(
        Y[6000:], own, average="micro"
    )


def encode(texts):
    ENCODED.update(texts)
    return HashingVectorizer(n_features=64).transform(texts).toarray()


@pytest.mark.parametrize("final", [OnlineLogistic(), SGDClassifier(), LINEAR], ids=short_name)
@pytest.mark.parametrize("form", ["frozen", "stateless", "column"])
def test_a_costly_step_runs_twice_for_a_row_whatever_the_challengers_do(form, final):
    texts, Y = tickets(3500, n_tags=3)
    X = np.array([f"{text} {'!' * row}" for row, text in enumerate(texts)], object)
    step, Y[2000:] = FunctionTransformer(encode), Y[2000:, ::-1]
    if form == "frozen":
        step = FrozenEstimator(step.fit(X))
    elif form == "column":
        X, step = pd.DataFrame({"body": X}), make_column_transformer((step, "body"))
    model = DriftAwareMultiLabel(make_pipeline(step, final), Periodic(2200))
    model.fit(X[:1000], Y[:1000])
    ENCODED.clear()
    for row in range(1000, 3500, 50):
        model.monitor(X[row : row + 50], ids=range(row, row + 50))
        model = model.partial_fit(X[row : row + 50], Y[row : row + 50], ids=range(row, row + 50))
        model = through_pickle(model) if row % 1000 == 0 else model
    assert set(ENCODED.values()) == {2} and len(ENCODED) == 2500
    assert model.drift_events_[0].n_refits and type(model.estimator_[0]) is type(step)
    assert (model.estimator_.predict(X[3000:]) == Y[3000:]).mean() > 0.75


def test_a_step_that_makes_rows_huge_is_not_stored():
    texts, Y = tickets(300)
    densify = FunctionTransformer(np.asarray).set_params(func=_toarray, accept_sparse=True)
    pipeline = make_pipeline(HashingVectorizer(n_features=2**13), densify, OnlineLogistic())
    model = DriftAwareMultiLabel(pipeline).fit(texts, Y)
    assert model._learner.log.inputs.take(np.arange(300)).nnz < 3000


def _toarray(X):
    return X.toarray()


def test_fit_streams_a_fit_only_model_and_ends_on_all_its_rows():
    X, Y = steady(1500)
    model = DriftAwareMultiLabel(LINEAR).fit(X, Y)
    assert model.report().n_scored == 1500
    assert_array_equal(
        model.predict_proba(X),
        through_pickle(LINEAR).fit(X, Y).predict_proba(X).clip(1e-15, 1 - 1e-15),
    )
    X, Y = drifting(3500)
    model = DriftAwareMultiLabel(LINEAR).fit(X, Y)
    assert abs(model.drift_events_[0].start - 2000) < 30
    assert (model.estimator_.predict(X[2000:]) == Y[2000:]).mean() > 0.95


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("call", ["fit", "test_then_train"])
def test_verbose_counts_the_rows_on_a_bar(call, verbose, monkeypatch, capsys):
    monkeypatch.setattr(_base, "_SECONDS_BEFORE_BAR", 0)
    texts, Y = tickets(700)
    getattr(DriftAwareMultiLabel(None, Periodic(300), verbose=verbose), call)(texts, as_tags(Y))
    printed = capsys.readouterr().err
    assert "700/700" in printed if verbose else printed == ""


@pytest.mark.parametrize("name", [one for one in drift_sklearn.__all__ if one[0].isupper()])
def test_the_source_of_a_public_class_can_be_shown(name):
    kind = getattr(drift_sklearn, name)
    assert f"class {name}" in inspect.getsource(kind) and pickle.loads(pickle.dumps(kind)) is kind
