"""Loading models that were saved in format version 1. Nothing else knows that format.

It pickled private classes by module path. Those are read into stand-ins, from which each public
estimator rebuilds itself as it is loaded.
"""

from typing import Any

from .._saving import MIGRATIONS
from ..detectors import DriftDetector
from ..wrapper import DriftAwareMultiLabel
from ._detectors import migrate_detector
from ._learners import migrate_learner
from ._paths import restore_paths
from ._wrapper import migrate_wrapper


def _migrate(estimator: Any, state: dict[str, Any]) -> None:
    del state["_format_version"]
    if isinstance(estimator, DriftDetector):
        migrate_detector(estimator, state)
    elif isinstance(estimator, DriftAwareMultiLabel):
        migrate_wrapper(estimator, state)
    else:
        migrate_learner(estimator, state)


restore_paths()
MIGRATIONS[1] = _migrate
