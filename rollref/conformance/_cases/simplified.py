"""The steps that make a generated case plainer, and the id that records which of them were taken."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._batch import as_batch
from ..._families.kde import KDE
from ..._families.protocol import with_settings
from .case import Case
from .recipes import BATCH_FORMS, SHAPES, Recipe

# A simplified case's name: the case that it came from, the steps taken as bits, and its class sizes.
SIMPLIFIED = re.compile(
    r"(?P<name>seed(?P<seed>\d+)-\d+)(?P<suffix>~(?P<steps>[0-9a-f]+)~(?P<n0>[1-9]\d{0,4})~(?P<n1>[1-9]\d{0,4}))"
)
PLAIN = Recipe("", "", KDE("isj"), False)
CLASS_NAMES = "negatives", "positives"


class Step(NamedTuple):
    """One way to make a recipe plainer."""

    take: Callable[[Recipe], Recipe]
    needs: Callable[[Recipe, Case], str]  # what the failure needs, if this step ends it
    alters_family: bool = False


def _factor(name: str, needs: Callable[[Recipe, Case], str]) -> Step:
    """The step that gives a factor its plainest level."""
    return Step(lambda recipe: recipe._replace(**{name: getattr(PLAIN, name)}), needs)


def _setting(name: str, plain: Any, needs: Callable[[Any], str]) -> Step:
    """The step that gives one of the family's settings its plainest value."""

    def take(recipe: Recipe) -> Recipe:
        if name == "bandwidth" and recipe.pinned:
            return recipe
        return recipe._replace(family=with_settings(recipe.family, **{name: plain}))

    return Step(take, lambda recipe, _: needs(getattr(recipe.family, name)), alters_family=True)


def _pin(recipe: Recipe) -> Recipe:
    """The same batch under KDE with given bandwidths, the plainest family."""
    return recipe if recipe.pinned else recipe._replace(family=KDE((1, 1)), pinned=True, prefix="kde-pinned")


def _mirror(recipe: Recipe) -> Recipe:
    """The same trouble in the class that sets the threshold, under the plain objective."""
    if recipe.objective != "fpr_at_tpr":
        return recipe
    return recipe._replace(
        objective=PLAIN.objective, sizes=recipe.sizes[::-1], shape0=recipe.shape1, shape1=recipe.shape0
    )


def _or_cap(case: Case, phrase: str, classes: tuple[int, ...]) -> str:
    """A shape may matter only because it makes the cap apply to these classes. If it does, say so."""
    fits = case.family.fit_classes(as_batch(case.scores, case.labels))
    if case.family.has_bandwidths and any(fits[k].capped for k in classes):
        return f"the cap ({phrase})"
    return phrase


def _rate(recipe: Recipe, case: Case) -> str:
    if isinstance(case.rate, tuple):
        return "several rates"
    return f"a {'low' if case.rate < PLAIN.rate else 'high'} rate ({case.rate:.7g})"


# A step's place here is its bit in an id, so new steps go at the end.
STEPS = (
    _factor("order", lambda r, _: f"scores sorted {r.order}"),
    _factor("form", lambda r, case: _or_cap(case, BATCH_FORMS[r.form][1], (0, 1))),
    _factor("offset", lambda r, _: f"an offset ({r.offset:g} times the spread)"),
    _factor("scale", lambda r, _: f"{'small' if r.scale < 0 else 'large'} scores (of scale {2.0**r.scale:.0e})"),
    _factor("shape0", lambda r, case: _or_cap(case, SHAPES[r.shape0].phrase.format(CLASS_NAMES[0]), (0,))),
    _factor("shape1", lambda r, case: _or_cap(case, SHAPES[r.shape1].phrase.format(CLASS_NAMES[1]), (1,))),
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
    Step(_pin, lambda r, _: "a bandwidth rule" if r.family.has_bandwidths else f"the {r.family.name} family", True),
)


def suffix(steps_taken: int, recipe: Recipe) -> str:
    """What follows a simplified case's name, from which `replayed` builds it again."""
    return "~{:x}~{}~{}".format(steps_taken, *recipe.sizes)


def replayed(recipe: Recipe, name: re.Match[str]) -> Recipe:
    """The recipe after the steps, and at the sizes, that a simplified case's name records."""
    for bit, step in enumerate(STEPS):
        if int(name["steps"], 16) >> bit & 1:
            recipe = step.take(recipe)
    return recipe._replace(sizes=(int(name["n0"]), int(name["n1"])))
