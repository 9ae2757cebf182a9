"""Batches that hold both classes."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._batch import as_labels, whole_number


def stratified_batches(
    labels: ArrayLike, batch_size: int, *, rng: np.random.Generator | int | None = None
) -> list[NDArray[np.intp]]:
    """One epoch of shuffled batches, each with both classes (sec:roll-formulation).

    Every sample appears, and each class is spread as evenly as it can be. A class with fewer samples than there are
    batches is reused, one sample to a batch.

    Parameters
    ----------
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    batch_size : int
        The most samples in a batch, which must be at least 2.
    rng : numpy.random.Generator or int, optional
        A generator or a seed.

    Returns
    -------
    list of ndarray
        The indices of each batch.

    Examples
    --------
    >>> import numpy as np, rollref
    >>> labels = np.array([1, 1, 0, 0, 0, 0, 0, 0])
    >>> [int(labels[batch].sum()) for batch in rollref.stratified_batches(labels, 4, rng=0)]
    [1, 1]
    """
    positive = as_labels(labels)
    count = batch_count(positive, whole_number("batch_size", batch_size, least=2))
    return dealt(positive, count, np.random.default_rng(rng))


def batch_count(positive: NDArray[np.bool_], size: int) -> int:
    """The fewest batches of at most `size` that hold every sample. The second term leaves room for a reused one."""
    common = max(int(np.count_nonzero(members)) for members in (positive, ~positive))
    return max(-(-positive.size // size), -(-common // (size - 1)))


def dealt(positive: NDArray[np.bool_], count: int, rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """Both classes, shuffled and dealt in turn into `count` batches."""
    classes = sorted((rng.permutation(np.flatnonzero(members)) for members in (positive, ~positive)), key=len)
    in_turn = np.concatenate([np.resize(members, max(members.size, count)) for members in classes])
    return [rng.permutation(in_turn[start::count]) for start in rng.permutation(count)]


def of_one_length(batches: list[NDArray[np.intp]]) -> list[NDArray[np.intp]]:
    """Dealt batches differ by one sample at most. A short one borrows a sample that it lacks from the one before."""
    length = max(map(len, batches))
    return [
        batch if batch.size == length else np.r_[batch, batches[at - 1][~np.isin(batches[at - 1], batch)][0]]
        for at, batch in enumerate(batches)
    ]
