"""A family of the user's own (sec:roll-formulation)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._batch import MAX_MAGNITUDE, Batch, Floats, as_floats
from .._numerics.quadrature import adaptive_panels, gauss_legendre
from .protocol import Family, Fit, Levels, Reading, Sweep, Thresholds, sweep_at

_EPS = float(np.finfo(float).eps)
_CELLS_AT_ONCE = 2**22  # thresholds times scores, in one call of the user's code


@dataclass(frozen=True)
class Custom(Family):
    """Any family whose CDF can be differentiated in the scores (eq:roll-gradient).

    fit: takes one class's scores, and returns an object with these methods of a flat array of thresholds t:
        cdf(t) and pdf(t);
        cdf_gradient(t): dF(t)/ds, of shape (thresholds, scores);
        sf(t), optionally: 1 - F, without which upper tails are good only to 1e-16;
        ppf(q), optionally: the inverse of cdf, which is otherwise found by bisection.

    >>> import numpy as np, rollref
    >>> from scipy.stats import norm
    >>> class Shifted:  # a unit normal at the class's mean
    ...     def __init__(self, scores):
    ...         self.n, self.cdf, self.pdf = scores.size, norm(scores.mean()).cdf, norm(scores.mean()).pdf
    ...     def cdf_gradient(self, t):
    ...         return np.outer(self.pdf(t), np.full(self.n, -1 / self.n))
    >>> round(rollref.tpr_at_fpr_loss([-1, 1, 1], [0, 0, 1], 0.5, family=rollref.Custom(Shifted)).loss, 6)
    0.158655
    """

    fit: Callable[[Floats], Any]

    name = "custom"

    def __post_init__(self) -> None:
        if not callable(self.fit):
            raise ValueError(f"fit must be a function or a class that takes one class's scores; got {self.fit!r}")

    def fit_classes(self, batch: Batch) -> tuple["CustomFit", "CustomFit"]:
        negative, positive = (np.flatnonzero(members) for members in (~batch.positive, batch.positive))
        return CustomFit(self, batch.scores[negative], negative), CustomFit(self, batch.scores[positive], positive)

    def loss_gradient(self, fits: tuple["CustomFit", "CustomFit"], sweep: Sweep, size: int) -> Floats:
        """eq:roll-gradient as it stands, so that nothing is divided by the measured class's density."""
        held, measured, sign = fits[sweep.fixed], fits[1 - sweep.fixed], (1.0, -1.0)[sweep.fixed]
        grad = np.zeros(size)
        held.add_quantile_vjp(sweep.states[sweep.fixed], sweep.pulls, sign, grad)
        measured._add_cdf_vjp(sweep.states[1 - sweep.fixed], sign * sweep.weights, grad)
        return grad

    def aoc_quadrature(self, fits: tuple["CustomFit", "CustomFit"]) -> Iterator[Sweep]:
        """Gauss-Legendre panels between quantiles of both fits, halved until they agree with their halves."""
        tails = np.r_[0.5, 0.3, 10.0 ** -np.arange(1, 15)]
        ends = [fit._bisect(tails, upper) for fit in fits for upper in (False, True)]

        def integrands(t: Floats) -> Floats:
            negative, positive = (fit._values("pdf", t) for fit in fits)
            return np.array(
                [negative * fits[1]._values("cdf", t), negative * fits[1].width * positive, negative, positive]
            )

        knots = np.unique(ends)
        for _ in range(30):  # a narrow peak can slip between the nodes, but its mass shows in the CDF
            knots, sums = adaptive_panels(integrands, knots)
            missed = np.abs(sums[2:] - [np.diff(fit._values("cdf", knots)) for fit in fits]).max(axis=0)
            wide = missed > 1e-11 + 8 * _EPS * np.abs(knots[1:]) * sums[2:].max(axis=0) / np.diff(knots)
            if not wide.any() or knots.size > 5000:
                break
            knots = np.union1d(knots, (knots[:-1] + knots[1:])[wide] / 2)
        if wide.any() and missed.sum() > 1e-8:
            raise ValueError(f"the custom fit's pdf does not integrate to its cdf: they differ by {missed.sum():.2g}")
        nodes, steps = gauss_legendre(knots)
        yield sweep_at(fits, Thresholds(nodes, np.zeros_like(nodes)), 0, steps)

    def translates(self, fits: tuple["CustomFit", "CustomFit"]) -> bool:
        """Measured, by fitting each class again a little to either side."""
        for fit in fits:
            t = fit.ppf(np.linspace(0.05, 0.95, 7))
            for shift in fit.width * np.array([0.37, -0.011]):
                try:
                    moved = CustomFit(self, fit._scores + shift, fit._positions).cdf(t + shift)
                except ValueError:  # the scores left the family's support
                    return False
                if np.abs(moved - fit.cdf(t)).max() > 1e-10 + 64 * _EPS * np.abs(t).max() / fit.width:
                    return False
        return True


