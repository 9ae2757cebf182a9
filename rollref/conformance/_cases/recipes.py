"""Build a generated case from its factors.

Users' stored results answer these very numbers, so they must be the same on every machine and in every release. The
arithmetic is therefore limited to what IEEE 754 rounds exactly: + - * / and square roots. Random numbers come from
SHAKE-128, and not from NumPy.
"""

import hashlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._batch import Floats
from ..._families.protocol import Family, with_settings
from .._precision import rounded
from .case import ISJ_RULES, Case, Rate, case_id, family_tags

# A pinned kernel then stays above float64's underflow, e^-745, across any gap. So a first, plain port can pass.
_MOST_BANDWIDTHS_ACROSS = 500
_SAFE_BITS = 21  # of float32's 24: scores on such a grid stay distinct when they are centred or normalised in float32
_LAST_BELOW_ONE = {"float16": 1 - 2**-11, "bfloat16": 1 - 2**-8, "float32": 1 - 2**-24}
_FAR_TAIL = 6  # spreads between the classes
_TINY_CLASS = 4  # scores, below which a class is tagged so
_LARGE = 2**16  # scores, past which a 16-bit count overflows


def uniforms(key: str, count: int) -> Floats:
    """Numbers in (0, 1) that depend on the key alone. A larger count continues the same sequence."""
    return (np.frombuffer(hashlib.shake_128(key.encode()).digest(4 * count), "<u4") + 0.5) / 2**32


def nearly_normal(key: str, count: int) -> Floats:
    """Tukey's lambda distribution at 1/8, whose quantiles need only square roots, scaled to a variance of about 1."""
    u = uniforms(key, count)
    low, high = np.sqrt(np.sqrt(np.sqrt([u, 1 - u])))
    return 5.4 * (low - high)


def _leading(x: Floats, count: int) -> Floats:
    """1 for the first `count` of these numbers, and 0 for the rest."""
    return (np.arange(x.size) < count).astype(float)


class Shape(NamedTuple):
    """What is made of one class's nearly normal numbers."""

    tag: str
    of: Callable[[Floats], Floats]


