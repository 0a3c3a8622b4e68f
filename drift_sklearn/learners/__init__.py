"""Multi-label estimators that learn from a stream."""

from ._chain import IncrementalChain
from ._logistic import OnlineLogistic
from ._naive_bayes import NaiveBayesChain
from ._windowed import WindowedClassifier

__all__ = ["IncrementalChain", "NaiveBayesChain", "OnlineLogistic", "WindowedClassifier"]
