"""The outcome of a check, and how it reads."""

import json
import textwrap
from collections import Counter
from dataclasses import dataclass, field, fields

from ._case import Case

_SHOWN = 3  # cases under each heading


@dataclass(frozen=True)
class Report:
    """Lists of case ids, and why each case that did not pass ended as it did. Print it to read it.

    skipped: those that the backend declined, and the `undecided` ones, which cannot discriminate at this precision.
    diagnoses: each mistake that was found, with the failed cases that it explains. `advice` has its remedy.
    untested: what no case that passed or failed had in it.
    simplest: the simplest failing case found, when failures have no name. `needs` is what it fails only with.

    >>> from rollref import conformance
    >>> report = conformance.check(lambda case: (case.expected["loss"], case.expected["grad"]), only="^kde/wide")
    >>> report.ok, len(report.passed), "Gaussian" in report.untested
    (True, 4, True)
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

    @property
    def ok(self) -> bool:
        """Something passed, and nothing failed."""
        return bool(self.passed) and not self.failed

    def to_json(self) -> str:
        """An object with `ok` and every field. `simplest` is an id there."""
        found = {item.name: getattr(self, item.name) for item in fields(self)}
        head = {"format": "rollref-report", "version": 1, "ok": self.ok}
        return json.dumps(head | found | {"simplest": self.simplest and self.simplest.id}, indent=1)

    def __str__(self) -> str:
        verdict = "OK" if self.ok else "FAILED" if self.failed else "NOT OK, as nothing was judged"
        counts = f"{len(self.passed)} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"
        lines = [f"{verdict} ({self.dtype}, {self.profile}): {counts}"]
        for name, ids in self.diagnoses.items():
            lines += ["", f"Diagnosis: {name}. This explains {len(ids)} of the {len(self.failed)} failures."]
            lines += _wrapped(self.advice.get(name, ""), "  ") + self._listed(ids, _SHOWN)
        explained = {id_ for ids in self.diagnoses.values() for id_ in ids}
        if rest := [id_ for id_ in self.failed if id_ not in explained]:
            lines += ["", f"No known mistake explains {len(rest)} of the failures:", *self._listed(rest, 2 * _SHOWN)]
        if self.simplest:
            needs = ", and ".join(self.needs) or "nothing special, as the plainest case fails too"
            lines += ["", *_wrapped(f"Simplified one factor at a time, a failure needs: {needs}.")]
            lines += self._listed([self.simplest.id], 1)
            name = self.simplest.id.split("/")[1] if "generated" in self.simplest.tags else self.simplest.id
            lines += [f"  To rerun it, add only='{name}' or --only '{name}'. It is also report.simplest."]
        blunt = set(self.undecided)
        if reasons := Counter(self.messages[id_] for id_ in self.skipped if id_ not in blunt):
            lines += ["", f"Skipped by the backend: {reasons.total()}."]
            lines += [
                f"  {f'{count} times' if count > 1 else 'once'}: {reason}" for reason, count in reasons.most_common()
            ]
        if self.undecided:
            lines += ["", f"Too blunt to pass, though nothing was found wrong: {len(blunt)}."]
            lines += self._listed(self.undecided, 1)
        if self.untested:
            lines += ["", *_wrapped(f"Never tested: {'; '.join(self.untested)}.")]
        return "\n".join(lines)

    def _listed(self, ids: list[str], most: int) -> list[str]:
        lines = [f"  {id_}\n    {self.messages[id_]}" for id_ in ids[:most]]
        return lines + [f"  and {len(ids) - most} more"] * (len(ids) > most)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, 116, initial_indent=indent, subsequent_indent="  ")
