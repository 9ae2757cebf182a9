"""Score normalisation, bandwidth rules and their safeguards."""

import numpy as np

import rollref
from rollref import properties

from .batches import ADAPTIVE, SIGN_WITNESS, SILVERMAN, W, batch, fit, given, normal_quantiles, random_batches
from .ledger import (
    CONDITION,
    EMPIRICAL,
    EXPERIMENT,
    HOLDS,
    SAMPLES,
    WITNESS,
    Change,
    Table,
    agree,
    claim,
    require,
    show,
)
from .structure import witness_table

RAW_SILVERMAN = rollref.KDE("silverman", normalize=False)
NORMALS = batch(normal_quantiles(200), normal_quantiles(200) + 2)
EIGHT = np.array([0, 0.3, 0.5, 0.9, 1, 1.4, 2, 3])


@claim("prop:normalization-invariance", HOLDS, SAMPLES)
def prop_normalization_invariance() -> str:
    """With a scale-equivariant bandwidth, normalising changes neither the loss nor the gradient."""
    for sample, rate in random_batches(100):
        scaled = sample.at(7 * sample.scores)
        on, off = scaled.point(rate, SILVERMAN), scaled.point(rate, RAW_SILVERMAN)
        agree([on.loss, *on.grad], [off.loss, *off.grad], rel=1e-9)
        require(
            properties.normalization_invariance(*scaled, family=SILVERMAN, fpr=rate).holds, "nor does dividing by hand"
        )
    return "So under Silverman's rule, with normalisation on, off and done by hand, to 1e-9 on 100 random batches."


@claim(
    "sec:roll-numerical-stability",
    HOLDS,
    WITNESS,
    note="The cap and the h = 1 fallback do not scale. The thesis says so of the cap.",
)
def sec_roll_numerical_stability__silverman() -> str:
    """Under Silverman's rule there is nothing for normalisation to change."""
    losses = [batch([-1, 0, 2], [3]).point(0.25, family).loss for family in (RAW_SILVERMAN, SILVERMAN)]
    same = agree(
        [W.point(0.25, family).loss for family in (RAW_SILVERMAN, SILVERMAN)], 0.46832641, "{} raw; {} normalised"
    )
    apart = agree(losses, [0.23960869, 0.32511219], "{} raw; {} normalised")
    return f"W's loss is {same}. With 3 as its only positive, the fallback makes it {apart}."


@claim("sec:roll-numerical-stability", HOLDS, WITNESS)
def sec_roll_numerical_stability__isj_scale() -> str:
    """ISJ, as KDEpy computes it, is not scale-equivariant."""
    ratios = [fit(c * EIGHT).bandwidth / c for c in (0.1, 1, 4, 10)]
    found = agree(
        ratios, [0.0308522, 0.25230424, 0.56552582, 0.56552582], "{} at c = 0.1; {} at 1; {} at 4; {} at 10", rel=1e-5
    )
    return f"For eight scores times c, h/c is {found}."


@claim("sec:roll-numerical-stability", HOLDS, WITNESS)
def sec_roll_numerical_stability__isj_loss() -> str:
    """Under ISJ the loss depends on whether the scores are normalised."""
    raw, normalised = (
        [NORMALS.at(c * NORMALS.scores).point(0.05, rollref.KDE(normalize=flag)).loss for c in (0.1, 1, 10)]
        for flag in (False, True)
    )
    agree(normalised, 0.375711, rel=1e-5)
    found = agree(raw, [0.361733, 0.384599, 0.415539], "{} at c = 0.1; {} at 1; {} at 10", rel=1e-5)
    return f"For two normal classes times c, the raw loss is {found}. Normalised, it is always {normalised[0]:.6g}."


