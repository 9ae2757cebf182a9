"""Make a backend of a differentiable function."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ._cases.case import Case
from ._judging.answer import (
    BACKWARD_TWICE,
    HARDER_CALLS,
    INTERLEAVED,
    KEYS,
    STRIDED,
    FrameworkAnswer,
    as_array,
    check_keys,
)
from ._precision import rounded

# Not 1, so that a backward pass which ignores it fails; a power of two, so that dividing by it is exact.
UPSTREAM = -4.0
_FORWARD_KEYS = tuple(key for key in KEYS if key != "grad")


def from_torch(f: Callable[[Any, Case], Any]) -> Callable[[Case], Any]:
    """Make a backend of a loss that PyTorch can differentiate.

    The loss is differentiated with an upstream gradient of -4. Some cases are asked again with a strided view of the
    scores, with another forward pass before the backward, and with a second backward pass.

    Parameters
    ----------
    f : callable
        `f(scores, case)` takes a CPU tensor of the dtype being checked. It returns the loss, or (loss, thresholds), or
        a mapping with "loss" and any of "thresholds", "bandwidths" and "parameters". NotImplementedError from `f` skips
        a case. From the backward pass, it fails the case.

    Returns
    -------
    callable
        A backend for `check` or `assert_case`.

    Examples
    --------
    >>> from rollref import conformance
    >>> backend = conformance.from_torch(lambda scores, case: scores.sum())
    >>> conformance.check(backend, only="kde/overlap/aoc").ok
    False
    """
    import torch

    def backend(case: Case) -> Any:
        tensor = partial(torch.tensor, dtype=getattr(torch, case.dtype), requires_grad=True)
        with torch.enable_grad():
            scores = tensor(case.scores)
            if STRIDED in case.tags:  # as `logits[:, 1]` is
                scores = tensor(np.column_stack([_another_batch(case).scores, case.scores]))[:, 1]
            given = scores.detach().clone()
            loss, shown = _loss_and_stages(f(scores, case))
            if INTERLEAVED in case.tags:
                shown = _then_another_pass(shown, case, lambda other: f(tensor(other.scores), other))
            backward = partial(torch.autograd.grad, loss, scores)
            if BACKWARD_TWICE in case.tags:
                _unless_compiled_for_one_pass(lambda: backward(torch.full_like(loss, UPSTREAM), retain_graph=True))
            grad = _gradient(lambda: backward(torch.full_like(loss, UPSTREAM)))
        if not torch.equal(scores, given):  # `f` wrote into its input, which the kit looks for in the case's copy
            case.scores[:] = as_array(scores)
        return FrameworkAnswer({"loss": loss, "grad": grad} | shown, HARDER_CALLS)

    return backend


def from_jax(f: Callable[[Any, Case], Any]) -> Callable[[Case], Any]:
    """Make a backend of a loss that JAX can differentiate.

    The loss is differentiated with an upstream gradient of -4. Some cases are asked again with another forward pass
    before the backward, and with a second backward pass. For float64, JAX's 64-bit mode is on during the call, and the
    caller's setting stays as it is.

    Parameters
    ----------
    f : callable
        `f(scores, case)` takes a JAX array of the dtype being checked. It returns the loss, or (loss, thresholds), or a
        mapping with "loss" and any of "thresholds", "bandwidths" and "parameters". NotImplementedError from `f` skips a
        case. From the backward pass, it fails the case.

    Returns
    -------
    callable
        A backend for `check` or `assert_case`.

    Examples
    --------
    >>> from rollref import conformance
    >>> backend = conformance.from_jax(lambda scores, case: scores.sum())
    >>> conformance.check(backend, only="kde/overlap/aoc").ok
    False
    """
    import jax
    import jax.experimental

    enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64  # before JAX 0.8

    def forward(case: Case) -> Any:
        scores = jax.device_put(case.scores.astype(jax.numpy.dtype(case.dtype)))
        return jax.vjp(lambda s: _loss_and_stages(f(s, case)), scores, has_aux=True)

    def backend(case: Case) -> Any:
        with enable_x64(True) if case.dtype == "float64" else nullcontext():
            loss, pull_back, shown = forward(case)
            if INTERLEAVED in case.tags:
                shown = _then_another_pass(shown, case, lambda other: jax.block_until_ready(forward(other)[0]))
            for _ in range(2 if BACKWARD_TWICE in case.tags else 1):
                grad = _gradient(lambda: pull_back(np.full(loss.shape, UPSTREAM, loss.dtype)))
        # A JAX array has no strides.
        return FrameworkAnswer({"loss": loss, "grad": grad} | shown, (INTERLEAVED, BACKWARD_TWICE))

    return backend


def _unless_compiled_for_one_pass(backward: Callable[[], Any]) -> None:
    """`torch.compile` may itself refuse to keep a graph, before it runs anything. That is no fault of the port's."""
    try:
        backward()
    except RuntimeError as error:
        if "donated buffers" not in str(error):
            raise


def _another_batch(case: Case) -> Case:
    """Of the same shape, with other fits and another gradient. Its scores stay within the range of this one's."""
    scores = case.scores.copy()
    for members in case.labels == 0, case.labels == 1:
        scores[members] = np.roll(scores[members], 1) / 2 + np.median(case.scores) / 2
    return replace(case, scores=rounded(scores, case.dtype))


def _then_another_pass(shown: dict[str, Any], case: Case, forward: Callable[[Case], Any]) -> dict[str, Any]:
    """Run a forward pass on another batch. Returns copies of the stages from before, since no training reads those."""
    copies = {key: None if value is None else as_array(value).copy() for key, value in shown.items()}
    with suppress(ValueError):  # rounding can leave that batch a constant class, which some families refuse
        forward(_another_batch(case))
    return copies


def _loss_and_stages(returned: Any) -> tuple[Any, dict[str, Any]]:
    if isinstance(returned, Mapping):
        check_keys(returned, _FORWARD_KEYS, required=("loss",))
        return returned["loss"], {key: value for key, value in returned.items() if key != "loss"}
    if not isinstance(returned, tuple):
        return returned, {}
    if len(returned) != 2:
        raise ValueError(f"expected a loss, (loss, thresholds) or a mapping, but got a tuple of {len(returned)}")
    return returned[0], {"thresholds": returned[1]}


def _gradient(backward: Callable[[], Any]) -> np.ndarray:
    """With `UPSTREAM` divided out. A missing derivative must fail the case, where NotImplementedError would skip it."""
    try:
        return as_array(backward()[0]).astype(float) / UPSTREAM
    except NotImplementedError as error:
        raise RuntimeError(f"a derivative is missing: {error}") from error
