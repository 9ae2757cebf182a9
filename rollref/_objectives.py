"""The three objectives, written once for every family."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._batch import Batch, Floats, as_batch, as_rates
from ._families.kde import KDE
from ._families.protocol import Family, Levels, Sweep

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
    total = sum(family._exact_aoc(fits, sweep) for sweep in family._integral(fits))
    return min(total, 1.0)  # a sum of rounded terms can end one unit above 1


def _fit(batch: Batch, family: Family) -> tuple[Any, Any]:
    if not isinstance(family, Family):
        raise ValueError(f"family must be an instance such as rollref.KDE() or rollref.Gaussian(); got {family!r}")
    return family._fit(batch)


def _evaluate(batch: Batch, family: Family, levels: Levels, divisor: int, *, fixed: int) -> Result:
    """Put thresholds at the rates of class `fixed`, and measure the other class's errors there."""
    fits = _fit(batch, family)
    thresholds, fixed_state = fits[fixed]._quantiles(levels)
    reading, measured_state = fits[1 - fixed]._read(thresholds)
    states = (measured_state, fixed_state) if fixed else (fixed_state, measured_state)
    sweep = Sweep(fixed, np.full(levels.parts.size, 1 / divisor), reading, states)
    fpr, tpr = (reading.above, levels.rates) if fixed else (levels.rates, reading.above)
    return Result(
        loss=float(sweep.errors.sum()) / divisor,
        grad=family._gradient(fits, sweep, batch.scores.size).reshape(batch.shape),
        thresholds=fits[fixed]._from_axis(thresholds),
        fpr=fpr,
        tpr=tpr,
        fits=fits,
        bandwidths=family._bandwidths(*fits),
    )
