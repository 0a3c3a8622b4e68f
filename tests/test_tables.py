"""One table gives one model, whatever holds it and however it is cut into batches."""

import datetime as dt
import pickle
import re
import tracemalloc
from decimal import Decimal
from io import StringIO
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import as_tags, micro_f1, steady, through_pickle, through_skops, tickets
from hypothesis import given
from hypothesis import strategies as st
from joblib import hash as deep_hash
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from drift_sklearn import DriftAwareMultiLabel, Periodic
from drift_sklearn._input.frames import all_numbers
from drift_sklearn._rows.sparse import bounds_of
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.learners._logistic._encoder import _row_by_row

START = dt.datetime(2026, 3, 28)


def in_two_chunks(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[:1], table[1:]])


# Each infers the types of a batch from its own cells.
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow in chunks": in_two_chunks,
    "record batch": pa.record_batch,
}
TABLES = FRAMES | {
    "numpy": lambda columns: np.array([*zip(*columns.values(), strict=True)], object)
}
CELLS = {
    "float": lambda k: k / 4 - 1,
    "integer": lambda k: k**5,
    "boolean": lambda k: k > 4,
    "decimal": lambda k: Decimal(k) / 10,
    "text": lambda k: [
        "",
        "404",
        "0.25",
        "log in",
        "refund",
        "A+",
        "my refund",
        "7",
        "é",
        "b",
    ][k],
    "tokens": lambda k: ["web", "mail", "chat"][: 1 + k % 3],
    "date": lambda k: START.date() + dt.timedelta(days=k),
    "moment": lambda k: START + dt.timedelta(hours=7 * k, microseconds=1500),
    "zoned": lambda k: (START + dt.timedelta(hours=7 * k)).replace(tzinfo=ZoneInfo("Europe/Rome")),
    "duration": lambda k: dt.timedelta(microseconds=1250 * k),
}


def cut(columns, start, stop):
    return {name: cells[start:stop] for name, cells in columns.items()}


def learn_in_batches(model, make, columns, y, edges):
    for start, stop in pairwise(edges):
        model.partial_fit(make(cut(columns, start, stop)), y[start:stop])
    return model


