"""Drift detectors for multi-label streams."""

from ._any_of import AnyOf
from ._base import DriftDetector
from ._changes import Change
from ._checks import check_detector
from ._csdd import CSDD
from ._default import AllRound
from ._label_scan import LabelScan
from ._ld3 import LD3
from ._periodic import Periodic
from ._river import RiverDetector
from ._verdicts import Alarm, Detections

__all__ = [
    "CSDD",
    "LD3",
    "Alarm",
    "AllRound",
    "AnyOf",
    "Change",
    "Detections",
    "DriftDetector",
    "LabelScan",
    "Periodic",
    "RiverDetector",
    "check_detector",
]
