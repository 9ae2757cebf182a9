"""The rule "auto", which is ours: the thesis's ISJ, unless its answer is far from the scores' own.

`rollref.equations.auto` has the same rule in plain form, and docs/conventions.md in words.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from .._batch import MAX_MAGNITUDE, Batch, Floats
from .._numerics import isj
from .._request import EXACT_AOC, Request, Result
from .answers import answer
from .bandwidth import LOGISTIC_FACTOR, Choice
from .kde import KDE, SortedBatch
from .tolerances import OwnROC

_LEAST_ROOT = isj.GRID_STEP**2  # a variance: any less describes ISJ's grid, and not the scores
_ENOUGH_FOR_ISJ = 50  # scores; in a smaller class ISJ often has no root, even on normal scores
_AIM = 0.5  # of the tolerance, for a fit that has to be narrowed at all
_NARROWEST = 2 / MAX_MAGNITUDE  # the least bandwidth that a fit takes, with room for rounding
_AREA_DOUBT = 0.1  # of the aim: how far an estimate of the exact AOC may be off

Evaluate = Callable[[Request], Result]  # under one pair of fits, with no gradient


def default_answer(
    request: Request, batch: Batch, family: KDE, *, gradient: bool, curve: Request | None = None
) -> Result:
    """Fit by ISJ, evaluate, and check the answer. If it fails, narrow one bandwidth for both classes. `widen` is last.

    `curve` is for a plot of the exact AOC. Where ISJ is abandoned, the answer is then that to `curve`, whose points
    must be within tolerance as well as the area.
    """
    classes = family.sort(batch)
    own = OwnROC(classes.sorted[0].scores, classes.sorted[1].scores)

    def under(choices: list[Choice], asked: Request, widen: float = 1.0, gradient: bool = False) -> Result:
        return answer(asked, batch, family, family.fits(classes, choices, widen), gradient=gradient)

    by_isj = classes.choose("isj")
    if classes.whole is None:  # all scores are equal, and then any fit draws their ROC, the diagonal
        return under(by_isj, request, family.widen, gradient)

    resolved = _resolves(by_isj, classes)
    if resolved:
        unwidened = under(by_isj, request, gradient=gradient and family.widen == 1)
        if own.accepts(request, unwidened):
            return unwidened if family.widen == 1 else under(by_isj, request, family.widen, gradient)

    # Silverman's rule takes the batch's standard deviation, since a tied class has no spread of its own. Both classes
    # share the bandwidth, since only equal kernels draw the ROC straight across a tie that the classes share.
    smaller = min(own.negatives.size, own.positives.size)
    start = max(LOGISTIC_FACTOR * 1.06 * classes.whole.std * smaller**-0.2, _NARROWEST)

    def halved(times: int) -> list[Choice]:
        # A picture needs no widest kernel, and its far tails need many halvings, so it takes them two at a time.
        h = max(math.ldexp(start, -2 * times if curve else -times), _NARROWEST)
        return 2 * [Choice(h, "auto", fallback=True, reason="unfaithful" if resolved else "unresolved")]

    def misfits(times: int) -> Floats:
        return _misfits(own, request, curve, lambda asked: under(halved(times), asked))

    halvings = _fewest_halvings(misfits, most=math.ceil(math.log2(start) - math.log2(_NARROWEST)))
    return under(halved(halvings), curve or request, family.widen, gradient)


def _resolves(by_isj: list[Choice], classes: SortedBatch) -> bool:
    """Whether both of ISJ's bandwidths are the data's, and not its grid's or the cap's."""
    for choice, own in zip(by_isj, classes.moments, strict=True):
        if choice.capped or (choice.root.t < _LEAST_ROOT if choice.root else own.n >= _ENOUGH_FOR_ISJ):
            return False
    return True


def _misfits(own: OwnROC, request: Request, curve: Request | None, evaluate: Evaluate) -> Floats:
    """Each error that a narrowed fit must keep small, over the most that it may be. So all must lie within -1 and 1."""
    area_aim = _AIM * own.area_tolerance()
    if curve:
        errors = own.errors(curve, evaluate(curve))
        area_error = np.diff(curve.rates) @ (errors[:-1] + errors[1:]) / 2  # by the trapezoid rule
        return np.append(errors / own.rate_tolerance(curve), area_error / area_aim)
    if request == EXACT_AOC:
        return np.array([_exact_area_error(own, evaluate, area_aim) / area_aim])
    errors = own.errors(request, evaluate(request))
    if request.rates:
        return errors / own.rate_tolerance(request, _AIM)
    return np.append(errors / own.rate_tolerance(request), errors.sum() / request.divisor / area_aim)


def _exact_area_error(own: OwnROC, evaluate: Evaluate, aim: float) -> float:
    """The exact AOC's error, or an estimate that is sure to lie on the same side of the aim.

    The integral is slow under a narrow kernel. The ROC is monotone, so the midpoint rule on k rates is within 1/(2k).
    """
    doubt, own_area = _AREA_DOUBT * aim, own.area()
    count = math.ceil(1 / (2 * doubt))
    midpoints = Request("tpr_at_fpr", tuple(((np.arange(count) + 0.5) / count).tolist()))
    estimate = evaluate(midpoints).loss - own_area
    return estimate if abs(abs(estimate) - aim) > doubt else evaluate(EXACT_AOC).loss - own_area


def _fewest_halvings(misfits: Callable[[int], Floats], most: int) -> int:
    """The fewest after which every misfit lies within -1 and 1.

    An outlier can need hundreds, so the stride doubles as long as the fit is stuck: as long as, at both ends of a
    stride, one value is too far off in the same direction, by more than it moved. Any other stride is halved.
    """
    misfits = cache(misfits)

    def stuck(first: int, last: int) -> bool:
        before, after = misfits(first), misfits(last)
        excess = np.minimum(np.abs(before), np.abs(after)) - 1
        return bool((np.abs(after - before) < excess).any())

    halvings, stride = 0, 1
    while not np.abs(misfits(halvings)).max() <= 1:
        if halvings >= most:
            raise ValueError("scores that decide this loss lie within 1e-300 of each other; pass their logarithms")
        stride = min(stride, most - halvings)
        if stuck(halvings, halvings + stride):
            halvings, stride = halvings + stride, 2 * stride
        elif stride > 1:
            stride //= 2
        else:
            halvings += 1
    return halvings
