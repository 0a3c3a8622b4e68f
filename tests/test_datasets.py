import gzip

import numpy as np
import pytest
import streams
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from drift_sklearn.datasets import load_arff, make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic

LABELS = "@attribute bug {0,1}\n@attribute 'how to' {0,1}\n"
FEATURES = "@attribute words numeric\n@attribute replies integer\n"
FIRST = f"@relation 'tickets: -C 2'\n{LABELS}{FEATURES}@data\n1,0,7.5,0\n0,0,0,0\n1,1,2,3\n"
LAST = f"@relation 'tickets: -C -2'\n{FEATURES}{LABELS}@data\n7.5,0,1,0\n0,0,0,0\n2,3,1,1\n"
SPARSE = f"@relation 'tickets: -C 2'\n{LABELS}{FEATURES}@data\n"
UNMARKED = LAST.replace("'tickets: -C -2'", "tickets")
XML = (
    '<labels xmlns="http://mulan.sourceforge.net/labels">'
    '<label name="bug"/><label name="how to"/></labels>'
)


def load(folder, text, name="tickets.arff", **options):
    data = text.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return load_arff(folder / name, **options)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def assert_is_the_tickets(loaded):
    assert_array_equal(dense(loaded.data), [[7.5, 0], [0, 0], [2, 3]])
    assert_array_equal(loaded.target, [[1, 0], [0, 0], [1, 1]])
    assert loaded.feature_names == ["words", "replies"]
    assert loaded.target_names == ["bug", "how to"]


FORMS = {
    "labels first": FIRST,
    "labels last": LAST,
    "declared 1,0": FIRST.replace("{0,1}", "{1,0}"),
    "windows": "\ufeff" + FIRST.replace("\n", "\r\n"),
    "no space": FIRST.replace("bug {", "bug{"),
    "tabs and capitals": FIRST.replace("@attribute ", "@ATTRIBUTE\t"),
    "comments": "% 100% real\n\n" + FIRST.replace("@data\n", "@data\n% rows\n\n"),
    "sparse": SPARSE + "{0 1,2 7.5}\n{}\n{0 1,1 1,2 2,3 3}\n",
    "sparse 1,0": SPARSE.replace("{0,1}", "{1,0}") + "{1 0,2 7.5}\n{0 0,1 0}\n{2 2,3 3}\n",
}


@pytest.mark.parametrize("name", ["tickets.arff", "tickets.arff.gz"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(tmp_path, form, name):
    loaded = load(tmp_path, FORMS[form], name)
    assert_is_the_tickets(loaded)
    assert sparse.issparse(loaded.data) == form.startswith("sparse")


def test_labels_by_count_or_xml(tmp_path):
    (tmp_path / "names.xml").write_text(XML)
    assert_is_the_tickets(load(tmp_path, UNMARKED, labels=-2))
    assert_is_the_tickets(load(tmp_path, UNMARKED, labels=tmp_path / "names.xml"))
    assert_is_the_tickets(load(tmp_path, UNMARKED, "names.arff.gz"))
    with pytest.raises(ValueError, match="disagree"):
        load(tmp_path, LAST.replace("-C -2", "-C -1"), "names.arff")


@pytest.mark.parametrize("rows", ["1,web,?\n0,?,2", "{0 1,2 ?}\n{1 ?,2 2}"])
def test_nominal_features_and_missing_values(tmp_path, rows):
    header = "@attribute bug {0,1}\n@attribute via {web,mail,phone}\n@attribute words real"
    loaded = load(tmp_path, f"@relation 'a -C 1'\n{header}\n@data\n{rows}\n")
    assert loaded.feature_names == ["via=web", "via=mail", "via=phone", "words"]
    assert_array_equal(dense(loaded.data), [[1, 0, 0, np.nan], [np.nan, np.nan, np.nan, 2]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (UNMARKED, "nothing says which columns are labels. Pass labels="),
        (FIRST.replace("0,0,0,0", "0,0,0"), "line 8 has too few"),
        (FIRST.replace("{0,1}", "numeric").replace("1,1,2", "2,1,2"), "'bug' holds 2"),
        (FIRST.replace("1,1,2", "?,1,2"), r"'bug' holds \?"),
        (FIRST.replace("7.5", "7%"), "line 7 has text"),
        (FIRST.replace("-C 2", "-C 4"), "count of 4"),
        (SPARSE, "no data rows"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=rf"tickets\.arff.*{cause}"):
        load(tmp_path, text)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "shape", "labels_per_row"),
    [
        ("birds", (645, 271, 19), 1.014),  # one of its 260 features has 12 values
        ("plant", (978, 440, 12), 1.079),
        ("enron", (1702, 1001, 53), 3.378),
        ("yeast", (2417, 103, 14), 4.237),
        ("ohsumed", (13_929, 1002, 23), 1.663),
        ("20ng", (19_300, 1006, 20), 1.029),
        ("tmc2007-500", (28_596, 500, 22), 2.220),
    ],
)
def test_the_seven_sets(name, shape, labels_per_row):
    X, Y = streams.load(name)
    assert (*X.shape, Y.shape[1]) == shape
    assert round(Y.sum(axis=1).mean(), 3) == labels_per_row


def halves(**options):
    stream = make_drifting_stream(40_000, drift_points=[20_000], **options, random_state=0)
    return np.split(stream.data, 2), np.split(stream.target, 2)


@pytest.mark.parametrize(
    ("change", "features_move", "rates_move"),
    [("conditional", False, True), ("frequencies", True, True), ("dependencies", False, False)],
)
def test_each_change_moves_what_it_names(change, features_move, rates_move):
    X, Y = halves(change=change)
    assert (abs(X[0].mean(axis=0) - X[1].mean(axis=0)).max() > 0.1) == features_move
    assert (abs(Y[0].mean(axis=0) - Y[1].mean(axis=0)).max() > 0.03) == rates_move
    assert abs(Y[0].T @ Y[0] - Y[1].T @ Y[1]).max() / 20_000 > 0.1


@pytest.mark.parametrize("drift", ["sudden", "gradual", "incremental", "recurring", None])
def test_a_frozen_model_suffers_each_drift_in_its_own_way(drift):
    stream = make_drifting_stream(drift=drift, width=2000, random_state=0)
    model = OnlineLogistic().fit(stream.data[:3000], stream.target[:3000])
    errors = (model.predict(stream.data) != stream.target).mean(axis=1)
    before, just_after, after, at_end = (
        errors[k : k + 300].mean() for k in (3500, 4000, 7000, 11_000)
    )
    assert stream.drift_points.tolist() == ([4000, 8000] if drift else [])
    assert (just_after > 2 * before) == (drift in ("sudden", "recurring"))
    assert (after > 2 * before) == (drift is not None)
    assert (at_end > 2 * before) == (drift not in ("recurring", None))


def test_the_default_stream_is_seeded_and_learnable():
    one, other = (make_drifting_stream(drift=None, random_state=3) for _ in range(2))
    assert_allclose(one.data, other.data)
    assert evaluate_prequential(OnlineLogistic(), one.data, one.target).scores["f1_micro"] > 0.85


@pytest.mark.parametrize(
    "options",
    [{"drift": "slow"}, {"change": "all"}, {"n_labels": 1}, {"drift_points": [9, 5]}, {"width": 0}],
)
def test_invalid_stream_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_drifting_stream(**options)
