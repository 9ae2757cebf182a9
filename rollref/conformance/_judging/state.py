"""Find out whether a backend's answers depend on its earlier calls.

A wrong answer is never enough to say so. Each test here shows something that a backend without a memory cannot do.
"""

from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import NamedTuple

import numpy as np

from .._cases.case import Case, code_path
from .._cases.factors import Tier
from .._cases.probes import OTHER_RATE, OTHER_SCORES, Probe, probe
from .._cases.suite import Suite
from .asking import Examiner, Outcome
from .comparison import Comparison
from .tolerances import Tolerances
from .verdict import DECLINED, FAILED, PASSED, judge

# Two right answers can lie a budget to either side of the truth, and parallel sums vary from call to call. This many
# budgets is well beyond both.
_CLEARLY = 10


class Dependence(NamedTuple):
    """A failed case, and the evidence that earlier calls made it fail."""

    case: Case
    message: str


class StateProbes:
    """Asks probes before any other case, while each shape is still new to the backend."""

    def __init__(self, examiner: Examiner, suite: Suite):
        self._examiner, self._suite, self._shapes = examiner, suite, count()
        self.answered = False  # whether the backend took any

    def find(self, cases: Sequence[Case]) -> Dependence | None:
        """Probe each family and each objective that these cases have, though not every pair of the two."""
        paths, objectives = {code_path(case.family) for case in cases}, {case.objective for case in cases}
        tiers = [tier for tier in self._suite.tiers if code_path(tier.family) in paths]
        probed: set[str] = set()
        for tier, objective in product(tiers, sorted(objectives, reverse=True)):  # the AOC last, as it has no rate
            if {tier.prefix, objective} <= probed or not (asked := self._at_a_new_shape(tier, objective)):
                continue
            first = self._examiner.ask(asked.plain)
            if first.comparison is None:
                continue
            probed |= {tier.prefix, objective}
            self.answered = True
            if found := next(self._dependences(tier, asked, first), None):
                return found
        return None

    def _at_a_new_shape(self, tier: Tier, objective: str) -> Probe | None:
        return probe(self._suite, tier, objective, next(self._shapes))

    def _dependences(self, tier: Tier, asked: Probe, first: Outcome) -> Iterator[Dependence]:
        """Ask the variants, then a larger batch, then the first case again."""
        variants = {difference: self._examiner.ask(case) for difference, case in asked.variants.items()}
        self._examiner.ask(asked.larger)
        if changed := _changed(first, self._examiner.ask(asked.plain)):
            yield changed
        for difference, later in variants.items():
            if first.verdict.status != PASSED or not _clearly_wrong(later):
                continue
            seen = f"after a right answer at this shape, a case with {difference} fails ({later.verdict.message})"
            if kept := _kept_from(first, later, difference):
                yield Dependence(later.case, f"{seen}. It is the answer for the earlier call's {kept}")
            elif self._whichever_is_second_fails(tier, asked.plain.objective, difference):
                yield Dependence(later.case, f"{seen}. At a new shape and in the other order, the other one fails")

    def _whichever_is_second_fails(self, tier: Tier, objective: str, difference: str) -> bool:
        """Ask nearly the same two cases the other way round."""
        again = self._at_a_new_shape(tier, objective)
        if not again or difference not in again.variants:
            return False
        variant, plain = self._examiner.ask(again.variants[difference]), self._examiner.ask(again.plain)
        return variant.verdict.status == PASSED and _clearly_wrong(plain)


def ask_again(examiner: Examiner, failures: Sequence[Outcome]) -> Dependence | None:
    """Repeat failed cases, for a memory that no probe met: first after other calls than before, then straight away."""
    for failure in failures:
        for _ in range(2):
            if changed := _changed(failure, examiner.ask(failure.case)):
                return changed
    return None


def _changed(first: Outcome, second: Outcome) -> Dependence | None:
    """Of two answers to one case. Differences between answers that both pass do no harm."""
    statuses = first.verdict.status, second.verdict.status
    if FAILED not in statuses or DECLINED in statuses:
        return None
    if _usable(first) and _usable(second):
        assert first.comparison and second.comparison
        difference = _clear_difference(first.comparison, second.comparison.answer.loss, second.comparison.answer.grad)
    elif _usable(first) or _usable(second):
        difference = f"only one was an answer ({(second if _usable(first) else first).verdict.message})"
    else:
        return None
    return Dependence(first.case, f"the same case was asked twice, and {difference}") if difference else None


def _usable(outcome: Outcome) -> bool:
    return outcome.comparison is not None and outcome.comparison.answer.defect is None


def _clearly_wrong(outcome: Outcome) -> bool:
    """A failure near its tolerance could come and go with the shape alone."""
    if outcome.verdict.status != FAILED:
        return False
    if not (outcome.comparison and _usable(outcome)):
        return True
    return bool(_clear_difference(outcome.comparison, *outcome.comparison.model.right_answer))


def _clear_difference(comparison: Comparison, loss: float, grad: np.ndarray) -> str:
    """How the answer differs from these values, if by far more than rounding or a solver's freedom could make it."""
    answer, limits = comparison.answer, comparison.limits
    tolerances = Tolerances(comparison.answering(thresholds=None))
    if abs(answer.loss - loss) > _CLEARLY * tolerances.for_loss(abs(loss)) * max(1, abs(loss)):
        return f"the loss was {answer.loss:.9g} and then {loss:.9g}"
    largest = np.maximum(np.abs(grad), np.abs(comparison.model.right_answer[1]))
    allowed = tolerances.for_gradient(largest) + limits.rounding * largest.max()
    worst = int(np.abs(answer.grad - grad).argmax())
    if abs(answer.grad[worst] - grad[worst]) > _CLEARLY * allowed:
        return f"grad[{worst}] was {answer.grad[worst]:.9g} and then {grad[worst]:.9g}"
    return ""


def _kept_from(first: Outcome, later: Outcome, difference: str) -> str:
    """What of the first call makes the later answer right, for a memory that a new shape does not clear."""
    if not (first.comparison and later.comparison and _usable(later)) or difference not in (OTHER_SCORES, OTHER_RATE):
        return ""
    model, earlier = later.comparison.model, first.comparison.model
    if judge(first.comparison._replace(answer=later.comparison.answer)).status == PASSED:
        return "scores" if difference == OTHER_SCORES else "rate"
    if model.case.family.has_bandwidths:
        stale = later.comparison._replace(model=model.with_bandwidths(earlier.bandwidths))
        if judge(stale).status == PASSED:
            return "bandwidths"
    return ""
