"""The family interface: what the losses and the tools ask of a family, and of its fit to one class.

A new family implements `Family` and `Fit`, and joins the list in this package. docs/architecture.md has the steps.

Users are promised only a family's constructor arguments, and a fit's `cdf`, `sf`, `pdf`, `ppf`, `isf` and the fitted
values that docs/reference.md lists. The other members are for rollref's own modules, and may change in any release.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Batch, Floats, as_floats, as_levels
from .._numerics.underflow import allows_underflow
from .._request import Fits as Fits, Levels

# Whatever a fit wants to remember about some thresholds, to differentiate them later.
State = TypeVar("State")


class Thresholds(NamedTuple):
    """Points `anchor + offset` on a family's axis. Left unsummed, they lose no digits when scores are far from 0."""

    anchor: Floats
    offset: Floats

    def minus(self, anchor: float, offset: float) -> Floats:
        """Each point's distance above `anchor + offset`. The large parts cancel first."""
        return (self.anchor - anchor) + (self.offset - offset)


class TailsAndDensity(NamedTuple):
    """A fit at some thresholds. Each tail is accurate relative to itself; the density is along the family's axis."""

    below: Floats
    above: Floats
    density: Floats


class LossTerms(NamedTuple):
    """Both fits at some thresholds. The loss is the weighted sum of the measured class's errors there."""

    fixed: int  # the class whose rate each threshold stands for; the other is measured
    weights: Floats
    loss_slopes: Floats  # the size of dL/dt: each weight times the measured class's density
    tails: TailsAndDensity  # of the measured class
    states: tuple[Any, Any]

    @property
    def errors(self) -> Floats:
        """The measured class's mass on the wrong side of each threshold."""
        return self.tails.above if self.fixed else self.tails.below


class Fit(ABC, Generic[State]):
    """One class's fitted distribution. The public methods take a number or an array, in the units of the scores."""

    width: float  # a length along the axis over which the density changes

    def cdf(self, x: ArrayLike) -> Any:
        """F(x), the mass below x."""
        return elementwise("x", x, lambda flat: self.read(self.to_axis(flat))[0].below)

    def sf(self, x: ArrayLike) -> Any:
        """1 - F(x), the mass above x, with its own relative accuracy (eq:tpr-cdf, eq:fpr-cdf)."""
        return elementwise("x", x, lambda flat: self.read(self.to_axis(flat))[0].above)

    def pdf(self, x: ArrayLike) -> Any:
        """The density dF/dx."""
        return elementwise("x", x, self._pdf)

    def ppf(self, q: ArrayLike) -> Any:
        """The x with cdf(x) = q."""
        return elementwise("q", as_levels("q", q), lambda flat: self._invert(flat, upper=False))

    def isf(self, q: ArrayLike) -> Any:
        """The x with sf(x) = q."""
        return elementwise("q", as_levels("q", q), lambda flat: self._invert(flat, upper=True))

    @abstractmethod
    def quantiles(self, levels: Levels) -> tuple[Thresholds, State]:
        """The thresholds that cut off these tail masses."""

    @abstractmethod
    def read(self, thresholds: Thresholds) -> tuple[TailsAndDensity, State]:
        """Both tails and the density at thresholds, which may come from the other class's fit."""

    @abstractmethod
    def add_quantile_vjp(self, state: State, weights: Floats, sign: float, grad: Floats) -> None:
        """Add sign * sum_r weights[r] * dt_r/ds to `grad`, each t_r moving so that F(t_r) stays put."""

    def operating_points(self, levels: Levels) -> tuple[Thresholds, State]:
        """`quantiles` for a loss, which needs each to meet its rate. A fit that cannot promise that checks it here."""
        return self.quantiles(levels)

    @property
    def parameters(self) -> dict[str, float]:
        """The numbers that fitting chose, by name."""
        return {}

    def summary(self) -> str:
        """The fit in a few words, for the command line."""
        return ", ".join(f"{name} {value:.6g}" for name, value in self.parameters.items())

    def to_axis(self, x: Floats) -> Thresholds:
        """The axis is the score itself, unless a family overrides this, `from_axis` and `_pdf`."""
        return Thresholds(x, np.zeros_like(x))

    def from_axis(self, thresholds: Thresholds) -> Floats:
        """The scores at these points of the axis."""
        return thresholds.anchor + thresholds.offset

    def _pdf(self, x: Floats) -> Floats:
        return self.read(self.to_axis(x))[0].density

    def _invert(self, q: Floats, *, upper: bool) -> Floats:
        """`isf` if `upper`, and else `ppf`. Masses of 0 and 1 give the ends of the axis."""
        outside = (q < 0) | (q > 1)
        if outside.any():
            raise ValueError(f"q must lie between 0 and 1; got {q[outside][0]:g}")
        inner = (q > 0) & (q < 1)
        anchor, offset = np.where((q == 0) == upper, np.inf, -np.inf), np.zeros_like(q)
        anchor[inner], offset[inner] = self.quantiles(Levels(q[inner], 1.0, upper))[0]
        return self.from_axis(Thresholds(anchor, offset))


