"""The bandwidth rule "auto". It is ours, and not in the thesis.

Keep ISJ if it resolves both classes, and the loss that was asked for is near the scores' own. Otherwise give both
classes one bandwidth, and halve it until the loss is nearer still. At a rate, a measured class of one score keeps the
first bandwidth. `exact_aoc` does as the AOC does, against the share of pairs that are in the wrong order.
"""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Floats
from .._families.kde import KDE
from .._request import request_named
from . import _stable
from ._stable import as_fractions
from .kde import AOC_RATES, CAP, class_bandwidths, kde_threshold, normaliser, tpr
from .own_roc import own_tpr
from .sheather_jones import GRID_POINTS, LOGISTIC_FACTOR, isj

Pair = tuple[float, float]


def bandwidths(s0: Floats, s1: Floats, family: KDE, objective: str = "aoc", rate: ArrayLike | None = None) -> Pair:
    """(h0, h1) in the units of the scores, with `widen` applied last. Only "auto" depends on the objective.

    Parameters
    ----------
    s0, s1 : ndarray
        The negatives' and the positives' scores.
    family : KDE
        Its rule and its settings.
    objective : {"aoc", "tpr_at_fpr", "fpr_at_tpr"}, optional
        Which loss.
    rate : float or sequence of float, optional
        The FPR or the TPR that is held fixed. Several rates give the mean of their losses.

    Returns
    -------
    pair of float
        (h0, h1), in the units of the scores.

    Examples
    --------
    >>> import numpy as np
    >>> from rollref import KDE, equations
    >>> np.round(equations.bandwidths(np.array([0, 1]), np.array([5]), KDE("isj")), 4)
    array([0.4614, 2.1602])
    """
    if family.bandwidth != "auto":
        return class_bandwidths(s0, s1, family)
    h0, h1 = auto_bandwidths(s0, s1, family, objective, rate)
    return family.widen * h0, family.widen * h1


def auto_bandwidths(s0: Floats, s1: Floats, family: KDE, objective: str = "aoc", rate: ArrayLike | None = None) -> Pair:
    """Ours: (h0, h1) under "auto", before `widen`.

    Parameters
    ----------
    s0, s1 : ndarray
        The negatives' and the positives' scores.
    family : KDE
        Its rule and its settings.
    objective : {"aoc", "tpr_at_fpr", "fpr_at_tpr"}, optional
        Which loss.
    rate : float or sequence of float, optional
        The FPR or the TPR that is held fixed. Several rates give the mean of their losses.

    Returns
    -------
    pair of float
        (h0, h1), in the units of the scores.

    Examples
    --------
    >>> import numpy as np
    >>> from rollref import KDE, equations
    >>> ratings = np.repeat([1, 2, 3], [900, 500, 100]), np.repeat([1, 2, 3], [50, 150, 300])
    >>> np.round(equations.auto_bandwidths(*ratings, KDE()), 3)
    array([0.132, 0.132])
    """
    rates = as_fractions(request_named(objective, rate).rates)
    by_isj = class_bandwidths(s0, s1, replace(family, bandwidth="isj", widen=1))
    std, unit = _stable.std(np.r_[s0, s1], 0), normaliser(s0, s1, family)
    if np.ptp(np.r_[s0, s1]) == 0:
        return by_isj
    m = min(s0.size, s1.size)
    area_tolerance = max(0.01, m**-0.4 / 5)
    rate_tolerance = max(0.02, m**-0.4 / 2)
    one_score = 1 / (s0 if objective == "fpr_at_tpr" else s1).size  # of the class that is measured
    if objective != "aoc":
        one_score = min(one_score, 0.6)  # or a class of one score would be allowed any rate

    def errors(h0: float, h1: float) -> Floats:
        if objective == "fpr_at_tpr":
            return tpr_errors(s1, s0, h1, h0, rates)
        return tpr_errors(s0, s1, h0, h1, rates or list(AOC_RATES))

    def near(errors: Floats, share: float) -> bool:
        """Whether the answer is within that share of its tolerance."""
        if objective == "aoc":
            return abs(float(errors.sum()) / 100) <= share * area_tolerance
        return float(np.abs(errors).max()) <= max(share * rate_tolerance, one_score)

    h0, h1 = by_isj
    if isj_resolves(s0 / unit, h0 / unit) and isj_resolves(s1 / unit, h1 / unit) and near(errors(h0, h1), 1):
        return h0, h1

    h0 = h1 = LOGISTIC_FACTOR * 1.06 * std * m**-0.2
    while True:
        found = errors(h0, h1)
        every_point_is_near = np.abs(found).max() <= max(rate_tolerance, one_score)
        if near(found, 1 / 2) and every_point_is_near:
            return h0, h1
        if not (objective == "fpr_at_tpr" and s0.size == 1):
            h0 /= 2
        if not (objective == "tpr_at_fpr" and s1.size == 1):
            h1 /= 2


def isj_resolves(s: Floats, h: float) -> bool:
    """For a normalised class and its capped h: a root of at least one grid step, or none in a class of under 50."""
    root = isj(s) if np.ptp(s) > 0 else None
    resolved = s.size < 50 if root is None else root / np.ptp(s) >= 1 / (GRID_POINTS - 1)
    return bool(resolved and not math.isclose(h, 1 / CAP))


def tpr_errors(s0: Floats, s1: Floats, h0: float, h1: float, alpha: list[Fraction]) -> Floats:
    """The fitted TPR at each FPR, less the nearest that the scores' own ROC has at that FPR."""
    fitted = tpr(kde_threshold(s0, 1 / h0, alpha), s1, 1 / h1).ravel()
    counts, hair = np.array(alpha, float) * s0.size, 1e-12 * s0.size  # a hair to either side takes in a jump
    inside = hair, s0.size - hair  # the curve stops at the negatives' first and last scores
    least, most = (own_tpr(s0, s1, np.clip(counts + side * hair, *inside)) for side in (-1, 1))
    return fitted - np.clip(fitted, least, most)
