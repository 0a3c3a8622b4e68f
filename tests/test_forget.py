"""Forgetting rows, and the bound on the bytes of those that are stored."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import as_tags, drifting, slices, through_pickle, tickets
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from drift_sklearn import DriftAwareMultiLabel, FeatureChange, RetrainOnTimer
from drift_sklearn._rows import growing
from drift_sklearn._rows.growing import Blocks
from drift_sklearn._rows.mixed import MixedRows
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn._rows.tables import row_bytes
from drift_sklearn.detectors import Periodic
from drift_sklearn.learners import OnlineLogistic, WindowedClassifier

WORD, ROWS = "quillfeather", [0, 150, 151, 299]  # one customer's
GONE = [f"ticket-{row}-x" for row in ROWS]


def customers(n_rows=400):
    X, Y = tickets(n_rows)
    X[ROWS] += f" from {WORD}"
    return X, Y, [f"ticket-{row}-x" for row in range(n_rows)]


def holds(model, word=WORD):
    return word.encode() in pickle.dumps(model)


def stems(text):
    return [word[:-1] if word == WORD else word.upper() for word in text.split()]


def shouted(texts):
    return [text.upper() for text in texts]


def linear():
    return OneVsRestClassifier(LogisticRegression())


def frozen_words():
    return FrozenEstimator(TfidfVectorizer().fit(customers()[0]))


TEXT_MODELS = {
    "default": lambda: None,
    "tokenizer": lambda: OnlineLogistic(tokenizer=stems),
    "hashed": lambda: make_pipeline(HashingVectorizer(n_features=2**12), SGDClassifier()),
    "tf-idf": lambda: make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear()),
    "own terms": lambda: make_pipeline(CountVectorizer(analyzer=stems), linear()),
    "one each": lambda: OneVsRestClassifier(make_pipeline(CountVectorizer(), LogisticRegression())),
    "frozen step": lambda: make_pipeline(frozen_words(), SGDClassifier()),
    "ours last": lambda: make_pipeline(FunctionTransformer(shouted), OnlineLogistic()),
    "ours after words": lambda: make_pipeline(TfidfVectorizer(), OnlineLogistic()),
    "window": lambda: WindowedClassifier(make_pipeline(TfidfVectorizer(), linear())),
}


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_a_word_of_forgotten_texts_is_nowhere_and_other_rows_score_the_same(name):
    (X, Y, ids), others = customers(), tickets(200, seed=1)[0]
    model = DriftAwareMultiLabel(TEXT_MODELS[name](), random_state=0).fit(X, Y, ids=ids)
    before, report = model.predict_top(others, 6), model.report()
    assert holds(model, WORD[:-1])
    assert model.forget(GONE) is model
    assert not any(holds(model, one) for one in (WORD[:-1], WORD[:-1].upper(), *GONE))
    assert holds(model, ids[1])
    assert abs(model.predict_top(others, 6)[1] - before[1]).mean() < 0.002
    assert model.report().served_score == report.served_score
    assert len(model.drift_events_) == len(report.events)
    resumed, more = through_pickle(model), tickets(300, seed=2)
    for one in (model, resumed):
        one.partial_fit(*more)
    assert_array_equal(resumed.predict_top(others, 6)[1], model.predict_top(others, 6)[1])
    assert not holds(model, WORD[:-1])


def table(library):
    X, Y, ids = customers()
    firms = np.where(
        np.isin(np.arange(len(X)), ROWS), f"{WORD} and sons ltd", Y[:, 0].astype(str) + "co"
    )
    frame = pd.DataFrame({"text": X, "firm": pd.Categorical(firms), "size": Y[:, 1] + 0.5}, ids)
    plain = frame.reset_index(drop=True)
    frame.index = pd.MultiIndex.from_arrays([ids, firms]) if library == "indexed" else frame.index
    return (
        {"polars": pl.from_pandas(plain), "arrow": pa.table(plain)}.get(library, frame),
        Y,
        ids,
    )


def columns(words, categories):
    return make_column_transformer((words, "text"), (categories, ["firm"]), remainder="passthrough")


TABLE_MODELS = {
    "default": lambda: None,
    "fit only": lambda: make_pipeline(
        columns(TfidfVectorizer(), OneHotEncoder(handle_unknown="ignore")), linear()
    ),
    "online": lambda: make_pipeline(
        columns(HashingVectorizer(n_features=2**8), OneHotEncoder()), SGDClassifier()
    ),
    "categories": lambda: make_pipeline(OneHotEncoder(), SGDClassifier()),
    "named output": lambda: make_pipeline(
        columns("drop", OneHotEncoder(sparse_output=False, handle_unknown="ignore")).set_output(
            transform="pandas"
        ),
        linear(),
    ),
    "lightgbm": lambda: make_pipeline(
        columns("drop", "passthrough").set_output(transform="pandas"),
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    ),
}


@pytest.mark.parametrize(
    ("library", "name"),
    [("pandas", name) for name in TABLE_MODELS]
    + [
        (library, name)
        for library in ("indexed", "polars", "arrow")
        for name in ("default", "categories")
    ],
)
def test_the_words_and_categories_of_forgotten_rows_in_a_frame_are_nowhere(library, name):
    X, Y, ids = table(library)
    model = DriftAwareMultiLabel(TABLE_MODELS[name](), random_state=0).fit(X, Y, ids=ids)
    before = model.predict_top(X[1:150], 6)[1]
    assert holds(model)
    model.forget(GONE)
    assert not any(holds(model, one) for one in (WORD, *GONE))
    assert abs(model.predict_top(X[1:150], 6)[1] - before).mean() < 0.003
    assert through_pickle(model).partial_fit(X[1:150], Y[1:150]).n_samples_seen_ == 549


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_step_that_insists_on_a_column_name_keeps_it_and_says_so(is_frozen, caplog):
    X, Y, ids = table("pandas")
    first = TABLE_MODELS["named output"]()[0]
    first = FrozenEstimator(first.fit(X)) if is_frozen else first
    model = DriftAwareMultiLabel(
        make_pipeline(first, XGBClassifier(n_estimators=3, n_jobs=1)), companion=None
    )
    before = model.fit(X, Y, ids=ids).predict_proba(X)
    assert_array_equal(model.forget(GONE).predict_proba(X), before)
    assert "keeps a word" in caplog.text


@pytest.mark.parametrize("form", ["dense", "sparse", "wide", "with text"])
def test_the_numbers_of_a_forgotten_row_are_nowhere(form):
    (X, Y), secret = drifting(300, None, drift=None), 4929.123456789
    X = np.c_[X, np.zeros(len(X))]
    X[7, [0, -1]] = secret
    if form == "with text":
        X = pd.DataFrame(X).assign(text=tickets(300)[0]).rename(columns=str)
    elif form != "dense":
        X = sparse.csr_matrix(X)
        X.resize(300, 2**20 if form == "wide" else 13)
    model = DriftAwareMultiLabel().fit(X, Y, ids=range(300))
    before = model.predict_proba(X[8:])
    assert np.float64(secret).tobytes() in pickle.dumps(model)
    assert np.float64(secret).tobytes() not in pickle.dumps(model.forget(7))
    assert abs(model.predict_proba(X[8:]) - before).mean() < 0.002
    assert np.isfinite(model.partial_fit(X, Y).predict_proba(X)).all()


def test_categories_that_are_numbers_and_the_keys_of_dicts_go_and_keep_their_columns():
    _, Y, ids = customers()
    codes = np.where(np.arange(400) == 0, 4929123456, Y[:, 0] * 10**10)
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    dicts = [{"firm": f"n{code}"} for code in codes]
    for X, step in ((codes[:, np.newaxis], encoder), (dicts, DictVectorizer())):
        model = DriftAwareMultiLabel(make_pipeline(step, linear()), companion=None).fit(
            X, Y, ids=ids
        )
        before, saved = model.predict_proba(X[1:]), pickle.dumps(model.forget(ids[0]))
        secrets = np.int64(codes[0]).tobytes(), np.float64(codes[0]).tobytes(), b"4929123456"
        assert not any(one in saved for one in secrets)
        assert_array_equal(model.predict_proba(X[1:]), before)


@pytest.mark.parametrize("wrap", [lambda one: one, FrozenEstimator], ids=["trained", "frozen"])
@pytest.mark.parametrize("name", ["tf-idf", "ours"])
def test_the_users_own_trained_model_is_never_changed(wrap, name):
    X, Y, ids = customers()
    own = wrap((OnlineLogistic() if name == "ours" else TEXT_MODELS[name]()).fit(X, Y))
    saved = pickle.dumps(own)
    models = DriftAwareMultiLabel.from_fitted(own, X, Y, ids=ids), DriftAwareMultiLabel(own)
    for model in (models[0], models[1].partial_fit(X, Y, ids=ids)):
        assert not holds(model.forget(GONE))
    assert pickle.dumps(own) == saved


def test_a_vocabulary_loses_a_word_whose_many_rows_are_forgotten_one_by_one():
    X, Y, ids = customers()
    X[300:310] += f" {WORD}"
    model = DriftAwareMultiLabel.from_fitted(TEXT_MODELS["tf-idf"]().fit(X, Y), X, Y, ids=ids)
    for one in (*GONE, *ids[300:310]):
        assert WORD in model.estimator_[0].vocabulary_
        model.forget(one)
    assert not holds(model)


def test_stored_rows_that_the_model_cannot_read_do_not_stand_in_the_way():
    X, Y, ids = table("pandas")
    own = make_pipeline(columns("drop", OneHotEncoder()), OnlineLogistic()).fit(X, Y)
    model = DriftAwareMultiLabel.from_fitted(FrozenEstimator(own), X, Y, ids=ids)
    model.partial_fit(X[1:3].assign(firm=["unseen", "unheard"]), Y[1:3], ids=["a", "b"])
    assert not any(holds(model.forget([*GONE, "a"]), one) for one in (WORD, "unseen"))


def test_a_common_word_keeps_its_weights_though_few_rows_are_stored():
    X, Y, _ = customers()
    for own in (TEXT_MODELS["tf-idf"](), OnlineLogistic()):
        model = DriftAwareMultiLabel.from_fitted(own.fit(X, Y))
        model.partial_fit(["t0v0 t1v1"], Y[:1], ids=[1])
        before = model.predict_proba(["t0v0", "t1v1"])
        assert_allclose(model.forget(1).predict_proba(["t0v0", "t1v1"]), before, atol=1e-6)


def test_challengers_retired_models_copies_and_events_forget_too():
    X, Y = tickets(4000)
    Y[2000:] = Y[2000:, ::-1]
    rows = np.r_[100:110, 2000:2400:3]
    X[rows] += f" {WORD}"
    model = DriftAwareMultiLabel().fit(X[:2500], Y[:2500], ids=range(2500))
    stream, event = model._learner, model.drift_events_[0]
    assert all([stream.trial.challengers, stream.trial.retired, stream.trust.copies.last_good])
    assert WORD in [one.name for one in event.features]
    event.examples, n_events = (2000, 2001), len(model.drift_events_)
    event.features += (FeatureChange("t0v0", 0.1, 0.2, True),)
    model.forget(rows)
    assert not holds(model)
    assert WORD not in repr(vars(model.report())) + model.report().to_html()
    assert (event.examples, event.features[-1].name) == ((2001,), "t0v0")
    assert len(model.partial_fit(X[2500:], Y[2500:]).drift_events_) == n_events


def test_a_spelling_goes_after_its_rows_have_left_the_store_and_returns_with_the_word():
    X, Y, ids = customers(1000)
    Y[ROWS, 5] = 1
    model = DriftAwareMultiLabel(buffer_size=300, on_drift="ignore").fit(X, Y, ids=ids)
    assert holds(model)
    assert not holds(model.forget(GONE))
    for one in (through_pickle(model), model):
        one.partial_fit([WORD], Y[:1])
        assert WORD in dict(one.estimator_.top_features(5, 1000))


def test_a_word_stays_until_its_last_row_is_forgotten_and_then_has_no_weights():
    X, Y, ids = customers()
    model = DriftAwareMultiLabel(companion=None).fit(X, Y, ids=ids)
    for gone, is_known in ((GONE[:3], True), (GONE, False)):
        known, unknown = model.forget(gone).predict_proba([WORD, "neverseenbefore"])
        assert holds(model) == (known != unknown).any() == is_known


def test_every_entry_of_a_corrected_row_goes_also_if_its_labels_came_without_its_id():
    X, Y = tickets(300)
    model = DriftAwareMultiLabel(TEXT_MODELS["window"]()).fit(X, Y)
    for k in range(4):
        model.partial_fit([f"{WORD} edit{k}"], Y[k : k + 1] ^ (np.arange(6) == k), ids=["case-a"])
    model.monitor([f"{WORD} served"], ids=["case-b"])
    model.monitor([f"{WORD} unnamed"])
    model.partial_fit([f"{WORD} served"], Y[:1])
    model.partial_fit([f"{WORD} unnamed"], Y[:1], ids=["case-c"])
    ids = ["case-a", "case-b", "case-c"]
    model.forget(ids).partial_fit([WORD] * 3, Y[:3], ids=ids)
    assert not any(holds(model, one) for one in (WORD, "case-"))


def test_a_forgotten_row_waits_no_longer_and_what_comes_for_its_id_is_ignored():
    X, Y, ids = customers()
    model = DriftAwareMultiLabel().fit(*tickets(300, seed=1))
    model.monitor(X, ids=ids)
    assert model.forget(GONE).report().n_pending == 396
    model = through_pickle(model)
    assert_array_equal(model.monitor(X[ROWS], ids=GONE), model.predict(X[ROWS]))
    twin, is_kept = through_pickle(model), ~np.isin(ids, GONE)
    assert len(model.test_then_train(X, Y, ids=ids).y_pred) == 400
    twin.partial_fit(X[is_kept], Y[is_kept], ids=np.array(ids)[is_kept])
    assert (model.report().n_pending, model.n_samples_seen_) == (0, 696)
    assert_array_equal(model.predict_proba(X), twin.predict_proba(X))
    assert not any(holds(model, one) for one in (WORD, *GONE))


class Recorder(DecisionTreeClassifier):
    def fit(self, X, y):
        self.rows_ = X[:, 0].astype(int)
        return super().fit(X, y)


@pytest.mark.parametrize("n_rows", [5, 100])
def test_no_fit_gets_a_forgotten_row(n_rows):
    X, Y = np.arange(300.0)[:, np.newaxis], tickets(300)[1]
    model = RetrainOnTimer(Recorder(), period=250, batch_size=5)
    model.partial_fit(X[:n_rows], Y[:n_rows], ids=range(n_rows)).forget([0, 3])
    for stop in (n_rows + 10, 300):
        model.partial_fit(X[model.n_samples_seen_ : stop], Y[model.n_samples_seen_ : stop])
        if n_rows == 5 or stop == 300:
            assert_array_equal(model.estimator_.rows_[:3], [1, 2, 4])


@pytest.mark.parametrize("name", ["default", "tf-idf", "window"])
def test_a_model_that_has_forgotten_every_row_goes_on(name):
    X, Y, ids = customers()
    model = DriftAwareMultiLabel(TEXT_MODELS[name](), Periodic(150)).fit(X, as_tags(Y), ids=ids)
    assert not holds(model.forget(ids), "t0v0")
    model, (X, Y) = through_pickle(model), tickets(900, seed=1)
    assert model.partial_fit(X, as_tags(Y)).score(X, as_tags(Y)) > 0.6


def test_a_broken_feed_is_undone_around_forgotten_rows():
    X, Y = tickets(3000)
    X[1990:2010] += f" {WORD}"
    Y[2000:2400] = 0
    model = DriftAwareMultiLabel().fit(X[:2010], Y[:2010], ids=range(2010))
    model.forget(range(1990, 2010)).partial_fit(X[2010:], Y[2010:], ids=range(2010, 3000))
    assert [event.outcome for event in model.drift_events_] == ["resumed"]
    assert not holds(model)


def test_repeated_ids_change_nothing_and_unknown_ones_no_prediction():
    X, Y, ids = customers()
    model = DriftAwareMultiLabel().fit(X, Y, ids=ids).forget(GONE)
    saved, before = pickle.dumps(model), model.predict_proba(X)
    for more in ([], GONE):
        assert pickle.dumps(model.forget(more)) == saved
    for more in ("nobody", {404}, pd.Series([7.0])):
        assert_array_equal(model.forget(more).predict_proba(X), before)
    assert model.partial_fit(X[:1], Y[:1], ids=[405]).n_samples_seen_ == 401


def fragile(text, state):
    if state["is_broken"]:
        raise OSError("no dictionary")
    return text.split()


def test_a_call_that_fails_changes_nothing():
    X, Y, ids = customers()
    words = CountVectorizer(analyzer=partial(fragile, state={"is_broken": False}))
    model = DriftAwareMultiLabel(make_pipeline(words, linear())).fit(X, Y, ids=ids)
    state, saved = model.estimator_[0].analyzer.keywords["state"], pickle.dumps(model)
    for bad in (None, [GONE[0], None], [1.5]):
        with pytest.raises(ValueError, match="ids"):
            model.forget(bad)
    state["is_broken"] = True
    with pytest.raises(OSError, match="no dictionary"):
        model.forget(GONE)
    state["is_broken"] = False
    assert pickle.dumps(model) == saved
    with pytest.raises(NotFittedError):
        DriftAwareMultiLabel().forget(1)


# The bound on bytes


def small_store(patch, n_bytes):
    patch.setattr(growing, "FEWEST_BYTES", n_bytes)
    patch.setattr(growing, "ROW_BYTES", 0)


@given(
    st.lists(st.sampled_from([1, 1, 1, 1, 2, 50]), min_size=40, max_size=150), st.integers(1, 300)
)
def test_blocks_hold_the_latest_rows_that_fit_less_those_removed(calls, capacity):
    lengths = np.random.default_rng(capacity).choice([10, 10, 60, 5000], sum(calls))
    texts = np.array([f"{row:<{length}}" for row, length in enumerate(lengths)], object)
    with pytest.MonkeyPatch.context() as patch:
        small_store(patch, 6400)
        blocks, n_rows, held = Blocks(capacity), 0, []
        for size in calls:
            blocks.append(texts[n_rows : n_rows + size], size)
            held, n_rows = [*held, *range(n_rows, n_rows + size)], n_rows + size
            while held and (held[0] < n_rows - capacity or lengths[held].clip(0, 100).sum() > 6400):
                held.pop(0)
            if n_rows % 7 == 0:
                blocks.trim()
            if n_rows % 13 == 0:
                blocks.remove(np.arange(0, n_rows, 3))
                held = [row for row in held if row % 3]
            if n_rows % 17 == 0:
                blocks.restore(blocks.state())
            if n_rows % 5 == 0 and held:
                assert_array_equal(np.flatnonzero(blocks.holds(np.arange(n_rows))), held)
                assert_array_equal(blocks.take(np.array(held)), texts[held])


def test_a_row_has_one_size_in_every_form_of_table():
    texts, numbers = np.array(["é" * 50, None], object), np.ones((2, 3))
    frame = pd.DataFrame({"a": numbers[:, 0], "b": texts, "c": numbers[:, 2]})
    tables = frame, pl.from_pandas(frame), pa.table(frame), frame.to_numpy(object)
    for one in (*tables, MixedRows(numbers, {1: texts})):
        assert row_bytes(one).tolist() == [116, 24]
    single = frame[["a"]].astype("f4")
    for one in (single, pl.from_pandas(single), pa.table(single), single.to_numpy()):
        assert row_bytes(one).tolist() == [4, 4]
    for one in (sparse.csr_matrix(numbers), SparseRows.from_mask(numbers).with_values(np.ones(6))):
        assert row_bytes(one).tolist() == [36, 36]


@pytest.mark.parametrize("form", ["text", "frame", "numbers"])
def test_large_rows_give_a_bounded_file_and_the_same_model_however_they_come(form, monkeypatch):
    small_store(monkeypatch, 2**20)
    X, Y = tickets(1500)
    Y[900:] = Y[900:, ::-1]
    X += np.array(["." * (row % 7 * 1000) for row in range(1500)], object)
    if form == "frame":
        X = pd.DataFrame({"text": X, "size": Y[:, 0] * 0.1})
    elif form == "numbers":
        X, Y = drifting(1500, (900,), n_features=400)
    whole, parts = DriftAwareMultiLabel().partial_fit(X, Y), DriftAwareMultiLabel()
    for rows in slices(1500, 0):
        parts = through_pickle(parts.partial_fit(X[rows], Y[rows]))
    assert_array_equal(parts.predict_proba(X[:100]), whole.predict_proba(X[:100]))
    stores = [one._learner.log.features.state() for one in (whole, parts)]
    assert stores[0]["first"] == stores[1]["first"]
    assert 0.9 * 2**20 < len(pickle.dumps(stores[0]["X"])) < 1.1 * 2**20


def test_a_fit_only_model_keeps_all_its_abstracts_beside_one_huge_row():
    blocks, texts = Blocks(50_000), np.full(50_000, "word " * 400, object)
    texts[-1] = b"x" * 2**28
    blocks.append(texts, len(texts))
    assert (blocks.first, blocks.reach) == (0, 50_000)


@pytest.mark.parametrize("library", [pd, pl], ids=lambda one: one.__name__)
def test_a_frame_keeps_no_buffer_with_a_forgotten_text(library):
    texts, Y = tickets(300)
    texts[5] += " from Zbigniewa Quillfeather of Wobblegate Lane"
    X = library.DataFrame({"body": texts.tolist()})
    words = make_column_transformer((TfidfVectorizer(), "body"))
    trained = make_pipeline(words, OneVsRestClassifier(LogisticRegression())).fit(X, Y)
    model = DriftAwareMultiLabel.from_fitted(trained, X, Y, ids=range(300))
    model.forget(library.DataFrame({"id": [5]}))
    assert b"quillfeather" not in pickle.dumps(model).lower()
    assert model.partial_fit(X[6:50], Y[6:50]).n_samples_seen_ == 344


def test_erasing_nothing_is_pointed_out_but_a_repeated_request_is_not(recwarn):
    model = DriftAwareMultiLabel().fit(["a", "b"], [["x"], ["y"]], ids=["T-1", "T-2"])
    model.forget(["T-1", "T-9"]).forget(["T-1"])
    assert not recwarn.list
    with pytest.warns(UserWarning, match="knows none of these ids"):
        model.forget([" T-2"])


@pytest.mark.parametrize("is_trained", [False, True])
def test_a_row_that_is_forgotten_before_it_comes_is_never_stored(is_trained):
    model = DriftAwareMultiLabel().fit(["refund me", "log me in"], [["a"], ["b"]], ids=[1, 2])
    if is_trained:
        model = DriftAwareMultiLabel.from_fitted(model.estimator_)
    n_seen = model.n_samples_seen_
    with pytest.warns(UserWarning, match="knows none"):
        model.forget(["T-9"])
    model.monitor(["refund for Quillfeather"], ids=["T-9"])
    model.partial_fit(["refund for Quillfeather"], [["a"]], ids=["T-9"])
    assert model.n_samples_seen_ == n_seen
    assert b"quillfeather" not in pickle.dumps(model).lower()
