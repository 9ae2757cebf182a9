"""The three objectives, written once for every family."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._batch import Batch, Floats, as_batch, as_rates
from ._kde import KDE
from ._protocols import Family, Levels

_DEFAULT = KDE()
_AOC_LEVELS = Levels(np.arange(1.0, 100.0), 100.0, upper=True)


@dataclass(frozen=True, eq=False)
class Result:
    """A loss and what led to it, all in the units of the scores given.

    grad: d loss / d scores, in the shape and order of `scores`.
    thresholds, fpr, tpr: the operating points, one per rate.
    fits: the negatives' and the positives' distributions, each with cdf, sf, pdf, ppf and isf.
    bandwidths: (h0, h1) for KDE, else None.
    """

    loss: float
    grad: Floats
    thresholds: Floats
    fpr: Floats
    tpr: Floats
    fits: tuple[Any, Any]
    bandwidths: tuple[float, float] | None


def aoc_loss(scores: ArrayLike, labels: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """Area over the ROC curve: (1/100) sum_{r=1..99} F_1(F_0^-1(1 - r/100)) (eq:roll-aoc, eq:roll-aoc-gradient)."""
    return _evaluate(as_batch(scores, labels), family, _AOC_LEVELS, 100, fixed=0)


def tpr_at_fpr_loss(scores: ArrayLike, labels: ArrayLike, fpr: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """1 - TPR at a fixed FPR: F_1(F_0^-1(1 - fpr)) (eq:roll-tpr-at-fpr). Several rates give their mean loss."""
    rates = as_rates("fpr", fpr)
    return _evaluate(as_batch(scores, labels), family, Levels(rates, 1.0, upper=True), rates.size, fixed=0)


def fpr_at_tpr_loss(scores: ArrayLike, labels: ArrayLike, tpr: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """FPR at a fixed TPR: 1 - F_0(F_1^-1(1 - tpr)) (eq:roll-fpr-at-tpr). Several rates give the mean of their losses.

    The thesis gets this by reflecting the scores. We compute it directly, which spares the rounding in 1 - tpr.
    """
    rates = as_rates("tpr", tpr)
    return _evaluate(as_batch(scores, labels), family, Levels(rates, 1.0, upper=True), rates.size, fixed=1)


def exact_aoc(scores: ArrayLike, labels: ArrayLike, *, family: Family = _DEFAULT) -> float:
    """The integral of F_1(F_0^-1(1 - alpha)) over alpha (sec:roll-aoc), which exceeds `aoc_loss` by at most 0.01."""
    fits = _fit(as_batch(scores, labels), family)
    return min(family._exact_aoc(*fits), 1.0)  # a sum of rounded terms can end one unit above 1


def _fit(batch: Batch, family: Family) -> tuple[Any, Any]:
    if not isinstance(family, Family):
        raise ValueError(f"family must be an instance such as rollref.KDE() or rollref.Gaussian(); got {family!r}")
    return family._fit(batch)


def _evaluate(batch: Batch, family: Family, levels: Levels, divisor: int, *, fixed: int) -> Result:
    """Put thresholds at the rates of class `fixed`, and measure the other class's errors there.

    Moving a score of the measured class changes F(t) by -f(t) dt/ds, where t is thought of as its own quantile. So with
    u = f(t)/divisor, both cases of eq:roll-gradient, for both objectives, are

        grad = sum_r u_r (dt_r/ds through the negatives' fit - dt_r/ds through the positives' fit)
    """
    fits = _fit(batch, family)
    thresholds, fixed_state = fits[fixed]._quantiles(levels)
    reading, measured_state = fits[1 - fixed]._read(thresholds)
    weights, sign = reading.density / divisor, (1.0, -1.0)[fixed]
    grad = np.zeros(batch.scores.size)
    fits[fixed]._add_quantile_vjp(fixed_state, weights, sign, grad)
    fits[1 - fixed]._add_quantile_vjp(measured_state, weights, -sign, grad)
    fpr, tpr = (reading.above, levels.rates) if fixed else (levels.rates, reading.above)
    return Result(
        loss=float((reading.above if fixed else reading.below).sum()) / divisor,
        grad=fits[0]._in_batch_order(grad).reshape(batch.shape),
        thresholds=fits[fixed]._from_axis(thresholds),
        fpr=fpr,
        tpr=tpr,
        fits=fits,
        bandwidths=family._bandwidths(*fits),
    )
