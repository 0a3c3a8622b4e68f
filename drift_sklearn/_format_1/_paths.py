"""Where format 1 looks for its private classes."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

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


class StandIn(SimpleNamespace):
    """Holds the attributes of an old object."""


class Finding(NamedTuple):
    event: Any
    due: int


def restore_paths() -> None:
    """Put a stand-in at each path. A present class with that path holds attributes too."""
    for path, names in _CLASSES.items():
        module = sys.modules.setdefault(
            f"drift_sklearn.{path}", ModuleType(f"drift_sklearn.{path}")
        )
        for name in names:
            vars(module).setdefault(
                name, Finding if name == "Finding" else type(name, (StandIn,), {})
            )


def latest(history: Any) -> Any:
    return history._rows[: history._size]
