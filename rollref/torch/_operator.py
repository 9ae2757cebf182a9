"""The core's losses as one operator of `torch.library`, which every tracer records whole."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._batch import NotFinite, require_in_range
from .._families.protocol import check_family
from .._training.kinds import AnyLoss, AnyResult, WithLogits
from ._arguments import as_tensor, described, loss_from, rate_tensor
from ._derivative import NO_FORWARD_MODE, TransformableLoss, carries_a_gradient, in_forward_mode, with_derivative
from ._ranks import NO_GATHERING, Gathering, whole_batch

_WORLD = Gathering(None)
_LOG = logging.getLogger("rollref.torch")
_LARGEST_FLOAT32 = torch.finfo(torch.float32).max

# Where `_compute` leaves each result for a caller that wants it, since an operator can return tensors alone.
WANTED_RESULTS: ContextVar[list[AnyResult] | None] = ContextVar("WANTED_RESULTS", default=None)


def differentiable_loss(
    loss: AnyLoss,
    scores: Tensor,
    labels: Any,
    rate: Any,
    gathering: Gathering | None = None,
    sample_weight: Any = None,
    pos_weight: Any = None,
) -> Tensor:
    """Through the operator only under a tracer, since the way there and back is a tenth of a small batch's step.

    `rate` may be a tensor, whose value is not known until the loss runs.
    """
    if not isinstance(scores, Tensor):
        raise ValueError(f"scores must be a tensor; got {type(scores).__name__}, for which use rollref's own losses")
    if scores.is_meta:  # a framework is only finding out shapes
        return scores.sum(dtype=_loss_dtype(scores))
    others = labels, rate, sample_weight, pos_weight
    for other in others:
        if other is not None and isinstance(other, Tensor) and other.is_meta:
            raise ValueError("the labels, rate or weights are on the meta device, which holds no values")
    trains = carries_a_gradient(scores)
    if not _may_be_traced(scores):
        return with_derivative(scores, others, partial(_compute, loss), gathering, trains)
    settings, in_a_group = described(loss), gathering is not None and gathering.has_other_ranks()
    if settings is None or (trains and in_a_group):
        return _outside_the_graph(loss, scores, others, gathering, trains)
    # A graph cannot name a group, so it notes only whether the loss would gather in a world of several ranks.
    gathers = gathering is not None and (gathering.group is None or in_a_group)
    tensors = scores, as_tensor("labels", labels), rate_tensor(loss.objective, rate)
    weights = as_tensor("sample_weight", sample_weight), as_tensor("pos_weight", pos_weight)
    return _in_the_graph(*tensors, *weights, gathers, trains, *settings)


def _may_be_traced(scores: Tensor) -> bool:
    return (
        torch.compiler.is_compiling()
        or torch.overrides.has_torch_function((scores,))
        or type(scores) not in (Tensor, torch.nn.Parameter)
    )


@torch.compiler.allow_in_graph
def _in_the_graph(
    scores: Tensor,
    labels: Tensor,
    rate: Tensor | None,
    sample_weight: Tensor | None,
    pos_weight: Tensor | None,
    gathers: bool,
    trains: bool,
    *settings: Any,
) -> Tensor:
    """The compiler's front end cannot read the derivative's class, but its back end can trace through it."""

    def compute(scores: Tensor, others: Sequence[Any], _: Any, trains: bool) -> tuple[Tensor, Tensor]:
        return torch.ops.rollref.loss_and_grad(scores, *others, *settings, gathers, trains)

    return TransformableLoss.apply(scores, labels, rate, sample_weight, pos_weight, compute, None, trains)[0]


@torch.compiler.disable
def _outside_the_graph(
    loss: AnyLoss, scores: Tensor, others: tuple[Any, ...], gathering: Gathering | None, trains: bool
) -> Tensor:
    """For gathering, and a family that holds a function. `torch.compile` can break its graph, unlike other tracers."""
    from torch.fx.experimental.proxy_tensor import get_innermost_proxy_mode  # slow to import

    if not isinstance(loss, WithLogits):
        check_family(loss.family)
    if get_innermost_proxy_mode() is not None:
        no_function = "a traced graph cannot hold a Custom family or a callable bandwidth; keep the loss outside"
        raise RuntimeError(NO_GATHERING if described(loss) else no_function)
    return with_derivative(scores, others, partial(_compute, loss), gathering, trains)


def _compute(
    loss: AnyLoss, scores: Tensor, others: Sequence[Any], gathering: Gathering | None, trains: bool
) -> tuple[Tensor, Tensor]:
    """The loss, and its gradient, which stays on the CPU in float64 until the upstream gradient scales it."""
    labels, rate, sample_weight, pos_weight = others
    if trains and gathering is not None and gathering.has_other_ranks():
        own = scores, as_tensor("labels", labels), as_tensor("sample_weight", sample_weight)
        whole = whole_batch(*own, loss.num_labels, gathering.group)
        result = _result(loss, whole.scores, whole.labels, rate, whole.sample_weight, pos_weight)
    else:
        whole, result = None, _result(loss, scores, labels, rate, sample_weight, pos_weight)
    if (wanted := WANTED_RESULTS.get()) is not None:
        wanted.append(result)

    # DistributedDataParallel will divide by the number of ranks. Each rank checks all rows, so that all raise or none.
    grad = whole.ranks * result.grad if whole else result.grad
    if trains and loss.traits.gradient_may_overflow(whole.ranks if whole else 1, pos_weight):
        require_in_range(grad, torch.finfo(scores.dtype).max, scores.dtype, loss.traits.if_gradient_overflows)
    if whole:
        grad = grad[whole.own_rows].reshape(scores.shape)
    value, dtype = result.loss, _loss_dtype(scores)
    if value > _LARGEST_FLOAT32 and dtype == torch.float32:  # which PyTorch would refuse to round
        value = math.inf
    return torch.scalar_tensor(value, dtype=dtype, device=scores.device), torch.from_numpy(grad)


def _result(loss: AnyLoss, scores: Tensor, labels: Any, rate: Any, sample_weight: Any, pos_weight: Any) -> AnyResult:
    if not isinstance(loss, WithLogits):
        return loss(_on_host(scores), _on_host(labels), rate)
    weights = () if sample_weight is None and pos_weight is None else (_on_host(sample_weight), _on_host(pos_weight))
    try:
        return loss(_on_host(scores), _on_host(labels), rate, *weights)
    except NotFinite as error:  # as in BCEWithLogitsLoss, so that a GradScaler can skip the step
        _LOG.error("rollref.torch: the loss and its gradient are NaN, because %s", error)
        return loss.not_a_number(scores.shape)


torch.library.define(
    "rollref::loss_and_grad",
    "(Tensor scores, Tensor labels, Tensor? rate, Tensor? sample_weight, Tensor? pos_weight, str kind, str objective,"
    " str family, float[] numbers, float? ignore_index, int? num_labels, bool gathers, bool trains)"
    " -> (Tensor, Tensor)",
    # The work is on the host, so a CUDA graph would replay the answer to the batch that it captured.
    tags=[torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else [],
)


@torch.library.impl("rollref::loss_and_grad", "default")
def _run(scores: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    """`trains` says whether the scores carried a gradient when the graph was traced."""
    labels, rate, sample_weight, pos_weight, *description, gathers, trains = arguments
    if in_forward_mode():  # PyTorch drops an operator's tangents without a word, so they would count as 0
        raise RuntimeError(NO_FORWARD_MODE)
    if gathers and trains and _WORLD.has_other_ranks():
        raise RuntimeError(NO_GATHERING)
    others = labels, rate, sample_weight, pos_weight
    return _compute(loss_from(*description), scores, others, None, trains or scores.requires_grad)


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
