"""The core's losses as one operator of `torch.library`, which every tracer records whole."""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._batch import require_in_range
from .._families.protocol import check_family
from .._training.kinds import AnyLoss, AnyResult, WithLogits
from ._arguments import described, labels_tensor, loss_from, rate_tensor
from ._derivative import NO_FORWARD_MODE, TransformableLoss, carries_a_gradient, in_forward_mode, with_derivative
from ._ranks import NO_GATHERING, Gathering, whole_batch

_WORLD = Gathering(None)

# Where `_compute` leaves each result for a caller that wants it, since an operator can return tensors alone.
WANTED_RESULTS: ContextVar[list[AnyResult] | None] = ContextVar("WANTED_RESULTS", default=None)


def differentiable_loss(
    loss: AnyLoss, scores: Tensor, labels: Any, rate: Any, gathering: Gathering | None = None
) -> Tensor:
    """Through the operator only under a tracer, since the way there and back is a tenth of a small batch's step.

    `rate` may be a tensor, whose value is not known until the loss runs.
    """
    if not isinstance(scores, Tensor):
        raise ValueError(f"scores must be a tensor; got {type(scores).__name__}, for which use rollref's own losses")
    if scores.is_meta:  # a framework is only finding out shapes
        return scores.sum(dtype=_loss_dtype(scores))
    if (isinstance(labels, Tensor) and labels.is_meta) or (isinstance(rate, Tensor) and rate.is_meta):
        raise ValueError("the labels or the rate are on the meta device, which holds no values, and the scores are not")
    trains = carries_a_gradient(scores)
    if not _may_be_traced(scores):
        return with_derivative(scores, labels, rate, partial(_compute, loss), gathering, trains)
    settings, in_a_group = described(loss), gathering is not None and gathering.has_other_ranks()
    if settings is None or (trains and in_a_group):
        return _outside_the_graph(loss, scores, labels, rate, gathering, trains)
    # A graph cannot name a group, so it notes only whether the loss would gather in a world of several ranks.
    gathers = gathering is not None and (gathering.group is None or in_a_group)
    tensors = scores, labels_tensor(labels), rate_tensor(loss.objective, rate)
    return _in_the_graph(*tensors, gathers, trains, *settings)


def _may_be_traced(scores: Tensor) -> bool:
    return (
        torch.compiler.is_compiling()
        or torch.overrides.has_torch_function((scores,))
        or type(scores) not in (Tensor, torch.nn.Parameter)
    )


@torch.compiler.allow_in_graph
def _in_the_graph(
    scores: Tensor, labels: Tensor, rate: Tensor | None, gathers: bool, trains: bool, *settings: Any
) -> Tensor:
    """The compiler's front end cannot read the derivative's class, but its back end can trace through it."""

    def compute(scores: Tensor, labels: Tensor, rate: Tensor | None, _: Any, trains: bool) -> tuple[Tensor, Tensor]:
        return torch.ops.rollref.loss_and_grad(scores, labels, rate, *settings, gathers, trains)

    return TransformableLoss.apply(scores, labels, rate, compute, None, trains)[0]


@torch.compiler.disable
def _outside_the_graph(
    loss: AnyLoss, scores: Tensor, labels: Any, rate: Any, gathering: Gathering | None, trains: bool
) -> Tensor:
    """For gathering, and a family that holds a function. `torch.compile` can break its graph, unlike other tracers."""
    from torch.fx.experimental.proxy_tensor import get_innermost_proxy_mode  # slow to import

    if not isinstance(loss, WithLogits):
        check_family(loss.family)
    if get_innermost_proxy_mode() is not None:
        no_function = "a traced graph cannot hold a Custom family or a callable bandwidth; keep the loss outside"
        raise RuntimeError(NO_GATHERING if described(loss) else no_function)
    return with_derivative(scores, labels, rate, partial(_compute, loss), gathering, trains)


def _compute(
    loss: AnyLoss, scores: Tensor, labels: Any, rate: Any, gathering: Gathering | None, trains: bool
) -> tuple[Tensor, Tensor]:
    """The loss, and its gradient, which stays on the CPU in float64 until the upstream gradient scales it."""
    whole = None
    if trains and gathering is not None and gathering.has_other_ranks():
        whole = whole_batch(scores, labels_tensor(labels), loss.num_labels, gathering.group)
    result = loss(_on_host(whole.scores if whole else scores), _on_host(whole.labels if whole else labels), rate)
    if (wanted := WANTED_RESULTS.get()) is not None:
        wanted.append(result)

    # DistributedDataParallel will divide by the number of ranks. Each rank checks all rows, so that all raise or none.
    grad = whole.ranks * result.grad if whole else result.grad
    if trains and (whole or not loss.traits.has_bounded_gradient):
        require_in_range(grad, torch.finfo(scores.dtype).max, scores.dtype)
    if whole:
        grad = grad[whole.own_rows].reshape(scores.shape)
    return torch.scalar_tensor(result.loss, dtype=_loss_dtype(scores), device=scores.device), torch.from_numpy(grad)


torch.library.define(
    "rollref::loss_and_grad",
    "(Tensor scores, Tensor labels, Tensor? rate, str kind, str objective, str family, float[] numbers,"
    " float? ignore_index, int? num_labels, bool gathers, bool trains) -> (Tensor, Tensor)",
    # The work is on the host, so a CUDA graph would replay the answer to the batch that it captured.
    tags=[torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else [],
)


@torch.library.impl("rollref::loss_and_grad", "default")
def _run(scores: Tensor, labels: Tensor, rate: Tensor | None, *settings: Any) -> tuple[Tensor, Tensor]:
    """`trains` says whether the scores carried a gradient when the graph was traced."""
    *description, gathers, trains = settings
    if in_forward_mode():  # PyTorch drops an operator's tangents without a word, so they would count as 0
        raise RuntimeError(NO_FORWARD_MODE)
    if gathers and trains and _WORLD.has_other_ranks():
        raise RuntimeError(NO_GATHERING)
    return _compute(loss_from(*description), scores, labels, rate, None, trains or scores.requires_grad)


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


def _setup_operator(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    gathers, trains = inputs[-2:]
    TransformableLoss.setup_context(ctx, (inputs[0], _WORLD if gathers else None, trains), output)


torch.library.register_autograd("rollref::loss_and_grad", TransformableLoss.backward, setup_context=_setup_operator)
