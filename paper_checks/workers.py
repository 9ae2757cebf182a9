"""Share independent runs among the machine's cores."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar
from unittest.mock import patch

from tqdm import tqdm

T = TypeVar("T")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_all(function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], title: str) -> list[T]:
    """function(*job) for each job, in order, with progress on standard error."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with patch.dict(os.environ, _ONE_THREAD), ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        return list(tqdm(pool.map(function, *zip(*jobs, strict=True)), title, len(jobs), unit="run", mininterval=1))
