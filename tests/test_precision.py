import numpy as np
import pytest
from helpers import Centroids, as_tags, drifting, serve, short_name, slices, steady, through_pickle
from numpy.testing import assert_array_equal
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import precision_score, recall_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from streams import dated

from drift_sklearn import DriftAwareMultiLabel


def precision(true, predicted):
    return precision_score(true, predicted, average="micro", zero_division=0)


def recall(true, predicted):
    return recall_score(true, predicted, average="micro")


@pytest.mark.parametrize("threshold", [0.5, "f1_micro", "f1_macro", [0.2, 0.3, 0.5, 0.99, 0.4]])
@pytest.mark.parametrize("delay", [0, 1000])
def test_the_floor_holds_with_any_threshold(threshold, delay):
    X, Y = steady(9000, noise=2.0)
    plain, model = (
        DriftAwareMultiLabel(threshold=threshold, min_precision=share).fit(X[:2000], Y[:2000])
        for share in (None, 0.9)
    )
    unraised, served = (serve(one, X, Y, 2000, delay=delay) for one in (plain, model))
    assert precision(Y[2000:], unraised) < 0.85
    assert 0.89 < precision(Y[2000:], served) < 0.93
    assert (served <= unraised).all()
    assert np.all(model.threshold_ >= plain.threshold_ - 1e-6)
    assert not model.drift_events_


@pytest.mark.parametrize(
    "estimator",
    [SGDClassifier(), GaussianNB(), OneVsRestClassifier(LinearSVC())],
    ids=short_name,
)
def test_the_floor_holds_with_other_estimators(estimator):
    X, Y = steady(7000, noise=2.0)
    model = DriftAwareMultiLabel(estimator, min_precision=0.8, random_state=0)
    served = serve(model.fit(X[:2000], Y[:2000]), X, Y, 2000)
    assert precision(Y[2000:], served) > 0.79 and served.sum() > 50


@pytest.mark.parametrize(("share", "serves"), [(0.3, True), (0.95, False)])
def test_a_model_without_scores_serves_all_or_nothing(share, serves):
    X, Y = steady(2000, noise=2.0)
    plain, model = (DriftAwareMultiLabel(Centroids(), min_precision=one) for one in (None, share))
    assert_array_equal(model.fit(X, Y).predict(X), plain.fit(X, Y).predict(X) * serves)
    assert any("no tags are suggested" in note for note in model.report().notes) != serves


def test_a_floor_that_is_met_anyway_changes_nothing():
    X, Y = steady(3000)
    plain, model = (DriftAwareMultiLabel(min_precision=one).fit(X, Y) for one in (None, 0.6))
    assert_array_equal(model.predict(X), plain.predict(X))
    assert model.threshold_ == 0.5


def test_nothing_is_served_without_evidence():
    X, Y = steady(3000)
    trained = OneVsRestClassifier(LinearSVC()).fit(X[:1000], Y[:1000])
    model = DriftAwareMultiLabel.from_fitted(trained, X[:1000], Y[:1000], min_precision=0.8)
    assert not model.predict(X).any() and model.threshold_ == 1
    served = serve(model, X, Y, 1000)
    assert not served[:100].any() and recall(Y[1500:], served[500:]) > 0.7


def test_the_floor_holds_through_a_drift():
    X, Y = drifting(9000, (5000,), noise=2.0)
    model = DriftAwareMultiLabel(min_precision=0.85).fit(X[:2000], Y[:2000])
    served = serve(model, X, Y, 2000, size=20)
    assert precision(Y[2000:], served) > 0.84
    assert precision(Y[5200:], served[3200:]) > 0.84
    assert recall(Y[6000:], served[4000:]) > 0.8 * recall(Y[2000:5000], served[:3000])
    assert len(model.drift_events_) == 1


def test_calls_and_saving_change_nothing():
    X, Y = drifting(noise=2.0)
    whole = DriftAwareMultiLabel(min_precision=0.85).test_then_train(X, Y).y_pred
    model, parts = DriftAwareMultiLabel(min_precision=0.85), []
    for rows in slices(len(Y), 0):
        parts.append(model.test_then_train(X[rows], Y[rows]).y_pred)
        model = through_pickle(model)
    assert_array_equal(np.vstack(parts), whole)


def test_the_floor_can_be_set_on_a_live_model():
    X, Y = steady(8000, noise=2.0)
    model = DriftAwareMultiLabel().fit(X[:4000], Y[:4000])
    before = model.predict(X[4000:])
    assert 0.88 < precision(Y[4000:], model.set_params(min_precision=0.9).predict(X[4000:])) < 0.95
    assert_array_equal(model.set_params(min_precision=None).predict(X[4000:]), before)


@pytest.mark.real_data
@pytest.mark.parametrize("unchecked", [0.5, 0.9])
def test_unchecked_rows_neither_break_the_floor_nor_silence_the_model(unchecked):
    texts, tags, _ = (column[-16_000:] for column in dated("arxiv"))
    model = DriftAwareMultiLabel(threshold="f1_micro", min_precision=0.85)
    model.fit(texts[:8000], list(tags[:8000]))
    is_checked, counts = np.random.default_rng(0).random(len(tags)) > unchecked, []
    for rows in np.arange(8000, 16_000).reshape(-1, 100):
        served = dict(zip(rows, model.monitor(texts[rows], ids=rows), strict=True))
        model.partial_fit(
            texts[rows], [tags[k] if is_checked[k] else served[k] for k in rows], ids=rows
        )
        counts += [(len({*served[k]} & {*tags[k]}), len(served[k]), len(tags[k])) for k in rows]
    hits, n_served, n_true = np.sum(counts[2000:], axis=0)
    assert hits / n_served > 0.84 and hits / n_true > 0.06
    assert model.report().unchecked_share == pytest.approx(unchecked, abs=0.05)
    assert not any(event.fault for event in model.drift_events_)


@pytest.mark.parametrize("share", [0, 1, 80, "high", True])
def test_bad_floors_are_named(share):
    with pytest.raises((TypeError, ValueError), match="min_precision"):
        DriftAwareMultiLabel(min_precision=share).fit(*steady(50))


def test_classes_have_no_floor():
    with pytest.raises(ValueError, match="min_precision must be None for a 1-D y"):
        DriftAwareMultiLabel(min_precision=0.8).fit([[0.0], [1.0]], ["a", "b"])


def test_tags_that_were_served_elsewhere_are_judged_as_they_are():
    (X, Y), rng = steady(7000, noise=2.0), np.random.default_rng(0)
    model = DriftAwareMultiLabel(min_precision=0.95, check_labels=False)
    model.fit(X[:2000], as_tags(Y[:2000]))
    for rows in np.arange(2000, 7000).reshape(-1, 100):
        served = Y[rows] if rows[0] < 5000 else rng.permutation(Y[rows])
        model.monitor(X[rows], served=as_tags(served))
        model.partial_fit(X[rows], as_tags(Y[rows]))
    report = model.report()
    assert report.status == "act" and [note[:5] for note in report.notes] == ["Only "]


def test_late_labels_silence_a_trained_model_for_one_delay_and_not_two():
    X, Y = steady(5000, noise=1.5)
    trained = OneVsRestClassifier(LinearSVC()).fit(X[:1000], Y[:1000])
    model = DriftAwareMultiLabel.from_fitted(trained, X[:1000], Y[:1000], min_precision=0.85)
    served = serve(model, X, Y, 1000, delay=1000)
    assert not served[:1100].any()
    assert precision(Y[2200:3000], served[1200:2000]) > 0.85
    assert recall(Y[2200:3000], served[1200:2000]) > 0.3
