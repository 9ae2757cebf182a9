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
from .kde import KDE
from .protocol import Family
from .sorted_batch import SortedBatch
from .tolerances import AIM, OwnROC

_LEAST_ROOT = isj.GRID_STEP**2  # a variance: any less describes ISJ's grid, and not the scores
_ENOUGH_FOR_ISJ = 50  # scores; in a smaller class ISJ often has no root, even on normal scores
_NARROWEST = 2 / MAX_MAGNITUDE  # the least bandwidth that a fit takes, with room for rounding
_AREA_DOUBT = 0.1  # of the aim: how far an estimate of the exact AOC may be off

Evaluate = Callable[[Request], Result]  # under one pair of fits, with no gradient
Misfits = Callable[[OwnROC, Request, Evaluate], Floats]


def default_rule(batch: Batch, family: Family) -> DefaultRule | None:
    """None unless the family asks for this rule. Every other rule's fits are the same whatever is asked of them."""
    return DefaultRule(batch, family) if isinstance(family, KDE) and family.bandwidth == "auto" else None


class DefaultRule:
    """The rule's steps on one batch."""

    def __init__(self, batch: Batch, family: KDE):
        self._batch, self._family = batch, family
        self._classes = SortedBatch(batch, family.normalize, family.ddof)
        self._by_isj = self._classes.choose("isj")
        self.own = OwnROC(self._classes.sorted[0].scores, self._classes.sorted[1].scores)

    def answer(self, request: Request, gradient: bool) -> Result:
        """Fit by ISJ, evaluate, and check the answer. If it fails, narrow the kernel."""
        if result := self.by_isj(request, gradient):
            return result
        # A narrow kernel on a lone score makes the gradient spike. Under a wide one its rate is near 1/2 at worst,
        # which a rate's tolerance allows, and an area's does not.
        measured = 1 - request.fixed
        kept_wide = measured if request.rates and self.own[measured].size == 1 else None
        return self.narrowed(request, gradient, _misfits, kept_wide=kept_wide)

    def by_isj(self, request: Request, gradient: bool) -> Result | None:
        """ISJ's answer, or None if it fails the check. `widen` comes after the check."""
        widen = self._family.widen
        # If all scores are equal, any fit draws their ROC, the diagonal.
        if self._batch.low < self._batch.high:
            if not _resolves(self._by_isj, self._classes):
                return None
            unwidened = self._under(self._by_isj, request, gradient=gradient and widen == 1)
            if not self.own.accepts(request, unwidened):
                return None
            if widen == 1:
                return unwidened
        return self._under(self._by_isj, request, widen, gradient)

    def narrowed(
        self, request: Request, gradient: bool, misfits: Misfits, halvings_a_step: int = 1, kept_wide: int | None = None
    ) -> Result:
        """The answer under the widest kernel whose `misfits` all lie within -1 and 1. `widen` comes after that.

        The class whose label is `kept_wide` keeps the bandwidth that both start from.
        """
        # Silverman's rule takes the batch's standard deviation, since a tied class has no spread of its own. Both
        # classes share the bandwidth, since only equal kernels draw the ROC straight across a tie that they share.
        whole, smaller = self._classes.whole, min(self.own.negatives.size, self.own.positives.size)
        start = max(LOGISTIC_FACTOR * 1.06 * (whole.std if whole else 0.0) * smaller**-0.2, _NARROWEST)
        reason = "unfaithful" if _resolves(self._by_isj, self._classes) else "unresolved"

        def after(steps: int) -> list[Choice]:
            h = max(math.ldexp(start, -halvings_a_step * steps), _NARROWEST)
            return [Choice(start if k == kept_wide else h, "auto", fallback=True, reason=reason) for k in (0, 1)]

        def misfits_after(steps: int) -> Floats:
            return misfits(self.own, request, lambda asked: self._under(after(steps), asked))

        steps = _fewest_halvings(misfits_after, most=math.ceil(math.log2(start) - math.log2(_NARROWEST)))
        return self._under(after(steps), request, self._family.widen, gradient)

    def _under(self, choices: list[Choice], request: Request, widen: float = 1.0, gradient: bool = False) -> Result:
        fits = self._family.fits(self._classes, choices, widen)
        return answer(request, self._batch, self._family, fits, gradient=gradient)


def _resolves(by_isj: list[Choice], classes: SortedBatch) -> bool:
    """Whether both of ISJ's bandwidths are the data's, and not its grid's or the cap's."""
    for choice, own in zip(by_isj, classes.moments, strict=True):
        if choice.capped or (choice.root.t < _LEAST_ROOT if choice.root else own.n >= _ENOUGH_FOR_ISJ):
            return False
    return True


def _misfits(own: OwnROC, request: Request, evaluate: Evaluate) -> Floats:
    """Each error that a narrowed fit must keep small, over the most that it may be. So all must lie within -1 and 1."""
    area_aim = AIM * own.area_tolerance()
    if request == EXACT_AOC:
        return np.array([_exact_area_error(own, evaluate, area_aim) / area_aim])
    errors = own.errors(request, evaluate(request))
    if request.rates:
        return errors / own.rate_tolerance(request, AIM)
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
