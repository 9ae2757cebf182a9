"""Compare one answer with the reference, within a budget that comes from the case's conditioning.

The budget is twice the most that the reference itself changes when the rates, the thresholds and a rule's bandwidths
move by what the precision cannot resolve, plus floors.
"""

from typing import Any, NamedTuple

import numpy as np

import rollref

from ._reference import KDEReference, Reference, distance

PASSED, FAILED, UNDECIDED, DECLINED = "passed", "failed", "undecided", "declined"
_ULPS = 4


class Precision(NamedTuple):
    dtype: str
    rate: float  # how far a solver may miss its rate
    loss_floor: float
    grad_floor: float  # as a share of the largest entry
    isj: float  # relative error of an ISJ bandwidth
    stop: float = 0.0  # a deliberate further miss
    sharpness: float = 0.005  # a gradient budget above this share of the largest entry decides nothing


_PRECISIONS = {
    "float32": Precision("float32", rate=5e-7, loss_floor=5e-7, grad_floor=1e-5, isj=3e-5),
    # The rate's slack exceeds the 1e-12 within which a rate counts as k/n. KDEpy's root is good to about 1e-5.
    "float64": Precision("float64", rate=4e-12, loss_floor=1e-12, grad_floor=1e-9, isj=1e-5),
}
PROFILES: dict[str, dict[str, Any]] = {"strict": {}, "bisection-1e-4": {"stop": 1e-4, "sharpness": 0.05}}


class Answer(NamedTuple):
    loss: float
    grad: np.ndarray
    thresholds: np.ndarray | None

    def judged_at(self, model: Reference) -> np.ndarray:
        """Its own thresholds if it has them, and else the model's."""
        return model.thresholds(model.rates) if self.thresholds is None else self.thresholds


class Verdict(NamedTuple):
    status: str
    message: str = ""
    culprit: str = ""  # "thresholds", "loss" or "grad", for a failure by its numbers


def precision(dtype: Any, profile: str) -> Precision:
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]  # also np.float32 and torch.float32
    if name not in _PRECISIONS:
        raise ValueError(f"dtype must be 'float32' or 'float64'; got {dtype!r}")
    if profile not in PROFILES:
        raise ValueError(f"profile must be one of {', '.join(map(repr, PROFILES))}; got {profile!r}")
    return _PRECISIONS[name]._replace(**PROFILES[profile])


def as_answer(returned: Any, model: Reference) -> Answer:
    """What a backend returned, as finite arrays of the right shapes, or else a ValueError."""
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        raise ValueError(f"expected (loss, grad) or (loss, grad, thresholds), but got {repr(returned)[:80]}")
    loss, grad, thresholds = (*returned, None)[:3]
    if thresholds is not None:
        thresholds = _finite("thresholds", thresholds, model.rates.shape)
    return Answer(_finite("loss", loss, ()).item(), _finite("grad", grad, model.case.scores.shape), thresholds)


def as_array(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def judge(model: Reference, answer: Answer, limits: Precision, stored: dict[str, Any] | None = None) -> Verdict:
    """`stored` values stand in for the model's, unless the answer is judged at its own thresholds."""
    slack, stretch = limits.rate + limits.stop, 1 + _bandwidth_error(model, limits)
    centre = answer.judged_at(model)
    ulps = _ULPS * float(np.finfo(limits.dtype).eps) * _magnitudes(model, centre)
    if answer.thresholds is None:
        low, high = model.thresholds(model.rates + slack), model.thresholds(model.rates - slack)
    else:
        found = model.rates_at(centre)
        # Rounding may be all that keeps a returned threshold from its rate.
        allowed = model.rates_at(centre - 2 * ulps) - model.rates_at(centre + 2 * ulps) + 2 * limits.rate + limits.stop
        allowed += 2 * np.abs(model.rates_at(centre, stretch) - found)
        r = int(np.argmax(np.abs(found - model.rates) / allowed))
        if abs(found[r] - model.rates[r]) > allowed[r]:
            where = f"the rate at thresholds[{r}] = {centre[r]:.9g}"
            return Verdict(FAILED, _mismatch(where, found[r], model.rates[r], allowed[r]), "thresholds")
        low = high = centre

    loss, grad = model.at(centre)
    changes = model.change(centre, low - ulps, high + ulps)
    if stretch > 1:
        changes += distance((loss, grad), model.at(centre, stretch))
        if answer.thresholds is None:  # the threshold follows its bandwidth
            followed = model.thresholds(2 * model.rates - model.rates_at(centre, stretch))
            changes += model.change(centre, np.minimum(centre, followed), np.maximum(centre, followed))
    if stored and answer.thresholds is None:
        loss, grad = stored["loss"], np.array(stored["grad"])
    largest, floors = np.abs(grad).max(), 10 if isinstance(model.case.family, rollref.Beta) else 1
    loss_budget = 2 * changes[0] + floors * limits.loss_floor
    grad_budget = 2 * changes[1] + floors * limits.grad_floor * largest + 1e3 * float(np.finfo(limits.dtype).tiny)

    # The loss is monotone in each threshold, so its budget is sound even where the gradient's is too wide to be.
    if abs(answer.loss - loss) > loss_budget:
        return Verdict(FAILED, _mismatch("loss", answer.loss, loss, loss_budget), "loss")
    if not grad_budget < limits.sharpness * largest:
        why = f"the tolerance alone can move the gradient by {grad_budget:.2g}, and its largest entry is {largest:.2g}"
        remedy = "; returning thresholds may decide it" if answer.thresholds is None else ""
        return Verdict(UNDECIDED, f"cannot discriminate in {limits.dtype}: {why}{remedy}")
    i = int(np.argmax(np.abs(answer.grad - grad)))
    if abs(answer.grad[i] - grad[i]) > grad_budget:
        where = f"grad[{i}] (score {model.case.scores[i]:.6g}, label {int(model.case.labels[i])})"
        return Verdict(FAILED, _mismatch(where, answer.grad[i], grad[i], grad_budget), "grad")
    return Verdict(PASSED)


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


def _bandwidth_error(model: Reference, limits: Precision) -> float:
    rule = getattr(model.case.family, "bandwidth", None)
    if not (isinstance(rule, str) or callable(rule)):
        return 0.0
    return _ULPS * float(np.finfo(limits.dtype).eps) if rule == "silverman" else limits.isj


def _magnitudes(model: Reference, thresholds: np.ndarray) -> np.ndarray:
    """The size of the numbers that each threshold is subtracted from, and so of their rounding."""
    if isinstance(model, KDEReference):
        ordered = [np.sort(scores) for scores in model.classes]
        beside = [s[np.clip(s.searchsorted(thresholds) - side, 0, s.size - 1)] for s in ordered for side in (0, 1)]
        nearest = [np.where(abs(a - thresholds) < abs(b - thresholds), a, b) for a, b in (beside[:2], beside[2:])]
        return np.abs([thresholds, *nearest]).max(axis=0)
    if isinstance(model.case.family, rollref.Beta):  # a logit passes through a probability near 1/2
        return np.maximum(np.abs(thresholds), float(model.case.family.logits))
    return np.maximum(np.abs(thresholds), max(abs(fit.mean) + fit.std for fit in model.fits))


def _mismatch(what: str, seen: float, wanted: float, allowed: float) -> str:
    return f"{what}: seen {seen:.9g}, wanted {wanted:.9g}, off by {abs(seen - wanted):.1e}, allowed {allowed:.1e}"
