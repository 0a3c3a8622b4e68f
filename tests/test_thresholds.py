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
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score

from drift_sklearn import DriftAwareMultiLabel, Periodic
from drift_sklearn.evaluation import evaluate_prequential


def hard(n_rows=8000):
    return steady(n_rows, n_labels=12, noise=3.5)


@pytest.mark.parametrize(
    ("threshold", "each"),
    [
        (0.2, [0.2] * 5),
        (0.001, [0.001] * 5),
        ([0.1, 0.3, 0.5, 0.7, 0.9],) * 2,
        ({"b": 0.1}, [0.5, 0.1, 0.5, 0.5, 0.5]),
    ],
)
def test_fixed_thresholds_cut_the_probabilities(threshold, each):
    X, Y = steady(800, noise=2.0)
    model = DriftAwareMultiLabel().fit(X, pd.DataFrame(Y, columns=list("abcde")))
    model.set_params(threshold=threshold)
    assert_array_equal(model.predict(X), model.predict_proba(X) > each)
    assert_array_equal(model.monitor(X), model.predict(X))
    assert_allclose(model.threshold_, each, rtol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [None, SGDClassifier(learning_rate="constant", eta0=0.003, random_state=0)],
    ids=short_name,
)
@pytest.mark.parametrize("average", ["micro", "macro"])
def test_tuning_beats_a_half_and_is_no_drift(average, estimator):
    plain, tuned = (
        evaluate_prequential(DriftAwareMultiLabel(estimator, threshold=one), *hard())
        for one in (0.5, f"f1_{average}")
    )
    assert tuned.scores[f"f1_{average}"] > plain.scores[f"f1_{average}"] + 0.05
    assert np.ndim(tuned.estimator.threshold_) == (average == "macro") and tuned.drift_events == []


def test_a_tuned_threshold_is_nearly_the_best_in_hindsight():
    X, Y = hard()
    model = DriftAwareMultiLabel(threshold="f1_micro").fit(X[:6000], Y[:6000])
    best = max(
        f1_score(Y[6000:], model.predict_proba(X[6000:]) > cut, average="micro")
        for cut in np.arange(0.1, 0.6, 0.02)
    )
    assert micro_f1(Y[6000:], model.predict(X[6000:])) > best - 0.01


def test_tuning_uses_the_scores_that_were_served():
    X, Y = hard(4000)
    model = DriftAwareMultiLabel(threshold="f1_micro", on_drift="ignore").fit(X[:100], Y[:100])
    model.monitor(X[100:], served=0.8 + 0.1 * Y[100:])
    assert 0.8 <= model.partial_fit(X[100:], Y[100:]).threshold_ < 0.9


def test_a_challenger_wins_at_its_own_threshold():
    X, Y = drifting(8000, (4000,), n_features=100, noise=2.0)
    model = DriftAwareMultiLabel(threshold="f1_micro").fit(X[:1000], Y[:1000])
    still = DriftAwareMultiLabel(threshold="f1_micro", on_drift="ignore").fit(X[:1000], Y[:1000])
    assert (
        micro_f1(Y[1000:], serve(model, X, Y, 1000))
        > micro_f1(Y[1000:], serve(still, X, Y, 1000)) + 0.01
    )
    assert [event.outcome for event in model.drift_events_] == ["promoted"]


@pytest.mark.parametrize("threshold", [0, 1.5, "best", [0.5, 0.5], None, {"z": 0.5}])
def test_bad_thresholds_are_named(threshold):
    with pytest.raises((ValueError, TypeError), match="threshold"):
        DriftAwareMultiLabel(threshold=threshold).fit(*steady(50))


def test_a_threshold_needs_scores_and_labels():
    X, Y = steady(50)
    with pytest.raises(ValueError, match="predict_proba or decision_function"):
        DriftAwareMultiLabel(Centroids(), threshold="f1_micro").fit(X, Y)
    with pytest.raises(ValueError, match="1-D y"):
        DriftAwareMultiLabel(threshold=0.3).fit(X, Y[:, 0])


@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=short_name)
@pytest.mark.parametrize("are_frames", [False, True])
def test_a_threshold_waits_for_its_label_through_saving_and_swaps(are_frames, estimator):
    X, Y = drifting(2400, (1000,), noise=1.5)
    frame = pd.DataFrame(Y, columns=list("abcde"))
    first, later = (frame[list("abcd")], frame) if are_frames else (as_tags(Y[:, :4]), as_tags(Y))
    model = DriftAwareMultiLabel(estimator, Periodic(300), threshold={"e": 0.9, "a ": 0.2})
    with pytest.warns(UserWarning, match="'e', which is no label yet. It will apply if"):
        model = through_pickle(model.fit(X[:700], first[:700]))
    assert model.report().notes == ["No label has these names yet, so their thresholds wait: 'e'."]
    model.partial_fit(X[700:], later[700:])
    assert "promoted" in {event.outcome for event in model.drift_events_}
    each = [{"e": 0.9, "a": 0.2}.get(name, 0.5) for name in model.label_names_]
    assert_allclose(model.threshold_, each, rtol=1e-5)
    expected = model.predict_proba(X) > each
    assert_array_equal(
        np.asarray(model.predict(X), object),
        expected if are_frames else np.asarray(as_tags(expected, model.label_names_), object),
    )
    assert model.report().notes == []


def test_a_misspelled_name_is_pointed_out():
    with pytest.warns(UserWarning, match="'biling', which is no label yet. Is 'billing' meant"):
        DriftAwareMultiLabel(threshold={"biling": 0.9}).fit(["a", "b"], [["billing"], ["login"]])


def test_a_series_of_thresholds_is_read_by_name():
    model = DriftAwareMultiLabel(threshold=pd.Series({"late": 0.7, "b": 0.1, "a": 0.9}))
    model.partial_fit(["x", "y"], [["a"], ["b"]]).partial_fit(["z"], [["late"]])
    assert_allclose(model.threshold_, [0.9, 0.1, 0.7], atol=1e-6)