@claim(
    "sec:roll-numerical-stability",
    CONDITION,
    WITNESS,
    "Normalising makes ISJ's result independent of the model's overall scale.",
    change=Change(
        "The paragraph on ISJ after the proposition.",
        "A reader takes that regime to be where ISJ scales with its input. That needs a class range of 12 or "
        "more, which normalised scores rarely have.",
    ),
)
def sec_roll_numerical_stability__isj_regime() -> str:
    """Normalising puts ISJ in the one regime where it behaves consistently."""
    unit = NORMALS.scores[:200] / NORMALS.scores.std()
    growth = [fit(2 * c * unit).bandwidth / fit(c * unit).bandwidth for c in (1, 4)]
    require(growth[0] > 3, "ISJ is far from equivariant on normalised scores")
    agree(growth[1], 2)
    span = agree(np.ptp(unit), 3.976116)
    factors = show(growth, "by {}; but from four times that range by {}", 3)
    return f"A normalised class has range {span}. Doubling its scores multiplies h {factors}."


@claim(
    "sec:roll-numerical-stability",
    HOLDS,
    WITNESS,
    note="This is with v frozen, as in the thesis. If Silverman's v is differentiated too, the term is 0.",
)
def sec_roll_numerical_stability__batch_std() -> tuple[str, Table]:
    """Differentiating through the batch's standard deviation can flip a sign."""
    columns = {"frozen": SIGN_WITNESS.point(0.5).grad, "through the batch std": SIGN_WITNESS.through_batch_std(0.5)}
    pair = agree(
        [grad[3] for grad in columns.values()], [-0.0069186232, 0.017611378], "{} without that term; {} with it"
    )
    agree(SIGN_WITNESS.point(0.5, ADAPTIVE).grad, SIGN_WITNESS.point_differences(0.5, RAW_SILVERMAN))
    caption = "KDE at FPR 0.5: differentiating through the batch's standard deviation flips the last sign."
    return (
        f"{{-1, 1}} against {{2, 4}} at FPR 1/2: the score 4 gets {pair}.",
        witness_table("batch-std-witness", caption, SIGN_WITNESS, columns),
    )


@claim("sec:kde-bandwidth", HOLDS, SAMPLES)
def sec_kde_bandwidth__concentration() -> str:
    """A small bandwidth concentrates the gradient, and a large one spreads it."""
    sample = batch(normal_quantiles(100), normal_quantiles(100) + 1)
    pulls = [-sample.point(0.05, rollref.KDE("silverman", widen=widen)).grad[100:] for widen in (0.1, 1, 10)]
    counts, masses = [g.sum() ** 2 / (g @ g) for g in pulls], [g.sum() for g in pulls]
    agree(counts + masses, [8.1, 54.4, 95.9, 0.322, 0.222, 0.0139], rel=0.007)
    sharing = show(counts, "{} at a tenth of Silverman's h; {} at h; {} at ten times h", 3)
    return f"Of 100 positives, the effective number that share it is {sharing}."


@claim(
    "sec:kde-bandwidth",
    CONDITION,
    SAMPLES,
    "The published algorithm aims at that optimum. KDEpy's version, which the thesis's code calls, returns "
    "about a third of it.",
    change=Change(
        "Where ISJ is introduced, and called a heuristic for the logistic kernel.",
        "The bandwidths in use are not the ones described. The shortfall happens to offset the wider logistic kernel.",
    ),
)
def sec_kde_bandwidth__amise() -> str:
    """ISJ minimises the AMISE for a Gaussian kernel."""
    rng = np.random.default_rng(0)
    ratios = [np.median([fit(x).bandwidth for x in rng.normal(size=(60, n))]) / (4 / 3 / n) ** 0.2 for n in (128, 1024)]
    agree(ratios, [0.345, 0.368], rel=0.1)
    medians = show(ratios, "{} at n = 128; {} at n = 1,024", 2)
    return f"Over 60 standard normal samples, the median ratio of h to the optimum is {medians}."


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
    "That is Silverman's rule, and rollref's default. The thesis's code falls back to KDEpy's variant, "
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
    pair = agree([ours.bandwidth, theirs.bandwidth], [0.4613918, 0.34177981], "{} by the text; {} by the code")
    return f"For {{0, 1}}, h is {pair}. The two nearly agree on normal data."


