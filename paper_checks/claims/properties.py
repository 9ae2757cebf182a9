"""sec:roll-properties: balance, signs and locality."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

import rollref
from rollref import equations, properties

from ..batches import (
    BETA,
    BETA_WITNESS,
    GAUSSIAN,
    ISJ,
    SIGN_WITNESS,
    SILVERMAN,
    Family,
    W,
    batch,
    fit,
    given,
    normal_quantiles,
    random_batches,
)
from ..judging import SIX_DIGITS, SOLVED, SUMMED, agree, require
from ..ledger import CONDITION, HOLDS, NOT_AS_WRITTEN, SAMPLES, WITNESS, Change, Table, claim
from .evidence import class_sums, witness_table

UNIT = given(1, 1)


class TwiceTheMean:
    """The thesis's example, F(t) = Phi(t - 2 mean), as a `Custom` family."""

    def __init__(self, scores: np.ndarray):
        self.n, self.cdf, self.pdf = scores.size, norm(2 * scores.mean()).cdf, norm(2 * scores.mean()).pdf

    def cdf_gradient(self, t: np.ndarray) -> np.ndarray:
        return np.outer(self.pdf(t), np.full(self.n, -2 / self.n))


def shares(negatives: list[float], fpr: float) -> np.ndarray:
    """Each negative's share of its class's gradient, at v0 = 1."""
    grad = batch(negatives, [0]).point(fpr, given(1, 10)).grad[:-1]
    return grad / grad.sum()


@claim(
    "sec:roll-properties",
    CONDITION,
    WITNESS,
    "It is, if each class's distribution of scores stays as it is. At the best intercept, the totals balance.",
)
def sec_roll_properties__cross_entropy() -> str:
    """Under cross-entropy, each class's total gradient is proportional to its size."""
    sample = batch([-1, 0, 2, 0.5, -2, 1], [1])

    def totals(intercept: float) -> np.ndarray:
        return sample.sums(expit(sample.scores + intercept) - sample.labels)

    before, best = totals(0), totals(brentq(lambda intercept: totals(intercept).sum(), -9, 9))
    agree([before, best], [[3.122459, -0.2689414], [0.813132, -0.813132]])
    return (
        f"With six negatives and one positive, the gradient sums to {class_sums(before)}. At the best intercept it "
        f"sums to {class_sums(best)}."
    )


@claim("prop:gradient-balance", HOLDS, SAMPLES)
def prop_gradient_balance() -> str:
    """For a translation-invariant family the class sums cancel, and each has size f1(tau)."""
    for family in SILVERMAN, ISJ, GAUSSIAN:
        for sample, rate in random_batches(50):
            result = sample.point(rate, family)
            require(properties.gradient_balance(*sample, family=family, fpr=rate).holds, "the sums cancel")
            agree(sample.sums(result.grad), result.fits[1].pdf(result.thresholds) * [1, -1], rel=SUMMED)
    kde, gaussian = (W.sums(W.point(0.25, family).grad)[0] for family in (SILVERMAN, GAUSSIAN))
    agree([kde, gaussian], [0.20431704, 0.28376581])
    return (
        "So on 50 random batches, under Silverman's rule, ISJ and the Gaussian. On W, each class's sum has the size "
        f"{kde:.6g} under KDE, and {gaussian:.6g} under the Gaussian."
    )


@claim(
    "prop:gradient-balance",
    HOLDS,
    SAMPLES,
    note="It takes a bandwidth rule that ignores shifts, as both of the thesis's do.",
)
def prop_gradient_balance__shifts() -> str:
    """Gaussian and KDE fits are translation-invariant."""

    def moved(family: Family) -> float:
        sample = batch(normal_quantiles(40), [1, 3])
        here, there = (sample.at(sample.scores + shift).point(0.25, family).fits[0] for shift in (0, 5))
        return float(abs(there.cdf(6) - here.cdf(1)))

    agree([moved(family) for family in (GAUSSIAN, SILVERMAN, ISJ)], 0, floor=SOLVED)
    skewed = np.exp(normal_quantiles(40))
    agree([fit(skewed + 5).bandwidth, fit(-skewed).bandwidth], fit(skewed).bandwidth, rel=SUMMED)
    broken = moved(rollref.KDE(lambda scores: 0.2 * np.abs(scores).mean()))
    require(broken > 0.01, "a rule that sees the shift breaks invariance")
    return f"A shift of 5 moves those fits rigidly, but changes F by {broken:.3f} under the rule h = mean|s|/5."


