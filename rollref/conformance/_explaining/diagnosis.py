"""Put a known mistake's name to failures, trying only those of each failure's own stage.

A mistake is named when failing cases pass once the reference makes it too, and when the cases that it would have
spoilt did not pass as they were.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._cases.case import code_path
from .._judging.answer import Answer
from .._judging.comparison import Comparison
from .._judging.stages import BANDWIDTHS, GRADIENT, IN_ORDER
from .._judging.verdict import FAILED, PASSED, judge, wrong_fit
from .catalogue import mistakes_in
from .catalogue.mistake import Mistake, Retrial
from .failure import Failure

Explanation = tuple[Mistake, ...]  # one mistake, or two that meet in one case
Search = Callable[[list[Failure]], Iterator[tuple[Failure, Explanation]]]
T = TypeVar("T", Failure, Comparison)

# These bound the work, so that a red run costs little more than a green one.
_SEARCHED = 10  # failures on which every mistake of their stage is tried
_SEARCHED_FOR_PAIRS = 4
_SHORTLIST = 4  # explanations that are then weighed
_WEIGHED = 32  # failures, and as many passes, that each is weighed on
_CHEAP = 700  # scores; larger cases are used only if there are no others

_LEAST_SUPPORT = 3  # failures that must pass under an explanation, if there are so many; one or two can by chance
_FAILURES_PER_PASS = 10  # a case that passed, though the mistake should have spoilt it, outweighs this many
# No case passes a loss that is this far off, even under the loose profile, whose thresholds miss by 1e-4.
_GLANCE_SHARE, _GLANCE_FLOOR = 0.01, 2e-4


class Diagnosis(NamedTuple):
    name: str
    advice: str
    ids: list[str]


def diagnose(failures: Sequence[Failure], passes: Sequence[Comparison]) -> list[Diagnosis]:
    """Each mistake that the evidence supports, with the failures that it explains. Those are placed in its stage."""
    left = [failure for failure in failures if not failure.comparison.answer.defect]
    named: list[Mistake] = []
    explained: dict[str, Explanation] = {}
    while left and (best := _best(_singles, left, passes, named) or _best(_pairs, left, passes, named)):
        named += [mistake for mistake in best if mistake not in named]
        # An established mistake also accounts for cases that could not have established it, alone or with another.
        pairs = [pair for pair in combinations(named, 2) if pair != best and set(pair) & set(best)]
        for failure in left:
            for explanation in [best, *pairs] if len(best) == 1 else [*combinations(best, 1), best, *pairs]:
                if _status(_retried(failure.comparison, explanation)) not in (FAILED, None):
                    explained[failure.case.id] = explanation
                    _place_by_name(failure, explanation)
                    break
        if not any(failure.case.id in explained for failure in left):
            break
        left = [failure for failure in left if failure.case.id not in explained]
    return _by_name(named, explained, failures)


def _by_name(named: list[Mistake], explained: dict[str, Explanation], failures: Sequence[Failure]) -> list[Diagnosis]:
    """One diagnosis for all the variants of a mistake, with its ids in the order of the run."""
    found: dict[str, Diagnosis] = {mistake.name: Diagnosis(mistake.name, mistake.advice, []) for mistake in named}
    for failure in failures:
        for name in {mistake.name for mistake in explained.get(failure.case.id, ())}:
            found[name].ids.append(failure.case.id)
    return [diagnosis for diagnosis in found.values() if diagnosis.ids]


def _place_by_name(failure: Failure, explanation: Explanation) -> None:
    """A known mistake is evidence for its stage, even if this case's error stayed within tolerance until later."""
    first = min(explanation, key=lambda mistake: IN_ORDER.index(mistake.stages[0]))
    stages = tuple(stage for stage in failure.stages if stage in first.stages) or first.stages[:1]
    if stages != failure.stages:
        failure.stages, failure.evidence = stages, f"it passes once the reference makes the mistake '{first.name}'"


def _singles(left: list[Failure]) -> Iterator[tuple[Failure, Explanation]]:
    for failure in _sample(left, _SEARCHED):
        yield from ((failure, (mistake,)) for mistake in mistakes_in(failure.stages, failure.comparison))


def _pairs(left: list[Failure]) -> Iterator[tuple[Failure, Explanation]]:
    """A mistake that makes the loss right, with a second one in the gradient."""
    before_gradient = [failure for failure in left if failure.verdict.seen_at != GRADIENT]
    for failure in _sample(before_gradient, _SEARCHED_FOR_PAIRS):
        for first in mistakes_in(failure.stages, failure.comparison):
            halfway = None if first.reads_answer else _retried(failure.comparison, (first,))
            if halfway and _loss_is_near(halfway.comparison) and judge(halfway.comparison).seen_at == GRADIENT:
                for second in mistakes_in([GRADIENT], halfway.comparison):
                    if second.name != first.name and not (first.rescales and second.rescales):
                        yield failure, (first, second)


