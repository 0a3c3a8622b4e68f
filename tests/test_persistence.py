import gzip
import json
import pickle
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import Centroids, drifting, short_name, through_joblib, through_pickle, through_skops
from numpy.testing import assert_array_equal
from saved_models.make import (
    WITH_IDS,
    facts_of,
    in_its_form,
    in_many_scripts,
    verdicts_of,
    with_numbered_categories,
    with_odd_cells,
)
from sklearn.compose import make_column_transformer
from sklearn.linear_model import SGDClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import drift_sklearn
from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, DriftDetector, LabelScan
from drift_sklearn._saving import Component
from drift_sklearn._saving import _estimator as persistence
from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic, WindowedClassifier

SAVED = Path(__file__).with_name("saved_models")


def rounded(report):
    return json.loads(json.dumps(report), parse_float=lambda text: round(float(text), 9))


def without_additions(report):
    """Take out what reports have gained since, after checking that it doubts no old label."""
    assert (report.pop("unchecked_share"), report.pop("notes")) == (0, [])
    for name in ("served", "recent"):
        score = report[f"{name}_score"]
        assert report.pop(f"{name}_interval") == (None if score is None else [score, score])
    assert all(event.pop("fault") is None for event in report["events"])
    for name in ("status", "reason", "advice", "precision", "recall"):
        del report[name]
    del report["recent_precision"], report["recent_recall"]
    for period in report["timeline"]:
        del period["precision"], period["recall"]
    for label in report["labels"]:
        del label["precision_recent"], label["recall_recent"], label["attention"]
    for event in report["events"]:
        assert event.pop("compared") is None and event.pop("severity") in ("ok", "watch", "act")
        assert event.pop("advice") and event.pop("title")
        for name in ("examples", "examples_are_rows", "is_open", "usual_score", "latest_score"):
            del event[name]
    return report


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
        if hasattr(model, "report"):
            reports = json.loads(gzip.decompress(path.with_name("reports.json.gz").read_bytes()))
            released = rounded(reports[path.stem])
            report = rounded(model.report().to_dict())
            urgent = {row["label"] for row in report["labels"] if row["attention"]}
            released["labels"].sort(key=lambda row: row["label"] not in urgent)
            is_older = path.parent.name in ("format_1", "format_2")
            assert (without_additions(report) if is_older else report) == released
        n_rows = model.report().timeline[-1]["start"] if hasattr(model, "report") else 0
        model.partial_fit(X, y, ids=range(len(y)) if path.stem in WITH_IDS else None)
        assert model.n_samples_seen_ == facts["n_samples_seen"] + len(y)
        if hasattr(model, "report"):
            report = model.report()
            assert report.n_pending == 0 and n_rows < 2970 < report.timeline[-1]["start"] < 3000
            assert not {"waiting", "failed"} & {
                event.outcome for event in model.drift_events_[: len(facts["events"])]
            }
            assert report.recent_score > 0.55


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/detectors/*")), ids=lambda path: path.stem)
def test_released_detectors_go_on_as_they_would_have(path):
    if path.stem.startswith("riverdetector"):
        pytest.importorskip("river", "0.28.0")  # which saved them; older ones raise other alarms
    rest = np.load(path.parents[1] / "rest.npz")
    np.testing.assert_allclose(
        verdicts_of(joblib.load(path), rest["Y"]), rest[path.stem], atol=1e-9
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_released_model_keeps_the_words_that_are_now_spelled_otherwise():
    model = joblib.load(SAVED / "format_2" / "text" / "many_scripts.joblib")
    X, Y = in_many_scripts(1000, 1)
    assert [model.top_features(j, 1)[0][0] for j in range(3)] == [
        f"body: {word}" for word in ("résumé", "grösse", "طلب")
    ]
    for rows in np.array_split(np.arange(1000), 5):
        assert (model.predict(X.iloc[rows]) == Y[rows]).mean(axis=0).min() > 0.97  # 0.85 if lost
        model.partial_fit(X.iloc[rows], Y[rows])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["odd_cells", "categories"])
def test_rows_that_wait_in_a_released_model_are_known_by_their_old_hash(name):
    model = joblib.load(SAVED / "format_2" / "text" / f"{name}_waiting.joblib")
    rows = with_odd_cells() if name == "odd_cells" else with_numbered_categories()
    assert model.report().n_pending == 40
    assert through_pickle(model).partial_fit(*rows).report().n_pending == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["text", "trained_table"])
def test_a_released_model_of_text_gets_a_second_stage_and_a_memory(name):
    model, rest = (
        joblib.load(SAVED / "format_2" / f"{name}.joblib"),
        np.load(SAVED / "format_2" / "rest.npz"),
    )
    model.partial_fit(*in_its_form(name, rest["X"], rest["Y"]))
    stream = through_pickle(model)._learner
    assert stream.server.stage.is_trained and stream.server.stage.memory is stream.log.memory
    assert stream.log.memory.labels is stream.events.schema.labels
    assert stream.log.memory.words_at(np.array([stream.log.n_entries - 1])).sizes() > 0


def add_fields(state, fields):
    if isinstance(state, persistence.SavedEstimator):
        state, name = state.__getstate__(), type(state).__name__
        parameters = (
            getattr(drift_sklearn, name, None) and getattr(drift_sklearn, name)._get_param_names()
        )
        if parameters and (learned := {*state["attributes"], *state["parts"]} - {*parameters}):
            fields[name] |= learned
    if isinstance(state, dict):
        if state.get("__kind__") in Component.kinds:
            fields[state["__kind__"]] |= state.keys() - {"__kind__"}
        state = list(state.values())
    for item in state if isinstance(state, list | tuple) else ():
        add_fields(item, fields)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/rare_parts/*")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_models_keep_their_doubts_and_edits(path):
    model, rest = joblib.load(path), np.load(path.parents[1] / "rest.npz")
    reports = json.loads(gzip.decompress((path.parents[1] / "reports.json.gz").read_bytes()))
    X, Y, n_seen = rest["X_rare"], rest["Y_rare"], model.n_samples_seen_
    np.testing.assert_allclose(model.predict_proba(X[-50:]), rest[path.stem], atol=1e-6)
    assert rounded(model.report().to_dict()) == rounded(reports[path.stem])
    assert model.partial_fit(X, Y).n_samples_seen_ == n_seen + len(Y)
    assert model.report().recent_score > 0.55


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_the_manual_lists_every_kind_and_field_that_is_saved():
    fields, mixed = defaultdict(set), DriftAwareMultiLabel().fit([["refund", 1.5]], [[0, 1]])
    saved = *SAVED.glob("*/*.joblib"), *SAVED.glob("*/rare_parts/*")
    for model in (mixed, *map(joblib.load, saved)):
        add_fields(model, fields)
    page = (SAVED.parents[1] / "docs" / "saved-format.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([^|`]+) \| (`.*`) \|$", page, re.M)
    assert fields.keys() >= Component.kinds.keys()
    del fields["rows"]  # its columns vary
    assert {kind: set(re.findall(r"`(\w+)`", names)) for kind, names in rows} == fields


def test_no_module_of_an_old_format_exists_until_a_file_needs_it():
    program = "import sys, drift_sklearn; sys.exit('drift_sklearn._core' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


class Counting(Centroids):
    def partial_fit(self, X, Y):
        self.counts_ = getattr(self, "counts_", Counter()) + Counter(rows=len(Y))
        super().partial_fit(X, Y)


class Aliased(DriftDetector):
    def start(self, n_labels):
        self.seen_ = self.alias_ = [Counter(), {"__kind__": "rows"}]

    def observe(self, y_pred, y_true):
        self.seen_[0]["rows"] += 1
        return False, False, 0.0


def test_users_own_objects_are_saved_as_they_are():
    model = through_pickle(DriftAwareMultiLabel(Counting(), Aliased()).fit(*drifting(300, (200,))))
    assert model.estimator_.counts_ == Counter(rows=300)
    assert model.detector_.seen_ == [Counter(rows=300), {"__kind__": "rows"}]
    assert model.detector_.alias_ is model.detector_.seen_


@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("route", [through_pickle, through_skops])
def test_stored_tables_keep_their_types(route, form):
    if form == pa.Table.from_pandas:
        pytest.importorskip("sklearn", "1.7")  # before that, ColumnTransformer cannot read it
    X, Y = drifting(60, (30,))
    days = pd.date_range("2026-01-01", periods=60)
    frame = pd.DataFrame({"x": X[:, 0], "text": ["a", None] * 30, "day": days}, index=range(5, 65))
    frame["count"], frame["zoned"] = (
        pd.array([1, None] * 30, "Int32"),
        days.tz_localize("Asia/Tokyo"),
    )
    frame["size"] = pd.Categorical(["s", "l"] * 30, ["s", "m", "l"], ordered=True)
    only_x = make_column_transformer((StandardScaler(), ["x"]))
    model = DriftAwareMultiLabel(make_pipeline(only_x, DecisionTreeClassifier())).fit(
        form(frame), Y
    )
    stored, loaded = (
        one._learner.log.features.take(np.arange(60)) for one in (model, route(model))
    )
    assert loaded.equals(stored)


def continue_stream(model, X, Y):
    served = []
    for start in range(0, len(Y), 50):
        served.append(model.predict(X[start : start + 50]))
        model.partial_fit(X[start : start + 50], Y[start : start + 50])
    return np.vstack(served)


def test_each_released_format_has_a_model_saved_mid_challenge():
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
    while not model._learner.trial.challengers:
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