@pytest.mark.parametrize("holder", TABLES)
@given(
    kinds=st.lists(st.sampled_from([*CELLS, "text"]), min_size=1, max_size=5),
    cuts=st.sets(st.integers(1, 39), max_size=6) | st.just(set(range(1, 40))),
    has_tags=st.booleans(),
    is_wide=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_one_table_gives_one_model(holder, kinds, cuts, has_tags, is_wide, seed):
    kinds = kinds + ["float", "integer", "boolean"] * 3 * is_wide
    rng = np.random.default_rng(seed)
    draws = rng.integers(10, size=(len(kinds), 40))
    is_gap = (rng.random(draws.shape) < 0.2) | (
        np.arange(40) < rng.choice([0, 1, 15], (len(kinds), 1))
    )
    columns = {
        f"{kind}{j}": [
            None if is_gap[j, row] else CELLS[kind](int(draws[j, row])) for row in range(40)
        ]
        for j, kind in enumerate(kinds)
    }
    Y = np.column_stack([draws[0] > 4, draws[-1] % 2, rng.random(40) < 0.3])
    y, make, edges = as_tags(Y) if has_tags else Y, TABLES[holder], [0, *sorted(cuts), 40]
    whole = pl.DataFrame(columns)
    expected = DriftAwareMultiLabel().partial_fit(whole, y)
    model = learn_in_batches(DriftAwareMultiLabel(), make, columns, y, edges)
    assert_array_equal(model.predict_proba(make(columns)), expected.predict_proba(whole))

    # The rows are known again when their labels come, in other batches and from another library.
    expected.monitor(whole)
    assert learn_in_batches(expected, make, columns, y, edges).report().n_pending == 0


def through_csv(columns):
    return pd.read_csv(StringIO(pd.DataFrame(columns).to_csv(index=False)))


def accuracy(model, X, Y):
    return (model.predict(X) == Y).mean(axis=0)


@pytest.mark.parametrize("make", [through_csv, pl.DataFrame, pa.table])
@pytest.mark.parametrize("n_empty", [1, 300])
def test_columns_that_start_empty_are_learned_as_well_as_any(make, n_empty):
    (texts, told), (X, Y) = tickets(2000, n_tags=2), steady(2000, n_features=2, n_labels=2)
    Y = np.c_[told, Y]
    columns = {"x0": X[:, 0].tolist(), "x1": X[:, 1].tolist(), "note": texts.tolist()}
    later = make(cut(columns, 1500, 2000)), Y[1500:]
    clean = accuracy(OnlineLogistic().fit(make(cut(columns, 0, 1500)), Y[:1500]), *later)
    for name in ("x1", "note"):
        columns[name][:n_empty] = [None] * n_empty
    model = learn_in_batches(OnlineLogistic(), make, columns, Y, [0, n_empty, 1500])
    assert (accuracy(through_pickle(model), *later) > clean - 0.02).all()
    assert model.top_features(0, 1)[0][0].startswith("note: t0")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_numbers_that_begins_with_a_gap_gives_the_model_of_its_array(make):
    X, Y = steady(300, n_features=3)
    X[0, 0] = np.nan
    frame = make(dict(zip("abc", X.T, strict=True)))
    found, expected = (DriftAwareMultiLabel().fit(one, Y).predict_proba(one) for one in (frame, X))
    assert_array_equal(found, expected)


@pytest.mark.parametrize("expects_plain", [False, True])
def test_a_gap_among_integer_categories_stays_a_gap(expects_plain):
    frame = pd.DataFrame({"a": [1, 2], "b": pd.Categorical([7, None])})
    assert_array_equal(all_numbers(frame, expects_plain), [[1, 7], [2, np.nan]])
    assert_array_equal(all_numbers(frame[1:], expects_plain), [[2, np.nan]])


def test_text_and_numbers_keep_their_meaning_in_batches_of_a_csv_file():
    rng = np.random.default_rng(0)
    codes, sizes = rng.choice(["404", "500", "503", "none"], 300), rng.integers(100, size=300) / 4
    columns = {"code": ["none", *codes[1:]], "size": sizes.tolist()}
    columns["size"][150] = "unknown"
    Y = np.c_[codes == "500", sizes > 12]
    expected, *models = (
        learn_in_batches(DriftAwareMultiLabel(), make, columns, Y, edges)
        for make, edges in [
            (TABLES["numpy"], [0, 300]),
            (through_csv, range(301)),
            (through_csv, range(0, 301, 20)),
        ]
    )
    rows = TABLES["numpy"](columns)
    assert (accuracy(expected, rows, Y) > 0.9).all()
    for model in models:
        assert_array_equal(model.predict_proba(rows), expected.predict_proba(rows))
        model.monitor(through_csv(columns))
        assert learn_in_batches(model, through_csv, columns, Y, range(301)).report().n_pending == 0


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array, np.array])
def test_a_column_of_text_may_begin_with_gaps_and_hold_only_digits(make):
    batches = [[None, None], ["refund", "log in"], [404, 500], [np.nan], ["404 again"]]
    texts, Y = ["", "", "refund", "log in", "404", "500", "", "404 again"], np.eye(8)
    model, labels = OnlineLogistic(), iter(Y)
    for batch in batches:
        model.partial_fit(make(batch), [next(labels) for _ in batch])
    assert_array_equal(
        model.predict_proba(texts), OnlineLogistic().partial_fit(texts, Y).predict_proba(texts)
    )


