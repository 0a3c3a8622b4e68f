import logging

import numpy as np
import pandas as pd
import pytest
from helpers import drifting, short_name, slices, steady, through_joblib
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic

POLICIES = ["challenge", "refit", "reset", "ignore"]
SEVERAL = AnyOf([("ld3", LD3(200)), ("csdd", CSDD()), ("scan", LabelScan("true"))])
TIMED = AnyOf([("timer", Periodic(333)), ("scan", LabelScan())])


def f1(model, X, Y, **options):
    return evaluate_prequential(model, X, Y, **options).scores["f1_micro"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    "detector", [None, LD3(200), CSDD(), Periodic(150), SEVERAL, TIMED], ids=short_name
)
def test_fit_equals_any_slicing_with_reloads(detector, policy, container):
    X, Y = drifting(5000, (1500, 2500, 3500), drift="recurring")
    X, model = container(X), DriftAwareMultiLabel(detector=detector, on_drift=policy)
    whole, outcomes = clone(model).fit(X, Y), set()
    for rows in slices(len(Y), seed=1, n_cuts=60):
        model = through_joblib(model.partial_fit(X[rows], Y[rows]))
        outcomes |= {event.outcome for event in model.drift_events_}
    assert model.drift_events_ == whole.drift_events_ != []
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert bool({"challenging", "promoted"} & outcomes) == (policy == "challenge")
    assert model.n_samples_seen_ == len(Y)


@pytest.mark.parametrize("policy", POLICIES)
def test_evaluation_equals_predicting_and_learning_each_row(policy):
    X, Y = drifting(900, (500,))
    model = DriftAwareMultiLabel(detector=CSDD(), on_drift=policy)
    expected = evaluate_prequential(model, X, Y)
    model.partial_fit(X[:1], Y[:1])
    for row in range(1, len(Y)):
        assert_array_equal(model.predict(X[[row]])[0], expected.y_pred[row])
        model.partial_fit(X[[row]], Y[[row]])
    assert model.drift_events_ == expected.drift_events != []


@pytest.mark.parametrize("estimator", [None, SGDClassifier(random_state=0)], ids=short_name)
@pytest.mark.parametrize("policy", POLICIES)
def test_no_prediction_sees_its_own_label_or_a_later_one(policy, estimator):
    X, Y = drifting(1200, (600,), n_labels=3)
    model = DriftAwareMultiLabel(estimator, CSDD(), on_drift=policy)
    honest = evaluate_prequential(model, X, Y)
    alarm = honest.drift_events[0].index
    for k in (0, 77, alarm, alarm + 1, alarm + 40, 1000):
        altered = evaluate_prequential(model, X, np.vstack([Y[:k], 1 - Y[k:]])).y_pred
        assert_array_equal(altered[: k + 1], honest.y_pred[: k + 1])


@pytest.mark.parametrize("estimator", [None, SGDClassifier(loss="log_loss")], ids=short_name)
def test_predicting_changes_nothing_and_fitting_changes_no_parameter(estimator):
    X, Y = drifting()
    model = DriftAwareMultiLabel(estimator, Periodic(500))
    parameters = deep_hash(model.get_params())
    before = deep_hash(model.fit(X[:520], Y[:520]))
    model.predict(X), model.predict_proba(X), model.score(X, Y)
    assert (deep_hash(model), deep_hash(model.get_params())) == (before, parameters)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("detector", [LD3(), CSDD(), LabelScan(), SEVERAL], ids=short_name)
def test_one_drift_gives_one_event_that_helps(detector, seed):
    stream = make_drifting_stream(random_state=seed)
    result = evaluate_prequential(DriftAwareMultiLabel(None, detector), stream.data, stream.target)
    assert [event.outcome for event in result.drift_events] == ["promoted"] * 2
    for event, point in zip(result.drift_events, stream.drift_points, strict=True):
        assert abs(event.start - point) < 30 and point <= event.index <= event.replaced_at
    assert result.scores["f1_micro"] > f1(OnlineLogistic(), stream.data, stream.target) + 0.02


def test_a_learning_model_sets_off_the_detector_but_gives_no_event():
    X, Y = drifting(4000, None, n_features=400, noise=2.5, drift=None)
    model = DriftAwareMultiLabel(detector=LabelScan()).fit(X, Y)
    assert model.n_alarms_dismissed_ > 0 and model.drift_events_ == []


def test_each_policy_serves_the_model_it_names():
    X, Y = drifting(2300)
    for policy, outcome in (("reset", "reset"), ("refit", "refitted"), ("ignore", "ignored")):
        model = DriftAwareMultiLabel(detector=CSDD(), on_drift=policy).fit(X, Y)
        (event,) = model.drift_events_
        first = {"reset": event.index + 1, "refit": event.start, "ignore": 0}[policy]
        expected = OnlineLogistic().fit(X[first:], Y[first:])
        assert_array_equal(model.estimator_.predict_proba(X), expected.predict_proba(X))
        assert event.outcome == outcome
        longest_wait = {"reset": 0, "refit": 31}.get(policy)  # for the next review
        assert (
            event.replaced_at is None
            if policy == "ignore"
            else (0 <= event.replaced_at - event.index <= longest_wait)
        )


