"""Save the models that later releases must keep opening. Run it with each released format.

Each is saved part-way through a stream, beside the rest of that stream and what must be true of
it once it is loaded. Together they hold every kind of saved state. A file that exists is kept.
"""

import gzip
import json
import unicodedata
from copy import deepcopy
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from river.drift.binary import DDM
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from drift_sklearn import (
    CSDD,
    LD3,
    AllRound,
    AnyOf,
    DriftAwareMultiLabel,
    LabelScan,
    Periodic,
    RetrainOnTimer,
    RiverDetector,
)
from drift_sklearn._saving import FORMAT_VERSION
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.learners import (
    IncrementalChain,
    NaiveBayesChain,
    OnlineLogistic,
    PerLabelClassifier,
    WindowedClassifier,
)

SAVED_AT, N_WAITING, N_ROWS = 1700, 200, 3000
WITH_IDS = ("text", "trained_table", "corrected")
WITH_WAITING_ROWS = (*WITH_IDS, "default", "event_waiting", "from_fitted")
DETECTORS = (
    *(LD3(100), LD3(100, fusion="condorcet", false_alarm_rate=None), CSDD(), LabelScan("true")),
    *(Periodic(400), RiverDetector(DDM()), AllRound(100)),
)


def in_its_form(name, X, Y):
    """Return rows as the model of this name takes them."""
    X = X.astype(float)
    if name in ("text", "hashed_text", "mixed_frame", "trained_table"):
        texts = [" ".join(f"x{j}is{round(x)}" for j, x in enumerate(row)) for row in X]
        frame = pd.DataFrame({"body": texts, "size": X[:, 0]})
        tags = [["abcde"[j] for j in np.flatnonzero(y)] for y in Y]
        return texts if name.endswith("text") else frame, tags
    if name == "wide_sparse_rows":
        X = sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((len(X), 2**20))], format="csr")
    if name == "columns":
        X[:, 0] = X[:, 0] > 0
    return X, Y[:, 0] + 2 * Y[:, 1] if name == "classes" else Y


def facts_of(model):
    facts = {"n_samples_seen": model.n_samples_seen_}
    if hasattr(model, "report"):
        facts["n_waiting"] = model.report().n_pending
        facts["n_alarms_dismissed"] = getattr(model, "n_alarms_dismissed_", 0)
        facts["events"] = [
            [
                e.index,
                e.start,
                e.outcome,
                e.replaced_at,
                e.score_before,
                e.score_after,
                len(e.changes),
            ]
            for e in model.drift_events_
        ]
    return facts


def in_many_scripts(n_rows, seed):
    """Return a table whose words have been read in other ways by other releases, and its labels."""
    words = [unicodedata.normalize("NFD", "résumé"), "größe", "طلب؟", "घर।", "оплатить", "λόγος"]
    words += ["✅ชำระเงิน", "返金", "🙂", "C++", "node.js", "ｶﾀ"]
    rng = np.random.default_rng(seed)
    Y = rng.random((n_rows, len(words))) < 0.15
    texts = [" ".join([*np.array(words)[y], *map(str, rng.integers(99, size=4))]) for y in Y]
    return pd.DataFrame({"size": rng.random(n_rows), "body": texts}), Y


def with_odd_cells():
    """Return a table whose texts are empty, or spell numbers, and its labels."""
    codes = ["404", "", None, "none", "0.5"] * 8
    return pd.DataFrame({"code": codes, "size": np.arange(40.0)}), np.eye(2, dtype=int)[[0, 1] * 20]


def with_numbered_categories():
    """Return a table with categories that are numbers and with fine durations, and its labels."""
    X, Y = with_odd_cells()
    plans, waits = pd.Categorical([1, 2, None, 30] * 10), pd.to_timedelta(X["size"] * 1250, "us")
    return X.assign(plan=plans, wait=waits), Y


