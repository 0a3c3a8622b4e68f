"""Rows that are known by their ids or their features, and dated."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
import streams
from helpers import drifting, micro_f1, steady, through_pickle, through_skops
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import CSDD, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic, WindowedClassifier
from drift_sklearn.wrapper import _index

HOURS = pd.date_range("2026-01-01", periods=4000, freq="h")


def started(X, Y, n_rows=500, **options):
    return DriftAwareMultiLabel(**options).fit(X[:n_rows], Y[:n_rows])


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        pd.Series,
        pl.Series,
        lambda ids: [str(k) for k in ids],
        lambda ids: np.array(ids, float),
    ],
)
def test_ids_of_any_kind_find_rows_whose_features_changed(form):
    X, Y = steady()
    model, ids = started(X, Y), list(range(100))
    served = model.monitor(X[500:600], ids=ids)
    result = model.test_then_train(X[500:600][::-1] + 1, Y[500:600][::-1], ids=form(ids[::-1]))
    assert_array_equal(result.y_pred, served[::-1])
    assert (model.report().n_pending, model.detector_.detectors_[0][1].n_rows_seen_) == (0, 600)


@pytest.mark.parametrize(("at_serving", "at_labelling"), [(range(50), None), (None, range(50))])
def test_ids_may_be_given_on_one_side_only(at_serving, at_labelling):
    X, Y = steady()
    model = started(X, Y)
    model.monitor(X[500:550], ids=at_serving)
    assert model.partial_fit(X[500:550], Y[500:550], ids=at_labelling).report().n_pending == 0


def test_an_id_counts_once_however_often_it_is_served_or_labelled():
    X, Y = steady()
    model, twin = started(X, Y), started(X, Y)
    twin.monitor(X[500:503], ids=["a", "b", "c"])
    twin.partial_fit(X[500:503], Y[500:503], ids=["a", "b", "c"])
    rows = [500, 501, 500, 502]
    assert_array_equal(model.monitor(X[rows], ids=["a", "b", "a", "c"]), model.predict(X[rows]))
    model.monitor(X[[501]], ids=["b"])
    wrong_at_first = np.vstack([1 - Y[[500]], Y[[501, 500, 502]]])
    model.partial_fit(X[rows], wrong_at_first, ids=["a", "b", "a", "c"])
    model.partial_fit(X[500:502], Y[500:502], ids=["a", "b"]).monitor(X[[502]], ids=["c"])
    assert model.n_samples_seen_ == 503
    assert model.report().to_dict() == twin.report().to_dict()
    assert_array_equal(model.predict_proba(X), twin.predict_proba(X))


@pytest.mark.parametrize(
    "estimator", [None, WindowedClassifier(DecisionTreeClassifier(), frozen=True)]
)
def test_corrections_replace_labels_in_scores_and_refits(estimator):
    X, Y = steady()
    model, ids = (
        DriftAwareMultiLabel(estimator, Periodic(960), on_drift="refit", random_state=0),
        np.arange(1000),
    )
    served = model.test_then_train(X[:900], 1 - Y[:900], ids=ids[:900]).y_pred
    model.partial_fit(X[:900], Y[:900], ids=ids[:900])
    assert model.n_samples_seen_ == 900
    assert model.report().served_score == pytest.approx(micro_f1(Y[:900], served))
    model.partial_fit(X[900:1000], Y[900:1000], ids=ids[900:])
    assert model.drift_events_[0].outcome == "refitted"
    assert micro_f1(Y[1000:], model.predict(X[1000:])) > 0.8


def test_an_events_scores_are_of_what_was_served_and_follow_corrections():
    X, Y = drifting()
    model, ids = started(X, Y, 1000, detector=CSDD()), np.arange(4000)
    served = np.vstack([Y[:1000], model.monitor(X[1000:], ids=ids[1000:])])
    (event,) = model.partial_fit(X[1000:], Y[1000:], ids=ids[1000:]).drift_events_
    rows = slice(event.start, event.index + 1)
    assert event.score_after == pytest.approx(micro_f1(Y[rows], served[rows]))
    model.partial_fit(X[rows], served[rows], ids=ids[rows])
    assert event.score_after == 1


def test_late_labels_are_learned_in_the_order_of_serving():
    X, Y = steady()
    models, grouped = [started(X, Y), started(X, Y)], 500 + np.lexsort(Y[500:2000].T)
    for model, rows in zip(models, (np.arange(500, 2000), grouped), strict=True):
        model.monitor(X[500:2000])
        model.partial_fit(X[rows], Y[rows])
    assert_array_equal(*(model.predict_proba(X) for model in models))


def test_a_refit_waits_for_enough_rows_since_the_change():
    X, Y = drifting(6000, (4000,), change="frequencies")
    model = started(X, Y, 3000, on_drift="refit")
    model.monitor(X[3000:])
    (event,) = model.drift_events_
    for n_labelled, row in enumerate(np.random.default_rng(0).permutation(np.arange(4000, 6000))):
        if model.partial_fit(X[[row]], Y[[row]]).drift_events_[0].outcome != "waiting":
            assert n_labelled >= 299
            break
    assert event.outcome == "refitted"


def discrete(n_rows, point):
    rng = np.random.default_rng(1)
    X = (rng.random((n_rows, 7)) < 0.45).astype(int)
    old, new = rng.normal(size=(2, 7, 8)) * 3
    return X, np.where(np.arange(n_rows)[:, None] < point, (X - 0.45) @ old, (X - 0.45) @ new) > 1


@pytest.mark.parametrize(("n_labelled", "delay"), [(100, 2000), (20, 0), (20, 2000), (1, 0)])
def test_equal_rows_do_not_misplace_an_event(n_labelled, delay):
    X, Y = discrete(40_000, 30_000)
    model = started(X, Y, 3000, detector=CSDD())
    for row in range(3000, len(Y), 100):
        model.monitor(X[row : row + 100])
        if (late := row - delay) >= 3000:
            model.partial_fit(X[late : late + n_labelled], Y[late : late + n_labelled])
    assert abs(model.drift_events_[-1].start - 30_000) < 200 + 1000 / n_labelled


@pytest.mark.parametrize("are_equal", [False, True])
def test_rows_whose_labels_never_come_blind_nobody_and_are_forgotten(are_equal, monkeypatch):
    monkeypatch.setattr(_index, "CAPACITY", 2**14)
    X, Y = discrete(60_000, 57_000) if are_equal else drifting(60_000, (57_000,))
    model = started(X, Y, 3000, detector=LabelScan())
    for row in range(3000, 50_000, 1000):
        model.monitor(X[row : row + 1000])
    assert model.report().n_pending == 2**14
    assert len(through_pickle(model)._learner.log.served_after(0)) == 2**14 + 3000
    start = model.partial_fit(X[50_000:], Y[50_000:]).drift_events_[-1].start
    assert abs(start - 57_000) < (1500 if are_equal else 50)


PARIS = HOURS.tz_localize("UTC").tz_convert("Europe/Paris")


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        *(
            (form, HOURS)
            for form in (
                HOURS,
                pd.Series(HOURS),
                HOURS.to_numpy("datetime64[s]"),
                pl.Series(HOURS.to_numpy()),
            )
        ),
        (list(HOURS.to_pydatetime()), HOURS),
        (list(HOURS.strftime("%Y-%m-%d %H:%M")), HOURS),
        (list(HOURS.date), HOURS.floor("D")),
        (pl.Series(HOURS.to_numpy()).dt.date(), HOURS.floor("D")),
        (PARIS, PARIS),
        (pd.Series(PARIS), PARIS),
        (
            pl.Series(HOURS.to_numpy())
            .dt.replace_time_zone("UTC")
            .dt.convert_time_zone("Europe/Paris"),
            PARIS,
        ),
        (
            HOURS.tz_localize(timezone(timedelta(hours=5))),
            HOURS.tz_localize(timezone(timedelta(hours=5))),
        ),
    ],
)
def test_events_have_dates_from_times_of_any_kind(time, expected):
    model = DriftAwareMultiLabel().fit(*drifting(), time=time)
    for (event,) in (model.drift_events_, through_skops(model).drift_events_):
        assert (event.time, event.start_time) == (expected[event.index], expected[event.start])
        assert event.time.utcoffset() == expected[event.index].utcoffset()
        assert f"({expected[event.index]:%Y-%m-%d}" in str(event)


def test_one_time_serves_a_batch_and_a_served_row_keeps_its_date():
    X, Y = drifting()
    model, now = started(X, Y, 1500), datetime(2026, 7, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
    model.monitor(X[1500:], time=now)
    model.partial_fit(X[1500:], Y[1500:], time=datetime(2026, 8, 1, tzinfo=UTC))
    assert model.drift_events_[0].time == now


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ids": [1, 2]}, "ids has 2 values"),
        ({"ids": [1, None, 3]}, "row 1 has None"),
        ({"ids": [1, 2.5, 3]}, "strings or integers"),
        ({"time": [date(2026, 1, 1)] * 2}, "time has 2 values"),
        ({"time": pd.to_datetime(["2026-01-01", None, "2026-01-01"])}, "no value"),
        ({"time": [1, 2, 3]}, "pandas.to_datetime"),
        ({"time": ["01/02/2026"] * 3}, "01/02/2026"),
    ],
)
def test_bad_ids_and_times_change_nothing(options, cause):
    X, Y = steady()
    model = started(X, Y)
    before = deep_hash(model)
    for call in (
        lambda: model.monitor(X[:3], **options),
        lambda: model.partial_fit(X[:3], Y[:3], **options),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
    assert deep_hash(model) == before


def test_a_bare_learner_refuses_ids():
    with pytest.raises(TypeError, match="takes no ids"):
        OnlineLogistic().partial_fit([[1.0]], [[1, 0]], ids=[1])


def test_a_delay_in_time_equals_the_same_delay_in_rows():
    X, Y = drifting()
    by_time = evaluate_prequential(
        DriftAwareMultiLabel(), X, Y, time=HOURS, delay=timedelta(hours=201)
    )
    by_rows = evaluate_prequential(DriftAwareMultiLabel(), X, Y, delay=200)
    assert_array_equal(by_time.y_pred, by_rows.y_pred)
    assert by_time.drift_events[0].time == HOURS[by_rows.drift_events[0].index]
    with pytest.raises(ValueError, match="needs time"):
        evaluate_prequential(DriftAwareMultiLabel(), X, Y, delay=timedelta(days=1))


@pytest.mark.real_data
def test_a_messy_reuters_feed_gives_the_events_of_a_tidy_one():
    texts, tags, dates = streams.dated("reuters")
    days, rng = dates.astype("datetime64[D]"), np.random.default_rng(0)
    edited = np.where(rng.random(len(texts)) < 0.3, texts + " (updated)", texts)

    def run(labelled_texts, is_messy):
        model = DriftAwareMultiLabel().fit(texts[:500], tags[:500], time=dates[:500])
        for day in np.arange(days[500], days[-1] + 15):
            if len(rows := 500 + np.flatnonzero(days[500:] == day)):
                model.monitor(texts[rows], ids=rows, time=dates[rows])
            rows = 500 + np.flatnonzero(days[500:] == day - 14)
            for part in (
                [rng.permutation(rows), rng.permutation(rows)[::10]] if is_messy else [rows]
            ):
                if len(part):
                    model.partial_fit(labelled_texts[part], tags[part], ids=part)
        assert (model.n_samples_seen_, model.report().n_pending) == (len(texts), 0)
        return through_pickle(model).drift_events_

    tidy, messy = run(texts, False), run(edited, True)
    assert messy == run(edited, False) != []
    assert [(e.index, e.time, e.start_time) for e in messy if e.detector == "LabelScan (true)"] == [
        (e.index, e.time, e.start_time) for e in tidy if e.detector == "LabelScan (true)"
    ]
