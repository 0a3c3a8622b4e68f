"""Counts of served and true labels over a whole stream, in bounded memory."""

from copy import copy

import numpy as np

from .._input.labels import MAX_LABELS
from .._rows.label_map import RETIRED, LabelMap
from .._rows.record import NO_TIME, Rows
from .._saving import Component

MAX_PERIODS = 128


def as_estimated(rows: Rows) -> Rows:
    """Keep the rows that enter scores, weighted so that the checked ones stand in for the rest."""
    rows = rows.scored()
    if rows.stands_for is None:
        return rows
    return rows.replace(weight=rows.weights() * rows.stands_for).where(rows.stands_for > 0)


def doubt_of(rows: Rows) -> np.ndarray:
    """Return how unsure the count of errors is: its variance, and its shift with the share."""
    if rows.unchecked_share is None:
        return np.zeros(2)
    hits, sizes = rows.f1_counts(rows.predicted)
    errors = sizes - 2 * hits
    return np.array([rows.unchecked_share @ errors**2, rows.share_error @ errors])


def label_counts(rows: Rows, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count hits, predicted and true labels for each key: ``group * MAX_LABELS + label``."""
    predicted = rows.only_known(rows.predicted)
    tables = predicted.where(predicted.also_in(rows.labels)), predicted, rows.labels
    keys = [np.repeat(groups * MAX_LABELS, one.sizes()) + one.indices for one in tables]
    unique, places = np.unique(np.concatenate(keys), return_inverse=True)
    kinds = np.repeat(np.arange(3), [len(one) for one in keys])
    weights = np.concatenate([np.repeat(rows.weights(), one.sizes()) for one in tables])
    return unique, np.bincount(3 * places + kinds, weights, 3 * len(unique)).reshape(-1, 3)


def summed(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the rows of `counts` that have equal keys."""
    unique, places = np.unique(keys, return_inverse=True)
    return unique, np.column_stack([np.bincount(places, one, len(unique)) for one in counts.T])


class Archive(Component, kind="archive"):
    """Cuts the stream into equal periods, which double in length whenever there are too many."""

    def __init__(self) -> None:
        self.period = 8
        self.keys, self.counts = np.zeros(0, np.int64), np.zeros((0, 3))
        self.n_rows, self.statistics = np.zeros(MAX_PERIODS, np.int64), np.zeros((2, MAX_PERIODS))
        self.times = np.full(MAX_PERIODS, NO_TIME)  # the latest in each period
        self.doubt = np.zeros(2)

    def add(self, rows: Rows) -> None:
        if not len(rows):
            return
        while rows.position.max() >= self.period * MAX_PERIODS:
            self._double_period()
        if rows.time is not None:
            self.times = self.times.copy()
            np.maximum.at(self.times, rows.position // self.period, rows.time)
        rows = as_estimated(rows)
        self.doubt = self.doubt + doubt_of(rows)
        periods = rows.position // self.period
        keys, counts = label_counts(rows, periods)
        self.keys, self.counts = summed(np.r_[self.keys, keys], np.vstack([self.counts, counts]))
        self.n_rows = self.n_rows + np.bincount(periods, minlength=MAX_PERIODS)
        if rows.statistic is not None:  # their sum, and their number
            parts = np.nan_to_num(rows.statistic), ~np.isnan(rows.statistic)
            self.statistics = self.statistics + [
                np.bincount(periods, one, MAX_PERIODS) for one in parts
            ]

    def with_rows(self, rows: Rows) -> "Archive":
        archive = copy(self)
        archive.add(rows)
        return archive

    def relabel(self, label_map: LabelMap, recent: Rows) -> None:
        """A merged label gets the sums of its parts, since the rows themselves are gone.

        Parts that share a row must count once, and the `recent` rows show how often they do.
        """
        periods, labels = np.divmod(self.keys, MAX_LABELS)
        is_kept = (targets := label_map.of(labels)) != RETIRED
        keys = periods * MAX_LABELS + targets
        self.keys, counts = summed(keys[is_kept], self.counts[is_kept])
        counts = counts.astype(float)  # it is of integers if it is empty
        (parts, apart), (merged, together) = (
            label_counts(rows, np.zeros(len(rows), int))
            for rows in (recent, label_map.fold_rows(recent))
        )
        for target in {target for _, target in label_map.merges()}:
            now, before = together[merged == target], apart[label_map.of(parts) == target]
            counts[self.keys % MAX_LABELS == target] *= (now.sum(0) + 1) / (before.sum(0) + 1)
        self.counts = np.c_[counts.min(axis=1), counts[:, 1:]]  # hits are among both

    def time_near(self, position: int) -> int:
        return int(self.times[min(position // self.period, MAX_PERIODS - 1)])

    def _double_period(self) -> None:
        self.period *= 2
        periods, labels = np.divmod(self.keys, MAX_LABELS)
        self.keys, self.counts = summed(periods // 2 * MAX_LABELS + labels, self.counts)
        half = MAX_PERIODS // 2
        self.n_rows = np.pad(self.n_rows.reshape(half, 2).sum(axis=1), (0, half))
        self.statistics = np.pad(
            self.statistics.reshape(2, half, 2).sum(axis=2), ((0, 0), (0, half))
        )
        self.times = np.pad(
            self.times.reshape(half, 2).max(axis=1), (0, half), constant_values=NO_TIME
        )
