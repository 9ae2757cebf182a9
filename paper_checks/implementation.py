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
    NOT_AS_WRITTEN,
    SAMPLES,
    WITNESS,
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
        require(properties.normalization_invariance(*sample, family=SILVERMAN, fpr=rate).holds, "nothing changes")
    return "So under Silverman's rule, to 1e-9, on 100 random batches."


@claim("sec:roll-numerical-stability", CONDITION, WITNESS, "Unless the cap or the h = 1 fallback applies.")
def sec_roll_numerical_stability__silverman() -> str:
    """Under Silverman's rule there is nothing for normalisation to change."""
    losses = [batch([-1, 0, 2], [3]).point(0.25, family).loss for family in (RAW_SILVERMAN, SILVERMAN)]
    return f"{{-1, 0, 2}} against {{3}} at FPR 0.25, raw and normalised: {agree(losses, [0.23960869, 0.32511219])}."


@claim("sec:roll-numerical-stability", HOLDS, WITNESS)
def sec_roll_numerical_stability__isj_scale() -> str:
    """ISJ, as KDEpy computes it, is not scale-equivariant."""
    ratios = [fit(c * EIGHT).bandwidth / c for c in (0.1, 1, 4, 10)]
    found = agree(ratios, [0.0308522, 0.25230424, 0.56552582, 0.56552582], rel=1e-5)
    return f"Eight scores times c = 0.1, 1, 4, 10: h/c = {found}."


@claim("sec:roll-numerical-stability", HOLDS, WITNESS)
def sec_roll_numerical_stability__isj_loss() -> str:
    """Under ISJ the loss depends on whether the scores are normalised."""
    raw, normalised = (
        [NORMALS.at(c * NORMALS.scores).point(0.05, rollref.KDE(normalize=flag)).loss for c in (0.1, 1, 10)]
        for flag in (False, True)
    )
    agree(normalised, 0.375711, rel=1e-5)
    found = agree(raw, [0.361733, 0.384599, 0.415539], rel=1e-5)
    return f"Two normal classes times 0.1, 1, 10: losses {found}; normalised, always {normalised[0]:.6g}."


@claim(
    "sec:roll-numerical-stability",
    NOT_AS_WRITTEN,
    WITNESS,
    "Normalising removes the model's overall scale. ISJ is equivariant only where a class's range is 12 or more.",
)
def sec_roll_numerical_stability__isj_regime() -> str:
    """Normalising puts ISJ in the one regime where it behaves consistently."""
    unit = NORMALS.scores[:200] / NORMALS.scores.std()
    growth = [fit(2 * c * unit).bandwidth / fit(c * unit).bandwidth for c in (1, 4)]
    require(growth[0] > 3, "ISJ is far from equivariant on normalised scores")
    agree(growth[1], 2)
    span = agree(np.ptp(unit), 3.976116)
    return (
        f"A normalised class has range {span}. Doubling it multiplies h by {growth[0]:.3g}; from four times that, by 2."
    )


@claim(
    "sec:roll-numerical-stability",
    CONDITION,
    WITNESS,
    "With v frozen in normalised units. If Silverman's v is differentiated as well, that term is exactly 0.",
)
def sec_roll_numerical_stability__batch_std() -> tuple[str, Table]:
    """Differentiating through the batch's standard deviation can flip a sign."""
    columns = {"frozen": SIGN_WITNESS.point(0.5).grad, "through the batch std": SIGN_WITNESS.through_batch_std(0.5)}
    pair = agree([grad[3] for grad in columns.values()], [-0.0069186232, 0.017611378])
    agree(SIGN_WITNESS.point(0.5, ADAPTIVE).grad, SIGN_WITNESS.point_differences(0.5, RAW_SILVERMAN))
    caption = "KDE at FPR 0.5: differentiating through the batch's standard deviation flips the last sign."
    return (
        f"{{-1, 1}} against {{2, 4}} at FPR 1/2: the score 4 gets {pair}, without and with that term.",
        witness_table("batch-std-witness", caption, SIGN_WITNESS, columns),
    )


@claim("sec:kde-bandwidth", HOLDS, SAMPLES)
def sec_kde_bandwidth__concentration() -> str:
    """A small bandwidth concentrates the gradient, and a large one spreads it."""
    sample = batch(normal_quantiles(100), normal_quantiles(100) + 1)
    pulls = [-sample.point(0.05, rollref.KDE("silverman", widen=widen)).grad[100:] for widen in (0.1, 1, 10)]
    counts, masses = [g.sum() ** 2 / (g @ g) for g in pulls], [g.sum() for g in pulls]
    agree(counts + masses, [8.1, 54.4, 95.9, 0.322, 0.222, 0.0139], rel=0.007)
    return (
        f"h times 0.1, 1, 10: in effect {show(counts, 3)} of 100 positives share it. Its mass falls: {show(masses, 3)}."
    )


@claim(
    "sec:kde-bandwidth", CONDITION, SAMPLES, "The algorithm aims to; KDEpy's output is about a third of that optimum."
)
def sec_kde_bandwidth__amise() -> str:
    """ISJ minimises the AMISE for a Gaussian kernel."""
    rng = np.random.default_rng(0)
    ratios = [np.median([fit(x).bandwidth for x in rng.normal(size=(60, n))]) / (4 / 3 / n) ** 0.2 for n in (128, 1024)]
    agree(ratios, [0.345, 0.368], rel=0.1)
    return f"Median ratio to the optimum on 60 standard normal samples of 128 and of 1,024: {show(ratios, 2)}."


