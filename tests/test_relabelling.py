import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, drifting, short_name, steady, through_joblib, through_pickle, tickets
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._rows.label_map import RETIRED, LabelMap
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn.learners import OnlineLogistic

TEXT_MODELS = [
    None,
    make_pipeline(HashingVectorizer(n_features=2**10), SGDClassifier(loss="log_loss")),
    make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression(C=10))),
]


def edited(tags, names):
    return [sorted({names.get(tag, tag) for tag in row} - {None}) for row in tags]


def stream(model, X, tags, start, stop):
    served = []
    for row in range(start, stop, 100):
        rows = slice(row, row + 100)
        served += model.monitor(X[rows], ids=range(row, row + 100))
        model.partial_fit(X[rows], tags[rows], ids=range(row, row + 100))
    return [sorted(row) for row in served]


def agreement(some, others):
    return np.mean([sorted(a) == sorted(b) for a, b in zip(some, others, strict=True)])


@pytest.mark.parametrize("estimator", TEXT_MODELS, ids=["default", "online", "fit only"])
@pytest.mark.parametrize("sends_old_names", [False, True])
def test_a_rename_a_merge_and_a_retirement_in_mid_stream(estimator, sends_old_names):
    X, Y = tickets(6000)
    tags, names = as_tags(Y), {"a": None, "b": "renamed", "c": "d"}
    control = DriftAwareMultiLabel(estimator, threshold="f1_micro", random_state=0)
    stream(control.fit(X[:2000], tags[:2000]), X, tags, 2000, 3000)
    model = deepcopy(control).rename_labels({"b": "renamed", "c": "d"}).retire_labels(["a"])
    assert agreement(model.predict(X), edited(control.predict(X), names)) > 0.99
    model = through_joblib(model)
    served = stream(model, X, tags if sends_old_names else edited(tags, names), 3000, 6000)
    assert agreement(served, edited(stream(control, X, tags, 3000, 6000), names)) > 0.97
    assert not model.drift_events_
    assert sorted(model.label_names_) == ["d", "e", "f", "renamed"]
    assert model.predict_proba(X[:5]).shape == (5, 4) == model.predict_top(X[:5], 9)[0].shape
    assert {row["label"] for row in model.report().labels} == {"d", "e", "f", "renamed"}
    assert set(model.predict_top(X[:50], 9)[0].ravel()) == {"d", "e", "f", "renamed"}


def test_a_rename_alone_changes_no_score():
    X, Y = tickets(3000)
    tags = as_tags(Y, [f"t{j}v0" for j in range(6)])  # each name is a word that tells its tag
    control = DriftAwareMultiLabel(threshold={"t1v0": 0.9}).fit(X[:2000], tags[:2000])
    model = through_pickle(deepcopy(control).rename_labels({"t1v0": "other"}))
    for one in (model, control):
        one.partial_fit(X[2000:], tags[2000:])
    assert_array_equal(model.predict_proba(X), control.predict_proba(X))
    assert_array_equal(model.threshold_, control.threshold_)
    assert "other" in model.label_names_ and not model.report().notes


def test_every_model_that_may_serve_later_is_reached():
    X, Y = drifting(9000, (2000, 4000, 6000), drift="recurring")
    tags, model = as_tags(Y), DriftAwareMultiLabel()
    model.fit(X[:2300], tags[:2300])
    assert model._learner.trial.retired and model._learner.trial.challengers
    model.rename_labels({"a": "b", "d": "z"}).retire_labels("c")
    served = through_pickle(model).test_then_train(X[2300:], tags[2300:]).y_pred
    assert {tag for row in served for tag in row} == {"b", "e", "z"}
    expected = edited(tags, {"a": "b", "d": "z", "c": None})
    assert agreement(served, expected[2300:]) > 0.65
    text = json.dumps(model.report().to_dict())
    assert '"z"' in text and not any(f'"{one}"' in text or f"'{one}'" in text for one in "acd")


