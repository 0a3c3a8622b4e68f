"""Noticing ids that start again for different rows, as the index of each day's frame does.

A row may be edited and keep its id. It is then still more like its earlier self than like other
rows, which a different row is not. Likeness is that of the model's scores: every kind of row has
them, and they are all that the log keeps of a row that waits.
"""

from collections.abc import Iterator

import numpy as np

from .._input.identity import fingerprints
from .._rows.record import Rows
from .._rows.scores import FLOOR, no_scores, worth_keeping
from .._rows.sparse import SparseRows
from ..learners._protocol import try_scores
from ._log import Log
from ._server import Server

_MOST_ROWS, _OTHER_ROWS = 128, 32  # of a call that are examined, and to compare them with
# A row adds to the doubt the share of other rows that it is more like than its earlier self, less
# this allowance. A different row adds 0.2 on average, so it takes about 20 of them to be sure.
_ALLOWANCE, _WORTH_A_LOOK, _SURE = 0.3, 1.0, 4.0
_YOUNG = 0.25  # a model that has had this share of its labels since then was another one

# The log's count of rows, the evidence since then that ids start again, and the last row's hash.
Doubt = tuple[int, float, int]
NO_DOUBT = 0, 0.0, 0


def check_ids(rows: Rows, log: Log, server: Server, earlier: Doubt) -> Doubt:
    """Return the doubt after a call that repeats ids, or raise if they belong to other rows.

    Small calls add to it, until a new row comes.
    """
    _, doubt, last = earlier if earlier[0] == log.n_rows else NO_DOUBT
    for now, before, old_hashes in _with_earlier_selves(rows, log, server):
        hashes = fingerprints(now.X)
        doubt -= _ALLOWANCE * np.count_nonzero(hashes == old_hashes)
        # Many rows that have become one text, such as "[deleted]", count as one.
        is_changed = (hashes != old_hashes) & (hashes != last)
        is_changed &= np.isin(np.arange(len(now)), np.unique(hashes, return_index=True)[1])
        last = int(hashes[-1])
        at_worst = doubt + (0.5 - _ALLOWANCE) * np.count_nonzero(is_changed)
        if at_worst < _WORTH_A_LOOK:  # this spares an edit now and then the cost of scoring
            doubt = at_worst
        elif is_changed.any():
            doubt += _evidence(now[is_changed], before[is_changed], log, server)
        if (doubt := max(float(doubt), 0.0)) > _SURE:
            raise ValueError(
                "These ids have been used before, for rows that are nothing like these. Ids must "
                "not start again, as the index of a new frame does. Pass ids that are unique in "
                "the whole stream, such as ticket numbers, or pass none."
            )
    return (log.n_rows, doubt, last) if doubt else NO_DOUBT


def _with_earlier_selves(
    rows: Rows, log: Log, server: Server
) -> Iterator[tuple[Rows, Rows, np.ndarray]]:
    """Yield rows, the rows that last had their ids, and the hashes of those rows' features."""
    by_id = rows.id.argsort(kind="stable")
    if len(again := _some(np.flatnonzero(np.diff(rows.id[by_id]) == 0))):
        before = rows[by_id[again]]
        yield rows[by_id[again + 1]], before, fingerprints(before.X)
    positions = log.index.positions_of(rows.id)
    entries = log.last_entries(positions)
    if len(labelled := _some(np.flatnonzero(log.features.holds(entries)))):
        before = Rows(len(labelled), X=log.features.take(entries[labelled]))
        yield rows[labelled], before, fingerprints(before.X)
    # Labels for a row that waits may come with any features. Serving it again is another matter.
    if rows.labels is None and len(late := _some(np.flatnonzero(log.index.is_waiting(positions)))):
        before = log.served_at(positions[late])
        if len(before.scored()) == len(before) and _is_much_the_same(server, before, log):
            yield rows[late], before, log.index.hashes_at(positions[late])


def _is_much_the_same(server: Server, served: Rows, log: Log) -> bool:
    """Whether the model would score these rows about as it did when it served them."""
    n_since = log.n_entries - log.n_entries_at(int(served.tick.min()))
    return served.position.min() >= server.since and n_since <= _YOUNG * log.n_entries


def _some(numbers: np.ndarray) -> np.ndarray:
    return numbers[:: 1 + len(numbers) // _MOST_ROWS]


def _evidence(now: Rows, before: Rows, log: Log, server: Server) -> float:
    n_rows, parts = len(now), [_profiles(now, server), _profiles(before, server)]
    if not log.n_entries and before.labels is not None:  # a first call: the model may know nothing
        parts = [now.labels, before.labels]
    latest = log.features.numbers()[-_OTHER_ROWS:]
    if n_rows < _OTHER_ROWS and len(latest):
        parts.append(_profiles(Rows(len(latest), X=log.features.take(latest)), server))
    profiles = SparseRows.join(parts).tocsr()
    points = profiles[:, np.unique(profiles.indices)].toarray().astype(float)
    points -= points[n_rows:].mean(axis=0)
    if n_rows >= _OTHER_ROWS:  # what has changed in all of them, such as a new footer, is no sign
        points[:n_rows] -= points[:n_rows].mean(axis=0)
    # Angles overlook that longer texts have larger scores. A constant gives one label angles too.
    points = np.c_[points, np.full(len(points), np.sqrt((points**2).sum(axis=1).mean()) / 2 + 1e-9)]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    likeness = points[:n_rows] @ points[n_rows:].T
    lead = (likeness - likeness.diagonal()[:, np.newaxis]).round(6)
    shares = (1 - _ALLOWANCE) * (lead > 0).mean(axis=1) - _ALLOWANCE * (lead < 0).mean(axis=1)
    return float(shares.sum())


def _profiles(rows: Rows, server: Server) -> SparseRows:
    """Return how far each row's best scores lie above the lowest that the log keeps."""
    scores = rows.scores if rows.X is None else try_scores(server, rows.X)
    scores = no_scores(len(rows)) if scores is None else scores
    best = worth_keeping(scores, SparseRows.empty(len(rows)), FLOOR)
    return SparseRows(best.values - FLOOR, best.indices, best.bounds, best.width)
