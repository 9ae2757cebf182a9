"""The three objectives, written once for every family."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._batch import RATE_NAMES, Batch, Floats, as_batch, as_rates, objective_of
from ._families.kde import KDE
from ._families.protocol import Family, Levels, check_family, weighted_sweep
from ._numerics.underflow import allows_underflow

_DEFAULT = KDE()


class Objective(NamedTuple):
    """Thresholds go at the `levels` of class `fixed`. The loss is the other class's errors there, over `divisor`."""

    levels: Levels
    divisor: int
    fixed: int


_AOC = Objective(Levels(np.arange(1.0, 100.0), 100.0, upper=True), 100, fixed=0)


def objective_named(name: str, rate: Any) -> Objective:
    """ "aoc", or "tpr_at_fpr" or "fpr_at_tpr" at a user's rates."""
    if name == "aoc":
        return _AOC
    rates = as_rates(RATE_NAMES[name], rate)
    return Objective(Levels(rates, 1.0, upper=True), rates.size, fixed=int(name == "fpr_at_tpr"))


@dataclass(frozen=True, eq=False)
class Result:
    """A loss and what led to it, all in the units of the scores given.

    loss: a float between 0 and 1.
    grad: d loss / d scores, in the shape and order of `scores`.
    thresholds, fpr, tpr: the operating points, one per rate. `exact_aoc_loss` has none.
    fits: the negatives' and the positives' distributions, each with cdf, sf, pdf, ppf and isf.
    bandwidths: (h0, h1) for KDE, else None.

    >>> import rollref
    >>> result = rollref.tpr_at_fpr_loss([-1, 1, 0], [0, 0, 1], fpr=0.5, family=rollref.KDE(1.0))
    >>> result.loss, result.thresholds, result.grad
    (0.5, array([0.]), array([ 0.125,  0.125, -0.25 ]))
    """

    loss: float
    grad: Floats
    thresholds: Floats
    fpr: Floats
    tpr: Floats
    fits: tuple[Any, Any]
    bandwidths: tuple[float, float] | None