def test_sparse_batches_and_batches_with_text_can_be_stored_together():
    X, Y = steady(400, n_features=3)
    cells = np.c_[X[200:, :2], np.full(200, "none", object)]
    model = DriftAwareMultiLabel().fit(sparse.csr_array(X[:200]), Y[:200])
    stored = through_pickle(model.partial_fit(cells, Y[200:]))._learner.log.features
    assert np.asarray(stored.take(np.arange(400))).tolist() == [*X[:200].tolist(), *cells.tolist()]


def text_and_vectors(n_rows, width=40):
    (texts, told), (X, Y) = tickets(n_rows, n_tags=2), steady(n_rows, n_features=width, n_labels=2)
    vectors = {f"v{j}": one.tolist() for j, one in enumerate(X.astype(np.float32).T)}
    return vectors | {"text": texts.tolist()}, np.c_[told, Y]


@pytest.mark.parametrize("holder", TABLES)
def test_text_beside_many_numbers_gives_one_model(holder):
    (columns, Y), make = text_and_vectors(300), TABLES[holder]
    columns["text"][0] = columns["v3"][120] = None
    columns["v5"][200] = 0.1  # which single precision cannot hold
    whole = pl.DataFrame(columns)
    expected = DriftAwareMultiLabel().partial_fit(whole, Y)
    model = learn_in_batches(DriftAwareMultiLabel(), make, columns, Y, [0, 1, 2, 100, 201, 300])
    model = through_skops(model)
    assert_array_equal(model.predict_proba(make(columns)), expected.predict_proba(whole))
    stored = pd.DataFrame(
        np.asarray(model._learner.log.features.take(np.arange(300))), dtype=object
    )
    assert_array_equal(stored.fillna(0), pd.DataFrame(columns, dtype=object).fillna(0))


@pytest.mark.parametrize("holder", ["pandas", "polars", "Arrow", "numpy"])
def test_a_fixed_step_may_give_text_and_numbers(holder):
    (columns, Y), make = text_and_vectors(600), TABLES[holder]

    def look_up(keys):
        return make({name: [cells[int(key)] for key in keys] for name, cells in columns.items()})

    keys = [str(row) for row in range(600)]
    pipeline = make_pipeline(FunctionTransformer(look_up), OnlineLogistic())
    model = DriftAwareMultiLabel(pipeline, companion=None).fit(keys, Y)
    bare = OnlineLogistic().fit(make(columns), Y)
    assert_array_equal(model.predict_proba(keys), bare.predict_proba(make(columns)))
    assert_array_equal(model.estimator_.predict_proba(keys), model.predict_proba(keys))
    assert model.estimator_[-1].top_features(0) == bare.top_features(0)
    assert model._learner.log.inputs.take(np.arange(600)).numbers.dtype == np.float32


def test_a_fixed_step_must_keep_to_its_columns():
    columns, Y = text_and_vectors(50)
    step = FunctionTransformer(lambda keys: pd.DataFrame(columns)[: len(keys)])
    model = DriftAwareMultiLabel(make_pipeline(step, OnlineLogistic())).fit(["a"] * 50, Y)
    columns["v0"] = columns.pop("v0")
    with pytest.raises(ValueError, match="another order"):
        model.predict(["a"])


def test_vectors_beside_text_take_little_more_room_than_their_own():
    columns, Y = text_and_vectors(2000, width=384)
    frame = pd.DataFrame(columns)
    saved = pickle.dumps(DriftAwareMultiLabel(companion=None, check_labels=False).fit(frame, Y))
    tracemalloc.start()
    model = pickle.loads(saved)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert model.n_samples_seen_ == 2000 and max(len(saved), held) < 2 * 4 * frame.size


@given(st.integers(1, 4), st.integers(1, 6), st.integers(0, 1000))
def test_the_parts_of_a_table_are_joined_row_by_row(n_parts, n_rows, seed):
    rng, parts = np.random.default_rng(seed), []
    for bounds in map(bounds_of, rng.integers(4, size=(n_parts, n_rows))):
        slots = rng.integers(99, size=bounds[-1], dtype=np.int32)
        parts.append((rng.random(len(slots), np.float32), slots, bounds))

    def pairs(values, slots, bounds, row):
        return list(zip(values, slots, strict=True))[bounds[row] : bounds[row + 1]]

    joined = _row_by_row(parts)
    for row in range(n_rows):
        assert pairs(*joined, row) == [pair for part in parts for pair in pairs(*part, row)]


