"""The transformers of a Pipeline, learning batch by batch."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import PolynomialCountSketch, RBFSampler, SkewedChi2Sampler
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.utils import get_tags

from ..._input.frames import columns_of
from ..._rows.tables import select_columns
from ..._saving import exported_from
from .traits import active_steps, is_trained

# The hashers lack their tag in scikit-learn 1.6. The others learn only how many features there are.
_NEED_NO_ROWS = (
    *(HashingVectorizer, FeatureHasher, PolynomialFeatures, PolynomialCountSketch, RBFSampler),
    *(SkewedChi2Sampler, GaussianRandomProjection, SparseRandomProjection),
)
_SPARE_CATEGORIES = 64


@exported_from("drift_sklearn.learners")
class GrowingOneHot(TransformerMixin, BaseEstimator):
    """Takes the place of a OneHotEncoder, whose width would change with each new category.

    Each column has room for 64 more categories than its first batch had. Any beyond those are
    all zeros, until the model is refitted.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        columns = _categories(X)
        self.places_: list[dict[str, int]] = [{} for _ in columns]
        self.widths_ = [len(set(column)) + _SPARE_CATEGORIES for column in columns]
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if not hasattr(self, "places_"):
            return self.fit(X)
        for column, places, width in zip(_categories(X), self.places_, self.widths_, strict=True):
            for category in column:
                if len(places) < width:
                    places.setdefault(category, len(places))
        return self

    def transform(self, X: Any) -> np.ndarray:
        blocks = [
            np.array([places.get(category, -1) for category in column])[:, None] == np.arange(width)
            for column, places, width in zip(
                _categories(X), self.places_, self.widths_, strict=True
            )
        ]
        return np.hstack(blocks, dtype=float)


def _categories(X: Any) -> list[list[str]]:
    return [[str(cell) for cell in column] for column in columns_of(X)]


def _parts(step: Any) -> list[Any] | None:
    """Return the transformers inside an unfitted step, or None if it is a single one."""
    if isinstance(step, ColumnTransformer):
        return [step.remainder, *(entry[1] for entry in step.transformers)]
    if isinstance(step, FeatureUnion):
        return [part for _, part in step.transformer_list]
    return [part for _, part in active_steps(step)] if isinstance(step, Pipeline) else None


def can_learn_in_batches(step: Any) -> bool:
    if isinstance(step, str | FrozenEstimator | OneHotEncoder):  # "drop" or "passthrough"
        return True
    if (parts := _parts(step)) is not None:
        return all(map(can_learn_in_batches, parts))
    if isinstance(step, _NEED_NO_ROWS):
        return not any(
            isinstance(getattr(step, name, 0), str) for name in ("gamma", "n_components")
        )
    is_stateless = hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit
    return is_stateless or hasattr(step, "partial_fit")


def with_growing_encoders(pipeline: Pipeline) -> Pipeline:
    """Replace, in place, each unfitted OneHotEncoder that would have to find its own categories."""
    parameters = pipeline.get_params()
    frozen = tuple(
        f"{name}__" for name, one in parameters.items() if isinstance(one, FrozenEstimator)
    )
    for name, part in parameters.items():
        is_open = isinstance(part, OneHotEncoder) and isinstance(part.categories, str)
        if is_open and not name.startswith(frozen) and not is_trained(part):
            pipeline.set_params(**{name: GrowingOneHot()})
    return pipeline


def update(step: Any, X: Any, y: Any, is_first: bool) -> None:
    """Teach a step one batch, without forgetting the earlier ones."""
    if isinstance(step, str | FrozenEstimator):
        return
    if hasattr(step, "partial_fit"):
        step.partial_fit(X, y)
    elif is_first:
        step.fit(X, y)
    elif isinstance(step, ColumnTransformer):
        for _, part, columns in step.transformers_:
            if np.size(columns):
                update(part, select_columns(X, columns), y, False)
    elif isinstance(step, FeatureUnion):
        for _, part in step.transformer_list:
            update(part, X, y, False)
    elif isinstance(step, Pipeline):
        for _, part in active_steps(step):
            update(part, X, y, False)
            X = part.transform(X)
