"""The blend's arithmetic, against figures that are worked out label by label."""

import numpy as np
import pytest
from helpers import micro_f1, tickets
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._input.space import LabelSpace
from drift_sklearn._rows.record import Rows
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn.learners._protocol import Learner, Task
from drift_sklearn.wrapper._blend import Blend
from drift_sklearn.wrapper._threshold import Threshold


class Echo:
    """A companion whose scores are its input."""

    def scores(self, X, floor):
        return X


class KnowsTwo(Learner):
    def known_labels(self):
        return np.arange(2)


MODEL = KnowsTwo(None, Task(3))


def new_blend():
    return Blend(Echo(), Threshold(0.5, LabelSpace("matrix", 3)))


def teach(blend, own, second, Y):
    _, inputs = blend.mix(second, own, MODEL, -4)
    rows = Rows(len(Y), labels=SparseRows.from_mask(Y), blend_inputs=inputs)
    blend.learn(rows, np.ones(len(Y), bool))
    return inputs


def test_it_starts_as_the_model_and_leaves_other_labels_to_the_companion():
    own, second = np.float32([[9, -1, -40]]), np.float32([[-2, 3, 0.5]])
    assert new_blend().mix(second, own, MODEL, -4)[0].tolist() == [[9, -1, 0.5]]


def test_rates_errors_and_scores_after_two_rows():
    own, second = np.float32([[1, -1, 0], [2, 0, 0]]), np.float32([[-1, 1, 0], [0, -2, 0]])
    Y, blend = np.array([[1, 0, 1], [0, 1, 0]]), new_blend()
    teach(blend, own, second, Y)
    new_own, new_second = np.float32([[9, -0.5, 0]]), np.float32([[1, 2, -3]])
    expected = []
    for j in range(2):
        errors = [((expit(scores[:, j]) - Y[:, j]) ** 2).sum() for scores in (own, second)]
        lead = (errors[0] - errors[1]) / (errors[0] + errors[1] + 3)
        first, other = min(new_own[0, j], 7), new_second[0, j]
        inputs = [first, other, lead * (other - first)]
        for half_life in (30, 300, 3000):
            fading = [0.5 ** (1 / half_life), 1]
            inputs.append(np.log((fading @ Y[:, j] + 1) / (fading @ expit(own[:, j]) + 1)))
        expected.append(blend.weights @ [*inputs, 1])
    assert abs(blend.weights[1]) > 0.01
    assert blend.mix(new_second, new_own, MODEL, -4)[0].tolist() == [[9, -0.5, -3]]  # too few rows
    blend.is_trained = True
    assert_allclose(blend.mix(new_second, new_own, MODEL, -4)[0], [[*expected, -3]], rtol=1e-5)


def test_its_weights_approach_those_of_a_logistic_regression():
    rng, blend, inputs, truths = np.random.default_rng(0), new_blend(), [], []
    for _ in range(30):
        own, second = rng.normal(size=(2, 300, 3)).astype(np.float32)
        Y = rng.random((300, 3)) < expit(0.5 * own + 1.5 * second - 1)
        kept = teach(blend, own, second, Y)
        inputs.append(kept.values)
        truths.append(Y[kept.row_of_entries(), kept.indices])
    latest = np.vstack(inputs[-10:])
    exact = LogisticRegression(C=100, fit_intercept=False).fit(latest, np.concatenate(truths[-10:]))
    gaps = expit(latest @ blend.weights) - exact.predict_proba(latest)[:, 1]
    assert abs(gaps).mean() == pytest.approx(0, abs=0.015)


@pytest.mark.parametrize(("share", "n_stopped"), [(0.8, 1), (1, 1), (1, 2)])
def test_common_tags_that_stop_leave_the_others_alone(share, n_stopped):
    texts, Y = tickets(1500)
    rng = np.random.default_rng(0)
    Y = Y * (rng.random(Y.shape) < 0.7)  # so that the model is in doubt
    stopped = (rng.random((1500, n_stopped)) < share) & (np.arange(1500) < 750)[:, np.newaxis]
    Y = np.c_[Y, stopped]
    trained = make_pipeline(TfidfVectorizer(), RandomForestClassifier(20, random_state=0))
    trained.fit(texts[:750], Y[:750])
    model = DriftAwareMultiLabel.from_fitted(trained, texts[:750], Y[:750], on_drift="ignore")
    model.monitor(texts[750:1000])
    served = model.partial_fit(texts[750:1000], Y[750:1000]).predict(texts[1000:])
    own = trained.predict(texts[1000:])
    assert micro_f1(Y[1000:, :6], served[:, :6]) > micro_f1(Y[1000:, :6], own[:, :6]) - 0.03
    assert model.partial_fit(texts[1000:], Y[1000:]).predict(texts)[:, 6:].mean() < 0.01