def typed(library, dtype):
    """Return what makes a frame whose column "c" has that type."""
    if library is pd:
        return lambda columns: pd.DataFrame(columns).astype({"c": dtype})
    if library is pl:
        return lambda columns: pl.DataFrame(columns).cast({"c": dtype})
    return lambda columns: pa.table(columns | {"c": pa.array(columns["c"]).cast(dtype)})


def as_enum(columns):
    return typed(pl, pl.Enum(sorted(set(columns["c"]) - {None})))(columns)


def as_dictionary(columns):
    return pa.table(columns | {"c": pa.array(columns["c"]).dictionary_encode()})


def with_zone(zone):
    return lambda columns: pd.DataFrame(columns).assign(
        c=lambda frame: pd.to_datetime(frame["c"], utc=True).dt.tz_convert(zone)
    )


def on_arrow(make):
    return lambda columns: make(columns).to_pandas(types_mapper=pd.ArrowDtype)


# Values, and the ways to hold them. The first way of each library is that of a first batch.
TYPES = {
    "categories": (
        list("abcdef"),
        [typed(pd, "category"), typed(pl, pl.Categorical), as_dictionary, as_enum],
    ),
    "codes": (
        [3, 1, 20, 4, 500, 6],
        [typed(pd, "category"), as_dictionary, on_arrow(as_dictionary)],
    ),
    "text": (
        ["a b", "c", "404", "d", "e", "f"],
        [
            *(
                pd.DataFrame,
                pl.DataFrame,
                typed(pa, pa.string_view()),
                typed(pa, pa.large_string()),
            ),
            *(typed(pd, object), typed(pd, "string"), on_arrow(typed(pa, pa.string_view()))),
        ],
    ),
    "moments": (
        [START + dt.timedelta(days=k) for k in (0, 900, 2, 300, -20_000, 5)],
        [
            *(typed(pd, "datetime64[s]"), typed(pl, pl.Datetime("ns", "UTC"))),
            *(typed(pa, pa.timestamp("ms", "Asia/Tokyo")), with_zone("America/Lima")),
            *(
                typed(pl, pl.Date),
                typed(pa, pa.date64()),
                on_arrow(typed(pa, pa.timestamp("ns", "UTC"))),
            ),
        ],
    ),
    "durations": (
        [dt.timedelta(seconds=k) for k in (0, 90, 2, 30, -4, 5)],
        [typed(pd, "timedelta64[s]"), typed(pl, pl.Duration("ns")), typed(pa, pa.duration("ms"))],
    ),
    "numbers": (
        [0, 1, 20, 3, -4, 5],
        [
            *(pd.DataFrame, typed(pl, pl.Int8), typed(pa, pa.float32()), typed(pd, "Int16")),
            *(typed(pl, pl.Decimal(9, 2)), on_arrow(typed(pa, pa.decimal128(22, 2)))),
        ],
    ),
    "booleans": ([True, False] * 3, [pd.DataFrame, pl.DataFrame, pa.table, typed(pd, "boolean")]),
}


