"""The loss's structural properties: balance, signs and locality."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

import rollref
from rollref import equations, properties

from .batches import (
    BETA,
    BETA_WITNESS,
    GAUSSIAN,
    SIGN_WITNESS,
    SILVERMAN,
    Batch,
    W,
    batch,
    fit,
    given,
    normal_quantiles,
    random_batches,
)
from .ledger import CONDITION, HOLDS, NOT_AS_WRITTEN, SAMPLES, WITNESS, Change, Table, agree, claim, require, show

UNIT = given(1, 1)
SUMS = "{} over the negatives; {} over the positives"


class TwiceTheMean:
    """The thesis's example, F(t) = Phi(t - 2 mean), as a `Custom` family."""

    def __init__(self, scores: np.ndarray):
        self.n, self.cdf, self.pdf = scores.size, norm(2 * scores.mean()).cdf, norm(2 * scores.mean()).pdf

    def cdf_gradient(self, t: np.ndarray) -> np.ndarray:
        return np.outer(self.pdf(t), np.full(self.n, -2 / self.n))


def witness_table(name: str, caption: str, sample: Batch, columns: dict[str, np.ndarray]) -> Table:
    rows = list(zip(sample.labels.tolist(), sample.scores, *columns.values(), strict=True))
    return Table(name, caption, ["label", "score", *columns], rows)


def shares(negatives: list[float], fpr: float) -> np.ndarray:
    grad = batch(negatives, [0]).point(fpr, given(1, 10)).grad[:-1]
    return grad / grad.sum()


@claim("sec:roll-properties", CONDITION, WITNESS, "For fixed scores. At the best intercept, its totals balance too.")
def sec_roll_properties__cross_entropy() -> str:
    """Under cross-entropy, each class's total gradient is proportional to its size."""
    sample, names = batch([-1, 0, 2, 0.5, -2, 1], [1]), "{} for six negatives; {} for one positive"

    def totals(shift: float) -> np.ndarray:
        return sample.sums(expit(sample.scores + shift) - sample.labels)

    before, best = agree(totals(0), [3.122459, -0.2689414], names), brentq(lambda shift: totals(shift).sum(), -9, 9)
    return f"The totals are {before}; and at the best intercept {agree(totals(best), [0.813132, -0.813132], names)}."


@claim("prop:gradient-balance", HOLDS, SAMPLES)
def prop_gradient_balance() -> str:
    """For a translation-invariant family the class sums cancel, and each has size f1(tau)."""
    for family in SILVERMAN, rollref.KDE(), GAUSSIAN:
        for sample, rate in random_batches(50):
            result = sample.point(rate, family)
            require(properties.gradient_balance(*sample, family=family, fpr=rate).holds, "the sums cancel")
            agree(sample.sums(result.grad), result.fits[1].pdf(result.thresholds) * [1, -1], rel=1e-9)
    sizes = agree(
        [W.sums(W.point(0.25, family).grad)[0] for family in (SILVERMAN, GAUSSIAN)],
        [0.20431704, 0.28376581],
        "{} for KDE; {} for the Gaussian",
    )
    return f"So on 50 random batches under Silverman, ISJ and Gaussian. On W the size is {sizes}."


@claim(
    "prop:gradient-balance",
    HOLDS,
    SAMPLES,
    note="It takes a bandwidth rule that ignores shifts, as both of the thesis's do.",
)
def prop_gradient_balance__shifts() -> str:
    """Gaussian and KDE fits are translation-invariant."""

    def moved(family: object) -> float:
        sample = batch(normal_quantiles(40), [1, 3])
        here, there = (sample.at(sample.scores + shift).point(0.25, family).fits[0] for shift in (0, 5))
        return float(abs(there.cdf(6) - here.cdf(1)))

    agree([moved(family) for family in (GAUSSIAN, SILVERMAN, rollref.KDE())], 0, floor=1e-10)
    skewed = np.exp(normal_quantiles(40))
    agree([fit(skewed + 5).bandwidth, fit(-skewed).bandwidth], fit(skewed).bandwidth, rel=1e-9)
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
    sums = agree(W.sums(result.grad), [0.02327173, -0.02327173], SUMS)
    return f"On W the gradient sums to {sums}. The size is 2 f1(tau), not f1(tau)."


