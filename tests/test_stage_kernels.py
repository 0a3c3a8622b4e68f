"""The kernels of the memory and of the second stage, against their slow twins."""

from collections import defaultdict

import naive_stage as naive
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from drift_sklearn._rows.record import Rows
from drift_sklearn._rows.sparse import SparseRows, bounds_of
from drift_sklearn._support import instructions
from drift_sklearn.wrapper._memory import Evidence, Memory
from drift_sklearn.wrapper._memory.index import WordIndex
from drift_sklearn.wrapper._stage import candidates as c
from drift_sklearn.wrapper._stage import network
from drift_sklearn.wrapper._stage.tag_records import TagRecords
from drift_sklearn.wrapper._stage.weighted_sum import WeightedSum


def as_rows(lists, width=0):
    indices = np.array([one for row in lists for one in row], np.int32)
    return SparseRows(None, indices, bounds_of([len(row) for row in lists]), width)


def added_up(values, indices, bounds):
    found = [defaultdict(int) for _ in bounds[1:]]
    for row, tag, value in zip(np.repeat(found, np.diff(bounds)), indices, values, strict=True):
        row[tag] += value
    return found


def assert_same(found, expected, atol=1e-5):
    assert sorted(found) == sorted(expected)
    for tag, value in expected.items():
        assert_allclose(found[tag], value, atol=atol)


def random_words(rng, n_rows, most):
    """Some words are in most rows, and half of the keys are negative."""
    drawn = (rng.zipf(1.3, rng.integers(most)) % 500 for _ in range(n_rows))
    return [[int(one * (-1) ** one) for one in dict.fromkeys(row)] for row in drawn]


@pytest.mark.parametrize(("first", "voting_share"), [(0, 1), (900, 0.7), (0, 0.03)])
def test_votes(first, voting_share):
    rng = np.random.default_rng(0)
    words, tags = random_words(rng, 1200, 14), [rng.permutation(9)[: k % 4] for k in range(1200)]
    weights = rng.random(1200) * (rng.random(1200) < voting_share)
    rows, labels, index = as_rows(words), as_rows(tags), WordIndex(64)
    for start in range(0, 1200, 8):
        index.add(rows[start : start + 8])
    index.say[:], asked = weights, np.r_[first : first + 20, 1150:1200]
    (shares, *where), (close, *_) = index.search(rows[asked], first, asked, labels)[1]
    found = added_up(np.c_[shares, close], *where)
    earlier = list(zip(words, tags, weights, strict=True))
    for row, votes in zip(asked, found, strict=True):
        assert_same(votes, naive.votes(words[row], earlier[first:row]))
    assert sum(map(len, found)) > 200


def test_rows_that_were_served_in_turn_but_never_logged_leave_no_trace():
    def rows(texts, tags):
        return Rows(2, X=np.array(texts, object), labels=as_rows(tags), position=np.arange(2))

    memory = Memory(100, True, labels=None)
    lost, logged = rows(["red fox", "blue jay"], [[0], [1]]), rows(["blue jay", "owl"], [[2], [3]])
    memory.evidence(lost, 0, 0, in_turn=True)
    memory.add(logged, 0, 0)
    votes = memory.evidence(lost, 0, 0, in_turn=False).votes[0]
    assert [list(one) for one in added_up(*votes)] == [[], [2]]


def test_instructions_do_what_their_plain_versions_do():
    def use(total, vector, bits):
        instructions.prefetch(total, -1)
        instructions.add_scaled(total, np.float32(0.3), vector, 16)
        return instructions.dot(total, vector, 32), instructions.lowest_bit(bits)

    total, vector = np.random.default_rng(0).normal(size=(2, 35)).astype(np.float32)
    compiled, twin = numba.njit(use), total.copy()
    for bits in 1, 40, 2**31:
        assert_allclose(compiled(total, vector, bits), use(twin, vector, bits), rtol=1e-5)
        assert_allclose(total, twin)
    for other in (np.ones(35), np.ones(70, np.float32)[::2]):
        with pytest.raises(numba.TypingError):
            compiled(total, other, 1)


def test_names():
    rng, index = np.random.default_rng(0), WordIndex(64)
    names, words = random_words(rng, 300, 4), random_words(rng, 100, 30)
    index.add(as_rows(names))
    found = added_up(*index.matches(as_rows(words)))
    for row, shares in zip(words, found, strict=True):
        assert_same(shares, naive.name_shares(row, names))
    assert sum(map(len, found)) > 200


def random_table(rng, share, make):
    table = SparseRows.from_mask(rng.random((40, 60)) < share * rng.random((40, 1)))
    return table.with_values(make(len(table.indices)).astype(np.float32))


def by_row(table):
    if isinstance(table, np.ndarray):
        return [dict(enumerate(row)) for row in table]
    return added_up(table.values, table.indices, table.bounds)


