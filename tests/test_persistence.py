import json
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import drifting, short_name, through_joblib, through_pickle, through_skops
from numpy.testing import assert_array_equal
from saved_models.make import facts_of, in_its_form
from sklearn.linear_model import SGDClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan
from drift_sklearn._saving import Component
from drift_sklearn._saving import _estimator as persistence
from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic, WindowedClassifier

SAVED = Path(__file__).with_name("saved_models")


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.joblib")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_models_load_whole_and_go_on_learning(path):
    rest, facts = (
        np.load(path.with_name("rest.npz")),
        json.loads(path.with_name("facts.json").read_text())[path.stem],
    )
    X, y = in_its_form(path.stem, rest["X"], rest["Y"])
    for model in (joblib.load(path), through_pickle(joblib.load(path))):
        np.testing.assert_allclose(model.predict_proba(X[:50]), rest[path.stem], atol=1e-6)
        assert facts_of(model) == facts
        n_rows = model.report().timeline[-1]["start"] if hasattr(model, "report") else 0
        model.partial_fit(X, y)
        assert model.n_samples_seen_ == facts["n_samples_seen"] + len(y)
        if hasattr(model, "report"):
            report = model.report()
            assert report.n_pending == 0 and n_rows < 2970 < report.timeline[-1]["start"] < 3000
            assert not {"waiting", "failed"} & {
                event.outcome for event in model.drift_events_[: len(facts["events"])]
            }
            assert report.recent_score > 0.55


def kinds_in(state):
    if isinstance(state, dict):
        return {state.get("__kind__")}.union(*map(kinds_in, state.values()))
    if isinstance(state, list | tuple):
        return set().union(*map(kinds_in, state))
    return (
        kinds_in(state.__getstate__()) if isinstance(state, persistence.SavedEstimator) else set()
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_the_saved_models_hold_every_kind_of_state_and_name_no_private_path():
    found = set()
    for path in SAVED.glob("*/*.joblib"):
        model = joblib.load(path)
        found |= (
            kinds_in(model) if path.parent.name != "format_1" or "waiting" in path.stem else set()
        )
        assert not re.search(rb"drift_sklearn[a-z.]*\._", pickle.dumps(model))
    assert found >= Component.kinds.keys()


def continue_stream(model, X, Y):
    served = []
    for start in range(0, len(Y), 50):
        served.append(model.predict(X[start : start + 50]))
        model.partial_fit(X[start : start + 50], Y[start : start + 50])
    return np.vstack(served)


def test_each_format_version_has_a_model_saved_mid_challenge():
    for version in range(1, persistence.FORMAT_VERSION + 1):
        model = joblib.load(SAVED / f"format_{version}" / "periodic_mid_challenge.joblib")
        assert model.drift_events_[-1].outcome == "challenging"


@pytest.mark.parametrize("model", [DriftAwareMultiLabel(), OnlineLogistic(), LD3()], ids=short_name)
def test_a_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(persistence, "FORMAT_VERSION", 99)
        saved = pickle.dumps(model)
    with pytest.raises(ValueError, match="format version 99, by a newer drift_sklearn"):
        pickle.loads(saved)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("route", [through_pickle, through_joblib, through_skops, "mmap"])
@pytest.mark.parametrize(
    "estimator",
    [
        OnlineLogistic(),
        NaiveBayesChain(),
        MultiOutputClassifier(SGDClassifier(loss="log_loss")),
        make_pipeline(StandardScaler(), SGDClassifier()),
        MLPClassifier(8, learning_rate_init=0.05),
        WindowedClassifier(DecisionTreeClassifier(max_depth=4), window_size=1000),
        DecisionTreeClassifier(max_depth=4),
    ],
    ids=short_name,
)
def test_every_route_resumes_exactly(estimator, route, tmp_path):
    X, Y = drifting(3600, (1200, 2400), drift="recurring")
    detector = AnyOf([("csdd", CSDD()), ("scan", LabelScan("true")), ("ld3", LD3(200))])
    model = DriftAwareMultiLabel(estimator, detector, random_state=0).fit(X[:1200], Y[:1200])
    row = 1200
    while not model._settled().adaptation.trial.challengers:
        model.partial_fit(X[row : row + 5], Y[row : row + 5])
        row += 5
    model.monitor(X[row : row + 70])

    if route == "mmap":
        joblib.dump(model, path := tmp_path / "model.joblib")
        on_disk, loaded = path.read_bytes(), joblib.load(path, mmap_mode="r")
    else:
        loaded = route(model)
    ours, expected = (continue_stream(one, X[row:], Y[row:]) for one in (loaded, model))
    assert_array_equal(ours, expected)
    assert loaded.drift_events_ == model.drift_events_
    assert loaded.drift_events_[0].outcome != "challenging"
    assert route != "mmap" or path.read_bytes() == on_disk
