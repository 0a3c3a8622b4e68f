"""The transformers of a Pipeline, learning batch by batch."""

from copy import copy, deepcopy
from itertools import product, takewhile
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import PolynomialCountSketch, RBFSampler, SkewedChi2Sampler
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.utils import get_tags

from ..._input.frames import as_sequence, column_keys, columns_of, read_mixed
from ..._rows.mixed import MixedRows
from ..._rows.tables import Features, holds_objects, is_frame, select_columns, take
from ..._saving import Component
from .._protocol import AUTO_BATCH, Estimator
from .answers import own_copy, transformed
from .traits import active_steps, input_rules, is_frozen, is_native, is_trained, open_parameters

Steps = list[tuple[str, Estimator]]

# These learn only how many features there are.
_NEED_NO_ROWS = (
    *(PolynomialFeatures, PolynomialCountSketch, RBFSampler),
    *(SkewedChi2Sampler, GaussianRandomProjection, SparseRandomProjection),
)
_SCALERS = StandardScaler, MinMaxScaler, MaxAbsScaler
_SPARE_CATEGORIES = 64
_MOST_VALUES = 2048  # in a row


class GrowingOneHot(TransformerMixin, BaseEstimator):
    """Takes the place of a OneHotEncoder, whose width would change with each new category.

    Each column has room for 64 more categories than its first batch had. Any beyond those are
    all zeros, until the model is refitted.
    """

    def fit(self, X: Features, y: np.ndarray | None = None) -> Self:
        columns = _categories(X)
        self.places_: list[dict[str, int]] = [{} for _ in columns]
        self.widths_ = [len(set(column)) + _SPARE_CATEGORIES for column in columns]
        return self.partial_fit(X)

    def partial_fit(self, X: Features, y: np.ndarray | None = None) -> Self:
        if not hasattr(self, "places_"):
            return self.fit(X)
        for column, places, width in zip(_categories(X), self.places_, self.widths_, strict=True):
            for category in column:
                if len(places) < width:
                    places.setdefault(category, len(places))
        return self

    def transform(self, X: Features) -> np.ndarray:
        blocks = [
            np.array([places.get(category, -1) for category in column])[:, None] == np.arange(width)
            for column, places, width in zip(
                _categories(X), self.places_, self.widths_, strict=True
            )
        ]
        return np.hstack(blocks, dtype=float)


def _categories(X: Features) -> list[list[str]]:
    return [[str(cell) for cell in column] for column in columns_of(X)]


def leaves(step: Estimator) -> list[Estimator]:
    """List the single transformers in a step: those that it was given, and their fitted clones."""
    if isinstance(step, ColumnTransformer):
        entries = *step.transformers, *getattr(step, "transformers_", ())
        parts = [step.remainder, *(entry[1] for entry in entries)]
    elif isinstance(step, FeatureUnion):
        parts = [part for _, part in step.transformer_list]
    elif isinstance(step, Pipeline):
        parts = [part for _, part in active_steps(step)]
    else:
        return [step]
    return [leaf for part in parts for leaf in leaves(part)]


def is_fixed(leaf: Estimator) -> bool:
    """Whether a single transformer is frozen or stateless, so that no rows ever change it."""
    # A string is "drop" or "passthrough". The hashers lack their tag in scikit-learn 1.6.
    if isinstance(leaf, str | FrozenEstimator | HashingVectorizer | FeatureHasher):
        return True
    if hasattr(leaf, "partial_fit") or not hasattr(leaf, "__sklearn_tags__"):
        return False
    return not get_tags(leaf).requires_fit


def can_learn_in_batches(leaf: Estimator) -> bool:
    if isinstance(leaf, _NEED_NO_ROWS):
        return not any(isinstance(getattr(leaf, one, 0), str) for one in ("gamma", "n_components"))
    return is_fixed(leaf) or isinstance(leaf, OneHotEncoder) or hasattr(leaf, "partial_fit")


def with_growing_encoders(pipeline: Pipeline) -> Pipeline:
    """Replace, in place, each unfitted OneHotEncoder that would have to find its own categories."""
    for path, _, part in open_parameters(pipeline):
        is_open = isinstance(part, OneHotEncoder) and isinstance(part.categories, str)
        if is_open and not is_trained(part):
            pipeline.set_params(**{path: GrowingOneHot()})
    return pipeline


