"""The public edge that the wrapper and every learner share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .features import FeatureSchema, InputRules
from .persistence import VersionedEstimator
from .targets import TargetSchema, best_label


class StreamClassifier(ClassifierMixin, VersionedEstimator, ABC):
    """Checks input once; the private methods see checked rows and a uint8 label matrix."""

    n_samples_seen_: int

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, then learn the rows in order, as a stream.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            Features.
        y : array-like, sparse matrix or DataFrame of shape (n_rows, n_labels) or (n_rows,)
            A 0/1 label matrix, or one class for each row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._learn_first_batch(X, y, None, is_whole_stream=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Continue the stream. A batch that is refused changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            Features.
        y : array-like, sparse matrix or DataFrame of shape (n_rows, n_labels) or (n_rows,)
            A 0/1 label matrix, or one class for each row.
        classes : array-like, default=None
            All classes. Needed only on the first call, and only for a 1-D `y`.

        Returns
        -------
        self : object
            The updated estimator.
        """
        if not self.__sklearn_is_fitted__():
            return self._learn_first_batch(X, y, classes, is_whole_stream=False)
        self._check_parameters()
        self._learn(*check_batch(self._features, self._target, X, y, classes))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict labels. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            Features.

        Returns
        -------
        y : ndarray of shape (n_rows, n_labels) or (n_rows,)
            Dense, in the form and dtype of the first `y`.
        """
        labels = self._decide(self._check_features(X))
        return self._target.decode(labels)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each label. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            Features.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_labels)
            For a 1-D `y` there is a column for each class, and each row sums to 1.
        """
        probabilities = self._probabilities(self._check_features(X))
        return self._target.decode_probabilities(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose labels are all predicted right. Changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            Features.
        y : array-like, sparse matrix or DataFrame of shape (n_rows, n_labels) or (n_rows,)
            True labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Weight of each row.

        Returns
        -------
        accuracy : float
            Subset accuracy.
        """
        predicted = self.predict(X)
        true = y if self._target.is_single_label else self._target.encode(y)
        return float(accuracy_score(true, predicted, sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_samples_seen_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        rules = self._input_rules()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        tags.input_tags.sparse = rules.sparse
        tags.input_tags.allow_nan = rules.allow_nan
        tags.input_tags.positive_only = rules.positive_only
        return tags

    def _learn_first_batch(self, X: Any, y: Any, classes: Any, is_whole_stream: bool) -> Self:
        features, target = self._infer_schemas(X, y, classes, is_whole_stream)
        X, Y = check_batch(features, target, X, y, classes)
        before = dict(vars(self))
        try:
            self._begin(features, target)
            self._learn(X, Y)
        except BaseException:
            if not self.n_samples_seen_:
                self.__dict__ = before
            raise
        return self

    def _infer_schemas(
        self, X: Any, y: Any, classes: Any, is_whole_stream: bool
    ) -> tuple[FeatureSchema, TargetSchema]:
        self._check_parameters()
        target = TargetSchema(y, classes, is_whole_stream=is_whole_stream)
        return FeatureSchema(X, self._input_rules(), type(self).__name__), target

    def _begin(self, features: FeatureSchema, target: TargetSchema) -> None:
        """Become a model that has learned nothing, and yet can predict."""
        self.n_samples_seen_ = 0
        self._features, self._target = features, target
        self.classes_ = target.classes
        self.__dict__.pop("n_features_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        if features.n_features is not None:
            self.n_features_in_ = features.n_features
        if features.has_text_names:
            self.feature_names_in_ = np.array(features.names, dtype=object)
        self._start()

    def _check_fitted(self) -> Self:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first."
            )
        return self

    def _check_features(self, X: Any) -> Any:
        return self._check_fitted()._features.check(X)

    def _decide(self, X: Any) -> np.ndarray:
        return best_label(self._scores(X)) if self._target.is_single_label else self._labels(X)

    def _has_probabilities(self) -> bool:
        return True

    @abstractmethod
    def _scores(self, X: Any) -> np.ndarray:
        """Rank each row's labels."""

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _input_rules(self) -> InputRules: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _learn(self, X: Any, Y: np.ndarray) -> None: ...

    @abstractmethod
    def _labels(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def _probabilities(self, X: Any) -> np.ndarray: ...


def check_batch(
    features: FeatureSchema, target: TargetSchema, X: Any, y: Any, classes: Any = None
) -> tuple[Any, np.ndarray]:
    X, Y = features.check(X), target.encode(y, classes)
    if X.shape[0] != len(Y):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {X.shape[0]} and {len(Y)} rows."
        )
    return X, Y
