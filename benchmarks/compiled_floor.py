"""The part of a loss that no tuning of its Python could remove: its compiled kernels, and ISJ's two transforms."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

from rollref._numerics import cells, isj, kernel_sums, moments, sorting


def compiled_part(compute: Callable[[], Any]) -> Callable[[], None]:
    """A function that repeats just the compiled calls of `compute`, on the arrays that they had."""
    compute()  # so that nothing compiles while it is patched
    calls: list[Callable[[], Any]] = []

    def recorded(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        options.pop("overwrite_x", None)  # a repeat must find its input as it was
        calls.append(partial(function, *copy.deepcopy(arguments), **options))  # later steps change them in place
        return function(*arguments, **options)

    with ExitStack() as patches:
        patches.enter_context(patch.object(isj, "dct", partial(recorded, isj.dct)))
        for module in cells, isj, kernel_sums, moments, sorting:
            for name, kernel in list(vars(module).items()):
                if hasattr(kernel, "py_func"):
                    patches.enter_context(patch.object(module, name, partial(recorded, kernel)))
        compute()

    def repeat() -> None:
        for call in calls:
            call()

    return repeat
