"""The wrapper's loop: predict, watch, learn, adapt."""

from typing import Any

import numpy as np

from .._core.interrupts import DeferredInterrupt
from .._core.rows import take
from ..detectors import DriftDetector
from ._adaptation import Adaptation
from ._batch import Batch, Pace, predict_then_learn
from ._diagnosis import Diagnosis, Finding
from ._events import DriftEvent, describe_alarm, logger
from ._ledger import Ledger
from ._track_record import TrackRecord
from ._watch import Signal, forget_old_model, watch


class Stream:
    """All that the wrapper remembers of its stream. Its input has been checked."""

    def __init__(
        self,
        detector: DriftDetector,
        adaptation: Adaptation,
        record: TrackRecord,
        names: list[str] | None,
        max_events: int,
    ) -> None:
        self.detector, self.adaptation = detector, adaptation
        self.events: list[DriftEvent] = []
        self.n_learned = self.n_dismissed = 0
        self._record, self._max_events = record, max_events
        self._ledger = Ledger()
        self._diagnosis = Diagnosis(adaptation, record, names)
        self._waiting: list[Finding] = []

    def monitor(self, X: Any, policy: str, statistic: np.ndarray | None = None) -> np.ndarray:
        """Predict and watch rows that have no labels yet."""
        predicted = self.adaptation.serving._decide(X)
        with DeferredInterrupt():
            positions = self._ledger.serve(X)
            for signal in watch(self.detector, predicted, None, positions, None, statistic):
                self._report(signal, int(positions[signal.row]), 0, policy)
        return predicted

    def learn(
        self, X: Any, Y: np.ndarray, policy: str, pace: Pace, statistic: np.ndarray | None = None
    ) -> np.ndarray:
        """Run labelled rows, and return what was predicted for each before it was learned."""
        predicted, row = np.empty_like(Y), 0
        with DeferredInterrupt() as interrupt:
            if policy != "challenge":
                self.adaptation.end_trials()
            while row < len(Y):
                stop = row + pace.step(self.n_learned, self.adaptation.next_look())
                served = self._step(take(X, row, stop), Y[row:stop], policy, pace, statistic)
                predicted[row : row + len(served)] = served
                row += len(served)
                interrupt.checkpoint()
        return predicted

    def _step(
        self, X: Any, Y: np.ndarray, policy: str, pace: Pace, statistic: np.ndarray | None
    ) -> np.ndarray:
        """Return the predictions that stand: all, unless the model was replaced part-way."""
        positions, keys = self._ledger.locate(X)
        first_unseen = self._ledger.n_rows if keys else None
        predicted = predict_then_learn(self.adaptation.serving, X, Y, pace.exact)
        batch, start = Batch(X, Y, predicted, positions), 0
        try:
            signals = watch(self.detector, predicted, Y, positions, first_unseen, statistic)
        except BaseException:
            self._remember(batch, keys)  # the model has learned them all the same
            raise
        while start < len(Y):
            stop = self._next_stop(start, signals, positions) if pace.exact else len(Y)
            part = batch.part(start, stop)
            self._remember(part, keys[start:stop])
            for signal in signals:
                if start <= signal.row < stop:
                    self._report(signal, int(positions[signal.row]), stop - signal.row - 1, policy)
            if self._adapt(part, policy, pace):
                # A swap part-way has the detectors read ahead, in rows that they will see again.
                could_read_ahead = pace.exact and policy != "challenge"
                is_unseen = first_unseen is None or positions[stop - 1 :].max() >= first_unseen
                forget_old_model(self.detector, everything=could_read_ahead and is_unseen)
                return predicted[:stop]
            start = stop
        return predicted

    def _next_stop(self, start: int, signals: list[Signal], positions: np.ndarray) -> int:
        """Return the end of the rows up to the next alarm, or the next awaited label."""
        rows = [signal.row for signal in signals if signal.row >= start]
        if self._waiting:
            due = min(finding.due for finding in self._waiting)
            rows.extend((start + np.flatnonzero(positions[start:] >= due)[:1]).tolist())
        return min(rows) + 1 if rows else len(positions)

    def _remember(self, batch: Batch, keys: list[int]) -> None:
        self.n_learned += len(batch.Y)
        self._ledger.settle(len(batch.Y), keys)
        self._diagnosis.last_learned_at = self._ledger.n_rows
        self._record.append(batch)
        self.adaptation.buffer.append(batch.X, batch.Y)

    def _report(self, signal: Signal, index: int, n_later: int, policy: str) -> None:
        finding = self._diagnosis.examine(signal, index, n_later)
        if finding is None:
            self.n_dismissed += 1
            logger.debug("%s's alarm at row %d shows no new drift.", signal.name, index)
            return
        if policy == "ignore":
            finding.event.outcome = "ignored"
        else:
            self._waiting.append(finding)
        self.events.append(finding.event)
        del self.events[: -self._max_events], self._waiting[: -self._max_events]
        logger.warning("%s", describe_alarm(finding.event))

    def _adapt(self, batch: Batch, policy: str, pace: Pace) -> bool:
        """Advance the challenge and answer the events that are due; True if the model changed."""
        now = self._ledger.n_rows - 1
        replaced = self.adaptation.hold_trials(batch, pace, self.n_learned, now)
        for finding in [one for one in self._waiting if one.due <= batch.positions.max()]:
            if finding.event.start is None:
                self._diagnosis.revisit(finding.event)
            replaced |= self.adaptation.respond(finding.event, policy, pace, self.n_learned, now)
            self._waiting = [one for one in self._waiting if one is not finding]
        return replaced
