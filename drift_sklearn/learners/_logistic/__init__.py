"""The default learner."""

from ._estimator import OnlineLogistic

__all__ = ["OnlineLogistic"]
