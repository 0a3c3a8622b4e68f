"""The kernels behind sparse rows, input checks and the ledger equal numpy or plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse

from drift_sklearn._input import numbers
from drift_sklearn._input.identity import fingerprints
from drift_sklearn._input.labels import read_tags
from drift_sklearn._rows.scores import above, count_hits
from drift_sklearn._rows.sparse import SparseRows, list_ones
from drift_sklearn.wrapper import _ledger

masks = arrays(bool, (6, 5))
values = st.sampled_from([0.0, 0.0, 1.0, -2.5, np.nan, np.inf])


@given(masks, masks, st.lists(st.integers(0, 5)), st.sets(st.integers(0, 7)))
def test_sets_of_labels(one, other, rows, columns):
    first, second = SparseRows.from_mask(one), SparseRows.from_mask(other)
    assert_array_equal(first.where(first.also_in(second)).toarray(), one & other)
    assert_array_equal(count_hits(first, second), (one & other).sum(axis=1))
    joined = SparseRows.join([first[2:], first[:0], second[np.array(rows, int)]])
    assert_array_equal(joined.toarray(), np.vstack([one[2:], other[rows]]))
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
        cells.copy(), columns.astype(np.int32), np.array([0, middle, len(cells)]), 4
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
def test_the_ledger_is_a_dict(calls, by_id):
    ledger, seen, n_rows = _ledger.Ledger(), {}, 0
    for call, numbers_of_rows in calls:
        keys = np.array(list(numbers_of_rows)) << 6  # so that many share a place in the table
        ids = keys if by_id else None
        positions, states = ledger.find(keys, ids)
        assert list(zip(positions, states, strict=True)) == [seen.get(key, (-1, 0)) for key in keys]
        if call == "serve" and len(new := keys[positions < 0]):
            ledger.enter(len(new), new, new if by_id else None, _ledger.WAITING)
            seen |= {key: (n_rows + k, _ledger.WAITING) for k, key in enumerate(new)}
            n_rows += len(new)
        elif call == "label" and len(late := keys[positions >= 0]):
            ledger.close(positions[positions >= 0], np.full(len(late), 44))
            seen = {
                key: (one[0], 44) if key in late else one
                for key, one in seen.items()
                if by_id or key not in late
            }
        elif call == "skip":
            n_rows += len(ledger.enter(200, None, None, None))
        elif call == "reload":
            ledger.restore(ledger.state())
        assert ledger.n_waiting == sum(state == _ledger.WAITING for _, state in seen.values())
