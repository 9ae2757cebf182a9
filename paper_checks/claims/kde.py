"""sec:roll-kde: the kernel, the thresholds and the frozen gradient."""

import numpy as np
from scipy.special import expit

import rollref
from rollref import equations

from ..batches import (
    ADAPTIVE,
    ISJ,
    SILVERMAN,
    W,
    batch,
    frozen,
    given,
    normal_quantiles,
    random_batches,
)
from ..judging import ROUNDING, SIX_DIGITS, SOLVED, agree, require
from ..ledger import CONDITION, HOLDS, SAMPLES, WITNESS, claim


@claim("sec:roll-kde-forward", HOLDS, SAMPLES, note="v, though called the bandwidth, is its inverse.")
def sec_roll_kde_forward__kernel() -> str:
    """The CDF is a mean of sigmoids, and the kernel sigma' is the sigmoid's derivative."""
    fit, x, v = W.point(0.25, given(0.5, 0.5)).fits[0], np.linspace(-4, 4, 9), 2.0
    apart = x[:, None] - W.scores[:3]
    agree(fit.cdf(x), np.mean(1 / (1 + np.exp(-v * apart)), axis=1), rel=ROUNDING)
    agree(fit.pdf(x), np.mean(v * np.exp(-v * apart) / (1 + np.exp(-v * apart)) ** 2, axis=1), rel=ROUNDING)
    agree(fit.pdf(x), (fit.cdf(x + 1e-5) - fit.cdf(x - 1e-5)) / 2e-5)
    return "Both printed formulas match the fit at 9 points."


@claim(
    "sec:roll-kde-forward",
    CONDITION,
    WITNESS,
    "It does in exact arithmetic. In float64 the CDF is flat across a wide gap when alpha n0 is whole, so bisect on "
    "the tails.",
)
def sec_roll_kde_forward__bisection() -> str:
    """Bisection converges for any strictly monotone CDF."""
    low, high = -2.0, 2.0
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if expit(100 * (middle - np.array([-1, 1]))).mean() < 0.5 else (low, middle)
    require(abs(low) > 0.5, "plain bisection misses the root")
    ours = batch([-1, 1], [0]).point(0.5, rollref.KDE(0.01, solver="bisection")).thresholds
    agree(ours, 0, floor=1e-15)  # a few ulps of the scores
    return f"For negatives {{-1, 1}}, v = 100 and FPR 1/2, the threshold is 0, but plain bisection gives {low:.2f}."


@claim("eq:kde-grad-combined", HOLDS, SAMPLES)
def eq_kde_grad_combined() -> str:
    """The formula is the loss's derivative at fixed bandwidths."""
    for sample, rate in random_batches(50):
        agree(
            sample.point(rate).grad,
            equations.loss_and_grad(*sample, "tpr_at_fpr", rate, family=SILVERMAN)[1],
            rel=SOLVED,
        )
    result = W.point(0.25)
    agree(result.grad, W.point_differences(0.25, frozen(result)))
    return "It matches rollref on 50 random batches, and central differences on W."


@claim("eq:kde-grad-combined", HOLDS, SAMPLES)
def eq_kde_grad_combined__gap() -> str:
    """It stays right when the threshold falls in a gap, provided that tau is found accurately."""
    sample = batch([*normal_quantiles(99), 20], normal_quantiles(50) + 2)
    result = sample.point(0.01, ISJ)
    tau, share = result.thresholds[0] / sample.scores.std(), result.grad[99] / result.grad[:100].sum()
    agree([tau, share], [5.443617, 0.5], rel=SIX_DIGITS)
    return (
        f"For 99 normal quantiles and a negative at 20, under ISJ at FPR 0.01, the normalised tau is {tau:.6g}, and "
        f"the outlier's share of its class's gradient is {share:.6g}."
    )


@claim("sec:roll-kde-backward", HOLDS, WITNESS)
def sec_roll_kde_backward() -> str:
    """Differentiating through the bandwidth can break the signs that freezing secures."""
    held, free = W.point(0.25).grad[0], W.point(0.25, ADAPTIVE).grad[0]
    agree([held, free], [0.028128494, -0.021003511])
    return f"The gradient of W's negative at -1 is {held:.6g} frozen, and {free:.6g} adaptive."
