"""Text in any language, of any length."""

import pickle
import tracemalloc
import unicodedata

import naive_text
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._rows.record import Rows
from drift_sklearn._text.tokens import KIND, PART_OF, REPEATS, WORD, find_tokens
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.wrapper._features import moved_features

FILLER = [f"w{k}" for k in range(200)]
TRICKY = "aAb1 ..+#_-$é\u0301ß漢カ한กขั❤✅\u200d\ufe0f،।"


def words_of(text):
    tokens = find_tokens([text])
    return [word for _, word in tokens.spelled(np.flatnonzero(tokens.keys & 3 == WORD))]


def about(topics, n_rows, filler=FILLER, join=" ", seed=0):
    """Return texts that have one or two of `topics` among other words, and which those are."""
    rng, Y = np.random.default_rng(seed), np.zeros((n_rows, len(topics)), int)
    for row in Y:
        row[rng.integers(len(topics), size=2)] = 1
    words = ([*np.array(topics)[row > 0], *rng.choice(filler, 5)] for row in Y)
    return [join.join(rng.permutation(one)) for one in words], Y


def later_score(X, Y, model=None):
    model = (model or DriftAwareMultiLabel(threshold="f1_micro")).fit(X[:1000], Y[:1000])
    return f1_score(Y[1000:], model.predict(X[1000:]), average="micro")


@settings(max_examples=300)
@given(st.lists(st.text(TRICKY, max_size=30) | st.text(), max_size=4), st.booleans())
def test_the_kernel_finds_the_tokens_of_the_slow_version(texts, is_cell):
    texts = [text.replace("\uffff", "") for text in texts]
    found, keys = find_tokens(texts, 12345 * is_cell), {}
    for text, start, stop in zip(texts, found.bounds, found.bounds[1:], strict=False):
        expected = naive_text.tokens(text, is_cell)
        places = {key: start + k for k, key in enumerate(expected)}
        assert found.notes[start:stop, [KIND, REPEATS, PART_OF]].tolist() == [
            [list(naive_text.WEIGHTS).index(kind), repeats, places.get(whole, -1)]
            for kind, repeats, whole in expected.values()
        ]
        for token, key in zip(expected, found.keys[start:stop], strict=True):
            assert keys.setdefault(token, key) == key
    assert len(set(keys.values())) == len(keys)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It’s a_b—c", ["it", "s", "a", "b", "c"]),  # noqa: RUF001
        (unicodedata.normalize("NFD", "Café 한"), ["café", "한"]),
        ("ＡＢＣ１ ｶﾞ ﬁx", ["abc1", "ガ", "fix"]),  # noqa: RUF001
        ("STRASSE Straße İPTAL", ["strasse", "iptal"]),
        ("\ufeffre\u00adfund Java™", ["refund", "java"]),
        ("طلب؟ دين، हिन्दी। ሰላም። ⴰⵣⵓⵍ «да»", ["طلب", "دين", "हिन्दी", "ሰላም", "ⴰⵣⵓⵍ", "да"]),
        ("ok✅❤\ufe0f❤ 5€", ["ok", "✅", "❤", "5", "€"]),
        ("C/C++, C#.", ["c", "c++", "c#"]),
        ("(.NET) Node.js...", [".net", "net", "node.js", "node", "js"]),
        ("iPhoneของ\u200bฉัน、日本", ["iphone", "ของ", "ฉัน", "日", "本"]),
        ("lone \ud800 half", ["lone", "half"]),
    ],
)
def test_words_follow_unicode(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize(
    "topics",
    [
        ["C", "C++", "C#"],
        ["node", "node.js", "js", "net", ".NET"],
        ["✅", "❌", "❤", "$", "€"],
        ["🇪🇸", "🇸🇪", "🇩🇪"],
    ],
    ids=" ".join,
)
def test_names_and_symbols_stay_apart(topics):
    assert later_score(*about(topics, 1300)) > 0.93


@pytest.mark.parametrize("first", "กກកကあ一가")
def test_scripts_without_spaces_are_learned(first):
    letters = [chr(ord(first) + k) for k in range(30) if chr(ord(first) + k).isalpha()]
    words = ["".join(one) for one in np.random.default_rng(0).choice(letters, (44, 4))]
    assert later_score(*about(words[:4], 1300, words[4:], join="")) > 0.9


def test_equal_cells_in_different_columns_are_different_words():
    codes = np.random.default_rng(0).integers(10, size=(2000, 40))
    frame = pd.DataFrame(codes).add_prefix("q").astype("category")
    model = OnlineLogistic().fit(frame, codes[:, :2] == 1)
    assert (model._learner.encoder.words.vocabulary.size) == 2 * 400  # as a word, and as a cell


def titles(n_rows, seed):
    """Each has one topic. Most of its words are of any topic, and so hint at the wrong ones."""
    rng = np.random.default_rng(seed)
    topic = rng.integers(10, size=n_rows)
    of_word = np.where(
        rng.random((n_rows, 8)) < 0.3, topic[:, None], rng.integers(10, size=(n_rows, 8))
    )
    words = np.char.add("w", (of_word * 100 + rng.integers(100, size=(n_rows, 8))).astype(str))
    return np.array([" ".join(row) for row in words], object), np.eye(10, dtype=int)[topic]


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_long_text_is_tagged_as_well_as_a_short_one(is_wrapped):
    (X, Y), (later, true) = titles(4000, 0), titles(3000, 1)
    model = DriftAwareMultiLabel(threshold="f1_micro").fit(X[:2000], Y[:2000])
    if is_wrapped:
        svm = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC()))
        svm.fit(X[:2000], Y[:2000])
        model = model.from_fitted(svm, X[:2000], Y[:2000], threshold="f1_micro")
    model.partial_fit(X[2000:], Y[2000:])
    short = f1_score(true, model.predict(later), average="micro")
    for n_titles in (5, 30, 200):
        long = [". ".join(later[column > 0][:n_titles]) for column in true.T]
        assert f1_score(np.eye(10), model.predict(long), average="micro") > short > 0.4