def _best(
    search: Search, left: list[Failure], passes: Sequence[Comparison], named: list[Mistake]
) -> Explanation | None:
    """Of the explanations that `search` proposes, the one with the most support. Of equals, the first."""
    proposed: dict[Any, Explanation] = {}
    confirmations = Counter[Any]()
    for failure, explanation in search(left):
        if _confirms(_retried(failure.comparison, explanation)):
            if len(left) == 1 and not passes:  # there is nothing to weigh it against
                return explanation
            key = tuple(mistake.key for mistake in explanation)
            proposed.setdefault(key, explanation)
            confirmations[key] += 1
    shortlist = {key for key, _ in confirmations.most_common(_SHORTLIST)}
    sample = [failure.comparison for failure in _sample(left, _WEIGHED)]
    supports = [(_support(each, sample, passes, named), each) for key, each in proposed.items() if key in shortlist]
    support, best = max(supports, key=lambda pair: pair[0], default=(0, ()))
    return best if support >= min(_LEAST_SUPPORT, len(left)) else None


def _support(
    explanation: Explanation, failures: list[Comparison], passes: Sequence[Comparison], named: list[Mistake]
) -> int:
    """How many failing cases pass once the reference makes these mistakes, or 0 if the evidence is against them."""
    retrials = [(failure, _retried(failure, explanation)) for failure in failures]
    verdicts = [(failure, retrial, _status(retrial)) for failure, retrial in retrials if retrial]
    confirmed = [failure for failure, retrial, status in verdicts if status in retrial.confirming]
    if len(explanation) > 1 and not _both_are_needed(explanation, confirmed, named, min(2, len(failures))):
        return 0

    # A backend can have a code path for each family and objective, and the mistake in only some of them. Only a case
    # that passes earns it that allowance, since many mistakes look alike in an undecided one.
    any_passed = any(status == PASSED for _, _, status in verdicts)
    paths = {_path(failure) for failure in (confirmed if any_passed else failures)}
    still_failing = [failure for failure, _, status in verdicts if status == FAILED and _path(failure) in paths]
    odds = max(mistake.odds or 0 for mistake in explanation)
    if not odds:  # a definite mistake answers only for the cases in which it would matter
        still_failing = [failure for failure in still_failing if _would_fail(failure, explanation)]
    if len(confirmed) < max(odds, 1) * len(still_failing):
        return 0

    on_those_paths = _sample((passed for passed in passes if _path(passed) in paths), _WEIGHED)
    should_have_failed = sum(_status(_retried(passed, explanation)) == FAILED for passed in on_those_paths)
    return len(confirmed) if len(confirmed) > _FAILURES_PER_PASS * should_have_failed else 0


def _both_are_needed(pair: Explanation, confirmed: list[Comparison], named: list[Mistake], least: int) -> bool:
    """Whether the pair is news, and at least so many cases pass under both mistakes and under neither alone."""
    if all(mistake in named for mistake in pair):
        return False
    alone = [any(_confirms(_retried(failure, (mistake,))) for mistake in pair) for failure in confirmed]
    return alone.count(False) >= least


def _retried(comparison: Comparison, explanation: Explanation) -> Retrial | None:
    """The comparison with these mistakes allowed for. None if one of them cannot arise in this case."""
    retrial = Retrial(comparison)
    with suppress(ValueError):  # a mistake can take a bandwidth or a fit beyond rollref's limits
        for mistake in sorted(explanation, key=lambda mistake: mistake.reads_answer):
            # A mistake in a later stage was made with the backend's own bandwidths.
            given = retrial.comparison if BANDWIDTHS in mistake.stages else _given_own_bandwidths(retrial.comparison)
            if not (found := mistake.retrial(given)):
                return None
            retrial = found
        return retrial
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


def _would_fail(comparison: Comparison, explanation: Explanation) -> bool:
    """Whether the mistake matters in this case at all: whether a right answer would fail, were it allowed for."""
    right = comparison._replace(answer=Answer(*comparison.model.exact))
    return _status(_retried(right, explanation)) == FAILED


def _path(comparison: Comparison) -> tuple[Any, ...]:
    return code_path(comparison.model.case.family), comparison.model.case.objective


def _sample(items: Iterable[T], most: int) -> list[T]:
    """Cheap ones, evenly from the first to the last."""
    every = list(items)
    cheap = [item for item in every if _size(item) <= _CHEAP] or every
    if len(cheap) <= most:
        return cheap
    return [cheap[i * len(cheap) // most] for i in range(most)]


def _size(item: Failure | Comparison) -> int:
    return (item.comparison if isinstance(item, Failure) else item).answer.grad.size
