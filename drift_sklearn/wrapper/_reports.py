"""Gathering what a report needs from a stream."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._rows.record import UNCHECKED, Rows
from ..reporting import MOST_WAITING, Report, Verdict, make_report
from ..reporting._loss import FEWEST_JUDGED, LATEST_ROWS, row_counts, score_of
from ._advice import FAILED
from ._cost import NEVER
from ._events import Followup, event_as_row
from ._loop import Stream
from ._threshold import unused_names


def report_of(stream: Stream, doubts: Sequence[Verdict] = ()) -> Report:
    """Return the report on a stream that has caught up."""
    log, listed = stream.log, stream.events.up_to_date()
    kept = log.latest(log.n_entries, worst=UNCHECKED)
    latest = log.latest(log.capacity).scored().in_order()[-LATEST_ROWS:]
    swaps = (one.event.replaced_at for one in listed if one.event.replaced_at is not None)
    swapped_at = max(swaps, default=-1)
    events = [event_as_row(one) | _now(one, latest, log.n_rows, swapped_at) for one in listed]
    doubts = [*doubts, *_doubts_of_parameters(stream)]
    if stream.events.has_fit_failed:
        doubts.append(Verdict(FAILED.severity, f"{FAILED.title}.", FAILED.advice))
    waiting = log.waiting(MOST_WAITING), log.index.n_waiting
    return make_report(
        log.archive, kept, log.capacity, *waiting, events, stream.events.schema, doubts
    )


def _doubts_of_parameters(stream: Stream) -> Iterator[Verdict]:
    if (precision := stream.server.precision) is not None and precision.serves_nothing:
        yield Verdict(
            "watch",
            "No tags are suggested, because the rows that came back do not show that "
            f"{precision.share:.0%} of them would be right.",
            "Have people tag a few hundred more rows, or lower min_precision.",
        )
    if names := ", ".join(map(repr, unused_names(stream.threshold, stream.events.schema.labels))):
        yield Verdict(
            "watch",
            f"No label has these names yet, so their thresholds wait: {names}.",
            "Check how these names are spelled in threshold.",
        )


def _now(followup: Followup, latest: Rows, n_rows: int, swapped_at: int) -> dict[str, Any]:
    """Say whether an event still counts towards the status, by the `latest` labelled rows."""
    event, cost, usual = followup.event, followup.cost, followup.cost.usual_score
    if event.severity == "ok" or event.fault is not None:
        return {"is_open": event.outcome == "paused", "usual_score": usual, "latest_score": None}
    counts = row_counts(latest.where(latest.position >= (event.start or event.index)))
    is_back = followup.is_over or cost.is_made_good(counts)
    is_unsettled = event.start is not None and cost.judged_to == NEVER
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
