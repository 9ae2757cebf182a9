"""The two JSON formats: cases and results."""

import json
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .._numerics.underflow import allows_underflow
from .._output import write_whole
from ._case import Case, case_entry, case_from, family_entry, family_from
from ._suite import PINNED, STORED, suite

VERSION = 2
AnyPath = str | PathLike[str]


@allows_underflow
def cases(
    path: AnyPath | None = None,
    *,
    families: Sequence[Any] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool = False,
    seed: int = 0,
    dtype: Any = "float32",
) -> list[Case]:
    """The cases that `check` asks, stored and generated, given the same options. Or those in a file from `export`.

    >>> from rollref import Gaussian, conformance
    >>> {case.family for case in conformance.cases(families=[Gaussian(ddof=1)])}
    {Gaussian(ddof=1)}
    """
    if path is None:
        return suite(families, objectives, several_rates, seed, dtype).cases()
    if (families, objectives, several_rates, seed) != (None, None, False, 0):
        raise ValueError("a file's cases are fixed; give a path or a declaration, not both")
    (document, entries), found = read_entries(path, "cases"), []
    for entry in entries:
        try:
            found.append(case_from(entry, document.get("dtype", "float32")))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path}: case {entry['id']!r} is malformed: {error!r}") from error
    return found


@allows_underflow
def export(
    path: AnyPath,
    *,
    families: Sequence[Any] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool = False,
    seed: int = 0,
    dtype: Any = "float32",
) -> int:
    """Write the cases as JSON, for a backend in another language, and return their number. Options are `check`'s.

    >>> from rollref import conformance
    >>> conformance.export("cases.json", families=["pinned"], objectives=["tpr_at_fpr"]) > 300
    True
    """
    asked = suite(families, objectives, several_rates, seed, dtype)
    listed = asked.families and [family if family == PINNED else family_entry(family) for family in asked.families]
    head = {
        "format": "rollref-cases",
        "version": VERSION,
        "dtype": asked.dtype,
        "suite": dict(zip(asked._fields[:4], (listed, *asked[1:4]), strict=True)),
        "credit": json.loads(STORED.read_bytes())["credit"],
    }
    lines = [json.dumps(case_entry(case), separators=(",", ":")) for case in asked.cases()]
    write_whole(Path(path), (json.dumps(head)[:-1] + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n").encode())
    return len(lines)


def declaration(path: AnyPath, document: dict[str, Any]) -> dict[str, Any]:
    """The options that a file's "suite" records."""
    try:
        found = {"families": None, "objectives": None, "several_rates": False, "seed": 0}
        found |= {name: document["suite"][name] for name in found.keys() & document.get("suite", {}).keys()}
        listed: Any = found["families"]
        return found | {"families": listed and [entry if entry == PINNED else family_from(entry) for entry in listed]}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f'{path} has a malformed "suite" ({error!r}); copy it from the exported cases') from error


def read_entries(path: AnyPath, kind: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A file of "cases" or of "results": the whole of it, and its list of entries, each with an id of its own."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    shape = f'{{"format": "rollref-{kind}", "version": {VERSION}, "{kind}": [...]}}'
    if not isinstance(document, dict) or document.get("format") != f"rollref-{kind}":
        found = f"has format {document.get('format')!r}" if isinstance(document, dict) else "is not a JSON object"
        raise ValueError(f"{path} {found}; expected {shape}")
    version, entries = document.get("version"), document.get(kind)
    if not isinstance(version, int | float) or version % 1 != 0 or version < 1:
        raise ValueError(f"{path} has version {version!r}; expected {shape}")
    if version > VERSION:
        raise ValueError(f"{path} has format version {version}, newer than this rollref's {VERSION}; upgrade rollref")
    if not isinstance(entries, list):
        raise ValueError(f"{path} has no list {kind!r}; expected {shape}")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("id"), str):
            raise ValueError(f'{path}: {kind}[{index}] must be an object with an "id"')
    for name, count in Counter(entry["id"] for entry in entries).items():
        if count > 1:
            raise ValueError(f"{path} lists the case {name!r} {count} times")
    return document, entries
