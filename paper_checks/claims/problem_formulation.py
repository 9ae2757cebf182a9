"""sec:problem-formulation: the rates, and AUC as the objective."""

from scipy.integrate import quad

from ..batches import BETA, BETA_WITNESS, GAUSSIAN, SILVERMAN, W, batch, given, pairwise_aoc
from ..judging import SUMMED, agree
from ..ledger import HOLDS, SAMPLES, claim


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
            agree(fit.isf(fit.sf([0.2, 0.5])), [0.2, 0.5], rel=SUMMED)
    return "For each family, inverting the rate at thresholds 0.2 and 0.5 gives them back."


@claim("eq:objective-auc", HOLDS, SAMPLES)
def eq_objective_auc() -> str:
    """AUC is the integral of TPR over FPR."""
    area, ranked = quad(lambda rate: W.point(rate, given(1, 1)).tpr[0], 0, 1)[0], 1 - pairwise_aoc(W, 1)
    agree(area, ranked)
    return f"On W with v = 1, the integral is {area:.6g}, and the chance of ranking a pair rightly is {ranked:.6g}."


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
    samples = W, batch([*negatives] * 50, positives), noisy
    plain, imbalanced, mislabelled = (1 - sample.exact(given(1e-3, 1e-3)) for sample in samples)
    agree([plain, imbalanced, mislabelled], [5 / 6, 5 / 6, 1 / 2 + 0.7 / 3])
    return (
        f"W's AUC is {plain:.6g}. With 50 times the negatives it is {imbalanced:.6g}. With 20% of the negatives and "
        f"10% of the positives mislabelled it is {mislabelled:.6g}."
    )
