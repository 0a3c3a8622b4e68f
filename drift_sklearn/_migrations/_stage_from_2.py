"""Format 2 had a blend where the second stage now stands, and only beside a companion.

The blend's inputs are the first of the stage's, so its weights carry over as they are.
"""

import numpy as np

from .._rows.sparse import SparseRows
from .._saving import Plain, from_plain, to_plain
from ..wrapper._stage import Stage
from ..wrapper._stage.candidates import N_INPUTS, N_SUMMED
from ..wrapper._start import new_stage


def as_stage(blend: Plain, threshold: Plain) -> Plain:
    names = "weights", "curvature", "rates", "errors"
    old = {name: from_plain(blend[name], {}) for name in names}
    stage, n_new = Stage(None, None, from_plain(threshold, {})), N_SUMMED - len(old["weights"])
    stage.weighted_sum.weights = np.pad(old["weights"], (0, n_new))
    stage.weighted_sum.curvature = np.pad(old["curvature"], (0, n_new))
    stage.records.rates, stage.records.errors = old["rates"], old["errors"]
    stage.is_trained = blend["is_trained"]
    return {**to_plain(stage, {}), "companion": blend["companion"], "threshold": threshold}


def as_stage_inputs(inputs: SparseRows | None) -> SparseRows | None:
    if inputs is not None and inputs.values is not None:
        n_new = N_INPUTS - inputs.values.shape[1]
        inputs.values = np.pad(inputs.values, ((0, 0), (0, n_new))).astype(np.float16)
    return inputs


def add_stage(stream: Plain, parameters: Plain) -> None:
    """Give a stream what it would start with today: an untrained stage, and an empty memory."""
    server, schema = stream["server"], stream["events"]["schema"]
    is_auto = isinstance(parameters["companion"], str) and parameters["on_drift"] != "reset"
    if server["stage"] is None and not is_auto:
        return
    model, checked = from_plain([server["model"], schema], {})
    X = from_plain(stream["log"]["features"]["X"], {})
    companion = "auto" if server["stage"] is None else server["stage"]["companion"]["template"]
    fresh = new_stage(companion, None, parameters["buffer_size"], checked, model, X)
    if fresh is not None:
        fresh.records.count(from_plain(stream["log"]["labelled"]["labels"], {}))
        fresh.first_position = stream["log"]["index"]["n_rows"]  # waiting rows have no inputs
        plain = to_plain(fresh, {})
        memory = plain["memory"] and plain["memory"] | {"labels": schema["labels"]}
        stream["log"]["memory"] = memory
        server["stage"] = (server["stage"] or plain) | {"memory": memory}
        server["stage"]["records"]["counts"] = fresh.records.counts
