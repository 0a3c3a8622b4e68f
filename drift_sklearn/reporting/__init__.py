"""How a live model is doing."""

from ._archive import Archive
from ._estimate import MOST_WAITING
from ._making import make_report
from ._report import Report

__all__ = ["MOST_WAITING", "Archive", "Report", "make_report"]
