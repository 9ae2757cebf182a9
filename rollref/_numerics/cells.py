"""Condense sorted scores into a few weighted nodes that give the same kernel sums.

A cell is a run of scores at most 2 bandwidths wide. The logistic kernel's poles lie pi bandwidths off the real axis,
so on a cell it equals its interpolant through 20 Chebyshev points, to rounding (the error falls 6.4-fold a point) and
relative to itself, far tails included. A sum over a crowded cell's scores is therefore a weighted sum over 20 nodes,
and a gradient known at the nodes is known at the scores. In a cell of 20 scores or fewer the nodes are the scores.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .jit import fused_helper, helper, kernel, vector_helper

WIDTH = 2.0
_ORDER = 20
CHUNK = 512  # scores per pass of the Chebyshev recurrence: three such arrays fit the first-level cache

_ODD = 2 * np.arange(_ORDER) + 1
_POINTS = np.cos(_ODD * np.pi / (2 * _ORDER))
# Row k takes values at the points to the coefficient of T_k. The angle is reduced in integers, where that is exact.
_TO_SERIES = np.cos(np.outer(np.arange(_ORDER), _ODD) % (4 * _ORDER) * np.pi / (2 * _ORDER)) * (2 / _ORDER)
_TO_SERIES[0] /= 2
_TO_WEIGHTS = _TO_SERIES.T.copy()


class Cells(NamedTuple):
    """Cell c holds scores[edges[c]:edges[c + 1]] and nodes starts[c]:starts[c + 1]. Its origin is its first score.

    Distances d, in bandwidths, are stored as exp(-d/2), which keeps exp out of the kernel sums. `fall` is that from a
    node to its cell's origin, and `hop[c]` that between the origins of cells c - 1 and c (0 past either end).

    Under sample weights, each score counts as its number of `copies`, and `passed[c]` is the sum of those below edge c,
    with its rounding error. Without weights both are empty.
    """

    scores: Floats
    bandwidth: float
    edges: NDArray[np.uint32]
    starts: NDArray[np.uint32]
    weights: Floats
    fall: Floats
    hop: Floats
    copies: Floats = np.empty(0)
    passed: Floats = np.empty((0, 2))


def condense(scores: Floats, bandwidth: float) -> Cells:
    edges, starts = np.empty(scores.size + 1, np.uint32), np.empty(scores.size + 1, np.uint32)
    count, nodes = partition(scores, WIDTH * bandwidth, edges, starts)
    edges, starts = edges[: count + 1].copy(), starts[: count + 1].copy()
    decays = np.empty(nodes + count + 1)
    cells = Cells(scores, bandwidth, edges, starts, np.empty(nodes), decays[:nodes], decays[nodes:])
    place_nodes(cells, np.empty((4, CHUNK)))
    np.exp(decays, out=decays)  # NumPy's exp is vectorised and Numba's is not, which tells when every score is a node
    return cells


def most_nodes(size: int, span: float, bandwidth: float) -> int:
    """For so many scores within that span. Cells start over a cell's width apart, and one more allows for rounding."""
    return int(min(size, _ORDER * (span / (WIDTH * bandwidth) + 2)))


@kernel
def partition(scores: Floats, width: float, edges: NDArray[np.uint32], starts: NDArray[np.uint32]) -> tuple[int, int]:
    """Fill in the last two arguments, and count the cells and the nodes."""
    count = first = nodes = 0
    edges[0] = starts[0] = 0
    while first < scores.size:
        stop = first + 1
        for stride in (64, 8, 1):
            while stop + stride <= scores.size and scores[stop + stride - 1] - scores[first] <= width:
                stop += stride
        nodes += 1 if scores[stop - 1] == scores[first] else min(stop - first, _ORDER)
        count += 1
        edges[count], starts[count] = stop, nodes
        first = stop
    return count, nodes


@kernel
def place_nodes(cells: Cells, scratch: Floats) -> None:
    """Fill in `weights`, and the logarithms of `fall` and `hop`."""
    scores, bandwidth, edges, starts, weights, fall, hop, copies, _ = cells
    sums = scratch[3][:_ORDER]
    hop[0] = hop[-1] = -math.inf
    for c in range(edges.size - 1):
        first, stop, node = int(edges[c]), int(edges[c + 1]), int(starts[c])
        span = scores[stop - 1] - scores[first]
        if c > 0:
            hop[c] = (scores[edges[c - 1]] - scores[first]) / (2 * bandwidth)
        if span == 0:
            weights[node], fall[node] = vector_sum(copies[first:stop]) if copies.size else float(stop - first), 0.0
        elif stop - first <= _ORDER:
            for j in range(stop - first):
                weights[node + j] = copies[first + j] if copies.size else 1.0
                fall[node + j] = (scores[first] - scores[first + j]) / (2 * bandwidth)
        else:
            _chebyshev_sums(scores[first:stop], copies[first:stop], scratch, sums)
            _multiply(_TO_WEIGHTS, sums, weights[node:])
            for j in range(sums.size):
                fall[node + j] = -(1 + _POINTS[j]) * span / (4 * bandwidth)


