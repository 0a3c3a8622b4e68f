"""Format 1's detectors. The rows in their windows are read again."""

from typing import Any

import numpy as np

from .._input.space import LabelSpace
from .._rows.sparse import SparseRows
from ..detectors import CSDD, LD3, LabelScan
from ..detectors._tally import UNARMED
from ._paths import latest


def migrate_detector(detector: Any, state: dict[str, Any]) -> None:
    names = state.pop("_names", None)
    is_rebuilt = isinstance(detector, LD3 | CSDD | LabelScan)
    detector._set_attributes(
        {key: one for key, one in state.items() if not (is_rebuilt and key[0] == "_")}
    )
    if "n_rows_seen_" not in state:
        return
    n_labels = state["_n_labels"]
    detector._space = LabelSpace("matrix", n_labels, names)
    if not is_rebuilt:
        return
    detector._begin(detector._space)
    detector.n_rows_seen_ = state["n_rows_seen_"]
    if isinstance(detector, CSDD):
        detector._scores.extend(latest(state["_scores"]))
        detector._sums, detector._n_since_start = state["_sums"], state["_n_since_start"]
        return
    rows = latest(state["_rows"])
    if isinstance(detector, LabelScan):
        rows = np.unpackbits(rows, axis=1, count=n_labels, bitorder="little")
    if n_rows := len(rows):
        sets, scratch = SparseRows.from_mask(rows), np.empty(n_rows)
        detector._frequencies.read(
            sets, np.full(n_rows, UNARMED, np.uint8), np.empty(n_rows, bool), scratch
        )
        if isinstance(detector, LD3):
            detector._rule.read(sets, scratch)
            detector._rule.correlations.extend(latest(state["_correlations"]))
    if isinstance(detector, LD3):
        detector._rule.n_rows, detector._rule.armed_until = (
            state["_n_since_start"],
            int(state["_status"][0]),
        )
