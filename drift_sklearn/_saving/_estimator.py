"""The base of every public class that can be saved."""

from collections.abc import Callable
from threading import RLock
from typing import Any, ClassVar, Self, TypeVar

from sklearn.base import BaseEstimator

from .._support.parameters import Constraints
from ._state import from_plain, own_arrays, to_plain

FORMAT_VERSION = 2
# For each older version, a function that fills an empty estimator from state of that version.
MIGRATIONS: dict[int, Callable[[Any, dict[str, Any]], None]] = {}

_Class = TypeVar("_Class", bound=type)


def exported_from(module: str) -> Callable[[_Class], _Class]:
    """Make saved files name a class by its public path, which never changes."""

    def rename(cls: _Class) -> _Class:
        cls.__module__ = module
        return cls

    return rename


class SavedEstimator(BaseEstimator):
    """An estimator that can go on learning however it was saved and loaded.

    `_lock` guards its state. Whatever learns or saves takes `_learning` first, so that a long
    refit can let go of `_lock`, and other threads can be served meanwhile.
    """

    _constraints: ClassVar[Constraints] = {}
    _lock: Any
    _learning: Any

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        estimator = super().__new__(cls)
        estimator._lock, estimator._learning = RLock(), RLock()
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        # The caller writes the file after the lock is gone, so it gets a snapshot.
        with self._learning, self._lock:
            attributes = self._attributes()
            names = [name for name in self._get_param_names() if name in attributes]
            parameters = {name: attributes.pop(name) for name in names}
            return {
                "_format_version": FORMAT_VERSION,
                "parameters": parameters,
                "learned": to_plain(attributes, {}),
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state["_format_version"]
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, by a newer "
                f"drift_sklearn. This one reads up to version {FORMAT_VERSION}: upgrade it."
            )
        if version < FORMAT_VERSION:
            MIGRATIONS[version](self, own_arrays(dict(state)))
        else:
            self._set_attributes(own_arrays(state["parameters"]) | from_plain(state["learned"], {}))

    def _attributes(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_lock", "_learning")
        }

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
