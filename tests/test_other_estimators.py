"""scikit-learn's estimators and pipelines behave as their users expect."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import micro_f1, serve, short_name, steady, through_pickle, tickets
from joblib import hash as deep_hash
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import LinearSVC
from sklearn.utils import all_estimators

from drift_sklearn import DriftAwareMultiLabel, Periodic
from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic, WindowedClassifier

SGD = SGDClassifier(loss="log_loss", learning_rate="constant", eta0=0.05, random_state=0)
SETTINGS = {
    "estimator": LogisticRegression(),
    "estimators": [("linear", LogisticRegression())],
    "n_estimators": 5,
    "radius": 3.0,
    "learning_rate_init": 0.05,
    "reg_param": 0.1,
    "cv": 2,
    "Cs": 2,
    "hidden_layer_sizes": 8,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_matrix", [True, False])
@pytest.mark.parametrize(
    "kind", [kind for _, kind in all_estimators("classifier")], ids=lambda kind: kind.__name__
)
@pytest.mark.slow
def test_every_classifier_works_bare_and_in_a_window(kind, is_matrix):
    X, Y = steady(260, n_labels=2, noise=0.3, n_features=6)
    X, y = np.round(X - X.min()), Y if is_matrix else Y[:, 0]
    if not is_matrix and kind in (ClassifierChain, MultiOutputClassifier):
        y = np.array(["no", "yes"])[y]
    settings = {name: SETTINGS[name] for name in kind._get_param_names() if name in SETTINGS}
    # The chain's first parameter has another name in scikit-learn 1.6.
    estimator = kind(LogisticRegression(), cv=2) if kind is ClassifierChain else kind(**settings)
    for candidate in (estimator, WindowedClassifier(estimator)):
        model = DriftAwareMultiLabel(
            candidate, Periodic(220), companion=None, on_drift="refit", random_state=0
        )
        model.fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
        assert "failed" not in {event.outcome for event in model.drift_events_}
        assert (model.predict(X) == y).mean() > 0.5


def classes():
    X, y = make_classification(
        900, 10, n_informative=6, n_classes=4, weights=[0.6, 0.2, 0.1], random_state=0
    )
    return X, np.array(["d", "b", "c", "a"])[y]


@pytest.mark.parametrize("wrap", [WindowedClassifier, DriftAwareMultiLabel])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(),
        LogisticRegression(class_weight={"a": 9}),
        make_pipeline(SelectKBest(k=4), LogisticRegression()),
    ],
    ids=short_name,
)
def test_with_classes_a_fitted_estimator_is_its_bare_self(estimator, wrap):
    X, y = classes()
    assert_array_equal(wrap(estimator).fit(X, y).predict(X), clone(estimator).fit(X, y).predict(X))


def test_with_classes_an_online_estimator_is_its_bare_self():
    X, y = classes()
    bare = SGDClassifier(class_weight={"a": 9}, random_state=0)
    model = DriftAwareMultiLabel(bare, on_drift="ignore").fit(X, y)
    for row in range(0, len(y), 100):
        bare.partial_fit(X[row : row + 100], y[row : row + 100], classes=np.unique(y))
    assert_array_equal(model.decision_function(X), bare.decision_function(X))
    assert_array_equal(model.predict(X), bare.predict(X))
    piped = DriftAwareMultiLabel(
        make_pipeline(FunctionTransformer(), NaiveBayesChain()), on_drift="ignore"
    )
    assert_allclose(piped.fit(X, y).predict_proba(X), NaiveBayesChain().fit(X, y).predict_proba(X))


def test_nothing_frozen_is_trained_seeded_or_changed():
    X, Y = steady(1500)
    scaler, trained = StandardScaler().fit(X), MultiOutputClassifier(SGDClassifier()).fit(X, Y)
    before = deep_hash((scaler, trained))
    columns = make_column_transformer((FrozenEstimator(scaler), list(range(12))))
    for estimator in (
        make_pipeline(FrozenEstimator(scaler), SGD),
        make_pipeline(columns, SGD),
        FrozenEstimator(trained),
        WindowedClassifier(FrozenEstimator(trained)),
    ):
        model = DriftAwareMultiLabel(
            estimator, Periodic(400), companion=None, on_drift="reset", random_state=0
        )
        model.fit(X + 3, 1 - Y).partial_fit(X + 3, 1 - Y)
        if not hasattr(estimator, "steps"):
            assert_array_equal(model.predict(X), trained.predict(X))
    assert deep_hash((scaler, trained)) == before


@pytest.mark.parametrize(
    "estimator",
    [
        MultiOutputClassifier(SGD),
        make_pipeline(StandardScaler(), OneVsRestClassifier(SGD)),
        OnlineLogistic(),
    ],
    ids=short_name,
)
def test_partial_fit_goes_on_from_a_trained_estimator_and_fit_forgets(estimator):
    X, Y = steady(1000)
    trained = clone(estimator).fit(X, Y)
    before, model = deep_hash(trained), DriftAwareMultiLabel(trained)
    assert model.partial_fit(X[:3], Y[:3]).score(X, Y) > trained.score(X, Y) - 0.02
    assert model.fit(X[:3], Y[:3]).score(X, Y) < 0.5 and deep_hash(trained) == before


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "wrap", [WindowedClassifier, lambda estimator: estimator], ids=["windowed", "bare"]
)
@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedClassifierCV(LinearSVC()),
        KNeighborsClassifier(40),
        ClassifierChain(LogisticRegression(), order=[3, 2, 1, 0]),
        RandomForestClassifier(10, class_weight=[{0: 1, 1: 2}] * 4),
    ],
    ids=short_name,
)
@pytest.mark.slow
def test_rare_labels_and_few_rows_never_stop_the_stream(estimator, wrap):
    X, Y = steady(700, n_labels=4, noise=0.3)
    Y[:, 2] = np.arange(700) == 250
    model = DriftAwareMultiLabel(wrap(estimator), companion=None)
    for row in range(50):
        model.partial_fit(X[[row]], Y[[row]]).predict(X[:1])
    assert micro_f1(Y[450:], serve(model, X, Y, 50)[400:]) > 0.85


def test_a_model_that_cannot_predict_a_row_still_learns_it():
    X = np.random.default_rng(0).integers(3, size=(600, 3))
    X[300:, 2] = 7
    model = DriftAwareMultiLabel(CategoricalNB()).fit(X, X[:, :2] > 0)
    assert model.score(X, X[:, :2] > 0) == 1 and model.report().n_scored == 500


@pytest.mark.parametrize("n_rows", [3, 300])
@pytest.mark.parametrize(
    "wrap", [DriftAwareMultiLabel, lambda estimator: estimator], ids=["wrapped", "bare"]
)
@pytest.mark.slow
def test_a_failed_batch_leaves_no_rows_behind(wrap, n_rows):
    X, Y = steady(2000)
    model, twin = (
        wrap(
            WindowedClassifier(make_pipeline(FunctionTransformer(), LogisticRegression()))
        ).partial_fit(X[:500], Y[:500])
        for _ in range(2)
    )
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[:n_rows] * np.nan, Y[:n_rows])
    assert_array_equal(
        *(one.partial_fit(X[500:], Y[500:]).predict_proba(X) for one in (model, twin))
    )


WORDS = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))


@pytest.mark.parametrize(
    ("estimator", "form"),
    [
        (WindowedClassifier(OneVsRestClassifier(WORDS)), "text"),
        (OneVsRestClassifier(WORDS), "text"),
        (WindowedClassifier(GridSearchCV(WORDS, {"logisticregression__C": [1, 10]}, cv=2)), "text"),
        (make_pipeline(FeatureHasher(256, input_type="string"), OnlineLogistic()), "tokens"),
        (
            WindowedClassifier(StackingClassifier([("forest", RandomForestClassifier(5))])),
            "numbers",
        ),
        (WindowedClassifier(make_pipeline(SelectKBest(k=8), LogisticRegression())), "numbers"),
        (WindowedClassifier(LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1)), "numbers"),
        (make_pipeline(PolynomialFeatures(), SGD), "numbers"),
        (make_pipeline(RBFSampler(gamma=0.05), OnlineLogistic()), "numbers"),
    ],
    ids=short_name,
)
def test_valid_setups_are_accepted(estimator, form):
    X, Y = steady(600, n_labels=3, noise=0.4) if form == "numbers" else tickets(600, 3)
    X = [text.split() for text in X] if form == "tokens" else X
    model = DriftAwareMultiLabel(estimator, companion=None, random_state=0).fit(X[:400], Y[:400])
    assert micro_f1(Y[400:], model.monitor(X[400:])) > 0.75
    assert model.partial_fit(X[400:], Y[400:]).report().n_pending == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_scalers_and_one_hot_encoders_in_columns_go_on_learning(frame):
    rng = np.random.default_rng(0)
    size, via = (
        rng.normal(500, 100, 2000),
        np.r_[["web"] * 500, rng.choice(["web", "mail", "phone"], 1500)],
    )
    X, Y = frame({"size": size, "via": via}), np.c_[size > 550, via == "phone"]
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["via"]))
    model = DriftAwareMultiLabel(make_pipeline(columns, SGD), on_drift="ignore").partial_fit(
        X[:1], Y[:1]
    )
    model = through_pickle(model).partial_fit(X[1:], Y[1:])
    assert model.score(X, Y) > 0.95 and model.estimator_.score(X, Y) > 0.95
    assert model.estimator_[0].named_transformers_["standardscaler"].mean_ == pytest.approx(
        size.mean()
    )
