"""Tell a port's author where to look: the thesis's label for a stage, and the plain function to compare with."""

from .._cases.case import Case
from .._judging.answer import BACKWARD_TWICE, BANDWIDTHS, GRADIENT, INTERLEAVED, LOSS, STRIDED, THRESHOLDS, before
from .placement import Failure
from .recovery import can_recover, recover

NO_ANSWER = "no answer"

_INFERRED = "and its stage is inferred. A backend that returns every stage leaves no doubt"
_ADAPTIVE_GRADIENT = "adaptive_gradient (eq:bandwidth-freeze-y1, eq:bandwidth-freeze-y0)"
_LOSSES = {"aoc": "eq:roll-aoc", "tpr_at_fpr": "eq:roll-tpr-at-fpr", "fpr_at_tpr": "eq:roll-fpr-at-tpr"}

STATE_GUIDANCE = [
    "Mend this first. Until each answer depends on its own case alone, the other stages cannot be judged.",
    "Look for a cache whose key leaves something out, a value fixed when a shape is first compiled, or a buffer that "
    "is not cleared.",
]
CALL_GUIDANCE = {
    STRIDED: [
        "The formulas are right on these cases. A model's `logits[:, 1]` has a stride of 2 and starts inside its "
        "storage. Call `.contiguous()` before you hand a pointer to a kernel, or pass it the stride."
    ],
    INTERLEAVED: [
        "The formulas are right on these cases. `(f(a) + f(b)).backward()` runs both forward passes first, so each "
        "call must keep what its backward pass needs, and not leave it in a shared workspace."
    ],
    BACKWARD_TWICE: [
        "The formulas are right on these cases. `retain_graph=True`, and one gradient for each of several losses, run "
        "the backward pass again. So it must leave what it saved as it was: write `upstream * grad`, and not `mul_`."
    ],
}
NO_ANSWER_GUIDANCE = ["The backend raised an exception or returned something else, so no stage could be judged."]


def heading(stages: tuple[str, ...]) -> str:
    """Such as "loss", or "bandwidths, thresholds or loss"."""
    return stages[0] if len(stages) == 1 else f"{', '.join(stages[:-1])} or {stages[-1]}"


def guidance(failure: Failure) -> list[str]:
    """Sentences about one failure, which stands for all those in the same stage or stages."""
    case, first = failure.case, failure.stages[0]
    sentences = []
    if right := [_title(stage, case) for stage in before(first)]:
        inferred = set(before(first)) & set(failure.comparison.answer.hidden)
        sentences.append(f"{'Probably right' if inferred else 'Right'} before it: {', '.join(right)}.")
    if not failure.placed:
        hidden = [stage for stage in failure.stages[:-1] if stage in failure.comparison.answer.hidden]
        keys = " and ".join(repr(_key(stage, case)) for stage in hidden)
        sentences.append(f"These cannot be told apart from what the backend returns. To separate them, return {keys}.")
    elif first != failure.verdict.seen_at or failure.inferred:
        sentences.append(f"The error shows in the {failure.verdict.seen_at}, {_recovered(failure) or _INFERRED}.")
    if first == BANDWIDTHS and failure.verdict.seen_at != BANDWIDTHS:
        fits = "; ".join(fit.summary() for fit in failure.comparison.model.fits)
        sentences.append(f"Wanted, for the negatives and the positives: {fits}.")
    if places := [place for stage in failure.stages if (place := _place_in_the_thesis(stage, case))]:
        sentences.append(f"Compare with {', and '.join(f'rollref.equations.{place}' for place in places)}.")
    return sentences or ["The thesis says nothing of this family's fit."]


def _title(stage: str, case: Case) -> str:
    if stage == BANDWIDTHS and case.family.bandwidth_rule == "given":
        return "bandwidths (given)"
    return "fitted parameters" if _key(stage, case) == "parameters" else stage


def _key(stage: str, case: Case) -> str:
    """Under which a backend shows this stage."""
    return "parameters" if stage == BANDWIDTHS and not case.family.has_bandwidths else stage


def _recovered(failure: Failure) -> str:
    """The value that the backend seems to have used, if this case shows it."""
    recoveries = recover(failure.comparison, failure.stages) if can_recover(failure.comparison) else []
    return f"but {recoveries[0].description}" if recoveries else ""


def _place_in_the_thesis(stage: str, case: Case) -> str:
    """Empty for a user's own family, of which the thesis says nothing."""
    if stage == LOSS:
        return f"{case.objective} ({_LOSSES[case.objective]})"
    if stage == GRADIENT and case.family.adapts_bandwidths:
        return _ADAPTIVE_GRADIENT
    places = case.family.plain_forms
    return places[(BANDWIDTHS, THRESHOLDS, GRADIENT).index(stage)] if places else ""
