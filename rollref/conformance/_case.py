"""One problem for a backend, and its form in JSON."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

import rollref

from .._families.protocol import Family

_FAMILIES = {family.name: family for family in (rollref.KDE, rollref.Gaussian, rollref.Beta)}
Rate = float | tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Case:
    """One problem for a backend. Its scores are exact in `dtype`, and its rates and pinned bandwidths in float32.

    objective: "aoc", for which `rate` is None, or "tpr_at_fpr" or "fpr_at_tpr".
    rate: a float; a tuple of floats only if the backend declared `several_rates`.
    family: a rollref.KDE, Gaussian or Beta.
    expected: the right "loss", "grad", "thresholds" and "bandwidths".
    dtype: the precision in which the answer will be judged.

    >>> from rollref import conformance
    >>> case = conformance.cases()[0]
    >>> case.id, case.scores.shape, case.family.bandwidth
    ('kde/overlap/aoc', (24,), (0.40625, 0.5625))
    """

    id: str
    tags: tuple[str, ...] = field(repr=False)
    scores: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    objective: str
    rate: Any
    family: Any
    expected: dict[str, Any] = field(repr=False)
    dtype: str = field(default="float32", repr=False)

    def __str__(self) -> str:
        return self.id


def case_id(prefix: str, batch: str, objective: str, rate: Rate) -> str:
    return f"{prefix}/{batch}/{objective}" + ("@" + ",".join(f"{r:.7g}" for r in np.ravel(rate)) if rate else "")


def family_tags(family: Family) -> tuple[str, ...]:
    if not isinstance(family, rollref.KDE):
        return ()
    if family.bandwidth_rule == "given":
        return ("pinned",) if isinstance(family.bandwidth, tuple) and family.widen == 1 else ()
    return ("bandwidth-rule",) if family.freezes_bandwidths else ("bandwidth-rule", "adaptive")


def evaluate(scores: Any, labels: Any, objective: str, rate: Any, family: Family) -> rollref.Result:
    return getattr(rollref, f"{objective}_loss")(scores, labels, *[rate] * (rate is not None), family=family)


def answered(case: Case) -> Case | None:
    """The case with live rollref's answer if it has none. None if its family or its dtype cannot take the batch."""
    if case.expected:
        return case
    try:
        result = evaluate(case.scores, case.labels, case.objective, case.rate, case.family)
    except ValueError:
        if case.family.bandwidth_rule and np.isfinite(case.scores).all():
            raise  # KDE takes any batch, so a user's own rule is at fault
        return None
    if case.dtype == "float16" and np.abs(result.grad).max() > 1e4:  # times an upstream gradient, it could overflow
        return None
    expected = {"loss": result.loss, "grad": result.grad.tolist(), "thresholds": result.thresholds.tolist()}
    return replace(case, expected=expected | {"bandwidths": result.bandwidths and list(result.bandwidths)})


def copied(case: Case, dtype: str) -> Case:
    """For a backend, which may write into it."""
    expected = {name: value.copy() if hasattr(value, "copy") else value for name, value in case.expected.items()}
    return replace(case, scores=case.scores.copy(), labels=case.labels.copy(), expected=expected, dtype=dtype)


def family_entry(family: Any) -> dict[str, Any]:
    if family.name not in _FAMILIES or family.bandwidth_rule == "callable":
        raise ValueError(f"{family!r} holds a Python function, which a file cannot; use conformance.check")
    return {"name": family.name, **asdict(family)}


def family_from(entry: dict[str, Any]) -> Family:
    settings = dict(entry)
    return _FAMILIES[settings.pop("name")](**settings)


def case_entry(case: Case) -> dict[str, Any]:
    problem = {"id": case.id, "tags": case.tags, "objective": case.objective, "rate": case.rate}
    batch = {"scores": case.scores.tolist(), "labels": case.labels.tolist()}
    return problem | {"family": family_entry(case.family)} | batch | {"expected": case.expected}


def case_from(entry: dict[str, Any], dtype: str = "float32") -> Case:
    scores, labels = np.array(entry["scores"], dtype=float), np.array(entry["labels"])
    rate = tuple(entry["rate"]) if isinstance(entry["rate"], list) else entry["rate"]
    problem = entry["objective"], rate, family_from(entry["family"])
    return Case(entry["id"], tuple(entry["tags"]), scores, labels, *problem, entry["expected"], dtype)
