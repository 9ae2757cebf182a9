"""The ROC curve of the scores themselves, with no fit. Both classes are sorted.

The curve runs straight across a tie that the classes share. Where it jumps at a rate, it takes every share in the jump.
It stops at a class's last score, so a rate of less than one score has the value there.
"""

from . import WHOLE_COUNT, Floats
from .jit import helper, kernel


@kernel
def own_auc(negatives: Floats, positives: Floats) -> float:
    """The share of pairs that are in the right order, a tie counting half."""
    below = not_above = halves = 0
    for score in positives:
        while below < negatives.size and negatives[below] < score:
            below += 1
        not_above = max(not_above, below)
        while not_above < negatives.size and negatives[not_above] == score:
            not_above += 1
        halves += below + not_above
    return halves / (2 * negatives.size * positives.size)


@kernel
def own_shares(fixed: Floats, measured: Floats, rate: float) -> tuple[float, float]:
    """The least and the most of the measured class above a threshold that has `rate` of the fixed class above it.

    They differ only where that rate is a whole count of scores, so that the threshold may lie anywhere in a gap.
    """
    n, count = fixed.size, rate * fixed.size
    whole = int(count + 0.5)
    if 0 < whole < n and abs(count - whole) <= WHOLE_COUNT * n:
        return _share(fixed, measured, float(whole), whole - 1), _share(fixed, measured, float(whole), whole)
    share = _share(fixed, measured, count, min(int(count), n - 1))
    return share, share


@kernel
def share_errors(fixed: Floats, measured: Floats, rates: Floats, shares: Floats, out: Floats) -> tuple[float, float]:
    """Set `out` to each share less the nearest of `own_shares` at its rate. Returns the largest size, and the sum."""
    worst = total = 0.0
    for r in range(rates.size):
        least, most = own_shares(fixed, measured, rates[r])
        out[r] = shares[r] - min(max(shares[r], least), most)
        worst, total = max(worst, abs(out[r])), total + out[r]
    return worst, total


@helper
def _share(fixed: Floats, measured: Floats, count: float, passed: int) -> float:
    """At the fixed class's score that has `passed` others before it, counting from the top."""
    cut = fixed[fixed.size - 1 - passed]
    above = _above(measured, cut, False)
    if above == measured.size or measured[measured.size - 1 - above] != cut:
        return above / measured.size
    fixed_above = _above(fixed, cut, False)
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
