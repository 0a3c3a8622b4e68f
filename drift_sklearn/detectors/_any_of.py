"""Several detectors as one."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._rows.sparse import SparseRows
from .._support.parameters import Seed
from ._base import DriftDetector
from ._verdicts import Alarm, Detections, move_alarm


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
    def needs_labels(self) -> bool:  # type: ignore[override]
        return all(detector.needs_labels for _, detector in self.detectors)

    @property
    def warm_up(self) -> int:  # type: ignore[override]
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

    @property
    def n_rows_seen_(self) -> int:  # type: ignore[override]
        return max(detector.n_rows_seen_ for _, detector in self.detectors_)

    def prepare(self, n_labels: int, *, is_open: bool = False, random_state: Seed = None) -> Self:
        self._space = None
        self.detectors_ = [
            (name, clone(detector).prepare(n_labels, is_open=is_open, random_state=random_state))
            for name, detector in self.detectors
        ]
        return self

    def _grow(self, n_labels: int) -> Self:
        for _, detector in self.detectors_:
            detector._grow(n_labels)
        return self

    def restart(self) -> None:
        for _, detector in self.detectors_:
            detector.restart()

    def reset(self) -> Self:
        self.__dict__.pop("detectors_", None)
        return self

    def _named(self) -> dict[str, DriftDetector]:
        """Return the well-formed entries, since get_params must work on invalid ones too."""
        named = {}
        for entry in self.detectors if isinstance(self.detectors, list | tuple) else ():
            match entry:
                case (str(name), DriftDetector() as detector):
                    named[name] = detector
        return named

    def _detect(
        self, predicted: SparseRows, true: SparseRows, names: list[str] | None
    ) -> Detections:
        members = [one for _, one in members_of(self)]
        n_seen = self.n_rows_seen_
        readers = [one for one in members if true is not None or not one.needs_labels]
        found = [one._detect(predicted, true, None) for one in readers]
        by_row: dict[int, Alarm] = {}
        for verdicts in found:
            for row, alarm in zip(
                np.flatnonzero(verdicts.drift).tolist(), verdicts.alarms, strict=True
            ):
                by_row.setdefault(row, move_alarm(alarm, n_seen + row, names))
        drift = np.any([one.drift for one in found], axis=0)
        warning = np.any([one.warning for one in found], axis=0) & ~drift
        is_first_read = readers[0] is members[0]
        statistic = found[0].statistic if is_first_read else np.full(len(predicted), np.nan)
        return Detections(drift, warning, statistic, tuple(by_row[row] for row in sorted(by_row)))


def members_of(detector: DriftDetector, name: str = "") -> list[tuple[str, DriftDetector]]:
    """List the detectors that do the watching, by the names that events give them."""
    if not isinstance(detector, AnyOf):
        return [(name or type(detector).__name__, detector)]
    return [
        member
        for inner, one in detector.detectors_
        for member in members_of(one, f"{name}__{inner}" if name else inner)
    ]
