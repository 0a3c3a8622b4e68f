"""Format 1's schemas, buffers and learners."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputClassifier

from .._input.features import FeatureSchema, InputRules
from .._input.schema import Schema
from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.sparse import SparseRows
from ..learners import NaiveBayesChain, OnlineLogistic, PerLabelClassifier
from ..learners._choice import continued_learner, new_learner
from ..learners._foreign.incremental import IncrementalLearner
from ..learners._foreign.traits import active_steps
from ..learners._logistic._dense_weights import DenseWeights
from ..learners._logistic._encoder import Encoder
from ..learners._logistic._scaler import NONZEROS, WEIGHT
from ..learners._protocol import Learner, Task

# Attributes that are now properties, or that live in a learner.
_MOVED = (
    *("n_samples_seen_", "classes_", "n_features_in_", "feature_names_in_", "_features", "_target"),
    *("_state", "_counts", "_means", "_squares", "order_", "estimators_", "_stream"),
    *(
        "_template",
        "_window",
        "_frequencies",
        "_varying",
        "_n_fitted",
        "_n_new",
        "n_refits_",
        "estimator_",
    ),
)


def keep_the_rest(estimator: Any, state: dict[str, Any]) -> None:
    vars(estimator).update({name: one for name, one in state.items() if name not in _MOVED})


def schema_of(state: dict[str, Any]) -> Schema:
    old, target = state["_features"], state["_target"]
    features = FeatureSchema(None, InputRules(**vars(old.rules)), old.owner)
    for name in ("names", "has_text_names", "library", "dtype", "n_features"):
        setattr(features, name, getattr(old, name))
    features.form = "text" if old.is_text else "frame" if old.library else "numbers"
    if target.is_single_label:
        return Schema(features, LabelSpace.of_classes(target.classes))
    names = target.names and list(target.names)
    return Schema(features, LabelSpace("matrix", target.n_labels, names, target.classes.dtype))


def rows_of(buffer: Any) -> Rows | None:
    blocks = []
    for X, Y in buffer._blocks:
        if type(X).__name__ == "SparseRows":
            entries = slice(X.bounds[0], X.bounds[-1])
            X = SparseRows(
                X.values[entries], X.indices[entries], X.bounds - X.bounds[0], X.shape[1]
            )
        blocks.append(Rows(len(Y), X, SparseRows.from_mask(Y)))
    return Rows.join(blocks) if blocks else None


def migrate_learner(estimator: Any, state: dict[str, Any]) -> None:
    keep_the_rest(estimator, state)
    if "n_samples_seen_" not in state:
        return
    schema = schema_of(state)
    learner = clone(estimator)._learner_for(Task.of(schema))
    learner.n_seen = state["n_samples_seen_"]
    if isinstance(estimator, OnlineLogistic):
        _fill_logistic(learner, *state["_state"])
    elif isinstance(estimator, NaiveBayesChain):
        learner.counts, learner.means, learner.squares = (
            state["_counts"],
            state["_means"],
            state["_squares"],
        )
    elif isinstance(estimator, PerLabelClassifier):
        learner.estimators, learner.order = state["estimators_"], state["order_"]
        learner.is_started[:] = learner.n_seen > 0
    else:
        _fill_windowed(learner, state)
    estimator._adopt(schema, learner)


def _fill_logistic(learner: Any, *arrays: np.ndarray) -> None:
    weights, squares, moments, centred, rates, recency = arrays
    learner.encoder, learner.weights = Encoder(learner.task, is_small=True), DenseWeights(0, 0)
    learner.weights.table, learner.weights.n_joined = (
        np.array([weights, squares]),
        learner.task.n_labels,
    )
    scaler = learner.encoder.scaler
    scaler.moments[:, :4], scaler.moments[:, WEIGHT] = moments, moments[:, NONZEROS]
    scaler.centred[0, 0, 0] = n_centred = centred[-1]
    scaler.centred[1 : n_centred + 1, 0] = centred[:n_centred, np.newaxis]
    learner.recent_labels.rates = np.vstack([rates, np.full(rates.shape[1], learner.n_seen)])
    learner.recent_labels.weight = recency


def _fill_windowed(learner: Any, state: dict[str, Any]) -> None:
    learner.n_new, learner.n_refits, model = state["_n_new"], state["n_refits_"], learner.model
    if (rows := rows_of(state["_window"])) is not None:
        learner.window.append(rows.but(position=np.full(len(rows), -1)))
    if state["_frequencies"] is not None:
        model.frequencies, model.n_fitted = state["_frequencies"], state["_n_fitted"]
        model.estimator, model.outputs = state["estimator_"], state["_varying"]
        model.is_stand_in, model.classes = np.diff(model.outputs, prepend=-1) == 0, None


def learner_of(old: Any) -> Learner:
    """Return the learner of one of the wrapper's models, which may have been an adapter."""
    if hasattr(old, "_learner"):
        return old._learner
    task, template, fitted = Task.of(schema_of(vars(old))), old.estimator, old.estimator_
    learner: Any
    if not old.n_samples_seen_:
        return new_learner(template, task)
    if type(old).__name__ == "PipelineAdapter":
        learner = new_learner(template, task)
        learner.transformers, learner.final = active_steps(fitted)[:-1], learner_of(old._final)
        is_migrated = hasattr(old._final, "_schema")
        learner.features = (
            old._final._schema if is_migrated else schema_of(vars(old._final))
        ).features
        learner.is_started = True
    elif isinstance(fitted, PerLabelClassifier) and fitted is not template:
        learner = fitted._learner
    elif isinstance(fitted, MultiOutputClassifier):
        learner = continued_learner(template, fitted, task)
    else:
        learner = IncrementalLearner(template, task)
        learner.go_on_from(fitted, task.n_labels, "matrix")
        learner.parts[0]["options"] = old._options
    learner.n_seen = old.n_samples_seen_
    return learner
