"""Test a port of `roll_with_logits`."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._batch import Floats, whole_number
from .._families.kde import KDE
from .._numerics.underflow import allows_underflow
from .._output import printable
from .._request import objective_of
from .._training.loss import roll_with_logits
from .._training.results import LogitsResult
from ._cases.case import Case
from ._cases.logit_calls import ALL_TRAITS, Call, calls
from ._judging.answer import Answer, as_array
from ._judging.comparison import Comparison
from ._judging.reference import reference
from ._judging.rounding import Rounding
from ._judging.tolerances import SAFETY, Tolerances
from ._precision import Precision, precision

_DEFAULTS = {name: parameter.default for name, parameter in inspect.signature(roll_with_logits).parameters.items()}
_NEVER_ASKED = "labels other than 0 and 1, the shape (n, 1), and the refusal of bad input"
_PRINTED = 300  # entries; a larger call is printed by its place in the report


class Failure(NamedTuple):
    call: Call
    problem: str


@dataclass(frozen=True, eq=False, repr=False)
class LogitsReport:
    """What `check_with_logits` found. Its docstring describes the fields."""

    passed: int
    declined: int
    failed: list[Failure]
    untested: list[str]

    @property
    def ok(self) -> bool:
        return self.passed > 0 and not self.failed

    def __repr__(self) -> str:
        counts = f"{self.passed} passed, {len(self.failed)} failed, {self.declined} declined"
        lines = [f"{'OK' if self.ok else 'FAILED'}: {counts}"]
        if self.failed:
            call, problem = self.failed[0]
            lines += [f"Every failure has: {_shared([failure.call for failure in self.failed])}."]
            lines += [f"The smallest is a batch with {call.kind}, where {problem}:", f"  {_as_code(call)}"]
        return "\n".join([*lines, f"Never tested: {'; '.join(self.untested)}."])


def check_with_logits(backend: Callable[..., Any], dtype: Any = "float32", *, seed: int = 0) -> LogitsReport:
    """Test a port of `rollref.roll_with_logits`, on about 600 calls that cross its settings with 1 to 65,536 logits.

    Parameters
    ----------
    backend : callable
        It has that function's signature, and returns `(loss, grad)`. It gets NumPy arrays of that dtype, and only the
        settings that differ from their defaults. It declines a call by raising NotImplementedError.
    dtype : {"float32", "float64"}, optional
        The precision that the backend works in.
    seed : int, optional
        Another seed gives other batches.

    Returns
    -------
    report
        Print it. `ok` says that some calls passed and none failed, and `untested` lists what no answered call had.
        `failed` has the failures, smallest first, each with its `problem` and its `call`. That has the `scores`, the
        `labels` and the `settings`.

    Examples
    --------
    >>> import rollref
    >>> def backend(scores, labels, **settings):
    ...     result = rollref.roll_with_logits(scores, labels, **settings)
    ...     return result.loss, result.grad
    >>> rollref.conformance.check_with_logits(backend).ok
    True
    """
    limits = precision(dtype)
    if limits.dtype != limits.work:
        raise ValueError(f"dtype must be float32 or float64; got {limits.dtype}, so test the port's float32 work")
    passed, declined, failed, tested = 0, 0, [], set()
    for call in calls(limits.dtype, whole_number("seed", seed, least=0)):
        try:
            loss, grad = map(as_array, backend(call.scores.copy(), call.labels.copy(), **copy.deepcopy(call.settings)))
            loss, grad = np.asarray(loss, float), np.asarray(grad, float)
        except NotImplementedError:
            declined += 1
            continue
        except Exception as error:  # whatever a port does wrong, the other calls are still made
            problem: str | None = printable(f"asking for (loss, grad) raised {type(error).__name__}: {error}")
        else:
            problem = _problem(call, loss, grad, limits.for_sums_of(call.scores.size))
        tested |= call.traits
        if problem:
            failed.append(Failure(call, problem))
        else:
            passed += 1
    failed.sort(key=lambda failure: (failure.call.scores.size, len(failure.call.settings)))
    return LogitsReport(passed, declined, failed, [*(name for name in ALL_TRAITS if name not in tested), _NEVER_ASKED])


@allows_underflow
def _problem(call: Call, loss: Floats, grad: Floats, limits: Precision) -> str | None:
    """Each term has a tolerance of its own, so that neither's size hides an error in the other."""
    if loss.size != 1 or grad.shape != call.scores.shape:
        return (
            f"the loss and the gradient have the shapes {loss.shape} and {grad.shape}, not () and {call.scores.shape}"
        )
    wanted = roll_with_logits(call.scores, call.labels, **call.settings)
    errors = abs(loss.item() - wanted.loss), np.abs(grad - wanted.grad)
    for_loss, for_grad = _cross_entropys_tolerances(call, limits)
    if not (errors[0] <= for_loss and (errors[1] <= for_grad).all()):  # else the slower tolerances are not needed
        more_for_loss, more_for_grad = _rolls_tolerances(call, wanted, limits)
        for_loss, for_grad = for_loss + more_for_loss, for_grad + more_for_grad
    if not errors[0] <= for_loss:
        terms = f"cross-entropy {wanted.cross_entropy:.9g}, ROLL {wanted.roll:.9g}"
        return f"the loss is {loss.item():.9g}, and should be {wanted.loss:.9g} ({terms}) to within {for_loss:.1e}"
    if not (errors[1] <= for_grad).all():
        at = np.unravel_index(np.argmax(errors[1] - for_grad), grad.shape)
        entry = f"grad[{', '.join(map(str, at))}]"
        return f"{entry} is {grad[at]:.9g}, and should be {wanted.grad[at]:.9g} to within {for_grad[at]:.1e}"
    return None


