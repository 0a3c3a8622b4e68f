"""What the second stage and the memory of similar rows do for a user."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, micro_f1, serve, slices, steady, through_pickle, tickets
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import brier_score_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from drift_sklearn import DriftAwareMultiLabel, Periodic
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.wrapper._memory.words import words_in_numbers

FORMS = {
    "text": lambda texts: texts,
    "frame": lambda texts: pd.DataFrame({"size": [len(one) for one in texts], "body": texts}),
    "sparse": HashingVectorizer(n_features=2**14).transform,
}


def svm(texts, Y):
    return make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC())).fit(texts, Y)


def running(kind, texts, Y, **options):
    """Return a model that has had these rows, of which the first 500 may be a trained model's."""
    form = FORMS.get(kind, FORMS["text"])
    if kind == "trained":
        trained = FrozenEstimator(svm(texts[:500], Y[:500]))
        model = DriftAwareMultiLabel.from_fitted(trained, texts[:500], as_tags(Y[:500]), **options)
    else:
        model = DriftAwareMultiLabel(**options).fit(form(texts[:500]), as_tags(Y[:500]))
    return model.partial_fit(form(texts[500:]), as_tags(Y[500:])), form


def remembered(model):
    return model._learner.log.memory._table.rows


@pytest.mark.parametrize("kind", [*FORMS, "trained"])
def test_a_new_tag_is_served_after_two_examples(kind):
    texts, Y = tickets(2000)
    examples = ["the invoice for the new printer is wrong", "wrong printer on my invoice"]
    asked = ["my printer invoice is wrong", *texts[:200]]
    model, form = running(kind, texts, Y)
    served = model.partial_fit(form(examples), [["hardware"]] * 2).predict(form(asked))
    assert [row for row, tags in enumerate(served) if "hardware" in tags] == [0]


@pytest.mark.parametrize("kind", ["text", "trained"])
@pytest.mark.parametrize("tag", [0, 5], ids=["common", "rare"])
def test_a_tag_that_goes_out_of_use_stops_and_can_come_back(kind, tag):
    texts, Y = tickets(7000)
    model, name = running(kind, texts[:5000], Y[:5000])[0], "abcdef"[tag]
    asked = texts[Y[:, tag] == 1][:200]
    model.set_params(on_drift="ignore")
    model.partial_fit(texts[5000:5600], as_tags(Y[5000:5600] * (np.arange(6) != tag)))
    assert not any(name in tags for tags in model.predict(asked))
    model.partial_fit(texts[5600:5750], as_tags(Y[5600:5750]))
    assert name in model.predict(texts[5600:5700][Y[5600:5700, tag] == 1][:1])[0]
    model.partial_fit(texts[5750:], as_tags(Y[5750:]))
    assert np.mean([name in tags for tags in model.predict(asked)]) > 0.8


def test_it_starts_as_the_model_and_none_leaves_the_model_alone():
    texts, Y = tickets(1500)
    for n_rows, companion, is_same in (
        (30, "auto", True),
        (1500, None, True),
        (1500, "auto", False),
    ):
        model = DriftAwareMultiLabel(companion=companion).fit(texts[:n_rows], Y[:n_rows])
        bare = OnlineLogistic().fit(texts[:n_rows], Y[:n_rows])
        assert np.array_equal(model.predict_proba(texts), bare.predict_proba(texts)) == is_same


def test_a_narrow_table_of_numbers_has_no_second_stage_under_the_default_learner():
    X, Y = steady(1500)
    model, bare = DriftAwareMultiLabel().fit(X, Y), OnlineLogistic().fit(X, Y)
    assert_array_equal(model.predict_proba(X), bare.predict_proba(X))


def test_margins_become_calibrated_probabilities():
    texts, Y = tickets(5000)
    Y = Y * (np.random.default_rng(1).random(Y.shape) < 0.7)
    chances = running("trained", texts[:3000], Y[:3000])[0].predict_proba(texts[3000:]).ravel()
    true = Y[3000:].ravel()
    for low, high in ((0, 0.1), (0.5, 0.8)):
        is_in = (low <= chances) & (chances < high)
        assert true[is_in].mean() == pytest.approx(chances[is_in].mean(), abs=0.04)