@claim("sec:kde-bandwidth", CONDITION, WITNESS, "Any class of one score has zero spread, and small batches have those.")
def sec_kde_bandwidth__zero_spread() -> str:
    """Zero spread does not arise with real outputs; if it did, h would be 1."""
    widths = agree([fit(scores).bandwidth for scores in ([0.7], [1, 1, 1], [0.1, 0.1, 0.1])], 1)
    require(np.std([0.1, 0.1, 0.1]) > 0, "rounding hides this zero spread")
    return (
        f"{{0.7}}, {{1, 1, 1}}, {{0.1, 0.1, 0.1}}: h = {widths}. The last has a float64 std above 0, so test min = max."
    )


@claim(
    "sec:kde-bandwidth",
    NOT_AS_WRITTEN,
    WITNESS,
    "If the library is KDEpy, its rule is min(sample std, IQR/1.349) (3n/4)^(-1/5). They nearly agree on normal data.",
)
def sec_kde_bandwidth__fallback_formula() -> str:
    """The library's fallback is 1.06 std n^(-1/5)."""
    theirs = fit([0, 1], "kdepy")
    require(theirs.fallback, "KDEpy's ISJ fails on two scores")
    pair = agree([fit([0, 1], "silverman").bandwidth, theirs.bandwidth], [0.4613918, 0.34177981])
    return f"On {{0, 1}}, the printed rule and KDEpy's give {pair}."


@claim("sec:kde-bandwidth", EMPIRICAL, EXPERIMENT)
def sec_kde_bandwidth__cap_reachable() -> str:
    """The cap v <= 10,000 is essentially never reached (on constructed batches)."""
    scores = normal_quantiles(64)
    samples = [batch(scores, scores + gap) for gap in (10, 100, 200)]
    fits = [sample.point(0.5, rollref.KDE()).fits[0] for sample in samples]
    v = [sample.scores.std() / own.bandwidth for sample, own in zip(samples, fits, strict=True)]
    agree(v, [113.214, 9887.37, 10000], rel=1e-4)
    require(fits[2].capped, "the cap binds")
    return f"ISJ's v grows as the separation squared. Classes 10, 100, 200 std apart: v = {show(v, 5)} (capped)."


@claim("sec:kde-bandwidth", HOLDS, WITNESS)
def sec_kde_bandwidth__cap_equivariance() -> str:
    """The cap breaks scale equivariance once it applies."""
    losses = [W.at(c * W.scores).point(0.25, RAW_SILVERMAN).loss for c in (1, 1e-6)]
    return f"W and W times 1e-6, unnormalised: {agree(losses, [0.46832641, 0.74686468])}."


@claim("sec:kde-bandwidth", CONDITION, WITNESS, "In exact arithmetic any finite v does. In float64 the cap does not.")
def sec_kde_bandwidth__density() -> str:
    """The safeguards keep f0(tau) from vanishing."""
    result = batch([-1, 1], [0]).point(0.5, given(1e-4, 1))
    density, grad = agree(result.fits[0].pdf(0), 0), agree(result.grad[:2], 0.125)
    return (
        f"Negatives {{-1, 1}}, v0 = 10,000: f0(tau) rounds to {density}. Taken as shares, their gradients are {grad}."
    )


@claim("sec:kde-bandwidth", HOLDS, WITNESS)
def sec_kde_bandwidth__isj_fails() -> str:
    """ISJ can fail on small or degenerate batches."""
    rng = np.random.default_rng(0)
    failures = [sum(fit(x).fallback for x in rng.normal(size=(60, n))) for n in (2, 3, 16)]
    require(failures[0] == 60 and failures[2] == 0 and fit([0, 1] * 50).fallback, "it fails on two values, not on 16")
    return f"It fails on {show(failures)} of 60 normal samples of size 2, 3, 16, and on 100 scores with two values."


@claim("sec:kde-bandwidth", HOLDS, SAMPLES)
def sec_kde_bandwidth__heuristic() -> str:
    """A Gaussian-kernel bandwidth is only a heuristic for the logistic kernel."""
    single, x = batch([0], [0]).point(0.5, given(1, 1)).fits[0], np.arange(-60, 60, 0.25)
    spread = agree(np.sqrt(0.25 * single.pdf(x) @ x**2), np.pi / np.sqrt(3))
    return f"At equal h, the logistic kernel is {spread} times as wide as the Gaussian. S7 has the correction."


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT)
def sec_kde_bandwidth_scaling__overlap() -> str:
    """Overlapping classes may explain a weak early gradient."""
    scores = normal_quantiles(100)
    masses = [batch(scores, scores + gap).aoc().grad[:100].sum() for gap in (0, 3, -3, 6)]
    found = agree(masses, [0.226713, 0.051661, 0.051661, 0.000473], rel=2e-3)
    return f"Not for its size, which peaks at full overlap: AOC gradient mass {found} at gaps 0, 3, -3, 6."
