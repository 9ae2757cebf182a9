"""Proofs of the gradient formulas: frozen, adaptive and Gaussian."""

from rollref import equations

from ..batches import ADAPTIVE, GAUSSIAN, SILVERMAN
from ..judging import ROUNDING, SOLVED, agree
from .recording import CHAIN, IMPLICIT, UNCAPPED, proof


@proof("eq:kde-grad-combined", assumes=IMPLICIT, rejects="dividing by the wrong class's size")
def kde_gradient() -> None:
    """Both cases are the loss's derivative at fixed bandwidths."""
    from .algebra import prove
    from .printed import GRAD_Y0, GRAD_Y1
    from .symbols import B0, B1, tau, threshold_moves
    from .ties import is_the_codes_gradient

    prove(B1.cdf.diff(B1.s), GRAD_Y1, wrong=-B1.kernel / B0.n)
    prove(B1.cdf.diff(tau) * threshold_moves(B0.cdf, {B0.s: 1}), GRAD_Y0, wrong=B1.kernels / B1.n * B0.kernel / B0.n)
    is_the_codes_gradient({0: GRAD_Y0, 1: GRAD_Y1}, SILVERMAN)


@proof("eq:bandwidth-sensitivity", assumes="that v does not depend on tau", rejects="leaving out 1/v")
def sensitivity() -> None:
    """The formula for rho is dF(tau)/dv."""
    from .algebra import prove
    from .printed import RHO
    from .symbols import B0, B1
    from .ties import is_the_codes

    for y, own in enumerate((B0, B1)):
        prove(own.cdf.diff(own.v), RHO[y], wrong=RHO[y] * own.v)
        is_the_codes(RHO[y], y, equations.rho, lambda fit, t, _: fit.rho(t))


@proof("eq:bandwidth-freeze-y1", assumes=CHAIN, rejects="subtracting the correction")
def adaptive_y1() -> None:
    """A positive's adaptive gradient is as printed."""
    from .algebra import prove
    from .printed import FREE_Y1, GRAD_Y1, RHO, dv1
    from .symbols import B1, along
    from .ties import is_the_codes_gradient

    prove(along(B1.cdf, {B1.s: 1, B1.v: dv1}), FREE_Y1, wrong=GRAD_Y1 - RHO[1] * dv1)
    is_the_codes_gradient({1: FREE_Y1}, ADAPTIVE)


@proof("eq:bandwidth-freeze-tau", assumes=f"{CHAIN}, and {IMPLICIT}", rejects="leaving out the class's size")
def adaptive_tau() -> None:
    """The threshold's adaptive derivative is as printed."""
    from .algebra import prove
    from .printed import FREE_TAU, RHO, dv0
    from .symbols import B0, threshold_moves
    from .ties import per_score, samples

    prove(threshold_moves(B0.cdf, {B0.s: 1, B0.v: dv0}), FREE_TAU, wrong=(B0.kernel - RHO[0] * dv0) / B0.kernels)
    for sample, rate in samples():
        result, s = sample.point(rate, ADAPTIVE), sample.split(sample.scores)[0]
        v, wanted = 1 / equations.silverman(s), per_score(FREE_TAU, 0, sample, result.thresholds[0])
        plain = equations.adaptive_tau(result.thresholds[:, None], s, v, equations.silverman_dv_ds(s, v))[0]
        agree(
            [plain, result.grad[: s.size] / result.fits[1].pdf(result.thresholds)], wanted, rel=SOLVED, floor=ROUNDING
        )


@proof("eq:bandwidth-freeze-y0", assumes=f"{CHAIN}, and {IMPLICIT}", rejects="adding rho dv/ds as for a positive")
def adaptive_y0() -> None:
    """A negative's adaptive gradient is as printed."""
    from .algebra import prove
    from .printed import FREE_Y0, GRAD_Y0, RHO, dv0
    from .symbols import B0, B1, tau, threshold_moves
    from .ties import is_the_codes_gradient

    derived = B1.cdf.diff(tau) * threshold_moves(B0.cdf, {B0.s: 1, B0.v: dv0})
    prove(derived, FREE_Y0, wrong=GRAD_Y0 + RHO[0] * dv0)
    is_the_codes_gradient({0: FREE_Y0}, ADAPTIVE)


@proof("eq:silverman-dv-df", assumes=f"{UNCAPPED} and the class is not constant", rejects="n - 1 for n")
def silverman_slope() -> None:
    """The formula is the derivative of Silverman's v."""
    import sympy as sp

    from .algebra import prove
    from .printed import DV_DS
    from .symbols import B0
    from .ties import is_the_codes

    printed = DV_DS[0] / B0.v
    prove(sp.log(B0.silverman).diff(B0.s), printed, wrong=printed * B0.n / (B0.n - 1))
    is_the_codes(DV_DS[0], 0, lambda _, s, v: equations.silverman_dv_ds(s, v), lambda fit, _, own: fit.dv_ds()[own])


@proof(
    "appendix:gauss-grad",
    assumes="the chain rule, and that neither class is constant",
    rejects="leaving out the standard deviation's part",
)
def gaussian_gradient() -> None:
    """The Gaussian's gradient is f1(tau) (1/n + z (s - mean)/((n - ddof) std)), with z the threshold's z-value in
    the score's class, and negated for a positive. (Reconstructed: that appendix was not available.)"""
    import sympy as sp

    from .algebra import prove
    from .symbols import B0, B1, along, tau
    from .ties import is_the_codes_gradient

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
        is_the_codes_gradient({y: printed.subs(z, (tau - mean0) / stds[0]).xreplace(fitted)}, GAUSSIAN)
