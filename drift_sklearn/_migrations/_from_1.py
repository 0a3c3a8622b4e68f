"""From format 1, which pickled each object's attributes, to what is read of format 2."""

from copy import copy
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputClassifier

from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .._saving import KIND, Plain
from ..detectors import CSDD, LD3, AnyOf, DriftDetector, LabelScan
from ..learners import NaiveBayesChain, OnlineLogistic, PerLabelClassifier
from ..learners._choice import new_learner
from ..learners._foreign.traits import active_steps, seeded_clone
from ..learners._protocol import Estimator, Task
from ..reporting import Archive
from ..wrapper import DriftAwareMultiLabel
from ..wrapper._schedule import Schedule

Old = Any  # an object of a private class of format 1, with nothing but its attributes
_NUMBERS = count()
_SCORE_IF_PREDICTED = 2.0  # format 1 kept no scores


def migrate(cls: Any, state: Plain) -> Plain:
    parameters = {name: state.pop(name) for name in cls._get_param_names() if name in state}
    del state["_format_version"]
    if cls is DriftAwareMultiLabel:
        parameters = cls().get_params(deep=False) | parameters
    if issubclass(cls, DriftDetector):
        state = _detector(cls, parameters, state)
    elif "n_samples_seen_" in state:
        schema = _schema(state)
        if issubclass(cls, DriftAwareMultiLabel):
            learned = {"from_fitted_": False, "_is_standing_by": False, "_threshold_in_use": 0.5}
            state = learned | {"_learner": _stream(state["_stream"], schema)}
        else:
            state = {"_learner": _learner(cls(**parameters), state)}
        state["_schema"] = schema
    return {"parameters": parameters, "learned": state}


def _part(kind: str, **state: object) -> Plain:
    return {KIND: kind, "number": next(_NUMBERS), "state": state}


def _latest(history: Old) -> np.ndarray:
    return history._rows[: history._size]


def _detector(cls: Any, parameters: Plain, state: Plain) -> Plain:
    names, n_labels = state.pop("_names", None), state.get("_n_labels")
    if issubclass(cls, AnyOf) and "detectors_" in state:
        state = {"n_rows_seen_": 0, "_space": None} | state
    if n_labels is None or "n_rows_seen_" not in state:
        return state
    if issubclass(cls, AnyOf):
        _wake(state["detectors_"], n_labels)
    elif issubclass(cls, LD3 | CSDD | LabelScan):
        state = _read_again(cls(**parameters).prepare(n_labels), state)
    return state | {"_space": _label_space("matrix", n_labels, names)}


def _read_again(detector: Any, old: Plain) -> Plain:
    """These detectors now count more, so a new one reads the rows that were in the windows."""
    if isinstance(detector, CSDD):
        detector._scores.extend(_latest(old["_scores"]))
        detector._sums, detector._n_since_start = old["_sums"], old["_n_since_start"]
    elif len(rows := _latest(old["_rows"])):
        if isinstance(detector, LabelScan):
            rows = np.unpackbits(rows, axis=1, count=old["_n_labels"], bitorder="little")
        sets, scratch = SparseRows.from_mask(rows), np.empty(len(rows))
        unarmed = np.zeros(len(rows), np.uint8)
        detector._frequencies.read(sets, unarmed, np.empty(len(rows), bool), scratch)
        if isinstance(detector, LD3):
            detector._rule.read(sets, scratch)
            detector._rule.correlations.extend(_latest(old["_correlations"]))
    if isinstance(detector, LD3):
        detector._rule.n_rows = old["_n_since_start"]
        detector._rule.armed_until = int(old["_status"][0])
    return detector._attributes() | {"n_rows_seen_": old["n_rows_seen_"]}


def _wake(detectors: list[tuple[str, DriftDetector]], n_labels: int) -> None:
    """Start the detectors that had yet to see a row."""
    for _, detector in detectors:
        if hasattr(detector, "detectors_"):
            _wake(detector.detectors_, n_labels)
        elif not hasattr(detector, "n_rows_seen_"):
            detector.prepare(n_labels)


def _label_space(
    form: str, n_labels: int, names: Old, dtype: str = "<i8", classes: Old = None
) -> Plain:
    fields = {"names": names and list(names), "classes": classes, "keeps_probabilities": False}
    return _part("label space", form=form, n_labels=n_labels, dtype=dtype, **fields)


def _features(old: Old) -> Plain:
    kept = "owner", "names", "has_text_names", "library", "dtype", "n_features"
    return _part(
        "feature schema",
        **{name: getattr(old, name) for name in kept},
        rules=_part("input rules", words=False, **vars(old.rules)),
        form="text" if old.is_text else "frame" if old.library else "numbers",
        text_columns=[],
        is_dense=True,
    )


