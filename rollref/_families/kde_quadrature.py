"""Where the trapezoid rule for a KDE's exact AOC puts its nodes.

The integrand holds the narrower class's density, of bandwidth h. It is analytic within pi h of the axis, so a step of
at most 0.4 h is exact to rounding. Only islands around that class's scores are visited, which keeps a narrow
bandwidth affordable.

A score that lies d of the wider bandwidths from the other class has a gradient of about e^-d, and that comes from
the whole stretch between the two. The narrow density falls by e^-x over x of its own bandwidths. So an island must
reach d bandwidths further towards such a score, for every entry to be right relative to itself.

A lone value that the other class's kernels do not reach has no gradient, and the other CDF is constant across it. One
node then holds its whole mass.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._batch import Floats
from .._numerics.cells import WIDTH, Cells
from .._numerics.sorting import nearest
from .protocol import Thresholds

_STEP = 0.4  # bandwidths; the rule's error is about exp(-2 pi^2 / 0.4), which is 4e-22
_STEP_BITS = 5  # so few that the step's multiples are exact
_TAIL = 32  # bandwidths; what lies beyond them is e^-32, or 1e-14, of one pair's part
_UNDERFLOW = 800  # bandwidths, beyond which a kernel is 0, unless it is narrower than 1
_LONE_STEP = 4  # bandwidths: one over the kernel's peak
_NODES_AT_ONCE = 2**16


def trapezoid_nodes(narrow: Cells, wide: Cells) -> Iterator[tuple[Thresholds, float]]:
    """The nodes, some at a time, and the step. Each is anchored at its island's first score."""
    fraction, exponent = math.frexp(_STEP * narrow.bandwidth)
    step = math.ldexp(math.floor(fraction * 2**_STEP_BITS), exponent - _STEP_BITS)
    firsts, lasts = narrow.scores[narrow.edges[:-1]], narrow.scores[narrow.edges[1:] - 1]  # of each cell
    down, up, unreached = _reaches(narrow, wide)

    breaks = np.flatnonzero(firsts[1:] - lasts[:-1] > up[:-1] + down[1:] + 2 * step)
    starts, stops = np.append(0, breaks + 1), np.append(breaks, firsts.size - 1)  # each island's first and last cell
    lone = (firsts[starts] == lasts[stops]) & unreached[starts]
    if lone.any():
        yield Thresholds(firsts[starts[lone]], np.zeros(lone.sum())), _LONE_STEP * narrow.bandwidth
    starts, stops = starts[~lone], stops[~lone]
    before = np.ceil(down[starts] / step)  # nodes before the island's first score
    after = np.ceil((lasts[stops] - firsts[starts] + up[stops]) / step)
    ends = np.append(0.0, np.cumsum(before + after))
    for start in range(0, int(ends[-1]), _NODES_AT_ONCE):
        index = np.arange(start, min(start + _NODES_AT_ONCE, ends[-1]))
        island = ends.searchsorted(index, "right") - 1
        yield Thresholds(firsts[starts[island]], (index - ends[island] - before[island]) * step), step


def _reaches(narrow: Cells, wide: Cells) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """How far the nodes must reach below and above each of the narrow class's cells, and which the wide class misses.

    A cell's first score stands for all of them, which costs a margin of one cell's width for each class.
    """
    own, others = narrow.scores[narrow.edges[:-1]], wide.scores[wide.edges[:-1]]
    horizon = (_UNDERFLOW + max(-math.log(wide.bandwidth), 0)) * wide.bandwidth
    to_others, to_own = np.abs(nearest(others, own) - own), np.abs(nearest(own, others) - others)
    # In each gap between the narrow cells, and past their two ends, the other class's score that is furthest from them.
    furthest = np.zeros(own.size + 1)
    np.maximum.at(furthest, own.searchsorted(others), np.where(to_own < horizon, to_own, 0))
    unreached = to_others >= horizon
    depths = np.maximum(np.where(unreached, 0, to_others), [furthest[:-1], furthest[1:]]) / wide.bandwidth
    margin = _TAIL + math.log(narrow.scores.size * wide.scores.size) + 2 * WIDTH
    down, up = narrow.bandwidth * (margin + depths)
    return down, up, unreached
