"""How kernels are compiled.

Kernels release the GIL and never use `parallel=True`, which kills forked data loaders. They have no explicit
signatures, so nothing compiles until it is needed. They must stay in this folder, whose source keys their cache.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from .cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile an entry point from Python, with strict IEEE arithmetic."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    return cast(F, compiled)


def helper(function: F, fastmath: Any = False) -> F:
    """Compile into the kernels that call it. Having no entry from Python of its own, it compiles sooner."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": fastmath}
    return cast(F, register_jitable(**options)(function))


def vector_helper(function: F) -> F:
    """A helper whose sums may be reordered, which lets it vectorise. NaN and infinity keep their meaning."""
    return helper(function, fastmath={"reassoc", "contract"})
