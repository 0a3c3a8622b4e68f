"""The saved format: plain state, in which each part is known by its kind and not by its class."""

from ._estimator import FORMAT_VERSION, MIGRATIONS, SavedEstimator
from ._state import KIND, Component, Plain, from_plain, own_arrays, to_plain

__all__ = [
    "FORMAT_VERSION",
    "KIND",
    "MIGRATIONS",
    "Component",
    "Plain",
    "SavedEstimator",
    "from_plain",
    "own_arrays",
    "to_plain",
]
