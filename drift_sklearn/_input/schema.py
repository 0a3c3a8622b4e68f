"""All that a stream's first batch fixes, and the check of each later batch against it."""

import numpy as np
from sklearn.utils import check_array

from .._rows.record import Rows
from .._rows.sparse import writable
from .._saving import Component
from . import Column, UserX, UserY
from .features import FeatureSchema
from .identity import hash_ids
from .space import LabelSpace
from .times import Clock


class Schema(Component, kind="schema"):
    """Turns a user's batch into Rows."""

    def __init__(self, features: FeatureSchema, labels: LabelSpace) -> None:
        self.features, self.labels, self.clock = features, labels, Clock()

    def read(self, X: UserX, ids: Column = None, time: Column = None) -> Rows:
        """Check rows that have no labels. The first time that is read sets the zone."""
        X = self.features.check(X)
        rows = Rows(X.shape[0], X=X)
        if ids is not None:
            rows.id = hash_ids(ids, rows.size)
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
    ) -> Rows:
        """Check labelled rows, and let their new labels join."""
        rows, labels = self.read(X, ids, time), self.labels.encode(y, known)
        if rows.size + 1 != len(labels.on.bounds):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {rows.size} and "
                f"{len(labels.on)} rows."
            )
        rows.labels = labels.on
        if labels.known is not None:
            rows.known, rows.is_partial = labels.known, np.ones(rows.size, bool)
        if sample_weight is not None:
            rows.weight = _check_weights(sample_weight, rows.size)
        if labels.new_names:
            self.labels.add(labels.new_names)
        return rows


def _check_weights(sample_weight: Column, n_rows: int) -> np.ndarray:
    weights = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    return writable(weights, np.float64).copy()
