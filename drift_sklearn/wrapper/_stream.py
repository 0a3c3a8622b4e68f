"""The wrapper's loop: predict, watch, learn, adapt."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from .._input.schema import Schema
from .._rows.record import NO_TIME, Rows
from .._rows.scores import Scores, join_scores, or_nothing
from .._rows.sparse import SparseRows
from .._rows.store import RowStore
from .._saving import Component
from .._support.interrupts import DeferredInterrupt
from ..detectors import DriftDetector
from ..learners._pace import Pace
from ..learners._protocol import batches
from ..reporting import Archive
from ._adaptation import Adaptation
from ._backlog import Backlog
from ._diagnosis import Diagnosis
from ._intake import Intake
from ._journal import Journal
from ._policies import Policy
from ._refits import Pause, Refitter
from ._schedule import CALM, CLOSE, STEADY, Schedule
from ._server import Model, Server
from ._threshold import Cutoff
from ._trial import Trial
from ._watch import Signal, Watch, forget_old_model, show_history

ROWS_KEPT = 16_384  # as far back as the longest window of a detector reaches
_ROWS_SERVED_AT_ONCE, _ROWS_SERVED_AHEAD = 4096, 128

Steps = list[tuple[Rows, Scores]]


class Settings(NamedTuple):
    """What the wrapper's present parameters make of a call."""

    policy: Policy
    pace: Pace
    pause: Pause
    may_wait: bool  # whether no swap can come before the next review
    progress: Callable[[int], Any] | None = None


