"""Compare detectors and tune one on a Dask cluster. Needs the dask extra.

To use a real cluster, give Client its scheduler's address in place of the LocalCluster.
"""

import joblib
from dask.distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import compare, prequential_scorer
from drift_sklearn.learners import OnlineLogistic

ESTIMATORS = {
    "bare": OnlineLogistic(),
    "LD3": DriftAwareMultiLabel(detector=LD3()),
    "CSDD": DriftAwareMultiLabel(detector=CSDD()),
}


def study(n_jobs):
    streams = {d: make_drifting_stream(drift=d, random_state=0) for d in ("sudden", "recurring")}
    table = compare(ESTIMATORS, streams, n_jobs=n_jobs)
    search = GridSearchCV(
        ESTIMATORS["LD3"],
        {"detector__window_size": [300, 5000]},
        cv=TimeSeriesSplit(3),
        scoring=prequential_scorer("f1_micro"),
        n_jobs=n_jobs,
    ).fit(streams["sudden"].data, streams["sudden"].target)
    scores = [row["f1_micro"] for row in table.rows], search.cv_results_["mean_test_score"].tolist()
    return table, search.best_params_, scores


if __name__ == "__main__":
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        table, best, scores = study(n_jobs=-1)
    print(table)
    print(f"Best: {best}")
    print(f"Same scores as in one process: {scores == study(n_jobs=1)[2]}")
