"""Starting a stream from the wrapper's parameters, and perhaps from a trained model."""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.base import clone

from .._input import UserY
from .._input.labels import as_array, tag_lists
from .._input.schema import Schema
from .._input.space import LabelSpace
from .._rows.growing import Blocks
from .._rows.tables import Features, take
from .._support.parameters import Seed
from ..detectors import DriftDetector
from ..learners._choice import continued_learner, new_learner
from ..learners._foreign.answers import own_copy
from ..learners._foreign.static import StaticLearner
from ..learners._foreign.steps import FixedSteps
from ..learners._foreign.traits import gives_scores, is_native, seeded_clone
from ..learners._protocol import Estimator, Learner, Task
from ._alarms import Events
from ._log import ROWS_KEPT, Log
from ._loop import Stream
from ._memory import MOST_ROWS, Memory, has_text
from ._refits import Refits
from ._server import Model, Server
from ._stage import Companion, Stage
from ._threshold import Setting, Threshold
from ._trial import Trial
from ._trust import Trust
from ._watch import Watch

ROWS_FOR_REFITS, ROWS_FOR_STATIC_REFITS = 2000, 50_000
# On no more features, a second stage would take several times as long as our learner does.
FEW_FEATURES = 1024
_WIDE = 64  # dense rows with more features are kept only for refits


class Plan(NamedTuple):
    """The parameters that hold for a whole stream."""

    estimator: Estimator
    companion: Estimator | None  # "auto" stands for a second stage without one
    detector: DriftDetector
    threshold: Setting
    buffer_size: int | str
    max_retired: int
    max_events: int
    random_state: Seed
    checks_labels: bool = True
    is_static: bool = False  # even an estimator that has partial_fit learns only by refits


def new_stream(plan: Plan, schema: Schema, X: Features, n_own: int | None = None) -> Stream:
    """Build a stream whose estimator is trained on `n_own` labels, or if that is None, unfitted.

    `X` are its first rows, or None if it only holds a trained estimator until those come.
    """
    task, trained = Task.of(schema), plan.estimator
    template, threshold = (
        seeded_clone(trained, plan.random_state),
        Threshold(plan.threshold, schema.labels),
    )
    needs_scores = threshold.goal or (threshold.cuts is not None and threshold.cuts.any())
    if needs_scores and isinstance(plan.companion, str | None) and not gives_scores(template):
        raise ValueError(
            f"threshold needs predict_proba or decision_function, which {template!r} lacks."
        )
    is_fitted = n_own is not None
    fixed_steps = (
        None if X is None else FixedSteps.of(trained if is_fitted else template, X, is_fitted)
    )
    if fixed_steps is not None:
        template, trained = fixed_steps.taken_out(template), fixed_steps.taken_out(trained)
    learner: Learner
    if plan.is_static or X is None:
        learner = StaticLearner(template, task)
        if n_own is not None:
            learner.go_on_from(trained, n_own)
    elif n_own is None:
        learner = new_learner(template, task)
    else:
        learner = continued_learner(template, trained, replace(task, n_labels=n_own))
        learner.grow(schema.labels.n_labels)
    model = Model(learner, threshold)
    stage = new_stage(plan.companion, plan.random_state, plan.buffer_size, schema, model, X)
    detector = clone(plan.detector)
    detector.prepare(learner.task.n_labels, is_open=task.is_open, random_state=plan.random_state)

    n_kept = n_fitted = ROWS_FOR_STATIC_REFITS if learner.is_static else ROWS_FOR_REFITS
    if not isinstance(plan.buffer_size, str):
        n_kept = n_fitted = int(plan.buffer_size)
    elif not (schema.features.is_dense and (task.n_features or 0) > _WIDE):
        n_kept = max(n_kept, ROWS_KEPT)
    features = Blocks(n_kept)
    inputs = features if fixed_steps is None else Blocks(n_fitted)
    log = Log(features, inputs, None if stage is None else stage.memory)
    return Stream(
        Server(model, stage, fixed_steps),
        log,
        Trust(log, plan.checks_labels, is_fitted),
        Watch(detector),
        Events(log, schema, plan.max_events),
        Refits(log, n_fitted),
        Trial(plan.max_retired),
        plan.threshold,
    )


