"""Contenders in processes of their own, taking turns."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from rollref._batch import Floats

from . import contenders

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


def in_a_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
