"""Models that come trained, and estimators that have only `fit`."""

import pickle
from itertools import pairwise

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
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    PredefinedSplit,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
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


class Eager(ClassifierMixin, BaseEstimator):
    """A user's own class, with a threshold for each of three labels."""

    def fit(self, X, Y):
        self.model_ = clone(LINEAR).fit(X, Y)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def predict(self, X):
        return (self.predict_proba(X) > [0.15, 0.25, 0.8]).astype(int)


class OneAtLeast:
    def predict(self, X):
        probabilities = dense(self.predict_proba(X))
        return probabilities >= probabilities.max(axis=1, keepdims=True).clip(max=0.5)


class OneVsRestAtLeast(OneAtLeast, OneVsRestClassifier):
    pass


class MultiOutputAtLeast(OneAtLeast, MultiOutputClassifier):
    pass


TUNED = TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2, thresholds=20)
FIXED = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
OWN_RULES = [
    Eager(),
    MultiOutputClassifier(TUNED),
    make_pipeline(StandardScaler(), MultiOutputClassifier(FIXED)),
    ClassifierChain(FIXED),
    OneVsRestClassifier(SVC(probability=True)),
    OneVsRestAtLeast(LogisticRegression()),
    OneVsRestAtLeast(SGD),
    MultiOutputAtLeast(SGD),
    MultiOutputClassifier(CalibratedClassifierCV(LinearSVC(), cv=2)),
]
# These can be trained on a label that never varies.
TOLERANT = [
    LINEAR,
    OneVsRestClassifier(LinearSVC()),
    OneVsRestClassifier(SGD),
    OneVsRestClassifier(MultinomialNB()),
    MultiOutputClassifier(MultinomialNB()),
    MultiOutputClassifier(GaussianNB()),
    MultiOutputClassifier(RidgeClassifier()),
    MultiOutputClassifier(HistGradientBoostingClassifier(max_iter=3)),
    MultiOutputClassifier(LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)),
    ClassifierChain(MultinomialNB(), order=[1, 2, 0]),
    ClassifierChain(RandomForestClassifier(4, random_state=0)),
    RandomForestClassifier(6, min_samples_leaf=2, random_state=0),
    KNeighborsClassifier(4),
    RidgeClassifier(),
    XGBClassifier(n_estimators=5, n_jobs=1),
    problem_transform.BinaryRelevance(GaussianNB()),
]


