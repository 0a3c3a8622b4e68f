"""river's detectors on the error signal."""

from collections import deque
from inspect import signature
from random import Random
from typing import Any, Self

import numpy as np

from .._rows.scores import CORRECTNESS, row_correctness
from .._rows.sparse import SparseRows
from .._saving import Plain
from .._support.extras import import_extra
from .._support.parameters import Seed, check_option, draw_seed
from ._base import DriftDetector
from ._verdicts import Alarm


class RiverDetector(DriftDetector):
    """Watch the errors with one of river's detectors. It needs the ``river`` extra.

    ADWIN, DDM, EDDM, FHDDM, HDDM-A, HDDM-W, KSWIN and Page-Hinkley each get the polarity they
    need. The statistic is the row's error. No false alarm rate is promised, and ADWIN, KSWIN
    and Page-Hinkley also react when the model improves.

    Parameters
    ----------
    river_detector : river drift detector
        Only its parameters are used: the watching starts afresh. If it is random and has no
        seed, it takes one from the wrapper.
    correctness : {"exact", "f1", "hamming"}, default="exact"
        How right a row is, as in :class:`CSDD`. Binary detectors take only "exact".

    Examples
    --------
    >>> from river.drift import ADWIN
    >>> from drift_sklearn import RiverDetector
    >>> y_pred = [[1, 0]] * 500 + [[0, 1]] * 500
    >>> int(RiverDetector(ADWIN()).update(y_pred, [[1, 0]] * 1000).drift.sum())
    1
    """

    needs_labels = True

    def __init__(self, river_detector: Any, correctness: str = "exact") -> None:
        self.river_detector = river_detector
        self.correctness = correctness

    @property
    def needs_label_count(self) -> bool:  # type: ignore[override]
        return self.correctness == "hamming"

    def check_parameters(self) -> None:
        base = import_extra("river.base", "river")
        if not isinstance(self.river_detector, base.DriftDetector | base.BinaryDriftDetector):
            raise TypeError(f"river_detector must be a river detector: {self.river_detector!r}.")
        is_binary = isinstance(self.river_detector, base.BinaryDriftDetector)
        check_option(self.correctness, "correctness", ["exact"] if is_binary else CORRECTNESS)

    def start(self, n_labels: int) -> None:
        self._running = self.river_detector.clone(self._seed)

    def add_labels(self, n_labels: int) -> None:
        """Go on as before, since it reads only errors."""

    def prepare(self, n_labels: int, *, is_open: bool = False, random_state: Seed = None) -> Self:
        self._seed = {}
        if getattr(self.river_detector, "seed", 0) is None:
            self._seed = {"seed": draw_seed(random_state)}
        return super().prepare(n_labels, is_open=is_open)

    def _scan(
        self, predicted: SparseRows, true: SparseRows, warning: np.ndarray, statistic: np.ndarray
    ) -> Alarm | None:
        detector = self._running
        statistic[:] = 1 - row_correctness(predicted, true, self.correctness, self._n_labels)
        # FHDDM is documented to take errors, but looks for a fall in what it is given.
        wants_successes = isinstance(detector, import_extra("river.drift.binary", "river").FHDDM)
        for row, value in enumerate((1 - statistic if wants_successes else statistic).tolist()):
            detector.update(int(value) if self.correctness == "exact" else value)
            if detector.drift_detected:
                return Alarm(row)
            warning[row] = getattr(detector, "warning_detected", False)
        return None

    def _attributes(self) -> Plain:
        # skops empties deques and fails on river's compiled parts, so plain data is saved.
        state, template = super()._attributes(), self.river_detector
        parameters = {
            name: getattr(template, name) for name in signature(type(template)).parameters
        }
        state["river_detector"] = type(template), parameters
        if "_running" in state:
            state["_running"] = _export(state["_running"])
        return state

    def _set_attributes(self, attributes: Plain) -> None:
        super()._set_attributes(attributes)
        kind, parameters = self.river_detector
        self.river_detector = kind(**parameters)
        if "_running" in attributes:
            self._running = _restore(self.river_detector.clone(), self._running)


def _is_river_object(value: Any) -> bool:
    return type(value).__module__.startswith("river.")


def _export(value: Any) -> Any:
    if isinstance(value, deque):
        return list(value)
    if isinstance(value, Random):
        return list(value.getstate()[1])
    if not _is_river_object(value):
        return value
    if not hasattr(value, "__dict__"):
        return value.__getstate__()
    return {name: _export(part) for name, part in vars(value).items() if not callable(part)}


def _restore(fresh: Any, saved: Any) -> Any:
    """Fill a new object with what `_export` took from its like."""
    if isinstance(fresh, deque):
        fresh.extend(saved)
    elif isinstance(fresh, Random):
        fresh.setstate((fresh.VERSION, tuple(saved), None))
    elif not _is_river_object(fresh):
        return saved
    elif not hasattr(fresh, "__dict__"):
        fresh.__setstate__(saved)
    else:
        for name, part in saved.items():
            vars(fresh)[name] = _restore(vars(fresh).get(name), part)
    return fresh
