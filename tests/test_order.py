"""The order in which rows are learned: that of time, or a shuffled one for a sorted file."""

import signal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import streams
from helpers import as_tags, drifting, steady, tickets, yeast_labels
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._input.grouping import is_grouped_by_label
from drift_sklearn._input.space import LabelSpace
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.learners._protocol import in_steps
from drift_sklearn.plotting._curves import curve_of

HOURS = np.datetime64("2026-01-01T00") + np.arange(4000)
DAYS = HOURS.astype("datetime64[D]")


def assert_same_model(model, expected, X):
    assert_array_equal(model.label_names_, expected.label_names_)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("method", ["fit", "partial_fit", "test_then_train"])
@pytest.mark.parametrize("kind", [DriftAwareMultiLabel, OnlineLogistic])
@pytest.mark.parametrize(
    ("time", "rows"),
    [
        (HOURS, np.arange(600)[::-1]),
        (DAYS, np.arange(600)[::-1]),
        (HOURS, np.random.default_rng(0).permutation(600)),
        (DAYS, np.r_[240:600, 0:240]),
    ],
    ids=["newest first", "with ties", "at random", "two exports"],
)
def test_a_dated_history_gives_the_model_of_the_sorted_one(time, rows, kind, method):
    X, Y = tickets(600)
    model, expected = kind(), kind()
    getattr(model, method)(X[rows], as_tags(Y[rows]), time=time[rows])
    getattr(expected, method)(X, as_tags(Y), time=time[:600])
    assert_same_model(model, expected, X)


@pytest.mark.parametrize(
    "form",
    [
        sparse.coo_matrix,
        pd.DataFrame,
        pl.DataFrame,
        lambda Y: np.ma.array(Y, mask=np.outer(Y[:, 0], [0, 1, 0, 0, 0])),
        lambda Y: pd.Series(as_tags(Y), index=np.arange(len(Y))[::-1]),
        lambda Y: pa.array(as_tags(Y)),
        lambda Y: pd.Series(Y[:, 0]),
    ],
)
def test_labels_of_any_form_move_with_their_rows(form):
    X, Y = steady(300)
    model = DriftAwareMultiLabel().fit(X[::-1], form(Y[::-1]), time=DAYS[:300][::-1])
    assert_same_model(model, DriftAwareMultiLabel().fit(X, form(Y)), X)


def test_a_trained_model_keeps_its_history_oldest_first():
    X, Y = drifting(1500, (900,))
    trained = OneVsRestClassifier(LogisticRegression()).fit(X[:800], Y[:800])
    models = [
        DriftAwareMultiLabel.from_fitted(
            trained, X[:800][::step], Y[:800][::step], time=DAYS[:800][::step]
        ).partial_fit(X[800:], Y[800:])
        for step in (-1, 1)
    ]
    assert_same_model(*models, X)


@pytest.mark.parametrize("kind", [DriftAwareMultiLabel, OnlineLogistic])
def test_answers_are_in_the_callers_order_also_beside_rows_that_count_as_not_sent(kind):
    X, Y = steady(400)
    weights, rows = np.arange(400) % 7 / 3, np.random.default_rng(0).permutation(400)
    mixed, tidy = (
        kind()
        .fit(X[:50], Y[:50])
        .test_then_train(X[one], Y[one], time=HOURS[one], sample_weight=weights[one])
        for one in (rows, np.arange(400))
    )
    assert_array_equal(mixed.y_pred, tidy.y_pred[rows])
    assert_array_equal(mixed.y_proba, tidy.y_proba[rows])


def test_of_two_rows_with_one_id_the_later_in_time_counts():
    X, Y = steady(60)
    model, twin = (DriftAwareMultiLabel().fit(X[:50], Y[:50]) for _ in range(2))
    labels = np.vstack([Y[[50, 51]], 1 - Y[50]])
    result = model.test_then_train(X[[50, 51, 50]], labels, ids=[1, 2, 1], time=HOURS[[2, 1, 0]])
    assert_array_equal(result.y_proba, twin.test_then_train(X[50:52], Y[50:52]).y_proba[[0, 1, 0]])
    assert_same_model(model, twin, X)


@pytest.mark.parametrize("is_served_elsewhere", [False, True])
def test_rows_that_are_served_newest_first_are_learned_oldest_first(is_served_elsewhere):
    X, Y = steady(900)
    models = [DriftAwareMultiLabel(threshold="f1_micro").fit(X[:300], Y[:300]) for _ in range(2)]
    for model, rows in zip(models, (np.arange(899, 299, -1), np.arange(300, 900)), strict=True):
        served = model.predict_proba(X[rows]) if is_served_elsewhere else None
        answer = model.monitor(X[rows], ids=rows, time=DAYS[rows], served=served)
        assert_array_equal(answer, model.predict(X[rows]))
        model.partial_fit(X[rows], Y[rows], ids=rows)
    assert_same_model(*models, X)
    assert models[0].report().to_dict() == models[1].report().to_dict()


