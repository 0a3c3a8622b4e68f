"""Checking which label each column of a trained model is, against labelled rows."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._rows.record import Rows
from .._rows.scores import Scores, to_probabilities
from .._rows.tables import Features

_MOST_ROWS, _MOST_SCORES = 5000, 2**23
_MOST_COLUMNS = 2000  # the commonest ones
_CLEAR = 3.5  # standard errors
_FAR = 2.0
_ROWS_PER_POSITIVE = 10  # a rare label is as little evidence as a short history
_MOST_UNCONFIRMED = 0.1  # of the labels that are on
_ADVICE = "Give from_fitted the label_names of the model's columns, in their order."


def check_columns(
    score: Callable[[Features], Scores], rows: Rows, names: list[str], needs_proof: bool
) -> None:
    """Raise an error if the model's columns match the labels better in another order than `names`.

    An order that the user never gave `needs_proof`, so the rows must also speak for it.
    """
    if (width := len(names)) < 2:
        return
    rows = rows.complete()
    n_rows = min(len(rows), _MOST_ROWS, _MOST_SCORES // width)
    rows = rows[np.linspace(0, len(rows) - 1, n_rows, dtype=int)]
    counts = rows.labels.counts(max(width, rows.labels.width))[:width]
    is_confirmed = np.zeros(width, bool)
    if n_rows:
        scores = score(rows.X)
        columns = np.sort(np.argsort(-counts)[:_MOST_COLUMNS])
        given = to_probabilities(scores, max(width, scores.shape[1]))[:, columns]
        match = _standardized(given).T @ _standardized(rows.labels.columns(columns))
        own = match.diagonal()
        places, best = linear_sum_assignment(match + 1e-6 * np.eye(len(own)), maximize=True)
        evidence = np.minimum(n_rows, _ROWS_PER_POSITIVE * counts[columns[best]])
        # Labels that go together predict each other, so both must do far worse where they are.
        gains = (match[places, best] - np.maximum(own, own[best]).clip(0) * _FAR) * np.sqrt(
            evidence
        )
        if gains.max() > _CLEAR:
            column, label = columns[gains.argmax()], columns[best[gains.argmax()]]
            raise ValueError(
                f"Column {column} of the model would be read as {names[column]!r}, but on these "
                f"rows it predicts {names[label]!r}. {_ADVICE}"
            )
        is_confirmed[columns] = (places == best) & (own > 0)
        counts[np.setdiff1d(np.arange(width), columns)] = 0
    if needs_proof and counts[~is_confirmed].sum() >= _MOST_UNCONFIRMED * counts.sum():
        raise ValueError(f"These rows do not show which tag each column of the model is. {_ADVICE}")


def _standardized(columns: np.ndarray) -> np.ndarray:
    """Scale columns so that their dot products are correlations. A constant one gives 0."""
    centred = columns - columns.mean(axis=0)
    return np.asarray(
        centred * (np.ptp(centred, axis=0) > 0) / (np.linalg.norm(centred, axis=0) + 1e-300)
    )
