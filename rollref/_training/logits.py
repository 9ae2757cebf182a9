"""Cross-entropy plus ROLL under a fixed bandwidth. The sum is ours, and not in the thesis."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .._batch import MAX_MAGNITUDE, Floats, positive_number, unwrapped
from .._numerics.cross_entropy import CHUNK, cross_entropy_sum
from .._numerics.logit_terms import add_roll
from .._numerics.underflow import allows_underflow
from .._request import Request
from .columns import Column, Table
from .results import LogitsResult, ROLLTerm
from .weights import in_ordinary_units

# No entry of ROLL's gradient exceeds a kernel's peak, 1/(4h). Within these limits on the settings, the weighted term is
# therefore below 25,000, which even float16 holds.
_BANDWIDTHS = 1e-6, 1e6
_MOST_WEIGHT_OVER_BANDWIDTH = 1e5

# These are powers of two, which round nothing. The first takes any float64 below the core's limit of 1e300. The second
# keeps a sum of 10^8 terms from overflowing under the greatest weights, and is needed only past the logit below.
_SHRINK = 2.0**-32
_SHRINK_TERMS, _SAFE_LOGIT = 2.0**-100, 1e270
_UNWEIGHTED = np.empty(0)


def with_logits(
    request: Request, table: Table, bandwidth: float, roll_weight: float, pos_weights: list[float]
) -> LogitsResult:
    entropy, grads = cross_entropy(table, pos_weights)
    usable, roll, terms = 0, 0.0, []
    for column in table.columns:
        usable += column.has_both_classes
    for k, column in enumerate(table.columns):
        term = None
        if column.has_both_classes:
            term = _roll_term(request, column, bandwidth, roll_weight / usable, grads[k])
            roll += term.loss / usable
        terms.append(term)
    return LogitsResult(entropy + roll_weight * roll, table.joined(grads), entropy, roll, tuple(terms))


def cross_entropy(table: Table, pos_weights: list[float]) -> tuple[float, dict[int, Floats]]:
    """Its weighted mean over all the columns' entries, and its gradient in each column."""
    weights, total, largest = [], 0.0, 0.0
    for column in table.columns:
        own = _UNWEIGHTED if column.weights is None else in_ordinary_units(column.weights, table.heaviest)
        weights.append(own)
        total += float(own.sum()) if own.size else column.scores.size
        largest = max(largest, -column.low, column.high)

    total, unit = total or 1.0, 1.0 if largest <= _SAFE_LOGIT else _SHRINK_TERMS
    summed, grads, room = 0.0, {}, np.empty(CHUNK)
    for k, column in enumerate(table.columns):
        grads[k] = np.empty(column.scores.size)
        given = column.scores, column.positive, weights[k], pos_weights[k]
        summed += cross_entropy_sum(*given, unit, 1 / total, grads[k], room)
    # A mean cannot exceed its largest term. Saying so keeps rounding from taking it past the largest float.
    return min(summed / total / unit, (largest + 1) * max(1.0, *pos_weights)), grads


def _roll_term(request: Request, column: Column, bandwidth: float, weight: float, grad: Floats) -> ROLLTerm:
    """The thesis's loss of one column. Its gradient, times `weight`, is added to `grad`."""
    # Logits may be past the core's limit. The loss is the same if they and the bandwidth shrink alike.
    unit = 1.0 if max(-column.low, column.high) <= MAX_MAGNITUDE else _SHRINK
    logits = column.scores if unit == 1 else _shrunk(column.scores)
    weights = _UNWEIGHTED if column.weights is None else column.weights
    batch = logits, column.positive, unit * column.low, unit * column.high, weights

    # At a TPR the errors are the mass above a threshold, which is 1 less the mass below.
    levels, at_tpr, divisor = request.levels, request.fixed, request.divisor
    factor = (-weight if at_tpr else weight) * unit / divisor
    thresholds, above, all_below, all_above = add_roll(
        *batch, at_tpr, unit * bandwidth, levels.parts, levels.whole, factor, grad
    )
    errors, fpr, tpr = (all_above, above, levels.rates) if at_tpr else (all_below, levels.rates, above)
    return ROLLTerm(errors / divisor, thresholds if unit == 1 else thresholds / unit, fpr, tpr)


@allows_underflow
def _shrunk(logits: Floats) -> Floats:
    return _SHRINK * logits


def checked_settings(roll_weight: Any, bandwidth: Any) -> tuple[float, float]:
    """Both, as floats."""
    h = positive_number("bandwidth", bandwidth)
    if not _BANDWIDTHS[0] <= h <= _BANDWIDTHS[1]:
        raise ValueError(f"bandwidth is in logits, and must lie between 1e-6 and 1e6; got {h:g}")
    roll_weight = unwrapped(roll_weight)
    is_zero = isinstance(roll_weight, numbers.Real) and not isinstance(roll_weight, bool) and roll_weight == 0
    try:
        weight = 0.0 if is_zero else positive_number("roll_weight", roll_weight)
    except ValueError:
        raise ValueError(f"roll_weight must be a finite number, 0 or more; got {roll_weight!r}") from None
    if weight > _MOST_WEIGHT_OVER_BANDWIDTH * h:
        raise ValueError(
            f"roll_weight / bandwidth must be at most 1e5, or the gradient could overflow float16; got {weight / h:g}"
        )
    return weight, h
