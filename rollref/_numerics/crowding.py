"""How tightly a class's scores crowd together, beside those of a normal class of the same range. This is ours.

A normal class of n scores has a range of about 2 sqrt(2 ln n) standard deviations at most, and its neighbours lie at
least sqrt(2 pi)/n standard deviations apart on average. So m gaps in a row are a Gamma(m) multiple of that mean gap,
and by P(Gamma(m) < x) <= (e x/m)^m, they span less than

    m * mean gap * chance^(1/m) / e

only with that chance. An outlier stretches the range, a tie or a pile-up shortens the gaps, and both show in this way.
"""

import math

from . import Floats
from .jit import kernel

CHANCE = 1e-8  # for one run of gaps; small enough that no batch of a long training run on normal scores is crowded
FINEST = 2.0**-16  # of the range, and added to each run: ISJ's grid cannot see the ties of float32 scores either
RUNS_A_LENGTH = 4  # runs start a quarter of their length apart


@kernel
def crowding(scores: Floats) -> float:
    """The most by which a run of 2, 4, 8, ... gaps falls short of that span. Above 1, the sorted scores are crowded."""
    n, span = scores.size, scores[-1] - scores[0]
    if span == 0:
        return 0.0 if n == 1 else math.inf
    mean_gap = math.sqrt(2 * math.pi) / n / (2 * math.sqrt(2 * math.log(n)))  # as a share of the range
    most, m = 0.0, 2
    while m < n:
        least_by_chance = m * mean_gap * CHANCE ** (1 / m) / math.e
        if least_by_chance > FINEST:
            shortest = scores[-1] - scores[-1 - m]
            for first in range(0, n - m, max(m // RUNS_A_LENGTH, 1)):
                shortest = min(shortest, scores[first + m] - scores[first])
            most = max(most, least_by_chance / (shortest / span + FINEST))
        m *= 2
    return most