class Family(ABC):
    """An immutable recipe for fitting a distribution to each class (sec:roll-formulation)."""

    # The first members describe the family, and the others compute with it.
    name: ClassVar[str]  # in files and on the command line
    has_own_scale: ClassVar[bool] = False  # whether the scores mean something as they are, so that no shift is harmless
    has_bandwidths: ClassVar[bool] = False  # whether fitting means choosing (h0, h1), and not parameters
    # For the conformance kit: the plain functions for the fit, the thresholds and the gradient, each with its label;
    # and the factor on its floors, for a family that ports cannot compute as accurately as a sigmoid.
    plain_forms: ClassVar[tuple[str, ...]] = ()
    slack: ClassVar[float] = 1

    @property
    def bandwidth_rule(self) -> str | None:
        """Where the bandwidths come from: a rule's name, "callable" or "given". None if there are none."""
        return None

    @property
    def freezes_bandwidths(self) -> bool:
        """Whether the gradient is eq:kde-grad-combined, whose signs are promised."""
        return False

    @property
    def adapts_bandwidths(self) -> bool:
        """Whether the gradient passes through the bandwidths too (sec:bandwidth-freeze-general)."""
        return self.has_bandwidths and not self.freezes_bandwidths

    @property
    def scale_equivariant(self) -> bool:
        """Whether the fit is known to scale with its scores: the hypothesis of prop:normalization-invariance."""
        return False

    @property
    def takes_probabilities(self) -> bool:
        """Whether scores must lie in (0, 1)."""
        return False

    def translates(self, fits: Fits[Any]) -> bool:
        """Whether these fits move rigidly with their scores: the hypothesis of prop:gradient-balance."""
        return not self.has_own_scale

    @abstractmethod
    def fit_classes(self, batch: Batch) -> Fits[Any]:
        """A `Fit` to each class."""

    def with_fixed_bandwidths(self, fits: Fits[Any]) -> "Family":
        """A family that fits the same batch just so, whatever is asked of it."""
        return self

    @abstractmethod
    def aoc_quadrature(self, fits: Fits[Any]) -> Iterator[LossTerms]:
        """A quadrature of the exact AOC, in one or more parts. A weight is a step times the fixed class's density."""

    def aoc_part(self, fits: Fits[Any], terms: LossTerms) -> float:
        """One part's share of the integral."""
        return float((terms.weights * terms.errors).sum())

    def loss_gradient(self, fits: Fits[Any], terms: LossTerms, size: int) -> Floats:
        """dL/ds for the batch's `size` scores, in their order.

        Moving a score of the measured class changes F(t) by -f(t) dt/ds, where t is thought of as its own quantile. So
        with u = weight * f(t), both cases of eq:roll-gradient, for every objective, are

            grad = sum_r u_r (dt_r/ds through the negatives' fit - dt_r/ds through the positives' fit)
        """
        grad, loss_slopes = np.zeros(size), terms.loss_slopes
        fits[0].add_quantile_vjp(terms.states[0], loss_slopes, 1.0, grad)
        fits[1].add_quantile_vjp(terms.states[1], loss_slopes, -1.0, grad)
        return grad

    def bandwidths_of(self, negative: Any, positive: Any) -> tuple[float, float] | None:
        """(h0, h1) of these fits, if the family has bandwidths."""
        return None


def check_family(family: Any) -> None:
    if not isinstance(family, Family):
        raise ValueError(f"family must be an instance such as rollref.KDE() or rollref.Gaussian(); got {family!r}")


def with_settings(family: Family, **settings: Any) -> Family:
    """The family with those of the settings that it has."""
    own = {name: value for name, value in settings.items() if hasattr(family, name)}
    return replace(family, **own)  # type: ignore[type-var]  # every family is a dataclass


def weighted_terms(fixed: int, weights: Floats, tails: TailsAndDensity, states: Any) -> LossTerms:
    return LossTerms(fixed, weights, weights * tails.density, tails, states)


def terms_at(fits: Fits[Any], thresholds: Thresholds, fixed: int, steps: Floats) -> LossTerms:
    """For quadrature nodes, each of which stands for a step along the axis."""
    both_tails, states = zip(*(fit.read(thresholds) for fit in fits), strict=True)
    return weighted_terms(fixed, steps * both_tails[fixed].density, both_tails[1 - fixed], states)


@allows_underflow
def elementwise(name: str, values: ArrayLike, function: Callable[[Floats], Floats]) -> Any:
    """Apply a function of a flat array to a user's number or array, and keep its shape."""
    array = as_floats(name, values)
    if np.isnan(array).any():
        raise ValueError(f"{name} must not hold NaN")
    return function(array.flatten()).reshape(array.shape)[()]