@helper
def _chebyshev_sums(cell: Floats, copies: Floats, scratch: Floats, sums: Floats) -> None:
    """Set sums[k] to the sum of T_k(x) over the cell's scores, mapped to x in [-1, 1], and their copies."""
    x, even, odd = scratch[0], scratch[1], scratch[2]
    for k in range(sums.size):
        sums[k] = 0.0
    first, span = cell[0], cell[-1] - cell[0]
    for start in range(0, cell.size, CHUNK):
        chunk = cell[start : start + CHUNK]
        for i in range(chunk.size):
            x[i] = 2 * ((chunk[i] - first) / span) - 1
            even[i], odd[i] = 1.0, x[i]
        own_copies = copies[start : start + CHUNK]
        for i in range(own_copies.size):  # the recurrence is linear, so it carries the weights along
            even[i], odd[i] = own_copies[i], own_copies[i] * x[i]
        for k in range(0, sums.size, 2):
            even_sum, odd_sum = _sum_and_advance(chunk.size, x, even, odd)
            sums[k] += even_sum
            sums[k + 1] += odd_sum


@vector_helper
def _sum_and_advance(size: int, x: Floats, even: Floats, odd: Floats) -> tuple[float, float]:
    """Sum T_k and T_(k+1), then move both on by two, through T_(k+1) = 2 x T_k - T_(k-1)."""
    even_sum = odd_sum = 0.0
    for i in range(size):
        even_sum += even[i]
        odd_sum += odd[i]
        twice = 2 * x[i]
        higher = twice * odd[i] - even[i]
        even[i], odd[i] = higher, twice * higher - odd[i]
    return even_sum, odd_sum


@vector_helper
def vector_sum(terms: Floats) -> float:
    total = 0.0
    for i in range(terms.size):
        total += terms[i]
    return total


def add_interpolated(cells: Cells, at_nodes: Floats, positions: NDArray[np.uint32], sign: float, out: Floats) -> None:
    """Carry a non-negative sum of kernels from the nodes to the scores, and add sign times it to out[positions]."""
    interpolate(cells, at_nodes, positions, sign, np.empty((3, CHUNK)), out)


@kernel
def interpolate(
    cells: Cells, at_nodes: Floats, positions: NDArray[np.uint32], sign: float, scratch: Floats, out: Floats
) -> None:
    """A weighted score gets the sum of its copies' values."""
    scores, edges, starts, copies = cells.scores, cells.edges, cells.starts, cells.copies
    series, x, values = scratch[0], scratch[1], scratch[2]
    for c in range(edges.size - 1):
        first, stop, node = int(edges[c]), int(edges[c + 1]), int(starts[c])
        span = scores[stop - 1] - scores[first]
        if span == 0 or stop - first <= _ORDER:
            for j in range(stop - first):
                value = at_nodes[node + j if span else node]
                out[positions[first + j]] += sign * (value * copies[first + j] if copies.size else value)
            continue
        _multiply(_TO_SERIES, at_nodes[node:], series)
        for start in range(first, stop, CHUNK):
            chunk, targets = scores[start : min(start + CHUNK, stop)], positions[start:]
            for i in range(chunk.size):
                x[i] = 2 * ((chunk[i] - scores[first]) / span) - 1
            _clenshaw(chunk.size, series, x, values)
            own_copies = copies[start : start + chunk.size]
            for i in range(own_copies.size):
                values[i] *= own_copies[i]
            for i in range(chunk.size):
                # Among subnormal numbers rounding can dip below zero, which would break sign correctness.
                out[targets[i]] += sign * max(values[i], 0.0)


@fused_helper
def _clenshaw(size: int, series: Floats, x: Floats, values: Floats) -> None:
    """sum_k series[k] T_k(x), by Clenshaw's recurrence."""
    for i in range(size):
        ahead = behind = 0.0
        for k in range(_ORDER - 1):
            ahead, behind = (series[_ORDER - 1 - k] - behind) + 2 * x[i] * ahead, ahead
        values[i] = (series[0] - behind) + x[i] * ahead


@vector_helper
def _multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        out[i] = total
