"""Several detectors as one."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ._base import Alarm, Detections, DriftDetector, move_alarm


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

    def start(self, n_labels: int) -> None:
        self.detectors_ = [(name, clone(detector)) for name, detector in self.detectors]

    def _named(self) -> dict[str, DriftDetector]:
        """Return the well-formed entries, since get_params must work on invalid ones too."""
        named = {}
        for entry in self.detectors if isinstance(self.detectors, list | tuple) else ():
            match entry:
                case (str(name), DriftDetector() as detector):
                    named[name] = detector
        return named

    def _detect(self, predicted: np.ndarray, true: Any) -> Detections:
        drift, warning = np.zeros((2, len(predicted)), bool)
        statistic = np.full(len(predicted), np.nan)
        alarms: dict[int, Alarm] = {}
        for place, (_, detector) in enumerate(self.detectors_):
            if true is None and detector.needs_labels:
                continue
            found = detector.update(predicted, true)
            drift |= found.drift
            warning |= found.warning
            if place == 0:
                statistic = found.statistic
            for row, alarm in zip(np.flatnonzero(found.drift).tolist(), found.alarms, strict=True):
                alarms.setdefault(row, move_alarm(alarm, self.n_rows_seen_ + row, self._names))
        self.n_rows_seen_ += len(predicted)
        in_order = tuple(alarms[row] for row in sorted(alarms))
        return Detections(drift, warning & ~drift, statistic, in_order)

    def _members(self) -> list[tuple[str, DriftDetector]]:
        if not hasattr(self, "detectors_"):
            self.start(0)
        return [
            (name if member is detector else f"{name}__{inner}", member)
            for name, detector in self.detectors_
            for inner, member in detector._members()
        ]
