"""The proofs. Each derives a formula from the definitions, rejects a slip, and is evaluated against the code."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp

import rollref
from rollref import equations

from .algebra import B0, B1, Expr, Scores, along, evaluator, j, prove, prove_positive, sigma, sigma_prime, tau
from .batches import ADAPTIVE, GAUSSIAN, SILVERMAN, Batch, batch, given, random_batches
from .ledger import agree, require

dv0, dv1, shift = sp.symbols("dv0 dv1 shift", real=True)
delta, epsilon, kappa, b, S = sp.symbols("delta epsilon kappa b S", positive=True)

# As the thesis prints them.
GRAD_Y1 = -B1.kernel / B1.n
GRAD_Y0 = B1.kernels / B1.n * B0.kernel / B0.kernels
RHO = [own.total(lambda x, own=own: (tau - x) * sigma_prime(tau - x, own.v)) / (own.v * own.n) for own in (B0, B1)]
FREE_Y1 = GRAD_Y1 + RHO[1] * dv1
FREE_TAU = B0.kernel / B0.kernels - B0.n * RHO[0] / B0.kernels * dv0
FREE_Y0 = GRAD_Y0 - B1.kernels / B1.n * B0.n * RHO[0] / B0.kernels * dv0
DV_DS = [-own.v * (own.s - own.mean) / (own.n * own.variance) for own in (B0, B1)]
CEX2_FROZEN = -(sp.sech((1 + epsilon + delta) / (2 * kappa * delta)) ** 2) / (8 * kappa * delta)
CEX2_FULL = (
    (1 + epsilon)
    / (8 * kappa * delta**2)
    * sum(sp.sech(x / (2 * kappa * delta)) ** 2 for x in (1 + epsilon + delta, 1 + epsilon))
)
KAPPA = sp.Rational(106, 100) * 2 ** sp.Rational(-1, 5) / 2
_SILVERMAN, _DV_DS = [evaluator(own.silverman) for own in (B0, B1)], [evaluator(slope) for slope in DV_DS]


def _threshold_moves(cdf: Expr, rates: dict[Expr, Expr]) -> Expr:
    """The implicit function theorem: how tau must move for the CDF to stay at 1 - alpha."""
    return -along(cdf, rates) / cdf.diff(tau)


def _samples() -> Iterator[tuple[Batch, float]]:
    return ((sample.at(3 * sample.scores), rate) for sample, rate in random_batches(4))


def _per_score(formula: Expr, y: int, sample: Batch, threshold: float) -> np.ndarray:
    """The formula with each score of class y in turn as the distinguished one. v comes from the symbolic rule."""
    classes, value, found = sample.split(sample.scores), evaluator(formula), []
    values = B0.given(classes[0], 0) | B1.given(classes[1], 0) | {tau: threshold}
    values |= {B0.v: _SILVERMAN[0](values), B1.v: _SILVERMAN[1](values)}
    for i in range(classes[y].size):
        values |= (B0, B1)[y].given(classes[y], i)
        found.append(value(values | {(dv0, dv1)[y]: _DV_DS[y](values)}))
    return np.array(found)


def _is_the_codes_gradient(formulas: dict[int, Expr], family: Any) -> None:
    for sample, rate in _samples():
        result, (_, grad, thresholds) = (
            sample.point(rate, family),
            equations.loss_and_grad(*sample, "tpr_at_fpr", rate, family=family),
        )
        for y, formula in formulas.items():
            wanted = _per_score(formula, y, sample, thresholds[0])
            agree(
                [sample.split(np.array(found))[y] for found in (result.grad, grad)],
                wanted,
                rel=1e-10,
                floor=1e-12 * np.abs(wanted).max(),
            )


def _is_the_codes(formula: Expr, y: int, plain: Callable[..., Any], fast: Callable[..., Any]) -> None:
    """`plain` takes (tau, s, v), and `fast` takes a fit, tau and which scores of the batch are the class's."""
    for sample, rate in _samples():
        result, s = sample.point(rate), sample.split(sample.scores)[y]
        wanted = _per_score(formula, y, sample, result.thresholds[0])
        by_equations = plain(result.thresholds[:, None], s, 1 / equations.silverman(s))
        for found in np.ravel(by_equations), fast(result.fits[y], result.thresholds[0], sample.labels == y):
            agree(found, wanted, rel=1e-10, floor=1e-12 * np.abs(wanted).max())


