"""The ROC curve of the scores themselves, with no fit (sec:problem-formulation)."""

import numpy as np

from .._batch import Floats


def own_tpr(s0: Floats, s1: Floats, false_positives: Floats) -> Floats:
    """The TPR at each count of negatives above the threshold. It runs straight across ties, and else jumps."""
    cuts = np.r_[np.inf, np.unique(np.r_[s0, s1])[::-1]]
    false, true = (s.size - np.sort(s).searchsorted(cuts) for s in (s0, s1))  # the curve's corners
    return np.interp(false_positives, false, true) / s1.size


def own_auc(s0: Floats, s1: Floats) -> float:
    """The area under it. The curve is straight over each negative, so the midpoint rule is exact."""
    return float(own_tpr(s0, s1, np.arange(0.5, s0.size, dtype=float)).mean())
