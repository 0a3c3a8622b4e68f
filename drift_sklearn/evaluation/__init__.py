"""Measure learners and detectors on streams."""

from ._compare import Comparison, compare
from ._detections import DetectionScores, score_detections
from ._from_log import report_from_log
from ._prequential import PrequentialResult, evaluate_prequential
from ._scorer import prequential_scorer

__all__ = [
    "Comparison",
    "DetectionScores",
    "PrequentialResult",
    "compare",
    "evaluate_prequential",
    "prequential_scorer",
    "report_from_log",
    "score_detections",
]
