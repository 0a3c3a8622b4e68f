"""What can be told about an estimator without running it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import signature

from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..._input.features import InputRules
from ..._support.parameters import Seed, check_instance, draw_seed
from .._classifier import StreamClassifier
from .._protocol import Estimator

ANYTHING = InputRules(raw=True)
_RELAYS = FrozenEstimator, FixedThresholdClassifier


def is_native(estimator: Estimator) -> bool:
    """Whether it is one of our learners, with no public method overridden that we would bypass."""
    return (
        isinstance(estimator, StreamClassifier)
        and type(estimator)._learner_for is not StreamClassifier._learner_for
        and all(
            getattr(type(estimator), name) is getattr(StreamClassifier, name)
            for name in ("partial_fit", "predict")
        )
    )


def is_stock(estimator: Estimator) -> bool:
    """Whether scikit-learn wrote its fitting, so that its tags can be taken at their word."""
    return any(
        base.__module__.startswith("sklearn.") and "fit" in vars(base)
        for base in type(estimator).__mro__
    )


def has_own_rule(estimator: Estimator) -> bool:
    """Whether scikit-learn did not write its `predict`, so that its parts cannot answer for it."""
    owner = next((base for base in type(estimator).__mro__ if "predict" in vars(base)), object)
    return not owner.__module__.startswith("sklearn.")


def is_trained(estimator: Estimator) -> bool:
    if isinstance(estimator, Pipeline):
        return is_trained(estimator.steps[-1][1])
    if not hasattr(estimator, "fit") or not hasattr(estimator, "__sklearn_tags__"):
        return any(name.endswith("_") for name in getattr(estimator, "__dict__", ()))
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def per_label_base(estimator: Estimator) -> Estimator:
    """Return the binary estimator inside one of scikit-learn's per-label ensembles, or None."""
    if not isinstance(estimator, MultiOutputClassifier | OneVsRestClassifier | ClassifierChain):
        return None
    base = getattr(estimator, "estimator", None)
    return estimator.base_estimator if base is None else base  # its name in scikit-learn 1.6


def active_steps(pipeline: Pipeline) -> list[tuple[str, Estimator]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]


def layers(estimator: Estimator) -> Iterator[Estimator]:
    """Yield an estimator, the one that it hands its answers over to, and so on."""
    while estimator is not None:
        yield estimator
        if isinstance(estimator, Pipeline):
            estimator = estimator.steps[-1][1]
        elif isinstance(estimator, _RELAYS) or hasattr(estimator, "refit"):  # or a search
            estimator = getattr(estimator, "estimator", None)
        else:
            estimator = per_label_base(estimator)


def is_frozen(estimator: Estimator) -> bool:
    return any(isinstance(layer, FrozenEstimator) for layer in layers(estimator))


def check_classifier(estimator: Estimator, name: str) -> None:
    check_instance(estimator, name)
    *_, innermost = layers(estimator)
    can_learn = hasattr(estimator, "fit") or hasattr(estimator, "partial_fit")
    is_other_kind = is_stock(innermost) and not is_classifier(innermost)
    if is_other_kind or not (
        can_learn and (hasattr(innermost, "predict") or hasattr(type(innermost), "predict"))
    ):
        raise TypeError(
            f"{name} must be a classifier with partial_fit or fit, and predict, got {estimator!r}."
        )


def gives_scores(estimator: Estimator) -> bool:
    methods = "predict_proba", "decision_function"
    return any(hasattr(layer, name) for layer in layers(estimator) for name in methods)


def takes_constants(estimator: Estimator, is_first_constant: bool) -> bool:
    """Whether labels that never vary leave its scores unharmed, if it can be fitted on them."""
    # After a first label that is constant, OneVsRestClassifier cuts all the others too high.
    harmed = (ClassifierChain, OneVsRestClassifier) if is_first_constant else ClassifierChain
    outermost = next(one for one in layers(estimator) if not isinstance(one, Pipeline))
    return is_stock(outermost) and not any(isinstance(one, harmed) for one in layers(estimator))


def takes(method: Callable[..., object], parameter: str) -> bool:
    return parameter in signature(method).parameters


def input_rules(estimator: Estimator) -> InputRules:
    """Say what can be refused up front. What an estimator does not declare, it judges itself."""
    if isinstance(estimator, StreamClassifier):
        rules = estimator._input_rules()
        return rules if is_native(estimator) else replace(rules, compiled=False)
    if (base := per_label_base(estimator)) is not None:
        return foreign_rules(base)
    if isinstance(estimator, Pipeline):
        return InputRules(raw=True, allow_nan=_pipeline_allows_nan(estimator))
    parameters = estimator.get_params(deep=False) if is_stock(estimator) else {"estimator": ...}
    if any(parameters.get(name) is not None for name in ("estimator", "estimators")):
        return ANYTHING
    tags = get_tags(estimator).input_tags
    return InputRules(tags.sparse, tags.allow_nan, tags.positive_only)


def foreign_rules(estimator: Estimator) -> InputRules:
    """Return the rules for calling an estimator through its public methods."""
    rules = input_rules(estimator)
    return replace(rules, compiled=False, words=False, raw=rules.raw or rules.words)


def _pipeline_allows_nan(pipeline: Pipeline) -> bool:
    *transformers, (_, final) = active_steps(pipeline)
    for _, step in transformers:
        if not (is_stock(step) and hasattr(step, "partial_fit")):
            return True  # it may fill the gaps
        if not get_tags(step).input_tags.allow_nan:
            return False
    return input_rules(final).allow_nan


def open_parameters(estimator: Estimator) -> list[tuple[str, str, object]]:
    """List the path, name and value of each parameter that may be set on a clone.

    A clone shares its frozen parts with the caller's estimator, so those are left out.
    """
    if not hasattr(estimator, "get_params") or isinstance(estimator, FrozenEstimator):
        return []
    parameters = estimator.get_params()
    frozen = [f"{path}__" for path, one in parameters.items() if isinstance(one, FrozenEstimator)]
    return [
        (path, path.rpartition("__")[2], value)
        for path, value in parameters.items()
        if not path.startswith(tuple(frozen))
    ]


def seeded_clone(estimator: Estimator, random_state: Seed) -> Estimator:
    """Clone, and seed whatever is unseeded, so that a saved model resumes exactly."""
    copy = clone(estimator, safe=False)
    parameters = open_parameters(copy)
    if unseeded := [
        path for path, name, one in parameters if name == "random_state" and one is None
    ]:
        copy.set_params(**dict.fromkeys(unseeded, draw_seed(random_state)))
    return copy
