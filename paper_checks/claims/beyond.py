"""Seven statements that go beyond the thesis."""

import numpy as np
from scipy.integrate import quad
from scipy.special import logit, ndtr, ndtri
from scipy.stats import norm

import rollref

from ..batches import (
    ADAPTIVE,
    BETA,
    BETA_WITNESS,
    GAUSSIAN,
    W,
    batch,
    fit,
    given,
    normal_quantiles,
    pairwise_aoc,
    random_batches,
)
from ..judging import ROUNDING, SOLVED, SUMMED, agree, require
from ..ledger import HOLDS, SAMPLES, claim
from .evidence import class_sums


@claim("S1", HOLDS, SAMPLES)
def s1() -> str:
    """The 99-point rule always underestimates, by less than 0.01. Adding 0.005 gives the trapezoid rule."""
    errors = np.array([sample.exact() - sample.aoc().loss for sample, _ in random_batches(200)])
    require((errors > 0) & (errors < 0.01), "every error lies in (0, 0.01)")
    curve = np.r_[1, 1 - W.aoc().tpr, 0]
    agree(W.aoc().loss + 0.005, np.mean(curve[1:] + curve[:-1]) / 2, rel=ROUNDING)
    inverted = batch([100, 101], [0, 1])
    agree(inverted.exact() - inverted.aoc().loss, 0.01)
    return (
        f"On 200 random batches the shortfall runs from {errors.min():.2g} to {errors.max():.6g}. For inverted classes "
        "it approaches 0.01."
    )


@claim("S2", HOLDS, SAMPLES)
def s2() -> str:
    """Balance holds exactly when a common shift leaves the loss unchanged. So it survives the adaptive gradient."""
    up, down = (BETA_WITNESS.at(BETA_WITNESS.scores + shift).point(0.25, BETA).loss for shift in (1e-5, -1e-5))
    imbalance = BETA_WITNESS.point(0.25, BETA).grad.sum()
    agree(imbalance, (up - down) / 2e-5)
    adaptive, through = W.sums(W.point(0.25, ADAPTIVE).grad), W.sums(W.through_batch_std(0.25))
    agree([adaptive, through], [[0.20431704, -0.20431704], [0.16697373, -0.16697373]])
    return (
        f"W's adaptive gradient sums to {class_sums(adaptive)}. That through the batch's std sums to "
        f"{class_sums(through)}. Beta's whole gradient sums to {imbalance:.6g}, which is dL/dshift."
    )


@claim("S3", HOLDS, SAMPLES)
def s3() -> str:
    """With an equivariant bandwidth the adaptive gradient has sum(s g) = 0. The frozen one, with v refitted, is not
    the gradient of any function."""
    cosines = []
    for sample, rate in random_batches(300):
        free, held = sample.point(rate, ADAPTIVE).grad, sample.point(rate).grad
        agree(sample.scores @ free / np.abs(free).sum(), 0, floor=SOLVED)
        cosines.append(free @ held / np.linalg.norm(free) / np.linalg.norm(held))
    require(np.greater(cosines, 0), "the frozen gradient is a descent direction")
    jacobian = batch([-1, 1], [1.05, 2.05]).differences(lambda moved: moved.point(0.5).grad)
    crossed = sorted([jacobian[2, 3], jacobian[3, 2]])
    agree(crossed, [-0.077972301, 0.041577721])
    return (
        f"So on 300 random batches. In counterexample 2 the frozen cross derivatives are {crossed[0]:.6g} one way and "
        f"{crossed[1]:.6g} the other. Yet the frozen gradient was a descent direction on all 300: its least cosine "
        f"with the adaptive one was {min(cosines):.2f}."
    )


@claim("S4", HOLDS, SAMPLES)
def s4() -> str:
    """Under the Gaussian a sign is wrong just when z u < -1, with z the threshold's and u the score's z-value in its
    class. For the exact AOC, with S^2 = sigma0^2 + sigma1^2 and d = (mu0 - mu1)/S, a negative's is wrong when
    d (s - mu0) > S, and a positive's when d (s - mu1) < -S."""
    for sample, rate in random_batches(100):
        result, right = sample.point(rate, GAUSSIAN), 1 - 2 * sample.labels
        means, stds = np.array([(own.mean, own.std) for own in result.fits]).T
        centred, std = sample.scores - means[sample.labels], stds[sample.labels]
        z = (result.thresholds - means[sample.labels]) / std
        require((right * result.grad < 0) == (z * centred / std < -1), "the rule predicts the point loss's signs")
        if (total := np.hypot(*stds)) > abs(means[0] - means[1]) / 3:  # else differences cannot resolve the signs
            exact = sample.differences(lambda moved: moved.exact(GAUSSIAN))
            require((right * exact < 0) == (right * (means[0] - means[1]) * centred > total**2), "and the exact AOC's")
    wide = batch(normal_quantiles(5000), [1, 2])
    shares = [np.mean(wide.point(rate, GAUSSIAN).grad[:-2] < 0) for rate in (0.05, 0.01)]
    agree(shares, ndtr(1 / ndtri([0.05, 0.01])), rel=2e-3)  # two of the 5,000 scores, among the 1,400 that count
    return (
        "There is no mismatch on 100 random batches. The share of normal negatives with the wrong sign is "
        f"{shares[0]:.3g} at FPR 0.05, and {shares[1]:.3g} at FPR 0.01."
    )


