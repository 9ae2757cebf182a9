"""Means and standard deviations that survive a large offset and any scale."""

import math
from typing import NamedTuple

from . import Floats
from .jit import helper, kernel, vector_helper

_BLOCK = 2048  # sums of sums gather less rounding than one long sum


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
    mean, variance = _unit_moments(scores, low, high - low)
    return Moments(scores.size, low, mean * (high - low), math.sqrt(variance) * (high - low))


@kernel
def _unit_moments(scores: Floats, low: float, span: float) -> tuple[float, float]:
    """The mean and variance of (scores - low)/span, which lie in [0, 1], so squares neither overflow nor vanish."""
    mean = _mean_powers(scores, low, span, 0.0)[0]
    shift, square = _mean_powers(scores, low, span, mean)
    return mean + shift, square - shift * shift  # the second pass also mends the rounding of the first


@vector_helper
def _mean_powers(scores: Floats, low: float, span: float, centre: float) -> tuple[float, float]:
    total = squares = 0.0
    for start in range(0, scores.size, _BLOCK):
        block, block_total, block_squares = scores[start : start + _BLOCK], 0.0, 0.0
        for i in range(block.size):
            x = _deviation(block[i], low, span, centre)
            block_total += x
            block_squares += x * x
        total, squares = total + block_total, squares + block_squares
    return total / scores.size, squares / scores.size


@helper
def _deviation(score: float, low: float, span: float, centre: float) -> float:
    """Apart from the sums, so that these steps keep their order."""
    return (score - low) / span - centre


def pooled(first: Moments, second: Moments) -> Moments:
    """Of two samples together, by the law of total variance."""
    n = first.n + second.n
    p, q = first.n / n, second.n / n
    apart = (second.low - first.low) + (second.lift - first.lift)
    std = math.hypot(math.sqrt(p) * first.std, math.sqrt(q) * second.std, math.sqrt(p * q) * apart)
    return Moments(n, first.low, first.lift + q * apart, std)


def exact_origin(low: float, high: float) -> float:
    """A common offset that can be taken off scores in [low, high] without rounding (Sterbenz's lemma), or else 0."""
    all_positive, all_negative = 0 < high <= 2 * low, 2 * high <= low < 0  # and within a factor of two
    return low if all_positive or all_negative else 0.0