def table_of(values, n_rows=120):
    """Return a table whose batches of ten rows each lack some values, and one has none at all."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(3, size=n_rows) + np.arange(n_rows) // 10) % 6
    is_gap = (rng.random(n_rows) < 0.1) | (np.arange(n_rows) // 10 == 5)
    cells = [None if gap else values[k] for k, gap in zip(draws, is_gap, strict=True)]
    x = rng.normal(size=n_rows)
    return {"x": x.tolist(), "c": cells}, np.c_[(draws % 2) * ~is_gap, x > 0]


def in_turns(makers):
    """Return what makes each batch in the next way. A batch of gaps has no type."""
    turns = iter(makers * 100)

    def make(columns):
        if set(columns["c"]) == {None}:
            return pd.DataFrame(columns | {"c": np.nan})
        return next(turns)(columns)

    return make


@pytest.mark.parametrize("kind", TYPES)
def test_the_types_of_a_column_may_differ_between_batches(kind):
    values, makers = TYPES[kind]
    columns, Y = table_of(values)
    whole = makers[0](columns)
    expected = DriftAwareMultiLabel().partial_fit(whole, Y)
    model = learn_in_batches(
        DriftAwareMultiLabel(), in_turns(makers), columns, Y, range(0, 121, 10)
    )
    for make in makers:
        assert_array_equal(model.predict_proba(make(columns)), expected.predict_proba(whole))
    for make in makers:
        model.monitor(whole)
        assert model.partial_fit(make(columns), Y).report().n_pending == 0


def as_the_user_reads_it(frame):
    """Gives other numbers unless the column has the type that it had in training."""
    frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
    column = frame["c"]
    if column.dtype.kind in "mM":
        return frame.assign(c=column.array.asi8 / 1e3)
    is_categorical = str(column.dtype).startswith(("category", "dictionary"))
    if is_categorical or column.dtype == "str":
        numbers = [ord(one[0]) if type(one) is str else one for one in column.dropna()]
        frame = frame.assign(c=np.nan)
        frame.loc[column.notna(), "c"] = np.add(numbers, 1000 * is_categorical)
    return frame.astype(float).fillna(-9)


@pytest.mark.parametrize("first", range(3))
@pytest.mark.parametrize("kind", TYPES)
def test_a_trained_model_gets_every_batch_with_the_types_that_it_learned(kind, first):
    values, makers = TYPES[kind]
    columns, Y = table_of(values)
    whole = makers[first](columns)
    trained = make_pipeline(
        FunctionTransformer(as_the_user_reads_it), DecisionTreeClassifier(random_state=0)
    ).fit(whole, Y)
    model = DriftAwareMultiLabel.from_fitted(
        trained, whole, Y, detector=Periodic(200), on_drift="refit"
    )
    make = in_turns([*makers, *FRAMES.values()])
    served = [model.monitor(make(cut(columns, row, row + 10))) for row in range(0, 120, 10)]
    assert_array_equal(np.vstack(served), Y)

    learn_in_batches(model, in_turns(makers[::-1]), columns, Y, range(0, 121, 10))
    model = through_skops(learn_in_batches(model, make, columns, Y, range(0, 121, 10)))
    assert model.report().n_pending == 0 and model.drift_events_[0].outcome == "refitted"
    stored = model._learner.log.features.take(np.arange(120, 240))
    assert_array_equal(as_the_user_reads_it(stored), as_the_user_reads_it(whole))


@pytest.mark.parametrize("make", [through_csv, pl.DataFrame])
def test_a_refit_learns_a_column_that_was_empty_at_first(make):
    columns, Y = table_of(list("abcdef"), 400)
    columns["c"][:100], Y[:100, 0] = [None] * 100, 0
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["c"]), (StandardScaler(), ["x"])
    )
    pipeline = make_pipeline(encoder, DecisionTreeClassifier())
    model = DriftAwareMultiLabel(pipeline, Periodic(250), on_drift="refit", random_state=0)
    model = through_pickle(learn_in_batches(model, make, columns, Y, range(0, 401, 20)))
    assert model.drift_events_[0].outcome == "refitted"
    served = [model.predict(make(cut(columns, row, row + 1))) for row in range(60, 160)]
    assert micro_f1(Y[60:160], np.vstack(served)) > 0.97


@pytest.mark.filterwarnings("ignore:All-NaN:RuntimeWarning")
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, MaxAbsScaler])
def test_a_scaler_outlives_batches_in_which_a_column_is_empty(scaler):
    X, Y = steady(500, n_features=3)
    X[:100, 0] = X[200:300, :2] = np.nan
    model = DriftAwareMultiLabel(make_pipeline(scaler(), OnlineLogistic()), on_drift="ignore")
    assert_allclose(model.fit(X, Y).estimator_[0].transform(X), scaler().fit_transform(X))


@pytest.mark.parametrize("holder", FRAMES)
def test_an_estimator_of_numbers_reads_any_type_of_them(holder):
    draws = np.random.default_rng(0).integers(10, size=50).tolist()
    kinds = "boolean", "decimal", "zoned", "duration"
    columns = {kind: [CELLS[kind](k) for k in draws] for kind in kinds}
    numbers = [[k > 4, k / 10, 1e3 * CELLS["zoned"](k).timestamp(), 1.25 * k] for k in draws]
    found, expected = (
        DriftAwareMultiLabel(GaussianNB()).fit(X, np.arange(50) % 3).estimator_.theta_
        for X in (FRAMES[holder](columns), numbers)
    )
    assert_allclose(found, expected, rtol=1e-12)


def test_columns_that_are_numbered_keep_their_numbers():
    first = pd.DataFrame({0: 1.5, 5: pd.Categorical(["a"] * 20)}, index=[7] * 20)
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    model = DriftAwareMultiLabel(pipeline).fit(first, np.eye(20, 2))
    for batch in (pd.DataFrame({0: [None], 5: "b"}, index=[3]), np.array([[2, "c"]], object)):
        model.partial_fit(batch, [[0, 1]])
    stored = model._learner.log.features.take(np.arange(19, 22))
    assert stored[5].cat.categories.tolist() == stored[5].tolist() == ["a", "b", "c"]
    assert_array_equal(stored[0], [1.5, np.nan, 2])


def test_a_lazy_frame_is_named_and_changes_nothing():
    X, Y = (pl.DataFrame(part) for part in steady(50))
    model = DriftAwareMultiLabel().fit(X, Y)
    before = deep_hash(model)
    for rows in ((X.lazy(), Y), (X, Y.lazy())):
        for call in (model.fit, model.partial_fit):
            with pytest.raises(TypeError, match=r"LazyFrame is lazy.*Collect it"):
                call(*rows)
    assert deep_hash(model) == before


def test_served_rows_do_not_fix_the_types_of_a_trained_model():
    X = pd.DataFrame({"plan": [1, 2, 3] * 20})
    Y = np.c_[X.plan == 1, X.plan == 2].astype(int)
    encoder = FunctionTransformer(lambda frame: np.c_[frame.plan == 1, frame.plan == 2])
    trained = make_pipeline(encoder, DecisionTreeClassifier()).fit(X, Y)
    model = DriftAwareMultiLabel.from_fitted(trained)
    model.monitor(pd.DataFrame({"plan": ["?"]}))
    assert_array_equal(model.monitor(X), Y)


@pytest.mark.parametrize("plans", [["A", "B", "C"], [1, 2, 3]])
@pytest.mark.parametrize("is_xgboost", [False, True])
def test_boosted_trees_take_a_lone_gap_or_new_category(plans, is_xgboost):
    X = pd.DataFrame({"plan": pd.Categorical([*plans[:2], None] * 60)})
    Y = np.c_[X.plan == plans[0], X.plan.isna()].astype(int)
    trees = MultiOutputClassifier(HistGradientBoostingClassifier(max_iter=20))
    if is_xgboost:
        trees = XGBClassifier(n_estimators=20, enable_categorical=True, n_jobs=1)
    model = DriftAwareMultiLabel.from_fitted(trees.fit(X, Y), X, Y)
    for make in (pd.DataFrame, pl.DataFrame, pa.table):
        served = [model.monitor(make({"plan": [one]})) for one in (plans[0], None, plans[2])]
        assert np.vstack(served).tolist() == [[1, 0], [0, 1], [0, 1]]


def amounts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.normal(50, 20, 1000).round(2), "vip": rng.random(1000) < 0.3})
    return X, np.c_[X.amount > 60, X.vip].astype(int)


def test_a_word_in_the_first_row_leaves_the_numbers_after_it_numbers():
    X, Y = amounts()
    first = through_csv({"amount": ["unknown", *X.amount[1:20]], "vip": X.vip[:20]})
    model = OnlineLogistic().partial_fit(first, Y[:20]).partial_fit(X[20:700], Y[20:700])
    assert (accuracy(model, X[700:], Y[700:]) > 0.95).all()


def test_booleans_may_be_spelled_out():
    X, Y = amounts()
    spelled = X.astype({"vip": str})
    expected = OnlineLogistic().fit(X, Y).predict_proba(X)
    for learned, asked in ((X, spelled), (spelled, X)):
        assert_array_equal(OnlineLogistic().fit(learned, Y).predict_proba(asked), expected)


@pytest.mark.parametrize("odd", ["-0,39", "12.50 EUR", "$1,200", "1 200", "15%", "3kg", "USD 5"])
def test_a_number_written_another_way_is_refused_among_numbers(odd):
    X, Y = amounts()
    model, row = through_skops(DriftAwareMultiLabel().fit(X, Y)), X[:1].assign(amount=odd)
    before = deep_hash(model)
    for call in (model.predict, model.monitor, lambda row: model.partial_fit(row, Y[:1])):
        with pytest.raises(ValueError, match=f"'amount'.*{re.escape(odd)}"):
            call(row)
    assert deep_hash(model) == before
    assert model.partial_fit(X[:2].assign(amount=["unknown", "n/a"]), Y[:2]).n_samples_seen_ == 1002
    for others in (X.astype({"amount": str}), X.assign(amount=np.nan)):
        model = through_skops(OnlineLogistic().fit(others, Y))
        assert model.partial_fit(row, Y[:1]).n_samples_seen_ == 1001


def test_measurements_are_no_texts():
    model = OnlineLogistic().fit(["refund", "log in"], np.eye(2))
    with pytest.raises(ValueError, match=r"Row 1 of X holds 0\.2 where text belongs"):
        model.predict(np.array([1, 0.2]))


@pytest.mark.parametrize("make", [list, tuple, pd.DataFrame, lambda rows: np.array(rows, object)])
@pytest.mark.parametrize("owner", ["ours", "numbers", "pipeline"])
def test_a_huge_text_in_a_table_takes_little_room(make, owner):
    estimator = {
        "numbers": GaussianNB(),
        "pipeline": make_pipeline(OneHotEncoder(), DecisionTreeClassifier()),
    }.get(owner)
    rows, Y = [["hi", 1]] * 9, np.eye(10, 2)
    DriftAwareMultiLabel().fit([["a", 2], *rows], Y)
    X, model = make([["error 12 " * 1_200_000, 2], *rows]), DriftAwareMultiLabel(estimator)
    tracemalloc.start()
    if estimator is None:
        model.fit(X, Y)
    else:
        with pytest.raises(ValueError, match=r"needs numbers|the limit is"):
            model.fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize("extra", [[True, False, None], [2**60 + 1, None, 3], [1, 2, 3]])
def test_nullable_numbers_read_alike_by_the_row_and_at_once(backend, extra):
    cells = {"a": [0.5, None, 2.25], "b": pd.array(extra)}
    frame = pd.DataFrame(cells).convert_dtypes(dtype_backend=backend)
    expected = np.array([cells["a"], extra], float).T
    for expects_plain in (True, False):
        rows = [all_numbers(frame[row : row + 1], expects_plain) for row in range(3)]
        assert_array_equal(np.vstack(rows), expected)
        assert_array_equal(all_numbers(frame, expects_plain), expected)