@claim("S5", HOLDS, SAMPLES)
def s5() -> str:
    """The KDE's AOC is the mean over pairs of G(s0 - s1). For equal v and x = v d, G = e^x (e^x - 1 - x)/(e^x - 1)^2;
    otherwise G is a one-dimensional Fourier integral."""
    apart, widths = np.subtract.outer(*W.split(W.scores)), np.array(W.aoc().bandwidths)

    def integrand(t: float) -> float:
        return float(np.sin(t * apart).mean() / t * np.prod(np.pi * t * widths / np.sinh(np.pi * t * widths)))

    equal, unequal = pairwise_aoc(W, 1), 0.5 + quad(integrand, 0, 12, epsabs=1e-13)[0] / np.pi
    agree([equal, unequal], [W.exact(given(1, 1)), W.exact()], rel=1e-11)  # what the manual promises of exact_aoc
    return f"W's AOC is {equal:.6g} at v = 1, and {unequal:.6g} under Silverman's rule. Both match exact_aoc to 1e-11."


@claim("S6", HOLDS, SAMPLES)
def s6() -> str:
    """tau - logit(1 - alpha)/v0 lies between the least and the greatest negative, and f0(tau) >= v0 p (1 - p)/n0,
    where p is the fractional part of alpha n0."""
    ratios = []
    for sample, rate in random_batches(300):
        for h in 1, 0.01:
            result, s = sample.point(rate, given(h, h)), sample.split(sample.scores)[0]
            require(s.min() <= result.thresholds[0] - h * logit(1 - rate) <= s.max(), "tau stays with its class")
            p = rate * s.size % 1
            ratios.append(result.fits[0].pdf(result.thresholds[0]) * h * s.size / (p * (1 - p)))
    agree(np.min(ratios), 1, rel=SUMMED)
    return "So on 600 fits. The floor is attained: the least ratio of f0(tau) to it was 1."


@claim(
    "S7",
    HOLDS,
    SAMPLES,
    note="Do not apply this factor to the thesis's ISJ, which on standard normal samples is already about "
    "0.36 of the Gaussian optimum. 'isj-logistic' applies it to an ISJ without that shortfall.",
)
def s7() -> str:
    """The AMISE-optimal logistic scale is (3/pi^3.5)^(1/5) times the AMISE-optimal Gaussian bandwidth."""
    x = np.arange(-60, 60, 0.25)
    density = rollref.aoc_loss([0, 0], [0, 1], family=given(1, 1)).fits[0].pdf(x)
    roughness, variance = 0.25 * density @ density, 0.25 * density @ x**2
    factor = (roughness / variance**2 * 2 * np.sqrt(np.pi)) ** 0.2
    wide = 10 * normal_quantiles(200)  # where KDEpy's ISJ is half of the Gaussian-kernel bandwidth
    agree(fit(wide, "isj-logistic").bandwidth, factor * 2 * fit(wide).bandwidth)
    penalty = (4 * factor + factor**-4) / 5
    agree(factor, (3 / np.pi**3.5) ** 0.2)
    agree(penalty, 2.4953, rel=1e-4)  # written to 5 digits
    grid, samples = np.linspace(-7, 7, 701), np.random.default_rng(0).normal(size=(100, 256))
    fits = (
        [batch(s, [0]).point(0.5, rollref.KDE("isj", normalize=False, widen=w)).fits[0] for s in samples]
        for w in (1, factor)
    )
    plain, shrunk = (np.mean([(own.pdf(grid) - norm.pdf(grid)) ** 2 for own in group]) for group in fits)
    require(shrunk > 1.3 * plain, "the factor harms the thesis's ISJ")
    return (
        f"The kernel's moments give the factor {factor:.6g}. Without it, the AMISE is {penalty:.5g} times as large. "
        f"But applied to the thesis's ISJ, it raises the squared error of the density by {shrunk / plain - 1:.0%} "
        "(100 normal samples of 256)."
    )
