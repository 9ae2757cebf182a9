"""Choose a loss by its objective's name, as the command line, the property checks and the conformance kit must."""

from __future__ import annotations

from numpy.typing import ArrayLike

import rollref

from ._families.protocol import Family
from ._request import RATE_NAMES


def loss_by_name(
    scores: ArrayLike,
    labels: ArrayLike,
    objective: str,
    rate: ArrayLike | None,
    family: Family,
    *,
    rescue: bool = False,
) -> rollref.Result:
    """The loss "aoc" or "exact_aoc", which take no rate, or "tpr_at_fpr" or "fpr_at_tpr" at `rate`.

    With `rescue`, a loss at a rate has the gradient of `roll_loss`.
    """
    if rescue:
        rates = {RATE_NAMES[objective]: rate} if objective in RATE_NAMES else {}
        return rollref.roll_loss(scores, labels, family=family, **rates)
    loss = getattr(rollref, f"{objective}_loss")
    if objective in ("aoc", "exact_aoc"):
        return loss(scores, labels, family=family)
    return loss(scores, labels, rate, family=family)
