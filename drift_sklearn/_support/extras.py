"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{module} is missing. Install drift_sklearn with its '{extra}' extra: "
            f'pip install ".[{extra}]" in a clone of the project.'
        ) from error
