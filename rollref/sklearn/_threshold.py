"""The threshold at which the mean of some lines has the rate asked on new data, or errs on its safe side. It is ours.

The *fixed* class is the one whose rate is asked. All is written for an FPR, where a negative errs by scoring above the
threshold. For a TPR, the positives are the fixed class, and the lines are mirrored.
"""

from __future__ import annotations

import math

import numpy as np

from .._batch import Floats
from .._numerics import WHOLE_COUNT
from ._features import Features
from ._folds import Fold, Mask, times_held_out

_TIED = 2.0**-44  # of the size of a score's terms: rows that are equal can differ by that much through rounding


def fewest_to_measure(rate: float) -> int:
    """With fewer of the fixed class, not one sample is expected beyond the threshold."""
    return math.ceil(round(1 / min(rate, 1 - rate), 6))  # the rounding is for 1 - 0.9, which is under 0.1


def threshold(
    features: Features, lines: list[Floats], folds: list[Fold], fixed: Mask, sample_weight: Floats, error_rate: float
) -> float:
    """For the scores of the mean of the `lines`, each of which is the weights that were fitted to one fold."""
    mean_line = np.mean(lines, axis=0)
    scores, times = features.scores(mean_line), times_held_out(folds, fixed.size)

    # The lines are aligned with their mean on the fixed class's middle half. Their own intercepts would do, but for
    # features in tiny units, whose scores vary less than the intercepts do from fold to fold.
    quartiles = np.quantile(scores[fixed], [1 / 4, 3 / 4], method="nearest")
    middle = np.flatnonzero(fixed & (quartiles[0] <= scores) & (scores <= quartiles[1]))
    summed = np.zeros(fixed.size)
    for line, fold in zip(lines, folds, strict=True):
        own = features.scores(line)
        summed[fold.held_out] += own[fold.held_out] + (scores[middle] - own[middle]).mean()
    measured = fixed & (times > 0)

    held_out = _expected_quantile(summed[measured] / times[measured], sample_weight[measured], error_rate)
    row = int(np.flatnonzero(fixed)[_counted_quantile(scores[fixed], sample_weight[fixed], error_rate)])
    rounding = _TIED * features.size_of_terms(row, mean_line)
    return _midway_above(max(held_out, scores[row]), scores[sample_weight > 0], rounding)


def _expected_quantile(scores: Floats, weights: Floats, rate: float) -> float:
    """On average, k/(n + 1) of new scores exceed the kth highest of n. Weibull's rule interpolates just that.

    Under weights, k and n are sums of weights, and the new score weighs what a random unit of weight's sample does.
    Unequal weights come in lumps, and the scores before a lump stand for more than their own weight. By renewal theory
    that is half of the difference between that weight and the plain mean, which is taken off.
    """
    order, shares = np.argsort(-scores), weights / weights.sum()
    lump = shares @ shares
    wanted = rate * (1 + lump) - (lump - shares.mean()) / 2
    return float(np.interp(wanted, shares[order].cumsum(), scores[order]))


def _counted_quantile(scores: Floats, weights: Floats, rate: float) -> int:
    """Which is the highest score that must not be flagged, if at most this share of these very scores may be."""
    order = np.argsort(-scores)
    passed = weights[order].cumsum()
    return int(order[min(passed.searchsorted((rate + WHOLE_COUNT) * passed[-1], "right"), scores.size - 1)])


def _midway_above(least: float, scores: Floats, rounding: float) -> float:
    """The first point above `least` that is midway between two distinct scores, where rounding moves no row across."""
    ordered = np.sort(scores)
    distinct = np.flatnonzero(np.diff(ordered) > rounding)
    midpoints = ordered[distinct] / 2 + ordered[distinct + 1] / 2
    if midpoints.size and midpoints[-1] > least:
        return float(midpoints[midpoints > least][0])
    # No training row may be flagged. The last score gets as much room above as it has below, or one logit if all tie.
    return max(least, float(2 * ordered[-1] - midpoints[-1] if midpoints.size else ordered[-1] + 1))
