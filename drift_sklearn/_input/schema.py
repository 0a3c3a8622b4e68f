"""All that a stream's first batch fixes, and the check of each later batch against it."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._rows.record import Rows
from .._rows.sparse import writable
from .._saving import Component
from .features import FeatureSchema
from .identity import hash_ids
from .space import LabelSpace
from .times import Clock


class Schema(Component, kind="schema"):
    """Turns a user's batch into Rows. A batch that it refuses changes nothing."""

    def __init__(self, features: FeatureSchema, labels: LabelSpace) -> None:
        self.features, self.labels, self.clock = features, labels, Clock()

    def read(self, X: Any, ids: Any = None, time: Any = None) -> Rows:
        """Check rows that have no labels. Nothing after this may refuse them."""
        X = self.features.check(X)
        return self._identify(Rows(X.shape[0], X), ids, time)

    def read_labelled(
        self,
        X: Any,
        y: Any,
        ids: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        known: Any = None,
        accept: Any = None,
    ) -> Rows:
        """Check labelled rows. `accept` may refuse them before their new labels join."""
        X, labels = self.features.check(X), self.labels.encode(y, known)
        rows = Rows(X.shape[0], X, labels.on)
        if rows.size + 1 != len(labels.on.bounds):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {rows.size} and "
                f"{len(labels.on)} rows."
            )
        if labels.known is not None:
            rows.known, rows.is_partial = labels.known, np.ones(rows.size, bool)
        if sample_weight is not None:
            rows.weight = _check_weights(sample_weight, rows.size)
        if not (ids is time is sample_weight is labels.known is None):
            self._identify(rows, ids, time, accept)
        if labels.new_names:
            self.labels.add(labels.new_names)
        return rows

    def _identify(self, rows: Rows, ids: Any, time: Any, accept: Any = None) -> Rows:
        if ids is not None:
            rows.id = hash_ids(ids, rows.size)
        if accept is not None:
            accept(rows)
        if time is not None:
            rows.time, self.clock.origin = self.clock.read(time, rows.size)
        return rows


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    return writable(weights, np.float64).copy()