def kde_gradient() -> None:
    prove(B1.cdf.diff(B1.s), GRAD_Y1, wrong=-B1.kernel / B0.n)
    prove(B1.cdf.diff(tau) * _threshold_moves(B0.cdf, {B0.s: 1}), GRAD_Y0, wrong=B1.kernels / B1.n * B0.kernel / B0.n)
    _is_the_codes_gradient({0: GRAD_Y0, 1: GRAD_Y1}, SILVERMAN)


def sensitivity() -> None:
    for y, own in enumerate((B0, B1)):
        prove(own.cdf.diff(own.v), RHO[y], wrong=RHO[y] * own.v)
        _is_the_codes(RHO[y], y, equations.rho, lambda fit, t, _: fit.rho(t))


def adaptive_y1() -> None:
    prove(along(B1.cdf, {B1.s: 1, B1.v: dv1}), FREE_Y1, wrong=GRAD_Y1 - RHO[1] * dv1)
    _is_the_codes_gradient({1: FREE_Y1}, ADAPTIVE)


def adaptive_tau() -> None:
    prove(_threshold_moves(B0.cdf, {B0.s: 1, B0.v: dv0}), FREE_TAU, wrong=(B0.kernel - RHO[0] * dv0) / B0.kernels)
    for sample, rate in _samples():
        result, s = sample.point(rate, ADAPTIVE), sample.split(sample.scores)[0]
        v, wanted = 1 / equations.silverman(s), _per_score(FREE_TAU, 0, sample, result.thresholds[0])
        plain = equations.adaptive_tau(result.thresholds[:, None], s, v, equations.silverman_dv_ds(s, v))[0]
        agree([plain, result.grad[: s.size] / result.fits[1].pdf(result.thresholds)], wanted, rel=1e-10, floor=1e-12)


def adaptive_y0() -> None:
    derived = B1.cdf.diff(tau) * _threshold_moves(B0.cdf, {B0.s: 1, B0.v: dv0})
    prove(derived, FREE_Y0, wrong=GRAD_Y0 + RHO[0] * dv0)
    _is_the_codes_gradient({0: FREE_Y0}, ADAPTIVE)


def silverman_slope() -> None:
    printed = DV_DS[0] / B0.v
    prove(sp.log(B0.silverman).diff(B0.s), printed, wrong=printed * B0.n / (B0.n - 1))
    _is_the_codes(DV_DS[0], 0, lambda _, s, v: equations.silverman_dv_ds(s, v), lambda fit, _, own: fit.dv_ds()[own])


def _class_sums(negatives_move: int = 1) -> tuple[Expr, Expr, Expr]:
    """A class's summed gradient is the derivative in a shift of all its scores. Also returns f_1(tau)."""
    f0, f1 = sp.Function("G0")(tau - negatives_move * shift), sp.Function("G1")(tau - shift)
    sums = f1.diff(tau) * _threshold_moves(f0, {shift: 1}), f1.diff(shift), f1.diff(tau)
    slopes = {atom: sp.Function(f"g{atom.expr.expr.func}")(tau) for part in sums for atom in part.atoms(sp.Subs)}
    negatives, positives, density = (part.xreplace(slopes) for part in sums)
    return negatives, positives, density


def _sums_are_the_codes(objective: str) -> None:
    for sample, rate in _samples():
        result = sample.aoc() if objective == "aoc" else sample.point(rate)
        _, grad, thresholds = equations.loss_and_grad(
            *sample, objective, None if objective == "aoc" else rate, family=SILVERMAN
        )
        positives, density = sample.split(sample.scores)[1], evaluator(B1.kernels / B1.n)
        values = B1.given(positives, 0)
        values[B1.v] = _SILVERMAN[1](values)
        size = sum(density(values | {tau: t}) for t in thresholds) / (100 if objective == "aoc" else 1)
        agree([sample.sums(result.grad), sample.sums(np.array(grad))], [size, -size], rel=1e-10)