@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("companion", [None, "dense", "sparse"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_first_scores_and_candidates(is_sparse, companion, is_trained):
    rng = np.random.default_rng(0)
    own, other = (random_table(rng, 1, lambda n: rng.normal(-3, 4, n)) for _ in range(2))
    own = own if is_sparse else own.toarray(60, np.float32, -9)[:, :50].copy()
    other = {None: None, "dense": other.toarray(60, np.float32, -9), "sparse": other}[companion]
    votes = random_table(rng, 0.2, lambda n: rng.random((n, 2)))
    names = random_table(rng, 0.1, rng.random)
    by_label = rng.normal(size=(60, c.N_INPUTS)).astype(np.float32)
    by_label[:, c.NAME] = 2 * (rng.random(60) < 0.8)
    by_label[:, c.COUNT] = np.log1p(rng.integers(12, size=60)) / 2 - 2
    by_label[:, c.GONE] = by_label[:, c.GONE].clip(0)
    is_known = np.ones(60, bool) if is_sparse else (np.arange(60) < 50) & (rng.random(60) < 0.9)
    weights = rng.normal(0.3, 0.3, c.N_SUMMED * is_trained)
    both = [(one.copy(), votes.indices, votes.bounds) for one in votes.values.T]
    evidence = Evidence(None, both, (names.values, names.indices, names.bounds))

    scores, inputs, places = c.find_candidates(
        own, other, evidence, by_label, is_known, weights, 60
    )
    sources = (
        by_row(own),
        [None] * 40 if other is None else by_row(other),
        *map(by_row, (votes, names)),
    )
    for row, *given in zip(range(40), *sources, strict=True):
        expected = naive.candidates(*given, by_label, is_known, weights, is_sparse)
        for table, wanted in zip((scores, inputs), expected, strict=True):
            assert table[row : row + 1].indices.tolist() == list(wanted)
            assert_same(by_row(table[row : row + 1])[0], wanted, 1e-4)
    assert (scores.indices[places] == inputs.indices).all() and inputs.sizes().max() >= 16
    if is_trained:
        expected = [naive.first_score(x, weights, x[c.COMPANION]) for x in inputs.values]
        assert_allclose(c.first_scores(inputs.values, weights), expected, atol=1e-4)


def test_the_network():
    rng, fast = np.random.default_rng(0), network.Network()
    start_of = numba.njit(lambda tag, j: network.start_of(tag, j))
    slow = naive.Network(fast.layer[0], lambda tag: np.array([start_of(tag, j) for j in range(32)]))
    inputs = random_table(rng, 0.1, lambda n: rng.normal(size=(n, c.N_INPUTS)))
    inputs.values[:, c.COUNT] = np.log1p(rng.integers(30, size=len(inputs.indices))) / 2 - 2
    first = rng.normal(0, 4, len(inputs.indices)).astype(np.float32)
    truths, weights, words = inputs.values[:, 0] > 0, 2 * rng.random(40), random_words(rng, 40, 9)
    least = [naive.least_score(one) for one in inputs.values]
    assert_allclose(fast.scores(inputs, first, as_rows(words)), np.maximum(first, least), atol=1e-5)

    for _ in range(3):
        before = fast.scores(inputs, first, as_rows(words))
        found = fast.learn(
            inputs, first, as_rows(words), truths, np.repeat(weights, inputs.sizes())
        )
        expected = []
        for row in range(40):
            at = slice(*inputs.bounds[row : row + 2])
            given = (
                inputs.indices[at].tolist(),
                inputs.values[at],
                first[at],
                words[row],
                truths[at],
            )
            expected += slow.learn(*given, weights[row])
        assert_allclose(found, expected, atol=2e-3)
        assert before[0] == found[0]
    assert abs(found - first).mean() > 0.5


def test_the_records_after_three_rows():
    own, other = np.array([[1, -1], [2, 0], [3, 1]]), np.array([[-1, 1], [0, -2], [1, 1]])
    Y, records = np.array([[1, 0], [0, 1], [0, 0]]), TagRecords()
    values = np.zeros((6, c.N_INPUTS), np.float32)
    values[:, c.MODEL], values[:, c.COMPANION] = own.ravel(), other.ravel()
    inputs = SparseRows.from_mask(np.ones((3, 2))).with_values(values)
    rows, final = Rows(3, labels=SparseRows.from_mask(Y), entry=np.arange(3)), own + 1.0
    records.learn(rows, inputs, final.ravel(), Y.ravel() > 0, np.ones(3, bool))
    for _ in range(2):
        records.note(rows)
    assert records.counts.tolist() == [1, 1]

    errors = [((expit(scores) - Y) ** 2).sum(axis=0) for scores in (own, other)]
    found = records.inputs()
    assert_allclose(found[:2, c.LEAD], (errors[0] - errors[1]) / (sum(errors) + 3), rtol=1e-5)
    for k, half_life in enumerate((30, 300, 3000)):
        fading = 0.5 ** (np.array([2, 1, 0]) / half_life)
        expected = np.log((fading @ Y + 1) / (fading @ expit(own) + 1))
        assert_allclose(found[:2, c.RATES + k], expected, rtol=1e-5)
    assert_allclose(records.misses, [expit(final[1:, 0]).sum(), expit(final[2, 1])])
    assert found[:, c.NAME].tolist() == [2, 2, 0]


def test_the_weighted_sum_approaches_a_logistic_regression():
    rng, weighted_sum = np.random.default_rng(0), WeightedSum()
    X = rng.normal(size=(30, 600, c.N_SUMMED))
    X[..., c.ONE] = 1
    Y = rng.random((30, 600)) < expit(X @ rng.normal(size=c.N_SUMMED))
    for inputs, truths in zip(X, Y, strict=True):
        weighted_sum.learn(inputs, np.arange(600) % 3, truths, np.ones(600), 200)
    exact = LogisticRegression(C=100, fit_intercept=False).fit(np.vstack(X), Y.ravel())
    gaps = expit(X[-1] @ weighted_sum.weights) - exact.predict_proba(X[-1])[:, 1]
    assert abs(gaps).mean() < 0.015
