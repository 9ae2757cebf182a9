"""The Improved Sheather-Jones bandwidth, which has no formula. The thesis takes it from KDEpy, and so does this."""

import numpy as np

from .._batch import Floats
from .._numerics.moments import exact_origin

_LOGISTIC_FACTOR = (3 / np.pi**3.5) ** 0.2  # the AMISE-optimal logistic scale over the Gaussian bandwidth


def isj(s: Floats) -> float | None:
    """KDEpy's ISJ, or None where it fails."""
    from KDEpy.bw_selection import improved_sheather_jones

    try:
        with np.errstate(all="ignore"):
            return float(improved_sheather_jones(s[:, None]))
    except ValueError:
        return None


def without_offset(s: Floats) -> Floats:
    """KDEpy fails an assertion at a large offset. Removing one only where that is exact keeps scores distinct."""
    return s - exact_origin(s.min(), s.max())


def isj_logistic(s: Floats) -> float | None:
    """Scale-equivariant ISJ for the logistic kernel. Where the range is 12 or more, KDEpy gives half of that ISJ."""
    stretch = 2.0 ** (5 - np.frexp(np.ptp(s))[1])  # to a range between 16 and 32
    h = isj(stretch * without_offset(s))
    return None if h is None else 2 * h / stretch * _LOGISTIC_FACTOR
