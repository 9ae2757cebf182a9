"""How kernels are compiled.

Kernels release the GIL and never use `parallel=True`, which kills forked data loaders. They have no explicit
signatures, so nothing compiles until it is needed. They must stay in this folder, whose source keys their cache.

Kernels neither allocate nor return arrays: their callers hand them room to work in. That spares all reference
counting, in time and in code to compile. And Numba runs Python code to return an array, where it would turn a Ctrl-C
into a SystemError.

Three conveniences rest on private parts of Numba. Each is left out if those have moved, and no answer changes.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_MOVED = ImportError, AttributeError, TypeError  # how a private name's absence or change shows
_WARNED = threading.Lock()  # taken once, and never released

with suppress(*_MOVED):  # less code to compile: no reference counting, and no wrapper for calls from C
    from numba.core.cpu import CPUTargetOptions

    _LEANER = {"no_cfunc_wrapper": True, "_nrt": False}
    _OPTIONS |= {name: value for name, value in _LEANER.items() if hasattr(CPUTargetOptions, name)}

with suppress(*_MOVED):  # a child forked while another thread compiles would wait for that thread for ever
    from numba.core.compiler_lock import global_compiler_lock as _lock

    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def _unless_moved() -> Iterator[None]:
    """For the cache's use of Numba's private names. Without the cache every process compiles, so that is said."""
    try:
        yield
    except _MOVED as error:
        if _WARNED.acquire(blocking=False):
            message = "rollref cannot keep its compiled code with Numba %s (%s), so each process compiles it again"
            logging.getLogger("rollref").warning(message, numba.__version__, error)


def kernel(function: F) -> F:
    """Compile an entry point from Python, with strict IEEE arithmetic."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        with _unless_moved():
            from .cache import KernelCache

            compiled._cache  # noqa: B018  (setting it would do nothing if Numba no longer had it)
            name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
            compiled._cache = KernelCache(name, _unless_moved)
    return cast(F, compiled)


def helper(function: F, fastmath: Any = False) -> F:
    """Compile into the kernels that call it. Having no entry from Python of its own, it compiles sooner."""
    return cast(F, register_jitable(fastmath=fastmath, **_OPTIONS)(function))


def fused_helper(function: F) -> F:
    """A helper that may round a product and the sum that follows it once, not twice."""
    return helper(function, fastmath={"contract"})


def vector_helper(function: F) -> F:
    """A helper whose sums may be reordered, which lets it vectorise. NaN and infinity keep their meaning."""
    return helper(function, fastmath={"reassoc", "contract"})