@claim("sec:kde-bandwidth", EMPIRICAL, EXPERIMENT)
def sec_kde_bandwidth__cap_reachable() -> str:
    """The cap v <= 10,000 is essentially never reached (on constructed batches)."""
    scores = normal_quantiles(64)
    samples = [batch(scores, scores + gap) for gap in (10, 100, 200)]
    fits = [sample.point(0.5, rollref.KDE()).fits[0] for sample in samples]
    v = [sample.scores.std() / own.bandwidth for sample, own in zip(samples, fits, strict=True)]
    agree(v, [113.214, 9887.37, 10000], rel=1e-4)
    require(fits[2].capped, "the cap binds")
    found = show(v, "{} for classes 10 std apart; {} at 100; and capped at {} by 200", 5)
    return f"ISJ's v grows as the separation squared. It is {found}."


@claim("sec:kde-bandwidth", HOLDS, WITNESS)
def sec_kde_bandwidth__cap_equivariance() -> str:
    """The cap breaks scale equivariance once it applies."""
    losses = [W.at(c * W.scores).point(0.25, RAW_SILVERMAN).loss for c in (1, 1e-6)]
    return f"Unnormalised, the loss is {agree(losses, [0.46832641, 0.74686468], '{} for W; {} for W times 1e-6')}."


@claim("sec:kde-bandwidth", CONDITION, WITNESS, "In exact arithmetic any finite v does. In float64 the cap does not.")
def sec_kde_bandwidth__density() -> str:
    """The safeguards keep f0(tau) from vanishing."""
    result = batch([-1, 1], [0]).point(0.5, given(1e-4, 1))
    density, grad = agree(result.fits[0].pdf(0), 0), agree(result.grad[0], 0.125)
    return (
        f"Negatives {{-1, 1}}, v0 = 10,000: f0(tau) rounds to {density}. Taken as shares, each one's gradient is "
        f"still {grad}."
    )


@claim("sec:kde-bandwidth", HOLDS, WITNESS)
def sec_kde_bandwidth__isj_fails() -> str:
    """ISJ can fail on small or degenerate batches, and Silverman's rule then takes over."""
    rng = np.random.default_rng(0)
    failures = [sum(fit(x).fallback for x in rng.normal(size=(60, n))) for n in (2, 3, 16)]
    require(failures[0] == 60 and failures[2] == 0 and fit([0, 1] * 50).fallback, "it fails on two values, not on 16")
    agree(fit([0, 1] * 50).bandwidth, 1.06 * 0.5 * 100**-0.2)
    counts = show(failures, "{} of size 2; {} of size 3; {} of size 16")
    return f"Of 60 normal samples each, it fails on {counts}. On 100 scores with two values, h is Silverman's."


@claim("sec:kde-bandwidth", HOLDS, SAMPLES)
def sec_kde_bandwidth__heuristic() -> str:
    """A Gaussian-kernel bandwidth is only a heuristic for the logistic kernel."""
    single, x = batch([0], [0]).point(0.5, given(1, 1)).fits[0], np.arange(-60, 60, 0.25)
    spread = agree(np.sqrt(0.25 * single.pdf(x) @ x**2), np.pi / np.sqrt(3))
    return f"At equal h, the logistic kernel is {spread} times as wide as the Gaussian."


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT)
def sec_kde_bandwidth_scaling__overlap() -> str:
    """Overlapping classes may explain why the early gradient carries little signal."""
    scores = normal_quantiles(100)
    masses = [batch(scores, scores + gap).aoc().grad[:100].sum() for gap in (0, 3, -3, 6)]
    names = "{} for equal classes; {} at 3 std apart; {} at 3 std the wrong way; {} at 6 std"
    found = agree(masses, [0.226713, 0.051661, 0.051661, 0.000473], names, rel=2e-3, digits=3)
    return (
        f"The AOC gradient is largest at full overlap: its mass is {found}. This measures its size, not its usefulness."
    )
