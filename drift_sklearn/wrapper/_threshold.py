"""Where scores are cut: at a fixed threshold, or at one that is tuned on the stream."""

from collections.abc import Mapping
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np

from .._input.space import LabelSpace
from .._rows.record import Rows
from .._rows.scores import EVEN_ODDS, FLOOR, Scores, above, decide, to_scores
from .._rows.sparse import SparseRows
from .._saving import Component
from .._support.parameters import check_option, check_real

_TOP = 6.0  # the highest score at which a tuned threshold can lie
_PULL = 5e-4  # the F1 that a step of 1 away from even odds must gain
_FEWEST_POSITIVES = 20.0
# Old scores fade within a quarter of a model's life, since a young model changes fast.
_SHORTEST_MEMORY, _LONGEST_MEMORY = 100, 2000
_LABEL_MEMORY, _BORROWED_POSITIVES = 300, 3.0  # in rows that have the label


def check_threshold(value: Any, name: str) -> None:
    if isinstance(value, str):
        check_option(value, name, ["f1_micro", "f1_macro"])
        return
    values = value.values() if isinstance(value, Mapping) else np.ravel(value).tolist()
    for one in values:
        check_real(one, name, 0, 1)


def make_cutoff(threshold: Any, labels: LabelSpace) -> "Cutoff":
    is_default = isinstance(threshold, Real) and threshold == 0.5
    if labels.classes is not None:
        if not is_default:
            raise ValueError("threshold must stay 0.5 for a 1-D y, whose best class is predicted.")
        return Cutoff(None)
    if isinstance(threshold, str):
        return MicroTuner() if threshold == "f1_micro" else MacroTuner()
    if isinstance(threshold, Real):
        return Cutoff(to_scores([threshold]))
    if isinstance(threshold, Mapping):
        names = labels.names_of(np.arange(labels.n_labels)).tolist()
        if labels.form != "tags" and (unknown := threshold.keys() - set(names)):
            raise ValueError(f"threshold names labels that the stream lacks: {sorted(unknown)}.")
        threshold = [threshold.get(name, 0.5) for name in names]
    elif not 0 < len(threshold) <= labels.n_labels or (
        labels.names is None and len(threshold) < labels.n_labels
    ):
        raise ValueError(f"threshold has {len(threshold)} values, for {labels.n_labels} labels.")
    return Cutoff(to_scores([*threshold, 0.5]))


class Cutoff(Component, kind="cutoff"):
    """The one rule that turns scores into labels. With no `cuts` the best label alone is on."""

    is_tuned = False

    def __init__(self, cuts: np.ndarray | None) -> None:
        self.cuts = cuts
        self.floor = -np.inf if cuts is None else min(float(cuts.min()), FLOOR)

    def decide(self, scores: Scores) -> SparseRows:
        return decide(scores, self.cuts)

    def worth_keeping(self, scores: Scores) -> SparseRows:
        floor = FLOOR if self.cuts is None else self.floor
        return above(scores, np.full(1, floor, np.float32))

    def watched(self, rows: Rows) -> SparseRows:
        """Return the served labels as detectors see them: at a threshold that stays put."""
        return rows.predicted

    def observe(self, rows: Rows, scores: Scores) -> None:
        """Note scores that were given before the rows' labels were known."""

    def review(self) -> None:
        """Move to the best threshold for what has been observed."""

    def for_new_model(self) -> "Cutoff":
        return self


