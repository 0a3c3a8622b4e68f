"""Blending the user's model with its companion.

One logistic regression is shared by all labels. It reads both models' scores, their difference
weighted by which has been better at that label, and how far the label's recent rate is from what
the model expected. It starts as the model alone, and learns by Newton steps from those inputs as
they were when a row was served.
"""

import numpy as np
from scipy.special import expit

from .._input.features import FeatureSchema
from .._rows.record import Rows
from .._rows.scores import Scores, to_dense
from .._rows.sparse import SparseRows
from .._rows.tables import Features
from .._saving import Component
from .._support.log import logger
from ..learners._choice import new_learner, rules_for
from ..learners._foreign.answers import overruled
from ..learners._protocol import Estimator, Learner, Task
from ._own_cuts import LOWEST_KEPT, OwnCuts, widened
from ._threshold import Threshold

RATE_HALF_LIVES = np.array([30, 300, 3000])
_RATE_PRIOR = 1.0  # positives that are added to both the seen and the expected ones
_ERROR_PRIOR = 3.0
HALF_LIFE = 1000
_STIFFNESS = 4.0  # of the weights, before any evidence
_LEAST_CURVATURE, _LEAST_POSITIVES = 30.0, 200  # before it serves; that takes a few dozen rows
_MOST_STEPS, _SHORT_STEP = 12, 0.1
LIMIT = 7.0  # on the scores that it reads
_FAR_OFF = 3.0  # standard errors
MODEL, COMPANION = range(2)


class Companion(Component, kind="companion"):
    """An online learner that reads the rows in its own way. Those that it cannot, pass it by."""

    def __init__(self, template: Estimator) -> None:
        self.template = template
        self.features: FeatureSchema | None = None
        self.learner: Learner | None = None
        self.has_warned = False

    def scores(self, X: Features, floor: float) -> Scores | None:
        if self.learner is None or self.features is None:
            return None
        try:
            return self.learner.scores(self.features.check(X), floor)
        except Exception as error:
            logger.debug("The companion cannot predict these rows: %s", error)
            return None

    def learn(self, rows: Rows, task: Task) -> None:
        try:
            features = self.features
            features = features or FeatureSchema(rows.X, rules_for(self.template), "The companion")
            rows = rows.replace(X=features.check(rows.X))
            if self.learner is None:
                own = task.reading(features)
                self.features, self.learner = features, new_learner(self.template, own)
            self.learner.accept(rows)
            self.learner.learn_history(rows)
        except Exception as error:
            if not self.has_warned:
                logger.warning("The companion cannot learn these rows, and skips them: %s", error)
            self.has_warned = True

    def grow(self, n_labels: int) -> None:
        if self.learner is not None:
            self.learner.grow(n_labels)


