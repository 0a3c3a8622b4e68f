"""Tags as exports and other libraries have them."""

import json
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import as_tags, through_pickle, tickets
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.evaluation import evaluate_prequential, prequential_scorer
from drift_sklearn.learners import OnlineLogistic

NAMES = ["café", "größe", "c++", "node.js", "needs triage", "[bug]"]
TEXTS, Y = tickets(400)
TAGS = as_tags(Y, NAMES)
FORMS = {
    "padded": lambda row, k: [" " * (k % 3) + tag + "\N{NO-BREAK SPACE}" * (k % 2) for tag in row],
    "split": lambda row, k: ", ".join([*row, *row[:1]]).split(","),
    "decomposed": lambda row, k: [unicodedata.normalize(("NFD", "NFC")[k % 2], t) for t in row],
    "river": lambda row, k: {tag: np.bool_(tag in row) for tag in NAMES},
    "spacy": lambda row, k: {tag: float(tag in row) for tag in NAMES},
    "only true": lambda row, k: dict.fromkeys(row, True),
    "struct": lambda row, k: {tag: tag in row or None for tag in NAMES},
    "mixed": lambda row, k: dict.fromkeys(row, 1) if k % 2 else row,
}


def in_form(form, tags=TAGS):
    return [FORMS[form](row, k) for k, row in enumerate(tags)]


@pytest.mark.filterwarnings("ignore:The stream ended")
@pytest.mark.parametrize("form", FORMS)
def test_it_is_read_as_the_clean_lists_are_wherever_y_is_taken(form):
    def use(y, known):
        model = DriftAwareMultiLabel().fit(TEXTS[:200], pd.Series(y[:200]))
        model.partial_fit(TEXTS[200:300], y[200:300], known=known)
        run = evaluate_prequential(DriftAwareMultiLabel(), TEXTS, y, delay=20)
        scores = model.score(TEXTS, y), prequential_scorer()(model, TEXTS, y), run.scores
        return model.label_names_.tolist(), model.predict_proba(TEXTS).tolist(), scores, run.y_true

    assert use(in_form(form), in_form(form, TAGS[:100])) == use(TAGS, TAGS[:100])


def test_a_column_of_structs_is_read():
    model = OnlineLogistic().fit(TEXTS, pl.DataFrame({"cats": in_form("spacy")}))
    assert_array_equal(model.predict_proba(TEXTS), model.fit(TEXTS, TAGS).predict_proba(TEXTS))


def test_the_keys_of_dicts_can_say_what_was_checked():
    is_known = np.random.default_rng(0).random(Y.shape) < 0.6
    y = [{NAMES[j]: Y[k, j] for j in np.flatnonzero(row)} for k, row in enumerate(is_known)]
    model, twin = (OnlineLogistic().fit(TEXTS, pd.DataFrame(Y, columns=NAMES)) for _ in range(2))
    model.partial_fit(TEXTS, y, known=[row.keys() for row in y])
    twin.partial_fit(TEXTS, Y, known=is_known)
    assert_array_equal(model.predict_proba(TEXTS), twin.predict_proba(TEXTS))


@pytest.mark.parametrize("value", [0.7, float("nan"), "false", ["a"]])
def test_a_dict_holds_only_yes_or_no(value):
    with pytest.raises(ValueError, match=r"Row 1 of y is a dict .* True or False"):
        OnlineLogistic().fit(["x", "y"], [{"a": True}, {"a": value}])


def test_a_label_whose_name_is_padded_goes_on_learning():
    padded = [f" {unicodedata.normalize('NFD', name)}" for name in NAMES]
    model, twin = (
        through_pickle(OnlineLogistic().fit(TEXTS[:50], pd.DataFrame(Y[:50], columns=names)))
        for names in (padded, NAMES)
    )
    for y in (as_tags(Y, padded), TAGS, pd.DataFrame(Y, columns=NAMES)):
        model.partial_fit(TEXTS, y)
        twin.partial_fit(TEXTS, Y)
    assert model.label_names_.tolist() == padded
    assert_array_equal(model.predict_proba(TEXTS), twin.predict_proba(TEXTS))


@pytest.mark.parametrize(
    "write",
    [
        str,
        json.dumps,
        lambda row: str(tuple(row)),
        lambda row: str(np.array(row)),
        lambda row: str(list(np.array(row))),
        lambda row: "{" + ",".join(row) + "}",
        lambda row: "[" + ", ".join(row) + "]",
        lambda row: "".join(f"<{tag}>" for tag in row),
        *(separator.join for separator in (",", ", ", ";", "|", " ")),
    ],
)
@pytest.mark.parametrize("column", [list, pd.Series, lambda texts: [[one] for one in texts]])
def test_tags_that_were_written_as_text_are_named_in_any_batch(column, write):
    y = column([write(row) for row in as_tags(Y)])
    model = DriftAwareMultiLabel().fit(TEXTS, as_tags(Y))
    before = deep_hash(model)
    for call in (DriftAwareMultiLabel().fit, model.partial_fit, model.score):
        with pytest.raises(ValueError, match="load_tags"):
            call(TEXTS, y)
    assert deep_hash(model) == before


@pytest.mark.parametrize(
    "y",
    [
        ["a,b", "b,c", "c,a"],
        [["a,b"], ["b,c"], ["c,a"]],
        [["a"], ["a|b"], []],
        [["['a'", " 'b']"], [], []],
    ],
)
def test_so_are_tags_that_never_stand_alone_and_lists_that_were_split(y):
    with pytest.raises(ValueError, match="load_tags"):
        OnlineLogistic().fit(["x", "y", "z"], y)


def test_names_may_have_brackets_commas_and_spaces():
    names = ["[bug]", "<video>", "(none)", "Paris, TX", "Austin, TX", "New York", "York Minster"]
    assert len(OnlineLogistic().fit(names, names).classes_) == 7
    names += ["deep", "learning", "deep learning", "UI | Mobile"]
    model = OnlineLogistic().fit(names, [[name] for name in names])
    assert model.partial_fit(["x"], [["deep,learning", "deep"]]).label_names_[:-1].tolist() == names


@pytest.mark.parametrize("tag", ["ui|ux", "ui, ux", "[ui, legacy]"])
def test_a_tag_that_looks_joined_is_taken_from_a_set_or_a_batch_that_was_split(tag):
    for y in ([{tag}], [{f" {tag}": True}], [[tag], ["ui", "ux"]]):
        model = OnlineLogistic().fit(["a", "b"], [["ui"], ["ux"]]).partial_fit(["c"] * len(y), y)
        assert model.partial_fit(["c"], [[tag]]).label_names_.tolist() == ["ui", "ux", tag]
