"""All that a stream's first batch fixes, and the check of each later batch against it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._rows.record import Rows
from .._rows.sparse import writable
from .._rows.tables import take
from .._saving import Component
from . import Column, UserX, UserY
from .features import FeatureSchema
from .frames import as_sequence
from .identity import hash_ids, read_ids
from .space import LabelSpace
from .times import Clock, order_of_time


@dataclass(slots=True)
class Given:
    """A call's checked rows. Those of weight 0, or with no known label, count as not sent."""

    rows: Rows  # the others, oldest first. There may be none
    dropped: Rows | None = None


class Schema(Component, kind="schema"):
    """Turns a user's batch into Rows."""

    def __init__(self, features: FeatureSchema, labels: LabelSpace) -> None:
        self.features, self.labels, self.clock = features, labels, Clock()

    def read(self, X: UserX, ids: Column = None, time: Column = None) -> Rows:
        """Check rows that have no labels. The first time that is read sets the zone."""
        X = self.features.check(X)
        rows = Rows(X.shape[0], X=X)
        if ids is not None:
            given = read_ids(ids, rows.size)
            rows.id, rows.given_id = hash_ids(given), np.array(given, object)
        if time is not None:
            rows.time, self.clock.origin = self.clock.read(time, rows.size)
        return rows

    def read_labelled(
        self,
        X: UserX,
        y: UserY,
        ids: Column = None,
        time: Column = None,
        sample_weight: Column = None,
        known: UserY = None,
    ) -> Given:
        """Check labelled rows, and let the new labels of those that teach anything join."""
        origin = self.clock.origin
        rows, labels = self.read(X, ids, time), self.labels.encode(y, known)
        if rows.size + 1 != len(labels.on.bounds):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {rows.size} and "
                f"{len(labels.on)} rows."
            )
        is_kept = None if labels.known is None else labels.known.sizes() > 0
        if sample_weight is not None:
            rows.weight = _check_weights(sample_weight, rows.size)
            is_kept = rows.weight > 0 if is_kept is None else is_kept & (rows.weight > 0)
        dropped = None
        if is_kept is not None and not is_kept.all():
            rows.place = np.arange(rows.size)
            if not is_kept.any():
                self.clock.origin = origin
                return Given(Rows(0), rows)
            rows, dropped = rows[is_kept], rows[~is_kept]
        if time is not None:
            rows = oldest_first(rows)
        if rows.place is not None:
            # They are read again, since tags join in the order of the rows that are learned.
            labels = self.labels.encode(_pick(y, rows.place), _pick(known, rows.place))
        rows.labels = labels.on
        if labels.known is not None:
            rows.known, rows.is_partial = labels.known, np.ones(rows.size, bool)
        self.labels.add(labels.new_names)
        return Given(rows, dropped)


def oldest_first(rows: Rows) -> Rows:
    """Put dated rows in order of time. If that moves any, all get their `place`."""
    if (order := order_of_time(rows.time)) is None:
        return rows
    return rows[order].replace(place=order if rows.place is None else rows.place[order])


def _pick(y: UserY, places: np.ndarray) -> UserY:
    if sparse.issparse(y):  # not every format can be sliced
        y = y.tocsr() if y.ndim == 2 else y.toarray()
    return None if y is None else take(as_sequence(y), places)


def _check_weights(sample_weight: Column, n_rows: int) -> np.ndarray:
    weights = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    return writable(weights, np.float64).copy()
