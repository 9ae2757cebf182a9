"""Points on the ROC curve of the scores themselves, with no fit."""

import numpy as np

from . import Floats
from .jit import helper, kernel

_WHOLE_COUNT = 1e-12  # a count this near to a whole number is that number: 0.29 * 100 is just under 29


def own_rates(fixed: Floats, measured: Floats, rates: Floats, near: Floats) -> Floats:
    """The measured class's share above each threshold that leaves one of `rates` of the fixed class above.

    Both classes are sorted. The ROC runs straight across ties. Where it jumps at a rate, it takes every share in the
    jump, and we return the one nearest to that rate's entry of `near`.
    """
    found = np.empty(rates.size)
    _own_rates(fixed, measured, rates, near, found)
    return found


@kernel
def _own_rates(fixed: Floats, measured: Floats, rates: Floats, near: Floats, found: Floats) -> None:
    for r in range(rates.size):
        count = rates[r] * fixed.size
        least = _share(fixed, measured, count, int(count * (1 - _WHOLE_COUNT)))
        most = _share(fixed, measured, count, int(count * (1 + _WHOLE_COUNT)))
        found[r] = min(max(near[r], least), most)


@helper
def _share(fixed: Floats, measured: Floats, count: float, passed: int) -> float:
    """At the fixed class's score that has `passed` others before it, counting from the top."""
    cut = fixed[max(fixed.size - 1 - passed, 0)]
    fixed_above, above = _above(fixed, cut, False), _above(measured, cut, False)
    fixed_tied, tied = _above(fixed, cut, True) - fixed_above, _above(measured, cut, True) - above
    return (above + tied * (count - fixed_above) / fixed_tied) / measured.size


@helper
def _above(scores: Floats, cut: float, or_equal: bool) -> int:
    """How many of the sorted scores lie above the cut."""
    low, high = 0, scores.size
    while low < high:
        middle = (low + high) // 2
        is_above = scores[middle] > cut or (or_equal and scores[middle] == cut)
        low, high = (low, middle) if is_above else (middle + 1, high)
    return scores.size - low
