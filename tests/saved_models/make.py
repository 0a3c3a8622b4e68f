"""Save the models that later releases must keep opening. Run once for each format version.

Each is saved part-way through a stream, beside the rest of that stream and what the unsaved
model made of it.
"""

import json
from pathlib import Path

import joblib
import numpy as np
from river.drift.binary import DDM

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel, LabelScan, Periodic, RiverDetector
from drift_sklearn._saving import FORMAT_VERSION
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.learners import NaiveBayesChain, OnlineLogistic

SAVED_AT, N_ROWS = 1700, 3000


def wrap(detector, estimator=None):
    return DriftAwareMultiLabel(estimator, detector, buffer_size=300)


def continue_stream(model, X, Y):
    """Return what is served from the next row on, and the events at the end."""
    served = []
    for start in range(0, len(Y), 50):
        served.append(model.predict(X[start : start + 50]))
        model.partial_fit(X[start : start + 50], Y[start : start + 50])
    events = getattr(model, "drift_events_", [])
    return np.vstack(served), [[e.index, e.start, e.outcome, e.replaced_at] for e in events]


def main():
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir()  # never over a released version
    shape = {"n_features": 8, "n_labels": 5, "noise": 0.5}
    stream = make_drifting_stream(
        N_ROWS, **shape, drift="recurring", drift_points=[900, 2000], random_state=0
    )
    X, Y = stream.data.astype(np.float16), stream.target.astype(np.uint8)
    models = {
        "online_logistic": OnlineLogistic(),
        "naive_bayes_chain": wrap(CSDD(), NaiveBayesChain()),
        "ld3": wrap(LD3()),
        "csdd": wrap(CSDD()),
        "label_scan": wrap(LabelScan()),
        "any_of": wrap(AnyOf([("ld3", LD3(200)), ("csdd", CSDD())])),
        "river": wrap(RiverDetector(DDM())),
        "periodic_mid_challenge": wrap(Periodic(SAVED_AT - 20)),
        "labels_awaited": wrap(LabelScan()),
    }
    served, events = {}, {}
    for name, model in models.items():
        model.fit(X[:SAVED_AT], Y[:SAVED_AT])
        if name == "labels_awaited":
            model.monitor(X[SAVED_AT : SAVED_AT + 200])
        joblib.dump(model, folder / f"{name}.joblib", compress=9)
        served[name], events[name] = continue_stream(model, X[SAVED_AT:], Y[SAVED_AT:])
    np.savez_compressed(folder / "rest.npz", X=X[SAVED_AT:], Y=Y[SAVED_AT:], **served)
    (folder / "events.json").write_text(json.dumps(events) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
