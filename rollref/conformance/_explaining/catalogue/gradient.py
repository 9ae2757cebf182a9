"""Known mistakes in the gradient."""

from functools import partial

import numpy as np

from ..._judging.answer import GRADIENT
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference
from ..._judging.rounding import ULPS
from .factors import CLASSES, HELD, MEASURED, members_of
from .mistake import PATTERN_ODDS, mistake

_IMPLICITLY = "Differentiate the threshold implicitly (eq:kde-grad-combined)."
_BALANCED = 0.01  # of the gradient's mass: the two classes cancel to this, even in a case that cannot pass
_LARGEST_FLOOR = 1e-6  # the floors and epsilons that people write are no larger


@mistake(
    "gradient through the bandwidth",
    "The thesis freezes h: detach it (sec:roll-kde-backward).",
    GRADIENT,
    variants=["Silverman's", "any"],
)
def _through_bandwidth(rule: str, comparison: Comparison) -> Reference | None:
    model, family = comparison.model, comparison.model.case.family
    if not family.freezes_bandwidths or family.bandwidth_rule not in ("silverman", "isj", "isj-logistic"):
        return None
    # ISJ usually runs outside the graph, leaving only its fallback inside.
    adaptive = [rule == "any" or (fit.rule == "silverman" and not fit.capped) for fit in model.fits]
    return model.with_bandwidths(model.bandwidths, adaptive)


@mistake(
    "frozen where adaptive", "These cases have gradient='adaptive'. Differentiate through h, or skip them.", GRADIENT
)
def _frozen(comparison: Comparison) -> Reference | None:
    model = comparison.model
    return model.with_bandwidths(model.bandwidths, (False, False)) if model.case.family.adapts_bandwidths else None


@mistake(
    "gradient through the batch std", "The thesis freezes the normalising standard deviation: detach it.", GRADIENT
)
def _through_std(comparison: Comparison) -> Comparison | None:
    """With v frozen in normalised units the loss ignores scale, so the extra term cancels the gradient along s."""
    case, batch = comparison.model.case, comparison.rounding.batch
    if not (case.family.freezes_bandwidths and getattr(case.family, "normalize", False) and batch.std):
        return None
    centred = batch.deviations(case.scores) / batch.std
    return comparison.answering(grad=comparison.answer.grad + (comparison.wanted()[1] @ centred) * centred / batch.n)


@mistake(
    "1/std factor left out",
    "That is the gradient in the normalised scores. Divide it by the batch's std.",
    GRADIENT,
    variants=[None, 0, 1],  # that std's ddof, where None is the case's
)
def _in_normalised_units(ddof: int | None, comparison: Comparison) -> Comparison | None:
    family, batch = comparison.model.case.family, comparison.rounding.batch
    if not (batch.std and getattr(family, "normalize", True)):
        return None
    std = batch.sample_std(getattr(family, "ddof", 0) if ddof is None else ddof)
    return comparison.answering(grad=comparison.answer.grad / std)


@mistake("no gradient at all", "The loss is right, but cut off from the scores.", GRADIENT, fits_by_chance=True)
def _no_gradient(comparison: Comparison) -> Comparison:
    return comparison.answering(grad=comparison.answer.grad + comparison.wanted()[1])


def _no_gradient_for(who: str, comparison: Comparison) -> Comparison:
    members, seen = members_of(comparison.model, who), comparison.answer.grad
    if comparison.model.case.family.freezes_bandwidths and seen.any() and not seen[members].any():
        return _rebalanced(comparison, members)
    return comparison.answering(grad=seen + np.where(members, comparison.wanted()[1], 0))


for _who in HELD, MEASURED, *CLASSES[:2]:
    _advice = f"The threshold is detached. {_IMPLICITLY}" if _who == HELD else "Those entries are all 0."
    mistake(f"no gradient for {_who}", _advice, GRADIENT)(partial(_no_gradient_for, _who))


def _rebalanced(comparison: Comparison, members: np.ndarray) -> Comparison:
    """With the reference's shares for one class, sized to cancel the other. That suits any threshold in a gap."""
    wanted, seen = comparison.wanted()[1], comparison.answer.grad
    shares = wanted / wanted[members].sum() if wanted[members].any() else 1 / members.sum()
    return comparison.answering(grad=np.where(members, -seen[~members].sum() * shares, seen))


@mistake(
    "permuted gradient",
    "The entries are right but misplaced. Undo any sorting or splitting by class.",
    GRADIENT,
    odds=PATTERN_ODDS,
)
def _permuted(comparison: Comparison) -> Comparison:
    wanted, seen = comparison.wanted()[1], comparison.answer.grad
    in_order = np.empty_like(wanted)
    in_order[wanted.argsort()] = np.sort(seen)
    return comparison.answering(grad=in_order)


@mistake(
    "autodiff through bisection",
    f"Comparisons have no gradient, so only the bracket gets one. {_IMPLICITLY}",
    GRADIENT,
    fits_by_chance=True,
    odds=PATTERN_ODDS,
)
def _through_bisection(comparison: Comparison) -> Comparison:
    """The threshold's whole gradient lands on the scores that the bracket was made from."""
    model, seen = comparison.model, comparison.answer.grad
    ends = np.isin(model.case.scores, [(part.min(), part.max()) for part in model.classes])
    inner = ~ends & model.members[model.fixed]
    balanced = abs(seen.sum()) <= _BALANCED * np.abs(seen).sum() + comparison.rounding.underflow * seen.size
    if seen[inner].any() or not balanced:
        return comparison
    return comparison.answering(grad=np.where(ends | inner, comparison.wanted()[1], seen))


@mistake(
    "floor under the kernel sum",
    "In a gap or a tail that sum is tiny, and a floor or an epsilon eats the gradient. Take shares by softmax.",
    GRADIENT,
    far_out=True,
    fits_by_chance=True,
    odds=PATTERN_ODDS,
)
def _floored(comparison: Comparison) -> Comparison | None:
    """The class that sets the threshold gets less than its share, and only where its kernels are tiny."""
    model, seen = comparison.model, comparison.answer.grad
    if not model.case.family.freezes_bandwidths:
        return None
    held, fit = model.members[model.fixed], model.fits[model.fixed]
    shortfall = 1 + seen[held].sum() / seen[~held].sum()
    if not ULPS * comparison.limits.eps < shortfall <= 1:
        return None
    # The floor may be on a sum or a mean, with or without v, in raw or in normalised units.
    density = fit.pdf(comparison.thresholds).min() * min(1, fit.bandwidth, comparison.rounding.batch.std or 1)
    return comparison if density * shortfall > _LARGEST_FLOOR else _rebalanced(comparison, held)
