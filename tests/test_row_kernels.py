"""The kernels behind sparse rows, input checks and the log equal numpy or plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse

from drift_sklearn._input import numbers
from drift_sklearn._input.identity import fingerprints
from drift_sklearn._input.labels import read_tags
from drift_sklearn._rows.growing import Blocks, Table
from drift_sklearn._rows.record import Rows
from drift_sklearn._rows.scores import MOST_KEPT, above, count_hits, decide, worth_keeping
from drift_sklearn._rows.sparse import SparseRows, list_ones
from drift_sklearn.wrapper import _index

masks = arrays(bool, (6, 5))
values = st.sampled_from([0.0, 0.0, 1.0, -2.5, np.nan, np.inf])


@given(masks, masks, st.lists(st.integers(0, 5)), st.sets(st.integers(0, 7)))
def test_sets_of_labels(one, other, rows, columns):
    first, second = SparseRows.from_mask(one), SparseRows.from_mask(other)
    assert_array_equal(first.where(first.also_in(second)).toarray(), one & other)
    assert_array_equal(count_hits(first, second), (one & other).sum(axis=1))
    joined = SparseRows.join([first[2:], first[:0], second[np.array(rows, int)]])
    assert_array_equal(joined.toarray(), np.vstack([one[2:], other[rows]]))
    assert_array_equal(first[4:1].toarray(), one[4:1])
    chosen = np.array(sorted(columns), int)
    assert_array_equal(first.columns(chosen), np.pad(one, ((0, 0), (0, 3)))[:, chosen])


@given(arrays(float, (3, 3), elements=values))
def test_dense_checks(matrix):
    assert list_ones(matrix)[2] == np.isin(matrix, [0, 1]).all()
    assert (numbers.ready_rows(matrix, 3) is not None) == np.isfinite(matrix).all()


@given(
    arrays(np.float32, (4, 5), elements=st.integers(-3, 3)),
    st.lists(st.integers(-3, 3), min_size=1, max_size=5),
)
def test_scores_above_their_cuts(scores, cuts):
    is_on = scores > np.pad(cuts, (0, 5 - len(cuts)), "edge")
    for table in (scores, above(scores, np.full(1, -9, np.float32))):
        kept = above(table, np.array(cuts, np.float32))
        assert_array_equal(kept.toarray(None, float, np.nan), np.where(is_on, scores, np.nan))


@given(st.lists(st.tuples(values, st.integers(-1, 4)), max_size=3), st.integers(-1, 4))
def test_the_sparse_check(entries, middle):
    cells, columns = np.array(entries).reshape(-1, 2).T
    found = numbers._inspect_sparse(
        cells.copy(), columns.astype(np.int32), np.array([0, middle, len(cells)]), 2, 4
    )
    is_ordered = all((np.diff([-1, *part, 4]) > 0).all() for part in np.split(columns, [middle]))
    if 0 <= middle <= len(cells) and is_ordered:
        assert found == numbers.inspect_values(cells)
    else:
        assert found >= numbers.IS_UNSORTED


@given(st.lists(st.lists(st.sampled_from("abcdef"))))
def test_reading_tags(rows):
    found, new = read_tags(rows, {"e": 0, "b": 1}, "y")
    names = list(dict.fromkeys(["e", "b", *(tag for row in rows for tag in sorted(row))]))
    assert new == names[2:]
    assert [found[k : k + 1].indices.tolist() for k in range(len(rows))] == [
        sorted(set(map(names.index, row))) for row in rows
    ]


@given(arrays(float, (12, 2), elements=st.sampled_from([0.0, -0.0, 1.0, 0.1, np.nan])))
def test_rows_hash_alike_exactly_if_they_are_equal(X):
    hashes, plain = fingerprints(X), np.nan_to_num(X, nan=7)
    assert_array_equal(hashes[:, None] == hashes, (plain[:, None] == plain).all(axis=2))
    for other in (sparse.csr_array(X), X.astype(np.float32), X.astype(object)):
        assert_array_equal(fingerprints(other), hashes)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["serve", "label", "skip", "reload"]),
            st.sets(st.integers(1, 400), min_size=1),
        )
    ),
    st.booleans(),
)
def test_the_index_is_a_dict(calls, by_id):
    index, seen, n_rows = _index.Index(), {}, 0
    for call, numbers_of_rows in calls:
        keys = np.array(list(numbers_of_rows)) << 6  # so that many share a place in the table
        ids, X = keys if by_id else None, keys[:, np.newaxis].astype(float)
        positions, states, is_plain = index.find(ids, X)
        assert list(zip(positions, states, strict=True)) == [seen.get(key, (-1, 0)) for key in keys]
        late = positions[positions >= 0]
        assert is_plain == (
            states.max() <= _index.WAITING <= states.min() + 1 and (np.diff(late) > 0).all()
        )
        if call == "serve" and (is_new := positions < 0).any():
            index.add(is_new.sum(), fingerprints(X[is_new]), keys[is_new] if by_id else None)
            seen |= {key: (n_rows + k, _index.WAITING) for k, key in enumerate(keys[is_new])}
            n_rows += is_new.sum()
        elif call == "label" and len(late):
            index.label(Rows(len(late), position=late, labels=SparseRows.empty(len(late))))
            seen |= {key: (seen[key][0], 4) for key in keys[positions >= 0]}
            seen = {key: one for key, one in seen.items() if by_id or one[1] == _index.WAITING}
        elif call == "skip":
            n_rows += len(index.add(200))
        elif call == "reload":
            index.restore(index.state())
        waiting = sorted(position for position, state in seen.values() if state == _index.WAITING)
        assert index.n_waiting == len(waiting)
        assert np.flatnonzero(index.is_waiting(np.arange(n_rows))).tolist() == waiting


@given(st.integers(0, 99), st.sampled_from([5, 70, 400]), st.sampled_from([-3.0, 0.0, 3.0]))
def test_the_scores_worth_keeping(seed, width, cut):
    scores = np.random.default_rng(seed).normal(-3, 2, (4, width)).astype(np.float32)
    predicted = decide(scores, np.where(np.arange(width) == 0, -9, cut).astype(np.float32))
    expected = []
    for row, is_on in zip(scores, predicted.toarray(width, bool), strict=True):
        floor = -4
        while (row > floor).sum() > max(MOST_KEPT, 2 * is_on.sum()):
            floor += max(0.125, floor)
        expected.append(np.where((row > floor) | is_on, row, np.nan))
    for table in (scores, above(scores, np.full(1, -99, np.float32))):
        assert_array_equal(
            worth_keeping(table, predicted, -4.0).toarray(None, float, np.nan), expected
        )


@given(st.lists(st.tuples(masks, st.integers(0, 6), st.booleans(), st.booleans()), min_size=1))
def test_a_table_is_its_rows_joined(batches):
    table, blocks = Table(Rows(0), ("labels", "scores", "weight")), []
    for mask, n_rows, has_scores, has_weights in batches:
        scores = above(mask[:n_rows].astype(np.float32) * 7, np.zeros(1, np.float32))
        weight = np.arange(n_rows, dtype=float) if has_weights else None
        labels = SparseRows.from_mask(mask[:n_rows])
        blocks.append(
            Rows(n_rows, labels=labels, scores=scores if has_scores else None, weight=weight)
        )
        table.append(blocks[-1])
    for name, expected in Rows.join(blocks).columns().items():
        found = getattr(table.rows, name)
        assert_array_equal(
            *(one if name == "weight" else one.toarray(5) for one in (found, expected))
        )


@given(
    st.lists(st.sampled_from([1, 1, 1, 1, 2, 50]), min_size=40, max_size=150), st.integers(1, 99)
)
def test_blocks_keep_the_last_rows(sizes, capacity):
    blocks, n_rows = Blocks(capacity), 0
    for size in sizes:
        blocks.append(np.arange(n_rows, n_rows := n_rows + size), size)
        if n_rows % 7 == 0:
            blocks.trim()
        if n_rows % 61 == 0:
            blocks.restore(blocks.state())
        wanted = np.arange(max(n_rows - capacity, 0), n_rows)[::-2]
        assert_array_equal(blocks.take(wanted), wanted)