@claim("prop:gradient-balance", HOLDS, WITNESS)
def prop_gradient_balance__not_necessary() -> str:
    """Phi(t - 2 mean) balances without being translation-invariant."""
    family = rollref.Custom(TwiceTheMean)
    result, finding = W.point(0.25, family), properties.gradient_balance(*W, family=family, fpr=0.25)
    require([finding.holds, not finding.promised], "it balances, though it is measured not to be invariant")
    agree(result.grad, W.point_differences(0.25, family))
    agree(W.sums(result.grad)[0], 2 * result.fits[1].pdf(result.thresholds))
    agree(W.sums(result.grad), [0.02327173, -0.02327173])
    return f"On W the gradient sums to {class_sums(W.sums(result.grad))}. That size is 2 f1(tau), not f1(tau)."


@claim("prop:gradient-balance", HOLDS, WITNESS)
def prop_gradient_balance__beta() -> tuple[str, Table]:
    """The Beta fit is not translation-invariant, so balance is not promised."""
    here, there = (BETA_WITNESS.at(BETA_WITNESS.scores + shift).point(0.25, BETA) for shift in (0, 0.1))
    before, after = here.fits[0].cdf(0.25), there.fits[0].cdf(0.35)
    agree([before, after], [0.71817854, 0.70463009])
    agree(here.grad, [0.1354337, 0.44878316, -0.66290997, 0.24586394])
    require(not properties.gradient_balance(*BETA_WITNESS, family=BETA, fpr=0.25).holds, "Beta is out of balance")
    columns = {"gradient": here.grad, "central differences": BETA_WITNESS.point_differences(0.25, BETA)}
    return (
        f"The negatives {{0.1, 0.3}} have F(0.25) = {before:.6g}, but after a shift by 0.1, F(0.35) = {after:.6g}. "
        f"With positives {{0.4, 0.8}}, the gradient sums to {class_sums(BETA_WITNESS.sums(here.grad))}.",
        witness_table("beta-witness", "Beta at FPR 0.25: the class sums do not cancel.", BETA_WITNESS, columns),
    )


@claim("cor:grad-balance-aoc", HOLDS, SAMPLES)
def cor_grad_balance_aoc() -> str:
    """The AOC loss balances too."""
    require(
        [properties.gradient_balance(*sample, family=ISJ).holds for sample, _ in random_batches(100)], "the sums cancel"
    )
    sums = W.sums(W.aoc().grad)
    agree(sums, [0.11352322, -0.11352322])
    return f"So on 100 random batches. W's AOC gradient sums to {class_sums(sums)}."


@claim("cor:grad-balance-aoc", HOLDS, SAMPLES)
def cor_grad_balance_aoc__kde_mass() -> str:
    """Under frozen KDE the classes also have equal absolute gradient mass."""
    for sample, _ in random_batches(100):
        result = sample.aoc()
        agree(sample.sums(np.abs(result.grad)), result.fits[1].pdf(result.thresholds).sum() / 100, rel=SOLVED)
    return "So on 100 random batches."


@claim("cor:grad-balance-aoc", HOLDS, WITNESS)
def cor_grad_balance_aoc__gaussian_mass() -> tuple[str, Table]:
    """Under the Gaussian they need not, because signs can be wrong."""
    grad = SIGN_WITNESS.point(0.05, GAUSSIAN).grad
    agree(grad, [-0.051353177, 0.21062398, -0.18755302, 0.028282224])
    agree(properties.sign_correctness(*SIGN_WITNESS, family=GAUSSIAN, fpr=0.05).value, 2)
    columns = {"gradient": grad, "central differences": SIGN_WITNESS.point_differences(0.05, GAUSSIAN)}
    return (
        "For negatives {-1, 1} and positives {2, 4} at FPR 0.05, two signs are wrong. The gradient's absolute values "
        f"sum to {class_sums(SIGN_WITNESS.sums(np.abs(grad)))}.",
        witness_table("gaussian-witness", "Gaussian at FPR 0.05: the outer signs are wrong.", SIGN_WITNESS, columns),
    )


