"""sec:kde-bandwidth: the bandwidth rules, their safeguards and the scheduler."""

import numpy as np

import rollref

from ..batches import (
    ISJ,
    RAW_SILVERMAN,
    W,
    batch,
    fit,
    given,
    normal_quantiles,
)
from ..judging import SAMPLING, agree, require
from ..ledger import CONDITION, EMPIRICAL, EXPERIMENT, HOLDS, SAMPLES, WITNESS, Change, claim


@claim("sec:kde-bandwidth", HOLDS, SAMPLES)
def sec_kde_bandwidth__concentration() -> str:
    """A small bandwidth concentrates the gradient, and a large one spreads it."""
    sample = batch(normal_quantiles(100), normal_quantiles(100) + 1)
    pulls = [-sample.point(0.05, rollref.KDE("silverman", widen=widen)).grad[100:] for widen in (0.1, 1, 10)]
    counts, masses = [g.sum() ** 2 / (g @ g) for g in pulls], [g.sum() for g in pulls]
    agree(counts + masses, [8.1, 54.4, 95.9, 0.322, 0.222, 0.0139], rel=0.007)  # half a unit in the last digit of 8.1
    return (
        f"Of 100 positives, the effective number that share the gradient is {counts[0]:.3g} at a tenth of Silverman's "
        f"h, {counts[1]:.3g} at that h, and {counts[2]:.3g} at ten times it."
    )


@claim(
    "sec:kde-bandwidth",
    CONDITION,
    SAMPLES,
    "The published algorithm aims at that optimum. KDEpy's version, which the thesis's code calls, returns "
    "less, by a factor that depends on the class's range: about a third of it on standard normal samples.",
    change=Change(
        "Where ISJ is introduced, and called a heuristic for the logistic kernel.",
        "The bandwidths in use are not the ones described. The shortfall works against the wider logistic kernel.",
    ),
)
def sec_kde_bandwidth__amise() -> str:
    """ISJ minimises the AMISE for a Gaussian kernel."""
    rng = np.random.default_rng(0)
    ratios = [np.median([fit(x).bandwidth for x in rng.normal(size=(60, n))]) / (4 / 3 / n) ** 0.2 for n in (128, 1024)]
    agree(ratios, [0.345, 0.368], rel=SAMPLING)
    return (
        f"Over 60 standard normal samples, the median ratio of h to the optimum is {ratios[0]:.2g} for 128 scores, and "
        f"{ratios[1]:.2g} for 1,024."
    )


@claim(
    "sec:kde-bandwidth",
    HOLDS,
    WITNESS,
    note="A class of one score is constant too, and small batches have those. Test min = max, since rounding can "
    "hide a zero std.",
)
def sec_kde_bandwidth__zero_spread() -> str:
    """A constant class does not arise with continuous outputs but is not ruled out, and then h is 1."""
    agree([fit(scores).bandwidth for scores in ([0.7], [1, 1, 1], [0.1, 0.1, 0.1])], 1)
    require(np.std([0.1, 0.1, 0.1]) > 0, "rounding hides this zero spread")
    return "h is 1 for {0.7}, for {1, 1, 1} and for {0.1, 0.1, 0.1}."


@claim(
    "sec:kde-bandwidth",
    CONDITION,
    WITNESS,
    "That is Silverman's rule, which 'isj' falls back to. The thesis's code falls back to KDEpy's variant, "
    "min(sample std, IQR/1.349) (3n/4)^(-1/5).",
    change=Change(
        "The displayed formula for the fallback.",
        "The text and the thesis's code differ. Either can be changed to match the other.",
    ),
)
def sec_kde_bandwidth__fallback_formula() -> str:
    """Where ISJ fails, h is 1.06 std n^(-1/5)."""
    ours, theirs = fit([0, 1]), fit([0, 1], "kdepy")
    require([ours.fallback, theirs.fallback], "ISJ fails on two scores")
    agree([ours.bandwidth, theirs.bandwidth], [0.4613918, 0.34177981])
    return (
        f"For the scores {{0, 1}}, h is {ours.bandwidth:.6g} by the text, and {theirs.bandwidth:.6g} by the code. The "
        "two nearly agree on large normal samples."
    )


