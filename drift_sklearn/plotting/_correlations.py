"""The picture that the LD3 paper uses to choose `n_sigmas`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ._axes import add_legend, new_axes


class CorrelationDisplay:
    """A histogram of LD3's correlations, with the limits that values of ``n_sigmas`` give.

    Parameters
    ----------
    correlations : array-like of shape (n_rows,)
        LD3's ``statistic``, best from a stretch without drift. NaN is left out.
    n_sigmas : sequence of float, default=(2, 3, 4, 5)
        The limits to draw.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from drift_sklearn.plotting import CorrelationDisplay
    >>> len(CorrelationDisplay([0.9, 1.0, 0.95], n_sigmas=[2, 4]).plot().ax_.lines)
    2
    """

    def __init__(self, correlations: Any, *, n_sigmas: Sequence[float] = (2, 3, 4, 5)) -> None:
        self.correlations = correlations
        self.n_sigmas = n_sigmas

    def plot(self, ax: Any = None) -> Self:
        """Draw the histogram.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : CorrelationDisplay
            This display.
        """
        values = np.asarray(self.correlations, dtype=float)
        values = values[~np.isnan(values)]
        if not values.size:
            raise ValueError("There are no correlations yet: LD3 needs 2 * window_size rows.")
        if ax is None:
            ax = new_axes(figsize=(8, 4))
        self.ax_, self.figure_ = ax, ax.figure
        ax.hist(values, bins=50, color="0.7", log=True)
        limits = {}
        for place, n_sigmas in enumerate(np.atleast_1d(self.n_sigmas)):
            limit = values.mean() - n_sigmas * values.std()
            name = f"n_sigmas={n_sigmas:g}: {np.mean(values < limit):.1%} of rows below"
            limits[name] = ax.axvline(limit, color=f"C{place}", linestyle="--")
        ax.set(xlabel="Rank correlation", ylabel="Rows")
        add_legend(ax, limits, 2)
        return self
