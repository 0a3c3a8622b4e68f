"""Holding off Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """While a great many lasting objects are made, it would search the whole heap many times."""
    if not gc.isenabled():  # whoever turned it off, perhaps another thread, turns it on again
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
