"""The Gaussian family (appendix:gauss-grad, reconstructed from the method chapter)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from .._batch import MAX_MAGNITUDE, Batch, Floats, check_choice, varying_classes
from .._numerics.moments import moments
from .._numerics.sorting import scatter_add
from .._pickles import public_in
from .._request import Levels
from .protocol import Family, Fit, Fits, LossTerms, TailsAndDensity, Thresholds

_FAR = 100.0  # standard deviations; the tail and the density are 0 well before this


@public_in("rollref")
@dataclass(frozen=True)
class Gaussian(Family):
    """F(t) = Phi((t - mean)/std) for each class, with the full analytic gradient through both.

    Parameters
    ----------
    ddof : {0, 1}, optional
        0 gives the thesis's maximum-likelihood standard deviation, and 1 that of its PyTorch code.

    Notes
    -----
    Each fit has its `mean` and `std`.

    Examples
    --------
    >>> import rollref
    >>> rollref.aoc_loss([-1, 1, 1, 5], [0, 0, 1, 1], family=rollref.Gaussian()).fits
    Fits(negative=GaussianFit(mean=0.0, std=1.0), positive=GaussianFit(mean=3.0, std=2.0))
    """

    ddof: int = 0

    name = "gaussian"
    scale_equivariant = True
    plain_forms = (
        "gaussian_fit (appendix:gauss-grad)",
        "gaussian_threshold (appendix:gauss-grad)",
        "gaussian_gradient (eq:roll-gradient)",
    )

    def __post_init__(self) -> None:
        check_choice("ddof", self.ddof, (0, 1))

    def fit_classes(self, batch: Batch) -> Fits["GaussianFit"]:
        negative, positive = (GaussianFit(*part, self.ddof) for part in varying_classes(batch, "Gaussian"))
        return Fits(negative, positive)

    def aoc_part(self, fits: Fits["GaussianFit"], terms: LossTerms) -> float:
        """Phi((mean_0 - mean_1) / sqrt(std_0^2 + std_1^2)) (sec:roll-aoc)."""
        return float(ndtr(fits[0]._lead_over(fits[1]) / math.hypot(fits[0].std, fits[1].std)))

    def aoc_quadrature(self, fits: Fits["GaussianFit"]) -> Iterator[LossTerms]:
        """For the gradient alone: f_0 f_1 is a Gaussian and dt/ds is linear in t, so one node at its mean is exact."""
        fixed = int(fits[1].std < fits[0].std)
        narrow, wide, both = fits[fixed], fits[1 - fixed], math.hypot(fits[0].std, fits[1].std)
        z = np.array([min(max(wide._lead_over(narrow) / both * (narrow.std / both), -_FAR), _FAR)])
        tails, state = wide.read(Thresholds(np.array([narrow._low]), narrow._lift + z * narrow.std))
        half = np.exp(-z * z / 4)  # the weight's square root, which outlasts it when the density is huge
        head = half * (wide.std / both)
        yield LossTerms(fixed, head * half, head * tails.density * half, tails, (state, z) if fixed else (z, state))


class GaussianFit(Fit[Floats]):
    """One class's `mean` and `std`."""

    def __init__(self, scores: Floats, positions: NDArray[np.intp], low: float, high: float, ddof: int):
        sample = moments(scores, low, high)
        self.mean, self.std = sample.low + sample.lift, sample.sample_std(ddof)
        if self.std < 1 / MAX_MAGNITUDE:
            raise ValueError(f"a class has standard deviation {self.std:g}, below the limit of 1e-300; rescale scores")
        self._low, self._lift, self._positions, self.width = sample.low, sample.lift, positions, self.std
        self._dstd_ds = sample.deviations(scores)
        self._dstd_ds *= 1 / (scores.size - ddof) / self.std

    def __repr__(self) -> str:
        return f"GaussianFit(mean={self.mean}, std={self.std})"

    @property
    def parameters(self) -> dict[str, float]:
        return {"mean": self.mean, "std": self.std}

    def _lead_over(self, other: "GaussianFit") -> float:
        """This mean less the other, with no digits lost to an offset that they share."""
        return (self._low - other._low) + (self._lift - other._lift)

    def quantiles(self, levels: Levels) -> tuple[Thresholds, Floats]:
        z = -ndtri(levels.rates) if levels.upper else ndtri(levels.rates)
        return Thresholds(np.full(z.size, self._low), self._lift + self.std * z), z

    def read(self, thresholds: Thresholds) -> tuple[TailsAndDensity, Floats]:
        z = np.clip(thresholds.minus(self._low, self._lift), -_FAR * self.std, _FAR * self.std) / self.std
        root = np.exp(-z * z / 4)  # dividing between the two halves puts off underflow when std is tiny
        return TailsAndDensity(ndtr(z), ndtr(-z), root / (self.std * math.sqrt(2 * math.pi)) * root), z

    def add_quantile_vjp(self, state: Floats, weights: Floats, sign: float, grad: Floats) -> None:
        """t = mean + z std, so dt/ds = 1/n + z (s - mean) / ((n - ddof) std)."""
        values = self._dstd_ds * (sign * (weights @ state))
        values += sign * weights.sum() / values.size
        scatter_add(values, self._positions, 1.0, grad)
