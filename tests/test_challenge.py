"""The paired test, and the trial of several challengers."""

from itertools import count

import challenge
import numpy as np
import pytest
from helpers import drifting

from drift_sklearn import CSDD, DriftAwareMultiLabel, DriftEvent
from drift_sklearn._input.space import LabelSpace
from drift_sklearn._rows.growing import Blocks
from drift_sklearn._rows.record import Rows
from drift_sklearn._rows.scores import f1
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn.learners._protocol import Task
from drift_sklearn.wrapper._bet import Bet
from drift_sklearn.wrapper._events import Followup
from drift_sklearn.wrapper._log import Log
from drift_sklearn.wrapper._server import Model
from drift_sklearn.wrapper._threshold import Threshold
from drift_sklearn.wrapper._trial import Challenger, Trial


class Scripted:
    """Predicts whatever it is given in its own slice of X."""

    is_static = False

    def __init__(self, place, n_labels):
        self.place, self.task = place, Task(n_labels)

    def test_then_learn(self, rows, batch_size):
        return np.where(rows.X[:, self.place], 1, -1).astype(np.float32)


def winners(draw, n_challengers=1):
    """Run a trial on `draw(n)`: true labels, served ones, and each challenger's. List who won."""
    log, trial, won = Log(blocks := Blocks(256), blocks), Trial(max_retired=0), [0]
    followup = Followup(DriftEvent(0, ""), 0)
    followup.is_listed = True

    def add_rows(n_rows):
        true, *predicted = draw(n_rows)
        labels, tested = SparseRows.from_mask(true), SparseRows.from_mask(predicted[won[-1]])
        log.add_labelled(Rows(n_rows, X=np.stack(predicted, axis=1), labels=labels, tested=tested))
        return true.shape[1]

    def model(place):
        return Model(Scripted(place, n_labels), Threshold(0.5, LabelSpace("matrix", 1)))

    n_labels = add_rows(256)
    trial.open([Challenger(model(k + 1), followup, "promoted") for k in range(n_challengers)])
    for _ in range(40):
        add_rows(32)
        trial.play(log, log.n_ticks - 32, 32)
        if winner := trial.judge():
            own, served = winner.bet.scores
            assert own >= served or winner.outcome == "reverted"
            trial.crown(winner, model(won[-1]))
            won.append(winner.model.learner.place)
    return won[1:]


def with_errors(rng, *rates):
    def draw(n_rows):
        true = rng.random((n_rows, 4)) < 0.3
        return true, *(true ^ (rng.random(true.shape) < rate) for rate in rates)

    return draw


@pytest.mark.parametrize(("error_rate", "fewest", "most"), [(0.1, 0, 5), (0.06, 90, 100)])
def test_the_level_holds_over_many_looks(error_rate, fewest, most):
    draw = with_errors(np.random.default_rng(0), 0.1, error_rate)
    assert fewest <= sum(bool(winners(draw)) for _ in range(100)) <= most


@pytest.mark.parametrize(
    ("share", "size", "missed"), [(0.1, 12, 0.5), (0.1, 12, 0.225), (0.02, 50, 0.3)]
)
def test_the_level_holds_when_rows_differ_in_size(share, size, missed):
    """The serving model misses 30% of the small rows. The challenger misses as much or more."""
    rng = np.random.default_rng(0)

    def draw(n_rows):
        is_large = rng.random((n_rows, 1)) < share
        true, luck = is_large | (np.arange(size) == 0), rng.random((n_rows, 1))
        return true, true & (is_large | (luck > 0.3)), true & (~is_large | (luck > missed))

    assert sum(bool(winners(draw)) for _ in range(100)) <= 5


@pytest.mark.parametrize("name", challenge.NO_BETTER)
def test_the_level_holds_for_a_challenger_of_equal_micro_f1(name):
    case = challenge.NO_BETTER[name]
    own, serving, _ = case.counts(np.random.default_rng(0), 2_000_000)
    assert f1(*own.sum(axis=1)) == pytest.approx(f1(*serving.sum(axis=1)), abs=0.005)
    assert len(challenge.wins(case, 200)) <= 10


@pytest.mark.parametrize("n_labels", [20, 100])
def test_a_better_challenger_wins(n_labels):
    assert len(challenge.wins(challenge.Case(n_labels, gain=0.05), 50)) == 50


def test_a_useless_model_soon_loses_to_one_with_fewer_wrong_tags():
    won = challenge.wins(challenge.Case(gain=0.03, score=0.02, n_wrong=0.5), 50)
    assert len(won) == 50 and np.median(won) == challenge.N_PER_LOOK


def test_a_trial_allows_for_wrong_tags_that_it_has_yet_to_see():
    """The challenger finds a few more tags, and pays for them with 60 wrong ones on 1% of rows."""
    rng = np.random.default_rng(0)

    def draw(n_rows):
        true, luck = np.tile(np.arange(63) < 3, (n_rows, 1)), rng.random((n_rows, 63))
        is_odd = rng.random((n_rows, 1)) < 0.01
        return true, true & (luck < 0.6), np.where(true, luck < 0.72, is_odd)

    assert sum(bool(winners(draw)) for _ in range(100)) <= 5


@pytest.mark.parametrize(("n_bad_looks", "expected"), [(8, [1]), (14, [])])
def test_a_slow_starter_wins_only_once_it_has_made_up_its_loss(n_bad_looks, expected):
    rng, looks = np.random.default_rng(0), count()

    def draw(n_rows):
        return with_errors(rng, 0.2, 0.7 if next(looks) <= n_bad_looks else 0.0)(n_rows)

    assert winners(draw) == expected


def evidence(earlier_weight, weight):
    """Bet on rows on which the challenger is far better."""
    own, serving, ones = challenge.Case(gain=0.2).counts(np.random.default_rng(0), 256)
    bet = Bet()
    for one in (earlier_weight, weight):
        bet.allow_for(serving * one, ones * one, 20)
    bet.play(own * weight, serving * weight, patience=0)
    assert not bet.is_lost
    return bet.evidence


@pytest.mark.parametrize("weight", [1e-6, 50])
def test_the_unit_of_weight_makes_no_difference(weight):
    assert evidence(weight, weight) == pytest.approx(evidence(1, 1)) and evidence(1, 1) > 1000


@pytest.mark.parametrize(("earlier_weight", "weight"), [(1, 1e-6), (1, 0), (0, 0)])
def test_rows_of_next_to_no_weight_give_no_evidence(earlier_weight, weight):
    assert evidence(earlier_weight, weight) < 1


def test_the_first_to_win_does_not_end_the_trial_of_a_better_one():
    rng, n_draws = np.random.default_rng(0), []

    def draw(n_rows):
        n_draws.append(n_rows)
        return with_errors(rng, 0.4, 0.15, 0.4 if len(n_draws) < 8 else 0.02)(n_rows)

    assert winners(draw, n_challengers=2) == [1, 2]


def test_an_event_says_what_its_challenger_gained():
    (event,) = DriftAwareMultiLabel(None, CSDD()).fit(*drifting()).drift_events_
    assert event.gain > 0.1 and event.n_compared == event.replaced_at - event.index
    assert event.index - event.start < event.refit_rows <= event.replaced_at - event.start + 1
