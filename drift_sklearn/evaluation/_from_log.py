"""A report on a tagger that runs elsewhere."""

import numpy as np
from scipy import sparse

from .._input import Column, UserX, UserY
from .._input.features import FeatureSchema, InputRules
from .._input.frames import as_sequence, column_names, columns_of
from .._input.labels import tag_lists
from .._input.schema import Schema, oldest_first
from .._input.space import LabelSpace
from .._input.times import as_times
from .._rows.cells import is_gap
from .._rows.record import Rows
from .._rows.sparse import SparseRows, bounds_of
from .._rows.tables import count_rows, is_frame, take
from ..reporting import Report
from ..wrapper._elsewhere import report_on_log


def report_from_log(
    predicted: UserY,
    true: UserY = None,
    *,
    time: Column = None,
    X: UserX = None,
    ids: Column = None,
) -> Report:
    """Report on a tagger that runs elsewhere, from what it served and what turned out true.

    The rows go through the same detectors and checks of cost as those of a live model. Every true
    label is believed, so the scores are exactly those of the log.

    Parameters
    ----------
    predicted : sequence of lists of str, array-like, sparse matrix or DataFrame
        What was served for each row: its tags, a row of a 0/1 matrix, or one class.
    true : the same, default=None
        What was true. A row that is None, or all NaN, is still waiting. With no true labels at
        all, only changes in what was served can be found.
    time : sequence of dates or timestamps, default=None
        When each row came. Rows are then read, and numbered, oldest first.
    X : array-like, sparse matrix, DataFrame or sequence of str, default=None
        The text or features of each row, so that events can name the words that moved.
    ids : sequence of str or int, default=None
        What each row is known by, for the examples of events.

    Returns
    -------
    report : Report
        The verdict, scores, labels and events.

    Examples
    --------
    >>> from drift_sklearn.evaluation import report_from_log
    >>> served = [["billing"], ["login", "crash"], ["billing"]]
    >>> report = report_from_log(served, [["billing", "refund"], ["login"], None])
    >>> round(report.precision, 2), round(report.recall, 2), report.n_pending
    (0.67, 0.67, 1)
    """
    if predicted is None or not (n_rows := count_rows(predicted)):
        raise ValueError("predicted has no rows.")
    for name, given in {"true": true, "X": X, "ids": ids, "time": as_times(time)}.items():
        if given is not None and (n_given := count_rows(given)) != n_rows:
            raise ValueError(f"{name} has {n_given} rows, but predicted has {n_rows}.")
    has_labels, true = (np.zeros(n_rows, bool), None) if true is None else _labelled_rows(true)
    labels, served, on = _read_labels(predicted, true)
    X = np.zeros((n_rows, 1)) if X is None else X
    rules = InputRules(compiled=True, words=True)
    schema = Schema(FeatureSchema(X, rules, "report_from_log"), labels)
    given = schema.read(X, ids, time)
    sizes = np.zeros(n_rows, np.int64)
    sizes[has_labels] = on.sizes()
    on = SparseRows(None, on.indices, bounds_of(sizes), on.width)
    columns = {"X": served, "given_X": given.X, "time": given.time, "given_id": given.given_id}
    rows = oldest_first(Rows(n_rows, labels=on, **columns))
    has_labels = has_labels if rows.place is None else has_labels[rows.place]
    return report_on_log(rows.replace(place=None), has_labels, schema)


def _labelled_rows(true: UserY) -> tuple[np.ndarray, UserY]:
    """Say which rows have their labels, and return those, or None if there are none."""
    if sparse.issparse(true):
        return np.ones(true.shape[0], bool), true
    true = as_sequence(true)
    if isinstance(true, np.ma.MaskedArray):
        true = np.ma.filled(true.astype(float), np.nan)
    elif isinstance(true, list) and tag_lists(true) is None and _is_table(true):
        true = np.array(true, object)
    if is_frame(true) or getattr(true, "ndim", 1) == 2:
        gaps = np.array([_gaps(column) for column in columns_of(true)])
        waits = np.asarray(gaps.all(axis=0))
        if (is_mixed := gaps.any(axis=0) != waits).any():
            raise ValueError(
                f"Row {is_mixed.argmax()} of true lacks some of its labels. Give it 0 or 1 for "
                "each, or for none if it is still waiting."
            )
    else:
        waits = _gaps(true)
    if waits.all():
        return ~waits, None
    kept = np.flatnonzero(~waits)
    if isinstance(true, list | tuple) or np.ndim(true) == 1:
        return ~waits, [true[row] for row in kept.tolist()]
    return ~waits, take(true, kept)


def _is_table(rows: list[object]) -> bool:
    widths = {len(row) if isinstance(row, list | np.ndarray) else None for row in rows}
    return len(widths) == 1 and None not in widths


def _gaps(column: Column) -> np.ndarray:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return np.isnan(column)
    return np.fromiter(map(is_gap, column), bool, len(column))


def _read_labels(predicted: UserY, true: UserY) -> tuple[LabelSpace, SparseRows, SparseRows]:
    """Number the labels of both alike. Either may have names that the other lacks."""
    given = {"predicted": _as_sets(predicted, "predicted")}
    if true is not None:
        given["true"] = _as_sets(true, "true")
    spaces = [LabelSpace.of(one) for one in given.values()]
    named = [space.names for space in spaces if space.names is not None]
    if len(named) < len(spaces):  # a matrix goes by position
        if any(space.form == "tags" for space in spaces):
            raise ValueError(
                "One of predicted and true holds tags, and the other is a matrix whose columns "
                "have no names. Pass both as lists of tags, or the matrix as a DataFrame."
            )
        labels = next((space for space in spaces if space.names is not None), spaces[0])
    else:
        labels = LabelSpace("tags" if spaces[0].form == "tags" else "matrix", names=[])
    found = []
    for (name, one), own in zip(given.items(), spaces, strict=True):
        if own.form == "matrix" and labels not in spaces:
            on = own.encode(one, name=name).on
            labels.add([label for label in own.names or () if labels.column_of(label) is None])
            columns = np.array([labels.column_of(label) for label in own.names or ()])
            on = SparseRows.from_entries(on.row_of_entries(), columns[on.indices], None, on.shape)
        else:
            on = (read := labels.encode(one, name=name)).on
            labels.add(read.new_names)
        found.append(on)
    for on in found:
        on.width = labels.n_labels
    return labels, found[0], found[1] if true is not None else SparseRows.empty(0, labels.n_labels)


def _as_sets(y: UserY, name: str) -> UserY:
    """Turn one class for each row into lists of one tag, and leave all else as it is."""
    if tag_lists(y) is not None or (column_names(y) is not None and y.shape[1] > 1):
        return y
    y = as_sequence(y)
    if getattr(y, "ndim", 1) == 1 and (is_missing := _gaps(y)).any():
        raise ValueError(
            f"Row {is_missing.argmax()} of {name} is missing. A row without tags is an empty list."
        )
    if (space := LabelSpace.of(y)).form != "classes":
        return y
    return [[(space.names or [])[j]] for j in space.encode(y).on.indices.tolist()]