@claim("sec:kde-bandwidth", EMPIRICAL, EXPERIMENT)
def sec_kde_bandwidth__cap_reachable() -> str:
    """The cap v <= 10,000 is essentially never reached (on constructed batches)."""
    scores = normal_quantiles(64)
    samples = [batch(scores, scores + gap) for gap in (10, 100, 200)]
    fits = [sample.point(0.5, ISJ).fits[0] for sample in samples]
    v = [sample.scores.std() / own.bandwidth for sample, own in zip(samples, fits, strict=True)]
    agree(v, [113.214, 9887.37, 10000], rel=1e-4)  # KDEpy's root is absolute, and so coarser for so small an h
    require(fits[2].capped, "the cap binds")
    return (
        f"ISJ's v grows as the separation squared. For two normal classes it is {v[0]:.5g} at 10 std apart, and "
        f"{v[1]:.5g} at 100 std. At 200 std it is capped."
    )


@claim("sec:kde-bandwidth", HOLDS, WITNESS)
def sec_kde_bandwidth__cap_equivariance() -> str:
    """The cap breaks scale equivariance once it applies."""
    plain, capped = (W.at(c * W.scores).point(0.25, RAW_SILVERMAN).loss for c in (1, 1e-6))
    agree([plain, capped], [0.46832641, 0.74686468])
    return f"Unnormalised, the loss is {plain:.6g} for W, and {capped:.6g} for W times 1e-6."


@claim(
    "sec:kde-bandwidth",
    CONDITION,
    WITNESS,
    "In exact arithmetic any finite v does. In float64, f0(tau) can still underflow in a gap.",
)
def sec_kde_bandwidth__density() -> str:
    """The safeguards keep f0(tau) from vanishing."""
    result = batch([-1, 1], [0]).point(0.5, given(1e-4, 1))
    agree([result.fits[0].pdf(0), result.grad[0]], [0, 0.125])
    return (
        "For negatives {-1, 1} and v0 = 10,000, f0(tau) rounds to 0. Taken as shares, each one's gradient is still "
        f"{result.grad[0]:.6g}."
    )


@claim("sec:kde-bandwidth", HOLDS, WITNESS)
def sec_kde_bandwidth__isj_fails() -> str:
    """ISJ can fail on small or degenerate batches, and Silverman's rule then takes over."""
    rng = np.random.default_rng(0)
    failures = [sum(fit(x).fallback for x in rng.normal(size=(60, n))) for n in (2, 3, 16)]
    require(failures[0] == 60 and failures[2] == 0 and fit([0, 1] * 50).fallback, "it fails on two values, not on 16")
    agree(fit([0, 1] * 50).bandwidth, 1.06 * 0.5 * 100**-0.2)
    return (
        f"Of 60 normal samples of each size, it fails on {failures[0]} of size 2, {failures[1]} of size 3 and "
        f"{failures[2]} of size 16. On 100 scores with two values, h is Silverman's."
    )


@claim("sec:kde-bandwidth", HOLDS, SAMPLES)
def sec_kde_bandwidth__heuristic() -> str:
    """A Gaussian-kernel bandwidth is only a heuristic for the logistic kernel."""
    single, x = batch([0], [0]).point(0.5, given(1, 1)).fits[0], np.arange(-60, 60, 0.25)
    spread = np.sqrt(0.25 * single.pdf(x) @ x**2)
    agree(spread, np.pi / np.sqrt(3))
    return f"At equal h, the logistic kernel's standard deviation is {spread:.6g} times the Gaussian's."


@claim("sec:kde-bandwidth-scaling", HOLDS, WITNESS)
def sec_kde_bandwidth_scaling__taper() -> str:
    """The scheduler widens the bandwidth at first, and then tapers back to the intended one."""
    agree([rollref.StepSchedule()(epoch) for epoch in (0, 20, 99, 100, 120, 1000)], [32, 16, 2, 1, 1, 1])
    return "StepSchedule() widens by 32 at first, by 16 from epoch 20, and by 1 from epoch 100 on."


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT)
def sec_kde_bandwidth_scaling__overlap() -> str:
    """Overlapping classes may explain why the early gradient carries little signal."""
    scores = normal_quantiles(100)
    masses = [batch(scores, scores + gap).aoc().grad[:100].sum() for gap in (0, 3, -3, 6)]
    agree(masses, [0.226713, 0.051661, 0.051661, 0.000473], rel=2e-3)  # the last is written to 3 digits
    return (
        f"The AOC gradient is largest at full overlap. Its mass in each class is {masses[0]:.3g} for equal classes, "
        f"{masses[1]:.3g} at 3 std apart, {masses[2]:.3g} at 3 std the wrong way, and {masses[3]:.3g} at 6 std. This "
        "measures its size, not its usefulness."
    )
