"""Print every speed and memory figure. Needs the `torch`, `jax` and `sklearn` extras."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rollref._batch import Floats

from . import contenders, workflows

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
Entry = tuple[str, int]  # a contender, and a number of scores


@contextmanager
def processes(entries: Sequence[Entry]) -> Iterator[dict[Entry, ProcessPoolExecutor]]:
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        yield {entry: stack.enter_context(ProcessPoolExecutor(1, spawn)) for entry in entries}


def race(pools: dict[Entry, ProcessPoolExecutor], seeds: int) -> dict[Entry, Floats]:
    """Rows (seconds, faults), one per seed. Contenders take turns, so a slow spell of the machine hits them alike."""
    rounds = [
        [pool.submit(contenders.seconds_and_faults, *entry, seed).result() for entry, pool in pools.items()]
        for seed in range(seeds + 1)
    ]
    return dict(zip(pools, np.array(rounds[1:]).swapaxes(0, 1), strict=True))  # the first round only warms up


def ratio(rows: dict[Entry, Floats], top: Entry, bottom: Entry) -> float:
    return float(np.median(rows[top][:, 0] / rows[bottom][:, 0]))


def row(what: str, value: float) -> None:
    print(f"| {what} | {value:.3g} |", flush=True)


def against_peers(sizes: Sequence[int], seeds: int) -> dict[Entry, float]:
    print("| n | rollref, ms | PyTorch/rollref | JAX/rollref | rollref/cross-entropy |", end=" ")
    print("peers' page faults | peers' error |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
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
        print("|", " | ".join(cells), "|", flush=True)
    return seconds


def hard_scores(seeds: int) -> None:
    """The default rule where it abandons ISJ, over the same on ordinary scores. And there, over ISJ itself."""
    sizes, columns = (256, 4096, 10**6), []
    for n in sizes:
        ordinary, hard = ("rollref", n), [(name, n) for name in ("outlier", *contenders.TRANSFORMS)]
        with processes([ordinary, *hard]) as pools:
            rows = race(pools, seeds)
            over_isj = pools[ordinary].submit(contenders.default_over_isj, n).result()
        column = {'Ordinary, over `"isj"`': over_isj}
        columns.append(column | {f"{WORDS[entry[0]]}, over ordinary": ratio(rows, entry, ordinary) for entry in hard})
    print("\n| The default's time on scores that are |", *(f"n = {n:,} |" for n in sizes))
    print("|---|--:|--:|--:|")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]:.3g} |" for column in columns), flush=True)


def against_itself(seeds: int) -> None:
    """Other families, awkward scores and a larger batch, each over the default loss."""
    print("\n| Figure | Measured |\n|---|--:|")
    families = [(name, 65536) for name in ("adaptive", "gaussian", "beta", "beta-logits")]
    awkward = [*((name, 10**6) for name in AWKWARD), ("rollref", 10**7)]
    for base, others in (("rollref", 65536), families), (("rollref", 10**6), awkward):
        with processes([base, *others]) as pools:
            rows = race(pools, seeds)
            for name, n in others:
                size = "" if n == base[1] else f" at {n:,}"
                row(f"Time of {WORDS[name]}{size} / the default at {base[1]:,}", ratio(rows, (name, n), base))
            for name, n in sorted(pools.keys() & {("rollref", 10**6), ("narrow-1e-6", 10**6)}, reverse=True):
                megabytes = pools[name, n].submit(contenders.megabytes, name, n).result()
                row(f"MB beyond input and output, {WORDS[name]} at {n:,}", megabytes)


def exact_aoc(seeds: int) -> None:
    for n in 4096, 10**6:
        for name in "rollref", "adaptive", "gaussian", "beta-logits":
            base, exact = (name, n), (f"exact {name}", n)
            with processes([base, exact]) as pools:
                what = f"Time of `exact_aoc_loss` / `aoc_loss`, {WORDS[name]} at {n:,}"
                row(what, ratio(race(pools, seeds), exact, base))


def in_a_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tools() -> None:
    for measure in workflows.MEASURES:
        for what, value in in_a_new_process(measure):
            row(what, value)


def linear_fits() -> None:
    from . import linear  # which loads scikit-learn

    print("\n| Figure | Measured |\n|---|--:|")
    for what, value in in_a_new_process(linear.fitting):
        row(what, value)


def training_steps(device: str = "cpu") -> None:
    from . import training_step  # which loads PyTorch, and must stay out of the other contenders' processes

    found = [in_a_new_process(training_step.step_ratios, n, device) for n in training_step.SIZES]
    print("\n| A step's time over cross-entropy's |", *(f"n = {n:,} |" for n in training_step.SIZES))
    print("|---|--:|--:|")
    for name in found[0][1]:
        print(f"| {name} |", *(f"{ratios[name]:.2f} |" for _, ratios in found))
    print("| Cross-entropy's step itself, ms |", *(f"{1e3 * seconds:.3g} |" for seconds, _ in found), flush=True)
    print("\n| 14 columns of 256 scores | One call / a loop |\n|---|--:|")
    for name, value in in_a_new_process(training_step.columns_over_loop).items():
        row(name, value)


def against_a_checkout(path: Path, seeds: int) -> None:
    """The other version gets processes of its own, since the two share their modules' names."""
    print("| Figure | Other checkout / this one |\n|---|--:|")
    for n in 256, 4096, 10**6:
        with processes([ours := ("rollref", n)]) as pools, other_checkout(path) as theirs:
            rows = race(pools | {(other := ("rollref, other", n)): theirs}, seeds)
        print(f"| Time at {n:,} | {ratio(rows, other, ours):.3g} |", flush=True)
    from .training_step import SIZES, TURNS, default_step_seconds

    with processes([ours]) as pools, other_checkout(path) as theirs:
        for n in SIZES:
            turns = [
                [pool.submit(default_step_seconds, n).result() for pool in (theirs, pools[ours])] for _ in range(TURNS)
            ]
            row(f"Time of a training step at {n:,}", float(np.median([old / new for old, new in turns])))
    ratios = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = folder
            with processes([ours := ("rollref", 4096)]) as pools, other_checkout(path) as theirs:
                old, new = (pool.submit(contenders.first_call, *ours).result() for pool in (theirs, pools[ours]))
            ratios.append(old / new)
    print(f"| Time of the first call ever | {np.median(ratios):.3g} |")


