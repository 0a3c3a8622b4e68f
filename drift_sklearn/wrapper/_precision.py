"""The floor on precision: how far the threshold must be raised for `min_precision` to hold."""

import numpy as np
from scipy.special import logit

from .._rows.record import UNCHECKED, Rows
from .._rows.scores import above
from .._saving import Component
from ._log import Log

_NEVER = 1e4  # a cut that no score passes
_ROWS_READ, _HALF_LIFE = 6000, 1500
_EARLIER_MODEL = 0.1  # the weight of a row that it served
_SIGMAS, _CALIBRATION_MARGIN = 1.0, 0.5
_DOUBTS = 1.0  # wrong tags that are imagined, so that a few right ones are no proof
_SHORT_RUNS, _REFUTING_SIGMAS = (64, 256, 1024), 2.0  # in rows


class PrecisionFloor(Component, kind="precision floor"):
    """Serves only the scores above `cut`, of which the `share` has lately been right.

    It goes by the scores as they were served, so late labels cannot flatter it. Those from before
    the position `first` were on another scale. `is_staged` says which scale holds now.
    """

    def __init__(self, share: float, first: int, is_staged: bool) -> None:
        self.share, self.first, self.is_staged, self.cut = share, first, is_staged, _NEVER

    @property
    def serves_nothing(self) -> bool:
        return self.cut == _NEVER

    def raised(self, cuts: np.ndarray) -> np.ndarray:
        return np.maximum(cuts, np.float32(self.cut))

    def review(self, log: Log, cuts: np.ndarray, since: int, is_staged: bool) -> None:
        """Find the cut anew. Today's model has served the rows from position `since` on."""
        if is_staged != self.is_staged:
            self.first, self.is_staged, self.cut = log.n_rows, is_staged, _NEVER
        for n_entries in (_ROWS_READ, log.capacity):
            rows = log.latest(n_entries, worst=UNCHECKED)
            rows = rows.where(rows.position >= self.first).scored()
            if (steps := _steps(rows)).sum() > _ROWS_READ / 2:
                break
        if is_staged and len(rows) < _SHORT_RUNS[0] and self.first >= log.n_dropped:
            # A new second stage has just been calibrated on labels. Waiting for those of its own
            # rows would silence the model for a second delay.
            self.cut = float(logit(self.share)) + _CALIBRATION_MARGIN
            return
        # While no label can be trusted, the model stays as it is, and so does the cut.
        if self.serves_nothing or steps[rows.entry >= log.n_entries - _SHORT_RUNS[-1]].sum() >= 1:
            self.cut = lowest_cut(rows, steps, cuts, since, self.share)


def _steps(rows: Rows) -> np.ndarray:
    """Return how far each row ages those before it. Light and unchecked ones hardly do."""
    steps = np.minimum(rows.weights(), 1)
    return steps if rows.unchecked_share is None else steps * (1 - rows.unchecked_share)


def lowest_cut(rows: Rows, steps: np.ndarray, cuts: np.ndarray, since: int, share: float) -> float:
    """Return the lowest cut that these rows vouch for, and that their latest do not refute."""
    if not len(rows):
        return _NEVER
    tags = rows.only_known(above(rows.scores, cuts))
    order = np.argsort(-tags.values, kind="stable")
    scores, row = tags.values[order], tags.row_of_entries()[order]
    gains = tags.also_in(rows.labels)[order] - share
    weights = rows.weights() if rows.stands_for is None else rows.weights() * rows.stands_for
    ages, weights = steps[::-1].cumsum()[::-1][row], weights[row]
    faded = weights * 0.5 ** (ages / _HALF_LIFE)
    faded = faded * np.where(rows.position[row] < since, _EARLIER_MODEL, 1)
    # The weights of unchecked rows are estimates themselves, and the model learns by them too.
    unchecked = 0 if rows.unchecked_share is None else rows.unchecked_share[-1]
    holds = _lead(gains, faded, share, _DOUBTS) >= _SIGMAS * (1 + unchecked)
    for n_rows in _SHORT_RUNS:
        holds &= _lead(gains, weights * (ages <= n_rows), share, 0) >= -_REFUTING_SIGMAS
    below = np.r_[scores[1:], -np.inf]
    if not len(found := np.flatnonzero(holds & (scores > below))):  # no cut parts equal scores
        return _NEVER
    return float(max(below[found[-1]], -_NEVER))


def _lead(gains: np.ndarray, weights: np.ndarray, share: float, doubts: float) -> np.ndarray:
    """For the best 1, 2, 3... tags, say by how many standard errors they pass the share."""
    total, squares = weights.cumsum() + 1e-12, (weights**2).cumsum() + 1e-24
    lead = (gains * weights).cumsum() - doubts * share * squares / total
    return np.asarray(lead / np.sqrt(share * (1 - share) * squares))
