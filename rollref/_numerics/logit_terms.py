"""The two terms of `roll_with_logits`, each as one compiled call.

On a small batch the arithmetic is quick, and the time goes in passing from Python to a kernel and back. So `add_roll`
runs the KDE's own kernels one after another, in the order in which `_families.answers` calls them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .cells import CHUNK, WIDTH, Cells, interpolate, partition, place_nodes
from .jit import helper, kernel
from .kernel_sums import ThresholdPositions, add_shares, read_into, solve_into
from .sorting import Indices, SortedClass

# Takes any float64 below 1e300, and any sum of 10^8 of them below overflow. A power of two rounds nothing.
SHRINK = 2.0**-32


@kernel
def cross_entropy(logits: Floats, positive: NDArray[np.bool_], entries: int, grad: Floats) -> float:
    """The sum of log(1 + exp(m)) over `entries`, where m is how far a logit errs. `grad` is set to its derivative.

    Written in exp(-|m|), nothing overflows, and a confident sample's tiny loss and gradient keep their digits.
    """
    linear = curved = linear_lost = curved_lost = 0.0
    for i in range(logits.size):
        sign = -1.0 if positive[i] else 1.0
        wrong_by, decay = sign * logits[i], math.exp(-abs(logits[i]))
        grad[i] = sign * (1.0 if wrong_by > 0 else decay) / (1 + decay) / entries
        linear, linear_lost = _compensated(linear, linear_lost, max(wrong_by, 0.0) * SHRINK)
        curved, curved_lost = _compensated(curved, curved_lost, math.log1p(decay))
    return linear / max(entries, 1) / SHRINK + curved / max(entries, 1)


@helper
def _compensated(total: float, lost: float, term: float) -> tuple[float, float]:
    """A step of Kahan's sum, whose rounding does not grow with the batch."""
    mended = term + lost
    after = total + mended
    return after, mended - (after - total)


def add_roll(
    fixed: SortedClass,
    measured: SortedClass,
    slots: Indices,
    bandwidth: float,
    parts: Floats,
    whole: float,
    factor: float,
    grad: Floats,
) -> tuple[Floats, Floats, float, float]:
    """The thresholds with the share parts/whole of `fixed` above them, and the mass of `measured` above each.

    Then come the sums over the thresholds of that class's masses below and above. The derivative of `factor` times the
    sum below is added to `grad` (eq:kde-grad-combined).
    """
    n, rates = slots.size, parts.size
    by_rate, splits = np.empty((11, rates)), np.empty((2, rates), np.int64)
    by_score, by_cell = np.empty((9, n + 1)), np.empty((4, n + 1), np.uint32)
    room = by_rate, splits, np.empty((2, rates, 2)), by_score, by_cell, np.empty((4, CHUNK))
    below, above = _add_roll(
        fixed.scores, fixed.slots, measured.scores, measured.slots, slots, bandwidth, parts, whole, factor, grad, *room
    )
    return by_rate[3], by_rate[1], below, above


@kernel
def _add_roll(
    fixed_scores: Floats,
    fixed_slots: Indices,
    measured_scores: Floats,
    measured_slots: Indices,
    slots: Indices,
    bandwidth: float,
    parts: Floats,
    whole: float,
    factor: float,
    grad: Floats,
    by_rate: Floats,
    splits: NDArray[np.int64],
    beyond: Floats,
    by_score: Floats,
    by_cell: Indices,
    scratch: Floats,
) -> tuple[float, float]:
    """The last six arguments are room to work in, with a row for each array. The anchors end as the thresholds."""
    tails, anchors, offsets, slopes, roots = by_rate[:3], by_rate[3], by_rate[4], by_rate[5], by_rate[6]
    in_fixed = ThresholdPositions(splits[0], by_rate[7], beyond[0], by_rate[8])
    in_measured = ThresholdPositions(splits[1], by_rate[9], beyond[1], by_rate[10])
    near, shares, by_slot = by_score[6], by_score[7], by_score[8]

    fixed = _condensed(fixed_scores, bandwidth, by_cell[:2], by_score[:3], scratch)
    measured = _condensed(measured_scores, bandwidth, by_cell[2:], by_score[3:6], scratch)
    upper = halley = bandwidth > 0  # for a literal True, Numba would compile the solver a second time
    solve_into(fixed, parts, whole, upper, halley, near, anchors, offsets, in_fixed)
    read_into(measured, anchors, offsets, near, tails, in_measured)

    # The loss moves with a threshold by the measured class's density there, and with that class's scores against it.
    for r in range(slopes.size):
        slopes[r] = abs(factor) * tails[2, r]
    for i in range(slots.size):
        by_slot[i] = 0.0
    sign = math.copysign(1.0, factor)
    for k in range(2):
        cells, positions = (measured, in_measured) if k else (fixed, in_fixed)
        for j in range(cells.weights.size):
            shares[j] = 0.0
        add_shares(cells, positions, slopes, roots, near, shares)
        interpolate(cells, shares, measured_slots if k else fixed_slots, -sign if k else sign, scratch, by_slot)
    for i in range(slots.size):
        grad[i] += by_slot[slots[i]]

    below = above = 0.0
    for r in range(anchors.size):
        anchors[r] += offsets[r]
        below, above = below + tails[0, r], above + tails[1, r]
    return below, above


@helper
def _condensed(scores: Floats, bandwidth: float, by_cell: Indices, by_score: Floats, scratch: Floats) -> Cells:
    """As `cells.condense`, in the room given."""
    count, nodes = partition(scores, WIDTH * bandwidth, by_cell[0], by_cell[1])
    weights, fall, hop = by_score[0][:nodes], by_score[1][:nodes], by_score[2][: count + 1]
    cells = Cells(scores, bandwidth, by_cell[0][: count + 1], by_cell[1][: count + 1], weights, fall, hop)
    place_nodes(cells, scratch)
    for decays in fall, hop:
        for j in range(decays.size):
            decays[j] = math.exp(decays[j])
    return cells
