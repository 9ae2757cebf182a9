"""Our statements on consistency, the pairwise loss, the frozen gradient and small batches.

docs/mathematics.md derives the first three.
"""

from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri
from scipy.stats import kstwo, lognorm, norm, uniform

import rollref

from ..batches import ISJ, SILVERMAN, Batch, batch, frozen, given, normal_quantiles, random_batches
from ..judging import SAMPLING, agree, require
from ..ledger import CONDITION, EMPIRICAL, EXPERIMENT, HOLDS, SAMPLES, WITNESS, Table, claim

STEEPEST = np.exp(-0.5) / np.sqrt(2 * np.pi)  # sup |f'| of a standard normal
PAIRWISE_BOUNDS = {1.0: 0.0115, 1.03: 0.0075}  # by the temperature, over sqrt(h0^2 + h1^2)


def smoothing_error(h: float) -> float:
    return np.pi**2 * h**2 * STEEPEST / 6


def sampling_error(n: int, delta: float) -> float:
    return np.sqrt(np.log(4 / delta) / (2 * n))


def cdf_bound(n: int, delta: float, h: float) -> float:
    return sampling_error(n, delta) + smoothing_error(h)


def aoc_bound(e0: float, e1: float) -> float:
    return e0 + e1


def true_aoc(gap: float) -> float:
    """Of unit normal classes."""
    return ndtr(-gap / 2**0.5)


def shares_of_bounds(sample: Batch, gap: float, family: rollref.KDE, delta: float) -> np.ndarray:
    """The errors of both CDFs, of the FPR at a threshold and of the AOC, each over its bound."""
    result, grid = sample.point(0.1, family), np.linspace(-4, 5, 901)
    sizes = np.bincount(sample.labels).tolist()
    e0, e1 = (cdf_bound(n, delta, fit.bandwidth) for n, fit in zip(sizes, result.fits, strict=True))
    errors = [np.abs(fit.cdf(grid) - ndtr(grid - k * gap)).max() for k, fit in enumerate(result.fits)]
    errors += [ndtr(-result.thresholds[0]) - 0.1, sample.exact(family) - true_aoc(gap)]
    return np.abs(errors) / [e0, e1, e0, aoc_bound(e0, e1)]


@claim(
    "S8",
    HOLDS,
    SAMPLES,
    note="The scores must be independent draws, so this is no promise about those on which the model was trained. "
    "It says nothing useful at a low FPR: with 230 negatives and delta = 0.05, "
    f"e_0 is at least {sampling_error(230, 0.05):.3f}.",
)
def s8() -> str:
    """With probability 1 - delta, both fitted CDFs are everywhere within e_k = sqrt(ln(4/delta)/(2 n_k)) + pi^2 h_k^2
    sup|f_k'|/6 of the true ones, whatever chose h. So the true FPR at tau is within e_0 of alpha, and the exact AOC
    within e_0 + e_1 of the true one. The fit is consistent only if h tends to 0."""
    rng, delta, exceeded = np.random.default_rng(0), 0.2, []
    for n, widen in [(200, 0.01), (200, 1)] * 100 + [(20_000, 1)] * 3:
        sample = batch(rng.normal(size=n), rng.normal(1, size=n))
        shares = shares_of_bounds(sample, 1, rollref.KDE("isj", widen=widen), delta)
        exceeded.append(shares[:2].max() > 1)
        require(exceeded[-1] | (shares[2:] <= 1), "the FPR and the AOC keep their bounds where the CDFs do")
    require(0 < np.mean(exceeded) <= delta, "the bound is exceeded now and then, but no more often than delta")

    # Kolmogorov's distribution is that of an empirical CDF's greatest error, and two classes have two chances to stray.
    either_strays = 1 - kstwo.cdf(sampling_error(2000, delta), 2000) ** 2
    require(0.9 * delta < either_strays <= delta, "the sampling term is exceeded with a probability of nearly delta")

    # Each part of the bound is needed. With no sampling noise and a fixed h, the smoothing term is most of it.
    n, quantiles = 10**5, normal_quantiles(10**5)
    smoothed = shares_of_bounds(batch(quantiles, quantiles + 1), 1, given(0.25, 0.25), delta)[0]
    # With next to no smoothing, and the classes' empirical CDFs as far apart as it allows, so is the AOC's.
    levels, off = ndtr(quantiles), 0.99 * sampling_error(n, delta)
    apart = batch(*(ndtri(np.clip(levels + side * off, 1e-9, 1 - 1e-9)) for side in (1, -1)))
    summed = shares_of_bounds(apart, 0, given(0.002, 0.002), delta)[3]
    require([0.7 < smoothed < 1, 0.95 < summed < 1], "the smoothing term and the AOC's bound are nearly attained")
    return (
        f"At delta = {delta}, {sum(exceeded)} of {len(exceeded)} normal batches exceeded a bound. On normal quantiles "
        f"at a fixed h of 0.25, the CDF's error is {smoothed:.2f} of its bound. On the worst sample that the bound "
        f"allows, the AOC's is {summed:.2f} of its own."
    )


