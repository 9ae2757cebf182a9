"""Draw the generated cases' factors.

Each factor runs through its levels in an order shuffled for it alone. So the factors cross at random, and yet every
family meets every level of each. Like the recipes, nothing here may change without a new format version.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

from ..._families.beta import Beta
from ..._families.gaussian import Gaussian
from ..._families.kde import KDE
from ..._families.protocol import Family, with_settings
from .case import Rate
from .recipes import BATCH_FORMS, SHAPES, Recipe, uniforms


class Tier(NamedTuple):
    """The generated cases of one family."""

    prefix: str  # of their ids
    family: Family
    ordinary: int  # how many cases of ordinary size
    large: int  # and how many of thousands of scores
    pinned: bool = False  # whether each batch supplies the bandwidths
    declared: bool = False  # and so asked with just these settings


# Undeclared, adaptive means Silverman's rule and given bandwidths are a pair with widen 1: backends may rely on that.
TIERS = (
    Tier("kde-pinned", KDE((1, 1)), 110, 6, pinned=True),
    Tier("kde-silverman", KDE("silverman"), 120, 3),
    Tier("kde-adaptive", KDE("silverman", gradient="adaptive"), 80, 1),
    Tier("kde-isj", KDE("isj"), 110, 3),
    Tier("kde-kdepy", KDE("kdepy"), 40, 1),
    Tier("kde-isj-logistic", KDE("isj-logistic"), 30, 1),
    Tier("gaussian", Gaussian(), 70, 3),
    Tier("beta", Beta(), 35, 1),
    Tier("beta-logits", Beta(logits=True), 35, 1),
)
# A level that is listed twice is drawn twice as often.
_SHAPES = ["normal"] * 10 + ["clusters", "tight"] + [name for name in SHAPES if name != "straggler"]
_LEVELS: dict[str, Sequence[Any]] = {
    "shape0": _SHAPES,
    "shape1": _SHAPES,
    "apart": [-6, -2, -0.5, 0, 0.5, 0.75, 1, 1, 1.25, 1.5, 1.5, 2, 2, 3, 4, 7, 12],
    "spread": [1 / 16, 0.25, 0.5, 0.75, 1, 1, 1, 1.5, 2, 4, 16],
    "form": ["as drawn"] * 16 + ["saturated"] + list(BATCH_FORMS),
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
    """Each tier's drawn cases, and then for each KDE tier and objective one with a threshold deep in a gap."""
    names = (f"seed{seed}-{number:03}" for number in count())
    for tier in tiers:
        key = f"{seed} {tier.prefix}"
        drawn = _ordinary(key, tier.ordinary, objectives, several_rates, seed) + _large(key, objectives)[: tier.large]
        for factors, settings in zip(drawn, _crossed(key, _SETTINGS, len(drawn)), strict=True):
            recipe = Recipe(next(names), tier.prefix, _family(tier, settings), tier.pinned, **factors)
            yield within_reach(recipe, dtype)
    for tier, objective in product(tiers, objectives):
        if tier.family.has_bandwidths:
            recipe = Recipe(next(names), tier.prefix, tier.family, tier.pinned, objective)
            yield _in_a_deep_gap(within_reach(recipe, dtype))


def _family(tier: Tier, settings: dict[str, Any]) -> Family:
    """The tier's family under drawn settings, where it is free to vary."""
    if tier.declared:
        return tier.family
    if tier.pinned:
        settings = settings | {"widen": 1}
    return with_settings(tier.family, **settings)


def _ordinary(key: str, cases: int, objectives: Sequence[str], several_rates: bool, seed: int) -> list[dict[str, Any]]:
    """The factors of the cases of ordinary size."""
    batches = _crossed(key, _LEVELS | {"sizes": _sizes(seed), "objective": objectives}, cases)
    rates = _rates(key, cases, several_rates)
    widths = _crossed(key, {"h0": _WIDTHS, "h1": _WIDTHS}, cases)
    return [
        batch | {"rate": rate, "widths": (pair["h0"], pair["h1"])}
        for batch, rate, pair in zip(batches, rates, widths, strict=True)
    ]


def _crossed(key: str, factors: dict[str, Sequence[Any]], cases: int) -> list[dict[str, Any]]:
    """A level of every factor for each case. A factor's levels are repeated to cover the cases, and then shuffled."""
    columns = {}
    for name, levels in factors.items():
        repeats = math.ceil(cases / len(levels))
        order = np.argsort(uniforms(f"{key} {name}", len(levels) * repeats), kind="stable")
        columns[name] = [levels[at % len(levels)] for at in order]
    return [{name: column[i] for name, column in columns.items()} for i in range(cases)]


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


def _rates(key: str, cases: int, several: bool) -> list[Rate]:
    """Half are anywhere, and half within 2^-4 to 2^-22 of an end."""
    factors: dict[str, Sequence[Any]] = {
        "depth": [0] * 10 + [4, 5, 6, 7, 8, 10, 12, 15, 18, 21],
        "upper": [False, False, True],
        "count": [0, 0, 0, 0, 0, 1, 2, 3, 7, 40] if several else [0],  # 0 is one rate that is not in a tuple
    }
    found: list[Rate] = []
    for i, level in enumerate(_crossed(key, factors, cases)):
        rates = 0.02 + 0.96 * uniforms(f"{key} rate {i}", 40)
        if level["depth"]:
            from_end = math.ldexp(1 + rates[0], -1 - level["depth"])
            rates[0] = 1 - from_end if level["upper"] else from_end
        rates[6] = rates[0]  # a rate may repeat
        found.append(tuple(rates[: level["count"]]) if level["count"] else float(rates[0]))
    return found


def _large(key: str, objectives: Sequence[str]) -> list[dict[str, Any]]:
    """Few, so all else is plain, and none is wasted on a case that cannot decide. The first ones matter most."""
    u = uniforms(f"{key} large", 4)
    huge = 66_001 + 2 * int(3000 * u[0])  # odd, and past a 16-bit count
    big = 4101 + 2 * int(300 * u[1])  # odd, and past a buffer of 4,096
    middle, rate = 301, 0.1 + 0.6 * u[2]
    way = 1 if u[3] < 0.5 else -1  # which class is the larger
    points = [name for name in objectives if name != "aoc"]
    first = points[0] if points else None
    second = points[-1] if points else "aoc"  # a backend with only the AOC must meet a huge batch too
    plan = [
        ((huge, huge + 30), first),
        ((big, 1031), "aoc"),
        ((huge, middle), second),
        ((middle, huge), second),
        ((1031, big), "aoc"),
        ((3, huge), first),
    ]
    return [
        {"sizes": sizes[::way], "objective": objective, "rate": rate}
        for sizes, objective in plan
        if objective in objectives
    ]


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


def within_reach(recipe: Recipe, dtype: str) -> Recipe:
    """Keep the scale where the case still says something."""
    family, scale = recipe.family, recipe.scale
    if isinstance(family, KDE) and isinstance(family.bandwidth, float | tuple) and not recipe.pinned:
        # Declared bandwidths cannot follow the batch, so it follows them.
        scale = math.frexp(family.widen * np.min(family.bandwidth))[1] + 1 + round(scale / 10)
    elif dtype == "float16":  # whose whole range is about 2^-14 to 2^16
        scale = round(scale / 5)
    elif isinstance(family, KDE) and not family.normalize and not recipe.pinned:
        # The h = 1 fallback and the cap are then absolute.
        scale = round(scale * 0.6) if scale < 0 else round(scale * 0.4)
    return recipe._replace(scale=scale)
