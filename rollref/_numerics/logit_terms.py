"""The ROLL term of `roll_with_logits`, as one compiled call.

On a small batch the arithmetic is quick, and the time goes in passing from Python to a kernel and back. So `add_roll`
runs the KDE's own kernels one after another, in the order in which `_families.answers` calls them.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .cells import CHUNK, WIDTH, Cells, interpolate, most_nodes, partition, place_nodes
from .counts import count_passed, set_copies
from .jit import helper, kernel
from .kernel_sums import ThresholdPositions, add_shares, read_into, solve_into
from .sorting import Indices, sort_classes

# `add_roll` works in a few tables, since each array that crosses into a kernel costs time. These are their rows.
# With an entry for each rate, where the first three are what `read_into` finds:
_BELOW, _ABOVE, _DENSITY, _ANCHORS, _OFFSETS, _SLOPES, _ROOTS, _BY_RATE = range(8)
# With an entry for each rate, for each class:
_DEPTH, _MASS, _BY_CLASS_AND_RATE = range(3)
# With room for each node, for each class, in floats and in integers:
_WEIGHTS, _FALL, _HOP, _NEAR, _SHARES, _BY_CLASS_AND_NODE = range(6)
_EDGES, _STARTS, _BY_CELL = range(3)
# With an entry for each sample. Sorting takes the first two rows, and the last is there only under weights.
_BY_SLOT, _COPIES, _BY_SAMPLE = range(2, 5)
# The two classes, in a table that has both:
_FIXED, _MEASURED = range(2)

# Fetching a large batch's memory from the system can take longer than the arithmetic. glibc keeps it between calls if
# most of it is one block of under 32 MiB. So the table by sample is one block, with spare rows that are never touched.
_ROWS_TO_KEEP, _LARGEST_KEPT = 10, 4_000_000


def add_roll(
    logits: Floats,
    positive: NDArray[np.bool_],
    low: float,
    high: float,
    weights: Floats,
    fixed_label: int,
    bandwidth: float,
    parts: Floats,
    whole: float,
    factor: float,
    grad: Floats,
) -> tuple[Floats, Floats, float, float]:
    """The thresholds with the share parts/whole of the fixed class above them, and the other class's mass above each.

    Then come the sums over the thresholds of that class's masses below and above. The derivative of `factor` times the
    sum below is added to `grad` (eq:kde-grad-combined). `weights` is empty for none.
    """
    rows = max(_BY_SAMPLE if weights.size else _COPIES, min(_ROWS_TO_KEEP, _LARGEST_KEPT // logits.size))
    by_sample = np.empty((rows, logits.size))
    classes, slots = sort_classes(logits, positive, low, high, by_sample[:_BY_SLOT])
    fixed, measured = classes[fixed_label], classes[1 - fixed_label]
    rates, most = parts.size, 1 + most_nodes(logits.size, high - low, bandwidth)
    by_rate = np.empty((_BY_RATE, rates))
    positions = np.empty((2, rates), np.int64), np.empty((2, _BY_CLASS_AND_RATE, rates))
    cells = np.empty((2, _BY_CELL, most), np.uint32), np.empty((2, _BY_CLASS_AND_NODE, most))
    pairs = np.empty((2, rates + most, 2))  # each class's `beyond` at the start, and its `passed` at the end
    room: tuple[Any, ...] = by_rate, *positions, *cells, pairs, by_sample, np.empty((4, CHUNK))
    below, above = _add_roll(*fixed, *measured, slots, weights, bandwidth, parts, whole, factor, grad, *room)
    return by_rate[_ANCHORS], by_rate[_ABOVE], below, above


@kernel
def _add_roll(
    fixed_scores: Floats,
    fixed_slots: Indices,
    measured_scores: Floats,
    measured_slots: Indices,
    slots: Indices,
    weights: Floats,
    bandwidth: float,
    parts: Floats,
    whole: float,
    factor: float,
    grad: Floats,
    by_rate: Floats,
    splits: NDArray[np.int64],
    by_class_and_rate: Floats,
    by_cell: Indices,
    by_class_and_node: Floats,
    pairs: Floats,
    by_sample: Floats,
    scratch: Floats,
) -> tuple[float, float]:
    """The arguments after `grad` are room to work in. The anchors end as the thresholds."""
    tails, anchors, offsets = by_rate[: _DENSITY + 1], by_rate[_ANCHORS], by_rate[_OFFSETS]
    slopes, roots = by_rate[_SLOPES], by_rate[_ROOTS]
    in_fixed = _positions(splits[_FIXED], by_class_and_rate[_FIXED], pairs[_FIXED][: parts.size])
    in_measured = _positions(splits[_MEASURED], by_class_and_rate[_MEASURED], pairs[_MEASURED][: parts.size])
    near, shares = by_class_and_node[_FIXED, _NEAR], by_class_and_node[_FIXED, _SHARES]  # both classes use these
    by_slot = by_sample[_BY_SLOT]

    fixed_copies = measured_copies = weights[:0]
    if weights.size:
        for i in range(weights.size):
            by_slot[slots[i]] = weights[i]
        fixed_copies, measured_copies = by_sample[_COPIES][: fixed_slots.size], by_sample[_COPIES][fixed_slots.size :]
        set_copies(by_slot, fixed_slots, fixed_copies)
        set_copies(by_slot, measured_slots, measured_copies)
    room = by_cell, by_class_and_node, pairs, scratch
    fixed = _condensed(np.int64(_FIXED), fixed_scores, fixed_copies, bandwidth, *room)
    measured = _condensed(np.int64(_MEASURED), measured_scores, measured_copies, bandwidth, *room)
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
        cells, positions, own_slots = (measured, in_measured, measured_slots) if k else (fixed, in_fixed, fixed_slots)
        for j in range(cells.weights.size):
            shares[j] = 0.0
        add_shares(cells, positions, slopes, roots, near, shares)
        interpolate(cells, shares, own_slots, -sign if k else sign, scratch, by_slot)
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
def _condensed(
    role: np.int64,
    scores: Floats,
    copies: Floats,
    bandwidth: float,
    by_cell: Indices,
    by_node: Floats,
    pairs: Floats,
    scratch: Floats,
) -> Cells:
    """As `cells.condense`, in that role's room. For a literal role, Numba would compile this once for each."""
    count, nodes = partition(scores, WIDTH * bandwidth, by_cell[role, _EDGES], by_cell[role, _STARTS])
    edges, starts = by_cell[role, _EDGES][: count + 1], by_cell[role, _STARTS][: count + 1]
    weights, fall, hop = by_node[role, _WEIGHTS][:nodes], by_node[role, _FALL][:nodes], by_node[role, _HOP][: count + 1]
    cells = Cells(scores, bandwidth, edges, starts, weights, fall, hop, copies, pairs[role][-(count + 1) :])
    if copies.size:
        count_passed(cells)
    place_nodes(cells, scratch)
    for decays in fall, hop:
        for j in range(decays.size):
            decays[j] = math.exp(decays[j])
    return cells
