"""`roll_with_logits` at one rate, in plain PyTorch. It stays on the device, and never waits for the host.

Copy `roll_with_logits` and its helper. `python -m examples.torch_with_logits` tests them against rollref.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

NEWTON_STEPS = 5  # enough for float64. A fixed number, since asking whether it has converged would wait for the device.


def roll_with_logits(
    scores: Tensor,
    labels: Tensor,
    *,
    fpr: float | None = None,
    tpr: float | None = None,
    roll_weight: float = 1.0,
    bandwidth: float = 0.5,
    ignore_index: float | None = None,
) -> Tensor:
    """Cross-entropy plus ROLL, for logits and 0/1 labels of shape (n,) or (n, 1). Only its first derivative is right.

    Raising on a bad label would wait for the device, so one makes the loss and the gradient NaN.
    """
    rate = fpr if tpr is None else 1 - tpr if fpr is None else None
    if rate is None or not 0 < rate < 1 or not bandwidth > 0:
        raise ValueError("give either fpr or tpr, between 0 and 1, and a positive bandwidth")
    if scores.shape[1:] not in ((), (1,)) or labels.numel() != scores.numel() or not scores.numel():
        raise ValueError(f"give one column of logits, and a label for each; got {scores.shape} and {labels.shape}")
    scores, labels = scores.flatten().to(torch.promote_types(scores.dtype, torch.float32)), labels.flatten()

    known = torch.ones_like(labels, dtype=torch.bool)
    if ignore_index is not None:
        known = ~labels.isnan() if ignore_index != ignore_index else labels != ignore_index
    positive, negative = known & (labels == 1), known & (labels == 0)
    scores = scores.where(known, 0)  # an ignored entry's logit may be NaN
    terms = binary_cross_entropy_with_logits(scores, positive.to(scores.dtype), reduction="none")
    cross_entropy = (terms * known).sum() / known.sum().clamp(min=1)

    # A TPR is an FPR in a mirror: the scores change sign, and the classes swap.
    z, fixed, measured = (
        (scores / bandwidth, negative, positive) if tpr is None else (-scores / bandwidth, positive, negative)
    )
    threshold, shares = threshold_and_shares(z.detach(), fixed, rate)
    threshold = threshold + (shares * (z - z.detach())).sum()  # the same value, with its derivative (eq:kde-grad-tau)
    # The derivative of `sigmoid` would have no digits where its value is near 1.
    roll = (logsigmoid(threshold - z).exp() * measured).sum() / measured.sum().clamp(min=1)

    valid = (known == (positive | negative)).all()
    return (cross_entropy + roll_weight * (roll * fixed.any())) * torch.where(valid, 1.0, torch.nan)


def threshold_and_shares(z: Tensor, fixed: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """The t at which the fixed class's mean of sigmoid(z - t) is `rate`, and dt/dz. Both are 0 if that class is empty.

    That mean is flat across a gap between scores. So the highest `top` scores are counted whole, and Newton's method
    balances what the others spill above t against what they spill below it. In logarithms, that is nearly linear in t.
    """
    count = fixed.sum().to(z.dtype)
    wanted = rate * count
    top = wanted.round()
    rounding = torch.maximum(4 * torch.finfo(z.dtype).eps * wanted, 1e-12 * count)
    excess = (top - wanted).where((top - wanted).abs() > rounding, 0)  # a rate that close to k/n is k/n
    log_excess = torch.stack([excess, -excess]).clamp(min=0).log()

    ordered = z.masked_fill(~fixed, torch.finfo(z.dtype).min).sort(descending=True).values
    rank = torch.arange(z.numel(), device=z.device)
    outside = torch.stack([(rank < top) | (rank >= count), rank >= top])  # of the lower scores, and of the top ones
    towards = torch.where(rank < top, -1.0, 1.0)

    t = ordered.gather(0, ((top - excess).ceil().long() - 1).clamp(min=0)[None])[0]  # the threshold with no smoothing
    for _ in range(NEWTON_STEPS):
        spills = logsigmoid(towards * (ordered - t)).masked_fill(outside, -torch.inf)
        totals = torch.logaddexp(spills.logsumexp(1), log_excess)
        slope = ((spills - totals[:, None]).exp() * -spills.expm1()).sum()
        t = t + (totals[0] - totals[1]) / slope

    t = t.where(count > 0, 0)
    log_kernels = (logsigmoid(z - t) + logsigmoid(t - z)).masked_fill(~fixed, -torch.inf)
    return t, log_kernels.softmax(0).where(fixed, 0)


def backend(scores: np.ndarray, labels: np.ndarray, **settings: Any) -> tuple[Tensor, Tensor]:
    """For `rollref.conformance.check_with_logits`."""
    one_rate = isinstance(settings.get("fpr", settings.get("tpr")), float)
    if not one_rate or settings.keys() - {"fpr", "tpr", "roll_weight", "bandwidth", "ignore_index"}:
        raise NotImplementedError
    leaf = torch.tensor(scores, requires_grad=True)
    loss = roll_with_logits(leaf, torch.tensor(labels), **settings)
    return loss.detach(), torch.autograd.grad(loss, leaf)[0]


if __name__ == "__main__":
    from rollref.conformance import check_with_logits

    for dtype in "float32", "float64":
        print(check_with_logits(backend, dtype))
