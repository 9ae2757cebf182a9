"""Make a failing case plain, one factor at a time, to learn what its failure needs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._cases.case import Case, answered, batch_name
from .._cases.recipes import Recipe
from .._cases.simplified import CLASS_NAMES, PLAIN, STEPS, Step, suffix
from .._cases.suite import Suite
from .._judging.asking import Examiner, Outcome
from .._judging.verdict import DECLINED, FAILED

_ROUNDS = 3  # one simplification can make room for an earlier one
_STARTS = 5  # a failure near its tolerance comes and goes with every factor, so try a few and keep the clearest
_CHEAP = 700  # scores; a larger case is a start only if there is no other
_SHARE_OF_CALLS = 0.125  # no new start is tried once the backend has been called this much more often than for the run
_JUST_PAST = 1.05  # the first few scores past a buffer's end may matter too little to show


class Simplest(NamedTuple):
    outcome: Outcome
    needs: list[str]  # what was left in the case, because the failure went away without it


def simplest_failure(examiner: Examiner, suite: Suite, failed: Sequence[Case]) -> Simplest | None:
    """The simplest failing case to be had from these. Only generated ones can be simplified."""
    recipes = suite.recipes() if failed else {}
    starts = sorted((recipes[name] for name in map(batch_name, failed) if name in recipes), key=_size)
    starts = [recipe for recipe in starts if _size(recipe) <= _CHEAP] or starts[:1]
    found, last_call = [], examiner.calls * (1 + _SHARE_OF_CALLS)
    for start in starts[:: 1 + len(starts) // _STARTS]:
        found.append(_Search(examiner, suite, start).run())
        if examiner.calls > last_call or not found[-1][1]:
            break
    if not found:
        return None
    case, needs = min(found, key=lambda pair: (len(pair[1]), pair[0].scores.size))
    with_answer = answered(case)
    if not with_answer or (outcome := examiner.ask(with_answer)).verdict.status != FAILED:
        return None
    return Simplest(outcome, needs)


def _size(recipe: Recipe) -> int:
    return sum(recipe.sizes)


class _Search:
    """Keeps every change to the recipe under which the backend still fails."""

    def __init__(self, examiner: Examiner, suite: Suite, recipe: Recipe):
        self._examiner, self._suite, self._recipe = examiner, suite, recipe
        self._statuses: dict[str, str] = {}  # by a recipe's repr, since a user's own rule need not be hashable
        self._steps_taken = 0  # a bit for each

    def run(self) -> tuple[Case, list[str]]:
        for _ in range(_ROUNDS):
            before = self._recipe
            needed = [step for bit, step in enumerate(STEPS) if self._ends_the_failure(step, bit)]
            sizes_needed = [self._resize(k) for k in (0, 1)]
            if self._recipe == before:
                break
        recipe = self._recipe
        case = self._suite.build(recipe, suffix(self._steps_taken, recipe))
        needs = sizes_needed + [step.needs(recipe, case) for step in needed if step.take(recipe) != recipe]
        return case, [need for need in needs if need]

    def _status(self, recipe: Recipe) -> str:
        key = repr(recipe)
        if key not in self._statuses:
            allowed = recipe.objective in self._suite.objectives and self._suite.admits(_size(recipe))
            case = answered(self._suite.build(recipe)) if allowed else None
            self._statuses[key] = self._examiner.ask(case).verdict.status if case else DECLINED
        return self._statuses[key]

    def _ends_the_failure(self, step: Step, bit: int) -> bool:
        """Try the step, and keep it if the case still fails."""
        plainer = step.take(self._recipe)
        if plainer == self._recipe or (step.alters_family and self._suite.families is not None):
            return False
        status = self._status(plainer)
        if status == FAILED:
            self._recipe = plainer
            self._steps_taken |= 1 << bit
        return status not in (FAILED, DECLINED)

    def _resize(self, k: int) -> str:
        """Bisect class k's size towards the plain one. Returns what the failure needs of it, if anything."""
        start, name = self._recipe, CLASS_NAMES[k]

        def sized(n: int) -> Recipe:
            return start._replace(sizes=(start.sizes[0], n) if k else (n, start.sizes[1]))

        failing, passing = start.sizes[k], PLAIN.sizes[k]
        if failing == passing or self._status(sized(passing)) == FAILED:
            self._recipe = sized(passing)
            return ""
        if self._status(sized(passing)) == DECLINED:
            return ""
        while abs(failing - passing) > 1:
            middle = (failing + passing) // 2
            if self._status(sized(middle)) == FAILED:
                failing = middle
            else:
                passing = middle
        self._recipe = sized(failing)
        if failing < passing:
            return f"fewer than {passing} {name}" if failing > 1 else f"a single {name.removesuffix('s')}"
        power_of_two = 2 ** int(math.log2(passing))
        return f"more than {power_of_two if passing < _JUST_PAST * power_of_two else passing:,} {name}"
