"""The Improved Sheather-Jones bandwidth (sec:kde-bandwidth), which the thesis takes from KDEpy.

This is that rule as KDEpy 1.1.12 sets it up, solved to full precision. It does not follow later versions of KDEpy.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.fft import dct
from scipy.optimize import brentq

from .._batch import Floats

GRID_POINTS = 1024
LOGISTIC_FACTOR = (3 / math.pi**3.5) ** 0.2  # the AMISE-optimal logistic scale over the Gaussian bandwidth
_LEAST_PAD = 6  # in normalised units, whatever the class's spread: this is why ISJ depends on scale


def isj(s: Floats) -> float | None:
    """h = sqrt(t) * range, for one class's normalised scores, or None where ISJ fails.

    t is in units of the padded grid's width, and not of the range. The thesis's results rest on that mismatch.

    >>> import numpy as np
    >>> from rollref import equations
    >>> round(equations.isj(np.array([0, 0.3, 0.5, 0.9, 1, 1.4, 2, 3])), 6)
    0.252304
    """
    t = isj_root(s, pad=max(np.ptp(s) / 2, _LEAST_PAD))
    return None if t is None else math.sqrt(t) * float(np.ptp(s))


def isj_logistic(s: Floats) -> float | None:
    """Ours: ISJ on a grid that scales with the class, in that grid's units, and corrected for the logistic kernel."""
    t = isj_root(s, pad=np.ptp(s) / 2)
    return None if t is None else LOGISTIC_FACTOR * math.sqrt(t) * 2 * float(np.ptp(s))


def isj_root(s: Floats, pad: float) -> float | None:
    """The t that solves t = xi(t), on a grid that reaches `pad` past each end of the scores. None if there is none.

    Ties can give several roots. KDEpy's is the one that Brent's method reaches from this bracket, which can be the
    smallest or the largest, and need not be the one that bisection reaches.
    """
    xi, top = _xi(s, pad), 1e-11 + 1e-5 * (min(max(np.unique(s).size, 50), 1050) - 50)
    with np.errstate(all="ignore"):  # a roughness that underflows makes xi infinite, or NaN
        while not top > xi(top):
            top *= 2
            if top >= 1:
                return None
        return brentq(lambda t: t - xi(t), 0, top, xtol=1e-25)


def isj_candidates(s: Floats) -> list[float]:
    """Ours: the h of every root that a solver could take, which is where t - xi(t) rises through 0. `isj` is one."""
    xi = _xi(s, pad=max(np.ptp(s) / 2, _LEAST_PAD))
    with np.errstate(all="ignore"):
        signs = [(t, t > xi(t)) for t in np.geomspace(1e-11, 1, 150)]  # steps of 9% in h
        rises = [(low, high) for (low, was), (high, now) in pairwise(signs) if now and not was]
        return [math.sqrt(brentq(lambda t: t - xi(t), *ends, xtol=1e-25)) * float(np.ptp(s)) for ends in rises]


def _xi(s: Floats, pad: float) -> Callable[[float], float]:
    distinct = np.unique(s).size
    power = dct(_linear_bins(s, pad)) ** 2  # of 2 sum_j mass_j cos(pi k (j + 1/2) / 1024)
    frequency = (np.pi * np.arange(GRID_POINTS)) ** 2

    def roughness(order: int, t: float) -> float:
        """The integral of that derivative's square, for the bins smoothed with the variance t."""
        return (frequency**order * power * np.exp(-frequency * t)).sum() / 2

    def xi(t: float) -> float:
        for order in 6, 5, 4, 3, 2:
            constant = (1 + 2 ** (-order - 0.5)) / 3 * math.prod(range(1, 2 * order, 2)) / math.sqrt(2 * math.pi)
            t = (2 * constant / (distinct * roughness(order + 1, t))) ** (2 / (3 + 2 * order))
        return (2 * distinct * math.sqrt(math.pi) * roughness(2, t)) ** -0.4

    return xi


def _linear_bins(s: Floats, pad: float) -> Floats:
    """Each score shares its mass of 1/n between the two grid points beside it."""
    place = (GRID_POINTS - 1) * (s - s.min() + pad) / (np.ptp(s) + 2 * pad)
    left = place.astype(int)
    onward = place - left
    return (np.bincount(left, 1 - onward, GRID_POINTS) + np.bincount(left + 1, onward, GRID_POINTS)) / s.size
