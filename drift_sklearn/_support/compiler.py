"""numba compilation with a disk cache that may be missing or damaged."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba

from .garbage import collector_paused

_CACHE_ERRORS = (OSError, EOFError, UnpicklingError)
_jit: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


def helper(function: Callable[..., Any], **options: object) -> Any:
    """Compile a function that only kernels call, and that makes no arrays.

    It is cached as part of them. Counting references to its arguments would take most of its time.
    """
    inner = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return _jit(function, **inner | options)


allocating_helper = partial(helper, _nrt=True)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on its first call from Python, which releases the GIL."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    # numba watches only the kernel's own file, and would run stale helpers after an upgrade.
    function.__qualname__ += f"_{_source_checksum(Path(function.__code__.co_filename).parent):x}"
    compiled = _jit(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable
        compiled.enable_caching()

    call: Callable[..., Any]

    def first_call(*arguments: Any) -> Any:
        nonlocal call
        call = compiled
        with collector_paused():
            return compiled(*arguments)

    call = first_call

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal call
        try:
            return call(*arguments)
        except _CACHE_ERRORS:
            # Kernels do no I/O, so this call has not begun and can be made again.
            with suppress(*_CACHE_ERRORS):
                compiled.recompile()  # empties the cache index, for the next process
            call = _jit(function, nogil=True)
            return call(*arguments)

    return run


@cache
def _source_checksum(folder: Path) -> int:
    paths = *sorted(folder.glob("*.py")), *sorted(Path(__file__).parent.glob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))
