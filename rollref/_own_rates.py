"""The scores' own ROC, with no fit, to set beside the fitted one."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from ._batch import Floats

_WHOLE_COUNT = 1e-12  # a count this near to a whole number is that number: 0.29 * 100 is just under 29
_FAR_DIFFERENCE, _FAR_RATIO = 0.05, 2  # either would change what a reader concludes from a rate
_BY_CHANCE = 1e-3  # a ratio counts only if sampling noise would give it less often than this


def own_auc(negatives: Floats, positives: Floats) -> float:
    """The share of pairs that are in the right order, a tie counting half. Both classes are sorted."""
    below = sum(negatives.searchsorted(positives, side).mean() for side in ("left", "right"))
    return float(below / 2 / negatives.size)


def own_rate(fixed: Floats, measured: Floats, rates: ArrayLike, *, most: bool) -> float:
    """The measured class's share above the thresholds that leave `rates` of the fixed class above, averaged.

    Both classes are sorted. The ROC runs straight across ties. Where it jumps, `most` takes the larger share.
    """
    counts = np.asarray(rates) * fixed.size
    nudged = counts * (1 + (_WHOLE_COUNT if most else -_WHOLE_COUNT))
    cut = fixed[np.maximum(fixed.size - 1 - nudged.astype(int), 0)]
    fixed_above, fixed_from = _above_and_from(fixed, cut)
    above, from_cut = _above_and_from(measured, cut)
    through_the_tie = (from_cut - above) * (counts - fixed_above) / (fixed_from - fixed_above)
    return float(np.mean(above + through_the_tie) / measured.size)


def far_apart(fitted: float, own: float, samples: int) -> bool:
    """Whether a fitted rate describes the scores' own poorly, which is a share of so many samples.

    Near 0 or 1 a small difference is a large ratio. But so is a score or two, by chance, so a ratio must also be
    unlikely for a binomial count at the fitted rate.
    """
    if abs(fitted - own) > _FAR_DIFFERENCE:
        return True
    if fitted + own > 1:
        fitted, own = max(1 - fitted, 0.0), 1 - own
    count = own * samples
    if own > _FAR_RATIO * fitted:
        return bool(count >= 1 and betainc(count, samples - count + 1, fitted) < _BY_CHANCE)  # P(at least so many)
    return bool(fitted > _FAR_RATIO * own and betainc(samples - count, count + 1, 1 - fitted) < _BY_CHANCE)


def _above_and_from(scores: Floats, cut: Floats) -> tuple[np.ndarray, np.ndarray]:
    """How many of the sorted scores lie above each cut, and how many at or above it."""
    return scores.size - scores.searchsorted(cut, "right"), scores.size - scores.searchsorted(cut, "left")
