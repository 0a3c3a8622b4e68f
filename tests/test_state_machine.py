"""A model that is fed messily stays equal to a twin that is fed tidily.

The mess is other cuts, shuffled and repeated labels, ids that are served twice, bad batches,
predictions, reports and saving.
"""

import numpy as np
import pytest
from helpers import drifting, through_joblib, through_pickle, through_skops
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from numpy.testing import assert_array_equal

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan, Periodic

X, Y = drifting(12_000, tuple(range(300, 12_000, 300)), n_features=6, n_labels=4)
DETECTORS = [
    None,
    Periodic(90),
    LabelScan(),
    AnyOf([("ld3", LD3(40)), ("csdd", CSDD(30)), ("true", LabelScan("true"))]),
]
sizes, seeds = st.sampled_from([1, 7, 64, 150, 400]), st.integers(0, 100)


class Twins(RuleBasedStateMachine):
    policy = None

    @initialize(
        detector=st.sampled_from(DETECTORS),
        has_ids=st.booleans(),
        threshold=st.sampled_from([0.5, "f1_micro"]),
    )
    def begin(self, detector, has_ids, threshold):
        self.model, self.twin = (
            DriftAwareMultiLabel(None, detector, threshold=threshold, on_drift=self.policy).fit(
                X[:200], Y[:200]
            )
            for _ in range(2)
        )
        self.has_ids, self.Y, self.n_rows, self.waiting, self.labelled = (
            has_ids,
            Y.copy(),
            200,
            [],
            [],
        )

    def learn(self, model, rows):
        model.partial_fit(X[rows], self.Y[rows], ids=rows if self.has_ids else None)

    def take_new(self, size):
        self.n_rows += size
        return np.arange(self.n_rows - size, self.n_rows)

    def cut(self, rows, seed):
        return (
            np.split(rows, len(rows))
            if seed % 4 == 0
            else filter(len, np.split(rows, [seed * len(rows) // 100]))
        )

    @rule(size=sizes, seed=seeds)
    def learn_new_rows(self, size, seed):
        rows = self.take_new(size)
        self.learn(self.twin, rows)
        for part in self.cut(rows, seed):
            self.learn(self.model, part)
        self.labelled += rows.tolist()

    @rule(size=sizes, seed=seeds)
    def monitor(self, size, seed):
        rows = self.take_new(size)
        expected = self.twin.monitor(X[rows], ids=rows if self.has_ids else None)
        served = [
            self.model.monitor(X[part], ids=part if self.has_ids else None)
            for part in self.cut(rows, seed)
        ]
        assert_array_equal(np.vstack(served), expected)
        if self.has_ids:
            self.model.monitor(X[rows[::2]] + 1, ids=rows[::2])
        self.waiting += rows.tolist()

    @precondition(lambda self: self.waiting)
    @rule(size=sizes, seed=seeds)
    def label_any_waiting_rows(self, size, seed):
        shuffled = np.random.default_rng(seed).permutation(self.waiting)[:size]
        self.learn(self.twin, np.sort(shuffled))
        for part in [shuffled] if seed % 2 else self.cut(np.sort(shuffled), seed):
            self.learn(self.model, part)
        self.waiting = sorted({*self.waiting} - {*shuffled.tolist()})
        self.labelled += shuffled.tolist()

    @precondition(lambda self: self.has_ids and self.labelled)
    @rule(size=sizes, seed=seeds)
    def correct_some_labels_and_repeat_others(self, size, seed):
        rows = np.random.default_rng(seed).permutation(self.labelled)[:size]
        self.Y[rows[::3], 0] ^= 1
        self.learn(self.twin, np.sort(rows[::3]))
        self.learn(self.model, rows)

    @rule(size=sizes, spoil_labels=st.booleans())
    def bad_batch(self, size, spoil_labels):
        rows = slice(self.n_rows, self.n_rows + size)
        batch = X[rows].copy(), Y[rows].astype(float)
        batch[spoil_labels][-1, -1] = np.inf
        with pytest.raises(ValueError, match="inf"):
            self.model.partial_fit(*batch)

    @rule(reload=st.sampled_from([through_pickle, through_joblib, through_skops]))
    def save_and_load(self, reload):
        self.model = reload(self.model)

    @rule()
    def agree(self):
        assert self.model.drift_events_ == self.twin.drift_events_
        report = self.model.report()
        assert (report.n_pending, report.served_score) == (
            len(self.waiting),
            self.twin.report().served_score,
        )
        assert self.model.n_samples_seen_ == report.n_scored == 200 + len(self.labelled)
        assert self.model.threshold_ == self.twin.threshold_
        assert_array_equal(self.model.predict_proba(X[:20]), self.twin.predict_proba(X[:20]))

    def teardown(self):
        if hasattr(self, "model"):
            self.agree()


@pytest.mark.parametrize("policy", ["challenge", "refit", "reset", "ignore"])
def test_twins(policy):
    machine = type("Twins", (Twins,), {"policy": policy})
    run_state_machine_as_test(
        machine, settings=settings(max_examples=20, stateful_step_count=25, phases=[Phase.generate])
    )
