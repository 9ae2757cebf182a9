"""What a user feels: a whole training step with one of rollref's losses, over the same with cross-entropy."""

import time
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from statistics import median
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

SIZES = 256, 4096
TURNS, _STEPS_A_TURN = 30, 10


def losses(device: str) -> dict[str, Callable[..., torch.Tensor]]:
    """Cross-entropy first."""
    import rollref.torch  # not before a worker has chosen its checkout
    from examples.torch_backend import kde_roll
    from examples.torch_with_logits import roll_with_logits

    isj = rollref.KDE("isj")

    def port(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return kde_roll(scores, labels, "aoc", None, isj)["loss"]

    found: dict[str, Callable[..., torch.Tensor]] = {
        "cross-entropy": binary_cross_entropy_with_logits,
        "`ROLLWithLogitsLoss()`": rollref.torch.ROLLWithLogitsLoss(),
        "`ROLLWithLogitsLoss(fpr=0.05)`": rollref.torch.ROLLWithLogitsLoss(fpr=0.05),
        "The same by `examples/torch_with_logits.py`": partial(roll_with_logits, fpr=0.05),
        "`ROLLLoss()`": rollref.torch.ROLLLoss(),
        "`ROLLLoss(fpr=0.05)`": rollref.torch.ROLLLoss(fpr=0.05),
        "`ROLLLoss()` with a given bandwidth": rollref.torch.ROLLLoss(family=rollref.KDE(0.1)),
        "The AOC with ISJ, by `examples/torch_backend.py`": port,
    }
    if device == "cuda":
        for name in [name for name in found if "example" in name]:
            found[f"{name}, in a CUDA graph"] = torch.compile(found[name], fullgraph=True, mode="reduce-overhead")
    return found


def stepper(loss: Callable[..., torch.Tensor], n: int, device: str = "cpu") -> Callable[[], None]:
    """Steps of Adam on a 32-128-128-1 network in float32, over overlapping classes, a tenth of them positive."""
    torch.manual_seed(0)
    widths = (32, 128), (128, 128)
    hidden = [layer for pair in widths for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    network = torch.nn.Sequential(*hidden, torch.nn.Linear(128, 1)).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-5)  # so low that the classes still overlap at the end
    labels = (torch.randperm(n) < n // 10).float()[:, None]
    features, labels = (torch.randn(n, 32) + 0.25 * labels).to(device), labels.to(device)

    def step() -> None:
        optimiser.zero_grad()
        loss(network(features), labels).backward()
        optimiser.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return step


def step_ratios(n: int, device: str) -> tuple[float, dict[str, float]]:
    """Cross-entropy's seconds a step, and each other loss's step over it. They take turns, on one thread."""
    torch.set_num_threads(1)
    steps = {name: stepper(loss, n, device) for name, loss in losses(device).items()}
    turns = [{name: _seconds(step) for name, step in steps.items()} for _ in range(TURNS + 1)][1:]  # one warms up
    base, *others = steps
    return median(turn[base] for turn in turns), {name: median(t[name] / t[base] for t in turns) for name in others}


def step_seconds(kind: str, n: int) -> float:
    """With that loss's defaults, in whichever checkout this process has."""
    return _seconds(_default_step(kind, n))


@cache
def _default_step(kind: str, n: int) -> Callable[[], None]:
    torch.set_num_threads(1)
    return stepper(getattr(import_module("rollref.torch"), kind)(), n)


def _seconds(step: Callable[[], None]) -> float:
    times = []
    for _ in range(_STEPS_A_TURN):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return median(times)


def columns_over_loop(rows: int = 256, columns: int = 14) -> dict[str, float]:
    """The loss and gradient of several labels in one call, over a loop of calls on one column each."""
    import jax

    import rollref.jax
    import rollref.torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    labels = torch.rand(rows, columns) < 0.1
    scores, criterion = (torch.randn(rows, columns) + labels).requires_grad_(), rollref.torch.ROLLLoss()
    several = rollref.torch.ROLLLoss(num_labels=columns)
    arrays = scores.detach().numpy(), labels.numpy()

    def looped(loss: Callable[..., Any]) -> Callable[..., Any]:
        return lambda s, y: sum(loss(s[:, k], y[:, k]) for k in range(columns)) / columns

    together = jax.jit(jax.grad(partial(rollref.jax.roll_loss, num_labels=columns)))
    apart = jax.jit(jax.grad(looped(rollref.jax.roll_loss)))
    pairs: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "NumPy": (
            lambda: rollref.roll_loss(*arrays, num_labels=columns),
            lambda: [rollref.roll_loss(s, y) for s, y in zip(arrays[0].T, arrays[1].T, strict=True)],
        ),
        "PyTorch": (lambda: several(scores, labels).backward(), lambda: looped(criterion)(scores, labels).backward()),
        "JAX": (lambda: together(*arrays).block_until_ready(), lambda: apart(*arrays).block_until_ready()),
    }
    return {name: median(_seconds(one) / _seconds(loop) for _ in range(TURNS)) for name, (one, loop) in pairs.items()}
