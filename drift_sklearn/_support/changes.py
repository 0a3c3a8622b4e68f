"""Changing many objects all at once, or not at all."""

from copy import copy
from typing import Any, TypeVar

from .interrupts import DeferredInterrupt

_Part = TypeVar("_Part")


class Changes:
    """Hands out drafts, whose attributes become those of their originals on `commit`."""

    def __init__(self) -> None:
        self._drafts: dict[int, tuple[object, Any]] = {}

    def draft(self, part: _Part) -> _Part:
        """Return a shallow copy. Its attributes may be replaced, but not changed in place."""
        if id(part) not in self._drafts:
            self._drafts[id(part)] = part, copy(part)
        return self._drafts[id(part)][1]

    def commit(self) -> None:
        with DeferredInterrupt():
            for part, draft in self._drafts.values():
                vars(part).update(vars(draft))
