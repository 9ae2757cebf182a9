"""The contenders, and what is measured inside each one's own process."""

import resource
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

import rollref
from rollref._batch import Floats

FAMILIES: dict[str, Any] = {
    "isj": rollref.KDE("isj"),
    "adaptive": rollref.KDE(gradient="adaptive"),
    "gaussian": rollref.Gaussian(),
    "beta": rollref.Beta(),
    "beta-logits": rollref.Beta(logits=True),
    "narrow-1e-3": rollref.KDE(bandwidth=1e-3),
    "narrow-1e-4": rollref.KDE(bandwidth=1e-4),
    "narrow-1e-6": rollref.KDE(bandwidth=1e-6),
}
TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "ties": lambda z: z.round(1),
    "ratings": lambda z: np.clip(z.round(), -2, 3),
    "relu": lambda z: np.maximum(z, 0),
    "saturated": lambda z: expit(8 * (z - 3)),
    "log-probabilities": lambda z: log_expit(4 * z + 2),
}


def batch(name: str, n: int, seed: int) -> tuple[Floats, Floats]:
    """Unit normal scores, 10% of them positive and 1.5 higher."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) < n // 10).astype(np.float64)
    scores = rng.normal(size=n) + 1.5 * labels
    if name == "outlier":
        scores[np.argmin(labels)] = 1e12
    elif name in TRANSFORMS:
        scores = TRANSFORMS[name](scores)
    elif name == "beta":
        scores = 1 / (1 + np.exp(-scores))
    return scores, labels


@cache
def contender(name: str) -> Callable[[Floats, Floats], tuple[float, Floats]]:
    if name in ("torch", "jax"):
        return import_module(f"benchmarks.{name}_peer").aoc
    if name == "entropy":
        return import_module("benchmarks.torch_peer").cross_entropy
    library = import_module("rollref")  # which `use_checkout` may have replaced
    loss = library.exact_aoc_loss if name.startswith("exact ") else library.aoc_loss
    family = FAMILIES.get(name.removeprefix("exact "), library.KDE())

    def run(scores: Floats, labels: Floats) -> tuple[float, Floats]:
        result = library.roll_with_logits(scores, labels) if name == "logits" else loss(scores, labels, family=family)
        return result.loss, result.grad

    return run


def use_checkout(path: Path) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "rollref"]:
        del sys.modules[name]
    sys.path.insert(0, str(path))
    import_module("rollref")
    sys.path.remove(str(path))  # everything but rollref is still this checkout's


def seconds_and_faults(name: str, n: int, seed: int) -> tuple[float, float]:
    """The median time of a call, and its minor page faults."""
    run, (scores, labels) = contender(name), batch(name, n, seed)
    times: list[float] = []
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    while sum(times) < 0.15 or len(times) < 5:  # after a pause, a virtual machine is slow to supply fresh memory
        start = time.perf_counter()
        run(scores, labels)
        times.append(time.perf_counter() - start)
    return median(times), (resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) / len(times)


def default_over_isj(n: int) -> float:
    """Call by call in one process, since so small a difference is lost between two."""

    def seconds(name: str, scores: Floats, labels: Floats) -> float:
        start = time.perf_counter()
        contender(name)(scores, labels)
        return time.perf_counter() - start

    ratios = []
    for seed in range(min(2000, 10**8 // n)):
        order, given = ("rollref", "isj")[:: 1 if seed % 2 else -1], batch("rollref", n, seed)
        times = {name: seconds(name, *given) for name in (order[1], *order)}  # the first call only warms up
        ratios.append(times["rollref"] / times["isj"])
    return float(np.sqrt(median(ratios[::2]) * median(ratios[1::2])))  # whichever comes second has warmer caches


def disagreement(name: str, n: int) -> float:
    """The distance from rollref's loss and gradient: a fast peer counts only if it computes the same thing."""
    (loss, grad), (want_loss, want) = (contender(which)(*batch(name, n, 0)) for which in (name, "rollref"))
    return max(abs(loss / want_loss - 1), float(np.abs(grad - want).max() / np.abs(want).max()))


def megabytes(name: str, n: int) -> float:
    """Peak memory beyond input and output. tracemalloc sees NumPy's allocations and Numba's."""
    scores, labels = batch(name, n, 0)
    tracemalloc.start()
    grad = contender(name)(scores, labels)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - grad.nbytes) / 1e6


def first_call(name: str, n: int) -> float:
    arguments, start = batch(name, n, 0), time.perf_counter()
    contender(name)(*arguments)
    return time.perf_counter() - start
