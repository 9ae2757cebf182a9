"""The problem, the two point losses and the AOC loss."""

import numpy as np
from scipy.integrate import quad
from scipy.special import ndtr

import rollref
from rollref import properties

from .batches import (
    ADAPTIVE,
    BETA,
    BETA_WITNESS,
    GAUSSIAN,
    SILVERMAN,
    W,
    batch,
    frozen,
    given,
    normal_quantiles,
    pairwise_aoc,
    random_batches,
)
from .ledger import CONDITION, HOLDS, NOT_AS_WRITTEN, SAMPLES, WITNESS, Change, agree, claim, require, show


@claim(
    "sec:problem-formulation",
    HOLDS,
    SAMPLES,
    note="Beta's CDF increases strictly on (0, 1), which is where its thresholds fall.",
)
def sec_problem_formulation__inverse_rates() -> str:
    """If a rate is continuous and strictly decreasing, its threshold is unique. All three families qualify."""
    for family in SILVERMAN, GAUSSIAN, BETA:
        for fit in BETA_WITNESS.point(0.25, family).fits:
            agree(fit.isf(fit.sf([0.2, 0.5])), [0.2, 0.5], rel=1e-9)
    return "For each family, inverting the rate at thresholds 0.2 and 0.5 gives them back."


@claim("eq:objective-auc", HOLDS, SAMPLES)
def eq_objective_auc() -> str:
    """AUC is the integral of TPR over FPR."""
    area = quad(lambda rate: W.point(rate, given(1, 1)).tpr[0], 0, 1)[0]
    return f"W, v = 1: the integral and the chance of ranking a pair rightly are {agree(area, 1 - pairwise_aoc(W, 1))}."


@claim(
    "sec:problem-formulation",
    HOLDS,
    SAMPLES,
    note="Shown for noise that depends on the class alone, which only rescales AUC - 1/2.",
)
def sec_problem_formulation__label_noise() -> str:
    """AUC suits class imbalance and label noise."""
    negatives, positives = W.split(W.scores)
    noisy = batch([*negatives] * 8 + [*positives] * 3, [*negatives] * 2 + [*positives] * 27)
    found = [1 - sample.exact(given(1e-3, 1e-3)) for sample in (W, batch([*negatives] * 50, positives), noisy)]
    names = (
        "{} for W; {} with 50 times the negatives; {} with 20% of the negatives and 10% of the positives mislabelled"
    )
    return f"The AUC is {agree(found, [5 / 6, 5 / 6, 1 / 2 + 0.7 / 3], names)}."


@claim("sec:roll-framework", CONDITION, WITNESS, "True of ranking. No offset is learned, so labels need a threshold.")
def sec_roll_framework__no_threshold() -> str:
    """Optimising the AUC leaves no threshold to select at inference."""
    return f"W and W + 100 have the same AOC loss, {agree(W.at(W.scores + 100).aoc().loss, W.aoc().loss, rel=1e-12)}."


@claim(
    "sec:roll-framework",
    HOLDS,
    SAMPLES,
    note="The bound is on the fitted FPR, which the thesis distinguishes from the true one.",
)
def sec_roll_framework__neyman_pearson() -> str:
    """The point objective minimises Type-II error at a fixed Type-I error."""
    samples = [batch(row, [1, 2]) for row in np.random.default_rng(0).normal(size=(200, 256))]
    rates = [
        np.mean([ndtr(-s.point(0.05, rollref.KDE(rule)).thresholds) for s in samples]) for rule in ("silverman", "isj")
    ]
    agree(rates, [0.026, 0.046], rel=0.1)
    true = show(rates, "{} under Silverman's rule; {} under ISJ", 2)
    return f"Over 200 draws of 256 normal negatives at a fitted FPR of 0.05, the true FPR averages {true}."


@claim(
    "sec:differentiability-problem",
    HOLDS,
    WITNESS,
    note="As the thesis's footnote allows, a sample may have no threshold for a given rate.",
)
def sec_differentiability_problem__threshold() -> str:
    """On a sample, the FPR is a step function of the threshold."""
    sample_rates = W.point(0.5, given(1e-9, 1e-9)).fits[0].sf([3, 1.5, 0.5, -0.5, -2])
    names = "{} at threshold 3; {} at 1.5; {} at 0.5; {} at -0.5; {} at -2"
    return f"W's sample FPR is {agree(sample_rates, np.array([0, 1, 1, 2, 3]) / 3, names)}."


@claim("sec:differentiability-problem", HOLDS, SAMPLES)
def sec_differentiability_problem__slope() -> str:
    """A sample rate has slope 0 away from the threshold and no derivative on it."""

    def quotient(score: float, step: float) -> float:
        rates = [np.mean(np.array([-1, s, 2]) > 0) for s in (score + step, score)]
        return float(abs((rates[0] - rates[1]) / step))

    found = agree(
        [quotient(0.5, 1e-3), quotient(0, -1e-3), quotient(0, 1e-3)],
        [0, 0, 1000 / 3],
        "{} off the threshold; {} down from it; {} up from it",
    )
    return f"With one of three scores moved by 0.001, the difference quotient is {found}."


