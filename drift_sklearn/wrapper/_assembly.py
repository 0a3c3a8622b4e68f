"""Putting a stream together from the wrapper's parameters."""

from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import clone

from .._input.features import FeatureSchema
from .._input.schema import Schema
from .._rows.store import RowStore
from ..detectors import DriftDetector
from ..learners._choice import continued_learner, new_learner
from ..learners._foreign.static import StaticLearner
from ..learners._foreign.traits import draw_seed, gives_scores, is_native, seeded_clone
from ..learners._protocol import Learner, Task
from ._blend import Blend
from ._companion import Companion
from ._server import Model, Server
from ._stream import ROWS_KEPT, Stream
from ._threshold import make_cutoff
from ._trained import labels_of

ROWS_FOR_REFITS, ROWS_FOR_STATIC_REFITS = 2000, 50_000
_WIDE = 64  # dense rows with more features are kept only for refits


class Plan(NamedTuple):
    estimator: Any
    companion: Any
    detector: DriftDetector
    threshold: Any
    buffer_size: int | str
    max_retired: int
    max_events: int
    random_state: Any
    refits_from_scratch: bool = False  # even an estimator that has partial_fit


def schema_for_trained(
    trained: Any, features: FeatureSchema, X: Any, y: Any, names: Any
) -> tuple[Schema, int]:
    """Return the schema of a stream that goes on from a model, and how many labels that knows."""
    if is_native(trained):
        vars(features).update(vars(trained._schema.features), owner=features.owner)
    labels, n_own = labels_of(trained, features.check(X), y, names)
    return Schema(features, labels), n_own


def assemble(plan: Plan, schema: Schema, n_own: int | None, is_idle: bool = False) -> Stream:
    """Build a stream whose estimator is trained on `n_own` labels, or if that is None, unfitted.

    An idle one only holds a trained estimator, whose input and labels are not known yet.
    """
    task, template = Task.of(schema), seeded_clone(plan.estimator, plan.random_state)
    cutoff = make_cutoff(plan.threshold, schema.labels)
    if (
        cutoff.cuts is not None
        and (cutoff.is_tuned or cutoff.cuts.any())
        and not gives_scores(template)
        and plan.companion is None
    ):
        raise ValueError(
            f"threshold needs predict_proba or decision_function, which {template!r} lacks."
        )
    learner: Learner
    if is_idle or plan.refits_from_scratch:
        learner = StaticLearner(template, task)
        if is_idle or n_own is not None:
            learner.go_on_from(plan.estimator, n_own or 0)
    elif n_own is None:
        learner = new_learner(template, task)
    else:
        learner = continued_learner(template, plan.estimator, replace(task, n_labels=n_own))
        if n_own < task.n_labels:
            learner.grow(task.n_labels)
    blend = None
    if plan.companion is not None:
        blend = Blend(Companion(seeded_clone(plan.companion, plan.random_state)))
    detector = clone(plan.detector)
    detector._seed(lambda: draw_seed(plan.random_state))
    detector._begin(schema.labels)

    n_kept = n_fitted = ROWS_FOR_STATIC_REFITS if learner.is_static else ROWS_FOR_REFITS
    if not isinstance(plan.buffer_size, str):
        n_kept = n_fitted = int(plan.buffer_size)
    elif not (schema.features.is_dense and (task.n_features or 0) > _WIDE):
        n_kept = max(n_kept, ROWS_KEPT)
    server, store = Server(Model(learner, cutoff), blend), RowStore(ROWS_KEPT, n_kept)
    return Stream(schema, server, detector, store, n_fitted, plan.max_retired, plan.max_events)