def pair_aoc(leads: np.ndarray, h0: float, h1: float) -> np.ndarray:
    """G of S5, the CDF of h0 L0 + h1 L1 for standard logistic L, by the trapezoid rule over the narrower one."""
    x = np.arange(-40, 40, 0.25)
    return expit((leads[:, None] - min(h0, h1) * x) / max(h0, h1)) @ (0.25 * expit(x) * expit(-x))


@claim("S9", HOLDS, SAMPLES)
def s9() -> str:
    """On any batch, the exact AOC is within 0.0115 of the pairwise sigmoid loss at the temperature sqrt(h0^2 + h1^2),
    and within 0.0075 of it at 1.03 times that. The bound is absolute, so a tiny AOC can be far off in proportion."""
    leads, worst = np.linspace(0, 12, 601), {}
    angles = np.linspace(0, np.pi / 4, 46)  # of (h0, h1) on the unit circle, from one kernel alone to equal ones
    pairs = np.array([pair_aoc(leads, np.cos(angle), np.sin(angle)) for angle in angles])
    agree(pairs[30, 50], batch([leads[50]], [0]).exact(given(np.cos(angles[30]), np.sin(angles[30]))))
    for factor, bound in PAIRWISE_BOUNDS.items():
        worst[factor] = np.abs(pairs - expit(leads / factor)).max()
        require(0.8 * bound < worst[factor] < bound, "the bound holds for one pair, and is nearly attained")
    rng, cosines = np.random.default_rng(0), []
    for gap in 0, 1, 2, 3:
        sample = batch(rng.normal(size=230), rng.normal(gap, size=26))
        result = rollref.exact_aoc_loss(*sample, family=ISJ)
        temperature = 1.03 * np.hypot(*(fit.bandwidth for fit in result.fits))
        terms = expit(np.subtract.outer(*sample.split(sample.scores)) / temperature)
        agree(result.loss, terms.mean(), rel=0, floor=PAIRWISE_BOUNDS[1.03])
        slopes = terms * (1 - terms)
        grad = np.r_[slopes.sum(axis=1), -slopes.sum(axis=0)]
        cosines.append(grad @ result.grad / np.linalg.norm(grad) / np.linalg.norm(result.grad))
    require(np.greater(cosines, 0.999), "the gradients point the same way")
    ratios = []
    for _ in range(51):
        sample = batch(rng.normal(size=230), rng.normal(6, size=26))
        result = rollref.exact_aoc_loss(*sample, family=ISJ)
        temperature = 1.03 * np.hypot(*(fit.bandwidth for fit in result.fits))
        ratios.append(expit(np.subtract.outer(*sample.split(sample.scores)) / temperature).mean() / result.loss)
    require(np.median(ratios) > 2, "far apart, the pairwise loss is several times the AOC")
    return (
        f"Over all leads and ratios of the bandwidths, one pair's terms differ by at most {worst[1.0]:.4f} and "
        f"{worst[1.03]:.4f}. On four normal batches of 256, the gradients' least cosine is {min(cosines):.4f}. With "
        f"the classes 6 standard deviations apart, the pairwise loss is a median {np.median(ratios):.1f} times the AOC."
    )


