"""A broken feed, corrections, weights, and batches of examples."""

from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, drifting, micro_f1, slices, steady, through_pickle, tickets
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._rows.record import Rows
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn.wrapper import _signs

TEXTS, Y = tickets(9000)
FIRST, END, TEST = 3000, 4000, slice(8000, None)
BAD, IDS = slice(FIRST, END), np.arange(len(Y))
TUNED = {"threshold": "f1_micro", "random_state": 0}
FAULTS = {
    "empty": np.zeros_like(Y),
    "constant": np.tile(np.arange(6) == 4, (len(Y), 1)).astype(int),
    "unrelated": np.random.default_rng(0).permutation(Y),
}


@cache
def _trained(kind):
    history = TEXTS[:FIRST], Y[:FIRST]
    if kind == "trained":
        svm = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC())).fit(*history)
        return DriftAwareMultiLabel.from_fitted(svm, *history, **TUNED)
    sgd = make_pipeline(HashingVectorizer(n_features=2**10), SGDClassifier("log_loss"))
    return DriftAwareMultiLabel(sgd if kind == "sgd" else None, **TUNED).fit(*history)


def trained(kind="default"):
    return deepcopy(_trained(kind))


def score(model):
    return micro_f1(Y[TEST], model.predict(TEXTS[TEST]))


def send(model, rows, labels=Y, **options):
    return model.partial_fit(TEXTS[rows], labels[rows], ids=IDS[rows], **options)


@pytest.mark.parametrize("kind", ["default", "trained", "sgd"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("then", [BAD, slice(END, END + 300)], ids=["corrections", "good rows"])
def test_a_broken_feed_leaves_the_last_good_model(kind, fault, then):
    model = trained(kind)
    before = score(model)
    (event,) = send(model, BAD, FAULTS[fault]).drift_events_
    assert (event.fault, event.outcome, event.start) == (
        fault,
        "paused",
        pytest.approx(FIRST, abs=20),
    )
    assert score(model) > before - 0.02 and "look broken from row" in model.report().to_html()
    (event,) = send(model, then).drift_events_
    assert (event.outcome, event.until) == ("resumed", pytest.approx(END, abs=40))
    assert score(model) > before - 0.02
    assert model.report().recent_score > before - 0.05


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame], ids=str)
@pytest.mark.parametrize("estimator", [None, SGDClassifier("log_loss", alpha=0.01)], ids=str)
def test_unrelated_labels_are_told_from_a_real_change(form, estimator):
    X, labels = drifting(4000, (3000,))
    model = DriftAwareMultiLabel(estimator, random_state=0)
    assert [event.fault for event in model.fit(form(X), labels).drift_events_] == [None]
    labels[3000:] = np.random.default_rng(0).permutation(labels[3000:])
    assert [event.fault for event in model.fit(form(X), labels).drift_events_] == ["unrelated"]


@pytest.mark.parametrize("text", ["", "[deleted]"])
def test_blank_texts_are_not_blamed_on_their_labels(text):
    model = trained()
    before = score(model)
    (event,) = model.partial_fit([text] * (END - FIRST), Y[BAD]).drift_events_
    assert (event.fault, event.outcome, event.severity) == ("blank", "paused", "act")
    assert "rows look blank" in str(event) and "rows look blank" in model.report().reason
    (event,) = send(model, slice(END, END + 300)).drift_events_
    assert event.outcome == "resumed" and "tags that were suggested" in event.advice
    assert score(model) > before - 0.02


@pytest.mark.parametrize("seed", range(4))
def test_rare_labels_are_no_broken_feed(seed):
    X = np.random.default_rng(seed).normal(size=(9000, 6))
    noise = np.random.default_rng(seed + 9).normal(size=9000) / 2
    y = (np.where(np.arange(9000) < 4000, X[:, 0], X[:, 1]) + noise > 1.6).astype(int)
    assert not any(event.fault for event in DriftAwareMultiLabel().fit(X, y).drift_events_)


