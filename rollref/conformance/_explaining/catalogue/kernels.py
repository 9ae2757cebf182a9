"""Known mistakes in the kernel itself. The fast path has only the right one, so these references are dense."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit, ndtr

from ...._batch import Floats
from ..._judging.answer import GRADIENT, LOSS, THRESHOLDS
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference
from .mistake import PATTERN_ODDS, mistake

_MOST_CELLS = 2 * 10**6  # thresholds times scores, beyond which a dense gradient takes too long to try
_MOST_CELLS_TO_SOLVE = _MOST_CELLS // 4  # and dense thresholds
_GAUSSIAN_REACH = 40  # bandwidths; the normal tail underflows before this
_HALVINGS = 60  # a float64's digits, and a few for the bracket's length
LogKernel = Callable[[int, Floats], Floats]


def _log_sigmoid_prime(_: int, z: Floats) -> Floats:
    return -np.logaddexp(0, z) - np.logaddexp(0, -z)


@dataclass(frozen=True, eq=False)
class _OtherKernel(Reference):
    """eq:kde-grad-combined, with `log_kernel(class, z)` in place of the logarithm of sigma'."""

    log_kernel: LogKernel = _log_sigmoid_prime

    def _z(self, k: int, thresholds: Floats) -> Floats:
        return (thresholds[:, None] - self.classes[k]) / self.bandwidths[k]

    def gradient(self, thresholds: Floats) -> Floats:
        logs, measured = [self.log_kernel(k, self._z(k, thresholds)) for k in (0, 1)], 1 - self.fixed
        density = np.exp(logs[measured]).mean(axis=1) / self.bandwidths[measured] / self.divisor
        grad = np.empty(self.case.scores.size)
        for k, sign in (0, 1), (1, -1):
            shares = np.exp(logs[k] - logs[k].max(axis=1, keepdims=True))
            grad[self.members[k]] = sign * density @ np.nan_to_num(shares / shares.sum(axis=1, keepdims=True))
        return grad


class _GaussianKernel(_OtherKernel):
    """With the normal CDF in place of the sigmoid."""

    def thresholds(self, rates: Floats) -> Floats:
        scores, margin = self.classes[self.fixed], _GAUSSIAN_REACH * self.bandwidths[self.fixed]
        low, width = np.full(rates.size, scores.min() - margin), np.ptp(scores) + 2 * margin
        for _ in range(_HALVINGS):
            width /= 2
            low = np.where(self.rates_at(low + width) > rates, low + width, low)
        return low

    def rates_at(self, thresholds: Floats) -> Floats:
        return ndtr(-self._z(self.fixed, thresholds)).mean(axis=1)

    def losses(self, thresholds: Floats) -> Floats:
        return ndtr(-self._z(0, thresholds) if self.fixed else self._z(1, thresholds)).mean(axis=1) / self.divisor


def _dense(kind: type[_OtherKernel], model: Reference, log_kernel: LogKernel, most_cells: int) -> Reference | None:
    """The model with another kernel, if it is a frozen KDE and small enough."""
    if not model.case.family.freezes_bandwidths:
        return None
    if model.rates.size * model.case.scores.size > most_cells:
        return None
    return kind(model.case, model.fits, model.rates, model.divisor, model.fixed, log_kernel)


@mistake(
    "sigmoid (1 - sigmoid) in an upper tail",
    "That product is 0 once the sigmoid rounds to 1, as is sigmoid's own autodiff. Use sigmoid(z) * sigmoid(-z).",
    GRADIENT,
    variants=list(product(["both", "held", "measured"], [False, True])),
    odds=PATTERN_ODDS,
    far_out=True,
    fits_by_chance=True,
)
def _saturating(variant: tuple[str, bool], comparison: Comparison) -> Reference | None:
    """A variant says which class's kernel saturates, and whether FPR at a TPR reflects the scores first."""
    (which, reflects), fixed = variant, comparison.model.fixed

    def log_kernel(k: int, z: Floats) -> Floats:
        right = _log_sigmoid_prime(k, z)
        if which not in ("both", "held" if k == fixed else "measured"):
            return right
        z = -z if reflects and fixed else z
        y = expit(z.astype(comparison.limits.work))
        return np.where(z > 0, np.log((y * (1 - y)).astype(float)), right)

    return _dense(_OtherKernel, comparison.model, log_kernel, _MOST_CELLS)


@mistake(
    "Gaussian kernel",
    "The thesis's kernel is logistic: its CDF is the sigmoid (sec:roll-kde-forward).",
    THRESHOLDS,
    LOSS,
)
def _gaussian_kernel(comparison: Comparison) -> Reference | None:
    def log_kernel(_: int, z: Floats) -> Floats:
        return -(z * z + np.log(2 * np.pi)) / 2

    return _dense(_GaussianKernel, comparison.model, log_kernel, _MOST_CELLS_TO_SOLVE)
