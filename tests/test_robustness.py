"""The default learner on data as it really comes."""

import numpy as np
import pytest
import streams
from helpers import micro_f1, serve, steady
from numpy.testing import assert_array_equal
from sklearn.metrics import f1_score

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._input.grouping import is_grouped_by_label
from drift_sklearn._input.space import LabelSpace
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.learners import OnlineLogistic


def late_score(X, Y, first=6000):
    model = DriftAwareMultiLabel(on_drift="ignore").fit(X[:first], Y[:first])
    return micro_f1(Y[first:], serve(model, X, Y, first))


def stream():
    return steady(9000, n_features=30, n_labels=8, noise=1.0)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize(
    "rows", [[0], [1], range(3), range(60), [500], range(2000, 2100), range(7, 5000, 50)], ids=str
)
@pytest.mark.parametrize(
    "spoil",
    [lambda x: 999_999, lambda x: -999, lambda x: 1e300, lambda x: 1000 * x],
    ids=["999999", "-999", "1e300", "unit"],
)
def test_wild_values_leave_no_lasting_trace(spoil, rows, offset):
    X, Y = stream()
    X += offset
    clean = late_score(X, Y)
    X[rows] = spoil(X[rows])
    assert late_score(X, Y) > clean - 0.005


def rare_columns(n_rows=9000):
    rng = np.random.default_rng(0)
    usual, large = rng.uniform(10, 90, n_rows), rng.uniform(5000, 20_000, n_rows)
    chance, heavy = rng.random(n_rows), rng.lognormal(0, 3, n_rows)
    is_on, is_first_on = chance < 0.05, (chance < 0.05) | (np.arange(n_rows) == 0)
    return {
        "large": (np.where(is_on, large, usual), is_on),
        "rarer": (np.where(chance < 0.005, large, usual), chance < 0.005),
        "negative": (np.where(is_on, -large, usual), is_on),
        "only one end": (np.select([is_on, chance > 0.95], [large, -large], usual), is_on),
        "among zeros": (np.where(is_on, large, usual * (chance > 0.7)), is_on),
        "from a constant": (np.where(is_on, 3, 1), is_on),
        "in the first row": (np.where(is_first_on, large, usual), is_first_on),
        "heavy tail": (heavy, heavy > np.quantile(heavy, 0.95)),
    }


@pytest.mark.parametrize("name", rare_columns())
def test_rare_large_values_can_be_the_signal(name):
    (X, Y), (column, is_on) = stream(), rare_columns()[name]
    X = np.c_[column, X]
    model = OnlineLogistic().partial_fit(X[:6000], np.c_[is_on, Y][:6000])
    assert f1_score(is_on[6000:], model.predict(X[6000:])[:, 0]) > 0.85


def test_a_tail_is_named_among_the_top_features():
    (column, is_on), X = rare_columns()["negative"], stream()[0]
    model = OnlineLogistic().fit(np.c_[X[:, 0], column], np.c_[is_on, ~is_on])
    assert model.top_features(0, 1)[0][0] == "1: very low"


def test_a_sentinel_that_keeps_coming_is_no_worse_than_a_gap():
    X, Y = stream()
    is_missing = np.random.default_rng(0).random(X.shape) < 0.03
    found, expected = (late_score(np.where(is_missing, gap, X), Y) for gap in (-999, np.nan))
    assert found > expected - 0.01


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (10, 0), (0.1, 0), (0.001, 0), (1, 100)])
def test_a_real_change_of_scale_is_followed(factor, shift):
    X, Y = stream()
    clean = late_score(X, Y)
    X[4000:] = X[4000:] * factor + shift
    assert late_score(X, Y) > clean - 0.01


@pytest.mark.parametrize(
    "column",
    [
        np.arange(9000),
        1.7e12 + np.arange(9000) * 6e4,
        np.random.default_rng(0).integers(2**60, size=9000),
    ],
)
def test_an_id_or_timestamp_column_costs_little(column):
    X, Y = stream()
    assert late_score(np.c_[column, X], Y) > late_score(X, Y) - 0.005
    scores = (
        micro_f1(Y[3000:], OnlineLogistic().fit(x[:3000], Y[:3000]).predict(x[3000:]))
        for x in (np.c_[column, X], X)
    )
    assert next(scores) > next(scores) - 0.005


def by_set_in_any_order(Y):
    _, sets = np.unique(Y, axis=0, return_inverse=True)
    return np.argsort(np.random.default_rng(0).permutation(len(Y))[sets.ravel()], kind="stable")


@pytest.mark.parametrize(
    "order",
    [
        lambda Y: np.lexsort(Y.T),
        lambda Y: np.lexsort(Y.T[::-1])[::-1],
        lambda Y: np.argsort(Y.argmax(axis=1), kind="stable"),
        lambda Y: np.r_[np.lexsort(Y[:2000].T), 2000 + np.lexsort(Y[2000:].T)],
        by_set_in_any_order,
    ],
)
@pytest.mark.parametrize("model", [DriftAwareMultiLabel(), OnlineLogistic()], ids=repr)
def test_fit_shuffles_a_history_that_is_grouped_by_label(model, order):
    X, Y = stream()
    rows = order(Y[:3000])
    shuffled, grouped = (
        micro_f1(Y[3000:], model.fit(X[r], Y[r]).predict(X[3000:])) for r in (np.arange(3000), rows)
    )
    assert grouped > shuffled - 0.02 and not getattr(model, "drift_events_", [])


def test_dated_rows_and_partial_fit_keep_their_order():
    X, Y = stream()
    rows = np.lexsort(Y.T)
    dated = OnlineLogistic().fit(X[rows], Y[rows], time=np.arange(9000).astype("datetime64[h]"))
    in_two = (
        OnlineLogistic().partial_fit(X[rows[:9]], Y[rows[:9]]).partial_fit(X[rows[9:]], Y[rows[9:]])
    )
    assert_array_equal(dated.predict_proba(X), in_two.predict_proba(X))


def is_grouped(y):
    return is_grouped_by_label(LabelSpace.of(y).encode(y).on)


@pytest.mark.parametrize("change", ["conditional", "dependencies", "frequencies"])
@pytest.mark.parametrize("drift", ["sudden", "gradual", "incremental", "recurring"])
def test_no_generated_stream_is_taken_for_a_sorted_file(drift, change):
    for n_rows, n_labels in ((60, 2), (600, 3), (6000, 2), (6000, 40)):
        assert not is_grouped(
            make_drifting_stream(
                n_rows, n_labels=n_labels, drift=drift, change=change, random_state=0
            ).target
        )


@pytest.mark.real_data
def test_real_streams_are_told_from_real_sorted_files():
    for name, column in [*((name, "tags") for name in streams.DATED), ("nvd", "products")]:
        tags = streams.dated(name, column)[1]
        assert not any(
            is_grouped(tags[rows]) for rows in (slice(None), slice(1000), slice(-3000, None))
        ), name
    assert is_grouped(streams.load("plant")[1]) and not is_grouped(streams.load("yeast")[1])


def test_the_default_equals_having_recent_labels_off():
    X, Y = stream()
    rows = np.lexsort(Y.T).reshape(-1, 20)[np.random.default_rng(0).permutation(450)].ravel()
    default, off, on = (
        DriftAwareMultiLabel(one).test_then_train(X[rows], Y[rows]).y_pred
        for one in (
            None,
            OnlineLogistic(use_recent_labels=False),
            OnlineLogistic(use_recent_labels=True),
        )
    )
    assert_array_equal(default, off)
    assert micro_f1(Y[rows], on) > micro_f1(Y[rows], off)
