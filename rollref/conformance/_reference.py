"""A case's loss and gradient as functions of its thresholds, which tolerances and diagnoses both need.

`stretch` multiplies the bandwidths, since a rule's output is itself rounded.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

import rollref

from ._cases import Case


@dataclass(frozen=True, eq=False)
class Reference:
    """For Gaussian and Beta, thresholds and rates determine each other, so rollref's own losses can answer."""

    case: Case

    @cached_property
    def rates(self) -> np.ndarray:
        return np.arange(1, 100) / 100 if self.case.rate is None else np.ravel(self.case.rate).astype(float)

    @property
    def divisor(self) -> int:
        return 100 if self.case.rate is None else self.rates.size

    @property
    def fixed(self) -> int:
        """The class whose rate is held."""
        return int(self.case.objective == "fpr_at_tpr")

    @cached_property
    def fits(self) -> tuple[Any, Any]:
        return self._point_loss(0.5).fits

    @cached_property
    def classes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.case.scores[self.case.labels != 1], self.case.scores[self.case.labels == 1]

    def thresholds(self, rates: np.ndarray) -> np.ndarray:
        return self.fits[self.fixed].isf(_inside(rates))

    def rates_at(self, thresholds: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        return self.fits[self.fixed].sf(thresholds)

    def at(self, thresholds: np.ndarray, stretch: float = 1.0) -> tuple[float, np.ndarray]:
        result, weight = self._point_loss(_inside(self.rates_at(thresholds))), self.rates.size / self.divisor
        return result.loss * weight, result.grad * weight

    def change(self, centre: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """How far the loss, and the gradient's worst entry, can move while each threshold stays in [low, high]."""
        middle = self.at(centre)
        return np.max([distance(middle, self.at(end)) for end in (low, high)], axis=0)

    def _point_loss(self, rates: Any) -> rollref.Result:
        loss = rollref.fpr_at_tpr_loss if self.fixed else rollref.tpr_at_fpr_loss
        return loss(self.case.scores, self.case.labels, rates, family=self.case.family)


@dataclass(frozen=True, eq=False)
class KDEReference(Reference):
    """eq:kde-grad-combined, written densely: in a gap, a rate cannot say where the threshold is.

    slopes: d log h_k / d scores, a row per class; 0 when frozen.
    """

    bandwidths: np.ndarray
    slopes: np.ndarray
    gaussian_kernel: bool = False

    @cached_property
    def fits(self) -> tuple[Any, Any]:
        family = rollref.KDE(tuple(self.bandwidths))
        return rollref.tpr_at_fpr_loss(self.case.scores, self.case.labels, 0.5, family=family).fits

    def thresholds(self, rates: np.ndarray) -> np.ndarray:
        if not self.gaussian_kernel:
            return super().thresholds(rates)
        scores, margin = self.classes[self.fixed], 40 * self.bandwidths[self.fixed]
        low, width = np.full(rates.size, scores.min() - margin), np.ptp(scores) + 2 * margin
        for _ in range(56):
            width /= 2
            low += width * (self.rates_at(low + width) > rates)
        return low

    def rates_at(self, thresholds: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        parts = self._in_parts()
        return np.concatenate([self._cdf(-self._z(self.fixed, thresholds[p], stretch)).mean(axis=1) for p in parts])

    def at(self, thresholds: np.ndarray, stretch: float = 1.0) -> tuple[float, np.ndarray]:
        total = np.sum([self._terms(thresholds[part], stretch).sum(axis=0) for part in self._in_parts()], axis=0)
        return total[0], total[1:]

    def change(self, centre: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Each threshold errs on its own, so their effects add up without cancelling."""
        total, h = np.zeros(1 + self.case.scores.size), self.bandwidths[1 - self.fixed]
        for part in self._in_parts():
            middle, below, above = (self._terms(thresholds[part], 1.0) for thresholds in (centre, low, high))
            moves = np.maximum(np.abs(below - middle), np.abs(above - middle))
            total += moves.sum(axis=0)
            # An interval wider than h can hide a peak of the density, which is at most about its mass over h.
            total[1:] += moves[high[part] - low[part] > h, 0].sum() / h
        return np.array([total[0], total[1:].max()])

    def _terms(self, thresholds: np.ndarray, stretch: float) -> np.ndarray:
        """A row per threshold: its share of the loss, then of the gradient."""
        z, measured = [self._z(k, thresholds, stretch) for k in (0, 1)], 1 - self.fixed
        logs = [self._log_kernel(distances) for distances in z]
        grad = np.zeros((thresholds.size, self.case.scores.size))
        density = np.exp(logs[measured]).mean(axis=1) / (stretch * self.bandwidths[measured])
        for k, sign in (0, 1), (1, -1):
            shares = np.exp(logs[k] - logs[k].max(axis=1, keepdims=True))
            pulls = shares * (sign * density / shares.sum(axis=1))[:, None]
            grad[:, (self.case.labels == 1) == k] += pulls
            grad += np.outer((pulls * z[k]).sum(axis=1) * self.bandwidths[k], self.slopes[k])
        return np.column_stack([self._cdf(-z[0] if self.fixed else z[1]).mean(axis=1), grad]) / self.divisor

    def _in_parts(self) -> list[slice]:
        rows = max(1, 2**20 // self.case.scores.size)  # bounds the memory on a user's large batch
        return [slice(start, start + rows) for start in range(0, self.rates.size, rows)]

    def _z(self, k: int, thresholds: np.ndarray, stretch: float) -> np.ndarray:
        return (thresholds[:, None] - self.classes[k]) / (stretch * self.bandwidths[k])

    def _cdf(self, z: np.ndarray) -> np.ndarray:
        return ndtr(z) if self.gaussian_kernel else expit(z)

    def _log_kernel(self, z: np.ndarray) -> np.ndarray:
        if self.gaussian_kernel:
            return -(z * z + np.log(2 * np.pi)) / 2
        return -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z)))


def reference(case: Case) -> Reference:
    plain = Reference(case)
    if not isinstance(case.family, rollref.KDE):
        return plain
    bandwidths = np.array([fit.bandwidth for fit in plain.fits])
    adaptive = case.family.gradient == "adaptive"
    slopes = [-fit.dv_ds() * fit.bandwidth if adaptive else np.zeros(case.scores.size) for fit in plain.fits]
    return KDEReference(case, bandwidths, np.array(slopes))


def distance(first: tuple[float, np.ndarray], second: tuple[float, np.ndarray]) -> tuple[float, float]:
    return abs(first[0] - second[0]), float(np.abs(first[1] - second[1]).max())


def _inside(rates: np.ndarray) -> np.ndarray:
    """A rate moved by a tolerance can leave (0, 1). At the edge the budget is huge, so the case is undecided."""
    return np.clip(rates, 1e-300, 1 - 2**-53)
