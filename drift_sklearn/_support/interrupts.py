"""Ctrl-C that waits for a consistent state."""

# The public signal module wraps this one in enum lookups that take longer than learning a row.
import _signal as signal
from types import FrameType


class DeferredInterrupt:
    """Holds back the first Ctrl-C until `checkpoint` or the end of the block.

    A second Ctrl-C is raised at once, and a program's own handler is left alone.
    """

    def __init__(self) -> None:
        self._pressed = False
        self._installed = False

    def __enter__(self) -> "DeferredInterrupt":
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            try:
                signal.signal(signal.SIGINT, self._note)
                self._installed = True
            except ValueError:  # not the main thread, so no Ctrl-C arrives here
                pass
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if error_type is None:
            self.checkpoint()

    def checkpoint(self) -> None:
        if self._pressed:
            raise KeyboardInterrupt

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.checkpoint()
        self._pressed = True