class Stream(Component, kind="stream"):
    """All that the wrapper remembers of its stream. Its input has been checked."""

    def __init__(
        self,
        schema: Schema,
        server: Server,
        detector: DriftDetector,
        store: RowStore,
        most_refit_rows: int,
        max_retired: int,
        max_events: int,
    ) -> None:
        self.schema, self.server, self.detector, self.store = schema, server, detector, store
        self.intake, self.archive = Intake(), Archive()
        self.journal = Journal(Diagnosis(store, server), schema, max_events)
        refitter = Refitter(store, server, most_refit_rows)
        self.adaptation = Adaptation(self.journal, refitter, Trial(max_retired))
        self.backlog = Backlog()
        self.is_bursty = False
        self.schedule, self.labelled_to = Schedule(), -1

    @property
    def n_seen(self) -> int:
        return self.schedule.n_seen

    @property
    def task(self) -> Any:
        return self.server.model.learner.task

    def scores(self, X: Any, floor: float) -> Scores:
        return self.server.scores(X, floor)

    def probabilities(self, X: Any) -> np.ndarray:
        return self.server.probabilities(X)

    def grow(self, n_labels: int) -> None:
        for model in {self.server.model, *self.adaptation.trial.models()}:
            model.learner.grow(n_labels)
        if self.server.blend is not None:
            self.server.blend.companion.grow(n_labels)
        self.detector._grow(n_labels)

    def set_cutoff(self, cutoff: Cutoff) -> None:
        for model in (self.server.model, *self.adaptation.trial.models()):
            model.cutoff = cutoff.for_new_model()
        self.server.blend_cutoff = cutoff
        forget_old_model(self.detector)

    def monitor(self, rows: Rows, given: Scores, settings: Settings) -> SparseRows:
        """Serve and watch rows that have no labels yet. `given` are scores served elsewhere."""
        self.settle(settings)
        server, predicted = self.server, []
        with DeferredInterrupt() as interrupt:
            for start in range(0, len(rows), _ROWS_SERVED_AT_ONCE):
                part = slice(start, start + _ROWS_SERVED_AT_ONCE)
                batch, own = rows[part], None
                if given is None or server.blend is not None:
                    own = server.model.learner.scores(batch.X, server.cutoff.floor)
                batch, _ = server.serve(batch, own, None if given is None else given[part])
                predicted.append(batch.predicted)
                if batch := self.intake.unseen(batch):
                    for signal in self._watch_unlabelled(batch):
                        self._open_case(signal, int(batch.position[signal.row]), 0, settings)
                interrupt.checkpoint()
        return predicted[0] if len(predicted) == 1 else SparseRows.join(predicted)

    def monitor_one(self, rows: Rows, settings: Settings) -> Scores:
        """Return a single row's scores, and leave the rest until there are more."""
        if self.backlog.has_new_rows or len(self.backlog.served) == _ROWS_SERVED_AHEAD:
            self.settle(settings)
        scores = self.server.model.learner.scores(rows.X, self.server.cutoff.floor)
        if rows := self.intake.unseen(rows):
            self.backlog.add_served(rows, scores)
        return scores

    def _watch_unlabelled(self, rows: Rows) -> list[Signal]:
        try:
            watch = Watch(self.detector, self.server, rows, True, self.is_bursty)
            signals = list(iter(watch.next_signal, None))
            rows = watch.with_statistic(rows)
        finally:
            self.intake.hold(rows)
        return signals

    def learn_history(self, rows: Rows, teaches_model: bool) -> None:
        """Take in rows from the past. Nothing was served for them, and they give no events."""
        learner, blend = self.server.model.learner, self.server.blend
        if teaches_model and not learner.is_frozen:
            learner.catch_up(rows[-self.store.buffer_size :] if learner.is_static else rows)
        if blend is not None:
            blend.companion.learn(rows, self.task)
        for batch in batches(self.intake.admit(rows)[-self.store.capacity :], ROWS_KEPT // 8):
            batch, _ = self.server.serve(batch, None)
            self.store.append(batch.but(tested=batch.predicted))
        show_history(self.detector, rows.complete()[-ROWS_KEPT:])
        self.schedule.advance(len(rows), None)
        self.schedule.plan(CLOSE)
        self.labelled_to = self.intake.ledger.n_rows - 1

    def learn(self, rows: Rows, settings: Settings, steps: Steps | None = None) -> Any:
        """Run labelled rows. `steps` collects what was served; return where each row lies in it."""
        backlog, may_wait = self.backlog, rows.size == 1 and steps is None and settings.may_wait
        if may_wait and backlog.takes_new_rows and self.intake.is_surely_new(rows):
            rows.X = rows.X.copy()
            self._run_ahead(rows, settings, None)
            return None
        if backlog.has_new_rows or not may_wait:
            self.settle(settings)
        late, new, known, is_changed, order = self.intake.sort(rows)
        if may_wait and late is not None:
            late.X = late.X.copy()
            self._run_ahead(late, settings, None)
            return None
        self.settle(settings)
        step = self._run_ahead if settings.pace.is_row_by_row else self._step
        with DeferredInterrupt() as interrupt:
            if not settings.policy.holds_trials:
                self.adaptation.trial.close()
            for group in filter(None, (late, new)):
                row = 0
                try:
                    while row < len(group):
                        size = settings.pace.step(self.schedule.rows_until_check(settings.may_wait))
                        step(batch := group[row : row + size], settings, steps)
                        row += batch.size
                        if settings.progress is not None:
                            settings.progress(batch.size)
                        interrupt.checkpoint()
                finally:
                    self.settle(settings, steps)
            if known is not None:
                self._correct(known, is_changed, steps)
        return order

    def _run_ahead(self, rows: Rows, settings: Settings, steps: Steps | None) -> None:
        """Score and learn rows one by one, and leave the rest for the next review."""
        learner = self.server.model.learner
        self.backlog.learned.append((rows, learner.one_by_one(rows), self.intake.ledger.n_rows))
        if rows.position is not None:
            self.intake.close(rows)
        self.schedule.advance(rows.size, learner.loss if settings.may_wait else None)
        if self.schedule.is_due:
            self.settle(settings, steps)

    def settle(self, settings: Settings, steps: Steps | None = None) -> None:
        """Work off the backlog, with each alarm in its place among the labelled rows."""
        if self.backlog.served or self.backlog.learned:
            with DeferredInterrupt():
                backlog, self.backlog, done = self.backlog, Backlog(), 0
                if backlog.served:
                    rows, _ = self.server.serve(*backlog.all_served())
                    for signal in self._watch_unlabelled(rows):
                        stop = backlog.n_learned_before[signal.row]
                        self._settle_learned(backlog, done, stop, settings, steps)
                        self._open_case(signal, int(rows.position[signal.row]), 0, settings)
                        done = stop
                self._settle_learned(backlog, done, len(backlog.learned), settings, steps)
                if self.schedule.is_due:
                    self._review(settings)

    def _settle_learned(
        self, backlog: Backlog, start: int, stop: int, settings: Settings, steps: Steps | None
    ) -> None:
        if start < stop:
            rows, own, self.journal.diagnosis.last_learned_at = backlog.some_learned(start, stop)
            if rows.position is None:
                rows, scores = self.server.serve(rows, own)
            else:
                rows = self.intake.with_served(rows)
                scores = rows.scores
            self._follow_up(rows, scores, own, settings, steps)

    def _step(self, rows: Rows, settings: Settings, steps: Steps | None) -> None:
        """Score and then learn a batch of rows that are all new or all late."""
        server, learner, is_new = self.server, self.server.model.learner, rows.position is None
        rows = rows if is_new else self.intake.with_served(rows)
        own = None if is_new else server.own_scores(rows)
        if own is not None and (learner.is_static or not self.adaptation.trial.challengers):
            learner.learn(rows)  # scoring them again would cost time and tell nothing
        else:
            own = settings.pace.run(learner, rows)
        rows, scores = server.serve(rows, own) if is_new else (rows, rows.scores)
        if learner.needs_first_fit:
            earlier = [self.store.latest(features=True)] if self.store else []
            learner.catch_up(Rows.join([*earlier, rows]))
            self.adaptation.refitter.n_new_rows = -len(rows)
        if server.blend is not None:
            server.blend.companion.learn(rows, self.task)
        if not is_new:
            self.intake.close(rows)
        self.schedule.advance(len(rows), None)
        self.journal.diagnosis.last_learned_at = self.intake.ledger.n_rows
        self._follow_up(rows, scores, own, settings, steps)
        self._review(settings)

    def _follow_up(
        self, rows: Rows, scores: Scores, own: Scores, settings: Settings, steps: Steps | None
    ) -> None:
        """Show learned rows to the detectors, record them, and act on what comes of it."""
        server, is_new, done = self.server, rows.position is None, 0
        if not is_new:
            self.intake.release(rows)
        rows = self._tested(self.intake.admit(rows) if is_new else rows, own, is_new)
        try:
            watch = Watch(self.detector, server, rows, is_new, self.is_bursty)
        except BaseException:
            self._record(rows, is_new, settings)  # the model has learned them all the same
            raise
        while (signal := watch.next_signal()) is not None:
            # In a batch, the rows after an alarm were predicted with those before it.
            stop = signal.row + 1 if settings.pace.is_row_by_row else len(rows)
            if done < stop:
                self._record(watch.with_statistic(rows)[done:stop], is_new, settings)
                done = stop
            self._open_case(signal, int(rows.position[signal.row]), done - signal.row - 1, settings)
            if settings.pace.is_row_by_row and self._respond(
                settings, len(rows) - done if is_new else 0
            ):
                if done < len(rows):
                    rest = rows[done:]
                    own = settings.pace.run(server.model.learner, rest)
                    if is_new:
                        rest, _ = server.serve(rest, own)
                        scores = join_scores([scores[:done], own])
                    rows = Rows.join([rows[:done], self._tested(rest, own, is_new)])
                watch.go_back(rows, done if is_new else len(rows))
        rows = watch.with_statistic(rows)
        if done < len(rows):
            self._record(rows[done:], is_new, settings)
        if steps is not None:
            steps.append((rows, scores))

    def _tested(self, rows: Rows, own: Scores, is_new: bool) -> Rows:
        if is_new and self.server.blend is None:
            return rows.but(tested=rows.predicted)
        return rows.but(tested=self.server.model.cutoff.decide(or_nothing(own, len(rows))))

    def _record(self, rows: Rows, is_new: bool, settings: Settings) -> None:
        self.store.append(rows.but(blend_inputs=None))
        self.server.observe(rows)
        self.adaptation.refitter.n_new_rows += len(rows)
        self.labelled_to = max(self.labelled_to, int(rows.position.max()))
        if is_new:
            self.journal.diagnosis.last_learned_at = self.labelled_to + 1
        else:
            self.journal.count(rows)
        if self.adaptation.trial.challengers:
            self.adaptation.trial.play(rows, settings.pace)

    def _correct(self, rows: Rows, is_changed: np.ndarray, steps: Steps | None) -> None:
        if steps is not None:
            served = self.store.served(rows.position)
            steps.append((served, served.scores))
        if len(rows := rows[is_changed]):
            for model in (
                self.server.model,
                *(one.model for one in self.adaptation.trial.challengers),
            ):
                model.learner.correct(rows)
            if self.server.blend is not None:
                self.server.blend.companion.learn(rows, self.task)
            self.intake.note_corrections(rows)
            for old, new in self.store.correct(rows):
                self.journal.count(old, -1)
                self.journal.count(new)

    def _open_case(self, signal: Signal, position: int, n_later: int, settings: Settings) -> None:
        index, start = self.journal.diagnosis.place(signal, position, n_later)
        if (case := self.journal.open(signal, index, start, self.date_of)) is not None:
            self.adaptation.take(case, settings.policy)

    def _review(self, settings: Settings) -> None:
        adaptation = self.adaptation
        self.server.review()
        members = (one for _, one in self.detector._members() if one.needs_labels)
        self.is_bursty = any(one._has_seen_bursts() for one in members)
        self._serve_with(adaptation.judge(self.intake.ledger.n_rows - 1, self.date_of))
        while self._respond(settings, None):
            pass
        self._serve_with(adaptation.regrow(settings.pace, settings.pause))
        if dropped := self.store.trim(slack=ROWS_KEPT // 2):
            self.archive.add(Rows.join(dropped, without="X"))
        self.schedule.plan(self._rows_until_review(settings))

    def _rows_until_review(self, settings: Settings) -> int:
        trial, is_alert = self.adaptation.trial, self.schedule.is_alert
        if self.adaptation.waiting or is_alert or trial.is_close:
            return CLOSE
        is_watched = settings.may_wait and self.server.model.learner.loss is not None
        n_rows = CALM if is_watched and not trial.challengers else STEADY
        # The best threshold moves fast while a model is young.
        age = self.server.model.learner.n_seen
        return (
            min(n_rows, max(age // 8, CLOSE), 2 * STEADY) if self.server.cutoff.is_tuned else n_rows
        )

    def _respond(self, settings: Settings, n_ahead: int | None) -> bool:
        """Answer the cases that are due. The step's last `n_ahead` rows are served again."""
        if not self.adaptation.waiting:
            return False
        ledger = self.intake.ledger
        arguments = (
            *settings[:3],
            self.labelled_to,
            lambda: ledger.n_rows - (n_ahead or 0) - 1,
            self.date_of,
        )
        return self._serve_with(self.adaptation.respond(*arguments), n_ahead)

    def _serve_with(self, model: Model | None, n_ahead: int | None = None) -> bool:
        if model is not None:
            self.server.replace(model, self.intake.ledger.n_rows - (n_ahead or 0))
            self.schedule.forget_model()
            forget_old_model(self.detector, is_mid_step=n_ahead is not None)
        return model is not None

    def date_of(self, position: int | None) -> datetime | None:
        if position is None or self.schema.clock.origin is None:
            return None
        for source in (self.intake.pending, self.store):
            time = source.served(np.array([position])).time
            if time is not None and time[0] != NO_TIME:
                return self.schema.clock.date(time[0])
        return self.schema.clock.date(self.archive.time_near(position))
