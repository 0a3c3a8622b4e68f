"""The private classes that format 1 pickled by their paths, which no longer exist."""

from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

_CLASSES = {
    "_core": [],
    "_core.buffer": ["ReplayBuffer"],
    "_core.features": ["FeatureSchema", "InputRules"],
    "_core.history": ["History"],
    "_core.rows": ["SparseRows"],
    "_core.targets": ["TargetSchema"],
    "wrapper._adaptation": ["Adaptation"],
    "wrapper._adapters": ["Adapter", "PipelineAdapter"],
    "wrapper._challenge": ["Challenge", "Challenger"],
    "wrapper._diagnosis": ["Diagnosis", "Finding"],
    "wrapper._ledger": ["Ledger"],
    "wrapper._stream": ["Stream"],
    "wrapper._track_record": ["TrackRecord"],
}
_PATHS = {f"drift_sklearn.{path}": names for path, names in _CLASSES.items()}


class Finding(NamedTuple):
    event: object
    due: int


class OldModules(MetaPathFinder, Loader):
    """Makes such a module only when a file asks for it. Its classes just hold attributes."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _PATHS else None

    def exec_module(self, module: ModuleType) -> None:
        for name in _PATHS[module.__name__]:
            holder = Finding if name == "Finding" else type(name, (SimpleNamespace,), {})
            setattr(module, name, holder)
