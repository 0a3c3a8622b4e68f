"""Other people's estimators, behind the interface of our own learners."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from .._core.classifier import StreamClassifier
from .._core.features import InputRules
from .._core.foreign import (
    active_steps,
    in_this_process,
    input_rules,
    is_native,
    is_stock,
    per_label_base,
    predict_labels,
)
from .._core.rows import copy_rows
from ..learners import IncrementalChain
from ..learners._chain import PerLabelClassifier
from ..learners._meta import MetaClassifier, Question


def as_learner(estimator: Any) -> StreamClassifier:
    """Return an unfitted learner for `estimator`, or raise a TypeError that says what to use."""
    if is_native(estimator):
        estimator._check_parameters()
        return estimator
    if isinstance(estimator, Pipeline):
        *transformers, (_, final) = active_steps(estimator)
        for name, step in transformers:
            if not (hasattr(step, "partial_fit") or _is_stateless(step)):
                raise TypeError(
                    f"Pipeline step {name!r} ({type(step).__name__}) has state but no "
                    "partial_fit. Use a step that is stateless or has one, such as "
                    "HashingVectorizer or StandardScaler, or WindowedClassifier(pipeline)."
                )
        as_learner(final)
        return PipelineAdapter(estimator)
    base = per_label_base(estimator)
    _check_incremental(estimator if base is None else base)
    if isinstance(estimator, ClassifierChain):
        if estimator.cv is not None or estimator.chain_method != "predict":
            raise TypeError(
                "ClassifierChain can learn a stream only with cv=None and chain_method='predict'. "
                "Use those, or WindowedClassifier(chain)."
            )
        return IncrementalChain(base, order=estimator.order, random_state=estimator.random_state)
    if isinstance(estimator, MultiOutputClassifier | MLPClassifier) or not is_stock(estimator):
        return Adapter(estimator)
    return PerLabelClassifier(estimator if base is None else base)


def exposed(learner: StreamClassifier) -> Any:
    """Return the fitted estimator as its user knows it."""
    return learner.estimator_ if isinstance(learner, Adapter) else learner


def _check_incremental(estimator: Any) -> None:
    if not hasattr(estimator, "predict") or (is_stock(estimator) and not is_classifier(estimator)):
        raise TypeError(
            f"estimator must be a classifier with partial_fit and predict, got {estimator!r}. "
            "One that has fit instead can go in a WindowedClassifier."
        )
    if not hasattr(estimator, "partial_fit"):
        raise TypeError(
            f"{type(estimator).__name__} has no partial_fit. Wrap the estimator in "
            "drift_sklearn.learners.WindowedClassifier, which refits it on recent rows."
        )


def _is_stateless(step: Any) -> bool:
    # A string is "drop" or "passthrough". The hashers lack their tag in scikit-learn 1.6.
    if isinstance(step, str | HashingVectorizer | FeatureHasher):
        return True
    if isinstance(step, ColumnTransformer):
        parts = [step.remainder, *(entry[1] for entry in step.transformers)]
    elif isinstance(step, FeatureUnion):
        parts = [part for _, part in step.transformer_list]
    elif isinstance(step, Pipeline):
        parts = [part for _, part in active_steps(step)]
    else:
        return hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit
    return all(map(_is_stateless, parts))


class Adapter(MetaClassifier):
    """Drives an estimator that takes a whole label matrix."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _check_parameters(self) -> None:
        """`as_learner` has checked them."""

    def _input_rules(self) -> InputRules:
        return input_rules(self.estimator)

    def _start(self) -> None:
        self.estimator_ = clone(self.estimator, safe=False)
        self._options: dict[str, Any] = {}

    def _learn(self, X: Any, Y: np.ndarray) -> None:
        with in_this_process():
            self._update(copy_rows(X), Y.astype(int))  # the estimator may keep or change them
        self.n_samples_seen_ += len(Y)

    def _update(self, X: Any, Y: np.ndarray) -> None:
        if self.n_samples_seen_:
            self.estimator_.partial_fit(X, Y, **self._options)
            return
        errors = []
        for template, options in self._conventions(Y.shape[1]):
            estimator = clone(template, safe=False)
            try:
                estimator.partial_fit(X, Y, **options)
                if not is_stock(estimator):
                    predict_labels(estimator, X, Y.shape[1])
            except (ValueError, TypeError, IndexError) as error:
                errors.append(error)
            else:
                self.estimator_, self._options = estimator, {} if is_stock(estimator) else options
                return
        raise errors[0]

    def _conventions(self, n_labels: int) -> list[tuple[Any, dict[str, Any]]]:
        """List the ways to make the first call. Nothing declares which one a class wants."""
        estimator = self.estimator
        per_label = PerLabelClassifier(estimator), dict[str, Any]()
        columns = estimator, {"classes": np.arange(n_labels)}
        values = estimator, {"classes": [np.arange(2)] * n_labels}
        if isinstance(estimator, MultiOutputClassifier):
            return [values]
        if isinstance(estimator, MLPClassifier):
            return [columns if n_labels > 1 else per_label]
        classes = signature(estimator.partial_fit).parameters.get("classes")
        if classes is None:
            return [(estimator, {}), columns, values, per_label]  # **kwargs may take them
        return [columns, values, (estimator, {}), per_label]

    def _ask(self, X: Any, question: Question) -> np.ndarray:
        if not self.n_samples_seen_:
            return self._blank(X)
        return question(self.estimator_, X, self._target.n_labels)


class PipelineAdapter(Adapter):
    """Drives each step of a Pipeline, so that its scalers learn along with its model."""

    def _start(self) -> None:
        super()._start()
        self._final = as_learner(active_steps(self.estimator_)[-1][1])

    def _update(self, X: Any, Y: np.ndarray) -> None:
        for _, step in active_steps(self.estimator_)[:-1]:
            if hasattr(step, "partial_fit"):
                step.partial_fit(X, Y)
            elif not self.n_samples_seen_:
                step.fit(X, Y)
            X = step.transform(X)
        self._final.partial_fit(X, Y)
        self.estimator_.steps[-1] = self.estimator_.steps[-1][0], exposed(self._final)

    def _ask(self, X: Any, question: Question) -> np.ndarray:
        if not self.n_samples_seen_:
            return self._blank(X)
        X = copy_rows(X)  # a step may work in place
        for _, step in active_steps(self.estimator_)[:-1]:
            X = step.transform(X)
        return question(self._final, X, self._target.n_labels)
