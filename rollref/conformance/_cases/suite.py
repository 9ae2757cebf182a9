"""Which cases a backend is asked, given what it declares."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._batch import check_choice, whole_number
from ..._families.protocol import Family
from ..._request import OBJECTIVES
from .._precision import precision, rounded
from .case import (
    ISJ_RULES,
    PINNED,
    POWERS_OF_TWO,
    SEVERAL_ROOTS,
    SIZES_CROSSED,
    Case,
    answered,
    case_id,
    family_tags,
    require_thesis_rule,
)
from .entries import case_from
from .factors import TIERS, Tier, recipes
from .recipes import Recipe, build
from .sizes import crossed_sizes, powers_of_two

STORED = Path(__file__).parents[1] / "cases.json"
Declared = Family | str  # a family, or PINNED
_DECLARED_CASES = 240, 6  # ordinary and large: more than any tier has, since a backend declares few families
_STAND_IN_RATE = 1 / 16  # for a stored AOC batch that is asked with a point objective; exact in every dtype


class Suite(NamedTuple):
    """A checked declaration: all that decides which cases are asked."""

    families: tuple[Declared, ...] | None
    objectives: tuple[str, ...]
    several_rates: bool
    seed: int
    dtype: str
    max_scores: int | None
    generated: bool

    @property
    def tiers(self) -> Sequence[Tier]:
        if self.families is None:
            return TIERS
        return [_declared_tier(index, family) for index, family in enumerate(self.families)]

    def admits(self, size: int) -> bool:
        """Whether a batch of so many scores may be asked."""
        return self.max_scores is None or size <= self.max_scores

    def build(self, recipe: Recipe, suffix: str = "") -> Case:
        case = build(recipe, self.dtype, suffix)
        return case if self.families is None else replace(case, tags=(*case.tags, "declared"))

    def unanswered(self) -> list[Case]:
        """Every case, stored ones first. Those that need live rollref's answer do not have it yet."""
        stored = [case for case in self._stored() if self.admits(case.scores.size)]
        if not self.generated:
            return stored
        drawn = recipes(self.tiers, self.objectives, self.several_rates, self.seed, self.dtype)
        crossed = crossed_sizes(self.tiers, self.objectives, self.seed, self.dtype)
        powers = powers_of_two(self.tiers, self.objectives, self.seed, self.dtype)
        return [
            *stored,
            *self._built(drawn),
            *(replace(case, tags=(*case.tags, SIZES_CROSSED)) for case in self._built(crossed)),
            *(replace(case, tags=(*case.tags, SIZES_CROSSED, POWERS_OF_TWO)) for case in self._built(powers)),
        ]

    def _built(self, recipes: Iterator[Recipe]) -> list[Case]:
        return [self.build(recipe) for recipe in recipes if self.admits(sum(recipe.sizes))]

    def cases(self, only: str | None = None) -> list[Case]:
        """With their answers. `only` is a regular expression for an id or a tag."""
        pattern = compiled("only", only or "")
        asked = [case for case in self.unanswered() if any(map(pattern.search, (case.id, *case.tags)))]
        chosen = [case for case in map(answered, asked) if case]
        if not chosen:
            small = "" if self.max_scores is None else f" of at most {self.max_scores:,} scores"
            raise ValueError(f"no case{small} has an id or a tag that matches {only!r}")
        return chosen

    def _stored(self) -> Iterator[Case]:
        stored = [case_from(entry, self.dtype) for entry in json.loads(STORED.read_bytes())["cases"]]
        if self.dtype.endswith("16"):  # the scores change, and so the stored answers no longer hold
            stored = [replace(case, scores=rounded(case.scores, self.dtype), expected={}) for case in stored]
        if self.families is None:
            yield from (case for case in stored if case.objective in self.objectives)
        else:
            for tier in self.tiers:
                yield from self._stored_batches_under(tier, stored)

    def _stored_batches_under(self, tier: Tier, stored: list[Case]) -> list[Case]:
        """Each stored batch with a declared family. It keeps its stored answer where the problem is the same."""
        asked: dict[str, Case] = {}
        for case in stored:
            if tier.pinned and PINNED not in case.tags:
                continue
            if SEVERAL_ROOTS in case.tags and tier.family.bandwidth_rule not in ISJ_RULES:
                continue
            family = case.family if tier.pinned else tier.family
            objective = case.objective if case.objective in self.objectives else self.objectives[0]
            rate = None if objective == "aoc" else case.rate or _STAND_IN_RATE
            name = case_id(tier.prefix, case.id.split("/")[1], objective, rate)
            as_stored = (family, objective) == (case.family, case.objective)
            if as_stored or name not in asked:
                tags = case.tags[0], *family_tags(family), "declared"
                expected = case.expected if as_stored else {}
                asked[name] = Case(name, tags, case.scores, case.labels, objective, rate, family, expected, self.dtype)
        return list(asked.values())


def suite(
    dtype: Any,
    families: Any = None,
    objectives: Any = None,
    several_rates: bool = False,
    seed: int = 0,
    max_scores: int | None = None,
    generated: bool = True,
) -> Suite:
    """Check a user's declaration."""
    if families is not None:
        families = _listed("families", families)
        for family in families:
            if not (isinstance(family, Family) or (isinstance(family, str) and family == PINNED)):
                raise ValueError(f"families must hold instances such as KDE('isj'), or 'pinned'; got {family!r}")
            require_thesis_rule(family)
    objectives = OBJECTIVES if objectives is None else _listed("objectives", objectives)
    for objective in objectives:
        check_choice("each of objectives", objective, OBJECTIVES)
    check_choice("several_rates", several_rates, (True, False))
    check_choice("generated", generated, (True, False))
    return Suite(
        families=families,
        objectives=tuple(name for name in OBJECTIVES if name in objectives),
        several_rates=bool(several_rates),
        seed=whole_number("seed", seed, least=0),
        dtype=precision(dtype).dtype,
        max_scores=None if max_scores is None else whole_number("max_scores", max_scores, least=2),
        generated=bool(generated),
    )


def _listed(name: str, values: Any) -> tuple[Any, ...]:
    """One value or several, as a tuple that is not empty."""
    many = isinstance(values, Sequence | set | np.ndarray) and not isinstance(values, str)
    listed = tuple(values) if many else (values,)
    if not listed:
        raise ValueError(f"{name} is empty; list what the backend implements, or leave it out")
    return listed


def compiled(name: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, TypeError) as error:
        raise ValueError(f"{name} must be a regular expression, but {pattern!r} is not: {error}") from error


def _declared_tier(index: int, family: Declared) -> Tier:
    if isinstance(family, str):
        return Tier(f"declared{index}-kde-pinned", TIERS[0].family, *_DECLARED_CASES, pinned=True, declared=True)
    prefix = f"declared{index}-{family.name}"
    if family.has_bandwidths:
        prefix += f"-{family.bandwidth_rule}"
    return Tier(prefix, family, *_DECLARED_CASES, declared=True)
