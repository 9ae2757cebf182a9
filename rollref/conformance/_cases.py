"""The stored cases, and the two JSON formats: cases and results."""

import json
from collections import Counter
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import rollref

from .._output import write_whole

VERSION = 1
STORED = Path(__file__).with_name("cases.json")
FAMILIES = {"kde": rollref.KDE, "gaussian": rollref.Gaussian, "beta": rollref.Beta}
AnyPath = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Case:
    """One problem for a backend. Its scores, rate and given bandwidths are exact in float32.

    objective: "aoc", for which `rate` is None, or "tpr_at_fpr" or "fpr_at_tpr".
    family: a rollref.KDE, Gaussian or Beta.
    expected: the certified "loss", "grad", "thresholds" and "bandwidths".
    """

    id: str
    tags: tuple[str, ...] = field(repr=False)
    scores: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    objective: str
    rate: float | None
    family: Any
    expected: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return self.id


def cases(path: AnyPath = STORED) -> list[Case]:
    """The cases that ship with rollref, or those in a file that `export` wrote."""
    found = []
    for entry in read_entries(path, "cases")[1]:
        try:
            settings = dict(entry["family"])
            family = FAMILIES[settings.pop("name")](**settings)
            arrays = np.array(entry["scores"], dtype=float), np.array(entry["labels"])
            problem = entry["objective"], entry["rate"], family
            found.append(Case(entry["id"], tuple(entry["tags"]), *arrays, *problem, entry["expected"]))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path}: case {entry['id']!r} is malformed: {error!r}") from error
    return found


def export(path: AnyPath) -> None:
    """Write the cases as JSON, for a backend in another language."""
    write_whole(Path(path), STORED.read_bytes())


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
