"""A broken feed: labels that are empty, constant, or unrelated to their rows, or blank rows.

A real change also takes the model's skill away. What tells them apart is whether a fresh learner,
the probe, can learn the new labels from the features.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from .._input.identity import fingerprints, label_digests
from .._rows.record import CHOSEN, Rows
from .._rows.scores import count_hits, to_dense
from .._rows.sparse import SparseRows
from .._saving import Component
from ..detectors._changes import steepest_drop
from ..learners import OnlineLogistic
from ..learners._protocol import Task, try_scores
from ._log import Log
from ._server import Model
from ._signs import skill_of
from ._stage import Companion

MOST_ROWS = 1024  # that are examined
_FEWEST_CONSTANT, _FEWEST_UNRELATED, _FEWEST_SOUND = 64, 250, 16
_CONSTANT_EVIDENCE = 20.0  # a log-likelihood ratio
_FEWEST_EARLIER = 100
_NEARLY_ALL = 0.8
_APART = 0.2  # an AUC this far above a half shows rows of another kind
_CLEAR_SIGMAS, _SOUND_SIGMAS, _NO_SIGMAS = 5.5, 4.0, 2.5
_LABELS_PROBED = 32


@dataclass(eq=False)
class Break(Component, kind="break"):
    """A fault, "empty", "constant", "unrelated" or "blank", in the entries from `first` on.

    For the first two it has the labels' `digest`, and the share of rows that usually has them.
    """

    fault: str
    first: int
    digest: int = 0
    usual_share: float = 0.0

    def evidence(self, rows: Rows) -> np.ndarray:
        """For the last 0, 1, 2... rows, return the evidence that they are constant."""
        usual = min(max(self.usual_share, 0.01), 0.999)
        gains = np.log((1 - (1 - usual) / 10) / usual), np.log(1 / 10)
        is_same = label_digests(rows.labels)[::-1] == self.digest
        return np.asarray(np.r_[0, np.where(is_same, *gains)].cumsum())

    def count_sound(self, rows: Rows, before: Rows, log: Log, probes: bool) -> int:
        """Return how many of the last rows are sound again."""
        if self.fault in ("empty", "constant"):
            n_rows = int((evidence := self.evidence(rows)).argmin())
            return n_rows * bool(evidence[n_rows] < -_CONSTANT_EVIDENCE and n_rows >= _FEWEST_SOUND)
        skill, usual = skill_of(rows)[::-1], skill_of(before).sum() / max(len(before), 1)
        usual = max(usual, skill[: 2 * _FEWEST_SOUND].mean())
        n_rows = int((skill - max(usual / 2, 0.02)).cumsum().argmax()) + 1
        if n_rows >= _FEWEST_SOUND and _sigmas(skill[:n_rows]) > _SOUND_SIGMAS:
            return n_rows
        for n_rows in (MOST_ROWS // 8, MOST_ROWS // 2) if probes else ():  # a change may have come
            if _learnable(latest := rows[-n_rows:], log)[1] > _CLEAR_SIGMAS:
                return len(latest) // 2  # the first half may still be broken
        return 0


def find_break(rows: Rows, good: Model, log: Log, is_first: bool) -> Break | None:
    """Examine the latest rows. If these are the model's first, all of them may be broken."""
    if len(rows) < _FEWEST_CONSTANT:
        return None
    return _find_constant(rows, good, log) or _find_unrelated(rows, log, is_first)


def _find_constant(rows: Rows, good: Model, log: Log) -> Break | None:
    digests = label_digests(rows.labels)
    digest = int(np.sort(digests[-_FEWEST_SOUND:])[_FEWEST_SOUND // 2])  # if most rows have one
    is_same, found = digests == digest, Break("constant", 0, digest)
    if is_same[-_FEWEST_CONSTANT:].mean() < _NEARLY_ALL:
        return None
    start = len(rows) - int(found.evidence(rows).argmax())
    n_earlier = max(start, len(rows) - len(rows.scored()), len(rows) - MOST_ROWS)
    if n_earlier >= _FEWEST_EARLIER:
        found.usual_share = float(is_same[:n_earlier].mean())
    else:
        found.usual_share = _share_predicted(good, digest, rows, log)
    n_rows = int((evidence := found.evidence(rows)).argmax())
    if n_rows < _FEWEST_CONSTANT or evidence[n_rows] < _CONSTANT_EVIDENCE:
        return None
    run = rows[-n_rows:]
    if _is_echo(run, is_same[-n_rows:]) or _is_burst(rows, is_same, n_rows, log):
        return None
    found.fault, found.first = "constant" if digest else "empty", int(run.entry[0])
    return found


def _is_echo(run: Rows, is_same: np.ndarray) -> bool:
    """An echo of a model that serves little is constant too, but it keeps what was served."""
    hits, n_served = count_hits(run.predicted, run.labels), run.predicted.sizes()
    is_denied = n_served > hits
    if is_denied.sum() >= _FEWEST_SOUND // 2:
        return bool((~is_same & ~is_denied & (n_served > 0)).sum() > (is_same & is_denied).sum())
    return len(run.up_to(CHOSEN)) < len(run) / 5 or (~is_same).sum() > len(run) / 30


def _find_unrelated(rows: Rows, log: Log, is_first: bool) -> Break | None:
    if rows.standing is not None:  # they may have been chosen for being hard
        rows = rows.where(rows.standing != CHOSEN)
    skill = skill_of(rows)
    n_rows = steepest_drop(skill)[0]
    if len(rows) < _FEWEST_UNRELATED:
        return None
    if is_first and _sigmas(skill[:-n_rows]) < _NO_SIGMAS:
        n_rows, is_lost = len(rows.scored()), _sigmas(skill) < _NO_SIGMAS
    else:
        is_lost = skill[-n_rows:].mean() < skill[:-n_rows].sum() / max(len(rows) - n_rows, 1) / 4
        # Rows that are all alike show no skill either, but the model gets them right.
        old, new = (one.micro_f1(one.tested) for one in (rows[:-n_rows], rows[-n_rows:]))
        is_lost = is_lost and new < old
    if n_rows < _FEWEST_UNRELATED or not is_lost:
        return None
    # The rows before show whether the probe can learn this stream from so few.
    size = min(n_rows, MOST_ROWS)
    now, sigmas = _learnable(rows[-size:], log)
    if sigmas > _SOUND_SIGMAS:
        return None
    usual, usual_sigmas = _learnable(rows[:-n_rows][-size:], log)
    if usual_sigmas <= _CLEAR_SIGMAS or now >= usual / 4:
        return None
    fault = "blank" if _are_blank(rows[-size:], log) else "unrelated"
    return Break(fault, int(rows.entry[-n_rows]))


def _are_blank(rows: Rows, log: Log) -> bool:
    """Whether nearly all rows have the same features, such as no text or "[deleted]"."""
    if not len(rows := log.with_X(rows, log.features)):
        return False
    counts = np.unique(fingerprints(rows.X), return_counts=True)[1]
    return bool(counts.max() >= _NEARLY_ALL * len(rows))


def _share_predicted(good: Model, digest: int, rows: Rows, log: Log) -> float:
    """With no earlier labels, the model must say how usual these are."""
    rows = log.with_X(rows[-MOST_ROWS:], log.inputs)
    if not len(rows) or (scores := try_scores(good.learner, rows.X)) is None:
        return 1.0
    return float(np.mean(label_digests(rows.only_known(good.threshold.decide(scores))) == digest))


def _is_burst(rows: Rows, is_same: np.ndarray, n_rows: int, log: Log) -> bool:
    """Whether the features of the last rows foretell their labels, which are all the same."""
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
