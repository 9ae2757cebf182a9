"""Compare one answer with the reference."""

from typing import Any, NamedTuple

import numpy as np

from .._batch import Floats
from ._budget import Rounding, budgets, rate_budget, stretched, threshold_range
from ._precision import Precision, rounded
from ._reference import Reference

PASSED, FAILED, UNDECIDED, DECLINED = "passed", "failed", "undecided", "declined"
_BLUNT = 4  # a wide budget is only an estimate, so a blunt case fails at this many times it


class Answer(NamedTuple):
    loss: float
    grad: Floats
    thresholds: Floats | None  # on the family's axis


class Verdict(NamedTuple):
    status: str
    message: str = ""


class Trial(NamedTuple):
    """An answer, and all that it is judged by. `proof` lists the outcomes that would speak for a diagnosis."""

    model: Reference
    answer: Answer
    limits: Precision
    rounding: Rounding
    proof: tuple[str, ...] = (PASSED,)

    @property
    def thresholds(self) -> Floats:
        """The answer's own if it has them, and else the model's."""
        return self.model.exact_thresholds if self.answer.thresholds is None else self.answer.thresholds

    def wanted(self) -> tuple[float, Floats]:
        return self.model.exact if self.answer.thresholds is None else self.model.at(self.answer.thresholds)

    def answering(self, **changes: Any) -> "Trial":
        return self._replace(answer=self.answer._replace(**changes))


def as_trial(returned: Any, model: Reference, limits: Precision) -> Trial:
    """What a backend returned, as finite arrays of the right shapes, or else a ValueError."""
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        raise ValueError(f"expected (loss, grad) or (loss, grad, thresholds), but got {repr(returned)[:80]}")
    loss, grad, thresholds = (*returned, None)[:3]
    if thresholds is not None:
        thresholds = _finite("thresholds", thresholds, model.rates.shape)
        # Once cast to 16 bits, or to a probability of 0 or 1, they are no longer where the gradient was taken.
        coarse = limits.rounding and (rounded(thresholds, limits.dtype) == thresholds).all()
        saturated = model.case.family.takes_probabilities and np.isin(thresholds, (0, 1)).any()
        thresholds = None if coarse or saturated else model.to_axis(thresholds)
    answer = Answer(_finite("loss", loss, ()).item(), _finite("grad", grad, model.case.scores.shape), thresholds)
    return Trial(model, answer, limits, Rounding(model, limits))


def as_array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype).endswith("bfloat16") else value  # which NumPy lacks
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def judge(trial: Trial, expected: dict[str, Any] | None = None) -> Verdict:
    """`expected` values stand in for the model's, unless the answer is judged at its own thresholds."""
    model, answer, limits, rounding, _ = trial
    others = stretched(model, rounding)
    if answer.thresholds is not None:
        found = model.rates_at(answer.thresholds)
        allowed = rate_budget(model, rounding, limits, answer.thresholds, others)
        r = int(np.argmax(np.abs(found - model.rates) / allowed))
        if not abs(found[r] - model.rates[r]) <= allowed[r]:
            where = f"the rate at thresholds[{r}] = {model.from_axis(answer.thresholds)[r]:.9g}"
            return _mismatch(where, found[r], model.rates[r], allowed[r])

    if expected and answer.thresholds is None:
        loss, grad = expected["loss"], np.asarray(expected["grad"])
    else:
        loss, grad = trial.wanted()
    loss_budget, grad_budget = budgets(model, rounding, limits, answer.thresholds, others, (loss, grad))
    # The loss is monotone in each threshold, so its budget is sound even where the gradient's is too wide to be.
    if abs(answer.loss - loss) > (loss_budget := loss_budget + limits.rounding * loss):
        return _mismatch("loss", answer.loss, loss, loss_budget)
    largest = np.abs(grad).max()
    sharp = grad_budget < limits.sharpness * largest
    if not sharp and (broken := _broken_promise(trial, others)):
        return Verdict(FAILED, broken)
    allowed = (1 if sharp else _BLUNT) * grad_budget + limits.rounding * np.abs(grad)
    i = int(np.argmax(np.abs(answer.grad - grad) - allowed))
    if abs(answer.grad[i] - grad[i]) > allowed[i] and (sharp or grad_budget < largest):
        return _mismatch(_entry(model, i), answer.grad[i], grad[i], allowed[i])
    if sharp:
        return Verdict(PASSED)
    why = f"the tolerance alone can move the gradient by {grad_budget:.2g}, and its largest entry is {largest:.2g}"
    remedy = "; returning thresholds may decide it" if answer.thresholds is None else ""
    return Verdict(UNDECIDED, f"cannot discriminate in {limits.dtype}: {why}{remedy}")