@claim(
    "sec:score-distribution-fitting",
    HOLDS,
    SAMPLES,
    note="ISJ counts distinct scores, so its fit is not differentiable at a tie. Freezing v sidesteps that.",
)
def sec_score_distribution_fitting() -> str:
    """If the fitted CDF and its inverse are differentiable, so is the whole loss."""
    scores = normal_quantiles(12)
    losses = [batch([*scores, scores[5] + nudge], scores + 1).point(0.25, rollref.KDE()).loss for nudge in (0, 1e-12)]
    require(abs(losses[0] - losses[1]) > 1e-4, "the loss jumps")
    agree(W.aoc(GAUSSIAN).grad, W.differences(lambda moved: moved.aoc(GAUSSIAN).loss))
    jump = show(losses, "{} with two negatives tied; {} with them 1e-12 apart", 5)
    return f"W's Gaussian loss has the gradient that differences give. Under ISJ, a loss is {jump}."


@claim("eq:roll-tpr-at-fpr", HOLDS, SAMPLES)
def eq_roll_tpr_at_fpr() -> str:
    """The loss is F1 at the (1 - alpha) quantile of F0: the shaded area of fig:roll-principle, and 1 - TPR."""
    result = W.point(0.25)
    area = quad(result.fits[1].pdf, -40, result.thresholds[0])[0]
    agree([area, 1 - result.tpr[0], result.fits[1].cdf(result.fits[0].ppf(0.75))], result.loss)
    agree([result.fits[0].sf(result.thresholds[0]), result.fits[1].sf(result.thresholds[0])], [0.25, 1 - area])
    return (
        f"On W, {agree([*result.thresholds, result.loss], [1.8451739, 0.46832641], 'tau is {}; and the loss is {}')}."
    )


@claim("eq:roll-fpr-at-tpr", HOLDS, SAMPLES)
def eq_roll_fpr_at_tpr() -> str:
    """Negating the scores, swapping the labels and using 1 - alpha turns one point loss into the other."""
    direct, mirrored = rollref.fpr_at_tpr_loss(*W, 0.25, family=SILVERMAN), batch([-1, -3], [1, 0, -2])
    agree(direct.grad, -mirrored.point(0.75).grad[[2, 3, 4, 0, 1]], rel=1e-12)
    both, slip = (
        agree([direct.loss, mirrored.point(0.75).loss], 0.096526801, "{} directly; {} by reflection"),
        mirrored.point(0.25).loss,
    )
    return f"W's FPR at TPR 0.25 is {both}, but {agree(slip, 0.42508671)} if alpha is not complemented."


@claim("eq:roll-fpr-at-tpr", HOLDS, SAMPLES)
def eq_roll_fpr_at_tpr__beta() -> str:
    """For Beta, 1 - s does the reflecting, and swaps a with b."""
    direct = rollref.fpr_at_tpr_loss(*BETA_WITNESS, 0.25, family=BETA)
    mirrored = batch([0.6, 0.2], [0.9, 0.7]).point(0.75, BETA)
    shapes = agree([direct.fits[0].a, direct.fits[0].b], [2.9631238, 11.852495], "a = {}; b = {}")
    agree([mirrored.fits[1].b, mirrored.fits[1].a], [2.9631238, 11.852495])
    both = agree([direct.loss, mirrored.loss], 3.9708035e-6, "{} directly; {} by reflection")
    return f"{{0.1, 0.3}} has {shapes}, and its reflection the reverse. Against {{0.4, 0.8}} the loss is {both}."


@claim(
    "fig:roll-principle",
    CONDITION,
    WITNESS,
    "A fraction alpha of the fitted negative density lies above tau.",
    change=Change(
        "The caption, on the upper panel.",
        "It reads as a count of the scores, which is only near alpha in a large batch.",
    ),
)
def fig_roll_principle() -> str:
    """Exactly a fraction alpha of the negative scores exceeds tau."""
    return f"W at FPR 0.05: tau = {agree(W.point(0.05).thresholds, 4.1010567)}, above every negative."


@claim("eq:roll-gradient", HOLDS, SAMPLES)
def eq_roll_gradient() -> str:
    """The chain rule, split by class, gives the gradient for any family."""
    for sample, family in (W, frozen(W.point(0.25))), (W, ADAPTIVE), (W, GAUSSIAN), (BETA_WITNESS, BETA):
        agree(sample.point(0.25, family).grad, sample.point_differences(0.25, family))
    isj, sample = rollref.KDE(gradient="adaptive"), batch(normal_quantiles(12), normal_quantiles(9) + 1)
    agree(sample.point(0.25, isj).grad, sample.point_differences(0.25, isj, 1e-6), rel=1e-5)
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


@claim("sec:roll-aoc", HOLDS, SAMPLES)
def sec_roll_aoc__integral() -> str:
    """The AOC is the integral of the point loss over alpha."""
    area = quad(lambda rate: W.point(rate).loss, 0, 1)[0]
    return f"W's AOC is {agree([area, W.exact()], 0.28498745, '{} integrated over alpha; {} over thresholds')}."


