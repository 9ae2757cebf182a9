"""Intervals for paired differences, and the correction for making many."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05
POWER = 0.8
USEFUL = 0.02  # of a TPR: the least difference for which we would change a loss


class Interval(NamedTuple):
    mean: float
    half: float  # of Student's 95% interval
    p: float

    def __str__(self) -> str:
        return f"{self.mean:+.4f} +- {self.half:.4f}"


def interval(values: np.ndarray, overlap: float = 0.0) -> Interval:
    """For values from new splits of the same rows, `overlap` is the size of the test part over that of the rest.

    The mean's variance is then the values' times 1/n + overlap, and not 1/n (Nadeau and Bengio's correction).
    """
    mean, student = float(values.mean()), stats.t(values.size - 1)
    error = float(stats.sem(values)) * (1 + values.size * overlap) ** 0.5
    p = 2 * student.sf(abs(mean) / error) if error else float(mean == 0)
    return Interval(mean, error * student.ppf(1 - LEVEL / 2), p)


def detectable(spread: float, size: int, among: int = 1) -> float:
    """The true difference that so many seeds make clear four times in five, at Holm's strictest level `among` tests."""
    student = stats.t(size - 1)
    return float(spread / size**0.5 * (student.ppf(1 - LEVEL / among / 2) + student.ppf(POWER)))


def holm(p: np.ndarray) -> np.ndarray:
    """Which hypotheses are rejected, with a 5% chance of any false rejection."""
    order, rejected = p.argsort(), np.empty(p.size, bool)
    rejected[order] = np.logical_and.accumulate(p[order] <= LEVEL / np.arange(p.size, 0, -1))
    return rejected


def verdicts(intervals: list[Interval], useful: Sequence[float] | float = USEFUL) -> list[str]:
    """ "clear" if it survives Holm's correction for all of them; else "small" if it rules out a useful effect."""
    survives = holm(np.array([found.p for found in intervals]))
    return [
        "clear" if kept else "small" if abs(found.mean) + found.half < least else "not resolved"
        for found, kept, least in zip(intervals, survives, np.broadcast_to(useful, len(intervals)), strict=True)
    ]
