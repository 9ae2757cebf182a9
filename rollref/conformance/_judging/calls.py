"""Call a framework's loss as a training loop does, and not only in the gentlest way.

A case is first asked plainly. Some that pass are asked again with one thing changed, so a new failure is that thing's.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

from .._cases.case import code_path, sample
from .._cases.sizes import SIZE_CLASSES
from .asking import Examiner, Outcome
from .verdict import FAILED, PASSED

_FROM_EACH_GROUP = 2  # passed cases, for each family and objective: each may have a kernel of its own
# So may each range of sizes. The largest passed case up to each of these is asked too.
_SIZE_LIMITS = *SIZE_CLASSES[:2], math.inf


def ask_in_harder_ways(examiner: Examiner, outcomes: list[Outcome]) -> list[Outcome]:
    """The outcomes, in which a pass that does not survive a harder call has become a failure."""
    groups: dict[Any, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.verdict.status == PASSED and outcome.harder_calls:
            groups[code_path(outcome.case.family), outcome.case.objective].append(outcome)
    chosen = [each for group in groups.values() for each in _of_all_sizes(group)]
    # The order rotates, so that a kernel that fails in several ways is told of each.
    changed = {plain.case.id: _survivor(examiner, plain, turn) for turn, plain in enumerate(chosen)}
    return [changed.get(outcome.case.id, outcome) for outcome in outcomes]


def _of_all_sizes(group: list[Outcome]) -> list[Outcome]:
    chosen = sample(group, _FROM_EACH_GROUP, lambda outcome: outcome.case)
    by_size = sorted(group, key=lambda outcome: outcome.case.scores.size)
    for limit in _SIZE_LIMITS:
        chosen += [outcome for outcome in by_size if outcome.case.scores.size <= limit][-1:]
    return list({outcome.case.id: outcome for outcome in chosen}.values())


def _survivor(examiner: Examiner, plain: Outcome, turn: int) -> Outcome:
    first = turn % len(plain.harder_calls)
    for way in plain.harder_calls[first:] + plain.harder_calls[:first]:
        verdict = examiner.ask(replace(plain.case, tags=(*plain.case.tags, way))).verdict
        if verdict.status == FAILED:
            message = f"it passes when called plainly, but not with {way}: {verdict.message}"
            return Outcome(plain.case, verdict._replace(message=message), needs=way)
    return plain
