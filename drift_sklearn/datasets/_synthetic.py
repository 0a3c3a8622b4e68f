"""Generated streams whose drift is known."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.utils import Bunch, check_random_state

from .._support.parameters import check_integer, check_option, check_real

_PARTNER_CORRELATION = 0.85
_FREQUENCIES = (0.45, 0.08)


class _Concept(NamedTuple):
    group: np.ndarray  # topics in one group tend to occur together
    threshold: np.ndarray  # how strong a topic must be to occur
    topic_of_label: np.ndarray


def make_drifting_stream(
    n_samples: int = 12_000,
    *,
    n_features: int = 50,
    n_labels: int = 10,
    drift: str | None = "sudden",
    change: str = "conditional",
    drift_points: Sequence[int] | None = None,
    width: int = 1000,
    noise: float = 1.0,
    random_state: int | np.random.RandomState | None = None,
) -> Any:
    """Generate a multi-label stream that drifts at known rows.

    Each row has hidden topics, some common and some rare, which tend to occur in pairs. The
    features are a noisy sum of the row's topics, and each label reports one topic.

    Parameters
    ----------
    n_samples : int, default=12000
        Number of rows.
    n_features : int, default=50
        Number of features.
    n_labels : int, default=10
        Number of labels, at least 2.
    drift : {"sudden", "gradual", "incremental", "recurring", "none"} or None, default="sudden"
        How one concept gives way to the next. "gradual" draws ever more rows from the new
        concept, "incremental" passes through concepts in between, and "recurring" switches
        suddenly between two.
    change : {"conditional", "dependencies", "frequencies"}, default="conditional"
        What drifts. "conditional" changes P(y|x): the features look the same, but each label
        reports another topic. "dependencies" changes which labels occur together, and not how
        often each occurs. "frequencies" changes how often each occurs.
    drift_points : sequence of int, default=None
        Rows at which a change begins. None means after one and two thirds of the stream.
    width : int, default=1000
        Rows that a gradual or incremental change takes. It ends sooner if the next begins.
    noise : float, default=1.0
        Standard deviation of the feature noise; more makes the stream harder to learn.
    random_state : int, RandomState instance or None, default=None
        Seed.

    Returns
    -------
    stream : :class:`~sklearn.utils.Bunch`
        ``data`` of shape (n_samples, n_features), 0/1 ``target`` of shape
        (n_samples, n_labels), and ``drift_points``, an array of rows.

    Examples
    --------
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(3000, drift="gradual", random_state=0)
    >>> stream.target.shape, stream.drift_points.tolist()
    ((3000, 10), [1000, 2000])
    """
    check_integer(n_samples, "n_samples", 1)
    check_integer(n_features, "n_features", 1)
    check_integer(n_labels, "n_labels", 2)
    check_integer(width, "width", 1)
    check_real(noise, "noise", 0, closed=True)
    check_option(drift, "drift", ["sudden", "gradual", "incremental", "recurring", "none", None])
    check_option(change, "change", ["conditional", "dependencies", "frequencies"])
    points = _checked_points(drift_points, n_samples, drift)
    rng = check_random_state(random_state)

    order = rng.permutation(n_labels)
    frequencies = np.geomspace(*_FREQUENCIES, n_labels)
    concepts = [_Concept(order // 2, -ndtri(frequencies), np.arange(n_labels))]
    for step in range(len(points)):
        returns = drift == "recurring" and step > 0
        concepts.append(concepts[-2] if returns else _next_concept(concepts[-1], change, rng))

    topics = np.empty((n_samples, n_labels))
    target = np.empty((n_samples, n_labels), dtype=np.int64)
    for step, (start, stop) in enumerate(pairwise([0, *points, n_samples])):
        progress = np.ones((stop - start, 1))
        if drift in ("gradual", "incremental"):
            progress = np.minimum(progress.cumsum(axis=0) / min(width, stop - start), 1)
        if drift == "gradual":
            progress = (rng.random_sample(progress.shape) < progress).astype(float)
        topics[start:stop], target[start:stop] = _draw(
            concepts[max(step - 1, 0)], concepts[step], progress, rng
        )
    signatures = rng.standard_normal((n_labels, n_features)) * 3.5 / np.sqrt(n_features)
    data = topics @ signatures + rng.normal(scale=noise, size=(n_samples, n_features))
    return Bunch(data=data, target=target, drift_points=np.array(points, dtype=np.int64))


def _checked_points(points: Sequence[int] | None, n_samples: int, drift: str | None) -> list[int]:
    if drift in (None, "none"):
        if points is not None and len(points):
            raise ValueError(f"drift_points were given, but drift={drift!r}.")
        return []
    if points is None:
        return sorted({n_samples // 3, 2 * n_samples // 3} - {0})
    for point in points:
        check_integer(point, "each of drift_points", 1)
    if any(earlier >= later for earlier, later in pairwise([*points, n_samples])):
        raise ValueError(f"drift_points must increase and stay below {n_samples}: {points!r}.")
    return list(points)


def _next_concept(concept: _Concept, change: str, rng: np.random.RandomState) -> _Concept:
    n_labels = len(concept.group)
    if change == "dependencies":
        if n_labels == 2:
            return concept._replace(group=np.array([0, 1 - concept.group[1]]))
        # Passing each topic's group on to its neighbour in line splits every pair.
        line = np.lexsort((rng.random_sample(n_labels), concept.group))
        group = np.empty_like(concept.group)
        group[line] = np.roll(concept.group[line], 1)
        return concept._replace(group=group)
    cycle = rng.permutation(n_labels)
    moved = np.empty_like(cycle)
    moved[cycle] = np.roll(cycle, 1)
    if change == "frequencies":
        return concept._replace(threshold=concept.threshold[moved])
    return concept._replace(topic_of_label=concept.topic_of_label[moved])


def _draw(
    old: _Concept, new: _Concept, progress: np.ndarray, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Draw topics and labels from concepts that lie `progress` of the way from old to new."""

    def blend(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return (1 - progress) * before + progress * after

    old_factors, new_factors, own = rng.standard_normal((3, len(progress), len(new.group)))
    shared = blend(old_factors[:, old.group], new_factors[:, new.group])
    shared /= np.hypot(progress, 1 - progress)
    strength = np.sqrt(_PARTNER_CORRELATION) * shared + np.sqrt(1 - _PARTNER_CORRELATION) * own
    excess = strength - blend(old.threshold, new.threshold)
    return excess > 0, blend(excess[:, old.topic_of_label], excess[:, new.topic_of_label]) > 0
