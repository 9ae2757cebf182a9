"""The stages in which every port computes, and what a backend returned for each."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._batch import Floats
from .._precision import Precision, rounded
from .reference import Reference

BANDWIDTHS = "bandwidths"  # for the Gaussian and Beta, the fitted parameters
THRESHOLDS = "thresholds"
LOSS = "loss"
GRADIENT = "gradient"
IN_ORDER = BANDWIDTHS, THRESHOLDS, LOSS, GRADIENT
STATE = "state"  # no step of the computation, but an answer that depends on earlier calls
KEYS = "loss", "grad", "thresholds", "bandwidths", "parameters"
# The harder ways to call a framework's loss. Each is a tag that asks for it, and a heading in the report.
STRIDED = "a strided view of the scores"
INTERLEAVED = "another forward pass before the backward"
BACKWARD_TWICE = "a second backward pass"
HARDER_CALLS = STRIDED, INTERLEAVED, BACKWARD_TWICE


class FrameworkAnswer(dict[str, Any]):
    """An answer from `from_torch` or `from_jax`, which says in what harder ways its backend can call the loss."""

    def __init__(self, values: dict[str, Any], harder_calls: tuple[str, ...]):
        super().__init__(values)
        self.harder_calls = harder_calls


def before(stage: str) -> tuple[str, ...]:
    return IN_ORDER[: IN_ORDER.index(stage)]


class Defect(NamedTuple):
    """A returned value that cannot be compared with anything."""

    stage: str
    message: str
    computed: bool  # NaN or infinity, which an earlier stage can cause; and else a wrong type or shape


class Answer(NamedTuple):
    """A backend's value for each stage, in float64. Those that it does not show are None."""

    loss: float
    grad: Floats
    thresholds: Floats | None = None  # on the family's axis
    fitted: Floats | None = None  # a row for each class: its bandwidth, or its two parameters
    defect: Defect | None = None  # the first, in the order of the stages

    @property
    def hidden(self) -> tuple[str, ...]:
        """The stages that this answer does not show."""
        shown = {BANDWIDTHS: self.fitted, THRESHOLDS: self.thresholds}
        return tuple(stage for stage, value in shown.items() if value is None)


def as_mapping(returned: Any) -> Mapping[str, Any]:
    """A mapping or a tuple, by its keys. Anything else is a ValueError."""
    if isinstance(returned, tuple | list) and len(returned) in (2, 3):
        return dict(zip(KEYS, returned, strict=False))
    if not isinstance(returned, Mapping):
        raise ValueError(
            f"expected (loss, grad), (loss, grad, thresholds) or a mapping of them, but got {repr(returned)[:80]}"
        )
    check_keys(returned, KEYS, required=("loss", "grad"))
    return returned


def check_keys(given: Iterable[Any], known: tuple[str, ...], required: tuple[str, ...] = ()) -> None:
    """Refuse a key that would be passed over, and name the one that was probably meant."""
    for key in given:
        if key not in known:
            meant = misspelling_of(key, known)
            hint = f"did you mean {meant!r}?" if meant else f"the keys are {', '.join(map(repr, known))}"
            raise ValueError(f"the answer has the unknown key {key!r}; {hint}")
    for key in required:
        if key not in given:
            raise ValueError(f"the answer lacks the key {key!r}")


def misspelling_of(key: Any, known: tuple[str, ...]) -> str | None:
    """The known key that this one resembles, if any."""
    return next(iter(difflib.get_close_matches(str(key).lower(), known, n=1)), None)


def read_answer(values: Mapping[str, Any], model: Reference, limits: Precision) -> Answer:
    """Copy each value, since the backend may use its arrays again."""
    family, defects = model.case.family, list[Defect]()
    fit_key, other_key = ("bandwidths", "parameters") if family.has_bandwidths else ("parameters", "bandwidths")
    if values.get(other_key) is not None:
        message = f"the {family.name} family has no {other_key}; return None for them, or return {fit_key!r}"
        defects.append(Defect(BANDWIDTHS, message, computed=False))

    def read(stage: str, key: str, shape: tuple[int, ...]) -> Floats:
        array, defect = _checked(stage, key, values[key], shape)
        if defect:
            defects.append(defect)
        return array

    fitted = thresholds = None
    if values.get(fit_key) is not None and model.fits[0].parameters:
        fitted = read(BANDWIDTHS, fit_key, (2,) if family.has_bandwidths else (2, 2)).reshape(2, -1)
    if values.get("thresholds") is not None:
        thresholds = _on_axis(read(THRESHOLDS, "thresholds", model.rates.shape), model, limits)
    loss = read(LOSS, "loss", ()).item()
    grad = read(GRADIENT, "grad", model.case.scores.shape)
    return Answer(loss, grad, thresholds, fitted, defects[0] if defects else None)


def as_array(value: Any) -> np.ndarray:
    """A number, an array or a tensor of any framework, or a pair of them, as NumPy's."""
    if isinstance(value, tuple | list) and len(value) == 2:  # such as two tensors that require a gradient
        return np.array([as_array(part) for part in value])
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if str(value.dtype).endswith("bfloat16"):  # which NumPy lacks
            value = value.float()
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def cast_to_16_bits(values: Floats, limits: Precision) -> bool:
    """Whether these were rounded at the end, and so are no longer the values that later stages used."""
    return bool(limits.rounding and (rounded(values, limits.dtype) == values).all())


def _on_axis(thresholds: Floats, model: Reference, limits: Precision) -> Floats | None:
    """None if rounding has moved them from where the gradient was taken, as it does at a probability of 0 or 1."""
    if not np.isfinite(thresholds).all():
        return thresholds
    saturated = model.case.family.takes_probabilities and np.isin(thresholds, (0, 1)).any()
    return None if saturated or cast_to_16_bits(thresholds, limits) else model.to_axis(thresholds)


def _checked(stage: str, key: str, value: Any, shape: tuple[int, ...]) -> tuple[Floats, Defect | None]:
    """The value as float64 of this shape, or else NaN and what is wrong with it."""
    unusable = np.full(shape, np.nan)
    try:
        array = as_array(value).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        return unusable, Defect(stage, f"{key} must be real numbers, but is {repr(value)[:80]}", computed=False)
    if array.shape != shape and {array.shape, shape} != {(), (1,)}:
        return unusable, Defect(stage, f"{key} has shape {array.shape}, but should have {shape}", computed=False)
    if not np.isfinite(array).all():
        return unusable, Defect(stage, f"{key} holds {'NaN' if np.isnan(array).any() else 'infinity'}", computed=True)
    return array.reshape(shape), None
