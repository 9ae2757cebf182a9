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

# `add_roll` works in a few tables, since each array that crosses into a kernel costs time. These are their rows.
# With an entry for each rate, where the first three are what `read_into` finds:
_BELOW, _ABOVE, _DENSITY, _ANCHORS, _OFFSETS, _SLOPES, _ROOTS, _BY_RATE = range(8)
# With an entry for each rate, for each class:
_DEPTH, _MASS, _BY_CLASS_AND_RATE = range(3)
# With room for each score, which both classes use in turn:
_NEAR, _SHARES, _BY_SLOT, _BY_SCORE = range(4)
# With room for each node, and for each cell, for each class:
_WEIGHTS, _FALL, _HOP, _BY_NODE = range(4)
_EDGES, _STARTS, _BY_CELL = range(3)
_FIXED, _MEASURED = range(2)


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
    most, rates = slots.size + 1, parts.size
    by_rate = np.empty((_BY_RATE, rates))
    positions = np.empty((2, rates), np.int64), np.empty((2, _BY_CLASS_AND_RATE, rates)), np.empty((2, rates, 2))
    cells = np.empty((2, _BY_CELL, most), np.uint32), np.empty((2, _BY_NODE, most))
    room = by_rate, *positions, *cells, np.empty((_BY_SCORE, most)), np.empty((4, CHUNK))
    below, above = _add_roll(
        fixed.scores, fixed.slots, measured.scores, measured.slots, slots, bandwidth, parts, whole, factor, grad, *room
    )
    return by_rate[_ANCHORS], by_rate[_ABOVE], below, above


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
    by_class_and_rate: Floats,
    beyond: Floats,
    by_cell: Indices,
    by_node: Floats,
    by_score: Floats,
    scratch: Floats,
) -> tuple[float, float]:
    """The arguments after `grad` are room to work in. The anchors end as the thresholds."""
    tails, anchors, offsets = by_rate[: _DENSITY + 1], by_rate[_ANCHORS], by_rate[_OFFSETS]
    slopes, roots = by_rate[_SLOPES], by_rate[_ROOTS]
    in_fixed = _positions(splits[_FIXED], by_class_and_rate[_FIXED], beyond[_FIXED])
    in_measured = _positions(splits[_MEASURED], by_class_and_rate[_MEASURED], beyond[_MEASURED])
    near, shares, by_slot = by_score[_NEAR], by_score[_SHARES], by_score[_BY_SLOT]

    fixed = _condensed(fixed_scores, bandwidth, by_cell[_FIXED], by_node[_FIXED], scratch)
    measured = _condensed(measured_scores, bandwidth, by_cell[_MEASURED], by_node[_MEASURED], scratch)
    upper = halley = bandwidth > 0  # for a literal True, Numba would compile the solver a second time
    solve_into(fixed, parts, whole, upper, halley, near, anchors, offsets, in_fixed)
    read_into(measured, anchors, offsets, near, tails, in_measured)

    # The loss moves with a threshold by the measured class's density there, and with that class's scores against it.
    for r in range(slopes.size):
        slopes[r] = abs(factor) * tails[_DENSITY, r]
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
        below, above = below + tails[_BELOW, r], above + tails[_ABOVE, r]
    return below, above


@helper
def _positions(split: NDArray[np.int64], by_rate: Floats, beyond: Floats) -> ThresholdPositions:
    return ThresholdPositions(split, by_rate[_DEPTH], beyond, by_rate[_MASS])


@helper
def _condensed(scores: Floats, bandwidth: float, by_cell: Indices, by_node: Floats, scratch: Floats) -> Cells:
    """As `cells.condense`, in the room given."""
    count, nodes = partition(scores, WIDTH * bandwidth, by_cell[_EDGES], by_cell[_STARTS])
    edges, starts = by_cell[_EDGES][: count + 1], by_cell[_STARTS][: count + 1]
    weights, fall, hop = by_node[_WEIGHTS][:nodes], by_node[_FALL][:nodes], by_node[_HOP][: count + 1]
    cells = Cells(scores, bandwidth, edges, starts, weights, fall, hop)
    place_nodes(cells, scratch)
    for decays in fall, hop:
        for j in range(decays.size):
            decays[j] = math.exp(decays[j])
    return cells
