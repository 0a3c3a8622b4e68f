"""The base of every public class that can be saved."""

from collections.abc import Callable
from copy import deepcopy
from typing import ClassVar, Self

from sklearn.base import BaseEstimator

from .._support.locks import Locks
from .._support.parameters import Constraints, check_constraints
from ._state import Component, Plain, from_plain, own_arrays, to_plain

FORMAT_VERSION = 3
# For each older version, a function from the state of a class in it to that in the next.
MIGRATIONS: dict[int, Callable[[type, Plain], Plain]] = {}


class SavedEstimator(BaseEstimator):
    """An estimator that can go on learning however it was saved and loaded.

    Its state has `parts`, which are this package's components as plain values, and `attributes`,
    which are everything else, as it is.
    """

    _constraints: ClassVar[Constraints] = {}
    _caches: ClassVar[tuple[str, ...]] = ("_locks",)  # attributes that are not saved
    _locks: Locks

    def __new__(cls, *arguments: object, **options: object) -> Self:
        estimator = super().__new__(cls)
        estimator._locks = Locks()
        return estimator

    def __getstate__(self) -> Plain:
        # The caller writes the file after the locks are gone, so it gets a snapshot.
        with self._locks.learning, self._locks.state:
            found, parameters = self._attributes(), self._get_param_names()
            memo: dict[int, object] = {}
            parts = {name: one for name, one in found.items() if isinstance(one, Component)}
            attributes = {
                name: one if name in parameters else deepcopy(one, memo)
                for name, one in found.items()
                if name not in parts
            }
            return {
                "_format_version": FORMAT_VERSION,
                "attributes": attributes,
                "parts": to_plain(parts, memo),
            }

    def __setstate__(self, state: Plain) -> None:
        saved_in = state["_format_version"]
        if saved_in > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {saved_in}, by a newer "
                f"drift_sklearn. This one reads up to version {FORMAT_VERSION}: upgrade it."
            )
        state = own_arrays(state)
        for version in range(saved_in, FORMAT_VERSION):
            state = MIGRATIONS[version](type(self), state)
        self._set_attributes(state["attributes"] | from_plain(state["parts"], {}))

    def _attributes(self) -> Plain:
        return {name: one for name, one in vars(self).items() if name not in self._caches}

    def _set_attributes(self, attributes: Plain) -> None:
        self.__dict__.update(attributes)

    def _check_parameters(self) -> None:
        check_constraints(self, self._constraints)
