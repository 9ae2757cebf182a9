"""Proofs of the structural properties: balance, normalisation, signs and locality."""

import math
from typing import Any

import rollref
from rollref import equations

from ..batches import SILVERMAN, W, batch, given, loss_named
from ..judging import SOLVED, agree
from .recording import IMPLICIT, proof

Expr = Any


def _class_sums(negatives_move: int = 1) -> tuple[Expr, Expr, Expr]:
    """A class's summed gradient is the derivative in a shift of all its scores. Also returns f_1(tau)."""
    import sympy as sp

    from .symbols import tau, threshold_moves

    shift = sp.Symbol("shift", real=True)
    f0, f1 = sp.Function("G0")(tau - negatives_move * shift), sp.Function("G1")(tau - shift)
    sums = f1.diff(tau) * threshold_moves(f0, {shift: 1}), f1.diff(shift), f1.diff(tau)
    slopes = {atom: sp.Function(f"g{atom.expr.expr.func}")(tau) for part in sums for atom in part.atoms(sp.Subs)}
    negatives, positives, density = (part.xreplace(slopes) for part in sums)
    return negatives, positives, density


@proof(
    "prop:gradient-balance",
    assumes=f"a CDF that is differentiable in the scores, and {IMPLICIT}",
    rejects="one class moving twice as fast as its scores",
)
def balance() -> None:
    """For any translation-invariant family the class sums are f1(tau) and -f1(tau). KDE and Gaussian are such
    families."""
    import sympy as sp

    from .algebra import prove
    from .symbols import B0, tau
    from .ties import sums_are_the_codes

    negatives, positives, density = _class_sums()
    prove(positives, -density, wrong=density)
    prove(negatives, density, wrong=_class_sums(negatives_move=2)[0])
    shift = sp.Symbol("shift", real=True)
    # The hypothesis, for KDE under Silverman's rule and for the Gaussian.
    for before, after in (
        (B0.cdf, B0.cdf.subs(tau, tau - shift)),
        (B0.variance, B0.variance),
        (B0.mean, B0.mean + shift),
    ):
        prove(B0.moved(before, lambda x: x + shift), after, wrong=B0.moved(before, lambda x: 2 * x + shift))
    sums_are_the_codes("tpr_at_fpr")


@proof(
    "cor:grad-balance-aoc", assumes="the proposition's hypotheses at each rate", rejects="a rate missing from one class"
)
def aoc_balance() -> None:
    """The sum over the 99 rates balances too."""
    import sympy as sp

    from .algebra import j, prove
    from .symbols import tau
    from .ties import sums_are_the_codes

    def over_rates(term: Expr, last: int = 99) -> Expr:
        return sp.Sum(term.subs(tau, sp.IndexedBase("t")[j]), (j, 1, last)) / 100

    negatives, positives, _ = _class_sums()
    prove(over_rates(positives), -over_rates(negatives), wrong=-over_rates(negatives, 98))
    sums_are_the_codes("aoc")


@proof(
    "prop:normalization-invariance",
    assumes="a frozen v and normaliser, and that tau is unique",
    rejects="leaving out the factor 1/std",
)
def normalisation() -> None:
    """With an equivariant bandwidth, such as Silverman's, normalising changes neither the loss nor any gradient."""
    import sympy as sp

    from .algebra import prove
    from .printed import GRAD_Y0, GRAD_Y1
    from .symbols import B0, B1, tau
    from .ties import is_the_codes_gradient

    S = sp.Symbol("S", positive=True)  # the batch's standard deviation

    def normalised(expression: Expr, power: int = 1) -> Expr:
        expression = expression.xreplace({tau: tau / S, B0.v: B0.v * S**power, B1.v: B1.v * S**power})
        return B1.moved(B0.moved(expression, lambda x: x / S), lambda x: x / S)

    for cdf in B0.cdf, B1.cdf:  # the first makes tau/S the normalised threshold, and the second is then the loss
        prove(cdf, normalised(cdf), wrong=normalised(cdf, 0))
    for gradient in GRAD_Y0, GRAD_Y1:
        prove(gradient, normalised(gradient) / S, wrong=normalised(gradient))
    prove(normalised(B0.variance), B0.variance / S**2, wrong=B0.variance / S)  # so Silverman's rule is equivariant
    for normalize in True, False:
        is_the_codes_gradient({0: GRAD_Y0, 1: GRAD_Y1}, rollref.KDE("silverman", normalize=normalize))


@proof(
    "obs:gradient-sign-correctness",
    assumes="v > 0, and eq:kde-grad-combined",
    rejects="the same signs for the adaptive gradient",
)
def signs() -> None:
    """The frozen gradient is negative for a positive, and positive for a negative."""
    from .algebra import prove_positive
    from .printed import FREE_Y0, FREE_Y1, GRAD_Y0, GRAD_Y1
    from .ties import is_the_codes_gradient

    prove_positive(-GRAD_Y1, wrong=-FREE_Y1)
    prove_positive(GRAD_Y0, wrong=FREE_Y0)
    is_the_codes_gradient({0: GRAD_Y0, 1: GRAD_Y1}, SILVERMAN)


