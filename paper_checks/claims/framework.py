"""sec:roll-framework: why the scores are fitted, the two point losses and their gradient."""

import numpy as np
from scipy.integrate import quad
from scipy.special import ndtr

import rollref

from ..batches import (
    ADAPTIVE,
    BETA,
    BETA_WITNESS,
    GAUSSIAN,
    ISJ,
    SILVERMAN,
    W,
    batch,
    frozen,
    given,
    normal_quantiles,
)
from ..judging import ROUNDING, SAMPLING, SIX_DIGITS, agree, require
from ..ledger import CONDITION, HOLDS, SAMPLES, WITNESS, Change, claim


@claim("sec:roll-framework", CONDITION, WITNESS, "True of ranking. No offset is learned, so labels need a threshold.")
def sec_roll_framework__no_threshold() -> str:
    """Optimising the AUC leaves no threshold to select at inference."""
    loss = W.aoc().loss
    agree(W.at(W.scores + 100).aoc().loss, loss, rel=ROUNDING)
    return f"W and W + 100 have the same AOC loss, {loss:.6g}."


@claim(
    "sec:roll-framework",
    HOLDS,
    SAMPLES,
    note="The bound is on the fitted FPR, which the thesis distinguishes from the true one.",
)
def sec_roll_framework__neyman_pearson() -> str:
    """The point objective minimises Type-II error at a fixed Type-I error."""
    samples = [batch(row, [1, 2]) for row in np.random.default_rng(0).normal(size=(200, 256))]
    silverman, isj = (
        np.mean([ndtr(-s.point(0.05, rollref.KDE(rule)).thresholds) for s in samples]) for rule in ("silverman", "isj")
    )
    agree([silverman, isj], [0.026, 0.046], rel=SAMPLING)
    return (
        f"Over 200 draws of 256 normal negatives at a fitted FPR of 0.05, the true FPR averages {silverman:.2g} under "
        f"Silverman's rule, and {isj:.2g} under ISJ."
    )


@claim(
    "sec:differentiability-problem",
    HOLDS,
    WITNESS,
    note="As the thesis's footnote allows, a sample may have no threshold for a given rate.",
)
def sec_differentiability_problem__threshold() -> str:
    """On a sample, the FPR is a step function of the threshold."""
    thresholds = [3, 1.5, 0.5, -0.5, -2]
    rates = W.point(0.5, given(1e-9, 1e-9)).fits[0].sf(thresholds)
    agree(rates, np.array([0, 1, 1, 2, 3]) / 3)
    steps = ", ".join(f"{rate:.3g} at tau = {tau}" for rate, tau in zip(rates, thresholds, strict=True))
    return f"W's sample FPR is {steps}."


@claim("sec:differentiability-problem", HOLDS, SAMPLES)
def sec_differentiability_problem__slope() -> str:
    """A sample rate has slope 0 away from the threshold and no derivative on it."""

    def quotient(score: float, step: float) -> float:
        rates = [np.mean(np.array([-1, s, 2]) > 0) for s in (score + step, score)]
        return float(abs((rates[0] - rates[1]) / step))

    away, down, up = quotient(0.5, 1e-3), quotient(0, -1e-3), quotient(0, 1e-3)
    agree([away, down, up], [0, 0, 1000 / 3])
    return (
        f"Move one of three scores by 0.001. Off the threshold, the rate's difference quotient is {away:.6g}. On the "
        f"threshold it is {down:.6g} going down, and {up:.6g} going up."
    )


@claim(
    "sec:score-distribution-fitting",
    HOLDS,
    SAMPLES,
    note="ISJ counts distinct scores, so its fit is not differentiable at a tie. Freezing v sidesteps that.",
)
def sec_score_distribution_fitting() -> str:
    """If the fitted CDF and its inverse are differentiable, so is the whole loss."""
    scores = normal_quantiles(12)
    tied, apart = (batch([*scores, scores[5] + gap], scores + 1).point(0.25, ISJ).loss for gap in (0, 1e-12))
    require(abs(tied - apart) > 1e-4, "the loss jumps by far more than the score moved")
    agree(W.aoc(GAUSSIAN).grad, W.differences(lambda moved: moved.aoc(GAUSSIAN).loss))
    return (
        f"W's Gaussian loss has the gradient that differences give. Under ISJ, a loss is {tied:.5g} with two negatives "
        f"tied, and {apart:.5g} with them 1e-12 apart."
    )