@allows_underflow
def aoc_loss(scores: ArrayLike, labels: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """Area over the ROC curve: (1/100) sum_{r=1..99} F_1(F_0^-1(1 - r/100)) (eq:roll-aoc, eq:roll-aoc-gradient).

    scores: finite numbers of shape (n,) or (n, 1), higher for positives.
    labels: 0/1, booleans or -1/+1, with both classes present.
    family: what is fitted to each class: KDE(), Gaussian(), Beta() or Custom(fit).
    Returns a `Result`, with the loss and its gradient.

    >>> import rollref
    >>> round(rollref.aoc_loss([0, 1, 0, 1], [0, 0, 1, 1]).loss, 6)
    0.495
    """
    return _evaluate(_AOC, as_batch(scores, labels), family)


@allows_underflow
def tpr_at_fpr_loss(scores: ArrayLike, labels: ArrayLike, fpr: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """1 - TPR at a fixed FPR: F_1(F_0^-1(1 - fpr)) (eq:roll-tpr-at-fpr).

    fpr: a rate strictly between 0 and 1. Several rates give the mean of their losses.
    The other arguments and the `Result` are as for `aoc_loss`.

    >>> import rollref
    >>> round(rollref.tpr_at_fpr_loss([-1, 1, 0, 2], [0, 0, 1, 1], fpr=0.5, family=rollref.Gaussian()).loss, 6)
    0.158655
    """
    return _evaluate(objective_named("tpr_at_fpr", fpr), as_batch(scores, labels), family)


@allows_underflow
def fpr_at_tpr_loss(scores: ArrayLike, labels: ArrayLike, tpr: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """FPR at a fixed TPR: 1 - F_0(F_1^-1(1 - tpr)) (eq:roll-fpr-at-tpr).

    The thesis gets this by reflecting the scores. We compute it directly, which spares the rounding in 1 - tpr.

    tpr: a rate strictly between 0 and 1. Several rates give the mean of their losses.
    The other arguments and the `Result` are as for `aoc_loss`.

    >>> import rollref
    >>> round(rollref.fpr_at_tpr_loss([-1, 1, 1, 3], [0, 0, 1, 1], tpr=0.5, family=rollref.Gaussian()).loss, 6)
    0.02275
    """
    return _evaluate(objective_named("fpr_at_tpr", tpr), as_batch(scores, labels), family)


@allows_underflow
def roll_loss(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = _DEFAULT,
) -> Result:
    """The loss to train with: `tpr_at_fpr_loss` at `fpr`, `fpr_at_tpr_loss` at `tpr`, or with neither `aoc_loss`.

    One rule is ours. While the batch is no better than chance at the rate, which means TPR <= FPR on average over the
    rates, `grad` is the AOC loss's. A model that ranks backwards has its threshold in a far tail of the measured class,
    where the thesis's gradient vanishes. Every other field of the `Result` is the loss's own.

    >>> import rollref
    >>> backwards = [2, 3, 0, 1], [0, 0, 1, 1]
    >>> bool((rollref.roll_loss(*backwards, fpr=0.01).grad == rollref.aoc_loss(*backwards).grad).all())
    True
    """
    objective, batch = objective_named(*objective_of(fpr, tpr)), as_batch(scores, labels)
    result = _evaluate(objective, batch, family)
    if objective is _AOC or result.tpr.sum() > result.fpr.sum():
        return result
    return replace(result, grad=_evaluate(_AOC, batch, family, result.fits).grad)


@allows_underflow
def exact_aoc(scores: ArrayLike, labels: ArrayLike, *, family: Family = _DEFAULT) -> float:
    """The integral of F_1(F_0^-1(1 - alpha)) over alpha (sec:roll-aoc), which exceeds `aoc_loss` by at most 0.01.

    The arguments are as for `aoc_loss`. Returns a float; `exact_aoc_loss` adds the gradient.

    >>> import rollref
    >>> round(rollref.exact_aoc([0, 1, 0, 1], [0, 0, 1, 1]), 6)
    0.5
    """
    fits = _fit(as_batch(scores, labels), family)
    total = sum(family.aoc_part(fits, sweep) for sweep in family.aoc_quadrature(fits))
    return min(total, 1.0)  # a sum of rounded terms can end one unit above 1


@allows_underflow
def exact_aoc_loss(scores: ArrayLike, labels: ArrayLike, *, family: Family = _DEFAULT) -> Result:
    """`exact_aoc` with its gradient, the integral of eq:roll-gradient over the rate. The thesis uses 99 rates instead.

    With alpha = 1 - F_0(t), each node t of the integral is a threshold whose weight is step * f_0(t), so that

        grad = sum_t step f_0(t) f_1(t) (dt/ds through the negatives' fit - dt/ds through the positives' fit)

    The arguments are as for `aoc_loss`. Returns a `Result` whose thresholds, fpr and tpr are empty.

    >>> import rollref
    >>> result = rollref.exact_aoc_loss([0, 0], [0, 1], family=rollref.KDE(1.0))
    >>> round(result.loss, 6), result.grad.round(6)
    (0.5, array([ 0.166667, -0.166667]))
    """
    batch = as_batch(scores, labels)
    fits, total, grad = _fit(batch, family), 0.0, np.zeros(batch.scores.size)
    for sweep in family.aoc_quadrature(fits):
        total += family.aoc_part(fits, sweep)
        grad += family.loss_gradient(fits, sweep, grad.size)
    none = np.empty(0)
    return Result(min(total, 1.0), grad.reshape(batch.shape), none, none, none, fits, family.bandwidths_of(*fits))


def _fit(batch: Batch, family: Family) -> tuple[Any, Any]:
    check_family(family)
    return family.fit_classes(batch)


def _evaluate(objective: Objective, batch: Batch, family: Family, fits: Any = None) -> Result:
    (levels, divisor, fixed), fits = objective, fits or _fit(batch, family)
    thresholds, fixed_state = fits[fixed].operating_points(levels)
    reading, measured_state = fits[1 - fixed].read(thresholds)
    states = (measured_state, fixed_state) if fixed else (fixed_state, measured_state)
    sweep = weighted_sweep(fixed, np.full(levels.parts.size, 1 / divisor), reading, states)
    fpr, tpr = (reading.above, levels.rates) if fixed else (levels.rates, reading.above)
    return Result(
        loss=float(sweep.errors.sum()) / divisor,
        grad=family.loss_gradient(fits, sweep, batch.scores.size).reshape(batch.shape),
        thresholds=fits[fixed].from_axis(thresholds),
        fpr=fpr,
        tpr=tpr,
        fits=fits,
        bandwidths=family.bandwidths_of(*fits),
    )
