"""Proofs of the appendix's two counterexamples."""

from typing import Any

from ..batches import ADAPTIVE, SILVERMAN
from ..judging import require
from .recording import UNCAPPED, proof

Expr = Any


def _two_point_loss(other: Expr, v: Expr) -> Expr:
    """The loss for positives {other, b}, after showing that tau = 0 and that h = kappa (b - other)."""
    import sympy as sp

    from .algebra import prove
    from .printed import KAPPA, b, delta
    from .symbols import B0, B1, Scores, sigma

    prove((sigma(1, B0.v) + sigma(-1, B0.v)) / 2, sp.Rational(1, 2), wrong=sigma(1, B0.v))
    pair = Scores(other + delta, B1.r, sp.Integer(2), B1.v)
    v_by_rule = pair.silverman.replace(sp.Sum, lambda term, limits: term.subs(limits[0], 1)).subs(B1.r[1], other)
    require(sp.simplify(v_by_rule * KAPPA * delta) == 1, "h = kappa delta")
    return (sigma(-other, v) + sigma(-b, v)) / 2


@proof("sec:bandwidth-freeze-cex1", assumes=UNCAPPED, rejects="a nonzero adaptive slope")
def cex1() -> None:
    """For every b > 0 the loss is constant, and the frozen dL/db is negative."""
    import sympy as sp

    from .algebra import prove, prove_positive
    from .printed import b, kappa
    from .symbols import B1, sigma, sigma_prime
    from .ties import slope_is_the_codes

    loss = _two_point_loss(sp.Integer(0), 1 / (kappa * b))
    prove(loss, sp.Rational(1, 4) + sigma(-1 / kappa, 1) / 2, wrong=sp.Rational(1, 4) + sigma(1 / kappa, 1) / 2)
    frozen = -sigma_prime(-b, 1 / (kappa * b)) / 2
    prove(loss.diff(b), 0, wrong=frozen)
    prove(_two_point_loss(sp.Integer(0), B1.v).diff(b).subs(B1.v, 1 / (kappa * b)), frozen, wrong=2 * frozen)
    prove_positive(-frozen, wrong=frozen)
    slope_is_the_codes(frozen, SILVERMAN, lambda _: 0)
    slope_is_the_codes(sp.Integer(0), ADAPTIVE, lambda _: 0)


@proof("eq:cex2-frozen", assumes=UNCAPPED, rejects="a factor of 2")
def cex2_frozen() -> None:
    """For every delta and epsilon above 0, the frozen dL/db has the printed form and is negative."""
    from .algebra import prove, prove_positive
    from .printed import CEX2_FROZEN, b, delta, epsilon, kappa
    from .symbols import B1
    from .ties import slope_is_the_codes

    derived = _two_point_loss(1 + epsilon, B1.v).diff(b).subs({B1.v: 1 / (kappa * delta), b: 1 + epsilon + delta})
    prove(derived, CEX2_FROZEN, wrong=2 * CEX2_FROZEN)
    prove_positive(-CEX2_FROZEN, wrong=CEX2_FROZEN)
    slope_is_the_codes(CEX2_FROZEN, SILVERMAN, lambda e: 1 + e)


@proof("eq:cex2-full", assumes=UNCAPPED, rejects="counting the frozen term twice")
def cex2_full() -> None:
    """For every delta and epsilon above 0, the adaptive dL/db has the printed form and is positive."""
    from .algebra import prove, prove_positive
    from .printed import CEX2_FROZEN, CEX2_FULL, b, delta, epsilon, kappa
    from .ties import slope_is_the_codes

    loss = _two_point_loss(1 + epsilon, 1 / (kappa * delta)).subs(b, 1 + epsilon + delta)
    prove(loss.diff(delta), CEX2_FULL, wrong=CEX2_FULL + CEX2_FROZEN)
    prove_positive(CEX2_FULL, wrong=CEX2_FULL + CEX2_FROZEN)
    slope_is_the_codes(CEX2_FULL, ADAPTIVE, lambda e: 1 + e)
