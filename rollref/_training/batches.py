"""Batches that hold both classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._batch import as_column, require_classes, whole_number
from .columns import as_ignore_index, read_labels

Rows = NDArray[np.intp]


def stratified_batches(
    labels: ArrayLike,
    batch_size: int,
    *,
    rng: np.random.Generator | int | None = None,
    ignore_index: float | None = None,
) -> list[Rows]:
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
    ignore_index : float, optional
        Samples with this label, which may be NaN, are in neither class. They are spread over the batches too.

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
    strata = as_strata(labels, ignore_index)
    return dealt(strata, batch_count(strata, batch_size), np.random.default_rng(rng))


class Strata(NamedTuple):
    """The rows of each class, and those in neither. An ignored row is still trained on, for its other labels."""

    positive: Rows
    negative: Rows
    ignored: Rows


def as_strata(labels: ArrayLike, ignore_index: float | None) -> Strata:
    positive, known = read_labels(as_column("labels", labels).ravel(), as_ignore_index(ignore_index))
    if known is None:
        known = np.ones(positive.size, bool)
    require_classes(positive[known], rows=positive.size)
    return Strata(np.flatnonzero(positive), np.flatnonzero(known & ~positive), np.flatnonzero(~known))


def labels_of(strata: Strata, ignore_index: int) -> NDArray[np.int8]:
    """The inverse of `as_strata`."""
    labels = np.zeros(sum(map(len, strata)), np.int8)
    labels[strata.positive], labels[strata.ignored] = 1, ignore_index
    return labels


def batch_count(strata: Strata, batch_size: int) -> int:
    """The fewest batches of at most `batch_size` that hold every sample, with room for a class that is reused."""
    rare, common = sorted((strata.positive.size, strata.negative.size))
    ignored = strata.ignored.size
    size = whole_number("batch_size", batch_size, least=3 if ignored else 2)
    # The samples that must fit, and their room in a batch, if no class, the rare class or both classes are reused.
    demands = (rare + common + ignored, size), (common + ignored, size - 1), (ignored, size - 2)
    return max(-(-samples // room) for samples, room in demands if samples)


def dealt(strata: Strata, count: int, rng: np.random.Generator) -> list[Rows]:
    """The strata, shuffled and dealt in turn into `count` hands. A class that is too small to reach all is reused."""
    rare, common = sorted((rng.permutation(strata.positive), rng.permutation(strata.negative)), key=len)
    rare, common = (np.resize(members, max(members.size, count)) for members in (rare, common))
    # With the ignored rows in the middle, each of the sums in `batch_count` is a run of cards, and so is dealt evenly.
    in_turn = np.concatenate([rare, rng.permutation(strata.ignored), common])
    return [rng.permutation(in_turn[start::count]) for start in rng.permutation(count)]


def shares(strata: Strata, count: int) -> list[Strata]:
    """`count` stratified parts of the data, which together have every sample. No user's seed can change them."""
    stratum_of = np.empty(sum(map(len, strata)), np.int8)
    for k, rows in enumerate(strata):
        stratum_of[rows] = k
    hands = dealt(strata, count, np.random.default_rng(0))  # shuffled, so that no share follows a pattern in the rows
    return [Strata(*(hand[stratum_of[hand] == k] for k in range(len(strata)))) for hand in hands]


def longest_batch(strata: Strata, count: int) -> int:
    """Of those that `dealt` makes."""
    cards = max(strata.positive.size, count) + max(strata.negative.size, count) + strata.ignored.size
    return -(-cards // count)


def of_length(batches: list[Rows], length: int) -> list[Rows]:
    """A short batch borrows samples that it lacks: from the batch before, or failing that from the first rows."""
    filled = []
    for at, batch in enumerate(batches):
        lenders = batches[at - 1], np.arange(length)
        for lender in lenders:
            if batch.size < length:
                batch = np.r_[batch, lender[~np.isin(lender, batch)][: length - batch.size]]
        filled.append(batch)
    return filled