@proof("para:gradient-locality", assumes="a fixed v0", rejects="the farther score's share")
def nearer_share() -> None:
    """As M grows, the nearer of negatives at tau + M and tau + M + 1 has the share 1/(1 + exp(-v0))."""
    import sympy as sp

    from .algebra import prove
    from .symbols import B0, evaluator, sigma, sigma_prime

    m, u = sp.symbols("M u", positive=True)
    share = sigma_prime(m, B0.v) / (sigma_prime(m, B0.v) + sigma_prime(m + 1, B0.v))
    limit = sp.cancel(sp.expand(share.subs(m, -sp.log(u) / B0.v))).subs(u, 0)  # u = exp(-v M) tends to 0
    prove(limit, sigma(1, B0.v), wrong=sigma(-1, B0.v))
    for v in 1.0, 3.0:
        sample = batch([0, 1], [0])
        plain = equations.loss_and_grad(*sample, "tpr_at_fpr", 1 - 1e-12, family=given(1 / v, 10))[1]
        grads = sample.point(1 - 1e-12, given(1 / v, 10)).grad, plain
        agree([grad[0] / (grad[0] + grad[1]) for grad in grads], evaluator(limit)({B0.v: v}), rel=SOLVED)


@proof("S10", assumes=f"frozen bandwidths, and {IMPLICIT}", rejects="the opposite sign")
def inflation() -> None:
    """Scaling all the scores changes the loss at the opposite rate to scaling both bandwidths."""
    import sympy as sp

    from .algebra import prove
    from .symbols import B0, B1, along, evaluator, tau, threshold_moves

    c = sp.Symbol("c", positive=True)

    def rate_of_change(f0: Expr, f1: Expr) -> Expr:
        return along(f1, {c: 1, tau: threshold_moves(f0, {c: 1})}).subs(c, 1)

    by_scores = rate_of_change(*(own.moved(own.cdf, lambda x: c * x) for own in (B0, B1)))  # which is sum(s g)
    by_widen = rate_of_change(*(own.cdf.subs(own.v, own.v / c) for own in (B0, B1)))
    prove(by_scores, -by_widen, wrong=by_widen)
    result = W.point(0.25)
    slope, h = evaluator(by_widen), [fit.bandwidth for fit in result.fits]
    values = B0.given(W.split(W.scores)[0], 0) | B1.given(W.split(W.scores)[1], 0)
    wanted = -slope(values | {tau: result.thresholds[0], B0.v: 1 / h[0], B1.v: 1 / h[1]})
    plain = equations.loss_and_grad(*W, "tpr_at_fpr", 0.25, family=SILVERMAN)[1]
    agree([W.scores @ result.grad, W.scores @ plain], wanted, rel=SOLVED)


@proof(
    "S13",
    assumes=f"a fixed ratio of the bandwidths, and {IMPLICIT}",
    rejects="h0 and h1 swapped, and a limit of 1 - alpha",
)
def wide_kernels() -> None:
    """In powers of 1/widen, each point loss starts with S13's two terms. At the rates alpha and 1 - alpha, the first
    terms add up to 1, which gives the AOC's limit."""
    import sympy as sp

    from ..claims import wide_limit
    from .algebra import prove
    from .symbols import B0, B1, along, evaluator, sigma, tau, threshold_moves

    epsilon, log_odds = sp.symbols("epsilon lambda", real=True)

    def sigmoid(x: Expr) -> Expr:
        return sigma(x, 1)

    # Widening by 1/epsilon is scaling the scores and tau by epsilon.
    cdfs = [own.moved(own.cdf, lambda x: epsilon * x) for own in (B0, B1)]
    for objective, held, sign in ("tpr_at_fpr", 0, 1), ("fpr_at_tpr", 1, -1):
        h_fixed, h_measured = 1 / (B0, B1)[held].v, 1 / (B0, B1)[1 - held].v
        loss = 1 - cdfs[0] if held else cdfs[1]
        at_the_limit = {epsilon: 0, tau: sign * log_odds * h_fixed}
        prove(cdfs[held].subs(at_the_limit), sigmoid(sign * log_odds), wrong=sigmoid(-sign * log_odds))  # 1 - the rate

        leading = wide_limit.limit(log_odds, h_fixed, h_measured, sigmoid)
        for wrong in sigmoid(log_odds * h_measured / h_fixed), sigmoid(log_odds):
            prove(loss.subs(at_the_limit), leading, wrong=wrong)
        prove(leading + leading.subs(log_odds, -log_odds), 1, wrong=2 * leading)
        following = wide_limit.next_term(leading, B1.mean - B0.mean, h_measured)
        slope = along(loss, {epsilon: 1, tau: threshold_moves(cdfs[held], {epsilon: 1})})
        prove(slope.subs(at_the_limit), following, wrong=-following)

        # The frozen gradient is that of the second term.
        widen, family = 1e8, rollref.KDE((0.5, 0.8), widen=1e8)
        values = B0.given(W.split(W.scores)[0], 0) | B1.given(W.split(W.scores)[1], 0)
        values |= {B0.v: 1 / 0.5, B1.v: 1 / 0.8, log_odds: sign * math.log(3)}  # a rate of 1/4
        fast = loss_named(*W, objective, 0.25, family)
        for value, grad in (fast.loss, fast.grad), equations.loss_and_grad(*W, objective, 0.25, family=family)[:2]:
            agree(value, evaluator(leading)(values))
            agree([widen * grad[0], widen * grad[3]], [evaluator(following.diff(own.s))(values) for own in (B0, B1)])