def by_log_widen(sample: Batch, fpr: float) -> float:
    """dL/d log(widen), by central differences."""
    widths = np.array(sample.point(fpr).bandwidths)
    up, down = (sample.point(fpr, given(*widths * np.exp(step))).loss for step in (1e-5, -1e-5))
    return (up - down) / 2e-5


@claim("S10", HOLDS, SAMPLES)
def s10() -> str:
    """The frozen gradient has sum(s g) = -dL/d log(widen). So descent inflates the scores while smoothing raises the
    loss."""
    for sample, rate in random_batches(50):
        agree(sample.scores @ sample.point(rate).grad, -by_log_widen(sample, rate), floor=1e-9)
    return "The identity holds on 50 random batches."


@claim(
    "S10",
    CONDITION,
    WITNESS,
    "It has none where smoothing changes the loss. Plain SGD then raises the weights' squared length by about "
    "2 eta dL/d log(widen) a step. If the bandwidths are refitted at each step, that is constant, so the effective "
    "learning rate, eta over that squared length, falls as 1/t. Under fixed bandwidths the growth dies away. Where "
    "smoothing changes nothing, a stationary point can exist.",
)
def s10__stationary() -> str:
    """Our conjecture: under the frozen gradient, a linear scorer has no stationary point."""
    rng, labels, eta = np.random.default_rng(0), np.arange(200) < 50, 0.5
    x, w, lengths = rng.normal(size=(200, 2)) + np.outer(labels, [2, 0]), np.array([1.0, 0.0]), []
    for _ in range(300):
        w = w - eta * Batch(x @ w, labels).point(0.1).grad @ x
        lengths.append(w @ w)
    growth = 2 * eta * by_log_widen(Batch(x @ w, labels), 0.1)
    agree(np.diff(lengths[99::100]) / 100, growth, rel=0.01)
    w, held, lengths = np.array([1.0, 0.0]), frozen(Batch(x[:, 0], labels).point(0.1)), []
    for _ in range(300):
        w = w - eta * Batch(x @ w, labels).point(0.1, held).grad @ x
        lengths.append(w @ w)
    require(lengths[-1] - lengths[-2] < growth / 2, "under fixed bandwidths the growth dies away")
    alike = batch([-1, 1], [-1, 1])
    agree(alike.scores @ alike.point(0.25, frozen(alike.point(0.25))).grad, 0, floor=1e-12)
    return (
        f"On normal classes in two dimensions, the squared length grew steadily by the predicted {growth:.2g} a step, "
        "over 300 steps. With one feature that is {-1, 1} in both classes, every weight is stationary."
    )


def gradient_error(sample: Batch, family: rollref.KDE) -> float:
    """The 99-point gradient's distance from the exact one, over that one's length."""
    exact = rollref.exact_aoc_loss(*sample, family=family).grad
    return float(np.linalg.norm(sample.aoc(family).grad - exact) / np.linalg.norm(exact))


