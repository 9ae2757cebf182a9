"""The outcome of a check, and how it reads."""

import textwrap
from dataclasses import dataclass

from ._diagnosis import MISTAKES

_SHOWN = 3  # cases under each heading


@dataclass(frozen=True)
class Report:
    """Lists of case ids, and why each case that did not pass ended as it did.

    skipped: those that the backend declined, and the `undecided` ones, which cannot discriminate at this precision.
    diagnoses: each known mistake that was found, with the failed cases that it explains.
    """

    dtype: str
    profile: str
    passed: list[str]
    failed: list[str]
    skipped: list[str]
    undecided: list[str]
    messages: dict[str, str]
    diagnoses: dict[str, list[str]]

    @property
    def ok(self) -> bool:
        """Something passed, and nothing failed."""
        return bool(self.passed) and not self.failed

    def __str__(self) -> str:
        verdict = "OK" if self.ok else "FAILED" if self.failed else "NOT OK, as nothing was judged"
        counts = f"{len(self.passed)} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"
        lines = [f"{verdict} ({self.dtype}, {self.profile}): {counts}"]
        for name, ids in self.diagnoses.items():
            lines += ["", f"Diagnosis: {name}. This explains {len(ids)} of the {len(self.failed)} failures."]
            lines += textwrap.wrap(MISTAKES[name][1], 116, initial_indent="  ", subsequent_indent="  ")
            lines += self._listed(ids, _SHOWN)
        explained = {id_ for ids in self.diagnoses.values() for id_ in ids}
        if rest := [id_ for id_ in self.failed if id_ not in explained]:
            lines += ["", f"No known mistake explains {len(rest)} of the failures:", *self._listed(rest, 3 * _SHOWN)]
        if declined := len(self.skipped) - len(self.undecided):
            lines += ["", f"Skipped by the backend: {declined}."]
        if self.undecided:
            lines += ["", f"Skipped as undecidable: {len(self.undecided)}.", *self._listed(self.undecided, 1)]
        return "\n".join(lines)

    def _listed(self, ids: list[str], most: int) -> list[str]:
        lines = [f"  {id_}\n    {self.messages[id_]}" for id_ in ids[:most]]
        return lines + [f"  and {len(ids) - most} more"] * (len(ids) > most)
