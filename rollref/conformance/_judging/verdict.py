"""Judge one answer, stage by stage. Each stage is judged given the earlier ones that the backend shows."""

from typing import Any, NamedTuple

import numpy as np

from ..._batch import Floats
from .answer import BANDWIDTHS, GRADIENT, LOSS, THRESHOLDS
from .comparison import Comparison
from .promises import broken_promise, entry_name
from .tolerances import Tolerances

PASSED, FAILED, UNDECIDED, DECLINED = "passed", "failed", "undecided", "declined"
_ROUGH_BUDGET = 4  # a budget too wide to pass a case is only an estimate, so the case fails at this many times it


class Verdict(NamedTuple):
    status: str
    message: str = ""
    seen_at: str | None = None  # the first stage whose value is wrong. The cause may be in a hidden one before it.
    loss_budget: float = np.inf  # known once the loss is reached


def judge(comparison: Comparison, expected: dict[str, Any] | None = None) -> Verdict:
    """`expected` holds a case's stored values, which stand in for the model's if the answer hides its early stages."""
    if wrong := _defect_at(BANDWIDTHS, comparison) or wrong_fit(comparison):
        return Verdict(FAILED, wrong, BANDWIDTHS)
    given_fit = comparison.at_own_bandwidths()
    tolerances = Tolerances(given_fit)
    if wrong := _defect_at(THRESHOLDS, comparison) or _wrong_threshold(given_fit, tolerances):
        return Verdict(FAILED, wrong, THRESHOLDS)

    if expected and given_fit is comparison and comparison.answer.thresholds is None:
        loss, grad = expected["loss"], np.asarray(expected["grad"])
    else:
        loss, grad = given_fit.wanted()
    loss_budget, grad_budget = tolerances.for_loss(loss), tolerances.for_gradient(grad)
    # The loss is monotone in each threshold, so its budget is sound even where the gradient's is too wide to be.
    if wrong := _defect_at(LOSS, comparison) or _mismatch("loss", comparison.answer.loss, loss, loss_budget):
        return Verdict(FAILED, wrong, LOSS, loss_budget)
    if wrong := _defect_at(GRADIENT, comparison) or _wrong_gradient(given_fit, tolerances, grad, grad_budget):
        return Verdict(FAILED, wrong, GRADIENT, loss_budget)
    if doubt := _cannot_discriminate(comparison, grad, grad_budget):
        return Verdict(UNDECIDED, f"cannot discriminate in {comparison.limits.dtype}: {doubt}", None, loss_budget)
    return Verdict(PASSED, "", None, loss_budget)


def _defect_at(stage: str, comparison: Comparison) -> str:
    defect = comparison.answer.defect
    return defect.message if defect and defect.stage == stage else ""


def wrong_fit(comparison: Comparison) -> str:
    """The bandwidth or the parameter that is furthest outside its budget, if any is."""
    seen, fits = comparison.answer.fitted, comparison.model.fits
    if seen is None:
        return ""
    wanted = np.array([list(fit.parameters.values()) for fit in fits])
    allowed = Tolerances(comparison).for_fit(wanted)
    k, column = np.unravel_index(np.argmax(np.abs(seen - wanted) / allowed), seen.shape)
    name = list(fits[k].parameters)[column]
    what = f"the {('negatives', 'positives')[k]}' {name}"
    if comparison.model.case.family.has_bandwidths:
        wrong = _mismatch(f"{what} h{k}", seen[k, 0], wanted[k, 0], allowed[k, 0])
        return wrong and f"{wrong}, seen/wanted {seen[k, 0] / wanted[k, 0]:.6g}"
    return _mismatch(what, seen[k, column], wanted[k, column], allowed[k, column])


def _wrong_threshold(comparison: Comparison, tolerances: Tolerances) -> str:
    """The threshold whose rate is furthest outside its budget, if any is. In a gap, many thresholds meet one rate."""
    model, thresholds = comparison.model, comparison.answer.thresholds
    if thresholds is None:
        return ""
    rates, allowed = model.rates_at(thresholds), tolerances.for_rates(thresholds)
    worst = int(np.argmax(np.abs(rates - model.rates) / allowed))
    what = f"the rate at thresholds[{worst}] = {model.from_axis(thresholds)[worst]:.9g}"
    return _mismatch(what, rates[worst], model.rates[worst], allowed[worst])


def _wrong_gradient(comparison: Comparison, tolerances: Tolerances, wanted: Floats, budget: float) -> str:
    """The entry that is furthest outside the budget. Where that is too wide to pass, a broken promise comes first."""
    seen, limits, largest = comparison.answer.grad, comparison.limits, np.abs(wanted).max()
    if not budget < limits.widest_budget * largest:
        if broken := broken_promise(comparison, tolerances):
            return broken
        if not budget < largest:
            return ""
        budget *= _ROUGH_BUDGET
    allowed = budget + limits.rounding * np.abs(wanted)
    worst = int(np.argmax(np.abs(seen - wanted) - allowed))
    return _mismatch(entry_name(comparison.model, worst), seen[worst], wanted[worst], allowed[worst])


def _cannot_discriminate(comparison: Comparison, grad: Floats, budget: float) -> str:
    """Why a case in which nothing is wrong still cannot pass, if it cannot."""
    largest, limits = np.abs(grad).max(), comparison.limits
    if not budget < limits.widest_budget * largest:
        why = f"the tolerance alone can move the gradient by {budget:.2g}, and its largest entry is {largest:.2g}"
        if comparison.answer.thresholds is None:
            why += "; returning thresholds may decide it"
        return why
    if comparison.answer.fitted is not None and comparison.model.case.family.has_bandwidths:
        error = comparison.rounding.bandwidth_errors.max()
        if error > limits.widest_budget:
            return f"rounding alone can move a bandwidth by {error:.2g} of itself"
    return ""


def _mismatch(what: str, seen: float, wanted: float, allowed: float) -> str:
    """A message if `seen` is not within `allowed` of `wanted`, and else an empty string."""
    if abs(seen - wanted) <= allowed:
        return ""
    return f"{what}: seen {seen:.9g}, wanted {wanted:.9g}, off by {abs(seen - wanted):.1e}, allowed {allowed:.1e}"
