"""Take a backend through a run: probe it for state, judge its answers, and explain its failures."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ._cases.case import Case, sample
from ._cases.suite import Suite
from ._explaining import guidance
from ._explaining.coverage import needs, untested
from ._explaining.diagnosis import diagnose
from ._explaining.placement import Failure, place, settle
from ._judging.answer import IN_ORDER, STATE
from ._judging.asking import Backend, Examiner, Outcome, forgiven
from ._judging.calls import ask_in_harder_ways
from ._judging.reference import reference
from ._judging.state import Dependence, StateProbes, ask_again
from ._judging.verdict import DECLINED, FAILED, PASSED, UNDECIDED
from ._precision import precision
from ._report import Report, counts, no_stages

LOG = logging.getLogger("rollref.conformance")
_LOG_EVERY = 5.0  # seconds
_ASKED_AGAIN = 8  # failures; a memory that matters shows in most of them
_STRAGGLERS = 0.1  # of the failures; about so many can be inferred into a wrong stage
_FORGAVE = (
    "This profile forgave {} cases that fail under 'strict'. It lets thresholds miss their rates by 1e-4, whatever the "
    "cause, which can move a gradient by several percent. Use it only to match the thesis's own code."
)


def run(
    backend: Backend,
    cases: list[Case],
    dtype: Any,
    profile: str,
    suite: Suite | None = None,
    expected_failures: Sequence[re.Pattern[str]] = (),
    *,
    live: bool = False,
) -> Report:
    """`suite` is where the cases came from. A `live` backend can be asked more of it, which recorded answers cannot."""
    limits = precision(dtype, profile)
    examiner = Examiner(backend, limits)
    dependence, probed = None, False
    if live and suite and suite.generated and len(cases) > 1:  # whoever asks one case wants to see just that call
        probes = StateProbes(examiner, suite)
        dependence, probed = probes.find(cases), probes.answered

    outcomes = ask_in_harder_ways(examiner, _ask_all(examiner, cases))
    report = _counted(outcomes, limits.dtype, profile, expected_failures)
    if len(cases) > 1:
        report = replace(report, untested=_untested(outcomes, suite, probed))
    failed = [outcome for outcome in _having(outcomes, FAILED) if outcome.case.id not in report.expected_failures]
    if failed:
        LOG.info("%s; looking for the cause", counts(report))
    by_call = [outcome for outcome in failed if outcome.needs]
    failed = [outcome for outcome in failed if not outcome.needs]
    if live and not dependence:
        dependence = ask_again(examiner, sample(failed, _ASKED_AGAIN, lambda outcome: outcome.case))

    if dependence:
        report = _blaming_state(report, dependence)
    elif failed:
        with np.errstate(all="ignore"):  # wild answers overflow, and then explain nothing
            report = _explained(report, failed, outcomes)
    if by_call and not dependence:
        report = _blaming_calls(report, by_call)
    lenience = [_FORGAVE.format(sum(map(forgiven, outcomes)))] if limits.stop else []
    return replace(report, warnings=sorted(examiner.warnings) + lenience)


def _ask_all(examiner: Examiner, cases: list[Case]) -> list[Outcome]:
    outcomes, last_logged = [], time.monotonic()
    for case in cases:
        outcomes.append(examiner.ask(case))
        if time.monotonic() - last_logged >= _LOG_EVERY:
            LOG.info("asked %d of %d cases, %d failed", len(outcomes), len(cases), len(_having(outcomes, FAILED)))
            last_logged = time.monotonic()
    return outcomes


def _having(outcomes: Sequence[Outcome], *statuses: str) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.verdict.status in statuses]


def _counted(outcomes: list[Outcome], dtype: str, profile: str, patterns: Sequence[re.Pattern[str]]) -> Report:
    """The verdicts, with no explanation yet. Failures that match one of the `patterns` are set apart as expected."""

    def ids(*statuses: str) -> list[str]:
        return [outcome.case.id for outcome in _having(outcomes, *statuses)]

    expected = [case_id for case_id in ids(FAILED) if any(pattern.search(case_id) for pattern in patterns)]
    return Report(
        dtype,
        profile,
        passed=ids(PASSED),
        failed=[case_id for case_id in ids(FAILED) if case_id not in expected],
        skipped=ids(DECLINED, UNDECIDED),
        undecided=ids(UNDECIDED),
        messages={outcome.case.id: outcome.verdict.message for outcome in outcomes if outcome.verdict.message},
        diagnoses={},
        expected_failures=expected,
        unmatched_patterns=[pattern.pattern for pattern in patterns if not any(map(pattern.search, expected))],
    )


def _untested(outcomes: list[Outcome], suite: Suite | None, probed: bool) -> list[str]:
    found = untested(outcomes[0].case, [outcome.case for outcome in _having(outcomes, PASSED, FAILED)])
    if suite and suite.max_scores is not None:
        found.append(f"large batches, since max_scores is {suite.max_scores:,}")
    if not probed:
        found.append("whether answers depend on earlier calls")
    return found


def _blaming_state(report: Report, dependence: Dependence) -> Report:
    """Every failure falls under state, since any of them may come from an earlier call. A probe counts as one."""
    shown = dependence.case.id
    failed = [shown, *(other for other in report.failed if other != shown)]
    return replace(
        report,
        failed=failed,
        messages=report.messages | {shown: dependence.message},
        stages=no_stages() | {STATE: failed},
        smallest={STATE: shown},
        guidance={STATE: guidance.STATE_GUIDANCE},
    )


def _blaming_calls(report: Report, failed: list[Outcome]) -> Report:
    """These have no wrong stage. Each goes under the way of calling that it needs."""
    ids: dict[str, list[str]] = defaultdict(list)
    for outcome in sorted(failed, key=lambda outcome: outcome.case.scores.size):
        ids[outcome.needs].append(outcome.case.id)
    return replace(
        report,
        unplaced=report.unplaced | ids,
        smallest=report.smallest | {way: group[0] for way, group in ids.items()},
        guidance=report.guidance | {way: guidance.CALL_GUIDANCE[way] for way in ids},
        needs=report.needs if report.simplest else list(ids),
    )


def _explained(report: Report, failed: list[Outcome], outcomes: list[Outcome]) -> Report:
    """With each failure's stage, any known mistakes, and what the failures that have no name share."""
    failures = [Failure(each.case, each.verdict, each.comparison) for each in failed if each.comparison]
    passes = [passed.comparison for passed in _having(outcomes, PASSED) if passed.comparison]
    place(failures, outcomes)
    diagnose(failures, passes)
    settle(failures, len(outcomes))

    diagnoses, advice = defaultdict[str, list[str]](list), {}
    for failure in failures:
        if failure.mistake:
            diagnoses[failure.mistake.name].append(failure.case.id)
            advice[failure.mistake.name] = failure.mistake.advice
    report = replace(_by_stage(report, failures, failed), diagnoses=dict(diagnoses), advice=advice)

    nameless = [failure.comparison.model for failure in failures if not failure.mistake]
    nameless += [reference(outcome.case) for outcome in failed if not outcome.comparison]
    if not nameless:
        return report
    simplest = min((model.case for model in nameless), key=lambda case: case.scores.size)
    return replace(report, simplest=simplest, needs=needs(nameless, [passed.model for passed in passes]))


