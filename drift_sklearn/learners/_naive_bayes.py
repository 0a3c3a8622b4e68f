"""The LD3 paper's learner."""

import math

import numpy as np

from .._input.features import InputRules
from .._rows.record import Rows
from .._rows.scores import Scores
from .._rows.sparse import entries
from .._rows.tables import Features
from .._support.compiler import helper, kernel
from .._support.parameters import check_real
from ._classifier import StreamClassifier
from ._compiled import CompiledLearner
from ._protocol import Task, refuse

MAX_CHAINED = 1000
_MAX_VALUE = 1e100  # so that no square overflows
_MIN_VARIANCE = 1e-200
_CERTAIN = 1e300


class NaiveBayesChain(StreamClassifier):
    """A classifier chain of Gaussian naive Bayes models, learned row by row.

    Each label's model sees the features and the labels before it: the true ones when learning,
    the predicted ones when predicting. After the same rows it equals a batch-fitted
    ``ClassifierChain(GaussianNB())``, whereas ``GaussianNB.partial_fit`` on single rows loses
    its smoothing and gives NaN. Only the first 1,000 labels are
    seen by later ones. It is here to study detectors with;
    :class:`OnlineLogistic` is more accurate. A sparse row takes as long as a dense one.

    Parameters
    ----------
    var_smoothing : float, default=1e-9
        Share of the largest feature variance that is added to every variance.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels, 2) or (n_classes,)
        The values of each label, or the classes of a 1-D `y`. Classes are not chained.
    n_features_in_ : int
        Number of features.
    n_samples_seen_ : int
        Rows learned.

    Examples
    --------
    >>> from drift_sklearn.learners import NaiveBayesChain
    >>> X = [[0.0], [0.2], [5.0], [5.3]]
    >>> NaiveBayesChain().fit(X, [[1, 0], [1, 0], [0, 1], [0, 1]]).predict([[4.9]])
    array([[0, 1]])
    """

    _constraints = {"var_smoothing": (check_real, 1e-15, 1e15, True)}

    def __init__(self, var_smoothing: float = 1e-9) -> None:
        self.var_smoothing = var_smoothing

    def _input_rules(self) -> InputRules:
        return InputRules(allow_nan=False, compiled=True)

    def _learner_for(self, task: Task) -> "NaiveBayesLearner":
        return NaiveBayesLearner(self, task)


class NaiveBayesLearner(CompiledLearner, kind="naive Bayes learner"):
    """Keeps the count, means and summed squared deviations of the rows with and without each label.

    The last slot is for all rows together: a label that is always off.
    """

    def __init__(self, template: NaiveBayesChain, task: Task) -> None:
        super().__init__(template, task)
        self.counts = np.zeros((1, 2))
        self.means = self.squares = np.zeros((1, 2, 0))
        self.grow(task.n_labels)

    def grow(self, n_labels: int) -> None:
        super().grow(n_labels)
        n_features = self.task.n_features or 0
        # Past this, later labels see only the first ones, or the table would be labels squared.
        n_inputs = n_features + (min(n_labels, MAX_CHAINED) if self.task.classes is None else 0)
        slots = np.minimum(np.arange(n_labels + 1), len(self.counts) - 1)
        padding = (0, 0), (0, 0), (0, max(n_inputs - self.means.shape[2], 0))
        self.counts = self.counts[slots]
        self.means = np.pad(self.means[slots], padding)
        self.squares = np.pad(self.squares[slots], padding)

    def accept(self, rows: Rows) -> None:
        refuse("NaiveBayesChain", rows, takes_weights=False, takes_known=False)

    def run(self, X: Features, rows: Rows | None, floor: float) -> Scores:
        n_labels = self.task.n_labels
        Y = np.empty((0, 0), np.uint8) if rows is None else rows.labels.toarray(n_labels)
        log_odds = np.empty((X.shape[0], n_labels))
        settings = X.shape[1], float(self.template.var_smoothing)
        _run_chain(*entries(X), Y, log_odds, *settings, self.counts, self.means, self.squares)
        return log_odds.clip(-1e30, 1e30).astype(np.float32)


@helper
def _log_likelihood(
    x: np.ndarray, n_inputs: int, count: float, means: np.ndarray, squares: np.ndarray, floor: float
) -> float:
    """Log of prior times density, up to terms that both classes share."""
    distance = log_spread = 0.0
    spread, per_row, per_floor = 1.0, 1 / count, 1 / floor
    for j in range(n_inputs):
        variance = squares[j] * per_row + floor
        distance += (x[j] - means[j]) ** 2 / variance
        # One logarithm serves many variances.
        spread *= variance * per_floor
        if spread > 1e200:
            log_spread += math.log(spread)
            spread = 1.0
    return math.log(count) - 0.5 * (min(distance, _CERTAIN) + log_spread + math.log(spread))


@kernel
def _run_chain(
    values: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    Y: np.ndarray,
    log_odds: np.ndarray,
    n_features: int,
    smoothing: float,
    counts: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
) -> None:
    n_labels, n_inputs = log_odds.shape[1], means.shape[2]
    x = np.empty(n_inputs)
    for row in range(len(log_odds)):
        x[:] = 0
        for entry in range(bounds[row], bounds[row + 1]):
            j = columns[entry] if len(columns) else entry - bounds[row]
            x[j] = min(max(values[entry], -_MAX_VALUE), _MAX_VALUE)

        largest, n_read = 0.0, 0
        for label in range(n_labels):
            while n_read < min(n_features + label, n_inputs):
                largest = max(largest, squares[-1, 0, n_read])
                n_read += 1
            off, on = counts[label, 0], counts[label, 1]
            if off and on and largest:
                floor = max(smoothing * largest / (off + on), _MIN_VARIANCE)
                odds = _log_likelihood(x, n_read, on, means[label, 1], squares[label, 1], floor)
                odds -= _log_likelihood(x, n_read, off, means[label, 0], squares[label, 0], floor)
            elif off and on:
                odds = math.log(on / off)
            else:
                odds = _CERTAIN * (int(on > 0) - int(off > 0))
            log_odds[row, label] = odds
            if n_read < n_inputs:
                x[n_read] = odds > 0
        if not len(Y):
            continue

        for j in range(n_features, n_inputs):
            x[j] = Y[row, j - n_features]
        for label in range(n_labels + 1):
            y = Y[row, label] if label < n_labels else 0
            counts[label, y] += 1
            step, mean, square = 1 / counts[label, y], means[label, y], squares[label, y]
            for j in range(min(n_features + label, n_inputs)):
                gap = x[j] - mean[j]
                mean[j] += gap * step
                square[j] += gap * (x[j] - mean[j])
