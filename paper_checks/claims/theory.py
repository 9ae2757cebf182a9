"""Our statements on consistency, the pairwise loss, the frozen gradient and small batches.

docs/mathematics.md derives the first three.
"""

from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

import rollref

from ..batches import ISJ, Batch, batch, frozen, given, normal_quantiles, random_batches
from ..judging import SAMPLING, agree, require
from ..ledger import CONDITION, EMPIRICAL, EXPERIMENT, HOLDS, SAMPLES, WITNESS, Table, claim

STEEPEST = np.exp(-0.5) / np.sqrt(2 * np.pi)  # sup |f'| of a standard normal
PAIRWISE_BOUNDS = {1.0: 0.0115, 1.03: 0.0075}  # by the temperature, over sqrt(h0^2 + h1^2)


def smoothing_error(h: float) -> float:
    return np.pi**2 * h**2 * STEEPEST / 6


@claim(
    "S8",
    HOLDS,
    SAMPLES,
    note="The scores must be independent draws, so this is no promise about those on which the model was trained.",
)
def s8() -> str:
    """With probability 1 - delta, both fitted CDFs are everywhere within e_k = sqrt(ln(4/delta)/(2 n_k)) + pi^2 h_k^2
    sup|f_k'|/6 of the true ones, whatever chose h. So the true FPR at tau is within e_0 of alpha, and the exact AOC
    within e_0 + e_1 of the true one."""
    rng, grid, delta, n, exceeded = np.random.default_rng(0), np.linspace(-4, 5, 901), 0.2, 200, []
    for widen in (0.01, 1) * 100:
        sample, family = batch(rng.normal(size=n), rng.normal(1, size=n)), rollref.KDE("isj", widen=widen)
        result = sample.point(0.1, family)
        bounds = [np.sqrt(np.log(4 / delta) / (2 * n)) + smoothing_error(fit.bandwidth) for fit in result.fits]
        errors = [np.abs(fit.cdf(grid) - ndtr(grid - k)).max() for k, fit in enumerate(result.fits)]
        exceeded.append(np.greater(errors, bounds).any())
        if not exceeded[-1] and widen == 1:
            agree(ndtr(-result.thresholds[0]), 0.1, rel=0, floor=bounds[0])
            agree(sample.exact(family), ndtr(-(0.5**0.5)), rel=0, floor=sum(bounds))
    require(0 < np.mean(exceeded) <= delta, "the bound is exceeded now and then, but no more often than delta")
    # With no sampling noise, the second term stands alone.
    fit = batch(normal_quantiles(10**5), [0]).point(0.5, given(0.05, 1)).fits[0]
    attained = np.abs(fit.cdf(grid) - ndtr(grid)).max() / smoothing_error(0.05)
    require(0.98 < attained < 1, "the smoothing term is nearly attained")
    return (
        f"At delta = {delta}, {sum(exceeded)} of {len(exceeded)} normal batches exceeded a bound. On normal quantiles "
        f"at h = 0.05, the error is {attained:.2f} of the second term."
    )


def pair_aoc(leads: np.ndarray, h0: float, h1: float) -> np.ndarray:
    """G of S5, the CDF of h0 L0 + h1 L1 for standard logistic L, by the trapezoid rule over the narrower one."""
    x = np.arange(-40, 40, 0.25)
    return expit((leads[:, None] - min(h0, h1) * x) / max(h0, h1)) @ (0.25 * expit(x) * expit(-x))


@claim("S9", HOLDS, SAMPLES)
def s9() -> str:
    """On any batch, the exact AOC is within 0.0115 of the pairwise sigmoid loss at the temperature sqrt(h0^2 + h1^2),
    and within 0.0075 of it at 1.03 times that."""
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
    return (
        f"Over all leads and ratios of the bandwidths, one pair's terms differ by at most {worst[1.0]:.4f} and "
        f"{worst[1.03]:.4f}. On four normal batches of 256, the gradients' least cosine is {min(cosines):.4f}."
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
    "2 eta dL/d log(widen) a step, so its steps in direction shrink as 1/t. Where smoothing changes nothing, "
    "one can exist.",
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
    alike = batch([-1, 1], [-1, 1])
    agree(alike.scores @ alike.point(0.25, frozen(alike.point(0.25))).grad, 0, floor=1e-12)
    return (
        f"On normal classes in two dimensions, the squared length grew steadily by the predicted {growth:.2g} a step, "
        "over 300 steps. With one feature that is {-1, 1} in both classes, every weight is stationary."
    )


@claim("S11", EMPIRICAL, EXPERIMENT)
def s11() -> tuple[str, Table]:
    """The 99-point gradient strays from the exact AOC's as the classes part."""
    rng, rows = np.random.default_rng(0), list[list[Any]]()
    for auc in 0.76, 0.92, 0.98, 0.998:
        errors = []
        for _ in range(101):
            sample = batch(rng.normal(size=230), rng.normal(2**0.5 * ndtri(auc), size=26))
            exact = rollref.exact_aoc_loss(*sample, family=ISJ).grad
            errors.append(np.linalg.norm(sample.aoc(ISJ).grad - exact) / np.linalg.norm(exact))
        rows.append([str(auc), *(f"{error:.0%}" for error in np.quantile(errors, [0.5, 0.9]))])
    require(np.diff([float(row[1][:-1]) for row in rows]) > 0, "the median error grows with the AUC")
    caption = (
        "The 99-point gradient's distance from the exact one, over that one's length: 230 negatives, 26 positives."
    )
    return (
        f"Its median error is {rows[0][1]} at an AUC of {rows[0][0]}, and {rows[-1][1]} at {rows[-1][0]}.",
        Table("quadrature-gradient", caption, ["true AUC", "median", "9th decile"], rows),
    )


@claim("S12", EMPIRICAL, EXPERIMENT)
def s12() -> tuple[str, Table]:
    """The threshold of a small batch misses its rate."""
    rng, rates, rows = np.random.default_rng(0), [0.05, 0.01], list[list[Any]]()
    for n in 7, 14, 52, 205, 820:
        samples = (batch(rng.normal(size=n), rng.normal(2, size=round(n / 4))) for _ in range(400))
        rows.append([n, *np.mean([ndtr(-sample.point(rates, ISJ).thresholds) for sample in samples], axis=0)])
    require(rows[0][2] > 3 * rates[1], "seven negatives miss an FPR of 0.01 several times over")
    agree(rows[-1][1:], rates, rel=SAMPLING)
    caption = (
        "The mean true FPR at a batch's threshold, for normal classes 2 apart with a fifth of the scores positive."
    )
    return (
        f"At FPR 0.01 the true one averages {rows[0][2]:.2g} with {rows[0][0]} negatives, and {rows[2][2]:.2g} with "
        f"{rows[2][0]}.",
        Table("small-batches", caption, ["negatives", *(f"asked for {rate}" for rate in rates)], rows, digits=2),
    )
