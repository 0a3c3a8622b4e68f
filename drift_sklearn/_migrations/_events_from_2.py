"""Events of format 2 keep their figures. They gain a severity, and lose their private words."""

from collections import Counter

from .._saving import KIND, Plain, from_plain, to_plain
from .._text.private import holds_private, is_private
from ..wrapper._cost import NEVER
from ..wrapper._events import Followup
from ..wrapper._features import blurred


def as_event(old: Plain) -> Plain:
    new = {"fault": None, "examples": (), "compared": None}
    return old | new | {"features": _without_private(old["features"])}


def as_followup(old: Plain) -> Plain:
    followup = Followup(from_plain(old["event"], {}), old["due"])
    followup.regrade()
    followup.logged_as = "act"  # that release has logged it
    kept = {name: old[name] for name in ("is_listed", "start", "index", "first_scored")}
    misleads = old["do_old_rows_mislead"] if old["is_weighed"] else None
    converted: Plain = to_plain(followup, {})
    return converted | kept | {"do_old_rows_mislead": misleads}


def upkeep_for(log: Plain, schema: Plain, n_entries: int) -> Plain:
    """Every event has yet to be judged, and none has rows to compare."""
    state = {"read_to": log["n_ticks"], "reviewed_at": n_entries, "stale_from": NEVER - 1}
    return {KIND: "upkeep", "log": log, "schema": schema, **state}


def _without_private(features: tuple[Plain, ...]) -> tuple[Plain, ...]:
    """The texts may be gone, so a word goes if it could be part of an address or of a number.

    Words that have the same shares were in the same rows, which may be copies of one text.
    """
    shares, kept = Counter((one["before"], one["after"]) for one in features), []
    words = [one["name"].rpartition(": ")[2] for one in features if one["is_word"]]
    is_unsafe = any(is_private(word) or "." in word or word.isdigit() for word in words)
    for one in features:
        if one["is_word"] and (is_unsafe or shares[one["before"], one["after"]] > 1):
            continue
        if not (isinstance(one["name"], str) and holds_private(one["name"])):
            kept.append(one | {side: blurred(one[side]) for side in ("before", "after")})
    return tuple(kept)
