"""The rule "auto", which is ours: the thesis's ISJ, narrowed only if the answer is far from the scores' own.

`rollref.equations.auto` has the same rule in plain form, and docs/conventions.md in words.
"""

import math
from collections.abc import Callable
from functools import cache

from .._batch import MAX_MAGNITUDE, Floats
from .._numerics import isj
from .._numerics.moments import Moments
from .._numerics.own_roc import misses, own_auc
from .._request import AOC, EXACT_AOC, Request, Result
from .bandwidth import LOGISTIC_FACTOR, Choice

_LEAST_ROOT = isj.GRID_STEP**2  # a variance: any less describes ISJ's grid, and not the scores
_ENOUGH_FOR_ISJ = 50  # scores; in a smaller class ISJ often has no root, even on normal scores
# Tolerances fall as m^-0.4 in the smaller class's size, as smoothing's bias does, down to floors that matter to nobody.
_DECAY = -0.4
_RATE_FLOOR, _RATE_FACTOR = 0.02, 1 / 2
_AREA_FLOOR, _AREA_FACTOR = 0.01, 1 / 5
_REACH = 1  # in scores of the class that sets the threshold: a sample cannot place a rate any better
_AIM = 0.5  # of the tolerance, for a fit that has to be narrowed at all
_LOWEST_CEILING = 2 / MAX_MAGNITUDE  # the least bandwidth that a fit takes, with room for rounding


def starts(by_isj: list[Choice], classes: list[Moments], batch: Moments) -> list[Choice]:
    """ISJ's bandwidths if both are the data's, and not a grid's or a cap's. Else Silverman's, for the logistic kernel.

    That takes the batch's standard deviation, since a tied class has no spread of its own. Both classes change, since
    one wide kernel puts the threshold out among scores that the other's narrow kernel would give no gradient.
    """
    for choice, own in zip(by_isj, classes, strict=True):
        if choice.capped or (choice.root.t < _LEAST_ROOT if choice.root else own.n >= _ENOUGH_FOR_ISJ):
            widths = (LOGISTIC_FACTOR * 1.06 * batch.std * each.n**-0.2 for each in classes)
            return [Choice(max(h, _LOWEST_CEILING), "auto", fallback=True, reason="unresolved") for h in widths]
    return by_isj


def misfit(request: Request, negatives: Floats, positives: Floats, result: Result) -> float:
    """How far the answer is from the sorted scores' own, in tolerances. Of several rates, the worst counts."""
    objective, noise = request.objective, min(len(negatives), len(positives)) ** _DECAY
    if objective == "tpr_at_fpr":
        error, _ = misses(negatives, positives, result.fpr, result.tpr, _REACH)
    elif objective == "fpr_at_tpr":
        error, _ = misses(positives, negatives, result.tpr, result.fpr, _REACH)
    elif objective == "aoc":
        error = misses(negatives, positives, result.fpr, result.tpr, 0)[1] / 100
    else:
        error = abs(1 - result.loss - own_auc(negatives, positives))
    tolerance = max(_RATE_FLOOR, _RATE_FACTOR * noise) if request.rates else max(_AREA_FLOOR, _AREA_FACTOR * noise)
    return math.inf if math.isnan(result.loss) else error / tolerance  # the worst of several misses would skip a NaN


def ceiling(request: Request, widest: float, std: float, misfit_under: Callable[[float, Request], float]) -> float:
    """The batch's `std` times a power of two, below the `widest` bandwidth, under which the answer is near enough.

    Both classes share it, since only equal kernels draw the ROC straight across a tie that the classes share.
    """
    unbinding = math.floor(math.log2(std) - math.log2(widest))

    def after(halvings: int) -> float:
        return max(math.ldexp(std, -unbinding - halvings), _LOWEST_CEILING)

    halvings, most = 1, math.ceil(math.log2(std) - math.log2(_LOWEST_CEILING)) - unbinding
    if request == EXACT_AOC:  # it is slow under too low a ceiling, so the 99-point rule says where to start
        halvings = _first_that_holds(lambda k: misfit_under(after(k), AOC) <= _AIM, halvings, most)
    return after(_first_that_holds(lambda k: misfit_under(after(k), request) <= _AIM, halvings, most))


def _first_that_holds(holds: Callable[[int], bool], guess: int, most: int) -> int:
    """A count that holds where one less does not. An outlier can need hundreds, so stride out, and then bisect."""
    holds, failed, held, stride = cache(holds), guess - 1, guess, 1
    while not holds(held):
        if held >= most:
            raise ValueError("scores that decide this loss lie within 1e-300 of each other; pass their logarithms")
        failed, held, stride = held, min(held + stride, most), 2 * stride
    while failed > 0 and holds(failed):
        failed, held, stride = max(failed - stride, 0), failed, 2 * stride
    while held - failed > 1:
        middle = (failed + held) // 2
        failed, held = (failed, middle) if holds(middle) else (middle, held)
    return held
