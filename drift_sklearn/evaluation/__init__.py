"""Measure learners and detectors on streams."""

from ._compare import Comparison, compare
from ._detections import DetectionScores, score_detections
from ._prequential import PrequentialResult, evaluate_prequential
from ._scorer import prequential_scorer

__all__ = [
    "Comparison",
    "DetectionScores",
    "PrequentialResult",
    "compare",
    "evaluate_prequential",
    "prequential_scorer",
    "score_detections",
]
