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
_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyOS_getsig", ctypes.pythonapi))
_pythons_c_handler = -1  # its address, once it has been seen
_ACTION = ctypes.c_char * 256  # room for any system's struct sigaction
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Handler = Callable[[int, FrameType | None], object]


class DeferredInterrupt:
    """Holds back the first Ctrl-C until the end of the block, which may ask if it `is_pressed`.

    A second Ctrl-C is raised at once, and a program's own handler is left alone.
    """

    is_pressed = False
    _set_handler: Callable[[int, _Handler], object] | None = None

    def __enter__(self) -> "DeferredInterrupt":
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            is_pythons = _sigaction is None or _c_handler(signal.SIGINT) == _pythons_c_handler
            set_handler = signal.signal if is_pythons else _set_only_in_python
            try:
                set_handler(signal.SIGINT, self._note)
                self._set_handler = set_handler
            except ValueError:  # not the main thread, so no Ctrl-C arrives here
                pass
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._set_handler is not None:
            self._set_handler(signal.SIGINT, signal.default_int_handler)
        if self.is_pressed and error_type is None:
            raise KeyboardInterrupt

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.is_pressed:
            raise KeyboardInterrupt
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


def _set_only_in_python(number: int, handler: _Handler) -> None:
    """Python would also replace a handler that a library, such as polars, has set in C."""
    global _pythons_c_handler
    assert _sigaction is not None
    _sigaction(number, None, action := _ACTION())
    signal.signal(number, handler)
    _pythons_c_handler = _c_handler(number)
    _sigaction(number, action, None)
