"""A tagger that runs elsewhere, replayed from its log through the same loop as a live model."""

import numpy as np

from .._input.schema import Schema
from .._rows.growing import Blocks
from .._rows.record import Rows
from .._rows.scores import CERTAIN, FLOOR, Scores, count_hits
from .._rows.sparse import SparseRows
from .._support.locks import Locks
from ..detectors import AllRound
from ..learners._protocol import Learner, Task
from ..reporting import Report
from ..reporting._status import unchecked
from ._alarms import Events
from ._log import ROWS_KEPT, Batch, Log
from ._loop import Stream
from ._refits import Refits
from ._reports import report_of
from ._server import Model, Server
from ._threshold import Threshold
from ._trial import Trial
from ._trust import Trust
from ._watch import Watch

_ROWS_AT_ONCE, _MOST_EVENTS = 256, 1000
_UNEDITED_ROWS = 500
_UNEDITED = unchecked(
    f"The last {_UNEDITED_ROWS} labelled rows all have just their suggested tags, so perhaps "
    "nobody checks them."
)


class Replay(Learner):
    """Reads what was served for each row, and says just that."""

    is_row_by_row = is_frozen = True

    def scores(self, X: SparseRows, floor: float = FLOOR) -> Scores:
        return X.with_values(np.full(len(X.indices), CERTAIN, np.float32))

    def test_then_learn(self, rows: Rows, batch_size: int) -> Scores:
        return self.scores(rows.X)


def report_on_log(rows: Rows, has_labels: np.ndarray, schema: Schema) -> Report:
    """Report on rows, oldest first, whose `X` are the served labels and `given_X` the features."""
    stream, n_labels, locks = _new_stream(schema), schema.labels.n_labels, Locks()
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        span = slice(start, start + _ROWS_AT_ONCE)
        part, is_labelled = rows[span], has_labels[span]
        if not is_labelled.all():
            stream.serve(Rows(len(part), X=part.X, time=part.time, given_id=part.given_id), None)
            part = part.replace(position=start + np.arange(len(part)), given_id=None)[is_labelled]
        if len(part):
            stream.learn(Batch(part, np.empty(0, np.int64), None), n_labels, locks, ())
            stream.catch_up()
            stream.events.look_for_loss()
    stream.catch_up()
    last = stream.log.latest(_UNEDITED_ROWS)
    hits, sizes = count_hits(last.predicted, last.labels), last.predicted.sizes()
    is_unedited = len(last) == _UNEDITED_ROWS and (2 * hits == sizes + last.labels.sizes()).all()
    return report_of(stream, [_UNEDITED] * int(is_unedited))


def _new_stream(schema: Schema) -> Stream:
    """Its labels are all trusted: without scores, a tagger that serves less looks like an echo."""
    labels, detector = schema.labels, AllRound()
    detector.prepare(labels.n_labels, is_open=labels.form == "tags", random_state=0)
    model = Model(Replay(None, Task(labels.n_labels)), Threshold(0.5, labels))
    log = Log(Blocks(ROWS_KEPT), Blocks(ROWS_KEPT))
    parts = Trust(log, False, False), Watch(detector), Events(log, schema, _MOST_EVENTS)
    return Stream(Server(model, None, None), log, *parts, Refits(log, ROWS_KEPT), Trial(0), 0.5)
