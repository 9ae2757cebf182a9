"""Known mistakes in the loss, and one that can show at any stage."""

from dataclasses import replace

import numpy as np

from ..._judging.answer import IN_ORDER, LOSS
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference
from ..._judging.rounding import Rounding
from ..._precision import precision
from .mistake import PATTERN_ODDS, mistake

_ENTRIES_INSPECTED = 8  # a float64 is a float32 by chance once in 2^29, so a few settle it


@mistake(
    "divisor 99", "The AOC sums 99 point losses and divides by 100, so do not take their mean (eq:roll-aoc).", LOSS
)
def _divisor_99(comparison: Comparison) -> Reference | None:
    return replace(comparison.model, divisor=99) if comparison.model.case.rate is None else None


@mistake(
    "float32 answers judged as float64",
    "Every number is a float32. Check with dtype='float32'.",
    *IN_ORDER,
    odds=PATTERN_ODDS,
)
def _single_precision(comparison: Comparison) -> Comparison | None:
    asked, grad = comparison.limits, comparison.answer.grad
    if asked.dtype != "float64":
        return None
    largest = grad[np.argsort(-np.abs(grad))[:_ENTRIES_INSPECTED]]
    if not all(map(_is_float32, largest.tolist())):
        return comparison
    limits = precision("float32")._replace(stop=asked.stop, widest_budget=asked.widest_budget)
    return comparison._replace(limits=limits, rounding=Rounding(comparison.model, limits))


def _is_float32(number: float) -> bool:
    """Exactly, or as one reads once printed to its shortest digits or to 9."""
    narrow = np.float32(number)
    return number in (float(narrow), float(str(narrow)), float(f"{narrow:.9g}"))