def test_an_online_estimator_of_another_library_gains_too():
    texts, Y = tickets(4000)
    X, losses = FORMS["sparse"](texts), []
    for companion in ("auto", None):
        sgd = SGDClassifier(loss="log_loss", alpha=0.01, random_state=0)
        model = DriftAwareMultiLabel(sgd, companion=companion).fit(X[:3000], Y[:3000])
        losses.append(brier_score_loss(Y[3000:].ravel(), model.predict_proba(X[3000:]).ravel()))
    assert losses[0] < 0.7 * losses[1]


def test_a_tag_whose_name_is_in_the_text_needs_few_examples():
    rng = np.random.default_rng(0)
    numbers = rng.integers(1500, size=(3000, 2))
    texts = [f"about {k}a and w{other % 50}" for k, other in numbers]
    scores = []
    for spelling in ("{}a", "{}b"):
        tags = [[spelling.format(k)] * (rng.random() < 0.95) for k in numbers[:, 0]]
        model = DriftAwareMultiLabel(buffer_size=100).fit(texts[:2000], tags[:2000])
        scores.append(
            np.mean([a == b for a, b in zip(model.predict(texts[2000:]), tags[2000:], strict=True)])
        )
    assert scores[0] > scores[1] + 0.15


@pytest.mark.parametrize("size", [1, 100])
def test_no_score_sees_its_own_label(size):
    """Each tag occurs once, in a text that holds its name, so none can be foreseen."""
    texts, tags = [f"x{k} y{k}" for k in range(1500)], [[f"x{k}"] for k in range(1500)]
    result = DriftAwareMultiLabel(batch_size=size).test_then_train(texts, tags)
    assert not any(
        set(true) & set(served) for true, served in zip(tags, result.y_pred, strict=True)
    )


@pytest.mark.parametrize("kind", FORMS)
def test_the_size_of_calls_and_saving_change_nothing(kind):
    texts, Y = tickets(2500)
    whole, cut = (DriftAwareMultiLabel(threshold="f1_micro", buffer_size=400) for _ in range(2))
    whole.partial_fit(FORMS[kind](texts), as_tags(Y))
    for rows in slices(2500, 0):
        cut = through_pickle(cut.partial_fit(FORMS[kind](texts[rows]), as_tags(Y[rows])))
    assert_array_equal(*(one.predict_proba(FORMS[kind](texts)) for one in (whole, cut)))
    assert 400 <= len(remembered(whole)) < 1500


def test_all_ways_to_ask_agree():
    texts, Y = tickets(3000, n_tags=20)
    model = running("text", texts[:2500], Y[:2500], threshold="f1_micro")[0]
    chances, names = model.predict_proba(texts[2500:]), model.label_names_
    served = [sorted(names[row > model.threshold_]) for row in chances]
    assert [sorted(row) for row in model.predict(texts[2500:])] == served
    assert [sorted(model.monitor([text])[0]) for text in texts[2500:]] == served
    assert_allclose(model.predict_top(texts[2500:], 3)[1], -np.sort(-chances)[:, :3], rtol=1e-6)


def test_a_correction_takes_the_place_of_the_old_labels():
    texts, Y = tickets(2000)
    model, text = running("text", texts, Y)[0], ["my printer invoice is wrong"]
    assert model.partial_fit(text, [["typo"]], ids=[1]).predict(text) == [["typo"]]
    model.partial_fit(text, [["hardware"]], ids=[1])
    assert model.predict(text) == through_pickle(model).predict(text) == [["hardware"]]


