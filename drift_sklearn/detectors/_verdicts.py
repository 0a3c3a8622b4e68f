"""What detectors report."""

from dataclasses import dataclass, field, replace

import numpy as np

from ._changes import Change, name_changes


@dataclass(frozen=True)
class Alarm:
    """What a detector knows about one of its alarms.

    Attributes
    ----------
    index : int
        The row of the alarm, counted from 0 since the last ``reset``.
    start : int or None
        The estimated first row of the change, if the detector has an estimate.
    changes : tuple of Change
        The labels and pairs that moved, if the detector watches labels.
    among_bursts : bool
        Whether the detector had seen the stream come in bursts.

    Examples
    --------
    >>> from drift_sklearn import Periodic
    >>> Periodic(2).update([[0, 1], [1, 0]]).alarms
    (Alarm(index=1, start=None, changes=()),)
    """

    index: int
    start: int | None = None
    changes: tuple[Change, ...] = ()
    among_bursts: bool = field(default=False, repr=False, compare=False)


class Suspicion(Alarm):
    """What would be an alarm if the stream's rows were independent. It may be only a burst."""


class Passed(Suspicion):
    """The end of a suspicion that turned out to be a burst. Nobody needs to hear of it."""


def move_alarm(alarm: Alarm, index: int, names: list[str] | None = None) -> Alarm:
    """Renumber an alarm's rows so that it falls on `index`, and name its labels."""
    start = None if alarm.start is None else index - (alarm.index - alarm.start)
    return replace(alarm, index=index, start=start, changes=name_changes(alarm.changes, names))


@dataclass(frozen=True, eq=False)
class Detections:
    """A detector's verdict on each row of one ``update``.

    Attributes
    ----------
    drift : ndarray of bool, shape (n_rows,)
        Whether the row raised an alarm.
    warning : ndarray of bool, shape (n_rows,)
        Whether the row came close to one.
    statistic : ndarray of float, shape (n_rows,)
        What the detector measures; NaN while it warms up.
    alarms : tuple of Alarm
        One for each row that raised an alarm.
    suspicions : tuple of Alarm
        Changes that may be only bursts. Each gives a warning, and an alarm later if it lasts.

    Examples
    --------
    >>> from drift_sklearn import Periodic
    >>> Periodic(2).update([[0, 1], [1, 0], [1, 1]]).drift.tolist()
    [False, True, False]
    """

    drift: np.ndarray
    warning: np.ndarray
    statistic: np.ndarray
    alarms: tuple[Alarm, ...]
    suspicions: tuple[Alarm, ...] = ()
