"""`roll_with_logits` and its gradient through each front end, with and without sample weights."""

from collections.abc import Callable
from functools import partial
from statistics import median
from timeit import timeit
from typing import Any

import numpy as np

from .contenders import batch

FRONT_ENDS = "NumPy", "PyTorch", "JAX"
FPR = 0.05
_TURNS = 15


def _calls(front_end: str, n: int) -> list[Callable[[], Any]]:
    """Without weights and with them. The frameworks get float32, and JAX compiles."""
    arrays = *batch("", n, 0), np.random.default_rng(1).lognormal(size=n)
    if front_end == "NumPy":
        import rollref

        def run(scores: Any, labels: Any, weights: Any) -> Any:
            return rollref.roll_with_logits(scores, labels, fpr=FPR, sample_weight=weights)

        scores, labels, weights = arrays
    elif front_end == "PyTorch":
        import torch

        from rollref.torch import ROLLWithLogitsLoss

        def run(scores: Any, labels: Any, weights: Any) -> Any:
            return torch.autograd.grad(criterion(scores.requires_grad_(), labels, sample_weight=weights), scores)

        criterion = ROLLWithLogitsLoss(fpr=FPR)
        scores, labels, weights = (torch.tensor(array).float() for array in arrays)
    else:
        import jax

        from rollref.jax import roll_with_logits

        def run(scores: Any, labels: Any, weights: Any) -> Any:
            return jax.block_until_ready(compiled(scores, labels, sample_weight=weights))

        compiled = jax.jit(jax.value_and_grad(partial(roll_with_logits, fpr=FPR)))
        scores, labels, weights = map(jax.numpy.asarray, arrays)
    return [partial(run, scores, labels, given) for given in (None, weights)]


def seconds_and_cost_of_weights(front_end: str, n: int) -> tuple[float, float]:
    """The time without weights, and the time with them over that. The two take turns."""
    calls, number = _calls(front_end, n), max(2, 200_000 // (n + 2000))
    turns = [[timeit(call, number=number) / number for call in calls] for _ in range(_TURNS + 1)][1:]  # one warms up
    return median(plain for plain, _ in turns), median(weighted / plain for plain, weighted in turns)
