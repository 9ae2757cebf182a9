"""The scores' own ROC, with no fit, to set beside the fitted one."""

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Floats


def own_auc(negatives: Floats, positives: Floats) -> float:
    """The share of pairs that are in the right order, a tie counting half. Both classes are sorted."""
    below = sum(negatives.searchsorted(positives, side).mean() for side in ("left", "right"))
    return float(below / 2 / negatives.size)


def own_rate(fixed: Floats, measured: Floats, rates: ArrayLike, *, most: bool) -> float:
    """The measured class's share above the thresholds that leave `rates` of the fixed class above, averaged.

    Both classes are sorted. The ROC runs straight across ties. Where it jumps, `most` takes the larger share.
    """
    counts = np.asarray(rates) * fixed.size
    nudged = counts * (1 + (1e-12 if most else -1e-12))  # 0.29 * 100 is just under 29
    cut = fixed[np.maximum(fixed.size - 1 - nudged.astype(int), 0)]
    (fixed_from, fixed_to), (start, end) = (
        [scores.size - scores.searchsorted(cut, side) for side in ("right", "left")] for scores in (fixed, measured)
    )
    return float(np.mean(start + (end - start) * (counts - fixed_from) / (fixed_to - fixed_from)) / measured.size)
