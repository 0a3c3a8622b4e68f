"""From format 2 to format 3, in which one log holds the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._rows.record import Rows
from .._rows.scores import no_scores
from .._rows.sparse import SparseRows
from .._saving import KIND, Component, Plain, from_plain, to_plain
from ..detectors import AnyOf, DriftDetector, RiverDetector
from ..learners._logistic._scaler import MOST_TAILS
from ..wrapper._bet import Bet
from ..wrapper._index import WAITING
from ..wrapper._trust import Trust
from ._events_from_2 import as_event, as_followup, upkeep_for
from ._stage_from_2 import add_stage, as_stage, as_stage_inputs
from ._words_from_2 import with_todays_words

_NEVER = 2**62
_SERVED = (
    "position",
    "time",
    "scores",
    "predicted",
    "stage_inputs",
    "is_unscored",
    "statistic",
    "cut",
    "is_monitored",
)
_LABELLED = "position", "id", "labels", "is_partial", "known", "weight", "tested", "stands_for"


def migrate(cls: type, state: Plain) -> Plain:
    learned = _convert(state["learned"], {})
    if issubclass(cls, DriftDetector) and not issubclass(cls, AnyOf) and learned.get("_space"):
        learned["_is_open"] = learned["_space"]["form"] == "tags"
    if issubclass(cls, AnyOf) and learned.pop("n_rows_seen_", None) is None:
        learned.pop("detectors_", None)
    if issubclass(cls, RiverDetector):
        learned["_seed"] = {}
    if cls.__name__ == "DriftAwareMultiLabel":
        learned["check_labels"], learned["min_precision"] = True, None
        if "_learner" in learned:
            add_stage(learned["_learner"], state["parameters"])
    if cls.__name__ == "OnlineLogistic":
        learned["tokenizer"] = None
    if "_threshold_in_use" in learned:
        learned["_learner"]["threshold"] = learned.pop("_threshold_in_use")
    parts = {name: one for name, one in learned.items() if _is_component(one)}
    others = {name: one for name, one in learned.items() if name not in parts}
    return {"attributes": state["parameters"] | from_plain(others, {}), "parts": parts}


def _is_component(value: object) -> bool:
    return type(value) is dict and value.get(KIND) in Component.kinds


def _convert(value: Any, done: dict[int, Plain]) -> Any:
    """Rewrite each component after those inside it. Format 2 numbered them, to refer back."""
    if type(value) in (list, tuple):
        return type(value)([_convert(item, done) for item in value])
    if type(value) is not dict:
        return value
    if KIND not in value:
        return {key: _convert(item, done) for key, item in value.items()}
    if "number" not in value:  # a date or a packed array
        return from_plain(value, {})
    if value["number"] not in done:
        fields = {KIND: value[KIND]} | _convert(value["state"], done)
        done[value["number"]] = _CHANGES.get(value[KIND], dict)(fields)
    return done[value["number"]]


def _part(kind: str, **fields: object) -> Plain:
    return {KIND: kind, **fields}


def _only(old: Plain, *names: str) -> Plain:
    return {name: old[name] for name in names}


def _without(old: Plain, *names: str) -> Plain:
    return {name: one for name, one in old.items() if name not in names}


def _features(old: Plain) -> Plain:
    """It refused all text outside its text columns, so the others hold numbers."""
    column_types = [None] * len(old["names"]) if old["library"] else []
    texts = old["text_columns"] if old["rules"]["words"] else []
    return old | {"column_types": column_types, "shortfalls": dict.fromkeys(texts, _NEVER)}


def _threshold(old: Plain) -> Plain:
    goal = {"micro tuner": "f1_micro", "macro tuner": "f1_macro"}.get(old[KIND])
    untuned = _part("threshold", counts=np.zeros((2, 202)), n_rows=0)
    untuned |= {"label_counts": np.zeros((0, 2, 42), "f4"), "label_cuts": np.zeros(0, "f4")}
    return untuned | _without(old, KIND, "observed", "n_new_rows") | {"goal": goal}


def _bet(old: Plain) -> Plain:
    """Its wealth came from stakes that were too high, so the bet begins again."""
    return _part("bet", **vars(Bet()))


def _windowed(old: Plain) -> Plain:
    """Its rows were filed under their ids, as positions."""
    window = [
        _part("rows", **_only(rows, "size", "X", "labels", "weight"), id=rows["position"])
        for rows in old["window"]["blocks"]
        if rows["X"] is not None
    ]
    return old | {"window": window}


def _with_tails(old: Plain) -> Plain:
    """Its scaler's tails are new, and take the first slots."""
    encoder, weights = old["encoder"] | {"mixed_columns": []}, old["weights"]
    n_numbers = (from_plain(old["task"], {}).n_features or 0) - len(encoder["text_columns"])
    n_tails = min(2 * n_numbers, MOST_TAILS)
    encoder["n_number_slots"] = n_numbers + n_tails
    encoder["scaler"] = encoder["scaler"] and encoder["scaler"] | {"n_tails": n_tails}
    encoder["words"] = encoder["words"] and encoder["words"] | {"first_slot": n_numbers + n_tails}
    if weights[KIND] == "dense weights":
        moved = {"table": np.pad(weights["table"], ((0, 0), (n_tails, 0), (0, 0)))}
    else:
        moved = {"sizes": np.insert(weights["sizes"], [1] * n_tails, 0)}
    return old | {"encoder": encoder, "weights": weights | moved}


