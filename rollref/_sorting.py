"""Sort each class and remember where its scores came from.

`np.argsort` would be most of the time of a loss. So we radix-sort integers that hold a sample's label, its score in
single precision and its position, then mend the few pairs that single precision could not tell apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._batch import Batch, Floats
from ._jit import helper, kernel
from ._moments import exact_origin

_Keys = NDArray[np.int64]  # from the top: the label, 32 bits of score, 31 bits of position
_FITS_CACHE = 2**17


class SortedClass(NamedTuple):
    """A class's scores in ascending order, and the position of each in the batch."""

    scores: Floats
    positions: NDArray[np.uint32]


def sort_classes(batch: Batch) -> tuple[SortedClass, SortedClass]:
    n, origin = batch.scores.size, exact_origin(batch.low, batch.high)
    keys, spare, positions = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.uint32)
    scale = 1e38 / max(batch.high - origin, origin - batch.low, 1e-270)  # to use all of single precision's range
    _round(batch.scores, origin, scale, positions.view(np.float32))
    _radix_sort(positions, batch.positive, spare, keys, np.empty((2, 2**13), np.uint32))
    scores = spare.view(np.float64)
    _unpack(keys, batch.scores, positions, scores)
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
def _round(scores: Floats, origin: float, scale: float, out: NDArray[np.float32]) -> None:
    for i in range(scores.size):
        out[i] = (scores[i] - origin) * scale


@kernel
def _radix_sort(
    bits: NDArray[np.uint32], positive: NDArray[np.bool_], spare: _Keys, out: _Keys, counts: NDArray[np.uint32]
) -> None:
    for i in range(bits.size):
        # Flip every bit of a negative float, and the sign of any other: integers then sort as the floats do.
        ordered = np.int64(bits[i]) ^ (2**32 - 1 if bits[i] >> 31 else 2**31)
        spare[i] = (np.int64(positive[i]) << 63) | (ordered << 31) | i
    if bits.size <= _FITS_CACHE:
        for shift, source, target in (31, spare, out), (42, out, spare), (53, spare, out):
            _counting_sort(source, target, shift, counts[0, : 2**11])
        return
    # Split on the leading bits first, so that the other two passes stay in the cache.
    _counting_sort(spare, out, 51, counts[0])
    start = 0
    for stop in counts[0]:
        part = out[start:stop]
        if part.size > 1:
            _counting_sort(part, spare, 31, counts[1, : 2**10])
            _counting_sort(spare[: part.size], part, 41, counts[1, : 2**10])
        start = stop


@helper
def _counting_sort(source: _Keys, target: _Keys, shift: int, cursor: NDArray[np.uint32]) -> None:
    """A stable sort on the digit at `shift`, in base len(cursor). Leaves in `cursor` where each digit's run ends."""
    mask, total = cursor.size - 1, 0
    for digit in range(cursor.size):
        cursor[digit] = 0
    for key in source:
        cursor[np.uint32((key >> shift) & mask)] += 1
    for digit in range(cursor.size):
        cursor[digit], total = total, total + cursor[digit]
    for key in source:
        slot = np.uint32((key >> shift) & mask)
        target[cursor[slot]] = key
        cursor[slot] += 1


@kernel
def _unpack(keys: _Keys, batch: Floats, positions: NDArray[np.uint32], scores: Floats) -> None:
    for i in range(keys.size):
        positions[i] = keys[i] & (2**31 - 1)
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