def test_a_foreign_model_is_mapped_and_not_retrained():
    X, Y = steady(1000)
    trained = OneVsRestClassifier(LogisticRegression()).fit(X, Y)
    own, options = trained.predict_proba(X), {"label_names": list("abcde"), "companion": None}
    for history in ((), (X, as_tags(Y))):
        model = DriftAwareMultiLabel.from_fitted(FrozenEstimator(trained), *history, **options)
        model.rename_labels({"a": "b"}).retire_labels(["e"])
        model.partial_fit(X[:300], as_tags(Y[:300]))
        assert model.label_names_.tolist() == list("bcd")
        assert_allclose(model.predict_proba(X), np.c_[own[:, :2].max(axis=1), own[:, 2:4]])


@pytest.mark.parametrize("estimator", [None, SGDClassifier(loss="log_loss")], ids=short_name)
def test_the_columns_of_a_matrix_stay_in_place(estimator):
    X, Y = steady(3000)
    model = DriftAwareMultiLabel(estimator, random_state=0).fit(X[:2000], Y[:2000])
    before = model.predict(X)
    after = model.rename_labels({0: 1}).retire_labels([3]).predict(X)
    assert_array_equal(after[:, 1], before[:, 0] | before[:, 1])
    assert_array_equal(after[:, [2, 4]], before[:, [2, 4]])
    model.partial_fit(X[2000:], Y[2000:])
    assert not model.predict(X)[:, [0, 3]].any() and not model.drift_events_
    assert model.predict_proba(X)[:, [0, 3]].max() < 1e-9


def test_a_frame_may_have_old_columns_new_ones_or_both():
    X, Y = steady(600)
    old = pd.DataFrame(Y, columns=list("abcde"))
    model = DriftAwareMultiLabel().fit(X[:300], old[:300])
    model.rename_labels({"a": "x", "b": "c"}).retire_labels(["e"])
    new = pd.DataFrame({"d": old.d, "x": old.a, "c": old.b | old.c})
    both = old.assign(x=old.a * (old.index % 2), a=old.a * (1 - old.index % 2))
    found = [
        deepcopy(model).partial_fit(X[300:], y[300:]).predict_proba(X) for y in (old, new, both)
    ]
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])
    with pytest.raises(ValueError, match=r"missing: \['x'\]"):
        model.partial_fit(X, new[["c", "d"]])


def test_rows_that_wait_or_come_again_are_read_by_the_new_names():
    X, Y = tickets(2000)
    tags, model = as_tags(Y), DriftAwareMultiLabel()
    model.fit(X[:1500], tags[:1500], ids=range(1500))
    served = model.monitor(X[1500:], ids=range(1500, 2000))
    model.rename_labels({"a": "b"}).retire_labels(["c"])
    result = model.test_then_train(X, tags, ids=range(2000))
    assert agreement(result.y_pred[1500:], edited(served, {"a": "b", "c": None})) == 1
    assert model.n_samples_seen_ == 2000 and model._learner.log.n_corrections == 0


def test_names_can_be_changed_again_and_used_anew():
    texts = ["one", "two", "three"]
    model = DriftAwareMultiLabel().fit(texts * 30, [["a"], ["b"], ["c"]] * 30)
    for _ in range(2):
        model.rename_labels({"a": "x"}).rename_labels({"x": "y"}).retire_labels(["c"])
    assert model.predict(texts) == [["y"], ["b"], []]
    model.rename_labels({"y": "a", "b": "c"}).partial_fit(texts, [["x"], ["b"], ["new"]])
    assert model.predict(texts[:2]) == [["a"], ["c"]]
    assert model.label_names_.tolist() == ["a", "c", "new"]
    model.set_params(threshold=[0.1, 0.2, 0.3])
    assert_allclose(model.threshold_, [0.1, 0.2, 0.3], atol=1e-6)
    assert model.monitor(["x"], served=[[0.0, 0.0, 0.9]]) == [["new"]]
    assert model.estimator_.predict(texts[:2]) == [["a"], ["c"]]