def balance() -> None:
    negatives, positives, density = _class_sums()
    prove(positives, -density, wrong=density)
    prove(negatives, density, wrong=_class_sums(negatives_move=2)[0])
    # The hypothesis, for KDE under Silverman's rule and for the Gaussian.
    for before, after in (
        (B0.cdf, B0.cdf.subs(tau, tau - shift)),
        (B0.variance, B0.variance),
        (B0.mean, B0.mean + shift),
    ):
        prove(B0.moved(before, lambda x: x + shift), after, wrong=B0.moved(before, lambda x: 2 * x + shift))
    _sums_are_the_codes("tpr_at_fpr")


def aoc_balance() -> None:
    def over_rates(term: Expr, last: int = 99) -> Expr:
        return sp.Sum(term.subs(tau, sp.IndexedBase("t")[j]), (j, 1, last)) / 100

    negatives, positives, _ = _class_sums()
    prove(over_rates(positives), -over_rates(negatives), wrong=-over_rates(negatives, 98))
    _sums_are_the_codes("aoc")


def normalisation() -> None:
    def normalised(expression: Expr, power: int = 1) -> Expr:
        expression = expression.xreplace({tau: tau / S, B0.v: B0.v * S**power, B1.v: B1.v * S**power})
        return B1.moved(B0.moved(expression, lambda x: x / S), lambda x: x / S)

    for cdf in B0.cdf, B1.cdf:  # the first makes tau/S the normalised threshold, and the second is then the loss
        prove(cdf, normalised(cdf), wrong=normalised(cdf, 0))
    for gradient in GRAD_Y0, GRAD_Y1:
        prove(gradient, normalised(gradient) / S, wrong=normalised(gradient))
    prove(normalised(B0.variance), B0.variance / S**2, wrong=B0.variance / S)  # so Silverman's rule is equivariant
    for normalize in True, False:
        _is_the_codes_gradient({0: GRAD_Y0, 1: GRAD_Y1}, rollref.KDE("silverman", normalize=normalize))


def signs() -> None:
    prove_positive(-GRAD_Y1, wrong=-FREE_Y1)
    prove_positive(GRAD_Y0, wrong=FREE_Y0)
    _is_the_codes_gradient({0: GRAD_Y0, 1: GRAD_Y1}, SILVERMAN)


def _two_point_loss(other: Expr, v: Expr) -> Expr:
    """The loss for positives {other, b}, after showing that tau = 0 and that h = kappa (b - other)."""
    prove((sigma(1, B0.v) + sigma(-1, B0.v)) / 2, sp.Rational(1, 2), wrong=sigma(1, B0.v))
    pair = Scores(other + delta, B1.r, sp.Integer(2), B1.v)
    v_by_rule = pair.silverman.replace(sp.Sum, lambda term, limits: term.subs(limits[0], 1)).subs(B1.r[1], other)
    require(sp.simplify(v_by_rule * KAPPA * delta) == 1, "h = kappa delta")
    return (sigma(-other, v) + sigma(-b, v)) / 2


def _slope_is_the_codes(formula: Expr, family: Any, other: Callable[[float], float]) -> None:
    value = evaluator(formula)
    for e, d in (0.05, 0.01), (0.05, 100.0), (0.5, 1.0), (3.0, 0.25):
        sample = batch([-1, 1], [other(e), other(e) + d])
        found = (
            sample.point(0.5, family).grad[3],
            equations.loss_and_grad(*sample, "tpr_at_fpr", 0.5, family=family)[1][3],
        )
        cancelled = abs(sample.point(0.5).grad[3]) * (formula == 0)  # 0 is measured against the term that cancels
        agree(found, value({epsilon: e, delta: d, b: d, kappa: float(KAPPA)}), rel=1e-9, floor=1e-12 * cancelled)


