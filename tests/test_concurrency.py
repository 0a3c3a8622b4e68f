"""One model in many threads, and many serving processes with one trainer."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Timer

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from helpers import drifting, short_name, steady, tickets
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import DriftAwareMultiLabel, Periodic
from drift_sklearn.learners import OnlineLogistic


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
    learned = model._learner.log.features.take(np.arange(9000))[:, 0].astype(int)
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
    SlowTree.has_begun.clear(), SlowTree.may_end.clear()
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
            pool.submit(lambda: model.set_params(threshold=0.9).predict(X[:1])).result(30)
        finally:
            SlowTree.may_end.set()
        assert learning.result().drift_events_[0].outcome == "refitted"
    assert model._learner.server.model.threshold.cuts > 2


def test_other_threads_wait_for_fit_and_never_see_a_model_half_made():
    X, Y = steady()
    model = DriftAwareMultiLabel(SlowTree(random_state=0)).fit(X[:900], Y[:900])
    SlowTree.has_begun.clear(), SlowTree.may_end.clear()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(model.fit, X, Y)
        try:
            assert SlowTree.has_begun.wait(60)
            with pytest.raises(TimeoutError):
                pool.submit(model.predict, X).result(0.2)
        finally:
            SlowTree.may_end.set()


class SlowLabels:
    """Labels that hold a learning call open until they are told to go on."""

    def __init__(self, Y):
        self.Y, self.has_begun, self.may_end = Y, Event(), Event()

    def __array__(self, *arguments, **options):
        self.has_begun.set()
        assert self.may_end.wait(60)
        return self.Y


HASHER = HashingVectorizer(n_features=256, alternate_sign=False)


@pytest.mark.parametrize(
    "estimator", [None, make_pipeline(HASHER, OnlineLogistic())], ids=short_name
)
def test_our_learner_in_estimator_waits_for_a_learning_thread(estimator):
    texts, Y = tickets(400)
    model, labels = DriftAwareMultiLabel(estimator).fit(texts, Y), SlowLabels(Y)
    inner = model.estimator_
    with ThreadPoolExecutor(2) as pool:
        pool.submit(model.partial_fit, texts, labels)
        assert labels.has_begun.wait(60)
        reading = pool.submit(inner.predict_proba, texts)
        with pytest.raises(TimeoutError):
            reading.result(0.2)
        labels.may_end.set()
        assert_array_equal(reading.result(60), model.estimator_.predict_proba(texts))


def test_another_librarys_model_in_estimator_is_a_copy_that_learning_leaves_alone():
    texts, Y = tickets(800)
    model = DriftAwareMultiLabel(make_pipeline(HASHER, MultinomialNB()), companion=None)
    model.fit(texts[:400], Y[:400])
    inner, expected = model.estimator_, model.predict_proba(texts)
    model.partial_fit(texts[400:], Y[400:])
    assert_array_equal(inner.predict_proba(texts), expected)


def learn_in_child(model, X, Y, n_seen):
    sys.exit(model.n_samples_seen_ != n_seen or not pickle.dumps(model.partial_fit(X, Y)))


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_waits_for_a_call_in_another_thread_and_the_child_can_learn():
    X, Y = steady(400)
    model, labels = DriftAwareMultiLabel().fit(X, Y), SlowLabels(Y)
    child = multiprocessing.get_context("fork").Process(
        target=learn_in_child, args=(model, X, Y, 800)
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.partial_fit, X, labels)
        assert labels.has_begun.wait(60)
        Timer(0.2, labels.may_end.set).start()
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.slow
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
