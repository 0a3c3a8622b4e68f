"""Ctrl-C that waits for a consistent state."""

# The public signal module wraps this one in enum lookups that take longer than learning a row.
import _signal as signal
import ctypes
import os
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import ParamSpec, TypeVar

_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else None
_ACTION = ctypes.c_char * 256  # room for any system's struct sigaction
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class DeferredInterrupt:
    """Holds back the first Ctrl-C until `checkpoint` or the end of the block.

    A second Ctrl-C is raised at once, and a program's own handler is left alone.
    """

    is_pressed = _is_installed = False

    def __enter__(self) -> "DeferredInterrupt":
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            try:
                _set_python_handler(self._note)
                self._is_installed = True
            except ValueError:  # not the main thread, so no Ctrl-C arrives here
                pass
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._is_installed:
            _set_python_handler(signal.default_int_handler)
        if error_type is None:
            self.checkpoint()

    def checkpoint(self) -> None:
        if self.is_pressed:
            raise KeyboardInterrupt

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.checkpoint()
        self.is_pressed = True


def interruptible(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Raise a Ctrl-C as itself. Numba buries one in a SystemError if a kernel is just returning."""

    @wraps(call)
    def plain_call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            return call(*args, **kwargs)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None

    return plain_call


def _set_python_handler(handler: Callable[[int, FrameType | None], object]) -> None:
    """Python would also replace a handler that a library, such as polars, has set in C."""
    if _sigaction is None:
        signal.signal(signal.SIGINT, handler)
        return
    _sigaction(signal.SIGINT, None, action := _ACTION())
    signal.signal(signal.SIGINT, handler)
    _sigaction(signal.SIGINT, action, None)
