"""A threshold to deploy, with a guarantee on its false positive rate."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincc

from .._batch import MAX_SCORES, as_batch, as_rates


def threshold_for_fpr(scores: ArrayLike, labels: ArrayLike, fpr: float, *, confidence: float = 0.95) -> float:
    """The lowest negative score t such that `score > t` has a true FPR of at most `fpr`, with that confidence.

    This is the order statistic of Tong, Feng and Li (2018), and is not in the thesis. Of n independent negatives, the
    one with m above it has a true FPR above `fpr` with probability at most P(Binomial(n, fpr) <= m). We take the
    largest m for which that is at most 1 - confidence. Ties only make it safer.

    scores, labels: held out from training and from every choice of the model. Positives are not needed.

    >>> import numpy as np, rollref
    >>> rollref.threshold_for_fpr(np.arange(1000), np.zeros(1000), fpr=0.05)
    961.0
    """
    rate, confidence = _one_rate("fpr", fpr), _one_rate("confidence", confidence)
    risk = 1 - confidence
    batch = as_batch(scores, labels, negatives_suffice=True)
    negatives = batch.scores[~batch.positive]
    n = negatives.size
    above = bisect_left(range(n), True, key=lambda m: betaincc(m + 1, n - m, rate) > risk) - 1
    if above < 0:
        needed = max(math.log(risk) / math.log1p(-rate), n + 1)
        count = f"{math.ceil(needed):,}" if needed <= MAX_SCORES else f"more than the limit of {MAX_SCORES:,}"
        raise ValueError(
            f"an FPR of at most {rate} with confidence {confidence} needs {count} held-out negatives, but there are "
            f"{n:,}; hold out more, or ask for a higher FPR or less confidence"
        )
    return float(np.partition(negatives, n - 1 - above)[n - 1 - above])


def _one_rate(name: str, value: float) -> float:
    rates = as_rates(name, value)
    if rates.size != 1:
        raise ValueError(f"{name} must be one number; got {rates.size}")
    return float(rates[0])
