"""Fitting new models: on which rows, and how often."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from .._rows.record import CHOSEN, UNCHECKED, Rows
from .._rows.scores import Scores
from .._rows.sparse import SparseRows
from .._saving import Component
from ..learners._protocol import Learner
from ._events import DriftEvent, Followup
from ._log import Log
from ._server import Model, Server, micro_f1_of
from ._trial import Challenger, copy_of

# A fit-only model is refitted on at most this many rows for each one learned since its last fit.
# So however many alarms come, the total cost is linear in the length of the stream.
RATION = 3
RATION_BESIDE_COMPANION = 2  # it has followed any mild change, so a refit on all rows adds little
GROWN_ROWS = 4000  # until a fit has had this many, it is repeated whenever its rows have doubled
_ROWS_TO_WAIT_FOR = {"challenge": 32, "refit": 300}  # since the change
_FEWEST_ROWS, _ROWS_TO_COMPARE, _ROWS_TO_REVIVE = 10, 200, 2000
_LATEST_ROWS, _PARTIAL_RUN = 32, 4
_MISLEADING = 0.5  # old rows mislead if a change left the model less than this share of its score


class Fitting(NamedTuple):
    """How a call wants models to be fitted."""

    batch_size: int
    serving_others: Callable[[], AbstractContextManager[None]]  # lets other threads in meanwhile


class Refits(Component, kind="refits"):
    """Makes the serving model's successors from the log's last entries, at most `most_rows`."""

    def __init__(self, log: Log, most_rows: int) -> None:
        self.log, self.most_rows = log, most_rows
        self.fitted_at = 0  # the number of entries at the last fit

    def first_position(self, policy: str, followup: Followup, server: Server) -> int | None:
        """Say from which position on a new model is to be fitted, or None to wait for more rows."""
        if policy in ("reset", "retrain"):
            return followup.index + 1 if policy == "reset" else 0
        if server.model.learner.is_static:
            has_help = policy == "challenge" and server.companion is not None
            ration = RATION_BESIDE_COMPANION if has_help else RATION
            return self._first_of_history(followup, server.model.first_position, ration)
        if (start := followup.start) is None:
            return 0
        n_rows, fewest = self.log.count_since(start), _ROWS_TO_WAIT_FOR[policy]
        if n_rows - self.log.count_since(followup.index + 1) > followup.index - start:
            fewest = _FEWEST_ROWS  # all up to the alarm are here
        return start if n_rows >= min(fewest, self.most_rows) else None

    def _first_of_history(self, followup: Followup, first: int, ration: int) -> int | None:
        if (start := followup.start) is not None and start > first:
            if followup.do_old_rows_mislead is None:
                around = self.log.since(start - 10 * _ROWS_TO_COMPARE).scored()
                if (around.position >= start).sum() < _ROWS_TO_COMPARE:
                    return None
                followup.do_old_rows_mislead = _has_collapsed(around, start)
            first, ration = (start, RATION) if followup.do_old_rows_mislead else (first, ration)
        n_rows = min(self.log.count_since(first), self.most_rows)
        return first if 0 < n_rows <= ration * (self.log.n_entries - self.fitted_at) else None

    def is_outgrown(self, serving: Model) -> bool:
        """Whether it is a young fit-only model that could now be fitted on twice as many rows."""
        n_fitted, n_new = serving.learner.n_fitted, self.log.n_entries - self.fitted_at
        if not 0 < n_fitted < min(GROWN_ROWS, self.most_rows):
            return False
        return min(n_new, serving.learner.n_seen - n_fitted) >= n_fitted

    def fit(
        self, serving: Model, first: int, how: Fitting, event: DriftEvent | None = None
    ) -> Model:
        """Return a new model that has learned the rows from position `first` on."""
        return self._fit(serving, self._since(first), first, how, event)[0]

    def challengers(
        self, serving: Model, retired: list[Model], first: int, how: Fitting, followup: Followup
    ) -> list[Challenger]:
        """Return a new model, and a copy of the best retired one if that beats the serving one."""
        rows, event = self._since(first), followup.event
        model, scores = self._fit(serving, rows, first, how, event)
        is_whole = bool(self._is_checked(serving, rows).all())
        challenger = Challenger(model, followup, "promoted", is_whole=is_whole)
        found = [challenger.enter(rows, scores, self.log, self.most_rows)]
        rows = rows.where(rows.position >= (followup.start or 0))[-_ROWS_TO_REVIVE:]
        # The rows after the alarm are part of its test, so they must not help to choose it.
        past = rows if scores is None else rows.where(rows.position <= followup.index) or rows
        # A retired model's answers for the labels that nobody checks would be stale, and untested.
        if retired and len(past) and is_whole:
            f1 = [micro_f1_of(model, past) for model in retired]
            if max(f1) > past.micro_f1(past.tested):
                origin = retired[f1.index(max(f1))]
                veteran = Challenger(copy_of(origin), followup, "restored", origin)
                if not origin.learner.is_static:
                    scores = _train(veteran.model.learner, rows, how, event)
                found.append(veteran.enter(rows, scores, self.log, self.most_rows))
        return found

    def _since(self, position: int) -> Rows:
        return self.log.with_X(
            self.log.since(position, among=self.most_rows, worst=CHOSEN), self.log.inputs
        )

    def _is_checked(self, serving: Model, rows: Rows) -> np.ndarray:
        """Say which labels are checked often enough for a new model to learn them anew."""
        n_labels = serving.learner.task.n_labels
        recent = self.log.latest(_ROWS_TO_COMPARE, worst=UNCHECKED)
        if recent.is_partial is None or not len(recent):
            return np.ones(n_labels, bool)
        counts = _count_checks(rows or recent, n_labels)
        # Those rows may be from before the checks were narrowed, so the very latest must agree.
        latest = recent[-_LATEST_ROWS:].known_mask(n_labels)
        if not latest[-_PARTIAL_RUN:].all(axis=1).any():
            latest = latest[~latest.all(axis=1)]
        return np.asarray((2 * counts >= counts.max(initial=0)) & latest.any(axis=0))

    def _fit(
        self, serving: Model, rows: Rows, first: int, how: Fitting, event: DriftEvent | None
    ) -> tuple[Model, Scores | None]:
        is_checked, taught = self._is_checked(serving, rows), rows
        if is_checked.all():
            learner = serving.learner.blank()
        else:
            learner, taught = serving.learner.copy(), _only_about(rows, is_checked)
            learner.reset_labels(np.flatnonzero(is_checked))
        self.fitted_at = self.log.n_entries
        scores = _train(learner, taught, how, event)
        if _count_checks(rows, len(is_checked))[~is_checked].any():
            scores = None  # they are no test of the labels that were kept, which know these rows
        if len(rows) and not learner.is_row_by_row:
            learner.scores(rows[-1:].X)  # it must be able to serve
        threshold = serving.threshold.for_new_model()  # only now: it may be set during the fit
        return Model(learner, threshold, first if learner.is_static else 0), scores


def _count_checks(rows: Rows, n_labels: int) -> np.ndarray:
    counts = np.full(n_labels, len(rows.complete()))
    return counts if rows.known is None else counts + rows.known.counts(n_labels)


def _only_about(rows: Rows, is_chosen: np.ndarray) -> Rows:
    """Make all labels unknown but the chosen ones."""
    chosen = np.flatnonzero(is_chosen).astype(np.int32)  # a mask of all labels could be huge
    places = SparseRows.from_mask(rows.known.columns(chosen) | ~rows.is_partial[:, np.newaxis])
    known = SparseRows(None, chosen[places.indices], places.bounds, len(is_chosen))
    labels = rows.labels.where(is_chosen[rows.labels.indices])
    return rows.replace(labels=labels, known=known, is_partial=np.ones(len(rows), bool))


def _train(learner: Learner, rows: Rows, how: Fitting, event: DriftEvent | None) -> Scores | None:
    """Return the rows' scores from before each was learned, if those cost nothing."""
    began, scores = time.process_time(), None
    if len(rows) and learner.is_static:
        with how.serving_others():
            learner.learn_history(rows)
    elif len(rows) and learner.is_row_by_row and how.batch_size == 1:
        scores = learner.test_then_learn(rows, 1)
    elif len(rows):
        learner.learn_history(rows, how.batch_size)
    if event is not None:
        event.n_refits += 1
        event.refit_rows += len(rows)
        event.refit_seconds += time.process_time() - began
    return scores


def _has_collapsed(rows: Rows, start: int) -> bool:
    before, after = rows[rows.position < start], rows[rows.position >= start]
    if 4 * len(before) >= _ROWS_TO_COMPARE:
        usual = before.micro_f1(before.tested)
    else:  # a model that has only just arrived has no past, so it is held against what was served
        usual = after.micro_f1(after.predicted)
    return after.micro_f1(after.tested) < _MISLEADING * usual