def _schema(state: Plain) -> Plain:
    old = state["_target"]
    if old.is_single_label:
        labels = _label_space("classes", old.n_labels, map(str, old.classes), classes=old.classes)
    else:
        labels = _label_space("matrix", old.n_labels, old.names, old.classes.dtype.str)
    clock = _part("clock", origin=None)
    return _part("schema", features=_features(state["_features"]), labels=labels, clock=clock)


def _common(template: Estimator, state: Plain) -> Plain:
    """Return what every learner has."""
    target, n_features = state["_target"], state["_features"].n_features
    task = Task(
        target.n_labels, target.classes if target.is_single_label else None, False, n_features
    )
    return {"template": template, "task": task, "n_seen": state["n_samples_seen_"]}


def _learner(template: Estimator, state: Plain) -> Plain:
    common = _common(template, state)
    if isinstance(template, OnlineLogistic):
        return _logistic(common, *state["_state"])
    if isinstance(template, NaiveBayesChain):
        arrays = {name: state[f"_{name}"] for name in ("counts", "means", "squares")}
        return _part("naive Bayes learner", **common, **arrays)
    if isinstance(template, PerLabelClassifier):
        return _per_label(common, state["estimators_"], state["order_"], None)
    return _windowed(common, state)


def _logistic(common: Plain, *arrays: np.ndarray) -> Plain:
    weights, squares, moments, centred, rates, recency = arrays
    lists, n_centred = np.zeros((len(moments) + 2, 2, 2), np.int32), centred[-1]
    lists[0, 0, 0], lists[1 : n_centred + 1, 0] = n_centred, centred[:n_centred, np.newaxis]
    # Each feature's estimates now have a weight, which was its count of non-zeros.
    moments = np.column_stack([moments, moments[:, 1], np.zeros((len(moments), 2))])
    scaler = _part("scaler", vocabulary=None, moments=moments, centred=lists)
    table, n_labels = np.array([weights, squares]), common["task"].n_labels
    rates = np.vstack([rates, np.full(rates.shape[1], common["n_seen"])])
    return _part(
        "logistic learner",
        **common,
        encoder=_part("encoder", text_columns=[], numeric_columns=[], words=None, scaler=scaler),
        weights=_part("dense weights", table=table, n_joined=n_labels, loss=0.0),
        recent_labels=_part("recent labels", rates=rates, weight=recency),
    )


def _per_label(
    common: Plain, estimators: list[Estimator], order: np.ndarray, shell: Estimator
) -> Plain:
    template = common["template"]
    return _part(
        "per-label learner",
        **common,
        shell=shell,
        base=seeded_clone(template.estimator, template.random_state),
        is_chained=hasattr(template, "order") and common["task"].classes is None,
        order=order,
        estimators=estimators,
        is_started=np.full(len(order), common["n_seen"] > 0),
    )


def _windowed(common: Plain, state: Plain) -> Plain:
    template, is_fitted = common["template"], state["_frequencies"] is not None
    outputs = state["_varying"] if is_fitted else np.empty(0, int)
    model = _part(
        "static learner",
        **common | {"template": seeded_clone(template.estimator, template.random_state)},
        n_own_labels=None,
        estimator=state["estimator_"] if is_fitted else None,
        outputs=outputs,
        is_stand_in=np.diff(outputs, prepend=-1) == 0,
        frequencies=state["_frequencies"] if is_fitted else np.empty(0),
        classes=None,
        n_fitted=state["_n_fitted"],
    )
    rows = _buffered(state["_window"])
    blocks = [_plain(rows, weight=None, position=np.zeros(len(rows), np.int64))] if rows else []
    counts = {"n_new": state["_n_new"], "n_refits": state["n_refits_"]}
    return _part("windowed learner", **common, model=model, window={"blocks": blocks}, **counts)


def _adapted(old: Old) -> object:
    """Return the learner of one of the wrapper's models, which may have been an adapter."""
    if hasattr(old, "_learner"):
        return old._learner
    common, fitted = _common(old.estimator, old.__dict__), old.estimator_
    if not old.n_samples_seen_:
        return new_learner(old.estimator, common["task"])
    if type(old).__name__ == "PipelineAdapter":
        final = old._final
        features = (
            final._schema.features if hasattr(final, "_schema") else _features(final._features)
        )
        steps = {"transformers": active_steps(fitted)[:-1], "final": _adapted(final)}
        return _part("pipeline learner", **common, **steps, features=features, is_started=True)
    if isinstance(fitted, PerLabelClassifier):
        return fitted._learner
    if isinstance(fitted, MultiOutputClassifier):
        shell, estimators = copy(fitted), fitted.estimators_
        shell.estimators_ = [None] * len(estimators)
        common["template"] = PerLabelClassifier(old.estimator.estimator)
        return _per_label(common, estimators, np.arange(len(estimators)), shell)
    whole = {"start": 0, "stop": common["task"].n_labels, "form": "matrix", "options": old._options}
    return _part("incremental learner", **common, parts=[{"estimator": fitted} | whole])


