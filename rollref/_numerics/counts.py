"""How many scores lie on either side of a cell's edge, and which edge a rate asks for.

A weighted score counts as several *copies* of itself. Their number need not be whole, but it is at least 1, which is
all that the kernel sums assume of a count. In a gap between scores, a threshold depends on the small difference between
two large counts, so those are kept with their rounding errors.
"""

import math

import numpy as np
from numpy.typing import NDArray

from . import WHOLE_COUNT, Floats
from .cells import Cells
from .error_free import leading_bits, two_product, two_sum
from .jit import helper

_WHOLE_OF_A_TAIL = 1e-4  # the most that WHOLE_COUNT may change a tiny rate by, as among 10^8 scores without weights
# Of a class's heaviest weight. A lighter one counts as this much, which is far below the rounding of any sum, and keeps
# the square of a count from overflowing.
_LIGHTEST = 2.0**-200


@helper
def set_copies(weight_by_slot: Floats, slots: NDArray[np.uint32], copies: Floats) -> None:
    """A class's weights in its sorted order, times the power of two that takes the lightest to between 1 and 2."""
    lightest, heaviest = math.inf, 0.0
    for j in range(copies.size):
        copies[j] = weight_by_slot[slots[j]]
        lightest, heaviest = min(lightest, copies[j]), max(heaviest, copies[j])
    exponent = 1 - math.frexp(max(lightest, heaviest * _LIGHTEST))[1]
    first, second = math.ldexp(1.0, exponent // 2), math.ldexp(1.0, exponent - exponent // 2)  # one could overflow
    for j in range(copies.size):
        copies[j] = max((copies[j] * first) * second, 1.0)


@helper
def count_passed(cells: Cells) -> None:
    """Fill in `passed`."""
    total = lost = cells.passed[0, 0] = cells.passed[0, 1] = 0.0
    for c in range(1, cells.edges.size):
        for copies in cells.copies[cells.edges[c - 1] : cells.edges[c]]:
            total, error = two_sum(total, copies)
            lost += error
        cells.passed[c, 0], cells.passed[c, 1] = total, lost


@helper
def either_side(cells: Cells, edge: int) -> tuple[float, float]:
    """The counts below and above an edge."""
    if not cells.copies.size:
        return float(cells.edges[edge]), float(cells.scores.size - int(cells.edges[edge]))
    above, lost = _copies_above(cells.passed, edge)
    return cells.passed[edge, 0] + cells.passed[edge, 1], above + lost


@helper
def aim(cells: Cells, part: float, whole: float, upper: bool) -> tuple[float, int, float, float, float]:
    """For the threshold that has the share part/whole above it if `upper`, and else below it.

    These are the count that is wanted below it, the edge that comes nearest to that, the count that is then missing
    below, and two scores between which the threshold would lie with no smoothing.
    """
    scores, edges = cells.scores, cells.edges
    if cells.copies.size:
        edge, missing = _nearest_weighted_edge(cells.passed, part, whole, upper)
        nearest = scores[edges[edge] if missing >= 0 else edges[edge] - 1]
        lower = scores[edges[edge] - 1] if missing == 0 else nearest
        return cells.passed[edge, 0] + missing, edge, missing, lower, nearest
    count, excess = _target_count(scores.size, part, whole)
    if upper:
        count, excess = scores.size - count, -excess
    edge = _nearest_edge(edges, count + excess)
    lower, higher = scores[count - 1 if excess <= 0 else count], scores[count - 1 if excess < 0 else count]
    return count + excess, edge, (count - int(edges[edge])) + excess, lower, higher


@helper
def _target_count(n: int, part: float, whole: float) -> tuple[int, float]:
    """n * part / whole as the nearest integer and the remainder, which a plain product would get wrong when small."""
    count = int(n * part / whole + 0.5)
    head = leading_bits(part)
    excess = ((n * head - count * whole) + n * (part - head)) / whole
    return count, 0.0 if 0 < count < n and abs(excess) <= WHOLE_COUNT * n else excess


@helper
def _nearest_edge(edges: NDArray[np.uint32], count: float) -> int:
    low, high = 0, edges.size - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if edges[middle] <= count else (low, middle)
    return low if count - edges[low] < edges[high] - count else high


@helper
def _nearest_weighted_edge(passed: Floats, part: float, whole: float, upper: bool) -> tuple[int, float]:
    """And the count that is missing below it. A rate that is close enough to an edge's is that edge's."""
    low, high = 0, len(passed) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _missing(passed, middle, part, whole, upper) >= 0 else (low, middle)
    at_low, at_high = _missing(passed, low, part, whole, upper), _missing(passed, high, part, whole, upper)
    edge, missing = (low, at_low) if at_low < -at_high else (high, at_high)
    close = min(WHOLE_COUNT, _WHOLE_OF_A_TAIL * min(part, whole - part) / whole) * passed[-1, 0]
    return edge, 0.0 if abs(missing) <= close else missing


@helper
def _missing(passed: Floats, edge: int, part: float, whole: float, upper: bool) -> float:
    tail, tail_lost = _copies_above(passed, edge) if upper else (passed[edge, 0], passed[edge, 1])
    wanted, wanted_error = two_product(passed[-1, 0], part)
    found, found_error = two_product(tail, whole)
    errors = (wanted_error - found_error) + (passed[-1, 1] * part - tail_lost * whole)
    short_in_the_tail = ((wanted - found) + errors) / whole
    return -short_in_the_tail if upper else short_in_the_tail


@helper
def _copies_above(passed: Floats, edge: int) -> tuple[float, float]:
    above, error = two_sum(passed[-1, 0], -passed[edge, 0])
    return above, error + (passed[-1, 1] - passed[edge, 1])
