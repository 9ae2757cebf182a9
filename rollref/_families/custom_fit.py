"""A user's own fit to one class, with every answer checked."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._batch import MAX_MAGNITUDE, Floats, as_floats
from .._request import Levels
from .protocol import Fit, TailsAndDensity, Thresholds

EPS = float(np.finfo(float).eps)
_ULPS = 4  # the rounding of a sum in the user's code
_CELLS_AT_ONCE = 2**22  # thresholds times scores, in one call of the user's code
_CONSISTENT = 1e-6  # cdf, sf and ppf must agree to this mass, which even a fit in float32 does
_OVERSHOOT = 1e-12  # a sum of masses may pass 0 or 1 by this
_SMALL_RATE = 1e-3  # below this, ppf(1 - rate) has lost 3 digits of the rate, which sf keeps
_FLAT = 1e-13  # relative; a tail that changes by less is taken to be flat, with room for a long sum's rounding
_JUMP_IN_A_TAIL = 1e-3  # of a tail's own mass, where that is too small for `_CONSISTENT` to see a jump
_SLOPE_STEPS = 7.0 ** -np.arange(2, 10)  # in local lengths: from where curvature spoils a slope to where rounding does
_SAME_SLOPE, _SETTLED = 1e-4, 1e-3  # relative: a slope's error; and how steady that error must be to be no noise
_SECOND_OPINION = 0.05  # in widths: clear of an edge's rounding, and still in the same part of the distribution
_SAME_ORDER = 1e-6  # of the largest entry; another order of summation changes a gradient by far less
_LOCATED = 1e-8  # of the class's range: a threshold that is less sure can cost the loss half of its digits


class CustomFit(Fit[Floats]):
    """`fitted` is the object that the user's `fit` returned."""

    def __init__(self, fit: Callable[[Floats], Any], scores: Floats, positions: NDArray[np.intp]):
        self.fitted, self._scores, self._positions = fit(scores.copy()), scores, positions
        self.size = scores.size
        for method in "cdf", "pdf", "cdf_gradient":
            if not callable(getattr(self.fitted, method, None)):
                found = type(self.fitted).__name__
                raise ValueError(f"the custom fit ({found}) has no method {method}; it needs cdf, pdf and cdf_gradient")
        self._has_sf, self._has_ppf = (callable(getattr(self.fitted, name, None)) for name in ("sf", "ppf"))

    def __repr__(self) -> str:
        return f"CustomFit({self.fitted!r})"

    @cached_property
    def central_points(self) -> Floats:
        """To either side of the middle, where even a symmetric fit's gradient tells its scores apart."""
        return self.ppf([0.3, 0.7])

    @property
    def width(self) -> float:  # type: ignore[override]
        return float(np.ptp(self.central_points))

    def fingerprint(self) -> Floats:
        """The user's answers at the class's mean, unchecked: they only show whether the fit has changed."""
        found = [np.empty(0)]
        for method in "cdf", "pdf", "cdf_gradient":
            with suppress(TypeError, ValueError), np.errstate(all="ignore"):  # a fault is named when it is met in use
                found.append(np.array(getattr(self.fitted, method)(self._scores.mean(keepdims=True)), float).ravel())
        return np.concatenate(found)

    def shifted(self, fit: Callable[[Floats], Any], shift: float) -> "CustomFit":
        """A new fit, to these scores plus `shift`."""
        return CustomFit(fit, self._scores + shift, self._positions)

    def quantiles(self, levels: Levels) -> tuple[Thresholds, Floats]:
        rates, t = levels.rates, np.empty(levels.parts.size)
        by_ppf = np.full(rates.size, self._has_ppf)
        if levels.upper and self._has_sf:
            by_ppf &= rates >= _SMALL_RATE
        t[by_ppf] = self._checked_ppf(1 - rates[by_ppf] if levels.upper else rates[by_ppf])
        t[~by_ppf] = self.bisect(rates[~by_ppf], levels.upper)
        return Thresholds(t, np.zeros_like(t)), t

    def operating_points(self, levels: Levels) -> tuple[Thresholds, Floats]:
        """Refuses a rate that falls in a jump of the CDF, and warns of one that falls where the CDF is flat."""
        thresholds, t = self.quantiles(levels)
        rates, reach = levels.rates, _ULPS * np.spacing(np.abs(t))
        tail = np.minimum(rates, 1 - rates)
        from_top = (rates <= 0.5) == levels.upper
        rounding = _ULPS * EPS * np.where(from_top & (not self._has_sf), 1, tail)
        density = self.values("pdf", t)

        rise = np.abs(self._tails(t + reach, from_top) - self._tails(t - reach, from_top))
        with np.errstate(all="ignore"):  # a cdf in float32 rises in steps, wherever its argument rounds to the next one
            step = np.nan_to_num(np.float32(t + reach) - np.float32(t - reach), posinf=0)
        by_density = (2 * reach + step) * density  # as much again is allowed, since the density may change on the way
        jumps = rise > 2 * by_density + np.minimum(_CONSISTENT, _JUMP_IN_A_TAIL * tail) + rounding
        if jumps.any():
            raise ValueError(
                f"the custom fit's cdf jumps by {rise[jumps][0]:.3g} at {t[jumps][0]:g}, so no threshold has the rate "
                f"{rates[jumps][0]:g}; ROLL needs a continuous cdf, so smooth that mass or choose another rate"
            )
        flat = rounding > density * _LOCATED * (np.ptp(self._scores) or self.width)
        if flat.any():
            message = (
                f"the custom fit's cdf is flat to rounding near {t[flat][0]:g}, so it cannot locate the threshold for "
                f"the rate {rates[flat][0]:g}, and the loss and its gradient may be inaccurate; in a gap, widen the "
                "fit or choose another rate, and in an upper tail, give it an sf method"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=7)  # the caller of the loss
        return thresholds, t

    def require_density(self, t: Floats) -> None:
        """Refuses a pdf that is not the cdf's slope at some t, nor a little way from there towards the median.

        One bad point is no evidence, since rounding at an edge or a pole can look like an error.
        """
        suspects = t[self._is_not_slope(t)]
        if not suspects.size:
            return
        inward = np.where(self.values("cdf", suspects) > 0.5, -1, 1)
        confirmed = suspects[self._is_not_slope(suspects + inward * _SECOND_OPINION * self.width)]
        if confirmed.size:
            raise ValueError(f"the custom fit's pdf is not the derivative of its cdf at {confirmed[0]:g}")

    def _is_not_slope(self, t: Floats) -> NDArray[np.bool_]:
        """Whether three steps in a row agree on the pdf's error at each t.

        Where the cdf is ill conditioned, as in float32 or hard beside a pole, they do not agree, and nothing is judged.
        """
        from_top, density = self.values("cdf", t) > 0.5, self.values("pdf", t)
        with np.errstate(all="ignore"):
            tails = self._tails(t, from_top)
            moved = t + np.outer(_SLOPE_STEPS, np.where(from_top, -1, 1) * np.fmin(tails / density, self.width))
            slopes = np.abs(([self._tails(row, from_top) for row in moved] - tails) / (moved - t))
        errors = np.abs([self.values("pdf", t / 2 + row / 2) for row in moved] - slopes)
        steady = (np.abs(np.diff(errors, axis=0)) < _SETTLED * errors[1:]) & (slopes[1:] > 0)
        settled, right = (steady[1:] & steady[:-1]).any(axis=0), (errors < _SAME_SLOPE * slopes).any(axis=0)
        return np.asarray(settled & ~right)

    def require_given_order(self, fit: Callable[[Floats], Any], t: Floats) -> None:
        """Refuses a cdf_gradient whose columns stay put when the scores are given in another order."""
        turned = CustomFit(fit, np.roll(self._scores, 1), self._positions)
        first, second = (each._call("cdf_gradient", t, self.size) for each in (self, turned))
        stays, follows = (np.abs(second - wanted).max() for wanted in (first, np.roll(first, 1, axis=1)))
        if stays <= _SAME_ORDER * np.abs(first).max() < follows:
            raise ValueError(
                "the custom fit's cdf_gradient must have its columns in the order of the scores that fit was given, "
                "but it keeps an order of its own, as when fit sorts its argument; use the scores as they come"
            )

    def read(self, thresholds: Thresholds) -> tuple[TailsAndDensity, Floats]:
        t = thresholds.anchor + thresholds.offset
        tails = TailsAndDensity(np.heaviside(t, 0), np.heaviside(-t, 0), np.zeros_like(t))  # right where t is infinite
        finite = np.isfinite(t)
        tails.below[finite] = self.values("cdf", t[finite])
        tails.density[finite] = self.values("pdf", t[finite])
        tails.above[finite] = self.values("sf", t[finite]) if self._has_sf else 1 - tails.below[finite]
        wrong = np.abs(tails.below + tails.above - 1) > _CONSISTENT
        if wrong.any():
            raise ValueError(f"the custom fit's sf is not 1 - cdf at t = {t[wrong][0]:g}")
        return tails, t

    def add_quantile_vjp(self, state: Floats, weights: Floats, sign: float, grad: Floats) -> None:
        """dt/ds = -(dF/ds)/f, by the implicit function theorem."""
        t, weights = state[weights != 0], weights[weights != 0]
        with np.errstate(divide="ignore", over="ignore"):
            factors = weights / self.values("pdf", t)
        if not np.isfinite(factors).all():
            raise ValueError(
                f"the custom fit's pdf vanishes at its own threshold {t[~np.isfinite(factors)][0]:g}, which then has "
                "no derivative; widen the fit, or choose a rate that does not fall in a gap"
            )
        self.add_cdf_vjp(t, -sign * factors, grad)

    def add_cdf_vjp(self, t: Floats, weights: Floats, grad: Floats) -> None:
        """Add sum_r weights[r] * dF(t_r)/ds to `grad`."""
        for part in self._parts(t.size):
            grad[self._positions] += weights[part] @ self._call("cdf_gradient", t[part], self.size)

    def bisect(self, rates: Floats, upper: bool) -> Floats:
        """Where a tail holds these masses. It is flat to rounding across a gap, so take the middle of what fits."""
        if not rates.size:
            return rates
        # Each rate is solved twice, for a little more mass and a little less. Its smaller tail has the digits.
        from_top, mass = np.tile((rates <= 0.5) == upper, 2), np.tile(np.minimum(rates, 1 - rates), 2)
        slack = _FLAT * mass + np.where(from_top & (not self._has_sf), _ULPS * EPS, 0)
        mass += np.repeat([1, -1], rates.size) * slack
        if (mass <= 0).any():
            least = np.minimum(rates, 1 - rates).min()
            raise ValueError(f"the custom fit needs an sf method to reach an upper tail of {least:g}")

        def too_low(t: Floats) -> NDArray[np.bool_]:
            tails = self._tails(t, from_top)
            return np.where(from_top, tails > mass, tails < mass)

        low, high = self._bracket(too_low, mass.size)
        while ((low < (t := low / 2 + high / 2)) & (t < high)).any():
            rise = too_low(t)
            low, high = np.where(rise, t, low), np.where(rise, high, t)
        return t.reshape(2, -1).mean(axis=0)

    def values(self, method: str, t: Floats) -> Floats:
        """The user's cdf, sf, pdf or ppf, which must lie in its range."""
        found = np.concatenate([t[:0], *(self._call(method, t[part]) for part in self._parts(t.size))])
        least, most = {"ppf": (-np.inf, np.inf), "pdf": (0, np.inf)}.get(method, (-_OVERSHOOT, 1 + _OVERSHOOT))
        wrong = (found < least) | (found > most)
        if wrong.any():
            raise ValueError(
                f"the custom fit's {method} is {found[wrong][0]:g} at {t[wrong][0]:g}, which is impossible"
            )
        return found

    def _checked_ppf(self, q: Floats) -> Floats:
        t = self.values("ppf", q)
        low, high = (self.values("cdf", t + side * _ULPS * np.spacing(np.abs(t))) for side in (-1, 1))
        wrong = (q < low - _CONSISTENT) | (q > high + _CONSISTENT)
        if wrong.any():
            raise ValueError(
                f"the custom fit's ppf is not the inverse of its cdf: cdf(ppf({q[wrong][0]:g})) is {low[wrong][0]:g}"
            )
        return t

    def _tails(self, t: Floats, from_top: NDArray[np.bool_]) -> Floats:
        """The mass above each threshold where `from_top`, and else the mass below."""
        by_sf, found = from_top & self._has_sf, np.empty_like(t)
        found[by_sf], found[~by_sf] = self.values("sf", t[by_sf]), self.values("cdf", t[~by_sf])
        return np.where(from_top & ~by_sf, 1 - found, found)

    def _bracket(self, too_low: Callable[[Floats], NDArray[np.bool_]], count: int) -> tuple[Floats, Floats]:
        """From the class's own ends, in steps that double."""
        low, high = np.full(count, self._scores.min()), np.full(count, self._scores.max())
        reach = float(np.ptp(self._scores)) or abs(self._scores[0]) / 1024 or 1.0  # any start of about the right scale
        while True:
            go_down, go_up = ~too_low(low), too_low(high)
            if not (go_down.any() or go_up.any()):
                return low, high
            if reach > MAX_MAGNITUDE:
                raise ValueError(
                    "the custom fit's cdf does not rise from 0 to 1 (or its sf fall), so no threshold exists"
                )
            low, high, reach = np.where(go_down, low - reach, low), np.where(go_up, high + reach, high), 2 * reach

    def _parts(self, count: int) -> list[slice]:
        """Of so many thresholds, few enough at a time for a dense matrix over the scores."""
        rows = max(1, _CELLS_AT_ONCE // self.size)
        return [slice(start, start + rows) for start in range(0, count, rows)]

    def _call(self, method: str, t: Floats, *columns: int) -> Floats:
        """The user's method, whose answer must be finite and have a row for each threshold."""
        found = as_floats(f"the custom fit's {method}", getattr(self.fitted, method)(t.copy()))
        if found.shape != (t.size, *columns):
            layout = "one row per threshold, one column per score" if columns else "one value each"
            raise ValueError(
                f"the custom fit's {method} returned shape {found.shape}, but should return {(t.size, *columns)}: "
                + layout
            )
        if not np.isfinite(found).all():
            at = tuple(np.argwhere(~np.isfinite(found))[0])
            kind = "NaN" if np.isnan(found[at]) else "infinity"
            raise ValueError(f"the custom fit's {method} returned {kind} at {t[at[0]]:g}")
        return found
