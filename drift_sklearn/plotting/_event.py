"""The picture of one event."""

from typing import Any, Self

import numpy as np

from .._input.times import format_date
from ..detectors import Alarm, Change
from ..wrapper import DriftEvent
from ._axes import PLAIN_TEXT, add_legend, new_axes, shorten


class EventDisplay:
    """The labels and pairs that moved in one event, with their rates before and after.

    Parameters
    ----------
    event : DriftEvent or Alarm
        What to show.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from drift_sklearn import Change, DriftEvent
    >>> from drift_sklearn.plotting import EventDisplay
    >>> event = DriftEvent(900, "LD3", changes=(Change(("refund",), 0.1, 0.3, "true"),))
    >>> EventDisplay(event).plot().ax_.get_yticklabels()[0].get_text()
    'refund'
    """

    def __init__(self, event: DriftEvent | Alarm) -> None:
        self.event = event

    def plot(self, ax: Any = None) -> Self:
        """Draw the event.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : EventDisplay
            This display.
        """
        if not isinstance(self.event, DriftEvent | Alarm):
            raise TypeError(f"event must be a DriftEvent or an Alarm, got {self.event!r}.")
        changes = self.event.changes
        if ax is None:
            ax = new_axes(figsize=(9, 1.8 + 0.42 * len(changes)))
        self.ax_, self.figure_ = ax, ax.figure
        ax.set_title(_title(self.event), loc="left", pad=30)
        if not changes:
            ax.text(0.5, 0.5, "No label clearly moved", ha="center", transform=ax.transAxes)
            ax.set_axis_off()
            return self
        places = np.arange(len(changes))
        bars = {
            "before": ax.barh(places - 0.2, [100 * c.before for c in changes], 0.4, color="0.7"),
            "after": ax.barh(places + 0.2, [100 * c.after for c in changes], 0.4, color="C0"),
        }
        for container in bars.values():
            ax.bar_label(container, fmt="%.1f", padding=2, fontsize="small")
        ax.set_yticks(
            places, [_name(change, changes[0].source) for change in changes], **PLAIN_TEXT
        )
        ax.set(ylim=(len(changes) - 0.4, -0.6), xlabel=f"% of rows, {changes[0].source} labels")
        ax.margins(x=0.1)
        add_legend(ax, bars, 2)
        return self


def _title(event: DriftEvent | Alarm) -> str:
    def place(row: int, field: str) -> str:
        time = getattr(event, field, None)
        return f"row {row:,}" if time is None else format_date(time)

    began = "" if event.start is None else f", change from about {place(event.start, 'start_time')}"
    return f"Alarm at {place(event.index, 'time')}{began}"


def _name(change: Change, usual_source: str) -> str:
    names = [shorten(name) if isinstance(name, str) else f"label {name}" for name in change.labels]
    text = ("\n+ " if sum(map(len, names)) > 44 else " + ").join(names)
    return text if change.source == usual_source else f"{text} ({change.source})"
