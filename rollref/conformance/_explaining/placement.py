"""Find each failure's first wrong stage, where the backend hides its bandwidths or its thresholds.

A failure starts with every stage that could have caused it. Only evidence narrows that, and what evidence cannot
settle stays open. This is the evidence, the strongest first:

1. A search finds the two bandwidths, or the one threshold, under which the whole answer is right.
2. A right loss beside a badly wrong gradient points to the gradient, since an earlier error would usually show in both.
3. If other failures show that just one of the possible stages is wrong in that family, it is that one.
4. If an objective's loss is right with given bandwidths and wrong under a rule, it is the bandwidths.
5. If a known mistake makes the case pass, it is that mistake's stage.

Such evidence can misplace a few failures, so there are two safeguards. In a run of 50 cases or more, a hidden stage
needs at least five failures, or they are left open. And if a stage has under a tenth of all failures, and all of those
were inferred, the report counts them without giving advice on them.

`diagnosis` then names a known mistake if the failures pass against a reference that makes it, and no case that it would
have spoilt has passed. Some mistakes, such as missed rates or an arbitrary factor, resemble many other errors, so they
need three failures.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .._cases.case import Case, code_path
from .._judging.answer import BANDWIDTHS, GRADIENT, before
from .._judging.asking import Outcome
from .._judging.comparison import Comparison
from .._judging.verdict import Verdict
from .catalogue.mistake import Mistake
from .recovery import can_recover, recover

_SAMPLE = 3  # recoveries in each group of like failures, of which most must agree
_ESTABLISHED = 3  # failures that show a stage to be wrong; one or two could be a coincidence
_ESTABLISHED_SHARE = 0.1  # and so could this share of a family's: in some batches one stage can mimic another
_CONVINCING = 5  # failures inferred into a hidden stage. Two free bandwidths can fit a few answers to tiny batches.
# A threshold or a bandwidth that is off by some share of a width changes the gradient by about that share, and the
# loss by that share of its change over a width. Effects this far out of step have another cause.
_OUT_OF_STEP = 100


@dataclass
class Failure:
    """`stages` are those that can still be the first wrong one, in order. Evidence narrows them."""

    case: Case
    verdict: Verdict
    comparison: Comparison
    stages: tuple[str, ...] = ()
    mistake: Mistake | None = None  # the known one that explains it

    def __post_init__(self) -> None:
        self.reopen()

    def reopen(self) -> None:
        seen_at, answer = str(self.verdict.seen_at), self.comparison.answer
        malformed = answer.defect and answer.defect.stage == seen_at and not answer.defect.computed
        hidden = [] if malformed else [stage for stage in before(seen_at) if stage in answer.hidden]
        self.stages = (*hidden, seen_at)

    @property
    def placed(self) -> bool:
        return len(self.stages) == 1

    @property
    def inferred(self) -> bool:
        """Whether its stage rests on indirect evidence alone: an earlier one is hidden, and no known mistake fits."""
        return not self.mistake and bool(set(before(str(self.verdict.seen_at))) & set(self.comparison.answer.hidden))


def place(failures: Sequence[Failure], outcomes: Sequence[Outcome]) -> None:
    """Narrow the failures' stages, by the strongest evidence first. `outcomes` are all of the run's."""
    _by_recovery(failures)
    for failure in failures:
        if failure.verdict.seen_at == GRADIENT and not failure.placed:
            _by_the_loss(failure)
    _by_other_failures(failures)
    _by_pinned_cases(failures, outcomes)


def settle(failures: Sequence[Failure], asked: int) -> None:
    """Once nothing more can be learnt, reopen what rests on too little, and take as right the bandwidths a case gave.

    `asked` is the number of cases. A few inferences are enough only where they are much of the run.
    """
    placed = Counter(failure.stages[0] for failure in failures if failure.placed)
    for failure in failures:
        hidden = failure.placed and failure.stages[0] != failure.verdict.seen_at
        if hidden and failure.inferred and placed[failure.stages[0]] < min(_CONVINCING, _ESTABLISHED_SHARE * asked):
            failure.reopen()
    for failure in failures:
        if not failure.placed and failure.case.family.bandwidth_rule == "given":
            failure.stages = tuple(stage for stage in failure.stages if stage != BANDWIDTHS)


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
                failure.stages = (stage,)


def _by_the_loss(failure: Failure) -> None:
    """For a wrong gradient beside a loss that passed: would that loss have shown an earlier error of this size?"""
    comparison = failure.comparison.at_own_bandwidths()
    model, grad = comparison.model, comparison.wanted()[1]
    error = np.fmin(np.abs(comparison.answer.grad - grad).max() / np.abs(grad).max(), 1.0)  # NaN counts as 1
    loss_over_a_width = model.densities(comparison.thresholds).sum() / model.divisor * model.narrowest
    if error * loss_over_a_width > _OUT_OF_STEP * failure.verdict.loss_budget:
        failure.stages = (GRADIENT,)


def _by_other_failures(failures: Sequence[Failure]) -> None:
    """One mistake is likelier than two. So if just one of a failure's stages is wrong in its family, take it."""
    placed = Counter((failure.case.family.name, failure.stages[0]) for failure in failures if failure.placed)
    totals = Counter(failure.case.family.name for failure in failures if failure.placed)
    for failure in failures:
        family = failure.case.family.name
        enough = max(_ESTABLISHED, _ESTABLISHED_SHARE * totals[family])
        known = [stage for stage in failure.stages if placed[family, stage] >= enough]
        if len(known) == 1:
            failure.stages = (known[0],)


def _by_pinned_cases(failures: Sequence[Failure], outcomes: Sequence[Outcome]) -> None:
    """Cases that give the bandwidths are a control for those that leave them to a rule, objective by objective."""
    controls = [outcome for outcome in outcomes if outcome.comparison and outcome.case.family.bandwidth_rule == "given"]
    spoilt = {outcome.case.objective for outcome in controls if outcome.verdict.seen_at not in (None, GRADIENT)}
    cleared = {outcome.case.objective for outcome in controls} - spoilt
    for failure in failures:
        under_a_rule = failure.case.family.bandwidth_rule not in (None, "given")
        is_open = BANDWIDTHS in failure.stages and failure.verdict.seen_at != GRADIENT
        if under_a_rule and is_open and failure.case.objective in cleared:
            failure.stages = (BANDWIDTHS,)
