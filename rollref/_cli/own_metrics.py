"""The scores' own AUC, and whether a fitted metric is far from their own."""

from scipy.special import betainc

from .._batch import Floats

_FAR_DIFFERENCE, _FAR_RATIO = 0.05, 2  # either would change what a reader concludes from a rate
_BY_CHANCE = 1e-3  # a ratio counts only if sampling noise would give it less often than this


def own_auc(negatives: Floats, positives: Floats) -> float:
    """The share of pairs that are in the right order, a tie counting half. Both classes are sorted."""
    below = sum(negatives.searchsorted(positives, side).mean() for side in ("left", "right"))
    return float(below / 2 / negatives.size)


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