def _cross_entropys_tolerances(call: Call, limits: Precision) -> tuple[float, Floats]:
    """The usual formulas round a term in proportion to its logit, and even a tiny slope in proportion to 1."""
    pos_weight = np.maximum(call.settings.get("pos_weight", 1.0), 1.0)
    shares = SAFETY * limits.loss_floor * pos_weight * call.copies / max(call.copies.sum(), 1)
    return float((shares * (1 + np.abs(np.nan_to_num(call.scores)))).sum()), shares


def _rolls_tolerances(call: Call, wanted: LogitsResult, limits: Precision) -> tuple[float, Floats]:
    """The kit's own, for each column as a case in which every sample is repeated as often as its weight says."""
    settings = _DEFAULTS | call.settings
    rate: Any
    objective, rate = objective_of(settings["fpr"], settings["tpr"])
    family = KDE(settings["bandwidth"])
    scores, labels, copies = (table.reshape(len(table), -1) for table in (call.scores, call.labels, call.copies))
    terms = {k: term for k, term in enumerate(wanted.columns) if term}
    for_loss, for_grad = 0.0, np.zeros(scores.shape)
    for k, term in terms.items():
        case = Case("", (), *_repeated(scores[:, k], labels[:, k], copies[:, k]), objective, rate, family, {})
        model = reference(case)
        answer = Answer(*model.right_answer)
        tolerances = Tolerances(Comparison(model, answer, limits, Rounding(model, limits)))
        for_loss += tolerances.for_loss(term.loss)
        for_grad[:, k] = copies[:, k] * tolerances.for_gradient(answer.grad)
    weight = settings["roll_weight"] / max(len(terms), 1)
    return weight * for_loss, weight * for_grad.reshape(call.scores.shape)


def _repeated(scores: Floats, labels: Floats, copies: np.ndarray) -> tuple[Floats, Floats]:
    return scores.repeat(copies).astype(float), labels.repeat(copies)


def _shared(failing: list[Call]) -> str:
    """A setting's value is given if that too is shared."""
    shared, words = set.intersection(*(call.traits for call in failing)), []
    for name in (name for name in ALL_TRAITS if name in shared):
        values = {repr(call.settings[name]) for call in failing} if name in failing[0].settings else set()
        words.append(f"{name}={values.pop()}" if len(values) == 1 and name != "sample_weight" else name)
    least = min(len(call.scores) for call in failing)
    return ", ".join([*words, *([f"at least {least:,} samples"] if least > 1 else [])]) or "nothing in common"


def _as_code(call: Call) -> str:
    if call.scores.size > _PRINTED:
        return "call = report.failed[0].call; backend(call.scores, call.labels, **call.settings)"

    def code(value: Any) -> str:
        text = f"np.array({value.tolist()}, np.{value.dtype})" if isinstance(value, np.ndarray) else repr(value)
        return text.replace("nan", "np.nan")

    settings = (f"{name}={code(value)}" for name, value in call.settings.items())
    return f"backend({', '.join([code(call.scores), code(call.labels), *settings])})"
