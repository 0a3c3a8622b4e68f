"""Where scores are cut: at a fixed threshold, or at one that is tuned on the stream."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from numbers import Real

import numpy as np

from .._input.space import LabelSpace
from .._rows.growing import with_room
from .._rows.record import Rows
from .._rows.scores import EVEN_ODDS, FLOOR, Scores, decide, to_scores, worth_keeping
from .._rows.sparse import SparseRows
from .._saving import Component
from .._support.parameters import check_option, check_real

Setting = float | Sequence[float] | Mapping[str, float] | str

_BIN_WIDTH, _LABEL_BIN_WIDTH = 0.05, 0.25
NEAR = 1.5  # how far from its cut a score is a close call
_TOP = 6.0  # the highest score at which a tuned threshold can lie
_PULL = 5e-4  # the F1 that a step of 1 away from even odds must gain
_FEWEST_POSITIVES = 20.0
_ALIKE = 0.75  # the share of its letters that a misspelled name has in common with the right one
# Old scores fade within a quarter of a model's life, since a young model changes fast.
_SHORTEST_MEMORY, _LONGEST_MEMORY = 100, 2000
_LABEL_MEMORY, _BORROWED_POSITIVES = 300, 3.0  # in rows that have the label


def check_threshold(value: Setting, name: str) -> None:
    if isinstance(value, str):
        check_option(value, name, ["f1_micro", "f1_macro"])
        return
    values = value.values() if isinstance(value, Mapping) else np.ravel(value).tolist()
    for one in values:
        check_real(one, name, 0, 1)


class Threshold(Component, kind="threshold"):
    """The one rule that turns scores into labels. With no `cuts` the best label alone is on.

    With a `goal`, it cuts where F1 is highest in a fading histogram of scores. `counts` has the
    false and then the true labels in each bin, and bin 0 is for those below all cuts. For
    "f1_macro" each label has a histogram and a cut of its own, and a rare one borrows from all.
    """

    def __init__(self, setting: Setting, labels: LabelSpace) -> None:
        self.goal = setting if isinstance(setting, str) else None
        self.fix(setting, labels)
        point_out(setting, labels, are_misspelled=True)
        self.counts, self.n_rows = np.zeros((2, _n_bins(_BIN_WIDTH))), 0.0
        self.label_counts = np.zeros((0, 2, _n_bins(_LABEL_BIN_WIDTH)), np.float32)
        self.label_cuts = np.zeros(0, np.float32)

    def fix(self, setting: Setting, labels: LabelSpace) -> None:
        """Put the cuts where `setting` has them, for the labels that there are now."""
        self.cuts = _cuts_of(setting, labels)
        self._set_floor()

    def _set_floor(self) -> None:
        """Scores a little below the cut are kept too, since they show an echo."""
        lowest = -np.inf if self.cuts is None else min(self.cuts.min(), self.cuts[-1] - NEAR)
        self.floor = min(float(lowest), FLOOR)

    def decide(self, scores: Scores) -> SparseRows:
        return decide(scores, self.cuts)

    def worth_keeping(self, scores: Scores, predicted: SparseRows) -> SparseRows:
        return worth_keeping(scores, predicted, FLOOR if self.cuts is None else self.floor)

    def for_new_model(self) -> "Threshold":
        """Start from this threshold, and let go of it quickly."""
        threshold = deepcopy(self)
        threshold.counts *= min(2 * _FEWEST_POSITIVES / max(self.counts[1].sum(), 1), 1)
        threshold.label_counts *= 0.25
        threshold.n_rows = 0
        return threshold

    def forget(self, n_rows: float = np.inf) -> None:
        """Drop all counts, before the last `n_rows` are counted again. The cuts stay until then."""
        self.counts, self.label_counts = np.zeros_like(self.counts), self.label_counts * 0
        self.n_rows = max(self.n_rows - n_rows, 0)

    def tune(self, rows: Rows, scores: Scores) -> None:
        """Move to the best threshold, after scores that were given before the labels were known."""
        if self.goal is None or not len(rows):
            return
        scores = rows.only_known(self.worth_keeping(scores, self.decide(scores)))
        unscored = rows.labels.where(~rows.labels.also_in(scores))
        missed, weights = unscored.indices, rows.weights()
        n_rows = float(np.minimum(weights, 1).sum())  # light rows hardly push out the old ones
        weights = np.concatenate([np.repeat(weights, one.sizes()) for one in (scores, unscored)])
        values = np.concatenate([scores.values, np.full(len(missed), FLOOR, np.float32)])
        is_true = np.concatenate([scores.also_in(rows.labels), missed >= 0])
        self.n_rows += n_rows
        half_life = min(max(self.n_rows / 4, _SHORTEST_MEMORY), _LONGEST_MEMORY)
        self.counts *= 0.5 ** (n_rows / half_life)
        bins = _bins(values, _BIN_WIDTH) + is_true * self.counts.shape[1]
        self.counts += np.bincount(bins, weights, self.counts.size).reshape(2, -1)
        if self.counts[1, 1:].sum() >= _FEWEST_POSITIVES:
            self.cuts = cut = _best_cuts(self.counts[np.newaxis], _BIN_WIDTH)
            if self.goal == "f1_macro":
                self._tune_labels(np.r_[scores.indices, missed], values, is_true, weights)
                self.cuts = np.r_[np.nan_to_num(self.label_cuts, nan=cut[0]), cut]
            self._set_floor()

    def _tune_labels(
        self, labels: np.ndarray, scores: np.ndarray, is_true: np.ndarray, weights: np.ndarray
    ) -> None:
        width = labels.max(initial=-1) + 1
        self.label_counts = with_room(self.label_counts, width)
        self.label_cuts = with_room(self.label_cuts, width, np.nan)
        seen, places = np.unique(labels, return_inverse=True)
        new = np.zeros((len(seen), *self.label_counts.shape[1:]), np.float32)
        np.add.at(new, (places, is_true.astype(int), _bins(scores, _LABEL_BIN_WIDTH)), weights)
        fading = 0.5 ** (new[:, 1].sum(axis=1) / min(max(self.n_rows / 20, 10), _LABEL_MEMORY))
        self.label_counts[seen] = counts = self.label_counts[seen] * fading[:, None, None] + new
        step = round(_LABEL_BIN_WIDTH / _BIN_WIDTH)
        shared = np.add.reduceat(self.counts, np.r_[0, 1 : self.counts.shape[1] : step], axis=1)
        borrowed = shared * _BORROWED_POSITIVES / shared[1].sum()
        self.label_cuts[seen] = _best_cuts(counts + borrowed, _LABEL_BIN_WIDTH)


def by_name(setting: Setting) -> dict[str, float] | None:
    """Return thresholds that are given by name, in a dict or in the index of a pandas Series."""
    named = dict(setting.items()) if hasattr(setting, "items") else {}
    is_named = isinstance(setting, Mapping) or any(isinstance(name, str) for name in named)
    return named if is_named else None


def unused_names(setting: Setting, labels: LabelSpace) -> list[str]:
    """Return the names that have a threshold, but are no labels yet."""
    return [name for name in by_name(setting) or () if labels.column_of(name) is None]


def point_out(setting: Setting, labels: LabelSpace, are_misspelled: bool) -> None:
    """Warn of the unused names that are much like a label's, or else of the others."""
    for name in unused_names(setting, labels):
        alike = get_close_matches(str(name), labels.names or (), 1, _ALIKE)
        if bool(alike) == are_misspelled:
            hint = f"Is {alike[0]!r} meant?" if alike else "It will apply if that label joins."
            message = f"threshold names {name!r}, which is no label yet. {hint}"
            warnings.warn(message, UserWarning, stacklevel=2)


def _cuts_of(setting: Setting, labels: LabelSpace) -> np.ndarray | None:
    if labels.classes is not None:
        if not (isinstance(setting, Real) and setting == 0.5):
            raise ValueError("threshold must stay 0.5 for a 1-D y, whose best class is predicted.")
        return None
    if isinstance(setting, str):
        return EVEN_ODDS
    if isinstance(setting, Real | float):
        return to_scores([setting])
    if (named := by_name(setting)) is not None:
        if labels.names is None and (unknown := unused_names(setting, labels)):
            raise ValueError(f"threshold names labels that the stream lacks: {unknown}.")
        # Of the names of a merged label, the one that it has now counts.
        names = sorted(named, key=lambda name: labels.live_column(str(name)) is not None)
        by_column = {labels.column_of(name): named[name] for name in names}
    else:
        shown = labels.shown.tolist()
        if not (len(shown) if labels.names is None else 1) <= len(setting) <= len(shown):
            raise ValueError(f"threshold has {len(setting)} values, for {len(shown)} labels.")
        by_column = dict(zip(shown, setting, strict=False))  # type: ignore[arg-type]
    return to_scores([by_column.get(column, 0.5) for column in range(labels.n_labels + 1)])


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
