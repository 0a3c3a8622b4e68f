"""Why a row got its tags: its words or features, and the earlier rows that are most like it."""

from typing import TypedDict
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .._input.frames import read_mixed
from .._input.label_edits import Label
from .._input.schema import Schema
from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .._rows.tables import Features, holds_objects, is_frame, take
from ..learners._protocol import Shares
from ._log import Log
from ._memory import MOST_ROWS, N_NEIGHBOURS, Memory, has_text
from ._server import Server

# For a log that has no memory of similar rows, the one that the last call made. It is never saved.
LAST_MEMORIES = WeakKeyDictionary[Log, Memory]()


class Explanation(TypedDict):
    probability: float
    features: list[tuple[str | int, float]]
    similar_ids: list[int | str]
    similar_rows: list[int]
    parts: dict[str, float]


class Explainer:
    """Explains the rows of one call, part by part."""

    def __init__(self, server: Server, log: Log, schema: Schema, k: int) -> None:
        self.server, self.log, self.schema, self.k = server, log, schema, k

    def explain(self, X: Features) -> list[dict[Label, Explanation]]:
        size = self.server.model.learner.task.part_size
        earlier, neighbours = self._similar(X)
        return [
            found
            for start in range(0, X.shape[0], size)
            for found in self._explain_part(
                take(X, slice(start, start + size)), earlier, neighbours[start : start + size]
            )
        ]

    def _explain_part(
        self, X: Features, earlier: Rows, neighbours: np.ndarray
    ) -> list[dict[Label, Explanation]]:
        served, found = self.server.serve(Rows(X.shape[0], X=X), None), []
        tags = served.scores.where(served.scores.also_in(served.predicted))
        names = self.schema.labels.names_of(tags.indices).tolist()
        scale, others = 1.0, dict[str, np.ndarray]()
        if self.server.stage is not None and self.server.is_staged:
            scale, others = self.server.stage.parts(served.stage_inputs, tags)
        for row in range(len(tags)):
            entries, explained = range(tags.bounds[row], tags.bounds[row + 1]), {}
            shares = self._shares(take(X, slice(row, row + 1)), tags.indices[entries])
            similar = earlier[neighbours[row][neighbours[row] >= 0]]
            for entry, by_feature in zip(entries, shares, strict=True):
                score = float(tags.values[entry])
                amounts = [(name, scale * share) for name, share in by_feature.items()]
                parts = {"features": sum(amount for _, amount in amounts)} if amounts else {}
                parts |= {name: float(one[entry]) for name, one in others.items()}
                amounts = [one for one in amounts if one[1] > 0 and one[0] is not None]
                alike = similar[similar.labels.columns(tags.indices[[entry]])[:, 0] > 0][: self.k]
                ids = [] if alike.given_id is None else alike.given_id.tolist()
                explained[names[entry]] = Explanation(
                    probability=float(expit(score)),
                    features=sorted(amounts, key=lambda one: -one[1])[: self.k],  # type: ignore[typeddict-item]
                    similar_ids=[one for one in ids if one is not None],
                    similar_rows=alike.position.tolist(),
                    parts=parts | {"rest": score - sum(parts.values())},
                )
            found.append(explained)
        return found

    def _shares(self, row: Features, labels: np.ndarray) -> list[Shares]:
        if not len(labels) or self.server.fixed_steps is not None:  # its inputs have no names
            return [{} for _ in labels]
        return self.server.model.learner.shares(row, labels, self.schema.features.names)

    def _similar(self, X: Features) -> tuple[Rows, np.ndarray]:
        """Return earlier rows, and for each row of `X` the likest of those, padded with -1."""
        log, stage = self.log, self.server.stage
        if stage is not None and stage.memory is not None:
            earlier, neighbours = stage.memory.similar(X, stage.first_entry)
            if stage.memory.reads_text or (neighbours >= 0).any():
                return earlier, neighbours
        earlier = log.with_X(log.latest(MOST_ROWS).complete(), log.features)
        if not len(earlier):
            return earlier, np.zeros((X.shape[0], 0), int)
        if has_text(self.schema.features, X):
            memory = LAST_MEMORIES.get(log)
            if memory is None or not np.array_equal(memory.rows.entry, earlier.entry):
                memory = LAST_MEMORIES[log] = Memory.of_texts(earlier, self.schema.labels)
            return earlier.replace(X=None), memory.similar(X, 0)[1]
        return earlier.replace(X=None), _nearest(_as_numbers(earlier.X), _as_numbers(X))


def _as_numbers(X: Features) -> Features:
    if is_frame(X) or holds_objects(X):
        return read_mixed(X).as_numbers()
    return X.tocsr() if isinstance(X, SparseRows) else X


def _nearest(earlier: Features, X: Features) -> np.ndarray:
    """Dense rows are compared by their distance on one scale, and sparse ones by their angle."""
    if is_dense := isinstance(earlier, np.ndarray):
        scaler = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        earlier, X = scaler.fit_transform(earlier), scaler.transform(_dense(X))
    else:
        imputer = SimpleImputer(strategy="constant", keep_empty_features=True)
        earlier, X = imputer.fit_transform(earlier), imputer.transform(X)
    metric, n_rows = "euclidean" if is_dense else "cosine", min(N_NEIGHBOURS, earlier.shape[0])
    search = NearestNeighbors(n_neighbors=n_rows, metric=metric, algorithm="brute").fit(earlier)
    return np.asarray(search.kneighbors(X, return_distance=False))


def _dense(X: Features) -> np.ndarray:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray())
