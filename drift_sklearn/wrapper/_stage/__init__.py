"""The second stage, which turns all that is known about a row's tags into their probabilities."""

from .candidates import model_scores
from .companion import Companion
from .stage import Stage

__all__ = ["Companion", "Stage", "model_scores"]
