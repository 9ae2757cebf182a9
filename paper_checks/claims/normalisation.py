"""sec:roll-numerical-stability: dividing the scores by their standard deviation."""

import numpy as np

import rollref
from rollref import properties

from ..batches import (
    ADAPTIVE,
    RAW_SILVERMAN,
    SIGN_WITNESS,
    SILVERMAN,
    W,
    batch,
    fit,
    normal_quantiles,
    random_batches,
)
from ..judging import SIX_DIGITS, SUMMED, agree, require
from ..ledger import CONDITION, HOLDS, SAMPLES, WITNESS, Table, claim
from .evidence import witness_table

NORMALS = batch(normal_quantiles(200), normal_quantiles(200) + 2)
EIGHT = np.array([0, 0.3, 0.5, 0.9, 1, 1.4, 2, 3])


@claim("prop:normalization-invariance", HOLDS, SAMPLES)
def prop_normalization_invariance() -> str:
    """With a scale-equivariant bandwidth, normalising changes neither the loss nor the gradient."""
    for sample, rate in random_batches(100):
        scaled = sample.at(7 * sample.scores)
        on, off = scaled.point(rate, SILVERMAN), scaled.point(rate, RAW_SILVERMAN)
        agree([on.loss, *on.grad], [off.loss, *off.grad], rel=SUMMED)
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
    same = [W.point(0.25, family).loss for family in (RAW_SILVERMAN, SILVERMAN)]
    raw, normalised = (batch([-1, 0, 2], [3]).point(0.25, family).loss for family in (RAW_SILVERMAN, SILVERMAN))
    agree(same, 0.46832641)
    agree([raw, normalised], [0.23960869, 0.32511219])
    return (
        f"W's loss is {same[0]:.6g} both raw and normalised. With 3 as its only positive, the fallback makes the loss "
        f"{raw:.6g} raw and {normalised:.6g} normalised."
    )


@claim("sec:roll-numerical-stability", HOLDS, WITNESS)
def sec_roll_numerical_stability__isj_scale() -> str:
    """ISJ, as KDEpy computes it, is not scale-equivariant."""
    scales = 0.1, 1, 4, 10
    ratios = [fit(c * EIGHT).bandwidth / c for c in scales]
    agree(ratios, [0.0308522, 0.25230424, 0.56552582, 0.56552582], rel=SIX_DIGITS)
    listed = ", ".join(f"{ratio:.6g} at c = {c}" for ratio, c in zip(ratios, scales, strict=True))
    return f"For eight scores times c, h/c is {listed}."


@claim("sec:roll-numerical-stability", HOLDS, WITNESS)
def sec_roll_numerical_stability__isj_loss() -> str:
    """Under ISJ the loss depends on whether the scores are normalised."""
    raw, normalised = (
        [NORMALS.at(c * NORMALS.scores).point(0.05, rollref.KDE("isj", normalize=flag)).loss for c in (0.1, 1, 10)]
        for flag in (False, True)
    )
    agree(normalised, 0.375711, rel=SIX_DIGITS)
    agree(raw, [0.361733, 0.384599, 0.415539], rel=SIX_DIGITS)
    return (
        f"For two normal classes times c, the raw loss is {raw[0]:.6g} at c = 0.1, {raw[1]:.6g} at c = 1 and "
        f"{raw[2]:.6g} at c = 10. Normalised, it is always {normalised[0]:.6g}."
    )


@claim(
    "sec:roll-numerical-stability",
    CONDITION,
    WITNESS,
    "Normalising makes ISJ's result independent of the model's overall scale.",
    note="It does not make ISJ scale with its input. That needs a class range of 12 or more, which normalised scores "
    "rarely have.",
)
def sec_roll_numerical_stability__isj_regime() -> str:
    """Normalising puts ISJ in the one regime where it behaves consistently."""
    unit = NORMALS.scores[:200] / NORMALS.scores.std()
    growth = [fit(2 * c * unit).bandwidth / fit(c * unit).bandwidth for c in (1, 4)]
    require(growth[0] > 3, "ISJ is far from equivariant on normalised scores")
    agree(growth[1], 2)
    agree(np.ptp(unit), 3.976116)
    return (
        f"Two normal classes of 200 scores, 2 std apart, each have a range of {np.ptp(unit):.3g} once normalised. "
        f"Doubling such a class multiplies its h by {growth[0]:.3g}, not by 2. From four times that range, the factor "
        f"is {growth[1]:.3g}."
    )


@claim(
    "sec:roll-numerical-stability",
    HOLDS,
    WITNESS,
    note="This is with v frozen, as in the thesis. If Silverman's v is differentiated too, the term is 0.",
)
def sec_roll_numerical_stability__batch_std() -> tuple[str, Table]:
    """Differentiating through the batch's standard deviation can flip a sign."""
    columns = {"frozen": SIGN_WITNESS.point(0.5).grad, "through the batch std": SIGN_WITNESS.through_batch_std(0.5)}
    held, through = (grad[3] for grad in columns.values())
    agree([held, through], [-0.0069186232, 0.017611378])
    agree(SIGN_WITNESS.point(0.5, ADAPTIVE).grad, SIGN_WITNESS.point_differences(0.5, RAW_SILVERMAN))
    caption = "KDE at FPR 0.5: differentiating through the batch's standard deviation flips the last sign."
    return (
        f"For negatives {{-1, 1}} and positives {{2, 4}} at FPR 1/2, the gradient of the score 4 is {held:.6g} without "
        f"that term, and {through:.6g} with it.",
        witness_table("batch-std-witness", caption, SIGN_WITNESS, columns),
    )
