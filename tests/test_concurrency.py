"""One model in many threads, and many serving processes with one trainer."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from helpers import drifting, steady
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import DriftAwareMultiLabel, Periodic


def test_any_mix_of_calls_equals_a_serial_order():
    X, Y = steady(9000)
    X[:, 0] = np.arange(len(X))
    model, snapshots = DriftAwareMultiLabel().fit(X[:1000], Y[:1000]), []

    def work(first):
        for row in range(first, len(X), 80):
            rows = slice(row, row + 20)
            model.predict(X[rows])
            model.monitor(X[rows], ids=range(row, row + 20))
            model.partial_fit(X[rows], Y[rows], ids=range(row, row + 20))
            if row % 1000 < 80:
                saved = pickle.loads(pickle.dumps(model))
                snapshots.append(
                    (
                        saved.n_samples_seen_,
                        saved.estimator_.n_samples_seen_,
                        saved.report().n_scored,
                    )
                )

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(1000, 1080, 20)))
    finally:
        sys.setswitchinterval(interval)
    assert all(len(set(counts)) == 1 and counts[0] % 20 == 0 for counts in snapshots) and snapshots
    learned = model._learner.store.latest(features=True).X[:, 0].astype(int)
    assert sorted(learned) == list(range(9000))
    serial = DriftAwareMultiLabel(on_drift="ignore").partial_fit(X[learned], Y[learned])
    assert_array_equal(model.predict_proba(X), serial.predict_proba(X))


class SlowTree(DecisionTreeClassifier):
    has_begun, may_end = Event(), Event()

    def fit(self, X, y):
        if len(X) > 1000:
            self.has_begun.set()
            assert self.may_end.wait(60)
        return super().fit(X, y)


def test_other_threads_are_served_during_a_refit():
    X, Y = steady()
    trained = SlowTree(random_state=0).fit(X[:1000], Y[:1000])
    model = DriftAwareMultiLabel.from_fitted(
        trained, X[:1000], Y[:1000], detector=Periodic(800), on_drift="refit"
    )
    with ThreadPoolExecutor(2) as pool:
        learning = pool.submit(model.partial_fit, X[1000:1900], Y[1000:1900])
        try:
            assert SlowTree.has_begun.wait(60)
            assert pool.submit(model.monitor, X[3000:3010]).result(30).shape == (10, 5)
            assert pool.submit(model.report).result(30).n_pending == 10
        finally:
            SlowTree.may_end.set()
        assert learning.result().drift_events_[0].outcome == "refitted"


def test_four_workers_and_a_trainer_give_the_events_of_one_process():
    X, Y = drifting(6000, (2500, 4500))
    alone, trainer = (
        DriftAwareMultiLabel(threshold="f1_micro").fit(X[:1000], Y[:1000]) for _ in range(2)
    )
    options = {
        "n_workers": 4,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        workers = list(client.nthreads())
        for start in range(1000, len(Y), 500):
            rows, copy = (
                slice(start, start + 500),
                client.scatter(trainer, broadcast=True, hash=False),
            )
            parts = [
                client.submit(DriftAwareMultiLabel.predict_proba, copy, part, workers=[worker])
                for worker, part in zip(workers, np.split(X[rows], 4), strict=True)
            ]
            served = trainer.monitor(X[rows], served=np.vstack(client.gather(parts)))
            assert_array_equal(served, alone.monitor(X[rows]))
            for model in (alone, trainer):
                model.partial_fit(X[rows], Y[rows])
    assert trainer.drift_events_ == alone.drift_events_ and len(alone.drift_events_) == 2


def test_what_was_served_elsewhere_is_what_is_scored():
    X, Y = steady()
    model = DriftAwareMultiLabel().fit(X[:500], Y[:500])
    assert_array_equal(model.monitor(X[500:], served=Y[500:] * 0.9), Y[500:])
    assert model.partial_fit(X[500:], Y[500:]).report().recent_score == 1
    for bad, cause in (
        (Y[:3], "shape"),
        (Y[:4, :2], "shape"),
        (Y[:4] * 2, "from 0 to 1"),
        (Y[:4] * np.nan, "NaN"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.monitor(X[:4], served=bad)
