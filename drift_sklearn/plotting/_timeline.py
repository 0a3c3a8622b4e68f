"""The picture of a whole stream."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._support.parameters import check_integer
from ..detectors import Alarm
from ..evaluation import PrequentialResult, evaluate_prequential
from ..reporting import Report
from ..wrapper import DriftEvent
from ._axes import add_legend, label_dates, new_axes
from ._correlations import CorrelationDisplay
from ._curves import curve_of
from ._event import EventDisplay

Results = PrequentialResult | Report | Mapping[str, PrequentialResult | Report]


class DriftDisplay:
    """Rolling micro-F1 with alarms and model swaps, and below it the detector's statistic.

    Make one with :meth:`from_estimator` or :meth:`from_results`. :meth:`from_event` and
    :meth:`from_correlations` draw the other two pictures.

    Parameters
    ----------
    results : PrequentialResult, Report, or a dict of those
        One run or live model, or several by name. If all have dates, so does the axis.
    drift_points : sequence of int, default=None
        The true drifts, if known.
    window : int, default=None
        Rows in the rolling score. None is a fortieth of the stream, and at least 20. A
        report has its own periods.

    Attributes
    ----------
    ax_, statistic_ax_ : matplotlib Axes
        The upper and the lower axes. The lower is None if only one was given.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : dict of str to matplotlib Line2D
        Each run's rolling score.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> from drift_sklearn.plotting import DriftDisplay
    >>> stream = make_drifting_stream(random_state=0)
    >>> display = DriftDisplay.from_estimator(DriftAwareMultiLabel(), stream.data, stream.target)
    >>> len(display.figure_.axes)
    2
    """

    def __init__(
        self,
        results: Results,
        *,
        drift_points: Sequence[int] | None = None,
        window: int | None = None,
    ) -> None:
        self.results = results
        self.drift_points = drift_points
        self.window = window

    def plot(self, ax: Any = None) -> Self:
        """Draw the runs.

        Parameters
        ----------
        ax : matplotlib Axes, or a pair of them, default=None
            Where to draw the score, and the statistic. None makes a new figure.

        Returns
        -------
        display : DriftDisplay
            This display.
        """
        runs = self.results if isinstance(self.results, Mapping) else {"model": self.results}
        if not runs or not all(
            isinstance(run, PrequentialResult | Report) for run in runs.values()
        ):
            raise TypeError(
                "results must be what evaluate_prequential or report returns, or a dict of such."
            )
        window = self.window
        if window is None:
            window = max(*(len(getattr(run, "y_pred", ())) // 40 for run in runs.values()), 20)
        check_integer(window, "window", 1)
        curves = {name: curve_of(run, window) for name, run in runs.items()}
        is_dated = all(curve.times is not None for curve in curves.values())
        if ax is None:
            ax = new_axes(nrows=2, sharex=True, figsize=(9, 5), height_ratios=(3, 1))
        top, bottom, *_ = (*np.ravel(ax), None)
        self.ax_, self.statistic_ax_, self.figure_ = top, bottom, top.figure

        self.lines_: dict[str, Any] = {}
        marks: dict[str, Any] = {}
        for place, (name, curve) in enumerate(curves.items()):
            color, x = f"C{place}", curve.x(curve.rows, is_dated)
            (self.lines_[name],) = top.plot(x, curve.scores, color=color, linewidth=1.3)
            for kind, marker, rows in (
                ("alarm", "v", curve.alarms),
                ("model swap", "o", curve.swaps),
            ):
                if rows and len(x):
                    style = {"color": color, "markeredgecolor": "black", "zorder": 3}
                    points = curve.x(rows, is_dated), np.interp(rows, curve.rows, curve.scores)
                    marks.setdefault(kind, top.plot(*points, marker, **style)[0])
            if bottom is not None:
                bottom.plot(x, curve.statistic, color=color, linewidth=0.8)
        for point in () if self.drift_points is None else curve.x(self.drift_points, is_dated):
            for axes in filter(None, (top, bottom)):
                marks["true drift"] = axes.axvline(point, color="0.4", linestyle=":")
        top.set_ylabel(f"Micro-F1, last {curve.window:,} rows")
        (bottom or top).set_xlabel("Date" if is_dated else "Row")
        if is_dated:
            label_dates(bottom or top)
        if bottom is not None:
            bottom.set_ylabel("Detector\nstatistic")
        add_legend(top, marks | self.lines_, 5 if max(len(str(name)) for name in runs) < 20 else 2)
        return self

    @classmethod
    def from_results(
        cls,
        results: Results,
        *,
        drift_points: Sequence[int] | None = None,
        window: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw runs that have been evaluated.

        Parameters
        ----------
        results, drift_points, window
            As for the class.
        ax : matplotlib Axes, or a pair of them, default=None
            As for :meth:`plot`.

        Returns
        -------
        display : DriftDisplay
            The drawn display.
        """
        return cls(results, drift_points=drift_points, window=window).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any = None, y: Any = None, *, time: Any = None, **options: Any
    ) -> Self:
        """Draw what a live model has served or, given rows, evaluate a clone on those.

        Parameters
        ----------
        estimator : estimator
            Without `X` and `y`, a fitted :class:`~drift_sklearn.DriftAwareMultiLabel`.
        X, y, time : default=None
            As for :func:`~drift_sklearn.evaluation.evaluate_prequential`.
        **options : dict
            Passed to :meth:`from_results`.

        Returns
        -------
        display : DriftDisplay
            The drawn display.
        """
        if X is None and not hasattr(estimator, "report"):
            raise TypeError(f"{type(estimator).__name__} keeps no record, so pass X and y as well.")
        result = (
            estimator.report() if X is None else evaluate_prequential(estimator, X, y, time=time)
        )
        return cls.from_results({type(estimator).__name__: result}, **options)

    @staticmethod
    def from_event(event: DriftEvent | Alarm, *, ax: Any = None) -> EventDisplay:
        """Draw the labels and pairs that moved in one event.

        Parameters
        ----------
        event : DriftEvent or Alarm
            What to show.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : EventDisplay
            The drawn display.
        """
        return EventDisplay(event).plot(ax)

    @staticmethod
    def from_correlations(
        correlations: Any, *, n_sigmas: Sequence[float] = (2, 3, 4, 5), ax: Any = None
    ) -> CorrelationDisplay:
        """Draw the distribution of LD3's correlations.

        Parameters
        ----------
        correlations, n_sigmas
            As for :class:`CorrelationDisplay`.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : CorrelationDisplay
            The drawn display.
        """
        return CorrelationDisplay(correlations, n_sigmas=n_sigmas).plot(ax)
