"""The core's losses as one operator of `torch.library`, which every tracer records whole, and its derivative."""

from __future__ import annotations

import inspect
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._batch import require_in_range
from .._families.protocol import Family, check_family
from .._request import Result
from .._training.loss import Loss
from ._arguments import described, family_from, labels_tensor, rate_tensor

_NO_SECOND_DERIVATIVE = "rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them"

# Where `_compute` leaves each Result for a caller that wants it, since an operator can return tensors alone.
WANTED_RESULTS: ContextVar[list[Result] | None] = ContextVar("WANTED_RESULTS", default=None)


def differentiable_loss(loss: Loss, scores: Tensor, labels: Any, rate: Any, family: Family) -> Tensor:
    """Through the operator only under a tracer, since the way there and back is a tenth of a small batch's step.

    `rate` may be a tensor, whose value is not known until the loss runs.
    """
    if not isinstance(scores, Tensor):
        raise ValueError(f"scores must be a tensor; got {type(scores).__name__}, for which use rollref's own losses")
    if scores.is_meta:  # a framework is only finding out shapes
        return scores.sum(dtype=_loss_dtype(scores))
    if (isinstance(labels, Tensor) and labels.is_meta) or (isinstance(rate, Tensor) and rate.is_meta):
        raise ValueError("the labels or the rate are on the meta device, which holds no values, and the scores are not")
    if not _may_be_traced(scores):
        return _Loss.apply(scores, labels, rate, partial(_compute, loss, family))[0]
    settings = described(family)
    if settings is None:
        return _outside_the_graph(loss, scores, labels, rate, family)
    tensors = scores, labels_tensor(labels), rate_tensor(loss.objective, rate)
    return _in_the_graph(*tensors, loss.objective, loss.for_training, *settings, loss.ignore_index)


def _may_be_traced(scores: Tensor) -> bool:
    return (
        torch.compiler.is_compiling()
        or torch.overrides.has_torch_function((scores,))
        or type(scores) not in (Tensor, torch.nn.Parameter)
    )


@torch.compiler.allow_in_graph
def _in_the_graph(scores: Tensor, labels: Tensor, rate: Tensor | None, *settings: Any) -> Tensor:
    """The compiler's front end cannot read `_Loss`, but its back end can trace through it."""
    return _Loss.apply(scores, labels, rate, lambda *tensors: torch.ops.rollref.loss_and_grad(*tensors, *settings))[0]


@torch.compiler.disable
def _outside_the_graph(loss: Loss, scores: Tensor, labels: Any, rate: Any, family: Family) -> Tensor:
    """For a family that holds a function. `torch.compile` can break its graph here, and no other tracer can."""
    check_family(family)
    refuse_to_be_traced("a Custom family or a callable bandwidth")
    return _Loss.apply(scores, labels, rate, partial(_compute, loss, family))[0]


def refuse_to_be_traced(what: str) -> None:
    from torch.fx.experimental.proxy_tensor import get_innermost_proxy_mode  # slow to import

    if get_innermost_proxy_mode() is not None:
        raise RuntimeError(f"a traced graph cannot hold {what}; keep the loss outside")


def _compute(loss: Loss, family: Family, scores: Tensor, labels: Any, rate: Any) -> tuple[Tensor, Tensor]:
    """The loss, and its gradient, which stays on the CPU in float64 until the upstream gradient scales it."""
    result = loss(_on_host(scores), _on_host(labels), rate, family)
    if (wanted := WANTED_RESULTS.get()) is not None:
        wanted.append(result)
    dtype = _loss_dtype(scores)
    if scores.requires_grad:
        require_in_range(result.grad, torch.finfo(dtype).max, dtype)
    return torch.scalar_tensor(result.loss, dtype=dtype, device=scores.device), torch.from_numpy(result.grad)


torch.library.define(
    "rollref::loss_and_grad",
    "(Tensor scores, Tensor labels, Tensor? rate, str objective, bool for_training, str family, float[] numbers,"
    " float? ignore_index=None) -> (Tensor, Tensor)",
    # The work is on the host, so a CUDA graph would replay the answer to the batch that it captured.
    tags=[torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else [],
)


@torch.library.impl("rollref::loss_and_grad", "default")
def _run(
    scores: Tensor,
    labels: Tensor,
    rate: Tensor | None,
    objective: str,
    for_training: bool,
    family: str,
    numbers: list[float],
    ignore_index: float | None = None,
) -> tuple[Tensor, Tensor]:
    return _compute(Loss(objective, for_training, ignore_index), family_from(family, *numbers), scores, labels, rate)


@torch.library.register_fake("rollref::loss_and_grad")
def _shapes(scores: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    grad = scores.new_empty(scores.shape, dtype=torch.float64, device="cpu")
    return scores.new_empty((), dtype=_loss_dtype(scores)), grad


def _loss_dtype(scores: Tensor) -> torch.dtype:
    """In float16, a scaled loss and its upstream gradient would overflow at the usual scale of 65,536."""
    return torch.float64 if scores.dtype == torch.float64 else torch.float32


def _on_host(value: Any) -> Any:
    """A tensor as a NumPy array, and anything else as it is."""
    if not isinstance(value, Tensor):
        return value
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)  # NumPy lacks bfloat16


class _Loss(torch.autograd.Function):
    """`torch.func` needs this form of the derivative, and a graph that holds the bare operator the one below it."""

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, Tensor]:
        scores, labels, rate, compute = inputs
        return compute(scores, labels, rate)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs[0], output[1])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Any, ...]:
        others = [None for _ in ctx.needs_input_grad[1:]]
        if upstream is None:
            return None, *others
        scores, grad = ctx.saved_tensors
        if torch.is_grad_enabled():  # the caller is recording this pass, and may go on to differentiate it
            grad = _Final.apply(grad, scores)
        # Scale first and cast next, or 16 bits lose the small entries. Move last, since some devices have no float64.
        grad = (grad * upstream.cpu()).type(scores.dtype)
        return grad if scores.is_cpu else grad.to(scores.device), *others

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise RuntimeError(f"{_NO_SECOND_DERIVATIVE}. Nor do they have a forward mode; use backward or torch.func.grad")

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *inputs: Any) -> tuple[tuple[Tensor, ...], tuple[int, int]]:
        """One batch of scores after another."""
        results = [
            _Loss.apply(
                *(x.select(dim, i) if isinstance(dim, int) else x for x, dim in zip(inputs, in_dims, strict=True))
            )
            for i in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*results, strict=True))), (0, 0)


# `apply` inspects this signature at every call. Working it out each time is a twentieth of a small step.
_Loss.forward.__signature__ = inspect.signature(_Loss.forward)  # type: ignore[attr-defined]
torch.library.register_autograd("rollref::loss_and_grad", _Loss.backward, setup_context=_Loss.setup_context)


class _Final(torch.autograd.Function):
    """The gradient, tied to the scores so that differentiating it raises. As a mere constant it would give zeros."""

    generate_vmap_rule = True

    @staticmethod
    def forward(grad: Tensor, scores: Tensor) -> Tensor:
        return grad.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        raise RuntimeError(_NO_SECOND_DERIVATIVE)