def _stream(old: Plain) -> Plain:
    log, n_seen = _log(old), old["schedule"]["n_seen"]
    server, journal, adaptation = old["server"], old["journal"], old["adaptation"]
    refitter = adaptation["refitter"]
    events = _part("events", log=log, listed=journal["cases"], waiting=adaptation["waiting"])
    events |= _only(journal, "schema", "max_events", "n_listed", "n_dismissed")
    events |= _only(journal["diagnosis"], "unexplained_from")
    events |= {"upkeep": upkeep_for(log, journal["schema"], n_seen), "has_fit_failed": False}
    watch = _part("watch", read_to=log["n_ticks"], has_seen_bursts=old["is_bursty"])
    refits = _part("refits", log=log, fitted_at=n_seen - refitter["n_new_rows"])
    stage = server["blend"] and as_stage(server["blend"], server["blend_cutoff"])
    return _part(
        "stream",
        trust=_trust(log),
        server=_without(server, "blend", "blend_cutoff")
        | {"stage": stage, "fixed_steps": None, "precision": None},
        log=log,
        watch=watch | _only(old, "detector"),
        events=events,
        refits=refits | _only(refitter, "most_rows"),
        trial=_without(adaptation["trial"], "served", "odds"),
        schedule=_without(old["schedule"], "n_seen"),
        policy=None,  # the wrapper sets these two from its parameters
        batch_size=None,
        reviewed_to=log["n_ticks"],
        tuned_to=log["n_ticks"],
        id_doubt=(0, 0.0, 0),
    )


def _trust(log: Plain) -> Plain:
    """Every label has been believed so far."""
    trust: Plain = to_plain(Trust(None, True, False), {})  # type: ignore[arg-type]
    return (
        trust | {"log": log} | {part: trust[part] | {"log": log} for part in ("sample", "copies")}
    )


def _log(stream: Plain) -> Plain:
    store, intake, n_seen = stream["store"], stream["intake"], stream["schedule"]["n_seen"]
    nothing, n_ticks = SparseRows.empty(0), intake["ledger"]["n_rows"] + n_seen
    empty = Rows(0, position=np.empty(0, np.int64), scores=no_scores(0), predicted=nothing)
    blocks, waiting = from_plain([store["blocks"], intake["pending"]["rows"]], {})
    for rows in filter(None, [*blocks, waiting]):
        rows.stage_inputs = as_stage_inputs(vars(rows).pop("blend_inputs", None))
    X = blocks[-1].X if blocks else None
    labelled = Rows.join(
        [empty.replace(labels=nothing, tested=nothing), *(one.replace(X=None) for one in blocks)]
    )
    if labelled.weight is not None:  # reports counted each row once, as the archive still does
        labelled.stands_for = 1 / np.where(labelled.weight > 0, labelled.weight, 1)
    served = Rows.join([labelled, waiting or empty]).in_order()
    server = stream["server"]
    # Their threshold was not kept, so that of the day of saving stands in.
    cuts = (server.get("blend_cutoff") or server["model"]["threshold"])["cuts"]
    served.is_monitored = is_waiting = ~np.isin(served.position, labelled.position)
    served.cut = np.where(is_waiting, 0 if cuts is None else cuts[-1], np.nan).astype(np.float32)
    first = n_seen - (0 if X is None else len(blocks[-1]))
    features = _part("blocks", capacity=store["buffer_size"], first=first, X=X, sizes=None)
    return _part(
        "log",
        served=_columns(served, _SERVED, tick=served.position + 1),
        labelled=_columns(labelled, _LABELLED, tick=np.arange(len(labelled)) + 1),
        features=features,
        inputs=features,
        memory=None,
        index=_index(intake, stream["journal"]["schema"]["features"]),
        archive=stream["archive"],
        n_ticks=n_ticks,
        n_dropped=n_seen - len(labelled),
        n_corrections=0,
    )


def _columns(rows: Rows, names: tuple[str, ...], tick: np.ndarray) -> Plain:
    return _part("rows", size=len(rows), tick=tick, **{name: getattr(rows, name) for name in names})


def _index(intake: Plain, features: Plain) -> Plain:
    index, older = intake["ledger"] | {KIND: "index", "older_hash": None}, intake["inherited"]
    index["forgotten"] = np.empty(0, np.int64)
    if older and len(positions := older["positions"]):
        waits, no_id = np.ones_like(positions), np.zeros_like(positions)
        rows = np.vstack([index["rows"], np.column_stack([positions, waits, older["keys"], no_id])])
        index["rows"] = rows[rows[:, 0].argsort()]
        index["older_hash"] = _part("format 1 hash", positions=positions)
    elif features["form"] in ("cells", "frame"):
        positions = index["rows"][index["rows"][:, 1] == WAITING, 0]
        columns = features["text_columns"] if features["rules"]["words"] else []
        index["older_hash"] = _part("format 2 hash", positions=positions, text_columns=columns)
    return index


_CHANGES: dict[str, Callable[[Plain], Plain]] = {
    "history": lambda old: _part("history", capacity=old["capacity"], rows=old["_rows"]),
    "frequencies": lambda old: _without(old, "n_kept"),
    "static learner": lambda old: old | {"first_rows": []},
    "feature schema": _features,
    "label space": lambda old: old | {"old_names": {}, "map": None},
    "input rules": lambda old: old | {"tokenizer": None},
    "logistic learner": lambda old: with_todays_words(_with_tails(old)),
    "windowed learner": _windowed,
    **dict.fromkeys(["cutoff", "micro tuner", "macro tuner"], _threshold),
    "model": lambda old: _without(old, "cutoff") | {"threshold": old["cutoff"]},
    "case": as_followup,
    "event": as_event,
    "archive": lambda old: old | {"doubt": np.zeros(2)},
    "bet": _bet,
    "challenger": lambda old: (
        _without(old, "case", "patience") | {"followup": old["case"], "is_whole": True}
    ),
    "stream": _stream,
}