def test_a_repeated_word_counts_for_more():
    model = OnlineLogistic().fit(*about(["refund", "login", "parcel"], 1000))
    scores = model.predict_proba(["refund, login, refund, refund", "login, refund, login, login"])
    assert scores[0, 0] > scores[1, 0] and scores[1, 1] > scores[0, 1]


def test_a_telling_word_is_not_lost_among_many_others():
    rng, Y = np.random.default_rng(0), np.eye(10, dtype=int)[np.arange(1300) % 10]
    X = [" ".join([f"topic{row.argmax()}"[::-1], *rng.choice(FILLER, 100)]) for row in Y]
    assert later_score(X, Y, OnlineLogistic()) > 0.95


def test_a_late_tag_is_learned_from_a_few_rows():
    model = OnlineLogistic().fit(["my refund", "my login"] * 1000, [["billing"], ["login"]] * 1000)
    model.partial_fit(["my lost parcel"] * 2, [["shipping"]] * 2)
    assert model.predict(["my lost parcel"]) == [["shipping"]]


def test_lengths_that_are_common_are_not_cut_up():
    X, Y = titles(3000, 0)
    X[::5] = [" ".join([text, *FILLER]) for text in X[::5]]
    words = OnlineLogistic().fit(X, Y)._learner.encoder.words
    for text in X[:2]:
        assert np.linalg.norm(words.encode([text], 0, 3000, False)[0]) > 1.9


def pasted_log(n_lines):
    values = np.random.default_rng(0).integers(2**48, size=n_lines).tolist()
    return "".join(f"\nERROR request {one:012x} failed\n" for one in values)


def test_a_pasted_log_does_not_drown_the_question():
    model = DriftAwareMultiLabel().fit(*about(["refund", "login", "parcel"], 1000))
    model.partial_fit([f"line {k}" for k in range(300)], np.zeros((300, 3)))
    log = pasted_log(10_000) + " ".join(f"line {k}" for k in range(300)) + " "
    assert model.predict([f"refund{log}", f"{log}login"]).tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pasted_log(300_000),
        lambda: "a" + "\u0301\u0316" * 10**6,
        lambda: "ﷺก" * 10**6,
        lambda: "".join(map(chr, np.random.default_rng(0).integers(0xE01, 0xE2E, 10**6))),
    ],
    ids=["log", "accents", "ligatures", "n-grams"],
)
@pytest.mark.parametrize("as_table", [False, True])
def test_a_huge_text_takes_little_memory(make, as_table):
    form = (lambda texts: pd.DataFrame({"body": texts})) if as_table else list
    (X, Y), huge = about(FILLER[:20], 300), form([make()])
    model = DriftAwareMultiLabel().fit(form(X), Y)
    tracemalloc.start()
    model.partial_fit(huge, np.ones_like(Y[:1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 and len(pickle.dumps(model)) < 5e6


def test_a_row_with_very_many_features_takes_little_room():
    model = DriftAwareMultiLabel(make_pipeline(HashingVectorizer(), OnlineLogistic()))
    model.fit(*about(["refund", "login"], 50)).partial_fit([pasted_log(20_000)], [[1, 1]])
    assert len(model._learner.server.model.learner.final.weights.labels) < 200_000


def test_other_estimators_refuse_a_huge_text():
    model = DriftAwareMultiLabel(make_pipeline(HashingVectorizer(), OnlineLogistic()))
    model.fit(*about(["refund", "login"], 50))
    with pytest.raises(ValueError, match=r"Row 1 .* 1,000,001 characters; the limit is 1,000,000"):
        model.partial_fit(["a", "a" * 1_000_001], [[1, 0], [0, 1]])
    assert model.n_samples_seen_ == 50


def by_slash(text):
    return text.split("/")


@pytest.mark.parametrize("as_table", [False, True])
def test_a_tokenizer_of_ones_own_gives_the_words(as_table):
    X, Y = about(["US", "us", "u s"], 1300, join="/")
    X = pd.DataFrame({"body": X}) if as_table else X
    model = DriftAwareMultiLabel(OnlineLogistic(tokenizer=by_slash))
    assert later_score(X, Y, model) > 0.98 > 0.9 > later_score(X, Y)
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    assert loaded.estimator_.top_features(2, 1)[0][0] == "body: " * as_table + "u s"


@pytest.mark.parametrize("answer", ["text", None, ZeroDivisionError])
def test_a_tokenizer_that_fails_changes_nothing(answer):
    def tokenizer(text):
        return text.split() if text != "odd" else 1 / 0 if answer is ZeroDivisionError else answer

    X, Y = about(["refund", "login"], 2000)
    model = DriftAwareMultiLabel(OnlineLogistic(tokenizer=tokenizer)).fit(X[:50], Y[:50])
    with pytest.raises((TypeError, ZeroDivisionError), match=r"list of strings|by zero"):
        model.partial_fit([*X[1:], "odd"], Y)
    assert model.n_samples_seen_ == 50


def test_events_name_the_words_that_the_learner_reads():
    texts = about(["refund", "login"], 500)[0] + about(["Node.js", "हिन्दी"], 500)[0]
    rows = Rows(1000, X=np.array(texts, object))
    shares = {
        one.name: (one.before, one.after) for one in moved_features(rows[:500], rows[500:], None)
    }
    assert shares.keys() == {"refund", "login", "node.js", "हिन्दी"}
    assert shares["node.js"] == (0, np.mean(["Node.js" in text for text in texts[500:]]))
