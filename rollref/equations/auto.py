"""The bandwidth rule "auto". It is ours, and not in the thesis.

Start from ISJ, and compute the loss that was asked for. If that is far from the scores' own, lower one ceiling over
both bandwidths until it is near. `exact_aoc` does the same, against the share of pairs that are in the wrong order.
This tries every halving. The losses stride ahead, and so can miss one that is near only by chance.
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
from ._stable import exact
from .kde import AOC_RATES, CAP, class_bandwidths, kde_threshold, normaliser, tpr
from .own_roc import own_tpr
from .sheather_jones import GRID_POINTS, LOGISTIC_FACTOR, isj

Pair = tuple[float, float]


def bandwidths(s0: Floats, s1: Floats, family: KDE, objective: str = "aoc", rate: ArrayLike | None = None) -> Pair:
    """(h0, h1) in the units of the scores, with `widen` applied last. Only "auto" depends on the objective.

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

    >>> import numpy as np
    >>> from rollref import KDE, equations
    >>> ratings = np.repeat([1, 2, 3], [900, 500, 100]), np.repeat([1, 2, 3], [50, 150, 300])
    >>> np.round(equations.auto_bandwidths(*ratings, KDE()), 3)
    array([0.107, 0.133])
    """
    rates = exact(request_named(objective, rate).rates)
    by_isj = class_bandwidths(s0, s1, replace(family, bandwidth="isj", widen=1))
    std, unit = _stable.std(np.r_[s0, s1], 0), normaliser(s0, s1, family)
    if np.ptp(np.r_[s0, s1]) == 0:
        return by_isj
    h0, h1 = by_isj
    if not (isj_resolves(s0 / unit, h0 / unit) and isj_resolves(s1 / unit, h1 / unit)):
        h0, h1 = (LOGISTIC_FACTOR * 1.06 * std * s.size**-0.2 for s in (s0, s1))

    def misfit(h0: float, h1: float) -> float:
        """In tolerances."""
        m = min(s0.size, s1.size)
        if objective == "aoc":
            return abs(misses(s0, s1, h0, h1, list(AOC_RATES), reach=0).sum() / 100) / max(0.01, m**-0.4 / 5)
        fixed_first = (s0, s1, h0, h1) if objective == "tpr_at_fpr" else (s1, s0, h1, h0)
        return np.abs(misses(*fixed_first, rates, reach=1)).max() / max(0.02, m**-0.4 / 2)

    if misfit(h0, h1) <= 1:
        return h0, h1
    ceiling = std * 2.0 ** (math.ceil(math.log2(max(h0, h1) / std)) - 1)  # the highest that lowers either
    while misfit(min(h0, ceiling), min(h1, ceiling)) > 1 / 2:
        ceiling /= 2
    return min(h0, ceiling), min(h1, ceiling)


def isj_resolves(s: Floats, h: float) -> bool:
    """For a normalised class and its capped h: a root of at least one grid step, or none in a class of under 50."""
    root = isj(s) if np.ptp(s) > 0 else None
    resolved = s.size < 50 if root is None else root / np.ptp(s) >= 1 / (GRID_POINTS - 1)
    return bool(resolved and not math.isclose(h, 1 / CAP))


def misses(s0: Floats, s1: Floats, h0: float, h1: float, alpha: list[Fraction], reach: int) -> Floats:
    """The fitted TPR at each FPR, less the nearest that the scores' own ROC has within `reach` negatives of it."""
    fitted = tpr(kde_threshold(s0, 1 / h0, alpha), s1, 1 / h1).ravel()
    counts, hair = np.array(alpha, float) * s0.size, 1e-12 * s0.size  # a hair to either side takes in a jump
    low, high = np.maximum(counts - reach - hair, hair), np.minimum(counts + reach + hair, s0.size - hair)
    # Only a rate of less than one score, at either end, may lie past the last score.
    least = np.where(counts + hair < reach, 0, own_tpr(s0, s1, low))
    most = np.where(counts - hair > s0.size - reach, 1, own_tpr(s0, s1, high))
    return fitted - np.clip(fitted, least, most)
