"""Gathering what a report needs from a stream."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._rows.record import UNCHECKED, Rows
from ..reporting import MOST_WAITING, Report, Verdict, make_report
from ..reporting._loss import FEWEST_JUDGED, LATEST_ROWS, row_counts, score_of
from ._advice import FAILED
from ._events import Followup, event_as_row
from ._log import Log
from ._loop import Stream
from ._precision import PrecisionFloor
from ._threshold import unused_names

_MANY_ROWS, _HARDLY_ANY, _CLEARLY_BELOW = 1000, 0.02, 0.02


def report_of(stream: Stream, doubts: Sequence[Verdict] = ()) -> Report:
    """Return the report on a stream that has caught up."""
    log, listed = stream.log, stream.events.up_to_date()
    replayed = log.replayed(log.entries(stream.tuned_to))  # no review has marked these yet
    kept = _unscored(log.latest(log.n_entries, worst=UNCHECKED), replayed)
    latest = _unscored(log.latest(log.capacity), replayed).scored().in_order()[-LATEST_ROWS:]
    swaps = (one.event.replaced_at for one in listed if one.event.replaced_at is not None)
    swapped_at = max(swaps, default=-1)
    events = [event_as_row(one) | _now(one, latest, log.n_rows, swapped_at) for one in listed]
    doubts = [*doubts, *_doubts_of_use(stream)]
    if stream.events.has_fit_failed:
        doubts.append(Verdict(FAILED.severity, f"{FAILED.title}.", FAILED.advice))
    waiting = log.waiting(MOST_WAITING), log.index.n_waiting
    return make_report(
        log.archive, kept, log.capacity, *waiting, events, stream.events.schema, doubts
    )


def _unscored(rows: Rows, left_out: Rows) -> Rows:
    if not len(left_out):
        return rows
    is_scored = np.isin(rows.entry, np.setdiff1d(rows.scored().entry, left_out.entry))
    return rows.replace(is_unscored=~is_scored)


def _doubts_of_use(stream: Stream) -> Iterator[Verdict]:
    if _are_ids_mismatched(stream.log):
        yield Verdict(
            "watch",
            "No row that was tagged has come back under its id, while many others have come.",
            "Give partial_fit the same ids that monitor got.",
        )
    if stream.server.precision is not None:
        yield from _doubts_of_floor(stream.log, stream.server.precision)
    if names := ", ".join(map(repr, unused_names(stream.threshold, stream.events.schema.labels))):
        yield Verdict(
            "watch",
            f"No label has these names yet, so their thresholds wait: {names}.",
            "Check how these names are spelled in threshold.",
        )


def _are_ids_mismatched(log: Log) -> bool:
    rows, waiting = log.latest(_MANY_ROWS, worst=UNCHECKED), log.waiting(_MANY_ROWS)
    if min(len(rows), len(waiting)) < _MANY_ROWS or rows.id is None or waiting.given_id is None:
        return False
    is_interleaved = rows.tick[0] < waiting.tick[-1] and waiting.tick[0] < rows.tick[-1]
    return bool(is_interleaved and rows.id.all() and not rows.is_shown().any())


def _doubts_of_floor(log: Log, floor: PrecisionFloor) -> Iterator[Verdict]:
    served, share = log.served_after(0)[-LATEST_ROWS:], floor.share
    n_served, n_wanted = (len(one.predicted.indices) for one in (served, served.without_floor()))
    # Tags that another process served were not held back, whatever the floor says.
    is_ours = n_served < n_wanted or not n_served
    if (floor.serves_nothing and is_ours) or n_served < _HARDLY_ANY * n_wanted:
        yield Verdict(
            "watch",
            "Few or no tags are suggested, because the rows that came back do not show that "
            f"{share:.0%} of them would be right.",
            "Have people tag a few hundred more rows, or lower min_precision.",
        )
    rows = log.latest(LATEST_ROWS).scored().replace(held_back=None)
    hits, n_tags, _ = row_counts(rows).sum(axis=0)
    if hits < (share - _CLEARLY_BELOW) * n_tags - 3 * (share * (1 - share) * n_tags) ** 0.5:
        yield Verdict(
            "watch",
            f"Only {hits / n_tags:.0%} of the suggested tags were right lately, where "
            f"min_precision asks for {share:.0%}.",
            "Send the true tags sooner, and let any other process serve with a current model.",
        )


def _now(followup: Followup, latest: Rows, n_rows: int, swapped_at: int) -> dict[str, Any]:
    """Say whether an event still counts towards the status, by the `latest` labelled rows."""
    event, cost, usual = followup.event, followup.cost, followup.cost.usual_score
    if event.severity == "ok" or event.fault is not None:
        return {"is_open": event.outcome == "paused", "usual_score": usual, "latest_score": None}
    counts = row_counts(latest.where(latest.position >= (event.start or event.index)))
    is_back = followup.is_over or cost.is_made_good(counts)
    is_unsettled = event.start is not None and not cost.is_settled
    is_fresh = n_rows - followup.index <= MOST_WAITING
    is_open = {
        "lasting": not is_back,
        "dip": is_unsettled and not is_back,
        "unknown": is_unsettled and is_fresh,
    }.get(cost.kind, False)
    if event.outcome == "failed":
        is_open = is_open or (is_fresh and swapped_at < event.index)
    score = score_of(counts) if is_open and len(counts) >= FEWEST_JUDGED else None
    return {"is_open": is_open, "usual_score": usual, "latest_score": score}
