"""Choose a loss by its objective's name, as the command line, the property checks and the conformance kit must."""

from __future__ import annotations

from numpy.typing import ArrayLike

import rollref

from ._families.protocol import Family


def loss_by_name(
    scores: ArrayLike, labels: ArrayLike, objective: str, rate: ArrayLike | None, family: Family
) -> rollref.Result:
    """The loss "aoc" or "exact_aoc", which take no rate, or "tpr_at_fpr" or "fpr_at_tpr" at `rate`."""
    loss = getattr(rollref, f"{objective}_loss")
    if objective in ("aoc", "exact_aoc"):
        return loss(scores, labels, family=family)
    return loss(scores, labels, rate, family=family)


def objective_of(fpr: ArrayLike | None, tpr: ArrayLike | None) -> tuple[str, ArrayLike | None]:
    """The objective and the rate that a caller means by giving `fpr`, `tpr` or neither."""
    if fpr is not None and tpr is not None:
        raise ValueError("give fpr or tpr, not both")
    if fpr is not None:
        return "tpr_at_fpr", fpr
    if tpr is not None:
        return "fpr_at_tpr", tpr
    return "aoc", None
