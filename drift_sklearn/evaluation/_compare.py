"""Many estimators on many streams."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._support.parameters import check_flag, check_option
from ..learners._protocol import Estimator
from ._metrics import REPORTED
from ._prequential import evaluate_prequential


@dataclass(frozen=True)
class Comparison:
    """The table that :func:`compare` returns. ``print`` it to read it.

    Attributes
    ----------
    rows : list of dict
        One for each pair: "stream", "estimator", every score, "alarms", "swaps", "seconds",
        "rank" on that stream, and "average_rank". Pass it to ``pandas.DataFrame`` for a frame.
    average_ranks : dict of str to float
        Each estimator's mean rank; 1 is best, and ties share the mean of their ranks.
    metric : str
        The score that was ranked.

    Examples
    --------
    >>> from drift_sklearn.evaluation import compare
    >>> from drift_sklearn.learners import OnlineLogistic
    >>> table = compare({"bare": OnlineLogistic()}, {"toy": ([[1.0]] * 4, [[1, 0]] * 4)})
    >>> table.rows[0]["accuracy"]
    0.75
    """

    rows: list[dict[str, Any]]
    average_ranks: dict[str, float]
    metric: str

    def __str__(self) -> str:
        formats = {"stream": "", "estimator": "", self.metric: ".4f", "alarms": "d", "swaps": "d"}
        formats |= {"seconds": ".2f", "rank": ".1f", "average_rank": ".2f"}
        lines = [list(formats)]
        lines += [[format(row[key], spec) for key, spec in formats.items()] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def compare(
    estimators: Mapping[str, Estimator],
    streams: Mapping[str, Any],
    *,
    metric: str = "f1_micro",
    delay: int | timedelta = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Evaluate every estimator on every stream, test-then-train, through joblib.

    Under ``joblib.parallel_config(backend="dask")`` the pairs run on a cluster.

    Parameters
    ----------
    estimators : dict of str to estimator
        Anything that :func:`evaluate_prequential` takes, by name.
    streams : dict of str to tuple or Bunch
        ``(X, y)`` or ``(X, y, time)``, or objects with ``data``, ``target`` and perhaps ``time``,
        by name.
    metric : str, default="f1_micro"
        The score to rank by.
    delay : int or timedelta, default=0
        The rows or the time by which labels are late.
    n_jobs : int, default=None
        Pairs to run at once, as in joblib.
    progress : bool, default=True
        Show a progress bar.

    Returns
    -------
    table : Comparison
        Scores, alarms, times and ranks.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> from drift_sklearn.evaluation import compare
    >>> from drift_sklearn.learners import OnlineLogistic
    >>> estimators = {"bare": OnlineLogistic(), "wrapped": DriftAwareMultiLabel()}
    >>> compare(estimators, {"sudden": make_drifting_stream(random_state=0)}).average_ranks
    {'bare': 2.0, 'wrapped': 1.0}
    """
    check_option(metric, "metric", REPORTED)
    check_flag(progress, "progress")
    for name, named in (("estimators", estimators), ("streams", streams)):
        if not isinstance(named, Mapping) or not named:
            raise TypeError(f"{name} must be a non-empty dict, whose keys name them.")
    data = {name: _columns(name, stream) for name, stream in streams.items()}
    pairs = [(stream, estimator) for stream in streams for estimator in estimators]
    # Not every backend yields results as they finish, so the bar counts runs as they start.
    jobs = (
        delayed(_evaluate)(estimators[estimator], *data[stream], delay)
        for stream, estimator in tqdm(pairs, unit="run", disable=not progress)
    )
    results = Parallel(n_jobs, batch_size=1, pre_dispatch=max(effective_n_jobs(n_jobs), 1))(jobs)

    scores = np.reshape([result[metric] for result in results], (len(streams), len(estimators)))
    ranks = rankdata(scores if metric == "hamming_loss" else -scores, axis=1)
    averages = dict(zip(estimators, ranks.mean(axis=0).tolist(), strict=True))
    rows = [
        {"stream": stream, "estimator": estimator, **result}
        | {"rank": rank, "average_rank": averages[estimator]}
        for (stream, estimator), result, rank in zip(
            pairs, results, ranks.ravel().tolist(), strict=True
        )
    ]
    return Comparison(rows, averages, metric)


def _columns(name: str, stream: Any) -> tuple[Any, ...]:
    if hasattr(stream, "data") and hasattr(stream, "target"):
        return stream.data, stream.target, getattr(stream, "time", None)
    if not isinstance(stream, tuple | list) or len(stream) not in (2, 3):
        raise TypeError(f"Stream {name!r} must be an (X, y) pair, or have data and target.")
    return (*stream, None)[:3]


def _evaluate(
    estimator: Estimator, X: Any, y: Any, time: Any, delay: int | timedelta
) -> dict[str, Any]:
    result = evaluate_prequential(estimator, X, y, delay=delay, time=time, progress=False)
    events = result.drift_events
    swaps = sum(event.replaced_at is not None for event in events)
    return {**result.scores, "alarms": len(events), "swaps": swaps, "seconds": result.seconds}