@claim("eq:roll-tpr-at-fpr", HOLDS, SAMPLES)
def eq_roll_tpr_at_fpr() -> str:
    """The loss is F1 at the (1 - alpha) quantile of F0: the shaded area of fig:roll-principle, and 1 - TPR."""
    result = W.point(0.25)
    area = quad(result.fits[1].pdf, -40, result.thresholds[0])[0]
    agree([area, 1 - result.tpr[0], result.fits[1].cdf(result.fits[0].ppf(0.75))], result.loss)
    agree([result.fits[0].sf(result.thresholds[0]), result.fits[1].sf(result.thresholds[0])], [0.25, 1 - area])
    agree([result.thresholds[0], result.loss], [1.8451739, 0.46832641])
    return f"On W, tau is {result.thresholds[0]:.6g}. The loss, the shaded area and 1 - TPR are all {result.loss:.6g}."


@claim("eq:roll-fpr-at-tpr", HOLDS, SAMPLES)
def eq_roll_fpr_at_tpr() -> str:
    """Negating the scores, swapping the labels and using 1 - alpha turns one point loss into the other."""
    direct, mirrored = rollref.fpr_at_tpr_loss(*W, 0.25, family=SILVERMAN), batch([-1, -3], [1, 0, -2])
    agree(direct.grad, -mirrored.point(0.75).grad[[2, 3, 4, 0, 1]], rel=ROUNDING)
    reflected, slip = mirrored.point(0.75).loss, mirrored.point(0.25).loss
    agree([direct.loss, reflected, slip], [0.096526801, 0.096526801, 0.42508671])
    return (
        f"W's FPR at TPR 0.25 is {direct.loss:.6g} directly, and {reflected:.6g} by reflection. If alpha is not "
        f"complemented, reflection gives {slip:.6g}."
    )


@claim("eq:roll-fpr-at-tpr", HOLDS, SAMPLES)
def eq_roll_fpr_at_tpr__beta() -> str:
    """For Beta, 1 - s does the reflecting, and swaps a with b."""
    direct = rollref.fpr_at_tpr_loss(*BETA_WITNESS, 0.25, family=BETA)
    mirrored = batch([0.6, 0.2], [0.9, 0.7]).point(0.75, BETA)
    own, reflected = direct.fits[0], mirrored.fits[1]
    agree([[own.a, own.b], [reflected.b, reflected.a]], [2.9631238, 11.852495])
    agree([direct.loss, mirrored.loss], 3.9708035e-6)
    return (
        f"The negatives {{0.1, 0.3}} have a = {own.a:.6g} and b = {own.b:.6g}, and their reflection the reverse. With "
        f"positives {{0.4, 0.8}}, the FPR at TPR 0.25 is {direct.loss:.6g} both ways."
    )


@claim(
    "fig:roll-principle",
    CONDITION,
    WITNESS,
    "A fraction alpha of the fitted negative density lies above tau.",
    change=Change(
        "The caption, on the upper panel.",
        "It reads as a count of the scores, and their fraction need not be alpha.",
    ),
)
def fig_roll_principle() -> str:
    """Exactly a fraction alpha of the negative scores exceeds tau."""
    tau = W.point(0.05).thresholds[0]
    agree(tau, 4.1010567)
    return f"For negatives {{-1, 0, 2}} at FPR 0.05, tau is {tau:.6g}, so no negative exceeds it."


@claim("eq:roll-gradient", HOLDS, SAMPLES)
def eq_roll_gradient() -> str:
    """The chain rule, split by class, gives the gradient for any family."""
    for sample, family in (W, frozen(W.point(0.25))), (W, ADAPTIVE), (W, GAUSSIAN), (BETA_WITNESS, BETA):
        agree(sample.point(0.25, family).grad, sample.point_differences(0.25, family))
    isj, sample = rollref.KDE("isj", gradient="adaptive"), batch(normal_quantiles(12), normal_quantiles(9) + 1)
    agree(sample.point(0.25, isj).grad, sample.point_differences(0.25, isj, 1e-6), rel=SIX_DIGITS)
    return "Gradients match central differences for frozen KDE, adaptive Silverman and ISJ, the Gaussian and Beta."


@claim(
    "sec:roll-formulation", HOLDS, WITNESS, note="The Gaussian and Beta also need two distinct scores in each class."
)
def sec_roll_formulation__regularity() -> str:
    """The derivation needs both classes in the batch, and a batch that lacks one is an error."""
    refused = 0
    for positives, family in ([], SILVERMAN), ([0.8], GAUSSIAN), ([0.8], BETA):
        try:
            batch([0.1, 0.3], positives).point(0.25, family)
        except ValueError:
            refused += 1
    require(refused == 3, "all three batches are refused")
    return "No loss exists without positives, nor for Gaussian or Beta with a single one."
