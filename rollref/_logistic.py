"""Sums of logistic kernels at thresholds, and the solver that finds the thresholds (sec:roll-kde-forward).

With z = (t - s)/h, the thesis's F(t) is the mean of sigmoid(z). Summed as written it is flat across a gap between
scores, and 1 - F has no digits in a far tail. So we split the cells near t and count the scores on the left whole:

    n F(t) = (scores on the left) - sum_left sigmoid(-z) + sum_right sigmoid(z)

On either side a term is e/(1 + e), with e = exp(-|z|) a product: `closeness`, from t to the origin of the cell
beside the split, times `near` squared, from that origin to the node. Sums leave the closeness out of their numerators,
so they keep their digits when it underflows. Index 0 is the left side and 1 the right.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._batch import Floats
from ._cells import Cells
from ._jit import kernel, vector_kernel

_FAR = 2000.0  # bandwidths; exp(-_FAR) is 0 even after division by the narrowest bandwidth
_WHOLE = 1e-12  # a rate this close to k/n is k/n
_HALLEY_DONE = 1e-5  # convergence is cubic, so the error left after a step this small is below rounding
_HALLEY_TRIES = 20  # after this many, only halve, which is sure to end


class Places(NamedTuple):
    """Threshold r lies depth[r] + beyond[r, side] bandwidths from the origins of cells split[r] - 1 and split[r].

    Shares of the gradient depend on the difference between the two sides, which a deep gap would round away if the
    sum were formed.
    """

    split: NDArray[np.int64]
    depth: Floats
    beyond: Floats


def empty_places(size: int) -> Places:
    return Places(np.empty(size, np.int64), np.empty(size), np.empty((size, 2)))


@kernel
def solve(cells: Cells, parts: Floats, whole: float, upper: bool, halley: bool, places: Places) -> tuple[Floats, Floats]:
    """Thresholds (anchor, offset) with mass parts/whole above them if `upper`, else below. Fills `places`."""
    scores, h, edges = cells.scores, cells.bandwidth, cells.edges
    n, last = scores.size, edges.size - 1
    anchors, offsets, near = np.empty(parts.size), np.empty(parts.size), np.empty(cells.weights.size)
    for r in range(parts.size):
        count, excess = _target_count(n, parts[r], whole)
        if upper:
            count, excess = n - count, -excess
        split = _nearest_edge(edges, count + excess)
        missing = (count - int(edges[split])) + excess  # what the tails must add to the scores on the left
        left, right = scores[edges[max(split - 1, 0)]], scores[edges[min(split, last - 1)]]
        gap = min((right - left) / h, 2 * _FAR) if 0 < split < last else 2 * _FAR

        # Start within a few bandwidths of the root, at a point that is known exactly.
        if missing == 0:  # the two tails balance, near the middle of the gap
            depth, to_left, to_right = gap / 2, 0.0, 0.0
            anchor, offset = _two_sum(left / 2, right / 2)
        else:  # one cell's tail must hold |missing|, which it does about -log|missing| bandwidths away
            depth = float(int(max(min(-math.log(abs(missing)), gap / 2), 0.0)))
            to_left, to_right = (gap - 2 * depth, 0.0) if missing > 0 else (0.0, gap - 2 * depth)
            move, head = -math.copysign(depth, missing), _head(h)
            anchor, offset = _two_sum(right if missing > 0 else left, move * head)
            offset += move * (h - head)
            missing = missing * math.exp(depth / 2) * math.exp(depth / 2)

        # The empirical quantile is the first guess.
        lower, higher = scores[count - (excess <= 0)], scores[count - (excess < 0)]
        guess = min(max(((lower - anchor) + (higher - anchor)) / (2 * h), -2.0), 2.0) if depth < 2 else 0.0
        sides = _gather(cells, split, _negligible(n), near)
        u = _balance(near, cells.weights, sides, depth, to_left, to_right, missing, guess, n, halley)
        anchors[r], offsets[r] = anchor, offset + u * h
        places.split[r], places.depth[r] = split, depth
        places.beyond[r, 0], places.beyond[r, 1] = to_left + u, to_right - u
    return anchors, offsets


@kernel
def _balance(
    near: Floats,
    weights: Floats,
    sides: tuple[int, int, int],
    depth: float,
    to_left: float,
    to_right: float,
    missing: float,
    u: float,
    n: int,
    halley: bool,
) -> float:
    """The move u, in bandwidths, at which (right tails) - (left tails) = missing, all in units of exp(-depth).

    One bracketed loop serves both solvers. Halley's step is taken on log(gain/loss), the two sides of the equation
    with every term positive, because that is linear in u across a gap and along a tail.
    """
    high = 4 + math.log(2 * n)  # so far from the start, one score's tail outweighs all n on the other side
    low, sunk = -high, math.exp(-depth)
    for sweep in range(200):
        left, right = math.exp(-to_left - u), math.exp(u - to_right)
        loss, loss_1, loss_2 = _tail_sums(near, weights, sides[0], sides[1], sunk * left)
        gain, gain_1, gain_2 = _tail_sums(near, weights, sides[1], sides[2], sunk * right)
        loss, gain = left * loss + max(missing, 0.0), right * gain + max(-missing, 0.0)
        low, high = (u, high) if gain < loss else (low, u)
        if halley and sweep < _HALLEY_TRIES:
            left, right = left / loss, right / gain
            value, slope = math.log(gain / loss), right * gain_1 + left * loss_1
            curve = (right * gain_2 - (right * gain_1) ** 2) - (left * loss_2 - (left * loss_1) ** 2)
            step = -value / (slope - value * curve / (2 * slope))
            if abs(step) < _HALLEY_DONE:
                return u + step
            if low < u + step < high:
                u += step
                continue
        u = (low + high) / 2
        if high - low < 2.3e-16 * max(abs(u), 0.5):
            break
    return u


@kernel
def read(cells: Cells, anchors: Floats, offsets: Floats, places: Places) -> tuple[Floats, Floats, Floats]:
    """F, 1 - F and the density at the thresholds anchors + offsets. Fills `places`."""
    scores, h, edges, weights = cells.scores, cells.bandwidth, cells.edges, cells.weights
    n, last = scores.size, edges.size - 1
    below, above, density = np.empty(anchors.size), np.empty(anchors.size), np.empty(anchors.size)
    near = np.empty(weights.size)
    for r in range(anchors.size):
        split, high = 0, last
        while split < high:  # count the origins at or below the threshold
            middle = (split + high) // 2
            split, high = (middle + 1, high) if (anchors[r] - scores[edges[middle]]) + offsets[r] >= 0 else (split, middle)
        to_left = to_right = _FAR
        if split > 0:
            to_left = min((anchors[r] - scores[edges[split - 1]]) + offsets[r], _FAR * h) / h
        if split < last:
            to_right = min((scores[edges[split]] - anchors[r]) - offsets[r], _FAR * h) / h
        start, middle, stop = _gather(cells, split, _negligible(n), near)
        left, right = math.exp(-to_left / 2), math.exp(-to_right / 2)
        loss, loss_1, _ = _tail_sums(near, weights, start, middle, left * left)
        gain, gain_1, _ = _tail_sums(near, weights, middle, stop, right * right)
        tails = right * gain * right - left * loss * left
        below[r], above[r] = (edges[split] + tails) / n, ((n - int(edges[split])) - tails) / n
        density[r] = (left / h * loss_1 * left + right / h * gain_1 * right) / n
        depth = min(to_left, to_right)
        places.split[r], places.depth[r] = split, depth
        places.beyond[r, 0], places.beyond[r, 1] = to_left - depth, to_right - depth
    return below, above, density


@kernel
def weighted_shares(cells: Cells, places: Places, weights: Floats) -> Floats:
    """sum_r weights[r] * share_r at each node, where share = sigmoid'(z) / sum sigmoid'(z) (eq:kde-grad-combined)."""
    total, root = np.zeros(cells.weights.size), np.empty(cells.weights.size)
    for r in range(weights.size):
        if weights[r] > 0:
            # A far score's entry is tiny but not negligible beside itself, so go on until the entries underflow.
            floor = min(_negligible(cells.scores.size), 1e-160 / math.sqrt(weights[r]))
            start, _, stop, mass = _root_kernels(cells, places, r, floor, root)
            _add_squares(root[start:stop], weights[r] / mass, total[start:stop])
    return total


@kernel
def mean_z(cells: Cells, places: Places) -> Floats:
    """sum share * z at each threshold, which is dt/dh at a fixed level (eq:bandwidth-freeze-tau)."""
    result, near, root = np.empty(places.split.size), np.empty(cells.weights.size), np.empty(cells.weights.size)
    floor = _negligible(cells.scores.size)
    for r in range(result.size):
        _gather(cells, places.split[r], floor, near)
        start, middle, stop, mass = _root_kernels(cells, places, r, floor, root)
        depth = places.depth[r]  # capped in a vast gap, where the two sides' shares are equal and it cancels anyway
        total = 0.0
        for j in range(start, stop):
            side = int(j >= middle)
            z = (1 - 2 * side) * (depth + places.beyond[r, side] - 2 * math.log(near[j]))
            total += cells.weights[j] * root[j] ** 2 * z
        result[r] = total / mass
    return result


@kernel
def _root_kernels(cells: Cells, places: Places, r: int, floor: float, root: Floats) -> tuple[int, int, int, float]:
    """Set `root` to sqrt(sigmoid'(z)), up to one factor. Returns the nodes reached and their sum of sigmoid'."""
    start, middle, stop = _gather(cells, places.split[r], floor, root)
    sunk = math.exp(-places.depth[r])
    left, right = math.exp(-places.beyond[r, 0] / 2), math.exp(-places.beyond[r, 1] / 2)
    mass = _to_root_kernels(root, cells.weights, start, middle, left, sunk)
    mass += _to_root_kernels(root, cells.weights, middle, stop, right, sunk)
    return start, middle, stop, mass


@kernel
def _gather(cells: Cells, split: int, floor: float, near: Floats) -> tuple[int, int, int]:
    """Set `near`, outwards from the split until it is below `floor`. Returns where the two sides start and stop."""
    starts, fall, hop = cells.starts, cells.fall, cells.hop
    left, factor = split, 1.0
    while left > 0 and factor > floor:
        left -= 1
        for j in range(starts[left], starts[left + 1]):
            near[j] = factor / fall[j]
        factor *= hop[left]
    right, factor = split, 1.0
    while right < starts.size - 1 and factor > floor:
        for j in range(starts[right], starts[right + 1]):
            near[j] = factor * fall[j]
        right += 1
        factor *= hop[right]
    return starts[left], starts[split], starts[right]


@vector_kernel
def _tail_sums(near: Floats, weights: Floats, start: int, stop: int, closeness: float) -> tuple[float, float, float]:
    """One side's tail mass and its first two derivatives as t approaches, each divided by the closeness."""
    tail = slope = cubic = 0.0
    for j in range(start, stop):
        x = near[j] * near[j]
        p = 1 / (1 + closeness * x)
        term = weights[j] * x * p
        tail += term
        slope += term * p
        cubic += term * p * p
    return tail, slope, 2 * cubic - slope


@vector_kernel
def _to_root_kernels(near: Floats, weights: Floats, start: int, stop: int, factor: float, sunk: float) -> float:
    mass = 0.0
    for j in range(start, stop):
        root = factor * near[j]
        root /= 1 + sunk * root * root
        near[j] = root
        mass += weights[j] * root * root
    return mass


@kernel
def _add_squares(root: Floats, factor: float, total: Floats) -> None:
    for j in range(root.size):
        total[j] += (factor * root[j]) * root[j]  # in this order, root**2 alone may underflow


@kernel
def _negligible(n: int) -> float:
    """The `near` below which n scores add less than rounding to a sum, even if t is log(n) past the split."""
    return 1e-9 / n


@kernel
def _target_count(n: int, part: float, whole: float) -> tuple[int, float]:
    """n * part / whole as the nearest integer and the remainder, which a plain product would get wrong when small."""
    count = int(n * part / whole + 0.5)
    head = _head(part)
    excess = ((n * head - count * whole) + n * (part - head)) / whole
    return count, 0.0 if 0 < count < n and abs(excess) <= _WHOLE * n else excess


@kernel
def _nearest_edge(edges: NDArray[np.uint32], count: float) -> int:
    low, high = 0, edges.size - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if edges[middle] <= count else (low, middle)
    return low if count - edges[low] < edges[high] - count else high


@kernel
def _head(x: float) -> float:
    """The leading 26 bits of x (Veltkamp's split). Its product with a count is exact."""
    stretched = x * (2.0**27 + 1)
    return stretched - (stretched - x)


@kernel
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b, and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