def test_a_broken_feed_leaves_an_earlier_swap_alone():
    X, labels = drifting(5000, (2000,))
    model = DriftAwareMultiLabel(OneVsRestClassifier(LinearSVC()), companion=None)
    before = model.partial_fit(X[:3500], labels[:3500]).predict(X[4000:])
    model.partial_fit(X[3500:4000], np.zeros_like(labels[:500]))
    assert [event.outcome for event in model.drift_events_] == ["promoted", "paused"]
    assert_array_equal(model.predict(X[4000:]), before)
    assert "look broken" in model.report().notes[0]


def test_saving_changes_nothing_with_a_small_buffer():
    model = DriftAwareMultiLabel(buffer_size=300).fit(TEXTS[:FIRST], Y[:FIRST])
    pair = [send(one, BAD, FAULTS["empty"]) for one in (through_pickle(model), model)]
    assert_array_equal(*(one.predict_proba(TEXTS[:100]) for one in pair))


def test_without_checks_a_run_of_a_new_tag_is_believed():
    model = DriftAwareMultiLabel(check_labels=False).fit(TEXTS[:FIRST], as_tags(Y[:FIRST]))
    model.partial_fit(TEXTS[BAD], [["untriaged"]] * 1000)
    assert model.predict(TEXTS[:3]) == [["untriaged"]] * 3 and not model.report().notes


def test_a_real_change_after_a_broken_feed_is_followed():
    model, changed = send(trained(), BAD, FAULTS["empty"]), np.roll(Y, 1, axis=1)
    send(model, slice(END, 7000), changed)
    assert micro_f1(changed[TEST], model.predict(TEXTS[TEST])) > score(trained()) - 0.03


def test_a_burst_of_rows_that_really_have_one_tag_is_learned():
    texts = [f"outage down t{k % 3}v0 w{k}" for k in range(300)]
    model = trained().partial_fit(texts, FAULTS["constant"][:300])
    assert not any(event.fault for event in model.drift_events_)
    assert model.predict(["outage down w1"]).tolist() == [[0, 0, 0, 0, 1, 0]]


def test_a_broken_import_of_old_rows_replaces_no_labels():
    model = send(trained(), BAD)
    before = model.report()
    send(model, BAD, FAULTS["empty"])
    assert [event.fault for event in model.drift_events_] == ["empty"]
    assert model.report().served_score == pytest.approx(before.served_score)
    assert score(model) > score(trained()) - 0.02


def test_calls_reports_and_saving_change_nothing_in_a_broken_feed():
    labels = np.vstack([Y[:FIRST], FAULTS["unrelated"][BAD], Y[END:]])
    whole, cut = send(trained(), slice(FIRST, 5000), labels), trained()
    for rows in slices(2000, 0):
        cut = through_pickle(send(cut, IDS[FIRST:5000][rows], labels))
        cut.report()
    assert_array_equal(whole.predict_proba(TEXTS[:100]), cut.predict_proba(TEXTS[:100]))
    assert whole.drift_events_ == cut.drift_events_


@pytest.mark.parametrize("kind", ["default", "trained", "sgd"])
@pytest.mark.parametrize("n_calls", [1, 10])
def test_corrections_undo_a_swap_and_its_event(kind, n_calls):
    """Tags that were mapped wrongly can be learned, so they pass for a real change."""
    model, clean = send(trained(kind), BAD, np.roll(Y, 1, axis=1)), send(trained(kind), BAD)
    assert score(model) < 0.4 and model.drift_events_
    assert kind != "default" or model.drift_events_[0].replaced_at
    for rows in np.split(IDS[BAD], n_calls):
        send(model, rows)
    assert score(model) > score(clean) - 0.01
    assert not send(model, slice(END, 6000)).drift_events_