class MicroTuner(Cutoff, kind="micro tuner"):
    """Cuts where micro-F1 is highest in a fading histogram of scores.

    `counts` has the false and then the true labels in each bin. Bin 0 is for those below all cuts.
    """

    is_tuned, bin_width = True, 0.05

    def __init__(self) -> None:
        super().__init__(EVEN_ODDS)
        self.counts = np.zeros((2, _n_bins(self.bin_width)))
        self.n_rows = self.n_new_rows = 0
        self.observed: list[tuple[np.ndarray, ...]] = []

    def watched(self, rows: Rows) -> SparseRows:
        return decide(rows.scores, EVEN_ODDS)

    def observe(self, rows: Rows, scores: Scores) -> None:
        scores = rows.only_known(self.worth_keeping(scores))
        missed = rows.labels.indices[~rows.labels.also_in(scores)]
        self.observed.append((scores.indices, scores.values, scores.also_in(rows.labels)))
        self.observed.append((missed, np.full(len(missed), FLOOR, np.float32), missed >= 0))
        self.n_new_rows += len(rows)

    def review(self) -> None:
        if self.observed:
            self._tune(*map(np.concatenate, zip(*self.observed, strict=True)))
            self.observed, self.n_new_rows = [], 0

    def _tune(self, labels: np.ndarray, scores: np.ndarray, is_true: np.ndarray) -> None:
        self.n_rows += self.n_new_rows
        half_life = min(max(self.n_rows / 4, _SHORTEST_MEMORY), _LONGEST_MEMORY)
        self.counts *= 0.5 ** (self.n_new_rows / half_life)
        bins = _bins(scores, self.bin_width) + is_true * self.counts.shape[1]
        self.counts += np.bincount(bins, minlength=self.counts.size).reshape(2, -1)
        if self.counts[1, 1:].sum() >= _FEWEST_POSITIVES:
            self.cuts = _best_cuts(self.counts[np.newaxis], self.bin_width)

    def for_new_model(self) -> "Cutoff":
        """Start from this threshold, and let go of it quickly."""
        tuner = deepcopy(self)
        tuner.counts *= min(2 * _FEWEST_POSITIVES / max(self.counts[1].sum(), 1), 1)
        tuner.n_rows, tuner.n_new_rows, tuner.observed = 0, 0, []
        return tuner


class MacroTuner(MicroTuner, kind="macro tuner"):
    """Cuts each label where its own F1 is highest. A rare label borrows from the others."""

    label_bin_width = 0.25

    def __init__(self) -> None:
        super().__init__()
        self.label_counts = np.zeros((0, 2, _n_bins(self.label_bin_width)), np.float32)
        self.label_cuts = np.zeros(0, np.float32)

    def _tune(self, labels: np.ndarray, scores: np.ndarray, is_true: np.ndarray) -> None:
        super()._tune(labels, scores, is_true)
        if self.counts[1, 1:].sum() < _FEWEST_POSITIVES or not len(labels):
            return
        assert self.cuts is not None
        if (n_more := labels.max() + 1 - len(self.label_cuts)) > 0:
            n_more += len(self.label_cuts) // 4
            self.label_counts = np.pad(self.label_counts, ((0, n_more), (0, 0), (0, 0)))
            self.label_cuts = np.pad(self.label_cuts, (0, n_more), constant_values=np.nan)
        seen, places = np.unique(labels, return_inverse=True)
        new = np.zeros((len(seen), *self.label_counts.shape[1:]), np.float32)
        np.add.at(new, (places, is_true.astype(int), _bins(scores, self.label_bin_width)), 1)
        fading = 0.5 ** (new[:, 1].sum(axis=1) / min(max(self.n_rows / 20, 10), _LABEL_MEMORY))
        self.label_counts[seen] = counts = self.label_counts[seen] * fading[:, None, None] + new
        step = round(self.label_bin_width / self.bin_width)
        shared = np.add.reduceat(self.counts, np.r_[0, 1 : self.counts.shape[1] : step], axis=1)
        borrowed = shared * _BORROWED_POSITIVES / shared[1].sum()
        self.label_cuts[seen] = _best_cuts(counts + borrowed, self.label_bin_width)
        self.cuts = np.r_[
            np.where(np.isnan(self.label_cuts), self.cuts[0], self.label_cuts), self.cuts
        ]

    def for_new_model(self) -> "Cutoff":
        tuner: Any = super().for_new_model()
        tuner.label_counts *= 0.25
        return tuner


def _n_bins(width: float) -> int:
    return round((_TOP - FLOOR) / width) + 2


def _bins(scores: np.ndarray, width: float) -> np.ndarray:
    return np.asarray(np.ceil((scores - FLOOR) / width).clip(0, _n_bins(width) - 1), np.int64)


def _best_cuts(counts: np.ndarray, width: float) -> np.ndarray:
    """For each histogram, return the cut with the best F1."""
    false, true = np.moveaxis(counts[:, :, :0:-1].cumsum(axis=2)[:, :, ::-1], 1, 0)
    f1 = 2 * true / (true + false + counts[:, 1].sum(axis=1, keepdims=True) + 1e-9)
    cuts = FLOOR + width * np.arange(f1.shape[1])
    return np.asarray(cuts[(f1 - _PULL * abs(cuts)).argmax(axis=1)], np.float32)
