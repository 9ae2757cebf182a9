"""The gradient that the core computed, handed to autograd. It is a first derivative, and any other is refused.

Each form takes the scores and the loss's other operands, a function `compute` that gives the loss and its gradient, the
loss's `gathering`, and `trains`, which says whether the scores carry a gradient. Each operand is an argument of
its own, or `torch.func` and `torch.jit.trace` would not see it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._ranks import NO_GATHERING

_NO_SECOND_DERIVATIVE = "rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them"
NO_FORWARD_MODE = f"{_NO_SECOND_DERIVATIVE}. Nor do they have a forward mode; use backward or torch.func.grad"

# PyTorch has no public way to ask this. Without the private one, we take the form that is right in either case.
_may_be_transformed = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)


def in_forward_mode() -> bool:
    """Whether a dual level is open. The public way to ask is slower: open another, which PyTorch then refuses."""
    if hasattr(forward_ad, "_current_level"):
        return forward_ad._current_level >= 0
    try:
        with forward_ad.dual_level():
            return False
    except RuntimeError:
        return True


def carries_a_gradient(scores: Tensor) -> bool:
    return scores.requires_grad and torch.is_grad_enabled()


def with_derivative(scores: Tensor, others: tuple[Any, ...], compute: Any, gathering: Any, trains: bool) -> Tensor:
    """The form that `torch.func` needs costs a twentieth of a small batch's step, so it is used only there."""
    if _may_be_transformed():
        return TransformableLoss.apply(scores, *others, compute, gathering, trains)[0]
    return _PlainLoss.apply(scores, *others, compute, gathering, trains)


class _PlainLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        scores, *others, compute, gathering, trains = inputs
        loss, grad = compute(scores, others, gathering, trains)
        _remember(ctx, scores, grad, gathering, trains)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Any, ...]:
        return _scaled_gradient(ctx, upstream), *[None] * (len(ctx.needs_input_grad) - 1)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise RuntimeError(NO_FORWARD_MODE)


class TransformableLoss(torch.autograd.Function):
    """For `torch.func` and the tracers. The gradient is a second output, since only outputs can be kept."""

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, Tensor]:
        scores, *others, compute, gathering, trains = inputs
        return compute(scores, others, gathering, trains)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        _remember(ctx, inputs[0], output[1], *inputs[-2:])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Any, ...]:
        others = [None for _ in ctx.needs_input_grad[1:]]
        return None if upstream is None else _scaled_gradient(ctx, upstream), *others

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise RuntimeError(NO_FORWARD_MODE)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *inputs: Any) -> tuple[tuple[Tensor, ...], tuple[int, int]]:
        """One batch of scores after another. Only here can one see whether mapped scores carry a gradient."""
        inputs = *inputs[:-1], inputs[-1] or carries_a_gradient(inputs[0])
        results = [
            TransformableLoss.apply(
                *(x.select(dim, i) if isinstance(dim, int) else x for x, dim in zip(inputs, in_dims, strict=True))
            )
            for i in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*results, strict=True))), (0, 0)


def _remember(ctx: Any, scores: Tensor, grad: Tensor, gathering: Any, trains: bool) -> None:
    ctx.save_for_backward(scores, grad)
    # A tracer fixes `trains`, so a graph that was traced without a gradient can be differentiated all the same.
    ctx.skipped_gathering = None if trains else gathering


def _scaled_gradient(ctx: Any, upstream: Tensor) -> Tensor:
    if ctx.skipped_gathering is not None and ctx.skipped_gathering.has_other_ranks():
        raise RuntimeError(NO_GATHERING)
    scores, grad = ctx.saved_tensors
    if torch.is_grad_enabled():  # the caller is recording this pass, and may go on to differentiate it
        grad = _Final.apply(grad, scores)
    # Scale first and cast next, or 16 bits lose the small entries. Move last, since some devices have no float64.
    grad = (grad * upstream.cpu()).type(scores.dtype)
    return grad if scores.is_cpu else grad.to(scores.device)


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
