"""Make a backend of a differentiable function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._case import Case
from ._judge import as_array

# Not 1, so that a backward pass which ignores it fails; a power of two, so that dividing by it is exact.
UPSTREAM = -4.0


def from_torch(f: Callable[[Any, Case], Any]) -> Callable[[Case], Any]:
    """A backend from `f(scores, case)`, which takes a CPU tensor of the dtype being checked and returns the loss.

    It may return (loss, thresholds), which decides more cases. NotImplementedError from `f` skips a case; from the
    backward pass, it fails.

    >>> from rollref import conformance
    >>> backend = conformance.from_torch(lambda scores, case: scores.sum())
    >>> conformance.check(backend, only="kde/overlap/aoc").ok
    False
    """
    import torch

    def backend(case: Case) -> Any:
        with torch.enable_grad():
            scores = torch.tensor(case.scores, dtype=getattr(torch, case.dtype), requires_grad=True)
            loss, thresholds = _with_thresholds(f(scores, case))
            (grad,) = _backward(lambda: torch.autograd.grad(loss, scores, torch.full_like(loss, UPSTREAM)))
        return loss, as_array(grad).astype(float) / UPSTREAM, thresholds

    return backend


def from_jax(f: Callable[[Any, Case], Any]) -> Callable[[Case], Any]:
    """A backend from `f(scores, case)`, which takes a JAX array of the dtype being checked and returns the loss.

    As `from_torch`. For float64, JAX's 64-bit mode is on during the call.

    >>> from rollref import conformance
    >>> backend = conformance.from_jax(lambda scores, case: scores.sum())
    >>> conformance.check(backend, only="kde/overlap/aoc").ok
    False
    """
    import jax

    def backend(case: Case) -> Any:
        was = jax.config.read("jax_enable_x64")
        jax.config.update("jax_enable_x64", was or case.dtype == "float64")
        try:
            scores = jax.device_put(case.scores.astype(jax.numpy.dtype(case.dtype)))
            loss, pull, thresholds = jax.vjp(lambda s: _with_thresholds(f(s, case)), scores, has_aux=True)
            (grad,) = _backward(lambda: pull(np.full(loss.shape, UPSTREAM, loss.dtype)))
        finally:
            jax.config.update("jax_enable_x64", was)
        return loss, as_array(grad).astype(float) / UPSTREAM, thresholds

    return backend


def _with_thresholds(returned: Any) -> tuple[Any, Any]:
    return returned if isinstance(returned, tuple) else (returned, None)


def _backward(run: Callable[[], Any]) -> Any:
    try:
        return run()
    except NotImplementedError as error:
        raise RuntimeError(f"a derivative is missing: {error}") from error