@claim(
    "sec:roll-aoc",
    HOLDS,
    SAMPLES,
    note="S5 has a closed form for equal bandwidths, which fitted ones never are. Quadrature still reaches the "
    "integral to rounding.",
)
def sec_roll_aoc__intractable() -> str:
    """An arbitrary fitted distribution has no closed form for the integral."""
    tried = [pairwise_aoc(W, 1 / fit.bandwidth) for fit in W.aoc().fits]
    require(np.abs(np.subtract(tried, W.exact())) > 1e-3, "the equal-bandwidth form misses")
    forms = show(tried, "{} with v0; {} with v1")
    return f"W's AOC is {agree(W.exact(), 0.28498745)}. The closed form for equal bandwidths gives {forms}."


@claim("sec:roll-aoc", HOLDS, SAMPLES)
def sec_roll_aoc__gaussian() -> str:
    """The Gaussian AOC is Phi((mu0 - mu1) / sqrt(sigma0^2 + sigma1^2))."""
    both = agree(
        [W.exact(GAUSSIAN), quad(lambda rate: W.point(rate, GAUSSIAN).loss, 0, 1)[0]],
        0.14857327,
        "{} by formula; {} by integration",
    )
    return f"W's is {both}, and {agree(W.aoc(GAUSSIAN).loss, 0.14369266)} by the 99-point rule."


@claim("eq:roll-aoc", HOLDS, SAMPLES)
def eq_roll_aoc__riemann_sum() -> str:
    """The point loss is monotone in alpha and 0 at 1, so the loss is a right Riemann sum."""
    require([np.diff(sample.aoc().tpr).min() >= -1e-15 for sample, _ in random_batches(100)], "TPR rises with FPR")
    require(W.point(1 - 1e-12).loss < 1e-12, "the point loss vanishes at FPR 1")
    ends = agree(
        [batch([0, 1], [0, 1]).aoc().loss, batch([100, 101], [0, 1]).aoc().loss],
        [0.495, 0.99],
        "{} for identical classes; {} for fully inverted ones",
        rel=1e-12,
    )
    return f"Monotone on 100 random batches. The loss is {ends}."


@claim("eq:roll-aoc", HOLDS, SAMPLES)
def eq_roll_aoc__bound() -> str:
    """The quadrature error is at most 0.01."""
    for family in SILVERMAN, GAUSSIAN, rollref.Beta(logits=True):
        require([properties.quadrature_bound(*s, family=family).holds for s, _ in random_batches(40)], "it is bounded")
    return "It is, on 40 random batches for each family. S1 sharpens it."


@claim("eq:roll-aoc", HOLDS, WITNESS)
def eq_roll_aoc__gradient_unbounded() -> str:
    """That bound does not extend to the gradient."""
    family, found = given(1, 1e-3), []
    for score in 0, 0.0127:
        sample = batch([-1, 1], [score])
        found += [sample.aoc(family).grad[2], sample.differences(lambda moved: moved.exact(family))[2]]
    names = "at 0 gets {} by the rule; against {} exactly; while one at 0.0127 gets {}; against {}"
    pairs = agree(found, [-2.5, -0.196612, -3.05111e-5, -0.196609], names, rel=1e-5)
    return f"With negatives {{-1, 1}}, v0 = 1 and v1 = 1000, a positive {pairs}."


@claim("eq:roll-aoc-gradient", HOLDS, SAMPLES)
def eq_roll_aoc_gradient() -> str:
    """The AOC gradient is the sum of the 99 point gradients over 100."""
    result = W.aoc()
    agree(result.grad, sum(W.point(r / 100).grad for r in range(1, 100)) / 100, rel=1e-12)
    agree(result.grad, W.differences(lambda moved: moved.aoc(frozen(result)).loss))
    return "On W, it matches both that sum and central differences."


@claim(
    "fig:roll-aoc-roc",
    NOT_AS_WRITTEN,
    WITNESS,
    "The loss approximates 1 - AUC, from below and within 0.01.",
    change=Change(
        "The caption's formula for the red area.",
        "It equates two quantities whose difference the text has just bounded. Write the exact AOC's symbol there.",
    ),
)
def fig_roll_aoc_roc__equality() -> str:
    """1 - AUC equals the ROLL-AOC loss."""
    return f"On W, {agree([W.exact(), W.aoc().loss], [0.28498745, 0.28000135], '1 - AUC is {}; but the loss is {}')}."


@claim(
    "fig:roll-aoc-roc",
    CONDITION,
    WITNESS,
    "Counting the hundredth term, which is 0, as the text after eq:roll-aoc explains.",
)
def fig_roll_aoc_roc__average() -> str:
    """The loss is the average of 99 point losses (also in sec:roll-framework and cor:grad-balance-aoc)."""
    ratio = W.point(np.arange(1, 100) / 100).loss / W.aoc().loss
    return f"W: their average is {agree(ratio, 100 / 99, rel=1e-12)} times the loss."
