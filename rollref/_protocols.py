"""What the objectives ask of a family. A new family implements `Family` and `Fit`, and nothing else changes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._batch import Batch, Floats, as_floats

# Whatever a fit wants to remember about some thresholds, to differentiate them later.
State = TypeVar("State")


class Levels(NamedTuple):
    """Tail masses `parts / whole`, above a threshold if `upper` and else below. The AOC's r/100 stay exact this way."""

    parts: Floats
    whole: float
    upper: bool

    @property
    def rates(self) -> Floats:
        return self.parts / self.whole


class Thresholds(NamedTuple):
    """Points `anchor + offset` on a family's axis. Left unsummed, they lose no digits when scores are far from 0."""

    anchor: Floats
    offset: Floats

    def minus(self, anchor: float, offset: float) -> Floats:
        return (self.anchor - anchor) + (self.offset - offset)


class Reading(NamedTuple):
    """A fit at some thresholds. Each tail is accurate relative to itself; the density is along the family's axis."""

    below: Floats
    above: Floats
    density: Floats


class Fit(ABC, Generic[State]):
    """One class's fitted distribution. The public methods take a number or an array, in the units of the scores."""

    _width: float  # a length along the axis over which the density changes

    def cdf(self, x: ArrayLike) -> Any:
        """F(x), the mass below x."""
        return elementwise("x", x, lambda flat: self._read(self._to_axis(flat))[0].below)

    def sf(self, x: ArrayLike) -> Any:
        """1 - F(x), the mass above x, with its own relative accuracy (eq:tpr-cdf, eq:fpr-cdf)."""
        return elementwise("x", x, lambda flat: self._read(self._to_axis(flat))[0].above)

    def pdf(self, x: ArrayLike) -> Any:
        """The density dF/dx."""
        return elementwise("x", x, self._pdf)

    def ppf(self, q: ArrayLike) -> Any:
        """The x with cdf(x) = q."""
        return elementwise("q", q, lambda flat: self._invert(flat, upper=False))

    def isf(self, q: ArrayLike) -> Any:
        """The x with sf(x) = q."""
        return elementwise("q", q, lambda flat: self._invert(flat, upper=True))

    @abstractmethod
    def _quantiles(self, levels: Levels) -> tuple[Thresholds, State]:
        """The thresholds that cut off these tail masses."""

    @abstractmethod
    def _read(self, thresholds: Thresholds) -> tuple[Reading, State]:
        """Both tails and the density at thresholds, which may come from the other class's fit."""

    @abstractmethod
    def _add_quantile_vjp(self, state: State, weights: Floats, sign: float, grad: Floats) -> None:
        """Add sign * sum_r weights[r] * dt_r/ds to the batch's `grad`, each t_r moving so that F(t_r) stays put."""

    def _in_batch_order(self, grad: Floats) -> Floats:
        """A family's two fits may agree to fill in `grad` in an order of their own, which this undoes."""
        return grad

    def _to_axis(self, x: Floats) -> Thresholds:
        """The axis is the score itself, unless a family overrides this, `_from_axis` and `_pdf`."""
        return Thresholds(x, np.zeros_like(x))

    def _from_axis(self, thresholds: Thresholds) -> Floats:
        return thresholds.anchor + thresholds.offset

    def _pdf(self, x: Floats) -> Floats:
        return self._read(self._to_axis(x))[0].density

    def _invert(self, q: Floats, *, upper: bool) -> Floats:
        outside = (q < 0) | (q > 1)
        if outside.any():
            raise ValueError(f"q must lie between 0 and 1; got {q[outside][0]:g}")
        inner = (q > 0) & (q < 1)
        anchor, offset = np.where((q == 0) == upper, np.inf, -np.inf), np.zeros_like(q)
        anchor[inner], offset[inner] = self._quantiles(Levels(q[inner], 1.0, upper))[0]
        return self._from_axis(Thresholds(anchor, offset))


class Family(ABC):
    """An immutable recipe for fitting a distribution to each class (sec:roll-formulation)."""

    # What the tools need to know, so that none has to ask which family it has.
    _name: ClassVar[str]  # in files and on the command line
    _own_scale: ClassVar[bool] = False  # whether the scores mean something as they are, so that no shift is harmless

    @property
    def _rule(self) -> str | None:
        """Where the bandwidths come from: a rule's name, "callable" or "given". None if there are none."""
        return None

    @property
    def _frozen(self) -> bool:
        """Whether the gradient is eq:kde-grad-combined, whose signs are promised."""
        return False

    @property
    def _probabilities(self) -> bool:
        """Whether scores must lie in (0, 1)."""
        return False

    def _translates(self, fits: tuple[Any, Any]) -> bool:
        """Whether these fits move rigidly with their scores: the hypothesis of prop:gradient-balance."""
        return not self._own_scale

    @abstractmethod
    def _fit(self, batch: Batch) -> tuple[Any, Any]:
        """The negatives' `Fit`, and the positives'."""

    @abstractmethod
    def _exact_aoc(self, negative: Any, positive: Any) -> float:
        """The integral of F_1 dF_0."""

    def _bandwidths(self, negative: Any, positive: Any) -> tuple[float, float] | None:
        return None


def elementwise(name: str, values: ArrayLike, function: Callable[[Floats], Floats]) -> Any:
    array = as_floats(name, values)
    if np.isnan(array).any():
        raise ValueError(f"{name} must not hold NaN")
    return function(array.flatten()).reshape(array.shape)[()]