SHAPES = {
    "normal": Shape("smooth", lambda x: x),
    "skewed": Shape("smooth", lambda x: x + x * x / 2),
    "heavy": Shape("smooth", lambda x: x * x * x),
    "rounded": Shape("ties", lambda x: np.round(2 * x) / 2),
    "rectified": Shape("ties", lambda x: np.maximum(x, 0)),
    "two-valued": Shape("ties", lambda x: np.where(x > 0.3, 1.3, 0.0)),
    "clusters": Shape("gap", lambda x: x / 16 + 4 * _leading(x, x.size // 4) - 2),
    "high outlier": Shape("gap", lambda x: x + 24 * _leading(x, 1)),
    "low outlier": Shape("gap", lambda x: x - 24 * _leading(x, 1)),
    "straggler": Shape("gap", lambda x: x / 24 + 4 * _leading(x, 1) - 2),
    # The cap is 1e-4 of the batch's spread. ISJ meets it in all three of these, and Silverman's rule in the last two.
    "narrow": Shape("tight", lambda x: x / 2**10),
    "tight": Shape("tight", lambda x: x / 2**14),
    "tighter": Shape("tight", lambda x: x / 2**17),
    "constant": Shape("constant", lambda x: 0 * x + 0.1),
}
BATCH_FORMS = {  # what is done to the whole batch, and its tag
    "as drawn": "smooth",
    "probabilities": "smooth",
    "saturated": "saturated",
    "shared ties": "ties",
    "remote outlier": "tight",
    "all equal": "all-equal",
}


class Recipe(NamedTuple):
    """A case's factors. The defaults are the plainest."""

    name: str  # which is also the key of its random numbers
    prefix: str
    family: Family
    pinned: bool  # whether the batch is to supply the family's bandwidths
    objective: str = "tpr_at_fpr"
    rate: Rate = 0.3125
    whole: bool = False  # move the rate to a whole count, at a gap if there is one
    sizes: tuple[int, int] = (23, 11)
    shape0: str = "normal"
    shape1: str = "normal"
    apart: float = 1.0
    spread: float = 1.0  # of the positives
    form: str = "as drawn"
    scale: int = 0  # as a power of two
    offset: float = 0.0
    order: str = "shuffled"
    widths: tuple[float, float] = (0.375, 0.5)  # pinned bandwidths, in each class's spread


def build(recipe: Recipe, dtype: str, suffix: str = "") -> Case:
    """The case, with no answer yet. `suffix` goes after the recipe's name in its id."""
    family, exact_in = recipe.family, "float32" if dtype == "float64" else dtype
    scores, unit = _scores(recipe)
    scores = rounded(scores, exact_in)
    if family.takes_probabilities:
        scores = np.clip(scores, 2**-24, _LAST_BELOW_ONE[exact_in])
    if recipe.pinned:
        family = with_settings(family, bandwidth=_pinned_bandwidths(recipe, scores, unit))
    labels = np.repeat([0, 1], recipe.sizes)
    order, rate = _order(recipe, scores, labels), _rate(recipe)
    name = case_id(recipe.prefix, recipe.name + suffix, recipe.objective, rate)
    return Case(name, _tags(recipe), scores[order], labels[order], recipe.objective, rate, family, {}, dtype)


def _pinned_bandwidths(recipe: Recipe, scores: Floats, unit: float) -> tuple[float, ...]:
    widths = np.multiply(recipe.widths, [unit, unit * recipe.spread])
    span = float(np.ptp(scores)) if np.isfinite(scores).all() else 0.0  # float16 can overflow; that case is dropped
    return tuple(rounded(np.maximum(widths, span / _MOST_BANDWIDTHS_ACROSS), "float32"))


def _order(recipe: Recipe, scores: Floats, labels: np.ndarray) -> np.ndarray:
    keys = {"ascending": scores, "descending": -scores, "by class": labels}
    shuffled = uniforms(f"{recipe.name} order", labels.size)
    return np.argsort(keys.get(recipe.order, shuffled), kind="stable")


def _tags(recipe: Recipe) -> tuple[str, ...]:
    traits = {SHAPES[recipe.shape0].tag, SHAPES[recipe.shape1].tag, BATCH_FORMS[recipe.form]} - {"smooth"}
    if "all-equal" in traits:
        traits = {"all-equal"}
    if recipe.apart > _FAR_TAIL:
        traits.add("far-tail")
    if min(recipe.sizes) < _TINY_CLASS:
        traits.add("tiny-class")
    tags = [*sorted(traits or {"smooth"}), *family_tags(recipe.family), "generated"]
    if sum(recipe.sizes) > _LARGE:
        tags.append("large")
    return tuple(tags)


def _scores(recipe: Recipe) -> tuple[Floats, float]:
    """The scores, negatives first, and what a length of 1 has become among them."""
    family, scores = recipe.family, _reformed(recipe, _two_classes(recipe))
    takes_logits = family.has_own_scale and not family.takes_probabilities
    if recipe.form in ("probabilities", "saturated") or family.takes_probabilities:
        steepness = 12 if recipe.form == "saturated" else 1
        logits = (scores - recipe.apart / 2) * steepness + recipe.offset / 256
        if takes_logits:
            return logits, 1.0
        scores, unit = _nearly_sigmoid(logits), 0.25  # the sigmoid's slope at 0
    elif takes_logits:  # which mean something as they are, so scale and offset stay mild
        return np.ldexp(scores, round(recipe.scale / 6)) + recipe.offset / 128, 1.0
    else:
        unit = math.ldexp(1.0, recipe.scale)
        scores = (scores + recipe.offset) * unit
    return _kept_distinct(recipe, scores), unit


def _two_classes(recipe: Recipe) -> Floats:
    """Each class in its shape, with the positives spread and moved."""
    shapes = SHAPES[recipe.shape0], SHAPES[recipe.shape1]
    negatives, positives = (shapes[k].of(nearly_normal(f"{recipe.name} {k}", recipe.sizes[k])) for k in (0, 1))
    origin = recipe.apart if shapes[1].tag == "tight" else 0.0  # float32 can resolve a tight class only near 0
    return np.r_[negatives - origin, recipe.spread * positives + (recipe.apart - origin)]


def _reformed(recipe: Recipe, scores: Floats) -> Floats:
    """The batch in its form. Where a form needs a choice, another factor's level makes it."""
    if recipe.form == "all equal":
        scores[:] = 0.3 if recipe.apart > 1 else 0.0
    elif recipe.form == "shared ties":
        scores = np.round(scores)
    elif recipe.form == "remote outlier" and not (recipe.pinned or recipe.family.has_own_scale):
        # So far out that the batch's standard deviation is 4,096 times the rest's, and the cap comes into play.
        at = -1 if recipe.spread > 1 else 0
        scores[at] = math.copysign(2**12 * math.sqrt(scores.size), recipe.apart - 1.25)
    return scores


def _nearly_sigmoid(logits: Floats) -> Floats:
    """A stand-in that needs no exp: the odds are (1 + |x|/16)^16, or the reciprocal."""
    odds = 1 + np.abs(logits) / 16
    for _ in range(4):
        odds = odds * odds
    return np.where(logits > 0, odds, 1) / (1 + odds)


def _kept_distinct(recipe: Recipe, scores: Floats) -> Floats:
    """On a coarse grid where need be: ISJ counts distinct scores, and every rule asks whether a class is constant."""
    rule, step = recipe.family.bandwidth_rule, math.ldexp(1.0, math.frexp(np.abs(scores).max())[1] - _SAFE_BITS)
    barely_varies = any(np.ptp(own) < 2 * step for own in np.split(scores, recipe.sizes[:1]))
    if rule in ISJ_RULES or (rule == "silverman" and barely_varies):
        return np.round(scores / step) * step
    return scores


def _rate(recipe: Recipe) -> Rate:
    """Exact in float32. A `whole` one cuts off a whole number of scores, at the class's gap if it has one."""
    if recipe.objective == "aoc" or recipe.rate is None:
        return None
    rates, fixed = np.ravel(recipe.rate), int(recipe.objective == "fpr_at_tpr")
    if recipe.whole and (n := recipe.sizes[fixed]) > 1:
        above_gap = {"clusters": n // 4, "high outlier": 1, "straggler": 1, "low outlier": n - 1}
        count = above_gap.get((recipe.shape0, recipe.shape1)[fixed], round(n * rates[0]))
        rates = np.r_[min(max(count, 1), n - 1) / n, rates[1:]]
    exact = rounded(rates, "float32").tolist()
    return tuple(exact) if isinstance(recipe.rate, tuple) else exact[0]
