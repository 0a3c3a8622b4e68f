"""The saved format: named, plain state that does not say where a class lives."""

from ._estimator import FORMAT_VERSION, MIGRATIONS, SavedEstimator, exported_from
from ._state import Component, own_arrays

__all__ = [
    "FORMAT_VERSION",
    "MIGRATIONS",
    "Component",
    "SavedEstimator",
    "exported_from",
    "own_arrays",
]
