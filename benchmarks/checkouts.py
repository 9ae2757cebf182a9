"""This checkout's speed against another's. Each has processes of its own, since the two share their modules' names."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from . import contenders
from .tables import Row, Table

Pools = tuple[ProcessPoolExecutor, ProcessPoolExecutor]


def against_a_checkout(path: Path, seeds: int) -> Table:
    rows = [*_losses(path, seeds), *_steps(path), *_fits(path), _first_call(path)]
    return Table("Against the last release", ["Time of", "The other checkout / this one"], rows)


@contextmanager
def _ours_and_theirs(path: Path) -> Iterator[Pools]:
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn) as ours,
        ProcessPoolExecutor(1, spawn, contenders.use_checkout, (path.resolve(),)) as theirs,
    ):
        yield ours, theirs


def _ratio(pools: Pools, turns: int, seconds: Callable[..., float], *arguments: Any) -> float:
    rounds = [[pool.submit(seconds, *arguments).result() for pool in pools] for _ in range(turns + 1)]
    return median(theirs / ours for ours, theirs in rounds[1:])  # the first round only warms up


def _loss_seconds(name: str, n: int) -> float:
    return contenders.seconds_and_faults(name, n, 0)[0]


def _losses(path: Path, turns: int) -> Iterator[Row]:
    for name, what in ("rollref", "`aoc_loss`"), ("logits", "`roll_with_logits`"):
        for n in 256, 4096, 65536, 10**6:
            with _ours_and_theirs(path) as pools:
                yield f"{what} at {n:,}", _ratio(pools, turns, _loss_seconds, name, n)


def _steps(path: Path) -> Iterator[Row]:
    from .training_step import SIZES, TURNS, step_seconds

    # glibc otherwise gives a step's memory back in some processes and not in others, which moves its time by a tenth.
    keeping_memory = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
    with patch.dict(os.environ, keeping_memory), _ours_and_theirs(path) as pools:
        for kind in "ROLLLoss", "ROLLWithLogitsLoss":
            for n in SIZES:
                yield f"a step with `{kind}()` at {n:,}", _ratio(pools, 3 * TURNS, step_seconds, kind, n)


def _fits(path: Path) -> Iterator[Row]:
    from .linear import PROBLEMS, fit_seconds

    with _ours_and_theirs(path) as pools:
        for problem in PROBLEMS:
            yield f"a linear fit to {problem}", _ratio(pools, 3, fit_seconds, problem)


def _first_call(path: Path) -> Row:
    ratios = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = folder
            with _ours_and_theirs(path) as pools:
                ours, theirs = (pool.submit(contenders.first_call, "rollref", 4096).result() for pool in pools)
        ratios.append(theirs / ours)
    return "the first call ever", median(ratios)
