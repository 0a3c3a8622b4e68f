"""Severities, the status, and the figures that events state."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, drifting, micro_f1, slices, steady, through_pickle, tickets
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import CSDD, DriftAwareMultiLabel, DriftDetector, Periodic
from drift_sklearn.learners import OnlineLogistic


class Silent(DriftDetector):
    def start(self, n_labels):
        pass

    def observe(self, y_pred, y_true):
        return False, False, 0.0


class Brittle(DecisionTreeClassifier):
    def fit(self, X, y, sample_weight=None):
        if (X[:, 0] > 100).any():
            raise RuntimeError("out of range")
        return super().fit(X, y, sample_weight)


def frozen(X, Y, **params):
    trained = FrozenEstimator(OnlineLogistic().fit(X, Y))
    return DriftAwareMultiLabel.from_fitted(trained, companion=None, **params)


def shifting_topics(n_rows=9000):
    """Return tickets of which those with the first tag grow rare after 4,000 rows."""
    texts, Y = tickets(2 * n_rows)
    numbers = np.arange(len(Y))
    texts[Y[:, 0] == 1] += " invoice"
    kept = np.flatnonzero((numbers < 4000) | (Y[:, 0] == 0) | (numbers % 5 == 0))[:n_rows]
    return texts[kept], Y[kept]


def plain(report):
    found = report.to_dict()
    for event in found["events"]:
        del event["refit_seconds"]
    return found


def test_a_lasting_loss_is_one_act_event_that_is_open_until_it_ends(caplog):
    X, Y = steady(12_000)
    Y[5000:8000] = Y[5000:8000, ::-1]
    model, ids = frozen(X[:2000], Y[:2000]), [f"T-{k}" for k in range(12_000)]

    def report_at(start, stop):
        return model.partial_fit(X[start:stop], Y[start:stop], ids=ids[start:stop]).report()

    assert [report_at(*rows).status for rows in ((2000, 5000), (5000, 5200))] == ["ok", "watch"]
    report = report_at(5200, 6000)
    (event,) = report.events
    assert (report.status, event["severity"], event["is_open"]) == ("act", "act", True)
    assert (
        str(report).startswith(f"Status: act. {event['title']}") and report.labels[0]["attention"]
    )
    assert not re.search("challenger|AllRound|CSDD|LD3|LabelScan", str(report))
    rows = [ids.index(one) for one in event["examples"]]
    assert len(rows) == 5 and (model.predict(X[rows]) != Y[rows]).any(axis=1).all()
    assert [report_at(*rows).status for rows in ((6000, 8000), (8000, 8600))] == ["act", "ok"]
    events = report_at(8600, 12_000).events
    assert [one["severity"] for one in events].count("act") == 1 and not events[0]["is_open"]
    assert [one.levelname for one in caplog.records] == ["WARNING", "ERROR"]


def test_a_loss_that_the_model_mends_is_a_dip():
    report = DriftAwareMultiLabel().fit(*drifting(5000)).report()
    (event,) = report.events
    assert (report.status, event["severity"], event["is_open"]) == ("ok", "watch", False)


def test_a_shift_in_topics_that_costs_nothing_is_ok_and_no_warning(caplog):
    texts, Y = shifting_topics()
    with caplog.at_level(logging.INFO, "drift_sklearn"):
        report = DriftAwareMultiLabel().fit(texts, as_tags(Y)).report()
    (event,) = report.events
    assert report.status == event["severity"] == "ok" and event["examples_are_rows"]
    assert {one.levelname for one in caplog.records} == {"INFO"}


def test_broken_labels_call_for_action_until_they_are_mended():
    X, Y = steady(5000)
    model = DriftAwareMultiLabel().fit(X[:3000], Y[:3000])
    report = model.partial_fit(X[3000:3500], 0 * Y[3000:3500]).report()
    assert report.status == "act" and "broken" in report.reason
    assert min(report.events[0]["examples"]) > 2990
    report = model.partial_fit(X[3500:], Y[3500:]).report()
    assert (report.status, report.events[0]["severity"]) == ("ok", "act")


def test_a_failed_refit_calls_for_action():
    X, Y = steady(1500)
    X[1000:1010, 0] = 1000
    model = DriftAwareMultiLabel(Brittle(max_depth=4), Periodic(1200), on_drift="refit")
    report = model.partial_fit(X[:1000], Y[:1000]).partial_fit(X[1000:], Y[1000:]).report()
    assert report.events[-1]["outcome"] == "failed" and report.status == "act"


def test_so_does_one_that_no_event_called_for():
    X, Y = steady(3000)
    X[100, 0] = 1000
    model = DriftAwareMultiLabel(Brittle(max_depth=4), Silent()).partial_fit(X[:100], Y[:100])
    report = model.partial_fit(X[100:], Y[100:]).report()
    assert not report.events and (report.status, report.reason[-7:]) == ("act", "failed.")


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_score_that_sinks_without_an_event_is_not_ok(is_slow):
    X, Y = steady(40_000)
    model, rows = frozen(X[:2000], Y[:2000], detector=Silent()), np.arange(40_000)
    chances = rows / 100_000 if is_slow else 0.4 * (rows > 39_000)
    X[np.random.default_rng(0).random(40_000) < chances] = X.mean(axis=0)
    report = model.partial_fit(X, Y).report()
    assert not report.events and report.status != "ok" and "sunk" in report.reason


def test_the_status_is_not_ok_while_nobody_checks():
    X, Y = steady(9000, noise=1)
    model = DriftAwareMultiLabel().fit(X[:3000], Y[:3000])
    assert model.report().status == "ok"
    served, twin = model.monitor(X[3000:]), through_pickle(model)
    assert model.report().status == "watch" and "No true tags" in model.report().reason
    report = twin.partial_fit(X[3000:], served).report()
    assert report.status == "watch" and "Nobody" in report.reason


def test_a_note_on_the_parameters_is_not_ok():
    texts, Y = tickets(1000)
    report = DriftAwareMultiLabel(threshold={"refund": 0.3}).fit(texts, as_tags(Y)).report()
    assert report.status == "watch" and [report.reason] == report.notes


def test_corrections_take_back_a_loss():
    X, Y = steady(6000)
    wrong = np.vstack([Y[:4000], Y[4000:, ::-1]])
    model = frozen(X[:2000], Y[:2000], detector=CSDD(), check_labels=False)
    assert model.partial_fit(X, wrong, ids=range(6000)).report().status == "act"
    report = model.partial_fit(X[4000:], Y[4000:], ids=range(4000, 6000)).report()
    assert report.status == "ok" and all(one["severity"] == "ok" for one in report.events)


@pytest.mark.parametrize("delay", [0, 700])
@pytest.mark.parametrize("threshold", [0.5, "f1_micro"])
def test_each_share_is_that_of_the_rows_and_dates_that_are_stated(threshold, delay):
    (texts, Y), dates = shifting_topics(), pd.date_range("2026-01-01", periods=9000, freq="h")
    model, served = DriftAwareMultiLabel(threshold=threshold), np.zeros_like(Y)
    served[:1000] = model.test_then_train(texts[:1000], Y[:1000], time=dates[:1000]).y_pred
    for row in range(1000, 9000, 100):
        new, late = slice(row, row + 100), slice(row - delay, row - delay + 100)
        served[new] = model.monitor(texts[new], ids=range(9000)[new], time=dates[new])
        if late.start >= 1000:
            model.partial_fit(texts[late], Y[late], ids=range(9000)[late])
    (event,) = model.report().events
    assert event["changes"] and event["features"]
    tables = {"true": Y, "predicted": served, "mispredicted": served != Y}
    for name, side in event["compared"].items():
        rows = slice(side["start"], side["stop"])
        assert [side["start_time"], side["stop_time"]] == list(dates[rows][[0, -1]])
        assert f"{side['start']:,} to {side['stop'] - 1:,}" in event["text"]
        assert event[f"score_{name}"] == pytest.approx(micro_f1(Y[rows], served[rows]))
        for change in event["changes"]:
            assert change[name] == tables[change["source"]][rows, change["labels"]].all(1).mean()
        for word in event["features"]:
            assert word[name] == np.mean([word["name"] in text.split() for text in texts[rows]])


@pytest.mark.parametrize("n_features", [12, 100])
def test_calls_readers_and_saving_change_nothing(n_features, caplog):
    X, Y = drifting(30_000, (3000, 9000), n_features, change="frequencies")
    Y[6000:26_000] = Y[6000:26_000, ::-1]
    found = []
    for cuts in ([slice(0, 30_000)], slices(30_000, 0, 40)):
        model = frozen(X[:2000], Y[:2000])
        caplog.clear()
        for number, rows in enumerate(cuts):
            model.partial_fit(X[rows], Y[rows]).report()
            model = through_pickle(model) if number % 5 == 1 else model
        found.append((plain(model.report())["events"], model.report().reason, caplog.messages))
    assert found[0] == found[1] and len(found[0][0]) > 2


@pytest.mark.parametrize(("prefix", "status"), [("", "ok"), ("#", "watch")])
def test_labels_that_come_back_under_other_ids_are_pointed_out(prefix, status):
    X, Y = steady(3000)
    model = DriftAwareMultiLabel().fit(X[:1500], Y[:1500])
    for rows in np.arange(1500, 3000).reshape(-1, 100):
        model.monitor(X[rows], ids=rows)
        model.partial_fit(X[rows], Y[rows], ids=[f"{prefix}{row}" for row in rows])
    report = model.report()
    assert (report.status, "same ids" in report.advice) == (status, bool(prefix))


def test_a_tag_that_was_renamed_upstream_brings_that_advice():
    X, Y = steady(6000)
    tags = as_tags(Y[:3000]) + as_tags(Y[3000:], "zbcde")
    events = DriftAwareMultiLabel().fit(X, tags).drift_events_
    assert any("rename_labels" in event.advice for event in events)


def test_a_renamed_tag_does_not_hide_the_advice_on_a_failed_refit():
    X, Y = steady(5000)
    X[3000, 0] = 1000
    tags = as_tags(Y[:3000]) + as_tags(Y[3000:], "zbcde")
    model = DriftAwareMultiLabel.from_fitted(
        Brittle(max_depth=6, random_state=0).fit(X[:2000], Y[:2000]),
        X[:2000],
        tags[:2000],
        label_names=list("abcde"),
    )
    events = model.partial_fit(X[2000:], tags[2000:]).drift_events_
    failed = [event for event in events if event.outcome == "failed"]
    assert any(("z",) in [one.labels for one in event.changes] for event in failed)
    assert all("Find the error" in event.advice for event in failed)


def test_a_change_within_the_history_stops_asking_for_labels():
    X, Y = steady(6000)
    Y[1950:, 0] = 1
    trained = FrozenEstimator(OnlineLogistic().fit(X[:1900], Y[:1900]))
    model = DriftAwareMultiLabel.from_fitted(trained, X[:2000], Y[:2000], companion=None)
    event = model.partial_fit(X[2000:], Y[2000:]).report().events[0]
    assert event["start"] < 2000 and not event["is_open"]
    assert "no earlier score" in event["title"] and "recent score" in event["advice"]
