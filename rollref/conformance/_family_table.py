"""What the kit knows of each family, beyond what the family says of itself."""

from typing import NamedTuple

from .._families.beta import Beta
from .._families.gaussian import Gaussian
from .._families.kde import KDE
from .._families.protocol import Family

BANDWIDTH, MOMENTS, SHAPES = "bandwidth", "mean and std", "shapes"


class Known(NamedTuple):
    kind: type[Family] | None = None  # None for a user's own family, which no file can hold
    fitted: str = MOMENTS  # what fitting chooses
    slack: float = 1  # on every floor
    bisects: bool = True  # whether a port is likely to find its thresholds so
    places: tuple[str, ...] = ()  # for the fit, the thresholds and the gradient: a plain function, and its label


FAMILIES = {
    KDE.name: Known(
        KDE,
        BANDWIDTH,
        places=(
            "bandwidths (sec:kde-bandwidth)",
            "kde_threshold (sec:roll-kde-forward)",
            "kde_gradient (eq:kde-grad-combined)",
        ),
    ),
    Gaussian.name: Known(
        Gaussian,
        bisects=False,
        places=(
            "gaussian_fit (appendix:gauss-grad)",
            "gaussian_threshold (appendix:gauss-grad)",
            "gaussian_gradient (eq:roll-gradient)",
        ),
    ),
    Beta.name: Known(
        Beta,
        SHAPES,
        slack=10,  # the incomplete beta loses about a digit more than a sigmoid or the normal CDF does
        places=(
            "beta_params (eq:beta-params)",
            "beta_threshold (appendix:beta-roll)",
            "beta_gradient (eq:roll-gradient)",
        ),
    ),
}


def known(family: Family) -> Known:
    return FAMILIES.get(family.name, Known())
