"""Checks that any detector should pass."""

import pickle
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from sklearn.base import clone

from ._any_of import AnyOf
from ._base import DriftDetector
from ._verdicts import Detections

_N_ROWS, _N_LABELS = 3000, 6
_CUTS = (0, 1, 2, 700, 1501, _N_ROWS)


def check_detector(detector: DriftDetector) -> None:
    """Check that a detector behaves as the wrapper expects. The detector is not changed.

    It must give the same verdicts after cloning, after ``reset``, however its rows are cut into
    calls, and when it is saved between calls. It must leave its parameters alone,
    keep to its `warm_up`, `needs_labels` and `watches_model`, take labels that join later, and
    keep its state bounded.

    Parameters
    ----------
    detector : DriftDetector
        The detector to check.

    Raises
    ------
    AssertionError
        With a message that says which check failed.

    Examples
    --------
    >>> from drift_sklearn import CSDD, check_detector
    >>> check_detector(CSDD())
    """
    if not isinstance(detector, DriftDetector):
        raise TypeError(f"detector must be a DriftDetector instance, got {detector!r}.")
    template = clone(detector)
    template.check_parameters()
    predicted, true = _rows()

    def fresh(detector: DriftDetector = template) -> DriftDetector:
        return clone(detector).prepare(_N_LABELS, random_state=0)

    used, parameters = fresh(), repr(template.get_params())
    whole = used.update(predicted, true)

    def require(holds: bool, failure: str) -> None:
        if not holds:
            raise AssertionError(f"{type(detector).__name__} {failure}.")

    def require_same(parts: Iterable[Detections], cause: str) -> None:
        verdicts = np.hstack([[one.drift, one.warning, one.statistic] for one in parts])
        expected = whole.drift, whole.warning, whole.statistic
        require(np.array_equal(verdicts, expected, equal_nan=True), f"gives other verdicts {cause}")

    require(repr(used.get_params()) == parameters, "changes its parameters as it runs")
    require(not whole.drift[: used.warm_up - 1].any(), "raises an alarm before its warm_up is over")
    require_same([fresh(used).update(predicted, true)], "when it is cloned")
    used.reset().prepare(_N_LABELS, random_state=0)
    require_same([used.update(predicted, true)], "after reset: set up all state in start")
    for cause, pass_on in (
        ("when its rows are cut into other calls", lambda one: one),
        ("when it is saved and loaded", lambda one: pickle.loads(pickle.dumps(one))),
    ):
        running, parts = fresh(), []
        for start, stop in pairwise(_CUTS):
            parts.append(running.update(predicted[start:stop], true[start:stop]))
            running = pass_on(running)
        require_same(parts, cause)
    if not used.needs_labels and not isinstance(used, AnyOf):
        require_same(
            [fresh().update(predicted, 1 - true)], "for other true labels: set needs_labels"
        )
    if not used.watches_model:
        require_same(
            [fresh().update(1 - predicted, true)],
            "for other predictions: set watches_model",
        )

    growing = clone(template)
    for tags in ([["a"], []], [["a", "b"], ["c"]]):
        try:
            growing.update(tags, tags)
        except (ValueError, IndexError) as error:
            require(False, f"fails when a label joins ({error}): see add_labels")

    steady, sizes = clone(template), []
    for _ in range(2):
        for _ in range(14):
            steady.update(predicted[: _N_ROWS // 2], true[: _N_ROWS // 2])
        sizes.append(len(pickle.dumps(steady)))
    require(sizes[1] < 1.5 * sizes[0] + 20_000, "keeps more and more state")


def _rows() -> tuple[np.ndarray, np.ndarray]:
    """Return good predictions, which turn wrong half way and then fall silent."""
    rng = np.random.default_rng(0)
    true = rng.random((_N_ROWS, _N_LABELS)) < np.geomspace(0.6, 0.05, _N_LABELS)
    predicted = true ^ (rng.random(true.shape) < 0.03)
    predicted[_N_ROWS // 2 :] = predicted[_N_ROWS // 2 :, ::-1]
    predicted[-300:] = False
    return predicted.astype(int), true.astype(int)