class Blend(Component, kind="blend"):
    """Labels that the model does not know get the companion's scores as they are."""

    def __init__(self, companion: Companion, threshold: Threshold) -> None:
        self.companion, self.threshold = companion, threshold
        self.weights = np.eye(4 + len(RATE_HALF_LIVES))[MODEL]
        self.curvature = np.zeros((len(self.weights),) * 2)
        self.is_trained, self.own_cuts = False, OwnCuts()
        self.forget_model()

    def forget_model(self) -> None:
        self.rates = np.zeros((2, len(RATE_HALF_LIVES), 0))  # positives seen, and expected
        self.errors = np.zeros((2, 0))  # each label's squared ones, of the model and the companion
        self.own_cuts.forget_model()

    def trust_model(self) -> None:
        """Give a model that starts anew all the say that the companion lacks, and at least half."""
        share = self.weights[COMPANION].clip(0, 0.5)
        self.weights = np.zeros_like(self.weights)
        self.weights[[MODEL, COMPANION]] = 1 - share, share

    def mix(
        self, X: Features, own: Scores, learner: Learner, floor: float, decides: bool = True
    ) -> tuple[Scores, SparseRows]:
        """Return the blended scores, and the inputs that are worth learning from.

        Scores that it `decides` by keep the model's own thresholds, until another is set or tuned.
        """
        second = self.companion.scores(X, min(floor, -LIMIT))
        known, width = learner.known_labels(), learner.task.n_labels
        n_own = int(known.max(initial=-1)) + 1
        first, is_blended = (
            to_dense(own, max(n_own, own.shape[1]))[:, :n_own],
            np.zeros(n_own, bool),
        )
        is_blended[known] = True
        others = first if second is None else _first_columns(second, n_own)
        pair = first.clip(-LIMIT, LIMIT), others.clip(-LIMIT, LIMIT)
        seen, expected = widened(self.rates, n_own)[..., :n_own] + _RATE_PRIOR
        shared = np.vstack([np.log(seen / expected), np.ones(n_own)])
        own_errors, other_errors = widened(self.errors, n_own)[:, :n_own]
        lead = (own_errors - other_errors) / (own_errors + other_errors + _ERROR_PRIOR)
        meant = self.own_cuts.as_meant(pair[MODEL], np.arange(n_own))
        by_row = (*pair, lead * (pair[COMPANION] - meant))
        mixed = first
        if self.is_trained:
            mixed = np.tensordot(self.weights[:3], (meant, *by_row[1:]), 1)
            mixed += self.weights[3:] @ shared
            has_cuts = meant is not pair[MODEL] or self.own_cuts.is_shifted.any()
            if has_cuts and decides and self._is_threshold_default:
                mixed = overruled(mixed, mixed > self.own_cuts.at(first, np.arange(n_own)))
        mixed = np.ascontiguousarray(np.where(is_blended, mixed, others), np.float32)
        is_kept = (np.maximum(np.maximum(*pair), mixed) > LOWEST_KEPT) & is_blended
        kept = SparseRows.from_mask(is_kept)
        columns = [*(one[is_kept] for one in by_row), *shared[:, kept.indices]]
        kept.values = np.column_stack(columns).astype(np.float32)
        if second is None or n_own == width:
            return mixed if n_own else own, kept
        if not isinstance(second, SparseRows):
            return np.hstack([mixed, second[:, n_own:]]), kept
        listed = SparseRows.from_mask(mixed > floor)
        listed.values = mixed[mixed > floor]
        return SparseRows.side_by_side([listed, second.where(second.indices >= n_own)]), kept

    @property
    def _is_threshold_default(self) -> bool:
        cuts = self.threshold.cuts
        return cuts is not None and not cuts.any() and not self.threshold.n_rows

    def learn(self, rows: Rows, is_current: np.ndarray) -> None:
        """Learn from the served inputs of rows. `is_current` marks those of today's model."""
        # A threshold that suits the model alone would correct a second time what the blend does.
        if self.is_trained or rows.blend_inputs is None or not len(rows.blend_inputs.indices):
            served = rows.scores
            if self.is_trained and self.threshold.goal is not None:
                values = self.own_cuts.as_meant(served.values, served.indices)
                served = SparseRows(values, served.indices, served.bounds, served.width)
            self.threshold.tune(rows, served)
        if rows.blend_inputs is None:
            return
        inputs = rows.only_known(rows.blend_inputs)
        self.rates, self.errors = (widened(one, inputs.width) for one in (self.rates, self.errors))
        weights = rows.weights()
        steps = np.minimum(weights, 1)  # light rows hardly push out the old ones
        n_rows, current = float(steps.sum()), weights * is_current
        fading = 0.5 ** ((n_rows - steps.cumsum()) / RATE_HALF_LIVES[:, np.newaxis]) * current
        self.rates *= 0.5 ** (n_rows / RATE_HALF_LIVES[:, np.newaxis])
        self.errors *= 0.5 ** (n_rows / HALF_LIFE)
        _add(self.rates[0], rows.labels, fading[:, rows.labels.row_of_entries()])
        if len(inputs.indices):
            is_true, row = inputs.also_in(rows.labels), inputs.row_of_entries()
            self.own_cuts.learn(model_scores(inputs).where(is_current[row]))
            values = inputs.values.astype(float)
            values[:, MODEL] = self.own_cuts.as_meant(inputs.values[:, MODEL], inputs.indices)
            probabilities = expit(values[:, :2].T)
            _add(self.rates[1], inputs, fading[:, row] * probabilities[MODEL])
            _add(self.errors, inputs, current[row] * (probabilities - is_true) ** 2)
            say = _say(expit(values @ self.weights), is_true, weights[row], inputs.indices)
            self._learn_weights(values, is_true, weights[row] * say, n_rows)

    def _learn_weights(
        self, inputs: np.ndarray, is_true: np.ndarray, counts: np.ndarray, n_rows: float
    ) -> None:
        self.curvature *= 0.5 ** (n_rows / HALF_LIFE)
        past, start = self.curvature + _STIFFNESS * np.eye(len(self.weights)), self.weights

        def loss(weights: np.ndarray) -> float:
            scores, shift = inputs @ weights, weights - start
            return float(
                counts @ (np.logaddexp(0, scores) - is_true * scores) + shift @ past @ shift / 2
            )

        for _ in range(_MOST_STEPS):
            p = expit(inputs @ self.weights)
            curvature = (inputs.T * (counts * p * (1 - p))) @ inputs
            gradient = inputs.T @ (counts * (p - is_true)) + past @ (self.weights - start)
            step = np.linalg.solve(past + curvature, gradient)
            is_last = abs(inputs @ step).mean() < _SHORT_STEP
            if not is_last:  # far from the optimum, a Newton step overshoots
                step = min(
                    (step / 2**k for k in range(4)), key=lambda one: loss(self.weights - one)
                )
            self.weights = self.weights - step
            if is_last:
                break
        self.curvature += curvature
        # The last weight is the intercept, whose curvature counts the labels in doubt.
        self.is_trained |= bool(self.curvature[-1, -1] >= _LEAST_CURVATURE)
        self.is_trained |= bool(self.rates[0, -1].sum() >= _LEAST_POSITIVES)  # none is in doubt


def _say(p: np.ndarray, is_true: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return how much each entry counts: little, if its label is far more off than most are.

    That label has changed by itself, and must not drag the weights that all of them share.
    """
    places = np.unique(labels, return_inverse=True)[1]
    excess = np.bincount(places, counts * (p - is_true))
    variance = np.bincount(places, counts**2 * p * (1 - p)) + counts.max() ** 2
    surprise = excess**2 / variance
    usual = _FAR_OFF**2 * max(1.0, np.quantile(surprise, 0.5, method="lower"))
    return np.asarray(usual / np.maximum(surprise, usual))[places]


def _add(totals: np.ndarray, table: SparseRows, amounts: np.ndarray) -> None:
    """Add each entry's amounts to the totals of its label, if that has any."""
    for total, amount in zip(totals, amounts, strict=True):
        total += np.bincount(table.indices, amount, len(total))[: len(total)]


def model_scores(inputs: SparseRows) -> SparseRows:
    """Return the model's own scores from among a blend's inputs."""
    values = np.empty(0) if inputs.values is None else inputs.values[:, MODEL]
    return SparseRows(
        np.ascontiguousarray(values, np.float32), inputs.indices, inputs.bounds, inputs.width
    )


def _first_columns(scores: Scores, n_columns: int) -> np.ndarray:
    if isinstance(scores, SparseRows):
        return to_dense(scores.where(scores.indices < n_columns), n_columns)
    return to_dense(scores[:, :n_columns], n_columns)
