"""Multi-label estimators that learn from a stream."""

from ._chain import IncrementalChain, PerLabelClassifier
from ._foreign.steps import GrowingOneHot as GrowingOneHot  # saved pipelines look for it here
from ._logistic import OnlineLogistic
from ._naive_bayes import NaiveBayesChain
from ._windowed import WindowedClassifier

__all__ = [
    "IncrementalChain",
    "NaiveBayesChain",
    "OnlineLogistic",
    "PerLabelClassifier",
    "WindowedClassifier",
]
