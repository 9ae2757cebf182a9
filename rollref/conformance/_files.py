"""The two JSON formats: cases and results."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .._numerics.underflow import allows_underflow
from .._output import require_replaceable, write_whole
from ._cases.case import PINNED, Case
from ._cases.entries import case_entry, case_from, family_entry, family_from
from ._cases.suite import STORED, Declared, Suite, suite

VERSIONS = {"cases": 5, "results": 6}
AnyPath = str | PathLike[str]
OPTIONS = "families", "objectives", "several_rates", "seed", "max_scores", "generated"  # those of a file's "suite"
_CASES_MARK = b'"rollref-cases"'
_MOST_FAMILIES = 32  # in a file; each takes about a second to build its cases
# Of a results file. The default cases' answers take about 120 MB, with 5 million values and 10,000 keys and lists.
_MOST_BYTES, _MOST_VALUES, _MOST_PARTS, _DEEPEST = 2**29, 2 * 10**7, 10**6, 16


@allows_underflow
def cases(
    path: AnyPath | None = None,
    *,
    families: Sequence[Declared] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool = False,
    seed: int = 0,
    dtype: Any = "float32",
    max_scores: int | None = None,
    generated: bool = True,
) -> list[Case]:
    """The cases that `check` asks, or those in a file from `export`.

    Parameters
    ----------
    path : str or path, optional
        An exported file. Of the other options, only `max_scores` applies to it.
    families, objectives, several_rates, seed, dtype, max_scores, generated
        As for `check`.

    Returns
    -------
    list of Case
        Each with its expected answer.

    Examples
    --------
    >>> from rollref import Gaussian, conformance
    >>> {case.family for case in conformance.cases(families=[Gaussian(ddof=1)], max_scores=64)}
    {Gaussian(ddof=1)}
    >>> len(conformance.cases(generated=False))  # the stored ones alone
    229
    """
    asked = suite(dtype, families, objectives, several_rates, seed, max_scores, generated)
    if path is None:
        return asked.cases()
    if (families, objectives, several_rates, seed, generated) != (None, None, False, 0, True):
        raise ValueError("a file's cases are fixed; give a path or a declaration, not both")
    document, entries = read_entries(path, "cases")
    found = []
    for entry in entries:
        try:
            found.append(case_from(entry, document.get("dtype", "float32")))
        except KeyError as error:
            raise ValueError(f"{path}: case {entry['id']!r} is malformed: it lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}: case {entry['id']!r} is malformed: {error}") from error
    return [case for case in found if asked.admits(case.scores.size)]


@allows_underflow
def export(
    path: AnyPath,
    *,
    families: Sequence[Declared] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool = False,
    seed: int = 0,
    dtype: Any = "float32",
    max_scores: int | None = None,
    generated: bool = True,
) -> int:
    """Write the cases as JSON, for a backend in another language.

    Parameters
    ----------
    path : str or path
        Where to write. Only an empty file, or another export, is replaced.
    families, objectives, several_rates, seed, dtype, max_scores, generated
        As for `check`.

    Returns
    -------
    int
        The number of cases.

    Examples
    --------
    >>> from rollref import conformance
    >>> conformance.export("cases.json", families=["pinned"], objectives=["tpr_at_fpr"], max_scores=1024) > 250
    True
    """
    asked = suite(dtype, families, objectives, several_rates, seed, max_scores, generated)
    require_replaceable(Path(path), _CASES_MARK)
    head = {
        "format": "rollref-cases",
        "version": VERSIONS["cases"],
        "dtype": asked.dtype,
        "suite": _suite_entry(asked),
        "credit": json.loads(STORED.read_bytes())["credit"],
    }
    lines = [json.dumps(case_entry(case), separators=(",", ":")) for case in asked.cases()]
    text = json.dumps(head).removesuffix("}") + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n"  # a case to a line
    write_whole(Path(path), text.encode(), _CASES_MARK)
    return len(lines)


def _suite_entry(asked: Suite) -> dict[str, Any]:
    """What a results file must repeat, so that its cases can be made again. The two limits appear only if set."""
    entry = {name: getattr(asked, name) for name in OPTIONS}
    if asked.families:
        _check_family_count(asked.families)
        entry["families"] = [family if isinstance(family, str) else family_entry(family) for family in asked.families]
    if asked.max_scores is None:
        del entry["max_scores"]
    if asked.generated:
        del entry["generated"]
    return entry


def declaration(path: AnyPath, document: dict[str, Any]) -> dict[str, Any]:
    """The options that a file's "suite" records."""
    try:
        found = {name: value for name, value in document.get("suite", {}).items() if name in OPTIONS}
        if found.get("families"):
            _check_family_count(found["families"])
            found["families"] = [entry if entry == PINNED else family_from(entry) for entry in found["families"]]
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f'{path} has a malformed "suite" ({error}); copy it from the exported cases') from error
    return found


def _check_family_count(families: Sequence[Any]) -> None:
    if len(families) > _MOST_FAMILIES:
        raise ValueError(f"{len(families):,} families are beyond the limit of {_MOST_FAMILIES} for one file")


def _parsed_results(path: AnyPath) -> Any:
    """Its punctuation is counted first, since parsed JSON can take thirty times the memory of its text."""
    with open(path, "rb") as file:
        content = file.read(_MOST_BYTES + 1)
    for what, count, most in (
        ("bytes", len(content), _MOST_BYTES),
        ("values", content.count(b","), _MOST_VALUES),
        ("keys, lists and objects", sum(map(content.count, b":[{")), _MOST_PARTS),
    ):
        if count > most:
            raise OverflowError(f"{most:,} {what}")
    level = [document := json.loads(content)]
    for _ in range(_DEEPEST):
        inner = (part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list))
        level = [item for items in inner for item in items if isinstance(item, (dict, list))]
    if level:
        raise OverflowError(f"{_DEEPEST} levels of nesting")
    return document


def read_entries(path: AnyPath, kind: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A file of "cases" or of "results": the whole of it, and its list of entries, each with an id of its own."""
    try:
        document = _parsed_results(path) if kind == "results" else json.loads(Path(path).read_bytes())
    except OverflowError as limit:
        raise ValueError(f"{path} is beyond the limit of {limit}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    latest = VERSIONS[kind]
    shape = f'{{"format": "rollref-{kind}", "version": {latest}, "{kind}": [...]}}'
    if not isinstance(document, dict) or document.get("format") != f"rollref-{kind}":
        found = f"has format {document.get('format')!r}" if isinstance(document, dict) else "is not a JSON object"
        raise ValueError(f"{path} {found}; expected {shape}")
    version, entries = document.get("version"), document.get(kind)
    if not isinstance(version, int | float) or version % 1 != 0 or version < 1:
        raise ValueError(f"{path} has version {version!r}; expected {shape}")
    if version > latest:
        raise ValueError(f"{path} has format version {version}, newer than this rollref's {latest}; upgrade rollref")
    if not isinstance(entries, list):
        raise ValueError(f"{path} has no list {kind!r}; expected {shape}")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("id"), str):
            raise ValueError(f'{path}: {kind}[{index}] must be an object with an "id"')
    for name, count in Counter(entry["id"] for entry in entries).items():
        if count > 1:
            raise ValueError(f"{path} lists the case {name!r} {count} times")
    return document, entries
