"""Cases that probe for state: a plain one, and others of the same shape that each differ from it in one way."""

from dataclasses import replace
from typing import NamedTuple

from ..._families.protocol import with_settings
from .case import Case, answered
from .factors import Tier, within_reach
from .recipes import Recipe
from .suite import Suite

OTHER_SCORES, OTHER_RATE = "other scores", "another rate"
# Odd numbers, which no backend has built in. If one of them shapes a later answer, it was remembered.
_RATE, _OTHER_RATE = 0.2893, 0.6171
_NEGATIVES, _POSITIVES = 24, 13
_LARGER = 83, 47


class Probe(NamedTuple):
    """`variants` are keyed by how they differ from `plain`."""

    plain: Case
    variants: dict[str, Case]
    larger: Case  # to leave its scores behind in any buffer


def probe(suite: Suite, tier: Tier, objective: str, number: int) -> Probe | None:
    """Each number gives a shape of its own. None if the suite admits no such batch."""
    sizes = _NEGATIVES + number, _POSITIVES
    if not suite.admits(max(sum(sizes), sum(_LARGER))):
        return None
    recipe = within_reach(
        Recipe("probe", tier.prefix, tier.family, tier.pinned, objective, _RATE, sizes=sizes), suite.dtype
    )

    def built(name: str, **factors: object) -> Case:
        return suite.build(recipe._replace(**factors), f"{number}-{name}")  # type: ignore[arg-type]

    plain = built("plain")
    variants = {
        OTHER_SCORES: replace(built("scores", shape0="skewed", apart=0.25, spread=2.0), family=plain.family),
        "its labels in another order": built("order", order="by class"),
    }
    if objective != "aoc":
        variants[OTHER_RATE] = built("rate", rate=_OTHER_RATE)
    if others := [name for name in suite.objectives if name != objective]:
        variants["another objective"] = built("objective", objective=others[-1])
    if tier.pinned:
        variants["other bandwidths"] = built("bandwidths", widths=(0.75, 0.25))
    elif not tier.declared:
        variants["other settings"] = built("settings", family=with_settings(tier.family, widen=2, ddof=1))

    first, larger = answered(plain), answered(built("larger", sizes=_LARGER))
    usable = {name: case for name, variant in variants.items() if (case := answered(variant))}
    return Probe(first, usable, larger) if first and larger else None
