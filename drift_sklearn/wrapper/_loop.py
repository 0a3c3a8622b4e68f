"""The wrapper's loop, in two parts.

A call only scores rows, learns them, and appends them to the log. A review, at fixed numbers of
labelled rows, reads the log and takes every decision. A swap applies from the next row on.
"""

from collections.abc import Callable
from copy import deepcopy
from datetime import datetime

import numpy as np

from .._input.identity import fingerprints
from .._input.schema import oldest_first
from .._rows.record import CHOSEN, Rows
from .._rows.scores import Scores, join_scores, no_scores
from .._rows.sparse import SparseRows
from .._rows.tables import Features, copy_rows, stack
from .._saving import Component
from .._support.interrupts import DeferredInterrupt
from .._support.locks import Locks
from .._support.log import logger
from ..learners._protocol import Task, in_steps, rows_in_a_batch
from ._alarms import Events
from ._copies import LastGood
from ._events import Followup
from ._ids import NO_DOUBT, check_ids
from ._log import ROWS_TO_TUNE_AGAIN, Batch, Log
from ._refits import Fitting, Refits
from ._sample import FEWEST_CHANGED
from ._schedule import CALM, CLOSE, STEADY, Schedule
from ._server import Model, Server
from ._threshold import Setting, Threshold, by_name
from ._trial import Trial
from ._trust import Revision, Trust
from ._watch import Watch

POLICIES = "challenge", "refit", "reset", "ignore"  # and for RetrainOnTimer, "retrain"
_ROWS_TO_READ_AGAIN = 2000
_MOST_UNREAD = 512  # ticks that a call may leave the detectors behind
Observer = Callable[[Rows, Scores], object]  # is shown each step that has been learned


