"""How a live model is doing."""

from ._archive import Archive
from ._estimate import MOST_WAITING
from ._making import make_report
from ._report import Report
from ._status import Verdict

__all__ = ["MOST_WAITING", "Archive", "Report", "Verdict", "make_report"]
