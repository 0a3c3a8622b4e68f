"""Several detectors as one."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._input.space import LabelSpace
from .._rows.sparse import SparseRows
from .._saving import exported_from
from ._base import DriftDetector
from ._reading import Reading
from ._verdicts import Alarm, Detections, Suspicion, move_alarm


@exported_from("drift_sklearn")
class AnyOf(DriftDetector):
    """Raise an alarm, or warn, whenever any of several detectors does.

    Each keeps its own windows, and their false alarm rates add up. The statistic is the first
    detector's. Without true labels, only the detectors that need none see the rows.

    Parameters
    ----------
    detectors : list of (str, detector)
        Named detectors. They are cloned, and tunable as ``<name>__<parameter>``.

    Attributes
    ----------
    detectors_ : list of (str, detector)
        The clones that do the watching.

    Examples
    --------
    >>> from drift_sklearn import CSDD, LD3, AnyOf
    >>> both = AnyOf([("ld3", LD3()), ("csdd", CSDD())]).set_params(ld3__window_size=200)
    >>> both.get_params()["ld3"]
    LD3(window_size=200)
    """

    def __init__(self, detectors: list[tuple[str, DriftDetector]]) -> None:
        self.detectors = detectors

    @property
    def needs_labels(self) -> bool:
        return all(detector.needs_labels for _, detector in self.detectors)

    @property
    def warm_up(self) -> int:
        return min(detector.warm_up for _, detector in self.detectors)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also return each detector by its name, and its parameters.

        Returns
        -------
        params : dict
            Values by name.
        """
        params: dict[str, Any] = super().get_params(deep=False)
        for name, detector in self._named().items() if deep else ():
            params[name] = detector
            params.update({f"{name}__{key}": v for key, v in detector.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        self.detectors = params.pop("detectors", self.detectors)
        if params.keys() & self._named().keys():
            self.detectors = [(name, params.pop(name, old)) for name, old in self.detectors]
        return super().set_params(**params)

    def check_parameters(self) -> None:
        named = self._named()
        if not named or len(named) != len(self.detectors):
            raise ValueError(
                "detectors must be a non-empty list of (name, detector) pairs with distinct "
                f"names, got {self.detectors!r}."
            )
        for name, detector in named.items():
            if "__" in name or name == "detectors":
                raise ValueError(f"A name in detectors cannot be 'detectors' or have '__': {name}.")
            detector.check_parameters()

    def _begin(self, space: LabelSpace) -> None:
        self._space, self.n_rows_seen_ = space, 0
        self.detectors_ = [(name, clone(detector)) for name, detector in self.detectors]
        for _, detector in self.detectors_:
            detector._begin(space)

    def _grow(self, n_labels: int) -> None:
        for _, detector in self.detectors_:
            detector._grow(n_labels)

    def _seed(self, draw: Callable[[], int]) -> None:
        for _, detector in self.detectors:
            detector._seed(draw)

    def _named(self) -> dict[str, DriftDetector]:
        """Return the well-formed entries, since get_params must work on invalid ones too."""
        named = {}
        for entry in self.detectors if isinstance(self.detectors, list | tuple) else ():
            match entry:
                case (str(name), DriftDetector() as detector):
                    named[name] = detector
        return named

    def _detect(self, predicted: SparseRows, true: Any) -> Detections:
        members = [one for _, one in self._members() if true is not None or not one.needs_labels]
        reading, drift = (
            Reading(members, [(predicted, true)] * len(members)),
            np.zeros(len(predicted), bool),
        )
        alarms: list[Alarm] = []
        while (found := reading.next_alarm()) is not None:
            _, alarm = found
            if not (isinstance(alarm, Suspicion) or drift[alarm.index]):
                drift[alarm.index] = True
                alarms.append(move_alarm(alarm, self.n_rows_seen_ + alarm.index, self._space.names))
        self.n_rows_seen_ += len(predicted)
        is_first_read = members[0] is self._members()[0][1]
        statistic = reading.statistics[0] if is_first_read else np.full(len(predicted), np.nan)
        return Detections(
            drift, np.any(reading.warnings, axis=0) & ~drift, statistic, tuple(alarms)
        )

    def _members(self) -> list[tuple[str, DriftDetector]]:
        return [
            (name if member is detector else f"{name}__{inner}", member)
            for name, detector in self.detectors_
            for inner, member in detector._members()
        ]