class Stream(Component, kind="stream"):
    """All that the wrapper remembers of its stream. Its input has been checked."""

    _given_threshold: Setting | None = None  # the very object, since comparing arrays is slow
    _other_parameters: tuple[object, ...] = ()
    _unlogged: list[tuple[Features, SparseRows, Scores]]  # see `learn_ahead`
    _room = _n_unlogged = 0

    def __init__(
        self,
        server: Server,
        log: Log,
        trust: Trust,
        watch: Watch,
        events: Events,
        refits: Refits,
        trial: Trial,
        threshold: Setting,
    ) -> None:
        self.server, self.log, self.watch, self.events = server, log, watch, events
        self.trust, self.refits, self.trial, self.schedule = trust, refits, trial, Schedule()
        self.threshold, self.batch_size, self.policy = deepcopy(threshold), 1, "challenge"
        self.reviewed_to = self.tuned_to = 0  # ticks
        self.id_doubt = NO_DOUBT

    # Every call

    def serve(self, rows: Rows, given: Scores | None) -> SparseRows:
        """Predict rows that have no labels yet, and log them. `given` were served elsewhere."""
        size, parts, rows = self.task.part_size, [], oldest_first(rows)
        if given is not None and rows.place is not None:
            given = given[rows.place]
        is_new = None if rows.id is None else self.log.index.unseen(rows.id)
        doubt, answers, are_changed = self.id_doubt, [], False
        for start in range(0, rows.size, size):  # first all that can fail
            part = slice(start, start + size)
            served = self.server.serve(rows[part], None if given is None else given[part])
            answers.append(served.predicted)
            hashes = fingerprints(served.X)
            if is_new is None:
                parts.append((served, hashes))
                continue
            are_changed |= not (self.log.index.were_served(served.id, hashes) | is_new[part]).all()
            if is_new[part].any():  # no id counts twice
                parts.append((served[is_new[part]], hashes[is_new[part]]))
        if are_changed:
            doubt = check_ids(rows, self.log, self.server, doubt)
        answer = SparseRows.join(answers)
        with DeferredInterrupt():
            self.id_doubt = doubt
            while parts:  # each is let go, so that no row is held twice
                self.log.add_served(*parts.pop(0), self.server.cut)
                self._keep_up()
        return answer if rows.place is None else answer[rows.place.argsort()]

    def learn(
        self, batch: Batch, n_labels: int, locks: Locks, observers: tuple[Observer, ...]
    ) -> None:
        """Score, learn and log labelled rows, whether they are new, late or corrected."""
        n_taken, doubt = 0, self.id_doubt
        if batch.resent is not None:
            doubt = check_ids(batch.resent, self.log, self.server, doubt)
        with DeferredInterrupt() as interrupt:
            for part in batch.rows.batches(self.most_at_once):
                part = self.trust.sample.as_predicted(self._checked(part, n_labels), self.server)
                for step in in_steps(self, part, n_labels, self._step_size):
                    step, scores = self._learn_step(step)
                    self._review_if_due(locks)
                    for observe in observers:
                        observe(step, scores)
                    n_taken += step.size
                    if interrupt.is_pressed and batch.are_callers_first(n_taken):
                        raise KeyboardInterrupt
            if batch.rows.is_correction is not None:  # no more rows may come to bring a review
                self.catch_up()
                if revision := self.trust.review_corrections(self.server):
                    self._revise(revision)
                    self.server.hold_precision(self.log)
                self.events.up_to_date()
            self.id_doubt = doubt
            self._keep_up()
            self._allow_learning_ahead()

    @property
    def room(self) -> int:
        """How many rows `learn_ahead` may take."""
        return self._room

    def learn_ahead(self, rows: Rows, locks: Locks) -> None:
        """Learn new rows that have only features and labels, and log them with the next ones.

        Logging one row takes as long as logging dozens, and several times as long as learning it.
        No result changes, since all of them are logged before anything reads the log.
        """
        with DeferredInterrupt():
            scores = self.server.model.learner.test_then_learn(rows, 1)
            assert scores is not None
            self._unlogged.append((copy_rows(rows.X), rows.labels, scores))
            self._n_unlogged += rows.size
            self._room -= rows.size
            if not self._room:
                self.flush()
                self._review_if_due(locks)
                self._keep_up()
                self._allow_learning_ahead()

    def flush(self) -> None:
        """Log the rows that were learned ahead. The next call must take the usual way."""
        self._room = 0
        if self._n_unlogged:
            with DeferredInterrupt():
                X, labels, scores = zip(*self._unlogged, strict=True)
                rows = Rows(self._n_unlogged, X=stack(X), labels=SparseRows.join(labels))
                rows = self.server.as_tested(rows, join_scores(scores), 1)[0]
                self.log.add_labelled(rows, self.server.cut)
                self._unlogged, self._n_unlogged = [], 0

    def _allow_learning_ahead(self) -> None:
        """Allow `learn_ahead` up to the next check, if no row before it needs the log."""
        server = self.server
        is_alone = server.stage is None and server.fixed_steps is None
        if is_alone and self.is_row_by_row and self.trust.takes_all:
            self._unlogged, self._room = [], 0 if self.log.index.n_waiting else self._step_size()

    def _learn_step(self, step: Rows) -> tuple[Rows, Scores]:
        server, log = self.server, self.log
        kept = self.trust.copy_if_first(step, server)
        step = self.trust.with_standing(step, server)
        step, scores = server.test_then_learn(step, self.batch_size, self._scores_in_log(step))
        step = log.add_labelled(step, server.cut)
        if kept is not None:
            self.trust.begin(kept, step)
            self.schedule.review_by(kept.entry + 2 * CLOSE)
        return step, scores

    def _review_if_due(self, locks: Locks) -> None:
        n_entries = self.log.n_entries
        if n_entries >= self.trust.signs.next_read:
            if self.server.stage is not None:  # a tag that is back should not wait for the review
                labels, _, first, stop = self.log.tail(self.trust.signs.read_to)
                self.server.stage.revive(labels.indices[labels.bounds[first] : labels.bounds[stop]])
            if self.trust.read_signs(self.server):
                self.schedule.review_by(n_entries)
        if self.schedule.is_due(n_entries, self._loss):
            self._review(Fitting(self.batch_size, locks.serving_others))

    def _checked(self, rows: Rows, n_labels: int) -> Rows:
        """Return rows as the model reads them, or raise before any of them is learned."""
        learner = self.server.model.learner
        learner.accept(rows)
        rows = self.server.with_inputs(rows)
        is_one_step = rows.size <= self.batch_size and n_labels == learner.task.n_labels
        if is_one_step or learner.may_fail:
            return rows
        if not learner.is_static or self._scores_in_log(rows) is None:
            learner.rehearse(rows)
        return rows

    def _step_size(self) -> int:
        """Row by row, a step ends at the next review. A batch is not cut: the review waits."""
        if self.is_row_by_row:
            n_entries = self.log.n_entries
            n_rows = self.schedule.rows_until_check(n_entries)
            return max(min(n_rows, self.trust.signs.next_read - n_entries), 1)
        return self.batch_size

    def _scores_in_log(self, rows: Rows) -> Scores | None:
        """Spare a slow model from scoring late rows again, unless a challenger must be matched."""
        learner = self.server.model.learner
        if learner.is_row_by_row or rows.position is None:
            return None
        if self.trial.challengers and not learner.is_static:
            return None
        return self.server.own_scores(self.log.served_at(rows.position))

    # The review

    def _review(self, how: Fitting) -> None:
        self.catch_up()
        self._revise(self.trust.review(self.server))
        after, self.reviewed_to = self.reviewed_to, self.log.n_ticks
        self.watch.share_bursts(self.log)
        self._tune()
        self.trial.play(self.log, after, self.batch_size)
        for followup in self.events.due():
            if self._answer(followup, how):
                self.events.close(followup)
        if winner := self.trial.judge():
            self.events.publish(winner.followup, self.log.n_ticks)
            self.trial.crown(winner, self.server.model)
            self._swap(winner.model, winner.followup.start)
            winner.followup.swap(winner.outcome, *self._last_served(), winner.bet)
        if self.refits.is_outgrown(self.server.model):
            self._refit(how)
        self.server.hold_precision(self.log)
        self.events.review()
        self.log.trim()
        self._plan()

    def _tune(self) -> None:
        """A second stage follows bad labels far sooner than its model, so it waits out an alert.

        Beside a companion it is all that can follow a change at once.
        """
        stage, log = self.server.stage, self.log
        is_wary = stage is not None and stage.is_trained and stage.companion is None
        n_waiting = log.n_entries - log.n_entries_at(self.tuned_to)
        if is_wary and self.trust.is_alert and n_waiting < CALM:
            return
        after, self.tuned_to = self.tuned_to, log.n_ticks
        if not self.server.needs_tuning:
            return
        self.server.tune(rows := log.entries(after))
        if len(replayed := log.replayed(rows)):
            self.events.unscore(replayed)

    def _revise(self, revision: Revision | None) -> None:
        """Undo what entries did while they were counted wrongly."""
        if revision is None:
            return
        (rows, kept, fault, are_sound), log = revision, self.log
        if are_sound:
            self.events.resume(rows)
            self._learn_again(rows)
            return
        withdrawn = self.events.withdraw(rows, None if kept is None else kept.n_rows - 1)
        self.trial.revise(rows.position, withdrawn)
        if kept is not None:
            self._go_back(kept, rows, is_broken=fault is not None)
        elif rows.tick.min() <= self.tuned_to and rows.position.max() >= self.server.since:
            self._tune_again(rows)
        if len(rows) >= CLOSE:  # fewer do a detector less harm than a restart
            self.watch.start_over(log.latest(len(rows) + _ROWS_TO_READ_AGAIN), self.server)
        if fault is not None:
            self.events.pause(fault, rows)

    def _go_back(self, kept: LastGood, revised: Rows, is_broken: bool) -> None:
        """Return to the last good model, and teach it the entries that it has missed."""
        self.trial.close()
        self.trust.copies.note_return()
        n_labels, self.server = self.task.n_labels, kept.server.copy()
        self.server.grow(n_labels)
        if n_learned := int((revised.entry < kept.entry).sum()):  # before any sign showed
            stage = self.server.stage  # it learns only at reviews, and so may have been spared
            if stage is None or stage.records.counted_to > revised.entry[0] + FEWEST_CHANGED:
                self._tune_again(revised)
            if is_broken:
                self.trust.outweigh(self.server, n_learned, int(revised.entry[0]))
        self._swap(None)
        self._learn_again(self.log.latest(self.log.n_entries - kept.entry, worst=CHOSEN))

    def _learn_again(self, rows: Rows) -> None:
        taught = self.log.to_learn(rows)
        if len(taught) and rows.is_correction is not None:
            # Only a row whose old labels the model has learned is still a correction to it.
            old = self.log.replaced(0, self.log.n_ticks)
            is_known = np.isin(rows.position, old.position[old.entry < rows.entry[0]])
            taught.is_correction = is_known[np.isin(rows.entry, taught.entry)]
        self.server.learn_again(taught, self.batch_size)
        self.reviewed_to = self.tuned_to = self.log.n_ticks

    def _tune_again(self, revised: Rows) -> None:
        log, server = self.log, self.server
        if not server.needs_tuning or len(revised) < CLOSE:  # it would lose more than it mends
            return
        # A stage also learns from the rows of earlier fits. Where few are trusted, it needs them.
        first = server.since if server.stage is None else server.model.first_position
        rows = log.since(first, among=ROWS_TO_TUNE_AGAIN)
        is_tuned = rows.tick <= self.tuned_to  # the next review takes the others
        if rows.is_correction is not None:
            is_tuned |= rows.is_correction
            if 4 * len(revised) > log.n_entries - len(revised) - revised.entry[0]:
                # Most labels were wrong for a while, and the scores served since are that model's.
                spoiled = log.served_after(int(revised.tick[0])).position
                is_tuned &= rows.position < spoiled.min(initial=log.n_rows)
        server.tune_again(rows.where(is_tuned).replace(is_correction=None))

    def catch_up(self) -> None:
        """Let the detectors read the rest of the log, and make events of their alarms.

        This takes no decision, so it can be done at any time without changing any result.
        """
        self.flush()
        if self.watch.read_to < self.log.n_ticks:
            with DeferredInterrupt():
                alarms = self.watch.read(self.log, self.server)
                self.events.read(alarms, self.server, is_ignored=not self._adapts)

    def _keep_up(self) -> None:
        if self.log.n_ticks - self.watch.read_to >= _MOST_UNREAD:
            self.catch_up()
            self.log.trim_served()

    def _answer(self, followup: Followup, how: Fitting) -> bool:
        """Apply the policy to an event or a suspicion. Return False if it must wait for rows."""
        serving = self.server.model
        if not followup.is_listed:
            # A suspicion is worth only a cheap challenge, and only while nothing else goes on.
            is_idle = len(self.events.waiting) == 1 and not self.trial.is_busy
            if self.policy != "challenge" or serving.learner.is_static or not is_idle:
                return True
        if not self._adapts:
            if followup.event.outcome == "waiting":
                followup.conclude("ignored")
            return True
        is_overtaken = self.events.is_overtaken(followup) and not followup.do_old_rows_mislead
        if serving.learner.is_static and is_overtaken:  # one refit answers both
            followup.conclude("superseded")
            return True
        if (first := self.refits.first_position(self.policy, followup, self.server)) is None:
            return False
        try:
            if self.policy == "challenge":
                retired = self.trial.retired
                self.trial.open(self.refits.challengers(serving, retired, first, how, followup))
            else:
                self._swap(self.refits.fit(serving, first, how, followup.event), first)
                outcome = "reset" if self.policy == "reset" else "refitted"
                followup.swap(outcome, *self._last_served())
        except Exception:
            logger.exception("Fitting a new model raised an error; the old one stays.")
            followup.conclude("failed")
        return True

    def _refit(self, how: Fitting) -> None:
        """Fit a fit-only model on all its rows. That is how it learns, so it is no event."""
        try:
            self._swap(self.refits.fit(self.server.model, self.server.model.first_position, how))
        except Exception:
            logger.exception("Fitting on more rows raised an error; the old model stays.")
            self.events.has_fit_failed = True

    def _swap(self, model: Model | None, start: int | None = None) -> None:
        """Serve another model from the next row on. None means that the server has one already.

        An online model has had only the rows from the position `start` on.
        """
        self.catch_up()  # other threads may have been served during the fit
        if model is None:
            self.server.since = self.log.n_rows
        else:
            self.trust.before_swap(self.server)
            if model.learner.is_static:
                is_anew = model.first_position != self.server.model.first_position
                start = model.first_position if is_anew else None
            changed_at = self.log.first_entry_since(start) if start else None
            self.server.replace(model, self.log.n_rows, changed_at)
        self.watch.forget_model()
        self.schedule.forget_model()
        self.events.has_fit_failed = False

    def _last_served(self) -> tuple[int, datetime | None]:
        return self.log.n_rows - 1, self.events.date_of(self.log.n_rows - 1, None)

    def _plan(self) -> None:
        is_swap_near = self.policy == "refit" or self.events.waiting or self.trial.is_close
        if self.policy in ("reset", "retrain"):  # they must act on the very row of the alarm
            interval = 1
        elif is_swap_near or self.trust.is_alert or not self.is_row_by_row:
            interval = CLOSE
        else:
            interval = STEADY if self.trial.challengers or self._loss is None else CALM
            # The best threshold moves fast while a model is young.
            if self.server.needs_tuning or self.server.precision:
                age = self.server.model.learner.n_seen
                interval = min(interval, max(age // 8, CLOSE), 2 * STEADY)
        # The rows that challengers have yet to see must be among those that are saved.
        self.schedule.plan(self.log.n_entries, min(interval, self.log.inputs.capacity))

    # Between calls

    def learn_history(self, rows: Rows, n_labels: int) -> None:
        """Take in a trained model's rows. Nothing was served for them, and they give no events."""
        learner, log = self.server.model.learner, self.log
        learner.accept(rows)
        self.grow(n_labels)
        self.server.learn_history(rows)
        n_unkept = max(len(rows) - log.capacity, 0)
        log.skip(n_unkept)
        kept = self.server.with_inputs(rows[n_unkept:])
        nothing, is_unscored = SparseRows.empty(len(kept)), np.ones(len(kept), bool)
        served = {"scores": no_scores(len(kept)), "predicted": nothing, "tested": nothing}
        log.add_labelled(kept.replace(is_unscored=is_unscored, **served))
        self.watch.read_history(rows, log.n_ticks)
        self.trust.signs.skip(log)
        self.reviewed_to = self.tuned_to = log.n_ticks
        self.refits.fitted_at = log.n_entries
        self.schedule.plan(log.n_entries, 1)

    def end_fit(self, locks: Locks) -> None:
        """Leave a fit-only model fitted on all its rows. If nothing changed, it serves alone."""
        learner = self.server.model.learner
        if 0 < learner.n_fitted < learner.n_seen:
            self._refit(Fitting(self.batch_size, locks.serving_others))
        if learner.is_static and not (self.events.listed or self.server.precision):
            self.server.forget_stage()

    def follows(self, threshold: Setting, others: tuple[object, ...]) -> bool:
        return threshold is self._given_threshold and others == self._other_parameters

    def configure(
        self, threshold: Setting, min_precision: float | None, batch_size: int | str, policy: str
    ) -> None:
        """Take up the parameters that may change between calls."""
        if min_precision is not None and self.task.classes is not None:
            raise ValueError(
                "min_precision must be None for a 1-D y, whose best class is predicted."
            )
        is_new = not np.array_equal(threshold, self.threshold)  # type: ignore[arg-type]
        if is_new:
            new = Threshold(threshold, self.events.schema.labels)
            self.catch_up()
            self.threshold = deepcopy(threshold)
            for server in self.servers():
                server.set_threshold(deepcopy(new))
            for model in self.trial.models():
                model.threshold = new.for_new_model()
            self.watch.forget_model()
            self._plan()
        self.follow_names(range(self.task.n_labels))  # an older release may have saved it
        if is_new or min_precision != (self.server.precision and self.server.precision.share):
            self._set_precision(min_precision)
        self._given_threshold = threshold
        self._other_parameters = min_precision, batch_size, policy
        settings = policy, rows_in_a_batch(batch_size, self.server.is_row_by_row)
        if settings == (self.policy, self.batch_size):
            return
        self.catch_up()
        self.policy, self.batch_size = settings
        if policy != "challenge":
            self.trial.close()
        self._plan()

    def _set_precision(self, share: float | None) -> None:
        self.catch_up()
        for server in self.servers():
            server.set_precision(share)
        self.server.hold_precision(self.log)
        self._plan()

    def grow(self, n_labels: int) -> None:
        self.flush()
        if not self.task.is_open or self.watch.needs_label_count:
            self.catch_up()
        self.follow_names(range(self.task.n_labels, n_labels))
        self.server.grow(n_labels)
        self.trust.signs.read_soon(self.log.n_entries)
        for model in self.trial.models():
            model.learner.grow(n_labels)

    def follow_names(self, columns: range) -> None:
        """Give labels that have just joined the thresholds that were waiting for their names."""
        labels, names = self.events.schema.labels, by_name(self.threshold) or ()
        if any(one in columns for one in map(labels.column_of, names) if one is not None):
            servers = self.servers()
            stages = [server.stage for server in servers if server.stage]
            models = [*(server.model for server in servers), *self.trial.models()]
            for threshold in {one.threshold for one in models} | {one.threshold for one in stages}:
                threshold.fix(self.threshold, labels)

    def servers(self) -> list[Server]:
        return [self.server, *(kept.server for kept in self.trust.copies.all())]

    def followups(self) -> list[Followup]:
        on_trial = (one.followup for one in self.trial.challengers)
        return list(dict.fromkeys([*self.events.listed, *self.events.waiting, *on_trial]))

    def backup(self, rows: Rows) -> Callable[[], "Stream"]:
        """Return a function that gives the stream back as it is before it learns these rows."""
        learners = (model.learner for model in self.trial.models())
        shared = [self.log, self.events.schema, *self.server.fixed_parts()]
        shared += self.trust.copies.all()  # they never learn
        shared += [part for learner in learners for part in learner.fixed_parts()]
        twin, undo_log = deepcopy(self, {id(one): one for one in shared}), self.log.backup(rows)

        def go_back() -> Stream:
            undo_log()
            return twin

        return go_back

    def scores(self, X: Features, floor: float) -> Scores:
        return self.server.scores(X, floor)

    def probabilities(self, X: Features) -> np.ndarray:
        return self.server.probabilities(X)

    @property
    def task(self) -> Task:
        return self.server.model.learner.task

    @property
    def n_seen(self) -> int:
        return self.log.n_entries - self.log.n_corrections + self._n_unlogged

    @property
    def may_fail(self) -> bool:
        return self.server.model.learner.may_fail

    @property
    def most_at_once(self) -> int:
        """The rows of a long call that are checked together: about as many as the log keeps."""
        return -(-self.log.capacity // self.batch_size) * self.batch_size

    @property
    def is_row_by_row(self) -> bool:
        return self.batch_size == 1 and self.server.is_row_by_row

    @property
    def _adapts(self) -> bool:
        return self.policy != "ignore" and not self.server.model.learner.is_frozen

    @property
    def _loss(self) -> float | None:
        return self.server.model.learner.loss if self.is_row_by_row else None
