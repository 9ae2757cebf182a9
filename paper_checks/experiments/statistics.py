"""Intervals for paired differences, and the correction for making many."""

from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05
POWER = 0.8


class Interval(NamedTuple):
    mean: float
    half: float  # of Student's 95% interval
    p: float
    detectable: float  # the true difference that such a sample would show four times in five

    def __str__(self) -> str:
        return f"{self.mean:+.4f} +- {self.half:.4f}"


def interval(values: np.ndarray) -> Interval:
    mean, error, student = float(values.mean()), float(stats.sem(values)), stats.t(values.size - 1)
    p = 2 * student.sf(abs(mean) / error) if error else float(mean == 0)
    critical = student.ppf(1 - LEVEL / 2)
    return Interval(mean, error * critical, p, error * (critical + student.ppf(POWER)))


def holm(p: np.ndarray) -> np.ndarray:
    """Which hypotheses are rejected, with a 5% chance of any false rejection."""
    order, rejected = p.argsort(), np.empty(p.size, bool)
    rejected[order] = np.logical_and.accumulate(p[order] <= LEVEL / np.arange(p.size, 0, -1))
    return rejected


def seen(intervals: list[Interval]) -> list[str]:
    """For each: "no" if it includes 0, "yes" if not, and "Holm" if that survives the correction for all of them."""
    survives = holm(np.array([found.p for found in intervals]))
    return [
        "Holm" if kept else "yes" if found.p < LEVEL else "no" for found, kept in zip(intervals, survives, strict=True)
    ]