def cex1() -> None:
    loss = _two_point_loss(sp.Integer(0), 1 / (kappa * b))
    prove(loss, sp.Rational(1, 4) + sigma(-1 / kappa, 1) / 2, wrong=sp.Rational(1, 4) + sigma(1 / kappa, 1) / 2)
    frozen = -sigma_prime(-b, 1 / (kappa * b)) / 2
    prove(loss.diff(b), 0, wrong=frozen)
    prove(_two_point_loss(sp.Integer(0), B1.v).diff(b).subs(B1.v, 1 / (kappa * b)), frozen, wrong=2 * frozen)
    prove_positive(-frozen, wrong=frozen)
    _slope_is_the_codes(frozen, SILVERMAN, lambda _: 0)
    _slope_is_the_codes(sp.Integer(0), ADAPTIVE, lambda _: 0)


def cex2_frozen() -> None:
    derived = _two_point_loss(1 + epsilon, B1.v).diff(b).subs({B1.v: 1 / (kappa * delta), b: 1 + epsilon + delta})
    prove(derived, CEX2_FROZEN, wrong=2 * CEX2_FROZEN)
    prove_positive(-CEX2_FROZEN, wrong=CEX2_FROZEN)
    _slope_is_the_codes(CEX2_FROZEN, SILVERMAN, lambda e: 1 + e)


def cex2_full() -> None:
    loss = _two_point_loss(1 + epsilon, 1 / (kappa * delta)).subs(b, 1 + epsilon + delta)
    prove(loss.diff(delta), CEX2_FULL, wrong=CEX2_FULL + CEX2_FROZEN)
    prove_positive(CEX2_FULL, wrong=CEX2_FULL + CEX2_FROZEN)
    _slope_is_the_codes(CEX2_FULL, ADAPTIVE, lambda e: 1 + e)


def gaussian_gradient() -> None:
    z, ddof, mean0, mean1 = sp.symbols("z ddof mean0 mean1", real=True)
    means, stds = (mean0, mean1), sp.symbols("std0 std1", positive=True)
    u = (mean0 + z * stds[0] - mean1) / stds[1]
    loss, density = (1 + sp.erf(u / sp.sqrt(2))) / 2, sp.exp(-(u**2) / 2) / (sp.sqrt(2 * sp.pi) * stds[1])
    for y, own in enumerate((B0, B1)):
        by_std = (own.variance * own.n / (own.n - ddof)).diff(own.s) / (2 * stds[y])
        derived, at = along(loss, {means[y]: own.mean.diff(own.s), stds[y]: by_std}), (z, u)[y]
        printed = (1, -1)[y] * density * (1 / own.n + at * (own.s - own.mean) / ((own.n - ddof) * stds[y]))
        prove(derived, printed, wrong=(1, -1)[y] * density / own.n)
        fitted = {mean0: B0.mean, mean1: B1.mean, stds[0]: sp.sqrt(B0.variance), stds[1]: sp.sqrt(B1.variance), ddof: 0}
        _is_the_codes_gradient({y: printed.subs(z, (tau - mean0) / stds[0]).xreplace(fitted)}, GAUSSIAN)


def nearer_share() -> None:
    m, u = sp.symbols("M u", positive=True)
    share = sigma_prime(m, B0.v) / (sigma_prime(m, B0.v) + sigma_prime(m + 1, B0.v))
    limit = sp.cancel(sp.expand(share.subs(m, -sp.log(u) / B0.v))).subs(u, 0)  # u = exp(-v M) tends to 0
    prove(limit, sigma(1, B0.v), wrong=sigma(-1, B0.v))
    for v in 1.0, 3.0:
        sample = batch([0, 1], [0])
        plain = equations.loss_and_grad(*sample, "tpr_at_fpr", 1 - 1e-12, family=given(1 / v, 10))[1]
        grads = sample.point(1 - 1e-12, given(1 / v, 10)).grad, plain
        agree([grad[0] / (grad[0] + grad[1]) for grad in grads], evaluator(limit)({B0.v: v}), rel=1e-10)
