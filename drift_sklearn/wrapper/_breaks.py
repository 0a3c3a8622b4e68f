"""A broken feed: labels that are empty, constant, or unrelated to their rows.

A real change also takes the model's skill away. What tells them apart is whether a fresh learner,
the probe, can learn the new labels from the features.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._input.identity import label_digests
from .._rows.record import CHOSEN, Rows
from .._rows.scores import count_hits, to_dense
from .._rows.sparse import SparseRows
from ..detectors._changes import steepest_drop
from ..learners import OnlineLogistic
from ..learners._protocol import Task, try_scores
from ._blend import Companion
from ._log import Log
from ._server import Model
from ._signs import skill_of

FEWEST_ROWS, MOST_ROWS = 48, 1024  # that are examined
_CONSTANT = 0.9  # the share of rows with the same labels
_FEWEST_MISSES = 10
_APART = 0.22  # an AUC this far above a half shows rows of another kind
_CLEAR_SIGMAS, _NO_SIGMAS = 5.5, 2.5
_LABELS_PROBED = 32
_FEWEST_SOUND = 16


class Break(NamedTuple):
    fault: str  # "empty", "constant" or "unrelated"
    n_rows: int  # how many of the last rows it has spoiled


def find_break(rows: Rows, good: Model, log: Log, is_first: bool) -> Break | None:
    """Examine the latest rows. If these are the model's first, all of them may be broken."""
    if len(rows) < FEWEST_ROWS:
        return None
    if (n_rows := _constant_run(rows)) >= FEWEST_ROWS:
        if len(rows[-n_rows:].up_to(CHOSEN)) < n_rows / 5:  # they only repeat what was served
            return None
        after, before = _with_features(rows, n_rows, log)
        if len(after) < FEWEST_ROWS // 4 or not _expects_otherwise(good, rows[-n_rows:], log):
            return None
        if _are_apart(before, after):
            return None
        return Break("constant" if after.labels.sizes().mean() > 0.5 else "empty", n_rows)
    skill = skill_of(rows)
    n_rows, sigmas = steepest_drop(skill)
    if is_first and (sigmas < _NO_SIGMAS or _sigmas(skill[:-n_rows]) < _NO_SIGMAS):
        n_rows = len(rows.scored())
    if n_rows < FEWEST_ROWS or _sigmas(skill[-n_rows:]) > _CLEAR_SIGMAS:
        return None
    after, before = _with_features(rows, n_rows, log)
    (now, sigmas), (usual, usual_sigmas) = _learnable(after), _learnable(before)
    is_clear = usual_sigmas > _CLEAR_SIGMAS and (sigmas < _NO_SIGMAS or now < usual / 8)
    is_clear &= now < usual / 4 and skill[-n_rows:].mean() < max(skill[:-n_rows].sum(), 0) / max(
        len(rows) - n_rows, 1
    ) / 4 + is_first * (_sigmas(skill[-n_rows:]) < _NO_SIGMAS)
    return Break("unrelated", n_rows) if is_clear else None


