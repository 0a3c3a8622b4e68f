"""Checking which label each column of a trained model is, against labelled rows."""

import warnings
from collections.abc import Callable, Mapping, Set
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._input import Column
from .._rows.record import Rows
from .._rows.scores import Scores, to_dense, to_probabilities
from .._rows.tables import Features

Source = Literal["label_names", "sorted tags", "history's table", "later table"]

_MOST_ROWS, _MOST_SCORES = 5000, 2**23
_MOST_COLUMNS = 2000  # the commonest ones
_CLEAR = 3.5  # standard errors
_FAR = 2.0
_ROWS_PER_POSITIVE = 10  # a rare label is as little evidence as a short history
_STRONG, _TIE = 0.3, 0.1  # a correlation, and a difference between two
_MOST_UNCONFIRMED = 0.1  # of the labels that are on
_MANY_COLUMNS = 3
_ADVICE = "Give from_fitted the label_names of the model's columns, in their order."


def names_in_order(label_names: Column | Mapping[str, int]) -> list[str]:
    """Read a sequence of names, or a dict from each name to its column."""
    if isinstance(label_names, Mapping):
        by_column = {column: name for name, column in label_names.items()}
        if set(by_column) == set(range(len(label_names))):
            return [str(by_column[column]) for column in range(len(by_column))]
    elif not isinstance(label_names, Set | str):
        return [str(name) for name in label_names]
    raise ValueError(
        "label_names must be a list in the order of the model's columns, or a dict that gives "
        f"each name its own column, from 0 up. This {type(label_names).__name__} is neither."
    )


def check_columns(
    score: Callable[[Features], Scores], rows: Rows, names: list[str], source: Source
) -> None:
    """Hold `names` against what the model predicts. Their `source` says how far to trust them."""
    if (width := len(names)) < 2:
        return
    rows = rows.complete()
    n_rows = min(len(rows), _MOST_ROWS, _MOST_SCORES // width)
    is_proven = False
    if n_rows:
        rows = rows[np.linspace(0, len(rows) - 1, n_rows, dtype=int)]
        match = _Match(score(rows.X), rows, width)
        if len(wrong := match.contradicted()):
            column, label = match.columns[[wrong[0], match.best[wrong[0]]]]
            message = (
                f"Column {column} of the model would be read as {names[column]!r}, but on these "
                f"rows it predicts {names[label]!r}. {_ADVICE}"
            )
            is_overwhelming = len(wrong) >= max(_MANY_COLUMNS, match.n_given.astype(bool).sum() / 2)
            if source != "label_names" or is_overwhelming:
                raise ValueError(message)
            warnings.warn(message, UserWarning, stacklevel=2)
        is_proven = match.is_proof()
    if is_proven or source in ("label_names", "history's table"):
        return
    message = "These rows do not show which tag each column of the model is"
    if source == "sorted tags":
        raise ValueError(f"{message}. {_ADVICE}")
    warnings.warn(f"{message}, so the table's order is used. {_ADVICE}", UserWarning, stacklevel=2)


class _Match:
    """How a model's `columns` go with the labels, and which label suits each of them `best`."""

    def __init__(self, scores: Scores, rows: Rows, width: int) -> None:
        counts = rows.labels.counts(max(width, rows.labels.width))[:width]
        self.columns = columns = np.sort(np.argsort(-counts)[:_MOST_COLUMNS])
        width = max(width, scores.shape[1])
        self.is_true = rows.labels.columns(columns).astype(bool)
        self.is_given = to_dense(scores, width)[:, columns] > 0
        self.n_true, self.n_given = counts[columns], self.is_given.sum(axis=0)
        probabilities = to_probabilities(scores, width)[:, columns]
        match = _standardized(probabilities).T @ _standardized(self.is_true)
        places, self.best = linear_sum_assignment(match + 1e-6 * np.eye(len(match)), maximize=True)
        self.at_own, self.at_best = match.diagonal(), match[places, self.best]

    def contradicted(self) -> np.ndarray:
        """Return the places of the columns that clearly are another label, the clearest first."""
        evidence = np.minimum(len(self.is_true), _ROWS_PER_POSITIVE * self.n_true[self.best])
        # Labels that go together predict each other, so both must do far worse where they are.
        in_place = np.maximum(self.at_own, self.at_own[self.best]).clip(0)
        gains = (self.at_best - _FAR * in_place) * np.sqrt(evidence)
        return np.argsort(-gains)[: (gains > _CLEAR).sum()]

    def is_proof(self) -> bool:
        """Each column that the model gives must show its label, and nearly all must lean to it."""
        n_right = (self.is_given & self.is_true).sum(axis=0)
        is_always_on = (n_right == len(self.is_true)) & self.at_own.any()  # one row shows nothing
        leans = (self.at_own > 0) & (self.at_own > self.at_best - _TIE * self.at_best)
        is_beyond_chance = self.at_own * np.sqrt(len(self.is_true)) > _FAR
        mostly_agree = 2 * n_right > np.minimum(self.n_given, self.n_true)
        shows = leans & is_beyond_chance & (mostly_agree | (self.at_own > _STRONG))
        is_confirmed = np.where(self.n_given > 0, shows | is_always_on, leans)
        return bool(
            is_confirmed[self.n_given > 0].all()
            and self.n_true[~is_confirmed].sum() < _MOST_UNCONFIRMED * self.n_true.sum()
        )


def _standardized(columns: np.ndarray) -> np.ndarray:
    """Scale columns so that their dot products are correlations. A constant one gives 0."""
    centred = columns - columns.mean(axis=0)
    return np.asarray(
        centred * (np.ptp(centred, axis=0) > 0) / (np.linalg.norm(centred, axis=0) + 1e-300)
    )
