"""Fitting new models: on which rows, and how often."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import Any

from .._rows.record import Rows
from .._rows.scores import Scores
from .._rows.store import RowStore
from .._rows.tables import take
from .._saving import Component
from ..learners._pace import Pace
from ._case import Case
from ._server import Model, Server

# A fit-only model is refitted on at most this many rows for each one learned since its last fit.
# So however many alarms come, the total cost is linear in the length of the stream.
RATION = 3
GROWN_ROWS = 4000  # until a fit has had this many, it is repeated whenever its rows have doubled
_FEWEST_ROWS, _ROWS_TO_COMPARE = 10, 200
_MISLEADING = 0.5  # old rows mislead if a change left the model less than this share of its score

# Lets other threads use the wrapper for the duration.
Pause = Callable[[], AbstractContextManager[Any]]


class Refitter(Component, kind="refitter"):
    """Makes the serving model's successors from the stored rows, at most `most_rows` of them."""

    def __init__(self, store: RowStore, server: Server, most_rows: int) -> None:
        self.store, self.server, self.most_rows = store, server, most_rows
        self.n_new_rows = 0

    def since(self, position: int) -> Rows:
        return self.store.since(position, features=True)[-self.most_rows :]

    def rows_for(self, case: Case, fewest: int) -> tuple[Rows, int] | None:
        """Return the rows to fit and the first position that they may have, or None to wait.

        It waits for `fewest` rows since the change, unless all up to the alarm are here.
        """
        serving = self.server.model
        if serving.learner.is_static:
            return self._history_for(case)
        rows = self.since(case.start or 0)
        if case.start is None:
            fewest = 1
        elif (rows.position <= case.index).sum() > case.index - case.start:
            fewest = _FEWEST_ROWS
        return (rows, 0) if len(rows) >= min(fewest, self.most_rows) else None

    def _history_for(self, case: Case) -> tuple[Rows, int] | None:
        first = self.server.model.first_position
        if case.start is not None and case.start > first:
            if not case.is_weighed:
                around = self.store.since(case.start - 10 * _ROWS_TO_COMPARE).scored()
                if (around.position >= case.start).sum() < _ROWS_TO_COMPARE:
                    return None
                case.is_weighed, case.do_old_rows_mislead = (
                    True,
                    self._has_collapsed(around, case.start),
                )
            first = case.start if case.do_old_rows_mislead else first
        n_rows = min(self.store.count_since(first), self.most_rows)
        return (self.since(first), first) if 0 < n_rows <= RATION * self.n_new_rows else None

    def _has_collapsed(self, rows: Rows, start: int) -> bool:
        before, after = rows[rows.position < start], rows[rows.position >= start]
        # A model that has only just arrived has no past, so it is held against its blend.
        usual = (
            before.micro_f1(before.tested)
            if 4 * len(before) >= _ROWS_TO_COMPARE
            else after.micro_f1()
        )
        return after.micro_f1(after.tested) < _MISLEADING * usual

    def outgrown(self) -> Rows | None:
        """Return the rows for a young fit-only model that could now be fitted on twice as many."""
        model = self.server.model
        n_fitted = getattr(model.learner, "n_fitted", 0)
        if not 0 < n_fitted < min(GROWN_ROWS, self.most_rows) or self.n_new_rows < n_fitted:
            return None
        return self.since(model.first_position)

    def fit(
        self, rows: Rows, first: int, case: Case | None, pace: Pace, pause: Pause
    ) -> tuple[Model, Scores]:
        """Return a new model, and its scores for the rows if those came free."""
        serving = self.server.model
        model = Model(serving.learner.blank(), serving.cutoff.for_new_model(), first)
        self.n_new_rows = 0
        scores = self._train(model, rows, case, pace, pause)
        if not model.learner.is_row_by_row:
            model.learner.scores(
                take(self.store.latest(1, features=True).X, slice(1))
            )  # it must serve
        return model, scores

    def revive(self, retired: list[Model], rows: Rows, case: Case, pace: Pace, pause: Pause) -> Any:
        """Return the retired model that does best on the changed rows, if it beats the serving.

        With it come a copy that has learned those rows, and that copy's scores.
        """
        if case.start is not None:
            rows = rows[rows.position >= case.start]
        rows = rows[-2000:]
        found = [
            rows.micro_f1(one.cutoff.decide(one.learner.scores(rows.X, one.cutoff.floor)))
            for one in retired
        ]
        if not found or max(found) <= rows.micro_f1(rows.tested):
            return None
        origin = retired[found.index(max(found))]
        if origin.learner.is_static:
            return origin, origin, None
        model = deepcopy(origin)
        return origin, model, self._train(model, rows, case, pace, pause)

    def _train(
        self, model: Model, rows: Rows, case: Case | None, pace: Pace, pause: Pause
    ) -> Scores:
        began, scores = time.process_time(), None
        if len(rows) and model.learner.is_static:
            with pause():
                model.learner.catch_up(rows)
            model.learner.grow(self.server.model.learner.task.n_labels)
        elif len(rows):
            scores = pace.replay(model.learner, rows)
        if case is not None:
            case.event.n_refits += 1
            case.event.refit_rows += len(rows)
            case.event.refit_seconds += time.process_time() - began
        return scores