@claim("prop:gradient-balance", HOLDS, WITNESS)
def prop_gradient_balance__beta() -> tuple[str, Table]:
    """The Beta fit is not translation-invariant, so balance is not promised."""
    here, there = (BETA_WITNESS.at(BETA_WITNESS.scores + shift).point(0.25, BETA) for shift in (0, 0.1))
    cdfs = agree(
        [here.fits[0].cdf(0.25), there.fits[0].cdf(0.35)],
        [0.71817854, 0.70463009],
        "F(0.25) = {}; but after a shift by 0.1, F(0.35) = {}",
    )
    agree(here.grad, [0.1354337, 0.44878316, -0.66290997, 0.24586394])
    require(not properties.gradient_balance(*BETA_WITNESS, family=BETA, fpr=0.25).holds, "Beta is out of balance")
    columns = {"gradient": here.grad, "central differences": BETA_WITNESS.point_differences(0.25, BETA)}
    return (
        f"{{0.1, 0.3}} has {cdfs}. The gradient sums to {show(BETA_WITNESS.sums(here.grad), SUMS)}.",
        witness_table("beta-witness", "Beta at FPR 0.25: the class sums do not cancel.", BETA_WITNESS, columns),
    )


@claim("cor:grad-balance-aoc", HOLDS, SAMPLES)
def cor_grad_balance_aoc() -> str:
    """The AOC loss balances too."""
    require([properties.gradient_balance(*sample).holds for sample, _ in random_batches(100)], "the sums cancel")
    return f"So on 100 random batches. W's sums to {agree(W.sums(W.aoc().grad), [0.11352322, -0.11352322], SUMS)}."


@claim("cor:grad-balance-aoc", HOLDS, SAMPLES)
def cor_grad_balance_aoc__kde_mass() -> str:
    """Under frozen KDE the classes also have equal absolute gradient mass."""
    for sample, _ in random_batches(100):
        result = sample.aoc()
        agree(sample.sums(np.abs(result.grad)), result.fits[1].pdf(result.thresholds).sum() / 100, rel=1e-10)
    return "So on 100 random batches."


@claim("cor:grad-balance-aoc", HOLDS, WITNESS)
def cor_grad_balance_aoc__gaussian_mass() -> tuple[str, Table]:
    """Under the Gaussian they need not, because signs can be wrong."""
    grad = SIGN_WITNESS.point(0.05, GAUSSIAN).grad
    agree(grad, [-0.051353177, 0.21062398, -0.18755302, 0.028282224])
    wrong = agree(properties.sign_correctness(*SIGN_WITNESS, family=GAUSSIAN, fpr=0.05).value, 2)
    masses = show(SIGN_WITNESS.sums(np.abs(grad)), SUMS)
    columns = {"gradient": grad, "central differences": SIGN_WITNESS.point_differences(0.05, GAUSSIAN)}
    return (
        f"{{-1, 1}} against {{2, 4}} at FPR 0.05: {wrong} wrong signs, and a mass of {masses}.",
        witness_table("gaussian-witness", "Gaussian at FPR 0.05: the outer signs are wrong.", SIGN_WITNESS, columns),
    )


@claim("cor:grad-balance-aoc", HOLDS, WITNESS)
def cor_grad_balance_aoc__parameters() -> str:
    """Balance does not extend to the model's parameters."""
    parts = agree(W.sums(W.scores * W.point(0.25).grad), [0.20503846, -0.39175501], SUMS)
    return f"Scores w x, with x = W and w = 1: dL/dw sums to {parts}."


@claim("obs:gradient-sign-correctness", HOLDS, SAMPLES)
def obs_gradient_sign_correctness() -> str:
    """Under frozen KDE, positives have gradient <= 0 and negatives >= 0."""
    for sample, rate in random_batches(300):
        require(sample.point(rate).grad * (1 - 2 * sample.labels) > 0, "every sign is right, strictly")
        require(properties.sign_correctness(*sample, fpr=rate).holds, "and under ISJ none is wrong")
    return "So on 300 random batches, under Silverman's rule and under ISJ."


@claim(
    "obs:gradient-sign-correctness",
    CONDITION,
    WITNESS,
    "The gradient in each score never asks for that. A step in shared parameters can still do it.",
    change=Change(
        "The sentence on gradient descent, just after the observation.",
        "The observation is about scores, and descent is on parameters. The chapter makes that distinction "
        "for balance, but not here.",
    ),
)
def obs_gradient_sign_correctness__descent() -> str:
    """Gradient descent never pushes a negative up or a positive down."""
    slope = agree(W.scores @ W.point(0.25).grad, -0.18671655)
    return f"Scores w x, with x = W and w = 1: dL/dw = {slope}, so a step raises the negative at 2."