@claim("S11", EMPIRICAL, EXPERIMENT)
def s11() -> tuple[str, Table]:
    """The 99-point gradient strays from the exact AOC's as the classes part, and more under ISJ than under Silverman's
    wider kernels."""
    rng, aucs = np.random.default_rng(0), (0.76, 0.92, 0.98, 0.998)
    samples = [
        [batch(rng.normal(size=230), rng.normal(2**0.5 * ndtri(auc), size=26)) for _ in range(101)] for auc in aucs
    ]
    by_isj, by_silverman = (
        np.median([[gradient_error(sample, rule) for sample in row] for row in samples], axis=1)
        for rule in (ISJ, SILVERMAN)
    )
    first, pinned = samples[0][0], frozen(samples[0][0].aoc(ISJ))
    agree(first.aoc(ISJ).grad, first.differences(lambda moved: moved.aoc(pinned).loss), floor=1e-9)
    require(np.array([by_isj[0], by_silverman[0]]) < 0.02, "the two gradients agree where the classes overlap")
    require(np.diff(by_isj) > 0, "the median error grows with the AUC")
    require(by_isj[-1] > 2 * by_silverman[-1], "it grows less under Silverman's rule")
    rows = [[str(auc), f"{a:.0%}", f"{b:.0%}"] for auc, a, b in zip(aucs, by_isj, by_silverman, strict=True)]
    caption = (
        "The 99-point gradient's median distance from the exact one, over that one's length: 230 negatives, 26 "
        "positives."
    )
    return (
        f"Under ISJ its median error is {rows[0][1]} at an AUC of {aucs[0]}, and {rows[-1][1]} at {aucs[-1]}, where "
        f"under Silverman's rule it is {rows[-1][2]}.",
        Table("quadrature-gradient", caption, ["true AUC", "ISJ", "Silverman"], rows),
    )


@claim("S12", EMPIRICAL, EXPERIMENT)
def s12() -> tuple[str, Table]:
    """The threshold of a small batch misses its rate, in a direction that depends on the bandwidth rule and on the
    shape of the scores."""
    rng, rates, rows = np.random.default_rng(0), [0.05, 0.01], list[list[Any]]()
    for n in 7, 14, 52, 205, 820:
        samples = [batch(rng.normal(size=n), rng.normal(2, size=round(n / 4))) for _ in range(400)]
        thresholds = [[sample.point(rates, rule).thresholds for rule in (ISJ, SILVERMAN)] for sample in samples]
        rows.append([n, *ndtr(-np.array(thresholds)).mean(axis=0).ravel()])
    require(rows[0][2] > 3 * rates[1], "under ISJ, seven negatives miss an FPR of 0.01 several times over")
    require(rows[2][4] < rates[1] / 2, "under Silverman's rule, 52 negatives fall short of it")
    agree(rows[-1][1:3], rates, rel=SAMPLING)

    def true_fprs(negatives: Any, n: int, rule: rollref.KDE) -> np.ndarray:
        drawn = (
            batch(negatives.rvs(n, random_state=rng), negatives.rvs(n // 4, random_state=rng) + 2 * negatives.std())
            for _ in range(400)
        )
        return negatives.sf([sample.point(0.01, rule).thresholds[0] for sample in drawn])

    skewed, flat = true_fprs(lognorm(1), 52, SILVERMAN).mean(), true_fprs(uniform(), 52, ISJ).mean()
    require([skewed > 0.01, flat < 0.01], "on other shapes, both directions reverse")
    low, high = np.quantile(true_fprs(norm(), 205, ISJ), [0.05, 0.95])
    require([low < 0.005, high > 0.02], "with 2/FPR negatives, one batch's FPR can still be off by a factor of two")
    flat_and_enough = true_fprs(uniform(), 205, ISJ).mean()
    require(flat_and_enough < 0.005, "and on uniform scores, 2/FPR negatives do not bring even the mean near the rate")
    caption = (
        "The mean true FPR at a batch's threshold, for normal classes 2 apart with a fifth of the scores positive."
    )
    header = ["negatives", *(f"{rule}, asked for {rate}" for rule in ("ISJ", "Silverman") for rate in rates)]
    return (
        f"At FPR 0.01 with {rows[2][0]} negatives, the true one averages {rows[2][2]:.2g} under ISJ, and "
        f"{rows[2][4]:.2g} under Silverman's rule, on normal scores. Both directions can reverse: Silverman's rule "
        f"gives {skewed:.2g} on lognormal scores, and ISJ {flat:.1g} on uniform ones. With 205 normal negatives, nine "
        f"true FPRs in ten lie between {low:.1g} and {high:.2g} under ISJ. With as many uniform ones, the mean "
        f"is still only {flat_and_enough:.2g}.",
        Table("small-batches", caption, header, rows, digits=2),
    )
