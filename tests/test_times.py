"""Times of every type, unit and zone."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import drifting, steady
from joblib import hash as deep_hash
from numpy.testing import assert_array_equal

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._input.times import Clock
from drift_sklearn.evaluation import evaluate_prequential

# Berlin's clocks go back in this night, so one hour comes twice.
NIGHT = np.datetime64("2026-10-24T22", "us") + np.arange(6) * np.timedelta64(1, "h")
COLUMNS = {
    "arrow": lambda array: array,
    "chunked": lambda array: pa.chunked_array([array[:1], array[1:]]),
    "table": lambda array: pa.table({"created": array}),
    "polars": pl.from_arrow,
    "pandas": lambda array: array.to_pandas(),
    "index": lambda array: pd.DatetimeIndex(array.to_pandas()),
    "pandas on arrow": lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
}
LISTS = {
    "scalars": list,
    "objects": lambda array: array.to_pylist(),
    "text": lambda array: [one.isoformat() for one in array.to_pylist()],
}


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "+05:30"])
@pytest.mark.parametrize("form", COLUMNS | LISTS)
def test_every_type_unit_and_zone_gives_the_same_stamps(form, zone):
    if (form, zone) == ("polars", "+05:30"):
        zone = "Asia/Kolkata"  # it takes only named zones
    for unit in ("s", "ms", "us", "ns"):
        time = (COLUMNS | LISTS)[form](pa.array(NIGHT).cast(pa.timestamp(unit, zone)))
        stamps, origin = Clock().read(time, 6)
        assert_array_equal(stamps, NIGHT.view(np.int64))
        assert (origin.tzinfo is None) == (zone is None)


@pytest.mark.parametrize(
    "time", [NIGHT[0], np.array(NIGHT[0]), pa.array(NIGHT)[0], pd.Period("2026-10-24 22:00", "h")]
)
def test_one_time_of_any_type_serves_all_rows(time):
    assert Clock().read(time, 2)[0].tolist() == [NIGHT.view(np.int64)[0]] * 2


def test_a_column_without_a_zone_is_in_that_of_the_stream():
    clock = Clock()
    _, clock.origin = clock.read("2026-01-01T00:00+02:00", 1)
    stamps = clock.read(pl.Series(NIGHT), 6)[0]
    assert_array_equal(stamps, (NIGHT - np.timedelta64(2, "h")).view(np.int64))


def test_an_evaluation_keeps_the_zone_of_an_arrow_array():
    hours = pd.date_range("2026-01-01", periods=4000, freq="h", tz="Asia/Tokyo")
    result = evaluate_prequential(DriftAwareMultiLabel(), *drifting(), time=pa.array(hours))
    (event,) = result.drift_events
    assert event.time.isoformat() == hours[event.index].isoformat()


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("placeholder", ["9999-12-31T23:59:59", "0001-01-01"])
def test_a_placeholder_for_no_date_is_refused(placeholder, zone):
    X, Y = steady(50)
    model = DriftAwareMultiLabel().fit(X, Y, time=datetime(2026, 1, 1, tzinfo=UTC))
    before, stamps = deep_hash(model), np.array([placeholder, "2026-01-01"], "datetime64[us]")
    array = pa.array(stamps).cast(pa.timestamp("us", zone))
    for time in (placeholder, stamps, stamps.tolist(), array, pl.from_arrow(array)):
        for call in (model.partial_fit, DriftAwareMultiLabel().fit):
            with pytest.raises(ValueError, match=f"{placeholder[:10]} in row 0.*placeholder"):
                call(X[:2], Y[:2], time=time)
    assert deep_hash(model) == before


def test_a_placeholder_that_an_older_release_took_is_no_date():
    X, Y = steady(50)
    model = DriftAwareMultiLabel().fit(X, Y, time="2026-01-01T00:00+01:00")
    model._learner.log.archive.times[1] = np.datetime64("9999-12-31T23:59", "us").view(np.int64)
    report = model.report()
    assert [period["time"] is None for period in report.timeline[:3]] == [False, True, False]
    assert "2026-01-01" in report.to_html()
