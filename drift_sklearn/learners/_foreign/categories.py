"""Hiding from XGBoost the categories that it has not learned, since it refuses them."""

from narwhals.dependencies import get_pyarrow, is_pandas_dataframe

from ..._rows.tables import Features
from .._protocol import Estimator


def with_known_categories(estimator: Estimator, X: Features) -> Features:
    """Return `X` with gaps for such categories. The stored rows keep them, for the next refit."""
    if not is_pandas_dataframe(X) or get_pyarrow() is None:  # it lists them only through Arrow
        return X
    parts = getattr(estimator, "estimators_", None)
    part = parts[0] if isinstance(parts, list) and parts else estimator
    if not getattr(part, "enable_categorical", False):
        return X
    if not hasattr(booster := part.get_booster(), "get_categories"):  # before XGBoost 3.1
        return X
    if (learned := booster.get_categories(export_to_arrow=True)).empty():
        return X
    X = X.copy(deep=False)
    for key, (_, categories) in zip(X.columns, learned.to_arrow(), strict=True):
        if categories is not None:
            X[key] = X[key].astype("category").cat.set_categories(categories.to_pylist())
    return X
