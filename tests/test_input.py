import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import drifting, short_name
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.learners import NaiveBayesChain, WindowedClassifier


def with_duplicates(array):
    half = sparse.csr_matrix(array / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return sparse.csr_matrix(parts, half.shape)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONTAINERS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "matrix": lambda array: sparse.csr_matrix(array).todense(),
    "object": lambda array: array.astype(object),
    "csr_array": sparse.csr_array,
    "csc_matrix": sparse.csc_matrix,
    "coo_matrix": sparse.coo_matrix,
    "lil_array": sparse.lil_array,
    "duplicates": with_duplicates,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda array: pd.DataFrame(array).convert_dtypes(),
    "pyarrow": lambda array: pa.table({str(j): column for j, column in enumerate(array.T)}),
    "masked": np.ma.array,
    "polars": lambda array: pl.DataFrame(array, orient="row"),
}


def named(array, prefix, frame=pd.DataFrame):
    return frame({f"{prefix}{j}": column for j, column in enumerate(array.T)})


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("dtype", [bool, np.int8, float])
def test_every_container_gives_the_same_model(container, dtype):
    X, Y = drifting(900, (500,))
    X[abs(X) < 0.4] = 0
    expected, convert = DriftAwareMultiLabel(None, CSDD()).fit(X, Y), CONTAINERS[container]
    model = DriftAwareMultiLabel(None, CSDD()).fit(convert(X), convert(Y.astype(dtype)))
    assert_array_equal(model.predict_proba(convert(X)), expected.predict_proba(X))
    assert model.drift_events_[0].replaced_at == expected.drift_events_[0].replaced_at


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_predictions_have_the_dtype_of_y(dtype):
    X, Y = drifting()
    assert DriftAwareMultiLabel().fit(X, Y.astype(dtype)).predict(X).dtype == dtype


@pytest.mark.parametrize("estimator", [None, SGDClassifier()], ids=short_name)
def test_precision_and_layout_may_change_between_batches(estimator):
    X, Y = drifting()
    model = DriftAwareMultiLabel(estimator, Periodic(2100), on_drift="refit", random_state=0)
    wide_indices = sparse.csr_array(X[2050:])
    wide_indices.indices = wide_indices.indices.astype(np.int64)
    wide_indices.indptr = wide_indices.indptr.astype(np.int64)
    model.partial_fit(X[:1000].astype(np.float32), Y[:1000]).partial_fit(X[1000:2050], Y[1000:2050])
    assert model.partial_fit(wide_indices, Y[2050:]).score(X[2000:], Y[2000:]) > 0.6
    assert model.drift_events_[0].outcome == "refitted"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("estimator", [None, make_pipeline(StandardScaler(), SGDClassifier())])
def test_columns_must_keep_their_names_and_order(estimator, frame):
    X, Y = (named(part[:200], prefix, frame) for part, prefix in zip(drifting(), "xy", strict=True))
    model = DriftAwareMultiLabel(estimator).fit(X, Y)
    assert model.feature_names_in_.tolist() == list(X.columns)

    def variants(table):
        names, values = list(table.columns), table.to_numpy()
        yield table[names[::-1]], "another order"
        yield table[names[1:]], f"missing: ..{names[0]}"
        yield named(values, "z", frame), "unseen: ..z0"
        yield named(np.c_[values, values[:, 0]], names[0][0], frame), "unseen"

    for bad, cause in variants(X):
        for call in (model.predict, model.monitor, lambda bad: model.partial_fit(bad, Y)):
            with pytest.raises(ValueError, match=f"of X.*{cause}"):
                call(bad)
    for call in (model.partial_fit, model.score):
        with pytest.raises(ValueError, match=r"of y.*missing: ..y0"):
            call(X, Y[list(Y.columns)[1:]])
    assert_array_equal(model.predict(X.to_numpy()), model.predict(X))


@pytest.mark.parametrize("y", [[[0, 2], [1, 3], [0, 1]], [[1], [2, 3], []], [{1}, {2}, {3}]])
def test_tags_that_are_numbers_are_explained(y):
    with pytest.raises(ValueError, match="each tag as a string"):
        DriftAwareMultiLabel().partial_fit(np.eye(3), y)


def ending_in(array, value):
    array = array.astype(float)
    array[-1, -1] = value
    return array


@pytest.mark.parametrize("method", ["partial_fit", "fit"])
@pytest.mark.parametrize(
    "estimator",
    [None, NaiveBayesChain(), MultinomialNB(), make_pipeline(StandardScaler(), SGDClassifier())],
    ids=short_name,
)
def test_a_rejected_batch_changes_nothing(estimator, method):
    X, Y = drifting(700, (400,))
    X = abs(X)
    model = DriftAwareMultiLabel(estimator, Periodic(650)).fit(X, Y)
    batches = [
        (X, ending_in(Y, np.nan), "y.*NaN"),
        (X, ending_in(Y, 2), "y.*contains 2"),
        (X, sparse.csr_array(ending_in(Y, 0.5)), "y.*contains 0.5"),
        (X, pd.DataFrame(ending_in(Y, np.nan)).convert_dtypes(), "y.*missing"),
        (ending_in(X, np.inf), Y, "infinity"),
        (sparse.csr_array(ending_in(X, -np.inf)), Y, "infinity"),
        (X, Y[:-1], "700 and 699"),
        (X[:0], Y[:0], "0 sample"),
        (X[0], Y[:1], "2D array"),
        (X, None, "y is None"),
    ]
    if method == "partial_fit":
        batches += [(X[:, 1:], Y, "11 features"), (X, Y[:, 1:], "4 labels"), (X, Y[:, 0], "shape")]
    if estimator is not None:
        batches.append((ending_in(X, np.nan), Y, "NaN"))
    if isinstance(estimator, MultinomialNB):
        batches.append((ending_in(X, -1), Y, "Negative"))
    before = deep_hash(model)
    for bad_X, bad_y, cause in batches:
        with pytest.raises(ValueError, match=cause):
            getattr(model, method)(bad_X, bad_y)
        assert deep_hash(model) == before