def test_the_floor_on_precision_follows_a_retirement():
    X, Y = steady(8000, noise=2.5)
    Y[:, 0] = X[:, 0] > -0.5  # an easy label, which leaves room for the errors of the others
    model = DriftAwareMultiLabel(min_precision=0.9).fit(X[:4000], Y[:4000]).retire_labels([0])
    assert Y[4000:][model.predict(X[4000:]) == 1].mean() > 0.87


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"a": "x", "bil": "y"}, "'bil' is not among the model's label_names_. Is 'bill' meant"),
        ({"a": "bill", "bill": "a"}, "both an old name and a new one"),
        ({"a": "bill", "bill": "x"}, "'bill' is both an old name and a new one"),
        ({"a": " "}, "must be a text that is not empty"),
        ({"a": None}, "must be a text that is not empty"),
        ({"gone": "x"}, "'gone' has been retired"),
        (["a", "x"], "takes a dict"),
    ],
)
def test_a_bad_request_changes_nothing(mapping, message):
    model = DriftAwareMultiLabel().fit(["x", "y"], [["a"], ["bill", "gone"]]).retire_labels("gone")
    with pytest.raises((TypeError, ValueError), match=message):
        model.rename_labels(mapping)
    assert model.label_names_.tolist() == ["a", "bill"]


def test_classes_are_not_renamed():
    with pytest.raises(ValueError, match="1-D y"):
        DriftAwareMultiLabel().fit([[0.0], [1.0]], ["a", "b"]).rename_labels({"a": "c"})


@given(st.integers(0, 1000))
def test_sparse_and_dense_scores_are_folded_alike(seed):
    rng = np.random.default_rng(seed)
    targets = np.r_[0, 1, 2, rng.integers(RETIRED, 3, 4)].astype(np.int32)
    dense = rng.random((6, 9), np.float32) * (rng.random((6, 9)) < 0.4)
    expected = dense * (np.r_[targets, 7, 8] == np.arange(9))
    for column in np.flatnonzero(targets != RETIRED):
        expected[:, targets[column]] = np.maximum(expected[:, targets[column]], dense[:, column])
    table = SparseRows.from_mask(dense > 0).with_values(dense[dense > 0])
    assert_array_equal(LabelMap(targets).fold(table).toarray(9, np.float32), expected)
    assert_array_equal(LabelMap(targets).fold_scores(dense, 0), expected)


def test_an_old_name_does_not_retire_the_tag_that_it_was_merged_into():
    model = DriftAwareMultiLabel().fit(["x", "y"], [["a"], ["b"]]).rename_labels({"a": "b"})
    with pytest.raises(ValueError, match="'a' is an old name of 'b'"):
        model.retire_labels(["a"])


def test_merging_synonyms_counts_old_rows_once_and_invents_no_loss():
    X, Y = steady(40_000, noise=2.0)
    Y = np.c_[Y, Y[:, [0, 0]]]
    report = DriftAwareMultiLabel().fit(X, Y).rename_labels({5: 0, 6: 0}).report()
    plain = DriftAwareMultiLabel().fit(X, Y[:, :5]).report()
    assert report.status == "ok"
    assert report.served_score == pytest.approx(plain.served_score, abs=0.002)
    n_true = {row["label"]: row["n_true"] for row in report.labels}
    assert n_true[0] == pytest.approx(Y[:, 0].sum(), rel=0.001)


def test_edits_pass_through_from_fitted():
    texts = ["one", "two", "three"]
    trained = OnlineLogistic().fit(texts * 30, [["a"], ["b"], ["c"]] * 30)
    model = DriftAwareMultiLabel.from_fitted(trained).rename_labels({"a": "z"}).retire_labels("b")
    assert model.predict(texts) == model.monitor(texts) == [["z"], [], ["c"]]
    for names in (None, model.label_names_):
        again = DriftAwareMultiLabel.from_fitted(model.estimator_, label_names=names)
        assert again.monitor(texts) == [["z"], [], ["c"]]
