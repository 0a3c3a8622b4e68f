import bz2
import gzip
from contextlib import suppress

import numpy as np
import pytest
import streams
from hypothesis import given, settings
from hypothesis import strategies as st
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
    (folder / name).write_bytes(
        {"gz": gzip.compress, "bz2": bz2.compress}.get(name.split(".")[-1], bytes)(data)
    )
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
    "tabs between values": FIRST.replace(",", "\t").replace("{0\t1}", "{0,1}"),
    "trailing commas": FIRST.replace(",0\n", ",0,\n").replace(",3\n", ",3,\n"),
    "trailing comments": FIRST.replace("\n", " % it's 100%\n"),
    "integer range": FIRST.replace("integer", "INTEGER [0, 9]"),
    "escapes": FIRST.replace("'how to'", '"how\\u0020t\\o"'),
    "sparse": SPARSE + "{0 1,2 7.5}\n{}\n{0 1,1 1,2 2,3 3}\n",
    "sparse 1,0": SPARSE.replace("{0,1}", "{1,0}") + "{1 0,2 7.5}\n{0 0,1 0}\n{2 2,3 3}\n",
}


@pytest.mark.parametrize("name", ["tickets.arff", "tickets.arff.gz", "tickets.arff.bz2"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(tmp_path, form, name):
    loaded = load(tmp_path, FORMS[form], name)
    assert_is_the_tickets(loaded)
    assert sparse.issparse(loaded.data) == form.startswith("sparse")


@pytest.mark.parametrize("name", ["o'k", 'a"b"', "'tis", "%5", "how to", "a,b", "{x}", "a\\"])
def test_escapes_need_no_quotes(tmp_path, name):
    bare = "".join(letter if letter.isalnum() else f"\\{letter}" for letter in name)
    header = f"@attribute {bare} {{0,1}}\n@attribute via {{C:\\temp,{bare}}}\n@data\n"
    rows = f"1,{bare}\n0,{quoted(name)}\n{{1 {bare}}}\n0,C:\\temp\n"
    loaded = load(tmp_path, f"@relation 'r -C 1'\n{header}{rows}")
    assert loaded.target_names == [name]
    assert loaded.feature_names == ["via=C:\\temp", f"via={name}"]
    assert loaded.data.tolist() == [[0, 1]] * 3 + [[1, 0]]


def test_weights_dates_and_unknown_labels_are_returned(tmp_path):
    header = FIRST.split("@data")[0] + "@attribute sent date \"dd.MM.yyyy 'at' HH:mm\"\n@data\n"
    loaded = load(
        tmp_path, header + "1,?,2,3,'02.01.2026 at 09:30', {0.5}\n{1 1,4 '03.01.2026 at 10:00'}\n"
    )
    assert loaded.target.tolist() == [[1, None], [0, 1]] and loaded.sample_weight.tolist() == [
        0.5,
        1,
    ]
    assert_array_equal(
        loaded.time, np.array(["2026-01-02T09:30", "2026-01-03T10:00"], "datetime64[ms]")
    )
    model = OnlineLogistic().partial_fit(
        loaded.data, loaded.target, time=loaded.time, sample_weight=loaded.sample_weight
    )
    assert model.n_features_in_ == 2


@pytest.mark.parametrize("name", ["names-train.arff", "names-test.arff.gz", "names_train3.arff"])
def test_the_xml_of_a_split_is_found_and_outranks_no_count(tmp_path, name):
    (tmp_path / "names.xml").write_text(XML)
    assert_is_the_tickets(load(tmp_path, UNMARKED, name))
    with pytest.raises(ValueError, match="disagree"):
        load(tmp_path, LAST.replace("-C -2", "-C 2"), name)


def quoted(text):
    escaped = text.translate(
        {ord(a): "\\" + b for a, b in zip("\\'\"%\n\r\t", "\\'\"%nrt", strict=True)}
    )
    return f"'{escaped}'"


texts = st.text(st.sampled_from(" \t\n\r,{}%'\"\\?@aé0"), max_size=5)


@settings(max_examples=150)
@given(
    names=st.lists(texts, min_size=3, max_size=3, unique=True),
    values=st.lists(texts.map("v{}".format), min_size=2, max_size=2, unique=True),
    rows=st.lists(
        st.tuples(st.integers(0, 1), st.floats(allow_nan=False), st.integers(0, 1)),
        min_size=1,
        max_size=4,
    ),
    separator=st.sampled_from([",", ", ", "\t", " "]),
    is_sparse=st.booleans(),
)
def test_what_weka_writes_reads_back(tmp_path, names, values, rows, separator, is_sparse):
    kinds = "{0,1}", "numeric", "{" + ",".join(map(quoted, values)) + "}"
    lines = [
        "@relation 'r -C 1'",
        *(f"@attribute {quoted(n)} {k}" for n, k in zip(names, kinds, strict=True)),
        "@data",
    ]
    for label, number, place in rows:
        cells = [str(label), repr(number), quoted(values[place])]
        lines.append(
            "{" + ",".join(f"{j} {c}" for j, c in enumerate(cells)) + "}"
            if is_sparse
            else separator.join(cells)
        )
    loaded = load(tmp_path, "\n".join(lines))
    assert loaded.target_names == names[:1]
    assert loaded.feature_names == [names[1], *(f"{names[2]}={value}" for value in values)]
    assert np.c_[loaded.target, dense(loaded.data)].tolist() == [
        [y, x, 1 - k, k] for y, x, k in rows
    ]


@settings(max_examples=500)
@given(
    form=st.sampled_from(list(FORMS.values())),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 12),
            texts | st.sampled_from(["date", "9" * 30, "nan", "{}", "-C 9", "²"]),
        ),
        min_size=1,
        max_size=3,
    ),
    name=st.sampled_from(["a.arff", "a.arff.gz", "a.arff.bz2"]),
)
def test_a_mangled_file_raises_only_value_errors(tmp_path, form, edits, name):
    for place, n_cut, inserted in edits:
        start = int(place * len(form))
        form = form[:start] + inserted + form[start + n_cut :]
    with suppress(ValueError):
        loaded = load(tmp_path, form, name)
        assert loaded.data.shape == (len(loaded.target), len(loaded.feature_names))
    (path := tmp_path / name).write_bytes(path.read_bytes()[: int(place * 60)] + b"\xff")
    with pytest.raises(ValueError, match=name):
        load_arff(path)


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
