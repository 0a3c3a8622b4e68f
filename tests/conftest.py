import os

import matplotlib
import pytest
import streams
from hypothesis import HealthCheck, settings

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not streams.DATA.is_dir():
        reason = "the real streams are absent: set DRIFT_SKLEARN_DATA"
        (pytest.fail if os.environ.get("DRIFT_SKLEARN_REQUIRE_DATA") else pytest.skip)(reason)
