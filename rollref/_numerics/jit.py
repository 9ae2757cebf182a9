"""How kernels are compiled.

Kernels release the GIL and never use `parallel=True`, which kills forked data loaders. They have no explicit
signatures, so nothing compiles until it is needed. They must stay in this folder, whose source keys their cache.

Kernels neither allocate nor return arrays: their callers hand them room to work in. That spares all reference
counting, in time and in code to compile. And Numba runs Python code to return an array, where it would turn a Ctrl-C
into a SystemError.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from .cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

if hasattr(os, "register_at_fork"):  # a child forked while another thread compiles would wait for that thread for ever
    _release = global_compiler_lock.release
    os.register_at_fork(before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release)


def kernel(function: F) -> F:
    """Compile an entry point from Python, with strict IEEE arithmetic."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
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
