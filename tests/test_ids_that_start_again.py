"""An id that comes back belongs to an edited row, or else the ids have started again."""

import numpy as np
import pandas as pd
import pytest
from helpers import steady, through_pickle, tickets
from joblib import hash as deep_hash
from sklearn.linear_model import LogisticRegression

from drift_sklearn import DriftAwareMultiLabel

TEXTS, TAGS = tickets(2000)
DATA = {
    "text": (TEXTS, TAGS),
    "numbers": steady(2000),
    "table": (pd.DataFrame({"body": TEXTS, "size": np.arange(2000) % 7}), TAGS),
}
EDITS = {
    "text": lambda X: X + " any news on this? " + TEXTS[: len(X)][::-1] + " " + X,
    "numbers": lambda X: X + np.random.default_rng(0).normal(0.5, 0.3, X.shape),
    "table": lambda X: X.assign(body=X["body"] + " (edited)", size=3),
}
REFUSAL = "Ids must not start again"


def serve(model, X, Y, ids):
    model.monitor(X, ids=ids)


def label(model, X, Y, ids):
    model.partial_fit(X, Y, ids=ids)


def both(model, X, Y, ids):
    serve(model, X, Y, ids)
    label(model, X, Y, ids)


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(
    ("first", "then"), [(serve, serve), (label, label), (both, serve), (both, label)]
)
def test_a_second_day_with_the_same_ids_is_refused_but_edited_rows_are_not(first, then, kind):
    X, Y = DATA[kind]
    model = DriftAwareMultiLabel().fit(X[:500], Y[:500])
    first(model, X[500:600], Y[500:600], range(100))
    before, report = deep_hash(model), model.report()
    with pytest.raises(ValueError, match=REFUSAL):
        then(model, X[600:750], Y[600:750], range(150))
    assert deep_hash(model) == before
    then(model, EDITS[kind](X[500:600]), Y[600:700], range(100))  # with quite other labels
    assert model.report().n_pending == report.n_pending
    assert model.n_samples_seen_ == report.n_scored


@pytest.mark.parametrize("call", [serve, label, both])
@pytest.mark.parametrize(("per_call", "per_day"), [(1, 1), (1, 40), (5, 5)])
def test_small_calls_add_up_though_the_model_is_saved_between_them(per_call, per_day, call):
    model = DriftAwareMultiLabel().fit(TEXTS[:500], TAGS[:500])
    with pytest.raises(ValueError, match=REFUSAL):
        for rows in np.arange(500, 560 + per_day).reshape(-1, per_call):
            call(model, TEXTS[rows], TAGS[rows], (rows - 500) % per_day)
            model = through_pickle(model)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=str)
@pytest.mark.parametrize("is_fitted", [False, True])
def test_days_that_were_joined_into_one_call_are_refused(is_fitted, estimator):
    X, Y = DATA["numbers"]
    model, ids = DriftAwareMultiLabel(estimator), np.arange(300) % 100
    if is_fitted:
        model.fit(X[:200], Y[:200])
    with pytest.raises(ValueError, match=REFUSAL):
        model.partial_fit(X[200:500], Y[200:500], ids=ids)
    versions = EDITS["numbers"](X[200 + ids])
    assert (
        model.partial_fit(versions, Y[200 + ids], ids=ids).n_samples_seen_ == 100 + 200 * is_fitted
    )


def test_tickets_that_are_written_anew_now_and_then_are_still_the_same_rows():
    model = DriftAwareMultiLabel().fit(TEXTS[:500], TAGS[:500])
    for row in range(500, 700):
        both(model, TEXTS[[row]], TAGS[[row]], [row])
        both(model, TEXTS[[row + 1000]], TAGS[[row + 1000]], [row])
    texts = np.where(np.arange(200) % 4, TEXTS[1500:1700], TEXTS[:200])
    both(model, texts, TAGS[:200], range(500, 700))
    assert (model.n_samples_seen_, model.report().n_pending) == (700, 0)


def test_what_a_young_model_served_is_no_evidence():
    model = DriftAwareMultiLabel().fit(TEXTS[:5], 1 - TAGS[:5])
    model.monitor(TEXTS[5:200] + " new", ids=range(195))
    model.partial_fit(TEXTS[200:], TAGS[200:]).monitor(TEXTS[5:200] + " edited", ids=range(195))
    assert model.report().n_pending == 195


@pytest.mark.parametrize("call", [serve, label])
@pytest.mark.parametrize("per_call", [1, 100])
def test_tickets_that_were_all_erased_are_still_the_same_rows(per_call, call):
    (X, Y), ids = tickets(1100), np.arange(100)
    model = DriftAwareMultiLabel().fit(X[100:], Y[100:])
    call(model, X[:100], Y[:100], ids)
    before = model.n_samples_seen_, model.report().n_pending
    for rows in ids.reshape(-1, per_call):
        call(model, ["[deleted]"] * per_call, 1 - Y[rows], rows)
    assert (model.n_samples_seen_, model.report().n_pending) == before
