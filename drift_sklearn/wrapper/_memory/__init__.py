"""The memory of similar rows: what earlier rows with the same rare words were tagged with."""

from .index import N_NEIGHBOURS, Entries
from .memory import MOST_ROWS, Evidence, Memory
from .words import has_text

__all__ = ["MOST_ROWS", "N_NEIGHBOURS", "Entries", "Evidence", "Memory", "has_text"]
