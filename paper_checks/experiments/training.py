"""The training loop of the experiments on real data."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

import rollref


def epochs(
    take_step: Callable[[np.ndarray, int], None], labels: np.ndarray, batch_size: int, rng: np.random.Generator
) -> Iterator[int]:
    """Call `take_step` with the rows of each stratified batch, and the epoch, which counts from 0.

    Before each epoch it yields how many are done, so that the caller can look at the model, or stop.
    """
    for epoch in count():
        yield epoch
        for rows in rollref.stratified_batches(labels, batch_size, rng=rng):
            take_step(rows, epoch)
