"""Share independent runs among the machine's cores, and keep their results, so that an interruption loses little."""

import hashlib
import multiprocessing
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from tqdm import tqdm

import rollref
from rollref._output import write_whole

T = TypeVar("T")
Job = tuple[Any, ...]
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_RUNS_TO_A_FILE = 12  # some seconds of work
_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def keeping_runs_in(folder: Path) -> Iterator[None]:
    """Within this, `run_all` saves finished runs there, and does not repeat those that it finds."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def run_all(function: Callable[..., T], jobs: Sequence[Job], title: str) -> list[T]:
    """function(*job) for each job, in order, with progress on standard error."""
    shares = [jobs[start : start + _RUNS_TO_A_FILE] for start in range(0, len(jobs), _RUNS_TO_A_FILE)]
    paths = [_path(function, share) for share in shares]
    results = [_load(path) for path in paths]
    done = sum(map(len, results))
    with tqdm(desc=title, total=len(jobs), initial=done, unit="run", mininterval=2) as bar, _pool() as pool:
        waiting = {pool.submit(_run_share, function, shares[at]): at for at in range(len(shares)) if not results[at]}
        for future in as_completed(waiting):
            at = waiting[future]
            results[at] = future.result()
            _save(paths[at], results[at])
            bar.update(len(results[at]))
    return [result for share in results for result in share]


def _run_share(function: Callable[..., T], jobs: Sequence[Job]) -> list[T]:
    return [function(*job) for job in jobs]


@contextmanager
def _pool() -> Iterator[ProcessPoolExecutor]:
    """A process for each core. On an error or Ctrl-C, the runs that have not started are dropped."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with patch.dict(os.environ, _ONE_THREAD):
        pool = ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _path(function: Callable[..., Any], jobs: Sequence[Job]) -> Path | None:
    """Named by the jobs and by all the code and data behind them, so that no stale result is ever found."""
    folder = _FOLDER.get()
    key = _source_digest(), function.__module__, function.__qualname__, jobs
    return folder and folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]


@cache
def _source_digest() -> str:
    here = Path(__file__).parent
    files = [*Path(rollref.__file__).parent.rglob("*.py"), *here.glob("*.py"), *here.with_name("data").glob("*.csv")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


def _load(path: Path | None) -> list[Any]:
    """The saved results, or none if the file is missing or cut short."""
    if path:
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
            return pickle.loads(path.read_bytes())
    return []


def _save(path: Path | None, results: list[Any]) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, pickle.dumps(results))
