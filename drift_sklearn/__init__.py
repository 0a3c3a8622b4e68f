"""Drift detection and adaptation for multi-label scikit-learn classifiers."""

from .detectors import (
    CSDD,
    LD3,
    Alarm,
    AnyOf,
    Change,
    Detections,
    DriftDetector,
    LabelScan,
    Periodic,
    RiverDetector,
)
from .wrapper import DriftAwareMultiLabel, DriftEvent

__version__ = "0.1.0"

__all__ = [
    "CSDD",
    "LD3",
    "Alarm",
    "AnyOf",
    "Change",
    "Detections",
    "DriftAwareMultiLabel",
    "DriftDetector",
    "DriftEvent",
    "LabelScan",
    "Periodic",
    "RiverDetector",
]
