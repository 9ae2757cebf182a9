"""Labels, rates and families in the forms that an operator takes: tensors, text and numbers.

While `torch.compile` reads this code, it cannot follow the core's checks. The operator makes them again when it runs.
"""

from __future__ import annotations

import ast
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._batch import as_column, as_rates
from .._families.beta import Beta
from .._families.gaussian import Gaussian
from .._families.kde import KDE
from .._families.protocol import Family
from .._request import RATE_NAMES

_KINDS = {"kde": KDE, "gaussian": Gaussian, "beta": Beta}


def labels_tensor(labels: Any) -> Tensor:
    if isinstance(labels, Tensor) or torch.compiler.is_compiling():
        return torch.as_tensor(labels)
    return torch.tensor(np.array(as_column("labels", labels), dtype=float))


def rate_tensor(objective: str, rate: Any) -> Tensor | None:
    """A tensor keeps its dtype, by which the core knows what its user wrote. Python's floats are not rounded."""
    if objective not in RATE_NAMES or isinstance(rate, Tensor):
        return rate
    if not torch.compiler.is_compiling():
        return torch.tensor(as_rates(RATE_NAMES[objective], rate))
    several = isinstance(rate, (list, tuple))  # PyTorch 2.4's compiler cannot read a union of types
    if isinstance(rate[0] if several else rate, float):
        return torch.tensor(rate, dtype=torch.float64)
    return torch.stack([torch.as_tensor(each) for each in rate]) if several else torch.as_tensor(rate)


def described(family: Any) -> tuple[str, list[float]] | None:
    """A family's discrete settings and its numbers, or None if it holds a function."""
    if type(family) is Gaussian:
        return f"'gaussian', {family.ddof}", []
    if type(family) is Beta:
        return f"'beta', {family.logits}", []
    if type(family) is not KDE or callable(family.bandwidth):
        return None
    bandwidth: Any = family.bandwidth
    rule, given = (bandwidth, ()) if isinstance(bandwidth, str) else ("", bandwidth)
    settings = f"'kde', '{rule}', {family.normalize}, {family.ddof}, '{family.gradient}', '{family.solver}'"
    return settings, [family.widen, *([given] if isinstance(given, float) else given)]


@lru_cache(maxsize=64)
def family_from(settings: str, *numbers: float) -> Family:
    """The inverse of `described`."""
    kind, *options = ast.literal_eval(settings)
    if kind == "kde":
        (rule, *options), (widen, *given) = options, numbers
        options = [rule or (given[0] if len(given) == 1 else given), widen, *options]
    return _KINDS[kind](*options)
