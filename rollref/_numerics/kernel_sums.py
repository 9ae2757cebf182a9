"""Sums of sigmoid kernels at thresholds, and the solver that finds the thresholds (sec:roll-kde-forward).

With z = (t - s)/h, the thesis's F(t) is the mean of sigmoid(z). Summed as written it is flat across a gap between
scores, and 1 - F has no digits in a far tail. So we split the cells near t and count the scores on the left whole:

    n F(t) = (scores on the left) - sum_left sigmoid(-z) + sum_right sigmoid(z)

On either side a term is e/(1 + e), with e = exp(-|z|) a product: `closeness`, from t to the origin of the cell
beside the split, times `near` squared, from that origin to the node. Sums leave the closeness out of their numerators,
so they keep their digits when it underflows. Side 0 is the left and side 1 the right. Under sample weights, a score
counts as several copies of itself, and n is their total.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .cells import Cells
from .counts import aim, either_side
from .error_free import leading_bits, two_sum
from .jit import fused_helper, helper, kernel, vector_helper

_FAR = 2000.0  # bandwidths; exp(-_FAR) is 0 even after division by the narrowest bandwidth
_REMOTE = 1e100  # bandwidths; distances are kept up to this, as the nearer side of a gap takes the shares
_NEGLIGIBLE = 1e-9  # over n: the `near` below which all n scores add less than rounding, even with t past the split
_HALLEY_DONE = 5e-6  # the cube of a step this small is below rounding
_HALLEY_TRIES = 20  # after this many, only halve, which is sure to end


class ThresholdPositions(NamedTuple):
    """Threshold r lies depth[r] + beyond[r, side] bandwidths from the origins of cells split[r] - 1 and split[r].

    Shares of the gradient depend on the difference between the two sides, which a deep gap would round away if that
    sum were formed. mass[r] is the sum of sigmoid'(z) over the scores, in units of exp(-depth[r]).
    """

    split: NDArray[np.int64]
    depth: Floats
    beyond: Floats
    mass: Floats


def solve(
    cells: Cells, parts: Floats, whole: float, upper: bool, halley: bool
) -> tuple[Floats, Floats, ThresholdPositions]:
    """Thresholds anchor + offset with mass parts/whole above them if `upper`, else below, and where they lie."""
    anchors, offsets, positions = np.empty(parts.size), np.empty(parts.size), _empty_positions(parts.size)
    solve_into(cells, parts, whole, upper, halley, np.empty(cells.weights.size), anchors, offsets, positions)
    return anchors, offsets, positions


def read(cells: Cells, anchors: Floats, offsets: Floats) -> tuple[Floats, Floats, Floats, ThresholdPositions]:
    """F, 1 - F and the density at the thresholds anchors + offsets, and where they lie."""
    found, positions = np.empty((3, anchors.size)), _empty_positions(anchors.size)
    read_into(cells, anchors, offsets, np.empty(cells.weights.size), found, positions)
    return found[0], found[1], found[2], positions


def weighted_shares(cells: Cells, positions: ThresholdPositions, weights: Floats) -> Floats:
    """sum_r weights[r] * share_r at each node, where share = sigmoid'(z) / sum sigmoid'(z) (eq:kde-grad-combined)."""
    total = np.zeros(cells.weights.size)
    add_shares(cells, positions, weights, np.empty(weights.size), np.empty(total.size), total)
    return total


def mean_z(cells: Cells, positions: ThresholdPositions) -> Floats:
    """sum share * z at each threshold, which is dt/dh at a fixed level (eq:bandwidth-freeze-tau)."""
    result = np.zeros(positions.split.size)
    _add_mean_z(cells, positions, np.empty(cells.weights.size), np.empty(cells.weights.size), result)
    return result


def _empty_positions(size: int) -> ThresholdPositions:
    return ThresholdPositions(np.empty(size, np.int64), np.empty(size), np.empty((size, 2)), np.empty(size))


@kernel
def solve_into(
    cells: Cells,
    parts: Floats,
    whole: float,
    upper: bool,
    halley: bool,
    near: Floats,
    anchors: Floats,
    offsets: Floats,
    out: ThresholdPositions,
) -> None:
    scores, h, edges = cells.scores, cells.bandwidth, cells.edges
    n, last = either_side(cells, 0)[1], edges.size - 1
    reached = slope = 0.0
    for r in range(parts.size):
        # `missing` is what the tails must add to the scores on the left of the split.
        target, split, missing, lower, higher = aim(cells, parts[r], whole, upper)
        left, right = scores[edges[max(split - 1, 0)]], scores[edges[min(split, last - 1)]]
        gap = min(right - left, 2 * _FAR * h) / h if 0 < split < last else 2 * _FAR

        # Start within a few bandwidths of the root, at a point that is known exactly.
        if missing == 0:  # the two tails balance, near the middle of the gap
            depth, to_left, to_right = gap / 2, 0.0, 0.0
            anchor, offset = two_sum(left / 2, right / 2)
        else:  # one cell's tail must hold |missing|, which it does about -log|missing| bandwidths away
            depth = float(int(max(min(-math.log(abs(missing)), gap / 2), 0.0)))
            to_left, to_right = (gap - 2 * depth, 0.0) if missing > 0 else (0.0, gap - 2 * depth)
            move, head = -math.copysign(depth, missing), leading_bits(h)
            anchor, offset = two_sum(right if missing > 0 else left, move * head)
            offset += move * (h - head)
            missing = missing * math.exp(depth / 2) * math.exp(depth / 2)

        # Guess by a Newton step from the last threshold if that is near, and else by the empirical quantile.
        if abs(target - reached) < slope:
            guess = ((anchors[r - 1] - anchor) + offsets[r - 1]) / h + (target - reached) / slope
        else:
            guess = ((lower - anchor) + (higher - anchor)) / (2 * h)
        guess = min(max(guess, -3.0), 3.0) if depth < 2 else 0.0
        if r == 0 or split != out.split[r - 1]:
            sides = _gather(cells, split, 0, _NEGLIGIBLE / n, near), _gather(cells, split, 1, _NEGLIGIBLE / n, near)
        u, out.mass[r] = _balance(sides, depth, to_left, to_right, missing, guess, n, halley)
        anchors[r], offsets[r] = anchor, offset + u * h
        reached, slope = target, out.mass[r] * math.exp(-depth)
        out.split[r], out.depth[r], out.beyond[r, 0], out.beyond[r, 1] = split, depth, to_left + u, to_right - u


@helper
def _balance(
    sides: tuple[tuple[Floats, Floats], tuple[Floats, Floats]],
    depth: float,
    to_left: float,
    to_right: float,
    missing: float,
    u: float,
    n: float,
    halley: bool,
) -> tuple[float, float]:
    """The move u, in bandwidths, at which (right tails) - (left tails) = missing, and the mass there.

    One bracketed loop serves both solvers. Halley's step is taken on log(gain/loss), the two sides of the equation
    with every term positive, because that is linear in u across a gap and along a tail. All is in units of exp(-depth).
    """
    high = 4 + math.log(2 * n)  # so far from the start, one score's tail outweighs all n on the other side
    low, unit, tries = -high, math.exp(-depth), _HALLEY_TRIES if halley else 0
    while True:
        loss, loss_1, loss_2, loss_3 = _tail_sums(sides[0], math.exp(-to_left - u), unit)
        gain, gain_1, gain_2, gain_3 = _tail_sums(sides[1], math.exp(u - to_right), unit)
        loss, gain = loss + max(missing, 0.0), gain + max(-missing, 0.0)
        low, high = (u, high) if gain < loss else (low, u)
        if high - low < 2.3e-16 * max(abs(u), 0.5):
            return u, gain_1 + loss_1
        step = math.inf
        if tries > 0:
            tries -= 1
            value, slope = math.log(gain / loss), gain_1 / gain + loss_1 / loss
            curve = (gain_2 / gain - (gain_1 / gain) ** 2) - (loss_2 / loss - (loss_1 / loss) ** 2)
            step = -value / (slope - value * curve / (2 * slope))
        if abs(step) < _HALLEY_DONE:
            return u + step, (gain_1 + loss_1) + step * ((gain_2 - loss_2) + step * (gain_3 + loss_3) / 2)
        u = u + step if low < u + step < high else (low + high) / 2


@kernel
def read_into(
    cells: Cells, anchors: Floats, offsets: Floats, near: Floats, found: Floats, out: ThresholdPositions
) -> None:
    scores, h, edges = cells.scores, cells.bandwidth, cells.edges
    n, last, below, above, density = either_side(cells, 0)[1], edges.size - 1, found[0], found[1], found[2]
    floor = _NEGLIGIBLE / math.sqrt(8 * n)  # here t is never past the split by more than a cell's width
    for r in range(anchors.size):
        split, high, to_left, to_right = 0, last, 2 * _REMOTE, 2 * _REMOTE
        while split < high:  # count the origins at or below the threshold
            middle = (split + high) // 2
            past = (anchors[r] - scores[edges[middle]]) + offsets[r]
            if past >= 0:
                split, to_left = middle + 1, min(past / h, _REMOTE)
            else:
                high, to_right = middle, min(-past / h, _REMOTE)
        if r == 0 or split != out.split[r - 1]:
            sides = _gather(cells, split, 0, floor, near), _gather(cells, split, 1, floor, near)
        depth = min(to_left, to_right)
        half = math.exp(-depth / 2)  # in two halves, so that a narrow kernel's density outlives exp(-depth)
        loss, loss_1, _, _ = _tail_sums(sides[0], math.exp(depth - to_left), half * half)
        gain, gain_1, _, _ = _tail_sums(sides[1], math.exp(depth - to_right), half * half)
        tails, out.mass[r] = half * (gain - loss) * half, loss_1 + gain_1
        on_the_left, on_the_right = either_side(cells, split)
        below[r], above[r] = (on_the_left + tails) / n, (on_the_right - tails) / n
        density[r] = half / h * (out.mass[r] / n) * half
        out.split[r], out.depth[r], out.beyond[r, 0], out.beyond[r, 1] = split, depth, to_left - depth, to_right - depth


@kernel
def add_shares(
    cells: Cells, positions: ThresholdPositions, weights: Floats, roots: Floats, near: Floats, total: Floats
) -> None:
    for side in range(2):
        strongest = 0.0
        for r in range(weights.size):
            roots[r] = math.exp(-positions.beyond[r, side] / 2)
            strongest = max(strongest, weights[r] / positions.mass[r] * roots[r] * roots[r])
        # Any order gives the same sum. Taking the outermost threshold first lets the others stop sooner.
        backwards, split = (positions.split[0] > positions.split[-1]) == (side == 0), -1
        for i in range(weights.size):
            r = weights.size - 1 - i if backwards else i
            if positions.split[r] != split:
                split = positions.split[r]
                reached = _gather(cells, split, side, _outweighed_at(cells, split, side, strongest, total), near)[0]
                start = int(cells.starts[split]) - (1 - side) * reached.size
            _add_kernels(
                reached, roots[r], math.exp(-positions.depth[r]), weights[r] / positions.mass[r], total[start:]
            )


@kernel
def _add_mean_z(cells: Cells, positions: ThresholdPositions, near: Floats, away: Floats, result: Floats) -> None:
    for side in range(2):
        for r in range(result.size):
            if r == 0 or positions.split[r] != positions.split[r - 1]:
                nodes = _gather(cells, positions.split[r], side, _NEGLIGIBLE / cells.scores.size, near)
                for j in range(nodes[0].size):
                    away[j] = -2 * math.log(nodes[0][j])
            # In a vast gap the depth was capped, but there the two sides' shares are equal and it cancels.
            depth, beyond = positions.depth[r], positions.beyond[r, side]
            moment = _distance_sum(nodes, math.exp(-beyond), math.exp(-depth), depth + beyond, away)
            result[r] += (1 - 2 * side) * moment / positions.mass[r]


@helper
def _gather(cells: Cells, split: int, side: int, floor: float, near: Floats) -> tuple[Floats, Floats]:
    """`near` and the weights of one side's nodes, out to where `near` falls to `floor`."""
    starts, fall, hop = cells.starts, cells.fall, cells.hop
    c, factor = split, 1.0
    while side == 0 and c > 0 and factor > floor:
        c -= 1
        for j in range(starts[c], starts[c + 1]):
            near[j] = factor / fall[j]
        factor *= hop[c]
    while side == 1 and c < starts.size - 1 and factor > floor:
        for j in range(starts[c], starts[c + 1]):
            near[j] = factor * fall[j]
        c += 1
        factor *= hop[c]
    start, stop = starts[min(c, split)], starts[max(c, split)]
    return near[start:stop], cells.weights[start:stop]


