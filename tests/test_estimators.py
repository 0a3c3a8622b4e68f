"""Other people's estimators under the wrapper."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import Centroids, drifting, short_name, slices
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from skmultilearn import problem_transform

from drift_sklearn import CSDD, DriftAwareMultiLabel, Periodic
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import (
    IncrementalChain,
    NaiveBayesChain,
    OnlineLogistic,
    WindowedClassifier,
)

SGD = SGDClassifier(loss="log_loss", learning_rate="constant", eta0=0.05)


class Delegating(BaseEstimator):
    """A user's class that passes `classes` on to a model that wants one form of them."""

    def __init__(self, inner):
        self.inner = inner

    def partial_fit(self, X, y, classes=None):
        self.inner.partial_fit(X, y, classes=classes)

    def predict(self, X):
        return self.inner.predict(X)


class Subclassed(OnlineLogistic):
    def partial_fit(self, X, y, classes=None):
        self.was_called_ = True
        return super().partial_fit(X, y, classes)


ESTIMATORS = [
    MultiOutputClassifier(SGD),
    MLPClassifier((16,), learning_rate_init=0.1),
    OneVsRestClassifier(SGD),
    SGDClassifier(),
    BernoulliNB(),
    ClassifierChain(SGD, order=[2, 0, 1]),
    IncrementalChain(SGD, order="random"),
    NaiveBayesChain(),
    Subclassed(),
    Centroids(),
    Delegating(MultiOutputClassifier(BernoulliNB())),
    Delegating(BernoulliNB()),
    make_pipeline(StandardScaler(copy=False), "passthrough", FunctionTransformer(np.tanh), SGD),
    make_pipeline(StandardScaler(), OnlineLogistic()),
    WindowedClassifier(RandomForestClassifier(5)),
    WindowedClassifier(KNeighborsClassifier()),
    WindowedClassifier(make_pipeline(PCA(5), LogisticRegression())),
    WindowedClassifier(problem_transform.BinaryRelevance(LogisticRegression())),
    WindowedClassifier(problem_transform.ClassifierChain(LogisticRegression())),
    WindowedClassifier(problem_transform.LabelPowerset(LogisticRegression())),
]


@pytest.mark.parametrize("policy", ["challenge", "refit", "reset", "ignore"])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=short_name)
def test_learns_from_one_row_and_survives_drift(estimator, policy):
    X, Y = drifting(2000, (1000,), n_labels=3, noise=0.4)
    model = DriftAwareMultiLabel(estimator, Periodic(1050), on_drift=policy, random_state=0)
    for rows in (slice(1), slice(1, 1000), slice(1000, 1050), slice(1050, None)):
        model.partial_fit(X[rows], Y[rows])  # the third ends on the alarm
        predicted = model.predict(X[:7])
        assert (type(predicted), predicted.shape, predicted.dtype) == (np.ndarray, (7, 3), Y.dtype)
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(X[:7])
            assert (
                probabilities.shape == (7, 3) and ((probabilities > 0) & (probabilities < 1)).all()
            )
        if rows.stop == 1000:
            assert model.score(X[:1000], Y[:1000]) > 0.7
    (event,) = model.drift_events_
    assert event.outcome != "failed"
    if policy != "ignore":
        assert model.score(X[1000:], Y[1000:]) > 0.7
    assert_array_equal(X, drifting(2000, (1000,), n_labels=3, noise=0.4)[0])


@pytest.mark.parametrize("estimator", [*ESTIMATORS[:7], ESTIMATORS[14]], ids=short_name)
def test_sparse_rows_one_label_and_class_names(estimator):
    X, Y = drifting(1000, None, n_labels=3, noise=0.4, drift=None)
    model = DriftAwareMultiLabel(estimator, Periodic(300), random_state=0)
    assert model.fit(sparse.csr_array(X), Y).score(sparse.csc_matrix(X), Y) > 0.5
    if not isinstance(estimator, ClassifierChain):
        assert model.fit(X, Y[:, :1]).score(X, Y[:, :1]) > 0.8
        names = np.array(["no", "yes"])[Y[:, 0]]
        assert model.fit(X, names).score(X, names) > 0.8


def test_the_wrapper_learns_what_the_bare_loop_does():
    X, Y = drifting()
    bare = MultiOutputClassifier(clone(SGD).set_params(random_state=3))
    for start in range(0, len(Y), 100):
        bare.partial_fit(X[start : start + 100], Y[start : start + 100], classes=[[0, 1]] * 5)
    model = DriftAwareMultiLabel(MultiOutputClassifier(SGD), on_drift="ignore", random_state=3)
    assert_array_equal(model.fit(X, Y).estimator_.predict_proba(X), bare.predict_proba(X))
    assert DriftAwareMultiLabel(Subclassed()).fit(X, Y).estimator_.was_called_


def test_a_scaler_is_renewed_with_the_model():
    X, Y = drifting()
    X[2000:] += 50
    model = DriftAwareMultiLabel(make_pipeline(StandardScaler(), SGD), CSDD(), on_drift="refit")
    assert model.fit(X, Y).estimator_[0].mean_.min() > 45
    assert_array_equal(model.estimator_.predict(X), model.predict(X))


def documents():
    _, Y = drifting(1500, (800,), n_labels=3)
    words = np.array(["invoice", "password", "crash"])
    topics = np.vstack([Y[:800], np.roll(Y[800:], 1, axis=1)])
    return [" ".join(["hello", *words[row == 1]]) for row in topics], Y


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(HashingVectorizer(n_features=2**10), OnlineLogistic()),
        WindowedClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression())),
    ],
)
def test_raw_text(estimator, container):
    text, Y = documents()
    model = DriftAwareMultiLabel(estimator, CSDD())
    for rows in slices(len(Y), seed=0):
        model.partial_fit(container(text[rows]), Y[rows])
    assert model.drift_events_[0].outcome == "promoted"
    assert model.score(container(text[800:]), Y[800:]) == 1
    with pytest.raises(ValueError, match="Row 1 of X holds None"):
        model.partial_fit(["fine", None], Y[:2])