@claim("cor:grad-balance-aoc", HOLDS, WITNESS)
def cor_grad_balance_aoc__parameters() -> str:
    """Balance does not extend to the model's parameters."""
    parts = W.sums(W.scores * W.point(0.25).grad)
    agree(parts, [0.20503846, -0.39175501])
    return f"For scores w x, with x = W and w = 1, dL/dw sums to {class_sums(parts)}."


@claim("obs:gradient-sign-correctness", HOLDS, SAMPLES)
def obs_gradient_sign_correctness() -> str:
    """Under frozen KDE, positives have gradient <= 0 and negatives >= 0."""
    for sample, rate in random_batches(300):
        require(sample.point(rate).grad * (1 - 2 * sample.labels) > 0, "every sign is right, strictly")
        require(properties.sign_correctness(*sample, family=ISJ, fpr=rate).holds, "and under ISJ none is wrong")
    return "So on 300 random batches, under Silverman's rule and under ISJ."


@claim(
    "obs:gradient-sign-correctness",
    CONDITION,
    WITNESS,
    "Under frozen KDE, no score's own gradient asks for that. A step in shared parameters can still do it.",
    change=Change(
        "The sentence on gradient descent, just after the observation.",
        "The observation is about scores, and descent is on parameters. The chapter makes that distinction "
        "for balance, but not here.",
    ),
)
def obs_gradient_sign_correctness__descent() -> str:
    """Gradient descent never pushes a negative up or a positive down."""
    slope = W.scores @ W.point(0.25).grad
    agree(slope, -0.18671655)
    return (
        "Let the scores be w x, with x = {-1, 0, 2} for the negatives and {1, 3} for the positives. At w = 1 and FPR "
        f"0.25, dL/dw is {slope:.6g}. So a step raises w, and with it the negative at 2."
    )


@claim(
    "obs:gradient-locality",
    CONDITION,
    WITNESS,
    "For a given v1, tau and number of positives, it depends on that distance alone.",
    change=Change(
        "Part (a), and the paragraph before it, which says that this needs no qualification.",
        "Each step refits v1 and tau to the whole batch, and a far positive widens its own kernel.",
    ),
)
def obs_gradient_locality__positives() -> str:
    """A positive's gradient vanishes with its own distance to tau, whatever the rest of the batch."""
    mates = [batch([-1, 1], [2, mate]).point(0.5).grad[2] for mate in (2.1, 6)]
    drift = [batch([-1, 1], [1.05, b]).point(0.5).grad[3] for b in (10, 100, 1000)]
    agree(mates, [-1.6199083e-18, -0.051175985])
    agree(drift, [-0.0090677648, -0.0009910876, -9.980563e-5])
    return (
        f"Negatives {{-1, 1}} at FPR 1/2 put tau at 0. A positive at 2 has the gradient {mates[0]:.3g} if the only "
        f"other one is at 2.1, and {mates[1]:.3g} if that is at 6. Beside one at 1.05, a positive has {drift[0]:.3g} "
        f"at 10, {drift[1]:.3g} at 100 and {drift[2]:.3g} at 1000, which falls only as 1/distance."
    )


@claim("obs:gradient-locality", HOLDS, SAMPLES)
def obs_gradient_locality__negatives() -> str:
    """Within a batch, negatives nearer to tau get larger shares."""
    for sample, rate in random_batches(100):
        result = sample.point(rate)
        order = np.abs(sample.split(sample.scores)[0] - result.thresholds).argsort()
        require(np.diff(result.grad[order]) < 0, "shares fall with distance")
    return "So on 100 random batches."


