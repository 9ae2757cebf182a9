"""Tails that underflow to 0 are part of the method, whatever the caller has told `np.seterr`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def allows_underflow(function: F) -> F:
    """For public functions. Before NumPy 2, `np.errstate` as a decorator shares its state between threads."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with np.errstate(under="ignore"):
            return function(*arguments, **options)

    return cast(F, call)