def other_checkout(path: Path) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), contenders.use_checkout, (path.resolve(),))


def start_up() -> None:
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
            row(f"Seconds for {what}", float(np.median(times)))


def plot(seconds: dict[Entry, float], sizes: Sequence[int], path: Path) -> None:
    ax = Figure(figsize=(6, 4), layout="constrained").subplots()
    for (name, label), style in zip(NAMES.items(), ("s-", "^-", "o-", "k:"), strict=True):
        ax.loglog(sizes, [1e3 * seconds[name, n] for n in sizes], style, label=label)
    ax.set(xlabel="scores in the batch", ylabel="AOC loss and gradient, ms (one thread)")
    ax.grid(alpha=0.3)
    ax.legend()
    ax.figure.figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--sizes", type=int, nargs="+", choices=SIZES, help="only the peers, at these sizes")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also save a plot of the times")
    parser.add_argument("--against", type=Path, metavar="DIR", help="only compare with the rollref in this checkout")
    parser.add_argument("--step", nargs="?", const="cpu", choices=("cpu", "cuda"), help="only a training step")
    parser.add_argument("--linear", action="store_true", help="only the fits of ROLLClassifier")
    args = parser.parse_args()
    if args.against and not (args.against / "rollref/__init__.py").is_file():
        parser.error(f"{args.against} is no checkout of rollref")
    # Workers inherit one core, since XLA has no setting that holds it to one thread.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", JAX_PLATFORMS="cpu")
    if hasattr(os, "sched_setaffinity") and args.step != "cuda":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if args.against:
        return against_a_checkout(args.against, args.seeds)
    if args.step:
        return training_steps(args.step)
    if args.linear:
        return linear_fits()
    sizes = args.sizes or SIZES
    seconds = against_peers(sizes, args.seeds)
    if args.plot:
        plot(seconds, sizes, args.plot)
    if not args.sizes:
        hard_scores(args.seeds)
        against_itself(args.seeds)
        exact_aoc(args.seeds)
        tools()
        start_up()
        training_steps()
        linear_fits()


if __name__ == "__main__":
    main()
