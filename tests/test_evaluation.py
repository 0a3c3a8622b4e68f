import math

import joblib
import numpy as np
import pytest
from helpers import as_tags, drifting, short_name
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.multioutput import MultiOutputClassifier

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel, DriftEvent
from drift_sklearn.evaluation import (
    _prequential,
    compare,
    evaluate_prequential,
    prequential_scorer,
    score_detections,
)
from drift_sklearn.learners import OnlineLogistic

SGD = MultiOutputClassifier(SGDClassifier(random_state=0))


def test_scores_are_scikit_learns_and_the_estimator_is_untouched():
    X, Y = drifting()
    model = DriftAwareMultiLabel()
    result = evaluate_prequential(model, X, Y)
    both, options = (Y, result.y_pred), {"zero_division": 0}
    expected = {
        "f1_micro": metrics.f1_score(*both, average="micro"),
        "f1_macro": metrics.f1_score(*both, average="macro"),
        "f1_samples": metrics.f1_score(*both, average="samples", **options),
        "jaccard_micro": metrics.jaccard_score(*both, average="micro"),
        "jaccard_samples": metrics.jaccard_score(*both, average="samples", **options),
        "precision_micro": metrics.precision_score(*both, average="micro"),
        "recall_micro": metrics.recall_score(*both, average="micro"),
        "hamming_loss": np.mean(result.y_pred != Y),
        "accuracy": np.mean((result.y_pred == Y).all(axis=1)),
    }
    assert result.scores == pytest.approx(expected)
    assert result.estimator.n_samples_seen_ == len(Y)
    assert not hasattr(model, "n_samples_seen_")


def test_a_stream_too_short_for_the_detector_is_reported(recwarn):
    X, Y = drifting()
    evaluate_prequential(DriftAwareMultiLabel(None, LD3()), X[:1499], Y[:1499])
    evaluate_prequential(OnlineLogistic(), X[:10], Y[:10])
    assert not recwarn
    with pytest.warns(UserWarning, match="ended after 1,498 rows, before LD3"):
        evaluate_prequential(DriftAwareMultiLabel(None, LD3()), X[:1498], Y[:1498])


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_run_shows_progress(progress, monkeypatch, capsys):
    monkeypatch.setattr(_prequential, "_SECONDS_BEFORE_BAR", 0)
    evaluate_prequential(OnlineLogistic(), *drifting(), progress=progress)
    assert ("4000/4000" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    "model", [DriftAwareMultiLabel(), OnlineLogistic(), DriftAwareMultiLabel(SGD)], ids=short_name
)
def test_the_scorer_continues_the_stream_on_a_copy(model):
    X, Y = drifting()
    fitted = clone(model).fit(X[:1600], Y[:1600])
    before = joblib.hash(fitted)
    score = prequential_scorer("f1_macro")(fitted, X[1600:], Y[1600:])
    served = evaluate_prequential(model, X, Y).y_pred[1600:]
    assert score == pytest.approx(metrics.f1_score(Y[1600:], served, average="macro"))
    assert joblib.hash(fitted) == before


def test_the_scorer_takes_bare_estimators_and_callables_but_no_loss():
    X, Y = drifting()
    fitted = clone(SGD).fit(X[:1500], Y[:1500])
    frozen = fitted.score(X[2000:], Y[2000:])
    assert prequential_scorer(metrics.accuracy_score)(fitted, X[2000:], Y[2000:]) > frozen + 0.1
    assert fitted.score(X[2000:], Y[2000:]) == frozen
    with pytest.raises(ValueError, match="neg_hamming_loss"):
        prequential_scorer("hamming_loss")


def test_each_drift_is_found_once_and_within_the_tolerance():
    alarms = [DriftEvent(row, "LD3") for row in (90, 100, 120, 350, 551)]
    found = score_detections(alarms, [100, 300, 500], tolerance=50, n_samples=1000)
    assert (found.detected, found.missed, found.false_alarms, found.delay) == (2, 1, 3, 25)
    assert (found.precision, found.recall) == (2 / 5, 2 / 3)
    true, raised = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [2, 1, 3, 994], axis=1)
    assert found.mcc == pytest.approx(metrics.matthews_corrcoef(true, raised))


def test_a_blind_timer_scores_its_chance_level():
    points = range(500, 10_000, 500)
    for period in (400, 1700):
        runs = [
            score_detections(range(phase, 10_000, period), points, tolerance=300, n_samples=10_000)
            for phase in range(0, period, 7)
        ]
        for name in ("precision", "recall", "mcc"):
            assert np.mean([run[name] - run[f"chance_{name}"] for run in runs]) == pytest.approx(
                0, abs=0.01
            )
    assert score_detections(range(0, 10_000, 500), points).chance_recall > 0.9


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("average_precision", metrics.average_precision_score),
        ("neg_log_loss", lambda Y, found: -metrics.log_loss(Y.ravel(), found.ravel())),
    ],
)
def test_the_scorer_takes_metrics_of_probabilities(name, metric):
    X, Y = drifting(800, (600,))
    model = DriftAwareMultiLabel().fit(X[:500], Y[:500])
    score, found = prequential_scorer(name)(model, X[500:], Y[500:]), []
    for row in range(500, 800):
        found.append(model.predict_proba(X[[row]])[0])
        model.partial_fit(X[[row]], Y[[row]])
    assert score == pytest.approx(metric(Y[500:], np.array(found)))


@pytest.mark.parametrize("delay", [0, 300])
@pytest.mark.parametrize("model", [DriftAwareMultiLabel(), OnlineLogistic(), SGD], ids=short_name)
def test_tags_are_scored_as_a_matrix_of_them_would_be(model, delay):
    X, Y = drifting(1500, (1000,))
    result = evaluate_prequential(model, X, as_tags(Y), delay=delay)
    predicted = [[name in row for name in "abcde"] for row in result.y_pred]
    assert result.scores["f1_macro"] == pytest.approx(
        metrics.f1_score(Y, predicted, average="macro")
    )
    assert list(map(sorted, result.y_true)) == as_tags(Y) and result.scores["f1_micro"] > 0.4


def test_detections_from_a_mask_and_from_nothing():
    assert score_detections(np.arange(100) == 60, [50]).delay == 10
    silent = score_detections([], [50])
    assert (silent.recall, silent.mcc, math.isnan(silent.precision)) == (0, 0, True)


@pytest.mark.parametrize("metric", ["f1_micro", "hamming_loss"])
def test_compare_ranks_every_pair(metric, capsys):
    estimators = {"bare": OnlineLogistic(), "wrapped": DriftAwareMultiLabel(detector=CSDD())}
    streams = {"drifting": drifting(), "steady": drifting(points=(), drift=None)}
    table = compare(estimators, streams, metric=metric)
    assert [(row["stream"], row["alarms"], row["rank"]) for row in table.rows] == [
        ("drifting", 0, 2),
        ("drifting", 1, 1),
        ("steady", 0, 1.5),
        ("steady", 0, 1.5),
    ]
    assert table.average_ranks == {"bare": 1.75, "wrapped": 1.25}
    alone = evaluate_prequential(estimators["wrapped"], *streams["drifting"])
    assert f"{alone.scores[metric]:.4f}" in str(table).splitlines()[2]
    assert "4/4" in capsys.readouterr().err