@helper
def _outweighed_at(cells: Cells, split: int, side: int, strongest: float, total: Floats) -> float:
    """The `near` from which terms of at most strongest * near^2 underflow, or are lost in `total`.

    A far score's entry is tiny, but not beside itself, so no fixed reach would do. No sum of kernels falls faster than
    one kernel's tail, so a term that is lost in the total at one node is lost at every node past it.
    """
    c, factor = split - 1 + side, 1.0
    while 0 <= c < cells.starts.size - 1 and (strongest * factor) * factor > 1e-22 * total[cells.starts[c]] + 1e-305:
        factor *= cells.hop[c + side]
        c += 2 * side - 1
    return factor if 0 <= c < cells.starts.size - 1 else 0.0


@vector_helper
def _tail_sums(nodes: tuple[Floats, Floats], closeness: float, unit: float) -> tuple[float, float, float, float]:
    """A side's tail mass and its first three derivatives as t approaches; like `closeness`, in units of `unit`."""
    near, weights = nodes
    tail = slope = curve = squares = 0.0
    for j in range(near.size):
        e = closeness * near[j] * near[j]
        p = 1 / (1 + unit * e)
        bell = (e * p) * p  # sigmoid'. Then sigmoid'' = sigmoid' (2p - 1), and sigmoid''' = sigmoid' (1 - 6 sigmoid').
        weighted = weights[j] * bell
        tail += weights[j] * (e * p)
        slope += weighted
        curve += weighted * p
        squares += weighted * bell
    return tail, slope, 2 * curve - slope, slope - 6 * unit * squares


@vector_helper
def _distance_sum(nodes: tuple[Floats, Floats], closeness: float, unit: float, first: float, away: Floats) -> float:
    """A side's sum of sigmoid'(z) |z|, where |z| = first + away."""
    near, weights = nodes
    total = 0.0
    for j in range(near.size):
        e = closeness * near[j] * near[j]
        total += weights[j] * e / (1 + unit * e) ** 2 * (first + away[j])
    return total


@fused_helper
def _add_kernels(near: Floats, root_closeness: float, unit: float, factor: float, total: Floats) -> None:
    """total += factor * sigmoid'(z), formed from its square root, which does not underflow before the product does."""
    for j in range(near.size):
        root = root_closeness * near[j]
        root /= 1 + unit * root * root
        total[j] += (factor * root) * root
