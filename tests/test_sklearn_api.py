import numpy as np
import pytest
from helpers import drifting, short_name
from joblib import hash as deep_hash
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import (
    GridSearchCV,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel, RetrainOnTimer
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import prequential_scorer
from drift_sklearn.learners import (
    IncrementalChain,
    NaiveBayesChain,
    OnlineLogistic,
    PerLabelClassifier,
    WindowedClassifier,
)


@pytest.mark.parametrize(
    "estimator",
    [
        DriftAwareMultiLabel(),
        DriftAwareMultiLabel(detector=CSDD()),
        DriftAwareMultiLabel(MultiOutputClassifier(SGDClassifier(loss="log_loss"))),
        DriftAwareMultiLabel(MultiOutputClassifier(MultinomialNB())),
        DriftAwareMultiLabel(DecisionTreeClassifier()),
        RetrainOnTimer(DecisionTreeClassifier()),
        PerLabelClassifier(SGDClassifier(loss="log_loss")),
        OnlineLogistic(),
        NaiveBayesChain(),
        IncrementalChain(SGDClassifier(loss="log_loss")),
        WindowedClassifier(DecisionTreeClassifier()),
    ],
    ids=short_name,
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 55


def test_grid_search_prefers_a_window_that_can_see_the_drift():
    stream = make_drifting_stream(random_state=0)
    search = GridSearchCV(
        DriftAwareMultiLabel(detector=LD3()),
        {"detector__window_size": [10_000, 300]},
        cv=TimeSeriesSplit(3),
        scoring=prequential_scorer("f1_micro"),
        n_jobs=2,
    ).fit(stream.data, stream.target)
    too_long, fitting = search.cv_results_["mean_test_score"]
    assert fitting > too_long + 0.02


@pytest.mark.parametrize("n_labels", [2, 5])
def test_ordinary_scorers_and_cross_val_predict(n_labels):
    X, Y = drifting(900, None, n_labels=n_labels, drift=None)
    model = DriftAwareMultiLabel()
    for scoring, least in (("f1_samples", 0.3), ("roc_auc", 0.9), ("average_precision", 0.8)):
        assert (
            cross_val_score(model, X, Y, cv=3, scoring=scoring, error_score="raise").min() > least
        )
    probabilities = cross_val_predict(model, X, Y, cv=3, method="predict_proba")
    assert np.array_equal(probabilities.round(), cross_val_predict(model, X, Y, cv=3))


def test_as_the_last_step_of_a_pipeline():
    X, Y = drifting()
    pipeline = make_pipeline(StandardScaler(), DriftAwareMultiLabel(detector=CSDD()))
    before = deep_hash(pipeline.fit(X[:1500], Y[:1500]))
    assert prequential_scorer()(pipeline, X[1500:], Y[1500:]) > 0.85
    assert pipeline.score(X[2000:], Y[2000:]) < 0.5
    assert deep_hash(pipeline) == before


def test_predict_proba_exists_only_where_the_base_has_it():
    assert not hasattr(
        DriftAwareMultiLabel(MultiOutputClassifier(SGDClassifier())), "predict_proba"
    )
    assert hasattr(DriftAwareMultiLabel(SGDClassifier(loss="log_loss")), "predict_proba")
