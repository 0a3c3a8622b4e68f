"""The locks of a model, which stay sound when the process forks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from weakref import WeakSet


class Locks:
    """`state` guards a model. Whatever learns or saves takes `learning` first.

    So a long refit can let go of `state`, and other threads can be served meanwhile.
    """

    def __init__(self) -> None:
        self.state, self.learning = RLock(), RLock()
        with _REGISTRY:
            _ALL.add(self)

    @contextmanager
    def serving_others(self) -> Iterator[None]:
        self.state.release()
        try:
            yield
        finally:
            self.state.acquire()


_ALL: WeakSet[Locks] = WeakSet()
_REGISTRY = RLock()
_HELD: list[Locks] = []


def _hold_all() -> None:
    """Wait until no other thread is inside a call, so that a child gets whole models."""
    busy: Locks | None = Locks()
    while busy is not None:
        with busy.state:
            _REGISTRY.acquire()
            for busy in _ALL:
                if not busy.state.acquire(blocking=False):
                    _release_all()  # the thread that we wait for may need one of them
                    break
                _HELD.append(busy)
            else:
                busy = None


def _release_all() -> None:
    while _HELD:
        _HELD.pop().state.release()
    _REGISTRY.release()


def _release_in_child() -> None:
    for locks in _HELD:
        locks.learning = RLock()  # a thread that was refitting does not exist here
    _release_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_all, after_in_parent=_release_all, after_in_child=_release_in_child
    )