def count_sound(rows: Rows, before: Rows, log: Log, probes: bool) -> int:
    """Return how many of the last rows of a broken feed are sound again."""
    if not len(rows) or _constant_run(rows) >= min(_FEWEST_SOUND, len(rows)):
        return 0
    skill, usual_skill = skill_of(rows)[::-1], skill_of(before).sum() / max(len(before), 1)
    n_rows = int((skill - max(usual_skill / 2, 0.02)).cumsum().argmax()) + 1
    if n_rows >= _FEWEST_SOUND and _sigmas(skill[:n_rows]) > _CLEAR_SIGMAS - 2:
        return n_rows
    for n_rows in (MOST_ROWS // 8, MOST_ROWS // 2) if probes else ():  # a change may have come too
        latest = rows[-n_rows:]
        is_new = _constant_run(latest[: len(latest) // 4]) < _FEWEST_SOUND
        if is_new and _learnable(log.with_X(latest, log.features))[1] > _CLEAR_SIGMAS:
            return len(latest)
    return 0


def _constant_run(rows: Rows) -> int:
    """Return how many last rows nearly all have the same labels."""
    digests = label_digests(rows.labels)[::-1]
    values, counts = np.unique(digests[:_FEWEST_SOUND], return_counts=True)
    gains = np.r_[0, np.where(digests == values[counts.argmax()], 1 - _CONSTANT, -_CONSTANT)]
    return int(gains.cumsum().argmax())


def _with_features(rows: Rows, n_rows: int, log: Log) -> tuple[Rows, Rows]:
    """Return the last rows, and as many from before them."""
    size = min(n_rows, MOST_ROWS)
    parts = rows[-size:], rows[: len(rows) - n_rows][-size:]
    after, before = (log.with_X(part, log.features) for part in parts)
    return after, before


def _expects_otherwise(good: Model, rows: Rows, log: Log) -> bool:
    """Whether the last good model finds many tags in these rows that their labels lack."""
    rows = log.with_X(rows[-MOST_ROWS:], log.inputs)
    if not len(rows) or (scores := try_scores(good.learner, rows.X)) is None:
        return False
    predicted = rows.only_known(good.threshold.decide(scores))
    n_misses = (predicted.sizes() > count_hits(predicted, rows.labels)).sum()
    return bool(n_misses >= max(_FEWEST_MISSES, len(rows) / 20))


def _are_apart(before: Rows, after: Rows) -> bool:
    """Whether the features tell these rows from the earlier ones, as they do for a real burst."""
    if (half := min(len(before), len(after)) // 2) < _FEWEST_SOUND // 2:
        return False
    rows = Rows.join([Rows(len(one), X=one.X) for one in (before, after)])
    order = np.arange(len(rows))
    rows.labels = SparseRows.from_mask((order >= len(before))[:, np.newaxis])
    # It is tested on the rows furthest from the start, which no passing burst reaches.
    is_inner = (order >= len(before) - half) & (order < len(before) + half)
    return _lead(_probe(rows[is_inner], rows[~is_inner]))[0] > _APART


def _learnable(rows: Rows) -> tuple[float, float]:
    """Test the probe on each third of the rows, after it has learned the other two."""
    thirds = 3 * np.arange(len(rows)) // max(len(rows), 1)
    return _lead(np.sum([_probe(rows[thirds != k], rows[thirds == k]) for k in range(3)], axis=0))


def _lead(sums: np.ndarray) -> tuple[float, float]:
    """Return by how much the probe's AUC passes a half, and by how many sigmas."""
    lead, most, variance = sums
    return float(lead / max(most, 1e-9)), float(lead / np.sqrt(max(variance, 1e-9)))


def _probe(train: Rows, test: Rows) -> np.ndarray:
    """Return how well a fresh learner ranks the test rows, with a scale and a variance for that."""
    if min(len(train), len(test)) < _FEWEST_SOUND or train.X is None:
        return np.zeros(3)
    counts = np.bincount(train.labels.indices)
    chosen = np.sort(np.argsort(-np.minimum(counts, len(train) - counts))[:_LABELS_PROBED])
    if not len(chosen):
        return np.zeros(3)
    probe, order = Companion(OnlineLogistic()), np.random.default_rng(0).permutation(len(train))
    labels = SparseRows.from_mask(train.labels.columns(chosen))
    probe.has_warned = True
    probe.learn(Rows(len(train), X=train.X, labels=labels)[order], Task(len(chosen)))
    if (scores := probe.scores(test.X, -np.inf)) is None:
        return np.zeros(3)
    ranks = (rankdata(to_dense(scores, len(chosen)), axis=0) - 0.5) / len(test) - 0.5
    true = test.labels.columns(chosen).astype(float)
    true -= true.mean(axis=0)
    # Under no relation, any row's scores could have gone with any row's labels.
    variance = ((ranks.T @ ranks) * (true.T @ true)).sum() / (len(test) - 1)
    return np.array([(ranks * true).sum(), (true**2).sum(), variance])


def _sigmas(values: np.ndarray) -> float:
    return float(values.sum() / np.sqrt(max((values**2).sum(), 1)))
