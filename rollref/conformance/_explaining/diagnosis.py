"""Put a known mistake's name to failures, trying only those of each failure's own stage.

A mistake is named when failing cases pass once the reference makes it too, and when the cases that it would have
spoilt did not pass as they were.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._cases.case import code_path, sample
from .._judging.answer import Answer
from .._judging.comparison import Comparison
from .._judging.stages import BANDWIDTHS
from .._judging.verdict import FAILED, PASSED, judge, wrong_fit
from .catalogue import mistakes_in
from .catalogue.mistake import Mistake, Retrial
from .failure import Failure

# These bound the work, so that a red run costs little more than a green one.
_SEARCHED = 10  # failures on which every mistake of their stage is tried
_SHORTLIST = 4  # mistakes that are then weighed
_WEIGHED = 32  # failures, and as many passes, that each is weighed on

_LEAST_SUPPORT = 3  # failures that must pass under a mistake, if there are so many; one or two can by chance
_FAILURES_PER_PASS = 10  # a case that passed, though the mistake should have spoilt it, outweighs this many
# No case passes a loss that is this far off, even under the loose profile, whose thresholds miss by 1e-4.
_GLANCE_SHARE, _GLANCE_FLOOR = 0.01, 2e-4


def diagnose(failures: Sequence[Failure], passes: Sequence[Comparison]) -> None:
    """Give each failure the mistake that the evidence supports, if there is one, and place it in that one's stage."""
    left = [failure for failure in failures if not failure.comparison.answer.defect]
    while left and (best := _best(left, passes)):
        # An established mistake also accounts for cases that could not have established it.
        for failure in left:
            if _status(_retried(failure.comparison, best)) not in (FAILED, None):
                _name(failure, best)
        left = [failure for failure in left if not failure.mistake]


def _name(failure: Failure, mistake: Mistake) -> None:
    """A known mistake is evidence for its stage, even if this case's error stayed within tolerance until later."""
    failure.mistake = mistake
    stages = tuple(stage for stage in failure.stages if stage in mistake.stages) or mistake.stages[:1]
    if stages != failure.stages:
        failure.stages, failure.evidence = stages, f"it passes once the reference makes the mistake '{mistake.name}'"


def _best(left: list[Failure], passes: Sequence[Comparison]) -> Mistake | None:
    """The mistake with the most support. Of equals, the first."""
    proposed: dict[Any, Mistake] = {}
    confirmations = Counter[Any]()
    for failure in sample(left, _SEARCHED, lambda failure: failure.case):
        for mistake in mistakes_in(failure.stages, failure.comparison):
            refutable = len(left) >= _LEAST_SUPPORT or not mistake.fits_any_case
            if refutable and _confirms(_retried(failure.comparison, mistake)):
                if len(left) == 1 and not passes:  # there is nothing to weigh it against
                    return mistake
                proposed.setdefault(mistake.key, mistake)
                confirmations[mistake.key] += 1
    shortlist = {key for key, _ in confirmations.most_common(_SHORTLIST)}
    weighed = [failure.comparison for failure in sample(left, _WEIGHED, lambda failure: failure.case)]
    supports = [(_support(each, weighed, passes), each) for key, each in proposed.items() if key in shortlist]
    support, best = max(supports, key=lambda pair: pair[0], default=(0, None))
    return best if support >= min(_LEAST_SUPPORT, len(left)) else None


def _support(mistake: Mistake, failures: list[Comparison], passes: Sequence[Comparison]) -> int:
    """How many failing cases pass once the reference makes this mistake, or 0 if the evidence is against it."""
    retrials = [(failure, _retried(failure, mistake)) for failure in failures]
    verdicts = [(failure, retrial, _status(retrial)) for failure, retrial in retrials if retrial]
    confirmed = [failure for failure, retrial, status in verdicts if status in retrial.confirming]

    # A backend can have a code path for each family and objective, and the mistake in only some of them. Only a case
    # that passes earns it that allowance, since many mistakes look alike in an undecided one.
    any_passed = any(status == PASSED for _, _, status in verdicts)
    paths = {_path(failure) for failure in (confirmed if any_passed else failures)}
    still_failing = [failure for failure, _, status in verdicts if status == FAILED and _path(failure) in paths]
    if not mistake.odds:  # a definite mistake answers only for the cases in which it would matter
        still_failing = [failure for failure in still_failing if _would_fail(failure, mistake)]
    if len(confirmed) < (mistake.odds or 1) * len(still_failing):
        return 0

    on_those_paths = sample([each for each in passes if _path(each) in paths], _WEIGHED, lambda each: each.model.case)
    should_have_failed = sum(_status(_retried(passed, mistake)) == FAILED for passed in on_those_paths)
    return len(confirmed) if len(confirmed) > _FAILURES_PER_PASS * should_have_failed else 0


def _retried(comparison: Comparison, mistake: Mistake) -> Retrial | None:
    """The comparison with this mistake allowed for. None if it cannot arise in this case."""
    with suppress(ValueError):  # a mistake can take a bandwidth or a fit beyond rollref's limits
        # A mistake in a later stage was made with the backend's own bandwidths.
        return mistake.retrial(comparison if BANDWIDTHS in mistake.stages else _given_own_bandwidths(comparison))
    return None


def _given_own_bandwidths(comparison: Comparison) -> Comparison:
    """Unless they are wrong, which no mistake in a later stage can excuse."""
    if comparison.answer.fitted is None or wrong_fit(comparison):
        return comparison
    return comparison.at_own_bandwidths()


def _status(retrial: Retrial | None) -> str | None:
    return judge(retrial.comparison).status if retrial else None


def _confirms(retrial: Retrial | None) -> bool:
    """Whether the case comes out as the mistake predicts. A glance spares most full verdicts."""
    if not retrial or not retrial.confirming:
        return False
    comparison = retrial.comparison
    if retrial.confirming == (PASSED,):
        if not _loss_is_near(comparison):
            return False
        grad, share = comparison.wanted()[1], comparison.limits.widest_budget + comparison.limits.rounding
        if not np.abs(comparison.answer.grad - grad).max() <= share * np.abs(grad).max():
            return False
    return judge(comparison).status in retrial.confirming


def _loss_is_near(comparison: Comparison) -> bool:
    loss = comparison.model.losses(comparison.thresholds).sum()
    return bool(abs(comparison.answer.loss - loss) <= _GLANCE_SHARE * loss + _GLANCE_FLOOR)


def _would_fail(comparison: Comparison, mistake: Mistake) -> bool:
    """Whether the mistake matters in this case at all: whether a right answer would fail, were it allowed for."""
    right = comparison._replace(answer=Answer(*comparison.model.exact))
    return _status(_retried(right, mistake)) == FAILED


def _path(comparison: Comparison) -> tuple[Any, ...]:
    return code_path(comparison.model.case.family), comparison.model.case.objective
