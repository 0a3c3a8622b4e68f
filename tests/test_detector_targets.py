"""Without help from CSDD, the detectors of predictions find drifts and get them mended."""

import adaptation
import alarms
import ld3_paper
import pytest
import streams

from drift_sklearn import LD3, DriftAwareMultiLabel, LabelScan
from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["sudden", "incremental", "recurring"])
def test_the_default_ld3_finds_the_drifts_of_its_paper(name):
    model = DriftAwareMultiLabel(NaiveBayesChain(), LD3(), on_drift="reset")
    events = model.fit(*ld3_paper.stream(name)).drift_events_
    resets = [event.index for event in events if event.outcome == "reset"]
    for point in ld3_paper.DRIFT_POINTS:
        assert any(0 <= row - point < 250 for row in resets)
    assert len(resets) <= 3


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("detector", "make", "name", "lowest"),
    [
        pytest.param(LD3(), streams.permuted, "ohsumed", 0.8, id="LD3-ohsumed"),
        pytest.param(LD3(), streams.permuted, "tmc2007-500", 0.8, id="LD3-tmc"),
        pytest.param(LD3(), streams.recurring, "tmc2007-500", 0.89, id="LD3-recurring"),
        pytest.param(LabelScan(), streams.permuted, "20ng", 0.65, id="LabelScan-20ng"),
    ],
)
def test_recovery(detector, make, name, lowest):
    drifting = [make(name, seed) for seed in range(20 if make is streams.permuted else 10)]
    *_, (recovered, _) = adaptation.recovery(OnlineLogistic(), [detector], drifting)
    assert recovered >= lowest


@pytest.mark.parametrize(
    ("kind", "delay", "parts"),
    [
        ("P(y given x), sudden", 0, {"CSDD"}),
        ("Co-occurrence alone", 0, {"LabelScan (true)"}),
        ("Frequencies, sudden", 1000, {"LD3", "LabelScan (predicted)"}),
    ],
    ids=["meaning", "co-occurrence", "late labels"],
)
def test_the_part_of_the_default_that_fires_first(kind, delay, parts):
    make, tolerance = alarms.KINDS[kind]
    assert set(alarms.first_parts(*make(0), tolerance + delay, delay)) <= parts
