"""The appendix on freezing the bandwidth: the adaptive gradient and both counterexamples."""

import numpy as np

import rollref
from rollref import equations

from ..batches import (
    ADAPTIVE,
    Batch,
    W,
    batch,
    frozen,
    given,
    normal_quantiles,
    random_batches,
)
from ..judging import NEARLY_ZERO, ROUNDING, SIX_DIGITS, SOLVED, SUMMED, agree, require
from ..ledger import CONDITION, HOLDS, SAMPLES, WITNESS, Table, claim

KAPPA = 1.06 * 2**-0.2 / 2
EPSILON = 0.05
FIRST = 1 + EPSILON  # counterexample 2's fixed positive
DELTAS = np.geomspace(0.01, 100, 41)
PRINTED = {  # tab:cex2-values: delta, then the frozen and the adaptive dL/db
    0.01: ("-1.82e-98", "+1.86e-95"),
    0.1: ("-1.62e-10", "+1.66e-08"),
    1: ("-1.24e-02", "+1.09e-01"),
    10: ("-8.30e-03", "+3.68e-03"),
    100: ("-9.81e-04", "+3.87e-05"),
}


def first_example(b: float) -> Batch:
    return batch([-1, 1], [0, b])


def second_example(delta: float) -> Batch:
    return batch([-1, 1], [FIRST, FIRST + delta])


def slopes(sample: Batch) -> list[float]:
    """The frozen and the adaptive dL/db, from rollref's general gradients."""
    return [sample.point(0.5).grad[3], sample.point(0.5, ADAPTIVE).grad[3]]


def closed_forms(delta: float) -> list[float]:
    return [equations.cex2_frozen(delta, EPSILON), equations.cex2_full(delta, EPSILON)]


@claim("eq:bandwidth-sensitivity", HOLDS, SAMPLES)
def eq_bandwidth_sensitivity() -> str:
    """rho_k is the derivative of F_k(tau) in v_k."""
    result = W.point(0.25)
    tau, found = result.thresholds[0], []
    for k, (scores, fit) in enumerate(zip(W.split(W.scores), result.fits, strict=True)):
        v = 1 / fit.bandwidth
        up, down = (W.point(0.25, given(1 / w, 1 / w)).fits[k].cdf(tau) for w in (v + 1e-5, v - 1e-5))
        agree([equations.rho(np.array([[tau]]), scores, v).item(), (up - down) / 2e-5], fit.rho(tau))
        found.append(fit.rho(tau))
    return (
        f"On W, the formula, central differences and the fit all give rho_0 = {found[0]:.6g}, rho_1 = {found[1]:.6g}."
    )


@claim("eq:bandwidth-freeze-y1", HOLDS, SAMPLES)
def eq_bandwidth_freeze_y1() -> str:
    """A positive's adaptive gradient is its frozen one plus rho_1 dv_1/ds."""
    result = W.point(0.25)
    formula = result.grad + result.fits[1].rho(result.thresholds) * result.fits[1].dv_ds()
    agree(formula[3:], W.point(0.25, ADAPTIVE).grad[3:], rel=ROUNDING)
    agree(formula[3:], W.point_differences(0.25, ADAPTIVE)[3:])
    return f"On W it is {formula[3]:.6g} for the positive at 1 and {formula[4]:.6g} for that at 3, as differences give."


@claim("eq:bandwidth-freeze-y0", HOLDS, SAMPLES)
def eq_bandwidth_freeze_y0() -> str:
    """A negative's picks up the correction to dtau/ds of eq:bandwidth-freeze-tau."""
    result, s = W.point(0.25), W.scores[:3]
    v = 1 / result.fits[0].bandwidth
    moves = equations.adaptive_tau(result.thresholds[:, None], s, v, equations.silverman_dv_ds(s, v))[0]
    agree(moves, W.differences(lambda moved: moved.point(0.25).thresholds[0])[:3])
    grad = result.fits[1].pdf(result.thresholds) * moves
    agree(grad, W.point(0.25, ADAPTIVE).grad[:3])
    return (
        f"On W the gradient is {grad[0]:.6g} for the negative at -1, {grad[1]:.6g} for that at 0 and {grad[2]:.6g} for "
        "that at 2. dtau/ds matches central differences."
    )


