"""The format version of saved models, and their ownership of their memory."""

from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

FORMAT_VERSION = 1


class VersionedEstimator(BaseEstimator):
    """An estimator that can go on learning however it was saved and loaded."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, by a newer "
                f"drift_sklearn. This one reads up to version {FORMAT_VERSION}: upgrade it."
            )
        super().__setstate__(own_arrays(state))


def own_arrays(value: Any, visited: dict[int, tuple[Any, Any]] | None = None) -> Any:
    """Replace memory-mapped and read-only arrays anywhere inside `value` with copies.

    Compiled code, scikit-learn's SGD included, writes to its state unchecked and would crash.
    """
    if isinstance(value, str | int | float | type | ModuleType | VersionedEstimator | None):
        return value  # a VersionedEstimator has seen to its own arrays
    visited = {} if visited is None else visited
    if id(value) in visited:
        return visited[id(value)][1]
    visited[id(value)] = (value, value)
    if isinstance(value, np.ndarray):
        if isinstance(value, np.memmap) or not value.flags.writeable:
            visited[id(value)] = (value, np.array(value))
    elif isinstance(value, tuple):
        items = [own_arrays(item, visited) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            visited[id(value)] = (value, getattr(type(value), "_make", tuple)(items))
    elif isinstance(value, list):
        value[:] = [own_arrays(item, visited) for item in value]
    elif isinstance(value, dict):
        value.update({key: own_arrays(item, visited) for key, item in value.items()})
    elif hasattr(value, "__dict__") and not callable(value):
        own_arrays(vars(value), visited)
    return visited[id(value)][1]
