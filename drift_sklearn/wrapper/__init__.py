"""The meta-estimator that predicts, watches, learns and adapts."""

from ._estimator import DriftAwareMultiLabel
from ._events import DriftEvent

__all__ = ["DriftAwareMultiLabel", "DriftEvent"]
