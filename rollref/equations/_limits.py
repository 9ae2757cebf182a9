"""What the plain formulas cannot do accurately, and so refuse."""

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Floats

INSTEAD = "use rollref's losses, or rollref.exact"
MOST_CELLS = 10**7  # rates times scores, in one dense matrix of 80 MB
LARGEST_LOGIT = 700.0  # beyond this, a probability or its complement leaves float64's normal range
_MOST_WIDTHS = 1e6  # a float so many widths from 0 is coarser than 1e-10 of a width
_BETA_SHAPES = 0.05, 1e4  # within these, SciPy's incomplete beta keeps 9 digits


def require_digits(widths: ArrayLike) -> None:
    """`widths` are the sizes of the numbers that a threshold is formed from, in widths of a fit."""
    if not np.asarray(widths).max() < _MOST_WIDTHS:
        raise ValueError(
            f"a threshold lies a million widths from 0 or from its class, where a float is too coarse; {INSTEAD}"
        )


def require_distinct(s: Floats, std: float) -> None:
    """ISJ counts distinct scores, so dividing by `std` must not merge any."""
    if np.unique(s).size != np.unique(s / std).size:
        raise ValueError(f"normalising merges some of these scores; {INSTEAD}")


def require_moderate_shapes(means: tuple[float, float], denominator: float) -> None:
    """The shapes are the means over the denominator, which may be 0."""
    least, greatest = _BETA_SHAPES
    if not (denominator > 0 and least * denominator <= min(means) and max(means) <= greatest * denominator):
        raise ValueError(f"SciPy is accurate enough only for Beta shapes from 0.05 to 1e4; {INSTEAD}")


def require_inside_bracket(logits: Floats) -> None:
    if np.abs(logits).max() > LARGEST_LOGIT - 1:
        raise ValueError(f"a Beta threshold is too near 0 or 1 for SciPy; {INSTEAD}")