def copy_to_teach(step: Estimator) -> Estimator:
    """Return a copy that shares only what never learns, which may be huge."""
    if type(step) not in _SCALERS:
        return deepcopy(step, {id(leaf): leaf for leaf in leaves(step) if is_fixed(leaf)})
    twin = object.__new__(type(step))  # a deep copy would take a tenth of a one-row call
    for name, value in vars(step).items():
        vars(twin)[name] = value.copy() if isinstance(value, np.ndarray | dict) else value
    return twin


def update(step: Estimator, X: Features, y: np.ndarray | None, is_first: bool) -> None:
    """Teach a step one batch, without forgetting the earlier ones."""
    if isinstance(step, str | FrozenEstimator):
        return
    if isinstance(step, _SCALERS):
        _update_scaler(step, X)
    elif hasattr(step, "partial_fit"):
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


def _update_scaler(scaler: Estimator, X: Features) -> None:
    """One batch in which a column is empty would leave its estimates NaN for good."""
    before = vars(scaler).copy()
    with np.errstate(invalid="ignore"):
        scaler.partial_fit(X)
        arrays = {name: one for name, one in vars(scaler).items() if type(one) is np.ndarray}
        lost = [name for name, one in arrays.items() if (one != one).any()]
        sources = [before, vars(clone(scaler).partial_fit(X))] if lost else []
    for name, source in product(lost, sources):
        np.copyto(arrays[name], source.get(name, np.nan), where=np.isnan(arrays[name]))


def run_steps(steps: Steps, X: Features) -> Features:
    X = own_copy(X) if steps else X  # a step may work in place
    for _, step in steps:
        X = transformed(step, X)
    return X


class FixedSteps(Component, kind="fixed steps"):
    """The first steps of a Pipeline, as far as they never learn. They may be costly.

    The wrapper runs them once for all its models, which have "passthrough" in their place. If the
    next step is a learner of ours that `reads_words`, a table is also taken apart only once.
    """

    def __init__(self, steps: Steps, reads_words: bool = False) -> None:
        self.steps, self.reads_words = steps, reads_words

    @classmethod
    def of(cls, estimator: Estimator, X: Features, is_fitted: bool) -> "FixedSteps | None":
        if type(estimator) is not Pipeline or is_frozen(estimator):
            return None
        steps = list(
            takewhile(lambda s: all(map(is_fixed, leaves(s[1]))), active_steps(estimator)[:-1])
        )
        if steps and not is_fitted:  # they may still have to see the columns
            steps = clone(Pipeline(steps)).fit(own_copy(take(X, slice(AUTO_BATCH)))).steps
        # What they give is kept for refits, so a step that makes rows huge stays with each model.
        while steps and _n_values(cls(steps).transform(take(X, slice(1)))) > _MOST_VALUES:
            steps = steps[:-1]
        _, reader = active_steps(estimator)[len(steps)] if steps else (None, None)
        return cls(steps, is_native(reader) and input_rules(reader).words) if steps else None

    def transform(self, X: Features) -> Features:
        X = run_steps(self.steps, X)
        if sparse.issparse(X):
            return X.tocsr()
        if not is_frame(X) and isinstance(X := as_sequence(X), list | tuple):
            return np.fromiter(X, object, len(X))
        X = X if is_frame(X) else np.asarray(X)
        if self.reads_words and (is_frame(X) or (holds_objects(X) and X.ndim == 2)):
            table = read_mixed(X)
            return MixedRows(table.numbers, table.texts, column_keys(X))
        return X

    def taken_out(self, pipeline: Pipeline) -> Pipeline:
        return with_steps(pipeline, {name: "passthrough" for name, _ in self.steps})

    def put_back(self, estimator: Estimator) -> Pipeline:
        if isinstance(estimator, Pipeline):
            return with_steps(estimator, dict(self.steps))
        return Pipeline([*self.steps, ("one for each label", estimator)])


def _n_values(X: Features) -> int:
    return int(X.nnz if sparse.issparse(X) else np.prod(X.shape))


def with_steps(pipeline: Pipeline, steps: dict[str, Estimator]) -> Pipeline:
    changed = copy(pipeline)
    changed.steps = [(name, steps.get(name, step)) for name, step in pipeline.steps]
    return changed
