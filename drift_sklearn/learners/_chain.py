"""Multi-label learners made of one binary `partial_fit` estimator per label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.utils import check_random_state

from .._input.features import InputRules
from .._support.parameters import Seed, check_instance, check_seed
from ._classifier import StreamClassifier
from ._foreign.per_label import PerLabelLearner
from ._foreign.traits import foreign_rules, is_frozen
from ._protocol import Estimator, Task


def check_incremental(estimator: Estimator, name: str) -> None:
    check_instance(estimator, name)
    if is_frozen(estimator) or not all(
        hasattr(estimator, one) for one in ("partial_fit", "predict")
    ):
        raise TypeError(
            f"{name} must have partial_fit and predict, and not be frozen, got {estimator!r}. "
            "For one that only has fit, use WindowedClassifier."
        )


class PerLabelClassifier(StreamClassifier):
    """Independent clones of a binary ``partial_fit`` estimator, one for each label.

    Parameters
    ----------
    estimator : estimator
        A binary classifier with ``partial_fit``.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator` if that is unseeded.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each label.

    Examples
    --------
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from drift_sklearn.learners import PerLabelClassifier
    >>> model = PerLabelClassifier(BernoulliNB())
    >>> model.partial_fit([[1, 0], [0, 1]], [["bug"], ["question"]]).predict([[1, 0]])
    [['bug']]
    """

    _constraints = {
        "estimator": (check_incremental,),
        "random_state": (check_seed,),
    }

    def __init__(self, estimator: Estimator, *, random_state: Seed = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    @property
    def estimators_(self) -> list[Estimator]:
        with self._locks.state:
            return list(self._fitted()._learner.estimators)

    @property
    def order_(self) -> np.ndarray:
        return np.asarray(self._fitted()._learner.order)

    def _order(self, n_labels: int) -> np.ndarray:
        return np.arange(n_labels)

    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def _input_rules(self) -> InputRules:
        return foreign_rules(self.estimator)

    def _learner_for(self, task: Task) -> PerLabelLearner:
        return PerLabelLearner(self, task)


class IncrementalChain(PerLabelClassifier):
    """A classifier chain that has ``partial_fit``.

    Each label gets a clone of `estimator`, which sees the features and the labels before it:
    the true ones when learning, the predicted ones when predicting.

    Parameters
    ----------
    estimator : estimator
        A binary classifier with ``partial_fit``.
    order : sequence of int or "random", default=None
        The order of the labels in the chain. None is column order. New labels join at the end.
    random_state : int, RandomState instance or None, default=None
        Seeds a random order, and `estimator` if that is unseeded.

    Attributes
    ----------
    estimators_ : list of estimators
        The links, in chain order. The classes of a 1-D `y` are not chained.
    order_ : ndarray of shape (n_labels,)
        The label of each link.
    n_samples_seen_ : int
        Rows learned.

    Examples
    --------
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from drift_sklearn.learners import IncrementalChain
    >>> chain = IncrementalChain(BernoulliNB())
    >>> chain.partial_fit([[1, 0], [0, 1]], [[1, 1, 0], [0, 0, 1]]).predict([[1, 0]])
    array([[1, 1, 0]])
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        order: Sequence[int] | str | None = None,
        random_state: Seed = None,
    ) -> None:
        super().__init__(estimator, random_state=random_state)
        self.order = order

    def _order(self, n_labels: int) -> np.ndarray:
        if self.order is None:
            return np.arange(n_labels)
        if isinstance(self.order, str) and self.order == "random":
            return np.asarray(check_random_state(self.random_state).permutation(n_labels))
        if np.ndim(self.order) != 1 or sorted(self.order) != list(range(n_labels)):
            raise ValueError(
                f"order must be 'random' or list each of the {n_labels} label columns once, "
                f"got {self.order!r}."
            )
        return np.array(self.order, dtype=int)

    def _input_rules(self) -> InputRules:
        return replace(super()._input_rules(), raw=False)
