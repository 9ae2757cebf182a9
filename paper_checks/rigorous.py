"""The claims that rest on proofs and on interval arithmetic. Their libraries are extras, so they load late."""

from fractions import Fraction
from importlib import import_module

import numpy as np

import rollref
from rollref import conformance

from .appendix import PRINTED, second_example
from .batches import ADAPTIVE, SILVERMAN
from .ledger import ENCLOSURE, HOLDS, PROOF, Table, agree, claim, require

IMPLICIT = "the implicit function theorem for tau, which needs f0(tau) > 0"
FIXED = "that v does not depend on tau"
CHAIN = "the chain rule, with v a differentiable function of its own class's scores"
UNCAPPED = "Silverman's rule with the population variance, where the cap does not apply"
PROOFS = [  # label, function in `derivations`, statement, what it assumes, and the slip that it rejects
    (
        "eq:kde-grad-combined",
        "kde_gradient",
        "Both cases are the loss's derivative at fixed bandwidths.",
        IMPLICIT,
        "dividing by the wrong class's size",
    ),
    ("eq:bandwidth-sensitivity", "sensitivity", "The formula for rho is dF(tau)/dv.", FIXED, "leaving out 1/v"),
    (
        "eq:bandwidth-freeze-y1",
        "adaptive_y1",
        "A positive's adaptive gradient is as printed.",
        CHAIN,
        "subtracting the correction",
    ),
    (
        "eq:bandwidth-freeze-tau",
        "adaptive_tau",
        "The threshold's adaptive derivative is as printed.",
        f"{CHAIN}, and {IMPLICIT}",
        "leaving out the class's size",
    ),
    (
        "eq:bandwidth-freeze-y0",
        "adaptive_y0",
        "A negative's adaptive gradient is as printed.",
        f"{CHAIN}, and {IMPLICIT}",
        "adding rho dv/ds as for a positive",
    ),
    (
        "eq:silverman-dv-df",
        "silverman_slope",
        "The formula is the derivative of Silverman's v.",
        f"{UNCAPPED} and the class is not constant",
        "n - 1 for n",
    ),
    (
        "prop:gradient-balance",
        "balance",
        "For any translation-invariant family the class sums are f1(tau) and -f1(tau). KDE and Gaussian are "
        "such families.",
        f"a CDF that is differentiable in the scores, and {IMPLICIT}",
        "one class moving twice as fast as its scores",
    ),
    (
        "cor:grad-balance-aoc",
        "aoc_balance",
        "The sum over the 99 rates balances too.",
        "the proposition's hypotheses at each rate",
        "a rate missing from one class",
    ),
    (
        "prop:normalization-invariance",
        "normalisation",
        "With an equivariant bandwidth, such as Silverman's, normalising changes neither the loss nor any gradient.",
        "a frozen v and normaliser, and that tau is unique",
        "leaving out the factor 1/std",
    ),
    (
        "obs:gradient-sign-correctness",
        "signs",
        "The frozen gradient is negative for a positive, and positive for a negative.",
        "v > 0, and eq:kde-grad-combined",
        "the same signs for the adaptive gradient",
    ),
    (
        "sec:bandwidth-freeze-cex1",
        "cex1",
        "For every b > 0 the loss is constant, and the frozen dL/db is negative.",
        UNCAPPED,
        "a nonzero adaptive slope",
    ),
    (
        "eq:cex2-frozen",
        "cex2_frozen",
        "For every delta and epsilon above 0, the frozen dL/db has the printed form and is negative.",
        UNCAPPED,
        "a factor of 2",
    ),
    (
        "eq:cex2-full",
        "cex2_full",
        "For every delta and epsilon above 0, the adaptive dL/db has the printed form and is positive.",
        UNCAPPED,
        "counting the frozen term twice",
    ),
    (
        "appendix:gauss-grad",
        "gaussian_gradient",
        "The Gaussian's gradient is f1(tau) (1/n + z (s - mean)/((n - ddof) std)), with z the threshold's "
        "z-value in the "
        "score's class, and negated for a positive. (Reconstructed: that appendix was not available.)",
        "the chain rule, and that neither class is constant",
        "leaving out the standard deviation's part",
    ),
    (
        "para:gradient-locality",
        "nearer_share",
        "As M grows, the nearer of negatives at tau + M and tau + M + 1 has the share 1/(1 + exp(-v0)).",
        "a fixed v0",
        "the farther score's share",
    ),
]


def _record(label: str, function: str, statement: str, assumes: str, slip: str) -> None:
    def check() -> str:
        getattr(import_module(f"{__package__}.derivations"), function)()
        return f"Assumes {assumes}. Rejects {slip}. Matches rollref.equations and the fast path."

    check.__name__, check.__doc__ = "".join(c if c.isalnum() else "_" for c in label) + "__proof", statement
    claim(label, HOLDS, PROOF)(check)


for _proof in PROOFS:
    _record(*_proof)


@claim("tab:cex2-values", HOLDS, ENCLOSURE)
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
            agree(second_example(delta).point(0.5, family).grad[3], float(slope), rel=1e-10)
        rows.append([f"{delta:.0e}", f"{float(scores[3]):g}", *printed])
    caption = "Counterexample 2: dL/db at epsilon = 0.05. Every digit is certified."
    return (
        "Certified: all ten intervals lie within half a unit of the last printed digit.",
        Table("cex2-thesis", caption, ["delta", "b", "frozen", "fully adaptive"], rows),
    )


@claim("eq:kde-grad-combined", HOLDS, ENCLOSURE)
def eq_kde_grad_combined__enclosure() -> str:
    """The stored KDE cases with given or Silverman bandwidths have the true loss and gradient, and so has rollref."""
    from .intervals import enclose

    cases = [case for case in conformance.cases() if "generated" not in case.tags and case.id.startswith("kde")]
    cases = [case for case in cases if "pinned" in case.tags or case.family.bandwidth_rule == "silverman"]
    for case in cases:
        problem = case.scores.tolist(), case.labels.tolist(), case.objective, case.rate, case.family
        loss, grad = enclose(*problem, case.expected["thresholds"])
        true, radii = (
            np.array([float(part(x)) for x in (loss, *grad)]) for part in (lambda x: x.mid(), lambda x: x.rad())
        )
        # An adaptive entry can cancel to 0, so there the scale is the largest entry.
        scale = np.abs(true[1:]).max() * case.family.adapts_bandwidths
        require(radii <= 1e-17 * (np.abs(true) + scale), f"the intervals of {case.id} are narrow")
        live = getattr(rollref, f"{case.objective}_loss")(
            *problem[:2], *[case.rate] * bool(case.rate), family=case.family
        )
        agree([live.loss, *live.grad], true, rel=1e-12, floor=1e-12 * scale)
        agree(
            [case.expected["loss"], *case.expected["grad"]],
            true,
            rel=1e-15,
            floor=max(1e-15 * scale, 1e-20 * np.abs(true[1:]).max()),
        )
    return (
        f"Certified: {len(cases)} losses and {sum(case.scores.size for case in cases):,} gradient entries. rollref is "
        "within 1e-12 of each, relatively, and the stored values within 1e-15, down to 1e-20 of the largest entry. "
        "Adaptive gradients are measured against their largest entry."
    )
