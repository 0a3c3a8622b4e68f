"""The picture of a whole stream."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._core.labels import count_per_row
from .._core.parameters import check_integer
from ..detectors import Alarm
from ..evaluation import PrequentialResult, evaluate_prequential
from ..wrapper import DriftEvent
from ._axes import add_legend, new_axes
from ._correlations import CorrelationDisplay
from ._event import EventDisplay

Results = PrequentialResult | Mapping[str, PrequentialResult]


class DriftDisplay:
    """Rolling micro-F1 with alarms and model swaps, and below it the detector's statistic.

    Make one with :meth:`from_estimator` or :meth:`from_results`. :meth:`from_event` and
    :meth:`from_correlations` draw the other two pictures.

    Parameters
    ----------
    results : PrequentialResult or dict of str to PrequentialResult
        One run, or several by name.
    drift_points : sequence of int, default=None
        The true drifts, if known.
    window : int, default=None
        Rows in the rolling score. None is a fortieth of the stream, and at least 20.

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
        if not runs or not all(isinstance(run, PrequentialResult) for run in runs.values()):
            raise TypeError("results must be what evaluate_prequential returns, or a dict of such.")
        window = self.window
        if window is None:
            window = max(max(len(run.y_pred) for run in runs.values()) // 40, 20)
        check_integer(window, "window", 1)
        if ax is None:
            ax = new_axes(nrows=2, sharex=True, figsize=(9, 5), height_ratios=(3, 1))
        top, bottom, *_ = (*np.ravel(ax), None)
        self.ax_, self.statistic_ax_, self.figure_ = top, bottom, top.figure

        self.lines_: dict[str, Any] = {}
        marks: dict[str, Any] = {}
        for place, (name, run) in enumerate(runs.items()):
            color, scores = f"C{place}", _rolling_f1(run, window)
            (self.lines_[name],) = top.plot(scores, color=color, linewidth=1.3)
            swaps = [(event.replaced_at, event.reverted_at) for event in run.drift_events]
            for kind, marker, rows in (
                ("alarm", "v", [event.index for event in run.drift_events]),
                ("model swap", "o", [row for pair in swaps for row in pair if row is not None]),
            ):
                if rows:
                    style = {"color": color, "markeredgecolor": "black", "zorder": 3}
                    marks.setdefault(kind, top.plot(rows, scores[rows], marker, **style)[0])
            if bottom is not None:
                bottom.plot(run.statistic, color=color, linewidth=0.8)
        for point in () if self.drift_points is None else self.drift_points:
            for axes in filter(None, (top, bottom)):
                marks["true drift"] = axes.axvline(point, color="0.4", linestyle=":")
        top.set_ylabel(f"Micro-F1, last {window:,} rows")
        (bottom or top).set_xlabel("Row")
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
    def from_estimator(cls, estimator: Any, X: Any, y: Any, **options: Any) -> Self:
        """Evaluate a clone of an estimator on a stream, and draw the run.

        Parameters
        ----------
        estimator, X, y
            As for :func:`~drift_sklearn.evaluation.evaluate_prequential`.
        **options : dict
            Passed to :meth:`from_results`.

        Returns
        -------
        display : DriftDisplay
            The drawn display.
        """
        result = evaluate_prequential(estimator, X, y)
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


def _rolling_f1(run: PrequentialResult, window: int) -> np.ndarray:
    if run.y_true.ndim == 1:
        hits, sizes = run.y_true == run.y_pred, np.full(len(run.y_true), 2)
    else:
        true, predicted = run.y_true.astype(np.uint8), run.y_pred.astype(np.uint8)
        hits, sizes = count_per_row(true & predicted), count_per_row(true + predicted)
    totals = np.cumsum([2 * hits, sizes], axis=1, dtype=float)
    totals[:, window:] -= totals[:, :-window]
    return np.asarray(np.divide(totals[0], totals[1], out=np.ones(len(hits)), where=totals[1] > 0))
