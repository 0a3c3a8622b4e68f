import numpy as np
import pytest
from helpers import drifting, short_name, slices, through_pickle
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic


def rows_seen(model):
    return [detector.n_rows_seen_ for _, detector in model.detector_.detectors_]


def counting_model(X, Y):
    detector = AnyOf([("free", LD3()), ("supervised", CSDD())])
    return DriftAwareMultiLabel(None, detector, on_drift="ignore").fit(X[:100], Y[:100])


@pytest.mark.parametrize("detector", [LD3(), LabelScan()], ids=short_name)
@pytest.mark.parametrize("policy", ["challenge", "refit", "reset"])
def test_an_alarm_needs_no_labels_and_adaptation_follows_when_they_come(detector, policy):
    X, Y = drifting(6000, (4000,), change="frequencies")
    Y[4000:] = Y[4000:, ::-1]
    model = DriftAwareMultiLabel(None, detector, on_drift=policy).fit(X[:2500], Y[:2500])
    expected = model.predict(X[2500:])
    assert_array_equal(model.monitor(X[2500:]), expected)
    (event,) = model.drift_events_
    assert 4000 < event.index < 4600 and abs(event.start - 4000) < 100
    assert (event.outcome, event.score_after, model.n_samples_seen_) == ("waiting", None, 2500)

    model.partial_fit(X[2500:3900], Y[2500:3900])
    assert event.outcome == "waiting"
    twin = through_pickle(model)
    model.partial_fit(X[3900:], Y[3900:])
    assert model.drift_events_ == [event] and event.replaced_at == 5999
    assert event.score_after < 0.7 < model.score(X[4000:], Y[4000:])
    for rows in slices(2100, seed=0):
        twin.partial_fit(X[3900:][rows], Y[3900:][rows])
    assert twin.drift_events_ == [event]
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_labels_may_come_shuffled_in_part_and_in_another_form():
    X, Y = drifting()
    X[abs(X) < 0.3] = 0
    X[500:520] = X[499]
    model = counting_model(X, Y)
    model.monitor(X[100:1000])
    mixed = np.random.default_rng(0).permutation(np.r_[400:700, 1000:1200])
    model.partial_fit(sparse.csr_array(X[mixed].astype(np.float32)), Y[mixed])
    assert rows_seen(model) == [1200, 600]
    model = through_pickle(model).partial_fit(X[100:400], Y[100:400])
    assert rows_seen(model) == [1200, 900]


@pytest.mark.parametrize("policy", ["challenge", "refit", "reset"])
def test_a_timer_keeps_time_under_delay(policy):
    X, Y = drifting()
    model = DriftAwareMultiLabel(None, Periodic(700), on_drift=policy)
    events = evaluate_prequential(model, X, Y, delay=1000).drift_events
    assert [event.index for event in events] == list(range(699, 4000, 700))
    assert "waiting" not in {event.outcome for event in events}


@pytest.mark.parametrize("detector", [LD3(), CSDD(), LabelScan()], ids=short_name)
def test_adaptation_helps_under_delay(detector):
    X, Y = drifting(7000, (4000,))
    bare = evaluate_prequential(OnlineLogistic(), X, Y, delay=500)
    result = evaluate_prequential(DriftAwareMultiLabel(None, detector), X, Y, delay=500)
    (event,) = result.drift_events
    assert abs(event.start - 4000) < 30 and event.replaced_at > 4500
    assert result.scores["f1_micro"] > bare.scores["f1_micro"] + 0.01


@pytest.mark.filterwarnings("ignore:The stream ended")
@pytest.mark.parametrize("batch_size", ["auto", 40])
def test_delay_hides_the_labels_in_between(batch_size):
    X, Y = drifting(600, (300,))
    options = {"delay": 100, "batch_size": batch_size}
    honest = evaluate_prequential(DriftAwareMultiLabel(), X, Y, **options)
    Y[200:] = 1 - Y[200:]
    altered = evaluate_prequential(DriftAwareMultiLabel(), X, Y, **options)
    assert_array_equal(altered.y_pred[:301], honest.y_pred[:301])
    assert (altered.y_pred[301:400] != honest.y_pred[301:400]).any()
    assert honest.estimator.n_samples_seen_ == 600


def test_monitor_needs_a_model():
    with pytest.raises(NotFittedError):
        DriftAwareMultiLabel().monitor([[1.0]])
    with pytest.raises(NotFittedError):
        print(DriftAwareMultiLabel().drift_events_)


def test_served_takes_the_tags_that_another_process_gave():
    texts = ["refund", "login"]
    model = DriftAwareMultiLabel().fit(texts * 30, [["billing"], ["account"]] * 30)
    served = [["account"], []]
    assert (
        model.monitor(texts, ids=[1, 2], time=["2025-01-02", "2025-01-01"], served=served) == served
    )
    assert model.test_then_train(texts, [["billing"], ["account"]], ids=[1, 2]).y_pred == served
    for bad, message in (([["acount"], []], "not in label_names_"), ([[]], "has 1 rows")):
        with pytest.raises(ValueError, match=message):
            model.monitor(texts, served=bad)
    assert model.report().n_pending == 0