@claim(
    "eq:silverman-dv-df",
    HOLDS,
    SAMPLES,
    note="This is the printed rule, with the population variance. KDEpy's variant has another derivative.",
)
def eq_silverman_dv_df() -> str:
    """Under Silverman's rule, dv/ds = -v (s - mean) / (n variance)."""
    for sample, rate in random_batches(50):
        fit, s = sample.point(rate).fits[0], sample.split(sample.scores)[0]
        agree(fit.dv_ds()[: s.size], -(s - s.mean()) / (fit.bandwidth * s.size * s.var()), rel=SUMMED)
    numeric = W.differences(lambda moved: 1 / moved.point(0.25).fits[0].bandwidth)[1]
    agree(numeric, 0.067305)
    return f"So on 50 random batches. For W's negative at 0, central differences give dv/ds = {numeric:.6g}."


@claim("sec:bandwidth-freeze-general", HOLDS, SAMPLES, note="rollref derives it: see KDE(gradient='adaptive').")
def sec_bandwidth_freeze_general__isj() -> str:
    """The correction has the same form under ISJ, whose dv/ds must be derived through its numerical computation."""
    sample, family = (
        batch(normal_quantiles(12), normal_quantiles(9) + 1),
        rollref.KDE("isj", normalize=False, gradient="adaptive"),
    )
    held, free = sample.point(0.25, rollref.KDE("isj", normalize=False)), sample.point(0.25, family)
    require([fit.rule == "isj" for fit in held.fits], "ISJ converges")
    agree(free.grad[12:], (held.grad + held.fits[1].rho(held.thresholds) * held.fits[1].dv_ds())[12:], rel=SOLVED)
    agree(free.grad, sample.point_differences(0.25, family, 1e-6), rel=SIX_DIGITS)
    size = np.abs(free.grad - held.grad).max() / np.abs(held.grad).max()
    return f"On 21 normal scores it matches central differences, and reaches {size:.2g} of the largest frozen entry."


@claim("sec:bandwidth-freeze-cex1", HOLDS, SAMPLES)
def sec_bandwidth_freeze_cex1__setup() -> str:
    """tau = 0 for every v0, and h1 = kappa b with kappa about 0.4614."""
    agree(
        [first_example(1).point(0.5, given(h, 1)).thresholds for h in np.geomspace(1e-6, 1, 7)], 0, floor=1e-15
    )  # ulps
    ratios = [first_example(b).point(0.5).fits[1].bandwidth / b for b in (0.5, 1, 2)]
    agree(ratios, 0.4613918)
    return f"tau = 0 for v0 from 1 to 1e6, and h1/b = {ratios[1]:.6g} for b = 0.5, 1 and 2."


@claim("sec:bandwidth-freeze-cex1", HOLDS, SAMPLES)
def sec_bandwidth_freeze_cex1__cancellation() -> tuple[str, Table]:
    """The loss is constant in b, so the adaptive dL/db is 0, while the frozen one is negative."""
    rows = []
    for b in 0.25, 0.5, 1, 2, 4:
        loss, (held, free) = first_example(b).point(0.5).loss, slopes(first_example(b))
        formula = -float(equations.sigma_prime(np.array(b), 1 / (KAPPA * b))) / 2
        agree([loss, held, free], [0.25 + 0.5 / (1 + np.exp(1 / KAPPA)), formula, 0], rel=ROUNDING, floor=NEARLY_ZERO)
        rows.append([b, loss, formula, held, round(free, 13) + 0.0])
    header = ["b", "loss", "frozen, closed form", "frozen, rollref", "adaptive, rollref"]
    return (
        f"From b = 0.25 to 4 the loss is {rows[2][1]:.6g} and the frozen dL/db is {rows[2][3]:.6g}/b.",
        Table("cex1-values", "Counterexample 1: the loss and dL/db (the last column to 13 decimals).", header, rows),
    )


@claim(
    "sec:bandwidth-freeze-cex1",
    HOLDS,
    WITNESS,
    note="The other three scores, which the example holds fixed, do get a gradient.",
)
def sec_bandwidth_freeze_cex1__stall() -> str:
    """With b the free score, the adaptive gradient gives descent nothing to act on."""
    grad = first_example(1).point(0.5, ADAPTIVE).grad
    agree(grad, [0.18540047, 0.18540047, -0.37080094, 0], floor=NEARLY_ZERO)
    return (
        f"At b = 1 the adaptive gradient is 0 for b, {grad[0]:.6g} for each negative, and {grad[2]:.6g} for the "
        "positive at 0."
    )


@claim("eq:cex2-full", HOLDS, SAMPLES)
def eq_cex2_full() -> str:
    """The closed forms eq:cex2-frozen and eq:cex2-full are right, and opposite in sign for every delta > 0."""
    for delta in DELTAS:
        held, free = slopes(second_example(delta))
        agree([held, free], closed_forms(delta), rel=SOLVED)
        require(held < 0 < free, "the signs are opposite")
    return "Both match rollref's general gradients to 1e-10, at 41 values of delta from 0.01 to 100."


