"""Find each failure's first wrong stage, where the backend hides its bandwidths or its thresholds.

A failure starts with every stage that could have caused it. Only evidence narrows that, and what evidence cannot
settle stays open.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from .._cases.case import Case, code_path, family_tags
from .._judging.asking import Outcome
from .._judging.stages import BANDWIDTHS, GRADIENT, LOSS, THRESHOLDS
from .failure import Failure
from .recovery import can_recover, recover

_SAMPLE = 3  # recoveries in each group of like failures, of which most must agree
_ESTABLISHED = 3  # failures that show a stage to be wrong; one or two could be a coincidence
_ESTABLISHED_SHARE = 0.1  # and so could this share of a family's: in some batches one stage can mimic another
# A threshold or a bandwidth that is off by some share of a width changes the gradient by about that share, and the
# loss by that share of its change over a width. Effects this far out of step have another cause.
_OUT_OF_STEP = 100

_BY_THE_LOSS = "the loss is right, and an earlier error large enough for this gradient would usually show there"
_BY_PINNED_CASES = "the same kinds of case pass when the bandwidths are given"
_BY_OTHER_FAILURES = "other failures show that this stage is wrong, and none shows that of another stage that could be"


def place(failures: Sequence[Failure], outcomes: Sequence[Outcome]) -> None:
    """Narrow the failures' stages, by the strongest evidence first. `outcomes` are all of the run's."""
    _by_recovery(failures)
    for failure in failures:
        if failure.verdict.seen_at == GRADIENT and GRADIENT in failure.stages:
            _by_the_loss(failure)
    _by_other_failures(failures)
    _by_pinned_cases(failures, outcomes)
    _by_other_failures(failures)


def settle(failures: Sequence[Failure]) -> None:
    """Once nothing more can be learnt, take as right what nothing has shown to be wrong and no output could clear.

    That is a bandwidth which the case gave, and a loss within its tolerance.
    """
    for failure in failures:
        if not failure.placed and failure.case.family.bandwidth_rule == "given":
            failure.rule_out(BANDWIDTHS)
        if not failure.placed and failure.verdict.seen_at == GRADIENT:
            failure.rule_out(LOSS)


def _by_recovery(failures: Sequence[Failure]) -> None:
    """Recover the hidden stages in a few of each group of like failures, and place the group where they agree."""
    groups: dict[Any, list[Failure]] = defaultdict(list)
    for failure in failures:
        if not failure.placed:
            one_rate = failure.comparison.model.rates.size == 1  # only then can a hidden threshold be recovered
            groups[code_path(failure.case.family), one_rate, failure.stages].append(failure)
    for (*_, stages), group in groups.items():
        # In a smooth batch the stages are easiest to tell apart, and in a small one soonest.
        plainest = sorted(group, key=lambda failure: ("smooth" not in failure.case.tags, failure.case.scores.size))
        sample = list(islice((failure for failure in plainest if can_recover(failure.comparison)), _SAMPLE))
        found = [recover(failure.comparison, stages) for failure in sample]
        for stage, count in Counter(recoveries[0].stage for recoveries in found if len(recoveries) == 1).items():
            for failure in group if 2 * count > len(sample) else ():
                failure.place(stage, "cases like it are right but for this stage")


def _by_the_loss(failure: Failure) -> None:
    """For a wrong gradient beside a loss that passed: would that loss have shown an earlier error of this size?"""
    if failure.placed and failure.comparison.answer.defect:
        return
    comparison = failure.comparison.at_own_bandwidths()
    model, (loss, grad) = comparison.model, comparison.wanted()
    error = np.fmin(np.abs(comparison.answer.grad - grad).max() / np.abs(grad).max(), 1.0)  # NaN counts as 1
    loss_over_a_width = model.densities(comparison.thresholds).sum() / model.divisor * model.narrowest
    if error * loss_over_a_width > _OUT_OF_STEP * failure.verdict.loss_budget:
        failure.place(GRADIENT, "" if failure.placed else _BY_THE_LOSS)
    elif error * loss < _OUT_OF_STEP * failure.verdict.loss_budget:
        # The loss could be as wrong as the gradient, and be too small to show it.
        failure.stages = (*failure.stages[:-1], LOSS, GRADIENT)


def _by_other_failures(failures: Sequence[Failure]) -> None:
    """One mistake is likelier than two. So if just one of a failure's stages is wrong in its family, take it."""
    placed = Counter((failure.case.family.name, failure.stages[0]) for failure in failures if failure.placed)
    totals = Counter(failure.case.family.name for failure in failures if failure.placed)
    for failure in failures:
        family = failure.case.family.name
        enough = max(_ESTABLISHED, _ESTABLISHED_SHARE * totals[family])
        known = [stage for stage in failure.stages if placed[family, stage] >= enough]
        if not failure.placed and len(known) == 1:
            failure.place(known[0], _BY_OTHER_FAILURES)


def _by_pinned_cases(failures: Sequence[Failure], outcomes: Sequence[Outcome]) -> None:
    """Cases that give the bandwidths are a control for those that leave them to a rule."""
    controls = [outcome for outcome in outcomes if outcome.comparison and outcome.case.family.bandwidth_rule == "given"]
    spoilt = {outcome.case.objective for outcome in controls if outcome.verdict.seen_at not in (None, GRADIENT)}
    passed = {kind for outcome in controls if outcome.case.objective not in spoilt for kind in _kinds(outcome.case)}
    later = sum(
        failure.stages in ((THRESHOLDS,), (LOSS,)) for failure in failures if failure.case.family.has_bandwidths
    )
    if later >= _ESTABLISHED and not spoilt:
        return  # a later stage is wrong under rules alone, so the control does not isolate the bandwidths
    for failure in failures:
        under_a_rule = failure.case.family.bandwidth_rule not in (None, "given")
        is_open = BANDWIDTHS in failure.stages and not failure.placed and failure.verdict.seen_at != GRADIENT
        if under_a_rule and is_open and _kinds(failure.case) <= passed:
            failure.place(BANDWIDTHS, _BY_PINNED_CASES)


def _kinds(case: Case) -> set[tuple[str, str]]:
    """The objective, with each trait of the batch."""
    traits = set(case.tags) - {*family_tags(case.family), "generated", "declared"}
    return {(case.objective, trait) for trait in traits}
