"""The package's logger."""

import logging

logger = logging.getLogger("drift_sklearn")
logger.addHandler(logging.NullHandler())
