"""KDE-ROLL in PyTorch's own operations. Try `rollref check examples.torch_backend:staged_backend`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rollref import KDE
from rollref.conformance import Case, from_torch

from .host_bandwidths import frozen_bandwidths, supported_kde


def surplus(t: Tensor, scores: Tensor, h: Tensor, rates: Tensor) -> Tensor:
    """Falls through zero where sf(t) = rate. Comparing the two tails in logs works in gaps, where sf is flat."""
    z = (t[:, None] - scores) / h
    above = z < 0
    missing = (len(scores) * rates - above.sum(1))[:, None]
    tails = logsigmoid(torch.where(above, z, -z))
    gained = torch.cat([tails.masked_fill(above, -torch.inf), (-missing).clamp(min=0).log()], 1)
    lost = torch.cat([tails.masked_fill(~above, -torch.inf), missing.clamp(min=0).log()], 1)
    return gained.logsumexp(1) - lost.logsumexp(1)


def thresholds(scores: Tensor, h: Tensor, rates: Tensor) -> Tensor:
    with torch.no_grad():
        low, high = scores.min() - h * rates.logit(), scores.max() - h * rates.logit()
        for _ in range(40 if scores.dtype == torch.float32 else 64):
            t = (low + high) / 2
            below_root = surplus(t, scores, h, rates) > 0
            low, high = torch.where(below_root, t, low), torch.where(below_root, high, t)
    # Implicit differentiation: a Newton step of length zero, whose gradient is -(d surplus)/(d surplus/dt).
    value = surplus(t.requires_grad_(), scores, h, rates)
    (slope,) = torch.autograd.grad(value.sum(), t, retain_graph=True)
    return t.detach() - (value - value.detach()) / slope


def silverman(own: Tensor, batch: Tensor, family: KDE) -> Tensor:
    scale = batch.std(correction=family.ddof) if family.normalize and batch.min() < batch.max() else batch.new_ones(())
    h = 1.06 * own.std(correction=0) * len(own) ** -0.2 if own.min() < own.max() else scale
    h = family.widen * torch.maximum(h, 1e-4 * scale)
    return h if family.gradient == "adaptive" else h.detach()


def stages(scores: Tensor, case: Case) -> dict[str, Any]:
    given, scores = frozen_bandwidths(case), scores.to(torch.promote_types(scores.dtype, torch.float32))
    s0, s1 = scores[case.labels == 0], scores[case.labels == 1]
    h0, h1 = scores.new_tensor(given) if given else (silverman(s, scores, supported_kde(case)) for s in (s0, s1))
    rates = scores.new_tensor(case.rate or [r / 100 for r in range(1, 100)]).ravel()
    if case.objective == "fpr_at_tpr":
        t = thresholds(s1, h1, rates)
        z = (s0 - t[:, None]) / h0
    else:
        t = thresholds(s0, h0, rates)
        z = (t[:, None] - s1) / h1
    # sigmoid's own backward is y (1 - y), which is 0 once y rounds to 1.
    value = logsigmoid(z).exp().mean(1).sum() / (len(rates) if case.rate else 100)
    return {"loss": value, "thresholds": t, "bandwidths": (h0, h1)}


staged_backend = from_torch(stages)
