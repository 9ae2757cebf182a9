"""Labels, weights, rates and losses in the forms that an operator takes: tensors, text and numbers.

While `torch.compile` reads this code, it cannot follow the core's checks. The operator makes them again when it runs.
Each new tensor names the CPU, where it is read, since PyTorch's default device may hold no values or no float64.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._batch import as_reals
from .._families import BUILT_IN, built_in
from .._families.protocol import Family
from .._request import RATE_NAMES, request_for
from .._training.kinds import AnyLoss, ROLLAlone, ThesisLoss, WithLogits


def as_tensor(name: str, values: Any) -> Any:
    """Labels or weights, which may be None. Python's floats are not rounded."""
    if values is None or isinstance(values, Tensor):
        return values
    if not torch.compiler.is_compiling():
        return torch.tensor(np.array(as_reals(name, values), dtype=float), device="cpu")
    if isinstance(values, np.ndarray):
        return torch.as_tensor(values, device="cpu")
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def rate_tensor(objective: str, rate: Any) -> Tensor | None:
    """A tensor keeps its dtype, by which the core knows what its user wrote. Python's floats are not rounded."""
    if objective not in RATE_NAMES or isinstance(rate, Tensor):
        return rate
    if not torch.compiler.is_compiling():
        return torch.tensor(request_for(objective, rate).rates, dtype=torch.float64, device="cpu")
    several = isinstance(rate, (list, tuple))  # PyTorch 2.4's compiler cannot read a union of types
    if isinstance(rate[0] if several else rate, float):
        return torch.tensor(rate, dtype=torch.float64, device="cpu")
    if several:
        return torch.stack([torch.as_tensor(each, device="cpu") for each in rate])
    return torch.as_tensor(rate, device="cpu")


Description = tuple[str, str, str, list[float], float | None, int | None]


def described(loss: AnyLoss) -> Description | None:
    """Its kind, its objective, its family's words, its numbers, `ignore_index` and `num_labels`.

    None if it has a family that cannot be described.
    """
    if isinstance(loss, WithLogits):
        return "logits", loss.objective, "", [loss.roll_weight, loss.bandwidth], loss.ignore_index, loss.num_labels
    family = _described_family(loss.family)
    if family is None:
        return None
    if isinstance(loss, ROLLAlone):
        return "alone", loss.objective, family[0], family[1], loss.ignore_index, loss.num_labels
    return "thesis", loss.objective, family[0], family[1], None, None


def loss_from(
    kind: str, objective: str, words: str, numbers: list[float], ignore_index: float | None, num_labels: int | None
) -> AnyLoss:
    """The inverse of `described`."""
    if kind == "logits":
        roll_weight, bandwidth = numbers
        return WithLogits(objective, roll_weight, bandwidth, ignore_index, num_labels)
    family = _family_from(words, *numbers)
    return ROLLAlone(objective, family, ignore_index, num_labels) if kind == "alone" else ThesisLoss(objective, family)


def _described_family(family: Any) -> tuple[str, list[float]] | None:
    """Every setting of a built-in family, by name. None if it is a user's own, or holds a function.

    The words are the family's name, and then `name=text` for each setting that is text, or its bare name for each
    number that it holds. Numbers go apart, since the compiler cannot format one that varies between calls.
    """
    if type(family).__module__ != "rollref" or getattr(family, "name", "") not in BUILT_IN:
        return None
    words, numbers = [family.name], []
    for name in family.__match_args__:  # a dataclass's fields
        value = getattr(family, name)
        if callable(value):
            return None
        if isinstance(value, str):
            words.append(f"{name}={value}")
        else:
            for number in value if isinstance(value, tuple) else (value,):
                words.append(name)
                numbers.append(float(number))
    return " ".join(words), numbers


@lru_cache(maxsize=64)
def _family_from(description: str, *numbers: float) -> Family:
    """The inverse of `_described_family`."""
    kind, *words = description.split()
    unused, found = iter(numbers), dict[str, list[Any]]()
    for word in words:
        name, _, text = word.partition("=")
        found.setdefault(name, []).append(text or next(unused))
    return built_in(kind, **{name: values[0] if len(values) == 1 else values for name, values in found.items()})
