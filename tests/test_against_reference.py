"""The wrapper does what a plain program does that takes one row at a time.

That program has a dict for its log and a bare learner, and believes every label. The wrapper gets
the same rows in calls of any size and mix, and is saved, loaded and asked for reports in between.
"""

import numpy as np
import pytest
from helpers import as_tags, through_joblib, through_pickle, through_skops, tickets
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from drift_sklearn import DriftAwareMultiLabel, Periodic
from drift_sklearn.learners import OnlineLogistic

TEXTS, MATRIX = tickets(8000)
MATRIX[:150, 5] = 0  # so that a tag joins on the way
TAGS = as_tags(MATRIX)
PERIOD, FIRST = 130, 20
sizes, seeds = st.sampled_from([1, 2, 7, 40, 150]), st.integers(0, 1000)


class Reference:
    """Rows are known by their positions. Every `PERIOD` rows, an alarm may reset the learner."""

    def __init__(self, resets):
        self.resets, self.learner = resets, None
        self.served, self.labels, self.swaps = {}, {}, []

    def predict(self, row):
        return set(self.learner.predict([TEXTS[row]])[0]) if self.learner else set()

    def serve(self, row):
        self.served.setdefault(row, self.predict(row))

    def learn(self, row, tags):
        self.serve(row)
        if self.labels.get(row) == set(tags):
            return
        self.labels[row] = set(tags)
        self.learner = (self.learner or OnlineLogistic()).partial_fit([TEXTS[row]], [tags])
        for alarm in self.alarms[len(self.swaps) :] if self.resets else ():
            if alarm <= max(self.labels):
                self.learner = None
                self.swaps.append(len(self.served) - 1)
                for later in sorted(row for row in self.labels if row > alarm):
                    self.learner = self.learner or OnlineLogistic()
                    self.learner.partial_fit([TEXTS[later]], [sorted(self.labels[later])])

    @property
    def alarms(self):
        return list(range(PERIOD - 1, len(self.served), PERIOD))

    @property
    def score(self):
        hits = sum(len(self.served[row] & tags) for row, tags in self.labels.items())
        return 2 * hits / sum(len(self.served[row]) + len(t) for row, t in self.labels.items())


class AgainstReference(RuleBasedStateMachine):
    @initialize(policy=st.sampled_from(["ignore", "reset"]))
    def begin(self, policy):
        self.model = DriftAwareMultiLabel(
            detector=Periodic(PERIOD), companion=None, on_drift=policy, check_labels=False
        )
        self.reference = Reference(policy == "reset")
        self.send({row: TAGS[row] for row in range(FIRST)}, FIRST)

    def new_rows(self, size):
        return list(range(len(self.reference.served), len(self.reference.served) + size))

    def send(self, tags, call_size):
        for start in range(0, len(tags), call_size):
            rows, known = list(tags)[start : start + call_size], self.reference
            result = self.model.test_then_train(TEXTS[rows], [tags[k] for k in rows], ids=rows)
            # The known rows that bring news trade places, so that they are in the order of serving.
            late = [k for k in rows if k in known.served and known.labels.get(k) != set(tags[k])]
            in_order = iter(sorted(late))
            for row in [next(in_order) if row in late else row for row in rows]:
                known.learn(row, tags[row])
            assert list(map(set, result.y_pred)) == [known.served[row] for row in rows]

    @rule(size=sizes, call_size=sizes, n_again=st.integers(0, 2))
    def monitor(self, size, call_size, n_again):
        rows = [*self.new_rows(size), *range(n_again)]
        for start in range(0, len(rows), call_size):
            part = rows[start : start + call_size]
            answer = self.model.monitor(TEXTS[part], ids=part)
            assert list(map(set, answer)) == list(map(self.reference.predict, part))
            for row in part:
                self.reference.serve(row)

    @rule(n_new=st.sampled_from([0, 1, 30]), n_known=sizes, call_size=sizes, seed=seeds)
    def label(self, n_new, n_known, call_size, seed):
        """Send new rows among late labels, corrections and repeats."""
        rng, known = np.random.default_rng(seed), self.reference
        old = rng.permutation(len(known.served))[:n_known].tolist()
        new, is_new = iter(self.new_rows(n_new)), rng.permutation(n_new + len(old)) < n_new
        rows = [next(new) if one else old.pop() for one in is_new]
        self.send({k: TAGS[k + (rng.random() < 0.3)] for k in rows}, call_size)

    @rule(reload=st.sampled_from([through_pickle, through_joblib, through_skops]))
    def save_and_load(self, reload):
        self.model = reload(self.model)

    @rule()
    def agree(self):
        report, known = self.model.report(), self.reference
        assert self.model.n_samples_seen_ == report.n_scored == len(known.labels)
        assert report.n_pending == len(known.served) - len(known.labels)
        assert report.served_score == pytest.approx(known.score)
        assert [event["index"] for event in report.events] == known.alarms
        swaps = [event["replaced_at"] for event in report.events]
        assert [row for row in swaps if row is not None] == known.swaps

    def teardown(self):
        if hasattr(self, "model"):
            self.agree()


def test_any_mix_of_calls_equals_the_plain_program():
    options = settings(max_examples=30, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(AgainstReference, settings=options)
