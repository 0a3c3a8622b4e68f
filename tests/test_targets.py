"""Quick, seeded versions of the benchmarks that back the defaults."""

import adaptation
import alarms
import ld3_paper
import pytest
import streams
from helpers import short_name

from drift_sklearn import CSDD, LD3, LabelScan, Periodic
from drift_sklearn.learners import OnlineLogistic

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize("detector", [LD3(), CSDD(), LabelScan()], ids=short_name)
def test_false_alarms_in_600_000_rows(detector):
    assert sum(alarms.steady_alarms(detector, name, seed=0) for name in streams.SIX_SETS) <= 6


def test_the_published_ld3_fires_on_the_same_rows():
    assert alarms.steady_alarms(LD3(false_alarm_rate=None), "yeast", seed=0) > 10


@pytest.mark.parametrize("name", streams.SIX_SETS)
def test_permutations_are_found(name):
    def recall(detector):
        runs = [alarms.permutation_run(detector, name, seed) for seed in range(10)]
        return alarms.found(runs, 1000)[0]

    assert recall(LabelScan()) >= 0.95
    assert name == "20ng" or recall(LD3()) >= 0.9


@pytest.mark.parametrize("name", [*streams.SEVEN_SETS, "reuters"])
def test_wrapping_does_no_harm(name):
    assert adaptation.gain(OnlineLogistic(), LD3(), *streams.load(name)) >= -0.003
    assert adaptation.gain(OnlineLogistic(), Periodic(700), *streams.load(name)) >= -0.01


@pytest.mark.parametrize("name", adaptation.TEXT_SETS)
def test_recovery(name):
    permuted = [streams.permuted(name, seed) for seed in range(10)]
    *_, (ld3, csdd) = adaptation.recovery(OnlineLogistic(), [LD3(), CSDD()], permuted)
    assert csdd >= 0.85
    assert name == "20ng" or ld3 >= 0.8


def test_stack_exchange_events_name_the_known_trends():
    named = {row[2] for row in alarms.stack_exchange_changes()}
    assert named & {"deep-learning", "keras"} and named & {"bigdata", "r"}


def test_the_ld3_papers_figure_for_plant():
    assert ld3_paper.exact_protocol("plant") == pytest.approx(0.1369, abs=0.001)