@pytest.mark.parametrize("kind", ["default", "trained"])
def test_corrections_undo_a_mild_fault_in_the_threshold(kind):
    X, labels = steady(5000, noise=2.0)
    spoiled = labels | (np.random.default_rng(0).random(labels.shape) < 0.25)
    estimator = OneVsRestClassifier(LinearSVC()) if kind == "trained" else None
    clean = DriftAwareMultiLabel(estimator, **TUNED, on_drift="ignore").fit(
        X[:FIRST], labels[:FIRST]
    )
    model = deepcopy(clean).partial_fit(X[BAD], spoiled[BAD], ids=IDS[BAD])
    sizes = [model.predict(X[END:]).mean()]
    for one in (model, clean):
        sizes.append(one.partial_fit(X[BAD], labels[BAD], ids=IDS[BAD]).predict(X[END:]).mean())
    assert abs(sizes[1] - sizes[2]) < min(0.03, abs(sizes[0] - sizes[2]) / 2)


def test_a_few_corrections_leave_a_real_swap_alone():
    changed = np.roll(Y, 1, axis=1)
    sloppy = np.where(IDS[:, np.newaxis] % 4, changed, 0)
    model = send(send(trained(), BAD, sloppy), BAD, changed)
    assert [event.replaced_at is not None for event in model.drift_events_] == [True]
    assert micro_f1(changed[TEST], model.predict(TEXTS[TEST])) > 0.8


@pytest.mark.parametrize("kind", ["default", "sgd"])
def test_light_rows_move_nothing(kind):
    """The twin's light rows have their true labels. Both bring the same reviews."""
    model, twin = (
        send(trained(kind), slice(FIRST, 4500), labels, sample_weight=1e-6)
        for labels in (np.roll(Y, 1, axis=1), Y)
    )
    before = score(trained(kind)), twin.threshold_, trained(kind).report().recent_score
    after = score(model), model.threshold_, model.report().recent_score
    assert after == pytest.approx(before, abs=0.03) and not model.drift_events_


def test_a_report_counts_rows_by_their_weights():
    weights = np.random.default_rng(0).integers(1, 5, 500)
    model = DriftAwareMultiLabel()
    served = model.test_then_train(TEXTS[:500], Y[:500], sample_weight=weights).y_pred
    expected = micro_f1(Y[:500].repeat(weights, axis=0), served.repeat(weights, axis=0))
    assert model.report().served_score == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["default", "trained"])
@pytest.mark.parametrize("n_examples", [20, 100, 500])
@pytest.mark.parametrize("keeps_tags", [False, True])
def test_examples_of_a_new_tag_teach_it_and_drag_nothing(kind, n_examples, keeps_tags):
    tags, rows = as_tags(Y), slice(FIRST, FIRST + n_examples)
    if kind == "trained":
        model = DriftAwareMultiLabel.from_fitted(
            trained(kind).estimator, TEXTS[:FIRST], tags[:FIRST], **TUNED
        )
    else:
        model = DriftAwareMultiLabel(**TUNED).fit(TEXTS[:FIRST], tags[:FIRST])
    texts = [f"erase data {text if keeps_tags else text.split()[-1]}" for text in TEXTS[rows]]
    before = model.predict(TEXTS[TEST])
    model.partial_fit(texts, [[*row * keeps_tags, "privacy"] for row in tags[rows]])
    assert np.mean([a == b for a, b in zip(before, model.predict(TEXTS[TEST]), strict=True)]) > 0.95
    assert "privacy" in model.predict(["erase data w7"])[0] and not model.drift_events_


