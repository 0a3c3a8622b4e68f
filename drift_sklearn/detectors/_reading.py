"""Several detectors on the same rows."""

from typing import Any

import numpy as np

from ._base import DriftDetector
from ._verdicts import Alarm


class Reading:
    """Gives the detectors' alarms in row order. None reads past its own until that is taken.

    Each has `inputs` of its own: predicted and true labels. If those are only some of the
    rows, `rows` lists which.
    """

    def __init__(
        self, detectors: list[DriftDetector], inputs: list[Any], rows: list[Any] | None = None
    ) -> None:
        self._detectors, self._inputs = detectors, inputs
        self._rows = rows or [None] * len(detectors)
        self.warnings = [np.zeros(len(predicted), bool) for predicted, _ in inputs]
        self.statistics = [np.empty(len(predicted)) for predicted, _ in inputs]
        self._held = [self._read(place, 0) for place in range(len(detectors))]
        self._taken: int | None = None

    def _read(self, place: int, row: int) -> Alarm | None:
        verdicts = self.warnings[place], self.statistics[place]
        return self._detectors[place]._read(*self._inputs[place], row, *verdicts)  # type: ignore[call-arg]

    def next_alarm(self) -> tuple[int, Alarm] | None:
        """Return the place of the detector with the earliest alarm, and that alarm."""
        if self._taken is not None and (alarm := self._held[self._taken]) is not None:
            self.warnings[self._taken][alarm.index] = True
            self._held[self._taken] = self._read(self._taken, alarm.index + 1)
        waiting = [(self.row_of(k, one), k, one) for k, one in enumerate(self._held) if one]
        self._taken = min(waiting)[1] if waiting else None
        return min(waiting)[1:] if waiting else None

    def row_of(self, place: int, alarm: Alarm) -> int:
        return alarm.index if self._rows[place] is None else int(self._rows[place][alarm.index])

    def go_back(self, place: int, row: int, inputs: Any) -> None:
        """Have a detector that was restarted read again from `row`, with other predictions."""
        rows = self._rows[place]
        self._inputs[place], self._taken = inputs, None if self._taken == place else self._taken
        self._held[place] = self._read(
            place, row if rows is None else int(np.searchsorted(rows, row))
        )
