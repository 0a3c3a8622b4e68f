"""Labels that only repeat what was served, and labels for chosen rows."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from helpers import Centroids, micro_f1, slices, steady, through_pickle, tickets
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import DriftAwareMultiLabel

FIRST = 2000
X, Y = steady(10_000, n_features=20, n_labels=8, noise=2.0)
LUCK = np.random.default_rng(0).random((len(Y), 1))
TUNED = {"threshold": "f1_micro", "random_state": 0}


@cache
def _trained(kind):
    history = X[:FIRST], Y[:FIRST]
    fit_only = {
        "trained": OneVsRestClassifier(LogisticRegression()),
        "tree": DecisionTreeClassifier(random_state=0),
    }
    if kind in fit_only:
        return DriftAwareMultiLabel.from_fitted(fit_only[kind].fit(*history), *history, **TUNED)
    if kind == "votes":
        return DriftAwareMultiLabel(Centroids()).fit(*history)
    online = {"sgd": SGDClassifier("log_loss", alpha=0.01), "bayes": GaussianNB()}
    return DriftAwareMultiLabel(online.get(kind), **TUNED).fit(*history)


def trained(kind="default"):
    return deepcopy(_trained(kind))


def run(model, copied=0.0, added_to=0.0, delay=0, call="monitor", start=FIRST, stop=None):
    """Serve, and send back some rows as they were served, and some with only additions."""
    served, stop = np.zeros_like(Y), stop or len(Y)
    for row in range(start, stop, 100):
        served[row : row + 100] = getattr(model, call)(X[row : row + 100])
        if (late := slice(row - delay, row - delay + 100)).start >= start:
            unchecked = served[late] | Y[late] * (LUCK[late] >= copied)
            is_checked = LUCK[late] >= copied + added_to
            model.partial_fit(X[late], np.where(is_checked, Y[late], unchecked))
    return served


@pytest.mark.parametrize("kind", ["default", "trained", "sgd", "bayes", "tree", "votes"])
@pytest.mark.parametrize("shares", [(0.9, 0), (0, 0.9), (0.45, 0.45), (0.5, 0)], ids=str)
def test_an_echo_neither_harms_the_model_nor_flatters_its_report(kind, shares):
    model = trained(kind)
    frozen, served = micro_f1(Y[FIRST:], model.predict(X[FIRST:])), run(model, *shares)
    assert micro_f1(Y[FIRST:], served[FIRST:]) > frozen - 0.015
    report = model.report()
    true = micro_f1(Y[-report.n_recent :], served[-report.n_recent :])
    assert report.unchecked_share == pytest.approx(sum(shares), abs=0.08)
    assert report.recent_score == pytest.approx(true, abs=0.1 if kind == "tree" else 0.05)
    low, high = report.recent_interval
    assert low - 0.01 < true < high + 0.01 and high - low < 0.35
    assert "unchecked" in str(report) and "unchecked" in report.to_html()


def test_believing_every_label_does_both():
    model = DriftAwareMultiLabel(**TUNED, check_labels=False).fit(X[:FIRST], Y[:FIRST])
    frozen, served = micro_f1(Y[FIRST:], model.predict(X[FIRST:])), run(model, added_to=0.9)
    assert micro_f1(Y[FIRST:], served[FIRST:]) < frozen - 0.05
    assert model.report().recent_score > frozen + 0.1 and not model.report().unchecked_share


@pytest.mark.parametrize("options", [{"delay": 2000}, {"call": "predict"}], ids=str)
def test_late_labels_and_serving_with_predict(options):
    model = trained()
    frozen = micro_f1(Y[FIRST:], model.predict(X[FIRST:]))
    assert micro_f1(Y[FIRST:], run(model, 0.9, **options)[FIRST:]) > frozen - 0.005
    assert model.report().unchecked_share == pytest.approx(
        0.9, abs=0.03 if "delay" in options else 0.1
    )


@pytest.mark.parametrize("kind", ["default", "trained", "sgd", "tree"])
def test_with_no_checked_rows_the_model_stays_as_it_is(kind):
    model = trained(kind)
    before, n_scored = model.predict_proba(X[:200]), model.report().n_scored
    run(model, copied=1, stop=5000)
    assert_array_equal(model.predict_proba(X[:200]), before)
    report = model.report()
    assert (report.unchecked_share, report.n_scored, report.recent_score) == (1, n_scored, None)
    assert "Nobody seems to check" in str(report) and not report.events


def test_an_echo_of_predict_is_found_after_rows_were_monitored():
    run(model := trained(), stop=2100)
    run(model, 0.9, call="predict", start=2100)
    assert model.report().unchecked_share == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("kind", ["default", "trained"])
def test_a_short_empty_import_does_not_pass_for_the_checked_rows(kind):
    model = trained(kind)
    before, served = model.predict(X[:2000]), model.monitor(X[FIRST:4000])
    served[:40] = 0
    assert_array_equal(model.partial_fit(X[FIRST:4000], served).predict(X[:2000]), before)


def test_people_who_remove_tags_and_never_add_one_do_no_harm():
    model = trained()
    before, served = model.predict(X[:2000]), model.monitor(X[FIRST:6000])
    model.partial_fit(X[FIRST:6000], served & Y[FIRST:6000])
    assert micro_f1(Y[:2000], model.predict(X[:2000])) > micro_f1(Y[:2000], before) - 0.005


def test_an_echo_can_begin_and_end():
    model, shares = trained(), []
    for start, copied in ((2000, 0), (4000, 0.9), (7000, 0)):
        run(model, copied, start=start, stop=start + (2000 if start == 2000 else 3000))
        shares.append(model.report().unchecked_share)
    assert shares == [0, pytest.approx(0.9, abs=0.04), 0]


@pytest.mark.parametrize("noise", [0, 0.05, 0.3])
@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(random_state=0), Centroids()])
def test_a_very_good_model_is_no_echo(noise, estimator):
    features, labels = steady(6000, n_features=3, noise=noise)
    model = DriftAwareMultiLabel(estimator).fit(features[:500], labels[:500])
    for row in range(500, 6000, 100):
        model.monitor(features[row : row + 100])
        model.partial_fit(features[row : row + 100], labels[row : row + 100])
        assert row % 500 or not model.report().unchecked_share


def test_honest_labels_give_the_model_that_believes_them():
    texts, tags = tickets(5000)
    models = [DriftAwareMultiLabel(**TUNED, check_labels=on) for on in (True, False)]
    for model in models:
        model.fit(texts[:1000], tags[:1000]).monitor(texts[1000:])
        model.partial_fit(texts[1000:], tags[1000:])
    assert_array_equal(*(model.estimator_.predict_proba(texts[:100]) for model in models))
    # The checks bring some reviews sooner, and the threshold and the second stage learn at those.
    assert np.mean(models[0].predict(texts) == models[1].predict(texts)) > 0.998
    checked, naive = (model.report() for model in models)
    assert checked.served_interval == (checked.served_score,) * 2
    assert checked.served_score == pytest.approx(naive.served_score, abs=0.002)


def test_an_echo_of_classes():
    classes = (X[:, :4] + np.random.default_rng(1).normal(size=(len(X), 4))).argmax(axis=1)
    model = DriftAwareMultiLabel().fit(X[:FIRST], classes[:FIRST])
    served = model.monitor(X[FIRST:])
    model.partial_fit(X[FIRST:], np.where(LUCK[FIRST:, 0] < 0.8, served, classes[FIRST:]))
    assert model.report().unchecked_share == pytest.approx(0.8, abs=0.05)
    assert model.report().recent_score == pytest.approx(
        np.mean(served == classes[FIRST:]), abs=0.05
    )


def test_calls_reports_and_saving_change_nothing_under_an_echo():
    whole, cut = trained(), trained()
    served = whole.monitor(X[FIRST:6000])
    labels = np.where(LUCK[FIRST:6000] < 0.8, served, Y[FIRST:6000])
    whole.partial_fit(X[FIRST:6000], labels)
    cut.monitor(X[FIRST:6000])
    for rows in slices(4000, 0):
        cut = through_pickle(cut.partial_fit(X[FIRST:6000][rows], labels[rows]))
        cut.report()
    assert_array_equal(whole.predict_proba(X[:100]), cut.predict_proba(X[:100]))
    assert whole.report().to_dict() == cut.report().to_dict()


@pytest.mark.parametrize("kind", ["default", "trained", "sgd"])
@pytest.mark.parametrize("rule", ["lowest best score", "nearest to a half", "highest best score"])
def test_labels_for_chosen_rows_drag_nothing(kind, rule):
    model = trained(kind)
    frozen = micro_f1(Y[FIRST:], model.predict(X[FIRST:]))
    for row in range(FIRST, len(Y), 200):
        rows = np.arange(row, row + 200)
        model.monitor(X[rows], ids=rows)
        p = model.predict_proba(X[rows])
        keys = {"l": p.max(axis=1), "n": abs(p - 0.5).min(axis=1), "h": -p.max(axis=1)}
        chosen = rows[np.sort(keys[rule[0]].argsort()[:10])]
        model.partial_fit(X[chosen], Y[chosen], ids=chosen)
    assert micro_f1(Y[FIRST:], model.predict(X[FIRST:])) > frozen - 0.015
    assert "not like the others" in str(model.report())
    assert not any(event.fault or event.replaced_at for event in model.drift_events_)
