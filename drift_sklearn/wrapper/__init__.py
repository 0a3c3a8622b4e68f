"""The meta-estimator that predicts, watches, learns and adapts."""

from ._estimator import DriftAwareMultiLabel
from ._events import DriftEvent, FeatureChange
from ._timer import RetrainOnTimer

__all__ = ["DriftAwareMultiLabel", "DriftEvent", "FeatureChange", "RetrainOnTimer"]