def _buffered(buffer: Old) -> Rows | None:
    blocks = []
    for X, Y in buffer._blocks:
        if type(X).__name__ == "SparseRows":
            kept = slice(X.bounds[0], X.bounds[-1])
            X = SparseRows(X.values[kept], X.indices[kept], X.bounds - X.bounds[0], X.shape[1])
        blocks.append(Rows(len(Y), X=X, labels=SparseRows.from_mask(Y)))
    return Rows.join(blocks) if blocks else None


def _plain(rows: Rows, **more: object) -> Plain:
    return _part("rows", **vars(rows), **more)


def _stored(record: Old, buffered: Rows | None) -> list[Plain]:
    """Join the record of what was served with the buffer of features. Either may be longer."""
    if buffered is None:
        return []
    positions = _latest(record._positions)
    bits = np.unpackbits(_latest(record._bits), axis=1, count=2 * record._n_labels)
    predicted, true = (SparseRows.from_mask(half) for half in np.hsplit(bits, 2))
    scores = copy(predicted)
    scores.values = np.full(len(predicted.indices), _SCORE_IF_PREDICTED, np.float32)
    served = {"predicted": predicted, "scores": scores, "tested": predicted}
    rows = Rows(len(true), labels=true, position=positions, **served)
    if (n_older := len(buffered) - len(rows)) > 0:
        older = buffered[:n_older].replace(X=None, is_unscored=np.ones(n_older, bool))
        rows = Rows.join([older.replace(position=positions[0] - np.arange(n_older, 0, -1)), rows])
    n_bare = len(rows) - len(buffered)
    return [_plain(rows[:n_bare]), _plain(rows[n_bare:], X=buffered.X)]


def _stream(old: Old, schema: Plain) -> Plain:
    adaptation, labels = old.adaptation, schema["state"]["labels"]["state"]
    _wake([("", old.detector)], labels["n_labels"])
    cuts, floor = (np.zeros(1, np.float32), -4.0) if labels["classes"] is None else (None, -np.inf)
    cutoff, made = _part("cutoff", cuts=cuts, floor=floor), dict[int, Plain]()

    def model(learner: Old) -> Plain:
        new = _part("model", learner=_adapted(learner), cutoff=cutoff, first_position=0)
        return made.setdefault(id(learner), new)

    def case(event: Old) -> Plain:
        due = next((due for one, due in old._waiting if one is event), 0)
        return made.setdefault(id(event), _case(event, due))

    challengers = [
        _part(
            "challenger",
            model=model(one.learner),
            case=case(trial.event),
            outcome="reverted" if is_return else "promoted" if one.origin is None else "restored",
            origin=None if one.origin is None else model(one.origin),
            bet=_part("bet"),
        )
        for trial, is_return in ((adaptation.challenge, False), (adaptation.probation, True))
        for one in (trial.challengers if trial else ())
    ]
    trial = {"max_retired": adaptation._max_retired, "retired": [*map(model, adaptation.retired)]}
    keys, positions = old._ledger._waiting.T
    ledger = _part("ledger", rows=np.zeros((0, 4), np.int64), n_rows=old._ledger.n_rows, cursor=-1)
    inherited, capacity = {"keys": keys, "positions": positions}, adaptation.buffer.capacity
    journal = {"cases": [*map(case, old.events)], "n_listed": len(old.events), "schema": schema}
    journal["diagnosis"] = {"unexplained_from": old._diagnosis._unexplained_from}
    return _part(
        "stream",
        server=_part("server", model=model(adaptation.serving), blend=None, since=0),
        detector=old.detector,
        store={
            "blocks": _stored(old._record, _buffered(adaptation.buffer)),
            "buffer_size": capacity,
        },
        intake={"ledger": ledger, "pending": {"rows": None}, "inherited": inherited},
        archive=Archive(),
        journal=journal | {"max_events": old._max_events, "n_dismissed": old.n_dismissed},
        adaptation={
            "refitter": {"most_rows": capacity, "n_new_rows": 0},
            "trial": _part("trial", **trial, challengers=challengers),
            "waiting": [case(event) for event, _ in old._waiting],
        },
        is_bursty=False,
        schedule=_part("schedule", **vars(Schedule()), n_seen=old.n_learned),
    )


def _case(event: Old, due: int) -> Plain:
    return _part(
        "case",
        event=replace(event, changes=tuple(map(replace, event.changes))),  # with the newer fields
        is_listed=True,
        due=due,
        start=event.start,
        index=event.index,
        first_scored=event.index + 1,
        is_weighed=False,
        do_old_rows_mislead=False,
        counts=np.zeros((2, 3), np.int64),
    )
