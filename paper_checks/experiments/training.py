"""The one training loop."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

import rollref


class Clock(NamedTuple):
    """How far training has come. Both count from 0."""

    epoch: int
    step: int


def epochs(
    take_step: Callable[[Any, Clock], None],
    labels: np.ndarray,
    batch_size: int | None,
    rng: np.random.Generator,
    steps: int | None = None,
) -> Iterator[int]:
    """Call `take_step` with the rows of each stratified batch, or with all rows if `batch_size` is None.

    Before each epoch it yields how many are done, so that the caller can look at the model, or stop. Otherwise it
    stops after `steps`.
    """
    step = 0
    for epoch in count():
        yield epoch
        batches: Any = [slice(None)] if batch_size is None else rollref.stratified_batches(labels, batch_size, rng=rng)
        for rows in batches:
            take_step(rows, Clock(epoch, step))
            step += 1
            if step == steps:
                return