def noisy(n_rows):
    """Return positive features, and three labels that are rare and hard to tell."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    return X + 6, (X[:, :3] + rng.normal(size=(n_rows, 3)) > 1.3).astype(int)


def assert_served_as_trained(trained, X, Y):
    expected = dense(trained.predict(X))
    for history, threshold in (((), 0.5), ((X[:300], Y[:300]), "f1_micro")):
        for estimator in (trained, FrozenEstimator(trained)):
            model = DriftAwareMultiLabel.from_fitted(estimator, *history, threshold=threshold)
            assert_array_equal(model.predict(X), expected)
            assert_array_equal(model.monitor(X[:1]), expected[:1])
            assert_array_equal(through_pickle(model).monitor(X), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", OWN_RULES, ids=short_name)
def test_a_model_with_a_rule_of_its_own_is_served_by_that_rule(estimator):
    X, Y = noisy(600)
    assert_served_as_trained(clone(estimator).fit(X[:300] - 6, Y[:300]), X - 6, Y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("column", "value"), [(0, 0), (1, 1), (2, 0)])
@pytest.mark.parametrize("estimator", TOLERANT, ids=short_name)
def test_a_constant_label_stays_so_until_it_varies(estimator, column, value):
    X, Y = noisy(600)
    Y[:, column] = value
    trained = clone(estimator).fit(X[:300], Y[:300])
    assert_served_as_trained(trained, X, Y)
    model = DriftAwareMultiLabel.from_fitted(trained).partial_fit(X[:2], Y[:2])
    for one in (model, model.estimator_):
        assert_array_equal(dense(one.predict(X))[:, column], dense(trained.predict(X))[:, column])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [OneVsRestClassifier, MultiOutputClassifier, ClassifierChain])
def test_a_label_that_was_constant_is_learned_once_it_varies(kind):
    X, Y = steady(1500, n_labels=3, noise=0.3)
    trained = kind(GaussianNB()).fit(X[:300], Y[:300] * [1, 0, 1])
    model = DriftAwareMultiLabel.from_fitted(trained, on_drift="ignore").partial_fit(X, Y)
    assert micro_f1(Y[:, 1], model.predict(X)[:, 1]) > 0.85
    assert_array_equal(model.estimator_.predict(X), model.predict(X))


@pytest.mark.parametrize("companion", ["auto", None])
@pytest.mark.parametrize("estimator", OWN_RULES[:3], ids=short_name)
def test_own_thresholds_outlast_labels_and_refits(estimator, companion):
    X, Y = noisy(4000)
    trained = clone(estimator).fit(X[:1000], Y[:1000])
    model = DriftAwareMultiLabel.from_fitted(
        trained, X[:1000], Y[:1000], detector=Periodic(1500), on_drift="refit", companion=companion
    )
    for start, stop in pairwise([1000, 1001, 1100, 1400, 2600, 4000]):
        model.partial_fit(X[start:stop], Y[start:stop])
        own = model.estimator_.predict(X)
        assert_allclose(model.predict(X).mean(axis=0), own.mean(axis=0), rtol=0.3, atol=0.02)
        assert micro_f1(Y, model.predict(X)) > micro_f1(Y, own) - 0.03
        assert abs(own.mean(axis=0) - (dense(trained.predict_proba(X)) > 0.5).mean(0)).max() > 0.1
    assert model.drift_events_[0].outcome == "refitted"
    if companion is not None:
        assert_array_equal(model.monitor(X, served=model.predict_proba(X)), model.predict(X))
    # The probabilities are not bent to fit the thresholds.
    assert abs(model.predict_proba(X).mean(axis=0) - Y.mean(axis=0)).max() < 0.03


def refitted(trained, X, y, n_first, **options):
    """Return a wrapper that has refitted the model once, on the last 300 rows."""
    model = DriftAwareMultiLabel.from_fitted(
        trained,
        X[:n_first],
        y[:n_first],
        detector=Periodic(400),
        on_drift="refit",
        buffer_size=300,
        random_state=0,
    )
    model.partial_fit(X[n_first:], y[n_first:], **options)
    assert {event.outcome for event in model.drift_events_} == {"refitted"}
    assert type(model.estimator_) is type(trained)
    return model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("change", ["first is gone", "last is gone", "new tags"])
@pytest.mark.parametrize(
    "estimator",
    [*MODELS[:-2], OWN_RULES[0], OWN_RULES[-1], ClassifierChain(LinearSVC(), order=[2, 0, 1])],
    ids=short_name,
)
def test_the_estimator_keeps_its_kind_and_its_columns(estimator, change):
    X, Y = steady(1050, n_labels=5, noise=0.3)
    Y[:400, 3:], Y[:, 3] = 0, np.arange(1050) == 400
    if change != "new tags":
        Y[400:, [0 if change == "first is gone" else 2, 3, 4]] = 0
    trained = clone(estimator).fit(X[:400], Y[:400, :3])
    model = refitted(trained, X, as_tags(Y), 400)
    predicted = dense(model.estimator_.predict(X[800:]))
    true = Y[800:, ["abcde".index(name) for name in model.label_names_]]
    assert predicted.shape[1] in (3, true.shape[1])
    assert (predicted == true[:, : predicted.shape[1]]).mean(axis=0).min() > 0.7


@pytest.mark.parametrize("estimator", [LogisticRegression(), LINEAR, MODELS[2]], ids=short_name)
def test_a_model_of_one_label_is_refitted_on_one(estimator):
    X, Y = steady(850, n_labels=2, noise=0.3)
    trained = clone(estimator).fit(X[:400], Y[:400, :1] if estimator is MODELS[2] else Y[:400, 0])
    model = refitted(trained, X, Y[:, :1], 400)
    assert model.estimator_.predict(X).shape == trained.predict(X).shape
    assert micro_f1(Y[:, 0], model.predict(X)[:, 0]) > 0.85


def test_a_refit_on_rows_with_no_tags_at_all_keeps_the_columns():
    X, Y = steady(850, n_labels=3)
    timer = RetrainOnTimer.from_fitted(clone(LINEAR).fit(X, Y), period=400)
    assert_array_equal(timer.partial_fit(X, 0 * Y).estimator_.predict(X), 0 * Y)


def weighted_models():
    forest, each = RandomForestClassifier(5), MultiOutputClassifier(LogisticRegression())
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    yield forest, True
    yield each, True
    yield MultiOutputClassifier(scaled), True
    yield GridSearchCV(make_pipeline(StandardScaler(), forest), {}, cv=2), True
    yield make_pipeline(StandardScaler(), GridSearchCV(each, {}, cv=2)), True
    yield ClassifierChain(LogisticRegression()), False
    yield MultiOutputClassifier(TUNED), False
    yield MultiOutputClassifier(GridSearchCV(LogisticRegression(), {}, cv=2)), False
    yield GridSearchCV(KNeighborsClassifier(), {}, cv=2), False
    with config_context(enable_metadata_routing=True):
        asks = LogisticRegression().set_fit_request(sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
    yield ClassifierChain(asks), True
    yield make_pipeline(scaler, OneVsRestClassifier(asks)), True
    yield OneVsRestClassifier(make_pipeline(StandardScaler(), asks)), False
    yield make_pipeline(StandardScaler(), MultiOutputClassifier(asks)), True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_routing", [False, True])
@pytest.mark.parametrize(("estimator", "takes_weights"), list(weighted_models()), ids=short_name)
def test_weights_reach_a_refit_or_are_refused_at_once(estimator, takes_weights, is_routing):
    X, Y = steady(850, n_labels=3, noise=0.3)
    trained = clone(estimator).fit(X[:400], Y[:400])
    is_wrong = np.arange(850) % 3 > 0
    sent = np.where((is_wrong & (np.arange(850) >= 400))[:, np.newaxis], 1 - Y, Y)
    weights = np.where(is_wrong, 1, 50)[400:]
    with config_context(enable_metadata_routing=is_routing):
        if takes_weights:
            model = DriftAwareMultiLabel.from_fitted(
                trained, detector=Periodic(400), on_drift="refit", check_labels=False
            ).partial_fit(X[400:], sent[400:], sample_weight=weights)
            assert [event.outcome for event in model.drift_events_] == ["refitted"]
            heavy = np.flatnonzero(~is_wrong[400:]) + 400
            assert (model.estimator_.predict(X[heavy]) == Y[heavy]).mean() > 0.55
            return
        model = DriftAwareMultiLabel.from_fitted(trained, X[:400], Y[:400])
        with pytest.raises(TypeError, match="cannot take sample_weight"):
            model.partial_fit(X[400:], sent[400:], sample_weight=weights)
    assert model.n_samples_seen_ == 400


@pytest.mark.parametrize("kind", ["groups", "split", "indices", "prefit", "eval_set"])
def test_a_refit_does_without_what_only_the_first_rows_had(kind):
    X, Y = steady(850, n_labels=3, noise=0.3)
    first, folds = (X[:400], Y[:400]), np.arange(400) % 2
    if kind == "eval_set":
        trained = XGBClassifier(n_estimators=10, n_jobs=1, early_stopping_rounds=2)
        trained.fit(*first, eval_set=[first], verbose=False)
    elif kind == "prefit":
        Y, fitted = Y[:, :1], LogisticRegression().fit(X[:400], Y[:400, 0])
        trained = TunedThresholdClassifierCV(fitted, cv="prefit", refit=False)
        trained.fit(X[:400], Y[:400, 0])
    else:
        split = PredefinedSplit(folds)
        cv = {"groups": GroupKFold(2), "split": split, "indices": list(split.split())}[kind]
        options = {"groups": folds} if kind == "groups" else {}
        trained = GridSearchCV(LINEAR, {"estimator__C": [1, 10]}, cv=cv).fit(*first, **options)
    assert micro_f1(Y, refitted(trained, X, Y, 400).estimator_.predict(X)) > 0.85


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        MLPClassifier(20, early_stopping=True, learning_rate_init=0.05, random_state=0),
        make_pipeline(
            StandardScaler(), OneVsRestClassifier(SGDClassifier(early_stopping=True, alpha=0.01))
        ),
        MultiOutputClassifier(SGDClassifier(class_weight="balanced", alpha=0.01)),
    ],
    ids=short_name,
)
def test_settings_that_partial_fit_refuses_do_not_stop_learning(estimator):
    X, Y = drifting(3000, (800,), n_labels=3, noise=0.3)
    trained = clone(estimator).fit(X[:600], Y[:600])
    before = pickle.dumps(trained)
    model = DriftAwareMultiLabel.from_fitted(trained, X[:600], Y[:600], random_state=0)
    model.partial_fit(X[600:], Y[600:])
    assert micro_f1(Y[2000:], model.estimator_.predict(X[2000:])) > 0.8
    assert "failed" not in {event.outcome for event in model.drift_events_}
    assert pickle.dumps(trained) == before


def test_an_unseen_category_is_named():
    X = np.random.default_rng(0).integers(3, size=(100, 3))
    model = DriftAwareMultiLabel(CategoricalNB()).fit(X, X[:, :2] > 0)
    for method in (model.monitor, model.predict_proba):
        with pytest.raises(ValueError, match="min_categories"):
            method([[1, 0, 7]])
    assert model.report().n_pending == 0


@pytest.mark.parametrize("n_rows", [30, 600])
@pytest.mark.parametrize("names", ["abcdef", "abcdfe", "bcdefa"])
def test_the_order_of_the_columns_is_checked_and_never_guessed(names, n_rows):
    texts, Y = (one[:n_rows] for one in tickets(600))
    trained, tags = text_model(texts, Y), as_tags(Y, names)
    frame = pd.DataFrame(Y, columns=list(names))[list("abcdef")]
    expected = as_tags(trained.predict(texts), names)
    named = DriftAwareMultiLabel.from_fitted(trained, texts, tags, label_names=list(names))
    assert named.predict(texts) == expected
    for start in (
        lambda: DriftAwareMultiLabel.from_fitted(trained, texts, tags),
        lambda: DriftAwareMultiLabel.from_fitted(trained, texts, frame),
        lambda: DriftAwareMultiLabel.from_fitted(trained).partial_fit(texts, frame),
        lambda: DriftAwareMultiLabel(FrozenEstimator(trained)).fit(texts, tags),
    ):
        if names == "abcdef":
            assert start().label_names_.tolist() == list(names)
        else:
            with pytest.raises(ValueError, match="label_names"):
                start()


def test_label_names_may_be_a_dict_of_columns_but_must_have_an_order():
    texts, Y = tickets(200, n_tags=3)
    trained = text_model(texts, Y)
    model = DriftAwareMultiLabel.from_fitted(trained, label_names={"x": 2, "z": 0, "y": 1})
    assert model.label_names_.tolist() == list("zyx")
    for names in ({"x", "y", "z"}, "xyz", {"x": 1, "y": 2, "z": 3}, {"x": 0, "y": 0, "z": 1}):
        with pytest.raises(ValueError, match="label_names must be a list in the order"):
            DriftAwareMultiLabel.from_fitted(trained, label_names=names)


def test_label_names_that_the_history_contradicts():
    texts, Y = tickets(600)
    history = text_model(texts, Y), texts, as_tags(Y)
    with pytest.warns(UserWarning, match="would be read as '[ef]'"):
        model = DriftAwareMultiLabel.from_fitted(*history, label_names=list("abcdfe"))
    assert model.label_names_.tolist() == list("abcdfe")
    with pytest.raises(ValueError, match="would be read as"):
        DriftAwareMultiLabel.from_fitted(*history, label_names=list("fedcba"))


def test_a_rare_tag_is_not_taken_for_the_one_that_it_replaces():
    texts, Y = tickets(1200, n_tags=10)
    trained, other = text_model(texts, Y), Y.copy()
    other[:, 9] = np.random.default_rng(0).random(1200) < np.where(Y[:, 9], 0.1, 0.03)
    with pytest.raises(ValueError, match="do not show which tag"):
        DriftAwareMultiLabel.from_fitted(trained, texts, as_tags(other, "abcdefghij"))


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
def test_the_training_history_confirms_rare_and_constant_tags():
    texts, Y = tickets(600)
    rare = np.eye(600, 100, dtype=int)
    Y, names = np.c_[Y, rare, rare[:, :5], np.ones(600, int)], [f"t{j:03}" for j in range(112)]
    trained = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC())).fit(texts, Y)
    model = DriftAwareMultiLabel.from_fitted(trained, texts, as_tags(Y, names))
    assert model.predict(texts) == as_tags(trained.predict(texts), names)


def test_a_short_first_table_is_taken_in_order_with_a_warning():
    texts, Y = tickets(600)
    model = DriftAwareMultiLabel.from_fitted(text_model(texts, Y))
    frame = pd.DataFrame(Y, columns=list("abcdef"))
    with pytest.warns(UserWarning, match="the table's order is used"):
        model.partial_fit(texts[:1], frame[:1])
    assert model.label_names_.tolist() == list("abcdef")


def test_refused_weights_name_the_cure():
    texts, Y = tickets(200)
    model = DriftAwareMultiLabel.from_fitted(text_model(texts, Y))
    with pytest.raises(TypeError, match=r"metadata routing.*set_fit_request"):
        model.partial_fit(texts, Y, sample_weight=np.arange(200) + 1)


def test_sorted_tags_need_evidence_but_a_frame_does_not():
    texts, Y = tickets(300, n_tags=3)
    trained = DummyClassifier().fit(texts, Y)
    with pytest.raises(ValueError, match=r"do not show which tag.*label_names"):
        DriftAwareMultiLabel.from_fitted(trained, texts, as_tags(Y))
    model = DriftAwareMultiLabel.from_fitted(trained, texts, pd.DataFrame(Y, columns=list("zyx")))
    assert model.label_names_.tolist() == list("zyx")


@pytest.mark.parametrize("estimator", [LINEAR, OneVsRestClassifier(SGD)], ids=short_name)
def test_with_no_history_predictions_come_in_the_form_of_the_first_y(estimator):
    X, Y = steady(400, n_labels=3, noise=0.3)
    trained = clone(estimator).fit(X, Y)
    model = DriftAwareMultiLabel.from_fitted(trained, label_names=list("zyx"))
    served = model.monitor(X[:5])
    with pytest.raises(TypeError if estimator is LINEAR else ValueError):
        model.partial_fit(
            X[:5], as_tags(Y[:5], "zyx"), sample_weight=1 if estimator is LINEAR else -1
        )
    assert_array_equal(model.predict(X[:5]), served)
    assert model.test_then_train(X[:5], as_tags(Y[:5], "zyx")).y_pred == as_tags(served, "zyx")
    model = through_pickle(model).partial_fit(X[5:6], Y[5:6]).partial_fit(X[6:7], [["new"]])
    assert isinstance(model.predict(X[:1]), list)
    assert type(model.estimator_) is OneVsRestClassifier
    flags = DriftAwareMultiLabel.from_fitted(trained).partial_fit(X, Y.astype(bool))
    assert flags.predict(X).dtype == bool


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
        model.partial_fit(texts, frame[list("yxz")]).partial_fit(texts, as_tags(Y, "zyx"))
        assert micro_f1(Y, model.predict(texts)) > 0.9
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
    X, Y = drifting(10_000, (4000,), n_labels=8, n_features=40, change=change)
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


@pytest.mark.parametrize(("before", "after"), ["fd", "df"])
@pytest.mark.parametrize("estimator", [SGD, OneVsRestClassifier(SGD)], ids=short_name)
def test_a_trained_sgd_goes_on_in_its_own_precision(estimator, before, after):
    X, Y = steady(400, n_labels=3, noise=0.3)
    X, y = X.astype(np.float32), Y[:, 0] if estimator is SGD else Y
    trained = clone(estimator).fit(X[:200].astype(before), y[:200])
    same, other = (
        DriftAwareMultiLabel.from_fitted(trained, companion=None)
        .partial_fit(X[200:].astype(dtype), y[200:])
        .predict(X)
        for dtype in (before, after)
    )
    assert_array_equal(other, same)
