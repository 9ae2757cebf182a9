"""Means and standard deviations that survive a large offset and any scale."""

import math
from typing import NamedTuple

import numpy as np

from . import Floats


class Moments(NamedTuple):
    """The mean is `low + lift`, kept in two parts. `std` is the population's, and 0 just when all scores are equal."""

    n: int
    low: float
    lift: float
    std: float

    def deviations(self, scores: Floats) -> Floats:
        result = scores - self.low
        result -= self.lift
        return result

    def sample_std(self, ddof: int) -> float:
        return self.std * math.sqrt(self.n / (self.n - ddof))


def moments(scores: Floats, low: float, high: float) -> Moments:
    """Of scores whose least is `low` and greatest `high`."""
    if low == high:
        return Moments(scores.size, low, 0.0, 0.0)
    unit = scores - low
    unit /= high - low  # in [0, 1], so squares neither overflow nor vanish
    mean = float(unit.sum()) / scores.size
    unit -= mean
    variance = float(np.square(unit, out=unit).sum()) / scores.size
    return Moments(scores.size, low, mean * (high - low), math.sqrt(variance) * (high - low))


def pooled(first: Moments, second: Moments) -> Moments:
    """Of two samples together, by the law of total variance."""
    n = first.n + second.n
    p, q = first.n / n, second.n / n
    apart = (second.low - first.low) + (second.lift - first.lift)
    std = math.hypot(math.sqrt(p) * first.std, math.sqrt(q) * second.std, math.sqrt(p * q) * apart)
    return Moments(n, first.low, first.lift + q * apart, std)


def exact_origin(low: float, high: float) -> float:
    """A common offset that can be taken off scores in [low, high] without rounding (Sterbenz's lemma), or else 0."""
    return low if 0 < high <= 2 * low or 2 * high <= low < 0 else 0.0