def test_the_detector_sees_exactly_the_served_predictions():
    X, Y = drifting()
    detector = LD3(50, false_alarm_rate=None)
    result = evaluate_prequential(DriftAwareMultiLabel(None, detector, on_drift="reset"), X, Y)
    alone = detector.update(result.y_pred)
    assert [event.index for event in result.drift_events] == [a.index for a in alone.alarms] != []
    assert_array_equal(result.statistic, alone.statistic)


def test_false_alarms_cost_nothing():
    X, Y = drifting(9000, None, n_features=200, noise=2.0, drift=None)
    model = DriftAwareMultiLabel(None, Periodic(4000), buffer_size=100).fit(X, Y)
    assert [event.outcome for event in model.drift_events_] == ["dropped"] * 2
    assert_array_equal(model.predict_proba(X), OnlineLogistic().fit(X, Y).predict_proba(X))


def test_a_returning_concept_gets_its_old_model_back():
    X, Y = drifting(9000, (3000, 6000), n_features=100, noise=1.5, drift="recurring")
    for kept, outcome in ((3, "restored"), (0, "promoted")):
        model = DriftAwareMultiLabel(None, CSDD(), max_retired=kept).fit(X, Y)
        assert [event.outcome for event in model.drift_events_] == ["promoted", outcome]


def test_the_old_model_wins_its_place_back_after_a_burst():
    X, Y = drifting(9000, (6000, 6300), n_features=100, noise=1.5, drift="recurring")
    model = DriftAwareMultiLabel(None, Periodic(6050)).fit(X, Y)
    (event,) = model.drift_events_
    assert event.replaced_at < 6300 < event.reverted_at and "lost to an earlier" in str(event)
    assert_array_equal(model.predict_proba(X), OnlineLogistic().fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("detector", [LD3(), CSDD(), Periodic(2100)], ids=short_name)
def test_events_explain_themselves_and_are_logged(detector, caplog):
    X, Y = drifting()
    names = ["billing", "refund", "login", "crash", "praise"]
    with caplog.at_level(logging.INFO, "drift_sklearn"):
        model = DriftAwareMultiLabel(None, detector).fit(X, pd.DataFrame(Y, columns=names))
    (event,) = model.drift_events_
    change, column = event.changes[0], Y[:, names.index(event.changes[0].labels[0])]
    assert (change.after > change.before) == (column[2000:].mean() > column[:2000].mean())
    assert event.score_before > 0.85 > event.score_after
    assert f"row {event.index:,}" in str(event) and repr(change.labels[0]) in str(event)
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO", "INFO"]
    assert caplog.messages[-1] == str(event)


def test_events_name_mistakes_when_no_rate_moves():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    Y = X > 0
    Y[1000:, 0] = ~Y[1000:, 0]
    (event,) = DriftAwareMultiLabel(None, CSDD()).fit(X, Y).drift_events_
    assert (event.changes[0].labels, event.changes[0].source) == ((0,), "mispredicted")


def test_the_log_is_bounded():
    X, Y = drifting()
    model = DriftAwareMultiLabel(None, Periodic(100), max_events=3).fit(X, Y)
    assert [event.index for event in model.drift_events_] == [3799, 3899, 3999]


def test_switching_to_ignore_ends_a_challenge():
    X, Y = steady()
    model = DriftAwareMultiLabel(None, Periodic(2010)).fit(X[:2100], Y[:2100])
    assert model.drift_events_[0].outcome == "challenging"
    model.set_params(on_drift="ignore").partial_fit(X[2100:], Y[2100:])
    assert [(e.outcome, e.replaced_at) for e in model.drift_events_] == [("dropped", None)]


def test_a_1d_stream_adapts_too():
    X, Y = drifting(n_labels=3)
    y = np.array(["none", "a", "b", "c"])[np.where(Y.any(axis=1), Y.argmax(axis=1) + 1, 0)]
    model = DriftAwareMultiLabel(None, CSDD()).partial_fit(X, y, classes=np.unique(y))
    assert model.drift_events_[0].changes[0].labels[0] in set(y)
    assert model.score(X[3000:], y[3000:]) > 0.9


@pytest.mark.parametrize(
    "parameters",
    [
        {"on_drift": "retrain"},
        {"buffer_size": 0},
        {"batch_size": 0},
        {"batch_size": "large"},
        {"max_retired": -1},
        {"max_events": 0},
        {"random_state": "seed"},
        {"detector": "ld3"},
        {"detector": LD3},
        {"estimator": SGDClassifier},
        {"detector__window_size": 0},
        {"estimator__learning_rate": -1},
    ],
    ids=short_name,
)
def test_invalid_parameters_are_named(parameters):
    model = DriftAwareMultiLabel().set_params(**parameters)
    with pytest.raises((ValueError, TypeError), match=next(iter(parameters)).split("__")[-1]):
        model.fit(*drifting())
    assert not hasattr(model, "classes_")