@given(st.lists(st.tuples(*[st.sets(st.integers(0, 2))] * 2), min_size=1, max_size=40), st.data())
def test_the_signs_equal_their_plain_definitions(pairs, data):
    true, tested = zip(*pairs, strict=True)
    on, predicted = (
        SparseRows.from_mask(np.array([[j in row for j in range(3)] for row in sets]))
        for sets in (true, tested)
    )
    n_rows, lag = len(pairs), _signs.LAG
    hits = [len(a & b) for a, b in pairs]
    expected = [hits[k] - len(tested[k] & true[(k - lag) % n_rows]) for k in range(n_rows)]
    assert _signs.skill_of(Rows(n_rows, labels=on, tested=predicted)).tolist() == expected

    start = data.draw(st.integers(0, n_rows - 1))
    totals, sets = (
        on[:start].counts(3),
        (on.indices, on.bounds, predicted.indices, predicted.bounds),
    )
    skill, errors, tag, run = _signs._read(*sets, start, n_rows, totals)
    new = range(start, n_rows)
    assert skill == sum(hits[k] - len(tested[k] & true[max(k - lag, 0)]) for k in new)
    assert errors == sum(len(true[k] ^ tested[k]) for k in new)
    assert_array_equal(totals, on.counts(3))
    runs = [[j in row for row in (*true[::-1], ())].index(False) for j in range(3)]
    runs = [length * (totals[j] - length <= 3) for j, length in enumerate(runs)]
    assert (tag, run) == (np.argmax(runs) if max(runs) else -1, max(runs))


PHASES = "honest", "copied", "added to", "random few", "least certain", "light", *FAULTS


@cache
def hard_stream():
    X, labels = steady(14_000, n_features=20, n_labels=6, noise=1.5)
    return X, labels, DriftAwareMultiLabel(**TUNED).fit(X[:FIRST], labels[:FIRST])


@settings(max_examples=40, phases=[Phase.generate])  # shrinking would take minutes
@given(
    st.lists(st.tuples(st.sampled_from(PHASES), st.integers(3, 20)), min_size=2, max_size=5),
    st.sampled_from([0.5, 0.9, 0.99]),
    st.sampled_from([0, 5]),
    st.booleans(),
)
def test_any_mix_of_faults_keeps_the_floor(phases, share, delay, corrects):
    X, labels, frozen = hard_stream()
    model, rng, waiting, spoiled = deepcopy(frozen), np.random.default_rng(0), [], []
    plan = [phase for phase, length in [*phases, ("honest", 3)] for _ in range(length)]
    for step, phase in enumerate(plan):
        rows = FIRST + 100 * step + np.arange(100)
        served, true = model.monitor(X[rows], ids=rows), labels[rows]
        is_unchecked = rng.random((100, 1)) < share
        sent = {
            "copied": np.where(is_unchecked, served, true),
            "added to": np.where(is_unchecked, served | true, true),
            "light": 1 - true,
            **{fault: wrong[step * 80 :][:100] for fault, wrong in FAULTS.items()},
        }.get(phase, true)
        keys = {"random few": rng.random(100), "least certain": model.predict_proba(X[rows]).max(1)}
        picked = np.sort(keys[phase].argsort()[:3]) if phase in keys else slice(None)
        waiting.append((rows[picked], sent[picked], 1e-6 if phase == "light" else 1))
        spoiled += rows.tolist() * (phase in FAULTS)
        while len(waiting) > (delay if step < len(plan) - 1 else 0):
            rows, sent, weight = waiting.pop(0)
            model.partial_fit(X[rows], sent, ids=rows, sample_weight=weight)
    if corrects and spoiled:
        model.partial_fit(X[spoiled], labels[spoiled], ids=spoiled)
    scores = [micro_f1(labels[:FIRST], one.predict(X[:FIRST])) for one in (model, frozen)]
    assert scores[0] > scores[1] - 0.02


def test_a_run_of_rows_that_are_all_alike_and_tagged_right_is_no_break():
    (X, Y), rng = steady(5000, n_labels=8, noise=2.0), np.random.default_rng(0)
    X[3000:3600] = X[7] + rng.normal(0, 0.01, (600, X.shape[1]))
    Y[3000:3600] = DriftAwareMultiLabel().fit(X[:3000], Y[:3000]).predict(X[[7]])
    Y[3000:3600, 7] ^= rng.random(600) < 0.1
    assert not any(event.fault for event in DriftAwareMultiLabel().fit(X, Y).drift_events_)
