"""How kernels are compiled.

A kernel calls only helpers of its own file, because Numba's cache does not notice when a callee in another file
changes. Kernels release the GIL and never use `parallel=True`, which kills forked data loaders. They have no explicit
signatures, so nothing compiles until it is needed.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile an entry point from Python, with strict IEEE arithmetic."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no cache folder is writable: compile in each process
        return cast(F, numba.njit(function, **options))


def helper(function: F, fastmath: Any = False) -> F:
    """Compile into the kernels that call it. Having no entry from Python of its own, it compiles sooner."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": fastmath}
    return cast(F, register_jitable(**options)(function))


def vector_helper(function: F) -> F:
    """A helper whose sums may be reordered, which lets it vectorise. NaN and infinity keep their meaning."""
    return helper(function, fastmath={"reassoc", "contract"})
