"""Build a case from its factors.

Users' stored results answer these very numbers, so they must be the same on every machine and in every release. The
randomness is SHAKE-128's, and the arithmetic is limited to what IEEE 754 rounds exactly: + - * / and square roots.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._batch import Floats
from ._case import Case, Rate, case_id, family_tags
from ._precision import rounded

ISJ_RULES = ("isj", "isj-logistic", "kdepy")


def uniforms(key: str, count: int) -> Floats:
    """Numbers in (0, 1) that depend on the key alone. A larger count continues the same sequence."""
    return (np.frombuffer(hashlib.shake_128(key.encode()).digest(4 * count), "<u4") + 0.5) / 2**32


def _bell(key: str, count: int) -> Floats:
    """Nearly standard normal: Tukey's lambda distribution at 1/8, whose quantiles need only square roots."""
    u = uniforms(key, count)
    low, high = np.sqrt(np.sqrt(np.sqrt([u, 1 - u])))
    return 5.4 * (low - high)


def _leading(x: Floats, count: int) -> Floats:
    return (np.arange(x.size) < count).astype(float)


class Shape(NamedTuple):
    tag: str
    phrase: str  # with {} for the class
    of: Callable[[Floats], Floats]


SHAPES = {
    "normal": Shape("smooth", "", lambda x: x),
    "skewed": Shape("smooth", "skewed {}", lambda x: x + x * x / 2),
    "heavy": Shape("smooth", "heavy tails among the {}", lambda x: x * x * x),
    "rounded": Shape("ties", "ties among the {}", lambda x: np.round(2 * x) / 2),
    "rectified": Shape("ties", "half of the {} tied", lambda x: np.maximum(x, 0)),
    "two-valued": Shape("ties", "two-valued {}", lambda x: np.where(x > 0.3, 1.3, 0.0)),
    "clusters": Shape("gap", "a gap among the {}", lambda x: x / 16 + 4 * _leading(x, x.size // 4) - 2),
    "high outlier": Shape("gap", "an outlier above the {}", lambda x: x + 24 * _leading(x, 1)),
    "low outlier": Shape("gap", "an outlier below the {}", lambda x: x - 24 * _leading(x, 1)),
    "straggler": Shape("gap", "a deep gap among the {}", lambda x: x / 24 + 4 * _leading(x, 1) - 2),
    # The cap is 1e-4 of the batch's spread. ISJ meets it in all three of these, and Silverman's rule in the last two.
    "narrow": Shape("tight", "tightly packed {}", lambda x: x / 2**10),
    "tight": Shape("tight", "tightly packed {}", lambda x: x / 2**14),
    "tighter": Shape("tight", "tightly packed {}", lambda x: x / 2**17),
    "constant": Shape("constant", "constant {}", lambda x: 0 * x + 0.1),
}
FORMS = {  # what is done to the whole batch: its tag and its phrase
    "as drawn": ("smooth", ""),
    "probabilities": ("smooth", "probabilities"),
    "saturated": ("saturated", "probabilities near 0 and 1"),
    "shared ties": ("ties", "ties between the classes"),
    "remote outlier": ("tight", "one score far from all the others"),
    "all equal": ("all-equal", "all scores equal"),
}


class Recipe(NamedTuple):
    """A case's factors. The defaults are the plainest."""

    name: str  # which is also the key of its random numbers
    prefix: str
    family: Any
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
    """The case, with no answer yet."""
    family, labels = recipe.family, np.repeat([0, 1], recipe.sizes)
    scores, unit = _scores(recipe)
    scores = rounded(scores, "float32" if dtype == "float64" else dtype)
    if family.takes_probabilities:
        scores = np.clip(scores, 2**-24, 1 - {"float16": 2**-11, "bfloat16": 2**-8}.get(dtype, 2**-24))
    if recipe.pinned:
        widths = np.multiply(recipe.widths, [unit, unit * recipe.spread])
        # A kernel then stays above float64's underflow across any gap, so a first, plain port can pass this tier.
        family = replace(family, bandwidth=tuple(rounded(np.maximum(widths, _span(scores) / 500), "float32")))
    keys = {"ascending": scores, "descending": -scores, "by class": labels}
    order = np.argsort(keys.get(recipe.order, uniforms(f"{recipe.name} order", labels.size)), kind="stable")
    rate = _rate(recipe)
    kinds = {SHAPES[recipe.shape0].tag, SHAPES[recipe.shape1].tag, FORMS[recipe.form][0]} - {"smooth"}
    kinds = {"all-equal"} if "all-equal" in kinds else kinds
    for tag, present in ("far-tail", recipe.apart > 6), ("tiny-class", min(recipe.sizes) < 4):
        kinds |= {tag} if present else set()
    tags = *sorted(kinds or {"smooth"}), *family_tags(family), "generated", *["large"] * (labels.size > 2**16)
    name = case_id(recipe.prefix, recipe.name + suffix, recipe.objective, rate)
    return Case(name, tags, scores[order], labels[order], recipe.objective, rate, family, {}, dtype)


def _span(scores: Floats) -> float:
    return float(np.ptp(scores)) if np.isfinite(scores).all() else 0.0  # float16 can overflow; that case is dropped


def _scores(recipe: Recipe) -> tuple[Floats, float]:
    """The scores, negatives first, and what a length of 1 has become among them."""
    family, shapes = recipe.family, (SHAPES[recipe.shape0], SHAPES[recipe.shape1])
    negatives, positives = (shapes[k].of(_bell(f"{recipe.name} {k}", recipe.sizes[k])) for k in (0, 1))
    origin = recipe.apart * (shapes[1].tag == "tight")  # float32 can resolve a tight class only near 0
    scores = np.r_[negatives - origin, recipe.spread * positives + (recipe.apart - origin)]
    form, unit = recipe.form, 1.0
    if form == "all equal":
        scores[:] = 0.3 * (recipe.apart > 1)
    elif form == "shared ties":
        scores = np.round(scores)
    elif form == "remote outlier" and not (recipe.pinned or family.has_own_scale):
        scores[-(recipe.spread > 1)] = math.copysign(2**12 * math.sqrt(scores.size), recipe.apart - 1.25)

    if form in ("probabilities", "saturated") or family.takes_probabilities:
        # A stand-in for the sigmoid: the odds are (1 + |x|/16)^16, or the reciprocal.
        logits = (scores - recipe.apart / 2) * (12 if form == "saturated" else 1) + recipe.offset / 256
        odds = 1 + np.abs(logits) / 16
        for _ in range(4):
            odds = odds * odds
        if family.has_own_scale and not family.takes_probabilities:
            return logits, unit
        scores, unit = np.where(logits > 0, odds, 1) / (1 + odds), 0.25
    elif family.has_own_scale:
        return np.ldexp(scores, round(recipe.scale / 6)) + recipe.offset / 128, unit
    else:
        unit = math.ldexp(1.0, recipe.scale)
        scores = (scores + recipe.offset) * unit
    # ISJ counts distinct scores, and every rule asks whether a class is constant. On this grid, scores stay distinct
    # when they are centred or normalised in float32.
    step = math.ldexp(1.0, math.frexp(np.abs(scores).max())[1] - 21)
    barely_varies = any(np.ptp(own) < 2 * step for own in np.split(scores, recipe.sizes[:1]))
    if family.bandwidth_rule in ISJ_RULES or (family.bandwidth_rule == "silverman" and barely_varies):
        scores = np.round(scores / step) * step
    return scores, unit


def _rate(recipe: Recipe) -> Rate:
    if recipe.objective == "aoc" or recipe.rate is None:
        return None
    rates, fixed = np.ravel(recipe.rate), int(recipe.objective == "fpr_at_tpr")
    if recipe.whole and (n := recipe.sizes[fixed]) > 1:
        above_gap = {"clusters": n // 4, "high outlier": 1, "straggler": 1, "low outlier": n - 1}
        count = above_gap.get((recipe.shape0, recipe.shape1)[fixed], round(n * rates[0]))
        rates = np.r_[min(max(count, 1), n - 1) / n, rates[1:]]
    exact = rounded(rates, "float32").tolist()
    return tuple(exact) if isinstance(recipe.rate, tuple) else exact[0]
