"""Models that come trained, and estimators that have only `fit`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import (
    Centroids,
    as_tags,
    drifting,
    micro_f1,
    serve,
    short_name,
    steady,
    through_pickle,
    tickets,
)
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from skmultilearn import problem_transform
from xgboost import XGBClassifier

from drift_sklearn import DriftAwareMultiLabel, Periodic, RetrainOnTimer
from drift_sklearn.evaluation import compare, evaluate_prequential, prequential_scorer
from drift_sklearn.learners import OnlineLogistic, WindowedClassifier

LINEAR = OneVsRestClassifier(LogisticRegression())
SGD = SGDClassifier(loss="log_loss", random_state=0)
MODELS = [
    LINEAR,
    OneVsRestClassifier(LinearSVC()),
    MultiOutputClassifier(LinearSVC()),
    MultiOutputClassifier(SVC()),
    RandomForestClassifier(10, random_state=0),
    MultiOutputClassifier(HistGradientBoostingClassifier(max_iter=10)),
    MultiOutputClassifier(LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)),
    XGBClassifier(n_estimators=10, n_jobs=1),
    problem_transform.LabelPowerset(LogisticRegression()),
    ClassifierChain(LogisticRegression()),
    GridSearchCV(LINEAR, {"estimator__C": [1, 10]}, cv=2),
    MultiOutputClassifier(SGD),
    OneVsRestClassifier(SGD),
    ClassifierChain(SGD, order=[2, 0, 1]),
    make_pipeline(StandardScaler(), MLPClassifier(8, learning_rate_init=0.05, random_state=0)),
    OnlineLogistic(),
    WindowedClassifier(LogisticRegression()),
]


def dense(answer):
    if isinstance(answer, list):
        return np.column_stack([one[:, 1] for one in answer])
    return answer.toarray() if sparse.issparse(answer) else answer


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("estimator", MODELS, ids=short_name)
def test_a_trained_model_is_served_as_it_is_and_then_kept_current(estimator, has_history):
    X, Y = drifting(3000, (1200,), n_labels=3, noise=0.5)
    trained = clone(estimator).fit(X[:600], Y[:600])
    expected = dense(trained.predict(X))
    before, history = pickle.dumps(trained), (X[:600], Y[:600]) if has_history else ()
    model = through_pickle(
        DriftAwareMultiLabel.from_fitted(trained, *history, threshold="f1_micro")
    )
    assert model.report().served_score is None and model.drift_events_ == []
    assert_array_equal(model.predict(X), expected)
    if hasattr(trained, "predict_proba"):
        assert_array_equal(model.predict_proba(X), dense(trained.predict_proba(X)))
    served = serve(model, X, Y, 600)
    assert micro_f1(Y[2200:], served[1600:]) > 0.8 > micro_f1(Y[2200:], expected[2200:])
    assert type(model.estimator_) is type(trained) and pickle.dumps(trained) == before
    assert "failed" not in {event.outcome for event in model.drift_events_}


def text_model(texts, Y):
    return make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression(C=10))).fit(
        texts, Y
    )


def test_tags_that_the_model_never_knew_are_served_by_the_companion():
    texts, Y = tickets(2500)
    trained = text_model(texts[:1000], Y[:1000, :4])
    model = DriftAwareMultiLabel.from_fitted(
        FrozenEstimator(trained), texts[:1000], as_tags(Y[:1000, :4])
    )
    assert model.predict(texts) == as_tags(trained.predict(texts))
    model.partial_fit(texts[1000:2000], as_tags(Y[1000:2000]))
    assert micro_f1(Y[2000:, 4], ["e" in row for row in model.predict(texts[2000:])]) > 0.9
    assert model.estimator_.estimator is trained
    assert all(event.outcome == "ignored" for event in model.drift_events_)


def test_label_names_say_which_column_is_which():
    texts, Y = tickets(600, n_tags=3)
    trained, frame = text_model(texts, Y), pd.DataFrame(Y, columns=list("zyx"))
    for history in ((), (texts, frame[list("xyz")])):
        model = DriftAwareMultiLabel.from_fitted(trained, *history, label_names=list("zyx"))
        assert model.label_names_.tolist() == list("zyx")
        assert micro_f1(Y, model.partial_fit(texts, as_tags(Y, "zyx")).predict(texts)) > 0.9
    with pytest.raises(ValueError, match="label_names"):
        DriftAwareMultiLabel.from_fitted(trained, texts, as_tags(Y[:, :2]))
    with pytest.raises(ValueError, match="has not been trained"):
        DriftAwareMultiLabel.from_fitted(LINEAR)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC(), SGD], ids=short_name)
def test_a_trained_model_of_classes_on_a_frame(estimator):
    X, Y = steady(1500)
    X, y = pd.DataFrame(X).add_prefix("x"), np.array(list("wxyz"))[Y[:, 0] + 2 * Y[:, 1]]
    trained = clone(estimator).fit(X[:500], y[:500])
    model = DriftAwareMultiLabel.from_fitted(trained)
    assert_array_equal(model.monitor(X[500:]), trained.predict(X[500:]))
    assert model.partial_fit(X[500:], y[500:]).score(X, y) > trained.score(X, y) - 0.03


class Noise(Centroids):
    def predict(self, X):
        return np.random.default_rng(0).random((len(X), self.sums.shape[1])) < 0.3


@pytest.mark.parametrize("companion", ["auto", Noise()], ids=["cannot read", "useless"])
def test_a_bad_companion_does_no_harm(companion):
    X, Y = steady(6000)
    if companion == "auto":
        X = np.array([dict(enumerate(row)) for row in X.tolist()])
    trained = make_pipeline(DictVectorizer() if companion == "auto" else "passthrough", LINEAR)
    trained = clone(trained).fit(X[:2000], Y[:2000])
    model = DriftAwareMultiLabel.from_fitted(trained, X[:2000], Y[:2000], companion=companion)
    assert (
        micro_f1(Y[2000:], serve(model, X, Y, 2000))
        > micro_f1(Y[2000:], trained.predict(X[2000:])) - 0.003
    )


@pytest.mark.parametrize("delay", [0, 1000])
def test_the_blend_is_as_good_as_the_better_of_its_parts(delay):
    X, Y = steady(9000)
    useless = DummyClassifier().fit(X[:1000], Y[:1000])
    blend = DriftAwareMultiLabel.from_fitted(FrozenEstimator(useless), X[:1000], Y[:1000])
    scores = [
        micro_f1(Y[3000:], serve(one, X, Y, 1000, delay=delay)[2000:])
        for one in (blend, DriftAwareMultiLabel().fit(X[:1000], Y[:1000]))
    ]
    assert scores[0] > scores[1] - 0.003


@pytest.mark.parametrize(
    ("change", "do_old_rows_mislead"), [("conditional", True), ("frequencies", False)]
)
def test_a_refit_uses_old_rows_unless_they_mislead_and_records_its_cost(
    change, do_old_rows_mislead
):
    X, Y = drifting(8000, (4000,), n_labels=8, n_features=40, change=change)
    model = DriftAwareMultiLabel(LogisticRegression()).fit(X[:2000], Y[:2000])
    serve(model, X, Y, 2000)
    event = model.drift_events_[0]
    assert (event.refit_rows < 1000) == do_old_rows_mislead and event.refit_seconds > 0
    assert event.outcome == "promoted" if do_old_rows_mislead else event.refit_rows > 4000
    assert event.n_compared > 0 and (event.gain > 0.3) == do_old_rows_mislead
    assert micro_f1(Y[7000:], model.estimator_.predict(X[7000:])) > 0.9


@pytest.mark.parametrize("policy", ["challenge", "refit"])
def test_refits_are_rationed_however_many_alarms_come(policy):
    X, Y = steady(12_000)
    model = DriftAwareMultiLabel.from_fitted(
        clone(LINEAR).fit(X[:1000], Y[:1000]),
        X[:1000],
        Y[:1000],
        detector=Periodic(100),
        on_drift=policy,
    )
    events = model.partial_fit(X[1000:], Y[1000:]).drift_events_
    assert len(events) == 110 and 12_000 < sum(event.refit_rows for event in events) <= 3 * 11_000


def test_a_fit_only_estimator_grows_from_single_rows_and_can_be_tuned():
    X, Y = drifting(3000, (1500,), n_labels=3)
    model = DriftAwareMultiLabel(LogisticRegression())
    for row in range(200):
        model.partial_fit(X[[row]], Y[[row]]).predict(X[:1])
    assert micro_f1(Y[200:1500], model.estimator_.predict(X[200:1500])) > 0.85
    search = GridSearchCV(
        model,
        {"companion": [None, "auto"], "on_drift": ["ignore"]},
        cv=TimeSeriesSplit(2),
        scoring=prequential_scorer(),
    ).fit(X, Y)
    assert search.best_params_["companion"] == "auto"


def test_the_comparison_with_a_timer_in_a_few_lines():
    X, Y = drifting(6000, (3000,))
    trained, history = clone(LINEAR).fit(X[:2000], Y[:2000]), (X[:2000], Y[:2000])
    models = {
        "ours": DriftAwareMultiLabel.from_fitted(trained, *history),
        "timer": RetrainOnTimer.from_fitted(trained, *history, period=1000),
    }
    assert compare(models, {"stream": (X[2000:], Y[2000:])}, progress=False).average_ranks == {
        "ours": 1,
        "timer": 2,
    }
    served = evaluate_prequential(models["timer"], X[2000:], Y[2000:]).y_pred
    for stop in (2000, 3000, 5000):
        assert_array_equal(
            served[stop - 2000 :][:1000],
            clone(LINEAR).fit(X[:stop], Y[:stop]).predict(X[stop:][:1000]),
        )
    assert models["timer"].n_samples_seen_ == 2000
