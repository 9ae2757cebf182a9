"""One pass over an ordinary column of scores and labels. On a small batch, NumPy's several passes take far longer."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .jit import kernel

LABEL_TYPES = frozenset(map(np.dtype, (bool, np.int32, np.int64, np.float32, np.float64)))  # each is compiled apart


@kernel
def survey(scores: Floats, labels: NDArray[Any], positive: NDArray[np.bool_]) -> tuple[float, float, int, bool]:
    """The least and the greatest score, the number of positives, and whether all labels are 0 or 1 and no score is NaN.

    `positive` is filled in.
    """
    positives = negatives = numbers = 0
    for i in range(scores.size):
        positive[i] = labels[i] == 1
        positives += labels[i] == 1
        negatives += labels[i] == 0
        numbers += scores[i] == scores[i]
    low, high = math.inf, -math.inf
    for i in range(scores.size):
        low = scores[i] if scores[i] < low else low
        high = scores[i] if scores[i] > high else high
    return low, high, positives, positives + negatives == numbers == scores.size