@pytest.mark.parametrize("first", [pd.DataFrame, pl.DataFrame])
def test_frames_reach_a_pipeline_with_their_columns(first):
    text, Y = documents()
    table = {"size": np.arange(len(Y)) % 3, "body": text}
    columns = make_column_transformer((HashingVectorizer(n_features=64), "body"))
    model = DriftAwareMultiLabel(make_pipeline(columns, OnlineLogistic()), Periodic(900))
    model.partial_fit(first(table)[:820], Y[:820]).monitor(pl.DataFrame(table)[820:])
    model.partial_fit(pd.DataFrame(table)[820:], Y[820:])
    assert model.drift_events_[0].outcome == "promoted"
    assert model.drift_events_[0].replaced_at == len(Y) - 1


@pytest.mark.parametrize(
    ("estimator", "advice"),
    [
        (IncrementalChain(LogisticRegression()), "WindowedClassifier"),
        (WindowedClassifier(SGDRegressor()), "must be a classifier"),
        (SGDRegressor(), "classifier with partial_fit"),
        (StandardScaler(), "classifier with partial_fit"),
        ("sgd", "classifier with partial_fit"),
    ],
)
def test_anything_else_is_refused_with_advice(estimator, advice):
    with pytest.raises(TypeError, match=advice):
        DriftAwareMultiLabel(estimator).partial_fit(*drifting())


@pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")
@pytest.mark.parametrize("estimator", [GaussianNB(), MultiOutputClassifier(GaussianNB())])
def test_gaussian_nb_on_single_rows_never_passes_nan_on(estimator):
    X, Y = drifting()
    X[:, 0] = 0
    model = DriftAwareMultiLabel(estimator, batch_size=1).fit(X[:30], Y[:30])
    for call in (model.predict, model.predict_proba):
        with pytest.raises(ValueError, match=r"NaN.*zero variance.*NaiveBayesChain"):
            call(X)


def test_parallel_sgd_on_wide_data_does_not_crash():
    X = sparse.random(60, 2**18, density=1e-4, format="csr", random_state=np.random.default_rng(0))
    Y = np.random.default_rng(0).integers(2, size=(60, 2))
    model = DriftAwareMultiLabel(MultiOutputClassifier(SGDClassifier(), n_jobs=2), batch_size=20)
    assert model.fit(X, Y).score(X, Y) > 0.9


def test_windowed_cost_is_linear_and_frozen_stops():
    X, Y = drifting(4000, n_labels=2)
    refits = {}
    for frozen in (False, True):
        model = WindowedClassifier(BernoulliNB(), window_size=200, frozen=frozen)
        for start in range(0, len(Y), 10):
            model.partial_fit(X[start : start + 10], Y[start : start + 10])
            refits[frozen, start + 10] = model.n_refits_
    assert refits[False, 4000] - refits[False, 1000] == 3000 // 50
    assert refits[True, 4000] == refits[True, 200]


def test_windowed_predicts_constant_labels():
    X, Y = drifting(300, None, n_labels=3, drift=None)
    Y[:, 0], Y[:, 2] = 1, 0
    model = WindowedClassifier(SGD).fit(X, Y)
    assert model.score(X, Y) > 0.9
    assert_array_equal(model.predict_proba(X).round(), model.predict(X))


def test_incremental_chain_equals_scikit_learns():
    X, Y = drifting()
    order = [3, 1, 4, 0, 2]
    ours = (
        IncrementalChain(BernoulliNB(), order=order).fit(X[:50], Y[:50]).partial_fit(X[50:], Y[50:])
    )
    theirs = ClassifierChain(BernoulliNB(), order=order).fit(X, Y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    with pytest.raises(ValueError, match="order"):
        IncrementalChain(BernoulliNB(), order=[0, 0, 1, 2, 3]).fit(X, Y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learner", [OnlineLogistic(), NaiveBayesChain()], ids=short_name)
def test_compiled_learners_never_give_nan(learner):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 5e-324, -1e-200, 1, 1e160, -1.7e308, 1.7e308], size=(300, 6))
    for rows in (X[:1], np.zeros_like(X), X * (abs(X) < 1), X):
        model = clone(learner).fit(rows, rng.integers(2, size=(len(rows), 3)))
        assert np.isfinite(model.predict_proba(X)).all()


def test_online_logistic_needs_no_scaling():
    X, Y = drifting()
    plain = evaluate_prequential(OnlineLogistic(), X, Y).y_pred
    wild = evaluate_prequential(OnlineLogistic(), (X + 1000) * np.geomspace(1e-30, 1e30, 12), Y)
    assert (wild.y_pred == plain).mean() > 0.999


def test_a_chain_of_gaussian_naive_bayes_predicts_as_its_links_do_despite_nan():
    X, Y = drifting(40, (20,), n_labels=3)
    chain = IncrementalChain(GaussianNB())
    with pytest.warns(RuntimeWarning) as caught:
        chain.partial_fit(np.zeros((2, X.shape[1])), [[1, 1, 1], [0, 0, 0]])
        for x, y in zip(X, Y, strict=True):
            expected = []
            for link in chain.estimators_:
                expected += link.predict([[*x, *expected]]).tolist()
            assert chain.predict([x]).tolist() == [expected]
            chain.partial_fit([x], [y])
    assert any("NaiveBayesChain" in str(one.message) for one in caught)
