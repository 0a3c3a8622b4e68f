"""How a live model is doing."""

from ._archive import Archive
from ._making import make_report
from ._report import Report

__all__ = ["Archive", "Report", "make_report"]
