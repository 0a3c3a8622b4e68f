"""Fitting an estimator that has only `fit`, on labels that may be too rare for it."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..._rows.record import Rows
from ..._rows.tables import take
from .._protocol import Estimator
from .answers import own_copy
from .base import ask_scores
from .traits import is_stock, layers, open_parameters, per_label_base
from .weights import fit_with_weights

# Estimators that cross-validate need several rows on each side of a label.
_RARITIES = (1, 2, 5, 10)
_BALANCED = 0.25  # NuSVC needs more than this share of them
_ENOUGH_ROWS = 200

# An estimator, the label of each of its outputs, and the outputs that are only stand-ins.
Fit = tuple[Estimator, np.ndarray, np.ndarray]
Attempt = tuple[Rows, np.ndarray, np.ndarray, np.ndarray]  # the rows, their y, and those two
Attempts = Callable[[Rows], Iterator[Attempt]]  # the best comes first


def fit_or_wait(
    forms: list[Estimator], rows: Rows, attempts: Attempts, classes: np.ndarray | None
) -> Fit | None:
    """Fit the first form that works, in the first attempt that it can take.

    Return None if there are too few rows so far. Any other failure is raised.
    """
    try:
        return _fit(forms, attempts(rows), classes)
    except (ValueError, TypeError, IndexError) as error:
        if len(rows) >= _ENOUGH_ROWS:
            raise
        try:
            _fit(forms, attempts(rows[np.arange(10 * _ENOUGH_ROWS) % len(rows)]), classes)
        except (ValueError, TypeError, IndexError):
            raise error from None
        return None


def _fit(
    forms: list[Estimator], attempts: Iterator[Attempt], classes: np.ndarray | None
) -> Fit | None:
    errors = []
    for chosen, y, outputs, is_stand_in in attempts:
        for form in forms:
            estimator, labels = (
                clone(form, safe=False),
                len(outputs) if classes is None else classes,
            )
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Label .* is present in all training")
                    fit_with_weights(estimator, own_copy(chosen.X), y, chosen.weight)
                ask_scores(estimator, own_copy(take(chosen.X, slice(2))), labels)
            except (ValueError, TypeError, IndexError) as error:
                errors.append(error)
            else:
                return estimator, outputs, is_stand_in
    if errors:
        raise errors[0]
    return None


def for_labels(
    rows: Rows, outputs: np.ndarray, is_wanted: np.ndarray, may_drop: bool, may_be_constant: bool
) -> Iterator[Attempt]:
    """Give each of `outputs` a column, unless the labels that are too rare may be dropped."""
    counts = rows.labels.counts(outputs.max(initial=0) + 1)[outputs]
    support, n_tried = np.minimum(counts, len(rows) - counts), 0
    for fewest in (*_RARITIES, max(_RARITIES[-1], int(len(rows) * _BALANCED) + 1)):
        is_fit = support >= fewest
        is_worth_it = is_wanted if len(rows) >= _ENOUGH_ROWS and not may_drop else is_fit
        if not is_worth_it.any() or (is_fit.all() and n_tried):
            continue
        if may_drop and is_fit.sum() != n_tried and not is_fit.all():
            kept = outputs[is_fit]
            yield from _shapes(
                rows, rows.labels.columns(kept).astype(int), kept, ~is_wanted[is_fit]
            )
        Y, is_stand_in = rows.labels.columns(outputs).astype(int), ~(is_fit & is_wanted)
        if may_be_constant and fewest == 1 and not is_fit.all():
            yield from _shapes(rows, Y.copy(), outputs, is_stand_in)
        # With the fewest rows turned, a stand-in says nearly what its label's frequency does.
        for j in np.flatnonzero(~is_fit):
            usual = np.flatnonzero(Y[:, j] == (2 * counts[j] > len(rows)))
            Y[usual[np.linspace(0, len(usual) - 1, fewest - support[j], dtype=int)], j] ^= 1
        yield from _shapes(rows, Y, outputs, is_stand_in)
        n_tried = is_fit.sum()


def _shapes(
    rows: Rows, Y: np.ndarray, outputs: np.ndarray, is_stand_in: np.ndarray
) -> Iterator[Attempt]:
    """Estimators differ in how they take a lone label."""
    if len(outputs) == 1:
        yield rows, Y[:, 0], outputs, is_stand_in
    yield rows, Y, outputs, is_stand_in
    if len(outputs) == 1:
        yield rows, np.tile(Y, 2), np.tile(outputs, 2), np.r_[is_stand_in, True]


def for_classes(rows: Rows, classes: np.ndarray) -> Iterator[Attempt]:
    counts, n_tried = rows.labels.counts(len(classes)), 0
    for fewest in _RARITIES:
        is_fit = counts >= fewest
        if is_fit.sum() not in (0, 1, n_tried):
            n_tried, chosen = is_fit.sum(), rows[is_fit[rows.labels.indices]]
            yield chosen, classes[chosen.labels.indices], np.arange(len(classes)), ~is_fit


def for_other_rows(estimator: Estimator) -> Estimator:
    """Return a clone without the settings that need more than `X` and `y`, or the first rows."""
    estimator = clone(estimator, safe=False)
    parameters = {path: (name, value) for path, name, value in open_parameters(estimator)}
    for path, (name, value) in parameters.items():
        is_tied = isinstance(value, str | list | tuple | PredefinedSplit)
        if name == "cv" and (is_tied or "Group" in type(value).__name__):
            estimator.set_params(**{path: 5})
            if parameters.get(refit := f"{path.removesuffix('cv')}refit") == ("refit", False):
                estimator.set_params(**{refit: True})
        elif name in ("early_stopping_rounds", "early_stopping_round") and value:
            estimator.set_params(**{path: None})  # the boosters' own, which needs an eval_set
    return estimator


def forms_for_many_labels(estimator: Estimator) -> list[Estimator]:
    """List the ways in which it may take a label matrix, the likeliest first."""
    *outer, innermost = layers(estimator)
    # An unfitted stack has no `predict` yet, which MultiOutputClassifier insists on.
    one_each = (MultiOutputClassifier if hasattr(estimator, "predict") else OneVsRestClassifier)(
        estimator
    )
    if any(per_label_base(layer) is not None for layer in outer):
        return [estimator]
    if not is_stock(innermost):
        return [estimator, one_each]
    if get_tags(innermost).classifier_tags.multi_label:
        return [estimator, one_each]
    if not isinstance(estimator, Pipeline):
        return [one_each]
    # The labels can share the transformers, unless those read y.
    name, final = estimator.steps[-1]
    return [clone(estimator).set_params(**{name: forms_for_many_labels(final)[0]}), one_each]
