"""Raw text, lists of tags that grow, and labels that are only partly known."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import Centroids, as_tags, drifting, micro_f1, short_name, slices, steady, tickets
from joblib import hash as deep_hash
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from drift_sklearn import CSDD, LD3, AllRound, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import (
    IncrementalChain,
    NaiveBayesChain,
    OnlineLogistic,
    WindowedClassifier,
)

SGD = SGDClassifier(loss="log_loss", learning_rate="constant", eta0=0.05, random_state=0)


def test_the_first_user(tmp_path):
    texts, Y = tickets(1200)
    tags, dates = as_tags(Y), pd.date_range("2026-01-01", periods=1200, freq="h")
    model = DriftAwareMultiLabel(threshold="f1_micro").fit(
        list(texts[:1000]), tags[:1000], time=dates[:1000]
    )
    served = model.monitor(texts[1000:], ids=range(200), time=dates[-1])
    assert np.mean([set(a) == set(b) for a, b in zip(served, tags[1000:], strict=True)]) > 0.7
    names = model.label_names_.tolist()
    model.partial_fit(texts[1000:], [[*row, "new"] for row in tags[1000:]], ids=range(200))
    assert model.label_names_.tolist() == [*names, "new"]
    assert "new" in model.predict(texts[-1:])[0]
    model.report().to_html(tmp_path / "health.html")


@pytest.mark.parametrize(
    "form",
    [
        lambda tags: list(map(set, tags)),
        lambda tags: tuple(tuple(row[::-1] * 2) for row in tags),
        lambda tags: pd.Series(tags, index=np.arange(len(tags))[::-1]),
        lambda tags: pd.Series([np.array(row, object) for row in tags]),
        lambda tags: pd.DataFrame({"tags": tags}),
        pl.Series,
        pa.array,
    ],
)
def test_every_form_of_tags_gives_the_same_model(form):
    texts, Y = tickets(300)
    expected, model = (DriftAwareMultiLabel().fit(texts, y) for y in (as_tags(Y), form(as_tags(Y))))
    assert_array_equal(model.label_names_, expected.label_names_)
    assert_array_equal(model.predict_proba(texts), expected.predict_proba(texts))
    assert model.score(texts, form(as_tags(Y))) > 0.6


@pytest.mark.parametrize("is_text", [False, True])
def test_a_stream_may_begin_without_tags_and_no_tag_is_predicted_before_it_is_seen(is_text):
    X, Y = tickets(900) if is_text else steady(900)
    Y[:10], Y[:500, 0] = 0, 0
    whole, model = (
        evaluate_prequential(DriftAwareMultiLabel(), X, as_tags(Y)),
        DriftAwareMultiLabel(),
    )
    assert model.partial_fit(X[:2], [[], []]).predict(X[:1]) == [[]]
    parts = [
        model.test_then_train(X[2:][rows], as_tags(Y[2:][rows])).y_pred for rows in slices(898, 0)
    ]
    assert [row for part in parts for row in part] == whole.y_pred[2:]
    assert ["a" in row for row in whole.y_pred].index(True) > 500


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        NaiveBayesChain(),
        SGD,
        MultiOutputClassifier(SGD),
        IncrementalChain(SGD),
        MLPClassifier((16,), learning_rate_init=0.1),
        Centroids(),
        make_pipeline(StandardScaler(), SGD),
        WindowedClassifier(LogisticRegression(), window_size=500),
        LogisticRegression(),
    ],
    ids=short_name,
)
def test_a_new_tag_joins_every_model_challenger_and_retired_model(estimator):
    X, Y = drifting(4000, (800, 2600), n_labels=4, noise=0.3, drift="recurring")
    Y[:, 3] = (X[:, 0] > 0.5) & (np.arange(4000) > 1300)
    model = DriftAwareMultiLabel(estimator, Periodic(450), random_state=0)
    for row in range(0, 4000, 200):
        model.partial_fit(X[row : row + 200], as_tags(Y[row : row + 200]))
    assert model.label_names_[-1] == "d" and "failed" not in {
        e.outcome for e in model.drift_events_
    }
    assert micro_f1(Y[3000:, 3], ["d" in row for row in model.predict(X[3000:])]) > 0.55


def test_the_arrival_of_tags_is_no_drift_but_one_that_becomes_common_is():
    texts, Y = tickets(9000)
    tags = [[*row, f"rare{k}"] if k % 5 == 0 else row for k, row in enumerate(as_tags(Y))]
    model = DriftAwareMultiLabel().fit(texts[:6000], tags[:6000])
    assert model.drift_events_ == []
    later = [[*row, "outage"] if k % 4 == 0 else row for k, row in enumerate(tags[6000:])]
    (event,) = model.partial_fit(
        [f"{t} down" if "outage" in row else t for t, row in zip(texts[6000:], later, strict=True)],
        later,
    ).drift_events_
    assert abs(event.start - 6000) < 30 and "true 'outage' is new" in str(event)
    assert event.features[0].name == "down"


def test_label_frames_are_matched_by_name():
    X, Y = steady(600)
    frame = pd.DataFrame(Y, columns=list("abcde"))
    model, twin = (DriftAwareMultiLabel().fit(X[:300], frame[list("abcd")][:300]) for _ in range(2))
    model.partial_fit(X[300:], frame[list("edcba")][300:])
    twin.partial_fit(X[300:], pl.from_pandas(frame[300:]))
    assert model.label_names_.tolist() == list("abcde")
    assert_array_equal(model.predict_proba(X), twin.predict_proba(X))
    with pytest.raises(ValueError, match=r"missing: \['e'\]"):
        model.partial_fit(X, frame[list("abcd")])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([["a"], None, ["new"]], "Row 1 of y holds None"),
        ([["new"], "b", []], "where a list of tags belongs"),
        ([["new"], [7], []], "Row 1 of y holds 7"),
        ([["new"], []], "inconsistent numbers"),
        ([[f"t{k}" for k in range(100_000)], [], []], "the limit is 100,000"),
    ],
)
def test_bad_tags_add_no_label(y, cause):
    model = DriftAwareMultiLabel().fit(["one", "two"], [["a"], ["b"]])
    before = deep_hash(model)
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(["x", "y", "z"], y)
    assert deep_hash(model) == before


@pytest.mark.parametrize("joined", ["oil|gas", "oil, gas", "oil;gas", "oil gas"])
def test_tags_in_one_string_are_explained(joined):
    with pytest.raises(ValueError, match=r"tags\.split\("):
        DriftAwareMultiLabel().fit(np.eye(3), ["oil", "gas", joined])
    assert (
        len(DriftAwareMultiLabel().fit(np.eye(3), ["Paris, TX", "Austin, TX", "New York"]).classes_)
        == 3
    )


@pytest.mark.parametrize(
    "estimator",
    [None, SGD, MultiOutputClassifier(SGD), make_pipeline(StandardScaler(), SGD)],
    ids=short_name,
)
def test_an_unknown_label_teaches_nothing_and_enters_no_score(estimator):
    X, Y = steady(3000)
    known = np.random.default_rng(0).random(Y.shape) < np.linspace(0.9, 0.3, 3000)[:, np.newaxis]
    models = [DriftAwareMultiLabel(estimator, threshold="f1_micro") for _ in range(2)]
    served = models[0].test_then_train(X, np.where(known, Y, 1), known=known).y_pred
    models[1].partial_fit(X, np.ma.array(np.where(known, Y, 0), mask=~known))
    assert_array_equal(*(model.predict_proba(X) for model in models))
    assert micro_f1(Y, models[0].predict(X)) > 0.85 and models[0].drift_events_ == []
    assert models[0].report().served_score == pytest.approx(micro_f1(Y * known, served * known))


def test_known_tags():
    model = DriftAwareMultiLabel().fit(["refund", "login"] * 30, [["billing"], ["login"]] * 30)
    before = model.predict_proba(["refund"])[0]
    after = model.partial_fit(
        ["refund"] * 30, [["urgent"]] * 30, known=[["login"]] * 30
    ).predict_proba(["refund"])[0]
    assert after[0] == pytest.approx(before[0], abs=0.05) and after[2] > 0.5


@pytest.mark.parametrize(
    "estimator",
    [None, SGD, BernoulliNB(), WindowedClassifier(LogisticRegression()), LogisticRegression()],
    ids=short_name,
)
def test_sample_weight_decides_between_rows_that_disagree(estimator):
    X, Y = np.tile(np.eye(2), (400, 1)), np.tile([[1, 0], [0, 1], [0, 1], [1, 0]], (200, 1))
    for weights, expected in (
        ([1, 1, 0.1, 0.1], [[1, 0], [0, 1]]),
        ([0.1, 0.1, 1, 1], [[0, 1], [1, 0]]),
    ):
        model = DriftAwareMultiLabel(estimator).partial_fit(
            X, Y, sample_weight=np.tile(weights, 200)
        )
        assert model.estimator_.predict(np.eye(2)).tolist() == expected


def test_sample_weight_is_routed():
    from sklearn.utils.metadata_routing import get_routing_for_object

    with config_context(enable_metadata_routing=True):
        model = DriftAwareMultiLabel().set_partial_fit_request(sample_weight=True)
        assert get_routing_for_object(model).consumes("partial_fit", ["sample_weight"])
        X, y = np.ones((40, 1)), np.tile([[0], [1]], (20, 1))
        outer = MultiOutputClassifier(model).partial_fit(
            X, y, classes=[[0, 1]], sample_weight=y[:, 0] + 0.01
        )
    assert outer.predict_proba(X)[0][0, 1] > 0.8


@pytest.mark.parametrize("option", ["sample_weight", "known"])
@pytest.mark.parametrize("estimator", [NaiveBayesChain(), Centroids()], ids=short_name)
def test_an_estimator_that_cannot_take_weights_or_unknown_labels_says_so(estimator, option):
    X, Y = steady(50)
    model = DriftAwareMultiLabel(estimator).fit(X, Y)
    before = deep_hash(model)
    with pytest.raises(TypeError, match="cannot take"):
        model.partial_fit(X, Y, **{option: Y if option == "known" else np.ones(50)})
    assert deep_hash(model) == before


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame, pl.DataFrame, pa.table, lambda table: pd.DataFrame(table).convert_dtypes()],
)
def test_a_frame_may_mix_text_categories_numbers_and_dates(frame):
    texts, Y = tickets(3000, n_tags=3)
    rng = np.random.default_rng(0)
    grade, size = rng.choice(["A+", "A-", None], 3000), rng.normal(size=3000)
    Y = np.column_stack([Y, grade == "A+", size > 0.5])
    table = {
        "body": list(texts),
        "grade": list(grade),
        "size": size,
        "id": np.arange(3000),
        "created": np.arange(3000).astype("datetime64[h]").astype("datetime64[ms]"),
    }
    model = DriftAwareMultiLabel().fit(frame(table)[:2500], Y[:2500])
    assert ((model.monitor(frame(table)[2500:]) == Y[2500:]).mean(axis=0) > 0.92).all()
    assert model.partial_fit(pl.DataFrame(table)[2500:], Y[2500:]).report().n_pending == 0
    top = [model.estimator_.top_features(label, 1)[0][0] for label in (0, 4)]
    assert top[0].startswith("body: t0") and top[1] == "size"


def test_missing_text_and_any_script_are_read():
    texts, tags = (
        ["退款请求", "无法登录", "Возврат денег", None, float("nan")],
        [["zh"], ["login"], ["ru"], [], []],
    )
    model = OnlineLogistic().fit(pd.Series(texts * 40), tags * 40)
    assert model.predict(["请求退款", "возврат денег!".upper(), ""]) == [["zh"], ["ru"], []]


@pytest.mark.parametrize(("companion", "most"), [(None, 1.5e6), ("auto", 3e6)])
def test_saved_size_follows_what_was_seen(companion, most):
    texts, Y = tickets(2000, n_tags=20)
    model = DriftAwareMultiLabel(
        make_pipeline(HashingVectorizer(n_features=2**26), OnlineLogistic()), companion=companion
    ).fit(texts, Y)
    assert len(pickle.dumps(model)) < most
    assert micro_f1(Y, model.predict(texts)) > 0.8


@pytest.mark.parametrize(
    "detector", [AllRound(), LD3(false_alarm_rate=None), CSDD(), LabelScan("true")], ids=short_name
)
def test_a_hundred_thousand_labels(detector):
    tags = [[f"t{j}" for j in range(k, k + 50)] + ["usual"] for k in range(0, 99_950, 50)]
    model = DriftAwareMultiLabel(None, detector, threshold="f1_macro").partial_fit(
        ["word"] * len(tags), tags
    )
    assert len(model.label_names_) == 99_951 and "usual" in model.monitor(["word"])[0]
    assert model.predict_top(["word"], 1)[0].tolist() == [["usual"]]
    assert len(pickle.dumps(model)) < 2e7


@pytest.mark.parametrize("estimator", [None, SGD, SGDClassifier(random_state=0)], ids=short_name)
def test_predict_top_ranks_by_probability(estimator):
    X, Y = steady(600)
    model = DriftAwareMultiLabel(estimator).fit(X, as_tags(Y))
    names, probabilities = model.predict_top(X, 2)
    assert model.predict_top(X, 99)[0].shape == (600, 5) and (np.diff(probabilities) <= 0).all()
    assert all(
        row == [] or best in row for best, row in zip(names[:, 0], model.predict(X), strict=True)
    )
    if hasattr(model, "predict_proba"):
        assert_allclose(probabilities, np.sort(model.predict_proba(X))[:, :-3:-1], atol=1e-5)
