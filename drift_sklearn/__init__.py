"""Drift detection and adaptation for multi-label scikit-learn classifiers."""

from . import _migrations  # noqa: F401  (it registers them)
from .detectors import (
    CSDD,
    LD3,
    Alarm,
    AllRound,
    AnyOf,
    Change,
    Detections,
    DriftDetector,
    LabelScan,
    Periodic,
    RiverDetector,
    check_detector,
)
from .learners._result import BatchResult
from .reporting import Report
from .wrapper import DriftAwareMultiLabel, DriftEvent, FeatureChange, RetrainOnTimer

__version__ = "0.3.0"

__all__ = [
    "CSDD",
    "LD3",
    "Alarm",
    "AllRound",
    "AnyOf",
    "BatchResult",
    "Change",
    "Detections",
    "DriftAwareMultiLabel",
    "DriftDetector",
    "DriftEvent",
    "FeatureChange",
    "LabelScan",
    "Periodic",
    "Report",
    "RetrainOnTimer",
    "RiverDetector",
    "check_detector",
]