class CustomFit(Fit[Floats]):
    """One class's fit, with every answer checked. `fitted` is the object that the user's `fit` returned."""

    def __init__(self, family: Custom, scores: Floats, positions: NDArray[np.intp]):
        self.fitted, self._scores, self._positions = family.fit(scores.copy()), scores, positions
        for method in "cdf", "pdf", "cdf_gradient":
            if not callable(getattr(self.fitted, method, None)):
                found = type(self.fitted).__name__
                raise ValueError(f"the custom fit ({found}) has no method {method}; it needs cdf, pdf and cdf_gradient")
        self._has_sf, self._has_ppf = (callable(getattr(self.fitted, name, None)) for name in ("sf", "ppf"))

    def __repr__(self) -> str:
        return f"CustomFit({self.fitted!r})"

    @cached_property
    def width(self) -> float:  # type: ignore[override]
        return float(np.ptp(self.ppf([0.3, 0.7])))

    def quantiles(self, levels: Levels) -> tuple[Thresholds, Floats]:
        rates, t = levels.rates, np.empty(levels.parts.size)
        # ppf(1 - rate) would lose a small rate's digits, which sf keeps.
        direct = np.full(rates.size, self._has_ppf) & ~(levels.upper & self._has_sf & (rates < 1e-3))
        below = 1 - rates[direct] if levels.upper else rates[direct]
        t[direct], t[~direct] = self._values("ppf", below), self._bisect(rates[~direct], levels.upper)
        reach = 4 * np.spacing(np.abs(t[direct]))
        low, high = (self._values("cdf", t[direct] + side * reach) for side in (-1, 1))
        if (wrong := (below < low - 1e-6) | (below > high + 1e-6)).any():
            q, found = below[wrong][0], low[wrong][0]
            raise ValueError(f"the custom fit's ppf is not the inverse of its cdf: cdf(ppf({q:g})) is {found:g}")
        return Thresholds(t, np.zeros_like(t)), t

    def read(self, thresholds: Thresholds) -> tuple[Reading, Floats]:
        t = thresholds.anchor + thresholds.offset
        finite, reading = np.isfinite(t), Reading(np.heaviside(t, 0), np.heaviside(-t, 0), np.zeros_like(t))
        reading.below[finite], reading.density[finite] = self._values("cdf", t[finite]), self._values("pdf", t[finite])
        reading.above[finite] = self._values("sf", t[finite]) if self._has_sf else 1 - reading.below[finite]
        if (wrong := np.abs(reading.below + reading.above - 1) > 1e-6).any():
            raise ValueError(f"the custom fit's sf is not 1 - cdf at t = {t[wrong][0]:g}")
        return reading, t

    def add_quantile_vjp(self, state: Floats, weights: Floats, sign: float, grad: Floats) -> None:
        """dt/ds = -(dF/ds)/f, by the implicit function theorem."""
        t, weights = state[weights != 0], weights[weights != 0]
        with np.errstate(divide="ignore", over="ignore"):
            factors = weights / self._values("pdf", t)
        if not np.isfinite(factors).all():
            raise ValueError(
                f"the custom fit's pdf vanishes at its own threshold {t[~np.isfinite(factors)][0]:g}, which "
                "then has no "
                "derivative; widen the fit, or choose a rate that does not fall in a gap"
            )
        self._add_cdf_vjp(t, -sign * factors, grad)

    def _add_cdf_vjp(self, t: Floats, weights: Floats, grad: Floats) -> None:
        for part in self._parts(t.size):
            grad[self._positions] += weights[part] @ self._call("cdf_gradient", t[part], self._scores.size)

    def _bisect(self, rates: Floats, upper: bool) -> Floats:
        """Where a tail holds these masses. It is flat to rounding across a gap, so take the middle of what fits."""
        if not rates.size:
            return rates
        from_top = np.tile((rates <= 0.5) == upper, 2)  # the smaller tail has the more digits
        mass = np.tile(np.minimum(rates, 1 - rates), 2)
        mass += np.repeat([1, -1], rates.size) * (1e-13 * mass + 4 * _EPS * (from_top & (not self._has_sf)))
        if (mass <= 0).any():
            raise ValueError(
                f"the custom fit needs an sf method to reach an upper tail of {np.minimum(rates, 1 - rates).min():g}"
            )
        by_sf = from_top & self._has_sf

        def too_low(t: Floats) -> NDArray[np.bool_]:
            found = np.empty_like(t)
            found[by_sf], found[~by_sf] = self._values("sf", t[by_sf]), self._values("cdf", t[~by_sf])
            return np.where(from_top, np.where(by_sf, found, 1 - found) > mass, found < mass)

        low, high = np.full(mass.size, self._scores.min()), np.full(mass.size, self._scores.max())
        reach = float(np.ptp(self._scores)) or abs(self._scores[0]) / 1024 or 1.0
        while (outside := np.array([~too_low(low), too_low(high)])).any():
            if reach > MAX_MAGNITUDE:
                raise ValueError(
                    "the custom fit's cdf does not rise from 0 to 1 (or its sf fall), so no threshold exists"
                )
            low, high, reach = low - reach * outside[0], high + reach * outside[1], 2 * reach
        while ((low < (t := low / 2 + high / 2)) & (t < high)).any():
            rise = too_low(t)
            low, high = np.where(rise, t, low), np.where(rise, high, t)
        return t.reshape(2, -1).mean(axis=0)

    def _parts(self, count: int) -> list[slice]:
        rows = max(1, _CELLS_AT_ONCE // self._scores.size)
        return [slice(start, start + rows) for start in range(0, count, rows)]

    def _values(self, method: str, t: Floats) -> Floats:
        found = np.concatenate([t[:0], *(self._call(method, t[part]) for part in self._parts(t.size))])
        least, most = {"ppf": (-np.inf, np.inf), "pdf": (0, np.inf)}.get(method, (-1e-12, 1 + 1e-12))
        if (wrong := (found < least) | (found > most)).any():
            raise ValueError(
                f"the custom fit's {method} is {found[wrong][0]:g} at {t[wrong][0]:g}, which is impossible"
            )
        return found

    def _call(self, method: str, t: Floats, *columns: int) -> Floats:
        found = as_floats(f"the custom fit's {method}", getattr(self.fitted, method)(t.copy()))
        if found.shape != (t.size, *columns):
            wanted = (
                f"{(t.size, *columns)}: one {'row per threshold, one column per score' if columns else 'value each'}"
            )
            raise ValueError(f"the custom fit's {method} returned shape {found.shape}, but should return {wanted}")
        if not np.isfinite(found).all():
            at = tuple(np.argwhere(~np.isfinite(found))[0])
            raise ValueError(
                f"the custom fit's {method} returned {'NaN' if np.isnan(found[at]) else 'infinity'} at {t[at[0]]:g}"
            )
        return found