@claim(
    "para:gradient-locality",
    HOLDS,
    WITNESS,
    note="If these are all the negatives, tau is their own quantile, so M grows only as alpha tends to 1.",
)
def para_gradient_locality__limit() -> str:
    """Of negatives at tau + M and tau + M + 1, the nearer has a share that tends to 0.731 at v0 = 1."""
    needed = [batch([m, m + 1], [0]).point(0.5, UNIT).fits[0].sf(0) for m in (5, 10)]
    agree(needed, [0.99541726, 0.99996895], rel=1e-8)  # all of their digits, since they differ from 1 so late
    near, limit = (shares([0, 1], rate)[0] for rate in (0.99, 1 - 1e-9))
    agree([near, limit], [0.72740098, expit(1)])
    return (
        f"The share is {near:.6g} at alpha = 0.99, and {limit:.6g} at alpha = 1 - 1e-9. M = 5 needs alpha = "
        f"{needed[0]:.6g}, and M = 10 needs alpha = {needed[1]:.6g}."
    )


@claim(
    "para:gradient-locality",
    NOT_AS_WRITTEN,
    WITNESS,
    "Every negative can be far from tau when tau lies in a gap or a tail of the class. The shares then "
    "persist, as the thesis says.",
    change=Change(
        "The paragraph on the negative class; also part (b) of the observation, and the figure's caption.",
        "tau is the negatives' own quantile, so it drifts with them.",
    ),
)
def para_gradient_locality__class_drift() -> str:
    """The whole negative class can drift away from tau together (also in fig:threshold-locality)."""
    here, there = (batch(W.scores[:3] + shift, [1, 3]).point(0.25).thresholds for shift in (0, -50))
    inner = shares([-21, -20, 20, 21], 0.5)[1]
    agree([there[0] - here[0], inner], [-50, 0.36552929])
    return (
        "Moving the negatives {-1, 0, 2} by -50 moves tau by -50 too. For negatives {-21, -20, 20, 21}, v0 = 1 and FPR "
        f"1/2, tau is 0, and the score -20 keeps a share of {inner:.6g}."
    )


@claim(
    "para:gradient-locality",
    HOLDS,
    WITNESS,
    note="A top score that drifts up loses its weight only if alpha > 1/n0. Otherwise tau moves with it.",
)
def para_gradient_locality__single_drift() -> str:
    """A single negative that drifts far from tau, while the others stay close, loses its weight."""
    found = [shares([-1, 0, 1, 40], rate)[3] for rate in (0.5, 0.25, 0.1)]
    agree(found, [1.6272755e-17, 0.5, 1])
    return (
        f"Among negatives {{-1, 0, 1, 40}} with v0 = 1, the last one's share is {found[0]:.3g} at FPR 0.5, "
        f"{found[1]:.3g} at FPR 0.25 and {found[2]:.3g} at FPR 0.1."
    )


@claim("fig:threshold-locality", HOLDS, SAMPLES)
def fig_threshold_locality() -> str:
    """Both classes' gradients form a bell around tau."""
    sample = batch(normal_quantiles(100), normal_quantiles(60) + 1)
    result = sample.point(0.2)
    for grad, scores, own in zip(sample.split(result.grad), sample.split(sample.scores), result.fits, strict=True):
        ratio = grad / equations.sigma_prime(result.thresholds - scores, 1 / own.bandwidth)
        agree(ratio / ratio[0], 1, rel=SOLVED)
    return "At one threshold, each class's gradient is a constant times its kernel, on 160 scores."


@claim(
    "rem:aoc-coverage",
    NOT_AS_WRITTEN,
    WITNESS,
    "Their centres, the thresholds, span the fitted negatives' 1% to 99% range.",
    change=Change(
        "The remark's second sentence.",
        "The thresholds are quantiles of the negatives alone, so a badly misranked positive can get almost "
        "no gradient.",
    ),
)
def rem_aoc_coverage() -> str:
    """The 99 kernels spread across the full score range."""
    result = batch([-1, 0, 1], [-8, 0, 8]).aoc(given(0.25, 0.25))
    reach, (outside, inside) = result.thresholds[0], result.grad[3:5]
    agree(reach, 1.873926)
    agree([outside, inside], [-9.98989e-13, -0.110382], rel=SIX_DIGITS)
    return (
        f"For negatives {{-1, 0, 1}}, positives {{-8, 0, 8}} and v = 4, the thresholds run from {-reach:.3g} to "
        f"{reach:.3g}. The positive at -8 has the gradient {outside:.3g}, and that at 0 has {inside:.3g}."
    )
