"""Make a failing case plain, one factor at a time, to learn what its failure needs."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import rollref

from ._case import Case
from ._judge import DECLINED, FAILED
from ._recipes import FORMS, SHAPES, Recipe
from ._reference import reference

# A simplified case's name: the case that it came from, the steps taken as bits, and its class sizes.
SIMPLIFIED = re.compile(
    r"(?P<name>seed(?P<seed>\d+)-\d+)(?P<suffix>~(?P<steps>[0-9a-f]+)~(?P<n0>[1-9]\d{0,4})~(?P<n1>[1-9]\d{0,4}))"
)
_PLAIN = Recipe("", "", None, False)
_CLASSES = "negatives", "positives"


class Step(NamedTuple):
    take: Callable[[Recipe], Recipe]
    needs: Callable[[Recipe, Case], str]  # what the failure needs, if this step ends it
    alters_family: bool = False


def _factor(name: str, needs: Callable[[Recipe, Case], str]) -> Step:
    return Step(lambda recipe: recipe._replace(**{name: getattr(_PLAIN, name)}), needs)


def _setting(name: str, plain: Any, needs: Callable[[Any], str]) -> Step:
    def take(recipe: Recipe) -> Recipe:
        if not hasattr(recipe.family, name) or (name == "bandwidth" and recipe.pinned):
            return recipe
        return recipe._replace(family=replace(recipe.family, **{name: plain}))

    return Step(take, lambda recipe, _: needs(getattr(recipe.family, name)), alters_family=True)


def _pin(recipe: Recipe) -> Recipe:
    return recipe if recipe.pinned else recipe._replace(family=rollref.KDE((1, 1)), pinned=True, prefix="kde-pinned")


def _mirror(recipe: Recipe) -> Recipe:
    """The same trouble in the class that sets the threshold, under the plain objective."""
    if recipe.objective != "fpr_at_tpr":
        return recipe
    return recipe._replace(
        objective=_PLAIN.objective, sizes=recipe.sizes[::-1], shape0=recipe.shape1, shape1=recipe.shape0
    )


def _or_cap(case: Case, phrase: str, classes: tuple[int, ...]) -> str:
    fits = reference(case).fits
    return f"the cap ({phrase})" if case.family.bandwidth_rule and any(fits[k].capped for k in classes) else phrase


def _rate(recipe: Recipe, case: Case) -> str:
    if isinstance(case.rate, tuple):
        return "several rates"
    return f"a {'low' if case.rate < _PLAIN.rate else 'high'} rate ({case.rate:.7g})"


_STEPS = (
    _factor("order", lambda r, _: f"scores sorted {r.order}"),
    _factor("form", lambda r, case: _or_cap(case, FORMS[r.form][1], (0, 1))),
    _factor("offset", lambda r, _: f"an offset ({r.offset:g} times the spread)"),
    _factor("scale", lambda r, _: f"{'small' if r.scale < 0 else 'large'} scores (of scale {2.0**r.scale:.0e})"),
    _factor("shape0", lambda r, case: _or_cap(case, SHAPES[r.shape0].phrase.format(_CLASSES[0]), (0,))),
    _factor("shape1", lambda r, case: _or_cap(case, SHAPES[r.shape1].phrase.format(_CLASSES[1]), (1,))),
    _factor("spread", lambda r, _: f"unequal spreads (the positives' {r.spread:g} times the negatives')"),
    _factor(
        "apart", lambda r, _: f"positives {abs(r.apart):g} spreads {'below' if r.apart < 0 else 'above'} the negatives"
    ),
    _factor("whole", lambda *_: "a rate that cuts off a whole number of scores"),
    _factor("rate", _rate),
    _factor("objective", lambda r, _: f"the objective {r.objective}"),
    Step(_mirror, lambda *_: ""),
    _factor("widths", lambda r, _: "bandwidths of {:.2g} and {:.2g} spreads".format(*r.widths)),
    _setting("widen", 1, lambda widen: f"widen {'above' if widen > 1 else 'below'} 1"),
    _setting("normalize", True, lambda _: "normalize=False"),
    _setting("ddof", 0, lambda _: "ddof=1"),
    _setting("gradient", "frozen", lambda _: "the adaptive gradient"),
    _setting("bandwidth", "silverman", lambda rule: f"the rule {rule!r}"),
    Step(_pin, lambda r, _: "a bandwidth rule" if r.family.bandwidth_rule else f"the {r.family.name} family", True),
)


def replayed(recipe: Recipe, name: re.Match[str]) -> Recipe:
    for bit, step in enumerate(_STEPS):
        recipe = step.take(recipe) if int(name["steps"], 16) >> bit & 1 else recipe
    return recipe._replace(sizes=(int(name["n0"]), int(name["n1"])))


def simplify(
    recipe: Recipe, status: Callable[[Recipe], str], build: Callable[[Recipe, str], Case], declared: bool
) -> tuple[Case, list[str]]:
    """The simplest case found that still fails, and what was left in it because the failure went away without it."""
    taken, needed, sizes = 0, dict[int, Step](), ["", ""]
    for _ in range(3):  # one simplification can make room for an earlier one
        before = recipe
        for bit, step in enumerate(_STEPS):
            needed.pop(bit, None)
            if (plainer := step.take(recipe)) == recipe or (declared and step.alters_family):
                continue
            if (outcome := status(plainer)) == FAILED:
                recipe, taken = plainer, taken | 1 << bit
            elif outcome != DECLINED:
                needed[bit] = step
        for k in 0, 1:
            recipe, sizes[k] = _resize(recipe, k, status)
        if recipe == before:
            break
    case = build(recipe, "~{:x}~{}~{}".format(taken, *recipe.sizes))
    needs = [step.needs(recipe, case) for step in needed.values() if step.take(recipe) != recipe]
    return case, list(filter(None, sizes + needs))


def _resize(recipe: Recipe, k: int, status: Callable[[Recipe], str]) -> tuple[Recipe, str]:
    def sized(n: int) -> Recipe:
        return recipe._replace(sizes=(recipe.sizes[0], n) if k else (n, recipe.sizes[1]))

    failing, passing = recipe.sizes[k], _PLAIN.sizes[k]
    if failing == passing or status(sized(passing)) == FAILED:
        return sized(passing), ""
    while abs(failing - passing) > 1:
        middle = (failing + passing) // 2
        failing, passing = (middle, passing) if status(sized(middle)) == FAILED else (failing, middle)
    if failing < passing:
        return sized(failing), f"fewer than {passing} {_CLASSES[k]}" if failing > 1 else f"a single {_CLASSES[k][:-1]}"
    # The first few scores past a buffer's end may matter too little to show.
    power = 2 ** int(np.log2(passing))
    return sized(failing), f"more than {power if passing < 1.05 * power else passing:,} {_CLASSES[k]}"
