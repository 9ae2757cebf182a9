"""What a user feels: a whole training step with `rollref.torch.aoc_loss`, over the same with cross-entropy."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

import rollref.torch

from .compiled_floor import compiled_part
from .contenders import batch

SIZES = 256, 4096
_TURNS, _STEPS_A_TURN = 60, 10


class _Free(torch.autograd.Function):
    """A loss in Python that computes nothing, which is the floor for any wrapper."""

    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(labels)
        return scores.new_zeros(())

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        return (0.1 - ctx.saved_tensors[0]) * 1e-3, None


def losses(n: int) -> dict[str, Callable[..., torch.Tensor]]:
    """Cross-entropy first. The last two show where the floor is."""
    scores, labels = batch("rollref", n, seed=0)
    kernels, given = compiled_part(lambda: rollref.aoc_loss(scores, labels)), rollref.KDE(0.1)

    def kernels_alone(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        kernels()
        return _Free.apply(scores, labels)

    return {
        "cross-entropy": binary_cross_entropy_with_logits,
        "`rollref.torch.aoc_loss`": rollref.torch.aoc_loss,
        "the same, with a given bandwidth": partial(rollref.torch.aoc_loss, family=given),
        "its compiled code alone": kernels_alone,
        "a loss that computes nothing": _Free.apply,
    }


def stepper(loss: Callable[..., torch.Tensor], n: int) -> Callable[[], None]:
    """Steps of Adam on a 32-128-128-1 network in float32, over overlapping classes, a tenth of them positive."""
    torch.manual_seed(0)
    widths = (32, 128), (128, 128)
    hidden = [layer for pair in widths for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    network = torch.nn.Sequential(*hidden, torch.nn.Linear(128, 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-5)  # so low that the classes still overlap at the end
    labels = (torch.randperm(n) < n // 10).float()[:, None]
    features = torch.randn(n, 32) + 0.25 * labels

    def step() -> None:
        optimiser.zero_grad()
        loss(network(features), labels).backward()
        optimiser.step()

    return step


def step_ratios(n: int) -> tuple[float, dict[str, float]]:
    """Cross-entropy's seconds a step, and each other loss's step over it. They take turns, on one thread."""
    torch.set_num_threads(1)
    steps = {name: stepper(loss, n) for name, loss in losses(n).items()}
    turns = [{name: _seconds(step) for name, step in steps.items()} for _ in range(_TURNS + 1)][1:]  # one warms up
    base, *others = steps
    return median(turn[base] for turn in turns), {name: median(t[name] / t[base] for t in turns) for name in others}


def _seconds(step: Callable[[], None]) -> float:
    times = []
    for _ in range(_STEPS_A_TURN):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return median(times)
