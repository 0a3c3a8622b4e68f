"""Drift detectors for multi-label streams."""

from ._any_of import AnyOf
from ._base import Alarm, Detections, DriftDetector
from ._changes import Change
from ._csdd import CSDD
from ._label_scan import LabelScan
from ._ld3 import LD3
from ._periodic import Periodic
from ._river import RiverDetector

__all__ = [
    "CSDD",
    "LD3",
    "Alarm",
    "AnyOf",
    "Change",
    "Detections",
    "DriftDetector",
    "LabelScan",
    "Periodic",
    "RiverDetector",
]