def verdicts_of(detector, Y):
    """Show a detector labels, with predictions that are wrong from the middle on."""
    found = detector.update(np.vstack([Y[: len(Y) // 2], Y[len(Y) // 2 :, ::-1]]), Y)
    return np.array([found.drift, found.warning, found.statistic])


def wrap(detector=None, estimator=None, **options):
    return DriftAwareMultiLabel(estimator, detector, buffer_size=300, **options)


def unfitted_models(X, Y):
    trained = MultiOutputClassifier(NearestCentroid()).fit(X[:300].astype(float), Y[:300])
    columns = make_column_transformer((OneHotEncoder(), [0]), remainder=StandardScaler())
    table, tags = in_its_form("trained_table", X[:300], Y[:300])
    words = make_column_transformer((TfidfVectorizer(), "body"))
    on_table = make_pipeline(words, MultiOutputClassifier(BernoulliNB())).fit(table, Y[:300])
    return {
        "online_logistic": OnlineLogistic(use_recent_labels=True),
        "bare_per_label": PerLabelClassifier(BernoulliNB()),
        "default": wrap(),
        "text": wrap(threshold="f1_micro"),
        "hashed_text": wrap(
            None, make_pipeline(HashingVectorizer(n_features=256), OnlineLogistic())
        ),
        "mixed_frame": wrap(CSDD(), threshold="f1_macro"),
        "wide_sparse_rows": wrap(LD3(100, fusion="mc4", false_alarm_rate=None)),
        "naive_bayes_chain": wrap(LabelScan("true"), NaiveBayesChain()),
        "any_of": wrap(AnyOf([("ld3", LD3(200)), ("river", RiverDetector(DDM()))])),
        "chain": wrap(CSDD(), IncrementalChain(BernoulliNB(), order=[4, 2, 0, 1, 3])),
        "classes": wrap(CSDD(), BernoulliNB()),
        "columns": wrap(CSDD(), make_pipeline(columns, OnlineLogistic())),
        "windowed": wrap(CSDD(), WindowedClassifier(GaussianNB(), window_size=200)),
        "periodic_mid_challenge": wrap(Periodic(SAVED_AT - 200)),
        "event_waiting": wrap(Periodic(SAVED_AT + 50)),
        "corrected": wrap(CSDD()),
        "from_fitted": DriftAwareMultiLabel.from_fitted(trained, buffer_size=300),
        "trained_table": DriftAwareMultiLabel.from_fitted(
            on_table, table, tags, threshold="f1_micro", buffer_size=600
        ),
        "timer": RetrainOnTimer(GaussianNB(), 600, buffer_size=300),
    }


def rows_for_rare_parts():
    shape = {"n_features": 12, "n_labels": 5, "noise": 1}
    stream = make_drifting_stream(7000, **shape, drift=None, random_state=0)
    return stream.data.astype(np.float16).astype(float), stream.target


def with_rare_parts():
    """Return models that hold the kinds of state which only some streams bring."""
    X, Y = (one[:6000] for one in rows_for_rare_parts())
    doubtful = DriftAwareMultiLabel().fit(X[:2000], Y[:2000])
    served, chosen = doubtful.monitor(X[2000:]), doubtful.predict_proba(X[2000:]).max(axis=1) < 0.8
    broken = deepcopy(doubtful).partial_fit(X[:200], np.zeros_like(Y[:200]))
    labels = np.where(np.arange(4000)[:, None] % 3, served, Y[2000:])
    edited = DriftAwareMultiLabel(min_precision=0.8).fit(X[:900], Y[:900], ids=range(900))
    rows = np.r_[:1500, 1500 + np.flatnonzero(Y[1500:, 0])[:600]]
    with_steps = DriftAwareMultiLabel(make_pipeline(FunctionTransformer(), OnlineLogistic()))
    return {
        "unchecked_and_chosen": doubtful.partial_fit(X[2000:][chosen], labels[chosen]),
        "broken": broken,
        "edited": edited.retire_labels([0]).rename_labels({1: 2}).forget([7]),
        "moved_features": with_steps.fit(X[rows], Y[rows]),
    }


def run_part_way(name, model, X, Y, dates):
    options = {"classes": [0, 1, 2, 3]}
    if name == "corrected":
        known = np.random.default_rng(0).random((SAVED_AT, 5)) < 0.9
        options |= {"ids": range(-SAVED_AT, 0), "known": known, "sample_weight": 1 + known[:, 0]}
    first = 300 if name == "trained_table" else 0
    past, waiting = slice(first, SAVED_AT), slice(SAVED_AT, SAVED_AT + N_WAITING)
    model.partial_fit(*in_its_form(name, X[past], Y[past]), time=dates[past], **options)
    if name == "corrected":
        rows = np.arange(1600, 1650)
        model.partial_fit(*in_its_form(name, X[rows], Y[rows]), ids=rows - SAVED_AT)
    if name in WITH_WAITING_ROWS:
        ids = range(N_WAITING) if name in WITH_IDS else None
        model.monitor(in_its_form(name, X[waiting], Y[waiting])[0], ids=ids, time=dates[waiting])


def main():
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    (folder / "detectors").mkdir(parents=True, exist_ok=True)
    shape = {"n_features": 8, "n_labels": 5, "noise": 0.5}
    stream = make_drifting_stream(
        N_ROWS, **shape, drift="recurring", drift_points=[900, 2000], random_state=0
    )
    X, Y = stream.data.astype(np.float16), stream.target.astype(np.uint8)
    X[900:2000, 1] += 1
    dates = pd.date_range("2026-01-01", periods=N_ROWS, freq="h", tz="Europe/Paris")
    answers, facts, reports, rest = {}, {}, {}, slice(SAVED_AT, None)
    for name, model in unfitted_models(X, Y).items():
        if not (path := folder / f"{name}.joblib").exists():
            run_part_way(name, model, X, Y, dates)
            joblib.dump(model, path, compress=9)
        model = joblib.load(path)
        answers[name] = model.predict_proba(in_its_form(name, X[rest][:50], Y[:50])[0])
        facts[name] = facts_of(model)
        if hasattr(model, "report"):
            reports[name] = model.report().to_dict()
    for number, detector in enumerate(DETECTORS):
        name = f"{type(detector).__name__.lower()}_{number}"
        if not (path := folder / "detectors" / f"{name}.joblib").exists():
            verdicts_of(detector, Y[:SAVED_AT])
            joblib.dump(detector, path, compress=9)
        answers[name] = verdicts_of(joblib.load(path), Y[rest])
    if not (path := folder / "text" / "many_scripts.joblib").exists():
        path.parent.mkdir()
        joblib.dump(OnlineLogistic().fit(*in_many_scripts(600, 0)), path, compress=9)
    if not (path := folder / "text" / "odd_cells_waiting.joblib").exists():
        (model := DriftAwareMultiLabel().fit(*with_odd_cells())).monitor(with_odd_cells()[0])
        joblib.dump(model, path, compress=9)
    if not (path := folder / "text" / "categories_waiting.joblib").exists():
        X_plans, Y_plans = with_numbered_categories()
        plans = make_column_transformer((OneHotEncoder(), ["plan"]))
        model = DriftAwareMultiLabel(make_pipeline(plans, BernoulliNB())).fit(X_plans, Y_plans)
        model.monitor(X_plans)
        joblib.dump(model, path, compress=9)
    X_rare, Y_rare = (one[6000:].astype(np.float16) for one in rows_for_rare_parts())
    answers |= {"X_rare": X_rare, "Y_rare": Y_rare.astype(np.uint8)}
    for name, model in with_rare_parts().items():
        if not (path := folder / "rare_parts" / f"{name}.joblib").exists():
            path.parent.mkdir(exist_ok=True)
            joblib.dump(model, path, compress=9)
        model = joblib.load(path)
        answers[name] = model.predict_proba(X_rare[-50:])
        facts[name], reports[name] = facts_of(model), model.report().to_dict()
    np.savez_compressed(folder / "rest.npz", X=X[rest], Y=Y[rest], **answers)
    (folder / "facts.json").write_text(json.dumps(facts) + "\n", encoding="utf-8")
    (folder / "reports.json.gz").write_bytes(gzip.compress(json.dumps(reports).encode(), mtime=0))


if __name__ == "__main__":
    main()