def test_a_long_broken_feed_does_not_empty_the_memory():
    texts, Y = tickets(9000)
    model = running("text", texts[:3000], Y[:3000], buffer_size=2000)[0]
    model.partial_fit(texts[3000:4000], [[]] * 1000)
    before = model.predict_proba(texts[:300])
    model.partial_fit(texts[4000:], [[]] * 5000)
    assert abs(model.predict_proba(texts[:300]) - before).mean() < 0.005
    assert (remembered(model).standing == 0).sum() >= 2000 and len(remembered(model)) < 5600


def test_old_rows_have_no_vote_after_a_swap():
    texts, Y = tickets(4000)
    Y[3000:] = Y[3000:, ::-1]
    model = DriftAwareMultiLabel().fit(texts[:3000], Y[:3000])
    served = serve(model, texts, Y, 3000)
    assert model.drift_events_[0].outcome == "promoted"
    assert micro_f1(Y[3600:], served[600:]) > 0.87


def test_corrections_bring_a_tag_back():
    texts, Y = tickets(2500)
    model, ids = running("trained", texts[:1500], Y[:1500])[0], np.arange(2500)
    model.partial_fit(texts[1500:1900], as_tags(Y[1500:1900] * (ids[:6] != 5)), ids=ids[1500:1900])
    asked = texts[Y[:, 5] == 1]
    assert not any("f" in tags for tags in model.predict(asked))
    model.partial_fit(texts[1500:1900], as_tags(Y[1500:1900]), ids=ids[1500:1900])
    assert np.mean(["f" in tags for tags in model.predict(asked)]) > 0.7


def test_labels_that_have_never_been_on():
    texts, Y = tickets(600, n_tags=8)
    Y = np.pad(Y, ((0, 0), (0, 2)))
    estimator = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC()))
    assert micro_f1(Y, DriftAwareMultiLabel(estimator).fit(texts, Y).predict(texts)) > 0.8


def test_rows_that_are_partly_checked_do_not_vote_a_tag_down():
    texts, Y = tickets(6000)
    model = DriftAwareMultiLabel().fit(texts[:2000], Y[:2000])
    model.partial_fit(texts[2000:5000], Y[2000:5000], known=np.tile(np.arange(6) > 0, (3000, 1)))
    assert model.predict_proba(texts[5000:])[:, 0].mean() == pytest.approx(0.4, abs=0.04)


def test_a_sparse_row_is_known_by_its_largest_values():
    X = np.zeros((2, 2000))
    X[0, :300], X[1] = np.arange(300) + 1, 1
    for form in (np.asarray, sparse.csr_matrix):
        words = words_in_numbers(form(X))
        assert (sorted(words.indices), words.sizes().tolist()) == ([*range(172, 300)], [128, 0])


@pytest.mark.parametrize("kind", ["text", "trained"])
def test_further_passes_over_the_same_rows_do_not_make_it_trust_its_memory(kind):
    texts, Y = tickets(3000)
    texts = np.array([f"{text} n{k} m{k % 1500}" for k, text in enumerate(texts)], object)
    Y = Y * (np.random.default_rng(1).random(Y.shape) < 0.7)
    model = running(kind, texts[:1500], Y[:1500])[0]
    for _ in range(3):
        model.partial_fit(texts[:1500], as_tags(Y[:1500]))
    columns = model.label_names_.argsort()
    assert Y[1500:][model.predict_proba(texts[1500:])[:, columns] > 0.6].mean() > 0.62
    assert micro_f1(Y[1500:], model.predict_proba(texts[1500:])[:, columns] > 0.3) > 0.7


def test_a_stream_of_a_few_common_texts_still_teaches_it():
    texts = np.random.default_rng(0).choice([f"text w{k}" for k in range(10)], 1500).astype(object)
    Y = np.array([[text < "text w5", text < "text w3"] for text in texts], int)
    model = DriftAwareMultiLabel.from_fitted(FrozenEstimator(svm(texts, Y)), texts[:300], Y[:300])
    assert_array_equal(model.partial_fit(texts[300:], Y[300:, ::-1]).predict(texts), Y[:, ::-1])