def test_1d_targets_need_their_classes():
    model = DriftAwareMultiLabel()
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit([[1.0]], ["a"])
    model.partial_fit([[1.0]], ["a"], classes=["a", "b"])
    with pytest.raises(ValueError, match=r"'c'.*not in"):
        model.partial_fit([[1.0]], ["c"])
    with pytest.raises(ValueError, match="differs"):
        model.partial_fit([[1.0]], ["a"], classes=["a", "c"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_that_are_not_numbers_are_named(frame):
    dates = np.array(["2026-01-01", "2026-01-02"], "datetime64[ms]")
    X = frame({"size": [1.0, 2.0], "created": dates, "via": ["web", "mail"]})
    with pytest.raises(ValueError, match=r"\['via'\]"):
        DriftAwareMultiLabel(SGDClassifier()).fit(X, [[1, 0], [0, 1]])


def test_text_without_a_vectorizer_is_explained():
    with pytest.raises(ValueError, match="HashingVectorizer"):
        DriftAwareMultiLabel(SGDClassifier()).fit(["some text", "more"], np.eye(2))


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        WindowedClassifier(DecisionTreeClassifier()),
        make_pipeline(FunctionTransformer(np.nan_to_num), SGDClassifier()),
    ],
    ids=short_name,
)
def test_nan_reaches_a_base_that_allows_it(estimator):
    X, Y = drifting(1500, None, drift=None, n_labels=2)
    X[::3, 0] = np.nan
    assert DriftAwareMultiLabel(estimator, random_state=0).fit(X, Y).score(X, Y) > 0.8


class Hoarder:
    def partial_fit(self, X, Y):
        self.kept = X, Y

    def predict(self, X):
        return np.zeros((X.shape[0], self.kept[1].shape[1]))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("estimator", [None, Hoarder(), WindowedClassifier(SGDClassifier())])
def test_no_reference_to_the_callers_arrays_is_kept(estimator, container):
    X, Y = drifting(50, (20,))
    X, Y = container(X), Y.astype(bool)
    model = DriftAwareMultiLabel(estimator).fit(X, Y)
    model.monitor(X)
    before, values = deep_hash(model), X.data if sparse.issparse(X) else X
    values[:], Y[:] = 7, True
    assert deep_hash(model) == before
    references = [weakref.ref(array) for array in (values, Y)]
    del X, Y, values
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def peak_megabytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_the_label_limit():
    detector = AnyOf([("ld3", LD3(20)), ("scan", LabelScan())])
    Y = sparse.eye(200, 100_000, format="csr")
    assert DriftAwareMultiLabel(None, detector).fit(np.eye(200, 3), Y).n_samples_seen_ == 200

    def too_many():
        for call in (DriftAwareMultiLabel().fit, LD3().update):
            with pytest.raises(ValueError, match="100,001 labels; the limit is 100,000"):
                call(*[sparse.csr_array((10_000, 100_001))] * 2)

    assert peak_megabytes(too_many) < 5


def test_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random(2000, 2**17, density=1e-4, format="csr", random_state=rng)  # 2 GB if dense
    Y = rng.integers(2, size=(2000, 3))
    model = DriftAwareMultiLabel(None, Periodic(1500)).fit(X, Y)  # compiles
    assert peak_megabytes(lambda: model.fit(X, Y).monitor(X)) < 60


def spoil_index(matrix):
    matrix.indices[1] = 10**6


def spoil_sign(matrix):
    matrix.indices[1] = -1


def spoil_bounds(matrix):
    matrix.indptr[1] = 10**6


def spoil_length(matrix):
    matrix.data = matrix.data[:1]


def spoil_wide_index(matrix):
    matrix.indices = matrix.indices.astype(np.int64) + 2**32


@pytest.mark.parametrize(
    "spoil", [spoil_index, spoil_sign, spoil_bounds, spoil_length, spoil_wide_index]
)
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("dtype", [float, np.float32, int])
@pytest.mark.parametrize("estimator", [None, SGDClassifier()], ids=short_name)
def test_a_damaged_sparse_matrix_is_refused_whatever_its_flags_say(estimator, dtype, kind, spoil):
    damaged, model = (
        kind(np.eye(3, dtype=dtype)),
        DriftAwareMultiLabel(estimator).fit(np.eye(3), np.eye(3)),
    )
    damaged.sum_duplicates()
    spoil(damaged)
    for X, y in ((damaged, np.eye(3)), (np.eye(3), damaged)):
        with pytest.raises(ValueError, match="damaged sparse matrix"):
            model.partial_fit(X, y)


@pytest.mark.parametrize(
    "estimator", [None, NaiveBayesChain(), SGDClassifier(random_state=0)], ids=short_name
)
def test_stale_flags_of_a_sparse_matrix_are_not_trusted(estimator):
    X, Y = (sparse.csr_matrix(np.where(part > 0.3, part, 0)) for part in drifting(600, (300,)))
    for matrix in (X, Y):
        matrix.sum_duplicates()
        matrix.indices = matrix.shape[1] - 1 - matrix.indices
    X.indices[1] = X.indices[0]
    clean = sparse.csr_matrix(X.toarray()), Y.toarray()
    found, expected = (
        DriftAwareMultiLabel(estimator).fit(*rows).predict(rows[0]) for rows in ((X, Y), clean)
    )
    assert_array_equal(found, expected)
