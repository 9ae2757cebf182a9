"""Which cases a backend is asked, given what it declares."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._batch import OBJECTIVES, check_choice, whole_number
from .._families.protocol import Family
from ._case import Case, answered, case_from, case_id, family_tags
from ._generator import TIERS, Tier, recipes
from ._precision import precision, rounded
from ._recipes import Recipe, build
from ._simplify import SIMPLIFIED, replayed

STORED = Path(__file__).with_name("cases.json")
PINNED = "pinned"  # among the families: KDE with whatever pair of bandwidths the case gives


class Suite(NamedTuple):
    families: tuple[Any, ...] | None
    objectives: tuple[str, ...]
    several_rates: bool
    seed: int
    dtype: str

    def recipes(self) -> dict[str, Recipe]:
        tiers = TIERS if self.families is None else [_tier(i, family) for i, family in enumerate(self.families)]
        return {r.name: r for r in recipes(tiers, self.objectives, self.several_rates, self.seed, self.dtype)}

    def build(self, recipe: Recipe, suffix: str = "") -> Case:
        case = build(recipe, self.dtype, suffix)
        return case if self.families is None else replace(case, tags=(*case.tags, "declared"))

    def cases(self, only: str | None = None, *, generated: bool = True) -> list[Case]:
        if only and (token := SIMPLIFIED.search(only)):
            recipe = self._replace(seed=int(token["seed"])).recipes().get(token["name"])
            asked = [self.build(replayed(recipe, token), token["suffix"])] if recipe else []
        else:
            asked = [*self._stored(), *map(self.build, self.recipes().values() if generated else ())]
            try:
                pattern = re.compile(only or "")
            except re.error as error:
                raise ValueError(f"only must be a regular expression, but {only!r} is not: {error}") from error
            asked = [case for case in asked if any(map(pattern.search, (case.id, *case.tags)))]
        if not (chosen := [case for case in map(answered, asked) if case]):
            raise ValueError(f"no case has an id or a tag that matches {only!r}")
        return chosen

    def _stored(self) -> Iterator[Case]:
        stored = [case_from(entry, self.dtype) for entry in json.loads(STORED.read_bytes())["cases"]]
        if self.dtype.endswith("16"):
            stored = [replace(case, scores=rounded(case.scores, self.dtype), expected={}) for case in stored]
        if self.families is None:
            yield from (case for case in stored if case.objective in self.objectives)
            return
        for i, family in enumerate(self.families):
            asked: dict[str, Case] = {}
            for case in stored:
                if family == PINNED and PINNED not in case.tags:
                    continue
                own = case.family if family == PINNED else family
                objective = case.objective if case.objective in self.objectives else self.objectives[0]
                rate = None if objective == "aoc" else case.rate or 1 / 16
                name = case_id(_tier(i, family).prefix, case.id.split("/")[1], objective, rate)
                as_stored = (own, objective) == (case.family, case.objective)
                if as_stored or name not in asked:
                    tags, expected = (case.tags[0], *family_tags(own), "declared"), case.expected if as_stored else {}
                    asked[name] = Case(name, tags, case.scores, case.labels, objective, rate, own, expected, self.dtype)
            yield from asked.values()


def suite(families: Any, objectives: Any, several_rates: bool, seed: int, dtype: Any) -> Suite:
    """A checked declaration."""
    if families is not None:
        families = _listed("families", families)
        for family in families:
            if not (isinstance(family, Family) or (isinstance(family, str) and family == PINNED)):
                raise ValueError(f"families must hold instances such as rollref.KDE(), or 'pinned'; got {family!r}")
    objectives = OBJECTIVES if objectives is None else _listed("objectives", objectives)
    for objective in objectives:
        check_choice("each of objectives", objective, OBJECTIVES)
    check_choice("several_rates", several_rates, (True, False))
    in_order = tuple(name for name in OBJECTIVES if name in objectives)
    return Suite(families, in_order, bool(several_rates), whole_number("seed", seed, least=0), precision(dtype).dtype)


def _listed(name: str, values: Any) -> tuple[Any, ...]:
    many = isinstance(values, Sequence | set | np.ndarray) and not isinstance(values, str)
    if not (listed := tuple(values) if many else (values,)):
        raise ValueError(f"{name} is empty; list what the backend implements, or leave it out")
    return listed


def _tier(index: int, family: Any) -> Tier:
    if family == PINNED:
        return Tier(f"declared{index}-kde-pinned", TIERS[0].family, 240, 6, pinned=True, declared=True)
    return Tier(
        "-".join(filter(None, [f"declared{index}", family.name, family.bandwidth_rule])), family, 240, 6, declared=True
    )
