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

MOST_ROWS = 1024  # that are examined
_FEWEST_CONSTANT, _FEWEST_UNRELATED, _FEWEST_SOUND = 64, 250, 16
_CONSTANT = 0.9  # the share of rows with the same labels
_FEWEST_MISSES = 10
_APART = 0.2  # an AUC this far above a half shows rows of another kind
_CLEAR_SIGMAS, _SOUND_SIGMAS, _NO_SIGMAS = 5.5, 4.0, 2.5
_LABELS_PROBED = 32


class Break(NamedTuple):
    fault: str  # "empty", "constant" or "unrelated"
    n_rows: int  # how many of the last rows it has spoiled


def find_break(rows: Rows, good: Model, log: Log, is_first: bool) -> Break | None:
    """Examine the latest rows. If these are the model's first, all of them may be broken."""
    if len(rows) < _FEWEST_CONSTANT:
        return None
    if (n_rows := _constant_run(rows)) >= _FEWEST_CONSTANT:
        run = rows[-n_rows:]
        is_echo = len(run.up_to(CHOSEN)) < n_rows / 5
        if is_echo or not _expects_otherwise(good, run, log) or _is_burst(rows, n_rows, log):
            return None
        return Break("constant" if run.labels.sizes().mean() > 0.5 else "empty", n_rows)
    skill = skill_of(rows)
    n_rows = steepest_drop(skill)[0]
    if is_first and _sigmas(skill[:-n_rows]) < _NO_SIGMAS:
        n_rows, is_lost = len(rows.scored()), _sigmas(skill) < _NO_SIGMAS
    else:
        is_lost = skill[-n_rows:].mean() < skill[:-n_rows].sum() / max(len(rows) - n_rows, 1) / 4
    if n_rows < _FEWEST_UNRELATED or not is_lost:
        return None
    if (run := rows[-n_rows:]).standing is not None and (run.standing == CHOSEN).mean() > 0.5:
        return None  # they may have been chosen for being hard
    # The rows before show whether the probe can learn this stream from so few.
    size = min(n_rows, MOST_ROWS)
    now, sigmas = _learnable(rows[-size:], log)
    if sigmas > _SOUND_SIGMAS:
        return None
    usual, usual_sigmas = _learnable(rows[:-n_rows][-size:], log)
    is_clear = usual_sigmas > _CLEAR_SIGMAS and now < usual / 4
    return Break("unrelated", n_rows) if is_clear else None


def count_sound(rows: Rows, before: Rows, log: Log, probes: bool) -> int:
    """Return how many of the last rows of a broken feed are sound again."""
    if not len(rows) or _constant_run(rows) >= min(_FEWEST_SOUND, len(rows)):
        return 0
    skill, usual_skill = skill_of(rows)[::-1], skill_of(before).sum() / max(len(before), 1)
    usual_skill = max(usual_skill, skill[: 2 * _FEWEST_SOUND].mean())
    n_rows = int((skill - max(usual_skill / 2, 0.02)).cumsum().argmax()) + 1
    if n_rows >= _FEWEST_SOUND and _sigmas(skill[:n_rows]) > _SOUND_SIGMAS:
        return n_rows
    for n_rows in (MOST_ROWS // 8, MOST_ROWS // 2) if probes else ():  # a change may have come too
        latest = rows[-n_rows:]
        is_new = _constant_run(latest[: len(latest) // 4]) < _FEWEST_SOUND
        if is_new and _learnable(latest, log)[1] > _CLEAR_SIGMAS:
            return len(latest) // 2  # the first half may still be broken
    return 0


def _constant_run(rows: Rows) -> int:
    """Return how many last rows nearly all have the same labels."""
    digests = label_digests(rows.labels)[::-1]
    values, counts = np.unique(digests[:_FEWEST_SOUND], return_counts=True)
    gains = np.r_[0, np.where(digests == values[counts.argmax()], 1 - _CONSTANT, -_CONSTANT)]
    return int(gains.cumsum().argmax())


def _expects_otherwise(good: Model, rows: Rows, log: Log) -> bool:
    """Whether the last good model finds many tags in these rows that their labels lack."""
    rows = log.with_X(rows[-MOST_ROWS:], log.inputs)
    if not len(rows) or (scores := try_scores(good.learner, rows.X)) is None:
        return False
    predicted = rows.only_known(good.threshold.decide(scores))
    n_misses = (predicted.sizes() > count_hits(predicted, rows.labels)).sum()
    return bool(n_misses >= max(_FEWEST_MISSES, len(rows) / 20))


def _is_burst(rows: Rows, n_rows: int, log: Log) -> bool:
    """Whether the features of the last rows foretell their labels, which are all the same."""
    digests = label_digests(rows.labels)
    is_same = digests == np.sort(digests[-n_rows:])[n_rows // 2]
    rows = rows.replace(labels=SparseRows.from_mask(is_same[:, np.newaxis]))
    # It is tested on rows that lie away from the start, where no passing burst reaches both sides.
    offsets, half = np.arange(len(rows)) - (len(rows) - n_rows), min(n_rows, MOST_ROWS) // 2
    is_tested = (offsets >= half) | ((offsets < -half) & (offsets >= -3 * half) & ~is_same)
    return _lead(_probe(rows[~is_tested], rows[is_tested], log))[0] > _APART


def _learnable(rows: Rows, log: Log) -> tuple[float, float]:
    """Test the probe on each third of the rows, after it has learned the other two."""
    thirds = 3 * np.arange(len(rows)) // max(len(rows), 1)
    found = [_probe(rows[thirds != k], rows[thirds == k], log) for k in range(3)]
    return _lead(np.sum(found, axis=0))


def _lead(sums: np.ndarray) -> tuple[float, float]:
    """Return by how much the probe's AUC passes a half, and by how many sigmas."""
    lead, most, variance = sums
    return float(lead / max(most, 1e-9)), float(lead / np.sqrt(max(variance, 1e-9)))


def _probe(train: Rows, test: Rows, log: Log) -> np.ndarray:
    """Return how well a fresh learner ranks the test rows, with a scale and a variance for that."""
    train, test = (log.with_X(rows, log.features) for rows in (train, test))
    if min(len(train), len(test)) < _FEWEST_SOUND:
        return np.zeros(3)
    counts = np.bincount(train.labels.indices)
    chosen = np.sort(np.argsort(-np.minimum(counts, len(train) - counts))[:_LABELS_PROBED])
    if not len(chosen):
        return np.zeros(3)
    probe, order = Companion(OnlineLogistic()), np.random.default_rng(0).permutation(len(train))
    labels = SparseRows.from_mask(train.labels.columns(chosen))
    probe.has_warned = True  # rows that it cannot read just give no evidence
    X, test_X = (X.tocsr() if type(X) is SparseRows else X for X in (train.X, test.X))
    probe.learn(Rows(len(train), X=X, labels=labels)[order], Task(len(chosen)))
    if (scores := probe.scores(test_X, -np.inf)) is None:
        return np.zeros(3)
    ranks = (rankdata(to_dense(scores, len(chosen)), axis=0) - 0.5) / len(test) - 0.5
    true = test.labels.columns(chosen).astype(float)
    true -= true.mean(axis=0)
    # Under no relation, any row's scores could have gone with any row's labels.
    variance = ((ranks.T @ ranks) * (true.T @ true)).sum() / (len(test) - 1)
    return np.array([(ranks * true).sum(), (true**2).sum(), variance])


def _sigmas(values: np.ndarray) -> float:
    return float(values.sum() / np.sqrt(max((values**2).sum(), 1)))
