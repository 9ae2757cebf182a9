"""A loss and its gradient under fits that are already chosen. It is written once, for every family."""

from typing import Any

import numpy as np

from .._batch import Batch
from .._request import Request, Result
from .protocol import Family, Fits, weighted_terms


def answer(request: Request, batch: Batch, family: Family, fits: Fits[Any], *, gradient: bool) -> Result:
    """Without `gradient`, the result's `grad` is empty."""
    compute = _as_an_integral if request.objective == "exact_aoc" else _at_rates
    return compute(request, batch, family, fits, gradient)


def _at_rates(request: Request, batch: Batch, family: Family, fits: Fits[Any], gradient: bool) -> Result:
    levels, divisor, fixed = request.levels, request.divisor, request.fixed
    thresholds, fixed_state = fits[fixed].operating_points(levels)
    tails, measured_state = fits[1 - fixed].read(thresholds)
    states = (measured_state, fixed_state) if fixed else (fixed_state, measured_state)
    terms = weighted_terms(fixed, np.full(levels.parts.size, 1 / divisor), tails, states)
    fpr, tpr = (tails.above, levels.rates) if fixed else (levels.rates, tails.above)
    return Result(
        loss=float(terms.errors.sum()) / divisor,
        grad=family.loss_gradient(fits, terms, batch.scores.size).reshape(batch.shape) if gradient else np.empty(0),
        thresholds=fits[fixed].from_axis(thresholds),
        fpr=fpr,
        tpr=tpr,
        fits=fits,
        bandwidths=family.bandwidths_of(*fits),
    )


def _as_an_integral(request: Request, batch: Batch, family: Family, fits: Fits[Any], gradient: bool) -> Result:
    none = np.empty(0)
    total, grad = 0.0, np.zeros(batch.shape) if gradient else none
    for terms in family.aoc_quadrature(fits):
        total += family.aoc_part(fits, terms)
        if gradient:
            grad += family.loss_gradient(fits, terms, grad.size).reshape(batch.shape)
    loss = min(total, 1.0)  # a sum of rounded terms can end one unit above 1
    return Result(loss, grad, none, none, none, fits, family.bandwidths_of(*fits))