def new_stage(
    companion: Estimator | None,
    random_state: Seed,
    buffer_size: int | str,
    schema: Schema,
    model: Model,
    X: Features = None,
) -> Stage | None:
    """Return a second stage, if it would have a companion or similar rows to go by."""
    features, is_alone = schema.features, isinstance(companion, str)
    reads_text = has_text(features, X)
    is_quick = is_alone and model.learner.is_row_by_row
    is_wide = (features.n_features or 0) > FEW_FEATURES or not (features.is_dense or is_quick)
    has_words, memory = reads_text or is_wide, None
    if companion is None or (is_alone and not (has_words and schema.labels.classes is None)):
        return None
    if has_words:
        size = MOST_ROWS if isinstance(buffer_size, str) else min(int(buffer_size), MOST_ROWS)
        memory = Memory(size, reads_text, schema.labels)
    beside = None if is_alone else Companion(seeded_clone(companion, random_state))
    return Stage(beside, memory, model.threshold.for_new_model())


def labels_of(
    trained: Estimator, X: Features, y: UserY, names: list[str] | None
) -> tuple[LabelSpace, int]:
    """Return the labels of a stream that goes on from a model, and how many of them it knows.

    `X` holds checked rows to try the model on. `y` and `names` may be None.
    """
    if is_native(trained):
        space = deepcopy(own := trained._schema.labels)
        if space.names is None and y is not None and tag_lists(y) is None:
            names = names or LabelSpace.of(y).names
        if names is not None and not (own.map and names == own.names_of(own.shown).tolist()):
            space = _named(space.n_labels, space.dtype, y, names)
            space.map = own.map
        return space, own.n_labels
    answer = trained.predict(own_copy(take(X, slice(2))))
    answer = answer.toarray() if sparse.issparse(answer) else np.asarray(answer)
    is_one_label = y is not None and tag_lists(y) is None and as_array(y, "y").shape[1:] == (1,)
    if answer.ndim == 1 and not (is_one_label and LabelSpace.of(y).form == "matrix"):
        if y is not None and LabelSpace.of(y).form != "classes":
            raise ValueError(
                f"This {type(trained).__name__} was trained on one class for each row, but y has "
                "several labels. Pass an unfitted one, or call fit."
            )
        classes = getattr(trained, "classes_", y)
        if classes is None:
            raise ValueError("The model has no classes_, so from_fitted needs its history in y.")
        space = LabelSpace.of_classes(classes)
        return space, space.n_labels
    width = answer.shape[1] if answer.ndim == 2 else 1
    return _named(width, answer.dtype if answer.dtype.kind in "biuf" else np.int64, y, names), width


def _named(width: int, dtype: DTypeLike, y: UserY, names: list[str] | None) -> LabelSpace:
    given = None if y is None else LabelSpace.of(y)
    if names is not None:
        if len(names) != width or len(set(names)) != width:
            raise ValueError(
                f"label_names must give the model's {width} labels {width} distinct names."
            )
    elif given is not None and given.form == "tags":
        names = sorted(given.encode(y).new_names)  # the order of scikit-learn's MultiLabelBinarizer
        if len(names) != width:
            raise ValueError(
                f"The model predicts {width} labels, but y holds {len(names)} tags. Give "
                "from_fitted the label_names of the model's columns."
            )
    elif given is not None:
        if given.n_labels < width:
            raise ValueError(f"The model predicts {width} labels, but y has {given.n_labels}.")
        return given
    if given is None:
        return LabelSpace("matrix", width, names, dtype)
    return LabelSpace(given.form, width, names, given.dtype)
