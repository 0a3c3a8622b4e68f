"""Format 1's wrapper."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from .._rows.record import Rows
from .._rows.sparse import SparseRows
from .._rows.store import RowStore
from ..wrapper import DriftAwareMultiLabel
from ..wrapper._case import Case
from ..wrapper._schedule import CLOSE
from ..wrapper._server import Model, Server
from ..wrapper._stream import ROWS_KEPT, Stream
from ..wrapper._threshold import make_cutoff
from ..wrapper._trial import Challenger
from ._learners import keep_the_rest, learner_of, rows_of, schema_of
from ._paths import latest
from ._waiting_rows import WaitingRows

_SCORE_IF_PREDICTED = 2.0  # format 1 kept no scores


def migrate_wrapper(wrapper: DriftAwareMultiLabel, state: dict[str, Any]) -> None:
    wrapper.__dict__.update(DriftAwareMultiLabel().get_params(deep=False))
    keep_the_rest(wrapper, state)
    if "n_samples_seen_" not in state:
        return
    schema, old = schema_of(state), state["_stream"]
    adaptation, cutoff = old.adaptation, make_cutoff(0.5, schema.labels)
    models: dict[int, Model] = {}

    def model_of(learner: Any) -> Model:
        return models.setdefault(id(learner), Model(learner_of(learner), cutoff))

    capacity, detector = adaptation.buffer.capacity, old.detector
    _wake(detector, schema.labels)
    store = _store(old._record, rows_of(adaptation.buffer), capacity)
    server = Server(model_of(adaptation.serving), None)
    stream = Stream(
        schema, server, detector, store, capacity, adaptation._max_retired, old._max_events
    )
    stream.schedule.advance(old.n_learned, None)
    stream.schedule.plan(CLOSE)
    stream.labelled_to = int(latest(old._record._positions).max(initial=-1))
    stream.intake.ledger.n_rows = old._ledger.n_rows
    stream.intake.inherited = WaitingRows(old._ledger._waiting)

    journal, trial = stream.journal, stream.adaptation.trial
    cases: dict[int, Case] = {}

    def case_of(event: Any) -> Case:
        vars(event).update({field.name: getattr(event, field.name) for field in fields(event)})
        for change in event.changes:
            vars(change).update(asdict(change))
        return cases.setdefault(id(event), Case(event))

    journal.cases, journal.events = list(map(case_of, old.events)), old.events
    journal.n_listed, journal.n_dismissed = len(old.events), old.n_dismissed
    journal.diagnosis.last_learned_at = old._diagnosis.last_learned_at
    journal.diagnosis.unexplained_from = old._diagnosis._unexplained_from
    for event, due in old._waiting:
        case_of(event).due = due
        stream.adaptation.waiting.append(case_of(event))
    trial.retired = list(map(model_of, adaptation.retired))
    for challenge in filter(None, (adaptation.challenge, adaptation.probation)):
        for one in challenge.challengers:
            origin = None if one.origin is None else model_of(one.origin)
            outcome = (
                "reverted"
                if challenge is adaptation.probation
                else "restored"
                if origin
                else "promoted"
            )
            challenger = Challenger(
                model_of(one.learner), case_of(challenge.event), outcome, origin, one._patience
            )
            challenger.bet.wealth, challenger.bet.n_rows, challenger.bet.n_looks = (
                one.wealth,
                one._n_rows,
                one._n_looks,
            )
            trial.challengers.append(challenger)
    trial.compare_with(store.latest())
    wrapper.from_fitted_ = False
    wrapper._adopt(schema, stream)


def _wake(detector: Any, labels: Any) -> None:
    """Start the detectors that had yet to see a row."""
    for _, member in getattr(detector, "detectors_", ()):
        _wake(member, labels)
    if hasattr(detector, "detectors_"):
        detector._space, detector.n_rows_seen_ = labels, 0
    elif not hasattr(detector, "n_rows_seen_"):
        detector._begin(labels)


def _store(record: Any, buffered: Rows | None, capacity: int) -> RowStore:
    store, positions, n_labels = (
        RowStore(ROWS_KEPT, capacity),
        latest(record._positions),
        record._n_labels,
    )
    if buffered is None:
        return store
    bits = np.unpackbits(latest(record._bits), axis=1, count=2 * n_labels)
    predicted, true = (SparseRows.from_mask(half) for half in np.hsplit(bits, 2))
    values = np.full(len(predicted.indices), _SCORE_IF_PREDICTED, np.float32)
    scores = SparseRows(values, predicted.indices, predicted.bounds, n_labels)
    rows = Rows(
        len(true),
        labels=true,
        position=positions,
        predicted=predicted,
        scores=scores,
        tested=predicted,
    )
    if (n_unrecorded := len(buffered) - len(rows)) > 0:
        older = Rows.unscored(positions[0] - np.arange(n_unrecorded, 0, -1))
        rows = Rows.join([older.but(labels=buffered.labels[:n_unrecorded]), rows])
    n_bare = len(rows) - len(buffered)
    store.blocks = [one for one in (rows[:n_bare], rows[n_bare:].but(X=buffered.X)) if len(one)]
    store.size, store.n_with_features = len(rows), len(buffered)
    return store
