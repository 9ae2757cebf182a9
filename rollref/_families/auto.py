"""The rule "auto", which is ours: the thesis's ISJ on ordinary scores, and else the widest fit that keeps their ROC.

`rollref.equations.auto` has the same rule in plain form, and docs/conventions.md in words.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._batch import MAX_MAGNITUDE, Floats
from .._numerics import isj, kernel_sums
from .._numerics.cells import Cells, condense
from .._numerics.crowding import CHANCE as CHANCE
from .._numerics.crowding import FINEST as FINEST
from .._numerics.crowding import RUNS_A_LENGTH as RUNS_A_LENGTH
from .._numerics.crowding import crowding
from .._numerics.own_roc import own_rates
from .bandwidth import LOGISTIC_FACTOR, Choice

PILED = 16.0  # a class this crowded has a tie, or a peak no wider than a few steps of ISJ's grid
FULL_BATCH, FULL_CLASS = 2000, 100  # with fewer scores than these, tolerances grow as sampling noise does

# ISJ is screened at a few rates, with tolerances just inside what we promise and far outside a normal class's errors.
_LOW_PERCENTS, SCREENED_RATE = np.array([1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0, 5.0]), 0.095
MIDPOINT_PERCENTS, SCREENED_AREA = np.arange(5.0, 100.0, 10.0), 0.02
LARGE_CLASS = 400  # from here on, an uncrowded class's bandwidth is too narrow to move the area that much
# Any other fit is held closer, at all of the AOC's rates.
PERCENTS = np.arange(1.0, 100.0)
TPR_TOLERANCE = 0.05
FPR_TOLERANCE = 0.1  # at a high TPR the ROC is nearly flat, so that a few positives move the FPR a long way
AREA_TOLERANCE = 0.0125  # at an AUC of 1/2; it is less towards 0 and 1, as a share's sampling noise is

CROWDED, UNRESOLVED, UNFAITHFUL = "crowded", "unresolved", "unfaithful"
NARROWEST = 2 / MAX_MAGNITUDE  # the least that a fit takes, with room for rounding


def revised(by_isj: list[Choice], classes: Sequence[Floats], std: float) -> tuple[list[Choice], list[Cells] | None]:
    """Both classes' bandwidths, given ISJ's, the sorted classes and the batch's standard deviation, which is not 0.

    If the classes were condensed at those bandwidths on the way, their cells come back too.
    """
    crowdings = [crowding(scores) for scores in classes]
    sizes = [scores.size for scores in classes]
    noise = math.sqrt(max(1, FULL_BATCH / sum(sizes), FULL_CLASS / min(sizes)))
    if max(crowdings) <= 1:
        if noise > 1:
            return by_isj, None
        cells = _condensed(by_isj, classes)
        if _passes_screen(*cells):
            return by_isj, cells

    # Silverman's rule for the logistic kernel. It takes the batch's spread, since a tied class has none of its own.
    starts = [
        Choice(max(LOGISTIC_FACTOR * 1.06 * std * n**-0.2, NARROWEST), "auto", fallback=True, reason=reason)
        if (reason := _why_not_isj(choice, crowded))
        else choice
        for choice, crowded, n in zip(by_isj, crowdings, sizes, strict=True)
    ]
    widest = max(start.h for start in starts)
    unbinding = math.floor(math.log2(std) - math.log2(widest))  # halvings of std that leave it above both bandwidths

    def under_ceiling(halvings: int) -> list[Choice]:
        """One ceiling for both, since only equal kernels draw the ROC straight across a tie that the classes share."""
        ceiling = max(math.ldexp(std, -unbinding - halvings), NARROWEST)
        return [
            start if start.h <= ceiling else Choice(ceiling, "auto", fallback=True, reason=start.reason or UNFAITHFUL)
            for start in starts
        ]

    most = math.ceil(math.log2(std) - math.log2(NARROWEST)) - unbinding
    halvings = first_that_holds(lambda j: _faithful(_condensed(under_ceiling(j), classes), noise), most)
    return under_ceiling(halvings), None


def first_that_holds(holds: Callable[[int], bool], most: int) -> int:
    """Try 0, 1, 2, 4, 8, ..., and bisect the last interval. Returns `most` if nothing before it holds."""
    failed, held = -1, 0
    while held < most and not holds(held):
        failed, held = held, min(max(2 * held, 1), most)
    while held - failed > 1:
        middle = (failed + held) // 2
        failed, held = (failed, middle) if holds(middle) else (middle, held)
    return held


def low_percents(negatives: int) -> Floats:
    """FPRs of 1% and 5%, and each lower power of ten that has ten negatives above it. Fewer would be mostly noise."""
    lower_powers = max(int(math.log10(negatives)) - 3, 0)
    return _LOW_PERCENTS[-2 - lower_powers :]


def _why_not_isj(choice: Choice, crowded: float) -> str:
    """An empty string if ISJ's bandwidth is the data's, and not its grid's, its cap's or its count of ties'."""
    if crowded > PILED:
        return CROWDED
    if choice.root is None or choice.capped or choice.root.t < isj.GRID_STEP**2:
        return UNRESOLVED
    return ""


def _condensed(choices: list[Choice], classes: Sequence[Floats]) -> list[Cells]:
    return [condense(scores, choice.h) for choice, scores in zip(choices, classes, strict=True)]


def _error_at_low_rates(negatives: Cells, positives: Cells) -> float:
    errors = np.subtract(*_fitted_and_own(negatives, positives, low_percents(negatives.scores.size)))
    return max(map(abs, errors.tolist()))


def _passes_screen(negatives: Cells, positives: Cells) -> bool:
    """Whether the fitted TPR is near the scores' own at low FPRs, and on average over all FPRs."""
    if _error_at_low_rates(negatives, positives) > SCREENED_RATE:
        return False
    if min(negatives.scores.size, positives.scores.size) >= LARGE_CLASS:
        return True
    return abs(np.subtract(*_fitted_and_own(negatives, positives, MIDPOINT_PERCENTS)).mean()) <= SCREENED_AREA


def _faithful(cells: list[Cells], noise: float) -> bool:
    """Whether the fitted ROC is near the scores' own: in its TPRs, in its area, and in its FPRs at given TPRs."""
    negatives, positives = cells
    if _error_at_low_rates(negatives, positives) > SCREENED_RATE * noise:
        return False
    fitted, own = _fitted_and_own(negatives, positives, PERCENTS)
    if np.abs(fitted - own).max() > TPR_TOLERANCE * noise or abs(_angle(fitted) - _angle(own)) > AREA_TOLERANCE * noise:
        return False
    fitted, own = _fitted_and_own(positives, negatives, PERCENTS)
    return np.abs(fitted - own).max() <= FPR_TOLERANCE * noise


def _fitted_and_own(fixed: Cells, measured: Cells, percents: Floats) -> tuple[Floats, Floats]:
    """The measured class's fitted share above each threshold, and its own."""
    anchors, offsets, _ = kernel_sums.solve(fixed, percents, 100.0, upper=True, halley=True)
    fitted = kernel_sums.read(measured, anchors, offsets)[1]
    return fitted, own_rates(fixed.scores, measured.scores, percents / 100, near=fitted)


def _angle(rates: Floats) -> float:
    """arcsin sqrt of the mean. On this scale, whose slope is 1 at 1/2, a share's sampling noise is constant."""
    return math.asin(math.sqrt(min(max(rates.sum() / rates.size, 0.0), 1.0)))
