"""Showing each row to each detector once."""

from typing import NamedTuple

import numpy as np

from ..detectors import Alarm, DriftDetector


class Signal(NamedTuple):
    row: int  # in the batch
    name: str
    detector: DriftDetector
    alarm: Alarm


def watch(
    detector: DriftDetector,
    predicted: np.ndarray,
    Y: np.ndarray | None,
    positions: np.ndarray,
    first_unseen: int | None,
    statistic: np.ndarray | None,
) -> list[Signal]:
    """Return the alarms in row order. Label-free detectors skip the rows they have seen.

    Those lie before position `first_unseen`; None means that there are none.
    The first detector's statistic is written into `statistic`, if given, by position.
    """
    signals = []
    for place, (name, member) in enumerate(detector._members()):
        rows: slice | np.ndarray = slice(None)
        if member.needs_labels:
            if Y is None:
                continue
        elif first_unseen is not None:
            rows = np.flatnonzero(positions >= first_unseen)
            if not len(rows):
                continue
        # As booleans they need no second check.
        true = Y.view(bool) if Y is not None and member.needs_labels else None
        found = member.update(predicted[rows].view(bool), true)
        if statistic is not None and place == 0:
            statistic[positions[rows]] = found.statistic
        if found.alarms:
            alarm_rows = np.arange(len(positions))[rows][found.drift].tolist()
            for row, alarm in zip(alarm_rows, found.alarms, strict=True):
                signals.append(Signal(row, name, member, alarm))
    return sorted(signals, key=lambda signal: signal.row)


def forget_old_model(detector: DriftDetector, *, everything: bool) -> None:
    """Restart the detectors that would take the new model's predictions for drift."""
    for _, member in detector._members():
        if everything or member.watches_model:
            member.reset()
