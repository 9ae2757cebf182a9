"""Call a framework's loss as a training loop does, and not only in the gentlest way.

A case is first asked plainly. Some that pass are asked again with one thing changed, so a new failure is that thing's.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from .._cases.case import code_path, sample
from .asking import Examiner, Outcome
from .verdict import FAILED, PASSED

_FROM_EACH_GROUP = 2  # passed cases, for each family and objective: each may have a kernel of its own


def ask_in_harder_ways(examiner: Examiner, outcomes: list[Outcome]) -> list[Outcome]:
    """The outcomes, in which a pass that does not survive a harder call has become a failure."""
    groups: dict[Any, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.verdict.status == PASSED and outcome.harder_calls:
            groups[code_path(outcome.case.family), outcome.case.objective].append(outcome)
    chosen = [each for group in groups.values() for each in sample(group, _FROM_EACH_GROUP, lambda o: o.case)]
    # The order alternates, so that a kernel that fails in both ways is told of both.
    changed = {plain.case.id: _survivor(examiner, plain, turn % 2) for turn, plain in enumerate(chosen)}
    return [changed.get(outcome.case.id, outcome) for outcome in outcomes]


def _survivor(examiner: Examiner, plain: Outcome, backwards: int) -> Outcome:
    for way in plain.harder_calls[:: -1 if backwards else 1]:
        verdict = examiner.ask(replace(plain.case, tags=(*plain.case.tags, way))).verdict
        if verdict.status == FAILED:
            message = f"it passes when called plainly, but not with {way}: {verdict.message}"
            return Outcome(plain.case, verdict._replace(message=message), needs=way)
    return plain
