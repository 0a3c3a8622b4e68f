"""Pictures of drift. They need the ``plot`` extra."""

from ._correlations import CorrelationDisplay
from ._event import EventDisplay
from ._timeline import DriftDisplay

__all__ = ["CorrelationDisplay", "DriftDisplay", "EventDisplay"]
