"""Fitting an estimator that has only `fit`, on labels that may be too rare for it."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..._rows.record import Rows
from ..._rows.tables import take
from .._protocol import Estimator
from .answers import own_copy
from .base import ask_scores, weights_of
from .traits import is_stock, layers, per_label_base

# Estimators that cross-validate need several rows on each side of a label.
_RARITIES = (1, 2, 5, 10)
_BALANCED = 0.25  # NuSVC needs a share of them
_ENOUGH_ROWS = 200

# An estimator, the label of each of its outputs, and the outputs that are only stand-ins.
Fit = tuple[Estimator, np.ndarray, np.ndarray]
Attempt = tuple[Rows, np.ndarray, np.ndarray, np.ndarray]  # the rows, their y, and those two


def fit_or_wait(
    forms: list[Estimator], rows: Rows, candidates: np.ndarray, classes: np.ndarray | None
) -> Fit | None:
    """Fit the first form that works, on as many candidate labels as it can take.

    Return None if there are too few rows so far. Any other failure is raised.
    """
    try:
        return _fit(forms, rows, candidates, classes)
    except (ValueError, TypeError, IndexError) as error:
        if len(rows) >= _ENOUGH_ROWS:
            raise
        try:
            _fit(forms, rows[np.arange(10 * _ENOUGH_ROWS) % len(rows)], candidates, classes)
        except (ValueError, TypeError, IndexError):
            raise error from None
        return None


def _fit(
    forms: list[Estimator], rows: Rows, candidates: np.ndarray, classes: np.ndarray | None
) -> Fit | None:
    errors = []
    attempts = _for_labels(rows, candidates) if classes is None else _for_classes(rows, classes)
    for chosen, y, outputs, is_stand_in in attempts:
        for form in forms:
            estimator, labels = (
                clone(form, safe=False),
                len(outputs) if classes is None else classes,
            )
            try:
                estimator.fit(own_copy(chosen.X), y, **weights_of(chosen, weight_key(estimator)))
                ask_scores(estimator, own_copy(take(chosen.X, slice(2))), labels)
            except (ValueError, TypeError, IndexError) as error:
                errors.append(error)
            else:
                return estimator, outputs, is_stand_in
    if errors:
        raise errors[0]
    return None


def _for_labels(rows: Rows, candidates: np.ndarray) -> Iterator[Attempt]:
    counts = rows.labels.counts(candidates.max(initial=0) + 1)[candidates]
    support, n_tried = np.minimum(counts, len(rows) - counts), 0
    for fewest in (*_RARITIES, max(_RARITIES[-1], len(rows) * _BALANCED)):
        is_fit = support >= fewest
        if is_fit.sum() in (0, n_tried):
            continue
        n_tried, outputs = is_fit.sum(), candidates[is_fit]
        Y = rows.labels.columns(outputs).astype(int)
        if n_tried == 1:  # a lone column would be taken for a 1-D y
            yield rows, np.tile(Y, 2), np.tile(outputs, 2), np.array([False, True])
        else:
            yield rows, Y, outputs, np.zeros(n_tried, bool)
        if not is_fit.all():
            # Some estimators have a setting for each column, so a label cannot just be left out.
            sources = np.where(is_fit, is_fit.cumsum() - 1, support[is_fit].argmax())
            yield rows, Y[:, sources], candidates, ~is_fit


def _for_classes(rows: Rows, classes: np.ndarray) -> Iterator[Attempt]:
    counts, n_tried = rows.labels.counts(len(classes)), 0
    for fewest in _RARITIES:
        is_fit = counts >= fewest
        if is_fit.sum() not in (0, 1, n_tried):
            n_tried, chosen = is_fit.sum(), rows[is_fit[rows.labels.indices]]
            yield chosen, classes[chosen.labels.indices], np.arange(len(classes)), ~is_fit


def weight_key(estimator: Estimator) -> str:
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{weight_key(estimator.steps[-1][1])}"
    return "sample_weight"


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