def _by_stage(report: Report, failures: list[Failure], failed: list[Outcome]) -> Report:
    """With guidance for the smallest failure under each heading, unless it has only a few that were inferred."""
    groups: dict[str, list[Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: [IN_ORDER.index(stage) for stage in failure.stages]):
        groups[guidance.heading(failure.stages)].append(failure)
    ids, smallest, sentences = {}, {}, {}
    for heading, group in groups.items():
        example = min(group, key=lambda failure: failure.case.scores.size)
        straggling = len(group) < _STRAGGLERS * len(failures) and all(failure.inferred for failure in group)
        ids[heading], smallest[heading] = [failure.case.id for failure in group], example.case.id
        sentences[heading] = [] if straggling else guidance.guidance(example)
    if silent := [outcome.case for outcome in failed if not outcome.comparison]:
        ids[guidance.NO_ANSWER] = [case.id for case in silent]
        smallest[guidance.NO_ANSWER] = min(silent, key=lambda case: case.scores.size).id
        sentences[guidance.NO_ANSWER] = guidance.NO_ANSWER_GUIDANCE
    return replace(
        report,
        stages={stage: ids.get(stage, []) for stage in report.stages},
        unplaced={heading: group for heading, group in ids.items() if heading not in report.stages},
        smallest=smallest,
        guidance=sentences,
    )