class Picky(SGDClassifier):
    def partial_fit(self, X, y, classes=None):
        if X.getnnz(axis=1).max() > 100:
            raise ValueError("too long")
        return super().partial_fit(X, y, classes)


def test_a_call_that_fails_leaves_the_memory_as_it_was():
    texts, Y = tickets(1500)
    estimator = make_pipeline(HashingVectorizer(n_features=4096), Picky("log_loss", random_state=0))
    model = DriftAwareMultiLabel(estimator, buffer_size=200).fit(texts[:500], Y[:500])
    twin, long = through_pickle(model), " ".join(f"x{k}" for k in range(200))
    with pytest.raises(ValueError, match="too long"):
        model.partial_fit([*texts[500:1499], long], Y[500:])
    for one in (model, twin):
        one.partial_fit(texts[1000:1200], Y[1000:1200])
    assert_array_equal(model.predict_proba(texts), twin.predict_proba(texts))


@pytest.mark.parametrize(("companion", "n_rows"), [("auto", 2000), (None, 1500)])
def test_a_refit_on_all_rows_waits_longer_beside_a_companion(companion, n_rows):
    texts, Y = tickets(2200)
    model = DriftAwareMultiLabel.from_fitted(
        svm(texts[:1000], Y[:1000]),
        texts[:1000],
        Y[:1000],
        detector=Periodic(300),
        companion=companion,
    )
    events = model.partial_fit(texts[1000:], Y[1000:]).drift_events_
    assert next(one.refit_rows for one in events if one.n_refits) == n_rows


@pytest.mark.parametrize(("share", "n_stopped"), [(0.8, 1), (1, 1), (1, 2)])
def test_common_tags_that_stop_leave_the_others_alone(share, n_stopped):
    texts, Y = tickets(1500)
    rng = np.random.default_rng(0)
    Y = Y * (rng.random(Y.shape) < 0.7)  # so that the model is in doubt
    stopped = (rng.random((1500, n_stopped)) < share) & (np.arange(1500) < 750)[:, np.newaxis]
    Y = np.c_[Y, stopped]
    trained = make_pipeline(TfidfVectorizer(), RandomForestClassifier(20, random_state=0))
    trained.fit(texts[:750], Y[:750])
    model = DriftAwareMultiLabel.from_fitted(trained, texts[:750], Y[:750], on_drift="ignore")
    model.monitor(texts[750:1000])
    served = model.partial_fit(texts[750:1000], Y[750:1000]).predict(texts[1000:])
    own = trained.predict(texts[1000:])
    assert micro_f1(Y[1000:, :6], served[:, :6]) > micro_f1(Y[1000:, :6], own[:, :6]) - 0.03
    assert model.partial_fit(texts[1000:], Y[1000:]).predict(texts)[:, 6:].mean() < 0.01


def test_a_second_pass_over_a_file_does_not_flatter_the_report():
    rng = np.random.default_rng(0)
    topics, is_clear = rng.integers(5, size=8000), rng.random(8000) < 0.3
    texts = [f"w{topics[row] if is_clear[row] else ''} a{row} b{row}" for row in range(8000)]
    tags = [[f"t{topic}"] for topic in topics]
    model = DriftAwareMultiLabel(threshold="f1_micro").fit(texts[:4000], tags[:4000])
    before = model.report().recent_score
    again = model.test_then_train(texts[:4000], tags[:4000]).y_pred
    assert np.mean([a == b for a, b in zip(again, tags, strict=False)]) > before + 0.3
    for _ in range(4):  # until no first pass is among the recent rows
        report = model.partial_fit(texts[:4000], tags[:4000]).report()
        assert report.recent_score is None or report.recent_score < before + 0.08
    report = model.partial_fit(texts[4000:4600], tags[4000:4600]).report()
    assert report.recent_score == pytest.approx(before, abs=0.08)
    assert model.partial_fit(texts[4600:], tags[4600:]).report().status == "ok"
