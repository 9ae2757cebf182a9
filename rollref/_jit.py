"""How kernels are compiled.

A kernel calls only kernels of its own file, because Numba's cache does not notice when a callee in another file
changes. Kernels release the GIL and never use `parallel=True`, which kills forked data loaders. They have no explicit
signatures, so nothing compiles until it is needed.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile with strict IEEE arithmetic."""
    options |= {"nogil": True, "error_model": "numpy"}
    options.setdefault("fastmath", False)  # left unset, it would be inherited from the caller
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no cache folder is writable: compile in each process
        return cast(F, numba.njit(function, **options))


def vector_kernel(function: F) -> F:
    """Compile a loop whose sums may be reordered, which lets it vectorise. NaN and infinity keep their meaning."""
    return kernel(function, fastmath={"reassoc", "contract"})
