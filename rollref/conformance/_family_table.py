"""What the kit knows of each family, beyond what the family says of itself."""

from typing import NamedTuple

from .._families.beta import Beta
from .._families.gaussian import Gaussian
from .._families.kde import KDE
from .._families.protocol import Family

Place = tuple[str, str]  # a label in the thesis, and a function of rollref.equations
BANDWIDTH, MOMENTS, SHAPES = "bandwidth", "mean and std", "shapes"


class Known(NamedTuple):
    kind: type[Family] | None = None  # None for a user's own family, which no file can hold
    fitted: str = MOMENTS  # what fitting chooses
    slack: float = 1  # on every floor
    bisects: bool = True  # whether a port is likely to find its thresholds so
    places: tuple[Place, Place, Place] | None = None  # of the fit, the thresholds and the gradient


FAMILIES = {
    KDE.name: Known(
        KDE,
        BANDWIDTH,
        places=(
            ("sec:kde-bandwidth", "bandwidths"),
            ("sec:roll-kde-forward", "kde_threshold"),
            ("eq:kde-grad-combined", "kde_gradient"),
        ),
    ),
    Gaussian.name: Known(
        Gaussian,
        bisects=False,
        places=(
            ("appendix:gauss-grad", "gaussian_fit"),
            ("appendix:gauss-grad", "gaussian_threshold"),
            ("eq:roll-gradient", "gaussian_gradient"),
        ),
    ),
    Beta.name: Known(
        Beta,
        SHAPES,
        slack=10,  # the incomplete beta loses about a digit more than a sigmoid or the normal CDF does
        places=(
            ("eq:beta-params", "beta_params"),
            ("appendix:beta-roll", "beta_threshold"),
            ("eq:roll-gradient", "beta_gradient"),
        ),
    ),
}


def known(family: Family) -> Known:
    return FAMILIES.get(family.name, Known())