@claim("eq:cex2-rho1", HOLDS, SAMPLES)
def eq_cex2_rho1() -> str:
    """The intermediate forms of rho_1, and of dv_1/db (eq:cex2-dv1-db), are right."""
    for delta in DELTAS:
        positives = second_example(delta).point(0.5).fits[1]
        printed = equations.cex2_rho1(delta, EPSILON), equations.cex2_dv1_db(delta)
        agree([positives.rho(0), positives.dv_ds()[3]], printed, rel=SOLVED)
    return "Both match the fit to 1e-10, at 41 values of delta."


@claim(
    "eq:cex2-frozen",
    CONDITION,
    WITNESS,
    "It does at a fixed v1. With v1 refitted, this example's loss rises with b, as eq:cex2-full goes on to show.",
)
def eq_cex2_frozen__intuition() -> str:
    """The sentence after the equation: raising b improves separation, and so should lower the loss."""
    losses = [second_example(delta).point(0.5).loss for delta in (1, 10, 100)]
    agree(losses, [0.052388307, 0.26345575, 0.29747642])
    return (
        f"The loss is {losses[0]:.6g} at delta = 1, {losses[1]:.6g} at delta = 10 and {losses[2]:.6g} at delta = 100."
    )


@claim("eq:cex2-frozen", HOLDS, SAMPLES)
def eq_cex2_frozen() -> str:
    """The frozen dL/db has this closed form, and is negative for every delta > 0."""
    for delta in DELTAS:
        agree(slopes(second_example(delta))[0], closed_forms(delta)[0], rel=SOLVED)
    return "It matches rollref's frozen gradient to 1e-10, at 41 values of delta from 0.01 to 100."


@claim("tab:cex2-values", HOLDS, WITNESS)
def tab_cex2_values() -> tuple[str, Table]:
    """The table's ten values are right."""
    rows = []
    for delta, printed in PRINTED.items():
        sample = second_example(delta)
        families = frozen(sample.point(0.5)), ADAPTIVE
        ways = (
            closed_forms(delta),
            slopes(sample),
            [sample.point_differences(0.5, f, 1e-6 * delta)[3] for f in families],
        )
        for column, name in enumerate(("frozen", "adaptive")):
            found = [way[column] for way in ways]
            require([f"{value:+.2e}" == printed[column] for value in found], f"{found} print as {printed[column]}")
            rows.append([f"{delta:g}", f"{FIRST + delta:g}", name, float(printed[column]), *found])
    header = ["delta", "b", "dL/db", "printed", "closed form", "rollref", "finite differences"]
    return (
        "All ten match to the printed digits: by the closed forms, rollref's gradients and finite differences.",
        Table("cex2-values", "Counterexample 2 (tab:cex2-values), computed three ways.", header, rows, digits=3),
    )


@claim("sec:bandwidth-freeze-cex2", HOLDS, WITNESS)
def sec_bandwidth_freeze_cex2() -> str:
    """Adaptive descent pulls a well-placed positive back towards tau."""
    fixed, free = second_example(1).point(0.5, ADAPTIVE).grad[2:]
    agree([fixed, free], [-0.21318762, 0.10919366])
    return f"At delta = 1 the gradient is {free:.6g} for b, which descent lowers, and {fixed:.6g} for the fixed one."


@claim(
    "sec:bandwidth-freeze-discussion",
    CONDITION,
    WITNESS,
    "In counterexample 2 the correction exceeds the frozen term at every delta, and is unbounded beside it as delta "
    "tends to 0. That is all that the argument needs. The ratio falls towards 1 as delta grows, and in other batches "
    "the correction can be much the smaller.",
)
def sec_bandwidth_freeze_discussion() -> str:
    """The correction is neither bounded by the frozen term nor shrinking relative to it."""
    ratios = [1 - free / held for held, free in (slopes(second_example(delta)) for delta in PRINTED)]
    agree(ratios, [1023.19, 103.219, 9.77115, 1.44339, 1.0395], rel=SIX_DIGITS)
    elsewhere = np.abs(W.point(0.25, ADAPTIVE).grad / W.point(0.25).grad - 1)[3:]
    require(elsewhere < 0.1, "on W the positives' correction is under a tenth of their frozen term")
    listed = ", ".join(f"{ratio:.4g} at delta = {delta}" for ratio, delta in zip(ratios, PRINTED, strict=True))
    return (
        f"In counterexample 2, the correction's size over the frozen term's is {listed}. For negatives "
        f"{{-1, 0, 2}} and positives {{1, 3}} at FPR 0.25, that ratio is {elsewhere[0]:.2g} and {elsewhere[1]:.2g} for "
        "the two positives."
    )
