"""An event means a change that lasted, or a swap."""

import numpy as np
import pytest
from helpers import as_tags, drifting, short_name, steady, tickets
from river.drift import KSWIN

from drift_sklearn import (
    CSDD,
    LD3,
    AllRound,
    DriftAwareMultiLabel,
    LabelScan,
    Periodic,
    RiverDetector,
)
from drift_sklearn.datasets import make_drifting_stream


def bursty(X, Y, seed):
    """Make every 100 rows a day, on one in four of which a single label takes over."""
    rng, days = np.random.default_rng(seed), []
    for _ in range(len(Y) // 100):
        pool = np.flatnonzero(Y[:, rng.integers(Y.shape[1])]) if rng.random() < 0.25 else len(Y)
        days.append(rng.choice(pool, 100))
    return X[np.concatenate(days)], Y[np.concatenate(days)]


@pytest.mark.parametrize(
    "detector", [None, LD3(), CSDD(), LabelScan(), LabelScan("true")], ids=short_name
)
def test_bursts_and_repeated_rows_are_no_events(detector):
    X, Y = steady(40_000, noise=1.5)
    rows = np.arange(40_000) // 5
    for stream in (bursty(X, Y, 0), (X[rows], Y[rows])):
        events = DriftAwareMultiLabel(None, detector).fit(*stream).drift_events_
        # Day two is the first burst, and nothing can tell that one from a change.
        assert [event.start for event in events] in ([], [100])


def test_a_change_among_bursts_is_found_and_mended_quickly():
    X, Y = bursty(*steady(20_000), 0)
    Y[15_000:] = Y[15_000:, ::-1]
    event = DriftAwareMultiLabel().fit(X, Y).drift_events_[-1]
    assert abs(event.start - 15_000) < 50 and event.replaced_at < 15_400


@pytest.mark.parametrize(
    "detector",
    [
        Periodic(300),
        RiverDetector(KSWIN(alpha=0.05, seed=0), "f1"),
        LD3(100, false_alarm_rate=None),
        CSDD(false_alarm_rate=None),
    ],
    ids=short_name,
)
def test_timers_and_published_rules_keep_every_alarm(detector):
    X, Y = bursty(*steady(3000, noise=1.5), 0)
    result = DriftAwareMultiLabel(None, detector, on_drift="ignore").test_then_train(X, Y)
    assert (
        [e.index for e in result.events]
        == [a.index for a in detector.update(result.y_pred, Y).alarms]
        != []
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_slide_is_one_event_that_says_how_far_it_has_gone(seed):
    options = {
        "change": "frequencies",
        "drift": "incremental",
        "width": 20_000,
        "drift_points": [3000],
    }
    stream = make_drifting_stream(26_000, **options, random_state=seed)
    (event,) = DriftAwareMultiLabel().fit(stream.data, stream.target).drift_events_
    change = max(event.changes, key=lambda one: abs(one.after - one.before))
    column = stream.target[:, change.labels].all(axis=1)
    assert abs(change.before - column[:3000].mean()) < 0.05
    assert abs(change.after - column[event.until - 1500 : event.until].mean()) < 0.05
    assert event.until > 17_000 and "was still going on" in str(event)


@pytest.mark.parametrize("seed", [1, 4])
def test_late_labels_do_not_take_a_slide_back_in_time(seed):
    options = {"change": "frequencies", "drift": "incremental", "width": 10_000}
    stream = make_drifting_stream(16_000, **options, drift_points=[5000], random_state=seed)
    X, Y, ends = stream.data, stream.target, {}
    model = DriftAwareMultiLabel().fit(X[:2000], Y[:2000])
    for rows in np.arange(2000, 16_000).reshape(-1, 100):
        model.monitor(X[rows], ids=rows)
        if (late := rows - 4000)[0] >= 2000:
            model.partial_fit(X[late], Y[late], ids=late)
        for event in model.drift_events_:
            end = event.until or event.index
            assert end >= ends.get(event.index, event.index)
            ends[event.index] = end
    assert max(ends.values()) > 11_000


def test_two_steps_the_same_way_are_two_events():
    rng = np.random.default_rng(0)
    Y = rng.random((12_000, 2)) < np.repeat([[0.1, 0.3], [0.4, 0.3], [0.8, 0.3]], 4000, axis=0)
    events = DriftAwareMultiLabel().fit(rng.normal(size=(12_000, 3)) + Y[:, :1], Y).drift_events_
    assert [round(event.start, -2) for event in events] == [4000, 8000]


def test_a_tag_that_vanishes_is_named_as_such():
    texts, Y = tickets(20_000)
    kept = (Y[:, 5] == 0) | (np.arange(20_000) < 10_000)
    (event,) = DriftAwareMultiLabel().fit(texts[kept], as_tags(Y[kept])).drift_events_
    assert "'f' vanished" in str(event)


def test_an_event_says_which_detector_spoke_with_and_without_labels():
    X, Y = drifting(6000, (4000,), change="frequencies")
    model = DriftAwareMultiLabel().fit(X[:3000], Y[:3000])
    model.monitor(X[3000:])
    assert model.drift_events_[0].detector in ("LD3", "LabelScan (predicted)")
    assert model.partial_fit(X[3000:], Y[3000:]).n_alarms_dismissed_ > 0
    (event,) = model.drift_events_
    moved = abs(X[4000:].mean(axis=0) - X[:4000].mean(axis=0)) / X.std(axis=0)
    named = [feature.name for feature in event.features]
    assert moved.argmax() in named and moved[named].min() > 0.4
    assert DriftAwareMultiLabel().fit(*drifting()).drift_events_[0].detector == "CSDD"


def test_the_default_is_not_blind_after_a_swap():
    X, Y = drifting(5000, (3000, 3500), n_labels=10, n_features=50, noise=1.0)
    starts = [event.start for event in DriftAwareMultiLabel().fit(X, Y).drift_events_]
    assert np.allclose(starts, [3000, 3500], atol=40)


def test_ld3s_names_tune_the_defaults_ld3():
    model = DriftAwareMultiLabel().set_params(
        detector__window_size=100, detector__false_alarm_rate=4e-4
    )
    members = dict(model.fit(*steady(200)).detector_.detectors_)
    assert members["LD3"].window_size == 100 and isinstance(model.detector, AllRound)
    assert sum(one.false_alarm_rate for one in members.values()) == pytest.approx(4e-4)
