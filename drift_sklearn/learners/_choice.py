"""Which learner drives which estimator."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from .._input.features import InputRules
from .._saving import own_arrays
from ._chain import IncrementalChain, PerLabelClassifier
from ._foreign.incremental import IncrementalLearner
from ._foreign.per_label import PerLabelLearner
from ._foreign.pipeline import PipelineLearner
from ._foreign.static import StaticLearner
from ._foreign.steps import can_learn_in_batches, leaves
from ._foreign.traits import (
    active_steps,
    foreign_rules,
    has_own_rule,
    input_rules,
    is_frozen,
    is_native,
    is_stock,
    layers,
    per_label_base,
)
from ._protocol import Estimator, Learner, Task


def is_incremental(estimator: Estimator) -> bool:
    """Whether it can learn batch by batch."""
    if is_frozen(estimator):
        return False
    # These are taken apart to learn, which would bypass the `predict` of a subclass.
    is_taken_apart = isinstance(estimator, Pipeline | ClassifierChain | OneVsRestClassifier)
    if is_taken_apart and has_own_rule(estimator):
        return False
    if isinstance(estimator, Pipeline):
        *transformers, final = (step for _, step in active_steps(estimator))
        parts = (leaf for step in transformers for leaf in leaves(step))
        return all(map(can_learn_in_batches, parts)) and is_incremental(final)
    if isinstance(estimator, ClassifierChain) and (estimator.cv, estimator.chain_method) != (
        None,
        "predict",
    ):
        return False
    base = per_label_base(estimator)
    base = estimator if base is None else base
    needs_all_rows = is_stock(base) and getattr(base, "class_weight", None) == "balanced"
    return hasattr(base, "partial_fit") and not needs_all_rows


def _without_early_stopping(estimator: Estimator) -> Estimator:
    """Switch it off in place, since `partial_fit` refuses it."""
    for layer in layers(estimator):
        parts = getattr(layer, "estimators_", ()) if per_label_base(layer) is not None else ()
        for part in parts:
            _without_early_stopping(part)
        if is_stock(layer) and getattr(layer, "early_stopping", False):
            layer.early_stopping = False
            if getattr(layer, "best_loss_", 0) is None:  # an MLP tracked its score instead
                layer.best_loss_ = np.inf
    return estimator


def rules_for(estimator: Estimator, is_trained: bool = False) -> InputRules:
    """Say how `X` reaches an estimator. One that was trained on frames must go on getting them."""
    if is_native(estimator):
        return input_rules(estimator)
    rules = foreign_rules(estimator)
    has_names = any(hasattr(layer, "feature_names_in_") for layer in layers(estimator))
    keeps_frames = not is_incremental(estimator) or (is_trained and has_names)
    is_chain = isinstance(estimator, ClassifierChain) and is_incremental(estimator)
    return replace(rules, raw=(rules.raw or keeps_frames) and not is_chain)


def new_learner(template: Estimator, task: Task) -> Learner:
    """Return a learner for an unfitted estimator, which it may keep."""
    if is_native(template):
        template._check_parameters()
        learner: Learner = template._learner_for(task)
        return learner
    if not is_incremental(template):
        return StaticLearner(template, task)
    template = _without_early_stopping(clone(template, safe=False))
    if isinstance(template, Pipeline):
        # The last step is made anew once it is known what the transformers give it.
        final = new_learner(template.steps[-1][1], replace(task, n_features=1, text_columns=()))
        return PipelineLearner(template, task, final)
    base = per_label_base(template)
    if isinstance(template, ClassifierChain):
        chain = IncrementalChain(base, order=template.order, random_state=template.random_state)
        return PerLabelLearner(chain, task, template)
    is_bare = task.classes is not None and (
        base is None or isinstance(template, OneVsRestClassifier)
    )
    is_whole = isinstance(template, MLPClassifier) or (
        isinstance(template, MultiOutputClassifier) and has_own_rule(template)
    )
    if is_bare or is_whole or not is_stock(template):
        return IncrementalLearner(template, task)
    if base is None:
        return PerLabelLearner(PerLabelClassifier(template), task)
    return PerLabelLearner(PerLabelClassifier(base), task, template)


def continued_learner(template: Estimator, trained: Estimator, task: Task) -> Learner:
    """Return a learner that goes on from a copy of `trained`, which knows the task's labels."""
    if not is_frozen(trained):
        trained = own_arrays(deepcopy(trained))
    if is_native(trained):
        return trained._learner
    learner: Any = new_learner(template, task)
    if isinstance(learner, StaticLearner):
        learner.go_on_from(trained, task.n_labels)
        return learner
    trained = _without_early_stopping(trained)
    if isinstance(learner, PipelineLearner):
        learner.transformers, learner.is_started = active_steps(trained)[:-1], True
        learner.final = continued_learner(template.steps[-1][1], trained.steps[-1][1], task)
    elif isinstance(learner, IncrementalLearner):
        learner.go_on_from(trained, task.n_labels, "matrix" if task.classes is None else "classes")
    else:
        learner.go_on_from(trained)
    return learner
