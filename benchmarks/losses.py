"""The time and memory of the thesis's losses: against their peers, on hard scores, and against each other."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from . import contenders, workflows
from .racing import Entry, in_a_new_process, processes, race, ratio
from .tables import Row, Table

SIZES = 256, 4096, 65536, 10**6
NAMES = {
    "torch": "PyTorch, float32",
    "jax": "JAX, float64",
    "rollref": "rollref, float64",
    "entropy": "cross-entropy, PyTorch",
}
WORDS = {
    "rollref": "the default",
    "adaptive": "the adaptive gradient",
    "gaussian": "the Gaussian",
    "beta": "Beta on probabilities",
    "beta-logits": "Beta on logits",
    "narrow-1e-3": "a bandwidth of 0.001",
    "narrow-1e-4": "a bandwidth of 0.0001",
    "narrow-1e-6": "a bandwidth of 0.000001",
    "outlier": "One outlier at 1e12",
    "ties": "Rounded to one decimal",
    "ratings": "Six ratings",
    "relu": "A ReLU's outputs",
    "saturated": "Saturated probabilities",
    "log-probabilities": "Log-probabilities",
}
AWKWARD = ("narrow-1e-3", "narrow-1e-4", "narrow-1e-6")


def against_peers(sizes: Sequence[int], seeds: int, picture: Path | None) -> Table:
    found = []
    seconds: dict[Entry, float] = {}
    for n in sizes:
        ours, peers = ("rollref", n), [("torch", n), ("jax", n)]
        with processes([peers[0], ours, peers[1], ("entropy", n)]) as pools:
            rows = race(pools, seeds)
            errors = [pools[peer].submit(contenders.disagreement, *peer).result() for peer in peers]
        seconds |= {entry: float(np.median(found[:, 0])) for entry, found in rows.items()}
        cells = [
            f"{n:,}",
            f"{1e3 * seconds[ours]:.3g}",
            *(f"{ratio(rows, peer, ours):.3g}" for peer in peers),
            f"{ratio(rows, ours, ('entropy', n)):.3g}",
            ", ".join(f"{np.median(rows[peer][:, 1]):.0f}" for peer in peers),
            ", ".join(f"{error:.0e}" for error in errors),
        ]
        found.append(cells)
    if picture:
        plot(seconds, sizes, picture)
    ratios = "PyTorch/rollref", "JAX/rollref", "rollref/cross-entropy"
    return Table("Against the peers", ["n", "rollref, ms", *ratios, "peers' page faults", "peers' error"], found)


def hard_scores(seeds: int) -> Table:
    """The default rule where it abandons ISJ, over the same on ordinary scores. And there, over ISJ itself."""
    sizes, columns = (256, 4096, 10**6), []
    for n in sizes:
        ordinary, hard = ("rollref", n), [(name, n) for name in ("outlier", *contenders.TRANSFORMS)]
        with processes([ordinary, *hard]) as pools:
            rows = race(pools, seeds)
            over_isj = pools[ordinary].submit(contenders.default_over_isj, n).result()
        column = {'Ordinary, over `"isj"`': over_isj}
        columns.append(column | {f"{WORDS[entry[0]]}, over ordinary": ratio(rows, entry, ordinary) for entry in hard})
    header = ["The default's time on scores that are", *(f"n = {n:,}" for n in sizes)]
    return Table("Hard scores", header, [[name, *(column[name] for column in columns)] for name in columns[0]])


def other_figures(seeds: int) -> Table:
    rows = [*against_itself(seeds), *exact_aoc(seeds), *tools(), *start_up()]
    return Table("Other families and tools", ["Figure", "Measured"], rows)


def against_itself(seeds: int) -> Iterator[Row]:
    """Other families, awkward scores and a larger batch, each over the default loss."""
    families = [(name, 65536) for name in ("adaptive", "gaussian", "beta", "beta-logits")]
    awkward = [*((name, 10**6) for name in AWKWARD), ("rollref", 10**7)]
    for base, others in (("rollref", 65536), families), (("rollref", 10**6), awkward):
        with processes([base, *others]) as pools:
            rows = race(pools, seeds)
            for name, n in others:
                size = "" if n == base[1] else f" at {n:,}"
                yield (f"Time of {WORDS[name]}{size} / the default at {base[1]:,}", ratio(rows, (name, n), base))
            for name, n in sorted(pools.keys() & {("rollref", 10**6), ("narrow-1e-6", 10**6)}, reverse=True):
                megabytes = pools[name, n].submit(contenders.megabytes, name, n).result()
                yield (f"MB beyond input and output, {WORDS[name]} at {n:,}", megabytes)


def exact_aoc(seeds: int) -> Iterator[Row]:
    for n in 4096, 10**6:
        for name in "rollref", "adaptive", "gaussian", "beta-logits":
            base, exact = (name, n), (f"exact {name}", n)
            with processes([base, exact]) as pools:
                what = f"Time of `exact_aoc_loss` / `aoc_loss`, {WORDS[name]} at {n:,}"
                yield (what, ratio(race(pools, seeds), exact, base))


def tools() -> Iterator[Row]:
    for measure in workflows.MEASURES:
        yield from in_a_new_process(measure)


def start_up() -> Iterator[Row]:
    def seconds(*arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "rollref", *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    compiling = []
    with tempfile.TemporaryDirectory() as folder:
        for attempt in range(3):
            os.environ["NUMBA_CACHE_DIR"] = f"{folder}/{attempt}"
            with processes([entry := ("rollref", 4096)]) as pools:  # large enough to need every default kernel
                compiling.append(pools[entry].submit(contenders.first_call, *entry).result())
        for what, times in (
            ("the first call ever, which compiles", compiling),
            ("`rollref loss --example`, once compiled", [seconds("loss", "--example") for _ in range(5)]),
            ("`rollref --help`", [seconds("--help") for _ in range(5)]),
        ):
            yield (f"Seconds for {what}", float(np.median(times)))


def plot(seconds: dict[Entry, float], sizes: Sequence[int], path: Path) -> None:
    ax = Figure(figsize=(6, 4), layout="constrained").subplots()
    for (name, label), style in zip(NAMES.items(), ("s-", "^-", "o-", "k:"), strict=True):
        ax.loglog(sizes, [1e3 * seconds[name, n] for n in sizes], style, label=label)
    ax.set(xlabel="scores in the batch", ylabel="AOC loss and gradient, ms (one thread)")
    ax.grid(alpha=0.3)
    ax.legend()
    ax.figure.figure.savefig(path, dpi=130)
