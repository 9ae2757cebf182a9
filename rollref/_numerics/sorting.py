"""Sort each class, and carry values back to the order of the batch.

`np.argsort` would be most of the time of a loss, and on a large batch so would following its indices all over memory.
So we move in two steps, each of which stays in the cache. Scores are dealt, in order, into groups by their label and
leading bits; a score's place among the groups is its slot. Each group is then radix-sorted on the next bits, and
the few pairs that those cannot tell apart are mended afterwards.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .jit import helper, kernel
from .moments import exact_origin

Indices = NDArray[np.uint32]
_FEW = 2**11  # up to here NumPy's argsort costs little, and a first call has over a second less to compile
_FITS_CACHE = 2**17


class SortedClass(NamedTuple):
    """A class's scores in ascending order, and the slot of each."""

    scores: Floats
    slots: Indices


def sort_classes(
    given: Floats, positive: NDArray[np.bool_], low: float, high: float, room: Floats | None = None
) -> tuple[tuple[SortedClass, SortedClass], Indices]:
    """The two classes, and each sample's slot in the order of the batch. They go in any `room`, of shape (2, n)."""
    n = given.size
    if room is None:
        scores, slots, sorted_slots = np.empty(n), np.empty(n, np.uint32), np.empty(n, np.uint32)
    else:
        indices = room[1].view(np.uint32)
        scores, slots, sorted_slots = room[0], indices[:n], indices[n:]
    if n <= _FEW:
        split = _part_classes(given, positive, given.argsort(), scores, sorted_slots, slots)
        return (
            SortedClass(scores[:split], sorted_slots[:split]),
            SortedClass(scores[split:], sorted_slots[split:]),
        ), slots
    origin = exact_origin(low, high)
    scale = 1e38 / max(high - origin, origin - low, 1e-270)  # to use all of single precision's range
    leading = 9 if n <= _FITS_CACHE else 12  # the sign and the exponent, and for more groups some of the fraction
    ends = np.empty(2 << leading, np.uint32)
    largest = _deal(given, positive, origin, scale, leading, ends, slots, scores)
    keys, spare = np.empty(largest, np.int64), np.empty(largest, np.int64)
    cursor = np.empty(2 ** ((32 - leading) // 2), np.uint32)
    _sort_groups(scores, sorted_slots, ends, origin, scale, leading, cursor, keys, spare, spare.view(np.float64))
    split = int(ends[ends.size // 2 - 1])
    classes = SortedClass(scores[:split], sorted_slots[:split]), SortedClass(scores[split:], sorted_slots[split:])
    for part in classes:
        if not _mend(*part):
            order = part.scores.argsort()
            part.scores[:], part.slots[:] = part.scores[order], part.slots[order]
    return classes, slots


@kernel
def scatter_add(values: Floats, positions: NDArray[np.integer], factor: float, out: Floats) -> None:
    """out[positions] += factor * values, with no temporary array."""
    for i in range(values.size):
        out[positions[i]] += factor * values[i]


@kernel
def take(values: Floats, positions: Indices, out: Floats) -> None:
    """out = values[positions], without the 64-bit copy of the positions that NumPy would make."""
    for i in range(positions.size):
        out[i] = values[positions[i]]


@kernel
def _part_classes(
    given: Floats,
    positive: NDArray[np.bool_],
    order: NDArray[np.intp],
    scores: Floats,
    sorted_slots: Indices,
    slots: Indices,
) -> int:
    """Fill in the last three arguments, negatives first, and count the negatives. A sample's slot is its position."""
    negatives = 0
    for i in range(given.size):
        slots[i] = i
        negatives += not positive[i]
    next_negative, next_positive = 0, negatives
    for i in order:
        at = next_positive if positive[i] else next_negative
        scores[at], sorted_slots[at] = given[i], i
        next_negative, next_positive = next_negative + (not positive[i]), next_positive + positive[i]
    return negatives


@kernel
def _deal(
    scores: Floats,
    positive: NDArray[np.bool_],
    origin: float,
    scale: float,
    leading: int,
    ends: Indices,
    slots: Indices,
    grouped: Floats,
) -> int:
    """Fill in the last three arguments, and return the size of the largest group."""
    for i in range(scores.size):
        slots[i] = (np.int64(positive[i]) << leading) | (_key(scores[i], origin, scale) >> (32 - leading))
    largest = _run_starts(slots, 0, ends)
    for i in range(scores.size):
        group = slots[i]
        slots[i] = slot = ends[group]
        grouped[slot], ends[group] = scores[i], slot + 1
    return largest


@kernel
def _sort_groups(
    scores: Floats,
    slots: Indices,
    ends: Indices,
    origin: float,
    scale: float,
    leading: int,
    cursor: Indices,
    keys: NDArray[np.int64],
    spare: NDArray[np.int64],
    unsorted: Floats,
) -> None:
    """Sort each group on its next two digits. The last four arguments are scratch, and the last two share memory."""
    start = 0
    for g in range(ends.size):
        size = int(ends[g]) - start
        if size == 0:
            continue
        digit = 1
        while 4**digit < 32 * size and 2 << digit <= cursor.size:  # enough that few scores agree in both digits
            digit += 1
        group, runs, source, target = scores[start:], cursor[: 1 << digit], keys[:size], spare[:size]
        for j in range(size):
            source[j] = (_key(group[j], origin, scale) << 31) | j
        for place in range(2):
            shift = 63 - leading - (2 - place) * digit
            _run_starts(source, shift, runs)
            for j in range(size):
                run = np.uint32((source[j] >> shift) & (runs.size - 1))
                target[runs[run]] = source[j]
                runs[run] += 1
            source, target = target, source
        for j in range(size):
            unsorted[j] = group[j]
        for j in range(size):
            was = keys[j] & (2**31 - 1)
            group[j], slots[start + j] = unsorted[was], start + was
        start += size


@helper
def _key(score: float, origin: float, scale: float) -> int:
    """32 bits that sort as the score does: those of a float32, all flipped if it is negative and else just the sign."""
    bits = np.int64(np.float32((score - origin) * scale).view(np.uint32))
    return bits ^ (2**32 - 1 if bits >> 31 else 2**31)  # type: ignore[return-value]


@helper
def _run_starts(keys: NDArray[np.integer], shift: int, starts: Indices) -> int:
    """Where the run of each digit at `shift`, in base len(starts), would start. Returns the longest run."""
    total = longest = 0
    for run in range(starts.size):
        starts[run] = 0
    for key in keys:
        starts[np.uint32((key >> shift) & (starts.size - 1))] += 1
    for run in range(starts.size):
        count, starts[run] = int(starts[run]), total
        total, longest = total + count, max(longest, count)
    return longest


@kernel
def _mend(scores: Floats, slots: Indices) -> bool:
    """Insertion sort, abandoned (False) once it is clear that the scores were not nearly in order."""
    moves = 8 * scores.size
    for i in range(1, scores.size):
        j = i
        while j > 0 and scores[j - 1] > scores[j]:
            scores[j - 1], scores[j] = scores[j], scores[j - 1]
            slots[j - 1], slots[j] = slots[j], slots[j - 1]
            j -= 1
            moves -= 1
            if moves < 0:
                return False
    return True


def nearest(ordered: Floats, points: Floats) -> Floats:
    """The sorted number that is nearest to each point."""
    after, before = (ordered[np.clip(ordered.searchsorted(points) - side, 0, ordered.size - 1)] for side in (0, 1))
    return np.where(abs(after - points) < abs(before - points), after, before)
