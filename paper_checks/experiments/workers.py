"""Share independent runs among the machine's cores, and keep their results, so that an interruption loses little."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

import rollref

T = TypeVar("T")
_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def keeping_runs_in(folder: Path) -> Iterator[None]:
    """Within this, `run_all` saves finished runs there, and does not repeat those that it finds."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def run_all(function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], title: str) -> list[T]:
    """function(*job) for each job, in order, with progress on standard error."""
    from joblib import Memory, Parallel, delayed  # an extra, which only --slow needs

    folder = _FOLDER.get()
    kept = Memory(folder and folder / _source_digest(), verbose=0).cache(function)
    results = Parallel(n_jobs=-1, return_as="generator")(delayed(kept)(*job) for job in jobs)
    return list(tqdm(results, desc=title, total=len(jobs), unit="run", mininterval=2))


def _source_digest() -> str:
    """Of all the code and data behind a run, so that no stale result is ever found."""
    here = Path(__file__).parent
    files = [*Path(rollref.__file__).parent.rglob("*.py"), *here.glob("*.py"), *here.with_name("data").rglob("*.csv*")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]
