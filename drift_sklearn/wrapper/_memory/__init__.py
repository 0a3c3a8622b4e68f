"""The memory of similar rows: what earlier rows with the same rare words were tagged with."""

from .memory import MOST_ROWS, Evidence, Memory

__all__ = ["MOST_ROWS", "Evidence", "Memory"]
