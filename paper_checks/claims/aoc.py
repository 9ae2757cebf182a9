"""sec:roll-aoc: the area over the curve, and its 99-point rule."""

import numpy as np
from scipy.integrate import quad

import rollref
from rollref import properties

from ..batches import (
    GAUSSIAN,
    SILVERMAN,
    W,
    batch,
    frozen,
    given,
    pairwise_aoc,
    random_batches,
)
from ..judging import ROUNDING, SIX_DIGITS, agree, require
from ..ledger import CONDITION, HOLDS, NOT_AS_WRITTEN, SAMPLES, WITNESS, Change, claim


@claim("sec:roll-aoc", HOLDS, SAMPLES)
def sec_roll_aoc__integral() -> str:
    """The AOC is the integral of the point loss over alpha."""
    area = quad(lambda rate: W.point(rate).loss, 0, 1)[0]
    agree([area, W.exact()], 0.28498745)
    return f"W's AOC is {area:.6g} integrated over alpha, and {W.exact():.6g} integrated over thresholds."


@claim(
    "sec:roll-aoc",
    HOLDS,
    SAMPLES,
    note="S5 has a closed form for equal bandwidths, which fitted ones seldom are. Quadrature still reaches the "
    "integral to rounding.",
)
def sec_roll_aoc__intractable() -> str:
    """An arbitrary fitted distribution has no closed form for the integral."""
    tried = [pairwise_aoc(W, 1 / fit.bandwidth) for fit in W.aoc().fits]
    require(np.abs(np.subtract(tried, W.exact())) > 1e-3, "the equal-bandwidth form misses")
    agree(W.exact(), 0.28498745)
    return (
        f"W's AOC is {W.exact():.6g}. The closed form for equal bandwidths gives {tried[0]:.6g} with v0 for both, and "
        f"{tried[1]:.6g} with v1."
    )


@claim("sec:roll-aoc", HOLDS, SAMPLES)
def sec_roll_aoc__gaussian() -> str:
    """The Gaussian AOC is Phi((mu0 - mu1) / sqrt(sigma0^2 + sigma1^2))."""
    formula, area = W.exact(GAUSSIAN), quad(lambda rate: W.point(rate, GAUSSIAN).loss, 0, 1)[0]
    rule = W.aoc(GAUSSIAN).loss
    agree([formula, area, rule], [0.14857327, 0.14857327, 0.14369266])
    return f"W's is {formula:.6g} by the formula, {area:.6g} by integration, and {rule:.6g} by the 99-point rule."


@claim("eq:roll-aoc", HOLDS, SAMPLES)
def eq_roll_aoc__riemann_sum() -> str:
    """The point loss is monotone in alpha and 0 at 1, so the loss is a right Riemann sum."""
    least_rises = [np.diff(sample.aoc().tpr).min() for sample, _ in random_batches(100)]
    require(np.greater_equal(least_rises, -1e-15), "TPR rises with FPR, but for a few ulps near 1")
    require(W.point(1 - 1e-12).loss < 1e-12, "the point loss vanishes at FPR 1")
    identical, inverted = batch([0, 1], [0, 1]).aoc().loss, batch([100, 101], [0, 1]).aoc().loss
    agree([identical, inverted], [0.495, 0.99], rel=ROUNDING)
    return (
        f"It is monotone on 100 random batches. The AOC loss is {identical:.6g} for identical classes, and "
        f"{inverted:.6g} for fully inverted ones."
    )


@claim("eq:roll-aoc", HOLDS, SAMPLES)
def eq_roll_aoc__bound() -> str:
    """The quadrature error is at most 0.01."""
    for family in SILVERMAN, GAUSSIAN, rollref.Beta(logits=True):
        require([properties.quadrature_bound(*s, family=family).holds for s, _ in random_batches(40)], "it is bounded")
    return "It is, on 40 random batches for each family. S1 sharpens it."


@claim("eq:roll-aoc", HOLDS, WITNESS)
def eq_roll_aoc__gradient_unbounded() -> str:
    """That bound does not extend to the gradient."""
    family, samples = given(1, 1e-3), [batch([-1, 1], [score]) for score in (0, 0.0127)]
    by_rule = [sample.aoc(family).grad[2] for sample in samples]
    exactly = [sample.differences(lambda moved: moved.exact(family))[2] for sample in samples]
    agree([by_rule, exactly], [[-2.5, -3.05111e-5], [-0.196612, -0.196609]], rel=SIX_DIGITS)
    return (
        f"Take negatives {{-1, 1}}, v0 = 1 and v1 = 1000. A positive at 0 has the gradient {by_rule[0]:.6g} by the "
        f"rule, and {exactly[0]:.6g} exactly. One at 0.0127 has {by_rule[1]:.6g} by the rule, and {exactly[1]:.6g} "
        "exactly."
    )


@claim("eq:roll-aoc-gradient", HOLDS, SAMPLES)
def eq_roll_aoc_gradient() -> str:
    """The AOC gradient is the sum of the 99 point gradients over 100."""
    result = W.aoc()
    agree(result.grad, sum(W.point(r / 100).grad for r in range(1, 100)) / 100, rel=ROUNDING)
    agree(result.grad, W.differences(lambda moved: moved.aoc(frozen(result)).loss))
    return "On W, it matches both that sum and central differences."


@claim(
    "fig:roll-aoc-roc",
    NOT_AS_WRITTEN,
    WITNESS,
    "The loss approximates the fitted 1 - AUC, from below and within 0.01.",
    change=Change(
        "The caption's formula for the red area.",
        "It equates two quantities whose difference the text has just bounded. Write the exact AOC's symbol there.",
    ),
)
def fig_roll_aoc_roc__equality() -> str:
    """1 - AUC equals the ROLL-AOC loss."""
    area, loss = W.exact(), W.aoc().loss
    agree([area, loss], [0.28498745, 0.28000135])
    return f"For negatives {{-1, 0, 2}} and positives {{1, 3}}, 1 - AUC is {area:.6g}, but the loss is {loss:.6g}."


@claim(
    "fig:roll-aoc-roc",
    CONDITION,
    WITNESS,
    "Counting the hundredth term, which is 0, as the text after eq:roll-aoc explains.",
)
def fig_roll_aoc_roc__average() -> str:
    """The loss is the average of 99 point losses (also in sec:roll-framework and cor:grad-balance-aoc)."""
    ratio = W.point(np.arange(1, 100) / 100).loss / W.aoc().loss
    agree(ratio, 100 / 99, rel=ROUNDING)
    return f"On W, the average of the 99 point losses is {ratio:.6g} times the AOC loss."
