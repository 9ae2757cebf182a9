"""A results file, as a backend that repeats its answers."""

from typing import Any

from ._cases.case import POWERS_OF_TWO, SEVERAL_ROOTS, SIZES_CROSSED, Case
from ._files import AnyPath, declaration, read_entries
from ._judging.answer import KEYS, check_keys, misspelling_of
from ._report import short_id

_ENTRY_KEYS = "id", *KEYS, "skip", "error"
_STRICT_FROM = 3  # earlier versions allowed keys of the user's own, and must still open
# The first version of the results that must answer cases so tagged.
_OWED_FROM = {SEVERAL_ROOTS: 4, SIZES_CROSSED: 5, POWERS_OF_TWO: 6}
_IDS_SHOWN = 3


class Results:
    """The file's answers by id. `options` are the ones that its cases were made with."""

    def __init__(self, path: AnyPath):
        document, entries = read_entries(path, "results")
        self._path, self._version, self._entries = path, document["version"], {entry["id"]: entry for entry in entries}
        self.dtype, self.options = document.get("dtype", "float32"), declaration(path, document)
        # Version 1 had the stored cases alone. But a program of that time writes "version": 1 over whatever we export.
        if self._version == 1 and not any("/seed" in case_id for case_id in self._entries):
            self.options["generated"] = False
        if self._version >= _STRICT_FROM:
            self._refuse_unknown_keys()
            both = [case_id for case_id, entry in self._entries.items() if entry.get("skip") and _answers(entry)]
            self._refuse(both, 'has results with both an answer and a "skip"; leave one out')

    @property
    def warnings(self) -> list[str]:
        """About keys that an earlier version passes over, though they look like ours."""
        unknown = sorted({key for entry in self._entries.values() for key in entry} - {*_ENTRY_KEYS})
        return [
            f"The results have the key {key!r}, which was not read; did you mean {meant!r}?"
            for key in unknown
            if (meant := misspelling_of(key, KEYS))
        ]

    def owes(self, case: Case) -> bool:
        """A file is judged on its own version's cases, and on any later one that it answers."""
        return case.id in self._entries or self._version >= _first_version(case)

    def check_ids(self, known: list[Case], asked: list[Case]) -> None:
        """Refuse a file that does not answer just these cases. It may answer any other known one too."""
        versions = {case.id: _first_version(case) for case in known}
        unknown = [case_id for case_id in self._entries if case_id not in versions]
        self._refuse(unknown, 'names unknown cases; copy "suite" from the exported file')
        missing = [case.id for case in asked if case.id not in self._entries]
        if missing and self._entries:
            answered = min(map(versions.__getitem__, missing)) - 1
            if all(versions[case_id] <= answered for case_id in self._entries):
                raise ValueError(
                    f"{self._path} names version {self._version}, which is later than the cases that it answers; write "
                    f'"version": {answered}, or export the cases again and answer the new ones too'
                )
        self._refuse(missing, 'lacks cases; to pass one over, give it a "skip"')
        empty = [case_id for case_id, entry in self._entries.items() if not _complete(entry)]
        self._refuse(empty, 'has results without "loss" and "grad", "skip" or "error"')

    def __call__(self, case: Case) -> dict[str, Any]:
        entry = self._entries[case.id]
        if entry.get("error"):
            raise RuntimeError(entry["error"])
        if entry.get("skip") and not _answers(entry):
            raise NotImplementedError(entry["skip"])
        return {key: entry[key] for key in KEYS if key in entry}

    def _refuse_unknown_keys(self) -> None:
        for case_id, entry in self._entries.items():
            try:
                check_keys(entry, _ENTRY_KEYS)
            except ValueError as error:
                raise ValueError(f"{self._path}: for {case_id!r}, {error}") from error

    def _refuse(self, ids: list[str], problem: str) -> None:
        if not ids:
            return
        listed = ", ".join(repr(short_id(case_id)) for case_id in ids[:_IDS_SHOWN])
        if len(ids) > _IDS_SHOWN:
            listed += f" and {len(ids) - _IDS_SHOWN} more"
        raise ValueError(f"{self._path} {problem}: {listed}")


def _first_version(case: Case) -> int:
    return max((_OWED_FROM.get(tag, 1) for tag in case.tags), default=1)


def _answers(entry: dict[str, Any]) -> bool:
    """A program that writes every key may give a skipped case a null or an empty gradient, which is no answer."""
    return "loss" in entry and bool(entry.get("grad"))


def _complete(entry: dict[str, Any]) -> bool:
    return bool(entry.get("skip") or entry.get("error") or {"loss", "grad"} <= entry.keys())