@pytest.mark.parametrize("delay", [0, np.timedelta64(3, "D")])
def test_an_export_is_played_oldest_first_and_answered_in_its_own_order(delay):
    X, Y = drifting()
    backward, forward = (
        evaluate_prequential(
            DriftAwareMultiLabel(), X[::step], as_tags(Y[::step]), time=DAYS[::step], delay=delay
        )
        for step in (-1, 1)
    )
    assert (backward.scores, backward.drift_events) == (forward.scores, forward.drift_events)
    assert (backward.y_true[::-1], backward.y_pred[::-1]) == (forward.y_true, forward.y_pred)
    assert_array_equal(backward.time, DAYS[::-1])
    assert_array_equal(backward.statistic[backward.order], forward.statistic)
    for drawn, expected in zip(curve_of(backward, 100), curve_of(forward, 100), strict=True):
        assert_array_equal(drawn, expected)


@pytest.mark.parametrize("kind", [DriftAwareMultiLabel, OnlineLogistic])
def test_ctrl_c_waits_until_the_rows_taken_are_the_callers_first(kind, monkeypatch):
    def steps_with_ctrl_c(*arguments):
        signal.raise_signal(signal.SIGINT)
        return in_steps(*arguments)

    X, Y = steady()
    model, rows = kind().fit(X[:100], Y[:100]), np.r_[2099:99:-1, 2100:4000]
    for module in ("learners._classifier", "wrapper._loop"):
        monkeypatch.setattr(f"drift_sklearn.{module}.in_steps", steps_with_ctrl_c)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X[rows], Y[rows], time=HOURS[rows])
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert 2100 <= model.n_samples_seen_ < 4000


def test_a_shuffled_fit_tunes_its_threshold():
    X, Y = steady(4000, n_labels=12, noise=3.5)
    rows = np.argsort(Y.argmax(axis=1), kind="stable")
    grouped, stream = (
        DriftAwareMultiLabel(threshold="f1_micro").fit(X[one], Y[one]).threshold_
        for one in (rows, slice(None))
    )
    assert grouped == pytest.approx(stream, abs=0.06) and stream < 0.4


def is_grouped(tags):
    return is_grouped_by_label(LabelSpace.of(tags).encode(tags).on)


PERIODS = {
    "release": lambda k: [f"release {k // 700}"],
    "sprint": lambda k: [f"sprint {k // 50}"],
    "nested": lambda k: [f"year {k // 1500}", f"half {k // 750}", f"sprint {k // 70}"],
    "rota": lambda k: [f"team {k // 300 % 3}"],
    "with gaps": lambda k: [f"release {k // 700}"] * (k % 900 != 450),
}


def check_streams_and_sorted_files(tags, is_sortable=True):
    for name, period in PERIODS.items():
        assert not is_grouped([[*row, *period(k)] for k, row in enumerate(tags)]), name
    if is_sortable:
        by_first = sorted(tags, key=lambda row: row[:1])
        assert is_grouped(by_first) and is_grouped([[*row, "all"] for row in by_first])
        assert is_grouped(sorted(tags[:2000]) + sorted(tags[2000:]))


@pytest.mark.parametrize("change", ["conditional", "frequencies"])
def test_a_tag_for_each_period_does_not_make_a_stream_a_sorted_file(change):
    check_streams_and_sorted_files(as_tags(drifting(3000, (1500,), change=change)[1]))


def test_nor_does_it_where_rows_have_many_tags():
    check_streams_and_sorted_files(as_tags(yeast_labels()))


def test_nor_does_it_where_few_rows_have_another_tag():
    check_streams_and_sorted_files([[f"t{k % 5}"] * (k % 12 == 0) for k in range(3000)], False)


def test_other_tags_that_depend_on_the_group_show_a_sorted_file():
    assert is_grouped([[f"area {k // 300}", f"part {k // 300}.{k % 2}"] for k in range(3000)])


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["rails", "arxiv", "reuters", "weather", "nvd"])
def test_nor_does_it_make_a_real_stream_one(name):
    check_streams_and_sorted_files(list(streams.dated(name)[1][-10_000:]), name != "nvd")


def test_one_date_for_all_rows_does_not_hide_that_a_file_is_sorted():
    X, Y = steady(1000)
    X, Y = (one[np.lexsort(Y.T)] for one in (X, Y))
    dated, undated = OnlineLogistic().fit(X, Y, time="2026-01-01"), OnlineLogistic().fit(X, Y)
    assert_array_equal(dated.predict_proba(X), undated.predict_proba(X))
    assert (dated.predict_proba(X) != OnlineLogistic().partial_fit(X, Y).predict_proba(X)).any()
