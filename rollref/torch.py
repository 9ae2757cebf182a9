"""rollref's losses as PyTorch losses. They need the `torch` extra.

Scores are a tensor of shape (n,) or (n, 1), of any float dtype and on any device. Labels, rates and families are as
for the core's losses, and may be tensors. The work is done on the CPU in float64. The loss comes back as a scalar on
the scores' device, in their dtype but at least float32. Only the scores are differentiated, and only once.
"""

from __future__ import annotations

import inspect
from typing import Any

from numpy.typing import ArrayLike

from ._by_name import loss_by_name
from ._families.kde import KDE
from ._families.protocol import Family

try:
    import torch
    from torch import Tensor
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    advice = "rollref.torch needs PyTorch; install rollref with its torch extra, rollref[torch]"
    raise ModuleNotFoundError(advice, name="torch") from error

__all__ = ["aoc_loss", "exact_aoc_loss", "fpr_at_tpr_loss", "tpr_at_fpr_loss"]

_DEFAULT = KDE()
_NO_SECOND_DERIVATIVE = "rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them"


def aoc_loss(scores: Tensor, labels: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """The area over the ROC curve, as `rollref.aoc_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.495
    """
    return _loss(scores, labels, "aoc", None, family)


def tpr_at_fpr_loss(scores: Tensor, labels: ArrayLike, fpr: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """1 - TPR at an FPR or several, as `rollref.tpr_at_fpr_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.tpr_at_fpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(scores, labels, "tpr_at_fpr", fpr, family)


def fpr_at_tpr_loss(scores: Tensor, labels: ArrayLike, tpr: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """The FPR at a TPR or several, as `rollref.fpr_at_tpr_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.fpr_at_tpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(scores, labels, "fpr_at_tpr", tpr, family)


def exact_aoc_loss(scores: Tensor, labels: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """The area over the ROC curve as an integral, as `rollref.exact_aoc_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.exact_aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(scores, labels, "exact_aoc", None, family)


def _loss(scores: Tensor, labels: Any, objective: str, rate: Any, family: Family) -> Tensor:
    if torch.compiler.is_compiling():  # the compiler must not trace into NumPy and Numba, so its graph breaks here
        return _outside_the_graph(scores, labels, objective, rate, family)
    if not isinstance(scores, Tensor):
        raise ValueError(f"scores must be a tensor; got {type(scores).__name__}, for which use rollref's own losses")
    return _Loss.apply(scores, labels, objective, rate, family)[0]


_outside_the_graph = torch.compiler.disable(_loss)


def _on_host(value: Any) -> Any:
    """A tensor as a NumPy array, and anything else as it is."""
    if not isinstance(value, Tensor):
        return value
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)  # NumPy lacks bfloat16


def _like(scores: Tensor, grad: Tensor) -> Tensor:
    """The cast comes before the move, since some devices have no float64."""
    grad = grad.type(scores.dtype)
    return grad if scores.is_cpu else grad.to(scores.device)


class _Loss(torch.autograd.Function):
    """Returns the loss and its gradient, which stays on the CPU in float64 until the upstream gradient scales it."""

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, Tensor]:
        scores, labels, objective, rate, family = inputs
        result = loss_by_name(_on_host(scores), _on_host(labels), objective, rate, family)
        # In float16, a scaled loss and its upstream gradient would overflow at the usual scale of 65,536.
        dtype = torch.float64 if scores.dtype == torch.float64 else torch.float32
        return torch.scalar_tensor(result.loss, dtype=dtype, device=scores.device), torch.from_numpy(result.grad)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs[0], output[1])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Any, ...]:
        if upstream is None:
            return None, None, None, None, None
        scores, grad = ctx.saved_tensors
        if torch.is_grad_enabled():  # the caller is recording this pass, and may go on to differentiate it
            grad = _Final.apply(grad, scores)
        # Scale first and cast last, or 16 bits lose the small entries before loss scaling can lift them.
        return _like(scores, grad * upstream.cpu()), None, None, None, None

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


# `apply` asks for this on every call, and working it out each time would be a tenth of a small batch's cost.
_Loss.forward.__signature__ = inspect.signature(_Loss.forward)  # type: ignore[attr-defined]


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
