"""Bad batches, predictions, saving and other cuts leave no trace, against an undisturbed twin."""

import numpy as np
import pytest
from helpers import drifting, through_joblib, through_pickle, through_skops
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from numpy.testing import assert_array_equal

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan, Periodic

X, Y = drifting(12_000, tuple(range(300, 12_000, 300)), n_features=6, n_labels=4)
DETECTORS = [
    Periodic(90),
    LabelScan(),
    AnyOf([("ld3", LD3(40)), ("csdd", CSDD(30)), ("true", LabelScan("true"))]),
]
sizes = st.sampled_from([1, 7, 64, 150, 400])


class Twins(RuleBasedStateMachine):
    @initialize(
        detector=st.sampled_from(DETECTORS),
        policy=st.sampled_from(["challenge", "refit", "reset", "ignore"]),
    )
    def begin(self, detector, policy):
        self.model, self.twin = (
            DriftAwareMultiLabel(None, detector, on_drift=policy).fit(X[:200], Y[:200])
            for _ in range(2)
        )
        self.served = self.labelled = 200

    @rule(size=sizes, share=st.floats(0, 1))
    def learn(self, size, share):
        rows = np.arange(self.labelled, self.labelled + size)
        self.twin.partial_fit(X[rows], Y[rows])
        for part in filter(len, np.split(rows, [int(share * size)])):
            self.model.partial_fit(X[part], Y[part])
        self.labelled += size
        self.served = max(self.served, self.labelled)

    @rule(size=sizes)
    def monitor(self, size):
        rows = X[self.served : self.served + size]
        assert_array_equal(self.model.monitor(rows), self.twin.monitor(rows))
        self.served += size

    @rule(size=sizes)
    def predict(self, size):
        assert self.model.predict(X[:size]).shape == (size, 4)

    @rule(size=sizes, spoil_labels=st.booleans())
    def bad_batch(self, size, spoil_labels):
        rows = slice(self.labelled, self.labelled + size)
        batch = X[rows].copy(), Y[rows].astype(float)
        batch[spoil_labels][-1, -1] = np.inf
        with pytest.raises(ValueError, match="inf"):
            self.model.partial_fit(*batch)

    @rule(reload=st.sampled_from([through_pickle, through_joblib, through_skops]))
    def save_and_load(self, reload):
        self.model = reload(self.model)

    @invariant()
    def agree(self):
        assert self.model.drift_events_ == self.twin.drift_events_
        assert self.model.n_samples_seen_ == self.labelled
        assert_array_equal(self.model.predict_proba(X[:20]), self.twin.predict_proba(X[:20]))


TestTwins = Twins.TestCase
TestTwins.settings = settings(max_examples=40, stateful_step_count=25)
