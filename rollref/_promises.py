"""Two promises of the thesis about a gradient. `properties` and the conformance kit each bring their own slack."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._numerics import Floats


class Departure(NamedTuple):
    """How far a gradient is from a promise, and that in words."""

    size: float
    evidence: str


def wrong_signs(grad: Floats, positive: NDArray[np.bool_], noise: float = 0.0) -> Departure:
    """How many negatives are pushed up, and positives down, by more than `noise` (obs:gradient-sign-correctness)."""
    negatives, positives = grad[~positive], grad[positive]
    up, down = int((negatives < -noise).sum()), int((positives > noise).sum())
    evidence = f"{up} of {negatives.size} negatives and {down} of {positives.size} positives have the wrong sign"
    return Departure(up + down, evidence)


def imbalance(grad: Floats, positive: NDArray[np.bool_]) -> Departure:
    """What is left of the two classes' sums, which should cancel (prop:gradient-balance)."""
    negatives, positives = float(grad[~positive].sum()), float(grad[positive].sum())
    return Departure(abs(negatives + positives), f"negatives sum to {negatives:+.6g} and positives to {positives:+.6g}")
