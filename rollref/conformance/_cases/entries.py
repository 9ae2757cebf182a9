"""Families and cases as the entries of a JSON file, and back."""

from typing import Any

import numpy as np

from ..._families import BUILT_IN, built_in
from ..._families.protocol import Family
from .case import Case


def family_entry(family: Family) -> dict[str, Any]:
    if family.name not in BUILT_IN or family.bandwidth_rule == "callable":
        raise ValueError(f"{family!r} holds a Python function, which a file cannot; use conformance.check")
    return {"name": family.name, **vars(family)}


def family_from(entry: dict[str, Any]) -> Family:
    settings = dict(entry)
    name = settings.pop("name", None)
    if name == "kde":  # a file that leaves the rule out means the thesis's
        settings.setdefault("bandwidth", "isj")
    return built_in(name, **settings)


def case_entry(case: Case) -> dict[str, Any]:
    return {
        "id": case.id,
        "tags": case.tags,
        "objective": case.objective,
        "rate": case.rate,
        "family": family_entry(case.family),
        "scores": case.scores.tolist(),
        "labels": case.labels.tolist(),
        "expected": case.expected,
    }


def case_from(entry: dict[str, Any], dtype: str) -> Case:
    return Case(
        id=entry["id"],
        tags=tuple(entry["tags"]),
        scores=np.array(entry["scores"], dtype=float),
        labels=np.array(entry["labels"]),
        objective=entry["objective"],
        rate=tuple(entry["rate"]) if isinstance(entry["rate"], list) else entry["rate"],
        family=family_from(entry["family"]),
        expected=entry["expected"],
        dtype=dtype,
    )
