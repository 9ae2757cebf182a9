"""The claims that interval arithmetic certifies."""

from fractions import Fraction

import numpy as np

from rollref import conformance

from ..batches import ADAPTIVE, SILVERMAN, loss_named
from ..claims.bandwidth_freeze import PRINTED, second_example
from ..judging import ROUNDING, SOLVED, agree, require
from ..ledger import ENCLOSURE, FLINT, HOLDS, Table, claim

_NARROW = 1e-17  # an interval so narrow, relatively, has its middle right to float64's last bit
_STORED = 1e-15  # the stored values are rounded to float64, from those of rollref.exact
_RESOLVED = 1e-20  # of the largest entry: below this, rollref.exact does not promise to resolve an entry


@claim("tab:cex2-values", HOLDS, ENCLOSURE, needs=FLINT)
def tab_cex2_values__enclosure() -> tuple[str, Table]:
    """Each of the ten cells is the true value, correctly rounded."""
    from .intervals import ball, enclose

    rows = []
    for delta, printed in PRINTED.items():
        scores = [Fraction(x) for x in ("-1", "1", "1.05", "1.05")]
        scores[3] += Fraction(str(delta))
        for family, cell in zip((SILVERMAN, ADAPTIVE), printed, strict=True):
            slope = enclose(scores, [0, 0, 1, 1], "tpr_at_fpr", 0.5, family, [0.0])[1][3]
            half_digit = Fraction(5, 1000) * Fraction(10) ** int(cell[-3:])
            require(abs(slope - ball(Fraction(cell))) < ball(half_digit), f"{slope} rounds to {cell}")
            agree(second_example(delta).point(0.5, family).grad[3], float(slope), rel=SOLVED)
        rows.append([f"{delta:.0e}", f"{float(scores[3]):g}", *printed])
    caption = "Counterexample 2: dL/db at epsilon = 0.05. Every digit is certified."
    return (
        "Certified: all ten intervals lie within half a unit of the last printed digit.",
        Table("cex2-thesis", caption, ["delta", "b", "frozen", "fully adaptive"], rows, latex_only=True),
    )


@claim("eq:kde-grad-combined", HOLDS, ENCLOSURE, needs=FLINT)
def eq_kde_grad_combined__enclosure() -> str:
    """The stored KDE cases with given or Silverman bandwidths have the true loss and gradient, and so has rollref."""
    from .intervals import enclose

    cases = [
        case for case in conformance.cases(generated=False) if case.family.bandwidth_rule in ("given", "silverman")
    ]
    for case in cases:
        problem = case.scores.tolist(), case.labels.tolist(), case.objective, case.rate, case.family
        loss, grad = enclose(*problem, case.expected["thresholds"])
        true = np.array([float(value.mid()) for value in (loss, *grad)])
        radii = np.array([float(value.rad()) for value in (loss, *grad)])
        largest = np.abs(true[1:]).max()
        scale = largest if case.family.adapts_bandwidths else 0.0  # an adaptive entry can cancel to 0
        require(radii <= _NARROW * (np.abs(true) + scale), f"the intervals of {case.id} are narrow")
        live = loss_named(*problem)
        agree([live.loss, *live.grad], true, rel=ROUNDING, floor=ROUNDING * scale)
        stored = [case.expected["loss"], *case.expected["grad"]]
        agree(stored, true, rel=_STORED, floor=max(_STORED * scale, _RESOLVED * largest))
    return (
        f"Certified: {len(cases)} losses and {sum(case.scores.size for case in cases):,} gradient entries. rollref is "
        "within 1e-12 of each, relatively, and the stored values within 1e-15, down to 1e-20 of the largest entry. "
        "Adaptive gradients are measured against their largest entry."
    )
