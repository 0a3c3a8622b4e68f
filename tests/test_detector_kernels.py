"""Each kernel of the detectors equals its slow, obvious version, however the rows are cut."""

import naive_detectors as naive
import numpy as np
import pytest
from helpers import slices, yeast_labels
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from streams import permute_at

from drift_sklearn import CSDD, LD3, LabelScan
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn.detectors._changes import list_changes

FUSIONS = ["reciprocal", "borda", "condorcet", "mc4"]
seeds = st.integers(0, 1000)


def in_pieces(detector, predicted, true, seed):
    found = [detector.update(predicted[rows], true[rows]) for rows in slices(len(true), seed)]
    fields = ("drift", "warning", "statistic")
    return [np.concatenate([getattr(part, field) for part in found]) for field in fields]


def assert_ld3_equals_naive(Y, *parameters, seed=0):
    drift, _, statistic = in_pieces(LD3(*parameters), Y, Y, seed)
    expected_drift, expected_statistic = naive.ld3(Y, *parameters)
    assert_allclose(statistic, expected_statistic, atol=1e-12)
    assert_array_equal(drift, expected_drift)
    return drift


def test_ld3_gives_the_papers_example():
    rows = [[0, 0, 1], [1, 1, 1], [0, 1, 1], [1, 0, 1], [1, 1, 0], [1, 0, 1]]
    assert_allclose(LD3(3).update(rows).statistic, [*[np.nan] * 5, -1 / 6])


@pytest.mark.parametrize("fusion", FUSIONS)
@given(seed=seeds, n_labels=st.integers(1, 7), window=st.integers(1, 12), most=st.integers(0, 1))
def test_published_ld3_on_random_labels(fusion, seed, n_labels, window, most):
    rng = np.random.default_rng(seed)
    Y = (rng.random((80, n_labels)) < rng.random(n_labels)).astype(int)
    assert_ld3_equals_naive(Y, window, 2, most, fusion, None, seed=seed)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_published_ld3_on_real_labels(fusion):
    assert assert_ld3_equals_naive(yeast_labels()[:250], 20, 2.5, 0, fusion, None).any()


def test_published_ld3_on_many_rare_labels():
    Y = (np.random.default_rng(0).random((45, 70)) < 0.05).astype(int)
    assert assert_ld3_equals_naive(Y, 10, 1.5, 0, "reciprocal", None).any()


def test_confirmed_ld3():
    Y = permute_at(yeast_labels()[:1100, :7], [400, 620, 900], seed=1)
    assert assert_ld3_equals_naive(Y, 70, 4, 0, "reciprocal", 1e-4).sum() >= 2


@pytest.mark.parametrize("rate", [None, 1e-3])
@pytest.mark.parametrize("kind", ["f1", "exact", "hamming"])
@pytest.mark.parametrize("labels", ["real", "random"])
def test_csdd(labels, kind, rate):
    rng = np.random.default_rng(0)
    true = yeast_labels()[:1500] if labels == "real" else rng.integers(2, size=(1500, 3))
    error_rate = np.repeat([0.03, 0.5, 0.05, 0.6, 0.2], 300)[:, np.newaxis]
    predicted = true ^ (rng.random(true.shape) < error_rate)
    parameters = 30, 100, 0.97, 0.99, kind, rate
    found = in_pieces(CSDD(*parameters), predicted, true, seed=0)
    for ours, expected in zip(found, naive.csdd(predicted, true, *parameters), strict=True):
        assert_allclose(ours, expected, atol=1e-12)
    assert found[0].any() and found[1].any()


@pytest.mark.parametrize("labels", ["real", "rare sets", "wide", "bursty"])
def test_label_scan(labels):
    rng, Y = np.random.default_rng(0), yeast_labels()[:1500]
    if labels == "rare sets":
        Y = np.eye(12, dtype=int)[rng.integers(12, size=1500)]
        Y |= np.roll(Y, 1, axis=1) * (rng.random((1500, 1)) < 0.08)
    if labels == "wide":
        Y = (rng.random((450, 70)) < np.geomspace(0.6, 0.001, 70)).astype(int)
    if labels == "bursty":
        Y = np.repeat(Y[:600, :8], 5, axis=0)
        Y[500:540, 7] = 1
    Y = permute_at(Y, [2 * len(Y) // 3], seed=0)
    drift, _, statistic = in_pieces(LabelScan(false_alarm_rate=1e-4), Y, Y, seed=0)
    expected_drift, expected_statistic = naive.label_scan(Y, 1e-4)
    assert_allclose(statistic, expected_statistic, atol=1e-4)
    assert_array_equal(drift, expected_drift)
    assert drift.any()


def test_listed_rates_are_the_counted_ones():
    Y = permute_at(yeast_labels(), [2000], seed=0).astype(np.uint8)
    changes = list_changes(SparseRows.from_mask(Y), len(Y) - 2000, "true")
    assert {len(change.labels) for change in changes} == {1, 2}
    for change in changes:
        has_all = Y[:, change.labels].all(axis=1)
        assert_allclose(
            [change.before, change.after], [has_all[:2000].mean(), has_all[2000:].mean()]
        )
