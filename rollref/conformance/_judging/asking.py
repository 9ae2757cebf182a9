"""Put a case to a backend, and judge what comes back."""

import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._cases.case import Case, copied
from .._precision import PROFILES, Precision
from .answer import as_mapping, read_answer
from .comparison import Comparison
from .reference import reference
from .rounding import Rounding
from .verdict import DECLINED, FAILED, UNDECIDED, Verdict, judge

Backend = Callable[[Case], Any]

_LONGEST_RUNNING_SUM = 1024  # scores; up to here, a port that adds them one by one is right
_TWO_CAUSES = (
    ". That error is of the size of a running sum's rounding over so many scores, or of leaving some scores out or "
    "padding them. Check that every score counts just once. If you add them one by one, sum pairwise, in blocks or in "
    "double precision"
)
_WRITES_INPUT = (
    "The backend writes into its input. It was judged on the case as given, but a caller's data would be lost."
)
_REUSES_OUTPUT = (
    "The backend returns its gradient in the same array each time. Each answer was copied at once and judged so, but "
    "a caller who keeps one would see it change."
)


class Outcome(NamedTuple):
    case: Case
    verdict: Verdict
    comparison: Comparison | None = None  # None if the backend gave no answer
    harder_calls: tuple[str, ...] = ()  # the other ways in which the backend offers to be called
    needs: str = ""  # the one of those without which this failure does not come


class Examiner:
    """Asks one backend, and notes the habits that would harm its callers though its answers are right."""

    def __init__(self, backend: Backend, limits: Precision):
        if not callable(backend):
            raise ValueError(f"backend must be a function of a case; got {backend!r}")
        self._backend, self._limits = backend, limits
        self._last_gradient: dict[int, Any] = {}  # by size, as returned. Holding it keeps its memory from a new array.
        self.warnings: set[str] = set()

    def ask(self, case: Case) -> Outcome:
        """No exception of the backend's stops the run, not even `sys.exit`, which would leave it looking green."""
        given = copied(case, self._limits.dtype)
        try:
            returned = self._backend(given)
        except (Exception, SystemExit) as error:
            return Outcome(case, _verdict_on(error, case))
        if not (np.array_equal(given.scores, case.scores) and np.array_equal(given.labels, case.labels)):
            self.warnings.add(_WRITES_INPUT)
        try:
            values = as_mapping(returned)
        except ValueError as error:
            return Outcome(case, Verdict(FAILED, str(error)))
        if _same_memory(values["grad"], self._last_gradient.get(case.scores.size)):
            self.warnings.add(_REUSES_OUTPUT)
        self._last_gradient[case.scores.size] = values["grad"]

        model = reference(case)
        limits = self._limits.for_sums_of(case.scores.size) if "generated" in case.tags else self._limits
        with np.errstate(all="ignore"):  # a wild answer may overflow on its way to failing
            comparison = Comparison(model, read_answer(values, model, limits), limits, Rounding(model, limits))
            try:
                return Outcome(
                    case, _allowing_running_sums(comparison), comparison, getattr(returned, "harder_calls", ())
                )
            except ValueError as error:  # a custom fit that cannot follow the tolerances
                return Outcome(case, Verdict(UNDECIDED, f"cannot discriminate: {error}"))


def forgiven(outcome: Outcome) -> bool:
    """Whether a case that did not fail under its profile would under the strict one."""
    if outcome.comparison is None or outcome.verdict.status == FAILED:
        return False
    strict = outcome.comparison.limits._replace(**PROFILES["strict"])
    with np.errstate(all="ignore"):
        return _allowing_running_sums(outcome.comparison._replace(limits=strict)).status == FAILED


def _allowing_running_sums(comparison: Comparison) -> Verdict:
    """A failure is judged again with the slack of a running sum. Given to every case, that would decide fewer."""
    model, size = comparison.model, comparison.model.case.scores.size
    verdict = judge(comparison, model.case.expected)
    if verdict.status != FAILED:
        return verdict
    limits = comparison.limits.for_running_sums_of(size)
    again = judge(comparison._replace(limits=limits, rounding=Rounding(model, limits)), model.case.expected)
    if again.status == FAILED:
        return verdict
    return again if size <= _LONGEST_RUNNING_SUM else verdict._replace(message=verdict.message + _TWO_CAUSES)


def _verdict_on(error: BaseException, case: Case) -> Verdict:
    """A backend may decline a case that it has not declared. Any other exception fails the case."""
    if not isinstance(error, NotImplementedError) or _from_a_framework(error):
        return Verdict(FAILED, f"the backend raised {type(error).__name__}: {error}")
    reason = f": {error}" if error.args else ""
    if "declared" in case.tags:
        return Verdict(FAILED, f"the backend declared this family and objective, but skips it{reason}")
    return Verdict(DECLINED, f"the backend skips it{reason}")


def _from_a_framework(error: BaseException) -> bool:
    """PyTorch and JAX raise NotImplementedError for a missing derivative, which is no choice of the backend's."""
    frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("torch", "jax")


def _same_memory(first: Any, second: Any) -> bool:
    """Of two arrays or tensors."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return bool(np.may_share_memory(first, second))
    return hasattr(first, "data_ptr") and hasattr(second, "data_ptr") and first.data_ptr() == second.data_ptr()