@claim(
    "obs:gradient-locality",
    CONDITION,
    WITNESS,
    "For a given v1 and tau, it depends on that distance alone.",
    change=Change(
        "Part (a), and the paragraph before it, which says that this needs no qualification.",
        "Each step refits v1 and tau to the whole batch, and a far positive widens its own kernel.",
    ),
)
def obs_gradient_locality__positives() -> str:
    """A positive's gradient vanishes with its own distance to tau, whatever the rest of the batch."""
    mates = [batch([-1, 1], [2, mate]).point(0.5).grad[2] for mate in (2.1, 6)]
    drift = [batch([-1, 1], [1.05, b]).point(0.5).grad[3] for b in (10, 100, 1000)]
    near = agree(mates, [-1.6199083e-18, -0.051175985], "{} if the other is at 2.1; {} if it is at 6", digits=3)
    far = agree(drift, [-0.0090677648, -0.0009910876, -9.980563e-5], "{} at 10; {} at 100; {} at 1000", digits=3)
    return f"With tau = 0 and two positives, one at 2 gets {near}. One that drifts away gets {far}: only 1/distance."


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
    rates = agree(needed, [0.99541726, 0.99996895], "M = 5 needs alpha = {}; and M = 10 needs {}", rel=1e-8)
    found = [shares([0, 1], rate)[0] for rate in (0.99, 1 - 1e-9)]
    return f"The share is {agree(found, [0.72740098, expit(1)], '{} at alpha = 0.99; {} at 1 - 1e-9')}. {rates}."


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
    inner = agree(shares([-21, -20, 20, 21], 0.5)[1], 0.36552929)
    moved = agree(there - here, -50)
    return (
        f"Moving W's negatives by -50 moves tau by {moved}. In {{-21, -20, 20, 21}} at FPR 1/2, tau is 0 and -20 "
        f"has a share of {inner}."
    )


@claim(
    "para:gradient-locality",
    HOLDS,
    WITNESS,
    note="A top score can get far from tau only if alpha > 1/n0. Otherwise tau follows it.",
)
def para_gradient_locality__single_drift() -> str:
    """A single negative that drifts far from tau, while the others stay close, loses its weight."""
    found = [shares([-1, 0, 1, 40], rate)[3] for rate in (0.5, 0.25, 0.1)]
    listed = agree(found, [1.6272755e-17, 0.5, 1], "{} at FPR 0.5; {} at 0.25; {} at 0.1", digits=3)
    return f"In {{-1, 0, 1, 40}} with v0 = 1, the last score's share is {listed}."


@claim("fig:threshold-locality", HOLDS, SAMPLES)
def fig_threshold_locality() -> str:
    """Both classes' gradients form a bell around tau."""
    sample = batch(normal_quantiles(100), normal_quantiles(60) + 1)
    result = sample.point(0.2)
    for grad, scores, own in zip(sample.split(result.grad), sample.split(sample.scores), result.fits, strict=True):
        ratio = grad / equations.sigma_prime(result.thresholds - scores, 1 / own.bandwidth)
        agree(ratio / ratio[0], 1, rel=1e-10)
    return "At one threshold, each class's gradient is a constant times its kernel, on 160 scores."


@claim(
    "rem:aoc-coverage",
    NOT_AS_WRITTEN,
    WITNESS,
    "They span the fitted negatives' 1% to 99% range.",
    change=Change(
        "The remark's second sentence.",
        "The thresholds are quantiles of the negatives alone, so a badly misranked positive can get almost "
        "no gradient.",
    ),
)
def rem_aoc_coverage() -> str:
    """The 99 kernels spread across the full score range."""
    result = batch([-1, 0, 1], [-8, 0, 8]).aoc(given(0.25, 0.25))
    reach = agree(result.thresholds[0], 1.873926, digits=3)
    pair = agree(
        result.grad[3:5], [-9.98989e-13, -0.110382], "at -8 gets {}; and that at 0 gets {}", rel=1e-5, digits=3
    )
    return f"For {{-1, 0, 1}} against {{-8, 0, 8}} at v = 4, the thresholds end at +-{reach}. The positive {pair}."
