"""The outcome of a check, and how it reads."""

import json
import textwrap
from collections import Counter
from dataclasses import dataclass, field, fields

from .._output import printable
from ._cases.case import Case
from ._judging.answer import HARDER_CALLS, IN_ORDER, STATE

_WIDTH = 116
_RATES_PRINTED = 2  # an id can list forty


def no_stages() -> dict[str, list[str]]:
    return {stage: [] for stage in (*IN_ORDER, STATE)}


_OTHER_LOSS = "These cases are of the thesis's losses. If yours adds cross-entropy, use conformance.check_with_logits."


@dataclass(frozen=True)
class Report:
    """Lists of case ids, and why each case that did not pass ended as it did. Print it to read it.

    Attributes
    ----------
    ok : bool
        Whether something passed, and the failures are just the expected ones.
    dtype, profile : str
        As given to `check`.
    passed, failed, skipped : list of str
        Case ids. The skipped cases are those that the backend declined, and the undecided ones.
    undecided : list of str
        The cases that were answered, but whose tolerance at this precision is too wide for them to pass.
    messages : dict
        For each case that did not pass, the reason.
    stages : dict
        For each of "bandwidths", "thresholds", "loss", "gradient" and "state", the failed cases whose first wrong stage
        that is. The Gaussian's and Beta's fitted parameters count as "bandwidths".
    unplaced : dict
        The other failed cases. Their heading names the stages that cannot be told apart, such as "thresholds or loss";
        or the way of calling that the failure needs; or is "no answer", after an exception.
    smallest, guidance : dict
        For each of those headings that has failures, its smallest case, and where to look.
    diagnoses, advice : dict
        For each known mistake that was found, the failed cases that it explains, and its remedy.
    simplest : Case or None
        The smallest failure that no known mistake explains.
    needs : list of str
        What all the failures that no known mistake explains have, and most passes lack.
    expected_failures, unmatched_patterns : list of str
        The cases that failed as expected, which are not in `failed`; and the patterns that matched none.
    warnings : list of str
        Habits that would harm a caller, though they fail no case, and what a profile forgave.
    untested : list of str
        What no case that passed or failed had in it.

    Examples
    --------
    >>> from rollref import conformance
    >>> report = conformance.check(lambda case: case.expected | {"loss": 0.0}, only="^kde/wide")
    >>> report.ok, len(report.stages["loss"]), "Gaussian" in report.untested
    (False, 4, True)
    """

    dtype: str
    profile: str
    passed: list[str]
    failed: list[str]
    skipped: list[str]
    undecided: list[str]
    messages: dict[str, str]
    diagnoses: dict[str, list[str]]
    advice: dict[str, str] = field(default_factory=dict)
    untested: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    simplest: Case | None = None
    stages: dict[str, list[str]] = field(default_factory=no_stages)
    unplaced: dict[str, list[str]] = field(default_factory=dict)
    smallest: dict[str, str] = field(default_factory=dict)
    guidance: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    expected_failures: list[str] = field(default_factory=list)
    unmatched_patterns: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Something passed, and the failures are just the expected ones."""
        return bool(self.passed) and not self.failed and not self.unmatched_patterns

    def to_json(self) -> str:
        """The report as a JSON object, with `ok` and every field. It gives `simplest` by its id."""
        found = {item.name: getattr(self, item.name) for item in fields(self)}
        head = {"format": "rollref-report", "version": 1, "ok": self.ok}
        return json.dumps(head | found | {"simplest": self.simplest and self.simplest.id}, indent=1)

    def __str__(self) -> str:
        verdict = (
            "OK" if self.ok else "FAILED" if self.failed or self.unmatched_patterns else "NOT OK, as nothing passed"
        )
        paragraphs = [
            [f"{verdict} ({self.dtype}, {self.profile}): {counts(self)}"],
            [f"No failure matches the expected failure {pattern!r}; remove it." for pattern in self.unmatched_patterns],
            *(_stage_paragraph(self, heading) for heading in self.smallest if self.guidance[heading]),
            _stragglers_paragraph(self),
            *(_diagnosis_paragraph(self, name) for name in self.diagnoses),
            _unnamed_paragraph(self),
            _wrapped(_OTHER_LOSS) if len(self.failed) > 1 and not (self.passed or self.stages[STATE]) else [],
            *(_wrapped(f"Warning: {warning}") for warning in self.warnings),
            _declined_paragraph(self),
            _undecided_paragraph(self),
            _wrapped(f"Never tested: {'; '.join(self.untested)}.") if self.untested else [],
        ]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def short_id(case_id: str) -> str:
    """With only the first of its rates, which still tell it from every other."""
    parts = case_id.split(",")
    return case_id if len(parts) <= _RATES_PRINTED else ",".join([*parts[:_RATES_PRINTED], "..."])


def counts(report: Report) -> str:
    numbers = {"passed": len(report.passed), "failed": len(report.failed), "undecided": len(report.undecided)}
    numbers["declined"] = len(report.skipped) - len(report.undecided)
    if report.expected_failures:
        numbers["failed as expected"] = len(report.expected_failures)
    return ", ".join(f"{number} {name}" for name, number in numbers.items())


def _stage_paragraph(report: Report, heading: str) -> list[str]:
    ids, example = (report.stages | report.unplaced)[heading], report.smallest[heading]
    share = f"in {len(ids)} of the {len(report.failed)} failures"
    if heading == STATE:
        title, shown = "Wrong state: the backend's answers depend on its earlier calls.", "Shown by"
    elif heading in HARDER_CALLS:
        title, shown = f"Wrong only with {heading}, {share}.", "Smallest such case"
    elif heading.split()[-1] in IN_ORDER:
        title, shown = f"First wrong stage: {heading}, {share}.", "Smallest such case"
    else:
        title, shown = f"{heading.capitalize()}, {share}.", "Smallest such case"
    lines = [title, f"  {shown}: {short_id(example)}", f"    {report.messages[example]}"]
    return lines + [line for sentence in report.guidance[heading] for line in _wrapped(sentence, "  ")]


def _stragglers_paragraph(report: Report) -> list[str]:
    count = sum(
        len((report.stages | report.unplaced)[heading]) for heading, advice in report.guidance.items() if not advice
    )
    return [f"Stragglers: {count} of the failures, too few to point to a stage of their own."] if count else []


def _diagnosis_paragraph(report: Report, name: str) -> list[str]:
    ids = report.diagnoses[name]
    title = f"Diagnosis: {name}. This explains {len(ids)} of the {len(report.failed)} failures."
    return [title, *_wrapped(report.advice.get(name, ""), "  ")]


def _unnamed_paragraph(report: Report) -> list[str]:
    if not report.simplest or len(report.failed) == 1:
        return []
    by_calls = [report.unplaced.get(way, []) for way in HARDER_CALLS]
    count = len(report.failed) - sum(map(len, [*report.diagnoses.values(), *by_calls]))
    shared = f" Unlike most passes, they all have: {'; '.join(report.needs)}." if report.needs else ""
    name = short_id(report.simplest.id)
    pattern = name.removesuffix("...") if name.endswith("...") else f"{name}$"
    rerun = f"  To rerun it, add --only '{pattern}'. It is also report.simplest."
    title = f"No known mistake explains {count} of the failures.{shared} The smallest:"
    return [*_wrapped(title), *_case_lines(report, report.simplest.id), rerun]


def _declined_paragraph(report: Report) -> list[str]:
    undecided = set(report.undecided)
    reasons = Counter(report.messages[case_id] for case_id in report.skipped if case_id not in undecided)
    if not reasons:
        return []
    lines = [f"  {f'{count} times' if count > 1 else 'once'}: {reason}" for reason, count in reasons.most_common()]
    return [f"Skipped by the backend: {reasons.total()}.", *lines]


def _undecided_paragraph(report: Report) -> list[str]:
    if not report.undecided:
        return []
    title = f"Undecided, though nothing was found wrong: {len(report.undecided)}, such as"
    return [title, *_case_lines(report, report.undecided[0])]


def _case_lines(report: Report, case_id: str) -> list[str]:
    return [f"  {short_id(case_id)}", f"    {report.messages[case_id]}"]


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent="  ", break_on_hyphens=False)
