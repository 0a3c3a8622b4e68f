"""Save the models that later releases must keep opening. Run once for each format version.

Each is saved part-way through a stream, beside the rest of that stream and what must be true of
it once it is loaded. Together they hold every kind of saved state.
"""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from river.drift.binary import DDM
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from drift_sklearn import (
    CSDD,
    LD3,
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


def in_its_form(name, X, Y):
    """Return rows as the model of this name takes them."""
    X = X.astype(float)
    if name in ("text", "mixed_frame"):
        texts = [" ".join(f"x{j}is{round(x)}" for j, x in enumerate(row)) for row in X]
        frame = pd.DataFrame({"body": texts, "size": X[:, 0]})
        return texts if name == "text" else frame, [
            ["abcde"[j] for j in np.flatnonzero(y)] for y in Y
        ]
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


def wrap(detector=None, estimator=None, **options):
    return DriftAwareMultiLabel(estimator, detector, buffer_size=300, **options)


def main():
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir()  # never over a released version
    shape = {"n_features": 8, "n_labels": 5, "noise": 0.5}
    stream = make_drifting_stream(
        N_ROWS, **shape, drift="recurring", drift_points=[900, 2000], random_state=0
    )
    X, Y = stream.data.astype(np.float16), stream.target.astype(np.uint8)
    X[900:2000, 1] += 1
    dates = pd.date_range("2026-01-01", periods=N_ROWS, freq="h", tz="Europe/Paris")
    trained = MultiOutputClassifier(NearestCentroid()).fit(X[:300].astype(float), Y[:300])
    columns = make_column_transformer((OneHotEncoder(), [0]), remainder=StandardScaler())
    models = {
        "online_logistic": OnlineLogistic(use_recent_labels=True),
        "bare_per_label": PerLabelClassifier(BernoulliNB()),
        "default": wrap(),
        "text": wrap(threshold="f1_micro"),
        "mixed_frame": wrap(CSDD(), threshold="f1_macro"),
        "wide_sparse_rows": wrap(LD3(100, fusion="mc4", false_alarm_rate=None)),
        "naive_bayes_chain": wrap(LabelScan("true"), NaiveBayesChain()),
        "any_of": wrap(AnyOf([("ld3", LD3(200)), ("river", RiverDetector(DDM()))])),
        "chain": wrap(CSDD(), IncrementalChain(BernoulliNB(), order=[4, 2, 0, 1, 3])),
        "classes": wrap(CSDD(), BernoulliNB()),
        "columns": wrap(CSDD(), make_pipeline(columns, OnlineLogistic())),
        "windowed": wrap(CSDD(), WindowedClassifier(GaussianNB(), window_size=200)),
        "periodic_mid_challenge": wrap(Periodic(SAVED_AT - 20)),
        "event_waiting": wrap(Periodic(SAVED_AT + 50)),
        "from_fitted": DriftAwareMultiLabel.from_fitted(trained, buffer_size=300),
        "timer": RetrainOnTimer(GaussianNB(), 600, buffer_size=300),
    }
    probabilities, facts = {}, {}
    for name, model in models.items():
        model.partial_fit(
            *in_its_form(name, X[:SAVED_AT], Y[:SAVED_AT]),
            classes=[0, 1, 2, 3],
            time=dates[:SAVED_AT],
        )
        waiting = slice(SAVED_AT, SAVED_AT + N_WAITING)
        if name in ("default", "text", "event_waiting", "from_fitted"):
            ids = range(N_WAITING) if name == "text" else None
            model.monitor(
                in_its_form(name, X[waiting], Y[waiting])[0], ids=ids, time=dates[waiting]
            )
        joblib.dump(model, folder / f"{name}.joblib", compress=9)
        probabilities[name] = model.predict_proba(in_its_form(name, X[waiting][:50], Y[:50])[0])
        facts[name] = facts_of(model)
    np.savez_compressed(folder / "rest.npz", X=X[SAVED_AT:], Y=Y[SAVED_AT:], **probabilities)
    (folder / "facts.json").write_text(json.dumps(facts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
