import json
import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, steady, tickets
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from drift_sklearn import DriftAwareMultiLabel

TEXTS, Y = tickets(1600)
TAGS = as_tags(Y)
NUMBERS, NUMBER_Y = steady(1600)
GAPPED = np.where(np.random.default_rng(0).random(NUMBERS.shape) < 0.05, np.nan, NUMBERS)
FOREIGN = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
CASES = {
    "text": (TEXTS, TAGS, {}),
    "text alone": (TEXTS, TAGS, {"companion": None}),
    "text with a floor": (TEXTS, TAGS, {"threshold": "f1_macro", "min_precision": 0.8}),
    "table": (pd.DataFrame({"body": TEXTS, "size": NUMBERS[:, 0]}), TAGS, {}),
    "numbers": (GAPPED, as_tags(NUMBER_Y), {}),
    "sparse": (sparse.csr_matrix(GAPPED * (NUMBERS > 0)), as_tags(NUMBER_Y), {}),
    "wide": (sparse.hstack([TfidfVectorizer().fit_transform(TEXTS)] * 6, "csr"), TAGS, {}),
    "foreign text": (TEXTS, TAGS, {"estimator": FOREIGN}),
    "foreign numbers": (
        pd.DataFrame(GAPPED),
        as_tags(NUMBER_Y),
        {"estimator": HistGradientBoostingClassifier(max_iter=10), "companion": None},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_true_to_what_is_served(case):
    X, tags, options = CASES[case]
    ids = [f"T-{row}" for row in range(1500)]
    model = DriftAwareMultiLabel(**options).fit(X[:1500], tags[:1500], ids=ids)
    saved, explained = pickle.dumps(model), model.explain(X[1500:])
    assert pickle.dumps(model) == saved and json.dumps(explained)
    assert [list(row) for row in explained] == model.predict(X[1500:])
    probabilities = pd.DataFrame(model.predict_proba(X[1500:]), columns=model.label_names_)
    found = [(row, tag, why) for row, one in enumerate(explained) for tag, why in one.items()]
    for row, tag, why in found:
        assert why["probability"] == pytest.approx(probabilities[tag][row], abs=1e-5)
        assert sum(why["parts"].values()) == pytest.approx(logit(why["probability"]), abs=1e-3)
        assert why["similar_ids"] == [ids[one] for one in why["similar_rows"]]
        assert all(tag in tags[one] for one in why["similar_rows"])
        assert bool(why["features"]) != case.startswith("foreign")
    assert np.mean([bool(why["similar_ids"]) for *_, why in found]) > 0.9


@pytest.mark.parametrize("case", ["text alone", "numbers", "sparse"])
def test_without_a_second_stage_the_features_leave_only_the_intercept(case):
    X, tags, options = CASES[case]
    explained = DriftAwareMultiLabel(**options).fit(X[:1500], tags[:1500]).explain(X[1500:])
    rests = [row["a"]["parts"]["rest"] for row in explained if "a" in row]
    assert len(rests) > 10
    assert_allclose(rests, rests[0], atol=1e-3)


@pytest.mark.parametrize(("case", "prefix"), [("text", ""), ("table", "body: ")])
def test_the_word_that_tells_a_tag_comes_first(case, prefix):
    X, tags, _ = CASES[case]
    model = DriftAwareMultiLabel().fit(X[:1500], tags[:1500])
    words = [row["b"]["features"][0][0] for row in model.explain(X[1500:], 1) if "b" in row]
    assert len(words) > 10 and all(word.startswith(f"{prefix}t1v") for word in words)


def test_a_merged_tag_is_explained_by_the_part_that_gave_it():
    model = DriftAwareMultiLabel().fit(TEXTS, TAGS).rename_labels({"a": "b"})
    first, second = model.explain(["w1 t0v1", "w1 t1v2"])
    assert (first["b"]["features"][0][0], second["b"]["features"][0][0]) == ("t0v1", "t1v2")


def test_a_rare_word_is_spelled_from_the_row_and_its_example_is_named():
    model = DriftAwareMultiLabel().fit(TEXTS, TAGS)
    model.partial_fit(["Kubernetes node.js upgrade"], [["ops"]], ids=[77])
    why = model.partial_fit(TEXTS[:300], TAGS[:300]).explain(["kubernetes node.js upgrade"])[0]
    assert why["ops"]["similar_ids"] == [77]
    assert {word for word, _ in why["ops"]["features"]} == {"kubernetes", "node.js", "upgrade"}


def test_a_model_that_has_had_no_rows_has_only_its_score():
    trained = LogisticRegression().fit(NUMBERS, NUMBER_Y[:, 0])
    (why,) = DriftAwareMultiLabel.from_fitted(trained).explain(NUMBERS[:1])[0].values()
    assert why["probability"] == pytest.approx(trained.predict_proba(NUMBERS[:1]).max(), abs=1e-6)
    assert why["features"] == why["similar_ids"] == []


def test_a_similar_row_has_the_id_that_it_was_served_with():
    model = DriftAwareMultiLabel().fit(TEXTS, TAGS)
    model.monitor(["t1v0 t1v1 unusual"], ids=["T-1"])
    model.partial_fit(["t1v0 t1v1 unusual"], [["b"]])
    assert model.explain(["t1v0 t1v1 unusual"])[0]["b"]["similar_ids"] == ["T-1"]


def test_earlier_explanations_do_not_show_in_later_ones():
    texts, tags = ["refund my order", "my login fails"], [["billing"], ["account"]]
    model = DriftAwareMultiLabel(companion=None).fit(texts * 20, tags * 20, ids=range(40))
    for change in (
        lambda: model.partial_fit(texts, tags, ids=[40, 41]),
        lambda: model.forget([40]),
        lambda: model.rename_labels({"billing": "account"}),
    ):
        model.explain(texts)
        change()
        assert model.explain(texts) == deepcopy(model).explain(texts)