def _broken_promise(trial: Trial, others: list[Reference]) -> str:
    """What holds wherever the thresholds fall: obs:gradient-sign-correctness, prop:gradient-balance and locality."""
    model, (_, grad, _), limits, rounding, _ = trial
    family, (negative, positive) = model.case.family, model.members
    noise = grad.size * (rounding.underflow + limits.quantum)
    if family.freezes_bandwidths:
        pushes = np.where(positive, grad, -grad)
        if pushes[i := int(pushes.argmax())] > limits.grad_floor * np.abs(grad).max() + noise:
            return f"{_entry(model, i)} is {grad[i]:.3g}, which has the wrong sign"
    if family.translates(model.fits):
        # Shares are exponentials of distances in widths, and carry those distances' rounding.
        share = (
            0.005
            + 2 * limits.rounding
            + 4 * limits.eps * np.ptp(model.classes[model.fixed]) / model.fits[model.fixed].width
        )
        if not family.freezes_bandwidths:
            share += 8 * rounding.spreads.max()
            noise += (limits.grad_floor + 8 * rounding.spreads.max()) / min(
                fit.width for fit in model.fits
            )  # its terms can cancel to their rounding
        if abs(grad.sum()) > share * np.abs(grad).sum() + noise:
            sums = (
                f"the negatives' gradient sums to {grad[negative].sum():.3g} and the positives' to "
                f"{grad[positive].sum():.3g}"
            )
            return f"out of balance: {sums}"
    return (
        _not_local(trial, others, noise)
        if family.freezes_bandwidths and family.bandwidth_rule in ("given", "silverman")
        else ""
    )


def _not_local(trial: Trial, others: list[Reference], noise: float) -> str:
    """obs:gradient-locality. A score that is d further than another from every threshold has a share below 4 e^(-d/h).

    That holds anywhere in a gap. ISJ is left out, as its bandwidth can jump.
    """
    model, answer, limits, rounding, _ = trial
    low, high = threshold_range(model, rounding, limits, answer.thresholds, others)
    for k, scores in enumerate(model.classes):
        below, above = (
            scores[scores <= low.min()].max(initial=-np.inf),
            scores[scores >= high.max()].min(initial=np.inf),
        )
        further = np.maximum(np.maximum(below - scores, scores - above), 0)
        sizes, h = np.abs(answer.grad[model.members[k]]), model.bandwidths[k] * (1.1 + 4 * rounding.stretches[k])
        excess = sizes - (10 * np.exp(-further / h) + 1e-4) * sizes.sum() - noise
        if excess[j := int(excess.argmax())] > 0:
            where = _entry(model, int(np.flatnonzero(model.members[k])[j]))
            return (
                f"{where} has {sizes[j] / sizes.sum():.2g} of its class's gradient, though another score is "
                f"{further[j] / model.bandwidths[k]:.3g} bandwidths nearer to the threshold"
            )
    return ""


def _finite(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = as_array(value).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers, but is {repr(value)[:80]}") from error
    if array.shape != shape and {array.shape, shape} != {(), (1,)}:
        raise ValueError(f"{name} has shape {array.shape}, but should have {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds {'NaN' if np.isnan(array).any() else 'infinity'}")
    return array.reshape(shape)


def _entry(model: Reference, i: int) -> str:
    return f"grad[{i}] (score {model.case.scores[i]:.6g}, label {int(model.case.labels[i])})"


def _mismatch(what: str, seen: float, wanted: float, allowed: float) -> Verdict:
    return Verdict(
        FAILED, f"{what}: seen {seen:.9g}, wanted {wanted:.9g}, off by {abs(seen - wanted):.1e}, allowed {allowed:.1e}"
    )
