"""Evaluate a proved formula, and require that both `rollref.equations` and the fast path compute it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rollref import equations

from ..batches import SILVERMAN, Batch, Family, batch, random_batches
from ..judging import ROUNDING, SOLVED, SUMMED, agree
from .algebra import Expr
from .printed import DV_DS, KAPPA, b, delta, dv0, dv1, epsilon, kappa
from .symbols import B0, B1, evaluator, tau

_SILVERMAN = [evaluator(own.silverman) for own in (B0, B1)]
_DV_DS = [evaluator(slope) for slope in DV_DS]


def samples() -> Iterator[tuple[Batch, float]]:
    """A few batches, scaled so that normalising them is no small change."""
    return ((sample.at(3 * sample.scores), rate) for sample, rate in random_batches(4))


def per_score(formula: Expr, y: int, sample: Batch, threshold: float) -> np.ndarray:
    """The formula with each score of class y in turn as the distinguished one. v comes from the symbolic rule."""
    classes, value, found = sample.split(sample.scores), evaluator(formula), []
    values = B0.given(classes[0], 0) | B1.given(classes[1], 0) | {tau: threshold}
    values |= {B0.v: _SILVERMAN[0](values), B1.v: _SILVERMAN[1](values)}
    for i in range(classes[y].size):
        values |= (B0, B1)[y].given(classes[y], i)
        found.append(value(values | {(dv0, dv1)[y]: _DV_DS[y](values)}))
    return np.array(found)


def is_the_codes_gradient(formulas: dict[int, Expr], family: Family) -> None:
    """`formulas` has the gradient of a score, for either class or both."""
    for sample, rate in samples():
        result, (_, grad, thresholds) = (
            sample.point(rate, family),
            equations.loss_and_grad(*sample, "tpr_at_fpr", rate, family=family),
        )
        for y, formula in formulas.items():
            wanted = per_score(formula, y, sample, thresholds[0])
            agree(
                [sample.split(np.array(found))[y] for found in (result.grad, grad)],
                wanted,
                rel=SOLVED,
                floor=ROUNDING * np.abs(wanted).max(),
            )


def is_the_codes(formula: Expr, y: int, plain: Callable[..., Any], fast: Callable[..., Any]) -> None:
    """`plain` takes (tau, s, v), and `fast` takes a fit, tau and which scores of the batch are the class's."""
    for sample, rate in samples():
        result, s = sample.point(rate), sample.split(sample.scores)[y]
        wanted = per_score(formula, y, sample, result.thresholds[0])
        by_equations = plain(result.thresholds[:, None], s, 1 / equations.silverman(s))
        for found in np.ravel(by_equations), fast(result.fits[y], result.thresholds[0], sample.labels == y):
            agree(found, wanted, rel=SOLVED, floor=ROUNDING * np.abs(wanted).max())


def sums_are_the_codes(objective: str) -> None:
    """The class sums of the gradient are plus and minus f_1(tau), summed over the objective's thresholds."""
    for sample, rate in samples():
        result = sample.aoc() if objective == "aoc" else sample.point(rate)
        _, grad, thresholds = equations.loss_and_grad(
            *sample, objective, None if objective == "aoc" else rate, family=SILVERMAN
        )
        positives, density = sample.split(sample.scores)[1], evaluator(B1.kernels / B1.n)
        values = B1.given(positives, 0)
        values[B1.v] = _SILVERMAN[1](values)
        size = sum(density(values | {tau: t}) for t in thresholds) / (100 if objective == "aoc" else 1)
        agree([sample.sums(result.grad), sample.sums(np.array(grad))], [size, -size], rel=SOLVED)


def slope_is_the_codes(formula: Expr, family: Family, other: Callable[[float], float]) -> None:
    """dL/db in a counterexample. `other` gives the fixed positive, from epsilon."""
    value = evaluator(formula)
    for e, d in (0.05, 0.01), (0.05, 100.0), (0.5, 1.0), (3.0, 0.25):
        sample = batch([-1, 1], [other(e), other(e) + d])
        found = (
            sample.point(0.5, family).grad[3],
            equations.loss_and_grad(*sample, "tpr_at_fpr", 0.5, family=family)[1][3],
        )
        # A slope of 0 is measured against the term that cancels.
        cancelled = abs(sample.point(0.5).grad[3]) if formula == 0 else 0.0
        agree(found, value({epsilon: e, delta: d, b: d, kappa: float(KAPPA)}), rel=SUMMED, floor=ROUNDING * cancelled)
