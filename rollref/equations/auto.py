"""The bandwidth rule "auto". It is ours, and not in the thesis.

It is the thesis's ISJ unless a class is crowded, or that fit's ROC is far from the scores' own. Then it drops what ISJ
could not resolve, and lowers one ceiling over both bandwidths until the ROC is kept. The constants are the losses' own.
"""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from .._batch import Floats
from .._families import auto as rule
from .._families.kde import KDE
from . import _stable
from .kde import CAP, class_bandwidths, kde_threshold, normaliser, tpr
from .sheather_jones import GRID_POINTS, LOGISTIC_FACTOR, isj

Pair = tuple[float, float]


def bandwidths(s0: Floats, s1: Floats, family: KDE) -> Pair:
    """(h0, h1) in the units of the scores, under "auto" or any other rule, with `widen` applied last.

    >>> import numpy as np
    >>> from rollref import KDE, equations
    >>> np.round(equations.bandwidths(np.array([0, 1]), np.array([5]), KDE("isj")), 4)
    array([0.4614, 2.1602])
    """
    if family.bandwidth != "auto":
        return class_bandwidths(s0, s1, family)
    h0, h1 = auto_bandwidths(s0, s1, family)
    return family.widen * h0, family.widen * h1


def auto_bandwidths(s0: Floats, s1: Floats, family: KDE) -> Pair:
    """Ours: (h0, h1) under "auto", before `widen`.

    >>> import numpy as np
    >>> from rollref import KDE, equations
    >>> ratings = np.repeat([1, 2, 3], [900, 500, 100]), np.repeat([1, 2, 3], [50, 150, 300])
    >>> np.round(equations.auto_bandwidths(*ratings, KDE()), 3)
    array([0.107, 0.133])
    """
    by_isj = class_bandwidths(s0, s1, replace(family, bandwidth="isj", widen=1))
    batch = np.r_[s0, s1]
    noise = math.sqrt(max(1, rule.FULL_BATCH / batch.size, rule.FULL_CLASS / min(s0.size, s1.size)))
    ordinary = crowding(s0) <= 1 and crowding(s1) <= 1 and (noise > 1 or passes_screen(s0, s1, by_isj))
    if ordinary or np.ptp(batch) == 0:
        return by_isj

    std, unit = _stable.std(batch, 0), normaliser(s0, s1, family)
    starts = [
        h if isj_resolves(s / unit) else LOGISTIC_FACTOR * 1.06 * std * s.size**-0.2
        for s, h in zip((s0, s1), by_isj, strict=True)
    ]
    highest = std * 2.0 ** math.ceil(math.log2(max(starts) / std))  # the ceilings are std times powers of two

    def under_ceiling(halvings: int) -> Pair:
        ceiling = max(math.ldexp(highest, -halvings), rule.NARROWEST)
        return min(starts[0], ceiling), min(starts[1], ceiling)

    most = math.ceil(math.log2(highest) - math.log2(rule.NARROWEST))
    return under_ceiling(rule.first_that_holds(lambda j: faithful(s0, s1, under_ceiling(j), noise), most))


def crowding(s: Floats) -> float:
    """The most by which m = 2, 4, 8, ... gaps in a row are shorter than those of a normal class could be by chance."""
    s, n = np.sort(s), s.size
    if np.ptp(s) == 0:
        return 0.0 if n == 1 else math.inf
    mean_gap = math.sqrt(2 * math.pi) / n / (2 * math.sqrt(2 * math.log(n)))  # at the mode, as a share of the range
    ratios = [0.0]
    for m in 2 ** np.arange(1, math.ceil(math.log2(n))):
        least_by_chance = m * mean_gap * rule.CHANCE ** (1 / m) / math.e
        runs = (s[m:] - s[:-m]) / np.ptp(s)
        shortest = min(runs[:: max(m // rule.RUNS_A_LENGTH, 1)].min(), runs[-1])
        if least_by_chance > rule.FINEST:
            ratios.append(least_by_chance / (shortest + rule.FINEST))
    return max(ratios)


def isj_resolves(s: Floats) -> bool:
    """Whether a normalised class has no pile, and an ISJ root of at least one grid step that the cap leaves alone."""
    h = isj(s) if np.ptp(s) > 0 and crowding(s) <= rule.PILED else None
    return h is not None and h >= 1 / CAP and h / float(np.ptp(s)) >= 1 / (GRID_POINTS - 1)


def error_at_low_rates(s0: Floats, s1: Floats, h: Pair) -> float:
    """The most by which the fitted TPR misses the scores' own at FPRs of 5%, 1% and, in a large batch, below."""
    return np.abs(np.subtract(*fitted_and_own(s0, s1, h, rule.low_percents(s0.size)))).max()


def passes_screen(s0: Floats, s1: Floats, h: Pair) -> bool:
    """Whether the fitted TPR is near the scores' own at low FPRs, and on average over ten."""
    rate_error = error_at_low_rates(s0, s1, h)
    area_error = abs(np.subtract(*fitted_and_own(s0, s1, h, rule.MIDPOINT_PERCENTS)).mean())
    large = min(s0.size, s1.size) >= rule.LARGE_CLASS
    return bool(rate_error <= rule.SCREENED_RATE and (large or area_error <= rule.SCREENED_AREA))


def faithful(s0: Floats, s1: Floats, h: Pair, noise: float) -> bool:
    """Whether the fitted ROC is near the scores' own: in its TPRs, in its area, and in its FPRs at given TPRs."""
    tprs, fprs = fitted_and_own(s0, s1, h, rule.PERCENTS), fitted_and_own(s1, s0, h[::-1], rule.PERCENTS)
    areas = np.arcsin(np.sqrt(np.clip(np.mean(tprs, axis=1), 0, 1)))
    return bool(
        np.abs(np.subtract(*tprs)).max() <= rule.TPR_TOLERANCE * noise
        and error_at_low_rates(s0, s1, h) <= rule.SCREENED_RATE * noise
        and np.ptp(areas) <= rule.AREA_TOLERANCE * noise
        and np.abs(np.subtract(*fprs)).max() <= rule.FPR_TOLERANCE * noise
    )


def fitted_and_own(s0: Floats, s1: Floats, h: Pair, percents: Floats) -> tuple[Floats, Floats]:
    """The fitted TPR at each FPR, and the nearest TPR that the scores' own ROC has there."""
    alpha = [Fraction(str(percent)) / 100 for percent in percents]
    fitted = tpr(kde_threshold(s0, 1 / h[0], alpha), s1, 1 / h[1]).ravel()

    cuts = np.r_[np.inf, np.unique(np.r_[s0, s1])[::-1]]
    false, true = (s.size - np.sort(s).searchsorted(cuts) for s in (s0, s1))  # the ROC's corners, as counts
    counts = percents * s0.size / 100
    least, most = (np.interp(counts + side, false, true) / s1.size for side in (-1e-9, 1e-9))
    return fitted, np.clip(fitted, least, most)
