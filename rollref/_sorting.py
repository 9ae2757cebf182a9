"""Sort each class and remember where its scores came from.

`np.argsort` is several times slower than `np.sort`, and would be most of the time of a loss. So we sort integers that
hold a sample's label, the leading bits of its score and its position, then mend the few pairs that the dropped bits
would have told apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._batch import Batch, Floats
from ._jit import kernel
from ._moments import exact_origin


class SortedClass(NamedTuple):
    """A class's scores in ascending order, and the position of each in the batch."""

    scores: Floats
    positions: NDArray[np.uint32]


def sort_classes(batch: Batch) -> tuple[SortedClass, SortedClass]:
    n = batch.scores.size
    mask = (1 << (n - 1).bit_length()) - 1
    keys = (batch.scores - exact_origin(batch.low, batch.high)).view(np.int64)
    _pack(keys, batch.positive, mask)
    keys.sort()
    positions, scores = np.empty(n, np.uint32), keys.view(np.float64)
    _unpack(keys, mask, batch.scores, positions, scores)
    split = n - np.count_nonzero(batch.positive)
    classes = SortedClass(scores[:split], positions[:split]), SortedClass(scores[split:], positions[split:])
    for part in classes:
        if not _mend(*part):
            order = part.scores.argsort()
            part.scores[:], part.positions[:] = part.scores[order], part.positions[order]
    return classes


@kernel
def scatter_add(values: Floats, positions: NDArray[np.integer], factor: float, out: Floats) -> None:
    """out[positions] += factor * values, with no temporary array."""
    for i in range(values.size):
        out[positions[i]] += factor * values[i]


@kernel
def _pack(keys: NDArray[np.int64], positive: NDArray[np.bool_], mask: int) -> None:
    for i in range(keys.size):
        # Flipping a negative float's magnitude bits makes the integers' order that of the floats.
        ordered = keys[i] ^ ((keys[i] >> 63) & (2**63 - 1))
        keys[i] = (((ordered >> 1) + (2**62 if positive[i] else -(2**62))) & ~mask) | i


@kernel
def _unpack(keys: NDArray[np.int64], mask: int, batch: Floats, positions: NDArray[np.uint32], scores: Floats) -> None:
    """`scores` may share its memory with `keys`."""
    for i in range(keys.size):
        positions[i] = keys[i] & mask
    for i in range(keys.size):
        scores[i] = batch[positions[i]]


@kernel
def _mend(scores: Floats, positions: NDArray[np.uint32]) -> bool:
    """Insertion sort, abandoned (False) once it is clear that the scores were not nearly in order."""
    moves = 8 * scores.size
    for i in range(1, scores.size):
        j = i
        while j > 0 and scores[j - 1] > scores[j]:
            scores[j - 1], scores[j] = scores[j], scores[j - 1]
            positions[j - 1], positions[j] = positions[j], positions[j - 1]
            j -= 1
            moves -= 1
            if moves < 0:
                return False
    return True
