"""Draw the generated cases' factors.

Each factor is dealt from its own shuffled deck. So the factors cross at random, and yet every family meets every level
of each. Like the recipes, nothing here may change without a new format version.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

import rollref

from .._families.protocol import Family
from ._case import Rate
from ._recipes import FORMS, SHAPES, Recipe, uniforms


class Tier(NamedTuple):
    prefix: str
    family: Family
    ordinary: int  # how many cases
    large: int
    pinned: bool = False
    declared: bool = False  # and so asked with just these settings


# Undeclared, adaptive means Silverman's rule and given bandwidths are a pair with widen 1: backends may rely on that.
TIERS = (
    Tier("kde-pinned", rollref.KDE((1, 1)), 110, 6, pinned=True),
    Tier("kde-silverman", rollref.KDE("silverman"), 120, 3),
    Tier("kde-adaptive", rollref.KDE("silverman", gradient="adaptive"), 80, 1),
    Tier("kde-isj", rollref.KDE(), 110, 3),
    Tier("kde-kdepy", rollref.KDE("kdepy"), 40, 1),
    Tier("kde-isj-logistic", rollref.KDE("isj-logistic"), 30, 1),
    Tier("gaussian", rollref.Gaussian(), 70, 3),
    Tier("beta", rollref.Beta(), 35, 1),
    Tier("beta-logits", rollref.Beta(logits=True), 35, 1),
)
_SHAPES = ["normal"] * 10 + ["clusters", "tight"] + [name for name in SHAPES if name != "straggler"]
_DECKS: dict[str, Sequence[Any]] = {
    "shape0": _SHAPES,
    "shape1": _SHAPES,
    "apart": [-6, -2, -0.5, 0, 0.5, 0.75, 1, 1, 1.25, 1.5, 1.5, 2, 2, 3, 4, 7, 12],
    "spread": [1 / 16, 0.25, 0.5, 0.75, 1, 1, 1, 1.5, 2, 4, 16],
    "form": ["as drawn"] * 16 + ["saturated"] + list(FORMS),
    "scale": [0] * 6 + [-30, -24, -18, -14, -10, -6, -3, 3, 6, 10, 16, 23, 30],
    "offset": [0] * 12 + [-1024, -128, -16, 4, 32, 256, 1024],
    "order": ["shuffled"] * 5 + ["ascending", "descending", "by class"],
    "whole": [False, False, True],
}
_SETTINGS: dict[str, Sequence[Any]] = {
    "widen": [1, 1, 1, 1, 0.5, 1.5, 2, 4, 8, 32, 100],
    "normalize": [True, True, False],
    "ddof": [0, 1],
}
_WIDTHS = [1 / 32, 1 / 16, 0.15, 0.2, 0.3, 0.3, 0.45, 0.7, 1.1, 5, 40]


def recipes(
    tiers: Sequence[Tier], objectives: Sequence[str], several_rates: bool, seed: int, dtype: str
) -> Iterator[Recipe]:
    numbers = count()
    for tier in tiers:
        key = f"{seed} {tier.prefix}"
        decks = _DECKS | {"sizes": _sizes(seed), "objective": objectives}
        drawn = zip(_deal(key, decks, tier.ordinary), _rates(key, tier.ordinary, several_rates), strict=True)
        factors = [levels | {"rate": rate} for levels, rate in drawn] + _large(key, objectives)[: tier.large]
        widths = _deal(key, {"h0": _WIDTHS, "h1": _WIDTHS}, tier.ordinary)
        for i, settings in enumerate(_deal(key, _SETTINGS, len(factors))):
            free = {name: value for name, value in settings.items() if hasattr(tier.family, name)}
            free = {} if tier.declared else free | {"widen": 1} if tier.pinned else free
            family = replace(tier.family, **free)  # type: ignore[type-var]
            recipe = Recipe(f"seed{seed}-{next(numbers):03}", tier.prefix, family, tier.pinned)
            if i < tier.ordinary:
                recipe = recipe._replace(widths=(widths[i]["h0"], widths[i]["h1"]))
            yield _within_reach(recipe._replace(**factors[i]), dtype)
    for tier, objective in product(tiers, objectives):
        if tier.family.bandwidth_rule:
            recipe = Recipe(f"seed{seed}-{next(numbers):03}", tier.prefix, tier.family, tier.pinned, objective)
            yield _in_a_deep_gap(_within_reach(recipe, dtype))


def _deal(key: str, decks: dict[str, Sequence[Any]], hands: int) -> list[dict[str, Any]]:
    orders = {
        name: np.argsort(uniforms(f"{key} {name}", len(deck) * math.ceil(hands / len(deck))), kind="stable")
        for name, deck in decks.items()
    }
    return [{name: deck[orders[name][i] % len(deck)] for name, deck in decks.items()} for i in range(hands)]


def _sizes(seed: int) -> list[tuple[int, int]]:
    """Sizes repeat, which spares a tracing backend most compiles and exposes anything cached by shape."""
    u = iter(uniforms(f"{seed} sizes", 30))

    def between(low: int, high: int) -> int:
        return low + int(next(u) * (high - low))

    few, some = between(5, 14), between(33, 63)
    small = [(between(4, 32), between(4, 32)) for _ in range(2)] + [(some, few), (between(65, 127), between(9, 40))]
    # 99 is the number of the AOC's thresholds, 100 makes all of its counts whole, and 128 fills its blocks exactly.
    special = [(few, 1), (few, 2), (some, 3), (99, few), (100, 20), (128, 64), (between(257, 600), between(17, 90))]
    on_blocks = [(225, 31), (513, 511), (1024, 256)]
    one_way = 3 * small + special + on_blocks + [(between(1025, 1400), between(129, 255))]
    return [*one_way, *(pair[::-1] for pair in one_way), (1, 1), (2, 2), (few, few), (32, 32)]


def _rates(key: str, hands: int, several: bool) -> list[Rate]:
    """Half are anywhere, and half within 2^-4 to 2^-22 of an end."""
    decks: dict[str, Sequence[Any]] = {
        "depth": [0] * 10 + [4, 5, 6, 7, 8, 10, 12, 15, 18, 21],
        "upper": [False, False, True],
        "count": [0, 0, 0, 0, 0, 1, 2, 3, 7, 40] if several else [0],
    }
    found: list[Rate] = []
    for i, hand in enumerate(_deal(key, decks, hands)):
        u = 0.02 + 0.96 * uniforms(f"{key} rate {i}", 40)
        if hand["depth"]:
            u[0] = abs(hand["upper"] - math.ldexp(1 + u[0], -1 - hand["depth"]))
        u[6] = u[0]  # a rate may repeat
        found.append(tuple(u[: hand["count"]]) if hand["count"] else float(u[0]))
    return found


def _large(key: str, objectives: Sequence[str]) -> list[dict[str, Any]]:
    """Few, so all else is plain, and none is wasted on a case that cannot decide. The first ones matter most."""
    u = uniforms(f"{key} large", 4)
    huge, big, middle, rate = 66_001 + 2 * int(3000 * u[0]), 4101 + 2 * int(300 * u[1]), 301, 0.1 + 0.6 * u[2]
    points = [name for name in objectives if name != "aoc"]
    first, second, way = points[:1], points[-1:], 1 if u[3] < 0.5 else -1
    plan = [
        ((huge, huge + 30)[::way], first),
        ((big, 1031)[::way], ["aoc"]),
        ((huge, middle)[::way], second),
        ((middle, huge)[::way], second),
        ((1031, big)[::way], ["aoc"]),
        ((3, huge)[::way], first),
    ]
    if not points:  # a backend with only the AOC must meet a large batch too
        plan[2:4] = [(sizes, ["aoc"]) for sizes, _ in plan[2:4]]
    return [{"sizes": s, "objective": o[0], "rate": rate} for s, o in plan if o and o[0] in objectives]


def _in_a_deep_gap(recipe: Recipe) -> Recipe:
    """Put a threshold over 100 bandwidths from its class, where float32 kernels underflow, amid the other class.

    Chance seldom does. The rate must cut off a whole count even in float32, and Silverman's rule leaves so deep a gap
    only beside one score in thousands, which is beyond the AOC's rates.
    """
    recipe = recipe._replace(apart=0, whole=True, scale=recipe.scale + 5)  # the scale is for declared bandwidths
    if recipe.objective == "aoc":
        return recipe._replace(shape0="clusters", sizes=(100, 64), widths=(1 / 256, 1.1))
    if recipe.objective == "tpr_at_fpr":
        return recipe._replace(shape0="straggler", sizes=(4096, 128), widths=(1 / 256, 1.1))
    return recipe._replace(shape1="straggler", sizes=(128, 4096), widths=(1.1, 1 / 256))


def _within_reach(recipe: Recipe, dtype: str) -> Recipe:
    """Keep the scale where the case still says something."""
    family, scale = recipe.family, recipe.scale
    if (
        family.bandwidth_rule == "given" and not recipe.pinned
    ):  # declared bandwidths cannot follow the batch, so it follows them
        scale = math.frexp(family.widen * np.min(family.bandwidth))[1] + 1 + round(scale / 10)
    elif dtype == "float16":
        scale = round(scale / 5)
    elif not getattr(family, "normalize", True) and not recipe.pinned:  # h = 1 and the cap are then absolute
        scale = round(scale * 0.6) if scale < 0 else round(scale * 0.4)
    return recipe._replace(scale=scale)
