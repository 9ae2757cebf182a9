"""The thesis's recipe in dense float32 PyTorch: KDEpy bandwidths, 99 bisections at once, a hand-written backward."""

from functools import cache

import numpy as np
import torch
from KDEpy.bw_selection import improved_sheather_jones

from rollref._batch import Floats

torch.set_num_threads(1)
LEVELS = 1 - torch.arange(1, 100) / 100


@cache
def _buffer(columns: int) -> torch.Tensor:
    """One matrix per class, reused across sweeps and calls, so that the time is arithmetic and not page faults."""
    return torch.empty(99, columns)


def _sigmoids(thresholds: torch.Tensor, scaled: torch.Tensor, v: float) -> torch.Tensor:
    return torch.sub(v * thresholds[:, None], scaled, out=_buffer(len(scaled))).sigmoid_()


def _to_slopes(sigmoids: torch.Tensor) -> torch.Tensor:
    return sigmoids.addcmul_(sigmoids, sigmoids, value=-1)


def aoc(scores: Floats, labels: Floats) -> tuple[float, Floats]:
    s, positive = torch.from_numpy(scores).float(), torch.from_numpy(labels == 1)
    std = s.std(correction=0)
    s0, s1 = s[~positive] / std, s[positive] / std
    v0, v1 = (min(1 / float(improved_sheather_jones(x.numpy().astype(np.float64)[:, None])), 1e4) for x in (s0, s1))
    low, high = (s0.min() - 10 / v0).expand(99), (s0.max() + 10 / v0).expand(99)
    scaled = v0 * s0
    for _ in range(60):
        thresholds = (low + high) / 2
        sigmoids = _sigmoids(thresholds, scaled, v0)
        miss = sigmoids.mean(1) - LEVELS
        if miss.abs().max() < 1e-4:
            break
        low, high = torch.where(miss < 0, thresholds, low), torch.where(miss < 0, high, thresholds)
    slopes0 = _to_slopes(sigmoids)
    sigmoids = _sigmoids(thresholds, v1 * s1, v1)
    loss = sigmoids.mean(1).sum() / 100
    slopes1, factor = _to_slopes(sigmoids), v1 / (100 * len(s1) * std)
    grad = torch.empty_like(s)
    grad[positive] = -factor * slopes1.sum(0)
    grad[~positive] = (factor * slopes1.sum(1) / slopes0.sum(1)) @ slopes0
    return float(loss), grad.numpy()


def cross_entropy(scores: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss that ROLL replaces, in float64, with its backward pass."""
    logits = torch.from_numpy(scores).requires_grad_()
    loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels))
    return loss.item(), torch.autograd.grad(loss, logits)[0].numpy()
