"""Quick, seeded versions of the benchmarks that back the defaults.

A bound lies a little below the figure in the manual: far enough to allow for rounding, and near
enough that a real loss fails.
"""

import adaptation
import alarms
import events
import ld3_paper
import pytest
import streams
import tags
import timer
from helpers import short_name

from drift_sklearn import CSDD, LD3, AllRound, DriftAwareMultiLabel, LabelScan, Periodic
from drift_sklearn.learners import OnlineLogistic

pytestmark = [pytest.mark.real_data, pytest.mark.slow]


@pytest.mark.parametrize("detector", [AllRound(), LD3(), CSDD(), LabelScan()], ids=short_name)
def test_false_alarms_in_600_000_rows(detector):
    assert sum(alarms.steady_alarms(detector, name, seed=0) for name in streams.SIX_SETS) <= 6


def test_the_published_ld3_fires_on_the_same_rows():
    assert alarms.steady_alarms(LD3(false_alarm_rate=None), "yeast", seed=0) > 10


@pytest.mark.parametrize("name", streams.SIX_SETS)
def test_permutations_are_found(name):
    runs = [alarms.permutation_run(LabelScan(), name, seed) for seed in range(5)]
    assert alarms.found(runs, 1000)[0] >= 0.9


@pytest.mark.parametrize("name", [*streams.SEVEN_SETS, "reuters"])
def test_wrapping_does_no_harm(name):
    assert adaptation.gain(OnlineLogistic(), None, *streams.load(name)) >= -0.003
    assert adaptation.gain(OnlineLogistic(), Periodic(700), *streams.load(name)) >= -0.003


@pytest.mark.parametrize(
    ("name", "lowest"), [("ohsumed", 0.90), ("tmc2007-500", 0.85), ("20ng", 0.93)]
)
def test_recovery(name, lowest):
    permuted = [streams.permuted(name, seed) for seed in range(10)]
    *_, (default, timed) = adaptation.recovery(OnlineLogistic(), [None], permuted)
    assert default >= lowest and timed < default - 0.3


@pytest.mark.parametrize(
    ("name", "lowest"), [("enron", 0.568), ("yeast", 0.642), ("ohsumed", 0.508), ("20ng", 0.718)]
)
def test_accuracy_with_a_tuned_threshold(name, lowest):
    assert (
        adaptation.score(DriftAwareMultiLabel(threshold="f1_micro"), *streams.load(name)) >= lowest
    )


@pytest.mark.parametrize("name", ["rails", "weather", "Stack Exchange"])
def test_events_name_the_known_trends(name):
    assert all(n_naming for *_, n_naming, _ in events.named_trends(name))


@pytest.mark.parametrize(("name", "seed"), [("physics", 0), ("rails", 2), ("weather", 0)])
def test_days_in_random_order_give_no_events(name, seed):
    assert events.count_false(name, seed) == [0, 0]


@pytest.mark.parametrize(("companion", "least", "most"), [(None, 0.48, 40), ("auto", 0.495, 55)])
def test_an_open_vocabulary(companion, least, most):
    micro, _, _, megabytes, _ = tags.run_open(*streams.dated("rails")[:2], companion=companion)
    assert micro >= least and megabytes < most


def test_a_trained_model_beats_the_timer():
    task = timer.task_of("rails", n_rows=6000)
    theirs = max(timer.at_both_thresholds(task, timer.on_timer(task)[0]))
    assert timer.ours(task)[0] > theirs + 0.01


def test_the_ld3_papers_figure_for_plant():
    assert ld3_paper.exact_protocol("plant") == pytest.approx(0.1369, abs=0.001)
