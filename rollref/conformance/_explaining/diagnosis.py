"""Put a known mistake's name to failures, trying only those of each failure's own stage.

A mistake is named when failing cases pass once the reference makes it too, and when the cases that it would have
spoilt did not pass as they were.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._cases.case import code_path, sample
from .._judging.answer import BANDWIDTHS, Answer
from .._judging.comparison import Comparison
from .._judging.reference import Reference
from .._judging.verdict import FAILED, PASSED, judge, wrong_fit
from .catalogue import mistakes_in
from .catalogue.mistake import Mistake
from .placement import Failure

# These bound the work, so that a red run costs little more than a green one.
_SEARCHED = 10  # failures on which every mistake of their stage is tried
_SHORTLIST = 4  # mistakes that are then weighed
_WEIGHED = 32  # failures, and as many passes, that each is weighed on

_LEAST_SUPPORT = 3  # failures that must pass under a mistake, if there are so many; one or two can by chance
_FAILURES_PER_PASS = 10  # a case that passed, though the mistake should have spoilt it, outweighs this many


def diagnose(failures: Sequence[Failure], passes: Sequence[Comparison]) -> None:
    """Give each failure the mistake that the evidence supports, if there is one, and place it in that one's stage."""
    left = [failure for failure in failures if not failure.comparison.answer.defect]
    while left and (best := _best(left, passes, least=min(_LEAST_SUPPORT, len(failures)))):
        # An established mistake also accounts for cases that could not have established it. And it is evidence for its
        # stage, even where the error stayed within tolerance until a later one.
        for failure in left:
            if _status(failure.comparison, best) not in (FAILED, None):
                failure.mistake = best
                failure.stages = tuple(stage for stage in failure.stages if stage in best.stages) or best.stages[:1]
        left = [failure for failure in left if not failure.mistake]


def _best(left: list[Failure], passes: Sequence[Comparison], least: int) -> Mistake | None:
    """The mistake with the most support, if that reaches `least`. Of equals, the first."""
    proposed: dict[tuple[str, str], Mistake] = {}
    confirmations = Counter[tuple[str, str]]()
    for failure in sample(left, _SEARCHED, lambda failure: failure.case):
        for mistake in mistakes_in(failure.stages, failure.comparison):
            refutable = least == _LEAST_SUPPORT or not mistake.fits_by_chance
            if refutable and _confirms(failure.comparison, mistake):
                proposed.setdefault((mistake.name, mistake.variant), mistake)
                confirmations[mistake.name, mistake.variant] += 1
    shortlist = {key for key, _ in confirmations.most_common(_SHORTLIST)}
    weighed = [failure.comparison for failure in sample(left, _WEIGHED, lambda failure: failure.case)]
    supports = [(_support(each, weighed, passes), each) for key, each in proposed.items() if key in shortlist]
    support, best = max(supports, key=lambda pair: pair[0], default=(0, None))
    return best if support >= least else None


def _support(mistake: Mistake, failures: list[Comparison], passes: Sequence[Comparison]) -> int:
    """How many failing cases confirm this mistake, or 0 if the evidence is against it."""
    statuses = [(failure, _status(failure, mistake)) for failure in failures]
    # A backend can have a code path for each family and objective, and the mistake in only some of them. Only a case
    # that passes earns it that allowance, since many mistakes look alike in an undecided one.
    passing = [failure for failure, status in statuses if status == PASSED]
    cases = [failure.model.case for failure in passing or failures]
    families, objectives = {code_path(case.family) for case in cases}, {case.objective for case in cases}

    def on_those_paths(each: Comparison) -> bool:
        return code_path(each.model.case.family) in families and each.model.case.objective in objectives

    confirmed = sum(status in mistake.confirming for _, status in statuses)
    still_failing = [failure for failure, status in statuses if status == FAILED and on_those_paths(failure)]
    if not mistake.odds:  # a definite mistake answers only for the cases in which it would spoil a right answer
        right = [each._replace(answer=Answer(*each.model.right_answer)) for each in still_failing]
        still_failing = [each for each in right if _status(each, mistake) == FAILED]
    if confirmed < (mistake.odds or 1) * len(still_failing):
        return 0
    witnesses = sample(list(filter(on_those_paths, passes)), _WEIGHED, lambda each: each.model.case)
    should_have_failed = sum(_status(passed, mistake) == FAILED for passed in witnesses)
    return confirmed if confirmed > _FAILURES_PER_PASS * should_have_failed else 0


def _retried(comparison: Comparison, mistake: Mistake) -> Comparison | None:
    """The comparison that a backend with this mistake, and no other, would pass. None if it cannot arise here."""
    if mistake.kde_only and not comparison.model.case.family.has_bandwidths:
        return None
    with suppress(ValueError):  # a mistake can take a bandwidth or a fit beyond rollref's limits
        # A mistake in a later stage was made with the backend's own bandwidths, though it cannot excuse wrong ones.
        if BANDWIDTHS not in mistake.stages and not wrong_fit(comparison):
            comparison = comparison.at_own_bandwidths()
        allowance = mistake.allow_for(comparison)
        return comparison._replace(model=allowance) if isinstance(allowance, Reference) else allowance
    return None


def _status(comparison: Comparison, mistake: Mistake) -> str | None:
    retried = _retried(comparison, mistake)
    return judge(retried).status if retried else None


def _confirms(comparison: Comparison, mistake: Mistake) -> bool:
    """Whether a failed case comes out as the mistake predicts. A glance at the gradient spares most full verdicts."""
    if not (retried := _retried(comparison, mistake)):
        return False
    if not mistake.far_out:
        grad, share = retried.wanted()[1], retried.limits.widest_budget + retried.limits.rounding
        if not np.abs(retried.answer.grad - grad).max() <= share * np.abs(grad).max():
            return False
    return judge(retried).status in mistake.confirming
